//! The GGX distribution of microfacets, and Fresnel's equations.
//!
//! Directions are in the surface's own space, whose normal is +z.

use std::{f32::consts::FRAC_1_PI, sync::LazyLock};

use canopy_math::{dispatch, wide::*};

use crate::sampler::on_circle;

/// Microfacets of one width, as seen from one direction.
#[derive(Clone, Copy)]
pub struct Ggx<S: Simd> {
    alpha: Fw<S>,
    squared: Fw<S>,
    view: Vw<S>,
    /// [`masking`](Self::masking) of the view.
    masked: Fw<S>,
}

impl<S: Simd> Ggx<S> {
    #[inline(always)]
    pub fn new(alpha: Fw<S>, view: Vw<S>) -> Self {
        let mut facets = Self { alpha, squared: alpha * alpha, view, masked: alpha };
        facets.masked = facets.masking(view.z);
        facets
    }

    /// `yes` where the mask is set, and `no` elsewhere. Both have the same view.
    #[inline(always)]
    pub fn select(mask: Mw<S>, yes: Self, no: Self) -> Self {
        Self::new(mask.select(yes.alpha, no.alpha), no.view)
    }

    /// The cosine times (1 + 2Λ), with Smith's Λ.
    #[inline(always)]
    fn masking(&self, cosine: Fw<S>) -> Fw<S> {
        (cosine * cosine).mul_add(1.0 - self.squared, self.squared).sqrt()
    }

    /// For a reflection about `half` into a direction at this `cosine`: the BRDF times that cosine,
    /// without Fresnel's term, and the density with which [`sample`](Self::sample) leads there.
    #[inline(always)]
    pub fn reflection(&self, half: Vw<S>, cosine: Fw<S>) -> (Fw<S>, Fw<S>) {
        // Summing the small terms keeps the peak of a narrow lobe precise.
        let spread = half.x.mul_add(half.x, half.y.mul_add(half.y, half.z * half.z * self.squared));
        let density = self.squared * (0.5 * FRAC_1_PI) / (spread * spread).max(1e-30);
        let both = self.masking(cosine).mul_add(self.view.z, self.masked * cosine);
        (density * cosine / both.max(1e-20), density / (self.view.z + self.masked))
    }

    /// A facet's normal, in proportion to its visible area (Dupuy and Benyoub 2023).
    #[inline(always)]
    pub fn sample(&self, [u, v]: [Fw<S>; 2]) -> Vw<S> {
        let view = Vw::new(self.view.x * self.alpha, self.view.y * self.alpha, self.view.z).normalize();
        let height = (1.0 - u).mul_add(1.0 + view.z, -view.z);
        let normal = on_circle(saturate(1.0 - height * height).sqrt(), v, height) + view;
        Vw::new(normal.x * self.alpha, normal.y * self.alpha, normal.z.max(1e-7)).normalize()
    }
}

/// `view` mirrored about `normal`.
#[inline(always)]
pub fn reflect<S: Simd>(view: Vw<S>, normal: Vw<S>) -> Vw<S> {
    normal.mul_add(view.dot(normal) * 2.0, -view)
}

/// The weight of the grazing reflectivity in Schlick's approximation.
#[inline(always)]
pub fn schlick<S: Simd>(cosine: Fw<S>) -> Fw<S> {
    let x = saturate(1.0 - cosine);
    (x * x) * (x * x) * x
}

/// The share that an interface reflects, and the cosine of the refracted ray. `ratio` is the index
/// beyond it over the index before it.
#[inline(always)]
pub fn fresnel<S: Simd>(cosine: Fw<S>, ratio: Fw<S>) -> (Fw<S>, Fw<S>) {
    let cosine = cosine.max(1e-6);
    let beyond = saturate(1.0 - (1.0 - cosine * cosine) / (ratio * ratio)).sqrt();
    let across = (cosine - ratio * beyond) / ratio.mul_add(beyond, cosine);
    let along = (ratio * cosine - beyond) / ratio.mul_add(cosine, beyond);
    (across.mul_add(across, along * along) * 0.5, beyond)
}

const ROUGHNESSES: usize = 128;
const ANGLES: usize = 16;

/// By roughness, then by the square root of the cosine: both parts of [`albedo`], and their slopes.
static ALBEDO: LazyLock<Vec<[f32; 4]>> = LazyLock::new(|| {
    let row = |row: usize| {
        let roughness = (row as f32 / (ROUGHNESSES - 1) as f32).max(0.02);
        let knot = |angle: usize| dispatch!(simd => integrate(simd, roughness, angle as f32 / ANGLES as f32));
        let knots: [[f32; 2]; ANGLES + 1] = std::array::from_fn(knot);
        (0..ANGLES).map(move |at| {
            [knots[at][0], knots[at][1], knots[at + 1][0] - knots[at][0], knots[at + 1][1] - knots[at][1]]
        })
    };
    (0..ROUGHNESSES).flat_map(row).collect()
});

#[inline(always)]
fn integrate<S: Simd>(simd: S, roughness: f32, root_cosine: f32) -> [f32; 2] {
    const SAMPLES: usize = 512;
    let cosine = (root_cosine * root_cosine).max(1e-3);
    let view = Vw::splat(simd, glam::Vec3::new((1.0 - cosine * cosine).sqrt(), 0.0, cosine));
    let (facets, mut sums) = (Ggx::new(splat(simd, roughness * roughness), view), [splat(simd, 0.0); 2]);
    for first in (0..SAMPLES).step_by(LANES) {
        let index = lane_numbers(simd) + (first as f32 + 0.5);
        let half = facets.sample([index * (1.0 / SAMPLES as f32), index * 0.618_034]);
        let light = reflect(view, half);
        let (value, density) = facets.reflection(half, light.z);
        let (weight, grazing) = (masked(light.z.simd_gt(0.0), value / density), schlick(view.dot(half)));
        sums = [weight.mul_add(1.0 - grazing, sums[0]), weight.mul_add(grazing, sums[1])];
    }
    [sums[0].reduce_sum() / SAMPLES as f32, sums[1].reduce_sum() / SAMPLES as f32]
}

/// What one bounce off the facets reflects in all: the factors of the head-on and of the grazing
/// reflectivity.
#[inline(always)]
pub fn albedo<S: Simd>(roughness: Fw<S>, cosine: Fw<S>) -> [Fw<S>; 2] {
    let angle = (cosine.sqrt() * ANGLES as f32).min(ANGLES as f32 - 1e-3);
    let row = to_index(roughness.mul_add((ROUGHNESSES - 1) as f32, 0.5));
    let [a, b, da, db] = columns4(cosine.simd, pick(&ALBEDO, row * ANGLES as u32 + to_index(angle)));
    let within = angle - angle.trunc();
    [da.mul_add(within, a), db.mul_add(within, b)]
}
