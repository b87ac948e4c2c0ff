//! Stepping each cloth while the gas takes its own step.
//!
//! A cloth of common size fills one thread, so the two together take little longer than the gas alone. Each
//! meets the other as it was at the start of the step.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc::Receiver};

use bevy::{platform::cell::SyncCell, prelude::*};
use bevy_canopy_core::{Clock, Medium, Sheet, Solids, Stats, Step, StepSystems, Winds, Workers};
use canopy_cloth::Surroundings;
use rayon::prelude::*;

use crate::garment::Garment;

/// An entity's cloth, which the workers borrow during a step.
#[derive(Component, Clone)]
pub struct Worn(Arc<Mutex<Garment>>);

impl Worn {
    pub fn new(garment: Garment) -> Self {
        Self(Arc::new(Mutex::new(garment)))
    }

    pub fn garment(&self) -> MutexGuard<'_, Garment> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The step that is under way. It ends with the cloths that moved, and its time.
#[derive(Resource, Default)]
struct Stepping(Option<SyncCell<Receiver<(Vec<Entity>, Stats)>>>);

pub fn plugin(app: &mut App) {
    app.init_resource::<Stepping>().add_systems(
        Step,
        (begin.after(StepSystems::Surroundings).before(StepSystems::Fluid), end.in_set(StepSystems::Cloth)),
    );
}

fn begin(
    cloths: Query<(Entity, &Worn)>,
    media: Query<&Medium>,
    (clock, winds, solids, workers): (Res<Clock>, Res<Winds>, Res<Solids>, Res<Workers>),
    mut stepping: ResMut<Stepping>,
    mut stats: ResMut<Stats>,
) {
    let cloths: Vec<(Entity, Worn)> = cloths.iter().map(|(entity, worn)| (entity, worn.clone())).collect();
    if cloths.is_empty() {
        stats.insert("cloth_ms", 0.0);
        return;
    }
    let gases: Vec<_> = media.iter().map(|medium| medium.0.clone()).collect();
    let (clock, winds, solids) = (clock.clone(), winds.clone(), solids.clone());
    stepping.0 = Some(SyncCell::new(workers.begin(move || {
        let (surroundings, mut stats) =
            (Surroundings { wind: &winds, gases: &gases, solids: &solids }, Stats::default());
        let advance = |(entity, worn): (Entity, Worn)| worn.garment().step(&clock, &surroundings).then_some(entity);
        (stats.time("cloth_ms", || cloths.into_par_iter().filter_map(advance).collect()), stats)
    })));
}

fn end(mut cloths: Query<(&Worn, &mut Sheet)>, mut stepping: ResMut<Stepping>, mut stats: ResMut<Stats>) {
    let Some((moved, mut time)) = stepping.0.take().and_then(|mut step| step.get().recv().ok()) else { return };
    stats.append(&mut time);
    for entity in moved {
        let Ok((worn, mut sheet)) = cloths.get_mut(entity) else { continue };
        let garment = worn.garment();
        sheet.surface.positions.clone_from(&garment.solver.surface().positions);
        sheet.surface.velocities.clone_from(&garment.solver.surface().velocities);
    }
}
