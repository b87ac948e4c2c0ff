//! `canopy bench`.

mod plugins;
mod soak;

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    path::PathBuf,
    time::Instant,
};

use bevy::prelude::*;
use bevy_canopy::{
    scene::Library,
    shared::{Clock, Execution, SimdLimit},
    trace::TraceMode,
};
use canopy_cloth::bench::Workload;
use clap::{ValueEnum, value_parser};
use serde_json::{Value, json};

use crate::{Outcome, say, scene::Session};

type Figures = Result<Value, Box<dyn std::error::Error + Send + Sync>>;

#[derive(clap::Args)]
pub struct Arguments {
    /// The part to time [default: all]
    part: Option<Part>,
    /// Cells along each edge, for fluid
    #[arg(long, default_value = "48", value_parser = value_parser!(u32).range(8..=256))]
    grid: u32,
    /// Particles along each edge, for cloth
    #[arg(long, default_value = "45", value_parser = value_parser!(u32).range(2..=256))]
    columns: u32,
    /// What cloth does
    #[arg(long, default_value = "hanging", value_parser = Workload::ALL.map(Workload::name))]
    workload: String,
    /// The scene, for frame
    #[arg(long, default_value = "canopy")]
    scene: String,
    /// Changes a setting of that scene. It can be repeated
    #[arg(long, value_name = "PATH=VALUE")]
    set: Vec<String>,
    /// Triangles for rays, entities for mirror and ghosts, particles for ambient, or frames for soak
    /// [default: 60000, 10000, 1000, 3000 and 20000]
    #[arg(long, value_parser = value_parser!(u32).range(1..=1_000_000))]
    count: Option<u32>,
    /// A folder for the triangles and rays of rays, as 32-bit floats
    #[arg(long, value_name = "DIR")]
    dump: Option<PathBuf>,
    /// Thread counts to sweep, such as 1,2 [default: every core]
    #[arg(long, value_delimiter = ',', default_value = "1024", hide_default_value = true, value_parser = value_parser!(u32).range(1..=1024))]
    threads: Vec<u32>,
    /// Instruction sets to sweep
    #[arg(long, value_delimiter = ',', default_value = "best", value_parser = ["scalar", "avx2", "best"])]
    simd: Vec<String>,
    /// Prints one JSON object for each run
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// A plume in a closed box
    Fluid,
    /// A square that hangs from two corners
    Cloth,
    /// Ray traversal in a room of blobs, on one thread
    Rays,
    /// Live frames 120 to 360 of a scene, stage by stage
    Frame,
    /// The tracer's work on the main thread, with 100 entities moving
    Mirror,
    /// Moving entities with trails
    Ghosts,
    /// Falling snow
    Ambient,
    /// The bake of the showroom, and a switch of its options
    Bake,
    /// Memory over many frames of scene switches, resizes, spawns and despawns. It runs only by name
    Soak,
}

pub fn run(arguments: &Arguments, library: &Library) -> Outcome {
    for &part in Part::value_variants()
        .iter()
        .filter(|part| arguments.part.map_or(**part != Part::Soak, |wanted| wanted == **part))
    {
        for (&threads, name) in
            arguments.threads.iter().flat_map(|threads| arguments.simd.iter().map(move |name| (threads, name)))
        {
            let simd = match name.as_str() {
                "scalar" => SimdLimit::Scalar,
                "avx2" => SimdLimit::Avx2,
                _ => SimdLimit::Best,
            };
            let threads = threads.min(std::thread::available_parallelism()?.get() as u32);
            let mut figures = measure(part, arguments, Execution { threads, simd }, library)?;
            let name = part.to_possible_value().unwrap_or_default().get_name().to_owned();
            (figures["part"], figures["threads"], figures["simd"]) = (json!(name), json!(threads), json!(simd.name()));
            if arguments.json {
                say(figures);
                continue;
            }
            say(format_args!("{name}, on {threads} of the cores with {}", simd.name()));
            for (name, value) in figures
                .as_object()
                .into_iter()
                .flatten()
                .filter_map(|(name, value)| Some((name, value.as_f64().filter(|_| value.is_f64())?)))
            {
                say(format_args!("  {name:<18}{value:>12.4}"));
            }
        }
    }
    Ok(())
}

fn measure(part: Part, arguments: &Arguments, execution: Execution, library: &Library) -> Figures {
    let pool = || canopy_math::simd::pool(execution.threads as usize, execution.simd);
    Ok(match part {
        Part::Fluid => {
            let report = pool()?.install(|| canopy_fluid::bench::run(arguments.grid));
            json!({"grid": arguments.grid, "ms_per_step": report.ms_per_step, "divergence_ratio": report.divergence_ratio, "iterations": report.iterations})
        }
        Part::Cloth => {
            let workload =
                Workload::ALL.into_iter().find(|workload| workload.name() == arguments.workload).unwrap_or_default();
            let report = pool()?.install(|| canopy_cloth::bench::run(workload, arguments.columns))?;
            json!({"columns": arguments.columns, "ms_per_step": report.ms_per_step, "stretch_mean": report.stretch_mean, "stretch_max": report.stretch_max})
        }
        Part::Rays => {
            let workload = canopy_trace::bench::Workload::new(arguments.count.unwrap_or(60_000));
            let lists =
                [workload.triangles.as_flattened(), workload.rays[0].as_flattened(), workload.rays[1].as_flattened()];
            for (folder, (name, list)) in
                arguments.dump.iter().cycle().zip(["tris", "primary", "diffuse"].into_iter().zip(lists))
            {
                canopy_image::file::write_whole(&folder.join(format!("{name}.f32")), bytemuck::cast_slice(list))?;
            }
            let [camera, diffuse] = pool()?.install(|| workload.run());
            json!({"triangles": workload.triangles.len(), "camera_mrays": camera, "diffuse_mrays": diffuse})
        }
        Part::Frame => frames(arguments, execution, library)?,
        Part::Bake => bake(execution, library)?,
        Part::Soak => soak::run(execution, arguments.count.unwrap_or(20_000), library)?,
        Part::Mirror => json!({"ms_per_frame": plugins::mirror(execution, arguments.count.unwrap_or(10_000))}),
        Part::Ghosts => json!({"ms_per_frame": plugins::ghosts(execution, arguments.count.unwrap_or(1000))}),
        Part::Ambient => json!({"ms_per_frame": plugins::ambient(execution, arguments.count.unwrap_or(3000))}),
    })
}

fn bake(execution: Execution, library: &Library) -> Figures {
    let mut settings = library.load("showroom", "".as_ref())?;
    settings.quality.threads = execution.threads;
    let (mut session, start) = (Session::start(settings)?, Instant::now());
    session.renderer.app.insert_resource(execution);
    session.bake("showroom", |_| {})?;
    let seconds = start.elapsed().as_secs_f64();
    for choice in ["sand", "mist", "scarlet", "chalk"].repeat(10) {
        session.renderer.settings().options.choose("walls", choice)?;
        session.measure(|renderer| renderer.update(default(), TraceMode::Hold));
    }
    Ok(json!({"seconds": seconds, "ms_per_switch": session.stats()["frame_ms_median"]}))
}

fn frames(arguments: &Arguments, execution: Execution, library: &Library) -> Figures {
    let mut settings = library.load(&arguments.scene, "".as_ref())?;
    arguments.set.iter().try_for_each(|assignment| library.set(&mut settings, assignment))?;
    settings.quality.threads = execution.threads;
    let (mut session, step) = (Session::start(settings)?, Clock::default().step());
    session.renderer.app.insert_resource(execution);
    session.renderer.skip(step * 110);
    (110..119).for_each(|_| _ = session.renderer.update(step, TraceMode::Live));
    (120..360).for_each(|_| _ = session.live_frame(step));
    let mut hasher = DefaultHasher::new();
    session.live_frame(step).ok_or("the scene's camera has no finite view")?.rgba.hash(&mut hasher);
    let mut figures = session.stats();
    figures["checksum"] = json!(format!("{:016x}", hasher.finish()));
    Ok(figures)
}
