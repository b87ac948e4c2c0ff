//! RON scenes and quality presets for `bevy_canopy`.
//!
//! A [`CanopyScene`] loads a file or a built-in scene into [`SceneSettings`], and loads it again
//! whenever the file is saved. The settings become ordinary entities, and edits to them apply at once.

mod build;
mod load;
mod object;
mod pace;
mod settings;
mod sky;

use bevy::prelude::*;
use bevy_canopy_core::{CorePlugin, ensure_asset};
pub use build::{Offline, SceneCamera, SceneStatus};
pub use load::{CanopyScene, Library, SceneError};
pub use object::{Figure, Hanging, Lamp, LampKind, Motion, Object, Pattern, PatternKind, Repeat, SceneAge, Surface};
pub use pace::{Advisory, Pace};
pub use settings::{Breeze, FORMAT_VERSION, GhostSwitch, Quality, SceneSettings, Tracing, View};
pub use sky::{Sky, SkyKind, Sun};

/// Loads and builds every [`CanopyScene`] and [`SceneSettings`].
pub struct ScenePlugin {
    /// The built-in scenes, by name, as RON.
    pub built_in: &'static [(&'static str, &'static str)],
}

impl Plugin for ScenePlugin {
    fn build(&self, app: &mut App) {
        CorePlugin::ensure(app);
        let systems = (
            load::reload,
            pace::keep_pace,
            build::build_scenes,
            object::age_scenes,
            object::move_objects,
            build::play_models,
            build::aim_cameras,
        );
        app.insert_resource(Library::new(self.built_in)).init_resource::<Pace>().add_systems(Update, systems.chain());
    }

    fn finish(&self, app: &mut App) {
        ensure_asset::<Mesh>(app);
        ensure_asset::<Image>(app);
        ensure_asset::<StandardMaterial>(app);
    }
}
