//! A running scene, with its problems and its figures.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use bevy::{ecs::message::MessageCursor, prelude::*};
use bevy_canopy::{
    ambient::{Ambient, Grant},
    bake::{Bake, BakeSource, BakeStatus, Baked, BakedLight},
    offline::Renderer,
    scene::{Library, SceneError, SceneSettings, SkyKind},
    shared::{Problem, Stats, Workers},
    trace::{Picture, TraceMode},
};
use serde_json::{Value, json};

use crate::Outcome;

/// Applies `--sky`, and then each `--set`.
pub fn adjust(
    settings: &mut SceneSettings,
    sky: Option<&str>,
    assignments: &[String],
    library: &Library,
) -> Result<(), SceneError> {
    match sky {
        Some("day") => settings.sky.kind = SkyKind::Day,
        Some("none") => settings.sky.kind = SkyKind::None,
        // A photographed sky has its own sun.
        Some(file) => (settings.sky.kind, settings.sun) = (SkyKind::File(file.into()), None),
        None => {}
    }
    let mut assignments = assignments.iter();
    assignments.try_for_each(|one| library.set(settings, one)).map_err(|cause| SceneError(format!("--set: {cause}")))
}

pub struct Session {
    pub renderer: Renderer,
    problems: MessageCursor<Problem>,
    /// Each stage's times, over the frames that were measured.
    times: BTreeMap<&'static str, Vec<f64>>,
}

impl Session {
    pub fn start(settings: SceneSettings) -> Result<Self, SceneError> {
        Ok(Self { renderer: Renderer::new(settings)?, problems: default(), times: default() })
    }

    /// Prints new warnings, and fails on input that a plugin refused.
    pub fn report(&mut self) -> Outcome {
        for problem in self.problems.read(self.renderer.app.world().resource::<Messages<Problem>>()) {
            if problem.refused {
                return Err(problem.text.clone().into());
            }
            eprintln!("warning: {}", problem.text);
        }
        Ok(())
    }

    /// Bakes the scene, which goes by this `name`. `progress` is told the share that is done.
    pub fn bake(
        &mut self,
        name: &str,
        progress: impl Fn(f32),
    ) -> Result<Arc<Baked>, Box<dyn std::error::Error + Send + Sync>> {
        let bake = Bake { preview: false, folder: None, ..self.renderer.settings().bake.clone() };
        let owner = self.renderer.app.world_mut().spawn(bake).id();
        loop {
            self.renderer.update(Duration::ZERO, TraceMode::Hold);
            let owner = self.renderer.app.world().entity(owner);
            match (owner.get::<BakedLight>().map(|light| light.source.clone()), owner.get::<BakeStatus>()) {
                (Some(BakeSource::Memory(baked)), _) => return self.report().map(|()| baked),
                (_, Some(BakeStatus::Failed(cause))) => return Err(format!("{name}: {cause}").into()),
                (_, Some(BakeStatus::Baking(share))) => progress(*share),
                _ => {}
            }
            self.report()?;
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    /// Makes one frame, and notes what its stages took.
    pub fn measure<T>(&mut self, frame: impl FnOnce(&mut Renderer) -> T) -> T {
        let start = Instant::now();
        let made = frame(&mut self.renderer);
        let whole = ("frame_ms", start.elapsed().as_secs_f64() * 1e3);
        let stages = self.renderer.app.world().resource::<Stats>().iter().map(|(name, value)| (*name, *value));
        stages
            .filter(|(name, _)| name.ends_with("_ms"))
            .chain([whole])
            .for_each(|(name, ms)| self.times.entry(name).or_default().push(ms));
        made
    }

    pub fn live_frame(&mut self, passed: Duration) -> Option<Arc<Picture>> {
        self.measure(|renderer| renderer.update(passed, TraceMode::Live))
    }

    /// The mean of each stage time, the spread of the frame time, and the last readouts.
    pub fn stats(&mut self) -> Value {
        let world = self.renderer.app.world_mut();
        let mut stats = json!(world.resource::<Stats>().0);
        for (name, times) in &self.times {
            stats[name] = json!(times.iter().sum::<f64>() / times.len() as f64);
        }
        let mut frames = self.times.get("frame_ms").cloned().unwrap_or_default();
        frames.sort_by(f64::total_cmp);
        stats["frames"] = json!(frames.len());
        stats["frame_ms_median"] = json!(frames.get(frames.len() / 2));
        stats["frame_ms_p99"] = json!(frames.get(frames.len() * 99 / 100));
        stats["threads"] = json!(world.resource::<Workers>().threads());
        let mut effects = world.query::<(&Name, &Ambient, &Grant)>();
        let effect = |(name, ambient, grant): (&Name, &Ambient, &Grant)| {
            let (off, weight) = (grant.0.err().map(|reason| reason.to_string()), ambient.request().weight);
            json!({"name": name.as_str(), "desired": ambient.desired, "min": ambient.min, "weight": weight, "granted": grant.count(), "off": off})
        };
        stats["ambient"] = effects.iter(world).sort::<&Name>().map(effect).collect();
        stats
    }
}
