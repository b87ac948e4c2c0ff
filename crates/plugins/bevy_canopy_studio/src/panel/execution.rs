//! The Execution tab.

use std::{
    collections::VecDeque,
    sync::{Arc, OnceLock},
};

use bevy::prelude::*;
use bevy_canopy_core::{Clock, Execution, Stats, Workers};
use bevy_canopy_scene::SceneSettings;
use bevy_egui::egui::{self, Color32, Rect, Sense, Ui, pos2, vec2};

use crate::{
    editor::Editor,
    theme::{BACKGROUND, FAINT, card, row},
};

/// Each band of the plot: its name, its stages and its colour.
const BANDS: [(&str, &[&str], Color32); 7] = [
    ("Fluid", &["fluid_ms"], Color32::from_rgb(110, 168, 254)),
    ("Cloth", &["cloth_ms", "cloth_mesh_ms"], Color32::from_rgb(176, 140, 250)),
    ("Scene and gas light", &["mirror_ms", "scene_ms"], Color32::from_rgb(245, 208, 110)),
    ("Trace", &["trace_ms"], Color32::from_rgb(240, 150, 84)),
    ("Ghosts and weather", &["ghosts_ms", "ambient_ms", "foreground_ms"], Color32::from_rgb(240, 120, 160)),
    ("History and filter", &["temporal_ms", "denoise_ms"], Color32::from_rgb(72, 204, 184)),
    ("Tone and looks", &["tone_ms", "oil_ms", "vintage_ms", "pack_ms"], Color32::from_rgb(160, 210, 110)),
];
const COLUMNS: usize = 60;

#[derive(Default)]
pub struct Records {
    frames: VecDeque<[f32; BANDS.len()]>,
    /// Empty while the benchmark runs.
    benchmark: Option<Arc<OnceLock<[f64; 2]>>>,
}

impl Records {
    pub fn note(&mut self, stats: &Stats, running: bool) {
        if running {
            self.frames.truncate(COLUMNS - 1);
            self.frames.push_front(
                BANDS.map(|(_, stages, _)| stages.iter().filter_map(|stage| stats.get(stage)).sum::<f64>() as f32),
            );
        }
    }

    fn plot(&self, ui: &mut Ui) {
        let (area, _) = ui.allocate_exact_size(vec2(ui.available_width(), 92.0), Sense::hover());
        let top = (self.frames.iter().map(|bands| bands.iter().sum::<f32>()).fold(1.0, f32::max) / 8.0).ceil() * 10.0;
        ui.painter().rect_filled(area, 4, BACKGROUND);
        for (age, bands) in self.frames.iter().enumerate() {
            let (width, mut floor) = (area.width() / COLUMNS as f32, area.bottom());
            for (ms, (.., colour)) in bands.iter().zip(BANDS) {
                let height = ms / top * area.height();
                floor -= height;
                ui.painter().rect_filled(
                    Rect::from_min_size(
                        pos2(area.right() - width * (age + 1) as f32, floor),
                        vec2(width - 1.0, height),
                    ),
                    0,
                    colour,
                );
            }
        }
        ui.painter().text(
            area.left_top() + vec2(4.0, 2.0),
            egui::Align2::LEFT_TOP,
            format!("{top} ms"),
            egui::FontId::proportional(11.0),
            Color32::WHITE,
        );
        for (ms, (name, _, colour)) in self.frames.front().into_iter().flatten().zip(BANDS) {
            ui.horizontal(|ui| {
                ui.colored_label(colour, name);
                ui.with_layout(egui::Layout::right_to_left(egui::Align::Center), |ui| {
                    ui.monospace(format!("{ms:.1} ms"))
                });
            });
        }
    }
}

pub fn show(
    ui: &mut Ui,
    world: &mut World,
    settings: Option<&mut SceneSettings>,
    editor: Editor,
    stats: &Stats,
    records: &mut Records,
) {
    card(ui, "Frame time", |ui| records.plot(ui));
    card(ui, "Machine", |ui| {
        let mut execution = *world.resource::<Execution>();
        match settings {
            Some(settings) => ui.push_id("quality", |ui| editor.fields(ui, &mut settings.quality, &["threads"])),
            None => ui.push_id("execution", |ui| editor.fields(ui, &mut execution, &["threads"])),
        };
        editor.fields(ui, &mut execution, &["simd"]);
        ui.colored_label(
            FAINT,
            format!("Threads in use: {}, with {}", world.resource::<Workers>().threads(), execution.simd.name()),
        );
        world.resource_mut::<Execution>().set_if_neq(execution);
    });
    card(ui, "History", |ui| {
        let readout = |name: &str| stats.get(name).copied().unwrap_or_default();
        row(ui, "Reuse", "Accepted pixels over all pixels.", |ui| {
            ui.monospace(format!("{:.1} %", 100.0 * readout("temporal_reuse")))
        });
        row(ui, "Mean age", "Over the eligible pixels, in frames.", |ui| {
            ui.monospace(format!("{:.2}", readout("temporal_history")))
        });
        row(ui, "Time", "", |ui| ui.monospace(format!("{:.2} ms", readout("temporal_ms"))));
    });
    card(ui, "Benchmark", |ui| {
        let result = records.benchmark.as_ref().map(|slot| slot.get().copied());
        if ui
            .add_enabled(result != Some(None), egui::Button::new("Pause and run"))
            .on_hover_text("The workloads of `canopy bench fluid` and `canopy bench cloth`.")
            .clicked()
        {
            world.resource_mut::<Clock>().paused = true;
            let slot = records.benchmark.insert(default()).clone();
            world.resource::<Workers>().spawn_alone(move || {
                let cloth = canopy_cloth::bench::run(default(), 45).map_or(f64::NAN, |report| report.ms_per_step);
                let _ = slot.set([canopy_fluid::bench::run(48).ms_per_step, cloth]);
            });
        }
        match result {
            Some(Some(times)) => ["Fluid, 48³", "Cloth, 45²"]
                .iter()
                .zip(times)
                .for_each(|(name, ms)| _ = row(ui, name, "", |ui| ui.monospace(format!("{ms:.2} ms a step")))),
            Some(None) => _ = ui.colored_label(FAINT, "Running…"),
            None => {}
        }
    });
}
