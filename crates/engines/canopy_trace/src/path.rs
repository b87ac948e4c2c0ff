//! The integrator: a wave of paths, advanced one vertex at a time.

mod air;
mod bounce;
mod gather;
mod shade;
mod vertex;

use std::cell::RefCell;

use canopy_math::{dispatch, wide::*};
use glam::{Vec3, Vec4};

pub use self::gather::{Eye, Gather, Layer, Site};
pub(crate) use self::vertex::{Path, state};
use self::{air::Air, shade::Palette, vertex::FIELDS};
use crate::{
    intersect::{Hits, MISS, Rays, query},
    render::PLANES,
    sampler::{Dice, Sampler},
    scene::{Scene, flag},
    stream::Stream,
};

/// Paths in a wave. Its streams have to stay in the second-level cache.
pub const WAVE: usize = 1024;
/// Room for those paths, and for one beside each that is aimed at sunlight.
const PATHS: usize = 2 * WAVE;
/// Clear panes that a path may pass, on top of its bounces.
const PANES: u32 = 24;

/// How far light is followed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Transport {
    /// Scattering events, up to 255: 0 shows emitters only, and 1 adds direct light.
    pub bounces: u32,
    /// The most radiance that one sample of indirect light may bring. `None` is exact.
    pub clamp: Option<f32>,
}

/// What sixteen camera rays met first.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub(crate) struct Guides {
    pub foreground: [[f32; LANES]; 3],
    pub transmittance: [f32; LANES],
    pub albedo: [[f32; LANES]; 3],
    pub normal: [[f32; LANES]; 3],
    pub gloss: [f32; LANES],
    /// The ray's direction, for the sky.
    pub position: [[f32; LANES]; 3],
    /// From the position to where that point was in the previous frame.
    pub shift: [[f32; LANES]; 3],
    pub object: [u32; LANES],
}

/// Each pixel's radiance, then how often its path touched deforming geometry. A gather has a run
/// of [`WAVE`] pixels for each of its layers.
#[derive(Default)]
pub(crate) struct Tally(pub Vec<Vec4>);

impl Tally {
    #[inline(always)]
    fn add<S: Simd>(&mut self, pixel: Uw<S>, light: Vw<S>, touched: Mw<S>) {
        let rows = rows4([light.x, light.y, light.z, masked(touched, splat(pixel.simd, 1.0))]);
        let Some(last) = self.0.len().checked_sub(1) else { return };
        for (pixel, row) in pixel.to_array().into_iter().zip(rows) {
            self.0[(pixel as usize).min(last)] += Vec4::from_array(row);
        }
    }
}

/// Memory that is needed once a wave ends. It is fetched during shading, which hides the wait.
#[derive(Default)]
pub(crate) struct Ahead(pub Vec<*const f32>);

impl Ahead {
    #[inline(always)]
    fn fetch(&mut self) {
        self.0.drain(self.0.len().saturating_sub(24)..).for_each(prefetch);
    }
}

/// The buffers of one thread.
#[derive(Default)]
pub(crate) struct Wave {
    paths: Stream<FIELDS>,
    /// Paths that hit something, with the distance, instance and triangle. After the first vertex, those
    /// that see detail or a layered material go second, since one such lane would slow down all its neighbours.
    /// Aimed ones go third.
    arrivals: [Stream<{ FIELDS + 2 }>; 3],
    /// Ray, pixel and light.
    pub shadows: Stream<11>,
    pub hits: Hits,
    pub air: Air,
    pub tally: Tally,
    pub ahead: Ahead,
    pub guides: Vec<Guides>,
    /// The planes of a frame at each group, while a tile takes its samples.
    pub developed: Vec<[Line; PLANES]>,
    /// A pixel's [footprint](crate::camera::View::footprint), in a [hasty](crate::Pass::hasty) pass.
    pub footprint: Option<[f32; 2]>,
}

/// What is the same for every path of a wave, at one vertex.
struct Stage<'a> {
    scene: &'a Scene,
    transport: Transport,
    dice: Dice,
    /// Whether the paths come straight from the camera, in whole groups of sixteen.
    first: bool,
    /// Whether this vertex is a [`Site`], whose direct light has a layer of its own.
    site: bool,
}

impl Stage<'_> {
    /// Light that has scattered more than once where `indirect` is set, held to the clamp.
    #[inline(always)]
    fn clamped<S: Simd>(&self, light: Vw<S>, indirect: Mw<S>) -> Vw<S> {
        match self.transport.clamp {
            Some(most) => Vw::select(indirect, light * (most / light.max_element().max(most)), light),
            None => light,
        }
    }
}

impl Wave {
    /// Lends the calling thread's buffers. `work` must not wait for other tasks.
    pub fn with<R>(work: impl FnOnce(&mut Self) -> R) -> R {
        thread_local!(static BUFFERS: RefCell<Wave> = RefCell::default());
        BUFFERS.with_borrow_mut(work)
    }

    /// Makes room for a new wave, whose paths are then [`launch`](Self::launch)ed in order.
    pub fn clear(&mut self, layers: usize) {
        self.paths.reset(WAVE);
        self.footprint = None;
        self.ahead.0.clear();
        self.air.sights.reset(WAVE);
        self.tally.0.clear();
        self.tally.0.resize(layers * WAVE, Vec4::ZERO);
        self.guides.resize(WAVE / LANES, Guides::default());
    }

    #[inline(always)]
    pub fn launch<S: Simd>(&mut self, live: Mw<S>, path: Path<S>) {
        self.paths.push(live, path.to_fields());
    }

    /// Follows the paths to their ends. Those `from_camera` leave [`Guides`], and what lies in front
    /// of their first surface stays out of the tally.
    pub fn follow(&mut self, scene: &Scene, transport: Transport, sampler: Sampler, from_camera: bool) {
        for vertex in 0..=transport.bounces + PANES {
            if self.paths.len() == 0 {
                break;
            }
            let stage =
                Stage { scene, transport, dice: sampler.at(vertex), first: from_camera && vertex == 0, site: false };
            let seed = sampler.mixed();
            match stage.first {
                true => self.hits.find::<{ query::VISIBLE }>(scene, Rays::new(&self.paths, seed).coherent(true)),
                false => self.hits.find::<{ query::NEAREST }>(scene, Rays::new(&self.paths, seed)),
            }
            dispatch!(simd => self.air.cross(simd, &stage, &self.paths, &self.hits.distance, self.footprint.is_some()));
            self.arrivals.iter_mut().for_each(|arrivals| arrivals.reset(PATHS));
            dispatch!(simd => for start in self.paths.groups() { self.arrive(simd, &stage, start) });
            self.open_vertex(scene);
            if self.arrivals.iter().all(|arrivals| arrivals.len() == 0) {
                break;
            }
            dispatch!(simd => {
                let mut palette = Palette::new(simd, scene);
                for kind in 0..3 {
                    for start in self.arrivals[kind].groups() {
                        self.ahead.fetch();
                        self.shade(&stage, &mut palette, self.arrivals[kind].get(simd, start));
                    }
                }
            });
            self.follow_shadows(&stage, seed);
        }
    }

    /// Makes room for the shadow rays and the bounces of a vertex.
    fn open_vertex(&mut self, scene: &Scene) {
        self.paths.reset(PATHS);
        self.shadows.reset(WAVE * (scene.distant.suns.len() + 3));
    }

    fn follow_shadows(&mut self, stage: &Stage, seed: u32) {
        let scene = stage.scene;
        let coherent = (stage.first || stage.site) && scene.distant.suns.len() == 1 && scene.local.is_empty();
        self.hits.find::<{ query::SHADOW }>(scene, Rays::new(&self.shadows, seed).coherent(coherent));
        dispatch!(simd => for start in self.shadows.groups() { self.receive(simd, stage, start) });
    }

    /// Takes sixteen paths through smoke and fire, and ends those that left the scene.
    #[inline(always)]
    fn arrive<S: Simd>(&mut self, simd: S, stage: &Stage, start: usize) {
        let (fields, live) = self.paths.get::<S, FIELDS>(simd, start);
        let (mut path, scene) = (Path::from_fields(&fields), stage.scene);
        let (distance, instance) = (load(simd, &self.hits.distance, start), self.hits.instances(simd, start));
        let (gone, blurred) = (live & instance.simd_eq(MISS), has_bits(path.state, state::BLURRED));
        let (mut light, mut through) = self.air.at(simd, start);
        if stage.first {
            let (foreground, transmittance, position) = (Vw::pack(light), through.to_array(), Vw::pack(path.direction));
            let (albedo, object) = ([[1.0; LANES]; 3], [canopy_image::NO_OBJECT; LANES]);
            self.guides[start / LANES] =
                Guides { foreground, transmittance, position, albedo, object, ..Guides::default() };
            (light, through) = (Vw::zero(simd), splat(simd, 1.0));
        }
        let direct = has_bits(path.state, state::DIRECT);
        if (gone & direct).any_true() {
            light += (scene.distant.backdrop(path.direction) * through).masked(gone & direct);
        }
        if (gone & !direct).any_true() && !scene.distant.is_dark() {
            // The other lanes all look one way, and so do not miss the cache.
            let found = scene.distant.light(
                Vw::select(gone, path.direction, Vw::splat(simd, Vec3::NEG_Y)),
                path.density,
                blurred | !(gone & !direct),
                !has_bits(path.state, state::PROBE),
            );
            light += (found * through).masked(gone & !direct);
        }
        let light = (light * path.throughput).masked(live & !path.is_aimed());
        if !light.element_sum().simd_eq(0.0).all_true() {
            self.tally.add(
                path.pixel,
                stage.clamped(light, blurred & path.bounces().simd_gt(1)),
                Mw::splat(simd, false),
            );
        }
        path.throughput *= through;
        let hit = live & !gone;
        if hit.any_true() {
            let mut fields = [distance; FIELDS + 2];
            fields[..FIELDS].copy_from_slice(&path.to_fields());
            fields[6] = distance;
            fields[FIELDS] = hit.select(instance, Uw::splat(simd, MISS)).bitcast();
            fields[FIELDS + 1] = Uw::from_slice(simd, &self.hits.triangle[start..start + LANES]).bitcast();
            if stage.first {
                return self.arrivals[0].push(Mw::splat(simd, true), fields);
            }
            let layers = Fw::load_array(simd, each!(pick(&scene.placed, instance), placed => placed.look[0][7]));
            let (aimed, hit) = (hit & path.is_aimed(), hit & !path.is_aimed());
            if aimed.any_true() {
                self.arrivals[2].push(aimed, fields);
            }
            let layered = hit & (layers.simd_gt(0.0) | !blurred);
            self.arrivals[0].push(hit & !layered, fields);
            if layered.any_true() {
                self.arrivals[1].push(layered, fields);
            }
        }
    }

    /// Tallies the light of sixteen shadow rays that nothing blocked.
    #[inline(always)]
    fn receive<S: Simd>(&mut self, simd: S, stage: &Stage, start: usize) {
        let ([.., pixel, r, g, b], live) = self.shadows.get::<S, 11>(simd, start);
        let (open, light) = self.hits.passed(simd, start);
        let mut touched = Mw::splat(simd, false);
        if stage.scene.deforms {
            let blockers = pick(&stage.scene.placed, self.hits.instances(simd, start));
            let flags = Uw::load_array(simd, each!(blockers, placed => placed.flags));
            touched = live & !open & has_bits(flags, flag::DEFORMING);
        }
        self.tally.add(pixel.bitcast(), (Vw::new(r, g, b) * light).masked(live & open), touched);
    }
}

/// The radiance that arrives along each of some rays, given as origin and direction in scene space.
/// Suns and lamps count only where they light a surface.
pub(crate) fn radiance(scene: &Scene, rays: &[(Vec3, Vec3)], transport: Transport, sampler: Sampler) -> Vec<Vec3> {
    use rayon::prelude::*;
    let follow = |(index, rays): (usize, &[(Vec3, Vec3)])| {
        Wave::with(|wave| {
            wave.clear(1);
            dispatch!(simd => for (start, group) in (0u32..).step_by(LANES).zip(rays.chunks(LANES)) {
                let (mut origin, mut direction, pixel) = (Vw::zero(simd), Vw::zero(simd), lane_indices(simd) + start);
                for (lane, ray) in group.iter().enumerate() {
                    origin.set_lane(lane, ray.0);
                    direction.set_lane(lane, ray.1);
                }
                let key = (pixel + (index * WAVE) as u32).reverse_bits();
                let path = Path::new(origin, direction, pixel, key, state::BLURRED | state::PROBE);
                wave.launch(first_lanes(simd, group.len()), path);
            });
            wave.follow(scene, transport, sampler, false);
            let sound = |sum: &Vec4| if sum.is_finite() { sum.truncate() } else { Vec3::ZERO };
            wave.tally.0[..rays.len()].iter().map(sound).collect::<Vec<Vec3>>()
        })
    };
    rays.par_chunks(WAVE).enumerate().flat_map_iter(follow).collect()
}
