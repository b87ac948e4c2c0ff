//! Boxes among the walls. Three pairs of planes cost little more than one face.

use canopy_math::wide::*;
use glam::{DMat3, Vec3};

use super::{query, walls::Wall};
use crate::{
    scene::{Placed, flag},
    surface::ROUNDING,
};

/// The space between two opposite faces.
#[derive(Clone, Copy)]
struct Slab {
    /// Its largest part is positive.
    normal: Vec3,
    /// The scene's axis that the normal lies along, if there is one.
    axis: Option<usize>,
    /// The normal's product with each face, and that face's number.
    faces: [(f32, u32); 2],
}

/// A mesh that is exactly its own bounding box, in any place.
pub struct Block {
    slabs: [Slab; 3],
    flags: u32,
}

impl Block {
    /// The block that an instance is, and its faces by their numbers.
    pub fn of(placed: &Placed, instance: u32) -> Option<(Self, Vec<Wall>)> {
        let (mesh, transform) = (&placed.source.mesh, placed.source.transform);
        let bounds = mesh.bounds();
        let is_corner = |(point, _): (Vec3, Vec3)| (point.cmpeq(bounds.min) | point.cmpeq(bounds.max)).all();
        let mut faces =
            (mesh.triangles.len() == 12 && mesh.vertices().all(is_corner)).then(|| Wall::of(placed, instance))?;
        let number = |face: &Wall| {
            let corners @ [a, b, c] = mesh.corners(face.first_triangle());
            let normal = (b - a).cross(c - a);
            let axis = normal.abs().max_position();
            let (side, level) = if normal[axis] > 0.0 { (1, bounds.max[axis]) } else { (0, bounds.min[axis]) };
            corners.iter().all(|corner| corner[axis] == level).then_some(2 * axis + side)
        };
        faces.sort_by_key(number);
        let to_local: DMat3 = transform.matrix3.as_dmat3().inverse();
        let slab = |axis: usize| {
            let normal = to_local.row(axis).normalize();
            let normal = normal * normal[normal.abs().max_position()].signum();
            let level = |corner: Vec3| normal.dot(transform.as_daffine3().transform_point3(corner.into())) as f32;
            Slab {
                normal: normal.as_vec3(),
                axis: (0..3).find(|&along| normal.abs().element_sum() - normal[along] < 1e-9),
                faces: [(level(bounds.min), 2 * axis as u32), (level(bounds.max), 2 * axis as u32 + 1)],
            }
        };
        (faces.iter().map(number).eq((0..6).map(Some)) && to_local.is_finite())
            .then(|| (Self { slabs: [0, 1, 2].map(slab), flags: placed.flags }, faces))
    }

    /// Which rays meet it, after what distance, and at which face. `reciprocal` is that of `direction`.
    #[inline(always)]
    pub fn meet<S: Simd, const QUERY: u8>(
        &self,
        [origin, direction, reciprocal]: [Vw<S>; 3],
        rounding: Fw<S>,
    ) -> (Mw<S>, Fw<S>, Uw<S>) {
        let simd = rounding.simd;
        let (mut near, mut far) = (splat(simd, f32::MIN), splat(simd, f32::MAX));
        for Slab { normal, axis, faces } in self.slabs {
            let (height, per_height) = match axis {
                Some(0) => (origin.x, reciprocal.x),
                Some(1) => (origin.y, reciprocal.y),
                Some(_) => (origin.z, reciprocal.z),
                None => (origin.dot(Vw::splat(simd, normal)), safe_reciprocal(direction.dot(Vw::splat(simd, normal)))),
            };
            let mut ends = [height; 2];
            for (end, (level, number)) in ends.iter_mut().zip(faces) {
                *end = (level - height) * per_height;
                if QUERY != query::SHADOW {
                    // The face's number rides in the lowest bits of its distance.
                    *end = ((end.to_bits() & !7) | number).bitcast();
                }
            }
            (near, far) = (near.max(ends[0].min(ends[1])), far.min(ends[0].max(ends[1])));
        }
        let hidden = if QUERY == query::VISIBLE { self.flags } else { 0 };
        let enters = near.simd_gt(0.0) & Mw::splat(simd, hidden & flag::HIDE_FRONT == 0);
        let crosses = far.simd_gt(f32::MIN_POSITIVE) & near.simd_le(far.mul_add(1.0 + 4.0 * ROUNDING, rounding));
        let distance = enters.select(near, far);
        (if hidden & flag::HIDE_BACK == 0 { crosses } else { crosses & enters }, distance, distance.to_bits() & 7)
    }
}
