use canopy_math::simd::{SimdLimit, pool};
use proptest::prelude::*;

use super::*;

proptest! {
    #![proptest_config(ProptestConfig::with_cases(24))]
    #[test]
    fn no_light_leaks_into_a_closed_mesh(scale in -2.0f32..3.0, far in 0.0f32..1.0, rows in 0u32..24, turn in [-3.0f32..3.0, -3.0..3.0, -3.0..3.0]) {
        let scale = 10f32.powf(scale);
        let centre = Vec3::new(3000.0, -2000.0, 1000.0) * far * scale.min(1.0);
        let mut shell = place(if rows < 6 { cube(1) } else { sphere(rows - 4) }, grey(0.9), scale, centre);
        shell.transform *= Affine3A::from_quat(Quat::from_scaled_axis(turn.into())) * Affine3A::from_scale(Vec3::new(-1.0, 0.7, 1.3));
        let suns = vec![Sun { direction: Vec3::ONE, illuminance: Vec3::ONE, angular_size: 0.01 }];
        prop_assert_eq!(mean(Description { instances: vec![shell], suns, ..furnace() }, camera(centre, 2.0), 32, 8), Vec3::ZERO);
    }

    /// A sparse mesh is taken apart, and many instances make a tree that is deeper than its gates.
    #[test]
    fn scattered_balls_look_the_same_as_one_mesh_and_as_many(count in 2u32..40, turn in -3.0f32..3.0) {
        let (ball, turn) = (sphere(5), Affine3A::from_quat(Quat::from_scaled_axis(Vec3::splat(turn))));
        let middles = (0..count).map(|index| ((Vec3::new(0.618, 0.755, 0.570) * index as f32).fract() - 0.5) * 30.0);
        let each = middles.clone().map(|at| Instance::new(ball.clone(), Arc::new(grey(0.5)), turn * Affine3A::from_translation(at)));
        let (positions, normals) = middles.flat_map(|at| ball.vertices().map(move |(point, normal)| (point + at, normal))).unzip();
        let triangles = (0..count).flat_map(|index| ball.triangles().iter().map(move |corners| corners.map(|corner| corner + 60 * index)));
        let merged = Arc::new(Mesh::new(Vertices { positions, normals, ..Vertices::default() }, triangles.collect()));
        let [one, many] = [vec![Instance::new(merged, Arc::new(grey(0.5)), turn)], each.collect()].map(|instances| {
            let suns = vec![Sun { direction: Vec3::ONE, illuminance: Vec3::ONE, angular_size: 0.01 }];
            shoot(Description { instances, suns, ..furnace() }, &Pass::new(camera(Vec3::Z * 50.0, 1.0), UVec2::splat(128), 1))
        });
        prop_assert!(one.depth.iter().any(|&depth| depth > 0.0));
        for (one, many) in [(&one.depth, &many.depth), (&one.surface[0], &many.surface[0])] {
            prop_assert!(one.iter().zip(many).filter(|(a, b)| (*a - *b).abs() > 1e-2).count() <= 2);
        }
    }

    /// A plain cube is met as three slabs, and one of many triangles through a tree.
    #[test]
    fn a_box_looks_as_its_triangles_do(scale in [0.1f32..3.0, 0.1..3.0, 0.1..3.0], turn in [-1i8..3, -1..3, -1..3], mirrored: bool, side in 0..3usize, eye in 0.0f32..4.0) {
        let turn = Vec3::from(turn.map(|step| f32::from(step.max(0)) * 0.7));
        let transform = Affine3A::from_quat(Quat::from_scaled_axis(turn)) * Affine3A::from_scale(Vec3::from(scale) * if mirrored { -1.0 } else { 1.0 });
        let [slabs, tree] = [1, 5].map(|copies| {
            let cube = Instance { transform, sides: [Sides::Both, Sides::Front, Sides::Back][side], ..place(cube(copies), grey(0.5), 1.0, Vec3::ZERO) };
            let instances = vec![cube, place(quad(), grey(0.5), 9.0, Vec3::Z * -3.0)];
            let suns = vec![Sun { direction: Vec3::ONE, illuminance: Vec3::ONE, angular_size: 0.01 }];
            shoot(Description { instances, suns, ..furnace() }, &Pass::new(camera(Vec3::Z * eye, 1.5), UVec2::splat(32), 1))
        });
        for (slabs, tree) in [(&slabs.depth, &tree.depth), (&slabs.normal[0], &tree.normal[0]), (&slabs.surface[0], &tree.surface[0])] {
            prop_assert!(slabs.iter().zip(tree).filter(|(a, b)| (*a - *b).abs() > 1e-3).count() <= 2);
        }
    }
}

#[test]
fn a_lit_plane_has_no_acne_at_any_scale_or_distance() {
    for (scale, offset) in [(0.01, 0.0), (0.01, 20.0), (1.0, 5000.0), (1000.0, 0.0)] {
        let at = Vec3::splat(offset);
        let mut plane = place(quad(), grey(1.0), scale, at);
        plane.transform *= Affine3A::from_rotation_y(0.3);
        let suns = vec![Sun { direction: Vec3::Z, illuminance: Vec3::splat(std::f32::consts::PI), angular_size: 0.0 }];
        let description = Description { instances: vec![plane], suns, ..Description::default() };
        assert_close(mean(description, camera(at + Vec3::Z * scale, 0.5), 4, 2), 0.3f32.cos(), 1e-3);
    }
}

#[test]
fn odd_sizes_give_the_same_bytes_on_any_thread_count_and_in_any_batches() {
    let description = Description {
        instances: vec![place(sphere(8), grey(0.5), 1.0, Vec3::ZERO), place(quad(), grey(0.7), 9.0, Vec3::ZERO)],
        ..furnace()
    };
    for size in [UVec2::ONE, UVec2::new(37, 23), UVec2::new(3, 700)] {
        let pass = Pass::new(camera(Vec3::Z * 4.0, 0.8), size, 4);
        let [one, three] =
            [1, 3].map(|threads| pool(threads, SimdLimit::Best).unwrap().install(|| shoot(description.clone(), &pass)));
        let mut parts = shoot(description.clone(), &Pass { samples: 1, ..pass });
        render(
            &Scene::new(description.clone(), Vec3::ZERO),
            &Pass { first_sample: 1, samples: 3, accumulate: true, ..pass },
            &mut parts,
        );
        assert!(one == three && one == parts);
    }
}

#[test]
fn every_instruction_set_sees_the_same_picture() {
    let ball = place(sphere(8), Material { coat: 1.0, metallic: 0.5, ..grey(0.5) }, 1.0, Vec3::ZERO);
    let description = Description { instances: vec![ball], ..furnace() };
    let means = SimdLimit::ALL
        .map(|limit| pool(1, limit).unwrap().install(|| mean(description.clone(), camera(Vec3::Z * 4.0, 0.6), 8, 4)));
    means.iter().for_each(|found| assert_close(*found, means[0].x, 1e-3));
}

#[test]
fn a_camera_sees_through_a_back_face_but_light_does_not() {
    let glowing = Material { emission: Vec3::ONE, ..grey(0.0) };
    let turned = |sides| Instance {
        sides,
        transform: Affine3A::from_scale(Vec3::new(9.0, 9.0, -1.0)),
        ..place(quad(), glowing.clone(), 1.0, Vec3::ZERO)
    };
    let seen = |instances| {
        mean(
            Description { instances, backdrop: Backdrop::Colour(Vec3::splat(0.25)), ..furnace() },
            camera(Vec3::Z, 0.5),
            4,
            1,
        )
    };
    assert_close(seen(vec![turned(Sides::Front)]), 0.25, 1e-5);
    assert_close(seen(vec![turned(Sides::Back)]), 1.0, 1e-5);
    let blind = Instance { material: Arc::new(grey(0.0)), ..turned(Sides::Front) };
    assert_close(seen(vec![blind, place(quad(), grey(1.0), 1.0, Vec3::Z * -0.001)]), 0.0, 1e-2);
}

#[test]
fn guides_give_depth_object_and_motion() {
    let past = Some(Past { transform: Affine3A::from_translation(Vec3::X * -0.25), mesh: None });
    let instances = vec![Instance { object: 7, past, ..place(quad(), grey(0.5), 1.0, Vec3::ZERO) }];
    let pass = Pass::new(camera(Vec3::Z * 2.0, std::f32::consts::FRAC_PI_2), UVec2::splat(32), 1);
    let (frame, middle) = (shoot(Description { instances, ..furnace() }, &pass), 16 * 32 + 16);
    assert_eq!((frame.object[middle], frame.object[0], frame.albedo[0][middle]), (7, canopy_image::NO_OBJECT, 0.5));
    assert!((frame.depth[middle] - 2.0).abs() < 1e-5 && (frame.motion[0][middle] + 2.0).abs() < 1e-3);
    assert_eq!((frame.motion[0][0], frame.normal[2][middle]), (0.0, 1.0));
}

#[test]
fn a_nan_is_counted_and_stays_black() {
    let instances = vec![place(quad(), Material { emission: Vec3::INFINITY, ..grey(0.5) }, 1.0, Vec3::ZERO)];
    let (scene, mut frame) = (Scene::new(Description { instances, ..furnace() }, Vec3::ZERO), Frame::default());
    assert!(render(&scene, &Pass::new(camera(Vec3::Z * 2.0, 1.0), UVec2::splat(16), 2), &mut frame) > 0);
    assert!(frame.surface.iter().flatten().all(|value| value.is_finite()));
    assert_eq!(frame.surface[0][0], 1.0);
}

#[test]
fn a_refitted_mesh_is_seen_where_it_has_moved_to() {
    let (ball, mut vertices) = (sphere(12), Vertices::default());
    vertices.positions =
        (0..24 * 13).map(|index| Vec3::new((index % 24) as f32 - 12.0, (index / 24) as f32 - 6.0, -3.0)).collect();
    let instances = vec![place(Arc::new(ball.deformed(vertices)), grey(0.5), 1.0, Vec3::ZERO)];
    let frame =
        shoot(Description { instances, ..furnace() }, &Pass::new(camera(Vec3::Z * 2.0, 1.0), UVec2::splat(16), 1));
    assert!(frame.depth.iter().all(|depth| (depth - 5.0).abs() < 1e-4));
}

#[test]
fn the_guides_tell_history_which_surfaces_deform() {
    for (mesh, expected) in [(None, 0.0), (Some(quad()), 1.0)] {
        let past = Some(Past { transform: Affine3A::from_translation(Vec3::X * 0.1), mesh });
        let instances = vec![Instance { past, ..place(quad(), grey(0.5), 1.0, Vec3::ZERO) }];
        let frame = shoot(Description { instances, ..furnace() }, &Pass::new(camera(Vec3::Z, 0.1), UVec2::ONE, 1));
        assert!(frame.motion[0][0] > 0.5);
        assert_eq!([frame.deforming[0], frame.gloss[0]], [expected; 2]);
    }
}
