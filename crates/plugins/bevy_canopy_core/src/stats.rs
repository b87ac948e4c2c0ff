//! Stage times and readouts.

use std::{collections::BTreeMap, time::Instant};

use bevy::{
    diagnostic::{Diagnostic, DiagnosticMeasurement, DiagnosticPath, DiagnosticsStore},
    prelude::*,
};

/// The latest value of each readout, by name. Names that end in `_ms` are stage times. Each is
/// also a Bevy diagnostic, as `canopy/NAME`.
#[derive(Resource, Clone, Debug, Default, Deref, DerefMut)]
pub struct Stats(pub BTreeMap<&'static str, f64>);

impl Stats {
    /// Runs `work`, and records the milliseconds that it took under `name`.
    pub fn time<R>(&mut self, name: &'static str, work: impl FnOnce() -> R) -> R {
        let start = Instant::now();
        let result = work();
        self.insert(name, start.elapsed().as_secs_f64() * 1e3);
        result
    }
}

pub(crate) fn plugin(app: &mut App) {
    app.init_resource::<Stats>().add_systems(
        First,
        diagnose.after(bevy::ecs::message::MessageUpdateSystems).run_if(resource_exists::<DiagnosticsStore>),
    );
}

fn diagnose(
    stats: Res<Stats>,
    mut store: ResMut<DiagnosticsStore>,
    mut paths: Local<BTreeMap<&'static str, DiagnosticPath>>,
) {
    for (name, &value) in stats.iter() {
        let path = paths.entry(name).or_insert_with(|| {
            let path = DiagnosticPath::new(format!("canopy/{name}"));
            store.add(Diagnostic::new(path.clone()));
            path
        });
        if let Some(diagnostic) = store.get_mut(path) {
            diagnostic.add_measurement(DiagnosticMeasurement { time: Instant::now(), value });
        }
    }
}
