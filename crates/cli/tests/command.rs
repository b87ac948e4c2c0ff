//! The `canopy` command, as a user runs it.

use std::{fs, path::Path, process::Command};

use serde_json::Value;
use tempfile::tempdir;

const CORNELL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/data/cornell.glb");

/// What it printed, or its error.
fn canopy(folder: &Path, line: &str) -> Result<String, String> {
    let output = Command::new(env!("CARGO_BIN_EXE_canopy")).current_dir(folder).args(line.split(' ')).output().unwrap();
    let [said, complaint] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    if output.status.success() { Ok(said) } else { Err(complaint) }
}

#[test]
fn a_live_frame_has_the_same_bytes_on_one_thread_and_two() {
    let folder = tempdir().unwrap();
    let [one, two] = [1, 2].map(|threads| {
        canopy(folder.path(), &format!("render canopy --live --frames 60 --size 160x120 --threads {threads} -o a.png"))
            .unwrap();
        fs::read(folder.path().join("a.png")).unwrap()
    });
    assert!(one == two);
}

#[test]
fn frames_are_numbered_and_do_not_depend_on_how_they_are_split() {
    let folder = tempdir().unwrap();
    canopy(folder.path(), "render flag --frames 8-10 --size 48x36 --spp 2 -o all-####.png").unwrap();
    canopy(folder.path(), "render flag --frames 10 --size 48x36 --spp 2 -o one.png").unwrap();
    let [first, last, alone] =
        ["all-0008", "all-0010", "one"].map(|name| fs::read(folder.path().join(format!("{name}.png"))).unwrap());
    assert!(last == alone && first != last);
}

#[test]
fn bad_input_gets_one_error_and_leaves_the_output_alone() {
    let folder = tempdir().unwrap();
    let (path, model) = (folder.path(), fs::read(CORNELL).unwrap());
    fs::write(path.join("cut.glb"), &model[..model.len() / 2]).unwrap();
    fs::write(path.join("empty.glb"), "").unwrap();
    fs::write(path.join("typo.canopy.ron"), "(\n  sun: (elevaton: 3.0))").unwrap();
    fs::write(path.join("out.png"), "precious").unwrap();
    for (input, named) in [
        ("cut.glb", "cut.glb"),
        ("empty.glb", "empty.glb"),
        ("missing.glb", "missing.glb"),
        ("typo.canopy.ron", "elevation"),
        ("canopy --size 99999x99999", "--size"),
        ("canopy --size 8192x8192", "--size"),
        ("canopy --sky missing.hdr", "missing.hdr"),
        ("canopy --set sun.elevation=400", "sun.elevation"),
    ] {
        let error = canopy(path, &format!("render {input} -o out.png")).unwrap_err();
        assert!(error.contains(named) && error.to_lowercase().matches("error:").count() == 1, "{input}: {error}");
        assert_eq!(fs::read(path.join("out.png")).unwrap(), b"precious");
    }
}

#[test]
fn a_printed_scene_passes_the_check() {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("façade.canopy.ron"), canopy(folder.path(), "scene fire").unwrap()).unwrap();
    assert_eq!(canopy(folder.path(), "check façade.canopy.ron").unwrap().trim(), "façade.canopy.ron: ok");
}

#[test]
fn more_samples_compare_as_closer() {
    let folder = tempdir().unwrap();
    fs::copy(CORNELL, folder.path().join("room.glb")).unwrap();
    let [same, fine, coarse] = [256, 16, 1].map(|samples| {
        canopy(folder.path(), &format!("render room.glb --size 64x48 --spp {samples} -o {samples}.png")).unwrap();
        let score = canopy(folder.path(), &format!("compare 256.png {samples}.png --json")).unwrap();
        serde_json::from_str::<Value>(&score).unwrap()["flip"].as_f64().unwrap()
    });
    assert!(same == 0.0 && 0.0 < fine && fine < 0.5 * coarse, "{same}, {fine}, {coarse}");
}

#[test]
fn stats_list_each_effect_with_its_grant() {
    let folder = tempdir().unwrap();
    canopy(folder.path(), "render weather --live --frames 3 --size 32x24 --set ambient.pool=0 --stats s.json").unwrap();
    let stats: Value = serde_json::from_slice(&fs::read(folder.path().join("s.json")).unwrap()).unwrap();
    let effects = stats["ambient"].as_array().unwrap();
    assert!(effects.len() == 3 && effects.iter().all(|effect| effect["granted"] == 0), "{effects:?}");
}

#[test]
fn a_bake_that_is_killed_or_refused_leaves_the_last_one_whole() {
    let folder = tempdir().unwrap();
    let (path, line) = (folder.path(), format!("bake {CORNELL} -o lit --density 8"));
    canopy(path, &format!("{line} --spp 4")).unwrap();
    let before = bevy_canopy::bake::Baked::load(&path.join("lit")).unwrap();
    let mut endless = Command::new(env!("CARGO_BIN_EXE_canopy"));
    let mut endless = endless.current_dir(path).args(line.split(' ')).args(["--spp", "1000000"]).spawn().unwrap();
    std::thread::sleep(std::time::Duration::from_secs(1));
    endless.kill().and_then(|()| endless.wait()).unwrap();
    assert!(canopy(path, &format!("{line}000")).unwrap_err().contains("would fit"));
    assert!(canopy(path, &format!("bake {CORNELL} -o lit/bake.ron")).unwrap_err().contains("bake.ron"));
    assert!(bevy_canopy::bake::Baked::load(&path.join("lit")).unwrap() == before && !before.unwraps.is_empty());
}
