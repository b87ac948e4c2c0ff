//! Boxes of gas, their sources, and the presets.

use bevy::prelude::*;
use bevy_canopy_core::VolumeStyle;
use canopy_fluid::{Air, Faces};
use canopy_math::collider::Shape;

/// A box of gas. It stands on its entity's origin, and turns and scales with it. When it moves, the
/// gas stays behind in the world.
#[derive(Component, Reflect, Clone, Copy, Debug, PartialEq)]
#[reflect(Component, Default)]
#[require(Transform, Visibility, VolumeStyle)]
pub struct Fluid {
    /// Its length along each axis, in metres. A change empties it.
    #[reflect(@0.01..=10_000.0)]
    pub size: Vec3,
    /// Cells along its longest edge. It changes the detail and the cost, and not the behaviour. A
    /// change empties it.
    #[reflect(@8..=256)]
    pub resolution: u32,
    /// The faces that gas can cross.
    pub open: Faces,
    /// How the gas behaves.
    pub air: Air,
    /// Seconds that have already passed when it appears.
    #[reflect(@0.0..=30.0)]
    pub prewarm: f32,
    /// In the rasteriser, a point light follows the fire and flickers with it.
    pub firelight: bool,
}

impl Default for Fluid {
    fn default() -> Self {
        Self {
            size: Vec3::new(2.0, 3.0, 2.0),
            resolution: 48,
            open: default(),
            air: default(),
            prewarm: 0.0,
            firelight: true,
        }
    }
}

/// Fills its shape with smoke, heat or fuel, in every [`Fluid`] that it touches. If it appears
/// outside all of them, it gets a default one of its own.
#[derive(Component, Reflect, Clone, Copy, Debug, PartialEq)]
#[reflect(Component, Default)]
#[require(Transform)]
pub struct Emitter {
    /// Turns it on. A burst starts again each time.
    pub enabled: bool,
    /// Its form. `Mesh` is the entity's own [`Mesh3d`].
    pub shape: Shape,
    /// The light that its smoke takes per metre, in 1/m. Mist is about 1, and thick smoke 30.
    #[reflect(@0.0..=1000.0)]
    pub smoke: f32,
    /// Its temperature above still air, in kelvin.
    #[reflect(@0.0..=5000.0)]
    pub heat: f32,
    /// 1 is a full flame, and 0 is none.
    #[reflect(@0.0..=10.0)]
    pub fuel: f32,
    /// The colour of its smoke and soot.
    pub colour: Color,
    /// The way that it blows, in its own space.
    pub direction: Vec3,
    /// How fast it blows, in m/s.
    #[reflect(@0.0..=100.0)]
    pub speed: f32,
    /// Random speed on top of that, in m/s.
    #[reflect(@0.0..=100.0)]
    pub turbulence: f32,
    /// When it emits.
    pub timing: Timing,
}

impl Default for Emitter {
    fn default() -> Self {
        Self {
            enabled: true,
            shape: Shape::Sphere { radius: 0.2 },
            smoke: 15.0,
            heat: 120.0,
            fuel: 0.0,
            colour: Color::srgb_u8(225, 225, 228),
            direction: Vec3::Y,
            speed: 0.6,
            turbulence: 0.5,
            timing: Timing::Steady,
        }
    }
}

/// When an [`Emitter`] emits.
#[derive(Reflect, Clone, Copy, Debug, Default, PartialEq)]
#[reflect(Default)]
pub enum Timing {
    /// All the time.
    #[default]
    Steady,
    /// For a while from when it appears or is enabled, and for at least one step.
    Burst {
        /// How long, in seconds.
        #[reflect(@0.0..=3600.0)]
        duration: f32,
        /// The time from one burst to the next, in seconds. `None` bursts once.
        #[reflect(@0.01..=3600.0)]
        every: Option<f32>,
    },
}

impl Timing {
    /// Whether it emits in the step of `secs` that starts at this age.
    pub(crate) fn is_on(self, age: f64, secs: f32) -> bool {
        match self {
            Self::Steady => true,
            Self::Burst { duration, every } => {
                every.map_or(age, |every| age % f64::from(every)) < f64::from(duration.max(secs))
            }
        }
    }
}

/// A box with a source at the middle of its floor: `commands.spawn(FluidPreset::campfire())`.
#[derive(Bundle, Reflect, Clone, Copy, Debug, Default, PartialEq)]
#[reflect(Default)]
pub struct FluidPreset {
    /// The box.
    pub fluid: Fluid,
    /// The source.
    pub emitter: Emitter,
}

bevy_canopy_core::presets! {
    FluidPreset:
    /// A column of grey smoke.
    smoke,
    /// Flames a metre high.
    campfire,
    /// A small, quick flame.
    torch,
    /// A white jet.
    steam,
    /// One fireball.
    explosion,
}
