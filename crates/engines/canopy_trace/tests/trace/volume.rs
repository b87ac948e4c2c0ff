use std::f32::consts::PI;

use canopy_math::{
    grid::Grid,
    medium::{Albedo, Gas},
};
use glam::UVec3;
use proptest::prelude::*;

use super::*;

/// A metre cube around the origin.
fn cube(extinction: impl FnMut(UVec3) -> f32, albedo: f32, emission: f32) -> Volume {
    let size = UVec3::splat(16);
    let gas = Gas {
        world_from_grid: Affine3A::from_translation(Vec3::splat(-0.5)) * Affine3A::from_scale(Vec3::splat(1.0 / 16.0)),
        extinction: Grid::from_fn(size, extinction),
        albedo: Albedo::Uniform(Vec3::splat(albedo)),
        emission: (emission > 0.0).then(|| [(); 3].map(|()| Grid::filled(size, emission))),
        ..Gas::default()
    };
    Volume { gas: Arc::new(gas), steps: 32, anisotropy: 0.4, voxels: None }
}

fn through(volume: Volume, description: Description) -> Vec3 {
    mean(Description { volumes: vec![volume], ..description }, camera(Vec3::Z * 3.0, 0.001), 8, 1)
}

#[test]
fn slabs_match_their_closed_forms_at_any_step_count() {
    for (depth, steps) in [0.1f32, 1.0, 10.0].into_iter().flat_map(|depth| [8, 32, 64].map(|steps| (depth, steps))) {
        let slab = |albedo, emission| Volume { steps, ..cube(|_| depth, albedo, emission) };
        assert!((through(slab(0.0, 0.0), furnace()).x - (-depth).exp()).abs() < 1e-3);
        assert_close(through(slab(1.0, 0.0), furnace()), 1.0, 2e-3);
        assert_close(through(slab(0.0, 3.0), Description::default()), 3.0 * (1.0 - (-depth).exp()) / depth, 2e-3);
    }
}

#[test]
fn thin_smoke_scatters_the_sun_by_its_phase_function() {
    for (direction, cosine) in [(Vec3::NEG_Z, 1.0f32), (Vec3::X, 0.0), (Vec3::Z, -1.0)] {
        let suns = vec![Sun { direction, illuminance: Vec3::splat(1000.0), angular_size: 0.01 }];
        let phase = 0.84 / (4.0 * PI * (1.16 - 0.8 * cosine).powf(1.5));
        assert_close(
            through(cube(|_| 0.002, 1.0, 0.0), Description { suns, ..Description::default() }),
            2.0 * phase,
            0.01,
        );
    }
}

#[test]
fn smoke_shadows_a_surface_and_a_surface_shadows_smoke() {
    let suns = vec![Sun { direction: Vec3::Z, illuminance: Vec3::splat(PI), angular_size: 0.0 }];
    let lit = |volume, instance| Description {
        volumes: vec![volume],
        instances: vec![instance],
        suns: suns.clone(),
        ..Description::default()
    };
    let floor = lit(cube(|_| 1.0, 0.0, 0.0), place(quad(), grey(1.0), 9.0, Vec3::Z * -2.0));
    assert_close(mean(floor, camera(Vec3::Z * -1.0, 0.01), 4, 1), (-1.0f32).exp(), 0.04);
    let roofed = lit(cube(|_| 1.0, 1.0, 0.0), place(quad(), grey(0.0), 9.0, Vec3::Z * 4.0));
    assert_eq!(mean(roofed, camera(Vec3::Z * 3.0, 0.1), 4, 1), Vec3::ZERO);
}

#[test]
fn fire_lights_a_wall_once() {
    let instances = vec![place(quad(), grey(1.0), 99.0, Vec3::Z * -4.0)];
    let description = Description { volumes: vec![cube(|_| 0.0, 0.0, 16.0)], instances, ..Description::default() };
    assert_close(mean(description, camera(Vec3::Z * -3.0, 0.01), 64, 2), 1.0 / PI, 0.03);
}

#[test]
fn a_wall_hides_the_smoke_behind_it_and_the_camera_enters_smoke_smoothly() {
    let instances = vec![place(quad(), Material { emission: Vec3::splat(0.3), ..grey(0.0) }, 9.0, Vec3::Z)];
    assert_close(through(cube(|_| 5.0, 1.0, 9.0), Description { instances, ..furnace() }), 0.3, 1e-5);
    for step in 0..10 {
        let z = 0.55 - 0.01 * step as f32;
        let seen =
            mean(Description { volumes: vec![cube(|_| 1.0, 0.0, 0.0)], ..furnace() }, camera(Vec3::Z * z, 0.001), 1, 0);
        assert_close(seen, (-0.5 - z.min(0.5)).exp(), 1e-3);
    }
}

/// The transmittance along one exact ray.
fn splats_along(volume: &Volume, from: Vec3, direction: Vec3) -> f32 {
    let transform =
        Affine3A::from_rotation_translation(Quat::from_rotation_arc(Vec3::NEG_Z, direction.normalize()), from);
    let camera = Camera { transform, projection: Projection::perspective(1e-9, 1.0), aperture: None };
    let volumes = vec![Volume { voxels: Some(8), ..volume.clone() }];
    shoot(Description { volumes, ..furnace() }, &Pass::new(camera, UVec2::ONE, 1)).transmittance[0]
}

#[test]
fn splats_have_gaps_and_exact_intervals_and_lose_no_cell_to_a_tie() {
    let (smoke, middle) = (cube(|_| 1.0, 0.0, 0.0), Vec3::new(0.0625, 0.0625, 3.0));
    assert!((splats_along(&smoke, middle, Vec3::NEG_Z) - (-0.92f32).exp()).abs() < 1e-4);
    assert_eq!(splats_along(&smoke, Vec3::Z * 3.0, Vec3::NEG_Z), 1.0);
    assert!((splats_along(&smoke, Vec3::splat(2.0), -Vec3::ONE) - (-0.92f32).exp()).abs() < 1e-4);
    let flames = vec![Volume { voxels: Some(8), ..cube(|_| 0.0, 0.0, 2.0) }];
    assert_close(
        mean(Description { volumes: flames.clone(), ..Description::default() }, camera(middle, 1e-6), 1, 0),
        1.84,
        1e-3,
    );
    let instances = vec![place(quad(), grey(0.0), 9.0, Vec3::Z * 0.0625)];
    assert_close(
        mean(Description { volumes: flames, instances, ..Description::default() }, camera(middle, 1e-6), 1, 0),
        0.805,
        1e-3,
    );
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(48))]
    #[test]
    fn splats_pass_as_much_one_way_as_the_other(point in [-0.4f32..0.4, -0.4..0.4, -0.4..0.4], direction in [0.1f32..1.0, -1.0..1.0, -1.0..1.0]) {
        let (smoke, point, reach) = (cube(|cell| (cell.element_sum() % 5) as f32, 0.0, 0.0), Vec3::from(point), Vec3::from(direction).normalize() * 2.0);
        prop_assert!((splats_along(&smoke, point - reach, reach) - splats_along(&smoke, point + reach, -reach)).abs() < 2e-3);
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(16))]
    /// Clear gas sends all of its glow to a camera with parallel rays, whichever way it is turned.
    #[test]
    fn a_march_that_skips_empty_space_misses_no_spark(sparks in prop::collection::btree_set([1u32..15, 1..15, 1..15], 1..6), turn in [-3.0f32..3.0, -3.0..3.0, -3.0..3.0], side in 2u32..6, hasty: bool) {
        let (mut volume, count) = (cube(|_| 0.0, 0.0, 0.0), sparks.len() as f32);
        let glow = Grid::from_fn(UVec3::splat(16), |cell| f32::from(sparks.contains(&cell.to_array())));
        Arc::make_mut(&mut volume.gas).emission = Some([(); 3].map(|()| glow.clone()));
        let projection = Projection { min: Vec2::NEG_ONE, max: Vec2::ONE, parallel_from: Some(-2.0) };
        let camera = Camera { transform: Affine3A::from_quat(Quat::from_scaled_axis(turn.into())), projection, aperture: None };
        let pass = Pass { hasty, ..Pass::new(camera, UVec2::splat(32 * side), 32) };
        let frame = shoot(Description { volumes: vec![Volume { steps: 12, ..volume }], ..Description::default() }, &pass);
        let found = frame.foreground[0].iter().sum::<f32>() * 4.0 / frame.depth.len() as f32;
        prop_assert!((found * 16f32.powi(3) / count - 1.0).abs() < 0.03, "{}", found * 16f32.powi(3) / count);
    }

    /// Slices are exact in smoke that thickens evenly. The camera is inside it, and a slanted wall cuts it off.
    #[test]
    fn one_hasty_sample_of_smoke_is_the_converged_picture(turn in [-3.0f32..3.0, -3.0..3.0, -3.0..3.0], distance in 0.05f32..0.4, size in 20u32..40) {
        let smoke = cube(|cell| cell.as_vec3().dot(Vec3::new(0.3, 0.1, -0.4)) + 6.0, 0.8, 0.0);
        let turn = Affine3A::from_quat(Quat::from_scaled_axis(turn.into()));
        let wall = Instance::new(quad(), Arc::new(grey(0.0)), turn * Affine3A::from_rotation_x(0.7) * Affine3A::from_scale(Vec3::splat(9.0)));
        let suns = vec![Sun { direction: turn.transform_vector3(Vec3::Z), illuminance: Vec3::splat(30.0), angular_size: 0.01 }];
        let scene = |steps| Description { volumes: vec![Volume { steps, ..smoke.clone() }], instances: vec![Instance { casts_shadow: false, ..wall.clone() }], suns: suns.clone(), ..furnace() };
        let lens = camera(Vec3::Z * distance, 0.1);
        let pass = Pass::new(Camera { transform: turn * lens.transform, ..lens }, UVec2::splat(size), 16);
        let (exact, live) = (shoot(scene(128), &pass), shoot(scene(6), &Pass { samples: 1, hasty: true, ..pass }));
        for (exact, live, most) in [(&exact.transmittance, &live.transmittance, 0.001), (&exact.foreground[1], &live.foreground[1], 0.02 * exact.foreground[1][0])] {
            let error = exact.iter().zip(live).map(|(a, b)| (a - b).abs()).sum::<f32>() / exact.len() as f32;
            prop_assert!(error < most, "{error}");
        }
    }
}
