//! Temporal reconstruction, tone mapping, looks and image metrics.

mod frame;

pub use frame::{Frame, NO_OBJECT, Rgb};
