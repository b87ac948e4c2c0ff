//! What a user asks of a path-traced camera.

use bevy::prelude::*;
use bevy_canopy_core::Film;

use crate::{Finish, TracedImage};

/// Path-traces a [`Camera3d`] in place of rasterising it. Removing it restores the camera.
#[derive(Component, Reflect, Clone, Copy, Debug, PartialEq)]
#[reflect(Component, Default)]
#[require(Camera3d, Film, Finish, TracedImage)]
pub struct PathTraced {
    /// Width and height of the image, in pixels. See [`sizing`](Self::sizing).
    #[reflect(@1..=8192)]
    pub size: UVec2,
    /// How the image follows the camera's own size.
    pub sizing: Sizing,
    /// When to trace live frames, and when to converge.
    pub mode: TraceMode,
    /// Scattering events in a live path: 0 shows emitters only, and 1 adds direct light.
    #[reflect(@0..=64)]
    pub live_bounces: u32,
    /// Scattering events in a path of a converging image.
    #[reflect(@0..=64)]
    pub bounces: u32,
    /// Paths per pixel at which an image has converged, and tracing stops.
    #[reflect(@1..=1_000_000)]
    pub samples: u32,
    /// Chooses the random numbers.
    pub seed: u32,
    /// Makes each update wait for its picture: one live frame, or one batch of samples. It is for
    /// tests and offline rendering.
    pub blocking: bool,
}

impl Default for PathTraced {
    fn default() -> Self {
        Self {
            size: UVec2::new(448, 336),
            sizing: Sizing::FollowCamera,
            mode: TraceMode::Automatic,
            live_bounces: 8,
            bounces: 8,
            samples: 512,
            seed: 0,
            blocking: false,
        }
    }
}

/// How the traced image's size follows the camera's.
#[derive(Reflect, Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Sizing {
    /// A live image has as many pixels as [`PathTraced::size`], in the camera's proportions, and a
    /// converging one has the camera's full size. A camera with no size of its own gets `size`.
    #[default]
    FollowCamera,
    /// Always [`PathTraced::size`]. It is shown whole, in the middle of the camera's viewport.
    Exact,
}

/// When a camera traces live frames, and when it converges.
#[derive(Reflect, Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TraceMode {
    /// Converges while the clock is paused, or once the scene has stood still for a few frames.
    #[default]
    Automatic,
    /// One fresh path per pixel in every frame, even of a still scene.
    Live,
    /// Averages samples, and starts again on any change but one of particles or ghosts.
    Converge,
    /// Traces nothing, and keeps the last picture.
    Hold,
    /// Averages samples through changes, as an open shutter does. Changing the settings starts again.
    Expose {
        /// Paths per pixel for each state of the scene.
        #[reflect(@1..=4096)]
        samples_per_frame: u32,
    },
}
