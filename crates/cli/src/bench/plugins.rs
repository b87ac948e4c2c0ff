//! Workloads that time one plugin's systems in an app.

use bevy::prelude::*;
use bevy_canopy::{
    offline::headless,
    prelude::*,
    shared::{Execution, Stats},
};

#[derive(Component)]
struct Mover;

/// An app with a camera and a field of cubes, of which the first `moving` go round in circles.
fn field(execution: Execution, count: u32, moving: u32, extra: impl Bundle + Clone) -> App {
    let mut app = headless();
    app.insert_resource(execution).add_plugins(CanopyPlugins).add_systems(
        Update,
        |mut movers: Query<&mut Transform, With<Mover>>| {
            for mut transform in &mut movers {
                transform.rotate_y(0.1);
                transform.translation = transform.transform_point(Vec3::X * 0.1);
            }
        },
    );
    app.finish();
    app.cleanup();
    let world = app.world_mut();
    let cube =
        (Mesh3d(world.add_asset(Cuboid::default())), MeshMaterial3d::<StandardMaterial>(world.add_asset(Color::WHITE)));
    for index in 0..count {
        let mut entity = world.spawn((
            cube.clone(),
            extra.clone(),
            Transform::from_xyz((index % 100) as f32 * 2.0, 0.0, (index / 100) as f32 * -2.0),
        ));
        if index < moving {
            entity.insert(Mover);
        }
    }
    app
}

/// The median over 200 frames of the sum of these stages.
fn median(mut app: App, stages: &[&str]) -> f64 {
    let frame = |_| {
        app.update();
        stages.iter().filter_map(|stage| app.world().resource::<Stats>().get(stage)).sum()
    };
    let mut times: Vec<f64> = (0..200).map(frame).collect();
    times.sort_by(f64::total_cmp);
    times[100]
}

pub fn mirror(execution: Execution, count: u32) -> f64 {
    let mut app = field(execution, count, 100, ());
    app.world_mut().spawn(PathTraced { size: UVec2::splat(8), blocking: true, ..default() });
    median(app, &["mirror_ms", "launch_ms"])
}

pub fn ghosts(execution: Execution, count: u32) -> f64 {
    median(field(execution, count, count, Ghosts::trail()), &["ghosts_ms"])
}

pub fn ambient(execution: Execution, count: u32) -> f64 {
    let mut app = field(execution, 0, 0, ());
    app.insert_resource(AmbientBudget { pool: Some(1_000_000), target_fps: None, tier: None });
    app.world_mut().spawn((Camera3d::default(), Wind::default()));
    app.world_mut().spawn(Ambient { desired: count, min: 1, ..Ambient::snow() });
    median(app, &["ambient_ms"])
}
