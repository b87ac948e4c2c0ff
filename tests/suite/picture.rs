use std::path::Path;

use bevy_canopy::{
    SCENES,
    offline::Renderer,
    scene::{Library, SceneSettings},
    shared::Stats,
    trace::ToneMapper,
};
use canopy_image::{
    Rgb,
    compare::Difference,
    file::{Encoding, load},
};

use super::*;

fn reference(name: &str, size: UVec2, samples: u32) -> SceneSettings {
    let mut settings =
        Library::new(SCENES).load(&format!("tests/data/{name}.glb"), Path::new(env!("CARGO_MANIFEST_DIR"))).unwrap();
    (settings.quality.size, settings.trace.samples) = (size, samples);
    settings
}

/// The mean of each 8×8 block of a 160×120 image, or of the same area of a smaller one.
fn blocks(image: &Rgb) -> Vec<Vec3> {
    let side = image.size.x / 20;
    let block = |block: u32| {
        (0..side * side)
            .map(|at| {
                image
                    .pixel(UVec2::new(block % 20 * side + at % side, block / 20 * side + at / side))
                    .min(Vec3::splat(4.0))
            })
            .sum::<Vec3>()
    };
    (0..300).map(|index| block(index) / (side * side) as f32).collect()
}

#[test]
fn the_reference_scenes_agree_with_mitsuba() {
    for name in ["cornell", "glass", "yard", "hall"] {
        let ours = blocks(
            &Renderer::new(reference(name, UVec2::new(160, 120), 256)).unwrap().converge(|_| {}).unwrap().colour,
        );
        let theirs =
            blocks(&load(&Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/data/{name}.exr"))).unwrap().0);
        let (sum, expected) = (ours.iter().sum::<Vec3>(), theirs.iter().sum::<Vec3>());
        let floor = 0.05 * expected.element_sum() / 900.0;
        let by_block =
            ours.iter().zip(&theirs).map(|(a, b)| ((a - b).abs() / (b + floor)).element_sum()).sum::<f32>() / 900.0;
        assert!(
            (sum / expected - 1.0).abs().max_element() < 0.01 && by_block < 0.02,
            "{name}: {}, {by_block}",
            sum / expected
        );
    }
}

fn shown(picture: &Picture) -> Rgb {
    let size = picture.frame.size;
    Rgb::from_fn(size, |pixel| {
        Vec3::from_array(
            [0, 1, 2].map(|part| f32::from(picture.rgba[4 * (pixel.y * size.x + pixel.x) as usize + part]) / 255.0),
        )
    })
}

#[test]
fn history_and_the_filter_cut_the_error_of_an_orbiting_room() {
    let live = |history: bool, denoise: bool| {
        let mut settings = reference("cornell", UVec2::new(224, 168), 128);
        (settings.history.enabled, settings.denoise.enabled) = (history, denoise);
        settings.camera.as_mut().unwrap().orbit = 10.0;
        let mut renderer = Renderer::new(settings).unwrap();
        let frames: Vec<_> =
            (0..16).filter_map(|_| renderer.update(Duration::from_secs(1) / 30, TraceMode::Live)).collect();
        (shown(&frames[15]), renderer)
    };
    let (raw, mut renderer) = live(false, false);
    let truth = shown(&renderer.converge(|_| {}).unwrap());
    let [raw, history, both] = [raw, live(true, false).0, live(true, true).0]
        .map(|image| Difference::new(&truth, &image, Encoding::Srgb).score(None).unwrap().flip);
    assert!(history < 0.6 * raw && both < 0.4 * raw, "{raw}, {history}, {both}");
}

#[test]
fn history_ends_with_a_resize_a_new_material_a_new_setting_or_a_pause() {
    let mut game = Game::new();
    let (wall, camera) = (game.solid(Rectangle::new(9.0, 9.0), lambert()), game.camera(TraceMode::Live));
    game.spawn(wall.clone());
    let changes: [&dyn Fn(&mut Game); 4] = [
        &|game| game.edit::<PathTraced>(camera).size.x += 1,
        &|game| game.world_mut().resource_mut::<Assets<StandardMaterial>>().get_mut(&wall.1).unwrap().metallic = 0.5,
        &|game| game.edit::<PathTraced>(camera).live_bounces = 1,
        &|game| {
            game.edit::<PathTraced>(camera).mode = TraceMode::Converge;
            game.update();
            game.edit::<PathTraced>(camera).mode = TraceMode::Live;
        },
    ];
    let readouts =
        |game: &Game| ["temporal_reuse", "temporal_history"].map(|name| game.world().resource::<Stats>()[name]);
    for change in changes {
        game.run(12);
        assert_eq!(readouts(&game), [1.0, 8.0]);
        change(&mut game);
        game.update();
        assert_eq!(readouts(&game), [0.0, 1.0]);
    }
}

#[test]
fn a_light_that_is_switched_off_is_gone_within_three_frames() {
    let mut game = Game::new();
    let (wall, camera) = (game.solid(Rectangle::new(9.0, 9.0), lambert()), game.camera(TraceMode::Live));
    game.spawn(wall);
    let lamp = game.spawn((PointLight::default(), Transform::from_xyz(0.0, 0.0, 2.0)));
    game.run(12);
    assert!(game.seen(camera, 0.0, 0.0).x > 1.0);
    game.world_mut().despawn(lamp);
    game.run(3);
    assert_eq!(game.seen(camera, 0.0, 0.0), Vec3::ZERO);
}

#[test]
fn tone_mappers_give_their_known_bytes_and_looks_leave_the_history_view_alone() {
    let mut game = Game::new();
    let camera = game.camera(TraceMode::Live);
    let mut bytes = |tone_mapper: ToneMapper, radiance: LinearRgba| {
        (game.edit::<Finish>(camera).tone_mapper, game.edit::<Camera>(camera).clear_color) =
            (tone_mapper, Color::from(radiance).into());
        game.update();
        IVec3::from_array([0, 1, 2].map(|part| game.picture(camera).rgba[part].into()))
    };
    let agx = [0.01, 0.18, 1.0, 4.0].map(|grey| bytes(ToneMapper::AgX, LinearRgba::rgb(grey, grey, grey)).y);
    assert!((IVec4::from(agx) - IVec4::new(17, 128, 202, 239)).abs().max_element() <= 1, "{agx:?}");
    assert!((bytes(ToneMapper::AgX, LinearRgba::RED) - IVec3::new(195, 63, 63)).abs().max_element() <= 1);
    assert_eq!(bytes(ToneMapper::Reinhard, LinearRgba::RED), IVec3::new(188, 0, 0));
    assert_eq!(bytes(ToneMapper::None, LinearRgba::rgb(2.0, 0.5, 0.0)), IVec3::new(255, 188, 0));
    assert_eq!(bytes(ToneMapper::Camera, LinearRgba::RED), bytes(ToneMapper::TonyMcMapface, LinearRgba::RED));
    assert_ne!(
        bytes(ToneMapper::Camera, LinearRgba::RED),
        bytes(ToneMapper::SomewhatBoringDisplayTransform, LinearRgba::RED)
    );
    game.edit::<Temporal>(camera).history.view = true;
    (game.edit::<Finish>(camera).oil.enabled, game.edit::<Finish>(camera).vintage.enabled) = (true, true);
    game.update();
    assert!(game.picture(camera).rgba.chunks(4).all(|pixel| pixel == [44, 44, 44, 255]));
}

#[test]
fn each_look_and_each_vintage_switch_changes_the_picture_and_oil_holds_still() {
    let mut renderer = Renderer::new(reference("yard", UVec2::new(96, 72), 4)).unwrap();
    let (library, mut seen) = (Library::new(SCENES), vec![renderer.converge(|_| {}).unwrap().rgba.clone()]);
    for change in [
        "oil.enabled=true",
        "vintage.enabled=true",
        "vintage.dither=false",
        "vintage.bloom=false",
        "vintage.fringing=false",
    ] {
        library.set(&mut renderer.settings(), &format!("finish.{change}")).unwrap();
        let rgba = renderer.converge(|_| {}).unwrap().rgba.clone();
        assert!(!seen.contains(&rgba), "{change}");
        seen.push(rgba);
    }
    library.set(&mut renderer.settings(), "finish.vintage.scanlines=false").unwrap();
    assert_eq!(renderer.converge(|_| {}).unwrap().rgba, seen[1]);
}
