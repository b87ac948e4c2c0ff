//! Movement as a function of a scene's age.

use std::f64::consts::TAU;

use bevy::prelude::*;
use bevy_canopy_core::Clock;

/// Moves an object about the place that it is given. The parts add up.
#[derive(Reflect, Clone, Copy, Debug, PartialEq)]
#[reflect(Default)]
pub struct Motion {
    /// Turning about its own axes, in degrees a second.
    #[reflect(@-36_000.0..=36_000.0)]
    pub spin: Vec3,
    /// The radius of a level circle that it runs around, in metres.
    #[reflect(@0.0..=1e3)]
    pub circle: f32,
    /// How far it slides to each side, in metres.
    #[reflect(@-1e3..=1e3)]
    pub sway: Vec3,
    /// How far it swings to each side about its own axes, in degrees.
    #[reflect(@-360.0..=360.0)]
    pub swing: Vec3,
    /// The height of the two bounces that it makes in each period, in metres.
    #[reflect(@0.0..=1e3)]
    pub bounce: f32,
    /// The time of one circle, sway or swing, in seconds.
    #[reflect(@0.05..=3600.0)]
    pub period: f32,
    /// The share of a period that has passed at the start.
    #[reflect(@0.0..=1.0)]
    pub phase: f32,
}

impl Default for Motion {
    fn default() -> Self {
        Self {
            spin: Vec3::ZERO,
            circle: 0.0,
            sway: Vec3::ZERO,
            swing: Vec3::ZERO,
            bounce: 0.0,
            period: 2.0,
            phase: 0.0,
        }
    }
}

impl Motion {
    /// Where something that rests at `rest` is after `age` seconds.
    pub fn pose(&self, rest: Transform, age: f64) -> Transform {
        let share = (age / f64::from(self.period) + f64::from(self.phase)).fract();
        let (turn, flight) = (Vec2::from_angle((TAU * share) as f32), (2.0 * share).fract() as f32);
        let spun = (f64::from(self.spin.length().to_radians()) * age % TAU) as f32;
        Transform {
            translation: rest.translation
                + self.circle * Vec3::new(turn.x, 0.0, -turn.y)
                + self.sway * turn.y
                + Vec3::Y * (4.0 * self.bounce * flight * (1.0 - flight)),
            rotation: rest.rotation
                * Quat::from_scaled_axis(self.swing * turn.y.to_radians())
                * Quat::from_scaled_axis(self.spin.normalize_or_zero() * spun),
            scale: rest.scale,
        }
    }
}

/// How long a scene has run, in seconds. It stops and single-steps with the [`Clock`].
#[derive(Component, Clone, Copy, Debug, Default, Deref)]
pub struct SceneAge(f64);

#[derive(Component, Clone, Copy, PartialEq)]
pub(crate) struct Moving {
    pub motion: Motion,
    pub rest: Transform,
    pub scene: Entity,
}

pub(crate) fn age_scenes(
    mut ages: Query<&mut SceneAge>,
    time: Res<Time<Virtual>>,
    clock: Res<Clock>,
    mut before: Local<(u64, bool)>,
) {
    let (steps, was_running) = std::mem::replace(&mut *before, (clock.steps(), clock.is_running()));
    let stepped = if was_running { 0 } else { clock.steps().saturating_sub(steps) as u32 };
    let passed = clock.step() * stepped + if clock.paused { default() } else { time.delta() };
    for mut age in &mut ages {
        age.0 += passed.as_secs_f64();
    }
}

pub(crate) fn move_objects(mut objects: Query<(&Moving, &mut Transform)>, ages: Query<&SceneAge>) {
    for (moving, mut transform) in &mut objects {
        if let Ok(age) = ages.get(moving.scene) {
            transform.set_if_neq(moving.motion.pose(moving.rest, **age));
        }
    }
}
