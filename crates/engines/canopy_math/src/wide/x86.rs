//! The two moves that portable vectors cannot ask for. Each gives `None` where it has no better way.

use std::{arch::x86_64::*, mem::transmute};

use fearless_simd::Level;

use super::*;

/// One instruction for each result, where the portable form takes four.
#[inline(always)]
pub fn zip_quarters<S: Simd>(first: Fw<S>, second: Fw<S>) -> Option<(Fw<S>, Fw<S>)> {
    let (simd, both) = (first.simd, [first.to_array(), second.to_array()]);
    // SAFETY: a level's token proves its instructions, and each `transmute` is between sets of 32 floats.
    let [low, high] = unsafe {
        match simd.level() {
            Level::Avx512(_) => {
                let [a, b]: [__m512; 2] = transmute(both);
                transmute::<[__m512; 2], [[f32; LANES]; 2]>([_mm512_unpacklo_ps(a, b), _mm512_unpackhi_ps(a, b)])
            }
            Level::Avx2(_) => {
                let [a, b, c, d]: [__m256; 4] = transmute(both);
                transmute::<[__m256; 4], [[f32; LANES]; 2]>([
                    _mm256_unpacklo_ps(a, c),
                    _mm256_unpacklo_ps(b, d),
                    _mm256_unpackhi_ps(a, c),
                    _mm256_unpackhi_ps(b, d),
                ])
            }
            _ => return None,
        }
    };
    Some((Fw::load_array(simd, low), Fw::load_array(simd, high)))
}

/// Processors that stop at AVX2 gather no faster than they load lane by lane.
#[inline(always)]
pub fn gather<S: Simd>(values: &[[u8; 4]], index: Uw<S>) -> Option<Uw<S>> {
    let (Level::Avx512(_), Ok(last @ 0..)) = (index.simd.level(), i32::try_from(values.len() as isize - 1)) else {
        return None;
    };
    let held = index.min(last as u32).to_array();
    // SAFETY: the token proves the instruction, and every index was held within `values`.
    let gathered = unsafe {
        transmute::<__m512i, [u32; LANES]>(_mm512_i32gather_epi32::<4>(
            transmute::<[u32; LANES], __m512i>(held),
            values.as_ptr().cast(),
        ))
    };
    Some(Uw::load_array(index.simd, gathered))
}
