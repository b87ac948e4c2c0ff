//! From texels to the patches of surface that they stand for, and what hems each one in.

use canopy_trace::{Feeler, Instance, Scene, Sides, Site, Touch, feel, fibonacci_direction};
use glam::{UVec2, Vec2, Vec3};

use crate::{
    Place,
    atlas::{Atlas, Shape, raster::cover},
};

/// Every texel that a triangle touches has its middle within this distance of it.
const TOUCHING: f32 = 0.71;
/// How far a site is moved into its triangle, in texels, so that it lies in no neighbouring wall.
const INSET: f32 = 0.06;
/// How far walls are looked for, in texels. The filter's widest step is this long.
pub const SIGHT: f32 = 8.0;
/// A texel this near the inside of something is buried. A filter draws on it from outside.
const BURIAL: f32 = 3.0;
/// The cosine beyond which a site's own surface, rising ahead of it, is a wall and no slope.
const STEEP: f32 = 0.6;

/// What lies around a [`Site`].
#[derive(Clone, Copy)]
pub struct Setting {
    /// Texels to the nearest wall along −x, +x, −y and +y, up to [`SIGHT`].
    pub walls: [f32; 4],
    /// Whether it is inside another object, where its darkness must not spread from.
    pub buried: bool,
    /// Whether the texel's middle is on its surface.
    pub central: bool,
}

/// The sites of one instance, block by block of 2×2 texels. Each spreads over a whole texel.
pub fn place_sites(atlas: &Atlas, instance: &Instance, number: u32, place: Place) -> Vec<(Site, Setting)> {
    let (shape, flat) = (Shape::new(instance), atlas.flat(&instance.mesh, place));
    let (corner, size) = (UVec2::from(place.corner) - 2, UVec2::from(place.size) + 4);
    let mut nearest = vec![(f32::MAX, 0, Vec3::ZERO); size.element_product() as usize];
    let slot = |texel: UVec2| (((texel.y / 2 * size.x / 2 + texel.x / 2) * 2 + texel.y % 2) * 2 + texel.x % 2) as usize;
    for triangle in shape.numbers().filter(|&one| shape.face(one).try_normalize().is_some()) {
        cover(flat(triangle).1.map(|texel| texel - corner.as_vec2()), size, TOUCHING, |texel, distance, weights| {
            if distance < nearest[slot(texel)].0 {
                nearest[slot(texel)] = (distance, triangle, weights);
            }
        });
    }
    let site = |(slot, &(distance, triangle, weights)): (u32, &(f32, u32, Vec3))| {
        let ([a, b, c], [p, q, r]) = (shape.corners(triangle), flat(triangle).1);
        let normal = outer_normal(instance, &shape, triangle);
        let along = |axis: usize| ((b - a) * (r - p)[axis] - (c - a) * (q - p)[axis]) / (q - p).perp_dot(r - p);
        // A triangle that was squashed in the atlas says nothing of its texels' size.
        let sound = |step: &Vec3| (0.02..8.0).contains(&(step.length() * atlas.density));
        let spread = match [along(1), -along(0)] {
            steps if steps.iter().all(sound) => steps.map(|step| step / 2.0),
            _ => <[Vec3; 2]>::from(normal.any_orthonormal_pair()).map(|step| step * (0.05 / atlas.density)),
        };
        let from_middle = (p + q + r) / 3.0 - (p * weights.x + q * weights.y + r * weights.z);
        let weights = weights.lerp(Vec3::splat(1.0 / 3.0), (INSET / Vec2::length(from_middle)).min(0.5));
        let position = shape.point(triangle, weights) + Vec3::from(instance.transform.translation);
        let texel =
            corner + UVec2::new(slot / 4 % (size.x / 2) * 2 + slot % 2, slot / 4 / (size.x / 2) * 2 + slot / 2 % 2);
        let site = Site { instance: number, triangle, position, normal, spread, texel: texel.as_u16vec2().into() };
        (site, Setting { walls: [SIGHT; 4], buried: false, central: distance < 0.25 })
    };
    (0..).zip(&nearest).filter(|(_, nearest)| nearest.0 < f32::MAX).map(site).collect()
}

/// A triangle's normal on the side that shows, or where both do, that its vertices' normals are on.
fn outer_normal(instance: &Instance, shape: &Shape, triangle: u32) -> Vec3 {
    let front = shape.face(triangle).normalize() * 1f32.copysign(instance.transform.matrix3.determinant());
    let shading: Vec3 =
        shape.mesh.triangles()[triangle as usize].iter().map(|&vertex| shape.normals[vertex as usize]).sum();
    let flipped = instance.sides == Sides::Back || (instance.sides == Sides::Both && shading.dot(front) < 0.0);
    if flipped { -front } else { front }
}

/// Feels along the surface around each site, and keeps its spread from crossing what is there.
pub fn feel_around(scene: &Scene, sites: &mut [Site], settings: &mut [Setting]) {
    let lifted = |site: &Site| {
        let lift = (site.spread[0].length() * 4e-3).max(site.position.abs().max_element() * 4e-7);
        site.position + site.normal * lift
    };
    let along = |site: &Site| {
        let ([x, y], origin) = (site.spread, lifted(site));
        [-x, x, -y, y].map(|half| Feeler { origin, direction: half.normalize(), length: half.length() * 2.0 * SIGHT })
    };
    let touches = feel(scene, &sites.iter().flat_map(along).collect::<Vec<Feeler>>());
    for ((site, setting), touches) in sites.iter_mut().zip(settings).zip(touches.chunks(4)) {
        let (mut room, mut doubtful) = ([1.0f32; 2], false);
        for (way, touch) in touches.iter().enumerate() {
            let Some(Touch { distance, instance, facing, two_sided }) = *touch else { continue };
            let texels = distance / (2.0 * site.spread[way / 2].length());
            // Under half the way along both axes stays clear of a wall at any angle.
            room[way / 2] = room[way / 2].min(0.9 * texels);
            if instance != site.instance || facing.abs() > STEEP {
                setting.walls[way] = texels;
                setting.buried |= facing > 0.0 && texels < BURIAL && !two_sided;
                doubtful |= facing > 0.0 && texels < BURIAL;
            }
        }
        setting.buried |= doubtful && !setting.buried && is_enclosed(scene, lifted(site), site.normal);
        site.spread = [site.spread[0] * room[0], site.spread[1] * room[1]];
    }
}

/// The back of a two-sided surface may be a curtain's, or the inside of a box. Only a box is all around.
fn is_enclosed(scene: &Scene, origin: Vec3, normal: Vec3) -> bool {
    let above =
        |ray: u32| Some(fibonacci_direction(ray, 24)).map(|direction| direction * 1f32.copysign(direction.dot(normal)));
    let feelers: Vec<Feeler> =
        (0..12).filter_map(above).map(|direction| Feeler { origin, direction, length: 1e30 }).collect();
    feel(scene, &feelers).into_iter().flatten().filter(|touch| touch.facing > 0.0).count() >= 10
}
