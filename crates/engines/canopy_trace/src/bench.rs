//! Ray traversal alone, on one thread, in a form that other tracers can be given too.

use std::{f32::consts::PI, sync::Arc, time::Instant};

use glam::{Affine3A, Vec2, Vec3};

use crate::{
    Description, Instance, Mesh, Scene, Vertices,
    intersect::{Hits, MISS, Rays, query},
    light::FAR,
    path::WAVE,
    sampler::{fibonacci_direction, hash},
    stream::Stream,
};

const BLOBS: u32 = 64;

/// A closed room of lumpy balls, the camera rays of 448×336 pixels, and one diffuse bounce of each.
pub struct Workload {
    /// The corners of every triangle.
    pub triangles: Vec<[Vec3; 3]>,
    /// The origin and the direction of each camera ray, and of each bounce.
    pub rays: [Vec<[Vec3; 2]>; 2],
    scene: Scene,
}

fn unit(seed: u32) -> f32 {
    hash(seed) as f32 / u32::MAX as f32
}

/// Two triangles for each cell of a grid over the unit square.
fn patch(cells: u32, point: impl Fn(Vec2) -> Vec3) -> Vec<[Vec3; 3]> {
    let quad = |cell: u32| {
        let corner =
            |step: Vec2| point((Vec2::new((cell % cells) as f32, (cell / cells) as f32) + step) / cells as f32);
        let [a, b, c, d] = [Vec2::ZERO, Vec2::X, Vec2::ONE, Vec2::Y].map(corner);
        [[a, b, c], [a, c, d]]
    };
    (0..cells * cells).flat_map(quad).collect()
}

impl Workload {
    /// With about this many triangles.
    pub fn new(triangles: u32) -> Self {
        let wall = |side: u32| {
            let axes = [0, 1, 2].map(|axis| Vec3::AXES[(side as usize + axis) % 3]);
            patch(1, |at| (axes[0] * (side / 3) as f32 + axes[1] * at.x + axes[2] * at.y) * 8.0 - 4.0)
        };
        let blob = |blob: u32| {
            let centre = Vec3::from([1, 2, 3].map(|axis| unit(3 * blob + axis))) * Vec3::new(6.8, 6.8, 5.0) - 3.4;
            patch((triangles / BLOBS / 2).isqrt().max(3), |at| {
                let out = (Vec2::from_angle(2.0 * PI * at.x) * (PI * at.y).sin()).extend((PI * at.y).cos());
                centre + out * (0.45 + 0.06 * (out * 7.0 + centre).map(f32::sin).element_product())
            })
        };
        let [walls, blobs]: [Vec<[Vec3; 3]>; 2] =
            [(0..6).flat_map(wall).collect(), (0..BLOBS).flat_map(blob).collect()];
        let instance = |triangles: &Vec<[Vec3; 3]>| {
            let corners = (0..triangles.len() as u32).map(|one| [0, 1, 2].map(|corner| 3 * one + corner)).collect();
            let mesh = Mesh::new(Vertices { positions: triangles.concat(), ..Vertices::default() }, corners);
            Instance::new(Arc::new(mesh), Arc::default(), Affine3A::IDENTITY)
        };
        let scene = Scene::new(
            Description { instances: vec![instance(&walls), instance(&blobs)], ..Description::default() },
            Vec3::ZERO,
        );
        let through =
            |pixel: u32| Vec3::new((pixel % 448) as f32 - 223.5, 167.5 - (pixel / 448) as f32, -336.0).normalize();
        let camera: Vec<[Vec3; 2]> = (0..448 * 336).map(|pixel| [Vec3::Z * 3.9, through(pixel)]).collect();
        let (mut bounces, mut hits) = (Vec::new(), Hits::default());
        for (wave, rays) in streams(&camera).iter().zip(camera.chunks(WAVE)) {
            hits.find::<{ query::NEAREST }>(&scene, Rays::new(wave, 0));
            for (ray, &[origin, direction]) in rays.iter().enumerate().filter(|(ray, _)| hits.instance[*ray] != MISS) {
                let [a, b, c] = scene.placed[hits.instance[ray] as usize].corners(hits.triangle[ray]);
                let normal = (b - a).cross(c - a).normalize();
                let normal = normal * -normal.dot(direction).signum();
                let turned =
                    (normal * 1.001 + fibonacci_direction(hash(bounces.len() as u32) % 4096, 4096)).normalize();
                bounces.push([origin + direction * hits.distance[ray] + normal * 1e-3, turned]);
            }
        }
        Self { triangles: [walls, blobs].concat(), rays: [camera, bounces], scene }
    }

    /// Millions of camera rays a second, and of bounces: the median of seven runs.
    pub fn run(&self) -> [f64; 2] {
        [0, 1].map(|set| {
            let (waves, mut hits) = (streams(&self.rays[set]), Hits::default());
            let mut secs = [(); 7].map(|()| {
                let start = Instant::now();
                waves.iter().for_each(|wave| {
                    hits.find::<{ query::NEAREST }>(&self.scene, Rays::new(wave, 0).coherent(set == 0))
                });
                start.elapsed().as_secs_f64()
            });
            secs.sort_by(f64::total_cmp);
            self.rays[set].len() as f64 / secs[3] / 1e6
        })
    }
}

fn streams(rays: &[[Vec3; 2]]) -> Vec<Stream<7>> {
    let stream = |rays: &[[Vec3; 2]]| {
        let mut stream = Stream::default();
        stream.reset(WAVE);
        rays.iter().for_each(|[o, d]| stream.push_one(&[o.x, o.y, o.z, d.x, d.y, d.z, FAR]));
        stream
    };
    rays.chunks(WAVE).map(stream).collect()
}
