//! `canopy render`.

mod flags;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use bevy::prelude::*;
use bevy_canopy::{
    offline::Renderer,
    scene::{Library, SceneError},
    trace::{Picture, TraceMode},
};
use canopy_image::{Rgb, file};

pub use self::flags::Arguments;
use self::flags::Layer;
use crate::{Outcome, progress_bar, scene::Session};

/// The most instants that an open shutter shows.
const INSTANTS: u32 = 32;

pub fn run(arguments: &Arguments, library: &Library) -> Outcome {
    let settings = arguments.settings(library)?;
    let poster = (f64::from(settings.poster) * arguments.fps).round() as u32;
    let (frames, samples) = (arguments.frames.clone().unwrap_or(poster..=poster), settings.trace.samples);
    if let Some(output) = &arguments.output {
        if frames.start() != frames.end() && numbered(output, 0) == *output {
            return Err(format!("{}: several frames need #### in the name, for their number", output.display()).into());
        }
        file::check_output(&numbered(output, *frames.start()))?;
    }
    arguments.stats.as_deref().map(file::check_writable).transpose()?;

    let mut session = Session::start(settings)?;
    session.report()?;
    let work =
        if arguments.live { u64::from(*frames.end()) + 1 } else { frames.clone().count() as u64 * u64::from(samples) };
    let bar = progress_bar(work)?;
    let time = |frame: u32| Duration::from_secs_f64(f64::from(frame) / arguments.fps);
    let mut now = Duration::ZERO;
    for frame in 0..=*frames.end() {
        let (wanted, done) = (frames.contains(&frame), bar.position());
        let passed = time(frame) - std::mem::replace(&mut now, time(frame));
        let progress = |samples: u32| bar.set_position(done + u64::from(samples));
        let picture = match (arguments.live, wanted) {
            (true, true) => session.live_frame(passed),
            (true, false) => session.renderer.update(passed, TraceMode::Live),
            (false, true) => {
                Some(session.measure(|renderer| expose(renderer, passed, arguments.shutter, samples, progress))?)
            }
            (false, false) => {
                session.renderer.skip(passed);
                None
            }
        };
        bar.inc(arguments.live.into());
        bar.suspend(|| session.report())?;
        if let Some(output) = arguments.output.as_ref().filter(|_| wanted) {
            save(
                &*picture.ok_or("the scene's camera has no finite view")?,
                &numbered(output, frame),
                &arguments.layers,
            )?;
        }
    }
    bar.finish_and_clear();
    if let Some(path) = &arguments.stats {
        file::write_whole(path, format!("{:#}\n", session.stats()).as_bytes())?;
    }
    Ok(())
}

/// Lets a frame's time pass, with the shutter open for the last share of it.
fn expose(
    renderer: &mut Renderer,
    passed: Duration,
    shutter: f32,
    samples: u32,
    progress: impl Fn(u32),
) -> Result<Arc<Picture>, SceneError> {
    let open = passed.mul_f32(shutter).min(passed);
    renderer.skip(passed - open);
    if open.is_zero() {
        return renderer.converge(progress);
    }
    renderer.update(Duration::ZERO, TraceMode::Hold);
    let samples_per_frame = samples.div_ceil(INSTANTS).min(4096);
    let instants = samples.div_ceil(samples_per_frame);
    let exposures = (0..instants).filter_map(|instant| {
        renderer.update(
            open * (instant + 1) / instants - open * instant / instants,
            TraceMode::Expose { samples_per_frame },
        )
    });
    exposures
        .inspect(|picture| progress(picture.frame.samples))
        .fold(None, |_, picture| Some(picture))
        .ok_or_else(|| SceneError("the scene's camera has no finite view".into()))
}

/// The path with the last run of `#` in its name replaced by the frame's number.
fn numbered(path: &Path, frame: u32) -> PathBuf {
    let Some((before, after)) = path.file_name().and_then(|name| name.to_str()?.rsplit_once("##")) else {
        return path.into();
    };
    let stem = before.trim_end_matches('#');
    path.with_file_name(format!("{stem}{frame:0width$}{after}", width = before.len() - stem.len() + 2))
}

fn save(picture: &Picture, path: &Path, layers: &[Layer]) -> Outcome {
    picture.save(path)?;
    for layer in layers {
        let (name, planes) = match layer {
            Layer::Albedo => ("albedo.exr", picture.frame.albedo.clone()),
            Layer::Normal => ("normal.exr", picture.frame.normal.clone()),
            Layer::Depth => ("depth.exr", [(); 3].map(|()| picture.frame.depth.clone())),
        };
        file::save(&path.with_extension(name), &Rgb { size: picture.frame.size, planes }, &[])?;
    }
    Ok(())
}
