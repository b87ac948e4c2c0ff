//! Cloth for Bevy.
//!
//! Put [`Cloth`] on an entity with any triangle mesh, or spawn a [`ClothLayout`]. The entity gets a
//! mesh of its own, and the asset that it had is left as it was.

mod binding;
mod garment;
mod settings;
mod simulate;
mod step;

use bevy::{mesh::skinning::SkinnedMeshInverseBindposes, prelude::*};
use bevy_canopy_core::{CorePlugin, ensure_asset};
pub use canopy_cloth::{Fabric, LayoutKind, Physics};
pub use settings::{Anchor, Channel, Cloth, ClothLayout, FabricPreset, Leash, Pin, Select};
pub use simulate::ResetCloth;

/// Simulates every [`Cloth`].
pub struct ClothPlugin;

impl Plugin for ClothPlugin {
    fn build(&self, app: &mut App) {
        CorePlugin::ensure(app);
        app.add_plugins((simulate::plugin, step::plugin));
    }

    fn finish(&self, app: &mut App) {
        ensure_asset::<Mesh>(app);
        ensure_asset::<SkinnedMeshInverseBindposes>(app);
    }
}
