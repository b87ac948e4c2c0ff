//! A long run of every kind of change, which shows whether memory stays flat.

use bevy::prelude::*;
use bevy_canopy::{
    offline::Renderer,
    prelude::*,
    scene::{Library, Quality},
    shared::Execution,
};
use serde_json::json;

use super::Figures;

/// Frames between two changes of scene.
const STAY: u32 = 100;

/// What the process holds, where the system says so as Linux does.
fn resident_mb() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?;
    Some(line.trim().trim_end_matches(" kB").parse::<f64>().ok()? / 1024.0)
}

/// Each figure is the greatest within one quarter of the run.
pub fn run(execution: Execution, frames: u32, library: &Library) -> Figures {
    let (names, step): (Vec<&str>, _) = (library.names().collect(), Clock::default().step());
    let mut renderer = Renderer::new(library.load(names[0], "".as_ref())?)?;
    renderer.app.insert_resource(execution);
    let (mut guests, mut peaks) = (Vec::new(), [[0.0f64; 4]; 3]);
    for frame in 0..frames {
        if frame % STAY == 0 {
            *renderer.settings() = library.load(names[(frame / STAY) as usize % names.len()], "".as_ref())?;
        }
        if frame % 25 == 0 {
            let size = UVec2::new(32 + frame % 7 * 8, 24 + frame % 3 * 8);
            renderer.settings().quality = Quality { size, threads: execution.threads, ..Quality::smooth() };
        }
        let world = renderer.app.world_mut();
        if frame % 10 == 0 {
            guests.drain(..).for_each(|guest| _ = world.despawn(guest));
            let look = MeshMaterial3d::<StandardMaterial>(world.add_asset(Color::WHITE));
            let ball = (Mesh3d(world.add_asset(Sphere::new(0.1))), look.clone(), Ghosts::trail(), Collider::default());
            guests.extend([
                world.spawn(ball).id(),
                world.spawn((ClothLayout { columns: 6, ..default() }, look)).id(),
                world.spawn(Ambient::motes()).id(),
            ]);
        }
        world.get_mut::<Transform>(guests[0]).into_iter().for_each(|mut place| place.translation.y += 0.1);
        renderer.update(step, TraceMode::Live);
        let world = renderer.app.world_mut();
        let assets = world.resource::<Assets<Mesh>>().len()
            + world.resource::<Assets<Image>>().len()
            + world.resource::<Assets<StandardMaterial>>().len();
        let now =
            [resident_mb().unwrap_or(f64::NAN), world.query::<&Transform>().iter(world).len() as f64, assets as f64];
        let quarter = (4 * frame / frames) as usize;
        peaks.iter_mut().zip(now).for_each(|(peaks, now)| peaks[quarter] = peaks[quarter].max(now));
    }
    let mut figures = json!({"frames": frames});
    for (name, peaks) in ["resident_mb", "entities", "assets"].into_iter().zip(peaks) {
        (1..).zip(peaks).for_each(|(quarter, peak)| figures[format!("{name}_{quarter}")] = json!(peak));
    }
    Ok(figures)
}
