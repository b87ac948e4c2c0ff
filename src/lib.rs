#![doc = include_str!("../README.md")]

#[cfg(feature = "scene")]
pub mod comparison;
#[cfg(feature = "scene")]
pub mod offline;

use bevy::{app::PluginGroupBuilder, prelude::*};
#[cfg(feature = "ambient")]
pub use bevy_canopy_ambient as ambient;
#[cfg(feature = "bake")]
pub use bevy_canopy_bake as bake;
#[cfg(feature = "cloth")]
pub use bevy_canopy_cloth as cloth;
pub use bevy_canopy_core as shared;
#[cfg(feature = "fluid")]
pub use bevy_canopy_fluid as fluid;
#[cfg(feature = "ghosts")]
pub use bevy_canopy_ghosts as ghosts;
#[cfg(feature = "scene")]
pub use bevy_canopy_scene as scene;
#[cfg(feature = "studio")]
pub use bevy_canopy_studio as studio;
#[cfg(feature = "temporal")]
pub use bevy_canopy_temporal as temporal;
#[cfg(feature = "trace")]
pub use bevy_canopy_trace as trace;

/// What most games need. The rest of each plugin is in its own module.
pub mod prelude {
    pub use crate::CanopyPlugins;
    #[cfg(feature = "ambient")]
    pub use crate::ambient::{Ambient, AmbientBudget, AmbientPlugin, AmbientRequest, Grant};
    #[cfg(feature = "bake")]
    pub use crate::bake::{Bake, BakePlugin, BakeStatus, BakedLight, Options, TwoLayerGlass, Unbaked};
    #[cfg(feature = "cloth")]
    pub use crate::cloth::{Cloth, ClothLayout, ClothPlugin, Fabric, FabricPreset, LayoutKind, ResetCloth};
    #[cfg(feature = "fluid")]
    pub use crate::fluid::{Emitter, Fluid, FluidPlugin, FluidPreset, Gases, ResetFluid};
    #[cfg(feature = "ghosts")]
    pub use crate::ghosts::{GhostKind, GhostPlugin, Ghosts};
    #[cfg(feature = "scene")]
    pub use crate::scene::CanopyScene;
    pub use crate::shared::{Clock, Collider, Shape, VolumeStyle, Wind};
    #[cfg(feature = "temporal")]
    pub use crate::temporal::{Temporal, TemporalPlugin};
    #[cfg(feature = "trace")]
    pub use crate::trace::{Converged, Finish, FrameTraced, PathTracePlugin, PathTraced, TraceMode, TracedImage};
}

#[cfg(feature = "scene")]
macro_rules! scenes {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../assets/scenes/", $name, ".canopy.ron")))),*] };
}

/// The built-in scenes, by name, as RON. The first is the default.
#[cfg(feature = "scene")]
pub const SCENES: &[(&str, &str)] =
    scenes!["canopy", "fire", "dense", "flag", "ring", "oil", "low-sun", "ghosts", "weather", "showroom"];

/// Every plugin whose feature is on. None costs anything until its component appears.
pub struct CanopyPlugins;

impl PluginGroup for CanopyPlugins {
    fn build(self) -> PluginGroupBuilder {
        let group = PluginGroupBuilder::start::<Self>();
        #[cfg(feature = "fluid")]
        let group = group.add(fluid::FluidPlugin);
        #[cfg(feature = "cloth")]
        let group = group.add(cloth::ClothPlugin);
        #[cfg(feature = "trace")]
        let group = group.add(trace::PathTracePlugin);
        #[cfg(feature = "temporal")]
        let group = group.add(temporal::TemporalPlugin);
        #[cfg(feature = "ghosts")]
        let group = group.add(ghosts::GhostPlugin);
        #[cfg(feature = "ambient")]
        let group = group.add(ambient::AmbientPlugin);
        #[cfg(feature = "bake")]
        let group = group.add(bake::BakePlugin);
        #[cfg(feature = "scene")]
        let group = group.add(scene::ScenePlugin { built_in: SCENES });
        group
    }
}

/// Compiles the manual's samples.
#[cfg(doctest)]
#[doc = include_str!("../docs/ambient.md")]
#[doc = include_str!("../docs/baking.md")]
#[doc = include_str!("../docs/cloth.md")]
#[doc = include_str!("../docs/fluid.md")]
#[doc = include_str!("../docs/ghosts.md")]
#[doc = include_str!("../docs/reconstruction.md")]
#[doc = include_str!("../docs/tracing.md")]
struct Manual;
