//! Controls for any settings, from their reflection: a field's limits make its slider, and its
//! documentation is its tooltip.

use std::ops::RangeInclusive;

use bevy::{
    prelude::*,
    reflect::{ReflectMut, TypeInfo, enums::VariantInfo},
};
use bevy_canopy_core::{RonReader, field_at, limits};
use bevy_egui::egui::{self, Ui, collapsing_header::CollapsingState, emath::Numeric};

use crate::theme::row;

type Limits = Option<RangeInclusive<f32>>;

#[derive(Clone, Copy)]
pub struct Editor<'a>(pub &'a RonReader);

/// A field's name, and its documentation.
fn describe(owner: &dyn PartialReflect, index: usize) -> (String, String) {
    let field = match (owner.get_represented_type_info(), owner.reflect_ref().as_enum()) {
        (Some(TypeInfo::Struct(info)), _) => info.field_at(index),
        (Some(TypeInfo::Enum(info)), Ok(value)) => {
            info.variant(value.variant_name()).and_then(|variant| variant.as_struct_variant().ok()?.field_at(index))
        }
        _ => None,
    };
    let help = field.and_then(|field| field.docs()).unwrap_or_default().replace(['`', '[', ']'], "");
    (
        field.map_or_else(|| (index + 1).to_string(), |field| field.name().into()),
        help.split_whitespace().collect::<Vec<_>>().join(" "),
    )
}

fn title(name: &str) -> String {
    if ["simd", "avx2"].iter().any(|acronym| name.eq_ignore_ascii_case(acronym)) {
        return name.to_uppercase();
    }
    let mut letters = name.chars().map(|letter| if letter == '_' { ' ' } else { letter });
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

fn number<T: Numeric>(ui: &mut Ui, value: &mut T, limits: &Limits, compact: bool) {
    let range =
        limits.as_ref().map(|limits| T::from_f64((*limits.start()).into())..=T::from_f64((*limits.end()).into()));
    match range {
        Some(range) if !compact => {
            let wide = limits.as_ref().is_some_and(|limits| {
                *limits.start() >= 0.0 && *limits.end() >= 99.0 && !(T::INTEGRAL && *limits.end() <= 256.0)
            });
            ui.add(
                egui::Slider::new(value, range)
                    .logarithmic(wide)
                    .smallest_positive(0.01)
                    .clamping(egui::SliderClamping::Edits),
            )
        }
        range => {
            let speed = if T::INTEGRAL { 1.0 } else { (value.to_f64().abs() * 0.005).max(0.01) };
            ui.add(
                egui::DragValue::new(value)
                    .speed(speed)
                    .range(range.unwrap_or(T::MIN..=T::MAX))
                    .clamp_existing_to_range(false),
            )
        }
    };
}

/// The control of a value that fits on one line. It returns false for any other.
fn inline(ui: Option<&mut Ui>, value: &mut dyn PartialReflect, limits: &Limits) -> bool {
    macro_rules! kinds {
        ($($kind:ty => |$ui:ident, $value:ident| $control:expr;)*) => {$(
            if let Some($value) = value.try_downcast_mut::<$kind>() {
                ui.into_iter().for_each(|$ui| _ = $control);
                return true;
            }
        )*};
    }
    kinds! {
        f32 => |ui, value| number(ui, value, limits, false);
        u32 => |ui, value| number(ui, value, limits, false);
        i32 => |ui, value| number(ui, value, limits, false);
        bool => |ui, value| ui.checkbox(value, "");
        String => |ui, value| ui.text_edit_singleline(value);
        Vec2 => |ui, value| value.as_mut().iter_mut().for_each(|part| number(ui, part, limits, true));
        Vec3 => |ui, value| value.as_mut().iter_mut().for_each(|part| number(ui, part, limits, true));
        UVec2 => |ui, value| value.as_mut().iter_mut().for_each(|part| number(ui, part, limits, true));
        Color => |ui, value| {
            let mut bytes = value.to_srgba().to_u8_array();
            if ui.color_edit_button_srgba_unmultiplied(&mut bytes).changed() {
                *value = Srgba::from_u8_array(bytes).into();
            }
        };
    }
    false
}

impl Editor<'_> {
    /// Controls for the fields with these names, or with none given, for all of them.
    pub fn fields(self, ui: &mut Ui, owner: &mut dyn PartialReflect, names: &[&str]) {
        self.parts(ui, owner, &|name| names.is_empty() || names.contains(&name), &None);
    }

    fn parts(self, ui: &mut Ui, owner: &mut dyn PartialReflect, shows: &dyn Fn(&str) -> bool, outer: &Limits) {
        for index in 0.. {
            let ((name, help), own) = (describe(owner, index), limits(owner, index).or(outer.clone()));
            let Some(field) = field_at(owner, index) else { return };
            if shows(&name) {
                ui.push_id(index, |ui| self.value(ui, &title(&name), &help, field, &own));
            }
        }
    }

    fn value(self, ui: &mut Ui, name: &str, help: &str, value: &mut dyn PartialReflect, limits: &Limits) {
        if inline(None, value, limits) {
            row(ui, name, help, |ui| inline(Some(ui), value, limits));
        } else if let (Some(TypeInfo::Enum(info)), ReflectMut::Enum(current)) =
            (value.get_represented_type_info(), value.reflect_mut())
        {
            let current = current.variant_name().to_owned();
            if info.type_path().starts_with("core::option") {
                return self.option(ui, name, help, value, limits);
            }
            let choices = |ui: &mut Ui| {
                info.iter()
                    .map(VariantInfo::name)
                    .filter(|choice| ui.selectable_label(current == *choice, title(choice)).clicked())
                    .last()
            };
            if let Some(choice) = row(ui, name, help, |ui| {
                egui::ComboBox::from_id_salt(name).selected_text(title(&current)).show_ui(ui, choices).inner.flatten()
            }) {
                let _ = self.0.choose(value, choice);
                raise_to_limits(value);
            }
            if field_at(value, 0).is_some() {
                ui.indent(name, |ui| self.parts(ui, value, &|_| true, limits));
            }
        } else {
            self.group(ui, |ui| _ = ui.label(name).on_hover_text(help), value, limits, "");
        }
    }

    fn option(self, ui: &mut Ui, name: &str, help: &str, option: &mut dyn PartialReflect, limits: &Limits) {
        let mut given = field_at(option, 0).is_some();
        let was = given;
        match field_at(option, 0) {
            Some(inner) if inner.reflect_ref().as_enum().is_ok() && !inner.represents::<Color>() => {
                row(ui, name, help, |ui| ui.checkbox(&mut given, ""));
                ui.indent(name, |ui| self.value(ui, "Kind", help, inner, limits));
            }
            Some(inner) => match inline(None, inner, limits) {
                true => {
                    _ = row(ui, name, help, |ui| {
                        ui.spacing_mut().slider_width -= 24.0;
                        (ui.checkbox(&mut given, ""), inline(Some(ui), inner, limits))
                    })
                }
                false => self.group(ui, |ui| _ = ui.checkbox(&mut given, name).on_hover_text(help), inner, limits, ""),
            },
            None => _ = row(ui, name, help, |ui| ui.checkbox(&mut given, "")),
        }
        if given != was && self.0.choose(option, if given { "Some" } else { "None" }).is_ok() {
            field_at(option, 0).into_iter().for_each(|inner| lift(inner, limits));
        }
    }

    /// A header that folds a value's fields away, all but the one that it `shows` itself.
    pub fn group(
        self,
        ui: &mut Ui,
        header: impl FnOnce(&mut Ui),
        value: &mut dyn PartialReflect,
        limits: &Limits,
        shows: &str,
    ) {
        CollapsingState::load_with_default_open(ui.ctx(), ui.make_persistent_id("group"), false)
            .show_header(ui, header)
            .body(|ui| {
                self.presets(ui, "Preset", value);
                self.parts(ui, value, &|name| name != shows, limits);
            });
    }

    /// A list of the value's presets, if its type has any.
    pub fn presets(self, ui: &mut Ui, name: &str, value: &mut dyn PartialReflect) {
        let presets: Vec<(&str, bool)> = self
            .0
            .presets(value)
            .map(|(name, preset)| (name, preset.reflect_partial_eq(value) == Some(true)))
            .collect();
        if presets.is_empty() {
            return;
        }
        let current = presets.iter().find(|(_, same)| *same).map_or("Custom".into(), |(name, _)| title(name));
        let choices = |ui: &mut Ui| {
            presets.iter().filter(|(name, same)| ui.selectable_label(*same, title(name)).clicked()).last()
        };
        let list = |ui: &mut Ui| {
            egui::ComboBox::from_id_salt(name).width(170.0).selected_text(current).show_ui(ui, choices).inner.flatten()
        };
        if let Some((choice, _)) = row(ui, name, "Replaces every value here.", list) {
            let _ = self.0.load_preset(value, choice);
        }
    }
}

/// A new variant's numbers are all zero, which is seldom allowed and never useful.
fn raise_to_limits(variant: &mut dyn PartialReflect) {
    for index in 0.. {
        let limits = limits(variant, index);
        let Some(field) = field_at(variant, index) else { return };
        lift(field, &limits);
    }
}

fn lift(value: &mut dyn PartialReflect, limits: &Limits) {
    let Some(limits) = limits else { return };
    if let Some(number) = value.try_downcast_mut::<f32>() {
        *number = 0.5f32.clamp(*limits.start(), *limits.end());
    } else if let Some(count) = value.try_downcast_mut::<u32>() {
        *count = 28f32.clamp(*limits.start(), *limits.end()) as u32;
    } else if value.reflect_type_path().starts_with("glam") {
        (0..3).for_each(|index| field_at(value, index).into_iter().for_each(|part| lift(part, &Some(limits.clone()))));
    }
}
