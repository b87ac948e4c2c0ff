//! How one effect's particles live and move.

use glam::{Vec2, Vec3};

/// How one effect's particles live and move. A pair is a range, from which each particle draws.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect), reflect(Default))]
pub struct Particles {
    /// Height of a particle, in metres.
    #[cfg_attr(feature = "reflect", reflect(@0.001..=20.0))]
    pub size: Vec2,
    /// Width over height.
    #[cfg_attr(feature = "reflect", reflect(@0.01..=10.0))]
    pub aspect: f32,
    /// Time from birth to death, in seconds.
    #[cfg_attr(feature = "reflect", reflect(@0.1..=600.0))]
    pub life: Vec2,
    /// What the box in which they are born stays with.
    pub follow: Follow,
    /// The size of that box along the world's axes, in metres.
    #[cfg_attr(feature = "reflect", reflect(@0.01..=500.0))]
    pub region: Vec3,
    /// Speed of descent in still air, in m/s. Negative speeds rise.
    #[cfg_attr(feature = "reflect", reflect(@-50.0..=50.0))]
    pub fall: Vec2,
    /// Time to take up the speed of the air, in seconds. Heavy things take longer.
    #[cfg_attr(feature = "reflect", reflect(@0.01..=10.0))]
    pub inertia: f32,
    /// How much of the speed of wind and gas they take up.
    #[cfg_attr(feature = "reflect", reflect(@0.0..=2.0))]
    pub ride: f32,
    /// Speed of each particle's own wandering, in m/s.
    #[cfg_attr(feature = "reflect", reflect(@0.0..=20.0))]
    pub sway: f32,
    /// Swings of that wandering in a second.
    #[cfg_attr(feature = "reflect", reflect(@0.0..=10.0))]
    pub sway_rate: f32,
    /// Which way they face.
    pub facing: Facing,
    /// Turns in a second of a particle that tumbles, and flickers in a second of one that twinkles.
    #[cfg_attr(feature = "reflect", reflect(@0.0..=20.0))]
    pub spin: f32,
    /// The share of its opacity that comes and goes.
    #[cfg_attr(feature = "reflect", reflect(@0.0..=1.0))]
    pub twinkle: f32,
    /// Stretches a particle that faces the camera over this much of its path, in seconds.
    #[cfg_attr(feature = "reflect", reflect(@0.0..=0.5))]
    pub streak: f32,
    /// Whether colliders and cloth keep them out of the space beneath.
    pub sheltered: bool,
    /// No particle is born or seen nearer to the camera than this, in metres.
    #[cfg_attr(feature = "reflect", reflect(@0.0..=50.0))]
    pub clearance: f32,
}

#[cfg(feature = "reflect")]
use bevy_reflect::std_traits::ReflectDefault;

impl Default for Particles {
    fn default() -> Self {
        Self {
            size: Vec2::new(0.02, 0.07),
            aspect: 1.0,
            life: Vec2::new(6.0, 11.0),
            follow: Follow::Camera,
            region: Vec3::new(9.0, 5.0, 9.0),
            fall: Vec2::new(-0.03, 0.05),
            inertia: 0.3,
            ride: 1.0,
            sway: 0.08,
            sway_rate: 0.15,
            facing: Facing::Camera,
            spin: 0.5,
            twinkle: 0.0,
            streak: 0.0,
            sheltered: false,
            clearance: 0.6,
        }
    }
}

/// What the box in which particles are born stays with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect), reflect(Default))]
pub enum Follow {
    /// It lies ahead of the camera. A particle that leaves by one face comes back by the opposite one.
    #[default]
    Camera,
    /// It lies around the effect's own entity, and particles are free to leave it.
    Entity,
}

/// Which way particles face.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect), reflect(Default))]
pub enum Facing {
    /// Towards the camera.
    #[default]
    Camera,
    /// Each turns over and over, as a leaf does.
    Tumble,
}
