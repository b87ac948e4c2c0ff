//! Lift and drag from wind and gas.

use canopy_math::{dispatch, medium::Gas, wide::*};
use glam::{Affine3A, Vec3};
use rayon::prelude::*;

use super::{
    Solver, Surroundings, TICK,
    patch::{Patch, Substep, Vectors, read},
};
use crate::{Physics, constraint::Point};

/// Gas is felt this far off the cloth, in metres, and at least this many cells off. At the cloth
/// itself a sealed sheet has already brought it to a stop.
const STAND_OFF: f32 = 0.2;
const STAND_OFF_CELLS: f32 = 2.0;
/// The depth of the hot layer that one sample below the cloth stands for, in stand-offs.
const HOT_LAYER: f32 = 2.0;
/// A change of the air's velocity that wakes a cloth, in m/s.
const WAKING_BREEZE: f32 = 0.02;

/// The air at sixteen particles.
#[derive(Debug, Default)]
pub(super) struct Airflow {
    diamonds: [[u32; LANES]; 4],
    velocity: Vectors,
    /// The push of hot gas along the normal, in Pa.
    pressure: [f32; LANES],
    normal: Vectors,
    /// The share of the air's relative velocity that a substep passes on: of all of it, and again of
    /// its part along the normal.
    grip: [f32; LANES],
    normal_grip: [f32; LANES],
    /// The speed that the pressure adds in a substep.
    kick: [f32; LANES],
}

impl Airflow {
    pub fn new(diamonds: &[[u32; 4]]) -> Self {
        let corner = |corner: usize| std::array::from_fn(|lane| diamonds[lane.min(diamonds.len() - 1)][corner]);
        Self { diamonds: std::array::from_fn(corner), ..Self::default() }
    }

    /// The velocity after one substep of this air.
    #[inline(always)]
    pub fn blow<S: Simd>(&self, velocity: Vw<S>) -> Vw<S> {
        let simd = velocity.x.simd;
        let (normal, relative) = (self.normal.get(simd), self.velocity.get(simd) - velocity);
        let push = relative.dot(normal).mul_add(load(simd, &self.normal_grip, 0), load(simd, &self.kick, 0));
        normal.mul_add(push, relative.mul_add(load(simd, &self.grip, 0), velocity))
    }

    #[inline(always)]
    fn normal_of<S: Simd>(&self, simd: S, points: &[Point]) -> Vw<S> {
        let mut corners = [Vw::zero(simd); 4];
        for (corner, particles) in corners.iter_mut().zip(&self.diamonds) {
            let [x, y, z, _] = columns4(simd, pick(points, Uw::load_array_ref(simd, particles)));
            *corner = Vw::new(x, y, z);
        }
        (corners[0] - corners[1]).cross(corners[2] - corners[3]).normalize()
    }
}

impl Patch {
    /// Turns each particle's face to the air. The forces are quadratic in the relative speed, and are
    /// integrated implicitly, so that no wind is too strong for a light fabric.
    pub(super) fn face_air(&mut self, substep: &Substep) {
        let Substep { fabric, physics, secs, snapshot, index, .. } = *substep;
        if physics.air_density == 0.0 && index >= TICK {
            return;
        }
        let scale = 0.5 * physics.air_density * secs / fabric.density;
        dispatch!(simd => {
            for block in &mut self.blocks {
                let airflow = &mut block.airflow;
                let normal = airflow.normal_of(simd, snapshot);
                let relative = airflow.velocity.get(simd) - block.velocity.get(simd);
                let (squared, head_on) = (relative.dot(relative), relative.dot(normal).abs());
                let along = (squared - head_on * head_on).max(0.0).sqrt();
                let kept = squared.sqrt().mul_add(fabric.skin_drag * scale, 1.0).recip();
                let kept_across = head_on.mul_add(fabric.drag, along * fabric.lift).mul_add(scale, 1.0).recip();
                airflow.normal.set(normal);
                airflow.grip = (-kept + 1.0).to_array();
                airflow.normal_grip = (kept - kept_across).to_array();
                airflow.kick = (load(simd, &airflow.pressure, 0) * (secs / fabric.density) * kept_across).to_array();
            }
        });
    }
}

/// How to sample a box of gas.
#[derive(Debug)]
pub(super) struct Probe {
    size: Vec3,
    grid_from_world: Affine3A,
    stand_off: f32,
}

impl Probe {
    /// `None` for a grid too coarse to have two sides, such as that of a sleeping box.
    fn new(gas: &Gas) -> Option<Self> {
        let grid_from_world = gas.world_from_grid.inverse();
        let cell = gas.world_from_grid.matrix3.determinant().abs().cbrt();
        let size = gas.velocity[0].size.as_vec3();
        let usable = size.max_element() > 4.0 && grid_from_world.is_finite();
        usable.then(|| Self { size, grid_from_world, stand_off: STAND_OFF.max(STAND_OFF_CELLS * cell) })
    }

    /// The share of the air at these points that belongs to the box. It fades over the outer cell.
    #[inline(always)]
    fn share<S: Simd>(&self, cell: Vw<S>) -> Fw<S> {
        cell.min(-cell + self.size).min_element().max(0.0).min(1.0)
    }

    /// What the box adds to `wind`, and the pressure of its heat, for a sheet at `position`.
    #[inline(always)]
    fn feel<S: Simd>(
        &self,
        gas: &Gas,
        position: Vw<S>,
        normal: Vw<S>,
        wind: Vw<S>,
        physics: &Physics,
    ) -> Option<(Vw<S>, Fw<S>)> {
        let simd = position.x.simd;
        let (centre, reach) = (position.transformed(&self.grid_from_world), normal * self.stand_off);
        let reach = reach.mapped(&self.grid_from_world.matrix3);
        let cells = [centre + reach, centre - reach];
        let shares = [self.share(cells[0]), self.share(cells[1])];
        if !(shares[0] + shares[1]).simd_gt(0.0).any_true() {
            return None;
        }
        let (mut flows, mut temperatures) = ([wind; 2], shares);
        for side in 0..2 {
            let ([x, y, z], cell) = (&gas.velocity, cells[side]);
            let velocity = Vw::new(x.sample_wide(cell), y.sample_wide(cell), z.sample_wide(cell));
            flows[side] = (velocity - wind) * shares[side];
            temperatures[side] = gas.temperature.sample_wide(cell).max(1.0);
        }
        // Across the sheet, only what flows towards it pushes. An even flow comes out unchanged.
        let mean = (flows[0] + flows[1]) * 0.5;
        let across = flows[0].dot(normal).min(0.0) + flows[1].dot(normal).max(0.0);
        let flow = normal.mul_add(across - mean.dot(normal), mean);

        // Gas that is hotter below the sheet than above it lifts the sheet, as in a balloon.
        let upward = -normal.dot(Vw::splat(simd, physics.gravity));
        let front_is_up = upward.simd_gt(0.0);
        let [front, back] = temperatures;
        let lightness = (-front_is_up.select(front / back, back / front) + 1.0).max(0.0);
        let weight = physics.air_density * self.stand_off * HOT_LAYER * physics.plume_force;
        // The flow is never amplified: the sheet stirs it itself, and would flap ever harder.
        Some((flow, lightness * upward * front_is_up.select(shares[1], shares[0]) * weight))
    }
}

impl Solver {
    /// Samples the air at every particle, and says whether it differs from the last samples that were
    /// kept.
    pub(super) fn sample_air(&mut self, surroundings: &Surroundings, keep: bool) -> bool {
        let Self { patches, points, physics, origin, pattern, probes, .. } = self;
        probes.clear();
        probes.extend(surroundings.gases.iter().map(|gas| Probe::new(gas)));
        let sample = |(patch, own): (&mut Patch, &[Point])| {
            dispatch!(simd => {
                let mut changed = false;
                for (block, own) in patch.blocks.iter_mut().zip(own.as_chunks().0) {
                    let (airflow, position) = (&mut block.airflow, read(simd, own).0 + *origin);
                    let wind = surroundings.wind.at(position);
                    let (mut velocity, mut pressure) = (wind, splat(simd, 0.0));
                    for (gas, probe) in surroundings.gases.iter().zip(&*probes) {
                        if let Some(probe) = probe
                            && let Some((flow, push)) = probe.feel(gas, position, airflow.normal_of(simd, points), wind, physics)
                        {
                            velocity += flow;
                            pressure += push;
                        }
                    }
                    let change = (velocity - airflow.velocity.get(simd)).abs().max_element();
                    let change = change.max((pressure - load(simd, &airflow.pressure, 0)).abs());
                    changed |= change.simd_gt(WAKING_BREEZE).any_true();
                    if keep {
                        airflow.velocity.set(velocity);
                        airflow.pressure = pressure.to_array();
                    }
                }
                changed
            })
        };
        patches.par_iter_mut().zip(points.par_chunks(pattern.patch_size)).map(sample).reduce(|| false, |a, b| a | b)
    }
}
