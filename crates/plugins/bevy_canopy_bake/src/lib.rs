//! A light baker for Bevy, with material options that need no new bake.
//!
//! Spawn a [`Bake`] to bake the running scene in the background, or a [`BakedLight`] to load one
//! from a folder. Bevy's own lightmaps and light probes then show it. [`Options`] name the
//! materials that may change, and the light that they bounce follows them.

mod albedo;
mod baking;
mod dress;
mod fitting;
mod glass;
mod lights;
mod modest;
mod options;
mod settings;
mod showing;
mod survey;

use bevy::prelude::*;
use bevy_canopy_bridge::BridgePlugin;
use bevy_canopy_core::CanopySystems;
pub use canopy_bake::{Baked, FORMAT_VERSION, MANIFEST, StoreError, cube};
pub use glass::TwoLayerGlass;
pub use options::{Axis, Choice, OnAxis, Options};
pub use settings::{Bake, BakeSource, BakeStatus, BakedLight, HoldBakes, Unbaked};

/// Bakes every [`Bake`], shows every [`BakedLight`], and applies [`Options`] and [`TwoLayerGlass`].
pub struct BakePlugin;

impl Plugin for BakePlugin {
    fn build(&self, app: &mut App) {
        BridgePlugin::ensure(app);
        let systems = (
            options::apply_options,
            glass::layer_glass,
            showing::follow_sources,
            fitting::fit_bakes,
            showing::mix_light,
            lights::mute_lights,
        );
        app.add_systems(PostUpdate, systems.chain().in_set(CanopySystems::Relight)).add_plugins((
            baking::plugin,
            dress::plugin,
            glass::plugin,
            lights::plugin,
        ));
    }

    fn finish(&self, app: &mut App) {
        modest::finish(app);
    }
}
