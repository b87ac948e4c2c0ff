//! Smooth noise, for clouds and for the patterns on surfaces.

use bevy::prelude::*;

/// A number from 0 to 1 for each point of the integer lattice.
#[inline]
pub fn hash(cell: IVec2) -> f32 {
    let mixed = (cell.x as u32).wrapping_mul(0x9e37_79b1) ^ (cell.y as u32).wrapping_mul(0x85eb_ca77) ^ 0x2545_f491;
    let mixed = (mixed ^ (mixed >> 15)).wrapping_mul(0x2c1b_3c6d);
    ((mixed ^ (mixed >> 13)).wrapping_mul(0x297a_2d39) >> 8) as f32 / (1 << 24) as f32
}

/// Octaves of value noise, from 0 to 1. It repeats every `period` units, a power of two.
pub fn fractal(point: Vec2, octaves: u32, period: i32) -> f32 {
    let (mut sum, mut total, mut weight) = (0.0, 0.0, 1.0);
    for octave in 0..octaves {
        // The offset keeps the octaves' lattices from lining up.
        let point = point * (1 << octave) as f32 + 0.37 * octave as f32;
        let (cell, wrap) = (point.floor(), (period << octave) - 1);
        let share = point - cell;
        let share = share * share * (3.0 - 2.0 * share);
        let corner = |x, y| hash(((cell.as_ivec2() + IVec2::new(x, y)) & wrap) + 1013 * octave as i32);
        sum +=
            weight * corner(0, 0).lerp(corner(1, 0), share.x).lerp(corner(0, 1).lerp(corner(1, 1), share.x), share.y);
        total += weight;
        weight *= 0.55;
    }
    sum / total
}

/// 0 up to `from`, 1 from `to`, and smooth between.
#[inline]
pub fn smoothstep(from: f32, to: f32, value: f32) -> f32 {
    let share = ((value - from) / (to - from)).clamp(0.0, 1.0);
    share * share * (3.0 - 2.0 * share)
}
