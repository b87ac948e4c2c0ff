//! The passes that look at the flow around each cell: vorticity confinement, and the projection.

use canopy_math::wide::*;

use super::{Solver, planes};
use crate::lattice::{Cells, Star, kind, pass, plain};

/// The projection leaves at most this share of the divergence, as a root mean square.
const TOLERANCE: f32 = 0.008;
/// Divergence too small to matter in a box at rest, in m/s across a cell.
const NEGLIGIBLE: f32 = 1e-6;

/// The speed through the face between two cells. A solid's own speed wins, and gas leaves by an open
/// face as fast as it comes.
#[inline(always)]
fn face<S: Simd>((a, kind_a): (Fw<S>, Fw<S>), (b, kind_b): (Fw<S>, Fw<S>)) -> Fw<S> {
    let (first, second) = (kind_a.simd_lt(kind_b), kind_b.simd_lt(kind_a));
    first.select(a, second.select(b, (a + b) * 0.5))
}

/// The speeds through each cell's low faces, and through its high ones.
#[inline(always)]
fn faces<S: Simd>(cells: Cells<S>, velocity: &[Vec<f32>; 3], kinds: &Star<S>) -> (Vw<S>, Vw<S>) {
    let (u, v, w) = (cells.star(&velocity[0]), cells.star(&velocity[1]), cells.star(&velocity[2]));
    let [x, y, z] = [(u.here, kinds.here), (v.here, kinds.here), (w.here, kinds.here)];
    (
        Vw::new(
            face((u.below.x, kinds.below.x), x),
            face((v.below.y, kinds.below.y), y),
            face((w.below.z, kinds.below.z), z),
        ),
        Vw::new(
            face(x, (u.above.x, kinds.above.x)),
            face(y, (v.above.y, kinds.above.y)),
            face(z, (w.above.z, kinds.above.z)),
        ),
    )
}

#[inline(always)]
fn gradient<S: Simd>(cells: Cells<S>, field: &[f32]) -> Vw<S> {
    let star = cells.star(field);
    star.above - star.below
}

/// The same faces, once the pressure has acted on them.
#[inline(always)]
fn projected<S: Simd>(cells: Cells<S>, [x, y, z]: [&[f32]; 3], pressure: &[f32], kinds: &Star<S>) -> (Vw<S>, Vw<S>) {
    let (x, y, z, pressure) = (cells.star(x), cells.star(y), cells.star(z), cells.star(pressure));
    let here = Vw::uniform(pressure.here);
    (
        Vw::new(x.here, y.here, z.here) - (here - pressure.below) * kinds.below,
        Vw::new(x.above.x, y.above.y, z.above.z) - (pressure.above - here) * kinds.above,
    )
}

impl Solver {
    /// Pushes the gas around its eddies (Fedkiw, Stam and Jensen 2001), and scales the smoke.
    pub(super) fn confine_vorticity(&mut self, secs: f32, smoke_factor: f32) {
        let Self { lattice, velocity, smoke, obstacles, .. } = self;
        let [x, y, z, strength, ..] = planes(&mut self.scratch);
        // Differences across two cells, which is twice the vorticity times a cell's edge.
        pass!(*lattice, [x, y, z, strength], |cells, _| {
            let (u, v, w) =
                (gradient(cells, &velocity[0]), gradient(cells, &velocity[1]), gradient(cells, &velocity[2]));
            let curl = Vw::new(w.y - v.z, u.z - w.x, v.x - u.y);
            plain([curl.x, curl.y, curl.z, curl.length()])
        });
        let ([u, v, w], gain) = (velocity, (0.5 * self.air.vorticity * secs).min(0.25));
        pass!(*lattice, [u, v, w, smoke], |cells, [u, v, w, smoke]| {
            let (kinds, towards) = (cells.star(&obstacles.kinds), gradient(cells, strength));
            // The shear against a wall or the border is no eddy.
            let clear =
                (kinds.below * kinds.above - 1.0).abs().max_element().simd_eq(0.0) & kinds.here.simd_eq(kind::GAS);
            let push =
                towards.cross(Vw::new(cells.get(x), cells.get(y), cells.get(z))) * (gain / (towards.length() + 1e-3));
            let push = push.masked(clear);
            plain([u + push.x, v + push.y, w + push.z, smoke * smoke_factor])
        });
    }

    /// Takes the divergence out of the flow through the faces.
    pub(super) fn project(&mut self) {
        let swelling = if self.is_closed() { 0.0 } else { self.air.fire.expansion * self.domain.cell() };
        let Self { lattice, velocity, fuel, pressure, poisson, obstacles, .. } = self;
        let [x, y, z, residual, spare, guess, direction, _] = planes(&mut self.scratch);
        let [wanted, left] = pass!(*lattice, [x, y, z, residual, spare], |cells, _| {
            let (low, high) = faces(cells, velocity, &cells.star(&obstacles.kinds));
            let right = poisson.within(cells, cells.get(fuel).min(1.0).mul_sub(swelling, (high - low).element_sum()));
            let [residual, first_step] = poisson.residual(cells, right, pressure);
            ([low.x, low.y, low.z, residual, first_step], [right * right, residual * residual])
        });
        let goal = (wanted * TOLERANCE * TOLERANCE).max(NEGLIGIBLE * NEGLIGIBLE * lattice.len() as f32);
        self.iterations = poisson.solve(pressure, [residual, spare, guess, direction], left, goal);
        let [u, v, w] = velocity;
        let [left, _] = pass!(*lattice, [u, v, w], |cells, [u, v, w]| {
            let kinds = cells.star(&obstacles.kinds);
            let (low, high) = projected(cells, [x, y, z], pressure, &kinds);
            let excess = poisson.within(cells, cells.get(fuel).min(1.0).mul_sub(swelling, (high - low).element_sum()));
            (
                Vw::select(kinds.here.simd_eq(kind::GAS), (low + high) * 0.5, Vw::new(u, v, w)).to_array(),
                [excess * excess, cells.splat(0.0)],
            )
        });
        self.divergence = (left / wanted.max(f32::MIN_POSITIVE)).sqrt();
        // A solve that failed is no start for the next one.
        if self.divergence > 1.0 || self.divergence.is_nan() {
            pressure.fill(0.0);
        }
    }

    /// The root mean square of the divergence after the last projection, over that before it.
    pub fn divergence_ratio(&self) -> f32 {
        self.divergence
    }
}
