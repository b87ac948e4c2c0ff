//! Known answers and invariants of the cloth solver.

use canopy_cloth::{bench::strains, *};
use canopy_math::{
    bounds::Bounds,
    collider::{Shape, Solid},
    simd::{SimdLimit, pool},
    wind::WindField,
};
use glam::{Affine3A, Vec2, Vec3};
use proptest::prelude::*;

const STEP: f32 = 1.0 / 30.0;

fn start(cut: &Cut) -> (Solver, Vec<Vec3>) {
    cut.solver(Fabric::default(), Physics::default()).unwrap()
}

fn run((solver, guide): &mut (Solver, Vec<Vec3>), steps: u32, surroundings: &Surroundings) -> Bounds {
    (0..steps).for_each(|_| assert_ne!(solver.step(STEP, guide, surroundings), Outcome::Diverged));
    Bounds::of(solver.surface().positions.iter().copied())
}

#[test]
fn a_hanging_strip_is_a_catenary() {
    // A chain of length 2a sinh(1) over a span of 2a sags by a (cosh(1) − 1).
    let (length, a) = (2.0, 1.0 / 1f32.sinh());
    let mut cut = Cut { pins: vec![0, 40, 41, 81, 82, 122], ..Cut::grid(41, 3, Vec2::new(length, 0.1)) };
    cut.hung.iter_mut().for_each(|point| {
        *point = Vec3::new(point.x * a, ((point.x - 1.0).abs() - 1.0) * (1.0 - a * a).sqrt(), point.z)
    });
    let mut strip = cut.solver(Fabric { bend: 0.0, damping: 10.0, ..Fabric::default() }, Physics::default()).unwrap();
    run(&mut strip, 240, &Surroundings::none());
    for point in &strip.0.surface().positions {
        assert!((point.y - a * (((point.x - a) / a).cosh() - 1f32.cosh())).abs() < 0.01, "{point}");
    }
}

#[test]
fn a_falling_sheet_reaches_its_terminal_speed() {
    let (fabric, mut sheet) = (Fabric::default(), start(&Cut::grid(15, 15, Vec2::ONE)));
    run(&mut sheet, 25, &Surroundings::none());
    let speed = -sheet.0.surface().velocities.iter().sum::<Vec3>().y / 225.0;
    assert!((speed / (2.0 * fabric.density * 9.81 / (1.2 * fabric.drag)).sqrt() - 1.0).abs() < 0.03, "{speed}");
}

#[test]
fn a_canopy_drapes_alike_at_25_and_81_columns_and_then_sleeps() {
    let [coarse, fine] = [25, 81].map(|columns| {
        let mut canopy = start(&Layout { columns, ..Layout::new(LayoutKind::Canopy) }.cut());
        let sag = -run(&mut canopy, 150, &Surroundings::none()).min.y;
        if columns == 25 {
            run(&mut canopy, 900, &Surroundings::none());
            assert!(canopy.0.is_asleep());
            run(&mut canopy, 1, &Surroundings { wind: &WindField::steady(Vec3::X), ..Surroundings::none() });
            assert!(!canopy.0.is_asleep());
        }
        sag
    });
    assert!((coarse / fine - 1.0).abs() < 0.05, "{coarse} and {fine}");
}

#[test]
fn the_benchmarks_square_does_not_stretch() {
    let report = bench::run(bench::Workload::Hanging, 45).unwrap();
    assert!(report.stretch_mean < 0.005 && report.stretch_max < 0.1, "{report:?}");
}

#[test]
fn a_cape_does_not_stretch_in_a_fall() {
    let cut = Layout { columns: 20, size: Vec2::ONE, ..Layout::new(LayoutKind::Flag) }.cut();
    let mut cape = start(&cut);
    for _ in 0..60 {
        cape.1.iter_mut().for_each(|point| point.z += 30.0 * STEP);
        run(&mut cape, 1, &Surroundings::none());
        let worst = strains(&cut, &cape.0).into_iter().fold(0.0, f64::max);
        assert!(worst < 0.1, "{worst}");
    }
}

#[test]
fn a_flag_flies_downwind_and_flaps() {
    let (mut flag, wind) =
        (start(&Layout { columns: 25, ..Layout::new(LayoutKind::Flag) }.cut()), WindField::steady(Vec3::Z * 12.0));
    let bounds = run(&mut flag, 120, &Surroundings { wind: &wind, ..Surroundings::none() });
    assert!(bounds.max.z > 1.4 && bounds.min.y > -1.9, "{bounds:?}");
    assert!(flag.0.surface().velocities.iter().any(|velocity| velocity.length() > 0.3));
}

#[test]
fn friction_holds_cloth_on_a_slope_and_ice_does_not() {
    let slope = Affine3A::from_rotation_z(0.3);
    let [held, slid] = [0.6, 0.0].map(|friction| {
        let mut cut = Cut::grid(9, 9, Vec2::ONE);
        cut.hung.iter_mut().for_each(|point| *point = slope.transform_point3(*point + Vec3::Y * 0.012));
        let solids = [Solid { friction, ..Solid::still(Shape::Plane, slope) }];
        -run(&mut start(&cut), 30, &Surroundings { solids: &solids, ..Surroundings::none() }).min.x
    });
    assert!(held < 0.03 && slid > 1.0, "{held} and {slid}");
}

#[test]
fn self_collision_keeps_a_falling_curtain_from_passing_through_itself() {
    let nearest = |self_collision: bool| {
        let mut cut = Cut::grid(6, 30, Vec2::new(0.25, 1.45));
        cut.hung.iter_mut().for_each(|point| *point = Vec3::new(point.x, point.z + 0.05, 0.02 * (point.z * 9.0).sin()));
        let mut curtain = cut.solver(Fabric::default(), Physics { self_collision, ..Physics::default() }).unwrap();
        run(
            &mut curtain,
            90,
            &Surroundings { solids: &[Solid::still(Shape::Plane, Affine3A::IDENTITY)], ..Surroundings::none() },
        );
        let (now, rest) = (&curtain.0.surface().positions, curtain.0.pattern().select(&cut.rest));
        let pairs =
            (0..now.len()).flat_map(|a| (0..a).map(move |b| (a, b))).filter(|&(a, b)| rest[a].distance(rest[b]) > 0.1);
        pairs.map(|(a, b)| now[a].distance(now[b])).fold(f32::MAX, f32::min)
    };
    assert!(nearest(true) > 0.035 && nearest(false) < 0.025, "{} and {}", nearest(true), nearest(false));
}

#[test]
fn the_state_is_the_same_on_any_thread_count() {
    let [one, three] = [1, 3].map(|threads| {
        pool(threads, SimdLimit::Best).unwrap().install(|| {
            let mut flag = start(&Layout { columns: 81, ..Layout::new(LayoutKind::Flag) }.cut());
            run(&mut flag, 10, &Surroundings { wind: &WindField::steady(Vec3::ONE * 5.0), ..Surroundings::none() });
            flag.0.surface().positions.clone()
        })
    });
    assert!(one == three);
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(16))]
    #[test]
    fn a_thin_plate_at_game_speeds_does_not_pass_through(speed in 1.0f32..30.0, gap in 0.05f32..1.0) {
        let mut sheet = start(&Cut::grid(9, 9, Vec2::ONE));
        let height = |step: u32| speed * STEP * step as f32 - gap;
        for step in 0..8 {
            let [from, to] = [step, step + 1].map(|step| Affine3A::from_translation(Vec3::Y * height(step)));
            let solids = [Solid { to, secs: STEP, ..Solid::still(Shape::Box { size: Vec3::new(9.0, 0.01, 9.0) }, from) }];
            let bounds = run(&mut sheet, 1, &Surroundings { solids: &solids, ..Surroundings::none() });
            prop_assert!(bounds.min.y > height(step + 1));
        }
    }
}
