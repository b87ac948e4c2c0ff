//! The studio: smoke and cloth, path-traced live on the CPU.
//!
//! `cargo run --example canopy [SCENE]` takes a built-in name, a `.canopy.ron` file or a glTF file.
//! Drag to orbit, drag with the right button to pan, and scroll to zoom. Space pauses, and F1 hides
//! the panel.

use std::time::Duration;

use bevy_canopy::{CanopyPlugins, SCENES, offline::Renderer, scene::Library};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let scene = std::env::args().nth(1).unwrap_or(SCENES[0].0.into());
    let Err(no_display) = bevy_canopy_studio::open(CanopyPlugins, &scene) else { return Ok(()) };

    let mut names = (1..).map(|number: u32| format!("canopy-{number:03}.png"));
    let path = names.find(|name| std::fs::symlink_metadata(name).is_err()).unwrap_or_default();
    eprintln!("{no_display}; rendering {path} instead");
    let mut settings = Library::new(SCENES).load(&scene, "".as_ref())?;
    settings.trace.samples = 128;
    let poster = Duration::from_secs_f32(settings.poster);
    let mut renderer = Renderer::new(settings)?;
    renderer.skip(poster);
    Ok(renderer.converge(|_| {})?.save(path)?)
}
