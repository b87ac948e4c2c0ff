//! One sprite or mesh, its recent past, and the entities that draw its ghosts.

mod dress;

use bevy::{
    camera::visibility::RenderLayers,
    ecs::{query::QueryData, system::SystemParam},
    math::Affine3A,
    mesh::{
        VertexAttributeValues,
        morph::{MeshMorphWeights, MorphWeights},
        skinning::SkinnedMesh,
    },
    platform::collections::HashSet,
    prelude::*,
    sprite::{Anchor, SpriteAlphaMode},
};
use bevy_canopy_core::attribute;
use canopy_ghosts::{Advance, Changes, Moment, Series};

use crate::{
    Ghost,
    materials::{Pool, Shade},
};

/// In 2D each ghost lies this far behind the one before it.
const DEPTH_STEP: f32 = 1e-3;
const DEFORMING: [bevy::mesh::MeshVertexAttribute; 2] = [Mesh::ATTRIBUTE_POSITION, Mesh::ATTRIBUTE_NORMAL];

#[derive(QueryData)]
pub struct Principal {
    transform: &'static GlobalTransform,
    visible: Option<&'static InheritedVisibility>,
    layers: Option<Ref<'static, RenderLayers>>,
    solid: Option<(Ref<'static, Mesh3d>, Ref<'static, MeshMaterial3d<StandardMaterial>>)>,
    flat: Option<(Ref<'static, Mesh2d>, Ref<'static, MeshMaterial2d<ColorMaterial>>)>,
    sprite: Option<(Ref<'static, Sprite>, Ref<'static, Anchor>)>,
    skin: Option<Ref<'static, SkinnedMesh>>,
    morph: Option<&'static MeshMorphWeights>,
}

impl PrincipalItem<'_, '_> {
    fn mesh(&self) -> Option<&Handle<Mesh>> {
        self.solid.as_ref().map(|solid| &solid.0.0).or(self.flat.as_ref().map(|flat| &flat.0.0))
    }
}

#[derive(SystemParam)]
pub struct Studio<'w, 's> {
    pub commands: Commands<'w, 's>,
    principals: Query<'w, 's, Principal, Without<Ghost>>,
    ghosts: Query<'w, 's, (&'static mut GlobalTransform, &'static mut Visibility), With<Ghost>>,
    poses: Query<'w, 's, AnyOf<(&'static mut Sprite, &'static mut MeshMorphWeights)>, With<Ghost>>,
    transforms: Query<'w, 's, &'static GlobalTransform, Without<Ghost>>,
    weights: Query<'w, 's, &'static MorphWeights>,
    meshes: ResMut<'w, Assets<Mesh>>,
    solid: (ResMut<'w, Pool<StandardMaterial>>, ResMut<'w, Assets<StandardMaterial>>),
    flat: (ResMut<'w, Pool<ColorMaterial>>, ResMut<'w, Assets<ColorMaterial>>),
}

impl Studio<'_, '_> {
    fn place(&mut self, ghost: Entity, place: Option<Affine3A>) {
        let shown = if place.is_some() { Visibility::Visible } else { Visibility::Hidden };
        match self.ghosts.get_mut(ghost) {
            Ok((mut transform, mut visibility)) => {
                visibility.set_if_neq(shown);
                place.into_iter().for_each(|place| _ = transform.set_if_neq(place.into()));
            }
            Err(_) => {
                _ = self.commands.entity(ghost).try_insert((GlobalTransform::from(place.unwrap_or_default()), shown))
            }
        }
    }
}

/// The entity that draws one ghost. It is hidden, not despawned, while there is nothing to show.
struct Double {
    entity: Entity,
    joints: Vec<Entity>,
    /// Its own copy of a mesh that deforms.
    mesh: Option<Handle<Mesh>>,
    /// What it was dressed for. `None` if it needs dressing again.
    shade: Option<Shade>,
    /// What its sprite and its mesh show.
    sprite_version: Option<u64>,
    moment: Option<Moment>,
    shown: bool,
}

pub struct Part {
    pub entity: Entity,
    owner: Entity,
    /// By rank.
    doubles: Vec<Option<Double>>,
    sprites: Changes<Sprite>,
    weights: Series,
    /// Those of its skin.
    joints: Vec<Entity>,
    /// Positions and normals, once the mesh has been seen to change.
    shapes: Option<[Series; 2]>,
    /// Whether its rank 0 is drawn. Something opaque needs that to lie over its ghosts in 3D.
    covers: bool,
    visible: bool,
    /// Whether it is no more than a transform: no sprite, skin, morph or changing mesh.
    rigid: bool,
    depth: Option<f32>,
}

impl Part {
    pub fn new(entity: Entity, owner: Entity) -> Self {
        Self {
            entity,
            owner,
            doubles: Vec::new(),
            sprites: default(),
            weights: default(),
            joints: Vec::new(),
            shapes: None,
            covers: false,
            visible: false,
            rigid: true,
            depth: None,
        }
    }

    pub fn dismiss(self, commands: &mut Commands) {
        self.doubles.into_iter().flatten().for_each(|double| double.dismiss(commands));
    }

    /// Notes this frame, and makes room for `count` ghosts.
    pub fn record(&mut self, advance: Advance, count: usize, edited: &HashSet<AssetId<Mesh>>, studio: &mut Studio) {
        let Ok(principal) = studio.principals.get(self.entity) else { return };
        let deforms = !edited.is_empty() && principal.mesh().is_some_and(|mesh| edited.contains(&mesh.id()));
        let redressed = principal.solid.as_ref().is_some_and(|(mesh, material)| {
            (mesh.is_changed() && !deforms && self.shapes.is_none()) || material.is_changed()
        }) || principal
            .flat
            .as_ref()
            .is_some_and(|(mesh, material)| (mesh.is_changed() && self.shapes.is_none()) || material.is_changed())
            || principal.sprite.as_ref().is_some_and(|(_, anchor)| anchor.is_changed())
            || principal.layers.as_ref().is_some_and(Ref::is_changed)
            || principal.skin.as_ref().is_some_and(Ref::is_changed);
        if redressed || (deforms && self.shapes.is_none()) {
            self.doubles.iter_mut().flatten().for_each(|double| double.shade = None);
        }
        if deforms {
            self.shapes.get_or_insert_default();
        }
        if let (Some(shapes), Some(mesh)) =
            (&mut self.shapes, principal.mesh().and_then(|mesh| studio.meshes.get(mesh)))
        {
            shapes
                .iter_mut()
                .zip(DEFORMING)
                .for_each(|(series, id)| series.record(advance, attribute::<[f32; 3]>(mesh, id).as_flattened()));
        }
        if let Some((sprite, _)) = &principal.sprite {
            self.sprites
                .record(advance, (sprite.is_changed() || self.sprites.present().is_none()).then(|| (**sprite).clone()));
        }
        match principal.morph {
            Some(MeshMorphWeights::Value { weights }) => self.weights.record(advance, weights),
            Some(MeshMorphWeights::Reference(owner)) => {
                self.weights.record(advance, studio.weights.get(*owner).map_or(&[], MorphWeights::weights))
            }
            None => {}
        }
        principal.skin.as_ref().map_or(&[][..], |skin| &skin.joints).clone_into(&mut self.joints);
        self.rigid = self.shapes.is_none()
            && principal.sprite.is_none()
            && principal.skin.is_none()
            && principal.morph.is_none();
        self.visible = principal.visible.is_none_or(|visible| visible.get());
        self.depth = principal.solid.is_none().then(|| principal.transform.translation().z);
        if redressed || self.doubles.iter().all(Option::is_none) {
            let material = principal.solid.as_ref().and_then(|(_, material)| studio.solid.1.get(material.id()));
            self.covers = material.is_some_and(|material| {
                material.alpha_mode == AlphaMode::Opaque && material.specular_transmission == 0.0
            });
        }
        self.doubles
            .drain((count + 1).min(self.doubles.len())..)
            .flatten()
            .for_each(|double| double.dismiss(&mut studio.commands));
        self.doubles.resize_with(count + 1, || None);
    }

    /// Shows one ghost, if the part was any different then. `past` gives an entity's place at that
    /// moment, and whether it has left it.
    pub fn show(
        &mut self,
        shade: Shade,
        moment: Option<Moment>,
        past: impl Fn(Entity) -> Option<(Affine3A, bool)>,
        studio: &mut Studio,
    ) {
        let (rank, own) = (shade.rank as usize, past(self.entity));
        let Some((moment, (mut place, mut differs))) = moment.zip(own).filter(|_| self.visible) else {
            return self.hide(rank, studio);
        };
        if !self.rigid {
            let Some(moved) = self.joints.iter().try_fold(false, |moved, &joint| Some(moved | past(joint)?.1)) else {
                return self.hide(rank, studio);
            };
            differs |= moved || self.weights.differed(moment, 1e-4) == Some(true);
            differs |=
                self.shapes.as_ref().is_some_and(|[positions, _]| positions.differed(moment, 1e-4) == Some(true));
        }
        if !differs || !self.dress(shade, studio) {
            return self.hide(rank, studio);
        }
        let Some(double) = &mut self.doubles[rank] else { return };
        if let Some(depth) = self.depth {
            place.translation.z = depth - DEPTH_STEP * depth.abs().mul_add(1e-3, 1.0) * shade.rank as f32;
        }
        double.shown = true;
        studio.place(double.entity, Some(place));
        if self.rigid {
            return;
        }
        for (&own, &joint) in double.joints.iter().zip(&self.joints) {
            studio.place(own, past(joint).map(|(place, _)| place));
        }
        if let Some((version, sprite)) =
            self.sprites.at(moment).filter(|(version, _)| double.sprite_version != Some(*version))
        {
            let sprite =
                Sprite { color: shade.apply(sprite.color), alpha_mode: SpriteAlphaMode::Blend, ..sprite.clone() };
            match studio.poses.get_mut(double.entity) {
                Ok((Some(mut own), _)) => *own = sprite,
                _ => _ = studio.commands.entity(double.entity).try_insert(sprite),
            }
            double.sprite_version = Some(version);
        }
        if let Ok((_, Some(mut morph))) = studio.poses.get_mut(double.entity)
            && let MeshMorphWeights::Value { weights } = &mut *morph
        {
            self.weights.recall(moment, weights);
        }
        // A paused scene has to stay unchanged, or a traced picture of it would never converge.
        let Some(shapes) = self.shapes.as_ref().filter(|_| double.moment.replace(moment) != Some(moment)) else {
            return;
        };
        if let Some(mut mesh) = double.mesh.as_ref().and_then(|mesh| studio.meshes.get_mut(mesh)) {
            for (series, id) in shapes.iter().zip(DEFORMING) {
                if let Ok(VertexAttributeValues::Float32x3(values)) = mesh.try_attribute_mut(id) {
                    series.recall(moment, values.as_flattened_mut());
                }
            }
        }
    }

    /// Draws the principal again, over the ghosts that are nearer than it.
    pub fn cover(&mut self, studio: &mut Studio) {
        let needed = self.covers && self.doubles.iter().skip(1).flatten().any(|double| double.shown);
        if !needed || !self.dress(Shade { tint: Vec4::ONE, rank: 0 }, studio) {
            return self.hide(0, studio);
        }
        if let (Some(double), Ok(transform)) = (&mut self.doubles[0], studio.transforms.get(self.entity)) {
            double.shown = true;
            studio.place(double.entity, Some(transform.affine()));
        }
    }

    fn hide(&mut self, rank: usize, studio: &mut Studio) {
        if let Some(double) = self.doubles.get_mut(rank).and_then(Option::as_mut).filter(|double| double.shown) {
            double.shown = false;
            studio.place(double.entity, None);
        }
    }
}

impl Double {
    fn dismiss(self, commands: &mut Commands) {
        self.joints.into_iter().chain([self.entity]).for_each(|entity| commands.entity(entity).try_despawn());
    }
}
