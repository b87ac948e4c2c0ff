//! A smoke and fire solver on SIMD and threads.
//!
//! A [`Solver`] moves the gas in one box: limited second-order advection, buoyancy, vorticity
//! confinement, and a multigrid projection on a staggered grid. Work runs on the calling rayon pool,
//! and gives the same bytes at any thread count.
//!
//! ```
//! use canopy_fluid::{Air, Domain, Outflow, Solver, Source, Surroundings};
//! use canopy_math::collider::{Shape, Solid};
//!
//! let mut solver = Solver::new(Domain::default(), Air::default(), glam::Affine3A::IDENTITY);
//! let solid = Solid::still(Shape::Sphere { radius: 0.2 }, glam::Affine3A::IDENTITY);
//! let sources = [Source { solid, outflow: Outflow::default(), colour: glam::Vec3::ONE }];
//! solver.step(1.0 / 30.0, &Surroundings { sources: &sources, ..Surroundings::none() });
//! assert!(solver.total_smoke() > 0.0);
//! ```

pub mod bench;
mod blackbody;
mod lattice;
mod pressure;
mod settings;
mod solver;

pub use blackbody::glow;
pub use settings::{Air, Domain, Faces, Fire, Outflow};
pub use solver::{Solver, Source, Surroundings};
