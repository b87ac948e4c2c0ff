//! Baked light, as the rasteriser shows it.

use std::sync::Arc;

use bevy::{light::RectLight, prelude::*};
use bevy_canopy::{
    SCENES,
    bake::BakeSource,
    comparison::{Comparison, ComparisonPlugin, Errors},
    prelude::*,
    scene::Library,
};

use crate::{Game, renderer};

fn matte(grey: f32) -> StandardMaterial {
    StandardMaterial { perceptual_roughness: 1.0, reflectance: 0.0, ..Color::linear_rgb(grey, grey, grey).into() }
}

/// One update, in which a software rasteriser leaves the cores to any bake or trace.
fn wait(app: &mut App) {
    let world = app.world_mut();
    let tracing = world
        .query::<&TracedImage>()
        .iter(world)
        .any(|traced| traced.picture.as_ref().is_some_and(|one| !one.converged));
    let busy = tracing || world.query::<&Bake>().iter(world).next().is_some();
    let show = |world: &mut World, active| {
        world
            .query_filtered::<&mut Camera, Without<PathTraced>>()
            .iter_mut(world)
            .for_each(|mut camera| camera.is_active = active)
    };
    show(world, !busy);
    app.update();
    show(app.world_mut(), true);
    std::thread::sleep(std::time::Duration::from_millis(40));
}

fn bake(app: &mut App, owner: Entity, bake: Bake) {
    app.world_mut().entity_mut(owner).insert(Bake { preview: false, ..bake });
    while app.world().entity(owner).contains::<Bake>() {
        wait(app);
    }
}

impl Game {
    fn bake(&mut self, owner: Entity, density: f32) {
        bake(self, owner, Bake { density: Some(density), samples: 16, ..default() });
    }

    fn traced_row(&mut self) -> Vec<f32> {
        let camera = self.camera;
        self.insert(camera, PathTraced { samples: 256, mode: TraceMode::Converge, blocking: true, ..default() });
        let row = self.row();
        self.world_mut().entity_mut(camera).remove::<PathTraced>();
        row
    }
}

#[track_caller]
fn assert_close(row: &[f32], expected: &[f32], tolerance: f32) {
    assert!(row.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance * b + 0.004), "{row:?}\n{expected:?}");
}

#[test]
fn no_light_is_counted_twice_and_a_new_bake_shows_at_any_size() {
    let mut game = Game::new(Camera3d::default());
    game.solid(Rectangle::new(6.0, 6.0), matte(0.5), Vec3::ZERO);
    let sun = game.world_mut().spawn(DirectionalLight { illuminance: 800.0, ..default() }).id();
    game.world_mut().spawn((PointLight { intensity: 40_000.0, ..default() }, Transform::from_xyz(1.0, 0.0, 2.0)));
    game.world_mut().spawn((RectLight { intensity: 10_000.0, ..default() }, Transform::from_xyz(-1.0, 0.0, 2.0)));
    let (live, owner) = (game.row(), game.world_mut().spawn_empty().id());
    for (illuminance, density) in [(1600.0, 8.0), (200.0, 8.0), (800.0, 5.0)] {
        game.world_mut().get_mut::<DirectionalLight>(sun).unwrap().illuminance = illuminance;
        game.bake(owner, density);
        assert_close(&game.row(), &game.traced_row(), 0.04);
    }
    let baked = game.row();
    game.world_mut().get_mut::<BakedLight>(owner).unwrap().live_direct = true;
    assert_close(&game.row(), &baked, 0.03);
    game.world_mut().despawn(owner);
    assert_eq!(game.row(), live);
}

#[test]
fn lightmap_volume_and_probe_agree_on_which_way_is_up() {
    let mut game = Game::new(Camera3d::default());
    game.insert_resource(GlobalAmbientLight::NONE);
    let sky = EnvironmentMapLight::hemispherical_gradient(
        &mut game.world_mut().resource_mut(),
        Color::WHITE,
        Color::BLACK,
        Color::BLACK,
    );
    // On its side, the camera has up at the right of its row.
    let (camera, turn) = (game.camera, Quat::from_rotation_z(std::f32::consts::FRAC_PI_2));
    game.insert(
        camera,
        (EnvironmentMapLight { intensity: 1000.0, ..sky }, Transform::from_xyz(0.0, 0.0, 10.0).with_rotation(turn)),
    );
    game.solid(Rectangle::new(4.0, 4.0), matte(0.0), Vec3::Z * -0.5);
    let mirror = StandardMaterial { metallic: 1.0, perceptual_roughness: 0.3, ..default() };
    let balls = [(-1.25, mirror), (0.0, matte(1.0)), (1.25, matte(0.2))]
        .map(|(y, material)| game.solid(Sphere::new(0.5), material, Vec3::Y * y));
    balls[..2].iter().for_each(|&ball| game.insert(ball, Unbaked));
    let owner = game.world_mut().spawn_empty().id();
    game.bake(owner, 16.0);
    let row = game.row();
    for middle in [12, 32, 52] {
        assert!(row[middle + 5] > 0.03 && row[middle - 6] < 0.3 * row[middle + 5], "{row:?}");
    }
    // Far outside the volume, it still has the sky's light.
    game.insert(balls[1], Transform::from_xyz(0.0, 0.0, 7.0));
    assert!(game.row()[37] > 0.03);
}

#[test]
fn a_choice_and_its_bounced_light_show_on_the_next_frame() {
    let mut game = Game::new(Camera3d::default());
    game.insert_resource(GlobalAmbientLight::NONE);
    game.solid(Rectangle::new(6.0, 6.0), matte(0.9), Vec3::ZERO);
    let wall = game.solid(Cuboid::new(0.2, 6.0, 3.0), matte(0.9), Vec3::new(1.9, 0.0, 1.5));
    game.insert(wall, Name::new("wall"));
    game.world_mut().spawn((
        DirectionalLight { illuminance: 2500.0, ..default() },
        Transform::default().looking_to(Vec3::X, Vec3::Y),
    ));
    let options =
        Options::from_ron(r##"{"paint": (parts: ["wall"], choices: {"teal": (colour: (0.09, 0.9, 0.9))})}"##).unwrap();
    let owner = game.world_mut().spawn(options).id();
    game.bake(owner, 8.0);
    let white = game.row();
    game.world_mut().get_mut::<Options>(owner).unwrap().choose("paint", "teal").unwrap();
    let teal = game.next_row();
    assert!(white[48] > 0.15 && (teal[48] / white[48] - 0.1).abs() < 0.02, "{white:?}\n{teal:?}");
}

#[test]
fn a_rough_mirror_shows_the_room_and_follows_its_colour() {
    let mut game = Game::new(Camera3d::default());
    game.insert_resource(GlobalAmbientLight::NONE);
    let (camera, sky) =
        (game.camera, EnvironmentMapLight::solid_color(&mut game.world_mut().resource_mut(), Color::WHITE));
    game.insert(
        camera,
        (Projection::default(), Transform::from_xyz(0.0, 0.0, 2.0), EnvironmentMapLight { intensity: 900.0, ..sky }),
    );
    let room = game.solid(
        Cuboid::from_length(6.0).mesh().build().with_inverted_winding().unwrap().with_computed_normals(),
        matte(0.5),
        Vec3::ZERO,
    );
    game.insert(room, Name::new("room"));
    game.world_mut().spawn((PointLight { intensity: 150_000.0, ..default() }, Transform::from_xyz(0.0, 2.0, -1.0)));
    let mirror = game.solid(
        Rectangle::new(1.0, 1.0),
        StandardMaterial { metallic: 1.0, perceptual_roughness: 0.4, ..default() },
        Vec3::ZERO,
    );
    game.insert(mirror, Unbaked);
    let options =
        Options::from_ron(r#"{"paint": (parts: ["room"], choices: {"dark": (colour: (0.1, 0.1, 0.1))})}"#).unwrap();
    let owner = game.world_mut().spawn(options).id();
    game.bake(owner, 4.0);
    let grey = game.row()[32];
    game.world_mut().get_mut::<Options>(owner).unwrap().choose("paint", "dark").unwrap();
    let dark = game.row()[32];
    assert!((0.05..0.4).contains(&grey) && dark < 0.25 * grey, "{grey} {dark}");
}

#[test]
fn two_layer_glass_tints_once_and_removal_restores_the_mesh() {
    let mut game = Game::new((Camera3d::default(), bevy::pbr::ScreenSpaceTransmission::default()));
    game.solid(Rectangle::new(9.0, 9.0), crate::unlit(Color::WHITE), Vec3::Z * -3.0);
    let glass = StandardMaterial { thickness: 1.0, specular_transmission: 1.0, ..matte(0.5) };
    let ball = game.solid(Sphere::new(1.0), glass, Vec3::ZERO);
    let plain = game.row();
    game.insert(ball, TwoLayerGlass);
    assert_close(&game.row()[20..44], &[0.5; 24], 0.01);
    game.world_mut().entity_mut(ball).remove::<TwoLayerGlass>();
    assert_eq!(game.row(), plain);
}

fn measure(app: &mut App, name: &str) -> Vec<Errors> {
    (0..2).for_each(|_| app.update());
    while app.world().resource::<Comparison>().errors.is_empty() {
        wait(app);
    }
    let comparison = app.world().resource::<Comparison>();
    if let Some(folder) = std::env::var_os("CANOPY_SHOTS") {
        for (way, shot) in comparison.shots.iter().flatten().enumerate() {
            shot.clone()
                .try_into_dynamic()
                .unwrap()
                .save(std::path::Path::new(&folder).join(format!("{name}-{way}.png")))
                .unwrap();
        }
    }
    comparison.errors.iter().for_each(|errors| println!("{name}: {errors:.4?}"));
    comparison.errors.clone()
}

/// `CANOPY_WIDTH` measures at another size, and `CANOPY_SHOTS` names a folder for the screenshots.
#[test]
fn the_baked_showroom_is_near_the_traced_one_and_follows_white_to_red() {
    let (mut app, mut settings) =
        (renderer(ComparisonPlugin), Library::new(SCENES).load("showroom", "".as_ref()).unwrap());
    let width = std::env::var("CANOPY_WIDTH").map_or(128, |width| width.parse().unwrap());
    (settings.camera, settings.bake.preview, settings.trace.samples) = (Some(settings.views["table"]), false, 512);
    let (plan, room) = (settings.bake.clone(), settings.views["room"]);
    let comparison = Comparison::new(app.world_mut(), settings, UVec2::new(width, width * 3 / 4));
    let owner = comparison.scenes[1];
    app.insert_resource(comparison);
    let table = measure(&mut app, "table");
    let glass =
        |errors: &[Errors]| errors.iter().find(|errors| errors.axis.as_deref() == Some("glass")).unwrap().clone();
    assert!(table[0].baked <= 0.5 * table[0].plain && glass(&table).share > 0.03);
    let layer = |app: &mut App, two_layers: bool| {
        let objects = &mut app.world_mut().resource_mut::<Comparison>().into_inner().settings.objects;
        ["vase", "bowl"].into_iter().for_each(|name| objects.get_mut(name).unwrap().surface.two_layers = two_layers);
    };
    layer(&mut app, false);
    assert!(glass(&table).baked < glass(&measure(&mut app, "transmission")).baked);
    layer(&mut app, true);

    let first = app.world().get::<BakedLight>(owner).unwrap().source.clone();
    let settings = &mut app.world_mut().resource_mut::<Comparison>().into_inner().settings;
    settings.camera = Some(room);
    settings.options.choose("walls", "scarlet").unwrap();
    let switched = measure(&mut app, "switched")[0].clone();
    // A bake with no axes holds the chosen colours as they are.
    let members: Vec<Entity> =
        app.world_mut().query_filtered::<Entity, With<bevy_canopy::bake::OnAxis>>().iter(app.world()).collect();
    members.iter().for_each(|&member| _ = app.world_mut().entity_mut(member).remove::<bevy_canopy::bake::OnAxis>());
    bake(&mut app, owner, plan);
    let BakeSource::Memory(fresh) = app.world().get::<BakedLight>(owner).unwrap().source.clone() else { panic!() };
    assert!(fresh.manifest.axes.is_empty() && first != BakeSource::Memory(Arc::clone(&fresh)));
    let rebaked = measure(&mut app, "rebaked")[0].clone();
    assert!(switched.baked <= 0.5 * switched.plain && switched.baked <= 1.03 * rebaked.baked);
}
