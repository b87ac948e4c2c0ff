//! Temporal reconstruction for path-traced Bevy cameras.
//!
//! Every path-traced camera gets a [`Temporal`], which turns its noisy live frames into a clean picture.

use std::sync::{Arc, Mutex, PoisonError};

use bevy::prelude::*;
use bevy_canopy_core::{CanopySystems, Continuity, CorePlugin, Film, Problems, Reconstruct, Reconstructed, Stats};
pub use canopy_image::reconstruct::{Denoise, History};
use canopy_image::{Frame, Rgb, reconstruct::Reconstruction};

/// How a path-traced camera's frames are cleaned.
#[derive(Component, Reflect, Clone, Copy, Debug, Default, PartialEq)]
#[reflect(Component, Default)]
pub struct Temporal {
    /// Averaging over time.
    pub history: History,
    /// Averaging over each surface.
    pub denoise: Denoise,
}

/// Cleans the live frames of every path-traced camera.
pub struct TemporalPlugin;

impl Plugin for TemporalPlugin {
    fn build(&self, app: &mut App) {
        CorePlugin::ensure(app);
        app.add_systems(PostUpdate, (equip, load_films).chain().in_set(CanopySystems::Prepare));
    }
}

/// A camera's history, which outlives changes to its settings.
#[derive(Component, Clone, Default)]
struct Memory(Arc<Mutex<Reconstruction>>);

struct Stage {
    settings: Temporal,
    memory: Memory,
}

fn equip(cameras: Query<Entity, (With<Film>, Or<(Without<Temporal>, Without<Memory>)>)>, mut commands: Commands) {
    for camera in &cameras {
        commands.entity(camera).try_insert_if_new((Temporal::default(), Memory::default()));
    }
}

fn load_films(mut cameras: Query<(Entity, Ref<Temporal>, &Memory, &mut Film)>, mut problems: Problems) {
    for (camera, settings, memory, mut film) in &mut cameras {
        if (settings.is_changed() || film.reconstruction.is_none()) && problems.check(camera, &*settings) {
            film.reconstruction = Some(Arc::new(Stage { settings: *settings, memory: memory.clone() }));
        }
    }
}

impl Reconstruct for Stage {
    fn reconstruct(&self, frame: &Frame, continuity: Continuity, colour: &mut Rgb, stats: &mut Stats) -> Reconstructed {
        let (Temporal { mut history, denoise }, live) = (self.settings, continuity != Continuity::Converging);
        let mut memory = self.memory.0.lock().unwrap_or_else(PoisonError::into_inner);
        history.enabled &= live;
        let denoise = Some(&denoise).filter(|denoise| if live { denoise.enabled } else { denoise.when_converging });
        if continuity != Continuity::Follows || !history.enabled {
            memory.forget();
        }
        stats.extend(["temporal_reuse", "temporal_history", "temporal_ms", "denoise_ms"].map(|name| (name, 0.0)));
        if !history.enabled && denoise.is_none() {
            frame.compose(colour);
            return Reconstructed::Radiance;
        }
        let reuse = stats.time("temporal_ms", || {
            let reuse = memory.accumulate(frame, &history);
            if denoise.is_none() {
                memory.develop(frame, None, colour);
            }
            reuse
        });
        if history.enabled {
            stats.extend([("temporal_reuse", reuse.share), ("temporal_history", reuse.mean_age)]);
        }
        if history.enabled && history.view {
            memory.diagram(&history, colour);
            return Reconstructed::Diagram;
        }
        if denoise.is_some() {
            stats.time("denoise_ms", || memory.develop(frame, denoise, colour));
        }
        Reconstructed::Radiance
    }
}
