use std::{fs, path::Path};

use bevy_canopy::{
    SCENES,
    offline::Renderer,
    scene::{Library, Quality, SceneSettings, SceneStatus},
    shared::Medium,
};
use proptest::prelude::*;

use super::*;

fn load(text: &str) -> Result<SceneSettings, String> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("mon décor.canopy.ron"), text).unwrap();
    Library::new(SCENES).load("mon décor.canopy.ron", folder.path()).map_err(|error| error.to_string())
}

#[test]
fn every_scene_runs_in_every_quality() {
    for ((name, _), (_, quality)) in
        SCENES.iter().flat_map(|scene| Quality::presets().into_iter().map(move |quality| (scene, quality)))
    {
        let settings = Library::new(SCENES).load(name, Path::new("")).unwrap();
        let mut renderer =
            Renderer::new(SceneSettings { quality: Quality { size: quality.size / 4, ..quality }, ..settings })
                .unwrap();
        let picture =
            (0..3).filter_map(|_| renderer.update(Duration::from_secs(1) / 30, TraceMode::Live)).last().unwrap();
        assert!(picture.rgba.chunks(4).collect::<std::collections::HashSet<_>>().len() > 300, "{name}");
        assert!(renderer.app.world().resource::<Messages<Problem>>().is_empty(), "{name}");
    }
}

#[test]
fn every_scene_reads_the_same_however_it_was_saved_and_after_being_written() {
    let library = Library::new(SCENES);
    for (name, text) in SCENES {
        let clean = library.load(name, Path::new("")).unwrap();
        let commented = text.replace(",\n", ", // é, (\n/* and */");
        for variant in [
            format!("\u{feff}{text}"),
            text.replace('\n', "\r\n"),
            text.replace('\n', "\r"),
            text.replace("    ", "\t"),
            commented,
            library.write(&clean),
        ] {
            assert_eq!(load(&variant).as_ref(), Ok(&clean), "{name}");
        }
    }
}

#[test]
fn a_mistake_names_its_file_place_field_and_remedy() {
    for (text, expected) in [
        ("(\n  sun: (elevatoin: 3.0))", ".canopy.ron:2:9: sun: unknown field `elevatoin`; did you mean `elevation`?"),
        ("(\r\n\tquality: (steps: 900))", ":2:19: quality.steps: is 900, but must be between 8 and 64"),
        ("(objects: {\"a\": (surface: (preset: \"bras\"))})", "did you mean `brass`?"),
        ("(objects: {\"a\": (parent: \"b\"), \"b\": (parent: \"a\")})", "objects.a.parent: its parents form a loop"),
        ("(extends: \"canopi\")", "extends: unknown scene `canopi`; did you mean `canopy`?"),
        ("(extends: \"mon décor.canopy.ron\")", "it extends itself"),
        ("(version: 2, novelty: 1)", "version: is 2, but this release reads versions 1 to 1"),
        (&format!("(extends: {}", "(".repeat(100_000)), ".canopy.ron:1:"),
        (&" ".repeat(2 << 20), "at most 1 MiB"),
    ] {
        let error = load(text).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn saving_a_file_updates_the_scene_keeps_its_smoke_and_survives_a_mistake() {
    let (folder, mut game) = (tempfile::tempdir().unwrap(), Game::new());
    let [base, top] = ["base.canopy.ron", "top.canopy.ron"].map(|name| folder.path().join(name));
    let save = |speed: &str| {
        fs::write(
            &base,
            format!(
                "(camera: None, wind: (speed: {speed}), objects: {{\"a\": (fluid: (resolution: 12), emitter: ())}})"
            ),
        )
        .unwrap()
    };
    save("0.0");
    fs::write(&top, "(extends: \"base.canopy.ron\")").unwrap();
    let scene = game.spawn(CanopyScene::new(top.to_str().unwrap()));
    game.run(30);
    game.pause(true);
    let gas = |game: &mut Game| game.world_mut().query::<&Medium>().single(game.world()).unwrap().0.clone();
    let (before, wait) =
        (gas(&mut game), |game: &mut Game| (std::thread::sleep(Duration::from_millis(300)), game.run(2)));
    save("2.50");
    wait(&mut game);
    assert!(
        game.world_mut().query::<&Wind>().single(game.world()).unwrap().speed == 2.5
            && Arc::ptr_eq(&before, &gas(&mut game))
    );
    save("-1.00");
    wait(&mut game);
    game.assert_one_problem(&["base.canopy.ron:1:", "wind.speed"]);
    assert!(game.get::<SceneStatus>(scene).error.is_some() && game.get::<SceneSettings>(scene).wind.speed == 2.5);
    save("1.0");
    wait(&mut game);
    assert_eq!(game.get::<SceneStatus>(scene).error, None);
}

/// Where each number of a text starts and ends.
fn numbers(text: &str) -> Vec<std::ops::Range<usize>> {
    let starts = text
        .match_indices([' ', '('])
        .map(|(at, _)| at + 1)
        .filter(|&at| text[at..].starts_with(|c: char| c.is_ascii_digit()));
    starts.map(|at| at..at + text[at..].find([',', ')', ' ']).unwrap()).collect()
}

proptest! {
    #[test]
    fn damaged_text_loads_or_gives_an_error(scene in 0..SCENES.len(), at in 0.0..1.0, length in 0usize..40, filler in 0usize..9) {
        let mut letters: Vec<char> = SCENES[scene].1.chars().collect();
        let start = (at * letters.len() as f64) as usize;
        letters.splice(start..(start + length).min(letters.len()), ["", "(", "\"", "}", "None", "1e99", "\0", "/*", "é"][filler].chars());
        match load(&letters.into_iter().collect::<String>()) {
            Ok(settings) => prop_assert_eq!(settings.check(), Ok(())),
            Err(error) => prop_assert!(error.contains("mon décor.canopy.ron")),
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(40))]
    #[test]
    fn extreme_settings_are_refused_or_give_a_finite_picture(changes in prop::collection::vec((0.0..1.0, 0usize..7), 12)) {
        let library = Library::new(SCENES);
        let mut text = library.write(&library.load("weather", Path::new("")).unwrap());
        for (at, value) in changes {
            let (mut changed, numbers) = (text.clone(), numbers(&text));
            changed.replace_range(numbers[(at * numbers.len() as f64) as usize].clone(), ["0", "0.001", "1", "20", "90", "1000", "-1000"][value]);
            text = if load(&changed).is_ok() { changed } else { text };
        }
        let mut settings = load(&text).unwrap();
        settings.quality.size = UVec2::new(24, 18);
        let mut renderer = Renderer::new(settings).unwrap();
        let picture = (0..4).filter_map(|_| renderer.update(Duration::from_secs(1) / 30, TraceMode::Live)).last().unwrap();
        prop_assert!(picture.colour.planes.iter().flatten().all(|value| value.is_finite()));
    }
}

/// The studio leaves the path empty when its box is first ticked.
#[test]
fn a_model_with_no_path_is_refused_by_its_field() {
    let mut settings = SceneSettings::default();
    settings.objects.entry("statue".into()).or_default().model = Some(String::new());
    assert!(Renderer::new(settings).is_err_and(|error| error.0.contains("objects.statue.model: is empty")));
}
