//! Smooth noise, for clouds and for the patterns on surfaces.

use glam::{IVec2, Vec2};

use crate::{dispatch, wide::*};

/// The weight of each octave.
const WEIGHTS: [f32; LANES] = {
    let (mut weights, mut octave) = ([1.0; LANES], 1);
    while octave < LANES {
        (weights[octave], octave) = (weights[octave - 1] * 0.55, octave + 1);
    }
    weights
};

#[inline(always)]
fn hashes<S: Simd>(x: Uw<S>, y: Uw<S>) -> Fw<S> {
    let mixed = (x * 0x9e37_79b1) ^ (y * 0x85eb_ca77) ^ 0x2545_f491;
    let mixed = (mixed ^ (mixed >> 15)) * 0x2c1b_3c6d;
    (((mixed ^ (mixed >> 13)) * 0x297a_2d39) >> 8).cast_signed().to_float::<Fw<S>>() * (1.0 / 16_777_216.0)
}

/// A number from 0 to 1 for each point of the integer lattice.
pub fn hash(cell: IVec2) -> f32 {
    dispatch!(simd => hashes(Uw::splat(simd, cell.x as u32), Uw::splat(simd, cell.y as u32))[0])
}

/// Up to sixteen octaves of value noise, from 0 to 1. It repeats every `period` units, a power of two.
pub fn fractal(point: Vec2, octaves: usize, period: u32) -> f32 {
    dispatch!(simd => {
        let (octave, scale) = (lane_indices(simd), Uw::splat(simd, 1) << lane_indices(simd));
        let (mut cells, mut shares) = ([[octave; 2]; 2], [splat(simd, 0.0); 2]);
        for axis in 0..2 {
            // The offset keeps the octaves' lattices from lining up.
            let along = scale.cast_signed().to_float::<Fw<_>>().mul_add(point[axis], lane_numbers(simd) * 0.37);
            let (cell, share, wrap) = (to_index(along.floor()), along - along.floor(), scale * period - 1);
            cells[axis] = [(cell & wrap) + octave * 1013, ((cell + 1) & wrap) + octave * 1013];
            shares[axis] = share * share * share.mul_add(-2.0, 3.0);
        }
        let [[left, right], [top, bottom]] = cells;
        let above = lerp(hashes(left, top), hashes(right, top), shares[0]);
        let below = lerp(hashes(left, bottom), hashes(right, bottom), shares[0]);
        let weights = masked(first_lanes(simd, octaves), Fw::load_array(simd, WEIGHTS));
        (lerp(above, below, shares[1]) * weights).reduce_sum() / weights.reduce_sum()
    })
}

/// 0 up to `from`, 1 from `to`, and smooth between.
#[inline]
pub fn smoothstep(from: f32, to: f32, value: f32) -> f32 {
    let share = ((value - from) / (to - from)).clamp(0.0, 1.0);
    share * share * (3.0 - 2.0 * share)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn noise_repeats_and_meets_its_lattice(x in -9i32..9, y in -9i32..9, within in [0.0f32..1.0, 0.0..1.0]) {
            let (cell, point) = (IVec2::new(x, y), IVec2::new(x, y).as_vec2() + Vec2::from(within));
            prop_assert_eq!(fractal(cell.as_vec2(), 1, 8), hash(cell & 7));
            prop_assert!((fractal(point, 5, 8) - fractal(point + Vec2::new(8.0, -16.0), 5, 8)).abs() < 1e-4);
        }
    }
}
