//! A copy of Bevy's meshes and materials that other threads can read, and what changed in it.

use std::sync::Arc;

use bevy::{
    camera::visibility::RenderLayers,
    ecs::entity::EntityHashMap,
    light::NotShadowCaster,
    math::Affine3A,
    mesh::{
        morph::{MeshMorphWeights, MorphWeights},
        skinning::{SkinnedMesh, SkinnedMeshInverseBindposes},
    },
    platform::collections::{HashMap, HashSet},
    prelude::*,
};
use bevy_canopy_bridge::{Converted, PLAIN, Pose, Readable, Shape, Textures, convert};
use bevy_canopy_core::{Edits, Foreground, Problems, Stats, Untraced};
use canopy_trace::{Material, Sides};

use crate::{PathTraced, TraceSystems, TracedImage};

/// A visible entity with a mesh.
#[derive(Clone)]
pub struct Item {
    pub shape: Arc<Shape>,
    pub pose: Option<Arc<Pose>>,
    pub material: Arc<Material>,
    pub transform: Affine3A,
    pub sides: Sides,
    pub casts_shadow: bool,
    pub layers: RenderLayers,
    /// For a [`Foreground`] mesh: its layer, and the sorted objects that show over it.
    pub foreground: Option<(i32, Arc<[u32]>)>,
}

impl PartialEq for Item {
    fn eq(&self, other: &Self) -> bool {
        let plain = |item: &Self| {
            (item.transform, item.sides, item.casts_shadow, Arc::as_ptr(&item.shape), Arc::as_ptr(&item.material))
        };
        plain(self) == plain(other)
            && (&self.pose, &self.layers, &self.foreground) == (&other.pose, &other.layers, &other.foreground)
    }
}

/// The number that a frame's object guide shows for an entity.
pub fn object_number(entity: Entity) -> u32 {
    entity.index_u32()
}

/// The scene's meshes. It is empty while no camera is traced.
#[derive(Resource, Default)]
pub struct Mirror {
    pub items: EntityHashMap<Item>,
    /// The entities whose item came, went or changed in this frame.
    pub changed: Vec<Entity>,
    /// Whether a traced surface changed its material in this frame.
    pub restyled: bool,
    /// Whether a traced surface changed at all. Paths never meet the foreground.
    pub retraced: bool,
    /// Whether an item changed in anything but its material.
    stirred: bool,
    pub textures: Textures,
    /// An `Err` is a mesh that cannot be traced, with the reason.
    shapes: HashMap<AssetId<Mesh>, Result<Arc<Shape>, String>>,
    materials: HashMap<AssetId<StandardMaterial>, Converted>,
    /// Entities whose assets have not arrived.
    waiting: HashSet<Entity>,
    active: bool,
}

pub fn plugin(app: &mut App) {
    app.init_resource::<Mirror>().add_systems(Last, update.in_set(TraceSystems::Mirror));
}

#[derive(bevy::ecs::query::QueryData)]
struct Drawn {
    entity: Entity,
    mesh: Ref<'static, Mesh3d>,
    material: Option<Ref<'static, MeshMaterial3d<StandardMaterial>>>,
    transform: Ref<'static, GlobalTransform>,
    visible: Option<Ref<'static, InheritedVisibility>>,
    layers: Option<Ref<'static, RenderLayers>>,
    shadowless: Option<Ref<'static, NotShadowCaster>>,
    foreground: Option<&'static Foreground>,
    untraced: Option<Ref<'static, Untraced>>,
    skin: Option<&'static SkinnedMesh>,
    morph: Option<&'static MeshMorphWeights>,
}

impl DrawnItem<'_, '_> {
    /// Whether its item may differ from the last frame's, apart from its assets.
    fn may_have_changed(&self) -> bool {
        fn changed<T>(part: &Option<Ref<T>>) -> bool {
            part.as_ref().is_some_and(Ref::is_changed)
        }
        let watched = self.skin.is_some() || self.morph.is_some() || self.foreground.is_some();
        let own =
            self.mesh.is_changed() || self.transform.is_changed() || changed(&self.material) || changed(&self.visible);
        watched || own || changed(&self.layers) || changed(&self.shadowless) || changed(&self.untraced)
    }
}

#[derive(bevy::ecs::system::SystemParam)]
struct Sources<'w, 's> {
    meshes: Readable<'w, Mesh>,
    images: Readable<'w, Image>,
    materials: Res<'w, Assets<StandardMaterial>>,
    textures: Res<'w, Textures>,
    bind_poses: Res<'w, Assets<SkinnedMeshInverseBindposes>>,
    transforms: Query<'w, 's, &'static GlobalTransform>,
    weights: Query<'w, 's, &'static MorphWeights>,
    children: Query<'w, 's, &'static Children>,
}

#[derive(bevy::ecs::system::SystemParam)]
struct Removals<'w, 's> {
    meshes: RemovedComponents<'w, 's, Mesh3d>,
    materials: RemovedComponents<'w, 's, MeshMaterial3d<StandardMaterial>>,
    layers: RemovedComponents<'w, 's, RenderLayers>,
    shadowless: RemovedComponents<'w, 's, NotShadowCaster>,
    untraced: RemovedComponents<'w, 's, Untraced>,
    foreground: RemovedComponents<'w, 's, Foreground>,
    skins: RemovedComponents<'w, 's, SkinnedMesh>,
    morphs: RemovedComponents<'w, 's, MeshMorphWeights>,
}

fn update(
    mut mirror: ResMut<Mirror>,
    cameras: Query<&TracedImage, With<PathTraced>>,
    drawn: Query<Drawn>,
    sources: Sources,
    mut edits: (Edits<Mesh>, Edits<Image>, Edits<StandardMaterial>),
    mut removals: Removals,
    mut stats: ResMut<Stats>,
    mut problems: Problems,
) {
    if cameras.is_empty() {
        if mirror.active {
            *mirror = default();
        }
        return;
    } else if !mirror.active {
        mirror.textures = sources.textures.emptied();
    }
    stats.time("mirror_ms", || {
        let (meshes, images, materials) = (edits.0.read_all(), edits.1.read_all(), edits.2.read_all());
        // A screen that shows a traced picture follows it only while something else moves, or no
        // camera that sees it could converge.
        if !mirror.stirred {
            cameras.iter().for_each(|camera| _ = images.remove(&camera.image.id()));
        }
        let mirror = &mut *mirror;
        (mirror.restyled, mirror.retraced, mirror.stirred, mirror.changed) = (false, false, false, Vec::new());
        mirror.textures.forget(images);
        if !images.is_empty() {
            materials.extend(
                mirror
                    .materials
                    .iter()
                    .filter(|(_, known)| known.images.iter().any(|id| images.contains(id)))
                    .map(|(id, _)| *id),
            );
        }
        materials.iter().for_each(|id| _ = mirror.materials.remove(id));
        let stale: HashMap<AssetId<Mesh>, Arc<Shape>> =
            meshes.iter().filter_map(|id| Some((*id, mirror.shapes.remove(id)?.ok()?))).collect();

        let Removals {
            meshes: a,
            materials: b,
            layers: c,
            shadowless: d,
            untraced: e,
            foreground: f,
            skins: g,
            morphs: h,
        } = &mut removals;
        let mut due = std::mem::take(&mut mirror.waiting);
        due.extend(
            a.read()
                .chain(b.read())
                .chain(c.read())
                .chain(d.read())
                .chain(e.read())
                .chain(f.read())
                .chain(g.read())
                .chain(h.read()),
        );
        let everything = !std::mem::replace(&mut mirror.active, true);
        for entity in &drawn {
            let restyled = entity.material.as_ref().is_some_and(|material| materials.contains(&material.id()));
            if due.remove(&entity.entity)
                || everything
                || restyled
                || entity.may_have_changed()
                || meshes.contains(&entity.mesh.id())
            {
                let item = mirror.read(&entity, &sources, &stale, &mut problems);
                mirror.set(entity.entity, item);
            }
        }
        due.into_iter().for_each(|gone| mirror.set(gone, None));
    });
}

impl Mirror {
    fn set(&mut self, entity: Entity, item: Option<Item>) {
        let old = self.items.get(&entity);
        if old != item.as_ref() {
            self.restyled |= old
                .zip(item.as_ref())
                .is_some_and(|(old, new)| new.foreground.is_none() && !Arc::ptr_eq(&old.material, &new.material));
            self.stirred |= old.zip(item.as_ref()).is_none_or(|(old, new)| Arc::ptr_eq(&old.material, &new.material));
            self.retraced |= old.into_iter().chain(&item).any(|item| item.foreground.is_none());
            self.changed.push(entity);
            match item {
                Some(item) => self.items.insert(entity, item),
                None => self.items.remove(&entity),
            };
        }
    }

    fn read(
        &mut self,
        drawn: &DrawnItem,
        sources: &Sources,
        stale: &HashMap<AssetId<Mesh>, Arc<Shape>>,
        problems: &mut Problems,
    ) -> Option<Item> {
        let (entity, id) = (drawn.entity, drawn.mesh.id());
        if drawn.visible.as_ref().is_some_and(|visible| !visible.get())
            || (drawn.untraced.is_some() && drawn.foreground.is_none())
        {
            return None;
        }
        let material = drawn.material.as_ref().map(|handle| Some((handle.id(), sources.materials.get(handle.id())?)));
        let bind_poses = drawn.skin.map(|skin| sources.bind_poses.get(&skin.inverse_bindposes));
        let (Some(mesh), None | Some(Some(_)), None | Some(Some(_))) = (sources.meshes.get(id), material, bind_poses)
        else {
            self.waiting.insert(entity);
            return None;
        };
        let shape = self.shapes.entry(id).or_insert_with(|| Shape::new(mesh, stale.get(&id)).map(Arc::new));
        let shape = shape.clone().map_err(|cause| problems.warn(entity, format!("it is not traced: {cause}"))).ok()?;
        let converted = match material.flatten() {
            Some((id, material)) => {
                self.materials.entry(id).or_insert_with(|| convert(material, &mut self.textures, &sources.images))
            }
            None => &*PLAIN,
        };
        if let Some(fault) = &converted.fault {
            problems.warn(entity, fault);
        }
        let joints = drawn.skin.zip(bind_poses.flatten()).filter(|_| shape.is_skinned()).map(|(skin, bind_poses)| {
            let joint = |(joint, bind): (&Entity, &Mat4)| {
                sources.transforms.get(*joint).map_or(Affine3A::IDENTITY, GlobalTransform::affine)
                    * Affine3A::from_mat4(*bind)
            };
            skin.joints.iter().zip(bind_poses.iter()).map(joint).collect::<Vec<Affine3A>>()
        });
        let weights = match drawn.morph {
            Some(MeshMorphWeights::Value { weights }) => weights,
            Some(MeshMorphWeights::Reference(owner)) => {
                sources.weights.get(*owner).map_or(&[][..], MorphWeights::weights)
            }
            None => &[],
        };
        let (pose, transform) = Pose::new(joints, weights, drawn.transform.affine());
        let foreground = drawn.foreground.map(|Foreground { beneath, layer }| {
            let family = beneath.iter().flat_map(|&root| sources.children.iter_descendants(root).chain([root]));
            let mut objects: Vec<u32> = family.map(object_number).collect();
            objects.sort_unstable();
            (*layer, objects.into())
        });
        Some(Item {
            shape,
            pose,
            material: converted.material.clone(),
            sides: converted.sides(transform),
            transform,
            casts_shadow: drawn.shadowless.is_none(),
            layers: drawn.layers.as_deref().cloned().unwrap_or_default(),
            foreground,
        })
    }
}
