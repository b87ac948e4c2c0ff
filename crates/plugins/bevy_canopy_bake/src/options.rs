//! Named choices of material, switched at run time.

use std::collections::BTreeMap;

use bevy::prelude::*;
use bevy_canopy_core::{Edits, Problems, RonError, RonReader, Untraced, unknown_name, validate};

const MOST_AXES: usize = 32;

/// The materials that may change, by the name of each axis. A bake that is made with them follows
/// every choice, also ones that are added later.
///
/// On an entity with a `Transform`, it reaches that entity's descendants. Otherwise it reaches all.
#[derive(Component, Reflect, Clone, Debug, Default, PartialEq, Deref, DerefMut)]
#[reflect(Component, Default)]
pub struct Options(pub BTreeMap<String, Axis>);

/// Some parts that change their material together.
#[derive(Reflect, Clone, Debug, Default, PartialEq)]
#[reflect(Default)]
pub struct Axis {
    /// The names of entities, with all below them, or of glTF materials.
    pub parts: Vec<String>,
    /// The name of the choice that shows. `None` leaves the parts as they are.
    pub chosen: Option<String>,
    /// What there is to choose from, by name.
    pub choices: BTreeMap<String, Choice>,
}

/// A change to a material. What it leaves out stays as it is.
#[derive(Reflect, Clone, Copy, Debug, Default, PartialEq)]
#[reflect(Default)]
pub struct Choice {
    /// The base colour, which multiplies any texture.
    pub colour: Option<Color>,
    /// From 0, a mirror, to 1, matte.
    #[reflect(@0.0..=1.0)]
    pub roughness: Option<f32>,
    /// 1 for a metal, and 0 for anything else.
    #[reflect(@0.0..=1.0)]
    pub metallic: Option<f32>,
    /// The strength of a glossy coat of lacquer.
    #[reflect(@0.0..=1.0)]
    pub clear_coat: Option<f32>,
}

impl Options {
    /// Reads a map of axes.
    pub fn from_ron(text: &str) -> Result<Self, RonError> {
        // A map does not register the type of its values.
        let (mut options, reader) = (Self::default(), RonReader::new::<(Self, Axis, Choice)>());
        reader.apply(&mut options, text).map(|()| options)
    }

    /// Shows a choice from the next frame on. On an error nothing changes.
    pub fn choose(&mut self, axis: &str, choice: &str) -> Result<(), String> {
        let unknown = unknown_name("axis", axis, self.keys().map(String::as_str));
        let axis = self.get_mut(axis).ok_or(unknown)?;
        axis.find(choice)?;
        axis.chosen = Some(choice.into());
        Ok(())
    }

    /// Finds the first mistake. Its text starts with the path of the field.
    pub fn check(&self) -> Result<(), String> {
        if self.len() > MOST_AXES {
            return Err(format!("options: there are {} axes, and the limit is {MOST_AXES}", self.len()));
        }
        validate(&self.0).map_err(|error| format!("options.{error}"))?;
        self.iter().try_for_each(|(name, axis)| match &axis.chosen {
            Some(chosen) => axis.find(chosen).map(drop).map_err(|cause| format!("options.{name}.chosen: {cause}")),
            None => Ok(()),
        })
    }
}

impl Axis {
    fn find(&self, name: &str) -> Result<Choice, String> {
        self.choices
            .get(name)
            .copied()
            .ok_or_else(|| unknown_name("choice", name, self.choices.keys().map(String::as_str)))
    }

    /// Bevy names a glTF primitive after its mesh and its material, with a dot between.
    fn holds(&self, name: &str) -> bool {
        self.parts.iter().any(|part| name.strip_suffix(part).is_some_and(|rest| rest.is_empty() || rest.ends_with('.')))
    }
}

impl Choice {
    fn applied(self, original: &StandardMaterial) -> StandardMaterial {
        StandardMaterial {
            base_color: self.colour.unwrap_or(original.base_color),
            perceptual_roughness: self.roughness.unwrap_or(original.perceptual_roughness),
            metallic: self.metallic.unwrap_or(original.metallic),
            clearcoat: self.clear_coat.unwrap_or(original.clearcoat),
            ..original.clone()
        }
    }
}

/// On each mesh of an axis, which then has a material of its own.
#[derive(Component, Clone, Debug, PartialEq)]
pub struct OnAxis {
    /// The axis's name.
    pub name: String,
    choice: Choice,
    original: Handle<StandardMaterial>,
    own: AssetId<StandardMaterial>,
}

pub fn apply_options(
    all: Query<(Entity, Ref<Options>, Has<Transform>)>,
    mut parts: Query<(Entity, &mut MeshMaterial3d<StandardMaterial>, Option<&OnAxis>), Without<Untraced>>,
    (names, parents): (Query<&Name>, Query<&ChildOf>),
    (mut materials, mut edits): (ResMut<Assets<StandardMaterial>>, Edits<StandardMaterial>),
    (mut removed, mut waiting): (RemovedComponents<Options>, Local<bool>),
    (mut commands, mut problems): (Commands, Problems),
) {
    let (edited, mut everything) = (edits.read(), removed.read().count() > 0 || std::mem::take(&mut *waiting));
    for (owner, options, _) in all.iter().filter(|(_, options, _)| options.is_changed()) {
        everything = true;
        options.check().unwrap_or_else(|cause| problems.error(owner, cause));
    }
    if all.is_empty() && !everything {
        return;
    }
    for (part, mut material, old) in &mut parts {
        let kept = old.filter(|old| old.own == material.id());
        let restyled = kept.is_some_and(|old| edited.contains(&old.original.id()));
        if !everything && !restyled && !material.is_changed() {
            continue;
        }
        let line = || std::iter::once(part).chain(parents.iter_ancestors(part));
        let reaching = || all.iter().filter(|(owner, _, placed)| !placed || line().any(|above| above == *owner));
        let found = line().filter_map(|above| names.get(above).ok()).find_map(|name| {
            let mut axes = reaching().flat_map(|(_, options, _)| options.into_inner().iter().take(MOST_AXES));
            axes.find(|(_, axis)| axis.holds(name))
        });
        let original = kept.map_or_else(|| material.0.clone(), |old| old.original.clone());
        let Some((name, axis)) = found else {
            if old.is_some() {
                material.0 = original;
                commands.entity(part).try_remove::<OnAxis>();
            }
            continue;
        };
        // A choice that is refused leaves the last good one.
        let choice = axis.chosen.as_ref().map_or(Some(default()), |chosen| axis.find(chosen).ok());
        let choice =
            choice.filter(|choice| validate(choice).is_ok()).or(kept.map(|old| old.choice)).unwrap_or_default();
        if !restyled && kept.is_some_and(|old| (&old.name, old.choice) == (name, choice)) {
            continue;
        }
        let Some(changed) = materials.get(&original).map(|original| choice.applied(original)) else {
            *waiting = true;
            continue;
        };
        match kept {
            Some(old) => _ = materials.insert(old.own, changed),
            None => material.0 = materials.add(changed),
        }
        commands.entity(part).try_insert(OnAxis { name: name.clone(), choice, original, own: material.id() });
    }
}
