//! Carrying the gas along its own flow, and what happens to it on the way.
//!
//! Advection is semi-Lagrangian. Linear interpolation a share `t` of the way between cells blurs by
//! `t (1 − t) / 2` times the second difference, so each field is first sharpened by just that, within
//! the range of its neighbours. This is second order like BFECC, and makes no new extremes, but it
//! reads the grid at scattered points once instead of three times. All fields travel in one record,
//! so a corner of the stencil is one vector load.

use canopy_math::{dispatch, grid::Stencil, wide::*, wind::WindField};
use glam::{Affine3A, Mat3A, Vec3};

use super::{CLEAR, Dye, Solver, TOP_SPEED};
use crate::{
    Air,
    lattice::{Cells, Lattice, Star, kind, pass, plain},
};

/// The most cells that gas travels in one step past solids.
const REACH: f32 = 24.0;

/// Where the gas in each cell comes from.
#[derive(Clone, Copy)]
struct Flow<'a> {
    lattice: Lattice,
    kinds: &'a [f32],
    /// Cells travelled at 1 m/s.
    pace: f32,
    /// From the grid to the grid of the last step, if the box moves.
    past: Option<Affine3A>,
    has_solids: bool,
}

impl Flow<'_> {
    /// From each cell to where its gas was.
    #[inline(always)]
    fn trace<S: Simd>(&self, cells: Cells<S>, velocity: Vw<S>) -> Vw<S> {
        match &self.past {
            Some(past) => velocity * -self.pace + cells.place().transformed(past) - cells.place(),
            None => velocity * -self.pace,
        }
    }

    /// Writes the records of `fields`, then a weight that is 0 in solids. Returns the sum of the last field.
    fn pack<const N: usize>(
        &self,
        fields: [&[f32]; N],
        velocity: &[Vec<f32>; 3],
        moving: usize,
        records: &mut [f32],
    ) -> f32 {
        self.lattice.slices([records], 8, N, |z, [records]| {
            dispatch!(simd => {
                let mut sum = splat(simd, 0.0);
                for cells in self.lattice.groups(simd, z) {
                    let offset = self.trace(cells, Vw::new(cells.get(&velocity[0]), cells.get(&velocity[1]), cells.get(&velocity[2])));
                    let t = offset - Vw::new(offset.x.floor(), offset.y.floor(), offset.z.floor());
                    let (blur, kinds) = (t * (t - 1.0) * 0.5, cells.get(self.kinds));
                    let (gas, mut columns) = (kinds.simd_eq(kind::GAS), [kinds.min(1.0); 8]);
                    for index in 0..N {
                        let star = cells.star(fields[index]);
                        columns[index] = match index < moving {
                            // A velocity is also averaged to the faces and back along its own axis.
                            true => gas.select(sharpen(star, blur - Vec3::AXES[index % 3] * 0.25), star.here),
                            false => masked(gas, sharpen(star, blur)),
                        };
                    }
                    sum += masked(gas, cells.get(fields[N - 1]));
                    let rows = &mut records[8 * cells.offset..][..8 * LANES];
                    for (lane, row) in rows8(columns).into_iter().enumerate() {
                        row.store_slice(&mut rows[8 * lane..][..8]);
                    }
                }
                [sum.reduce_sum(), 0.0]
            })
        })[0]
    }

    /// The record at the point that each cell's gas came from.
    #[inline(always)]
    fn fetch<S: Simd>(&self, cells: Cells<S>, velocity: Vw<S>, records: &[f32]) -> [Fw<S>; 8] {
        let (simd, [_, row, slice]) = (cells.simd, self.lattice.strides());
        // Counted from the middle of the border's first cell.
        let (start, last) = (cells.place() + 0.5, Vw::splat(simd, self.lattice.size.as_vec3() + 0.999));
        let mut point = (start + self.trace(cells, velocity)).max(Vw::zero(simd)).min(last);
        if self.has_solids {
            point = self.clip(start.min(last), point);
        }
        let low = Vw::new(point.x.trunc(), point.y.trunc(), point.z.trunc());
        let stencil = Stencil { first: self.index(low), step: [1, row as u32, slice as u32], t: point - low };
        stencil.blend(records.as_chunks().0)
    }

    #[inline(always)]
    fn index<S: Simd>(&self, whole: Vw<S>) -> Uw<S> {
        let [_, row, slice] = self.lattice.strides();
        (to_index(whole.z) + 1) * slice as u32 + to_index(whole.y.mul_add(row as f32, whole.x))
    }

    /// Stops each path before its first solid cell. Walls have no diagonal gaps, and the path moves
    /// at most one cell at a time, so neither it nor its stencil ever reaches past one.
    #[inline(always)]
    fn clip<S: Simd>(&self, start: Vw<S>, end: Vw<S>) -> Vw<S> {
        let length = (end - start).abs().max_element();
        if !length.simd_ge(0.5).any_true() {
            return end;
        }
        let steps = length.reduce_max().ceil().min(REACH);
        let stride = (end - start) / length.max(steps);
        let mut point = start;
        for _ in 0..steps as u32 {
            let next = point + stride;
            let cell = Vw::new(next.x.round_ties_even(), next.y.round_ties_even(), next.z.round_ties_even());
            point = Vw::select(gather(self.kinds, self.index(cell)).simd_gt(kind::SOLID), next, point);
        }
        point.max(Vw::zero(start.x.simd))
    }
}

#[inline(always)]
fn sharpen<S: Simd>(Star { here, below, above }: Star<S>, weights: Vw<S>) -> Fw<S> {
    let value = (below + above - Vw::uniform(here + here)).dot(weights) + here;
    value.max(below.min(above).min_element().min(here)).min(below.max(above).max_element().max(here))
}

/// The forces and the chemistry of one step.
struct Reaction<'a> {
    air: Air,
    secs: f32,
    /// Gravity along the box's axes, times the step.
    fall: Vec3,
    /// What is left after the step of smoke, of heat, and of speed through the wind.
    kept: [f32; 3],
    wind: &'a WindField,
    world_from_grid: Affine3A,
    box_from_world: Mat3A,
}

impl Reaction<'_> {
    #[inline(always)]
    fn wind<S: Simd>(&self, cells: Cells<S>) -> Vw<S> {
        match self.wind.is_calm() {
            true => Vw::zero(cells.simd),
            false => self.wind.at(cells.place().transformed(&self.world_from_grid)).mapped(&self.box_from_world),
        }
    }

    #[inline(always)]
    fn apply<S: Simd>(&self, velocity: Vw<S>, wind: Vw<S>, [heat, fuel, smoke]: [Fw<S>; 3]) -> (Vw<S>, [Fw<S>; 3]) {
        let Air { temperature, buoyancy, weight, fire, .. } = self.air;
        let burnt = (fuel.mul_add(0.9, 0.6) * (self.secs / fire.burn_time)).min(fuel);
        let (fuel, smoke) = (fuel - burnt, burnt.mul_add(fire.soot, smoke * self.kept[0]));
        let radiated = (heat * heat * heat).mul_add(self.secs * 1e-8, 1.0);
        let heat = (heat * self.kept[1] / radiated).max(fuel.min(1.0).sqrt() * (fire.temperature - temperature));
        let heaviness = (smoke * weight).min(10.0) - heat * buoyancy / (heat + temperature);
        let velocity = Vw::splat(heat.simd, self.fall).mul_add(heaviness, (velocity - wind) * self.kept[2] + wind);
        // Dropping what no one can see keeps clear air exactly clear, and subnormal numbers away.
        (velocity, [masked(heat.simd_gt(1e-2), heat), fuel, masked(smoke.simd_gt(CLEAR * 0.05), smoke.min(1e5))])
    }
}

impl Solver {
    /// Returns the factor that takes back any smoke that interpolation made up.
    pub(super) fn advect(&mut self, secs: f32, wind: &WindField) -> f32 {
        let ([now, before], cell, air) = (self.world_from_grid, self.domain.cell(), self.air);
        let past = (now != before).then(|| before.inverse() * now);
        let turn = past.map(|past| past.matrix3.transpose());
        let box_from_world = now.matrix3.transpose() * cell.recip();
        let kept = [air.dissipation, air.cooling, if self.is_closed() { 0.0 } else { air.drag }]
            .map(|rate| (-rate * secs).exp());
        let reaction = Reaction {
            air,
            secs,
            fall: box_from_world * air.gravity * secs,
            kept,
            wind,
            world_from_grid: now,
            box_from_world,
        };
        let Self { lattice, velocity, smoke, heat, fuel, scratch, obstacles, .. } = self;
        let flow =
            Flow { lattice: *lattice, kinds: &obstacles.kinds, pace: secs / cell, past, has_solids: obstacles.any() };

        if let Dye::Mixed(dye) = &mut self.dye {
            flow.pack(dye.each_ref().map(Vec::as_slice), velocity, 0, scratch);
            let [red, green, blue, weight] = dye;
            pass!(*lattice, [red, green, blue, weight], |cells, _| {
                let own = Vw::new(cells.get(&velocity[0]), cells.get(&velocity[1]), cells.get(&velocity[2]));
                let [r, g, b, weight, .., open] = flow.fetch(cells, own, scratch);
                let scale =
                    masked(cells.get(flow.kinds).simd_eq(kind::GAS) & weight.simd_gt(1e-9), kept[0] / open.max(0.1));
                plain([r * scale, g * scale, b * scale, weight * scale])
            });
        }

        let held = flow.pack([&velocity[0], &velocity[1], &velocity[2], heat, fuel, smoke], velocity, 3, scratch);
        let [u, v, w] = velocity;
        let [carried, seen] = pass!(*lattice, [u, v, w, heat, fuel, smoke], |cells, [u, v, w, ..]| {
            let (own, kinds, wind) = (Vw::new(u, v, w), cells.get(flow.kinds), reaction.wind(cells));
            let ([u, v, w, heat, fuel, smoke, _, open], gas) =
                (flow.fetch(cells, own, scratch), kinds.simd_eq(kind::GAS));
            let scale = masked(gas, open.max(0.1).recip());
            let (mut velocity, carried) = (Vw::new(u, v, w), smoke * scale);
            if let Some(turn) = &turn {
                velocity = velocity.mapped(turn);
            }
            let (velocity, [heat, fuel, smoke]) = reaction.apply(velocity, wind, [heat * scale, fuel * scale, carried]);
            let limit = Vw::uniform(cells.splat(TOP_SPEED));
            let velocity =
                Vw::select(gas, velocity.min(limit).max(-limit), Vw::select(kinds.simd_eq(kind::OUTSIDE), wind, own));
            let seen = masked(smoke.simd_gt(CLEAR) | fuel.simd_gt(0.0) | heat.simd_gt(2.0), cells.splat(1.0));
            ([velocity.x, velocity.y, velocity.z, heat, fuel, smoke], [carried, seen])
        });
        self.visible = seen > 0.0;
        if carried > held { held / carried } else { 1.0 }
    }
}
