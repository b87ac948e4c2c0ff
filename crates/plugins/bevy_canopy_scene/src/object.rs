//! The things in a scene.

mod figure;
mod lamp;
mod motion;
mod surface;

use bevy::prelude::*;
use bevy_canopy_ambient::Ambient;
use bevy_canopy_cloth::{Cloth, ClothLayout, LayoutKind};
use bevy_canopy_fluid::{Emitter, Fluid};
use bevy_canopy_ghosts::Ghosts;

pub use self::{
    figure::{Figure, Repeat},
    lamp::{Lamp, LampKind},
    motion::{Motion, SceneAge},
    surface::{Pattern, PatternKind, Surface},
};
pub(crate) use self::{
    lamp::Lights,
    motion::{Moving, age_scenes, move_objects},
};

/// One thing in a scene. It has whichever parts are given.
#[derive(Reflect, Clone, Debug, PartialEq)]
#[reflect(Default)]
pub struct Object {
    /// Whether it is there at all.
    pub enabled: bool,
    /// The name of an object that carries it.
    pub parent: Option<String>,
    /// Its place, in metres.
    #[reflect(@-1e7..=1e7)]
    pub at: Vec3,
    /// Its pitch, yaw and roll, in degrees about x, y and z.
    #[reflect(@-360.0..=360.0)]
    pub turn: Vec3,
    /// Multiplies its size.
    #[reflect(@0.0001..=10_000.0)]
    pub scale: f32,
    /// Moves it about its place.
    pub motion: Option<Motion>,
    /// Its mesh.
    pub figure: Option<Figure>,
    /// Copies of that mesh.
    pub repeat: Repeat,
    /// A rectangle of cloth, in place of a figure.
    pub hanging: Option<Hanging>,
    /// What its mesh is made of.
    pub surface: Surface,
    /// A glTF file, by its path from the scene's file.
    pub model: Option<String>,
    /// The number of the model's animation that plays.
    pub animation: Option<u32>,
    /// Whether its figure is a solid to gas, cloth and rain.
    pub solid: bool,
    /// Whether a bake holds it. One with `motion` never is.
    pub baked: bool,
    /// Makes its figure cloth, or sets up its hanging.
    pub cloth: Option<Cloth>,
    /// A light.
    pub lamp: Option<Lamp>,
    /// A box of gas.
    pub fluid: Option<Fluid>,
    /// How strongly that gas scatters forwards, from -0.95 to 0.95.
    #[reflect(@-0.95..=0.95)]
    pub anisotropy: f32,
    /// A source of smoke or fire.
    pub emitter: Option<Emitter>,
    /// Motion blur, or a trail.
    pub ghosts: Option<Ghosts>,
    /// Rain, snow or other particles.
    pub ambient: Option<Ambient>,
}

impl Default for Object {
    fn default() -> Self {
        Self {
            enabled: true,
            parent: None,
            at: Vec3::ZERO,
            turn: Vec3::ZERO,
            scale: 1.0,
            motion: None,
            figure: None,
            repeat: default(),
            hanging: None,
            surface: default(),
            model: None,
            animation: Some(0),
            solid: false,
            baked: true,
            cloth: None,
            lamp: None,
            fluid: None,
            anisotropy: 0.4,
            emitter: None,
            ghosts: None,
            ambient: None,
        }
    }
}

impl Object {
    /// Where it rests.
    pub fn transform(&self) -> Transform {
        let turn = self.turn.map(f32::to_radians);
        Transform {
            translation: self.at,
            rotation: Quat::from_euler(EulerRot::YXZ, turn.y, turn.x, turn.z),
            scale: Vec3::splat(self.scale),
        }
    }
}

/// A rectangle of cloth with its pins.
#[derive(Reflect, Clone, Copy, Debug, PartialEq)]
#[reflect(Default)]
pub struct Hanging {
    /// How it is hung.
    pub kind: LayoutKind,
    /// Its width and its other side, in metres.
    #[reflect(@0.01..=1000.0)]
    pub size: Vec2,
    /// How far a canopy's corners are drawn in, as a share of its size.
    #[reflect(@0.0..=0.3)]
    pub slack: f32,
    /// Particles across its width. `None` is the quality's.
    #[reflect(@9..=81)]
    pub columns: Option<u32>,
}

impl Default for Hanging {
    fn default() -> Self {
        let ClothLayout { kind, size, slack, .. } = default();
        Self { kind, size, slack, columns: None }
    }
}
