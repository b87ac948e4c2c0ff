//! What reconstruction keeps of a pixel. It is packed, since the passes wait for memory.

use canopy_math::wide::*;

use crate::{
    NO_OBJECT,
    canvas::{Canvas, Tap},
};

/// Packed [`Surface`]s.
pub type Surfaces = Canvas<3>;
/// Red, green and blue. Their lowest bits hold a variance, and may hold the rest of a [`Past`].
pub type Lights = Canvas<3>;
/// Those bits. They have room for a float's exponent, and three bits more.
const SPARE: u32 = 0x7ff;

/// Keeps a float normal, whatever its lowest bits are. Some processors are slow on the others.
const TINY: f32 = 1e-30;
/// The steps in a normal's part, from 0 to 1. Two parts differ by under 1,024 − [`BEND`] steps.
const STEPS: f32 = 300.0;
/// Normals whose parts differ by this many steps, which is 25° to 43°, are on different surfaces.
const BEND: u32 = 128;
/// One step of each part.
const EACH: u32 = 1 << 22 | 1 << 12 | 1 << 2;

/// The first surface at sixteen pixels.
#[derive(Clone, Copy)]
pub struct Surface<S: Simd> {
    /// The sum of its parts, in ten bits each.
    normal: Uw<S>,
    pub depth: Fw<S>,
    object: Uw<S>,
    /// How far the depth may differ at the next pixel.
    tolerance: Fw<S>,
}

impl<S: Simd> Surface<S> {
    /// The tolerance rides in the lowest ten bits of the depth, and grows by what that changes.
    #[inline(always)]
    pub fn pack(normal: Vw<S>, depth: Fw<S>, object: Fw<S>, tolerance: Fw<S>) -> [Fw<S>; 3] {
        let mut sum = Iw::splat(depth.simd, 0);
        for part in [normal.x, normal.y, normal.z] {
            sum = (sum << 10) + (part * STEPS).round_ties_even().to_int::<Iw<S>>();
        }
        let tolerance = (depth.abs().mul_add(1.0 / 8192.0, tolerance).to_bits() + (1 << 20)) >> 21;
        [(sum << 2).bitcast(), ((depth + TINY).to_bits() & !0x3ff | tolerance).bitcast(), object]
    }

    #[inline(always)]
    pub fn unpack<const N: usize>(tap: Tap<S, N>) -> Self {
        let (normal, depth, object) = (tap.get(0).to_bits(), tap.get(1), tap.get(2).to_bits());
        Self { normal, depth, object, tolerance: ((depth.to_bits() << 22) >> 1).bitcast() }
    }

    #[inline(always)]
    fn steps(&self) -> Vw<S> {
        let bits = self.normal.cast_signed();
        Vw::new(bits.to_float(), (bits << 10).to_float(), (bits << 20).to_float())
    }

    /// The product of two normals.
    #[inline(always)]
    pub fn cosine(&self, other: &Self) -> Fw<S> {
        (self.steps() * (STEPS * (1 << 22) as f32).powi(-2)).dot(other.steps())
    }

    /// Where another surface, `pixels` away, has the same object and depth.
    #[inline(always)]
    pub fn adjoins(&self, other: &Self, pixels: f32) -> Mw<S> {
        self.object.simd_eq(other.object) & (other.depth - self.depth).abs().simd_le(self.tolerance * pixels)
    }

    /// Where it has the same normal too.
    #[inline(always)]
    pub fn continues<const N: usize>(&self, other: Tap<S, N>, pixels: f32) -> Mw<S> {
        let other = Self::unpack(other);
        self.adjoins(&other, pixels) & !has_bits(self.normal + BEND * EACH - other.normal, (1024 - 2 * BEND) * EACH)
    }

    #[inline(always)]
    pub fn is_sky(&self) -> Mw<S> {
        self.object.simd_eq(NO_OBJECT)
    }
}

/// The light on a surface over time.
#[derive(Clone, Copy)]
pub struct Past<S: Simd> {
    pub light: Vw<S>,
    /// The variance of one frame's luminance.
    pub spread: Fw<S>,
    /// From 1 to 64, and 0 for a pixel that is not eligible.
    pub age: Fw<S>,
}

impl<S: Simd> Past<S> {
    /// With the `variance` of its light.
    #[inline(always)]
    pub fn pack(self, variance: Fw<S>) -> [Fw<S>; 3] {
        let [red, green, blue] = self.light.to_array();
        [with(red, shortened(variance)), with(green, shortened(self.spread)), with(blue, to_index(self.age.ceil()))]
    }

    #[inline(always)]
    pub fn unpack(tap: Tap<S, 3>) -> Self {
        let age = (tap.get(2).to_bits() & SPARE).cast_signed().to_float();
        Self { light: unpack_light(tap).0, spread: lengthened(tap.get(1).to_bits()), age }
    }
}

/// A pixel of [`Lights`] that has no past.
#[inline(always)]
pub fn pack_light<S: Simd>(light: Vw<S>, variance: Fw<S>) -> [Fw<S>; 3] {
    let none = Uw::splat(variance.simd, 0);
    [with(light.x, shortened(variance)), with(light.y, none), with(light.z, none)]
}

/// The light and the variance of a pixel of [`Lights`]. The light is within a part in 8,000.
#[inline(always)]
pub fn unpack_light<S: Simd>(tap: Tap<S, 3>) -> (Vw<S>, Fw<S>) {
    let [red, green, blue] = [tap.get(0).to_bits(), tap.get(1).to_bits(), tap.get(2).to_bits()];
    (Vw::new((red & !SPARE).bitcast(), (green & !SPARE).bitcast(), (blue & !SPARE).bitcast()), lengthened(red))
}

/// A value with its [`SPARE`] bits replaced.
#[inline(always)]
fn with<S: Simd>(value: Fw<S>, spare: Uw<S>) -> Fw<S> {
    (((value.to_bits() + SPARE / 2) & !SPARE) | spare).bitcast()
}

#[inline(always)]
fn shortened<S: Simd>(value: Fw<S>) -> Uw<S> {
    ((value + TINY).to_bits() + (1 << 19)) >> 20
}

#[inline(always)]
fn lengthened<S: Simd>(bits: Uw<S>) -> Fw<S> {
    ((bits & SPARE) << 20).bitcast()
}
