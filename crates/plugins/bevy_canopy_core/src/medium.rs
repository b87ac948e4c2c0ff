//! Gas, as the fluid publishes it to the other plugins and to game code.

use std::sync::Arc;

use bevy::prelude::*;
use canopy_math::medium::Gas;

/// The latest state of a box of gas. Each step replaces it, and never edits one that is shared.
#[derive(Component, Clone, Debug, Deref)]
#[require(VolumeStyle)]
pub struct Medium(pub Arc<Gas>);

/// How a [`Medium`] is drawn. It never changes the gas.
#[derive(Component, Reflect, Clone, Copy, Debug, PartialEq)]
#[reflect(Component, Default)]
pub struct VolumeStyle {
    /// Steps of a march across the box.
    #[reflect(@8..=64)]
    pub steps: u32,
    /// Henyey-Greenstein asymmetry: 0 scatters evenly, and more scatters forwards.
    #[reflect(@-0.95..=0.95)]
    pub anisotropy: f32,
    /// Makes the tracer draw voxel splats, with this many cells on the box's longest edge.
    #[reflect(@8..=40)]
    pub voxels: Option<u32>,
}

impl Default for VolumeStyle {
    fn default() -> Self {
        Self { steps: 32, anisotropy: 0.4, voxels: None }
    }
}
