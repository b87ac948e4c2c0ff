//! The state of a box of gas, and one step of it.

mod advect;
mod emit;
mod obstacles;
mod project;
mod publish;

use std::sync::LazyLock;

use canopy_math::{collider::Solid, sheet::Surface, wind::WindField};
use glam::{Affine3A, Vec3};

use self::obstacles::Obstacles;
use crate::{Air, Domain, Faces, Outflow, lattice::Lattice, pressure::Poisson};

/// Smoke thinner than this, in 1/m, is clear air.
const CLEAR: f32 = 0.02;
/// A box that moves faster than this, in m/s, takes its gas along. No gas is faster either.
const TOP_SPEED: f32 = 120.0;

/// A shape that fills with smoke, heat or fuel.
#[derive(Clone, Debug)]
pub struct Source {
    /// Its shape and place.
    pub solid: Solid,
    /// What it gives.
    pub outflow: Outflow,
    /// The albedo of its smoke and soot, in linear RGB.
    pub colour: Vec3,
}

/// What acts on a box of gas during a step.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    /// The open air.
    pub wind: &'a WindField,
    /// The colliders.
    pub solids: &'a [Solid],
    /// Thin walls that move, such as cloth.
    pub sheets: &'a [&'a Surface],
    /// The sources that are on.
    pub sources: &'a [Source],
}

impl Surroundings<'_> {
    /// Still air, and nothing in it.
    pub fn none() -> Self {
        static CALM: LazyLock<WindField> = LazyLock::new(WindField::default);
        Self { wind: &CALM, solids: &[], sheets: &[], sources: &[] }
    }
}

/// The colour of the smoke.
enum Dye {
    /// No source has been seen.
    Unknown,
    Uniform(Vec3),
    /// Red, green and blue times a weight, then that weight.
    Mixed([Vec<f32>; 4]),
}

/// The gas in one box.
pub struct Solver {
    domain: Domain,
    /// How the gas behaves. Its values must lie within their limits.
    pub air: Air,
    lattice: Lattice,
    /// Places grid space in the world: after the coming step, and after the last one.
    world_from_grid: [Affine3A; 2],
    /// The mean of each cell's faces, along the box's axes, in m/s. A solid cell has the solid's.
    velocity: [Vec<f32>; 3],
    /// Extinction in 1/m, kelvin above still air, and fuel.
    smoke: Vec<f32>,
    heat: Vec<f32>,
    fuel: Vec<f32>,
    dye: Dye,
    /// The speed that its gradient takes off a face.
    pressure: Vec<f32>,
    /// Eight floats to a cell, which each stage of a step uses in its own way.
    scratch: Vec<f32>,
    obstacles: Obstacles,
    poisson: Poisson,
    secs: f64,
    /// Whether any cell holds smoke or fuel.
    visible: bool,
    /// Whether the closed faces may hold a velocity.
    was_moving: bool,
    iterations: u32,
    divergence: f32,
}

impl Solver {
    /// Still, clear air in a box with this rigid pose. The settings must lie within their limits.
    pub fn new(domain: Domain, air: Air, pose: Affine3A) -> Self {
        let lattice = Lattice::new(domain.cells());
        Self {
            domain,
            air,
            lattice,
            world_from_grid: [world_from_grid(&domain, pose); 2],
            velocity: [(); 3].map(|()| lattice.field()),
            smoke: lattice.field(),
            heat: lattice.field(),
            fuel: lattice.field(),
            dye: Dye::Unknown,
            pressure: lattice.field(),
            scratch: vec![0.0; 8 * lattice.len()],
            obstacles: Obstacles::new(lattice, domain.open),
            poisson: Poisson::new(lattice, domain.open.by_axis()),
            secs: 0.0,
            visible: false,
            was_moving: false,
            iterations: 0,
            divergence: 0.0,
        }
    }

    /// The box.
    pub fn domain(&self) -> Domain {
        self.domain
    }

    /// Opens or closes faces, and keeps the gas.
    pub fn set_open(&mut self, open: Faces) {
        if std::mem::replace(&mut self.domain.open, open) != open {
            self.obstacles = Obstacles::new(self.lattice, open);
            self.was_moving = true;
            self.poisson = Poisson::new(self.lattice, open.by_axis());
        }
    }

    /// Moves the box over the next step. The gas stays behind, unless the box jumps.
    pub fn move_to(&mut self, pose: Affine3A) {
        self.world_from_grid[0] = world_from_grid(&self.domain, pose);
    }

    /// Moves the box at once, with its gas.
    pub fn carry_to(&mut self, pose: Affine3A) {
        self.world_from_grid = [world_from_grid(&self.domain, pose); 2];
    }

    /// Whether the box is empty, so that steps cost nothing until a source is on.
    pub fn is_asleep(&self) -> bool {
        !self.visible
    }

    /// Advances by `secs`, and says whether anything changed.
    pub fn step(&mut self, secs: f32, surroundings: &Surroundings) -> bool {
        if secs <= 0.0 {
            return false;
        }
        let [now, before] = self.world_from_grid;
        if !self.visible || now.translation.distance(before.translation) > TOP_SPEED * secs {
            self.world_from_grid[1] = now;
        }
        if !self.emit(secs, surroundings.sources) && !self.visible {
            return false;
        }
        self.place_obstacles(secs, surroundings);
        let surplus = self.advect(secs, surroundings.wind);
        self.confine_vorticity(secs, surplus);
        self.project();
        self.world_from_grid[1] = now;
        self.secs += f64::from(secs);
        true
    }

    /// Extinction summed over the box's volume, in m².
    pub fn total_smoke(&self) -> f32 {
        self.smoke.iter().map(|&smoke| f64::from(smoke)).sum::<f64>() as f32 * self.domain.cell().powi(3)
    }

    /// The iterations of the last pressure solve.
    pub fn iterations(&self) -> u32 {
        self.iterations
    }

    fn is_closed(&self) -> bool {
        self.domain.open == Faces::all(false)
    }
}

fn world_from_grid(domain: &Domain, pose: Affine3A) -> Affine3A {
    let corner = domain.cells().as_vec3() * Vec3::new(-0.5, 0.0, -0.5);
    pose * Affine3A::from_scale(Vec3::splat(domain.cell())) * Affine3A::from_translation(corner)
}

/// The scratch space as eight fields.
fn planes(scratch: &mut [f32]) -> [&mut [f32]; 8] {
    let mut chunks = scratch.chunks_mut(scratch.len() / 8);
    [(); 8].map(|()| chunks.next().unwrap_or_default())
}
