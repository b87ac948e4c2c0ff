//! One object's components. Only those whose settings changed are touched, so simulations go on.

use bevy::prelude::*;
use bevy_canopy_bake::{TwoLayerGlass, Unbaked};
use bevy_canopy_cloth::{Cloth, ClothLayout};
use bevy_canopy_core::{Collider, VolumeStyle};
use canopy_math::collider::Shape;

use super::model::Model;
use crate::{
    Hanging, Object, Repeat, SceneSettings,
    object::{Lights, Moving},
};

/// Inserts, replaces or removes a component, unless it is as wanted already.
pub fn keep<T: Component + PartialEq>(entity: &mut EntityWorldMut, wanted: Option<T>) {
    match wanted {
        wanted if entity.get::<T>() == wanted.as_ref() => entity,
        Some(component) => entity.insert(component),
        None => entity.remove::<T>(),
    };
}

pub fn apply(
    entity: &mut EntityWorldMut,
    name: &str,
    scene: Entity,
    object: &Object,
    old: Option<&Object>,
    settings: &SceneSettings,
) {
    let (rest, quality) = (object.transform(), settings.quality);
    keep(entity, Some(Name::new(name.to_owned())));
    if old.is_none_or(|old| old.transform() != rest || old.motion != object.motion) {
        entity.insert(rest);
        keep(entity, object.motion.map(|motion| Moving { motion, rest, scene }));
    }
    let is_cloth = |object: &Object| object.hanging.is_some() || (object.cloth.is_some() && object.figure.is_some());
    if old.is_none_or(|old| {
        (&old.figure, old.repeat, old.hanging.is_some()) != (&object.figure, object.repeat, object.hanging.is_some())
    }) {
        entity.remove::<(ClothLayout, Cloth)>();
        entity.world_scope(World::flush);
        let mesh = object.figure.as_ref().filter(|_| object.hanging.is_none()).map(|figure| figure.mesh(object.repeat));
        let mesh = mesh.map(|mesh| Mesh3d(entity.resource_mut::<Assets<Mesh>>().add(mesh)));
        keep(entity, mesh);
    }
    let drawn = object.figure.is_some() || object.hanging.is_some();
    if drawn
        && (old.is_none_or(|old| old.surface != object.surface || is_cloth(old) != is_cloth(object))
            || !entity.contains::<MeshMaterial3d<StandardMaterial>>())
    {
        let texture = object.surface.texture().map(|image| entity.resource_mut::<Assets<Image>>().add(image));
        let material =
            entity.resource_mut::<Assets<StandardMaterial>>().add(object.surface.material(texture, is_cloth(object)));
        entity.insert(MeshMaterial3d(material));
    }
    if old.is_none_or(|old| old.lamp != object.lamp) {
        entity.remove::<Lights>();
        object.lamp.into_iter().for_each(|lamp| lamp.light(entity));
    }
    if old.is_none_or(|old| (&old.model, old.animation) != (&object.model, object.animation)) {
        Model::replace(entity, object);
    }
    let shape = object
        .figure
        .as_ref()
        .filter(|_| object.solid && !is_cloth(object))
        .map(|figure| if object.repeat == Repeat::Once { figure.shape() } else { Shape::Mesh });
    keep(entity, shape.map(Collider::new));
    keep(entity, object.cloth.clone().or_else(|| object.hanging.map(|_| Cloth::default())));
    keep(
        entity,
        object.hanging.map(|Hanging { kind, size, slack, columns }| ClothLayout {
            kind,
            size,
            slack,
            columns: columns.unwrap_or(quality.columns),
        }),
    );
    // An emitter outside every box makes one of its own, which is left alone.
    if old.is_none_or(|old| old.fluid != object.fluid) {
        keep(entity, object.fluid);
    }
    let style = VolumeStyle { steps: quality.steps, anisotropy: object.anisotropy, voxels: quality.voxels };
    keep(entity, (object.fluid.is_some() || object.emitter.is_some()).then_some(style));
    keep(entity, object.emitter);
    keep(entity, object.ghosts.filter(|_| settings.ghosts.enabled));
    keep(entity, object.ambient);
    keep(entity, (drawn && object.surface.two_layers).then_some(TwoLayerGlass));
    keep(entity, (!object.baked || object.motion.is_some() || is_cloth(object)).then_some(Unbaked));
}
