//! Validation that follows from a settings struct.
//!
//! A field states its limits with `#[reflect(@0.0..=1.0)]` or `#[reflect(@1..=256)]`. They hold for
//! every number inside the field, such as a vector's components. Every float must be finite.

use std::ops::RangeInclusive;

use bevy::reflect::{PartialReflect, ReflectRef, TypeInfo, attributes::CustomAttributes, enums::VariantInfo};

/// A number outside its limits.
#[derive(thiserror::Error, Clone, Debug, PartialEq)]
#[error("{path} is {value}, but must be {}", match .limits {
    Some(limits) => format!("between {} and {}", limits.start(), limits.end()),
    None => "a finite number".into(),
})]
pub struct InvalidSetting {
    /// The field, as a path of names joined by dots.
    pub path: String,
    /// Its value.
    pub value: f32,
    /// Its limits, if it states any.
    pub limits: Option<RangeInclusive<f32>>,
}

/// Finds the first number that is not finite, or is outside its field's limits.
pub fn validate(settings: &dyn PartialReflect) -> Result<(), InvalidSetting> {
    validate_within(settings, None)
}

/// The limits that a struct, or an enum's current variant, states for its field at `index`.
pub fn limits(owner: &dyn PartialReflect, index: usize) -> Option<RangeInclusive<f32>> {
    let attributes: &CustomAttributes = match (owner.get_represented_type_info()?, owner.reflect_ref()) {
        (TypeInfo::Struct(info), _) => info.field_at(index)?.custom_attributes(),
        (TypeInfo::TupleStruct(info), _) => info.field_at(index)?.custom_attributes(),
        (TypeInfo::Enum(info), ReflectRef::Enum(value)) => match info.variant(value.variant_name())? {
            VariantInfo::Struct(variant) => variant.field_at(index)?.custom_attributes(),
            VariantInfo::Tuple(variant) => variant.field_at(index)?.custom_attributes(),
            VariantInfo::Unit(_) => return None,
        },
        _ => return None,
    };
    let floats = attributes.get::<RangeInclusive<f64>>().map(|r| *r.start() as f32..=*r.end() as f32);
    floats.or_else(|| attributes.get::<RangeInclusive<i32>>().map(|r| *r.start() as f32..=*r.end() as f32))
}

pub(crate) fn validate_within(
    value: &dyn PartialReflect,
    outer: Option<&RangeInclusive<f32>>,
) -> Result<(), InvalidSetting> {
    let field = |index: usize, name: Option<&str>, field: &dyn PartialReflect| {
        validate_within(field, limits(value, index).as_ref().or(outer)).map_err(|mut error| {
            let name = name.map_or_else(|| index.to_string(), str::to_owned);
            error.path = if error.path.is_empty() { name } else { format!("{name}.{}", error.path) };
            error
        })
    };
    match value.reflect_ref() {
        ReflectRef::Struct(s) => {
            (0..s.field_len()).try_for_each(|i| s.field_at(i).map_or(Ok(()), |f| field(i, s.name_at(i), f)))
        }
        ReflectRef::TupleStruct(s) => s.iter_fields().enumerate().try_for_each(|(i, f)| field(i, None, f)),
        ReflectRef::Tuple(s) => s.iter_fields().enumerate().try_for_each(|(i, f)| field(i, None, f)),
        ReflectRef::List(s) => s.iter().enumerate().try_for_each(|(i, f)| field(i, None, f)),
        ReflectRef::Array(s) => s.iter().enumerate().try_for_each(|(i, f)| field(i, None, f)),
        ReflectRef::Enum(s) => s.iter_fields().enumerate().try_for_each(|(i, f)| field(i, f.name(), f.value())),
        ReflectRef::Map(s) => s
            .iter()
            .enumerate()
            .try_for_each(|(i, (key, f))| field(i, key.try_downcast_ref::<String>().map(String::as_str), f)),
        _ => match number(value) {
            Some(value) if !value.is_finite() || outer.is_some_and(|limits| !limits.contains(&value)) => {
                Err(InvalidSetting { path: String::new(), value, limits: outer.cloned() })
            }
            _ => Ok(()),
        },
    }
}

/// The value of a float or an integer, of any type that settings use.
pub fn number(value: &dyn PartialReflect) -> Option<f32> {
    macro_rules! integers {
        ($($integer:ty),*) => { None$(.or_else(|| value.try_downcast_ref::<$integer>().map(|&n| n as f32)))* };
    }
    value.try_downcast_ref::<f32>().copied().or_else(|| integers!(u32, i32, u64, usize, u16, u8))
}
