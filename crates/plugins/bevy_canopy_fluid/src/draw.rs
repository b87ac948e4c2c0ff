//! Gas in Bevy's rasteriser: a box whose material marches through a 3D texture, and the fire's light.

mod material;

use std::f32::consts::PI;

use bevy::{
    asset::RenderAssetUsages,
    camera::{Exposure, visibility::RenderLayers},
    core_pipeline::prepass::DepthPrepass,
    light::NotShadowCaster,
    math::Affine3A,
    prelude::*,
    render::render_resource::{Extent3d, TextureDimension, TextureFormat},
};
use bevy_canopy_core::{CanopySystems, Medium, PictureHeight, Untraced, VolumeStyle, Workers};
use canopy_math::{
    medium::{Albedo, Gas},
    wide::LUMINANCE,
};
use half::{f16, slice::HalfFloatSliceExt};
use rayon::prelude::*;

pub use self::material::register;
use self::material::{Cloud, CloudMaterial};
use crate::simulate::Simulation;

/// The stand-ins of one box.
#[derive(Component)]
struct Drawn {
    cube: Entity,
    light: Entity,
    material: Handle<CloudMaterial>,
    stale: bool,
}

pub fn plugin(app: &mut App) {
    app.add_observer(|removed: On<Remove<Medium>>, drawn: Query<&Drawn>, mut commands: Commands| {
        if let Ok(drawn) = drawn.get(removed.entity) {
            [drawn.cube, drawn.light].into_iter().for_each(|part| commands.entity(part).try_despawn());
            commands.entity(removed.entity).try_remove::<Drawn>();
        }
    });
    let drawable = |materials: Option<Res<Assets<CloudMaterial>>>| materials.is_some();
    app.add_systems(
        PostUpdate,
        (add_parts, update_parts).chain().run_if(drawable).after(CanopySystems::Present).before(CanopySystems::Ambient),
    );
}

fn add_parts(
    boxes: Query<Entity, (With<Medium>, Without<Drawn>)>,
    cameras: Query<Entity, (With<Camera3d>, Without<DepthPrepass>)>,
    drawn: Query<(), With<Drawn>>,
    (mut meshes, mut images, mut materials): (
        ResMut<Assets<Mesh>>,
        ResMut<Assets<Image>>,
        ResMut<Assets<CloudMaterial>>,
    ),
    mut commands: Commands,
) {
    for entity in &boxes {
        let [fields, albedo] = [(); 2].map(|()| images.add(texture(UVec3::ONE, vec![0; 8])));
        let material = materials.add(CloudMaterial { cloud: default(), fields, albedo });
        let cube = (
            Mesh3d(meshes.add(Mesh::from(Cuboid::default()).translated_by(Vec3::splat(0.5)))),
            MeshMaterial3d(material.clone()),
            NotShadowCaster,
        );
        let part = (ChildOf(entity), Untraced, Visibility::Hidden);
        let (cube, light) =
            (commands.spawn((cube, part.clone())).id(), commands.spawn((PointLight::default(), part)).id());
        commands.entity(entity).try_insert(Drawn { cube, light, material, stale: true });
    }
    // The march ends at the scene's depth.
    for camera in cameras.iter().filter(|_| !drawn.is_empty() || !boxes.is_empty()) {
        commands.entity(camera).try_insert(DepthPrepass);
    }
}

fn texture(size: UVec3, halves: Vec<u8>) -> Image {
    let extent = Extent3d { width: size.x, height: size.y, depth_or_array_layers: size.z };
    let image =
        Image::new(extent, TextureDimension::D3, halves, TextureFormat::Rgba16Float, RenderAssetUsages::default());
    Image { sampler: bevy::image::ImageSampler::linear(), ..image }
}

/// Overwrites a texture with four channels. One that is `None` is zero.
fn fill(image: &mut Image, size: UVec3, channels: [Option<&[f32]>; 4]) {
    let (mut bytes, row) = (image.data.take().unwrap_or_default(), (size.x * size.y) as usize);
    bytes.resize(8 * size.element_product() as usize, 0);
    bytes.par_chunks_mut(8 * row).enumerate().for_each_init(
        Default::default,
        |(floats, halves): &mut (Vec<[f32; 4]>, Vec<f16>), (z, bytes)| {
            floats.resize(row, [0.0; 4]);
            halves.resize(4 * row, f16::ZERO);
            for (channel, values) in
                channels.iter().enumerate().filter_map(|(channel, values)| Some((channel, (*values)?)))
            {
                floats
                    .iter_mut()
                    .zip(&values[z * row..])
                    .for_each(|(texel, value)| texel[channel] = value.min(60_000.0));
            }
            halves.convert_from_f32_slice(floats.as_flattened());
            bytes.copy_from_slice(bytemuck::cast_slice(halves.reinterpret_cast()));
        },
    );
    *image = texture(size, bytes);
}

/// The fire as one lamp: its place in the world, and its intensity as the camera sees it.
fn flame(gas: &Gas) -> Option<(Vec3, Vec3)> {
    let ([red, green, blue], size) = (gas.emission.as_ref()?, gas.size());
    let (mut sum, mut moment) = (Vec3::ZERO, Vec3::ZERO);
    for (index, &red) in (0u32..).zip(&red.values).filter(|(_, red)| **red > 0.0) {
        let glow = Vec3::new(red, green.values[index as usize], blue.values[index as usize]);
        let cell = UVec3::new(index % size.x, index / size.x % size.y, index / (size.x * size.y));
        (sum, moment) = (sum + glow, moment + (cell.as_vec3() + 0.5) * glow.dot(LUMINANCE));
    }
    let place = gas.world_from_grid.transform_point3(moment / sum.dot(LUMINANCE));
    place.is_finite().then(|| (place, sum * gas.world_from_grid.matrix3.determinant().abs()))
}

fn update_parts(
    mut boxes: Query<(Ref<Medium>, Ref<VolumeStyle>, Option<&Simulation>, Option<Ref<RenderLayers>>, &mut Drawn)>,
    mut parts: Query<(&mut GlobalTransform, &mut Visibility, Option<&mut PointLight>), With<Untraced>>,
    cameras: Query<(&Camera, Option<&Exposure>), (With<Camera3d>, Without<PictureHeight>)>,
    (mut images, mut materials): (ResMut<Assets<Image>>, ResMut<Assets<CloudMaterial>>),
    workers: Res<Workers>,
    mut commands: Commands,
) {
    let Some((_, exposure)) = cameras.iter().find(|(camera, _)| camera.is_active) else {
        return boxes.iter_mut().for_each(|(.., mut drawn)| drawn.stale = true);
    };
    let exposure = exposure.copied().unwrap_or_default().exposure();
    for (gas, style, simulation, layers, mut drawn) in &mut boxes {
        let Ok([cube, lamp]) = parts.get_many_mut([drawn.cube, drawn.light]) else { continue };
        let ((mut cube_place, mut cube_shown, _), (mut lamp_place, mut lamp_shown, light)) = (cube, lamp);
        if let Some(layers) = layers.filter(|layers| layers.is_changed() || drawn.stale) {
            [drawn.cube, drawn.light]
                .into_iter()
                .for_each(|part| _ = commands.entity(part).try_insert((*layers).clone()));
        }
        let world_from_box = gas.world_from_grid * Affine3A::from_scale(gas.size().as_vec3());
        cube_place.set_if_neq(world_from_box.into());
        if std::mem::take(&mut drawn.stale) || gas.is_changed() || style.is_changed() {
            let shown = |yes: bool| if yes { Visibility::Inherited } else { Visibility::Hidden };
            let (flame, Some(mut material)) = (flame(&gas), materials.get_mut(&drawn.material)) else { continue };
            let (place, glow) = flame.unwrap_or_default();
            cube_shown.set_if_neq(shown(gas.size() != UVec3::ONE));
            lamp_shown
                .set_if_neq(shown(flame.is_some() && simulation.is_none_or(|simulation| simulation.fluid.firelight)));
            if let (Some(mut light), Some(_)) = (light, flame) {
                let strongest = glow.max_element();
                (light.color, light.intensity) =
                    (LinearRgba::from_vec3(glow / strongest).into(), strongest * 4.0 * PI / exposure);
                light.range = (strongest * 1e3).sqrt().clamp(1.0, 200.0);
            }
            let uniform = if let Albedo::Uniform(colour) = gas.albedo { colour.extend(0.0) } else { Vec4::W };
            let (steps, anisotropy) = (style.steps.clamp(8, 64) as f32 * 2.0, style.anisotropy.clamp(-0.95, 0.95));
            material.cloud = Cloud {
                box_from_world: world_from_box.inverse().into(),
                albedo: uniform,
                flame: place,
                glow,
                steps,
                anisotropy,
            };
            let emission = [0, 1, 2].map(|channel| gas.emission.as_ref().map(|grids| &grids[channel].values[..]));
            if let Some(image) = images.get_mut(&material.fields) {
                let image = image.into_inner();
                workers.run(|| {
                    fill(image, gas.size(), [emission[0], emission[1], emission[2], Some(&gas.extinction.values)])
                });
            }
            if let (Albedo::Varying([r, g, b]), Some(image)) = (&gas.albedo, images.get_mut(&material.albedo)) {
                let image = image.into_inner();
                workers.run(|| fill(image, gas.size(), [Some(&r.values), Some(&g.values), Some(&b.values), None]));
            }
        }
        if let Some(material) = materials.get(&drawn.material) {
            lamp_place.set_if_neq(GlobalTransform::from_translation(material.cloud.flame));
        }
    }
}
