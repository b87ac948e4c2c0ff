//! One camera's work on the worker threads: building its scene, tracing it, and developing it.

mod set;

use std::sync::{Arc, atomic::AtomicBool};

use bevy::prelude::*;
use bevy_canopy_bridge::Surroundings;
use bevy_canopy_core::{Continuity, Film, Reconstructed, Stats};
use canopy_image::{Frame, finish::Easel};
use canopy_trace::{Camera, Pass, Scene, Transport, draw_overlays, render};

use self::set::Set;
use crate::{PathTraced, Picture, finish::Finishing, mirror::Item};

/// In a live frame, one sample of indirect light brings at most this radiance. A converging image
/// clamps nothing.
const LIVE_CLAMP: f32 = 6.0;
/// A scene is prepared again once the camera has moved this far, in metres. It may be in another room.
const STRIDE: f32 = 2.0;

/// What to do for one picture.
#[derive(Clone, Copy, PartialEq)]
pub enum Work {
    /// One fresh path per pixel. After a `cut` it has no usable past.
    Live { cut: bool },
    /// Adds to the samples so far, or starts again.
    Converge { restart: bool, samples: u32 },
    /// Develops the samples so far again.
    Develop,
}

pub struct Order {
    pub work: Work,
    pub settings: PathTraced,
    pub camera: Camera,
    pub size: UVec2,
    /// `None` where nothing changed since the last order.
    pub surroundings: Option<Surroundings>,
    pub items: Vec<(Entity, Option<Item>)>,
    pub film: Film,
    pub finishing: Finishing,
    pub cancel: Arc<AtomicBool>,
}

#[derive(Default)]
pub struct Darkroom {
    set: Set,
    scene: Option<(Scene, Vec3)>,
    /// The samples of a converging image.
    samples: Frame,
    live_frames: u32,
    last_camera: Option<Camera>,
    easel: Easel,
}

impl Darkroom {
    /// Overwrites `picture`. It returns false if the order was cancelled.
    pub fn fill(&mut self, order: Order, picture: &mut Picture, stats: &mut Stats) -> bool {
        let Order { work, settings, camera, size, surroundings, items, film, finishing, cancel } = order;
        let viewpoint = Vec3::from(camera.transform.translation);
        stats.time("scene_ms", || {
            let rebuilt = self.set.update(items, surroundings, matches!(work, Work::Live { .. }));
            let old =
                self.scene.take_if(|(_, from)| rebuilt || from.distance(viewpoint) > STRIDE).map(|(scene, _)| scene);
            self.scene.get_or_insert_with(|| (Scene::replacing(old, self.set.describe(), viewpoint), viewpoint));
        });
        let Some((scene, _)) = &self.scene else { return false };
        let previous_camera = self.last_camera.replace(camera).unwrap_or(camera);
        let transport = Transport { bounces: settings.bounces, clamp: None };
        let pass = Pass { previous_camera, transport, seed: settings.seed, ..Pass::new(camera, size, 1) };
        let (continuity, broken) = stats.time("trace_ms", || match work {
            Work::Live { cut } => {
                let transport = Transport { bounces: settings.live_bounces, clamp: Some(LIVE_CLAMP) };
                let broken = render(
                    scene,
                    &Pass { transport, first_sample: self.live_frames, hasty: true, ..pass },
                    &mut picture.frame,
                );
                self.live_frames = self.live_frames.wrapping_add(1);
                (if cut { Continuity::Cut } else { Continuity::Follows }, broken)
            }
            Work::Converge { restart, samples } => {
                let first_sample = if restart { 0 } else { self.samples.samples };
                let pass = Pass { first_sample, samples, accumulate: !restart, cancel: Some(&cancel), ..pass };
                (Continuity::Converging, render(scene, &pass, &mut self.samples))
            }
            Work::Develop => (Continuity::Converging, 0),
        });
        if continuity == Continuity::Converging {
            if cancel.load(std::sync::atomic::Ordering::Relaxed) {
                return false;
            }
            picture.frame.clone_from(&self.samples);
        }
        picture.converged = continuity == Continuity::Converging && picture.frame.samples >= settings.samples;
        stats.extend([
            ("samples", f64::from(picture.frame.samples)),
            ("not_finite", broken as f64),
            ("triangles", scene.triangle_count() as f64),
        ]);
        stats.time("foreground_ms", || draw_overlays(scene, camera, &self.set.overlays(), &mut picture.frame));
        let kind = match &film.reconstruction {
            Some(stage) => stage.reconstruct(&picture.frame, continuity, &mut picture.colour, stats),
            None => {
                picture.frame.compose(&mut picture.colour);
                Reconstructed::Radiance
            }
        };
        finishing.apply(&mut self.easel, &picture.colour, kind, &mut picture.rgba, stats);
        true
    }
}
