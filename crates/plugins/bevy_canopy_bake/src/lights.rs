//! Keeping the rasteriser from adding light that a bake already holds.

use bevy::{camera::visibility::VisibilitySystems, ecs::entity::EntityHashSet, light::RectLight, prelude::*};
use bevy_canopy_core::CanopySystems;

use crate::showing::Showing;

pub fn plugin(app: &mut App) {
    app.add_systems(
        PostUpdate,
        hide_panels.after(CanopySystems::Ghosts).after(VisibilitySystems::MarkNewlyHiddenEntitiesInvisible),
    );
}

/// Clears a light's flag while it is `muted`, and sets it again afterwards if it was cleared here.
fn mute<T>(
    mut light: Mut<T>,
    flag: fn(&mut T) -> &mut bool,
    (entity, muted): (Entity, bool),
    cleared: &mut EntityHashSet,
) {
    let due = if muted { *flag(light.bypass_change_detection()) } else { cleared.remove(&entity) };
    if due {
        *flag(&mut light) = !muted;
        cleared.extend(muted.then_some(entity));
    }
}

pub fn mute_lights(
    owners: Query<&Showing>,
    mut lights: Query<(Entity, AnyOf<(&mut DirectionalLight, &mut PointLight, &mut SpotLight, &mut AmbientLight)>)>,
    global: Option<ResMut<GlobalAmbientLight>>,
    (mut baked, mut cleared): (Local<EntityHashSet>, Local<EntityHashSet>),
) {
    if owners.is_empty() && cleared.is_empty() {
        return;
    }
    baked.clear();
    baked.extend(owners.iter().filter(|showing| !showing.live_direct).flat_map(|showing| &showing.fit.lights));
    let (any, cleared) = (!owners.is_empty(), &mut *cleared);
    cleared.retain(|&entity| entity == Entity::PLACEHOLDER || lights.contains(entity));
    for (entity, kinds) in &mut lights {
        let own = (entity, baked.contains(&entity));
        match kinds {
            (Some(sun), ..) => mute(sun, |light| &mut light.affects_lightmapped_mesh_diffuse, own, cleared),
            (_, Some(bulb), ..) => mute(bulb, |light| &mut light.affects_lightmapped_mesh_diffuse, own, cleared),
            (_, _, Some(spot), _) => mute(spot, |light| &mut light.affects_lightmapped_mesh_diffuse, own, cleared),
            (.., Some(ambient)) => mute(ambient, |light| &mut light.affects_lightmapped_meshes, (entity, any), cleared),
            _ => {}
        }
    }
    if let Some(global) = global {
        mute(global.into(), |light| &mut light.affects_lightmapped_meshes, (Entity::PLACEHOLDER, any), cleared);
    }
}

/// A `RectLight` has no such flag. All its light is in the bake, so the rasteriser is not shown it.
fn hide_panels(owners: Query<&Showing>, mut panels: Query<&mut ViewVisibility, With<RectLight>>) {
    let mut baked = panels.iter_many_mut(owners.iter().flat_map(|showing| &showing.fit.lights)).matched();
    while let Some(mut visibility) = baked.fetch_next() {
        visibility.set_if_neq(ViewVisibility::HIDDEN);
    }
}
