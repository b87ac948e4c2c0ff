//! Known answers for the tracer.

mod geometry;
mod light;
mod volume;

use std::sync::Arc;

use canopy_image::{Frame, Rgb};
use canopy_trace::*;
use glam::{Affine3A, Quat, UVec2, Vec2, Vec3};

/// A unit square that faces +z.
fn quad() -> Arc<Mesh> {
    let positions = [(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)].map(|(x, y)| Vec3::new(x, y, 0.0)).to_vec();
    Arc::new(Mesh::new(Vertices { positions, ..Vertices::default() }, [[0, 1, 2], [0, 2, 3]].into()))
}

/// A closed unit sphere, whose neighbouring triangles share their vertices' bits.
fn sphere(rows: u32) -> Arc<Mesh> {
    let columns = 2 * rows;
    let point = |index: u32| {
        let (down, around) = ((index / columns) as f32 / rows as f32, (index % columns) as f32 / columns as f32);
        let radius = if down == 1.0 { 0.0 } else { (down * std::f32::consts::PI).sin() };
        (Vec2::from_angle(around * std::f32::consts::TAU) * radius).extend((down * std::f32::consts::PI).cos())
    };
    let positions: Vec<Vec3> = (0..columns * (rows + 1)).map(point).collect();
    let cell = |a: u32| {
        let b = a / columns * columns + (a + 1) % columns;
        [[a, a + columns, b + columns], [a, b + columns, b]]
    };
    let vertices = Vertices { normals: positions.clone(), positions, ..Vertices::default() };
    Arc::new(Mesh::new(vertices, (0..columns * rows).flat_map(cell).collect()))
}

/// A unit cube, in which each triangle is repeated.
fn cube(copies: usize) -> Arc<Mesh> {
    let positions =
        (0..8).map(|bits| Vec3::from([1, 2, 4].map(|bit| if bits & bit == 0 { -0.5 } else { 0.5 }))).collect();
    let faces = [[0, 4, 6, 2], [1, 3, 7, 5], [0, 1, 5, 4], [2, 6, 7, 3], [0, 2, 3, 1], [4, 5, 7, 6]];
    let triangles = faces.map(|[a, b, c, d]| [[a, b, c], [a, c, d]]).as_flattened().repeat(copies);
    Arc::new(Mesh::new(Vertices { positions, ..Vertices::default() }, triangles.into()))
}

fn grey(albedo: f32) -> Material {
    Material { base: Vec3::splat(albedo).extend(1.0), ..Material::default() }
}

fn place(mesh: Arc<Mesh>, material: Material, scale: f32, at: Vec3) -> Instance {
    Instance::new(
        mesh,
        Arc::new(material),
        Affine3A::from_scale_rotation_translation(Vec3::splat(scale), Quat::IDENTITY, at),
    )
}

/// Looks along −z from `at`.
fn camera(at: Vec3, fov: f32) -> Camera {
    Camera { transform: Affine3A::from_translation(at), projection: Projection::perspective(fov, 1.0), aperture: None }
}

fn furnace() -> Description {
    Description { ambient: Vec3::ONE, backdrop: Backdrop::Colour(Vec3::ONE), ..Description::default() }
}

fn shoot(description: Description, pass: &Pass) -> Frame {
    let mut frame = Frame::default();
    assert_eq!(render(&Scene::new(description, pass.camera.transform.translation.into()), pass, &mut frame), 0);
    frame
}

/// The mean of a 16×16 picture.
fn mean(description: Description, camera: Camera, samples: u32, bounces: u32) -> Vec3 {
    let pass = Pass { transport: Transport { bounces, clamp: None }, ..Pass::new(camera, UVec2::splat(16), samples) };
    let mut colour = Rgb::default();
    shoot(description, &pass).compose(&mut colour);
    Vec3::from_array(colour.planes.map(|plane| plane.iter().sum::<f32>() / 256.0))
}

#[track_caller]
fn assert_close(found: Vec3, expected: f32, tolerance: f32) {
    assert!(found.abs_diff_eq(Vec3::splat(expected), tolerance * expected.max(1e-3)), "{found} is not {expected}");
}
