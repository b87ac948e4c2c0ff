//! Sixteen meetings of a ray and a triangle: two rays with eight triangles each, or sixteen rays with one.

use canopy_math::wide::*;

use super::query;
use crate::scene::flag;

/// The axes of a ray's own space, by the axis along which it runs fastest.
pub const SHEARED: [[Axis; 3]; 3] =
    [[Axis::Y, Axis::Z, Axis::X], [Axis::Z, Axis::X, Axis::Y], [Axis::X, Axis::Y, Axis::Z]];

#[derive(Clone, Copy)]
#[repr(u8)]
pub enum Axis {
    X,
    Y,
    Z,
}

/// Rays on their own axes, with the shear that makes them run along the last.
#[derive(Clone, Copy)]
pub struct Sheared<S: Simd> {
    pub origin: Vw<S>,
    /// The direction's first two parts over its last, then one over its last.
    pub shear: Vw<S>,
}

pub struct Meeting<S: Simd> {
    pub hit: Mw<S>,
    pub distance: Fw<S>,
    edges: Vw<S>,
}

impl<S: Simd> Sheared<S> {
    /// Which rays' lines pass through their triangles, and the corners' weights up to a scale. It is
    /// watertight (Woop, Benthin and Wald 2013).
    #[inline(always)]
    pub fn pierce(&self, corners: [Vw<S>; 3]) -> (Mw<S>, Vw<S>) {
        let Self { origin, shear } = *self;
        let mut flat = [(origin.x, origin.x); 3];
        for (flat, corner) in flat.iter_mut().zip(corners) {
            let relative = corner - origin;
            *flat = (relative.z.mul_sub(shear.x, relative.x), relative.z.mul_sub(shear.y, relative.y));
        }
        // Not fused: an edge must give its two triangles exactly opposite values.
        let [a, b, c] = flat;
        let edges = Vw::new(c.0 * b.1 - c.1 * b.0, a.0 * c.1 - a.1 * c.0, b.0 * a.1 - b.1 * a.0);
        (edges.min_element().simd_ge(0.0) | edges.max_element().simd_le(0.0), edges)
    }

    /// Goes on from [`pierce`](Self::pierce). The distance comes from the plane's equation, whose error does
    /// not grow with the triangle's size along it.
    #[inline(always)]
    pub fn meet<const QUERY: u8>(
        &self,
        corners: [Vw<S>; 3],
        (inside, edges): (Mw<S>, Vw<S>),
        flags: Uw<S>,
        limit: Fw<S>,
    ) -> Meeting<S> {
        let (Self { origin, shear }, simd) = (*self, limit.simd);
        let normal = (corners[1] - corners[0]).cross(corners[2] - corners[0]);
        let slope = shear.z / normal.x.mul_add(shear.x, normal.y.mul_add(shear.y, normal.z));
        let distance = normal.dot(corners[0] - origin) * slope;
        let mut hit = inside & distance.simd_gt(0.0) & distance.simd_lt(limit);
        if QUERY == query::VISIBLE {
            let hiding = slope.simd_gt(0.0).select(Uw::splat(simd, flag::HIDE_BACK), Uw::splat(simd, flag::HIDE_FRONT));
            hit &= (flags & hiding).simd_eq(0);
        }
        Meeting { hit, distance, edges }
    }
}

impl<S: Simd> Meeting<S> {
    /// The weights of the second and third corners.
    #[inline(always)]
    pub fn weights(&self) -> [[f32; LANES]; 2] {
        [(self.edges.y / self.edges.element_sum()).to_array(), (self.edges.z / self.edges.element_sum()).to_array()]
    }
}
