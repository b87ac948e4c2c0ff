//! Hits that may not count: cut-outs, translucent surfaces, and things that cast no shadow.

use canopy_math::{dispatch, wide::*};
use glam::Vec3;

use super::Rays;
use crate::{
    material::{first_lane, passage},
    mesh::Spots,
    sampler::hash,
    scene::{Scene, flag},
};

/// A ray's meeting with a triangle.
pub struct Candidate {
    pub ray: usize,
    pub instance: u32,
    pub triangle: u32,
    /// The weights of the second and third corners, in the order of the tree that was walked.
    pub weights: [f32; 2],
    /// Whether that was the scene's own tree.
    pub loose: bool,
}

impl Candidate {
    /// Whether the ray ends here. A shadow ray comes with its `tint`, which takes on what it passes.
    #[inline(never)]
    pub fn stops(&self, scene: &Scene, rays: &Rays, tint: Option<&mut Vec3>) -> bool {
        let placed = &scene.placed[self.instance as usize];
        let (material, [u, v]) =
            (&placed.source.material, if self.loose { placed.own_order(self.weights) } else { self.weights });
        let look = match placed.flags & flag::DETAILED {
            0 => placed.look,
            _ => dispatch!(simd => {
                let spots = Spots::new(&placed.source.mesh, Uw::splat(simd, self.triangle), [splat(simd, u), splat(simd, v)]);
                first_lane(material.look(simd, scene.exposure, Some(&spots)))
            }),
        };
        let presence = look[2][7];
        let Some(tint) = tint else {
            let place = rays.planes[..6].iter().fold(rays.seed, |mixed, plane| hash(mixed ^ plane[self.ray].to_bits()));
            let chance = hash(hash(place ^ self.instance) ^ self.triangle) >> 8;
            return (chance as f32) < presence * 16_777_216.0;
        };
        if placed.source.casts_shadow {
            let mut through = Vec3::ZERO;
            if material.is_see_through() {
                let [a, b, c] = placed.corners(self.triangle);
                let cosine = (b - a).cross(c - a).normalize_or_zero().dot(rays.direction(self.ray)).abs();
                through = passage(&look, cosine.min(1.0));
            }
            *tint *= Vec3::ONE.lerp(through, presence);
        }
        tint.max_element() <= 0.0
    }
}
