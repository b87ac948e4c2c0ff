//! The Looks tab.

use bevy::prelude::*;
use bevy_canopy_core::VolumeStyle;
use bevy_canopy_scene::SceneSettings;
use bevy_canopy_temporal::Temporal;
use bevy_canopy_trace::{Finish, PathTraced};
use bevy_egui::egui::{Color32, Sense, Ui, vec2};

use super::components;
use crate::{editor::Editor, theme::card};

pub fn of_settings(ui: &mut Ui, settings: &mut SceneSettings, editor: Editor) {
    card(ui, "Gas", |ui| editor.fields(ui, &mut settings.quality, &["steps", "voxels"]));
    card(ui, "History", |ui| {
        editor.fields(ui, &mut settings.history, &[]);
        if settings.history.view {
            legend(ui);
        }
    });
    card(ui, "À-trous filter", |ui| editor.fields(ui, &mut settings.denoise, &[]));
    card(ui, "Tone", |ui| editor.fields(ui, &mut settings.finish, &["tone_mapper", "exposure", "saturation"]));
    let Finish { oil, vintage, .. } = &mut settings.finish;
    let shown = |enabled: bool| if enabled { &[][..] } else { &["enabled"] };
    let (oil_fields, vintage_fields) = (shown(oil.enabled), shown(vintage.enabled));
    card(ui, "Oil paint", |ui| editor.fields(ui, oil, oil_fields));
    card(ui, "Vintage", |ui| editor.fields(ui, vintage, vintage_fields));
    card(ui, "Path tracer", |ui| {
        editor.fields(ui, &mut settings.trace, &[]);
        ui.push_id("quality", |ui| editor.fields(ui, &mut settings.quality, &["size", "adaptive"]));
    });
}

fn legend(ui: &mut Ui) {
    for (colour, meaning) in [
        ((44, 44, 44), "Not eligible"),
        ((243, 173, 39), "Fresh, or rejected"),
        ((39, 206, 196), "Accepted: brighter with age"),
    ] {
        ui.horizontal(|ui| {
            let (swatch, _) = ui.allocate_exact_size(vec2(14.0, 14.0), Sense::hover());
            ui.painter().rect_filled(swatch, 3, Color32::from_rgb(colour.0, colour.1, colour.2));
            ui.label(meaning);
        });
    }
}

pub fn of_game(ui: &mut Ui, world: &mut World, editor: Editor) {
    components::<VolumeStyle>(ui, world, editor);
    components::<PathTraced>(ui, world, editor);
    components::<Temporal>(ui, world, editor);
    components::<Finish>(ui, world, editor);
}
