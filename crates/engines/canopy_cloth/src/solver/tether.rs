//! Limits on the distance from a point of the guide. Pins, leashes and long-range attachments are
//! all of this kind.

use canopy_math::{dispatch, wide::*};
use glam::Vec3;

use super::{Solver, patch::Vectors};

/// The length in a lane that holds nothing. Its square is still finite.
const SLACK: f32 = 1e18;

/// One tether for each of sixteen particles.
#[derive(Debug)]
pub(super) struct Tether {
    /// The particle of the guide that each one hangs from.
    anchors: [u32; LANES],
    lengths: [f32; LANES],
    /// Where the anchor is at the start of the step, and how far it goes.
    start: Vectors,
    travel: Vectors,
}

impl Tether {
    #[inline(always)]
    fn anchor<S: Simd>(&self, simd: S, fraction: f32) -> Vw<S> {
        self.travel.get(simd).mul_add(splat(simd, fraction), self.start.get(simd))
    }

    /// Draws particles in to their lengths, a `fraction` of the way through the step.
    #[inline(always)]
    pub fn restrain<S: Simd>(&self, position: Vw<S>, fraction: f32) -> Vw<S> {
        let simd = position.x.simd;
        let (anchor, length) = (self.anchor(simd, fraction), load(simd, &self.lengths, 0));
        let offset = position - anchor;
        let squared = offset.dot(offset);
        let taut = squared.simd_gt(length * length);
        if taut.any_true() {
            Vw::select(taut, offset.mul_add(length / squared.sqrt(), anchor), position)
        } else {
            position
        }
    }
}

#[inline(always)]
fn points_of<S: Simd>(simd: S, guide: &[Vec3], anchors: &[u32; LANES]) -> Vw<S> {
    let (floats, first) = (bytemuck::cast_slice(guide), Uw::load_array_ref(simd, anchors) * 3);
    Vw::new(gather(floats, first), gather(floats, first + 1), gather(floats, first + 2))
}

impl Solver {
    /// Rebuilds the weights and the tethers from the leashes.
    pub(super) fn attach(&mut self) {
        let pinned: Vec<bool> = self.leashes.iter().map(|&leash| leash <= 0.0).collect();
        let mut lists = self.pattern.links.tethers(&pinned, &self.fabric);
        for (particle, (list, &leash)) in lists.iter_mut().zip(&self.leashes).enumerate() {
            self.points[particle][3] = if pinned[particle] { 0.0 } else { self.pattern.areas[particle].recip() };
            // The nearest comes last, and so has the last word.
            list.reverse();
            if leash > 0.0 && leash < SLACK {
                list.push((particle as u32, leash));
            }
        }
        for (block, lists) in self.blocks_mut().zip(lists.chunks(LANES)) {
            let tether = |layer: usize| {
                let entry = |lane: usize| lists.get(lane).and_then(|list| list.get(layer)).unwrap_or(&(0, SLACK));
                let (anchors, lengths) = (std::array::from_fn(|i| entry(i).0), std::array::from_fn(|i| entry(i).1));
                Tether { anchors, lengths, start: Vectors::default(), travel: Vectors::default() }
            };
            block.tethers = (0..lists.iter().map(Vec::len).max().unwrap_or(0)).map(tether).collect();
        }
        self.aim(&self.guide.clone(), 1.0);
        self.secs_at_rest = 0.0;
    }

    /// Sets the anchors and the pins off towards `guide`.
    pub(super) fn aim(&mut self, guide: &[Vec3], secs: f32) {
        let blocks = self.patches.iter_mut().flat_map(|patch| &mut patch.blocks);
        dispatch!(simd => {
            for (block, points) in blocks.zip(self.points.as_chunks().0) {
                let (position, weight) = super::patch::read(simd, points);
                let mut velocity = block.velocity.get(simd).masked(weight.simd_gt(0.0));
                for tether in &mut block.tethers {
                    let (from, to) = (points_of(simd, &self.guide, &tether.anchors), points_of(simd, guide, &tether.anchors));
                    tether.start.set(from - self.origin);
                    tether.travel.set(to - from);
                    let pinned = load(simd, &tether.lengths, 0).simd_eq(0.0);
                    velocity = Vw::select(pinned, (to - self.origin - position) / secs, velocity);
                }
                block.velocity.set(velocity);
            }
        });
        self.guide.copy_from_slice(guide);
    }

    /// The positions to show a `fraction` of the way through the last step, on a frame whose guide is
    /// `guide`. The cloth is shifted by as much as its anchors have moved on since then, so that pins
    /// are exact on every frame.
    pub fn blend(&self, fraction: f32, guide: &[Vec3], positions: &mut Vec<Vec3>) {
        let rewind = (1.0 - fraction) * self.secs;
        let Self { surface, origin, .. } = self;
        positions.clear();
        positions.extend(surface.positions.iter().zip(&surface.velocities).map(|(&at, &speed)| at - speed * rewind));
        let blocks = self.patches.iter().flat_map(|patch| &patch.blocks);
        dispatch!(simd => {
            for (block, positions) in blocks.zip(positions.chunks_mut(LANES)) {
                let (mut shift, mut total) = (Vw::zero(simd), splat(simd, 1e-30));
                for tether in &block.tethers {
                    let length = load(simd, &tether.lengths, 0);
                    let weight = length.simd_lt(SLACK).select(length.mul_add(length, 1e-12).recip(), splat(simd, 0.0));
                    let lag = points_of(simd, guide, &tether.anchors) - *origin - tether.anchor(simd, fraction);
                    shift = lag.masked(weight.simd_gt(0.0)).mul_add(weight, shift);
                    total += weight;
                }
                let shift = shift / total;
                positions.iter_mut().enumerate().for_each(|(lane, position)| *position += shift.lane(lane));
            }
        });
    }
}
