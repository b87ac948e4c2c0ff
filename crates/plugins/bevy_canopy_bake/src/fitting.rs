//! Matching a bake to the entities of its scene, and saying where it no longer fits.

use bevy::{light::RectLight, platform::collections::HashSet, prelude::*};
use bevy_canopy_core::{Edits, Problems};
use canopy_bake::{Mark, pair_up};

use crate::{
    BakeStatus,
    albedo::Albedos,
    baking::Arrivals,
    dress::{Dress, Dressed, Undress, spawn_probes},
    showing::Showing,
    survey::{Outlines, Still, Survey},
};

/// The least frames between two surveys of a scene that keeps changing.
const REST: u32 = 8;
/// A misfit is reported once it has lasted this many frames, so that a scene may arrive in parts.
const PATIENCE: u32 = 30;

/// How a bake fits its scene.
#[derive(Default)]
pub struct Fit {
    pub status: BakeStatus,
    /// Its meshes that are on an axis, its lights, and the entities that hold its probes.
    pub on_axes: Vec<Entity>,
    pub lights: Vec<Entity>,
    pub probes: Vec<Entity>,
    /// Every entity that it knows.
    members: HashSet<Entity>,
    outlines: Outlines,
    misfit: Option<String>,
    /// Whether every mark has had its entity at some time. Meshes that come later are the game's own.
    settled: bool,
    dirty: bool,
    /// Frames since the last survey, and since the misfit changed.
    rested: u32,
    waited: u32,
}

type Stirred = Or<(
    Changed<GlobalTransform>,
    Changed<Mesh3d>,
    Changed<MeshMaterial3d<StandardMaterial>>,
    Changed<DirectionalLight>,
    Changed<PointLight>,
    Changed<SpotLight>,
    Changed<RectLight>,
    Added<crate::Unbaked>,
    Added<crate::OnAxis>,
)>;

pub fn fit_bakes(
    mut owners: Query<(Entity, &mut Showing)>,
    (survey, mut albedos, arrivals): (Survey, Albedos, Arrivals),
    (stirred, mut gone): (Query<Entity, (Stirred, Still)>, RemovedComponents<GlobalTransform>),
    mut edits: (Edits<Mesh>, Edits<StandardMaterial>),
    (mut commands, mut problems): (Commands, Problems),
) {
    let (gone, meshes, materials): (Vec<Entity>, _, _) = (gone.read().collect(), edits.0.read(), edits.1.read());
    for (owner, mut showing) in &mut owners {
        let (first, Showing { baked, textures, fit, .. }) = (showing.is_added(), showing.bypass_change_detection());
        let reshaped = meshes.iter().filter(|id| fit.outlines.remove(*id).is_some()).count() > 0;
        let restyled = || {
            survey
                .parts
                .iter_many(&fit.members)
                .matched()
                .any(|part| part.material.is_some_and(|own| materials.contains(&own.id())))
        };
        let moved = || {
            stirred
                .iter()
                .chain(gone.iter().copied())
                .any(|entity| fit.misfit.is_some() || fit.members.contains(&entity))
        };
        fit.dirty = fit.dirty || reshaped || (!materials.is_empty() && restyled()) || moved();
        (fit.rested, fit.waited) = (fit.rested.saturating_add(1), fit.waited.saturating_add(1));
        if first {
            fit.probes = spawn_probes(&mut commands, &baked.manifest, textures, survey.layers(owner));
        }
        if first || (fit.dirty && fit.rested >= REST) {
            let free = |dressed: Option<&Dressed>| dressed.is_none_or(|dressed| dressed.by == owner);
            let parts = survey.parts.iter().filter(|part| free(part.dressed) && survey.covers(owner, part.entity));
            let parts =
                parts.filter_map(|part| Some((part.entity, survey.mark_part(&part, &mut fit.outlines, &mut albedos)?)));
            let lights = survey.lights.iter().filter(|(light, ..)| survey.covers(owner, *light));
            let (entities, found): (Vec<Entity>, Vec<Mark>) =
                parts.chain(lights.filter_map(|(light, ..)| Some((light, survey.mark_light(light)?)))).unzip();
            let (known, pairs) = (&baked.manifest.marks, pair_up(&baked.manifest.marks, &found));
            let paired = || entities.iter().zip(&pairs).filter_map(|(&entity, pair)| Some((entity, &known[(*pair)?])));
            let members: HashSet<Entity> = paired().map(|(entity, _)| entity).collect();
            fit.members.difference(&members).for_each(|&lost| _ = commands.entity(lost).queue_silenced(Undress));
            let mut dress = Dress::new(owner, baked.clone(), textures.lightmap.clone());
            for (part, mark) in paired().filter_map(|(entity, mark)| Some((survey.parts.get(entity).ok()?, mark))) {
                if let Some(place) = mark
                    .place
                    .filter(|&place| part.dressed.is_none_or(|old| old.place != place || old.original != *part.mesh()))
                {
                    dress.add(part.entity, part.mesh().clone(), place);
                }
            }
            commands.queue(dress);
            let steers = |(entity, mark): &(Entity, &Mark)| {
                mark.place.is_some() && survey.parts.get(*entity).is_ok_and(|part| part.axis.is_some())
            };
            fit.on_axes = paired().filter(steers).map(|(entity, _)| entity).collect();
            fit.lights = paired().map(|(entity, _)| entity).filter(|&entity| survey.lights.contains(entity)).collect();
            let is_new = |index: usize| {
                !fit.settled && survey.parts.contains(entities[index]) && survey.is_shown(entities[index])
            };
            let mut misfit = misfit(known, &found, &pairs, is_new);
            for axis in survey.parts.iter_many(&fit.on_axes).matched().filter_map(|part| part.axis) {
                let unknown = baked.manifest.axes.iter().all(|known| known.name != axis.name);
                misfit = misfit.or(unknown.then(|| format!("the axis \"{}\" is new", axis.name)));
            }
            if fit.misfit != misfit {
                (fit.misfit, fit.waited) = (misfit, 0);
            }
            (fit.members, fit.rested) = (members, 0);
            fit.dirty = fit.misfit.is_some() && arrivals.are_pending(&survey, &albedos.materials);
            fit.waited = if fit.dirty { 0 } else { fit.waited };
        }
        match &fit.misfit {
            None => (fit.status, fit.settled) = (BakeStatus::Ready, true),
            Some(misfit) if fit.waited == PATIENCE => {
                problems.warn(owner, format!("its bake no longer fits the scene: {misfit}"));
                fit.status = BakeStatus::Stale(misfit.clone());
            }
            Some(_) => {}
        }
    }
}

/// The first way in which the marks that were `found` differ from those that are `known`.
fn misfit(known: &[Mark], found: &[Mark], pairs: &[Option<usize>], is_new: impl Fn(usize) -> bool) -> Option<String> {
    let met: HashSet<usize> = pairs.iter().flatten().copied().collect();
    let lost = || (0..known.len()).filter(|index| !met.contains(index));
    let others = match lost().count() {
        0 | 1 => String::new(),
        count => format!(", as have {} more", count - 1),
    };
    let moved = lost().next().map(|index| format!("{} has moved, changed shape or gone{others}", known[index].name));
    let changed =
        || found.iter().zip(pairs).find(|(mark, pair)| pair.is_some_and(|index| !known[index].looks_like(mark)));
    let added = || (0..found.len()).find(|&index| pairs[index].is_none() && is_new(index));
    moved
        .or_else(|| changed().map(|(mark, _)| format!("{} has changed its colour or its light", mark.name)))
        .or_else(|| added().map(|index| format!("{} is new; if it moves, mark it Unbaked", found[index].name)))
}
