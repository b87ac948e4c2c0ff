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
