//! The clock, worker threads and components that the `bevy_canopy` plugins share.
//!
//! Feature plugins depend on this crate and never on each other. Each adds [`CorePlugin`] itself.

mod clock;
mod collider;
mod edits;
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

use bevy::{asset::AssetEventSystems, camera::visibility::VisibilitySystems, prelude::*};
pub use canopy_math::{collider::Shape, simd::SimdLimit};
pub use clock::{Clock, Step, StepSystems};
pub use collider::{Collider, Solids, TELEPORT_SPEED, shell};
pub use edits::Edits;
#[cfg(feature = "film")]
pub use film::{Continuity, Film, Reconstruct, Reconstructed};
pub use foreground::{Foreground, PictureHeight};
pub use medium::{Medium, VolumeStyle};
pub use mesh::{MeshError, attribute, positions, triangles, uncompressed};
pub use problem::{Problem, Problems};
pub use ron_text::{RonError, RonReader, apply_ron, built_in, field_at, peek_field, unknown_name};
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
    /// Applies material options, and fits baked light to the scene.
    Relight,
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

/// Gives an app a kind of asset that it may lack, as one with no renderer does. Call it from
/// [`Plugin::finish`], once Bevy's own plugins have had their turn.
pub fn ensure_asset<A: Asset>(app: &mut App) {
    if app.world().contains_resource::<AssetServer>() && !app.world().contains_resource::<Assets<A>>() {
        app.init_asset::<A>();
    }
    app.init_resource::<Assets<A>>().add_message::<AssetEvent<A>>();
}

impl Plugin for CorePlugin {
    fn build(&self, app: &mut App) {
        use CanopySystems::{Ambient, Ghosts, Prepare, Present, Relight, Simulate};

        app.add_message::<Problem>().configure_sets(
            PostUpdate,
            (Prepare, Relight, Simulate, Present, Ambient, Ghosts)
                .chain()
                .after(TransformSystems::Propagate)
                .before(AssetEventSystems)
                .before(VisibilitySystems::VisibilityPropagate)
                .before(VisibilitySystems::CalculateBounds),
        );
        app.add_plugins((clock::plugin, collider::plugin, stats::plugin, wind::plugin, workers::plugin));
    }
}
