//! Reads Bevy's meshes, materials, lights and cameras into the types of `canopy_trace`.
//!
//! The tracer and the baker share it, so that they see one scene.

mod kept;
mod material;
mod shape;
mod shot;
mod texture;

use bevy::{mesh::skinning::SkinnedMeshInverseBindposes, prelude::*};
use bevy_canopy_core::{CorePlugin, ensure_asset};
pub use kept::Readable;
pub use material::{Converted, PLAIN, convert};
pub use shape::{Pose, Shape};
pub use shot::{Lighting, Panel, Surroundings, Viewer, ViewerItem};
pub use texture::{Textures, colours, cube_image};

/// Two phases of `Last`, in order. The tracer's follow them.
#[derive(SystemSet, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BridgeSystems {
    /// Copies the assets that the renderer is about to take.
    Keep,
    /// Reads the whole scene, once everything has its place and its visibility.
    Read,
}

/// What [`Readable`] needs.
pub struct BridgePlugin;

impl BridgePlugin {
    /// Adds the plugin, and the core one, unless the app has them already.
    pub fn ensure(app: &mut App) {
        CorePlugin::ensure(app);
        if !app.is_plugin_added::<Self>() {
            app.add_plugins(Self);
        }
    }
}

impl Plugin for BridgePlugin {
    fn build(&self, app: &mut App) {
        app.init_resource::<kept::Kept<Mesh>>()
            .init_resource::<kept::Kept<Image>>()
            .init_resource::<Textures>()
            .configure_sets(Last, (BridgeSystems::Keep, BridgeSystems::Read).chain())
            .add_systems(Last, (kept::keep::<Mesh>, kept::keep::<Image>).in_set(BridgeSystems::Keep));
    }

    fn finish(&self, app: &mut App) {
        ensure_asset::<Mesh>(app);
        ensure_asset::<Image>(app);
        ensure_asset::<StandardMaterial>(app);
        ensure_asset::<SkinnedMeshInverseBindposes>(app);
        let sampler = app.get_added_plugins::<ImagePlugin>().first().map(|plugin| plugin.default_sampler.clone());
        app.world_mut().resource_mut::<Textures>().default_sampler = sampler;
    }
}
