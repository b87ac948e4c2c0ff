//! Bending across each inner edge.
//!
//! The measure is linear in the positions, and zero for any motion within the plane: Bergou and
//! others, "A quadratic bending model for inextensible surfaces", 2006. A hinge that is bent at rest
//! aims for that bend along its current normal.

use canopy_math::wide::*;
use glam::Vec3;

use super::batch::*;
use crate::Fabric;

/// The two ends of an edge, then the tips of its triangles. The constants are the weights of the
/// last three corners in the bend, and the bend at rest.
pub(crate) type Hinge = Element<4, 4>;

/// A hinge at rest.
pub(crate) fn hinge(corners: [u32; 4], [start, end, left, right]: [Vec3; 4]) -> Hinge {
    let edge = end - start;
    let (left, right) = (left - start, right - start);
    let doubled_areas = [left, right].map(|tip| edge.cross(tip).length());
    // This makes the energy half the rigidity times the bend squared.
    let scale = (2.0 / (doubled_areas[0] + doubled_areas[1])).sqrt();
    let [k2, k3] = doubled_areas.map(|area| scale * edge.length_squared() / area);
    let k1 = -(left * k2 + right * k3).dot(edge) / edge.length_squared();
    let bend = (edge * k1 + left * k2 + right * k3).dot(edge.cross(left * k2 - right * k3).normalize_or_zero());
    let angle = bend / (scale * edge.length());
    Element { corners, constants: [k1, k2, k3, if angle.abs() < 1e-3 { 0.0 } else { bend }] }
}

impl Hinge {
    pub(super) fn is_flat(&self) -> bool {
        self.constants[3] == 0.0
    }

    pub(super) fn flattened(&self) -> Element<4, 3> {
        let [k1, k2, k3, _] = self.constants;
        Element { corners: self.corners, constants: [k1, k2, k3] }
    }
}

/// Bending is slow beside stretch, so where the fabric allows, hinges take turns: each acts once in
/// a few substeps, with that many times the impulse.
#[derive(Clone, Copy)]
pub(super) struct Bending {
    turns: usize,
    compliance: f32,
    /// The least resistance, as a multiple of the mobility. It keeps a turn from overshooting.
    floor: f32,
}

impl Bending {
    pub fn new(fabric: &Fabric, secs: f32, count: usize, spacing: f32) -> Self {
        // The square of the angle that a hinge of a square grid swings through in one substep.
        let swing = 16.0 * fabric.bend * secs * secs / (fabric.density * spacing.powi(4));
        let turns =
            (2..=12).rfind(|&turns| count.is_multiple_of(turns) && swing * ((turns * turns) as f32) < 0.4).unwrap_or(1);
        let compliance = fabric.density / (fabric.bend * turns as f32 * secs * secs);
        Self { turns, compliance, floor: if turns == 1 { 1.0 } else { 2.0 * turns as f32 } }
    }

    /// Which of how many parts of the hinges act in this substep. `None` for a limp fabric.
    #[inline(always)]
    pub fn turn(&self, substep: usize) -> Option<(usize, usize)> {
        (self.compliance < 1e30).then_some((substep % self.turns, self.turns))
    }

    #[inline(always)]
    fn straighten<S: Simd>(&self, corners: &mut [Corner<S>; 4], [k1, k2, k3]: [Fw<S>; 3], rest: Option<Fw<S>>) {
        let [start, end, left, right] = *corners;
        let edge = end.position - start.position;
        let left = (left.position - start.position) * k2;
        let right = right.position - start.position;
        let mut bend = edge.mul_add(k1, right.mul_add(k3, left));
        if let Some(rest) = rest {
            let across = right.mul_add(-k3, left);
            let normal = edge.cross(across);
            bend = normal.mul_add(-rest / normal.dot(normal).sqrt().max(1e-12), bend);
        }
        let weights = [-k1 - k2 - k3, k1, k2, k3];
        let mut mobility = Fw::splat(k1.simd, 0.0);
        for (corner, weight) in corners.iter().zip(weights) {
            mobility = (corner.weight * weight).mul_add(weight, mobility);
        }
        let gain = -mobility.mul_add(0.5, self.compliance).max(mobility * self.floor).approximate_recip();
        for (corner, weight) in corners.iter_mut().zip(weights) {
            corner.position = bend.mul_add(corner.weight * weight * gain, corner.position);
        }
    }
}

impl Projection<4, 3> for Bending {
    #[inline(always)]
    fn project<S: Simd>(&self, corners: &mut [Corner<S>; 4], weights: [Fw<S>; 3]) {
        self.straighten(corners, weights, None);
    }
}

impl Projection<4, 4> for Bending {
    #[inline(always)]
    fn project<S: Simd>(&self, corners: &mut [Corner<S>; 4], [k1, k2, k3, rest]: [Fw<S>; 4]) {
        self.straighten(corners, [k1, k2, k3], Some(rest));
    }
}
