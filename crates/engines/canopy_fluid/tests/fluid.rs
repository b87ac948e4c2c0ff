//! Known answers and invariants of the gas solver.

use std::sync::Arc;

use canopy_fluid::*;
use canopy_math::{
    collider::{Shape, Shell, Solid},
    grid::cells,
    medium::{Albedo, Gas},
    sheet::Surface,
    simd::{SimdLimit, pool},
    wind::WindField,
};
use glam::{Affine3A, Quat, Vec3};
use proptest::prelude::*;

const STEP: f32 = 1.0 / 30.0;

fn solver(resolution: u32, open: Faces, air: Air) -> Solver {
    Solver::new(Domain { size: Vec3::splat(2.0), resolution, open }, air, Affine3A::IDENTITY)
}

fn lasting() -> Air {
    Air { dissipation: 0.0, ..Air::default() }
}

fn ball(at: Vec3, outflow: Outflow) -> Source {
    Source {
        solid: Solid::still(Shape::Sphere { radius: 0.2 }, Affine3A::from_translation(at)),
        outflow,
        colour: Vec3::ONE,
    }
}

fn plume() -> [Source; 1] {
    [ball(Vec3::Y * 0.3, Outflow::default())]
}

fn run(solver: &mut Solver, steps: u32, surroundings: &Surroundings) -> Gas {
    (0..steps).for_each(|_| _ = solver.step(STEP, surroundings));
    let mut gas = Gas::default();
    solver.publish(&mut gas);
    gas
}

/// Each cell's middle in the world, with its smoke.
fn smoke(gas: &Gas) -> impl Iterator<Item = (Vec3, f32)> {
    cells(gas.size()).map(|cell| (gas.world_from_grid.transform_point3(cell.as_vec3() + 0.5), gas.extinction.get(cell)))
}

fn centre(gas: &Gas) -> Vec3 {
    smoke(gas).map(|(at, amount)| at * amount).sum::<Vec3>() / gas.extinction.values.iter().sum::<f32>()
}

fn share(gas: &Gas, region: impl Fn(Vec3) -> bool) -> f32 {
    smoke(gas).filter(|(at, _)| region(*at)).map(|cell| cell.1).sum::<f32>() / gas.extinction.values.iter().sum::<f32>()
}

fn square(pose: Affine3A) -> (Vec<Vec3>, [[u32; 3]; 2]) {
    let corners = [(-3.0, -3.0), (3.0, -3.0), (3.0, 3.0), (-3.0, 3.0)];
    (corners.map(|(x, z)| pose.transform_point3(Vec3::new(x, 0.0, z))).to_vec(), [[0, 1, 2], [0, 2, 3]])
}

#[test]
fn the_projection_leaves_under_a_hundredth_of_the_divergence_in_any_box() {
    let solids = [Solid::still(Shape::Sphere { radius: 0.3 }, Affine3A::from_translation(Vec3::Y))];
    for (size, open) in [
        (Vec3::splat(2.0), Faces::all(false)),
        (Vec3::new(1.1, 3.0, 0.7), Faces::default()),
        (Vec3::new(3.0, 2.0, 0.1), Faces::default()),
    ] {
        let mut solver = Solver::new(Domain { size, resolution: 37, open }, Air::default(), Affine3A::IDENTITY);
        for _ in 0..40 {
            solver.step(STEP, &Surroundings { sources: &plume(), solids: &solids, ..Surroundings::none() });
            assert!(solver.divergence_ratio() < 0.01, "{} in {size}", solver.divergence_ratio());
        }
    }
}

#[test]
fn a_plume_rises_as_high_at_any_resolution() {
    let heights = [32, 48, 96].map(|resolution| {
        let gas = run(
            &mut solver(resolution, Faces::default(), Air::default()),
            30,
            &Surroundings { sources: &plume(), ..Surroundings::none() },
        );
        (0..200).map(|step| step as f32 * 0.01).find(|&height| share(&gas, |at| at.y > height) < 0.03).unwrap()
    });
    assert!(heights.iter().all(|height| *height > 0.8 && (height / heights[1] - 1.0).abs() < 0.15), "{heights:?}");
}

#[test]
fn wind_carries_a_puff_at_its_own_speed_and_keeps_it_sharp() {
    let air = Air { drag: 100.0, vorticity: 0.0, ..lasting() };
    let (mut solver, wind) = (solver(48, Faces::all(true), air), WindField::steady(Vec3::X * 0.6));
    let puff = [ball(
        Vec3::new(-0.6, 1.0, 0.0),
        Outflow { smoke: 10.0, heat: 0.0, velocity: Vec3::X * 0.6, turbulence: 0.0, fuel: 0.0 },
    )];
    let before = run(&mut solver, 3, &Surroundings { sources: &puff, wind: &wind, ..Surroundings::none() });
    let after = run(&mut solver, 60, &Surroundings { wind: &wind, ..Surroundings::none() });
    assert!((centre(&after) - centre(&before)).abs_diff_eq(Vec3::X * 1.2, 0.03), "{}", centre(&after));
    // First-order advection would leave 0.78 of the peak.
    let peak = |gas: &Gas| gas.extinction.values.iter().copied().fold(0.0, f32::max);
    assert!((0.93..=1.0).contains(&(peak(&after) / peak(&before))), "{}", peak(&after) / peak(&before));
}

#[test]
fn every_open_face_drains_and_the_empty_box_sleeps() {
    for direction in Vec3::AXES.into_iter().flat_map(|axis| [axis, -axis]) {
        let mut solver = solver(16, Faces::all(true), Air { gravity: direction * -30.0, cooling: 0.0, ..lasting() });
        run(
            &mut solver,
            5,
            &Surroundings {
                sources: &[ball(Vec3::Y, Outflow { velocity: Vec3::ZERO, ..Outflow::default() })],
                ..Surroundings::none()
            },
        );
        assert!(!solver.is_asleep());
        let gas = run(&mut solver, 900, &Surroundings::none());
        assert_eq!(gas.extinction.values.iter().sum::<f32>(), 0.0, "{direction}");
        assert!(solver.is_asleep() && !solver.step(STEP, &Surroundings::none()));
    }
}

#[test]
fn smoke_never_grows_around_a_moving_obstacle_which_pushes_it() {
    let mut solver = solver(32, Faces::all(false), Air { buoyancy: 0.0, ..lasting() });
    let still = Outflow { velocity: Vec3::ZERO, turbulence: 0.0, ..Outflow::default() };
    let before = run(&mut solver, 5, &Surroundings { sources: &[ball(Vec3::Y, still)], ..Surroundings::none() });
    let (total, pose) =
        (solver.total_smoke(), |step: u32| Affine3A::from_translation(Vec3::new(-0.7 + 0.03 * step as f32, 1.0, 0.0)));
    for step in 0..20 {
        let solids = [Solid {
            to: pose(step + 1),
            secs: STEP,
            ..Solid::still(Shape::Box { size: Vec3::new(0.2, 0.8, 0.8) }, pose(step))
        }];
        solver.step(STEP, &Surroundings { solids: &solids, ..Surroundings::none() });
        assert!(solver.total_smoke() < 1.02 * total);
    }
    assert!(centre(&run(&mut solver, 0, &Surroundings::none())).x > centre(&before).x + 0.1);
}

#[test]
fn a_sheet_across_the_box_stops_the_smoke_even_as_it_moves() {
    let (mut solver, height) =
        (solver(32, Faces::default(), lasting()), |step: u32| 1.3 + 0.3 * (step as f32 * 0.3).sin());
    for step in 1..120 {
        let (positions, triangles) = square(Affine3A::from_translation(Vec3::Y * height(step)));
        let sheet = Surface {
            positions,
            velocities: vec![Vec3::Y * (height(step) - height(step - 1)) / STEP; 4],
            triangles: triangles.into(),
        };
        let gas = run(&mut solver, 1, &Surroundings { sources: &plume(), sheets: &[&sheet], ..Surroundings::none() });
        assert!(share(&gas, |at| at.y > height(step)) < 0.001, "step {step}");
    }
}

#[test]
fn a_moving_box_leaves_its_smoke_behind_and_a_jump_takes_it_along() {
    let mut solver = solver(32, Faces::all(true), Air { buoyancy: 0.0, ..lasting() });
    let still = Outflow { velocity: Vec3::ZERO, turbulence: 0.0, ..Outflow::default() };
    run(&mut solver, 3, &Surroundings { sources: &[ball(Vec3::Y, still)], ..Surroundings::none() });
    for step in 1..=10 {
        solver.move_to(Affine3A::from_rotation_translation(
            Quat::from_rotation_y(0.05 * step as f32),
            Vec3::X * 0.05 * step as f32,
        ));
        assert!(centre(&run(&mut solver, 1, &Surroundings::none())).abs_diff_eq(Vec3::Y, 0.02));
    }
    solver.move_to(Affine3A::from_translation(Vec3::X * 100.0));
    assert!(centre(&run(&mut solver, 1, &Surroundings::none())).x > 99.0);
}

#[test]
fn fuel_burns_to_heat_light_and_soot_in_the_colour_of_its_source() {
    let torch = |x: f32, colour| Source {
        colour,
        ..ball(Vec3::new(x, 0.3, 0.0), Outflow { smoke: 0.0, heat: 0.0, fuel: 1.0, ..Outflow::default() })
    };
    let mut solver = solver(32, Faces::default(), Air::default());
    let gas = run(
        &mut solver,
        15,
        &Surroundings { sources: &[torch(-0.6, Vec3::X), torch(0.6, Vec3::Z)], ..Surroundings::none() },
    );
    let (at, Albedo::Varying(albedo), Some(emission)) = (Vec3::new(6.5, 8.0, 16.0), &gas.albedo, &gas.emission) else {
        panic!("no fire")
    };
    assert!(gas.temperature.sample(at) > 1300.0 && gas.extinction.sample(at) > 0.1);
    assert!(emission[0].sample(at) > 2.0 * emission[1].sample(at) && emission[1].sample(at) > 0.0);
    assert!(albedo[0].sample(at) > 0.95 && albedo[2].sample(at) < 0.05);
    assert!(run(&mut solver, 90, &Surroundings::none()).emission.is_none());
}

#[test]
fn the_state_is_the_same_on_any_thread_count_and_no_time_changes_nothing() {
    let [one, three] = [1, 3].map(|threads| {
        pool(threads, SimdLimit::Best).unwrap().install(|| {
            let (mut solver, sources) = (solver(40, Faces::default(), Air::default()), plume());
            let surroundings = Surroundings { sources: &sources, ..Surroundings::none() };
            run(&mut solver, 10, &surroundings);
            assert!(threads == 1 || !solver.step(0.0, &surroundings));
            run(&mut solver, 10, &surroundings)
        })
    });
    assert!(one.extinction == three.extinction && one.velocity == three.velocity);
}

#[test]
fn ten_thousand_steps_of_extreme_settings_stay_finite() {
    let fire = Fire { burn_time: 30.0, temperature: 8000.0, soot: 1000.0, expansion: 200.0, glow: 1e5 };
    let air = Air {
        gravity: Vec3::splat(-100.0),
        buoyancy: 20.0,
        weight: 1.0,
        vorticity: 50.0,
        dissipation: 0.0,
        cooling: 0.0,
        drag: 0.0,
        temperature: 50.0,
        fire,
    };
    let sources = [ball(
        Vec3::Y,
        Outflow { smoke: 1000.0, heat: 5000.0, fuel: 10.0, velocity: Vec3::splat(100.0), turbulence: 100.0 },
    )];
    for open in [Faces::all(false), Faces::default()] {
        let gas = run(&mut solver(10, open, air), 10_000, &Surroundings { sources: &sources, ..Surroundings::none() });
        let grids =
            [&gas.extinction, &gas.temperature].into_iter().chain(&gas.velocity).chain(gas.emission.iter().flatten());
        assert!(grids.flat_map(|grid| &grid.values).all(|value| value.is_finite()));
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(12))]
    #[test]
    fn nothing_crosses_a_thin_wall(height in 1.0f32..1.2, tilt in [-0.4f32..0.4, -0.4..0.4], is_mesh: bool) {
        let pose = Affine3A::from_rotation_translation(Quat::from_scaled_axis(Vec3::new(tilt[0], 0.0, tilt[1])), Vec3::Y * height);
        let (positions, triangles) = square(Affine3A::IDENTITY);
        let solids = [match is_mesh {
            true => Solid { shell: Shell::new(&positions, &triangles).map(Arc::new), ..Solid::still(Shape::Mesh, pose) },
            false => Solid::still(Shape::Box { size: Vec3::new(6.0, 0.002, 6.0) }, pose),
        }];
        let jet = [ball(Vec3::Y * 0.4, Outflow { velocity: Vec3::Y * 15.0, ..Outflow::default() })];
        let gas = run(&mut solver(24, Faces::default(), lasting()), 40, &Surroundings { sources: &jet, solids: &solids, ..Surroundings::none() });
        prop_assert_eq!(share(&gas, |at| pose.inverse().transform_point3(at).y > 0.0), 0.0);
    }
}
