//! Telling the user about bad input, once.

use std::fmt::Display;

use bevy::{ecs::system::SystemParam, platform::collections::HashMap, prelude::*};

use crate::validate;

/// Input that a plugin refused or could only partly use. It is also logged.
#[derive(Message, Clone, Debug)]
pub struct Problem {
    /// The entity at fault.
    pub entity: Entity,
    /// What is wrong, starting with the entity's name.
    pub text: String,
    /// True when the input was refused, and false when the plugin made do with it.
    pub refused: bool,
}

/// Reports [`Problem`]s. A system's report is dropped while it repeats its last one on that entity.
#[derive(SystemParam)]
pub struct Problems<'w, 's> {
    names: Query<'w, 's, Option<&'static Name>>,
    commands: Commands<'w, 's>,
    last: Local<'s, HashMap<Entity, String>>,
}

impl Problems<'_, '_> {
    /// Reports input that was refused.
    pub fn error(&mut self, entity: Entity, text: impl Display) {
        self.report(entity, text.to_string(), true);
    }

    /// Reports input that the plugin made do with.
    pub fn warn(&mut self, entity: Entity, text: impl Display) {
        self.report(entity, text.to_string(), false);
    }

    /// Whether a component passes [`validate`]. If it does not, that is reported.
    pub fn check<T: PartialReflect + TypePath>(&mut self, entity: Entity, settings: &T) -> bool {
        validate(settings).map_err(|error| self.error(entity, format!("{}.{error}", T::short_type_path()))).is_ok()
    }

    fn report(&mut self, entity: Entity, cause: String, refused: bool) {
        if self.last.get(&entity) == Some(&cause) {
            return;
        }
        let text = match self.names.get(entity) {
            Ok(Some(name)) => format!("\"{name}\" ({entity}): {cause}"),
            _ => format!("entity {entity}: {cause}"),
        };
        if refused {
            error!("{text}");
        } else {
            warn!("{text}");
        }
        if self.last.len().is_power_of_two() {
            self.last.retain(|&entity, _| self.names.contains(entity));
        }
        self.last.insert(entity, cause);
        self.commands.write_message(Problem { entity, text, refused });
    }
}
