//! Rays through a lit cloud.

use std::f32::consts::FRAC_1_PI;

use canopy_math::wide::*;
use glam::{UVec3, Vec3};

use super::{BLOCK, Cloud, slices::Slices, steps::Steps};

/// Rays that have bounced off something rough, and shadow rays, take steps this many times as long.
const COARSE: f32 = 4.0;
/// A march ends once less than this gets through.
const OPAQUE: f32 = 1e-3;
pub const MOST_STEPS: f32 = 4096.0;
/// (eᵈ − 1) / d. It gives both the share that passes a depth d, within 0.0003, and the mean of that share on the way.
const GROWTH: [f32; 7] = [1.0, 0.5, 1.0 / 6.0, 1.0 / 24.0, 1.0 / 120.0, 1.0 / 1160.0, 1.0 / 1900.0];

/// Sixteen rays in grid space, with distances still in metres.
pub struct Chord<S: Simd> {
    pub origin: Vw<S>,
    pub direction: Vw<S>,
    pub near: Fw<S>,
    pub far: Fw<S>,
}

impl<S: Simd> Chord<S> {
    /// The part of each ray that lies between two corners, and before `limit`.
    #[inline(always)]
    pub fn new(origin: Vw<S>, direction: Vw<S>, limit: Fw<S>, [low, high]: [Vec3; 2]) -> Self {
        let reciprocal = direction.reciprocal();
        let (a, b) = ((-origin + low) * reciprocal, (-origin + high) * reciprocal);
        Self { origin, direction, near: a.min(b).max_element().max(0.0), far: a.max(b).min_element().min(limit) }
    }

    #[inline(always)]
    pub fn exists(&self) -> Mw<S> {
        self.near.simd_lt(self.far)
    }

    /// How many equal steps of at most `stride` cells cover it, and their length.
    #[inline(always)]
    fn steps(&self, stride: f32) -> (Fw<S>, Fw<S>) {
        let length = self.far - self.near;
        let count = masked(self.exists(), (length * self.direction.length() / stride).ceil().min(MOST_STEPS));
        (count, masked(self.exists(), length / count.max(1.0)))
    }
}

/// The floats of a [`Crossing`] in a stream.
pub const CROSSING_FIELDS: usize = 11;

/// Paths through a cloud.
pub struct Crossing<S: Simd> {
    pub chord: Chord<S>,
    /// Where the samples lie within their steps.
    pub jitter: Fw<S>,
    /// The phase function towards the sun.
    pub phase: Fw<S>,
    /// The share of a fire's glow that no shadow ray has counted.
    pub glow: Fw<S>,
}

impl<S: Simd> Crossing<S> {
    #[inline(always)]
    pub fn to_fields(&self) -> [Fw<S>; CROSSING_FIELDS] {
        let Chord { origin: o, direction: d, near, far } = self.chord;
        [o.x, o.y, o.z, d.x, d.y, d.z, near, far, self.jitter, self.phase, self.glow]
    }

    #[inline(always)]
    pub fn from_fields(
        [x, y, z, dx, dy, dz, near, far, jitter, phase, glow]: [Fw<S>; CROSSING_FIELDS],
        live: Mw<S>,
    ) -> Self {
        let chord =
            Chord { origin: Vw::new(x, y, z), direction: Vw::new(dx, dy, dz), near, far: live.select(far, near) };
        Self { chord, jitter, phase, glow }
    }
}

/// How much detail a march sees.
#[derive(Clone, Copy, PartialEq)]
pub enum Grain {
    /// The blend between cells, in short steps.
    Fine,
    /// The same for a camera's rays, slice by slice where they are close together.
    Slices,
    /// Whole cells, in long steps.
    Cells,
    /// The means of blocks of cells, which stay in the cache.
    Blocks,
}

/// Light gathered from front to back.
pub struct Haze<S: Simd> {
    around: Vw<S>,
    sunlight: Vw<S>,
    emitted: Fw<S>,
    pub through: Fw<S>,
}

impl<S: Simd> Haze<S> {
    /// Adds a stretch of uniform gas.
    #[inline(always)]
    pub fn add(&mut self, [extinction, r, g, b, sr, sg, sb, emitted]: [Fw<S>; 8], length: Fw<S>) {
        let weight = self.add_lit([extinction, r, g, b], length);
        self.sunlight = Vw::new(sr, sg, sb).mul_add(weight, self.sunlight);
        self.emitted = emitted.mul_add(weight, self.emitted);
    }

    /// The same, given the radiance that it sends along the rays. It returns that radiance's weight.
    #[inline(always)]
    pub fn add_lit(&mut self, [extinction, r, g, b]: [Fw<S>; 4], length: Fw<S>) -> Fw<S> {
        let depth = extinction * length;
        let growth = polynomial(depth.min(30.0), GROWTH);
        let through = self.through / growth.mul_add(depth, 1.0);
        let weight = growth * length * through;
        // Some processors are slow on subnormal numbers.
        self.through = through.max(1e-15);
        self.around = Vw::new(r, g, b).mul_add(weight, self.around);
        weight
    }

    #[inline(always)]
    pub fn is_opaque(&self) -> bool {
        !self.through.simd_gt(OPAQUE).any_true()
    }
}

/// The room that marches work in.
pub struct Marcher<S: Simd>(Steps<S>, Slices<S>);

impl<S: Simd> Marcher<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        Self(Steps::new(simd), Slices::new(simd))
    }
}

impl Cloud {
    #[inline(always)]
    pub fn chord<S: Simd>(&self, origin: Vw<S>, direction: Vw<S>, limit: Fw<S>) -> Chord<S> {
        let corners = [Vec3::ZERO, self.size().as_vec3()];
        Chord::new(origin.transformed(&self.to_grid), direction.mapped(&self.to_grid.matrix3), limit, corners)
    }

    /// The phase function from the brightest sun into rays along these directions.
    #[inline(always)]
    pub fn phase<S: Simd>(&self, direction: Vw<S>) -> Fw<S> {
        let towards_sun = Vw::splat(direction.x.simd, self.sun.as_ref().map_or(Vec3::Y, |sun| sun.0));
        let g = self.anisotropy;
        let spread = direction.dot(towards_sun).mul_add(-2.0 * g, 1.0 + g * g);
        (0.25 * FRAC_1_PI * (1.0 - g * g)) / (spread * spread.sqrt())
    }

    /// The radiance that the cloud adds along each path, and the share that gets through.
    #[inline(always)]
    pub fn cross<S: Simd>(
        &self,
        path: &Crossing<S>,
        grain: Grain,
        Marcher(steps, slices): &mut Marcher<S>,
    ) -> (Vw<S>, Fw<S>) {
        let (zero, one) = (Vw::zero(path.glow.simd), splat(path.glow.simd, 1.0));
        let mut haze = Haze { around: zero, sunlight: zero, emitted: zero.x, through: one };
        if let Some(splats) = &self.splats {
            splats.cross(&path.chord, &mut haze);
        } else if matches!(grain, Grain::Cells | Grain::Blocks) {
            self.skim(path, grain, &mut haze);
        } else if grain == Grain::Fine || !slices.march(self, path, &mut haze) {
            steps.march(self, path, &mut haze);
        }
        let counted = (1.0 - path.glow) * haze.emitted / haze.around.luminance().max(1e-20);
        (haze.sunlight.mul_add(path.phase, haze.around * saturate(1.0 - counted)), haze.through)
    }

    /// [`Cloud::clearance`] at some cells.
    #[inline(always)]
    pub(super) fn clearance<S: Simd>(&self, index: Uw<S>) -> Fw<S> {
        let word = gather_words(self.clearance.as_chunks().0, index >> 2);
        ((word >> ((index & 3) << 3)) & 255).cast_signed().to_float()
    }

    /// A march for rays that see only a blur, and so need no interpolation.
    #[inline(always)]
    fn skim<S: Simd>(&self, Crossing { chord, jitter, .. }: &Crossing<S>, grain: Grain, haze: &mut Haze<S>) {
        let (simd, (left, length)) = (jitter.simd, chord.steps(self.stride * COARSE));
        let (voxels, cells) = if grain == Grain::Blocks { (&self.blocks, BLOCK) } else { (&self.voxels, 1) };
        let (size, scale) = (self.size().map(|length| length.div_ceil(cells)), (cells as f32).recip());
        let mut point = chord.direction.mul_add(jitter.mul_add(length, chord.near), chord.origin) * scale;
        for step in 0..left.reduce_max() as u32 {
            let going = left.simd_gt(step as f32);
            let index = going.select(nearest(size, point), Uw::splat(simd, 0));
            haze.add(columns8(simd, pick(bytemuck::cast_slice(voxels), index)), masked(going, length));
            point = chord.direction.mul_add(length * scale, point);
        }
    }

    /// The share of the brightest sun's light that reaches the `wanted` points. If they are `blurred`, it is not interpolated.
    #[inline(always)]
    pub fn sun_shadow<S: Simd>(&self, points: Vw<S>, wanted: Mw<S>, blurred: bool) -> Fw<S> {
        let simd = points.x.simd;
        if let Some((direction, depths)) = &self.sun {
            let chord = self.chord(points, Vw::splat(simd, *direction), masked(wanted, splat(simd, f32::MAX)));
            if chord.exists().any_true() {
                let entry = chord.direction.mul_add(chord.near, chord.origin);
                let depth = if blurred {
                    gather(&depths.values, nearest(depths.size, entry))
                } else {
                    depths.sample_wide(entry)
                };
                return exp(-masked(chord.exists(), depth));
            }
        }
        splat(simd, 1.0)
    }

    /// The share of light that gets through along any rays.
    #[inline(always)]
    pub fn shadow<S: Simd>(&self, origin: Vw<S>, direction: Vw<S>, limit: Fw<S>, jitter: Fw<S>) -> Fw<S> {
        let (simd, chord) = (limit.simd, self.chord(origin, direction, limit));
        let (mut left, length) = chord.steps(self.stride * COARSE);
        let (mut point, mut sum) =
            (chord.direction.mul_add(jitter.mul_add(length, chord.near), chord.origin), splat(simd, 0.0));
        while left.simd_gt(0.0).any_true() {
            sum += masked(left.simd_gt(0.0), gather(&self.extinction.values, nearest(self.size(), point)));
            (point, left) = (chord.direction.mul_add(length, point), left - 1.0);
        }
        exp(-sum * length)
    }
}

/// The cell of a grid that each point lies in, or nearest to.
#[inline(always)]
fn nearest<S: Simd>(size: UVec3, point: Vw<S>) -> Uw<S> {
    let simd = point.x.simd;
    let cell = point.max(Vw::zero(simd)).min(Vw::splat(simd, size.as_vec3() - 0.5));
    to_index(cell.z.trunc().mul_add(size.y as f32, cell.y.trunc()).mul_add(size.x as f32, cell.x.trunc()))
}
