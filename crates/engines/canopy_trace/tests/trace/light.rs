use std::f32::consts::PI;

use super::*;

/// The light that a white floor at z = 0 sends up from its origin.
fn floor_under(mut description: Description, samples: u32) -> Vec3 {
    description.instances.push(place(quad(), grey(1.0), 100.0, Vec3::ZERO));
    mean(description, camera(Vec3::Z * 0.1, 0.01), samples, 1)
}

#[test]
fn white_things_vanish_in_a_furnace() {
    let plastic = Material { reflectivity: Vec3::splat(0.04), ..grey(1.0) };
    for material in [
        grey(1.0),
        Material { metallic: 1.0, roughness: 0.7, ..plastic.clone() },
        Material { coat: 1.0, ..plastic.clone() },
        Material { translucency: 0.5, ..plastic.clone() },
        Material { transmission: 1.0, roughness: 0.0, ..plastic.clone() },
        Material { transmission: 1.0, roughness: 0.0, solid: Some(1.5), ..plastic.clone() },
        Material { coverage: Coverage::Blend, base: Vec3::ONE.extend(0.4), ..plastic },
    ] {
        let instances = vec![place(sphere(24), material, 1.0, Vec3::ZERO)];
        assert_close(mean(Description { instances, ..furnace() }, camera(Vec3::Z * 4.0, 0.35), 128, 64), 1.0, 0.01);
    }
}

#[test]
fn each_bounce_inside_a_glowing_shell_adds_one_power_of_its_albedo() {
    let instances = vec![place(sphere(12), Material { emission: Vec3::ONE, ..grey(0.5) }, 1.0, Vec3::ZERO)];
    for (bounces, expected) in [(0, 1.0), (1, 1.5), (3, 1.875)] {
        let description = Description { instances: instances.clone(), ..Description::default() };
        assert_close(mean(description, camera(Vec3::ZERO, 1.0), 128, bounces), expected, 0.01);
    }
}

#[test]
fn lamps_fall_off_as_in_bevy() {
    let lamp = Lamp { position: Vec3::Z * 2.0, intensity: Vec3::splat(8.0), range: 4.0, radius: 0.0, cone: None };
    let lit = |lamps| floor_under(Description { lamps, exposure: 0.5, ..Description::default() }, 64);
    let open = (1.0 - 0.0625f32).powi(2) / PI;
    assert_close(lit(vec![lamp]), open, 1e-3);
    let cone = Cone { direction: Quat::from_rotation_x(0.4) * Vec3::NEG_Z, inner: 0.2, outer: 0.6 };
    let fade = ((0.4f32.cos() - 0.6f32.cos()) / (0.2f32.cos() - 0.6f32.cos())).powi(2);
    assert_close(lit(vec![Lamp { cone: Some(cone), ..lamp }]), open * fade, 1e-3);
    let many: Vec<Lamp> =
        (1..40).map(|height| Lamp { position: Vec3::Z * height as f32 * 0.3, range: 1e4, ..lamp }).collect();
    assert_close(lit(many.clone()), many.iter().map(|lamp| 4.0 / PI / lamp.position.z.powi(2)).sum(), 0.01);
}

#[test]
fn a_square_light_gives_its_form_factor_from_its_glowing_side_only() {
    let under = |sides| {
        let light = Instance { sides, ..place(quad(), Material { emission: Vec3::ONE, ..grey(0.0) }, 2.0, Vec3::Z) };
        floor_under(Description { instances: vec![light], ..Description::default() }, 64)
    };
    assert_close(under(Sides::Back), 4.0 / PI * 0.5f32.sqrt() * 0.5f32.sqrt().atan(), 0.005);
    assert_eq!(under(Sides::Front), Vec3::ZERO);
}

#[test]
fn a_sky_with_a_bright_spot_is_sampled_without_bias() {
    // The middle four texels of the face that looks along the world's +z.
    let spot =
        |index: u32| index / 1024 == 5 && [15, 16].contains(&(index % 32)) && [15, 16].contains(&(index / 32 % 32));
    let cube = Arc::new(Cube::new(32, (0..6 * 1024).map(|index| Vec3::splat(if spot(index) { 1001.0 } else { 1.0 }))));
    let sky = Some(Sky { cube, brightness: 2.0, rotation: Quat::from_rotation_x(0.5) });
    let expected = 2.0 * (1.0 + 1000.0 * 0.125f32.powi(2) * 0.995 * 0.5f32.cos() / PI);
    assert_close(floor_under(Description { sky, ..Description::default() }, 16), expected, 0.01);
}

#[test]
fn panes_and_cut_outs_tint_and_thin_their_shadows() {
    let suns = vec![Sun { direction: Vec3::Z, illuminance: Vec3::splat(PI), angular_size: 0.0 }];
    let through = |material| {
        floor_under(
            Description {
                instances: vec![place(quad(), material, 1.0, Vec3::Z)],
                suns: suns.clone(),
                ..Description::default()
            },
            4,
        )
    };
    let half = |coverage| Material { coverage, base: Vec3::ZERO.extend(0.25), ..grey(0.0) };
    assert_close(through(half(Coverage::Blend)), 0.75, 1e-3);
    assert_close(through(half(Coverage::Mask(0.5))), 1.0, 1e-3);
    assert_close(through(half(Coverage::Mask(0.2))), 0.0, 1e-3);
    assert_close(through(Material { transmission: 1.0, roughness: 0.0, ..grey(0.6) }), 0.6, 1e-3);
}

/// A unit sphere with some of its 48 rows cut away, and a sun that shines in there.
fn round_room(rows: usize, material: Material) -> Description {
    let whole = sphere(48);
    let positions = whole.vertices().map(|(position, _)| position).collect();
    let room = Mesh::new(Vertices { positions, ..Vertices::default() }, whole.triangles()[rows * 192..].into());
    let suns = vec![Sun { direction: Vec3::Z, illuminance: Vec3::splat(1000.0), angular_size: 0.02 }];
    Description { instances: vec![place(Arc::new(room), material, 1.0, Vec3::ZERO)], suns, ..Description::default() }
}

fn sideways() -> Camera {
    Camera { transform: Affine3A::from_rotation_y(PI / 2.0), ..camera(Vec3::ZERO, 0.5) }
}

#[test]
fn a_patch_of_sunlight_lights_a_round_room_evenly_and_with_little_noise() {
    // Inside a sphere, every point sees a patch alike.
    let once = 1000.0 * (PI / 24.0).sin().powi(2) / 4.0 * 0.25 / PI;
    assert_close(mean(round_room(2, grey(0.5)), sideways(), 2048, 4), once * 1.75, 0.015);
    // By chance alone, one path in 230 would find it.
    let pass = Pass { transport: Transport { bounces: 2, clamp: None }, ..Pass::new(sideways(), UVec2::splat(16), 1) };
    assert!(shoot(round_room(2, grey(0.5)), &pass).surface[0].iter().filter(|light| **light > 0.0).count() > 128);
}

#[test]
fn aiming_at_sunlight_changes_the_noise_but_not_the_light() {
    let plastic = Material { reflectivity: Vec3::splat(0.04), roughness: 0.6, ..grey(0.6) };
    let pane = Material { transmission: 1.0, roughness: 0.0, ..grey(0.8) };
    let mut description = round_room(6, plastic.clone());
    description.instances.extend([
        place(quad(), pane.clone(), 0.6, Vec3::Z * 0.9),
        place(quad(), pane, 0.5, Vec3::new(-0.3, 0.0, -0.5)),
        place(sphere(4), Material { translucency: 0.5, ..plastic }, 0.2, Vec3::new(0.2, 0.1, -0.5)),
    ]);
    // Seen from outside, the room has no patches.
    let [aimed, plain] = [Vec3::ZERO, Vec3::X * 20.0].map(|viewpoint| {
        let (scene, mut frame) = (Scene::new(description.clone(), viewpoint), Frame::default());
        render(&scene, &Pass::new(sideways(), UVec2::splat(32), 512), &mut frame);
        let mean = frame.surface[0].iter().sum::<f32>() / 1024.0;
        (mean, frame.surface[0].iter().map(|light| (light - mean).powi(2)).sum::<f32>())
    });
    assert!((aimed.0 / plain.0 - 1.0).abs() < 0.015 && aimed.1 < 0.7 * plain.1, "{aimed:?} beside {plain:?}");
}

#[test]
fn a_solid_absorbs_along_the_path_inside_it() {
    let glass =
        Material { transmission: 1.0, roughness: 0.0, solid: Some(1.0), absorption: Vec3::splat(0.5), ..grey(1.0) };
    let instances = vec![place(sphere(48), glass, 1.0, Vec3::ZERO)];
    assert_close(
        mean(Description { instances, ..furnace() }, camera(Vec3::Z * 4.0, 0.01), 4, 4),
        (-1.0f32).exp(),
        0.005,
    );
}
