use bevy::mesh::{AttributeQuantization::*, MeshCompressionArgs};
use bevy_canopy::shared::{attribute, uncompressed};

use super::*;

/// Off centre, with texture coordinates beyond the unit square, so a lost range would show.
fn ring() -> Mesh {
    let mut mesh = Mesh::from(Torus::new(0.5, 1.0)).with_generated_tangents().unwrap();
    mesh.transform_by(Transform::from_xyz(0.5, -0.3, 1.0).with_rotation(Quat::from_rotation_x(1.2)));
    let uvs = attribute::<[f32; 2]>(&mesh, Mesh::ATTRIBUTE_UV_0).to_vec();
    let colours: Vec<_> = uvs.iter().map(|&[u, v]| [u, v, 0.5, 1.0]).collect();
    mesh.with_inserted_attribute(
        Mesh::ATTRIBUTE_UV_1,
        uvs.iter().map(|uv| uv.map(|t| 3.0 * t - 1.0)).collect::<Vec<_>>(),
    )
    .with_inserted_attribute(Mesh::ATTRIBUTE_JOINT_WEIGHT, colours.clone())
    .with_inserted_attribute(Mesh::ATTRIBUTE_COLOR, colours)
}

fn compressed(mesh: Mesh) -> Mesh {
    mesh.compressed_mesh(&MeshCompressionArgs::regular()).unwrap()
}

#[test]
fn every_compressed_attribute_comes_back() {
    let quantised = [Unorm8, Snorm8, Unorm16, Snorm16, Float16].map(|format| {
        let mut mesh = ring();
        for id in [Mesh::ATTRIBUTE_UV_0, Mesh::ATTRIBUTE_COLOR] {
            mesh.quantize_float32_attribute(id, format).unwrap();
        }
        mesh
    });
    let original = ring();
    for mesh in quantised.into_iter().chain([compressed(ring())]) {
        let plain = uncompressed(&mesh);
        assert!(plain.indices().unwrap().iter().eq(original.indices().unwrap().iter()));
        for (id, values) in original.attributes() {
            let [was, is] = [values, plain.attribute(*id).unwrap()].map(|values| values.get_bytes().as_chunks::<4>().0);
            assert_eq!(was.len(), is.len(), "{}", id.name);
            for (was, is) in was.iter().zip(is) {
                assert!((f32::from_ne_bytes(*was) - f32::from_ne_bytes(*is)).abs() < 0.005, "{}", id.name);
            }
        }
    }
}

#[test]
fn a_compressed_mesh_is_traced_like_its_original() {
    let [plain, packed] = [ring(), compressed(ring())].map(|mesh| {
        let mut game = Game::with(PathTracePlugin);
        let (solid, camera) = (game.solid(mesh, unlit(Color::WHITE)), game.camera(TraceMode::Converge));
        game.spawn(solid);
        game.run(5);
        assert_eq!(game.problems(), [""; 0]);
        [(1.25, -0.3), (-0.25, -0.3), (0.5, -0.3)].map(|(x, y)| game.seen(camera, x, y))
    });
    assert!(plain[1].z > 0.4 && plain[2] == Vec3::ZERO, "{plain:?}");
    assert!(plain.iter().zip(packed).all(|(plain, packed)| plain.abs_diff_eq(packed, 0.01)), "{plain:?} {packed:?}");
}

#[test]
fn a_compressed_mesh_falls_as_cloth_onto_a_compressed_solid() {
    let mut game = Game::with(ClothPlugin);
    let sheet = game.solid(compressed(Plane3d::default().mesh().subdivisions(8).build()), lambert());
    let block = game.solid(compressed(Cuboid::new(3.0, 1.0, 3.0).into()), lambert());
    let cloth = game.spawn((sheet, Cloth { pins: Vec::new(), ..default() }));
    game.spawn((Collider::default(), block, Transform::from_xyz(0.0, -0.8, 0.0)));
    game.run(60);
    assert_eq!(game.problems(), [""; 0]);
    let points = attribute::<[f32; 3]>(game.mesh(cloth), Mesh::ATTRIBUTE_POSITION);
    assert!(points.len() == 100 && points.iter().all(|point| (point[1] + 0.3).abs() < 0.05), "{points:?}");
}
