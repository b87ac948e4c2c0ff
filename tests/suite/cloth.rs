use bevy::mesh::{
    PrimitiveTopology, VertexAttributeValues,
    skinning::{SkinnedMesh, SkinnedMeshInverseBindposes},
};
use bevy_canopy::{
    cloth::{Anchor, Channel, Leash, Pin, Select},
    shared::{Sheet, attribute},
};

use super::*;

/// An upright metre square of 9 by 9 vertices.
fn curtain() -> Mesh {
    Plane3d::new(Vec3::Z, Vec2::splat(0.5)).mesh().subdivisions(7).build()
}

/// Where each vertex is drawn, in the world.
fn drawn(game: &Game, entity: Entity) -> Vec<Vec3> {
    attribute::<Vec3>(game.mesh(entity), Mesh::ATTRIBUTE_POSITION)
        .iter()
        .map(|&point| game.get::<GlobalTransform>(entity).transform_point(point))
        .collect()
}

fn flag(game: &mut Game, extra: impl Bundle) -> Entity {
    game.spawn((ClothLayout { columns: 13, ..ClothLayout::flag() }, extra))
}

#[test]
fn seams_stay_whole_uvs_are_kept_and_the_source_is_untouched() {
    for source in [Mesh::from(Cuboid::default()), Sphere::new(0.5).mesh().uv(12, 8).with_generated_tangents().unwrap()]
    {
        let mut game = Game::with(ClothPlugin);
        let handle = game.world_mut().add_asset::<Mesh>(source.clone());
        let entity = game.spawn((
            Cloth::pinned(Select::Vertices(vec![0])),
            Mesh3d(handle.clone()),
            Transform::from_rotation(Quat::from_rotation_x(1.0)),
        ));
        game.run(30);
        let (rest, now) = (
            attribute::<Vec3>(&source, Mesh::ATTRIBUTE_POSITION),
            attribute::<Vec3>(game.mesh(entity), Mesh::ATTRIBUTE_POSITION),
        );
        assert!(rest.iter().zip(now).any(|(rest, now)| rest.distance(*now) > 0.1));
        for (a, b) in
            (0..rest.len()).flat_map(|a| (0..a).map(move |b| (a, b))).filter(|&(a, b)| rest[a].distance(rest[b]) < 1e-6)
        {
            assert_eq!(now[a], now[b]);
        }
        assert_eq!(game.mesh(entity).attribute(Mesh::ATTRIBUTE_UV_0), source.attribute(Mesh::ATTRIBUTE_UV_0));
        let normals = attribute::<Vec3>(game.mesh(entity), Mesh::ATTRIBUTE_NORMAL);
        let tangents = attribute::<[f32; 4]>(game.mesh(entity), Mesh::ATTRIBUTE_TANGENT);
        assert!(
            normals.iter().all(|normal| normal.is_normalized())
                && normals
                    .iter()
                    .zip(tangents)
                    .all(|(normal, tangent)| normal.dot(Vec3::from_slice(tangent)).abs() < 1e-3)
        );
        game.world_mut().entity_mut(entity).remove::<Cloth>();
        game.update();
        assert!(game.get::<Mesh3d>(entity).0 == handle && *game.mesh(entity) == source);
    }
}

#[test]
fn drawn_pins_keep_up_with_a_fast_anchor_on_every_frame() {
    let mut game = Game::with(ClothPlugin);
    game.set_fps(100);
    let (hand, mesh) = (game.spawn(Transform::default()), game.solid(curtain(), lambert()));
    let cape = game.spawn((
        mesh,
        Cloth { pins: vec![Pin { select: Select::Vertices(vec![0]), to: Anchor::Entity(hand) }], ..default() },
    ));
    game.update();
    let start = drawn(&game, cape)[0];
    for frame in 1..100 {
        game.edit::<Transform>(hand).translation.z = 0.2 * frame as f32;
        game.update();
        assert!(drawn(&game, cape)[0].distance(start + Vec3::Z * 0.2 * frame as f32) < 1e-3, "frame {frame}");
    }
    game.world_mut().despawn(hand);
    game.run(100);
    assert!(drawn(&game, cape)[0].y < start.y - 0.3, "without its anchor it falls");
}

#[test]
fn a_teleport_takes_the_cloth_along_in_its_shape() {
    let mut game = Game::with(ClothPlugin);
    let entity = flag(&mut game, ());
    game.run(200);
    for jump in [Vec3::X * 2.0, Vec3::splat(3000.0)] {
        let before = drawn(&game, entity);
        game.edit::<Transform>(entity).translation += jump;
        game.run(3);
        assert!(before.iter().zip(drawn(&game, entity)).all(|(before, now)| now.distance(before + jump) < 0.1));
    }
}

#[test]
fn pins_are_the_same_under_an_offset_scaled_parent_and_through_a_node() {
    let mut game = Game::with(ClothPlugin);
    for parent in [Transform::IDENTITY, Transform::from_xyz(40.0, -7.0, 3.0).with_scale(Vec3::splat(2.5))] {
        let (mesh, cloth) = (
            game.solid(curtain(), lambert()),
            Cloth::pinned(Select::Region { min: Vec3::new(-1.0, 0.5, -1.0), max: Vec3::new(-0.5, 1.0, 1.0) }),
        );
        let node = game.spawn((parent, cloth, Visibility::default()));
        let entity = game.spawn((mesh, ChildOf(node)));
        game.run(30);
        let (rest, now) = (curtain(), drawn(&game, entity));
        let held = attribute::<Vec3>(&rest, Mesh::ATTRIBUTE_POSITION)
            .iter()
            .zip(now)
            .filter(|(rest, now)| parent.transform_point(**rest).distance(*now) < 1e-4);
        assert_eq!(held.map(|(rest, _)| (rest.xy() * 2.0).round()).collect::<Vec<_>>(), [Vec2::new(-1.0, 1.0)]);
        game.world_mut().despawn(node);
    }
}

#[test]
fn turning_the_wind_turns_the_flag() {
    let mut game = Game::with(ClothPlugin);
    let (entity, wind) = (flag(&mut game, ()), game.spawn(Wind { speed: 10.0, ..default() }));
    for direction in [Vec3::Z, Vec3::NEG_X] {
        game.edit::<Transform>(wind).look_to(direction, Vec3::Y);
        game.run(90);
        assert!(drawn(&game, entity)[12].dot(direction) > 1.2);
    }
}

#[test]
fn a_skinned_cape_keeps_to_its_painted_distance_and_draws_with_no_joints() {
    let (mut game, mut mesh) = (Game::with(ClothPlugin), curtain());
    let rest = attribute::<Vec3>(&mesh, Mesh::ATTRIBUTE_POSITION).to_vec();
    mesh.insert_attribute(
        Mesh::ATTRIBUTE_COLOR,
        rest.iter().map(|point| [0.0, 0.5 - point.y, 0.0, 1.0]).collect::<Vec<_>>(),
    );
    mesh.insert_attribute(Mesh::ATTRIBUTE_JOINT_INDEX, VertexAttributeValues::Uint16x4(vec![[0; 4]; 81]));
    mesh.insert_attribute(Mesh::ATTRIBUTE_JOINT_WEIGHT, vec![Vec4::X; 81]);
    let (solid, joint) = (game.solid(mesh, lambert()), game.spawn(Transform::from_xyz(3.0, 0.0, 0.0)));
    let skin = SkinnedMesh {
        inverse_bindposes: game.world_mut().add_asset::<SkinnedMeshInverseBindposes>(vec![Mat4::IDENTITY]),
        joints: vec![joint],
    };
    let cape =
        game.spawn((solid, skin, Cloth { leash: Some(Leash { channel: Channel::Green, distance: 0.2 }), ..default() }));
    game.spawn(Wind { speed: 12.0, ..default() });
    game.run(60);
    let strays: Vec<f32> =
        rest.iter().zip(drawn(&game, cape)).map(|(rest, now)| now.distance(rest + Vec3::X * 3.0)).collect();
    assert!(
        strays.iter().zip(&rest).all(|(stray, rest)| *stray < 0.2 * (0.5 - rest.y) + 1e-3)
            && strays.iter().any(|stray| *stray > 0.15)
    );
    assert!(
        game.world().get::<SkinnedMesh>(cape).is_none()
            && !game.mesh(cape).contains_attribute(Mesh::ATTRIBUTE_JOINT_INDEX)
    );
}

#[test]
fn a_mesh_that_cannot_be_cloth_gets_one_error_and_is_still_drawn() {
    let points = |topology, points: Vec<Vec3>| {
        Mesh::new(topology, default()).with_inserted_attribute(Mesh::ATTRIBUTE_POSITION, points)
    };
    for (mesh, cloth, words) in [
        (points(PrimitiveTopology::LineList, vec![Vec3::X, Vec3::Y]), Cloth::default(), "LineList"),
        (points(PrimitiveTopology::TriangleList, vec![Vec3::X, Vec3::Y, Vec3::NAN]), Cloth::default(), "vertex 2"),
        (curtain(), Cloth::pinned(Select::Vertices(vec![900])), "vertex 900"),
        (curtain(), Cloth::pinned(Select::Painted(Channel::Red)), "vertex colours"),
    ] {
        let mut game = Game::with(ClothPlugin);
        let solid = game.solid(mesh, lambert());
        let entity = game.spawn((solid.clone(), cloth, Name::new("rag")));
        game.assert_one_problem(&["rag", words]);
        assert_eq!(game.get::<Mesh3d>(entity), &solid.0);
    }
    let mut game = Game::with(ClothPlugin);
    let orphaned =
        game.solid(points(PrimitiveTopology::TriangleList, vec![Vec3::X, Vec3::Y, Vec3::Z, Vec3::ONE]), lambert());
    let entity = game.spawn((orphaned, Cloth::default()));
    game.run(3);
    assert!(game.problems().is_empty() && game.get::<Sheet>(entity).surface.positions.len() == 3);
}

#[test]
fn pausing_changes_no_bit_and_a_reset_hangs_it_afresh() {
    let mut game = Game::with(ClothPlugin);
    let entity = flag(&mut game, Cloth::default().made_of(FabricPreset::silk()));
    game.run(20);
    game.pause(true);
    game.update();
    let before = drawn(&game, entity);
    game.run(5);
    assert!(before == drawn(&game, entity) && before[12].y < -0.3);
    game.world_mut().write_message(ResetCloth(None));
    game.update();
    assert!(drawn(&game, entity)[12].distance(Vec3::X * 1.8) < 1e-3);
}
