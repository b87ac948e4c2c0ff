//! Rays through a lit cloud.

use std::f32::consts::FRAC_1_PI;

use canopy_math::{grid::Stencil, wide::*};
use fearless_simd::f32x16;
use glam::Vec3;

use super::Cloud;
use crate::{path::Path, stream::each};

/// Rays that have bounced off something rough, and shadow rays, take steps this many times as long.
const COARSE: f32 = 4.0;
/// A march ends once less than this gets through.
const OPAQUE: f32 = 1e-3;

/// Eight rays in grid space, with distances still in metres.
pub struct Chord<S: Simd> {
    pub origin: V8<S>,
    pub direction: V8<S>,
    pub near: F8<S>,
    pub far: F8<S>,
}

impl<S: Simd> Chord<S> {
    /// The part of each ray that lies between two corners, and before `limit`.
    #[inline(always)]
    pub fn new(origin: V8<S>, direction: V8<S>, limit: F8<S>, [low, high]: [Vec3; 2]) -> Self {
        let reciprocal = direction.reciprocal();
        let (a, b) = ((-origin + low) * reciprocal, (-origin + high) * reciprocal);
        Self { origin, direction, near: a.min(b).max_element().max(0.0), far: a.max(b).min_element().min(limit) }
    }

    #[inline(always)]
    pub fn exists(&self) -> M8<S> {
        self.near.simd_lt(self.far)
    }

    /// How many equal steps of at most `stride` cells cover it, and their length.
    #[inline(always)]
    fn steps(&self, stride: F8<S>) -> (F8<S>, F8<S>) {
        let length = self.far - self.near;
        let count = masked(self.exists(), (length * self.direction.length() / stride).ceil().min(4096.0));
        (count, masked(self.exists(), length / count.max(1.0)))
    }
}

/// Light gathered from front to back.
pub struct Haze<S: Simd> {
    around: V8<S>,
    sunlight: V8<S>,
    emitted: F8<S>,
    pub through: F8<S>,
}

impl<S: Simd> Haze<S> {
    /// Adds a stretch of uniform gas, exactly.
    #[inline(always)]
    pub fn add(&mut self, [extinction, r, g, b, sr, sg, sb, emitted]: [F8<S>; 8], length: F8<S>) {
        let depth = extinction * length;
        let passed = exp(-depth);
        let thin = polynomial(depth, [1.0, -0.5, 1.0 / 6.0]);
        let weight = depth.simd_lt(0.03).select(thin, (1.0 - passed) / depth) * length * self.through;
        self.around = V8::new(r, g, b).mul_add(weight, self.around);
        self.sunlight = V8::new(sr, sg, sb).mul_add(weight, self.sunlight);
        self.emitted = emitted.mul_add(weight, self.emitted);
        self.through *= passed;
    }
}

impl Cloud {
    #[inline(always)]
    pub(super) fn chord<S: Simd>(&self, origin: V8<S>, direction: V8<S>, limit: F8<S>) -> Chord<S> {
        let corners = [Vec3::ZERO, self.size().as_vec3()];
        Chord::new(origin.transformed(&self.to_grid), direction.mapped(&self.to_grid.matrix3), limit, corners)
    }

    /// The radiance that the cloud adds along each path's next `limit` metres, and the share that
    /// gets through. Coarse rays that are also `hasty` read every other row and slice, which is a
    /// quarter of the memory.
    #[inline(always)]
    pub fn cross<S: Simd>(
        &self,
        path: &Path<S>,
        limit: F8<S>,
        jitter: F8<S>,
        coarse: M8<S>,
        hasty: bool,
    ) -> (V8<S>, F8<S>) {
        let (simd, chord) = (limit.simd, self.chord(path.origin, path.direction, limit));
        let zero = V8::zero(simd);
        let mut haze = Haze { around: zero, sunlight: zero, emitted: zero.x, through: splat(simd, 1.0) };
        match &self.splats {
            Some(splats) => splats.cross(&chord, limit, &mut haze),
            None if chord.exists().any_true() => self.march(&chord, jitter, coarse, hasty, &mut haze),
            None => return (zero, haze.through),
        }
        let towards_sun = self.sun.as_ref().map_or(Vec3::Y, |sun| sun.0);
        let (g, cosine) = (self.anisotropy, path.direction.dot(V8::splat(simd, towards_sun)));
        let spread = cosine.mul_add(-2.0 * g, 1.0 + g * g);
        let phase = (0.25 * FRAC_1_PI * (1.0 - g * g)) / (spread * spread.sqrt());
        let counted = (1.0 - path.glow) * haze.emitted / haze.around.luminance().max(1e-20);
        (haze.sunlight.mul_add(phase, haze.around * saturate(1.0 - counted)), haze.through)
    }

    #[inline(always)]
    fn march<S: Simd>(&self, chord: &Chord<S>, jitter: F8<S>, coarse: M8<S>, hasty: bool, haze: &mut Haze<S>) {
        let simd = jitter.simd;
        let (mut left, length) =
            chord.steps(coarse.select(splat(simd, self.stride * COARSE), splat(simd, self.stride)));
        let mut point = chord.direction.mul_add(jitter.mul_add(length, chord.near), chord.origin);
        let steps_per_cell = (chord.direction.abs().max_element() * length).max(1e-3).recip();
        // Rays that see only a blur need no interpolation.
        if (coarse | !chord.exists()).all_true() {
            let (pitch, per_pitch) = if hasty { (2.0, 0.5) } else { (1.0, 1.0) };
            while left.simd_gt(0.0).any_true() {
                let snapped = V8::new(
                    point.x,
                    point.y.mul_add(per_pitch, 0.5 - 0.5 * per_pitch).floor() * pitch,
                    point.z.mul_add(per_pitch, 0.5 - 0.5 * per_pitch).floor() * pitch,
                );
                let (going, first) = (left.simd_gt(0.0), U8::splat(simd, 0));
                haze.add(
                    columns8(
                        simd,
                        pick(bytemuck::cast_slice(&self.voxels), going.select(self.nearest(snapped), first)),
                    ),
                    masked(going, length),
                );
                (point, left) = (chord.direction.mul_add(length, point), left - 1.0);
            }
            return;
        }
        loop {
            let going = left.simd_gt(0.0) & haze.through.simd_gt(OPAQUE);
            if !going.any_true() {
                return;
            }
            let stencil = Stencil::new(self.size(), point);
            let clearance =
                I8::load_array(simd, each!(pick(&self.clearance, stencil.first), cells => i32::from(*cells)));
            let lanes = (going & clearance.simd_eq(0)).to_bitmask() as u32;
            if lanes != 0 {
                haze.add(self.blend(&stencil, lanes), length);
            }
            let steps = ((clearance.to_float::<F8<S>>() - 1.0) * steps_per_cell).trunc().max(0.0) + 1.0;
            (point, left) = (chord.direction.mul_add(length * steps, point), left - steps);
        }
    }

    /// The cell that each point lies in, or nearest to.
    #[inline(always)]
    fn nearest<S: Simd>(&self, point: V8<S>) -> U8<S> {
        let (simd, size) = (point.x.simd, self.size());
        let cell = point.max(V8::zero(simd)).min(V8::splat(simd, size.as_vec3() - 0.5));
        to_index(cell.z.trunc().mul_add(size.y as f32, cell.y.trunc()).mul_add(size.x as f32, cell.x.trunc()))
    }

    /// The trilinear blend of the voxels in some `lanes`, and zero in the others.
    #[inline(always)]
    pub(super) fn blend<S: Simd>(&self, stencil: &Stencil<S>, lanes: u32) -> [F8<S>; 8] {
        let simd = stencil.first.simd;
        let (first, [tx, ty, tz]) = (stencil.first.to_array(), crate::path::pack(stencil.t));
        let [_, y, z] = stencil.step.map(|step| step as usize);
        let mut rows = [splat(simd, 0.0); LANES];
        for lane in SetBits(lanes) {
            let block = &self.voxels[first[lane] as usize..][..y + z + 2];
            let mut pairs = [f32x16::splat(simd, 0.0); 4];
            for (pair, start) in pairs.iter_mut().zip([0, y, z, y + z]) {
                // SAFETY: `start + 1` is at most `y + z + 1`, the block's last index. One bounds check
                // stands in for four in the innermost loop of a march.
                *pair =
                    f32x16::from_slice(simd, bytemuck::cast_slice(unsafe { block.get_unchecked(start..start + 2) }));
            }
            let (near, far) =
                ((pairs[1] - pairs[0]).mul_add(ty[lane], pairs[0]), (pairs[3] - pairs[2]).mul_add(ty[lane], pairs[2]));
            let (low, high) = (far - near).mul_add(tz[lane], near).split();
            rows[lane] = lerp(low, high, splat(simd, tx[lane]));
        }
        transpose(rows)
    }

    /// The share of the brightest sun's light that reaches the `wanted` points.
    #[inline(always)]
    pub fn sun_shadow<S: Simd>(&self, points: V8<S>, wanted: M8<S>) -> F8<S> {
        let simd = points.x.simd;
        if let Some((direction, depths)) = &self.sun {
            let chord = self.chord(points, V8::splat(simd, *direction), masked(wanted, splat(simd, f32::MAX)));
            if chord.exists().any_true() {
                return exp(-masked(
                    chord.exists(),
                    depths.sample_wide(chord.direction.mul_add(chord.near, chord.origin)),
                ));
            }
        }
        splat(simd, 1.0)
    }

    /// The share of light that gets through along any rays.
    #[inline(always)]
    pub fn shadow<S: Simd>(&self, origin: V8<S>, direction: V8<S>, limit: F8<S>, jitter: F8<S>) -> F8<S> {
        let (simd, chord) = (limit.simd, self.chord(origin, direction, limit));
        let (mut left, length) = chord.steps(splat(simd, self.stride * COARSE));
        let (mut point, mut sum) =
            (chord.direction.mul_add(jitter.mul_add(length, chord.near), chord.origin), splat(simd, 0.0));
        while left.simd_gt(0.0).any_true() {
            sum += masked(left.simd_gt(0.0), gather(&self.extinction.values, self.nearest(point)));
            (point, left) = (chord.direction.mul_add(length, point), left - 1.0);
        }
        exp(-sum * length)
    }
}
