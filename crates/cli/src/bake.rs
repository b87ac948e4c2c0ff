//! `canopy bake`.

use std::{path::PathBuf, time::Instant};

use bevy_canopy::{bake::MANIFEST, scene::Library};
use canopy_image::file;
use clap::value_parser;

use crate::{Outcome, progress_bar, say, scene::Session};

#[derive(clap::Args)]
pub struct Arguments {
    /// A built-in name, a .canopy.ron file, or a glTF file
    scene: String,
    /// The folder for the lightmaps, the probes and the manifest. A bake there is replaced
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Paths for each texel [default: 64]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(2..=1_000_000))]
    spp: Option<u32>,
    /// Texels a metre [default: half a million texels in all]
    #[arg(long, value_name = "N")]
    density: Option<f32>,
    /// Scattering events: 1 is direct light alone [default: 8]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=64))]
    bounces: Option<u32>,
    /// Chooses the random numbers
    #[arg(long, value_name = "N")]
    seed: Option<u32>,
    /// Worker threads. The bake does not depend on them [default: every core]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1024))]
    threads: Option<u32>,
    /// Replaces the sky
    #[arg(long, value_name = "none|day|FILE.hdr")]
    sky: Option<String>,
    /// Changes any setting, such as bake.denoise=false. It can be repeated
    #[arg(long, value_name = "PATH=VALUE")]
    set: Vec<String>,
}

pub fn run(arguments: &Arguments, library: &Library) -> Outcome {
    let mut settings = library.load(&arguments.scene, "".as_ref())?;
    let bake = &mut settings.bake;
    (bake.samples, bake.seed) = (arguments.spp.unwrap_or(bake.samples), arguments.seed.unwrap_or(bake.seed));
    (bake.bounces, bake.density) = (arguments.bounces.unwrap_or(bake.bounces), arguments.density.or(bake.density));
    (settings.quality.threads, settings.baked) = (arguments.threads.unwrap_or(1024), None);
    crate::scene::adjust(&mut settings, arguments.sky.as_deref(), &arguments.set, library)?;
    file::check_writable(&arguments.output.join(MANIFEST))?;

    let (mut session, bar, start) = (Session::start(settings)?, progress_bar(1000)?, Instant::now());
    let baked = session.bake(&arguments.scene, |share| bar.set_position((share * 1000.0) as u64));
    bar.finish_and_clear();
    let baked = baked?;
    baked.save(&arguments.output)?;
    let (size, density, seconds) = (baked.direct.size, baked.manifest.density, start.elapsed().as_secs_f32());
    say(format_args!(
        "{}: {}x{} at {density:.1} texels a metre, in {seconds:.1} s",
        arguments.output.display(),
        size.x,
        size.y
    ));
    Ok(())
}
