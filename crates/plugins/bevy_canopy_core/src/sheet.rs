//! Cloth, as it is published to the other plugins and to game code.

use bevy::prelude::*;
use canopy_math::sheet::Surface;

/// The latest state of a thin, moving surface. Each cloth has one, rewritten after each step.
#[derive(Component, Clone, Debug, Default)]
pub struct Sheet {
    /// Its vertices and triangles, in the world.
    pub surface: Surface,
    /// Whether it is a solid wall to smoke and fire.
    pub seals: bool,
}
