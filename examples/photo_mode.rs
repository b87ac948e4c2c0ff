//! A small rasterised game with a photo mode.
//!
//! The arrow keys roll the ball. P freezes the game, path-traces the view, and saves it when it has
//! converged. P again goes back to the game.

use bevy::prelude::*;
use bevy_canopy::prelude::*;

#[derive(Component)]
struct Ball;

const HELP: &str = "Arrows roll the ball. P takes a photo.";

fn main() -> AppExit {
    App::new()
        .add_plugins((DefaultPlugins, PathTracePlugin, TemporalPlugin))
        .insert_resource(ClearColor(Color::srgb(0.6, 0.73, 0.9)))
        .insert_resource(GlobalAmbientLight { color: Color::srgb(0.7, 0.82, 1.0), brightness: 400.0, ..default() })
        .add_systems(Startup, set_up)
        .add_systems(Update, (roll, switch_mode, develop))
        .run()
}

fn switch_mode(
    keys: Res<ButtonInput<KeyCode>>,
    camera: Single<(Entity, Has<PathTraced>), With<Camera3d>>,
    mut time: ResMut<Time<Virtual>>,
    mut text: Single<&mut Text>,
    mut commands: Commands,
) {
    let (camera, traced) = *camera;
    if keys.just_pressed(KeyCode::KeyP) && traced {
        time.unpause();
        commands.entity(camera).remove::<PathTraced>();
        text.0 = HELP.into();
    } else if keys.just_pressed(KeyCode::KeyP) {
        time.pause();
        commands.entity(camera).insert(PathTraced { samples: 128, ..default() });
    }
}

fn develop(
    mut frames: MessageReader<FrameTraced>,
    cameras: Query<&TracedImage>,
    mut text: Single<&mut Text>,
) -> Result {
    let Some(picture) = frames.read().last().and_then(|frame| cameras.get(frame.camera).ok()?.picture.clone()) else {
        return Ok(());
    };
    text.0 = format!("{} samples", picture.frame.samples);
    if picture.converged {
        let path = format!("photo-{}.png", std::time::UNIX_EPOCH.elapsed()?.as_secs());
        text.0 = picture.save(&path).map_or_else(|error| error.to_string(), |()| format!("Saved {path}. P resumes."));
    }
    Ok(())
}

fn roll(keys: Res<ButtonInput<KeyCode>>, time: Res<Time>, mut ball: Single<&mut Transform, With<Ball>>) {
    let axis = |less: KeyCode, more: KeyCode| f32::from(keys.pressed(more)) - f32::from(keys.pressed(less));
    let step =
        Vec3::new(axis(KeyCode::ArrowLeft, KeyCode::ArrowRight), 0.0, axis(KeyCode::ArrowUp, KeyCode::ArrowDown))
            * 2.5
            * time.delta_secs();
    ball.translation = (ball.translation + step).clamp(Vec3::splat(-3.0), Vec3::splat(3.0));
}

fn set_up(mut commands: Commands, mut meshes: ResMut<Assets<Mesh>>, mut materials: ResMut<Assets<StandardMaterial>>) {
    let mut add = |mesh: Mesh, material: StandardMaterial, at: Vec3| {
        (Mesh3d(meshes.add(mesh)), MeshMaterial3d(materials.add(material)), Transform::from_translation(at))
    };
    let polished = |colour: Color| StandardMaterial { perceptual_roughness: 0.0, ..colour.into() };
    commands.spawn(add(Cuboid::new(9.0, 0.4, 9.0).into(), Color::srgb(0.85, 0.82, 0.76).into(), Vec3::Y * -0.2));
    for index in 0..9 {
        let (place, height) =
            (Quat::from_rotation_y(0.42 * (index - 4) as f32) * Vec3::Z * -3.4, 1.2 + 0.5 * (index % 3) as f32);
        commands.spawn(add(
            Cuboid::new(0.9, height, 0.9).into(),
            Color::hsl(40.0 * index as f32, 0.7, 0.55).into(),
            place.with_y(height / 2.0),
        ));
    }
    commands.spawn((
        Ball,
        add(
            Sphere::new(0.55).into(),
            StandardMaterial { metallic: 1.0, ..polished(Color::srgb(0.95, 0.93, 0.9)) },
            Vec3::new(-0.9, 0.55, 0.4),
        ),
    ));
    commands.spawn(add(
        Sphere::new(0.55).into(),
        StandardMaterial { specular_transmission: 1.0, thickness: 1.0, ..polished(Color::WHITE) },
        Vec3::new(1.0, 0.55, 1.0),
    ));
    commands.spawn((
        DirectionalLight { illuminance: 3500.0, shadow_maps_enabled: true, ..default() },
        Transform::from_xyz(-4.0, 4.0, 2.5).looking_at(Vec3::ZERO, Vec3::Y),
    ));
    commands.spawn((
        Camera3d::default(),
        bevy::pbr::ScreenSpaceTransmission::default(),
        Transform::from_xyz(0.8, 2.6, 6.2).looking_at(Vec3::Y * 0.5, Vec3::Y),
    ));
    commands.spawn((Text::new(HELP), TextColor(Color::BLACK), Node { margin: px(12).all(), ..default() }));
}
