//! Taking a wave's paths through smoke and fire.
//!
//! Few of the rays in a group meet any gas. Those that do are packed together first, so that every
//! lane of a march has work.

use canopy_math::wide::*;

use super::{FIELDS, PATHS, Path, Stage, state};
use crate::{
    sampler::Purpose,
    stream::Stream,
    volume::{CROSSING_FIELDS, Cloud, Crossing, Grain, Marcher},
};

/// What lies along each path of a wave, up to its next surface.
#[derive(Default)]
pub struct Air {
    /// Any origins and directions that stand in for those of the camera's rays.
    pub sights: Stream<6>,
    /// For each group of paths: the radiance that is added, and the share that gets through.
    groups: Vec<[[f32; LANES]; 4]>,
    /// For paths that see detail, then for blurred ones: those that cross a cloud, their lanes in each
    /// group, and what they found.
    crossings: [Stream<CROSSING_FIELDS>; 2],
    lanes: [Vec<u64>; 2],
    found: Stream<4>,
}

impl Air {
    /// Marches `paths` as far as their `distances`. A `hasty` pass takes the quicker ways.
    #[inline(always)]
    pub(super) fn cross<S: Simd>(
        &mut self,
        simd: S,
        stage: &Stage,
        paths: &Stream<FIELDS>,
        distances: &[f32],
        hasty: bool,
    ) {
        let grains = [
            if hasty && stage.first { Grain::Slices } else { Grain::Fine },
            if hasty { Grain::Blocks } else { Grain::Cells },
        ];
        self.groups.clear();
        for cloud in &stage.scene.clouds {
            self.groups.resize(paths.len().div_ceil(LANES), [[0.0; LANES], [0.0; LANES], [0.0; LANES], [1.0; LANES]]);
            self.crossings.iter_mut().for_each(|crossings| crossings.reset(PATHS));
            self.lanes.iter_mut().for_each(Vec::clear);
            for start in paths.groups() {
                let (fields, live) = paths.get::<S, FIELDS>(simd, start);
                let mut path = Path::from_fields(&fields);
                if stage.first && self.sights.len() > 0 {
                    let [x, y, z, dx, dy, dz] = self.sights.get(simd, start).0;
                    (path.origin, path.direction) = (Vw::new(x, y, z), Vw::new(dx, dy, dz));
                }
                self.sort(stage, cloud, &path, masked(live, load(simd, distances, start)));
            }
            for (kind, grain) in grains.into_iter().enumerate() {
                if self.crossings[kind].len() > 0 {
                    self.march(simd, cloud, kind, grain);
                }
            }
        }
    }

    #[inline(always)]
    fn sort<S: Simd>(&mut self, stage: &Stage, cloud: &Cloud, path: &Path<S>, limit: Fw<S>) {
        let (chord, blurred) = (cloud.chord(path.origin, path.direction, limit), has_bits(path.state, state::BLURRED));
        let (meets, mut lanes) = (chord.exists(), [0; 2]);
        if meets.any_true() {
            let jitter = stage.dice.pair(path.key, Purpose::March)[0];
            let fields = Crossing { chord, jitter, phase: cloud.phase(path.direction), glow: path.glow }.to_fields();
            // A camera's rays stay in their groups, which run side by side.
            let sharp = if stage.first { Mw::splat(limit.simd, true) } else { meets & !blurred };
            for (kind, mask) in [sharp, meets & blurred].into_iter().enumerate() {
                lanes[kind] = mask.to_bitmask();
                if lanes[kind] != 0 {
                    self.crossings[kind].push(mask, fields);
                }
            }
        }
        self.lanes[0].push(lanes[0]);
        self.lanes[1].push(lanes[1]);
    }

    #[inline(always)]
    fn march<S: Simd>(&mut self, simd: S, cloud: &Cloud, kind: usize, grain: Grain) {
        self.found.reset(PATHS + LANES);
        let mut marcher = Marcher::new(simd);
        for start in self.crossings[kind].groups() {
            let (fields, live) = self.crossings[kind].get(simd, start);
            let (light, through) = cloud.cross(&Crossing::from_fields(fields, live), grain, &mut marcher);
            self.found.push(Mw::splat(simd, true), [light.x, light.y, light.z, through]);
        }
        let mut next = 0;
        for (group, &lanes) in self.groups.iter_mut().zip(&self.lanes[kind]).filter(|(_, lanes)| **lanes != 0) {
            let (found, mask) = (self.found.get::<S, 4>(simd, next).0, Mw::from_bitmask(simd, lanes));
            let through = Fw::load_array_ref(simd, &group[3]);
            for (sum, added) in group[..3].iter_mut().zip(found) {
                *sum = added.expand(mask).mul_add(through, Fw::load_array_ref(simd, sum)).to_array();
            }
            group[3] = mask.select(found[3].expand(mask) * through, through).to_array();
            next += lanes.count_ones() as usize;
        }
    }

    /// The radiance that is added to the paths at `start`, and the share that gets through.
    #[inline(always)]
    pub fn at<S: Simd>(&self, simd: S, start: usize) -> (Vw<S>, Fw<S>) {
        let Some([r, g, b, through]) = self.groups.get(start / LANES) else {
            return (Vw::zero(simd), splat(simd, 1.0));
        };
        (Vw::unpack(simd, &[*r, *g, *b]), Fw::load_array_ref(simd, through))
    }
}
