use bevy::mesh::{
    VertexAttributeValues,
    skinning::{SkinnedMesh, SkinnedMeshInverseBindposes},
};
use bevy_canopy::{
    ghosts::{Ghost, Teleported},
    shared::{Foreground, attribute},
};

use super::*;

fn trail(copies: u32, spacing: f32) -> Ghosts {
    Ghosts { kind: GhostKind::Trail { copies, spacing, falloff: 0.6 }, ..default() }
}

/// The traced row through a bar that has moved at `speed` to x = 1, and then stood for `rest` frames.
fn row(ghosts: Option<Ghosts>, alpha: f32, speed: f32, rest: u32) -> Vec<f32> {
    let mut game = Game::new();
    let (solid, camera) =
        (game.solid(Cuboid::new(0.25, 1.0, 0.25), unlit(Color::WHITE.with_alpha(alpha))), game.camera(TraceMode::Hold));
    let bar = game.spawn(solid);
    ghosts.into_iter().for_each(|ghosts| _ = game.world_mut().entity_mut(bar).insert(ghosts));
    for frame in (0..20).rev() {
        game.edit::<Transform>(bar).translation.x = 1.0 - speed * frame as f32 / 30.0;
        game.update();
    }
    game.run(rest);
    game.pause(true);
    game.edit::<PathTraced>(camera).mode = TraceMode::Converge;
    game.run(6);
    assert!(game.picture(camera).converged);
    (0..64).map(|x| game.picture(camera).colour.pixel(UVec2::new(x, 32)).x).collect()
}

#[test]
fn a_still_or_stopped_object_and_one_sample_change_no_pixel() {
    for alpha in [1.0, 0.5] {
        let plain = row(None, alpha, 0.0, 0);
        assert_eq!(row(Some(Ghosts::motion_blur()), alpha, 0.0, 0), plain);
        assert_eq!(row(Some(Ghosts::trail()), alpha, 6.0, 8), plain);
        assert_eq!(
            row(
                Some(Ghosts { kind: GhostKind::MotionBlur { samples: 1, shutter: 0.5, fps: 30.0 }, ..default() }),
                alpha,
                6.0,
                0
            ),
            plain
        );
    }
}

#[test]
fn blur_widens_a_moving_object_and_leaves_it_whole() {
    let (plain, blurred) = (row(None, 1.0, 24.0, 0), row(Some(Ghosts::motion_blur()), 1.0, 24.0, 0));
    assert!(plain.iter().zip(&blurred).all(|(plain, blurred)| *plain < 1.0 || *blurred == 1.0));
    assert!(blurred.iter().filter(|value| (0.1..0.9).contains(*value)).count() >= 5, "{blurred:?}");
}

#[test]
fn a_trail_has_bands_of_falling_strength() {
    let bands = row(Some(trail(4, 0.1)), 1.0, 5.0, 0);
    for (copy, expected) in [1.0, 0.6, 0.36, 0.216, 0.1296, 0.0].into_iter().enumerate() {
        assert!((bands[48 - 8 * copy] - expected).abs() < 1e-4 && bands[52 - 8 * copy] == 0.0, "{bands:?}");
    }
}

/// The ghosts on show, from the right.
fn shown(game: &mut Game) -> Vec<(Entity, Vec3)> {
    let mut ghosts = game.world_mut().query_filtered::<(Entity, &GlobalTransform, &InheritedVisibility), (With<Ghost>, Or<(With<Sprite>, With<Mesh2d>, With<Foreground>)>)>();
    let mut found: Vec<_> =
        ghosts.iter(game.world()).filter(|ghost| ghost.2.get()).map(|ghost| (ghost.0, ghost.1.translation())).collect();
    found.sort_by(|a, b| b.1.x.total_cmp(&a.1.x));
    found
}

#[test]
fn a_spinning_childs_ghosts_stay_on_its_circle_at_any_frame_rate() {
    for fps in [10, 30, 200] {
        let mut game = Game::with(GhostPlugin);
        game.set_fps(fps);
        let (hub, solid) =
            (game.spawn((trail(3, 0.07), Visibility::default())), game.solid(Cuboid::default(), lambert()));
        game.spawn((solid, ChildOf(hub), Transform::from_xyz(2.0, 0.0, 0.0)));
        for frame in (0..fps).rev() {
            game.edit::<Transform>(hub).rotation = Quat::from_rotation_z(-9.0 * frame as f32 / fps as f32);
            game.update();
        }
        let ghosts = shown(&mut game);
        assert_eq!(ghosts.len(), 3);
        for (age, (_, place)) in (1..).zip(ghosts) {
            assert!(place.distance(Quat::from_rotation_z(-0.63 * age as f32) * Vec3::X * 2.0) < 1e-3);
        }
    }
}

#[test]
fn each_ghost_of_a_sprite_has_its_own_frame_and_flip_and_lies_beneath() {
    let mut game = Game::with(GhostPlugin);
    let hero = game.spawn((Sprite { texture_atlas: Some(default()), ..default() }, trail(3, 1.0 / 30.0)));
    for frame in 0..10 {
        game.edit::<Transform>(hero).translation.x = 20.0 * frame as f32;
        let mut sprite = game.edit::<Sprite>(hero);
        (sprite.texture_atlas.as_mut().unwrap().index, sprite.flip_x) = (frame, frame % 2 == 0);
        game.update();
    }
    let ghosts = shown(&mut game);
    let looks: Vec<_> = ghosts
        .iter()
        .map(|ghost| game.get::<Sprite>(ghost.0))
        .map(|sprite| (sprite.texture_atlas.as_ref().unwrap().index, sprite.flip_x))
        .collect();
    assert_eq!(looks, [(8, true), (7, false), (6, true)]);
    assert!(ghosts[0].1.z < 0.0 && ghosts.is_sorted_by(|a, b| a.1.z > b.1.z));
    assert!(ghosts.iter().all(|ghost| *game.get::<Pickable>(ghost.0) == Pickable::IGNORE));
}

#[test]
fn a_teleport_leaves_no_streak_and_a_despawn_no_ghost() {
    for (jump, announced) in [(50.0, false), (0.5, true)] {
        let mut game = Game::with(GhostPlugin);
        let solid = game.solid(Cuboid::default(), lambert());
        let hero = game.spawn((solid, trail(12, 0.01)));
        game.run(10);
        game.edit::<Transform>(hero).translation.x = jump;
        game.world_mut().write_message_batch(announced.then_some(Teleported(hero)));
        for _ in 0..3 {
            game.update();
            assert!(shown(&mut game).iter().all(|ghost| ghost.1.x == 0.0));
        }
        game.world_mut().despawn(hero);
        game.update();
        assert_eq!(game.world_mut().query::<&Ghost>().iter(game.world()).count(), 0);
    }
}

#[test]
fn ghosts_show_past_poses_of_a_skin_and_past_shapes_of_cloth() {
    let mut game = Game::new();
    let mesh = Mesh::from(Rectangle::default())
        .with_inserted_attribute(Mesh::ATTRIBUTE_JOINT_INDEX, VertexAttributeValues::Uint16x4(vec![[0; 4]; 4]));
    let (solid, joint) = (
        game.solid(mesh.with_inserted_attribute(Mesh::ATTRIBUTE_JOINT_WEIGHT, vec![Vec4::X; 4]), lambert()),
        game.spawn(Transform::default()),
    );
    let inverse_bindposes = game.world_mut().add_asset::<SkinnedMeshInverseBindposes>(vec![Mat4::IDENTITY]);
    game.spawn((
        solid.clone(),
        SkinnedMesh { inverse_bindposes, joints: vec![joint] },
        trail(1, 0.1),
        Transform::from_xyz(5.0, 0.0, 0.0),
    ));
    let flag = game.spawn((ClothLayout { columns: 9, ..ClothLayout::flag() }, solid.1, trail(1, 0.1)));
    let mut tips = Vec::new();
    for frame in 0..12 {
        game.edit::<Transform>(joint).translation.y = 0.1 * frame as f32;
        game.update();
        tips.push(attribute::<Vec3>(game.mesh(flag), Mesh::ATTRIBUTE_POSITION)[8]);
    }
    let ghosts = shown(&mut game);
    assert!(
        (game.get::<GlobalTransform>(game.get::<SkinnedMesh>(ghosts[0].0).joints[0]).translation().y - 0.8).abs()
            < 1e-4
    );
    assert!(
        attribute::<Vec3>(game.mesh(ghosts[1].0), Mesh::ATTRIBUTE_POSITION)[8].distance(tips[8]) < 1e-4
            && tips[8].distance(tips[11]) > 0.05
    );
}
