//! The light at an overlay's vertices.

use std::f32::consts::FRAC_1_PI;

use canopy_math::{dispatch, wide::*};
use glam::{Affine3A, Vec3, Vec4};

use super::{Corner, Overlay};
use crate::{
    Scene, Transport,
    camera::View,
    intersect::{Rays, query},
    light::FAR,
    path::{Wave, radiance},
    sampler::{Sampler, fibonacci_direction},
};

const RAYS: u32 = 128;
/// The most lamps that light overlays.
const LAMPS: usize = 16;
/// In perspective, a triangle with a vertex nearer than this, in metres, is left out.
const NEAR: f32 = 0.02;

/// The mean radiance that a surface gets, for normals along each axis: negative, then positive.
pub struct Ambience([[Vec3; 2]; 3]);

impl Ambience {
    pub fn around(scene: &Scene, point: Vec3) -> Self {
        let rays: Vec<(Vec3, Vec3)> = (0..RAYS).map(|ray| (point, fibonacci_direction(ray, RAYS))).collect();
        let light = radiance(scene, &rays, Transport { bounces: 1, clamp: Some(4.0) }, Sampler { seed: 0, index: 0 });
        let facing = |normal: Vec3| {
            rays.iter().zip(&light).map(|(ray, light)| light * ray.1.dot(normal).max(0.0)).sum::<Vec3>()
                * (4.0 / RAYS as f32)
        };
        Self(Vec3::AXES.map(|axis| [facing(-axis), facing(axis)]))
    }

    pub fn shade(&self, scene: &Scene, view: &View, overlay: &Overlay) -> Vec<Corner> {
        let Overlay { vertices, material, .. } = overlay;
        let (count, transform) =
            (vertices.positions.len(), Affine3A::from_translation(-scene.origin) * overlay.transform);
        let (mut corners, to_normals) = (vec![Corner::default(); count], transform.matrix3.inverse().transpose());
        let (mut sunlight, emission) = (Vec::new(), material.plain_look(scene.exposure)[0]);
        let emission = if material.unlit || material.maps.emission.is_some() {
            Vec3::ZERO
        } else {
            Vec3::from_slice(&emission[4..])
        };
        Wave::with(|wave| {
            wave.shadows.reset(count * scene.distant.suns.len());
            dispatch!(simd => for (first, corners) in (0..).step_by(LANES).zip(corners.chunks_mut(LANES)) {
                let points = vectors(simd, &vertices.positions, first).transformed(&transform);
                let mut places = view.project(points, Mw::splat(simd, false));
                if view.camera.projection.parallel_from.is_none() {
                    places.z = places.z.simd_gt(NEAR).select(places.z, splat(simd, f32::NAN));
                }
                let mut light = Vw::uniform(splat(simd, 1.0));
                if !material.unlit {
                    let normals = vectors(simd, &vertices.normals, first).mapped(&to_normals).normalize();
                    light = self.at(scene, points, normals, material.translucency);
                    for sun in &scene.distant.suns {
                        let (o, d, live) = (points, Vw::splat(simd, sun.direction), first_lanes(simd, corners.len()));
                        let lit = Vw::splat(simd, sun.irradiance) * response(normals, d, material.translucency);
                        // A ghost lies partly inside what it follows, so nothing may shadow it.
                        let limit = splat(simd, if overlay.beneath.is_empty() { FAR } else { 0.0 });
                        let vertex = (lane_indices(simd) + first as u32).bitcast();
                        wave.shadows.push(live, [o.x, o.y, o.z, d.x, d.y, d.z, limit, vertex, lit.x, lit.y, lit.z]);
                    }
                }
                for (lane, corner) in corners.iter_mut().enumerate() {
                    *corner = Corner { place: places.lane(lane), colour: light.lane(lane).extend(1.0) };
                }
            });
            wave.hits.find::<{ query::SHADOW }>(scene, Rays::new(&wave.shadows, 0));
            dispatch!(simd => for start in wave.shadows.groups() {
                let (([.., vertex, r, g, b], live), (open, tint)) = (wave.shadows.get::<_, 11>(simd, start), wave.hits.passed(simd, start));
                sunlight.extend(set_lanes(live & open).map(|lane| (vertex[lane].to_bits() as usize, Vw::new(r, g, b).lane(lane) * tint.lane(lane))));
            });
        });
        sunlight.into_iter().for_each(|(vertex, light)| corners[vertex].colour += light.extend(0.0));
        for (vertex, corner) in corners.iter_mut().enumerate() {
            corner.colour = corner.colour * material.base * vertices.colours.get(vertex).unwrap_or(&Vec4::ONE)
                + emission.extend(0.0);
        }
        corners
    }

    /// What a white surface sends back of all the light but the suns'.
    #[inline(always)]
    fn at<S: Simd>(&self, scene: &Scene, points: Vw<S>, normals: Vw<S>, translucency: f32) -> Vw<S> {
        let (simd, mut light) = (points.x.simd, Vw::zero(points.x.simd));
        let unknown = (1.0 - normals.dot(normals)) * (1.0 / 3.0);
        for ([negative, positive], along) in self.0.into_iter().zip(normals.to_array()) {
            let facing = along.simd_gt(0.0).select(splat(simd, 1.0 - translucency), splat(simd, translucency));
            light = Vw::splat(simd, negative)
                .lerp(Vw::splat(simd, positive), facing)
                .mul_add(along.mul_add(along, unknown), light);
        }
        for lamp in scene.lamps.iter().take(LAMPS) {
            let (direction, _, irradiance) = lamp.reach(points, 0.01);
            light = irradiance.mul_add(response(normals, direction, translucency), light);
        }
        light
    }
}

/// Lambert's law on both sides. A vertex with no normal takes a sphere's mean.
#[inline(always)]
fn response<S: Simd>(normals: Vw<S>, towards: Vw<S>, translucency: f32) -> Fw<S> {
    let cosine = normals.dot(towards);
    ((cosine * (1.0 - translucency)).max(cosine * -translucency) + (1.0 - normals.dot(normals)) * 0.25) * FRAC_1_PI
}

/// Sixteen vectors of a list, with zero past its end.
#[inline(always)]
fn vectors<S: Simd>(simd: S, list: &[Vec3], first: usize) -> Vw<S> {
    let mut wide = Vw::zero(simd);
    for (lane, vector) in list.iter().skip(first).take(LANES).enumerate() {
        wide.set_lane(lane, *vector);
    }
    wide
}
