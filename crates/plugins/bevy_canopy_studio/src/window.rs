//! The studio as an app of its own.

use std::time::Duration;

use bevy::{
    asset::UnapprovedPathMode,
    prelude::*,
    window::FileDragAndDrop,
    winit::{UpdateMode, WinitSettings},
};
use bevy_canopy_core::Clock;
use bevy_canopy_scene::CanopyScene;
use bevy_canopy_trace::TracedImage;
use bevy_egui::{EguiInput, EguiPreUpdateSet, egui};

use crate::StudioPlugin;

/// There is no screen to open a window on.
#[derive(thiserror::Error, Debug)]
#[error("there is no display to open a window on: DISPLAY is not set")]
pub struct NoDisplay;

/// Opens a window on a built-in scene or a file, and returns when it is closed. `suite` is `CanopyPlugins`.
pub fn open(suite: impl PluginGroup, scene: &str) -> Result<AppExit, NoDisplay> {
    if cfg!(all(unix, not(target_os = "macos"))) && std::env::var_os("DISPLAY").is_none_or(|display| display.is_empty())
    {
        return Err(NoDisplay);
    }
    let window = WindowPlugin { primary_window: Some(Window { title: "Canopy".into(), ..default() }), ..default() };
    let assets = AssetPlugin {
        unapproved_path_mode: UnapprovedPathMode::Allow,
        watch_for_changes_override: Some(false),
        ..default()
    };
    let mut app = App::new();
    app.add_plugins((DefaultPlugins.set(window).set(assets), suite, StudioPlugin)).add_systems(
        PreUpdate,
        (rest, drop_idle_input.after(EguiPreUpdateSet::ProcessInput).before(EguiPreUpdateSet::BeginPass)),
    );
    let file = std::fs::canonicalize(scene).ok().filter(|path| path.is_file());
    app.world_mut().spawn(CanopyScene(file.map_or(scene.into(), |path| path.to_string_lossy().into())));
    Ok(app.run())
}

/// While paused, the window waits for input and leaves the cores to the tracer.
fn rest(clock: Res<Clock>, cameras: Query<Ref<TracedImage>>, mut winit: ResMut<WinitSettings>) {
    let done = cameras
        .iter()
        .all(|traced| !traced.is_changed() && traced.picture.as_ref().is_some_and(|picture| picture.converged));
    let wait = Duration::from_millis(if done { 1000 } else { 60 });
    let mode = if clock.paused { UpdateMode::reactive_low_power(wait) } else { UpdateMode::Continuous };
    (winit.focused_mode, winit.unfocused_mode) = (mode, mode);
}

/// `bevy_egui` reports the modifier keys in every frame, and egui asks for another frame after any input.
fn drop_idle_input(mut input: Single<&mut EguiInput>, mut held: Local<egui::Modifiers>) {
    input.events.retain(|event| match event {
        egui::Event::ModifiersChanged(now) => std::mem::replace(&mut *held, *now) != *now,
        _ => true,
    });
}

pub fn open_dropped(mut drops: MessageReader<FileDragAndDrop>, mut scenes: Query<&mut CanopyScene>) {
    for drop in drops.read() {
        if let (FileDragAndDrop::DroppedFile { path_buf, .. }, Some(mut scene)) = (drop, scenes.iter_mut().next()) {
            scene.0 = path_buf.to_string_lossy().into();
        }
    }
}
