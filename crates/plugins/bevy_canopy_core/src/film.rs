//! Where the tracer and reconstruction meet.

use std::sync::Arc;

use bevy::prelude::*;
use canopy_image::{Frame, Rgb};

use crate::Stats;

/// On every path-traced camera. Other plugins fill it to take part in making the picture.
#[derive(Component, Clone, Default)]
pub struct Film {
    /// Turns traced frames into colour. Without it, a frame is shown raw. A change to it develops a
    /// converged picture again, without tracing it again.
    pub reconstruction: Option<Arc<dyn Reconstruct>>,
}

/// How a frame relates to the one before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Continuity {
    /// A live frame that follows on from the last, along its motion vectors.
    Follows,
    /// A live frame with no usable past: the first, or one after a change of size, materials or
    /// render settings.
    Cut,
    /// The mean of a paused scene's samples so far.
    Converging,
}

/// What reconstruction wrote.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reconstructed {
    /// Linear radiance, to be tone mapped and given its looks.
    Radiance,
    /// A diagram in linear colour, to be shown as it is.
    Diagram,
}

/// A stage between tracing and tone mapping. It runs on the worker threads, one frame at a time.
pub trait Reconstruct: Send + Sync {
    /// Overwrites `colour` with the frame's picture, resizing it if need be.
    fn reconstruct(&self, frame: &Frame, continuity: Continuity, colour: &mut Rgb, stats: &mut Stats) -> Reconstructed;
}
