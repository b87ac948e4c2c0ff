//! Temporal reconstruction, tone mapping, looks and image metrics.

mod canvas;
pub mod compare;
mod displaced;
pub mod file;
pub mod finish;
mod frame;
pub mod reconstruct;
mod span;

pub use frame::{Frame, NO_OBJECT, Rgb};
