//! Finding the patches of sunlight around a viewpoint.

use std::f32::consts::PI;

use canopy_math::{bounds::Bounds, wide::LUMINANCE};
use glam::{Affine3A, Mat3, UVec2, Vec3};
use rayon::prelude::*;

use super::Patches;
use crate::{
    Scene, Transport,
    intersect::{MISS, Rays, query},
    light::FAR,
    path::{WAVE, Wave, radiance},
    sampler::{Sampler, fibonacci_direction, hash},
};

/// Rays from the viewpoint that find its room.
const GLANCE: u32 = 128;
/// Where more than this share of them meets sky or sunlight, bounces find the light by themselves.
const OPEN: f32 = 0.2;
/// Patches that give less than this share of the other light are not worth a second path.
const FAINT: f32 = 0.1;
/// The sun's first rays into the room, along each side of a square.
const COARSE: u32 = 64;
/// Around those that get in, cells are halved up to twice, while they stay under this many.
const FINE: usize = 8192;
/// The clear panes that a ray may pass.
const PANES: usize = 4;
/// A spot is in the room if it sees one of this many places in its air.
const TRIES: u32 = 12;

/// An origin, a direction, and how many times that direction to go.
type Ray = (Vec3, Vec3, f32);

/// A point of a surface, and the number of the ray that met it.
#[derive(Clone, Copy)]
struct Spot {
    number: u32,
    position: Vec3,
    normal: Vec3,
    /// How far off it a ray starts.
    gap: f32,
}

struct Room<'a> {
    scene: &'a Scene,
    viewpoint: Vec3,
    sun: Vec3,
    /// From the nearest.
    walls: Vec<Spot>,
}

impl Patches {
    /// The patches of the brightest sun in the room around a point of scene space. There are none in the open.
    pub fn around(scene: &Scene, viewpoint: Vec3) -> Option<Self> {
        let sun = scene.distant.suns.first()?;
        let fan = |ray: u32| fibonacci_direction(ray, GLANCE);
        let mut walls = meet(scene, (0..GLANCE).map(|ray| (ray, (viewpoint, fan(ray), FAR))).collect());
        let shaded = split(scene, &walls, |_| (sun.direction, FAR)).1;
        if (shaded.len() as f32) < (1.0 - OPEN) * GLANCE as f32 {
            return None;
        }
        walls.sort_by(|a, b| a.position.distance(viewpoint).total_cmp(&b.position.distance(viewpoint)));
        let room = Room { scene, viewpoint, sun: sun.direction, walls };
        let square = room.square();
        let mut cells = around(&room.shine(&square, COARSE, (0..COARSE * COARSE).collect()));
        let mut side = COARSE;
        while side < 4 * COARSE && 4 * cells.len() < FINE {
            let quarters =
                |cell: &u32| [0, 1, 2 * side, 2 * side + 1].map(|step| cell / side * 4 * side + cell % side * 2 + step);
            cells = cells.iter().flat_map(quarters).collect();
            side *= 2;
        }
        let spots = room.shine(&square, side, cells);
        let to_grid = Affine3A::from_scale(Vec3::splat(side as f32)) * square.inverse();

        let apart =
            |(spot, wall): (&Spot, &Spot)| to_grid.transform_vector3(spot.position - wall.position).length_squared();
        let spread = spots.iter().zip(room.walls.iter().cycle()).map(apart).sum::<f32>() / spots.len() as f32;

        // The mean radiance in the room: from the spots if they are mid grey, and from all else.
        let own = sun.irradiance.dot(LUMINANCE) * 0.5 * spots.len() as f32 / (4.0 * PI * PI * spread);
        let rays: Vec<(Vec3, Vec3)> = shaded.iter().map(|spot| (viewpoint, fan(spot.number))).collect();
        let light = radiance(scene, &rays, Transport { bounces: 1, clamp: None }, Sampler { seed: 0, index: 0 });
        let rest = light.iter().sum::<Vec3>().dot(LUMINANCE) / GLANCE as f32;
        (own > FAINT * rest).then(|| Self::new(to_grid, side, &spots, spread))
    }

    fn new(to_grid: Affine3A, side: u32, spots: &[Spot], spread: f32) -> Self {
        let mut cells = vec![[0; 4]; (side * side) as usize];
        let facet = |(index, spot): (u32, &Spot)| {
            cells[spot.number as usize] = index.to_le_bytes();
            let normal = to_grid.transform_vector3(spot.normal);
            let slopes = -normal.truncate() / normal.z;
            let height = to_grid.transform_point3(spot.position).z - slopes.element_sum() / 2.0;
            [f32::from_bits(spot.number), height, slopes.x, slopes.y]
        };
        let facets = (0..).zip(spots).map(facet).collect();
        Self { to_grid, side, cells, facets, spread }
    }
}

impl Room<'_> {
    /// The place of a unit square that faces the sun, and whose shadow covers the room.
    fn square(&self) -> Affine3A {
        // What lies far beyond a window is no part of the room.
        let reach = 3.0 * self.walls[self.walls.len() * 9 / 10].position.distance(self.viewpoint);
        let (across, up) = self.sun.any_orthonormal_pair();
        let axes = Mat3::from_cols(across, up, self.sun);
        let place = |wall: &Spot| axes.transpose() * (wall.position - self.viewpoint).clamp_length_max(reach);
        let bounds = Bounds::of(self.walls.iter().map(place));
        let bounds = bounds.grown(0.1 * bounds.size().length());
        let corner = self.viewpoint + axes * bounds.min.with_z(bounds.max.z);
        Affine3A::from_mat3_translation(axes * bounds.size().truncate().max_element(), corner)
    }

    /// Where the sun's rays through some cells of a square light the room.
    fn shine(&self, square: &Affine3A, side: u32, cells: Vec<u32>) -> Vec<Spot> {
        let ray = |cell: u32| {
            let place = (UVec2::new(cell % side, cell / side).as_vec2() + 0.5) / side as f32;
            (cell, (square.transform_point3(place.extend(0.0)), -self.sun, FAR))
        };
        let (mut inside, mut unsure) = (Vec::new(), meet(self.scene, cells.into_iter().map(ray).collect()));
        unsure.retain(|spot| spot.normal.dot(self.sun) > 0.05);
        for round in 0..TRIES {
            let seen;
            (seen, unsure) = split(self.scene, &unsure, |spot| {
                // Far walls stand for more of the room than near ones.
                let draw = hash(spot.number * TRIES + round) as usize;
                let wall = self.walls[(draw % self.walls.len()).max((draw >> 16) % self.walls.len())];
                (self.viewpoint.lerp(wall.position, 0.8) - spot.position, 1.0)
            });
            inside.extend(seen);
        }
        inside.sort_by_key(|spot| spot.number);
        split(self.scene, &inside, |_| (self.sun, FAR)).0
    }
}

/// The coarse cells of some spots, and those next to them.
fn around(spots: &[Spot]) -> Vec<u32> {
    let rows = spots.iter().flat_map(|spot| [0, 1, 2].map(|row| spot.number + row * COARSE));
    let cells = rows.flat_map(|cell| [0, 1, 2].map(|column| (cell + column).wrapping_sub(COARSE + 1)));
    let mut cells: Vec<u32> = cells.filter(|cell| *cell < COARSE * COARSE).collect();
    cells.sort_unstable();
    cells.dedup();
    cells
}

/// What each ray hits: its distance, instance and triangle.
fn trace<const QUERY: u8>(scene: &Scene, rays: &[(u32, Ray)]) -> Vec<(f32, u32, u32)> {
    let follow = |rays: &[(u32, Ray)]| {
        Wave::with(|Wave { shadows, hits, .. }| {
            shadows.reset(WAVE);
            rays.iter().for_each(|&(_, (o, d, length))| shadows.push_one(&[o.x, o.y, o.z, d.x, d.y, d.z, length]));
            hits.find::<QUERY>(scene, Rays::new(shadows, 0));
            (0..rays.len()).map(|ray| (hits.distance[ray], hits.instance[ray], hits.triangle[ray])).collect::<Vec<_>>()
        })
    };
    rays.par_chunks(WAVE).flat_map_iter(follow).collect()
}

/// The surfaces that numbered rays meet, behind any clear panes.
fn meet(scene: &Scene, mut rays: Vec<(u32, Ray)>) -> Vec<Spot> {
    let mut spots = Vec::new();
    for _ in 0..=PANES {
        let hits = trace::<{ query::NEAREST }>(scene, &rays);
        for ((number, (origin, direction, _)), hit) in std::mem::take(&mut rays).into_iter().zip(hits) {
            let (distance, instance, triangle) = hit;
            let Some(placed) = scene.placed.get(instance as usize) else { continue };
            let ([a, b, c], position) = (placed.corners(triangle), origin + direction * distance);
            let normal = (b - a).cross(c - a).normalize_or_zero();
            let normal = normal * -normal.dot(direction).signum();
            let gap = (position.abs().max_element() + distance) * 1e-5;
            match placed.source.material.is_see_through() {
                true => rays.push((number, (position - normal * gap, direction, FAR))),
                false => spots.push(Spot { number, position, normal, gap }),
            }
        }
    }
    spots
}

/// The spots from which a `way`, of a direction and a length, leaves the front and is clear. Then the others.
fn split(scene: &Scene, spots: &[Spot], way: impl Fn(&Spot) -> (Vec3, f32)) -> (Vec<Spot>, Vec<Spot>) {
    let (mut rays, mut clear, mut others) = (Vec::new(), Vec::new(), Vec::new());
    for (index, spot) in (0..).zip(spots) {
        match way(spot) {
            (direction, length) if spot.normal.dot(direction) > 0.0 => {
                rays.push((index, (spot.position + spot.normal * spot.gap, direction, length)));
            }
            _ => others.push(*spot),
        }
    }
    for ((index, _), (_, blocker, _)) in rays.iter().zip(trace::<{ query::SHADOW }>(scene, &rays)) {
        if blocker == MISS { &mut clear } else { &mut others }.push(spots[*index as usize]);
    }
    (clear, others)
}
