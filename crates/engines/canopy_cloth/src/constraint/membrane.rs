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
fn resistance<S: Simd>(mobility: Fw<S>, compliance: Fw<S>) -> Fw<S> {
    mobility.mul_add(0.5, compliance).max(mobility)
}

/// The share of a thread's vector to add to it. Jakobsen's stand-in for the square root is exact at
/// rest, and bounded however far the thread is stretched or crushed.
#[inline(always)]
fn pull<S: Simd>(thread: Vw<S>, resistance: Fw<S>) -> Fw<S> {
    let squared = thread.dot(thread);
    (-squared + 1.0) * squared.mul_add(resistance, resistance).approximate_recip()
}

impl Projection<3, 5> for Membrane {
    #[inline(always)]
    fn project<S: Simd>(&self, corners: &mut [Corner<S>; 3], [u1, u2, v1, v2, per_area]: [Fw<S>; 5]) {
        let [a, b, c] = *corners;
        let (u, v) = (Vw::new(-u1 - u2, u1, u2), Vw::new(-v1 - v2, v1, v2));
        let (first, second) = (b.position - a.position, c.position - a.position);
        let warp = first.mul_add(u1, second * u2);
        let weft = first.mul_add(v1, second * v2);

        // How far an impulse on one thread moves each corner, and so each thread.
        let weights = Vw::new(a.weight, b.weight, c.weight);
        let (by_warp, by_weft) = (weights * u, weights * v);
        let (uu, uv, vv) = (by_warp.dot(u), by_warp.dot(v), by_weft.dot(v));

        // Shear, warp and weft in turn. Only the two threads are updated between them.
        let skew = warp.dot(weft);
        let mobility = uu.mul_add(weft.dot(weft), vv.mul_add(warp.dot(warp), (uv + uv) * skew));
        let shear = -skew * resistance(mobility, per_area * self.shear).approximate_recip();
        let (on_warp, on_weft) = (weft * shear, warp * shear);

        let compliance = per_area * self.stretch;
        let warp = on_warp.mul_add(uu, on_weft.mul_add(uv, warp));
        let on_warp = warp.mul_add(pull(warp, resistance(uu, compliance)), on_warp);
        let weft = on_warp.mul_add(uv, on_weft.mul_add(vv, weft));
        let on_weft = weft.mul_add(pull(weft, resistance(vv, compliance)), on_weft);

        let (by_warp, by_weft) = (by_warp.to_array(), by_weft.to_array());
        for (index, corner) in corners.iter_mut().enumerate() {
            corner.position = on_warp.mul_add(by_warp[index], on_weft.mul_add(by_weft[index], corner.position));
        }
    }
}
