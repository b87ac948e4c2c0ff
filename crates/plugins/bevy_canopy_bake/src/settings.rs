//! What a user asks of the baker, and what it answers.

use std::{path::PathBuf, sync::Arc};

use bevy::prelude::*;
use canopy_bake::Baked;

/// Bakes the scene in the background, once its assets have loaded. Removing it cancels that.
///
/// The scene is every still mesh and light on this entity's render layers, under the sky and the
/// exposure of a 3D camera there. When the bake is done, a [`BakedLight`] takes this one's place.
#[derive(Component, Reflect, Clone, Debug, PartialEq)]
#[reflect(Component, Default)]
#[require(BakeStatus)]
pub struct Bake {
    /// Texels a metre. `None` shares half a million texels among the surfaces.
    #[reflect(@0.01..=10_000.0)]
    pub density: Option<f32>,
    /// Paths for each texel.
    #[reflect(@2..=1_000_000)]
    pub samples: u32,
    /// Scattering events in a path: 1 is direct light alone.
    #[reflect(@1..=64)]
    pub bounces: u32,
    /// Chooses the random numbers.
    pub seed: u32,
    /// Filters noise, and stitches seams.
    pub denoise: bool,
    /// Where the reflection probe stands. `None` is the middle of the camera's room.
    #[reflect(@-1e7..=1e7)]
    pub probe: Option<Vec3>,
    /// Shows the light while it is still noisy.
    pub preview: bool,
    /// A folder to save it in. A relative path starts where the `assets` folder lies.
    pub folder: Option<String>,
}

impl Default for Bake {
    fn default() -> Self {
        Self {
            density: None,
            samples: 64,
            bounces: 8,
            seed: 0,
            denoise: true,
            probe: None,
            preview: true,
            folder: None,
        }
    }
}

impl Bake {
    /// A bake that is also saved in a folder.
    pub fn into_folder(folder: impl Into<String>) -> Self {
        Self { folder: Some(folder.into()), ..default() }
    }
}

/// Lights the scene with a bake, on this entity's render layers. Removing it restores live light.
#[derive(Component, Clone, Debug, PartialEq)]
#[require(BakeStatus)]
pub struct BakedLight {
    /// Where the bake is.
    pub source: BakeSource,
    /// Leaves the direct light of suns and lamps to Bevy, so that moving things cast shadows.
    pub live_direct: bool,
}

impl BakedLight {
    /// The bake in a folder. A relative path starts where the `assets` folder lies.
    pub fn load(folder: impl Into<PathBuf>) -> Self {
        Self { source: BakeSource::Folder(folder.into()), live_direct: false }
    }
}

/// Where a [`BakedLight`]'s bake is.
#[derive(Clone, Debug)]
pub enum BakeSource {
    /// In the files of a folder.
    Folder(PathBuf),
    /// At hand.
    Memory(Arc<Baked>),
}

/// Two bakes in memory are equal if they are one.
impl PartialEq for BakeSource {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Folder(own), Self::Folder(other)) => own == other,
            (Self::Memory(own), Self::Memory(other)) => Arc::ptr_eq(own, other),
            _ => false,
        }
    }
}

/// How a [`Bake`] or a [`BakedLight`] stands.
#[derive(Component, Clone, Debug, Default, PartialEq)]
pub enum BakeStatus {
    /// It waits for files or for the scene, or there is no bake.
    #[default]
    Waiting,
    /// This share of the bake is done.
    Baking(f32),
    /// It lights the scene.
    Ready,
    /// The scene has changed in this way since the bake. What still fits keeps its baked light.
    Stale(String),
    /// It could not be made or read, for this reason.
    Failed(String),
}

/// Keeps a mesh or a light, and all below it, out of every bake. Put it on whatever moves: that
/// keeps live light, with bounced light from the bake. Skins, morphs and cloth need none.
#[derive(Component, Reflect, Clone, Copy, Debug, Default, PartialEq)]
#[reflect(Component, Default)]
pub struct Unbaked;

/// No bake starts while any entity has this. It is for a scene that is still being put together.
#[derive(Component, Clone, Copy, Debug, Default, PartialEq)]
pub struct HoldBakes;
