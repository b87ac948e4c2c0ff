//! A serde visitor that writes into an existing reflected value.

use std::{cell::RefCell, fmt, ops::RangeInclusive};

use bevy::{
    prelude::*,
    reflect::{
        ReflectMut, TypeInfo,
        enums::{DynamicEnum, VariantInfo},
    },
};
use serde::{
    Deserialize, Deserializer,
    de::{DeserializeSeed, EnumAccess, Error, IgnoredAny, MapAccess, SeqAccess, VariantAccess, Visitor},
};

use super::{RonReader, unknown_name, write::is_vector};
use crate::settings::validate_within;

pub(super) struct Patch<'a> {
    pub target: &'a mut dyn PartialReflect,
    pub limits: Option<RangeInclusive<f32>>,
    pub reader: &'a RonReader,
    /// The names that lead to the target. An error leaves them in place.
    pub trail: &'a RefCell<Vec<String>>,
}

impl Patch<'_> {
    fn info(&self) -> Option<&'static TypeInfo> {
        self.target.get_represented_type_info()
    }

    pub fn is_option(&self) -> bool {
        self.info().is_some_and(is_option)
    }

    pub fn takes_string(&self) -> bool {
        self.info().is_some_and(|info| {
            info.is::<String>() || info.is::<Color>() || info.is::<Option<String>>() || info.is::<Option<Color>>()
        })
    }

    /// The names of the fields, which are numbers in a tuple.
    fn field_names(&mut self) -> Vec<String> {
        let numbered = |count: usize| (0..count).map(|index| index.to_string()).collect();
        match self.target.reflect_mut() {
            ReflectMut::Struct(s) => (0..s.field_len()).filter_map(|i| s.name_at(i)).map(str::to_owned).collect(),
            ReflectMut::Enum(s) => {
                (0..s.field_len()).map(|i| s.name_at(i).map_or_else(|| i.to_string(), str::to_owned)).collect()
            }
            ReflectMut::TupleStruct(s) => numbered(s.field_len()),
            ReflectMut::Tuple(s) => numbered(s.field_len()),
            ReflectMut::Array(s) => numbered(s.len()),
            ReflectMut::List(s) => numbered(s.len()),
            _ => Vec::new(),
        }
    }

    pub fn field_index(&mut self, name: &str) -> Result<usize, String> {
        let names = self.field_names();
        names
            .iter()
            .position(|known| known == name)
            .ok_or_else(|| unknown_name("field", name, names.iter().map(|n| &**n)))
    }

    pub fn field(&mut self, index: usize) -> Result<Patch<'_>, String> {
        let limits = self.limits_at(index);
        let target = field_at(self.target, index).ok_or("has no such part")?;
        Ok(Patch { target, limits, reader: self.reader, trail: self.trail })
    }

    fn check<E: Error>(&self) -> Result<(), E> {
        validate_within(self.target, self.limits.as_ref()).map_err(|error| E::custom(error.to_string().trim_start()))
    }

    /// Runs `read` with `name` on the trail, and leaves it there on an error.
    fn within<R, E>(trail: &RefCell<Vec<String>>, name: &str, read: impl FnOnce() -> Result<R, E>) -> Result<R, E> {
        trail.borrow_mut().push(name.to_owned());
        let result = read()?;
        trail.borrow_mut().pop();
        Ok(result)
    }
}

impl<'de> DeserializeSeed<'de> for Patch<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(mut self, input: D) -> Result<(), D::Error> {
        macro_rules! leaves {
            ($($leaf:ty),*) => {$(
                if let Some(target) = self.target.try_downcast_mut::<$leaf>() {
                    *target = <$leaf>::deserialize(input)?;
                    return self.check();
                }
            )*};
        }
        leaves!(f32, u32, i32, u64, usize, u16, u8, bool, String);
        if let Some(target) = self.target.try_downcast_mut::<Color>() {
            *target = input.deserialize_any(ColorVisitor)?;
            return self.check();
        }
        let info = self.info().ok_or_else(|| Error::custom("cannot be set from a file"))?;
        let name = info.type_path_table().ident().unwrap_or_default();
        match info {
            TypeInfo::Struct(_) if is_vector(info) => input.deserialize_tuple(self.field_names().len(), self),
            TypeInfo::Struct(_) => input.deserialize_struct(name, &[], self),
            TypeInfo::TupleStruct(parts) if parts.field_len() == 1 => {
                self.field(0).map_err(Error::custom)?.deserialize(input)
            }
            TypeInfo::TupleStruct(_) | TypeInfo::Tuple(_) | TypeInfo::Array(_) => {
                input.deserialize_tuple(self.field_names().len(), self)
            }
            TypeInfo::List(_) => input.deserialize_seq(self),
            TypeInfo::Map(_) => input.deserialize_map(self),
            TypeInfo::Enum(_) if is_option(info) => input.deserialize_option(self),
            TypeInfo::Enum(_) => input.deserialize_enum(name, &[], self),
            _ => Err(Error::custom("cannot be set from a file")),
        }
    }
}

impl<'de> Visitor<'de> for Patch<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.target.reflect_short_type_path())
    }

    fn visit_none<E: Error>(self) -> Result<(), E> {
        self.target.try_apply(&DynamicEnum::new("None", ())).map_err(E::custom)
    }

    fn visit_some<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        let target = fill_option(self.target, self.reader).map_err(Error::custom)?;
        Patch { target, ..self }.deserialize(input)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        let trail = self.trail;
        if let (Some(TypeInfo::List(info)), ReflectMut::List(list)) = (self.info(), self.target.reflect_mut()) {
            list.drain();
            loop {
                let mut item = self.reader.fresh(info.item_info()).map_err(Error::custom)?;
                let patch = Patch { target: &mut *item, limits: self.limits.clone(), reader: self.reader, trail };
                match Self::within(trail, &list.len().to_string(), || items.next_element_seed(patch))? {
                    Some(()) => list.push(item),
                    None => return Ok(()),
                }
            }
        }
        let names = self.field_names();
        let wrong_count = || Error::custom(format!("needs {} values", names.len()));
        for (index, name) in names.iter().enumerate() {
            let field = self.field(index).map_err(Error::custom)?;
            Self::within(trail, name, || items.next_element_seed(field))?.ok_or_else(wrong_count)?;
        }
        items.next_element::<IgnoredAny>()?.map_or(Ok(()), |_| Err(wrong_count()))
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<(), A::Error> {
        let (trail, reader) = (self.trail, self.reader);
        let is_map = matches!(self.info(), Some(TypeInfo::Map(_)));
        let mut seen = std::collections::HashSet::new();
        while let Some(name) = if is_map { entries.next_key::<String>()? } else { entries.next_key_seed(Identifier)? } {
            if !seen.insert(name.clone()) {
                return Err(Error::custom(format!("`{name}` is given twice")));
            }
            if is_map {
                let target = map_entry(self.target, &name, Some(reader)).map_err(Error::custom)?;
                let entry = Patch { target, limits: self.limits.clone(), reader, trail };
                Self::within(trail, &name, || entries.next_value_seed(entry))?;
            } else if name == "preset" && self.field_index(&name).is_err() {
                if seen.len() > 1 {
                    return Err(Error::custom("`preset` must come first, as it replaces every field"));
                }
                reader.load_preset(self.target, &entries.next_value::<String>()?).map_err(Error::custom)?;
            } else {
                let index = self.field_index(&name).map_err(Error::custom)?;
                let field = self.field(index).map_err(Error::custom)?;
                Self::within(trail, &name, || entries.next_value_seed(field))?;
            }
        }
        Ok(())
    }

    fn visit_enum<A: EnumAccess<'de>>(mut self, input: A) -> Result<(), A::Error> {
        let (name, fields) = input.variant_seed(Identifier)?;
        let variant = self.reader.choose(self.target, &name).map_err(Error::custom)?;
        let inner = Patch { target: &mut *self.target, limits: self.limits.clone(), ..self };
        match variant {
            VariantInfo::Unit(_) => fields.unit_variant(),
            VariantInfo::Tuple(parts) if parts.field_len() == 1 => {
                fields.newtype_variant_seed(self.field(0).map_err(Error::custom)?)
            }
            VariantInfo::Tuple(parts) => fields.tuple_variant(parts.field_len(), inner),
            VariantInfo::Struct(_) => fields.struct_variant(&[], inner),
        }?;
        // A field that the text left out of a new variant is zero, which its limits may not allow.
        self.check()
    }
}

pub(super) fn is_option(info: &TypeInfo) -> bool {
    info.type_path().starts_with("core::option::Option<")
}

/// The part of a struct, tuple, list or variant at `index`.
pub fn field_at(owner: &mut dyn PartialReflect, index: usize) -> Option<&mut dyn PartialReflect> {
    match owner.reflect_mut() {
        ReflectMut::Struct(s) => s.field_at_mut(index),
        ReflectMut::Enum(s) => s.field_at_mut(index),
        ReflectMut::TupleStruct(s) => s.field_mut(index),
        ReflectMut::Tuple(s) => s.field_mut(index),
        ReflectMut::Array(s) => s.get_mut(index),
        ReflectMut::List(s) => s.get_mut(index),
        _ => None,
    }
}

/// The value inside an `Option`, which starts from its default if there was none.
pub(super) fn fill_option<'a>(
    option: &'a mut dyn PartialReflect,
    reader: &RonReader,
) -> Result<&'a mut dyn PartialReflect, String> {
    reader.choose(option, "Some")?;
    field_at(option, 0).ok_or_else(|| "is not optional".into())
}

/// A map's entry. With a reader, a missing one is added.
pub(super) fn map_entry<'a>(
    map: &'a mut dyn PartialReflect,
    name: &str,
    reader: Option<&RonReader>,
) -> Result<&'a mut dyn PartialReflect, String> {
    let (Some(TypeInfo::Map(info)), ReflectMut::Map(map)) = (map.get_represented_type_info(), map.reflect_mut()) else {
        return Err("is not a map".into());
    };
    let key = name.to_owned();
    if map.get(&key).is_none() {
        let Some(reader) = reader else {
            let names = map.iter().filter_map(|(key, _)| key.try_downcast_ref::<String>());
            return Err(unknown_name("name", name, names.map(String::as_str)));
        };
        map.insert_boxed(Box::new(key.clone()), reader.fresh(info.value_info())?);
    }
    map.get_mut(&key).ok_or_else(|| "is not a map of names".into())
}

pub(super) struct Identifier;

impl<'de> DeserializeSeed<'de> for Identifier {
    type Value = String;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<String, D::Error> {
        input.deserialize_identifier(self)
    }
}

impl Visitor<'_> for Identifier {
    type Value = String;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a name")
    }

    fn visit_str<E: Error>(self, name: &str) -> Result<String, E> {
        Ok(name.to_owned())
    }
}

struct ColorVisitor;

impl<'de> Visitor<'de> for ColorVisitor {
    type Value = Color;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a colour, as \"#rrggbb\" or linear (r, g, b) with no part below 0")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Color, E> {
        Srgba::hex(text).map(Color::from).map_err(|_| E::invalid_value(serde::de::Unexpected::Str(text), &self))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Color, A::Error> {
        let parts = Vec::<f32>::deserialize(serde::de::value::SeqAccessDeserializer::new(items))?;
        match parts[..] {
            _ if parts.iter().any(|&part| part < 0.0) => {
                Err(Error::invalid_value(serde::de::Unexpected::Other("a negative part"), &self))
            }
            [red, green, blue] => Ok(Color::linear_rgb(red, green, blue)),
            [red, green, blue, alpha] => Ok(Color::linear_rgba(red, green, blue, alpha)),
            _ => Err(Error::invalid_length(parts.len(), &self)),
        }
    }
}
