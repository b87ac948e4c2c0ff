//! The flags of `canopy render`, and the settings that they come to.

use std::{ops::RangeInclusive, path::PathBuf};

use bevy::prelude::*;
use bevy_canopy::scene::{Library, SceneError, SceneSettings};
use bevy_canopy::shared::unknown_name;
use clap::value_parser;

const MOST_PIXELS: u32 = 8192 * 4320;
const LAST_FRAME: u32 = 1_000_000;

#[derive(clap::Args)]
pub struct Arguments {
    /// A built-in name, a .canopy.ron file, or a glTF file
    scene: String,
    /// A .png for the finished picture, or an .exr for linear RGB. #### takes the frame's number
    #[arg(short, long, value_name = "OUT", required_unless_present = "stats")]
    pub output: Option<PathBuf>,
    /// Width and height, in pixels [default: the quality's]
    #[arg(long, value_name = "WxH", value_parser = size)]
    size: Option<UVec2>,
    /// Paths per pixel [default: 512]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1_000_000))]
    spp: Option<u32>,
    /// Scattering events: 0 shows emitters only, 1 adds direct light [default: 8]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(0..=64))]
    bounces: Option<u32>,
    /// Chooses the random numbers
    #[arg(long, value_name = "N")]
    seed: Option<u32>,
    /// Worker threads. The picture does not depend on them [default: every core]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1024))]
    threads: Option<u32>,
    /// The frame, or the frames, to write. The scene is simulated from frame 0 [default: its poster]
    #[arg(long, value_name = "N|A-B", value_parser = frames)]
    pub frames: Option<RangeInclusive<u32>>,
    /// Frames per second
    #[arg(long, default_value = "30", value_parser = |text: &str| number(text, 0.1..=1000.0))]
    pub fps: f64,
    /// Runs every frame through the live pipeline, and writes what the window would show
    #[arg(long)]
    pub live: bool,
    /// A quality preset
    #[arg(long, value_parser = ["rich", "balanced", "smooth", "voxel"])]
    quality: Option<String>,
    /// One of the scene's named views
    #[arg(long, value_name = "NAME")]
    view: Option<String>,
    /// Circles the camera around the middle of the scene
    #[arg(long, value_name = "DEGREES_PER_SECOND", allow_negative_numbers = true)]
    orbit: Option<f32>,
    /// Replaces the sky
    #[arg(long, value_name = "none|day|FILE.hdr")]
    sky: Option<String>,
    /// The share of each frame for which the shutter is open. True motion blur then replaces ghosts
    #[arg(long, value_name = "SHARE", default_value = "0", default_missing_value = "0.5", num_args = 0..=1, conflicts_with = "live")]
    #[arg(value_parser = |text: &str| number(text, 0.0..=1.0).map(|share| share as f32))]
    pub shutter: f32,
    /// Filters a converged image, which is otherwise left as it was traced
    #[arg(long)]
    denoise: bool,
    /// Also writes these guides, each as OUT's name with .LAYER.exr
    #[arg(long, value_delimiter = ',', requires = "output")]
    pub layers: Vec<Layer>,
    /// Changes any setting, such as sun.elevation=20. It can be repeated
    #[arg(long, value_name = "PATH=VALUE")]
    set: Vec<String>,
    /// Writes stage times and readouts
    #[arg(long, value_name = "FILE.json")]
    pub stats: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Layer {
    Albedo,
    Normal,
    Depth,
}

fn size(text: &str) -> Result<UVec2, String> {
    let sides = text
        .split_once(['x', 'X', '×'])
        .and_then(|(width, height)| Some(UVec2::new(width.parse().ok()?, height.parse().ok()?)));
    sides
        .filter(|size| size.min_element() >= 1 && size.max_element() <= 8192)
        .ok_or_else(|| "it must be WIDTHxHEIGHT, each from 1 to 8192".into())
}

fn frames(text: &str) -> Result<RangeInclusive<u32>, String> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let range = first.parse().ok().zip(last.parse().ok()).filter(|(first, last)| first <= last && *last <= LAST_FRAME);
    range
        .map(|(first, last)| first..=last)
        .ok_or_else(|| format!("it must be N or A-B, with A at most B, from 0 to {LAST_FRAME}"))
}

fn number(text: &str, limits: RangeInclusive<f64>) -> Result<f64, String> {
    text.parse()
        .ok()
        .filter(|value| limits.contains(value))
        .ok_or_else(|| format!("it must be between {} and {}", limits.start(), limits.end()))
}

impl Arguments {
    pub fn settings(&self, library: &Library) -> Result<SceneSettings, SceneError> {
        let mut settings = library.load(&self.scene, "".as_ref())?;
        if let Some(name) = &self.quality {
            library.set(&mut settings, &format!("quality.preset={name}"))?;
        }
        if let Some(name) = &self.view {
            let unknown = || {
                SceneError(format!("--view: {}", unknown_name("view", name, settings.views.keys().map(String::as_str))))
            };
            settings.camera = Some(*settings.views.get(name).ok_or_else(unknown)?);
        }
        let SceneSettings { quality, trace, camera, ghosts, denoise, .. } = &mut settings;
        (quality.size, quality.threads) = (self.size.unwrap_or(quality.size), self.threads.unwrap_or(1024));
        (trace.samples, trace.seed) = (self.spp.unwrap_or(trace.samples), self.seed.unwrap_or(trace.seed));
        (trace.bounces, trace.live_bounces) =
            self.bounces.map_or((trace.bounces, trace.live_bounces), |bounces| (bounces, bounces));
        let camera = camera.get_or_insert_default();
        camera.orbit = self.orbit.unwrap_or(camera.orbit);
        (ghosts.enabled, denoise.when_converging) =
            (ghosts.enabled && self.shutter == 0.0, denoise.when_converging || self.denoise);
        crate::scene::adjust(&mut settings, self.sky.as_deref(), &self.set, library)?;
        if settings.quality.size.element_product() > MOST_PIXELS {
            return Err(SceneError(format!(
                "--size: an image can have at most {MOST_PIXELS} pixels, which is 8192x4320"
            )));
        }
        Ok(settings)
    }
}
