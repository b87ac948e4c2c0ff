use bevy::ecs::system::RunSystemOnce;
use bevy_canopy::{fluid::Timing, shared::Medium};

use super::*;

fn small() -> Fluid {
    Fluid { resolution: 24, ..default() }
}

fn smoke(game: &Game, entity: Entity) -> f32 {
    game.get::<Medium>(entity).extinction.values.iter().sum()
}

fn ask<T: 'static>(game: &mut Game, question: impl Fn(&Gases) -> T + Send + Sync + 'static) -> T {
    game.world_mut().run_system_once(move |gases: Gases| question(&gases)).unwrap()
}

#[test]
fn an_emitter_alone_makes_a_plume_that_game_code_can_sample() {
    let mut game = Game::with(FluidPlugin);
    game.spawn(Emitter::default());
    game.run(40);
    let (inside, beside) = (Vec3::Y * 0.4, Vec3::new(0.9, 0.4, 0.9));
    assert!(ask(&mut game, move |gases| gases.density(inside) > 3.0 && gases.density(beside) == 0.0));
    assert!(ask(&mut game, move |gases| gases.velocity(inside).y > 0.5 && gases.temperature(inside).unwrap() > 320.0));
    assert_eq!(ask(&mut game, |gases| gases.temperature(Vec3::X * 9.0)), None);
    let [through, back, past] = ask(&mut game, move |gases| {
        [(inside, 5.0), (inside, -5.0), (beside, 5.0)]
            .map(|(at, reach)| gases.visibility(at - Vec3::X * reach, at + Vec3::X * reach))
    });
    assert!(through < 0.3 && (through - back).abs() < 1e-3 && past == 1.0, "{through}, {back}, {past}");
}

#[test]
fn a_rotated_emitter_under_a_rotated_parent_blows_the_right_way() {
    let mut game = Game::with(FluidPlugin);
    game.spawn(small());
    let parent =
        game.spawn(Transform::from_xyz(0.0, 1.0, 0.0).with_rotation(Quat::from_rotation_y(90f32.to_radians())));
    game.spawn((
        Emitter { heat: 0.0, speed: 3.0, turbulence: 0.0, ..default() },
        ChildOf(parent),
        Transform::from_rotation(Quat::from_rotation_x(90f32.to_radians())),
    ));
    game.run(10);
    assert!(ask(&mut game, |gases| gases.velocity(Vec3::new(0.2, 1.0, 0.0)).normalize().x > 0.95));
}

#[test]
fn a_burst_that_waits_for_its_mesh_happens_once_and_the_box_then_sleeps() {
    let mut game = Game::with(FluidPlugin);
    let mut fluid = small();
    (fluid.air.dissipation, fluid.air.cooling) = (5.0, 5.0);
    let (air, mesh) = (game.spawn(fluid), game.world().resource::<Assets<Mesh>>().reserve_handle());
    game.spawn((
        Emitter { shape: Shape::Mesh, timing: Timing::Burst { duration: 0.0, every: None }, ..default() },
        Mesh3d(mesh.clone()),
        Transform::from_xyz(0.0, 1.0, 0.0),
    ));
    game.run(20);
    assert_eq!(smoke(&game, air), 0.0);
    game.world_mut().resource_mut::<Assets<Mesh>>().insert(&mesh, Cuboid::from_length(0.5).into()).unwrap();
    let amounts: Vec<f32> = (0..90).map(|_| (game.update(), smoke(&game, air)).1).collect();
    assert!(amounts[0] > 100.0 && amounts.is_sorted_by(|a, b| a >= b) && amounts[89] == 0.0, "{amounts:?}");
    let asleep = game.get::<Medium>(air).0.clone();
    game.run(3);
    assert!(Arc::ptr_eq(&asleep, game.get::<Medium>(air)));
}

#[test]
fn prewarming_skips_ahead_pausing_changes_nothing_and_a_reset_empties() {
    let mut game = Game::with(FluidPlugin);
    let [cold, warm] = [0.0, 2.0].map(|prewarm| {
        game.spawn((Fluid { prewarm, ..small() }, Emitter::default(), Transform::from_xyz(prewarm * 9.0, 0.0, 0.0)))
    });
    game.update();
    let (early, warmed) = (smoke(&game, cold), smoke(&game, warm));
    game.run(60);
    assert!(
        warmed > 2.0 * early && (warmed / smoke(&game, cold) - 1.0).abs() < 0.05,
        "{early}, {warmed}, {}",
        smoke(&game, cold)
    );
    game.pause(true);
    let before = game.get::<Medium>(warm).0.clone();
    game.run(3);
    assert!(Arc::ptr_eq(&before, game.get::<Medium>(warm)));
    game.world_mut().write_message(ResetFluid(Some(warm)));
    game.update();
    assert!(smoke(&game, warm) == 0.0 && smoke(&game, cold) > 0.0);
}

#[test]
fn bad_settings_get_one_error_each_and_the_last_good_ones_run_on() {
    let mut game = Game::with(FluidPlugin);
    let fire = game.spawn((small(), Emitter::default(), Name::new("chimney")));
    game.run(5);
    let faults: [(fn(&mut Fluid), &str); 3] = [
        (|fluid| fluid.air.vorticity = f32::NAN, "Fluid.air.vorticity"),
        (|fluid| fluid.size.y = -1.0, "Fluid.size.y"),
        (|fluid| fluid.resolution = 100_000, "between 8 and 256"),
    ];
    for (spoil, words) in faults {
        let before = smoke(&game, fire);
        *game.edit::<Fluid>(fire) = small();
        spoil(&mut game.edit::<Fluid>(fire));
        game.assert_one_problem(&["chimney", words]);
        assert!(smoke(&game, fire) > before);
    }
    game.edit::<Emitter>(fire).heat = f32::INFINITY;
    game.assert_one_problem(&["Emitter.heat"]);
    assert!(smoke(&game, fire).is_finite());
}

#[test]
fn every_preset_makes_gas_and_only_the_fires_glow() {
    for (name, mut preset) in FluidPreset::presets() {
        let mut game = Game::with(FluidPlugin);
        preset.fluid.resolution = 24;
        let entity = game.spawn(preset);
        game.run(12);
        assert!(smoke(&game, entity) > 0.0 && game.problems().is_empty(), "{name}");
        assert_eq!(game.get::<Medium>(entity).emission.is_some(), preset.emitter.fuel > 0.0, "{name}");
    }
}
