//! The march of rays that see detail. It is quickest for those that run side by side.

use canopy_math::{grid::Stencil, wide::*};
use glam::{UVec3, Vec3};

use super::{
    Cloud,
    march::{Chord, Crossing, Haze, MOST_STEPS},
};

/// Steps that are blended together. The processor overlaps short loops far better than a long one.
const RUN: usize = 4;

/// Sixteen chords, cut into steps of one length. The last step of each is shorter.
struct Course<S: Simd> {
    start: Vw<S>,
    step: Vw<S>,
    metres: Fw<S>,
    /// With the last step as a fraction.
    count: Fw<S>,
    jitter: Fw<S>,
}

impl<S: Simd> Course<S> {
    #[inline(always)]
    fn new(chord: &Chord<S>, stride: f32, jitter: Fw<S>) -> Self {
        let (exists, metres) = (chord.exists(), stride / chord.direction.length());
        Self {
            start: chord.direction.mul_add(chord.near, chord.origin).masked(exists),
            step: (chord.direction * metres).masked(exists),
            metres: masked(exists, metres),
            count: masked(exists, ((chord.far - chord.near) / metres).min(MOST_STEPS)),
            jitter,
        }
    }

    /// Where a step is sampled, and its length in metres.
    #[inline(always)]
    fn at(&self, step: u32) -> (Vw<S>, Fw<S>) {
        let share = saturate(self.count - step as f32);
        (self.step.mul_add(self.jitter.mul_add(share, step as f32), self.start), self.metres * share)
    }

    /// The start and the step of a line among the chords. Then how far, along any axis, a sample may lie
    /// from the middle of that line's first step, and what each further step adds.
    #[inline(always)]
    fn middle(&self) -> ([Vec3; 2], [f32; 2]) {
        let exists = self.count.simd_gt(0.0);
        let lanes = exists.to_bitmask() as u16;
        let ends = [lanes.trailing_zeros() as usize % LANES, LANES - 1 - lanes.leading_zeros() as usize % LANES];
        let (mut line, mut spread) = ([Vec3::ZERO; 2], [0.0; 2]);
        for (part, values) in [self.start, self.step].into_iter().enumerate() {
            line[part] = values.lane(ends[0]).midpoint(values.lane(ends[1]));
            spread[part] = masked(exists, (values - line[part]).abs().max_element()).reduce_max();
        }
        (line, [spread[0] + spread[1] + 0.5 * line[1].abs().max_element(), spread[1]])
    }
}

/// Room for the steps of a march that meet gas.
pub struct Steps<S: Simd> {
    /// Where each is sampled, and its length in metres.
    filled: [(Stencil<S>, Fw<S>); LANES],
    rows: [[Record<S>; LANES]; RUN],
}

impl<S: Simd> Steps<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        let none = (Stencil::new(UVec3::ONE, Vw::zero(simd)), splat(simd, 0.0));
        Self { filled: [none; _], rows: [[Record::splat(simd, 0.0); _]; _] }
    }

    #[inline(always)]
    pub fn march(&mut self, cloud: &Cloud, Crossing { chord, jitter, .. }: &Crossing<S>, haze: &mut Haze<S>) {
        let course = Course::new(chord, cloud.stride, *jitter);
        let (middle, longest) = (course.middle(), course.count.reduce_max());
        for first in (0..longest.ceil() as u32).step_by(LANES) {
            let count = self.find(cloud, &course, middle, first, longest);
            for run in self.filled[..count].chunks(RUN) {
                for ((stencil, _), rows) in run.iter().zip(&mut self.rows) {
                    stencil.blend_rows(bytemuck::cast_slice(&cloud.voxels), rows);
                }
                for ((_, length), rows) in run.iter().zip(&self.rows) {
                    haze.add(columns(*rows), *length);
                }
                if haze.is_opaque() {
                    return;
                }
            }
        }
    }

    /// Notes which of the sixteen steps from `first` on meet gas, and counts them. One look along the
    /// rays' middle settles most.
    #[inline(always)]
    fn find(
        &mut self,
        cloud: &Cloud,
        course: &Course<S>,
        ([start, step], spread): ([Vec3; 2], [f32; 2]),
        first: u32,
        longest: f32,
    ) -> usize {
        let simd = course.count.simd;
        let steps = lane_numbers(simd) + first as f32;
        let middles = Stencil::new(cloud.size(), Vw::splat(simd, step).mul_add(steps + 0.5, Vw::splat(simd, start)));
        let (clearance, mut count) = (cloud.clearance(middles.first), 0);
        let sure = clearance.simd_eq(0.0).to_bitmask();
        for step in set_lanes(steps.simd_lt(longest) & clearance.simd_lt(steps.mul_add(spread[1], spread[0] + 1.0))) {
            let (point, length) = course.at(first + step as u32);
            let (stencil, mut meets) = (Stencil::new(cloud.size(), point), length.simd_gt(0.0));
            if sure & (1 << step) == 0 {
                meets &= cloud.clearance(stencil.first).simd_eq(0.0);
            } else {
                for row in [0, stencil.step[1], stencil.step[2], stencil.step[1] + stencil.step[2]] {
                    prefetch(cloud.voxels.as_ptr().wrapping_add((middles.first[step] + row) as usize + 1));
                }
            }
            // The other lanes all read one stencil, and so do not miss the cache.
            let first = meets.select(stencil.first, Uw::splat(simd, 0));
            self.filled[count % LANES] = (Stencil { first, ..stencil }, masked(meets, length));
            count += usize::from(meets.any_true());
        }
        count
    }
}
