//! Rain, snow and other ambient particles for Bevy, on one budget.
//!
//! Every [`Ambient`] effect, and every [`AmbientRequest`] of a game's own, draws on one pool. An
//! effect that cannot have its minimum switches off, and its [`Grant`] says why. It never thins out.

mod budget;
mod effect;
mod settings;

use bevy::prelude::*;
use bevy_canopy_core::{CanopySystems, CorePlugin, ensure_asset};
pub use budget::{AmbientBudget, AmbientUsage, Grant};
pub use canopy_ambient::{
    Facing, Follow, Particles, Stamp,
    budget::{Off, Tier},
};
pub use settings::{Ambient, AmbientRequest, Look};

/// Shares out the ambient budget, and plays every [`Ambient`] effect.
pub struct AmbientPlugin;

impl Plugin for AmbientPlugin {
    fn build(&self, app: &mut App) {
        CorePlugin::ensure(app);
        app.init_resource::<AmbientBudget>()
            .init_resource::<AmbientUsage>()
            .add_systems(
                PostUpdate,
                (budget::share_pool, effect::prepare, effect::play).chain().in_set(CanopySystems::Ambient),
            )
            .add_observer(effect::release);
    }

    fn finish(&self, app: &mut App) {
        ensure_asset::<Mesh>(app);
        ensure_asset::<Image>(app);
        ensure_asset::<StandardMaterial>(app);
    }
}
