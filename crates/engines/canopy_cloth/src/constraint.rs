//! The constraints inside a cloth, solved sixteen at a time.

mod batch;
mod bending;
mod membrane;

use batch::Batches;
pub(crate) use batch::Point;
use bending::Bending;
pub(crate) use bending::{Hinge, hinge};
use canopy_math::dispatch;
use membrane::Membrane;
pub(crate) use membrane::{Facet, facet};

use crate::Fabric;

/// The constraints among one run of particles.
#[derive(Debug)]
pub(crate) struct Constraints {
    facets: Batches<3, 5>,
    flat_hinges: Batches<4, 3>,
    curved_hinges: Batches<4, 4>,
}

/// A fabric's stiffness, for one length of substep.
#[derive(Clone, Copy)]
pub(crate) struct Stiffness {
    membrane: Membrane,
    bending: Bending,
}

impl Stiffness {
    /// For a step of `count` substeps. `spacing` is the length of a typical edge.
    pub fn new(fabric: &Fabric, secs: f32, count: usize, spacing: f32) -> Self {
        Self { membrane: Membrane::new(fabric, secs), bending: Bending::new(fabric, secs, count, spacing) }
    }
}

impl Constraints {
    /// Elements are numbered among all particles, and the run starts at `first`.
    pub fn new(facets: Vec<Facet>, hinges: Vec<Hinge>, first: u32) -> Self {
        let (flat, curved): (Vec<_>, Vec<_>) = hinges.into_iter().partition(Hinge::is_flat);
        Self {
            facets: Batches::new(facets, first),
            flat_hinges: Batches::new(flat.iter().map(Hinge::flattened).collect(), first),
            curved_hinges: Batches::new(curved, first),
        }
    }

    /// One Gauss-Seidel sweep.
    pub fn solve(&self, points: &mut [Point], stiffness: &Stiffness, substep: usize) {
        dispatch!(simd => {
            if let Some(turn) = stiffness.bending.turn(substep) {
                self.flat_hinges.solve(simd, points, turn, &stiffness.bending);
                self.curved_hinges.solve(simd, points, turn, &stiffness.bending);
            }
            self.facets.solve(simd, points, (0, 1), &stiffness.membrane);
        });
    }
}
