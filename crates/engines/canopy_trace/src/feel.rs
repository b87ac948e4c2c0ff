//! Asking what lies along some rays.

use glam::Vec3;

use crate::{
    Sides,
    intersect::{MISS, Rays, query},
    path::Wave,
    scene::Scene,
};

/// A ray in the world.
#[derive(Clone, Copy, Debug)]
pub struct Feeler {
    /// Where it starts.
    pub origin: Vec3,
    /// Its unit direction.
    pub direction: Vec3,
    /// Where it ends, in metres.
    pub length: f32,
}

/// The first surface along a [`Feeler`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Touch {
    /// How far it is, in metres.
    pub distance: f32,
    /// Its instance's place among [`Scene::objects`].
    pub instance: u32,
    /// The cosine between the ray and the normal of the surface's outer side: above 0 from behind.
    pub facing: f32,
    /// Whether the surface is meant to be seen from behind too.
    pub two_sided: bool,
}

/// What each ray meets, on the calling thread. A surface that light passes straight through is no touch.
pub fn feel(scene: &Scene, feelers: &[Feeler]) -> Vec<Option<Touch>> {
    Wave::with(|wave| {
        wave.shadows.reset(feelers.len());
        for &Feeler { origin, direction: d, length } in feelers {
            let o = origin - scene.origin;
            wave.shadows.push_one(&[o.x, o.y, o.z, d.x, d.y, d.z, length]);
        }
        wave.hits.find::<{ query::NEAREST }>(scene, Rays::new(&wave.shadows, 0));
        let touch = |(ray, feeler): (usize, &Feeler)| {
            let instance = Some(wave.hits.instance[ray]).filter(|&instance| instance != MISS)?;
            let placed = Some(&scene.placed[instance as usize]).filter(|one| !one.source.material.is_see_through())?;
            let ([a, b, c], sides) = (placed.corners(wave.hits.triangle[ray]), placed.source.sides);
            let facing = (b - a).cross(c - a).normalize_or_zero().dot(feeler.direction);
            let facing = if sides == Sides::Back { -facing } else { facing };
            Some(Touch { distance: wave.hits.distance[ray], instance, facing, two_sided: sides == Sides::Both })
        };
        feelers.iter().enumerate().map(touch).collect()
    })
}
