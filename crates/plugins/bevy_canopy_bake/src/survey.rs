//! Finding the meshes and lights that a bake covers, and the marks by which it knows them.

use bevy::{
    camera::visibility::RenderLayers,
    ecs::{query::QueryData, system::SystemParam},
    light::{NotShadowCaster, RectLight},
    mesh::{morph::MeshMorphWeights, skinning::SkinnedMesh},
    platform::collections::HashMap,
    prelude::*,
};
use bevy_canopy_bridge::Readable;
use bevy_canopy_core::{Sheet, Untraced, positions, triangles, uncompressed};
use canopy_bake::Mark;

use crate::{OnAxis, Unbaked, albedo::Albedos, dress::Dressed};

#[derive(QueryData)]
pub struct Part {
    pub entity: Entity,
    mesh: &'static Mesh3d,
    pub material: Option<&'static MeshMaterial3d<StandardMaterial>>,
    pub transform: &'static GlobalTransform,
    pub dressed: Option<&'static Dressed>,
    pub axis: Option<&'static OnAxis>,
    pub shadowless: Has<NotShadowCaster>,
}

impl PartItem<'_, '_> {
    /// The mesh that its owner gave it.
    pub fn mesh(&self) -> &Handle<Mesh> {
        self.dressed.filter(|dressed| dressed.worn == self.mesh.id()).map_or(&self.mesh.0, |dressed| &dressed.original)
    }
}

pub type Still = (Without<Untraced>, Without<SkinnedMesh>, Without<MeshMorphWeights>, Without<Sheet>);
type Lights = AnyOf<(&'static DirectionalLight, &'static PointLight, &'static SpotLight, &'static RectLight)>;

#[derive(SystemParam)]
pub struct Survey<'w, 's> {
    pub parts: Query<'w, 's, Part, Still>,
    pub lights: Query<'w, 's, (Entity, &'static GlobalTransform, Lights), Without<Untraced>>,
    pub meshes: Readable<'w, Mesh>,
    lineage: Query<
        'w,
        's,
        (
            Option<&'static ChildOf>,
            Option<&'static Name>,
            Option<&'static Visibility>,
            Option<&'static RenderLayers>,
            Has<Unbaked>,
        ),
    >,
}

/// A mesh's kind, and some points by which its shape and place are known. `None` if it cannot be read.
pub type Outlines = HashMap<AssetId<Mesh>, Option<(u32, [Vec3; 4])>>;

fn outline(mesh: &Mesh) -> Option<(u32, [Vec3; 4])> {
    let mesh = &*uncompressed(mesh);
    let (points, triangles) = (positions(mesh).ok()?, triangles(mesh).ok()?);
    let mut hasher = crc32fast::Hasher::new_with_initial(points.len() as u32);
    hasher.update(bytemuck::cast_slice(&triangles));
    let sound = || points.iter().copied().map(Vec3::from).filter(|point| point.is_finite());
    let (min, max) = (sound().reduce(Vec3::min)?, sound().reduce(Vec3::max)?);
    let (sum, total) = (1u32..)
        .zip(sound())
        .map(|(number, point)| (f64::from(number % 7), point.as_dvec3()))
        .fold((bevy::math::DVec3::ZERO, 0.0), |(sum, total), (weight, point)| (sum + point * weight, total + weight));
    // The highest bit tells a mesh from a light.
    Some((hasher.finalize() | 1 << 31, [(sum / total).as_vec3(), min, max, min.with_y(max.y)]))
}

impl Survey<'_, '_> {
    /// An entity, then those above it.
    fn line(&self, entity: Entity) -> impl Iterator<Item = (Option<&Name>, Option<&Visibility>, bool)> {
        let above = |parts: &(Option<&ChildOf>, _, _, _, _)| self.lineage.get(parts.0?.parent()).ok();
        std::iter::successors(self.lineage.get(entity).ok(), above)
            .map(|(_, name, visibility, _, unbaked)| (name, visibility, unbaked))
    }

    pub fn layers(&self, entity: Entity) -> &RenderLayers {
        self.lineage.get(entity).ok().and_then(|parts| parts.3).unwrap_or_default()
    }

    /// Whether the bake on `owner` may hold an entity.
    pub fn covers(&self, owner: Entity, entity: Entity) -> bool {
        self.layers(owner).intersects(self.layers(entity)) && self.line(entity).all(|(.., unbaked)| !unbaked)
    }

    pub fn is_shown(&self, entity: Entity) -> bool {
        let mut stated =
            self.line(entity).filter_map(|(_, visibility, _)| visibility.filter(|own| **own != Visibility::Inherited));
        stated.next() != Some(&Visibility::Hidden)
    }

    fn name(&self, entity: Entity, otherwise: &str) -> String {
        self.line(entity).find_map(|(name, ..)| name).map_or_else(|| otherwise.into(), |name| format!("\"{name}\""))
    }

    /// `None` for a mesh that has not loaded, or cannot be read.
    pub fn mark_part(&self, part: &PartItem, outlines: &mut Outlines, albedos: &mut Albedos) -> Option<Mark> {
        let mesh = self.meshes.get(part.mesh().id())?;
        let (kind, points) = (*outlines.entry(part.mesh().id()).or_insert_with(|| outline(mesh)))?;
        let mut look = Vec::new();
        if let Some(id) = part.material.map(|material| material.id()) {
            look.extend(albedos.materials.get(id)?.emissive.to_f32_array_no_alpha());
            look.extend(albedos.of(id).filter(|_| part.axis.is_none()).iter().flat_map(Vec3::to_array));
        }
        let points = points.map(|point| part.transform.transform_point(point).to_array()).to_vec();
        Some(Mark { name: self.name(part.entity, "a mesh"), kind, points, look, place: None })
    }

    pub fn mark_light(&self, entity: Entity) -> Option<Mark> {
        let (_, transform, kinds) = self.lights.get(entity).ok()?;
        let (at, ahead) = (transform.translation(), transform.transform_point(Vec3::NEG_Z));
        let (kind, points, colour, power, shape) = match kinds {
            (Some(sun), ..) => {
                (0, [Vec3::ZERO, (ahead - at).normalize_or_zero()], sun.color, sun.illuminance, [0.0; 2])
            }
            (_, Some(bulb), ..) => (1, [at, at + Vec3::Y], bulb.color, bulb.intensity, [bulb.range, 0.0]),
            (_, _, Some(spot), _) => (2, [at, ahead], spot.color, spot.intensity, [spot.range, spot.outer_angle]),
            (.., panel) => {
                panel.map(|panel| (3, [at, ahead], panel.color, panel.intensity, [panel.width, panel.height]))?
            }
        };
        let look = (colour.to_linear().to_vec3() * power).to_array().into_iter().chain(shape).collect();
        Some(Mark {
            name: self.name(entity, "a light"),
            kind,
            points: points.map(Into::into).to_vec(),
            look,
            place: None,
        })
    }
}
