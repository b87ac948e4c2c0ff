//! A cape on a running figure, in Bevy's rasteriser, with `ClothPlugin` alone.
//!
//! The cape is an ordinary skinned mesh. Its vertex colours say how far each vertex may stray from
//! the skin: not at all at the collar, and freely at the hem.

use bevy::{
    mesh::{
        VertexAttributeValues,
        skinning::{SkinnedMesh, SkinnedMeshInverseBindposes},
    },
    prelude::*,
};
use bevy_canopy::{cloth::Leash, prelude::*};

#[derive(Component)]
struct Runner;

/// A joint that swings about x, by this many radians to each side.
#[derive(Component)]
struct Swing(f32);

fn main() -> AppExit {
    App::new()
        .add_plugins((DefaultPlugins, ClothPlugin))
        .insert_resource(ClearColor(Color::srgb(0.62, 0.74, 0.88)))
        .insert_resource(GlobalAmbientLight { color: Color::srgb(0.8, 0.88, 1.0), brightness: 450.0, ..default() })
        // Cloth takes at most two steps in a frame, so on a slow machine the figure waits for its cape.
        .insert_resource(Time::<Virtual>::from_max_delta(2 * Clock::default().step()))
        .add_systems(Startup, set_up)
        .add_systems(Update, run)
        .run()
}

/// Part of a cone that opens downwards behind the shoulders, all bound to one joint.
fn cape() -> Mesh {
    let mut mesh = Plane3d::default().mesh().subdivisions(26).build();
    let Some(VertexAttributeValues::Float32x2(uvs)) = mesh.attribute(Mesh::ATTRIBUTE_UV_0).cloned() else {
        return mesh;
    };
    let place = |&[across, down]: &[f32; 2]| {
        let (sin, cos) = ((across - 0.5) * 2.6).sin_cos();
        Vec3::new(sin * (0.2 + 0.42 * down), 0.58 - 1.1 * down, cos * (0.19 + 0.3 * down))
    };
    mesh.insert_attribute(Mesh::ATTRIBUTE_POSITION, uvs.iter().map(place).collect::<Vec<Vec3>>());
    mesh.insert_attribute(
        Mesh::ATTRIBUTE_COLOR,
        uvs.iter().map(|uv| [uv[1], 0.0, 0.0, 1.0]).collect::<Vec<[f32; 4]>>(),
    );
    mesh.insert_attribute(Mesh::ATTRIBUTE_JOINT_INDEX, VertexAttributeValues::Uint16x4(vec![[0; 4]; uvs.len()]));
    mesh.with_inserted_attribute(Mesh::ATTRIBUTE_JOINT_WEIGHT, vec![Vec4::X; uvs.len()])
}

fn set_up(
    mut commands: Commands,
    mut meshes: ResMut<Assets<Mesh>>,
    mut materials: ResMut<Assets<StandardMaterial>>,
    mut bind_poses: ResMut<Assets<SkinnedMeshInverseBindposes>>,
) {
    let body = MeshMaterial3d(materials.add(Color::srgb(0.16, 0.2, 0.3)));
    let mut limb = |radius: f32, length: f32, height: f32| {
        (
            Mesh3d(meshes.add(Capsule3d::new(radius, length))),
            body.clone(),
            Collider::capsule(radius, length),
            Transform::from_xyz(0.0, height, 0.0),
        )
    };
    let runner = commands.spawn((Runner, Transform::default(), Visibility::default())).id();
    let joint = |x: f32, y: f32, swing: f32| {
        (ChildOf(runner), Swing(swing), Transform::from_xyz(x, y, 0.0), Visibility::default())
    };
    let spine =
        commands.spawn((joint(0.0, 0.95, 0.06), children![limb(0.16, 0.34, 0.28), limb(0.115, 0.04, 0.76)])).id();
    for side in [-1.0, 1.0] {
        commands.spawn((joint(0.09 * side, 0.95, 0.65 * side), children![limb(0.07, 0.8, -0.47)]));
        commands.spawn((joint(0.23 * side, 1.44, -0.6 * side), children![limb(0.05, 0.5, -0.27)]));
    }

    let red = StandardMaterial {
        double_sided: true,
        cull_mode: None,
        perceptual_roughness: 0.8,
        ..Color::srgb(0.78, 0.08, 0.07).into()
    };
    commands.spawn((
        Cloth { leash: Some(Leash { distance: 2.0, ..default() }), ..default() },
        Mesh3d(meshes.add(cape())),
        MeshMaterial3d(materials.add(red)),
        SkinnedMesh { inverse_bindposes: bind_poses.add(vec![Mat4::IDENTITY]), joints: vec![spine] },
    ));

    commands.spawn((
        Mesh3d(meshes.add(Plane3d::new(Vec3::Y, Vec2::splat(30.0)))),
        MeshMaterial3d(materials.add(Color::srgb(0.74, 0.7, 0.6))),
        Collider::plane(),
    ));
    commands.spawn((Wind { speed: 1.0, ..default() }, Transform::default()));
    commands.spawn((
        DirectionalLight { illuminance: 4000.0, shadow_maps_enabled: true, ..default() },
        Transform::from_xyz(2.0, 4.0, 3.0).looking_at(Vec3::ZERO, Vec3::Y),
    ));
    commands.spawn((Camera3d::default(), Transform::from_xyz(0.0, 2.0, 5.0).looking_at(Vec3::Y * 0.8, Vec3::Y)));
}

fn run(
    time: Res<Time>,
    mut runner: Single<&mut Transform, With<Runner>>,
    mut joints: Query<(&Swing, &mut Transform), Without<Runner>>,
) {
    let (secs, stride) = (time.elapsed_secs(), (time.elapsed_secs() * 8.0).sin());
    runner.rotation = Quat::from_rotation_y(secs * 1.8);
    runner.translation = runner.rotation * Vec3::new(1.7, 0.05 * stride * stride, 0.0);
    for (swing, mut transform) in &mut joints {
        transform.rotation = Quat::from_rotation_x(swing.0 * stride);
    }
}
