//! The `canopy` command.

mod bake;
mod bench;
mod compare;
mod render;
mod scene;

use std::{io::Write, process::ExitCode};

use bevy_canopy::{CanopyPlugins, SCENES, scene::Library, studio};
use clap::Parser;
use indicatif::{ProgressBar, ProgressStyle, style::TemplateError};

/// Any failure, as the one message that the user sees.
type Outcome = Result<(), Box<dyn std::error::Error + Send + Sync>>;

/// Renders, bakes, checks and benchmarks scenes, with no window and no GPU.
///
/// SCENE is a built-in name, a .canopy.ron file, or a glTF file.
#[derive(Parser)]
#[command(name = "canopy", version)]
enum Command {
    /// Path-traces a scene to PNG or EXR
    Render(render::Arguments),
    /// Bakes a scene's light into a folder
    Bake(bake::Arguments),
    /// Opens a scene in the studio
    View {
        /// A built-in name, a .canopy.ron file, or a glTF file
        #[arg(default_value = SCENES[0].0)]
        scene: String,
    },
    /// Prints a built-in scene's RON, or with no name, lists them
    Scene {
        /// The scene
        name: Option<String>,
    },
    /// Validates a scene, with the models and the sky that it names
    Check {
        /// A .canopy.ron file, or a glTF file
        file: String,
    },
    /// Measures how different two images look
    Compare(compare::Arguments),
    /// Times one part of the suite, or all of them
    Bench(bench::Arguments),
}

/// Prints a line. A reader that has gone, as `head` does, is no error.
fn say(text: impl std::fmt::Display) {
    let _ = writeln!(std::io::stdout(), "{text}");
}

/// It shows on a terminal only.
fn progress_bar(work: u64) -> Result<ProgressBar, TemplateError> {
    Ok(ProgressBar::new(work).with_style(ProgressStyle::with_template("{wide_bar} {percent:>3}%  {eta} left")?))
}

fn run(command: Command) -> Outcome {
    let library = Library::new(SCENES);
    match command {
        Command::Render(arguments) => render::run(&arguments, &library)?,
        Command::Bake(arguments) => bake::run(&arguments, &library)?,
        Command::View { scene } => {
            library.load(&scene, "".as_ref())?;
            studio::open(CanopyPlugins, &scene)?;
        }
        Command::Scene { name: Some(name) } => say(library.text(&name)?.trim_end()),
        Command::Scene { name: None } => library.names().for_each(say),
        Command::Check { file } => {
            scene::Session::start(library.load(&file, "".as_ref())?)?.report()?;
            say(format_args!("{file}: ok"));
        }
        Command::Compare(arguments) => compare::run(&arguments)?,
        Command::Bench(arguments) => bench::run(&arguments, &library)?,
    }
    Ok(())
}

fn main() -> ExitCode {
    match run(Command::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
