//! Meshes that are drawn over a traced picture, and not traced.

use bevy::prelude::*;

use crate::Untraced;

/// Draws a mesh with a `StandardMaterial` over the traced picture, hidden by whatever is in front
/// of it. It has no noise, casts no shadow, shows in no mirror, and never enters surface history.
#[derive(Component, Reflect, Clone, Copy, Debug, Default, PartialEq)]
#[reflect(Component, Default)]
#[require(Untraced)]
pub struct Foreground {
    /// An entity that, with its descendants, shows over this one even from behind it.
    #[entities]
    pub beneath: Option<Entity>,
    /// Among meshes beneath the same entity, higher layers are drawn over lower ones.
    pub layer: i32,
}

/// The height in pixels of a camera's picture, where that is not the height of its viewport. The
/// tracer keeps it up to date, so that particles can stay at least a pixel wide.
#[derive(Component, Reflect, Clone, Copy, Debug, PartialEq, Eq)]
#[reflect(Component)]
pub struct PictureHeight(pub u32);
