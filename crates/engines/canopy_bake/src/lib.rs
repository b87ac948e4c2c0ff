//! Bakes lightmaps, reflection probes and irradiance volumes that follow changes of colour.
//!
//! A [`Baker`] lays a scene's surfaces out in an atlas, gathers their light in rounds, and develops
//! it into a [`Baked`]. Light that bounced off an *axis*, a group of surfaces with one colour, is
//! kept apart, so that a new colour is a multiply and needs no new bake.

mod atlas;
mod baked;
mod baker;
pub mod cube;
mod layered;
mod lightmap;
mod mark;
mod probe;
mod store;
mod volume;

pub use atlas::{MAX_SIDE, Place, Refusal, Unwrap};
pub use baked::{Axis, Baked, Light, Manifest, Room, Volume};
pub use baker::{Baker, Job, Notice};
pub use layered::{Layered, decode};
pub use mark::{Mark, pair_up};
pub use store::{FORMAT_VERSION, MANIFEST, StoreError};
