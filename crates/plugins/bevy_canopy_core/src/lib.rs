//! The clock, worker threads and components that the `bevy_canopy` plugins share.
//!
//! Feature plugins depend on this crate and never on each other. Each adds [`CorePlugin`] itself.

mod clock;
mod collider;
#[cfg(feature = "film")]
mod film;
mod foreground;
mod medium;
mod mesh;
mod problem;
mod ron_text;
mod settings;
mod sheet;
mod stats;
mod wind;
mod workers;

use bevy::{asset::AssetEventSystems, prelude::*};
pub use clock::{Clock, Step, StepSystems};
pub use collider::{Collider, Solids, TELEPORT_SPEED};
#[cfg(feature = "film")]
pub use film::{Continuity, Film, Reconstruct, Reconstructed};
pub use foreground::{Foreground, PictureHeight};
pub use medium::{Medium, VolumeStyle};
pub use mesh::{MeshError, positions, triangles};
pub use problem::{Problem, Problems};
pub use ron_text::{RonError, RonReader, apply_ron, peek_field, unknown_name};
pub use settings::{InvalidSetting, limits, number, validate};
pub use sheet::Sheet;
pub use stats::Stats;
pub use wind::{Wind, Winds};
pub use workers::{Execution, Workers};

/// The phases of a frame. They run in this order in `PostUpdate`, after transforms propagate.
#[derive(SystemSet, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CanopySystems {
    /// Reads new and changed components, and validates them.
    Prepare,
    /// Runs the [`Step`] schedule as often as the [`Clock`] says.
    Simulate,
    /// Writes meshes and images for display, also on frames with no step.
    Present,
    /// Shares out the ambient budget, and writes the meshes of particles.
    Ambient,
    /// Records what is on display, and places its ghosts.
    Ghosts,
}

/// Makes the tracer pass over a mesh or light that only stands in for something in the rasteriser.
/// A path-traced camera carries it too, to say that it rasterises nothing.
#[derive(Component, Reflect, Clone, Copy, Debug, Default)]
#[reflect(Component, Default)]
pub struct Untraced;

/// The clock, the worker threads and the shared components.
pub struct CorePlugin;

impl CorePlugin {
    /// Adds the plugin unless the app has it already.
    pub fn ensure(app: &mut App) {
        if !app.is_plugin_added::<Self>() {
            app.add_plugins(Self);
        }
    }
}

impl Plugin for CorePlugin {
    fn build(&self, app: &mut App) {
        use CanopySystems::{Ambient, Ghosts, Prepare, Present, Simulate};

        app.add_message::<Problem>().init_resource::<Stats>().configure_sets(
            PostUpdate,
            (Prepare, Simulate, Present, Ambient, Ghosts)
                .chain()
                .after(TransformSystems::Propagate)
                .before(AssetEventSystems),
        );
        app.add_plugins((clock::plugin, collider::plugin, wind::plugin, workers::plugin));
    }
}
