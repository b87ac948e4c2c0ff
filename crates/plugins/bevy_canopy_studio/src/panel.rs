//! The panel's frame: what is always at hand, and its tabs.

mod execution;
mod looks;
mod saving;
mod scene;

use std::time::{Duration, Instant};

use bevy::{camera::Viewport, prelude::*};
use bevy_canopy_cloth::ResetCloth;
use bevy_canopy_core::{Clock, Stats};
use bevy_canopy_fluid::ResetFluid;
use bevy_canopy_scene::{CanopyScene, Library, Pace, Quality, SceneCamera, SceneSettings, SceneStatus};
use bevy_canopy_trace::{PathTraced, TracedImage};
use bevy_egui::{
    EguiContext, PrimaryEguiContext,
    egui::{self, Key, RichText, Ui},
};

use crate::{
    editor::Editor,
    orbit::Gesture,
    theme::{self, ACCENT, FAINT, TROUBLE, card, row},
};

const WIDTH: f32 = 356.0;
/// Readouts refresh six times a second, which is as fast as they can be read.
const REFRESH: Duration = Duration::from_millis(167);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Tab {
    #[default]
    Scene,
    Looks,
    Execution,
}

#[derive(Resource, Default)]
pub struct Panel {
    tab: Tab,
    hidden: bool,
    /// The readouts on show, and when they were taken.
    stats: Stats,
    refreshed: Option<Instant>,
    /// What the last save did.
    notice: Option<Result<String, String>>,
    execution: execution::Records,
}

pub fn show(
    world: &mut World,
    contexts: &mut QueryState<&mut EguiContext, With<PrimaryEguiContext>>,
    scenes: &mut QueryState<(Entity, &SceneSettings)>,
) {
    let Ok(context) = contexts.single_mut(world).map(|mut context| context.get_mut().clone()) else { return };
    let library = world.get_resource_or_insert_with(|| Library::new(&[])).clone();
    let (owner, mut settings) = scenes.iter(world).next().map(|(owner, settings)| (owner, settings.clone())).unzip();
    let mut ui = theme::root(&context);
    world.resource_scope(|world, mut panel: Mut<Panel>| {
        panel.refresh(world, &context);
        if !panel.hidden {
            let frame = egui::Frame::new().fill(theme::BACKGROUND).inner_margin(10);
            egui::Panel::left("panel")
                .resizable(false)
                .exact_size(WIDTH)
                .frame(frame)
                .show(&mut ui, |ui| panel.contents(ui, world, settings.as_mut(), &library));
        }
    });
    let (Some(owner), Some(mut settings)) = (owner, settings) else { return };
    let (area, gesture) = (ui.available_rect_before_wrap() * context.pixels_per_point(), Gesture::read(&mut ui));
    for (mut camera, transform, own) in world.query::<(&mut Camera, &Transform, &SceneCamera)>().iter_mut(world) {
        let (corner, full) = (UVec2::new(area.min.x as u32, 0), camera.physical_target_size().unwrap_or_default());
        camera.viewport = full.cmpgt(corner).all().then(|| Viewport {
            physical_position: corner,
            physical_size: full - corner,
            ..default()
        });
        settings.camera.iter_mut().for_each(|view| gesture.apply(view, *transform, own.pivot));
    }
    world.get_mut::<SceneSettings>(owner).into_iter().for_each(|mut live| _ = live.set_if_neq(settings.clone()));
}

impl Panel {
    fn refresh(&mut self, world: &mut World, context: &egui::Context) {
        if self.refreshed.is_none_or(|last| last.elapsed() >= REFRESH) {
            (self.stats, self.refreshed) = (world.resource::<Stats>().clone(), Some(Instant::now()));
            self.stats.insert("frame_ms", world.get_resource::<Pace>().map_or(0.0, |pace| pace.frame_ms.into()));
            self.execution.note(&self.stats, world.resource::<Clock>().is_running());
        }
        let free = context.memory(|memory| memory.focused().is_none());
        self.hidden ^= context.input(|input| input.key_pressed(Key::F1));
        world.resource_mut::<Clock>().paused ^= free && context.input(|input| input.key_pressed(Key::Space));
    }

    fn contents(
        &mut self,
        ui: &mut Ui,
        world: &mut World,
        mut settings: Option<&mut SceneSettings>,
        library: &Library,
    ) {
        let editor = Editor(library.reader());
        self.heading(ui, world);
        if let Some(mut scene) = world.query::<&mut CanopyScene>().iter_mut(world).next() {
            let shown = std::path::Path::new(&scene.0).file_name().unwrap_or_default().to_string_lossy().into_owned();
            let choices = |ui: &mut Ui| {
                library.names().filter(|name| ui.selectable_label(*name == scene.0, *name).clicked()).last()
            };
            let list = |ui: &mut Ui| {
                egui::ComboBox::from_id_salt("scene")
                    .width(170.0)
                    .height(400.0)
                    .truncate()
                    .selected_text(shown)
                    .show_ui(ui, choices)
                    .inner
                    .flatten()
            };
            if let Some(name) = row(ui, "Scene", "Drop a glTF or RON file on the window to open it.", list) {
                scene.0 = name.into();
            }
        }
        settings.iter_mut().for_each(|settings| editor.presets(ui, "Quality", &mut settings.quality));
        transport(ui, world);
        saving::buttons(ui, world, settings.as_deref(), library, &mut self.notice);
        advise(ui, world, settings.as_deref_mut());
        ui.add_space(4.0);
        ui.columns(3, |columns| {
            for (column, tab) in columns.iter_mut().zip([Tab::Scene, Tab::Looks, Tab::Execution]) {
                column.vertical_centered_justified(|ui| ui.selectable_value(&mut self.tab, tab, format!("{tab:?}")));
            }
        });
        egui::ScrollArea::vertical().id_salt(self.tab as u8).auto_shrink(false).show(ui, |ui| {
            match (self.tab, settings) {
                (Tab::Scene, Some(settings)) => scene::of_settings(ui, world, settings, editor),
                (Tab::Scene, None) => scene::of_game(ui, world, editor),
                (Tab::Looks, Some(settings)) => looks::of_settings(ui, settings, editor),
                (Tab::Looks, None) => looks::of_game(ui, world, editor),
                (Tab::Execution, settings) => {
                    execution::show(ui, world, settings, editor, &self.stats, &mut self.execution)
                }
            }
        });
    }

    fn heading(&self, ui: &mut Ui, world: &mut World) {
        let picture = world
            .query::<(&TracedImage, &PathTraced)>()
            .iter(world)
            .find_map(|(traced, settings)| Some((traced.picture.clone()?, settings.samples)));
        let live = world.resource::<Clock>().is_running() && self.stats.get("samples") == Some(&1.0);
        let status = picture.map_or("rasterised".into(), |(picture, goal)| {
            let (size, fps) = (picture.frame.size, 1e3 / self.stats["frame_ms"].max(1.0));
            let pace =
                if live { format!("{fps:.0} fps") } else { format!("{} of {goal} samples", picture.frame.samples) };
            format!("{} × {}  ·  {pace}", size.x, size.y)
        });
        ui.horizontal(|ui| {
            ui.label(RichText::new("Canopy").size(21.0).strong().color(ACCENT));
            ui.with_layout(egui::Layout::right_to_left(egui::Align::Center), |ui| ui.colored_label(FAINT, status));
        });
    }
}

fn transport(ui: &mut Ui, world: &mut World) {
    ui.horizontal(|ui| {
        let mut clock = world.resource_mut::<Clock>();
        let pause = egui::Button::new(if clock.paused { "Resume" } else { "Pause & converge" })
            .selected(true)
            .min_size(egui::vec2(264.0, 28.0));
        clock.paused ^= ui.add(pause).on_hover_text("Stops smoke and cloth, and averages samples. Space").clicked();
        if ui
            .add_sized([ui.available_width(), 28.0], egui::Button::new("Step"))
            .on_hover_text("Pauses, and takes one step of 1/30 s.")
            .clicked()
        {
            clock.paused = true;
            clock.step_once();
        }
    });
    ui.columns(2, |columns| {
        if columns[0].vertical_centered_justified(|ui| ui.button("Reset smoke")).inner.clicked() {
            world.write_message(ResetFluid(None));
        }
        if columns[1].vertical_centered_justified(|ui| ui.button("Reset cloth")).inner.clicked() {
            world.write_message(ResetCloth(None));
        }
    });
}

/// A scene's mistake, and the advice to choose Smooth.
fn advise(ui: &mut Ui, world: &mut World, settings: Option<&mut SceneSettings>) {
    for mut status in world.query::<&mut SceneStatus>().iter_mut(world).filter(|status| status.error.is_some()) {
        card(ui, "The last good scene is running", |ui| {
            status.error.iter().for_each(|error| _ = ui.colored_label(TROUBLE, error.to_string()));
            if ui.button("Dismiss").clicked() {
                status.error = None;
            }
        });
    }
    if let Some((mut pace, settings)) =
        world.get_resource_mut::<Pace>().filter(|pace| pace.advisory.shows()).zip(settings)
    {
        card(ui, "Frames are slow on this machine", |ui| {
            ui.horizontal(|ui| {
                if ui.button("Switch to Smooth").clicked() {
                    settings.quality = Quality::smooth();
                }
                if ui.button("Not now").clicked() {
                    pace.advisory.dismiss();
                }
            })
        });
    }
}

/// A card for each entity that has a `T`, in a game with no scene.
fn components<T: Component<Mutability = bevy::ecs::component::Mutable> + Reflect + TypePath + Clone + PartialEq>(
    ui: &mut Ui,
    world: &mut World,
    editor: Editor,
) {
    let mut found = world.query::<(Entity, Option<&Name>, &mut T)>();
    if found.iter(world).next().is_some() {
        card(ui, T::short_type_path(), |ui| {
            for (entity, name, mut live) in found.iter_mut(world).take(50) {
                let (mut edited, name) = ((*live).clone(), name.map_or_else(|| entity.to_string(), Name::to_string));
                ui.push_id(entity, |ui| editor.group(ui, |ui| _ = ui.label(name), &mut edited, &None, ""));
                live.set_if_neq(edited);
            }
        });
    }
}
