//! Cube images, as Bevy's skybox reads them.

use std::f32::consts::{PI, TAU};

use bevy::{
    asset::RenderAssetUsages,
    prelude::*,
    render::render_resource::{Extent3d, TextureDimension, TextureFormat, TextureViewDescriptor, TextureViewDimension},
};
use half::f16;
use rayon::prelude::*;

use super::Dome;

/// The width of the faces that hold a matte surface's light.
const MATTE: u32 = 8;

/// The world's direction through a point of a face, from -1 to 1. Cube maps are left-handed.
fn direction(face: usize, Vec2 { x: u, y: v }: Vec2) -> Vec3 {
    let [x, y, z] = [[1.0, -v, -u], [-1.0, -v, u], [u, 1.0, v], [u, -1.0, -v], [u, -v, 1.0], [-u, -v, -1.0]][face];
    Vec3::new(x, y, -z).normalize()
}

/// Fills faces `size` texels wide, a power of two, each texel with the mean of `samples` by `samples` directions.
pub fn dome(size: u32, samples: u32, unit: f32, radiance: impl Fn(Vec3) -> Vec3 + Sync) -> Dome {
    let width = size as usize;
    let mut texels = vec![Vec3::ZERO; 6 * width * width];
    texels.par_chunks_mut(width).enumerate().for_each(|(row, texels)| {
        for (column, texel) in texels.iter_mut().enumerate() {
            for sample in 0..samples * samples {
                let within = (UVec2::new(sample % samples, sample / samples).as_vec2() + 0.5) / samples as f32;
                let point = (Vec2::new(column as f32, (row % width) as f32) + within) * (2.0 / size as f32) - 1.0;
                *texel += radiance(direction(row / width, point)) / (samples * samples) as f32;
            }
        }
    });
    // A photographed sun can be brighter than a half float holds.
    let scale = (texels.iter().fold(0.0, |peak, texel| texel.max_element().max(peak)) / 60_000.0).max(1.0);
    let mut mips = vec![texels];
    for width in (0..size.ilog2()).rev().map(|level| 1usize << level) {
        let (finer, corner) = (&mips[mips.len() - 1], |index: usize| 4 * width * (index / width) + 2 * (index % width));
        let mean = |first: usize| [0, 1, 2 * width, 2 * width + 1].iter().map(|next| finer[first + next] / 4.0).sum();
        mips.push((0..6 * width * width).map(corner).map(mean).collect());
    }
    let coarse = &mips[(size / MATTE).ilog2() as usize];
    let middles: Vec<Vec3> = (0..6 * MATTE * MATTE)
        .map(|index| {
            direction(
                (index / MATTE / MATTE) as usize,
                (UVec2::new(index, index / MATTE) % MATTE * 2 + 1).as_vec2() / MATTE as f32 - 1.0,
            )
        })
        .collect();
    let matte = |normal: &Vec3| {
        let weight = |towards: &Vec3| towards.dot(*normal).max(0.0) * towards.abs().max_element().powi(3);
        middles.iter().zip(coarse).map(|(towards, light)| light * weight(towards)).sum::<Vec3>()
            / middles.iter().map(weight).sum::<f32>()
    };
    Dome {
        images: [cube(size, &mips, scale), cube(MATTE, &[middles.iter().map(matte).collect()], scale)],
        unit: unit * scale,
    }
}

fn cube(size: u32, mips: &[Vec<Vec3>], scale: f32) -> Image {
    let faces = (0..6).flat_map(|face| mips.iter().flat_map(move |mip| &mip[face * mip.len() / 6..][..mip.len() / 6]));
    let halves =
        faces.flat_map(|texel| (texel / scale).extend(1.0).to_array().map(|part| f16::from_f32(part).to_le_bytes()));
    let extent = Extent3d { width: size, height: size, depth_or_array_layers: 6 };
    let mut image =
        Image::new_uninit(extent, TextureDimension::D2, TextureFormat::Rgba16Float, RenderAssetUsages::default());
    image.data = Some(halves.collect::<Vec<[u8; 2]>>().into_flattened());
    image.texture_descriptor.mip_level_count = mips.len() as u32;
    image.texture_view_descriptor =
        Some(TextureViewDescriptor { dimension: Some(TextureViewDimension::Cube), ..default() });
    image
}

/// The radiance of an equirectangular image in a direction.
pub fn look_up(panorama: &image::Rgb32FImage, direction: Vec3) -> Vec3 {
    let size = UVec2::from(panorama.dimensions()).as_ivec2();
    let place = Vec2::new(0.5 + direction.x.atan2(-direction.z) / TAU, direction.y.clamp(-1.0, 1.0).acos() / PI);
    let place = place * size.as_vec2() - 0.5;
    let (corner, share) = (place.floor().as_ivec2(), place - place.floor());
    let texel = |x: i32, y: i32| {
        let (x, y) = ((corner.x + x).rem_euclid(size.x.max(1)), (corner.y + y).min(size.y - 1).max(0));
        panorama
            .get_pixel_checked(x as u32, y as u32)
            .map_or(Vec3::ZERO, |texel| Vec3::from(texel.0).min(Vec3::splat(1e12)))
    };
    texel(0, 0).lerp(texel(1, 0), share.x).lerp(texel(0, 1).lerp(texel(1, 1), share.x), share.y)
}
