//! Smoke and fire for Bevy.
//!
//! A [`Fluid`] is a box of gas, and an [`Emitter`] fills part of it. Colliders, cloth and wind act on
//! the gas. It shows in Bevy's rasteriser, and in the path tracer.

mod draw;
mod probe;
mod settings;
mod simulate;

use bevy::prelude::*;
use bevy_canopy_core::{CorePlugin, ensure_asset};
pub use canopy_fluid::{Air, Faces, Fire};
pub use probe::Gases;
pub use settings::{Emitter, Fluid, FluidPreset, Timing};
pub use simulate::ResetFluid;

/// Simulates and draws every [`Fluid`].
pub struct FluidPlugin;

impl Plugin for FluidPlugin {
    fn build(&self, app: &mut App) {
        CorePlugin::ensure(app);
        app.add_plugins((simulate::plugin, draw::plugin));
        draw::register(app);
    }

    fn finish(&self, app: &mut App) {
        ensure_asset::<Mesh>(app);
        draw::register(app);
    }
}
