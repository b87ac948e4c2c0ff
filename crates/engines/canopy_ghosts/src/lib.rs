//! Records how a hierarchy moved, and recalls any recent instant of it.
//!
//! A [`Rig`] keeps the transforms and the frame times. A [`Series`] keeps numbers that blend, such as
//! vertices, and [`Changes`] keeps values that do not, such as a sprite's frame.

mod changes;
mod path;
mod rig;
mod series;
mod timeline;

pub use changes::Changes;
pub use path::Pose;
pub use rig::{Node, Rig};
pub use series::Series;
pub use timeline::{Advance, Moment};
