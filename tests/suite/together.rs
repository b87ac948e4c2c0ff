use std::path::Path;

use bevy::ecs::schedule::{LogLevel, ScheduleBuildSettings, ScheduleLabel};
use bevy_canopy::{
    SCENES,
    ambient::AmbientUsage,
    offline::Renderer,
    scene::Library,
    shared::{Medium, Sheet, Step},
};

use super::*;

fn canopy(changes: &[&str]) -> Renderer {
    let library = Library::new(SCENES);
    let mut settings = library.load("canopy", Path::new("")).unwrap();
    changes.iter().for_each(|change| library.set(&mut settings, change).unwrap());
    Renderer::new(settings).unwrap()
}

#[test]
fn the_plume_lifts_the_canopy_only_when_they_are_coupled() {
    let [lifted, slack] = ["true", "false"].map(|coupled| {
        let mut renderer = canopy(&[&format!("objects.canopy.cloth.coupled={coupled}")]);
        renderer.skip(Duration::from_secs(5));
        let world = renderer.app.world_mut();
        let points = &world.query::<&Sheet>().single(world).unwrap().surface.positions;
        points.iter().map(|point| point.y).sum::<f32>() / points.len() as f32
    });
    assert!(lifted > slack + 0.3, "{lifted} and {slack}");
}

#[test]
fn a_cloth_across_the_whole_box_stops_the_smoke_while_it_moves_unless_unsealed() {
    let [sealed, unsealed] = [true, false].map(|seals| {
        let mut game = Game::with((ClothPlugin, FluidPlugin));
        let air = game.spawn((Fluid { resolution: 32, ..default() }, Emitter::default()));
        let cloth = game.spawn((
            ClothLayout { columns: 25, size: Vec2::splat(3.4), slack: 0.0, ..default() },
            Cloth { seals, ..default() },
        ));
        for frame in 0..150 {
            game.edit::<Transform>(cloth).translation.y = 1.5 + 0.2 * (frame as f32 * 0.1).sin();
            game.update();
        }
        let (gas, points) = (game.get::<Medium>(air), &game.get::<Sheet>(cloth).surface.positions);
        let above = |index: &usize| {
            let cell = UVec3::new(
                *index as u32 % gas.size().x,
                *index as u32 / gas.size().x % gas.size().y,
                *index as u32 / (gas.size().x * gas.size().y),
            );
            let at = gas.world_from_grid.transform_point3(cell.as_vec3() + 0.5);
            points.iter().min_by(|a, b| a.xz().distance(at.xz()).total_cmp(&b.xz().distance(at.xz()))).unwrap().y < at.y
        };
        (0..gas.extinction.values.len()).filter(above).map(|index| gas.extinction.values[index]).sum::<f32>()
            / gas.extinction.values.iter().sum::<f32>()
    });
    assert!(sealed < 0.001 && unsealed > 0.1, "{sealed} and {unsealed}");
}

#[test]
fn live_frames_have_the_same_bytes_on_one_thread_and_on_two() {
    let [one, two] = ["1", "2"].map(|threads| {
        let mut renderer = canopy(&[&format!("quality.threads={threads}"), "quality.size=(112, 84)"]);
        (0..45).filter_map(|_| renderer.update(Duration::from_secs(1) / 30, TraceMode::Live)).last().unwrap()
    });
    assert!(one.rgba == two.rgba && one.colour == two.colour);
}

#[test]
fn a_thousand_spawns_and_despawns_leave_nothing_behind() {
    let mut game = Game::new();
    let camera = game.camera(TraceMode::Live);
    game.edit::<PathTraced>(camera).size = UVec2::splat(4);
    let census = |game: &mut Game| {
        game.run(6);
        let world = game.world_mut();
        let assets = [
            world.resource::<Assets<Mesh>>().len(),
            world.resource::<Assets<Image>>().len(),
            world.resource::<Assets<StandardMaterial>>().len(),
        ];
        (world.query::<&Transform>().iter(world).count(), assets, world.resource::<AmbientUsage>().used)
    };
    let start = census(&mut game);
    for _ in 0..250 {
        let solid = game.solid(Cuboid::default(), lambert());
        let spawned = [
            game.spawn((solid.clone(), Ghosts::trail(), Collider::default())),
            game.spawn((ClothLayout { columns: 4, ..default() }, solid.1)),
            game.spawn((Fluid { resolution: 8, ..default() }, Emitter::default())),
            game.spawn(Ambient::rain()),
        ];
        for _ in 0..4 {
            game.edit::<Transform>(spawned[0]).translation.x += 0.1;
            game.update();
        }
        assert_eq!(game.get::<Grant>(spawned[3]).count(), 770);
        spawned.into_iter().for_each(|entity| assert!(game.world_mut().despawn(entity)));
    }
    assert_eq!(census(&mut game), start);
    assert_eq!(game.problems(), [""; 0]);
}

#[test]
fn none_of_our_systems_races_with_another() {
    let mut app = App::new();
    app.add_plugins(CanopyPlugins).finish();
    let settings = ScheduleBuildSettings { ambiguity_detection: LogLevel::Error, ..default() };
    app.world_mut().resource_mut::<Schedules>().configure_schedules(settings);
    for label in [First.intern(), Update.intern(), PostUpdate.intern(), Last.intern(), Step.intern()] {
        app.world_mut().schedule_scope(label, |world, schedule| {
            _ = schedule.initialize(world).map_err(|error| panic!("{}", error.to_string(schedule.graph(), world)))
        });
    }
}
