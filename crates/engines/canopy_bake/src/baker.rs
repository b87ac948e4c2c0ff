//! A bake in progress.

use std::{
    ops::Range,
    sync::atomic::{AtomicU64, Ordering},
};

use canopy_math::bounds::Bounds;
use canopy_trace::{Description, Eye, Gather, Scene, Transport, WAVE};
use glam::Vec3;
use rayon::prelude::*;

use crate::{
    Axis, Baked, Manifest, Mark, Refusal, Room,
    atlas::Atlas,
    layered::{layer_count, layer_number},
    lightmap::Lightmap,
    probe,
    volume::Lattice,
};

/// The samples of the first round. Each later round takes the total to four times as many.
const FIRST_ROUND: u32 = 4;
/// The most samples between two looks at whether to go on.
const STRETCH: u32 = 32;

/// What to bake.
pub struct Job {
    /// The scene. Its instances' `axis` count into `axes`.
    pub description: Description,
    /// The instances that take a lightmap.
    pub receivers: Vec<usize>,
    /// The marks of the instances, in their order, and then any others.
    pub marks: Vec<Mark>,
    /// Each axis's name, and the albedo that its instances have.
    pub axes: Vec<(String, Vec3)>,
    /// A point from which the scene is seen.
    pub viewpoint: Vec3,
    /// Where the reflection probe stands. `None` finds a place.
    pub probe: Option<Vec3>,
    /// Texels a metre. `None` shares half a million texels among the surfaces.
    pub density: Option<f32>,
    /// Paths for each texel.
    pub samples: u32,
    /// Scattering events, the texel's own among them.
    pub bounces: u32,
    /// Chooses the random numbers.
    pub seed: u32,
    /// Whether noise is filtered, and seams stitched.
    pub denoise: bool,
}

/// Something about an instance that its owner should know.
#[derive(thiserror::Error, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notice {
    /// It dwarfs the scene.
    #[error("it has over 1,000 times the area of everything else, so it keeps live light")]
    Vast,
    /// Its own lightmap coordinates are of no use.
    #[error("its second UVs overlap or leave the unit square, so the bake makes its own")]
    SecondUvsReplaced,
    /// They are of no use, and cannot be replaced.
    #[error("its textures need second UVs that overlap or leave the unit square, so it keeps live light")]
    SecondUvsTaken,
}

/// Some eyes, and their sums by eye and then by layer.
struct Sight {
    eyes: Vec<Eye>,
    sums: Vec<Vec3>,
    /// Its samples for each two of a texel's.
    pace: u32,
}

/// Gathers a scene's light in rounds. The result depends on the job alone.
pub struct Baker {
    job: Job,
    scene: Scene,
    atlas: Atlas,
    lightmap: Lightmap,
    room: Room,
    lattice: Lattice,
    /// The probe's, and the volume's.
    sights: [Sight; 2],
    /// Pairs of samples that each texel has.
    pairs: u32,
    /// What was left out or changed, by instance.
    pub notices: Vec<(usize, Notice)>,
}

impl Baker {
    /// Lays out the atlas, and finds every texel's place in the scene.
    pub fn new(mut job: Job) -> Result<Self, Refusal> {
        (0..).zip(&mut job.description.instances).for_each(|(object, instance)| instance.object = object);
        let (instances, axes, mut notices) = (&job.description.instances, job.axes.len() as u8, Vec::new());
        let atlas = Atlas::new(instances, &job.receivers, job.density, &mut notices)?;
        let mapped = instances.iter().zip(&atlas.places).filter(|(_, place)| place.is_some());
        let bounds =
            mapped.map(|(one, _)| one.mesh.bounds().transformed(&one.transform)).fold(Bounds::EMPTY, Bounds::union);
        if !bounds.size().is_finite() {
            return Err(Refusal::Empty);
        }
        let scene = Scene::new(job.description.clone(), bounds.centre());
        let (lightmap, lattice) = (Lightmap::new(&scene, &atlas, instances, axes), Lattice::new(&scene, bounds));
        let room = probe::find_room(&scene, bounds, job.viewpoint, job.probe);
        let sight = |eyes: Vec<Eye>, pace: u32| Sight {
            sums: vec![Vec3::ZERO; eyes.len() * layer_count(axes).max(1)],
            eyes,
            pace,
        };
        let sights = [sight(probe::eyes(&room), 1), sight(lattice.eyes(), 2)];
        job.marks.iter_mut().zip(&atlas.places).for_each(|(mark, place)| mark.place = *place);
        Ok(Self { job, scene, atlas, lightmap, room, lattice, sights, pairs: 0, notices })
    }

    /// Whether every sample has been taken.
    pub fn is_done(&self) -> bool {
        2 * self.pairs >= self.job.samples
    }

    /// The paths of the whole bake.
    pub fn paths(&self) -> u64 {
        self.paths_per_pair() * u64::from(self.job.samples.div_ceil(2))
    }

    fn paths_per_pair(&self) -> u64 {
        2 * self.lightmap.sites() as u64
            + self.sights.iter().map(|sight| sight.eyes.len() as u64 * u64::from(sight.pace)).sum::<u64>()
    }

    /// Takes the next round of samples. `go_on` is told the share of the bake that is done. Once it
    /// returns false the round ends early, and the bake is of no more use.
    pub fn round(&mut self, go_on: &(dyn Fn(f32) -> bool + Sync)) {
        let (first, end) = (self.pairs, (4 * self.pairs).max(FIRST_ROUND / 2).min(self.job.samples.div_ceil(2)));
        let (done, whole) = (AtomicU64::new(self.paths_per_pair() * u64::from(first)), self.paths() as f32);
        let (axes, layers) = (self.job.axes.len() as u8, layer_count(self.job.axes.len() as u8).max(1));
        let transport = Transport { bounces: self.job.bounces, clamp: None };
        let take = |samples: Range<u32>, count: usize, run: &mut dyn FnMut(&Gather)| {
            for start in samples.clone().step_by(STRETCH as usize) {
                let samples = start..samples.end.min(start + STRETCH);
                let paths = (samples.len() * count) as u64;
                if go_on(done.fetch_add(paths, Ordering::Relaxed) as f32 / whole) {
                    run(&Gather { scene: &self.scene, transport, seed: self.job.seed, samples, axes });
                }
            }
        };
        self.lightmap.batches.par_iter_mut().with_max_len(1).for_each(|batch| {
            for (half, samples) in [2 * first..first + end, first + end..2 * end].into_iter().enumerate() {
                take(samples, batch.len(), &mut |gather| batch.gather(gather, half));
            }
        });
        for Sight { eyes, sums, pace } in &mut self.sights {
            eyes.par_chunks(WAVE).zip(sums.par_chunks_mut(WAVE * layers)).with_max_len(1).for_each(|(eyes, sums)| {
                take(first * *pace..end * *pace, eyes.len(), &mut |gather| {
                    gather.eyes(eyes, |layer, light| {
                        sums[layer_number(layer)..]
                            .iter_mut()
                            .step_by(layers)
                            .zip(light)
                            .for_each(|(sum, light)| *sum += light);
                    });
                });
            });
        }
        self.pairs = end;
    }

    /// The bake as it stands after its rounds so far.
    pub fn develop(&self) -> Baked {
        let (count, unit) =
            (self.job.axes.len() as u8, (self.pairs.max(1) as f32 * self.job.description.exposure).recip());
        let ((direct, indirect), layers) =
            (self.lightmap.develop(unit, count, self.job.denoise), layer_count(count).max(1));
        let [probe, volume] = self
            .sights
            .each_ref()
            .map(|sight| sight.sums.iter().map(|sum| sum * unit / sight.pace as f32).collect::<Vec<Vec3>>());
        let axis_of: Vec<Option<u8>> =
            self.scene.objects().map(|object| self.job.description.instances[object as usize].axis).collect();
        let axis = |((name, albedo), mut incident): (&(String, Vec3), Vec<Vec3>)| {
            incident[0] = Vec3::ZERO;
            let total = incident.iter().sum::<Vec3>().max(Vec3::splat(1e-30));
            Axis {
                name: name.clone(),
                albedo: albedo.to_array(),
                incident: incident.iter().map(|part| (part / total).into()).collect(),
            }
        };
        let manifest = Manifest {
            density: self.atlas.density,
            samples: 2 * self.pairs,
            room: self.room,
            volume: self.lattice.volume,
            axes: self
                .job
                .axes
                .iter()
                .zip(self.lightmap.incident(count, |instance| axis_of[instance as usize]))
                .map(axis)
                .collect(),
            marks: self.job.marks.clone(),
        };
        let (probe, volume) = (probe::develop(layers, probe), self.lattice.develop(layers, &volume));
        Baked { manifest, unwraps: self.atlas.unwraps.clone(), direct, indirect, probe, volume }
    }
}
