//! Motion blur and trails for any Bevy entity.
//!
//! Put [`Ghosts`] on an entity. Its sprites and meshes, and those of its children, leave faint copies
//! of their true past: place, pose, shape and sprite frame.

mod haunt;
mod materials;
mod part;
mod settings;

use bevy::{
    prelude::*,
    sprite_render::{SpriteMeshMaterial, mark_2d_meshes_as_changed_if_their_materials_changed},
};
use bevy_canopy_core::{CanopySystems, CorePlugin, ensure_asset};
pub use settings::{Ghost, GhostKind, Ghosts, Teleported};

/// Draws the ghosts of every entity with [`Ghosts`].
pub struct GhostPlugin;

impl Plugin for GhostPlugin {
    fn build(&self, app: &mut App) {
        CorePlugin::ensure(app);
        app.add_message::<Teleported>()
            .init_resource::<materials::Pool<StandardMaterial>>()
            .init_resource::<materials::Pool<ColorMaterial>>()
            .add_systems(
                PostUpdate,
                (
                    materials::refresh::<StandardMaterial>,
                    materials::refresh::<ColorMaterial>,
                    haunt::adopt,
                    haunt::update,
                )
                    .chain()
                    // Bevy's commands for a changed sprite must land before its ghost can be despawned.
                    .after(mark_2d_meshes_as_changed_if_their_materials_changed::<SpriteMeshMaterial>)
                    .in_set(CanopySystems::Ghosts),
            )
            .add_observer(haunt::release);
    }

    fn finish(&self, app: &mut App) {
        ensure_asset::<Mesh>(app);
        ensure_asset::<StandardMaterial>(app);
        ensure_asset::<ColorMaterial>(app);
    }
}
