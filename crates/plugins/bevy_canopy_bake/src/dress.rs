//! Putting a bake on its scene, in Bevy's own components, and taking it off.

use std::sync::Arc;

use bevy::{
    camera::visibility::RenderLayers,
    ecs::system::SystemState,
    light::{IrradianceVolume, ParallaxCorrection},
    mesh::{Indices, PrimitiveTopology},
    pbr::Lightmap,
    platform::collections::HashMap,
    prelude::*,
};
use bevy_canopy_bridge::Readable;
use bevy_canopy_core::uncompressed;
use canopy_bake::{Baked, Manifest, Place, Unwrap};

use crate::showing::{Showing, Textures};

/// On a mesh that a bake gave a lightmap.
#[derive(Component)]
pub struct Dressed {
    pub by: Entity,
    pub place: Place,
    pub original: Handle<Mesh>,
    /// The mesh with lightmap coordinates that it has in that one's place.
    pub worn: AssetId<Mesh>,
}

pub fn plugin(app: &mut App) {
    app.add_observer(strip);
}

fn strip(
    removed: On<Remove<Showing>>,
    owners: Query<&Showing>,
    parts: Query<(Entity, &Dressed)>,
    mut commands: Commands,
) {
    for (part, _) in parts.iter().filter(|(_, dressed)| dressed.by == removed.entity) {
        commands.entity(part).queue_silenced(Undress);
    }
    for &probe in owners.get(removed.entity).iter().flat_map(|showing| &showing.fit.probes) {
        commands.entity(probe).try_despawn();
    }
}

/// Gives a mesh back its live light.
pub struct Undress;

impl EntityCommand for Undress {
    type Out = ();

    fn apply(self, mut entity: EntityWorldMut) {
        let Some(Dressed { original, worn, .. }) = entity.take() else { return };
        if let Some(mut mesh) = entity.remove::<Lightmap>().get_mut::<Mesh3d>().filter(|mesh| mesh.id() == worn) {
            mesh.0 = original;
        }
    }
}

/// Gives some meshes their lightmaps.
pub struct Dress {
    by: Entity,
    baked: Arc<Baked>,
    image: Handle<Image>,
    parts: Vec<(Entity, Handle<Mesh>, Place)>,
}

impl Dress {
    pub fn new(by: Entity, baked: Arc<Baked>, image: Handle<Image>) -> Self {
        Self { by, baked, image, parts: Vec::new() }
    }

    pub fn add(&mut self, part: Entity, original: Handle<Mesh>, place: Place) {
        self.parts.push((part, original, place));
    }
}

impl Command for Dress {
    type Out = ();

    fn apply(self, world: &mut World) {
        let (mut made, mut readable) = (HashMap::new(), SystemState::<Readable<Mesh>>::new(world));
        for (part, original, place) in self.parts {
            let worn = made.entry((original.id(), place.unwrap)).or_insert_with(|| {
                let Some(unwrap) = place.unwrap else { return Some(original.clone()) };
                let mesh =
                    unwrapped(readable.get(world).ok()?.get(original.id())?, self.baked.unwraps.get(unwrap as usize)?)?;
                Some(world.resource_mut::<Assets<Mesh>>().add(mesh))
            });
            let (Some(worn), Ok(mut part)) = (worn.clone(), world.get_entity_mut(part)) else { continue };
            let [corner, size] = [place.corner, place.size]
                .map(|texels| UVec2::from(texels).as_vec2() / self.baked.direct.size.as_vec2());
            let lightmap = Lightmap {
                image: self.image.clone(),
                uv_rect: Rect::from_corners(corner, corner + size),
                bicubic_sampling: true,
            };
            part.insert((Dressed { by: self.by, place, original, worn: worn.id() }, Mesh3d(worn), lightmap));
        }
    }
}

/// `None` if the unwrap is of another mesh.
fn unwrapped(original: &Mesh, Unwrap { sources, uvs, triangles }: &Unwrap) -> Option<Mesh> {
    let mut mesh = Mesh::new(PrimitiveTopology::TriangleList, original.asset_usage);
    for (attribute, values) in uncompressed(original).try_attributes().ok()? {
        sources.iter().all(|&source| (source as usize) < values.len()).then_some(())?;
        mesh.try_insert_attribute(*attribute, values.clone()).ok()?;
    }
    let split = mesh.with_inserted_indices(Indices::U32(sources.clone())).with_duplicated_vertices();
    Some(
        split
            .with_inserted_attribute(Mesh::ATTRIBUTE_UV_1, uvs.clone())
            .with_inserted_indices(Indices::U32(triangles.concat())),
    )
}

/// The reflection probe, the irradiance volume, and the volume that lights all beyond that one.
pub fn spawn_probes(
    commands: &mut Commands,
    Manifest { room, volume, .. }: &Manifest,
    textures: &Textures,
    layers: &RenderLayers,
) -> Vec<Entity> {
    let mut spawn = |name: &'static str, centre: Vec3, size: Vec3, falloff: f32| {
        let place = Transform::from_translation(centre).with_scale(size);
        let probe = LightProbe { falloff: Vec3::splat(falloff) };
        commands.spawn((Name::new(name), probe, place, GlobalTransform::from(place), layers.clone())).id()
    };
    let (min, max) = (Vec3::from(volume.min), Vec3::from(volume.max));
    let far = (max - min).max_element();
    // Bevy gives a mesh outside every volume no indirect light at all. So slow a falloff makes the
    // outer volume count for nothing inside the inner one, and its offset makes that one the nearer.
    let probes = [
        spawn("baked reflections", room.centre.into(), Vec3::splat(2.0 * room.reach), 0.0),
        spawn("baked volume", min.midpoint(max), max - min, 0.0),
        spawn("baked distance", max + Vec3::Y * 100.0 * far, Vec3::splat(10_000.0 * far), 1e4),
    ];
    let reflections = EnvironmentMapLight {
        diffuse_map: textures.matte.clone(),
        specular_map: textures.probe.clone(),
        intensity: 1.0,
        affects_lightmapped_mesh_diffuse: false,
        ..default()
    };
    let walls = room
        .walls
        .map_or(ParallaxCorrection::None, |walls| ParallaxCorrection::Custom(Vec3::from(walls) / (2.0 * room.reach)));
    commands.entity(probes[0]).insert((reflections, walls));
    for (probe, voxels) in probes[1..].iter().zip([&textures.volume, &textures.distance]) {
        commands.entity(*probe).insert(IrradianceVolume {
            voxels: voxels.clone(),
            intensity: 1.0,
            affects_lightmapped_meshes: false,
        });
    }
    probes.into()
}
