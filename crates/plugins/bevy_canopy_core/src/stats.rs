//! Stage times and readouts.

use std::{collections::BTreeMap, time::Instant};

use bevy::prelude::*;

/// The latest value of each readout, by name. Names that end in `_ms` are stage times.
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
