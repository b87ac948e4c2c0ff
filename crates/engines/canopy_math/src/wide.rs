//! Maths on eight lanes at once. `use canopy_math::wide::*` brings in all that a kernel needs.

mod functions;
mod memory;
mod vector;

pub use fearless_simd::prelude::*;
pub use functions::*;
pub use memory::*;
pub use vector::*;

/// Values in a wide type.
pub const LANES: usize = 8;

/// Eight floats.
pub type F8<S> = fearless_simd::f32x8<S>;
/// Eight signed integers.
pub type I8<S> = fearless_simd::i32x8<S>;
/// Eight unsigned integers.
pub type U8<S> = fearless_simd::u32x8<S>;
/// Eight truth values.
pub type M8<S> = fearless_simd::mask32x8<S>;

/// The same float in every lane.
#[inline(always)]
pub fn splat<S: Simd>(simd: S, value: f32) -> F8<S> {
    F8::splat(simd, value)
}

/// Each lane's own number, from 0 to 7.
#[inline(always)]
pub fn lane_numbers<S: Simd>(simd: S) -> F8<S> {
    F8::load_array(simd, [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0])
}

/// Each lane's own number, as an integer.
#[inline(always)]
pub fn lane_indices<S: Simd>(simd: S) -> U8<S> {
    U8::load_array(simd, [0, 1, 2, 3, 4, 5, 6, 7])
}

/// The lanes below `count`.
#[inline(always)]
pub fn first_lanes<S: Simd>(simd: S, count: usize) -> M8<S> {
    lane_indices(simd).cast_signed().simd_lt(count.min(LANES) as i32)
}

/// The lanes in which any of `bits` is set.
#[inline(always)]
pub fn has_bits<S: Simd>(values: U8<S>, bits: u32) -> M8<S> {
    !(values & bits).simd_eq(0)
}

/// `values` where the mask is set, and zero elsewhere.
#[inline(always)]
pub fn masked<S: Simd>(mask: M8<S>, values: F8<S>) -> F8<S> {
    mask.select(values, splat(values.simd, 0.0))
}

/// Each value held between 0 and 1.
#[inline(always)]
pub fn saturate<S: Simd>(values: F8<S>) -> F8<S> {
    values.max(0.0).min(1.0)
}

/// Floats from 0 to 2³¹, rounded down, as indices.
#[inline(always)]
pub fn to_index<S: Simd>(values: F8<S>) -> U8<S> {
    values.to_int::<I8<S>>().cast_unsigned()
}

/// The lanes that are set in a mask, in rising order.
#[inline(always)]
pub fn set_lanes<S: Simd>(mask: M8<S>) -> SetBits {
    SetBits(mask.to_bitmask() as u32)
}

/// An iterator over the set bits of a lane mask.
pub struct SetBits(pub u32);

impl Iterator for SetBits {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        if self.0 == 0 {
            return None;
        }
        let lane = self.0.trailing_zeros() as usize % LANES;
        self.0 &= self.0 - 1;
        Some(lane)
    }
}
