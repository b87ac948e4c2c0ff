//! Pickers for a scene's named views and material options, and its baked light.

use bevy::prelude::*;
use bevy_canopy_bake::{Bake, BakeStatus, BakedLight};
use bevy_canopy_scene::SceneSettings;
use bevy_egui::egui::{self, Button, Color32, ProgressBar, RichText, Ui};

use crate::{
    editor::Editor,
    theme::{FAINT, TROUBLE},
};

fn line(ui: &mut Ui, name: &str, buttons: impl FnOnce(&mut Ui)) {
    ui.horizontal(|ui| {
        let width = if ui.available_width() > 400.0 { 110.0 } else { 74.0 };
        ui.allocate_ui_with_layout(egui::vec2(width, 20.0), egui::Layout::left_to_right(egui::Align::Center), |ui| {
            ui.set_min_width(width);
            ui.add(egui::Label::new(RichText::new(name).color(FAINT)).truncate());
        });
        ui.horizontal_wrapped(buttons);
    });
}

/// A row of buttons for the views, and one for each axis of the options.
pub fn choices(ui: &mut Ui, settings: &mut SceneSettings) {
    if !settings.views.is_empty() {
        line(ui, "view", |ui| {
            for (name, view) in &settings.views {
                ui.selectable_value(&mut settings.camera, Some(*view), name);
            }
        });
    }
    for (name, axis) in settings.options.iter_mut() {
        line(ui, name, |ui| {
            for (name, choice) in &axis.choices {
                let [red, green, blue, _] = choice.colour.unwrap_or(Color::WHITE).to_srgba().to_u8_array();
                let swatch = RichText::new("⏺").color(Color32::from_rgb(red, green, blue));
                if ui.add(Button::selectable(axis.chosen.as_ref() == Some(name), (swatch, name.as_str()))).clicked() {
                    axis.chosen = Some(name.clone());
                }
            }
        });
    }
}

/// Starts, cancels and clears a bake of the scene on `owner`.
pub(crate) fn baking(ui: &mut Ui, mut owner: EntityWorldMut, settings: &mut SceneSettings, editor: Editor) {
    editor.fields(ui, &mut settings.bake, &["density", "samples", "folder"]);
    match owner.get::<BakeStatus>() {
        Some(BakeStatus::Baking(share)) => _ = ui.add(ProgressBar::new(*share).show_percentage()),
        Some(BakeStatus::Stale(cause) | BakeStatus::Failed(cause)) => _ = ui.colored_label(TROUBLE, cause),
        _ => {}
    }
    ui.horizontal(|ui| {
        if owner.contains::<Bake>() {
            ui.button("Cancel").clicked().then(|| owner.remove::<Bake>());
        } else if ui.button("Bake").on_hover_text("Bakes the light, and shows it in the rasteriser.").clicked() {
            owner.insert(settings.bake.clone());
            settings.trace.enabled = false;
        }
        if owner.contains::<BakedLight>() && ui.button("Clear").on_hover_text("Goes back to live light.").clicked() {
            owner.remove::<BakedLight>();
            settings.baked = None;
        }
        ui.checkbox(&mut settings.trace.enabled, "Path-traced")
            .on_hover_text("Without it, Bevy's rasteriser draws the scene.");
    });
}
