//! Everything that a scene file can say.

use std::collections::BTreeMap;

use bevy::{camera::Exposure, prelude::*};
use bevy_canopy_ambient::AmbientBudget;
use bevy_canopy_bake::{Bake, Options};
use bevy_canopy_core::Wind;
use bevy_canopy_temporal::{Denoise, History};
use bevy_canopy_trace::{Finish, PathTraced, Sizing, TraceMode};

use crate::{Object, SceneAge, SceneStatus, Sky, Sun};

/// The version of the file format that this release writes, and the newest that it reads.
pub const FORMAT_VERSION: u32 = 1;

/// A whole scene. Its entities are children of the one that holds it.
#[derive(Component, Reflect, Clone, Debug, PartialEq)]
#[reflect(Component, Default)]
#[require(Transform, Visibility, SceneAge, SceneStatus)]
pub struct SceneSettings {
    /// The version of the file format.
    pub version: u32,
    /// A built-in scene, or another file, that this one starts from.
    pub extends: Option<String>,
    /// The time of the scene's still picture, in seconds: what `canopy render` shows by default.
    #[reflect(@0.0..=60.0)]
    pub poster: f32,
    /// The size of the image, and the detail of gas and cloth.
    pub quality: Quality,
    /// The point of view. `None` adds no camera and no sky, for a scene inside a game.
    pub camera: Option<View>,
    /// Other points of view, by name.
    pub views: BTreeMap<String, View>,
    /// What surrounds the scene.
    pub sky: Sky,
    /// The sun.
    pub sun: Option<Sun>,
    /// The wind.
    pub wind: Breeze,
    /// The things in it, by name.
    pub objects: BTreeMap<String, Object>,
    /// The path tracer.
    pub trace: Tracing,
    /// Averaging over time.
    pub history: History,
    /// Averaging over each surface.
    pub denoise: Denoise,
    /// Tone mapping and looks.
    pub finish: Finish,
    /// Motion blur and trails.
    pub ghosts: GhostSwitch,
    /// The pool that rain, snow and other particles share.
    pub ambient: AmbientBudget,
    /// The materials that may change, by the name of each axis.
    pub options: Options,
    /// How its light is baked.
    pub bake: Bake,
    /// The folder of a bake that lights it in the rasteriser, by its path from the scene's file.
    pub baked: Option<String>,
}

impl Default for SceneSettings {
    fn default() -> Self {
        Self {
            version: FORMAT_VERSION,
            extends: None,
            poster: 0.0,
            quality: default(),
            camera: Some(default()),
            views: default(),
            sky: default(),
            sun: None,
            wind: default(),
            objects: default(),
            trace: default(),
            history: default(),
            denoise: default(),
            finish: default(),
            ghosts: default(),
            // Quality is the user's choice, so a slow traced picture sheds no weather.
            ambient: AmbientBudget { target_fps: None, ..default() },
            options: default(),
            bake: default(),
            baked: None,
        }
    }
}

/// How much work a frame gets. Nothing lowers it unless `adaptive` is set.
#[derive(Reflect, Clone, Copy, Debug, PartialEq)]
#[reflect(Default)]
pub struct Quality {
    /// The live image, in pixels. In a window it keeps this many pixels, in the window's proportions.
    #[reflect(@1..=8192)]
    pub size: UVec2,
    /// Changes the image's width to hold about 30 frames a second.
    pub adaptive: bool,
    /// Steps of a march across a box of gas.
    #[reflect(@8..=64)]
    pub steps: u32,
    /// Draws gas as voxel splats, with this many cells on the longest edge.
    #[reflect(@8..=40)]
    pub voxels: Option<u32>,
    /// Particles across a cloth that states no count of its own.
    #[reflect(@9..=81)]
    pub columns: u32,
    /// Worker threads asked for. The machine's own count caps it.
    #[reflect(@1..=1024)]
    pub threads: u32,
}

impl Default for Quality {
    fn default() -> Self {
        Self { size: UVec2::new(448, 336), adaptive: false, steps: 32, voxels: None, columns: 45, threads: 16 }
    }
}

bevy_canopy_core::presets! {
    Quality:
    /// The default.
    rich,
    /// Half the pixels.
    balanced,
    /// Adapts the image's size to the machine.
    smooth,
    /// Draws gas as ellipsoids.
    voxel,
}

/// A scene's camera.
#[derive(Reflect, Clone, Copy, Debug, PartialEq)]
#[reflect(Default)]
pub struct View {
    /// Where it is, in metres. `None` takes a model's first camera, or else frames the whole scene.
    #[reflect(@-1e7..=1e7)]
    pub eye: Option<Vec3>,
    /// The point that it looks at, in metres.
    #[reflect(@-1e7..=1e7)]
    pub target: Vec3,
    /// Its vertical field of view, in degrees.
    #[reflect(@1.0..=170.0)]
    pub fov: f32,
    /// Its exposure, in EV100. One more halves the light.
    #[reflect(@-10.0..=24.0)]
    pub exposure: f32,
    /// The f-number of a lens that is focused on the target. `None` is sharp everywhere.
    #[reflect(@0.01..=64.0)]
    pub f_stop: Option<f32>,
    /// Its speed around the vertical through the target, in degrees a second.
    #[reflect(@-3600.0..=3600.0)]
    pub orbit: f32,
}

impl Default for View {
    fn default() -> Self {
        Self { eye: None, target: Vec3::ZERO, fov: 40.0, exposure: Exposure::default().ev100, f_stop: None, orbit: 0.0 }
    }
}

/// A level wind.
#[derive(Reflect, Clone, Copy, Debug, PartialEq)]
#[reflect(Default)]
pub struct Breeze {
    /// Mean speed, in m/s. A breeze is about 3, a gale 20.
    #[reflect(@0.0..=100.0)]
    pub speed: f32,
    /// The way that it blows, in degrees: 0 is along -z, and 90 along +x.
    #[reflect(@-360.0..=360.0)]
    pub bearing: f32,
    /// How far the speed strays from its mean, as a share of it.
    #[reflect(@0.0..=2.0)]
    pub gusts: f32,
    /// Time from one large gust to the next, in seconds.
    #[reflect(@0.1..=600.0)]
    pub gust_period: f32,
}

impl Default for Breeze {
    fn default() -> Self {
        let Wind { gusts, gust_period, .. } = default();
        Self { speed: 0.0, bearing: 90.0, gusts, gust_period }
    }
}

/// How a scene is traced.
#[derive(Reflect, Clone, Copy, Debug, PartialEq)]
#[reflect(Default)]
pub struct Tracing {
    /// Without it, Bevy's rasteriser draws the scene.
    pub enabled: bool,
    /// When to trace live frames, and when to converge.
    pub mode: TraceMode,
    /// How the image follows the window's size.
    pub sizing: Sizing,
    /// Scattering events in a live path.
    #[reflect(@0..=64)]
    pub live_bounces: u32,
    /// Scattering events in a path of a converging image.
    #[reflect(@0..=64)]
    pub bounces: u32,
    /// Paths per pixel at which an image has converged.
    #[reflect(@1..=1_000_000)]
    pub samples: u32,
    /// Chooses the random numbers.
    pub seed: u32,
}

impl Default for Tracing {
    fn default() -> Self {
        let PathTraced { mode, sizing, live_bounces, bounces, samples, seed, .. } = default();
        Self { enabled: true, mode, sizing, live_bounces, bounces, samples, seed }
    }
}

/// One switch for the ghosts of every object.
#[derive(Reflect, Clone, Copy, Debug, PartialEq)]
#[reflect(Default)]
pub struct GhostSwitch {
    /// Whether objects show the ghosts that they ask for.
    pub enabled: bool,
}

impl Default for GhostSwitch {
    fn default() -> Self {
        Self { enabled: true }
    }
}
