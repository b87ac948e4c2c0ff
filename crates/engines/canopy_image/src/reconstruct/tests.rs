use glam::{UVec2, Vec2};

use super::*;
use crate::NO_OBJECT;

const SIZE: UVec2 = UVec2::new(37, 23);

fn noise(pixel: UVec2, index: u32) -> f32 {
    let mixed = (pixel.x * 1973 + pixel.y * 9277 + index * 26699).wrapping_mul(0x9e37_79b9);
    ((mixed ^ mixed >> 15).wrapping_mul(0x85eb_ca6b) >> 8) as f32 / (1 << 23) as f32
}

/// A grey wall 5 m away, under `light`.
fn wall(light: impl Fn(UVec2) -> f32) -> Frame {
    let plane = |value: f32| vec![value; SIZE.element_product() as usize];
    Frame {
        size: SIZE,
        samples: 1,
        footprint: [0.0, 0.002],
        surface: Rgb::from_fn(SIZE, |pixel| Vec3::splat(0.5 * light(pixel))).planes,
        foreground: [0.0; 3].map(plane),
        transmittance: plane(1.0),
        albedo: [0.5; 3].map(plane),
        normal: [0.0, 0.0, 1.0].map(plane),
        gloss: plane(0.0),
        depth: plane(5.0),
        object: vec![1; SIZE.element_product() as usize],
        motion: [0.0; 2].map(plane),
        previous_depth: plane(5.0),
        deforming: plane(0.0),
    }
}

fn noisy(index: u32) -> Frame {
    wall(|pixel| noise(pixel, index))
}

fn show(state: &mut Reconstruction, frame: &Frame, denoise: bool) -> (Rgb, Reuse) {
    let (reuse, mut colour) = (state.accumulate(frame, &History::default()), Rgb::default());
    state.develop(frame, denoise.then(Denoise::default).as_ref(), &mut colour);
    (colour, reuse)
}

fn warmed() -> Reconstruction {
    let mut state = Reconstruction::default();
    (0..12).for_each(|index| _ = show(&mut state, &noisy(index), true));
    state
}

fn error(colour: &Rgb, expected: f32) -> f32 {
    (colour.planes[0].iter().map(|value| (value - expected).powi(2)).sum::<f32>() / colour.planes[0].len() as f32)
        .sqrt()
}

#[test]
fn the_first_frame_is_the_raw_frame_and_so_is_one_after_a_cut() {
    let (mut state, mut raw) = (Reconstruction::default(), Rgb::default());
    noisy(50).compose(&mut raw);
    assert_eq!(show(&mut state, &noisy(50), false), (raw.clone(), Reuse { share: 0.0, mean_age: 1.0 }));
    let mut state = warmed();
    state.forget();
    assert_eq!(show(&mut state, &noisy(50), false).0, raw);
}

#[test]
fn a_fresh_sample_weighs_one_over_its_age_which_stops_at_eight() {
    let mut state = Reconstruction::default();
    let checks = |index: u32| wall(move |pixel| ((pixel.x + pixel.y + index) % 2) as f32);
    let mut expected = 0.0;
    for index in 0..12 {
        let (colour, reuse) = show(&mut state, &checks(index), false);
        let age = (index + 1).min(8) as f32;
        expected += (0.5 * (index % 2) as f32 - expected) / age;
        assert!((colour.pixel(UVec2::new(10, 10)).x - expected).abs() < 1e-3);
        assert_eq!(reuse.mean_age, f64::from(age));
    }
}

#[test]
fn another_object_normal_or_depth_is_rejected() {
    let changes: [fn(&mut Frame); 3] =
        [|frame| frame.object.fill(2), |frame| frame.normal.swap(0, 2), |frame| frame.previous_depth.fill(5.5)];
    for change in changes {
        let mut frame = noisy(20);
        change(&mut frame);
        assert_eq!(show(&mut warmed(), &frame, false).1.share, 0.0);
    }
    let mut nearly = noisy(20);
    nearly.previous_depth.fill(5.02);
    assert_eq!(show(&mut warmed(), &nearly, false).1.share, 1.0);
}

proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config::with_cases(64))]
    #[test]
    fn a_normal_may_turn_by_twenty_degrees_and_no_more_than_forty_five(axes in [-3.0f32..3.0, -3.0..3.0, -3.0..3.0], degrees in 0.0f32..180.0) {
        let (mut state, turn) = (Reconstruction::default(), glam::Quat::from_scaled_axis(axes.into()));
        let [_, share] = [0.0, degrees].map(|degrees| {
            let normal = turn * Vec2::from_angle(degrees.to_radians()).extend(0.0);
            show(&mut state, &Frame { normal: Rgb::from_fn(SIZE, |_| normal).planes, ..noisy(0) }, false).1.share
        });
        proptest::prop_assert!(share == f64::from(degrees < 30.0) || (20.0..45.0).contains(&degrees));
    }
}

#[test]
fn the_sky_is_ineligible_and_so_is_cloth_on_request() {
    let mut frame = noisy(20);
    frame.deforming.fill(1.0);
    let strict = History { reuse_deforming: false, ..History::default() };
    let (mut state, mut diagram) = (warmed(), Rgb::default());
    assert_eq!(state.accumulate(&frame, &strict), Reuse::default());
    state.diagram(&strict, &mut diagram);
    assert_eq!(diagram.pixel(UVec2::ONE), Vec3::splat(0.025));
    frame.object.fill(NO_OBJECT);
    assert_eq!(show(&mut warmed(), &frame, false).1, Reuse::default());
}

#[test]
fn pixels_that_a_pan_reveals_are_fresh_and_the_rest_follow_their_motion() {
    let (mut state, mut frame, mut diagram) = (warmed(), noisy(20), Rgb::default());
    frame.motion[0].fill(-10.0);
    let reuse = show(&mut state, &frame, false).1;
    assert_eq!(reuse.share, 27.0 / 37.0);
    state.diagram(&History::default(), &mut diagram);
    let (amber, teal) = (diagram.pixel(UVec2::new(9, 5)), diagram.pixel(UVec2::new(10, 5)));
    assert!(amber.x > amber.y && teal.y > teal.x);
}

#[test]
fn a_light_that_is_switched_off_is_gone_at_once() {
    for denoise in [false, true] {
        assert_eq!(error(&show(&mut warmed(), &wall(|_| 0.0), denoise).0, 0.0), 0.0);
    }
}

#[test]
fn smoke_in_front_leaves_no_trail_and_keeps_the_history() {
    let (mut plain, mut smoky, mut frame) = (warmed(), warmed(), noisy(20));
    show(&mut plain, &frame, true);
    frame.transmittance.fill(0.0);
    frame.foreground[0].fill(3.0);
    assert_eq!(show(&mut smoky, &frame, true).0.pixel(UVec2::ONE), Vec3::X * 3.0);
    assert_eq!(show(&mut smoky, &noisy(21), true), show(&mut plain, &noisy(21), true));
}

#[test]
fn a_nan_reaches_neither_its_neighbours_nor_the_history() {
    let (mut state, mut frame) = (warmed(), noisy(20));
    frame.surface[1][100] = f32::NAN;
    for frame in [frame, noisy(21)] {
        assert!(error(&show(&mut state, &frame, true).0, 0.5) < 0.05);
    }
}

#[test]
fn the_filter_removes_noise_and_keeps_textures_and_edges() {
    let texture = |pixel: UVec2| if pixel.x.is_multiple_of(2) { 0.1 } else { 0.9 };
    let light = |pixel: UVec2| if pixel.y < 12 { 0.2 } else { 1.0 };
    let mut frame = wall(|pixel| 2.0 * texture(pixel) * light(pixel) * (0.5 + 0.5 * noise(pixel, 0)));
    frame.albedo = Rgb::from_fn(SIZE, |pixel| Vec3::splat(texture(pixel))).planes;
    frame.object[..12 * 37].fill(2);
    let colour = show(&mut Reconstruction::default(), &frame, true).0;
    let ratio = Rgb::from_fn(SIZE, |pixel| colour.pixel(pixel) / (texture(pixel) * light(pixel)));
    assert!(error(&ratio, 1.0) < 0.05, "{}", error(&ratio, 1.0));
}

#[test]
fn a_moving_mirror_forgets_quickly() {
    let mut frame = noisy(20);
    frame.gloss.fill(1.0);
    assert_eq!(show(&mut warmed(), &frame, false).1.mean_age, 8.0);
    frame.motion = Vec2::new(2.0, 0.0).to_array().map(|speed| vec![speed; frame.depth.len()]);
    assert!(show(&mut warmed(), &frame, false).1.mean_age < 2.0);
}
