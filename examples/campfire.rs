//! A campfire in Bevy's rasteriser, with `FluidPlugin` alone.
//!
//! Keys 1 to 5 choose a preset, and W switches the wind.

use std::f32::consts::TAU;

use bevy::{camera::Hdr, post_process::bloom::Bloom, prelude::*};
use bevy_canopy::prelude::*;

fn main() -> AppExit {
    App::new()
        .add_plugins((DefaultPlugins, FluidPlugin))
        .insert_resource(ClearColor(Color::srgb(0.03, 0.045, 0.1)))
        .insert_resource(GlobalAmbientLight { color: Color::srgb(0.55, 0.68, 1.0), brightness: 70.0, ..default() })
        .add_systems(Startup, set_up)
        .add_systems(Update, control)
        .run()
}

fn set_up(mut commands: Commands, mut meshes: ResMut<Assets<Mesh>>, mut materials: ResMut<Assets<StandardMaterial>>) {
    let mut campfire = FluidPreset::campfire();
    campfire.fluid.prewarm = 1.0;
    commands.spawn((campfire, Transform::from_xyz(0.0, 0.08, 0.0)));
    commands.spawn((Wind { speed: 0.0, ..default() }, Transform::default().looking_to(Vec3::X, Vec3::Y)));

    let mut matte =
        |colour: Color| MeshMaterial3d(materials.add(StandardMaterial { perceptual_roughness: 0.95, ..colour.into() }));
    let (earth, stone, wood) = (
        matte(Color::srgb(0.42, 0.4, 0.27)),
        matte(Color::srgb(0.55, 0.54, 0.52)),
        matte(Color::srgb(0.24, 0.15, 0.1)),
    );
    commands.spawn((Mesh3d(meshes.add(Plane3d::new(Vec3::Y, Vec2::splat(40.0)))), earth));
    let (pebble, log) = (Mesh3d(meshes.add(Sphere::new(0.1))), Mesh3d(meshes.add(Cylinder::new(0.04, 0.55))));
    for index in 0..15 {
        let (turn, bulk) = (Quat::from_rotation_y(TAU * index as f32 / 15.0), 1.0 + 0.2 * (index as f32 * 2.4).sin());
        commands.spawn((
            pebble.clone(),
            stone.clone(),
            Transform {
                translation: turn * Vec3::new(0.5, 0.03, 0.0),
                rotation: turn,
                scale: Vec3::new(0.85, 0.75, 1.05) * bulk,
            },
        ));
        if index % 3 == 0 {
            commands.spawn((
                log.clone(),
                wood.clone(),
                Transform::from_rotation(turn)
                    * Transform::from_xyz(0.19, 0.16, 0.03).with_rotation(Quat::from_rotation_z(0.9)),
            ));
        }
    }

    let moon = DirectionalLight { color: Color::srgb(0.6, 0.72, 1.0), illuminance: 350.0, ..default() };
    commands.spawn((moon, Transform::from_xyz(-3.0, 4.0, -1.0).looking_at(Vec3::ZERO, Vec3::Y)));
    commands.spawn((
        Camera3d::default(),
        Hdr,
        Bloom::NATURAL,
        Transform::from_xyz(0.0, 1.1, 2.8).looking_at(Vec3::Y * 0.7, Vec3::Y),
    ));
    commands.spawn((
        Text::new("1 smoke   2 campfire   3 torch   4 steam   5 explosion   W wind"),
        Node { margin: px(12).all(), ..default() },
    ));
}

fn control(
    keys: Res<ButtonInput<KeyCode>>,
    fire: Single<(&mut Fluid, &mut Emitter)>,
    mut wind: Single<&mut Wind>,
    mut reset: MessageWriter<ResetFluid>,
) {
    let (mut fluid, mut emitter) = fire.into_inner();
    let digits = [KeyCode::Digit1, KeyCode::Digit2, KeyCode::Digit3, KeyCode::Digit4, KeyCode::Digit5];
    if let Some(choice) = digits.iter().position(|digit| keys.just_pressed(*digit)) {
        FluidPreset { fluid: *fluid, emitter: *emitter } = FluidPreset::presets()[choice].1;
        reset.write(ResetFluid(None));
    }
    if keys.just_pressed(KeyCode::KeyW) {
        wind.speed = 2.0 - wind.speed;
    }
}
