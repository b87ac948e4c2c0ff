use std::f32::consts::PI;

use bevy::{
    asset::RenderAssetUsages,
    camera::{Exposure, visibility::RenderLayers},
    light::RectLight,
    mesh::{
        Indices, PrimitiveTopology, VertexAttributeValues,
        morph::{MeshMorphWeights, MorphAttributes},
        skinning::{SkinnedMesh, SkinnedMeshInverseBindposes},
    },
    render::render_resource::{Extent3d, TextureDimension, TextureFormat},
};

use super::*;

fn square() -> Mesh {
    Rectangle::new(1.0, 1.0).into()
}

#[test]
fn unusual_meshes_render_and_a_skipped_one_is_named_once() {
    let mut strip = Mesh::new(PrimitiveTopology::TriangleStrip, default());
    strip.insert_attribute(
        Mesh::ATTRIBUTE_POSITION,
        vec![[-0.5, -0.5, 0.0], [0.5, -0.5, 0.0], [-0.5, 0.5, 0.0], [0.5, 0.5, 0.0]],
    );
    let meshes = [
        square().with_inserted_indices(Indices::U16(vec![0, 1, 2, 0, 2, 3])),
        square().with_duplicated_vertices(),
        strip,
        square().with_removed_attribute(Mesh::ATTRIBUTE_NORMAL).with_removed_attribute(Mesh::ATTRIBUTE_UV_0),
        square().with_inserted_attribute(Mesh::ATTRIBUTE_COLOR, vec![[1.0, 0.5, 1.0, 1.0]; 4]),
    ];
    let (mut game, place) = (Game::with(PathTracePlugin), |index: usize| {
        Vec3::new((index % 3) as f32 - 1.0, (index / 3) as f32 - 1.0, 0.0) * 1.2
    });
    for (index, mesh) in meshes.into_iter().enumerate() {
        let solid = game.solid(mesh, unlit(Color::WHITE));
        game.spawn((solid, Transform::from_translation(place(index))));
    }
    let lines = game.solid(
        Mesh::new(PrimitiveTopology::LineList, default())
            .with_inserted_attribute(Mesh::ATTRIBUTE_POSITION, vec![Vec3::X; 2]),
        lambert(),
    );
    game.spawn((lines, Name::new("wire")));
    let camera = game.camera(TraceMode::Live);
    game.assert_one_problem(&["wire", "LineList"]);
    let greens = [0, 1, 2, 3, 4].map(|index| {
        (game.seen(camera, place(index).x - 0.3, place(index).y).y
            + game.seen(camera, place(index).x + 0.3, place(index).y).y)
            .round()
    });
    assert_eq!(greens, [2.0, 2.0, 2.0, 2.0, 1.0]);
}

#[test]
fn a_mesh_with_no_standard_material_is_plain_and_named_once() {
    let mut game = Game::with(PathTracePlugin);
    let mesh = game.solid(square(), lambert()).0;
    let camera = game.camera(TraceMode::Live);
    game.spawn((mesh, Name::new("odd")));
    game.assert_one_problem(&["odd", "plain grey"]);
    assert_eq!(game.picture(camera).frame.albedo[0][32 * 64 + 32], 0.6);
}

#[test]
fn assets_that_the_renderer_took_long_ago_are_still_traced() {
    let mut game = Game::with(PathTracePlugin);
    let pixel = Image::new_fill(
        Extent3d::default(),
        TextureDimension::D2,
        &[255, 0, 0, 255],
        TextureFormat::Rgba8UnormSrgb,
        RenderAssetUsages::RENDER_WORLD,
    );
    let (image, mut mesh) = (game.world_mut().add_asset::<Image>(pixel), square());
    mesh.asset_usage = RenderAssetUsages::RENDER_WORLD;
    let solid = game.solid(mesh, StandardMaterial { base_color_texture: Some(image.clone()), ..unlit(Color::WHITE) });
    game.spawn(solid.clone());
    game.update();
    game.world_mut().resource_mut::<Assets<Mesh>>().get_mut_untracked(&solid.0).unwrap().take_gpu_data().unwrap();
    game.world_mut().resource_mut::<Assets<Image>>().get_mut_untracked(&image).unwrap().data = None;
    game.run(5);
    let camera = game.camera(TraceMode::Live);
    game.update();
    assert_eq!(game.seen(camera, 0.0, 0.0), Vec3::X);
}

#[test]
fn visibility_layers_and_despawning_reach_each_camera() {
    let mut game = Game::with(PathTracePlugin);
    let solid = game.solid(square(), unlit(Color::WHITE));
    let parent = game.spawn((Transform::from_xyz(1.0, 0.0, 0.0), Visibility::default()));
    let child = game.spawn((solid, ChildOf(parent)));
    let cameras = [(); 2].map(|()| game.camera(TraceMode::Converge));
    game.world_mut().entity_mut(cameras[1]).insert(RenderLayers::layer(3));
    let look = |game: &mut Game| {
        game.update();
        cameras.map(|camera| game.seen(camera, 1.0, 0.0).x)
    };
    assert_eq!(look(&mut game), [1.0, 0.0]);
    game.world_mut().entity_mut(child).insert(RenderLayers::layer(3));
    assert_eq!(look(&mut game), [0.0, 1.0]);
    game.world_mut().entity_mut(child).remove::<RenderLayers>();
    assert_eq!(look(&mut game), [1.0, 0.0]);
    *game.edit::<Visibility>(parent) = Visibility::Hidden;
    assert_eq!(look(&mut game), [0.0, 0.0]);
    *game.edit::<Visibility>(parent) = Visibility::Inherited;
    assert_eq!(look(&mut game), [1.0, 0.0]);
    game.world_mut().despawn(parent);
    assert_eq!(look(&mut game), [0.0, 0.0]);
}

#[test]
fn skins_and_morph_targets_are_posed() {
    let mut game = Game::with(PathTracePlugin);
    let mesh = square()
        .with_inserted_attribute(Mesh::ATTRIBUTE_JOINT_INDEX, VertexAttributeValues::Uint16x4(vec![[0; 4]; 4]))
        .with_inserted_attribute(Mesh::ATTRIBUTE_JOINT_WEIGHT, vec![Vec4::X; 4])
        .with_morph_targets(vec![MorphAttributes::new(Vec3::Y * 2.0, Vec3::ZERO, Vec3::ZERO); 4]);
    let (solid, joint) = (game.solid(mesh, unlit(Color::WHITE)), game.spawn(Transform::from_xyz(-1.0, 0.0, 0.0)));
    let inverse_bindposes = game.world_mut().add_asset::<SkinnedMeshInverseBindposes>(vec![Mat4::IDENTITY]);
    game.spawn((
        solid,
        SkinnedMesh { inverse_bindposes, joints: vec![joint] },
        MeshMorphWeights::Value { weights: vec![0.5] },
        Transform::from_xyz(50.0, 0.0, 0.0),
    ));
    let camera = game.camera(TraceMode::Converge);
    game.run(5);
    assert!(
        game.picture(camera).converged
            && game.seen(camera, -1.0, 1.0).x == 1.0
            && game.seen(camera, -1.0, 0.0).x == 0.0
    );
    game.edit::<Transform>(joint).translation.x = 1.0;
    game.update();
    assert_eq!([game.seen(camera, -1.0, 1.0).x, game.seen(camera, 1.0, 1.0).x], [0.0, 1.0]);
}

#[test]
fn lights_are_in_bevys_units() {
    fn under(light: impl Bundle) -> f32 {
        let mut game = Game::with(PathTracePlugin);
        let (wall, camera) = (game.solid(Rectangle::new(9.0, 9.0), lambert()), game.camera(TraceMode::Converge));
        game.spawn(wall);
        game.spawn((light, Transform::from_xyz(0.03, -0.03, 3.0)));
        game.run(5);
        game.seen(camera, 0.0, 0.0).x / Exposure::default().exposure()
    }
    let lumens = 4.0 * PI * PI * 9.0 * 100.0;
    for found in [
        under(DirectionalLight { illuminance: 100.0 * PI, ..default() }),
        under(PointLight { intensity: lumens, range: 100.0, ..default() }),
        under(SpotLight { intensity: lumens, range: 100.0, ..default() }),
        under(RectLight { intensity: lumens / 4.0, range: 100.0, width: 0.1, height: 0.2, color: Color::WHITE }),
    ] {
        assert!((found - 100.0).abs() < 0.5, "{found}");
    }
}

#[test]
fn pausing_converges_with_a_true_count_and_an_edit_restarts_it() {
    let mut game = Game::new();
    let (solid, camera) = (game.solid(Sphere::new(0.5), unlit(Color::WHITE)), game.camera(TraceMode::Automatic));
    let (ball, mut converged) = (game.spawn(solid), game.world().resource::<Messages<Converged>>().get_cursor());
    game.run(3);
    assert_eq!(game.picture(camera).frame.samples, 1);
    game.pause(true);
    let events: usize = (0..12).map(|_| (game.update(), converged.read(game.world().resource()).count()).1).sum();
    let done = game.picture(camera);
    assert_eq!((done.frame.samples, done.converged, events), (16, true, 1));
    game.edit::<Transform>(ball).translation.x = 0.0;
    game.run(3);
    assert!(Arc::ptr_eq(&done, &game.picture(camera)), "a converged scene is not traced again");
    game.edit::<Finish>(camera).exposure = -2.0;
    game.update();
    assert!(game.picture(camera).frame == done.frame && game.picture(camera).rgba != done.rgba);
    game.edit::<Transform>(ball).translation.x = 1.0;
    game.update();
    assert_eq!((game.picture(camera).frame.samples, game.seen(camera, 1.0, 0.0).x), (1, 1.0));
}

#[test]
fn a_game_does_not_wait_for_its_picture_and_removal_ends_the_tracing() {
    let mut game = Game::new();
    let camera = game.spawn(PathTraced { size: UVec2::splat(32), samples: 40, ..default() });
    game.pause(true);
    while !game.get::<TracedImage>(camera).picture.as_ref().is_some_and(|picture| picture.converged) {
        game.update();
    }
    assert_eq!(game.picture(camera).frame.samples, 40);
    game.world_mut().entity_mut(camera).remove::<PathTraced>();
    game.run(3);
    assert!(game.get::<TracedImage>(camera).picture.is_none() && game.get::<Camera>(camera).is_active);
}

#[test]
fn a_resized_picture_keeps_its_handle_and_refreshes_its_materials() {
    let mut game = Game::with(PathTracePlugin);
    let camera = game.camera(TraceMode::Converge);
    game.update();
    let image = game.get::<TracedImage>(camera).image.clone();
    let screen =
        game.solid(square(), StandardMaterial { base_color_texture: Some(image.clone()), ..unlit(Color::WHITE) });
    game.spawn(screen.clone());
    game.run(12);
    assert!(game.picture(camera).converged, "a camera that sees its own picture converges");
    let mut events = game.world().resource::<Messages<AssetEvent<StandardMaterial>>>().get_cursor_current();
    game.edit::<PathTraced>(camera).size = UVec2::new(37, 23);
    game.run(2);
    assert_eq!(game.world().resource::<Assets<Image>>().get(&image).unwrap().size(), UVec2::new(37, 23));
    assert!(events.read(game.world().resource()).any(|event| event.is_modified(&screen.1)));
}

#[test]
fn an_absurd_size_is_refused_once_and_the_last_good_one_runs_on() {
    let mut game = Game::with(PathTracePlugin);
    let camera = game.camera(TraceMode::Live);
    game.update();
    game.edit::<PathTraced>(camera).size.x = 1 << 30;
    game.assert_one_problem(&["PathTraced.size.x", "8192"]);
    assert_eq!(game.picture(camera).frame.size, UVec2::splat(64));
}
