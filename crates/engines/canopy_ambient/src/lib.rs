//! A particle budget, and the ambient particles that draw on it.
//!
//! [`budget::allocate`] shares one pool between effects, and a [`Watchdog`] scales the pool by the
//! frame rate. A [`Swarm`] moves one effect's particles, and writes them out as quads.

pub mod budget;
mod particles;
mod shelter;
mod stamp;
mod swarm;
mod watchdog;

pub use particles::{Facing, Follow, Particles};
pub use stamp::Stamp;
pub use swarm::{Lens, Onset, Quads, Stage, Surroundings, Swarm};
pub use watchdog::Watchdog;
