use std::f32::consts::TAU;

use canopy_math::dispatch;
use glam::{Vec3, Vec4};

use super::*;
use crate::{
    Material,
    sampler::{Purpose, Sampler, pixel_keys},
};

const SAMPLES: u32 = 1 << 13;

fn materials() -> Vec<Material> {
    let plastic = Material { reflectivity: Vec3::splat(0.04), ..Material::default() };
    vec![
        Material { roughness: 0.4, ..plastic.clone() },
        Material { roughness: 1.0, metallic: 1.0, ..plastic.clone() },
        Material { roughness: 0.5, metallic: 0.5, coat: 1.0, coat_roughness: 0.4, ..plastic.clone() },
        Material { roughness: 0.8, translucency: 0.4, ..plastic.clone() },
        Material { roughness: 0.5, transmission: 1.0, ..plastic.clone() },
        Material { roughness: 0.6, transmission: 1.0, solid: Some(1.5), ..plastic },
    ]
}

#[inline(always)]
fn bsdf<S: Simd>(simd: S, material: &Material, cosine: f32, inside: bool) -> Bsdf<S> {
    let look = material.plain_look(1.0);
    let view = Vw::splat(simd, Vec3::new((1.0 - cosine * cosine).sqrt(), 0.0, cosine));
    let base = Vw::splat(simd, Vec4::from_slice(&look[0]).truncate());
    let (metal, index) = (splat(simd, look[0][3]), splat(simd, look[2][0]));
    Bsdf::layered(base, metal, look[1].map(|x| splat(simd, x)), index, view, Mw::splat(simd, inside), splat(simd, 0.0))
}

/// The direction and the weight of many samples.
fn samples(material: &Material, cosine: f32, inside: bool) -> Vec<(Vec3, f32)> {
    dispatch!(simd => {
        let (bsdf, keys) = (bsdf(simd, material, cosine, inside), pixel_keys(lane_indices(simd), Uw::splat(simd, 3)));
        let mut all = Vec::new();
        for index in 0..SAMPLES {
            let dice = Sampler { seed: 7, index }.at(0);
            let bounce = bsdf.sample(dice.pair(keys, Purpose::Choice)[0], dice.pair(keys, Purpose::Scatter));
            all.extend((0..LANES).map(|lane| (bounce.direction.lane(lane), bounce.weight.x[lane])));
        }
        all
    })
}

#[test]
fn a_white_surface_neither_gains_nor_loses_light() {
    let smooth = |material: &Material| Material { roughness: 0.0, coat_roughness: 0.0, ..material.clone() };
    let opaque_or_thin = materials().into_iter().filter(|material| material.solid.is_none());
    for material in opaque_or_thin.flat_map(|material| [smooth(&material), material]) {
        for cosine in [0.15, 0.5, 0.95] {
            let all = samples(&material, cosine, false);
            let mean = all.iter().map(|sample| f64::from(sample.1)).sum::<f64>() / all.len() as f64;
            assert!((mean - 1.0).abs() < 0.01, "{mean} at {cosine} of {material:?}");
        }
    }
}

#[test]
fn samples_pass_a_chi_square_test_against_their_density() {
    const BINS: usize = 12;
    const FINE: usize = BINS * 64;
    for (material, inside) in materials().iter().flat_map(|material| [(material, false), (material, true)]) {
        let mut seen = [[0.0f64; BINS]; BINS];
        for (direction, _) in samples(material, 0.7, inside).into_iter().filter(|sample| sample.1 > 0.0) {
            let bin = |share: f32| ((share * BINS as f32) as usize).min(BINS - 1);
            seen[bin(direction.z * 0.5 + 0.5)][bin((direction.y.atan2(direction.x) / TAU).rem_euclid(1.0))] += 1.0;
        }
        let mut expected = [[0.0f64; BINS]; BINS];
        let scale = f64::from(SAMPLES) * LANES as f64 * f64::from(2.0 * TAU) / (FINE * FINE) as f64;
        dispatch!(simd => {
            let bsdf = bsdf(simd, material, 0.7, inside);
            for (row, column) in (0..FINE).flat_map(|row| (0..FINE).step_by(LANES).map(move |column| (row, column))) {
                let z = splat(simd, (row as f32 + 0.5) / FINE as f32 * 2.0 - 1.0);
                let turn = (lane_numbers(simd) + (column as f32 + 0.5)) / FINE as f32;
                let density = bsdf.respond(crate::sampler::on_circle((1.0 - z * z).sqrt(), turn, z)).density;
                expected[row / 64][column / 64] += f64::from(density.reduce_sum()) * scale;
            }
        });
        let pairs = seen.as_flattened().iter().zip(expected.as_flattened());
        let chi: f64 = pairs.map(|(seen, expected)| (seen - expected).powi(2) / expected.max(5.0)).sum();
        // The 99.9th percentile for 143 degrees of freedom.
        assert!(chi < 201.0, "{chi} for {material:?}, inside: {inside}");
    }
}
