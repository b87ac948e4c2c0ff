//! Cube images, as Bevy's skybox reads them.

use std::f32::consts::{PI, TAU};

use bevy::{prelude::*, render::render_resource::TextureFormat};
use bevy_canopy_bake::cube;
use bevy_canopy_bridge::cube_image;
use half::f16;
use rayon::prelude::*;

use super::Dome;

/// The width of the faces that hold a matte surface's light.
const MATTE: u32 = 8;

/// Fills faces `size` texels wide, a power of two, each texel with the mean of `samples` by `samples` directions.
pub fn dome(size: u32, samples: u32, unit: f32, radiance: impl Fn(Vec3) -> Vec3 + Sync) -> Dome {
    let texel = |texel: u32| {
        let within = |sample: u32| (UVec2::new(sample % samples, sample / samples).as_vec2() + 0.5) / samples as f32;
        let sum: Vec3 =
            (0..samples * samples).map(|sample| radiance(cube::direction(size, texel, within(sample)))).sum();
        (sum / (samples * samples) as f32).to_array()
    };
    let values =
        (0..6 * size * size).into_par_iter().with_min_len(256).map(texel).collect::<Vec<[f32; 3]>>().into_flattened();
    // A photographed sun can be brighter than a half float holds.
    let scale = (values.iter().fold(0.0, |peak, value| value.max(peak)) / 60_000.0).max(1.0);
    let coarse = cube::sides(size)
        .take_while(|&side| side > MATTE)
        .fold(values.clone(), |finer, side| cube::halve(side, 3, &finer));
    let image = |side: u32, mips: u32, values: Vec<f32>| {
        let texels = values.as_chunks().0.iter().map(|&[r, g, b]| [r / scale, g / scale, b / scale, 1.0]);
        let halves = texels.map(|texel| texel.map(|part| f16::from_f32(part).to_le_bytes()));
        cube_image(side, mips, TextureFormat::Rgba16Float, halves.collect::<Vec<_>>().into_flattened().into_flattened())
    };
    let matte = image(MATTE, 1, cube::blur(MATTE, 3, &coarse, MATTE, 1.0));
    Dome { images: [image(size, size.ilog2() + 1, cube::prefilter(size, 3, values)), matte], unit: unit * scale }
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
