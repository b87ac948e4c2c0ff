//! Playing each effect into a mesh of its own.

use bevy::{
    asset::RenderAssetUsages,
    camera::visibility::{NoFrustumCulling, RenderLayers},
    image::ImageSampler,
    light::NotShadowCaster,
    mesh::{Indices, PrimitiveTopology, VertexAttributeValues},
    platform::collections::HashMap,
    prelude::*,
    render::render_resource::{Extent3d, TextureDimension, TextureFormat},
};
use bevy_canopy_core::{Clock, Foreground, Medium, PictureHeight, Sheet, Solids, Stats, Winds, Workers};
use canopy_ambient::{Facing, Lens, Onset, Quads, Stage, Stamp, Surroundings, Swarm, budget::Off};
use smallvec::SmallVec;

use crate::{Ambient, Grant};

#[derive(Component)]
pub struct Playing {
    /// The last valid settings.
    ambient: Ambient,
    swarm: Swarm,
    /// The entity that draws it.
    drawn: Entity,
    mesh: Handle<Mesh>,
    material: Handle<StandardMaterial>,
    /// The step, the fraction past it, and the view that the mesh shows.
    shown: Option<(u64, f32, Stage, Lens)>,
}

pub fn release(removed: On<Remove<Ambient>>, playing: Query<&Playing>, mut commands: Commands) {
    if let Ok(playing) = playing.get(removed.entity) {
        commands.entity(playing.drawn).try_despawn();
    }
    commands.entity(removed.entity).try_remove::<(Playing, Grant)>();
}

fn picture(stamp: Stamp) -> Image {
    let size = Extent3d { width: Stamp::SIZE, height: Stamp::SIZE, depth_or_array_layers: 1 };
    let mut image =
        Image::new_uninit(size, TextureDimension::D2, TextureFormat::Rgba8Unorm, RenderAssetUsages::default());
    (image.data, image.sampler, image.texture_descriptor.mip_level_count) =
        (Some(stamp.texels()), ImageSampler::linear(), Stamp::LEVELS);
    image
}

fn material(ambient: &Ambient, stamp: Handle<Image>) -> StandardMaterial {
    let (look, tumbles) = (ambient.look, ambient.particles.facing == Facing::Tumble);
    StandardMaterial {
        base_color: (LinearRgba::WHITE * if look.glow > 0.0 { look.glow } else { 1.0 }).with_alpha(1.0).into(),
        base_color_texture: Some(stamp),
        unlit: look.glow > 0.0,
        alpha_mode: if look.additive { AlphaMode::Add } else { AlphaMode::Blend },
        reflectance: 0.0,
        perceptual_roughness: 1.0,
        diffuse_transmission: if tumbles { 0.4 } else { 0.0 },
        double_sided: tumbles,
        cull_mode: None,
        ..default()
    }
}

/// Room for this many quads, all with no area. One that faces the camera is lit as if it faced up.
fn quads(count: usize) -> Mesh {
    let corners = [[0.0, 1.0], [1.0, 1.0], [1.0, 0.0], [0.0, 0.0]];
    Mesh::new(PrimitiveTopology::TriangleList, RenderAssetUsages::default())
        .with_inserted_attribute(Mesh::ATTRIBUTE_POSITION, vec![[0.0; 3]; 4 * count])
        .with_inserted_attribute(Mesh::ATTRIBUTE_NORMAL, vec![Vec3::Y; 4 * count])
        .with_inserted_attribute(Mesh::ATTRIBUTE_UV_0, corners.repeat(count))
        .with_inserted_attribute(Mesh::ATTRIBUTE_COLOR, vec![[0.0; 4]; 4 * count])
        .with_inserted_indices(Indices::U32(
            (0..count as u32).flat_map(|quad| [0, 1, 2, 0, 2, 3].map(|corner| 4 * quad + corner)).collect(),
        ))
}

pub fn prepare(
    mut effects: Query<(Entity, &Ambient, &Grant, Option<&mut Playing>, Option<Ref<RenderLayers>>)>,
    (mut meshes, mut images, mut materials): (
        ResMut<Assets<Mesh>>,
        ResMut<Assets<Image>>,
        ResMut<Assets<StandardMaterial>>,
    ),
    mut stamps: Local<HashMap<Stamp, AssetId<Image>>>,
    mut commands: Commands,
) {
    for (entity, ambient, _, playing, layers) in
        effects.iter_mut().filter(|(_, _, grant, ..)| grant.0 != Err(Off::Invalid))
    {
        let mut material = || {
            let known = stamps.get(&ambient.look.stamp).and_then(|&id| images.get_strong_handle(id));
            let stamp = known.unwrap_or_else(|| images.add(picture(ambient.look.stamp)));
            stamps.insert(ambient.look.stamp, stamp.id());
            material(ambient, stamp)
        };
        let drawn = match playing {
            Some(mut playing) => {
                if playing.ambient != *ambient {
                    let _ = materials.insert(&playing.material, material());
                    let _ = meshes.insert(&playing.mesh, quads(1));
                    (playing.ambient, playing.shown) =
                        (*ambient, playing.shown.map(|(steps, _, stage, lens)| (steps, -1.0, stage, lens)));
                }
                playing.drawn
            }
            None => {
                let (mesh, material) = (meshes.add(quads(1)), materials.add(material()));
                let rules = (Foreground::default(), NotShadowCaster, NoFrustumCulling, Pickable::IGNORE);
                let drawn = commands.spawn((Mesh3d(mesh.clone()), MeshMaterial3d(material.clone()), rules)).id();
                commands.entity(entity).try_insert(Playing {
                    ambient: *ambient,
                    swarm: default(),
                    drawn,
                    mesh,
                    material,
                    shown: None,
                });
                drawn
            }
        };
        if let Some(layers) = layers.filter(Ref::is_changed) {
            commands.entity(drawn).try_insert((*layers).clone());
        }
    }
}

fn lens(
    camera: &Camera,
    projection: &Projection,
    transform: &GlobalTransform,
    picture: Option<&PictureHeight>,
) -> Lens {
    let height =
        picture.map(|height| height.0).or(camera.physical_viewport_size().map(|size| size.y)).unwrap_or(336).max(1);
    let clip = projection.get_clip_from_view();
    let pixel = 2.0 / (clip.y_axis.y * height as f32);
    let footprint = if clip.w_axis.w == 0.0 { [0.0, pixel] } else { [pixel, 0.0] };
    Lens { forward: *transform.forward(), up: *transform.up(), footprint }
}

pub fn play(
    mut effects: Query<(&mut Playing, Ref<Grant>, &GlobalTransform)>,
    cameras: Query<(&Camera, &Projection, &GlobalTransform, Option<&PictureHeight>), With<Camera3d>>,
    (media, sheets): (Query<&Medium>, Query<&Sheet>),
    (clock, winds, solids, workers): (Res<Clock>, Res<Winds>, Res<Solids>, Res<Workers>),
    mut meshes: ResMut<Assets<Mesh>>,
    mut stats: ResMut<Stats>,
) {
    let sound =
        cameras.iter().filter(|(camera, _, transform, _)| camera.is_active && transform.affine().inverse().is_finite());
    let Some((camera, projection, view, picture)) =
        sound.max_by_key(|(camera, ..)| camera.order).filter(|_| !effects.is_empty())
    else {
        return;
    };
    let (lens, eye) = (lens(camera, projection, view, picture), view.translation());
    let (gases, sheets): (SmallVec<_, 64>, SmallVec<_, 256>) =
        (media.iter().map(|medium| &*medium.0).collect(), sheets.iter().map(|sheet| &sheet.surface).collect());
    let surroundings = Surroundings { wind: &winds, gases: &gases, solids: &solids, sheets: &sheets };
    stats.time("ambient_ms", || {
        for (mut playing, grant, transform) in &mut effects {
            let Playing { ambient, swarm, mesh, shown, .. } = &mut *playing;
            let travel = shown.map_or(Vec3::ZERO, |(_, _, stage, _)| eye - stage.eye);
            let velocity = if clock.frame().is_zero() { Vec3::ZERO } else { travel / clock.frame().as_secs_f32() };
            let stage = Stage::new(&ambient.particles, transform.translation(), eye, lens.forward, velocity);
            let now = (clock.steps(), clock.overstep_fraction(), stage, lens);
            let before = shown.replace(now);
            if (before == Some(now) && !grant.is_changed()) || (swarm.quads() == 0 && grant.count() == 0) {
                continue;
            }
            let Some(mesh) = meshes.get_mut(&*mesh).map(|mesh| mesh.into_inner()) else { continue };
            let advance = || {
                // The look decides the seed, so the particles do not depend on which entity plays them.
                swarm.prepare(
                    &ambient.particles,
                    ambient.look.stamp as u32 + ambient.particles.life.y.to_bits(),
                    stage,
                    &surroundings,
                );
                let onset = if before.is_none() || !clock.is_running() { Onset::Settled } else { Onset::Gradual };
                swarm.resize(grant.count() as usize, onset, &surroundings);
                (before.map_or(now.0, |before| before.0)..now.0)
                    .for_each(|_| swarm.step(clock.step_secs(), &surroundings));
                write(
                    swarm,
                    mesh,
                    &lens,
                    (1.0 - now.1) * clock.step_secs(),
                    ambient.look.colours.map(|colour| colour.to_linear().to_vec4()),
                );
            };
            workers.run(advance);
        }
    });
}

fn write(swarm: &Swarm, mesh: &mut Mesh, lens: &Lens, lag: f32, palette: [Vec4; 2]) {
    if mesh.count_vertices() != 4 * swarm.quads().max(1) {
        *mesh = quads(swarm.quads().max(1));
    }
    // Attributes come in the order of their ids.
    let mut values = mesh.attributes_mut().map(|(_, values)| values);
    use VertexAttributeValues::{Float32x3, Float32x4};
    if let (Some(Float32x3(positions)), Some(Float32x3(normals)), Some(_), Some(Float32x4(colours))) =
        (values.next(), values.next(), values.next(), values.next())
    {
        swarm.write(lens, lag, palette, Quads { positions, colours, normals });
    }
}
