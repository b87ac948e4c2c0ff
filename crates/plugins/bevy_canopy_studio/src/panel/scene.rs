//! The Scene tab.

use bevy::prelude::*;
use bevy_canopy_ambient::{Ambient, AmbientBudget, AmbientUsage, Grant};
use bevy_canopy_cloth::{Cloth, ClothLayout};
use bevy_canopy_core::{Collider, Wind};
use bevy_canopy_fluid::{Emitter, Fluid};
use bevy_canopy_ghosts::Ghosts;
use bevy_canopy_scene::{Object, SceneSettings};
use bevy_egui::egui::{Label, ProgressBar, RichText, Ui};

use super::components;
use crate::{
    editor::Editor,
    options,
    theme::{FAINT, card, row},
};

pub fn of_settings(ui: &mut Ui, world: &mut World, settings: &mut SceneSettings, editor: Editor) {
    if !settings.options.is_empty() || !settings.views.is_empty() {
        card(ui, "Options", |ui| options::choices(ui, settings));
    }
    card(ui, "At a glance", |ui| glance(ui, settings, editor));
    card(ui, "Light and air", |ui| editor.fields(ui, settings, &["sun", "sky", "wind", "camera"]));
    if let Some(owner) = world.query_filtered::<Entity, With<SceneSettings>>().iter(world).next() {
        card(ui, "Baked light", |ui| options::baking(ui, world.entity_mut(owner), settings, editor));
    }
    card(ui, "Objects", |ui| {
        for (name, object) in &mut settings.objects {
            let mut enabled = object.enabled;
            ui.push_id(name, |ui| editor.group(ui, |ui| _ = ui.checkbox(&mut enabled, name), object, &None, "enabled"));
            object.enabled = enabled;
        }
    });
    card(ui, "Ambient pool", |ui| pool(ui, world, &mut settings.ambient, editor));
}

/// The switches that matter most, for whichever objects have them.
fn glance(ui: &mut Ui, settings: &mut SceneSettings, editor: Editor) {
    ui.horizontal_wrapped(|ui| {
        for (name, object) in &mut settings.objects {
            let label = match name.as_str() {
                _ if object.fluid.is_some() => "Volume",
                _ if object.hanging.is_some() => "Cloth",
                "ring" => "Ring",
                _ => continue,
            };
            ui.checkbox(&mut object.enabled, label).on_hover_text(format!("The object \"{name}\"."));
        }
        ui.checkbox(&mut settings.ghosts.enabled, "Ghosts");
    });
    let has_switches = |name: &str, object: &Object| {
        object.hanging.is_some() || object.cloth.is_some() || object.emitter.is_some() || name == "sphere"
    };
    for (name, object) in
        settings.objects.iter_mut().filter(|(name, object)| object.enabled && has_switches(name, object))
    {
        ui.push_id(name, |ui| {
            if let Some(hanging) = &mut object.hanging {
                editor.fields(ui, hanging, &["kind"]);
                ui.push_id("quality", |ui| editor.fields(ui, &mut settings.quality, &["columns"]));
            }
            if let Some(cloth) = &mut object.cloth {
                editor.presets(ui, "Fabric", &mut cloth.fabric);
                ui.push_id("cloth", |ui| editor.fields(ui, cloth, &["coupled", "seals"]));
            }
            if let Some(emitter) = &mut object.emitter {
                ui.push_id("emitter", |ui| editor.fields(ui, emitter, &["smoke", "fuel"]));
            }
            if name == "sphere" {
                editor.presets(ui, "Sphere", &mut object.surface);
            }
        });
    }
}

fn pool(ui: &mut Ui, world: &mut World, budget: &mut AmbientBudget, editor: Editor) {
    editor.fields(ui, budget, &[]);
    let AmbientUsage { pool, used, tier, .. } = world.get_resource().copied().unwrap_or_default();
    ui.colored_label(FAINT, format!("{used:.0} of {pool} units, {tier:?} tier"));
    ui.add(ProgressBar::new(used / pool.max(1) as f32).desired_height(6.0));
    for (entity, name, grant) in world.query::<(Entity, Option<&Name>, &Grant)>().iter(world) {
        let answer = grant.0.map_or_else(|reason| reason.to_string(), |count| format!("{count} granted"));
        row(ui, &name.map_or_else(|| entity.to_string(), Name::to_string), "", |ui| {
            ui.add(Label::new(RichText::new(answer).color(FAINT)).wrap())
        });
    }
}

pub fn of_game(ui: &mut Ui, world: &mut World, editor: Editor) {
    components::<Fluid>(ui, world, editor);
    components::<Emitter>(ui, world, editor);
    components::<Cloth>(ui, world, editor);
    components::<ClothLayout>(ui, world, editor);
    components::<Wind>(ui, world, editor);
    components::<Collider>(ui, world, editor);
    components::<Ghosts>(ui, world, editor);
    components::<Ambient>(ui, world, editor);
    if let Some(mut budget) = world.get_resource::<AmbientBudget>().copied() {
        card(ui, "Ambient pool", |ui| pool(ui, world, &mut budget, editor));
        world.resource_mut::<AmbientBudget>().set_if_neq(budget);
    }
}
