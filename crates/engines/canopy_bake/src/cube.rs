//! Cube maps in Bevy's layout, and their blurs for each roughness.

use canopy_math::{dispatch, wide::*};
use glam::{UVec2, Vec2, Vec3};
use rayon::prelude::*;

/// A face wider than this is so sharp that halving it is blur enough.
const WIDEST_BLURRED: u32 = 32;
/// A lobe is summed over faces at least this wide.
const COARSEST: u32 = 8;

/// The world's direction through a place `within` a texel, of a cube whose faces are `side` wide.
/// Texels run in rows, from face to face. Cube maps are left-handed.
pub fn direction(side: u32, texel: u32, within: Vec2) -> Vec3 {
    let Vec2 { x: u, y: v } = ((UVec2::new(texel, texel / side) % side).as_vec2() + within) * (2.0 / side as f32) - 1.0;
    let faces = [[1.0, -v, -u], [-1.0, -v, u], [u, 1.0, v], [u, -1.0, -v], [u, -v, 1.0], [-u, -v, -1.0]];
    let [x, y, z] = faces[(texel / side / side) as usize % 6];
    Vec3::new(x, y, -z).normalize()
}

/// The width of each mip, from `side` down to 1.
pub fn sides(side: u32) -> impl DoubleEndedIterator<Item = u32> + Clone {
    (0..=side.ilog2()).map(move |level| side >> level)
}

/// A cube of `channels` values to a texel, at half its width.
pub fn halve(side: u32, channels: usize, values: &[f32]) -> Vec<f32> {
    let (row, mut halved) = (side as usize * channels, Vec::with_capacity(values.len() / 4));
    for (upper, lower) in values.chunks(2 * row).map(|rows| rows.split_at(row)) {
        for (upper, lower) in upper.chunks(2 * channels).zip(lower.chunks(2 * channels)) {
            halved.extend(
                (0..channels).map(|at| (upper[at] + upper[at + channels] + lower[at] + lower[at + channels]) / 4.0),
            );
        }
    }
    halved
}

/// A cube `side` wide, as a GGX lobe of this perceptual roughness sees a cube `from` wide, head on
/// (Karis 2013). A roughness of 1 gives a matte surface's light.
pub fn blur(from: u32, channels: usize, values: &[f32], side: u32, roughness: f32) -> Vec<f32> {
    let towards: Vec<Vec3> = (0..6 * from * from).map(|texel| direction(from, texel, Vec2::splat(0.5))).collect();
    let [x, y, z] = [0, 1, 2].map(|axis| towards.iter().map(|one| one[axis]).collect::<Vec<f32>>());
    let planes: Vec<Vec<f32>> =
        (0..channels).map(|at| values[at..].iter().step_by(channels).copied().collect()).collect();
    let (squared, mut blurred) = (roughness.powi(4), vec![0.0; 6 * (side * side) as usize * channels]);
    blurred.par_chunks_mut(channels).with_min_len(16).enumerate().for_each(|(texel, means)| {
        let normal = direction(side, texel as u32, Vec2::splat(0.5));
        dispatch!(simd => {
            let (mut sums, mut total) = (vec![splat(simd, 0.0); channels], splat(simd, 0.0));
            for first in (0..towards.len()).step_by(LANES) {
                let light = Vw::new(load_partial(simd, &x, first), load_partial(simd, &y, first), load_partial(simd, &z, first));
                let (cosine, longest) = (light.dot(Vw::splat(simd, normal)), light.abs().max_element());
                let lobe = splat(simd, squared) / cosine.mul_add(0.5, 0.5).mul_add(squared - 1.0, 1.0);
                let weights = lobe * lobe * cosine * longest * longest * longest;
                if weights.simd_gt(3e-4).any_true() {
                    let weights = masked(weights.simd_gt(3e-4), weights);
                    for (sum, plane) in sums.iter_mut().zip(&planes) {
                        *sum = load_partial(simd, plane, first).mul_add(weights, *sum);
                    }
                    total += weights;
                }
            }
            for (mean, sum) in means.iter_mut().zip(&sums) {
                *mean = sum.reduce_sum() / total.reduce_sum();
            }
        });
    });
    blurred
}

/// A cube and all its mips, one after another. Bevy reads them by roughness, from 0 to 1.
pub fn prefilter(side: u32, channels: usize, mut values: Vec<f32>) -> Vec<f32> {
    let (mut mips, mut from) = (values.clone(), side);
    for (level, width) in sides(side).enumerate().skip(1) {
        if from > COARSEST {
            (values, from) = (halve(from, channels, &values), from / 2);
        }
        match width > WIDEST_BLURRED {
            true => mips.extend(&values),
            false => mips.extend(blur(from, channels, &values, width, level as f32 / side.ilog2() as f32)),
        }
    }
    mips
}
