//! Maths on sixteen lanes at once. `use canopy_math::wide::*` brings in all that a kernel needs.

mod functions;
mod memory;
mod vector;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use fearless_simd::prelude::*;
pub use functions::*;
pub use memory::*;
pub use vector::*;

/// Values in a wide type.
pub const LANES: usize = 16;

/// Sixteen floats.
pub type Fw<S> = fearless_simd::f32x16<S>;
/// Sixteen signed integers.
pub type Iw<S> = fearless_simd::i32x16<S>;
/// Sixteen unsigned integers.
pub type Uw<S> = fearless_simd::u32x16<S>;
/// Sixteen truth values.
pub type Mw<S> = fearless_simd::mask32x16<S>;

/// One lane's record of eight floats.
pub type Record<S> = fearless_simd::f32x8<S>;

/// The same float in every lane.
#[inline(always)]
pub fn splat<S: Simd>(simd: S, value: f32) -> Fw<S> {
    Fw::splat(simd, value)
}

/// Each lane's own number, from 0 to 15.
#[inline(always)]
pub fn lane_numbers<S: Simd>(simd: S) -> Fw<S> {
    lane_indices(simd).cast_signed().to_float()
}

/// Each lane's own number, as an integer.
#[inline(always)]
pub fn lane_indices<S: Simd>(simd: S) -> Uw<S> {
    Uw::load_array(simd, [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15])
}

/// The lanes below `count`.
#[inline(always)]
pub fn first_lanes<S: Simd>(simd: S, count: usize) -> Mw<S> {
    lane_indices(simd).cast_signed().simd_lt(count.min(LANES) as i32)
}

/// The lanes in which any of `bits` is set.
#[inline(always)]
pub fn has_bits<S: Simd>(values: Uw<S>, bits: u32) -> Mw<S> {
    !(values & bits).simd_eq(0)
}

/// `values` where the mask is set, and zero elsewhere.
#[inline(always)]
pub fn masked<S: Simd>(mask: Mw<S>, values: Fw<S>) -> Fw<S> {
    mask.select(values, splat(values.simd, 0.0))
}

/// Each value held between 0 and 1.
#[inline(always)]
pub fn saturate<S: Simd>(values: Fw<S>) -> Fw<S> {
    values.max(0.0).min(1.0)
}

/// Floats from 0 to 2³¹, rounded down, as indices.
#[inline(always)]
pub fn to_index<S: Simd>(values: Fw<S>) -> Uw<S> {
    values.to_int::<Iw<S>>().cast_unsigned()
}

/// The lanes that are set in a mask, in rising order.
#[inline(always)]
pub fn set_lanes<S: Simd>(mask: Mw<S>) -> SetBits {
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
