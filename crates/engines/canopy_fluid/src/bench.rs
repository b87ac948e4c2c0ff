//! The workload of `canopy bench fluid`: a hot plume in a closed 2 m cube, in steps of 1/30 s.

use std::time::Instant;

use canopy_math::{
    collider::{Shape, Solid},
    medium::Gas,
};
use glam::{Affine3A, Vec3};

use crate::{Air, Domain, Faces, Outflow, Solver, Source, Surroundings};

/// What the workload measured, once the plume had reached the top.
#[derive(Clone, Copy, Debug)]
pub struct Report {
    /// The median step, with the copy that renderers read, in milliseconds.
    pub ms_per_step: f64,
    /// The largest root mean square of the divergence after a projection, over that before it.
    pub divergence_ratio: f64,
    /// The mean iterations of a pressure solve.
    pub iterations: f64,
}

/// Runs the workload on a grid of `resolution`³, on the calling rayon pool.
pub fn run(resolution: u32) -> Report {
    let domain = Domain { size: Vec3::splat(2.0), resolution, open: Faces::all(false) };
    let (mut solver, mut gas) = (Solver::new(domain, Air::default(), Affine3A::IDENTITY), Gas::default());
    let solid = Solid::still(Shape::Sphere { radius: 0.2 }, Affine3A::from_translation(Vec3::Y * 0.3));
    let sources = [Source { solid, outflow: Outflow::default(), colour: Vec3::ONE }];
    let timed = if resolution > 128 { 9 } else { 41 };
    let (mut times, mut divergence, mut iterations) = (Vec::new(), 0.0f32, 0);
    let mut arrived = false;
    while times.len() < timed {
        let start = Instant::now();
        solver.step(1.0 / 30.0, &Surroundings { sources: &sources, ..Surroundings::none() });
        solver.publish(&mut gas);
        if arrived {
            times.push(start.elapsed().as_secs_f64() * 1e3);
            (divergence, iterations) = (divergence.max(solver.divergence_ratio()), iterations + solver.iterations());
        }
        let top_rows = gas
            .extinction
            .values
            .chunks(resolution as usize)
            .skip(resolution as usize - 1)
            .step_by(resolution as usize);
        arrived = arrived || top_rows.flatten().any(|&smoke| smoke > 0.1);
    }
    times.sort_by(f64::total_cmp);
    Report {
        ms_per_step: times[timed / 2],
        divergence_ratio: divergence.into(),
        iterations: f64::from(iterations) / timed as f64,
    }
}
