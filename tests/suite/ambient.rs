use bevy_canopy::{
    ambient::{AmbientUsage, Off},
    shared::{Foreground, Stats, attribute},
};

use super::*;

fn game(pool: u32) -> Game {
    let mut game = Game::with(AmbientPlugin);
    game.world_mut().resource_mut::<AmbientBudget>().pool = Some(pool);
    game.spawn((Camera3d::default(), Transform::from_xyz(0.0, 1.5, 0.0)));
    game
}

/// The middle of each particle that shows.
fn particles(game: &mut Game) -> Vec<Vec3> {
    let meshes: Vec<Entity> =
        game.world_mut().query_filtered::<Entity, With<Foreground>>().iter(game.world()).collect();
    let quads =
        meshes.into_iter().flat_map(|mesh| attribute::<Vec3>(game.mesh(mesh), Mesh::ATTRIBUTE_POSITION).chunks(4));
    quads.filter(|quad| quad[0] != quad[2]).map(|quad| quad[0].midpoint(quad[2])).collect()
}

#[test]
fn the_presets_share_a_pool_as_the_table_says() {
    let mut game = game(1400);
    let effects = [game.spawn(Ambient { priority: 10, ..Ambient::rain() }), game.spawn(Ambient::snow())];
    game.run(2);
    assert!(effects.iter().all(|&effect| game.get::<Grant>(effect).count() >= game.get::<Ambient>(effect).min));
    let mut game = self::game(500);
    let effects: Vec<Entity> = Ambient::presets().into_iter().take(6).map(|(_, preset)| game.spawn(preset)).collect();
    game.run(2);
    let on = effects.iter().filter(|&&effect| game.get::<Grant>(effect).is_ok()).count();
    assert!(
        (1..6).contains(&on) && game.world().resource::<AmbientUsage>().used <= 500.0 && game.problems().is_empty()
    );
    assert!(effects.iter().any(|&effect| game.get::<Grant>(effect).0 == Err(Off::NoRoom)));
}

#[test]
fn a_games_own_effect_draws_on_the_same_pool_and_a_hidden_one_holds_nothing() {
    let mut game = game(1000);
    let (decals, snow) =
        (game.spawn(AmbientRequest { desired: 900, min: 900, priority: 1, ..default() }), game.spawn(Ambient::snow()));
    game.run(2);
    assert_eq!([decals, snow].map(|entity| game.get::<Grant>(entity).0), [Ok(900), Err(Off::NoRoom)]);
    game.world_mut().entity_mut(decals).insert(Visibility::Hidden);
    game.run(40);
    assert_eq!(game.get::<Grant>(decals).0, Err(Off::Disabled));
    assert!(particles(&mut game).len() > 600);
    *game.edit::<Visibility>(decals) = Visibility::Visible;
    game.run(60);
    assert!(particles(&mut game).is_empty(), "a lost grant drains within seconds");
}

#[test]
fn a_bad_request_gets_one_error_and_the_others_go_on() {
    let mut game = game(3000);
    let snow = game.spawn(Ambient::snow());
    let faults = [
        (Ambient { min: 999, ..Ambient::rain() }, "at most desired"),
        (Ambient { weight: Some(f32::NAN), ..default() }, "weight"),
        (Ambient { weight: Some(-1.0), ..default() }, "weight"),
    ];
    for (bad, words) in faults {
        let entity = game.spawn((bad, Name::new("drizzle")));
        game.assert_one_problem(&["drizzle", words]);
        assert_eq!([entity, snow].map(|entity| game.get::<Grant>(entity).0), [Err(Off::Invalid), Ok(1980)]);
    }
}

#[test]
fn a_slow_game_sheds_its_weather_and_gets_all_of_it_back() {
    let mut game = game(1400);
    let motes = game.spawn(Ambient::motes());
    game.set_fps(10);
    game.run(260);
    assert_eq!(game.get::<Grant>(motes).0, Err(Off::Shed));
    game.set_fps(30);
    game.run(30 * 125);
    assert_eq!((game.get::<Grant>(motes).0, game.world().resource::<AmbientUsage>().scale), (Ok(700), 1.0));
}

#[test]
fn rain_falls_in_view_far_from_its_entity_and_not_under_a_roof() {
    let mut game = game(3000);
    game.set_fps(10);
    game.world_mut().resource_mut::<AmbientBudget>().target_fps = None;
    game.spawn((Ambient::rain(), Transform::from_xyz(900.0, 0.0, 900.0)));
    game.spawn((Collider::cuboid(2.0, 0.001, 2.0), Transform::from_xyz(0.0, 2.5, -3.0)));
    game.update();
    for _ in 0..20 {
        game.update();
        let drops = particles(&mut game);
        assert!(
            drops.len() > 400
                && !drops.iter().any(|drop| drop.y < 2.5 && drop.x.abs() < 1.0 && (drop.z + 3.0).abs() < 1.0)
        );
    }
}

#[test]
fn traced_particles_are_foreground_that_leaves_the_history_whole() {
    let mut game = Game::new();
    let (wall, camera) = (game.solid(Rectangle::new(9.0, 9.0), unlit(Color::BLACK)), game.camera(TraceMode::Live));
    game.spawn(wall);
    let mut snow = Ambient::snow();
    snow.look.glow = 1.0;
    let effect = game.spawn(snow);
    game.run(12);
    assert!(
        game.picture(camera).colour.planes[0].iter().any(|value| *value > 0.3)
            && game.world().resource::<Stats>()["temporal_reuse"] == 1.0
    );
    game.world_mut().despawn(effect);
    game.update();
    assert!(game.picture(camera).colour.planes[0].iter().all(|value| *value == 0.0));
}

/// Particles follow the size of the picture, which grows as it starts to converge.
#[test]
fn a_paused_window_converges_in_the_rain_and_keeps_it_however_slow() {
    let mut game = Game::with((AmbientPlugin, PathTracePlugin));
    let target_info = Some(bevy::camera::RenderTargetInfo { physical_size: UVec2::splat(96), scale_factor: 1.0 });
    let camera = game.spawn((
        PathTraced { size: UVec2::splat(32), samples: 40, ..default() },
        Camera { computed: bevy::camera::ComputedCameraValues { target_info, ..default() }, ..default() },
    ));
    let rain = game.spawn(Ambient::rain());
    game.world_mut().resource_mut::<AmbientBudget>().target_fps = Some(120.0);
    game.run(3);
    game.pause(true);
    let mut widths = Vec::new();
    while game.get::<TracedImage>(camera).picture.as_ref().is_none_or(|picture| !picture.converged) {
        game.update();
        widths.extend(game.get::<TracedImage>(camera).picture.iter().map(|picture| picture.frame.size.x));
        assert!(widths.is_sorted(), "it fell back to a live picture");
    }
    game.run(600);
    assert_eq!(game.picture(camera).frame.size.x, 96);
    assert!(game.get::<Grant>(rain).is_ok() && game.world().resource::<AmbientUsage>().scale == 1.0);
}
