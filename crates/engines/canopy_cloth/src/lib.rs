//! A cloth solver on SIMD and threads.
//!
//! A [`Pattern`] is the fixed topology of any triangle mesh, and a [`Solver`] moves it by substepped
//! XPBD (Macklin and others, "Small steps in physics simulation", 2019). Work runs on the calling
//! rayon pool, and gives the same bytes at any thread count.
//!
//! ```
//! use canopy_cloth::{Fabric, Layout, LayoutKind, Physics, Surroundings};
//!
//! let (mut solver, guide) = Layout::new(LayoutKind::Flag).cut().solver(Fabric::default(), Physics::default())?;
//! let wind = canopy_math::wind::WindField::steady(glam::Vec3::X * 8.0);
//! solver.step(1.0 / 30.0, &guide, &Surroundings { wind: &wind, ..Surroundings::none() });
//! assert!(solver.surface().velocities.iter().any(|velocity| velocity.x > 0.0));
//! # Ok::<(), canopy_cloth::PatternError>(())
//! ```

pub mod bench;
mod constraint;
mod drawing;
mod layout;
mod pattern;
mod settings;
mod solver;

pub use drawing::Drawing;
pub use layout::{Cut, Layout, LayoutKind};
pub use pattern::{MAX_TRIANGLES, Pattern, PatternError};
pub use settings::{Fabric, Physics};
pub use solver::{Outcome, Solver, Surroundings};
