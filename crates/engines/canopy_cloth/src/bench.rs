//! The workloads of `canopy bench cloth`. They take the same path as any other mesh.

use std::{sync::Arc, time::Instant};

use canopy_math::{
    collider::{Shape, Solid},
    grid::Grid,
    medium::Gas,
    wind::WindField,
};
use glam::{Affine3A, UVec3, Vec2, Vec3};
use rayon::prelude::*;

use crate::{Cut, Fabric, Layout, LayoutKind, PatternError, Physics, Solver, Surroundings};

const STEPS: usize = 180;

/// What to simulate. Each takes 180 steps of 1/60 s, unless it says otherwise.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Workload {
    /// A 2 m square of 0.05 kg/m², rigid in stretch and shear, pinned at two adjacent corners and
    /// dropped from horizontal with no air.
    #[default]
    Hanging,
    /// The same, with its vertices scattered and its triangles in no order.
    Irregular,
    /// 100 cotton flags of 12 by 8 particles in a gusty wind, whatever the columns.
    Flags,
    /// The hanging square, colliding with itself.
    SelfCollision,
    /// A silk canopy over a rising gas, near a floor, a sphere and a ring, in steps of 1/30 s.
    Canopy,
}

impl Workload {
    /// Every workload.
    pub const ALL: [Self; 5] = [Self::Hanging, Self::Irregular, Self::Flags, Self::SelfCollision, Self::Canopy];

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Hanging => "hanging",
            Self::Irregular => "irregular",
            Self::Flags => "flags",
            Self::SelfCollision => "self-collision",
            Self::Canopy => "canopy",
        }
    }
}

/// What a workload measured.
#[derive(Clone, Copy, Debug)]
pub struct Report {
    /// The median step, in milliseconds.
    pub ms_per_step: f64,
    /// The mean change in length of the warp and weft edges after the last step, as a fraction.
    pub stretch_mean: f64,
    /// The largest such change.
    pub stretch_max: f64,
}

/// Why a workload cannot run.
#[derive(thiserror::Error, Clone, Copy, Debug, PartialEq)]
pub enum BenchError {
    /// The number of columns is out of range.
    #[error("columns is {0}, but must be between 2 and 256")]
    Columns(u32),
    /// The mesh was refused.
    #[error(transparent)]
    Pattern(#[from] PatternError),
}

/// Runs a workload on the calling rayon pool.
pub fn run(workload: Workload, columns: u32) -> Result<Report, BenchError> {
    if !(2..=256).contains(&columns) {
        return Err(BenchError::Columns(columns));
    }
    let mut physics =
        Physics { sleeps: false, self_collision: workload == Workload::SelfCollision, ..Physics::default() };
    let light = Fabric { density: 0.05, bend: 1e-5, ..Fabric::default() };
    let (mut copies, mut secs, mut gases, mut solids) = (1, 1.0 / 60.0, Vec::new(), Vec::new());
    let (cut, fabric) = match workload {
        Workload::Flags => {
            copies = 100;
            (
                Layout { columns: 12, size: Vec2::new(0.55, 0.35), ..Layout::new(LayoutKind::Flag) }.cut(),
                Fabric::default(),
            )
        }
        Workload::Canopy => {
            (secs, gases, solids) = (1.0 / 30.0, vec![Arc::new(updraught())], furniture());
            (Layout { columns, ..Layout::new(LayoutKind::Canopy) }.cut(), light)
        }
        Workload::Hanging | Workload::Irregular | Workload::SelfCollision => {
            physics.air_density = 0.0;
            let mut cut = Cut { pins: vec![0, columns - 1], ..Cut::grid(columns, columns, Vec2::splat(2.0)) };
            if workload == Workload::Irregular {
                scatter(&mut cut, columns);
            }
            (cut, Fabric { stretch: 1e6, shear: 1e6, stretch_limit: 0.0, bias_limit: 0.0, damping: 0.1, ..light })
        }
    };
    let mut cloths = (0..copies).map(|_| cut.solver(fabric, physics)).collect::<Result<Vec<_>, _>>()?;
    let mut times: Vec<f64> = (0..STEPS)
        .map(|step| {
            let mut wind = WindField::default();
            if workload == Workload::Flags {
                wind.add(Vec3::new(6.0, 0.0, 1.0), 0.4, 3.0, step as f64 * f64::from(secs));
            }
            let surroundings = Surroundings { wind: &wind, gases: &gases, solids: &solids };
            let start = Instant::now();
            cloths.par_iter_mut().for_each(|(solver, guide)| _ = solver.step(secs, guide, &surroundings));
            start.elapsed().as_secs_f64() * 1e3
        })
        .collect();
    times.sort_by(f64::total_cmp);
    let strains = strains(&cut, &cloths[0].0);
    Ok(Report {
        ms_per_step: times[STEPS / 2],
        stretch_mean: strains.iter().sum::<f64>() / strains.len() as f64,
        stretch_max: strains.iter().copied().fold(0.0, f64::max),
    })
}

/// The change in length between neighbours in each row and column of a grid, as fractions.
pub fn strains(cut: &Cut, solver: &Solver) -> Vec<f64> {
    let columns = cut.uvs.iter().take_while(|uv| uv.y == 0.0).count();
    let now = |vertex: usize| Some(solver.surface().positions[solver.pattern().particles[vertex]? as usize]);
    let strain = |(a, b): (usize, usize)| Some(now(a)?.distance(now(b)?) / cut.rest[a].distance(cut.rest[b]) - 1.0);
    let along = (1..cut.rest.len()).filter(|vertex| vertex % columns != 0).map(|vertex| (vertex - 1, vertex));
    let down = (columns..cut.rest.len()).map(|vertex| (vertex - columns, vertex));
    along.chain(down).filter_map(strain).map(|strain| f64::from(strain.abs())).collect()
}

/// Moves inner vertices by up to a quarter of a cell, turns diagonals at random, and shuffles the triangles.
fn scatter(cut: &mut Cut, columns: u32) {
    let random = |seed: u32| {
        let mixed = seed.wrapping_mul(0x9e37_79b9);
        ((mixed ^ mixed >> 15).wrapping_mul(0x85eb_ca6b) >> 8) as f32 / (1 << 24) as f32 - 0.5
    };
    for (vertex, uv) in (0..).zip(&mut cut.uvs).filter(|(_, uv)| uv.min_element() > 0.0 && uv.max_element() < 1.0) {
        *uv += Vec2::new(random(2 * vertex), random(2 * vertex + 1)) * 0.5 / (columns - 1) as f32;
    }
    cut.rest = cut.uvs.iter().map(|uv| Vec3::new(uv.x, 0.0, uv.y) * 2.0).collect();
    cut.hung.clone_from(&cut.rest);
    for quad in cut.triangles.as_chunks_mut().0 {
        let [a, b, c, d] = [0, 1, columns, columns + 1].map(|step| quad[0][0] + step);
        *quad = if random(!a) < 0.0 { [[a, c, d], [a, d, b]] } else { [[a, c, b], [b, c, d]] };
    }
    cut.triangles.sort_by_key(|&[a, b, c]| random(a ^ b << 8 ^ c << 16).to_bits());
}

/// A warm column of air in a 3 m box of 48³ cells around the origin.
fn updraught() -> Gas {
    let size = UVec3::splat(48);
    let core = |cell: UVec3| (-(cell.as_vec3() - 23.5).with_y(0.0).length_squared() / 60.0).exp();
    let still = Grid::filled(size, 0.0);
    Gas {
        world_from_grid: Affine3A::from_translation(Vec3::splat(-1.5)) * Affine3A::from_scale(Vec3::splat(3.0 / 48.0)),
        temperature: Grid::from_fn(size, |cell| 293.0 + 80.0 * core(cell)),
        velocity: [still.clone(), Grid::from_fn(size, |cell| 2.5 * core(cell)), still.clone()],
        extinction: still,
        ..Gas::default()
    }
}

fn furniture() -> Vec<Solid> {
    let solid = |shape, x, y, z| Solid::still(shape, Affine3A::from_translation(Vec3::new(x, y, z)));
    vec![
        solid(Shape::Plane, 0.0, -1.5, 0.0),
        solid(Shape::Sphere { radius: 0.45 }, -0.7, -1.05, 0.4),
        solid(Shape::Torus { major_radius: 0.4, minor_radius: 0.06 }, 0.7, -0.8, 0.2),
    ]
}
