//! A room that is baked once, beside plain real-time light and the path tracer. Choose its
//! materials: the baked light follows on the next frame.

use bevy::prelude::*;
use bevy_canopy::{
    SCENES,
    comparison::{Comparison, ComparisonPlugin},
    prelude::*,
    scene::Library,
};
use bevy_canopy_studio::{options::choices, theme};
use bevy_egui::{
    EguiContexts, EguiGlobalSettings, EguiPlugin, EguiPrimaryContextPass, EguiTextureHandle, PrimaryEguiContext,
    egui::{self, RichText, Ui},
};

const PANE: UVec2 = UVec2::new(412, 309);

fn main() -> Result {
    let mut app = App::new();
    app.add_plugins((DefaultPlugins, CanopyPlugins, ComparisonPlugin, EguiPlugin::default()));
    app.world_mut().resource_mut::<EguiGlobalSettings>().auto_create_primary_context = false;
    app.world_mut().spawn((Camera2d, PrimaryEguiContext));
    let mut settings = Library::new(SCENES).load("showroom", "".as_ref())?;
    (settings.trace.samples, settings.denoise.when_converging) = (128, true);
    let comparison = Comparison::new(app.world_mut(), settings, PANE);
    app.insert_resource(comparison).add_systems(EguiPrimaryContextPass, show).run();
    Ok(())
}

fn show(
    mut contexts: EguiContexts,
    mut comparison: ResMut<Comparison>,
    (status, traced): (Query<&BakeStatus>, Query<&TracedImage>),
) -> Result {
    let textures = comparison.images.each_ref().map(|image| contexts.add_image(EguiTextureHandle::Weak(image.id())));
    let baked = match status.single() {
        Ok(BakeStatus::Baking(share)) => format!("Baking, {:.0}%", share * 100.0),
        Ok(BakeStatus::Stale(cause) | BakeStatus::Failed(cause)) => cause.clone(),
        _ => "Baked".into(),
    };
    let samples = traced.iter().find_map(|traced| Some(traced.picture.as_ref()?.frame.samples)).unwrap_or_default();
    let titles = [
        "Plain real-time".into(),
        baked,
        format!("Path-traced, {samples} of {} samples", comparison.settings.trace.samples),
    ];
    let mut ui = theme::root(contexts.ctx_mut()?);
    egui::CentralPanel::default().show(&mut ui, |ui| {
        ui.columns(3, |columns| {
            for ((column, title), texture) in columns.iter_mut().zip(titles).zip(textures) {
                column.label(RichText::new(title).size(17.0).color(theme::ACCENT));
                column.image((texture, egui::vec2(1.0, 0.75) * column.available_width()));
            }
        });
        ui.add_space(6.0);
        ui.horizontal_top(|ui| {
            let width = ui.available_width() * 2.0 / 3.0;
            ui.allocate_ui(egui::vec2(width, 0.0), |ui| {
                ui.vertical(|ui| theme::card(ui, "Options", |ui| choices(ui, &mut comparison.settings)))
            });
            ui.vertical(|ui| theme::card(ui, "FLIP error against the traced picture", |ui| errors(ui, &comparison)));
        });
    });
    Ok(())
}

fn errors(ui: &mut Ui, comparison: &Comparison) {
    if comparison.errors.is_empty() {
        ui.colored_label(theme::FAINT, "Waiting for the bake, and for the traced picture to converge.");
        return;
    }
    egui::Grid::new("errors").min_col_width(84.0).striped(true).show(ui, |ui| {
        ["", "Share", "Plain", "Baked"].into_iter().for_each(|title| _ = ui.colored_label(theme::FAINT, title));
        for errors in &comparison.errors {
            ui.end_row();
            ui.label(errors.axis.as_deref().unwrap_or("whole frame"));
            ui.monospace(format!("{:5.1}%", errors.share * 100.0));
            ui.monospace(format!("{:.3}", errors.plain));
            ui.monospace(format!("{:.3}", errors.baked));
        }
    });
}
