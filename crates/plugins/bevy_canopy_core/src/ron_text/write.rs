//! Writing settings as the patch that leads to them.

use bevy::{
    prelude::*,
    reflect::{ReflectRef, TypeInfo, enums::VariantType},
};

use super::{RonReader, patch::is_option};

/// The longest group that stays on one line, in bytes.
const LINE: usize = 90;

impl RonReader {
    /// RON text that turns `base` into `value`, and names only what differs. A patch cannot take an
    /// entry out of a map, so entries that only `base` has are not mentioned.
    pub fn write(&self, value: &dyn PartialReflect, base: &dyn PartialReflect) -> String {
        self.text(value, Some(base))
    }

    /// Without a `base`, the reader will start from the type's default.
    fn text(&self, value: &dyn PartialReflect, base: Option<&dyn PartialReflect>) -> String {
        if let Some(leaf) = leaf(value) {
            return leaf;
        }
        let info = value.get_represented_type_info();
        let default = if base.is_none() { self.fresh(info).ok() } else { None };
        let base = base.or(default.as_deref()).map(PartialReflect::reflect_ref);
        let base_part = |index: usize| match &base {
            Some(ReflectRef::Struct(base)) => base.field_at(index),
            Some(ReflectRef::TupleStruct(base)) => base.field(index),
            Some(ReflectRef::Tuple(base)) => base.field(index),
            Some(ReflectRef::Array(base)) => base.get(index),
            Some(ReflectRef::Enum(base)) => {
                let same = value.reflect_ref().as_enum().is_ok_and(|value| value.variant_name() == base.variant_name());
                base.field_at(index).filter(|_| same)
            }
            _ => None,
        };
        let part = |(index, part): (usize, &dyn PartialReflect)| self.text(part, base_part(index));
        let named = |name: &str, part: &dyn PartialReflect, base: Option<&dyn PartialReflect>| {
            let same = base.is_some_and(|base| part.reflect_partial_eq(base) == Some(true));
            (!same).then(|| format!("{name}: {}", self.text(part, base)))
        };
        match value.reflect_ref() {
            ReflectRef::Struct(s) if info.is_some_and(is_vector) => {
                group("(", (0..s.field_len()).filter_map(|i| leaf(s.field_at(i)?)), ")")
            }
            ReflectRef::Struct(s) => {
                group("(", (0..s.field_len()).filter_map(|i| named(s.name_at(i)?, s.field_at(i)?, base_part(i))), ")")
            }
            ReflectRef::TupleStruct(s) if s.field_len() == 1 => s.iter_fields().enumerate().map(part).collect(),
            ReflectRef::TupleStruct(s) => group("(", s.iter_fields().enumerate().map(part), ")"),
            ReflectRef::Tuple(s) => group("(", s.iter_fields().enumerate().map(part), ")"),
            ReflectRef::Array(s) => group("(", s.iter().enumerate().map(part), ")"),
            ReflectRef::List(s) => group("[", s.iter().map(|item| self.text(item, None)), "]"),
            ReflectRef::Map(s) => {
                let base = if let Some(ReflectRef::Map(base)) = &base { Some(*base) } else { None };
                let entries =
                    s.iter().filter_map(|(key, entry)| named(&leaf(key)?, entry, base.and_then(|b| b.get(key))));
                group("{", entries, "}")
            }
            ReflectRef::Enum(s) => {
                let (open, fields) = (format!("{}(", s.variant_name()), s.iter_fields().enumerate());
                match s.variant_type() {
                    VariantType::Unit => s.variant_name().to_owned(),
                    _ if info.is_some_and(is_option) => fields.map(|(i, field)| part((i, field.value()))).collect(),
                    VariantType::Tuple => group(&open, fields.map(|(i, field)| part((i, field.value()))), ")"),
                    VariantType::Struct => {
                        group(&open, fields.filter_map(|(i, f)| named(f.name()?, f.value(), base_part(i))), ")")
                    }
                }
            }
            _ => format!("{value:?}"),
        }
    }
}

/// Whether a type is one of glam's, which are written as tuples.
pub(super) fn is_vector(info: &TypeInfo) -> bool {
    info.type_path().starts_with("glam::")
}

fn leaf(value: &dyn PartialReflect) -> Option<String> {
    if let Some(text) = value.try_downcast_ref::<String>() {
        return ron::to_string(text).ok();
    }
    match value.try_downcast_ref::<Color>() {
        Some(colour) => Some(colour_text(*colour)),
        None => matches!(value.reflect_ref(), ReflectRef::Opaque(_)).then(|| format!("{value:?}")),
    }
}

/// Hexadecimal where that loses nothing, and otherwise linear.
fn colour_text(colour: Color) -> String {
    let hex = colour.to_srgba().to_hex();
    if Srgba::hex(&hex).is_ok_and(|read| Color::from(read) == colour) {
        return format!("\"{}\"", hex.to_lowercase());
    }
    match colour.to_linear() {
        LinearRgba { red, green, blue, alpha: 1.0 } => format!("({red:?}, {green:?}, {blue:?})"),
        LinearRgba { red, green, blue, alpha } => format!("({red:?}, {green:?}, {blue:?}, {alpha:?})"),
    }
}

fn group(open: &str, parts: impl Iterator<Item = String>, close: &str) -> String {
    let parts: Vec<String> = parts.collect();
    let line = parts.join(", ");
    if line.len() <= LINE && !line.contains('\n') {
        return format!("{open}{line}{close}");
    }
    let lines: String = parts.iter().map(|part| format!("    {},\n", part.replace('\n', "\n    "))).collect();
    format!("{open}\n{lines}{close}")
}
