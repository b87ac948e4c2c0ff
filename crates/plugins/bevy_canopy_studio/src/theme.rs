//! The panel's look.

use bevy_egui::egui::{self, Color32, CornerRadius, FontId, RichText, Stroke, TextStyle, Ui};

/// Titles.
pub const ACCENT: Color32 = Color32::from_rgb(240, 150, 84);
/// Behind the cards.
pub const BACKGROUND: Color32 = Color32::from_rgb(24, 25, 29);
const CARD: Color32 = Color32::from_rgb(34, 36, 42);
/// Lesser text.
pub const FAINT: Color32 = Color32::from_rgb(146, 150, 161);
/// Errors.
pub const TROUBLE: Color32 = Color32::from_rgb(255, 128, 116);

/// The whole window, in this look. A large screen whose system does not scale gets larger controls.
pub fn root(context: &egui::Context) -> Ui {
    if context.global_style().visuals.panel_fill != BACKGROUND {
        apply(context);
    }
    let height = context.viewport_rect().height() * context.zoom_factor();
    context.set_zoom_factor((height / 540.0).floor().max(2.0) / 2.0);
    let builder = egui::UiBuilder::new().layer_id(egui::LayerId::background()).max_rect(context.viewport_rect());
    Ui::new(context.clone(), "studio".into(), builder)
}

fn apply(context: &egui::Context) {
    context.set_theme(egui::Theme::Dark);
    context.global_style_mut(|style| {
        style.text_styles.extend([
            (TextStyle::Body, FontId::proportional(13.5)),
            (TextStyle::Button, FontId::proportional(13.5)),
            (TextStyle::Small, FontId::proportional(11.0)),
        ]);
        (style.spacing.item_spacing, style.spacing.button_padding) = (egui::vec2(6.0, 5.0), egui::vec2(8.0, 3.0));
        (style.spacing.slider_width, style.spacing.indent) = (88.0, 10.0);
        let visuals = &mut style.visuals;
        (visuals.panel_fill, visuals.window_fill, visuals.slider_trailing_fill) = (BACKGROUND, CARD, true);
        (visuals.selection.bg_fill, visuals.selection.stroke) =
            (Color32::from_rgb(158, 86, 40), Stroke::new(1.0, Color32::WHITE));
        visuals.widgets.noninteractive.fg_stroke.color = Color32::from_gray(205);
        visuals.widgets.noninteractive.bg_stroke.color = Color32::from_rgb(46, 48, 56);
        visuals.widgets.inactive.fg_stroke.color = Color32::from_gray(222);
        (visuals.widgets.inactive.bg_fill, visuals.widgets.inactive.weak_bg_fill) =
            (Color32::from_rgb(54, 57, 66), Color32::from_rgb(46, 49, 57));
        for widget in [&mut visuals.widgets.inactive, &mut visuals.widgets.hovered, &mut visuals.widgets.active] {
            widget.corner_radius = CornerRadius::same(4);
        }
    });
}

/// A titled card.
pub fn card<R>(ui: &mut Ui, title: &str, contents: impl FnOnce(&mut Ui) -> R) -> R {
    let frame = egui::Frame::new().fill(CARD).corner_radius(6).inner_margin(9);
    let filled = |ui: &mut Ui| {
        ui.set_width(ui.available_width());
        ui.label(RichText::new(title.to_uppercase()).small().strong().color(ACCENT));
        ui.push_id(title, contents).inner
    };
    frame.show(ui, filled).inner
}

/// A name in a column of its own, and a control beside it.
pub fn row<R>(ui: &mut Ui, name: &str, help: &str, control: impl FnOnce(&mut Ui) -> R) -> R {
    let line = |ui: &mut Ui| {
        let size = egui::vec2((ui.available_width() - 178.0).max(40.0), 20.0);
        ui.allocate_ui_with_layout(size, egui::Layout::left_to_right(egui::Align::Center), |ui| {
            ui.set_min_width(size.x);
            let label = ui.add(egui::Label::new(name).truncate());
            if !help.is_empty() {
                label.on_hover_text(help);
            }
        });
        control(ui)
    };
    ui.horizontal(line).inner
}
