//! Wind, which blows on smoke, cloth and particles alike.

use std::collections::BTreeMap;

use bevy::prelude::*;
use canopy_math::wind::WindField;

use crate::{Clock, Problems, Step, StepSystems};

/// A wind that blows through the whole world, along its transform's forward. Several add up.
#[derive(Component, Reflect, Clone, Copy, Debug, PartialEq)]
#[reflect(Component, Default)]
#[require(Transform)]
pub struct Wind {
    /// Mean speed, in m/s. A breeze is about 3, a gale 20.
    #[reflect(@0.0..=100.0)]
    pub speed: f32,
    /// How far the speed strays from its mean, as a share of it.
    #[reflect(@0.0..=2.0)]
    pub gusts: f32,
    /// Time from one large gust to the next, in seconds.
    #[reflect(@0.1..=600.0)]
    pub gust_period: f32,
}

impl Default for Wind {
    fn default() -> Self {
        Self { speed: 3.0, gusts: 0.4, gust_period: 3.0 }
    }
}

/// The sum of every [`Wind`], at the time of the current step.
#[derive(Resource, Clone, Debug, Default, Deref)]
pub struct Winds(pub WindField);

pub(crate) fn plugin(app: &mut App) {
    app.init_resource::<Winds>().add_systems(Step, gather_winds.in_set(StepSystems::Surroundings));
}

fn gather_winds(
    sources: Query<(Entity, &Wind, &GlobalTransform)>,
    clock: Res<Clock>,
    mut winds: ResMut<Winds>,
    mut last_good: Local<BTreeMap<Entity, (Wind, Vec3)>>,
    mut problems: Problems,
) {
    last_good.retain(|&entity, _| sources.contains(entity));
    for (entity, wind, transform) in &sources {
        match transform.affine().transform_vector3(Vec3::NEG_Z).try_normalize() {
            Some(forward) if problems.check(entity, wind) => {
                last_good.insert(entity, (*wind, forward));
            }
            Some(_) => {}
            None => problems.error(entity, "Wind has no direction: its transform is not finite, or has no size"),
        }
    }
    winds.0.calm();
    for (wind, forward) in last_good.values() {
        winds.0.add(*forward * wind.speed, wind.gusts, wind.gust_period, clock.elapsed().as_secs_f64());
    }
}
