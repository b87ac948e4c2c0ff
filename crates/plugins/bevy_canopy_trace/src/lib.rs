//! A CPU path tracer for Bevy scenes.
//!
//! Put [`PathTraced`] on a `Camera3d`. Bevy's own meshes, materials and lights are the scene: each
//! frame, what changed is mirrored to the worker threads, and the game never waits for a picture.

mod darkroom;
mod finish;
mod mirror;
mod picture;
mod screen;
mod settings;
mod tracer;

use bevy::prelude::*;
use bevy_canopy_bridge::{BridgePlugin, BridgeSystems};
pub use finish::{Finish, Oil, ToneMapper, Vintage};
pub use picture::{Converged, FrameTraced, Picture, TracedImage};
pub use settings::{PathTraced, Sizing, TraceMode};

/// The phases of the tracer's work on the main thread. They run in this order in `Last`.
#[derive(SystemSet, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TraceSystems {
    /// Copies what changed in the scene.
    Mirror,
    /// Starts the next picture of each idle camera.
    Launch,
}

/// Path-traces every camera that has [`PathTraced`].
pub struct PathTracePlugin;

impl Plugin for PathTracePlugin {
    fn build(&self, app: &mut App) {
        BridgePlugin::ensure(app);
        app.add_message::<FrameTraced>()
            .add_message::<Converged>()
            .configure_sets(Last, (BridgeSystems::Read, TraceSystems::Mirror, TraceSystems::Launch).chain())
            .add_plugins((finish::plugin, mirror::plugin, tracer::plugin, screen::plugin));
    }

    fn finish(&self, app: &mut App) {
        screen::finish(app);
    }
}
