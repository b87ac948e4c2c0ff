//! A control panel and an orbit camera for `bevy_canopy`.
//!
//! [`StudioPlugin`] edits a scene's settings, or in a game with no scene, the suite's components.

mod editor;
pub mod options;
mod orbit;
mod panel;
pub mod theme;
mod window;

use bevy::{
    camera::CameraOutputMode, camera::visibility::RenderLayers, prelude::*, render::render_resource::BlendState,
};
use bevy_canopy_core::CorePlugin;
use bevy_egui::{EguiGlobalSettings, EguiPlugin, EguiPrimaryContextPass, PrimaryEguiContext};
pub use window::{NoDisplay, open};

/// The panel, with orbiting and zooming for a scene's camera. F1 hides it.
pub struct StudioPlugin;

impl Plugin for StudioPlugin {
    fn build(&self, app: &mut App) {
        CorePlugin::ensure(app);
        if !app.is_plugin_added::<EguiPlugin>() {
            app.add_plugins(EguiPlugin::default()).add_systems(Startup, spawn_overlay);
            app.world_mut().resource_mut::<EguiGlobalSettings>().auto_create_primary_context = false;
        }
        app.init_resource::<panel::Panel>()
            .add_systems(EguiPrimaryContextPass, panel::show)
            .add_systems(PreUpdate, window::open_dropped);
    }
}

/// The panel has a camera of its own, so that a scene's camera can keep to the space beside it.
fn spawn_overlay(mut commands: Commands) {
    let output_mode = CameraOutputMode::Write {
        blend_state: Some(BlendState::PREMULTIPLIED_ALPHA_BLENDING),
        clear_color: ClearColorConfig::None,
    };
    let camera = Camera { order: 1000, output_mode, clear_color: Color::NONE.into(), ..default() };
    commands.spawn((Name::new("studio"), PrimaryEguiContext, Camera2d, camera, Msaa::Off, RenderLayers::none()));
}
