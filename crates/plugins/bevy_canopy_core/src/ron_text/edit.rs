//! The edits that need more than the value itself: defaults, variants and presets.

use bevy::{
    prelude::*,
    reflect::{
        ReflectMut, TypeInfo,
        enums::{DynamicEnum, DynamicVariant, VariantInfo},
        list::DynamicList,
        structs::DynamicStruct,
        tuple::DynamicTuple,
    },
};

use super::{RonReader, patch::is_option, unknown_name};

impl RonReader {
    /// A type's default value. An enum that states none starts as its first variant.
    pub fn fresh(&self, info: Option<&'static TypeInfo>) -> Result<Box<dyn PartialReflect>, String> {
        if let Some(default) = info.and_then(|info| self.registry.get_type_data::<ReflectDefault>(info.type_id())) {
            return Ok(default.default().into_partial_reflect());
        }
        match info {
            Some(TypeInfo::List(_)) => Ok(Box::new(DynamicList::default())),
            Some(info) if is_option(info) => Ok(Box::new(DynamicEnum::new("None", ()))),
            Some(TypeInfo::Enum(info)) if let Some(first) = info.variant_at(0) => {
                Ok(Box::new(self.fresh_variant(first)?))
            }
            _ => Err("cannot be set from a file".into()),
        }
    }

    /// Switches an enum or an `Option` to the variant of this name, whose fields start from their
    /// types' defaults. It keeps its fields if it is that variant already.
    pub fn choose(&self, target: &mut dyn PartialReflect, name: &str) -> Result<&'static VariantInfo, String> {
        let (Some(TypeInfo::Enum(info)), ReflectMut::Enum(current)) =
            (target.get_represented_type_info(), target.reflect_mut())
        else {
            return Err("is not a choice".into());
        };
        let variant =
            info.variant(name).ok_or_else(|| unknown_name("choice", name, info.variant_names().iter().copied()))?;
        if current.variant_name() != name {
            target.try_apply(&self.fresh_variant(variant)?).map_err(|error| error.to_string())?;
        }
        Ok(variant)
    }

    /// The presets of a value's type, with their names.
    pub fn presets(&self, of: &dyn PartialReflect) -> impl Iterator<Item = (&'static str, &dyn Reflect)> + use<'_> {
        let id = of.get_represented_type_info().map(TypeInfo::type_id);
        let presets = self.presets.iter().map(|(name, value)| (*name, &**value));
        presets.filter(move |(_, value)| Some(value.reflect_type_info().type_id()) == id)
    }

    /// Replaces a value with the preset of this name.
    pub fn load_preset(&self, target: &mut dyn PartialReflect, name: &str) -> Result<(), String> {
        let (_, preset) = self
            .presets(target)
            .find(|(known, _)| *known == name)
            .ok_or_else(|| unknown_name("preset", name, self.presets(target).map(|(name, _)| name)))?;
        let copy = preset.reflect_clone().map_err(|error| error.to_string())?;
        target.try_as_reflect_mut().and_then(|target| target.set(copy).ok()).ok_or_else(|| "has no presets".into())
    }

    fn fresh_variant(&self, variant: &VariantInfo) -> Result<DynamicEnum, String> {
        let fields = match variant {
            VariantInfo::Unit(_) => DynamicVariant::Unit,
            VariantInfo::Tuple(parts) => DynamicVariant::Tuple(
                parts.iter().map(|part| self.fresh(part.type_info())).collect::<Result<DynamicTuple, _>>()?,
            ),
            VariantInfo::Struct(parts) => {
                let mut fields = DynamicStruct::default();
                for part in parts.iter() {
                    fields.insert_boxed(part.name(), self.fresh(part.type_info())?);
                }
                DynamicVariant::Struct(fields)
            }
        };
        Ok(DynamicEnum::new(variant.name(), fields))
    }
}
