//! Trails and motion blur in 3D (left) and in 2D (right), with `GhostPlugin` alone.
//!
//! Space switches the ghosts off and on.

use bevy::{camera::Viewport, prelude::*};
use bevy_canopy::prelude::*;

/// Turns about z, in radians a second. Whatever it carries moves on a circle.
#[derive(Component)]
#[require(Transform, Visibility)]
struct Spin(f32);

fn main() -> AppExit {
    App::new()
        .add_plugins((DefaultPlugins, GhostPlugin))
        .insert_resource(ClearColor(Color::srgb(0.05, 0.06, 0.1)))
        .add_systems(Startup, (set_up_3d, set_up_2d))
        .add_systems(Update, (animate, split_window))
        .run()
}

fn long_trail() -> Ghosts {
    Ghosts { kind: GhostKind::Trail { copies: 8, spacing: 0.09, falloff: 0.72 }, ..default() }
}

fn set_up_3d(
    mut commands: Commands,
    mut meshes: ResMut<Assets<Mesh>>,
    mut materials: ResMut<Assets<StandardMaterial>>,
) {
    let mut solid = |mesh: Mesh, colour: Color| (Mesh3d(meshes.add(mesh)), MeshMaterial3d(materials.add(colour)));
    commands.spawn((
        Spin(2.4),
        long_trail(),
        children![(solid(Sphere::new(0.26).into(), Color::srgb(1.0, 0.45, 0.1)), Transform::from_xyz(1.6, 0.0, 0.0))],
    ));
    let blades = [Cuboid::new(1.8, 0.16, 0.1), Cuboid::new(0.16, 1.8, 0.1)]
        .map(|blade| solid(blade.into(), Color::srgb(0.5, 0.85, 1.0)));
    let blur = Ghosts { kind: GhostKind::MotionBlur { samples: 12, shutter: 3.0, fps: 30.0 }, ..default() };
    commands.spawn((Spin(-6.0), blur, Children::spawn(SpawnIter(blades.into_iter()))));
    commands.spawn((
        DirectionalLight { illuminance: 3000.0, ..default() },
        Transform::from_xyz(-1.0, 2.0, 3.0).looking_at(Vec3::ZERO, Vec3::Y),
    ));
    commands.spawn((Camera3d::default(), Transform::from_xyz(0.8, 0.6, 6.0).looking_at(Vec3::ZERO, Vec3::Y)));
}

fn set_up_2d(mut commands: Commands, mut meshes: ResMut<Assets<Mesh>>, mut materials: ResMut<Assets<ColorMaterial>>) {
    let square = Sprite::from_color(Color::srgb(1.0, 0.85, 0.2), Vec2::splat(56.0));
    commands.spawn((
        Spin(-2.2),
        long_trail().tinted(Color::srgb(1.0, 0.35, 0.6)),
        children![(square, Spin(3.0), Transform::from_xyz(230.0, 0.0, 0.0))],
    ));
    let triangle =
        (Mesh2d(meshes.add(RegularPolygon::new(40.0, 3))), MeshMaterial2d(materials.add(Color::srgb(0.3, 1.0, 0.65))));
    commands.spawn((Spin(4.0), long_trail(), children![(triangle, Transform::from_xyz(110.0, 0.0, 0.0))]));
    commands.spawn((Camera2d, Camera { order: 1, clear_color: ClearColorConfig::None, ..default() }));
}

fn animate(
    time: Res<Time>,
    keys: Res<ButtonInput<KeyCode>>,
    mut spinners: Query<(&Spin, &mut Transform)>,
    mut ghosts: Query<&mut Ghosts>,
) {
    spinners.iter_mut().for_each(|(spin, mut transform)| transform.rotate_z(spin.0 * time.delta_secs()));
    if keys.just_pressed(KeyCode::Space) {
        ghosts.iter_mut().for_each(|mut ghosts| ghosts.enabled ^= true);
    }
}

fn split_window(window: Single<&Window>, mut cameras: Query<&mut Camera>) {
    let half = (window.physical_size() / UVec2::new(2, 1)).max(UVec2::ONE);
    for mut camera in &mut cameras {
        camera.viewport = Some(Viewport {
            physical_position: UVec2::X * half.x * camera.order as u32,
            physical_size: half,
            ..default()
        });
    }
}
