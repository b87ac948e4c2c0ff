//! Stretch and shear, measured along the threads of each triangle.
//!
//! After Müller and others, "Strain based dynamics", 2014. Each constraint is weighted by its
//! triangle's area, so that stiffness belongs to the fabric and not to the mesh.

use canopy_math::wide::*;
use glam::{Mat2, Vec2, Vec3};

use super::batch::*;
use crate::Fabric;

/// A triangle. Its constants are the weights of its two edges in the warp, those in the weft, and
/// one over its area.
pub(crate) type Facet = Element<3, 5>;

/// A triangle at rest, with its warp along a unit vector in its plane.
pub(crate) fn facet(corners: [u32; 3], [a, b, c]: [Vec3; 3], warp: Vec3) -> Facet {
    let weft = (b - a).cross(c - a).normalize().cross(warp);
    let flat = |edge: Vec3| Vec2::new(edge.dot(warp), edge.dot(weft));
    let edges = Mat2::from_cols(flat(b - a), flat(c - a));
    let [u1, u2, v1, v2] = edges.inverse().to_cols_array();
    Element { corners, constants: [u1, u2, v1, v2, 2.0 / edges.determinant().abs()] }
}

/// XPBD's compliances, per unit of area and of density.
#[derive(Clone, Copy)]
pub(super) struct Membrane {
    stretch: f32,
    shear: f32,
}

impl Membrane {
    pub fn new(fabric: &Fabric, secs: f32) -> Self {
        let compliance = |stiffness: f32| fabric.density / (stiffness * secs * secs);
        Self { stretch: compliance(fabric.stretch), shear: compliance(fabric.shear) }
    }
}

/// XPBD's denominator, less half the mobility. A single sweep adds about that much compliance of its
/// own, which would make soft fabrics depend on the substep.
#[inline(always)]
fn resistance<S: Simd>(mobility: F16<S>, compliance: F16<S>) -> F16<S> {
    mobility.mul_add(0.5, compliance).max(mobility)
}

/// The share of a thread's vector to add to it. Jakobsen's stand-in for the square root is exact at
/// rest, and bounded however far the thread is stretched or crushed.
#[inline(always)]
fn pull<S: Simd>(thread: V16<S>, resistance: F16<S>) -> F16<S> {
    let squared = dot(thread, thread);
    (-squared + 1.0) * squared.mul_add(resistance, resistance).approximate_recip()
}

impl Projection<3, 5> for Membrane {
    #[inline(always)]
    fn project<S: Simd>(&self, corners: &mut [Corner<S>; 3], [u1, u2, v1, v2, per_area]: [F16<S>; 5]) {
        let [a, b, c] = *corners;
        let (u, v) = ([-u1 - u2, u1, u2], [-v1 - v2, v1, v2]);
        let (first, second) = (difference(b.position, a.position), difference(c.position, a.position));
        let warp = scaled_add(first, u1, scaled(second, u2));
        let weft = scaled_add(first, v1, scaled(second, v2));

        // How far an impulse on one thread moves each corner, and so each thread.
        let by_warp = [a.weight * u[0], b.weight * u[1], c.weight * u[2]];
        let by_weft = [a.weight * v[0], b.weight * v[1], c.weight * v[2]];
        let (uu, uv, vv) = (dot(by_warp, u), dot(by_warp, v), dot(by_weft, v));

        // Shear, warp and weft in turn. Only the two threads are updated between them.
        let skew = dot(warp, weft);
        let mobility = uu.mul_add(dot(weft, weft), vv.mul_add(dot(warp, warp), (uv + uv) * skew));
        let shear = -skew * resistance(mobility, per_area * self.shear).approximate_recip();
        let (on_warp, on_weft) = (scaled(weft, shear), scaled(warp, shear));

        let compliance = per_area * self.stretch;
        let warp = scaled_add(on_warp, uu, scaled_add(on_weft, uv, warp));
        let on_warp = scaled_add(warp, pull(warp, resistance(uu, compliance)), on_warp);
        let weft = scaled_add(on_warp, uv, scaled_add(on_weft, vv, weft));
        let on_weft = scaled_add(weft, pull(weft, resistance(vv, compliance)), on_weft);

        for (index, corner) in corners.iter_mut().enumerate() {
            corner.position = scaled_add(on_warp, by_warp[index], scaled_add(on_weft, by_weft[index], corner.position));
        }
    }
}
