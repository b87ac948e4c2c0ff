//! Effects, requests and presets.

use bevy::prelude::*;
use canopy_ambient::{
    Particles, Stamp,
    budget::{Tier, weight},
};

use crate::Grant;

/// A field of particles around the camera, in one draw. The default is motes.
#[derive(Component, Reflect, Clone, Copy, Debug, PartialEq)]
#[reflect(Component, Default)]
#[require(Transform, Visibility, Grant)]
pub struct Ambient {
    /// A disabled effect holds nothing of the pool.
    pub enabled: bool,
    /// The count at which it looks its best.
    #[reflect(@0..=1_000_000)]
    pub desired: u32,
    /// The count below which it no longer looks like itself, and switches off.
    #[reflect(@0..=1_000_000)]
    pub min: u32,
    /// Higher priorities get their minimum first.
    pub priority: i32,
    /// The lowest tier on which it runs.
    pub tier: Tier,
    /// Units of the pool for each particle. `None` works it out from their size.
    #[reflect(@0.0..=1000.0)]
    pub weight: Option<f32>,
    /// How they live and move.
    pub particles: Particles,
    /// How they look.
    pub look: Look,
}

impl Default for Ambient {
    fn default() -> Self {
        Self {
            enabled: true,
            desired: 700,
            min: 80,
            priority: 0,
            tier: Tier::Low,
            weight: None,
            particles: default(),
            look: default(),
        }
    }
}

impl Ambient {
    /// What it asks of the pool.
    pub fn request(&self) -> AmbientRequest {
        let Self { enabled, desired, min, priority, tier, .. } = *self;
        let modelled = || weight(self.particles.size.element_sum() / 2.0, self.look.additive);
        AmbientRequest { enabled, desired, min, priority, tier, weight: self.weight.unwrap_or_else(modelled) }
    }
}

bevy_canopy_core::presets! {
    Ambient:
    /// Fast, pale streaks.
    rain,
    /// Soft flakes.
    snow,
    /// Specks that catch the light.
    motes,
    /// Brown wisps.
    dust,
    /// Rising bubbles.
    bubbles,
    /// Tumbling autumn leaves.
    leaves,
    /// Sparks from the effect's own entity.
    embers,
}

/// How an effect's particles look.
#[derive(Reflect, Clone, Copy, Debug, PartialEq)]
#[reflect(Default, Clone)]
pub struct Look {
    /// The picture on each.
    pub stamp: Stamp,
    /// Each takes a colour and an opacity between these two.
    pub colours: [Color; 2],
    /// Whether they add their light to what is behind, rather than hide it.
    pub additive: bool,
    /// Above 0 they shine by themselves, this many times their colour, and are not lit.
    #[reflect(@0.0..=1000.0)]
    pub glow: f32,
}

impl Default for Look {
    fn default() -> Self {
        Self { stamp: Stamp::Glint, colours: [Color::WHITE; 2], additive: false, glow: 0.0 }
    }
}

/// Asks the pool for an effect of the game's own, such as decals or GPU particles. The answer is the
/// entity's [`Grant`].
#[derive(Component, Reflect, Clone, Copy, Debug, PartialEq)]
#[reflect(Component, Default)]
#[require(Grant)]
pub struct AmbientRequest {
    /// A disabled request holds nothing.
    pub enabled: bool,
    /// The count at which it looks its best.
    pub desired: u32,
    /// The count below which it should switch off.
    pub min: u32,
    /// Higher priorities get their minimum first.
    pub priority: i32,
    /// The lowest tier on which it runs.
    pub tier: Tier,
    /// Units of the pool for each item. A particle 0.15 m across is 1.
    #[reflect(@0.0..=1000.0)]
    pub weight: f32,
}

impl Default for AmbientRequest {
    fn default() -> Self {
        Self { enabled: true, desired: 100, min: 1, priority: 0, tier: Tier::Low, weight: 1.0 }
    }
}
