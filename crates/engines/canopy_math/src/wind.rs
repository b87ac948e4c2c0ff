//! Wind with gusts, as one instant of a smooth field.

use std::f32::consts::TAU;

use glam::Vec3;

use crate::wide::*;

/// Each gust wave's frequency over the slowest one's, its direction of travel, and the direction
/// and share of its speed. Axes are downwind, then the two across it. The frequencies have no
/// common period, and the shares along each axis add up to at most 1.
const WAVES: [(f64, Vec3, Vec3); 4] = [
    (1.0, Vec3::new(0.95, 0.3, 0.0), Vec3::new(0.5, -0.12, 0.05)),
    (1.618, Vec3::new(0.9, -0.3, 0.3), Vec3::new(0.25, 0.25, -0.1)),
    (2.9173, Vec3::new(0.85, 0.2, -0.5), Vec3::new(0.15, -0.1, 0.25)),
    (5.3791, Vec3::new(0.8, -0.55, -0.25), Vec3::new(0.1, 0.2, 0.12)),
];

/// The shortest length of the slowest wave, in metres. In a light breeze gusts outrun the air.
const SHORTEST_GUST: f32 = 4.0;

/// The velocity of the open air at one instant. The default is calm.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct WindField {
    mean: Vec3,
    waves: Vec<Wave>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Wave {
    turns_per_metre: Vec3,
    phase: f32,
    amplitude: Vec3,
}

impl WindField {
    /// The same velocity everywhere, in m/s.
    pub fn steady(velocity: Vec3) -> Self {
        Self { mean: velocity, waves: Vec::new() }
    }

    /// Takes every wind away, and keeps the memory.
    pub fn calm(&mut self) {
        self.mean = Vec3::ZERO;
        self.waves.clear();
    }

    /// Adds a wind as it is at `time`, in seconds. Its speed strays by up to the share `gusts`, in
    /// waves that travel downwind. The slowest takes `period` seconds.
    pub fn add(&mut self, velocity: Vec3, gusts: f32, period: f32, time: f64) {
        self.mean += velocity;
        let Some(downwind) = velocity.try_normalize().filter(|_| gusts > 0.0) else { return };
        let across = downwind.cross(Vec3::Y).normalize_or(Vec3::X);
        let frame = glam::Mat3::from_cols(downwind, across, across.cross(downwind));
        let length = (velocity.length() * period).max(SHORTEST_GUST);
        self.waves.extend(WAVES.map(|(frequency, travel, share)| Wave {
            turns_per_metre: frame * travel * (frequency as f32 / length),
            phase: (-frequency * time / f64::from(period)).fract() as f32,
            amplitude: frame * share * (gusts * velocity.length()),
        }));
    }

    /// The velocity without gusts, in m/s.
    pub fn mean(&self) -> Vec3 {
        self.mean
    }

    /// Whether the air is still everywhere.
    pub fn is_calm(&self) -> bool {
        self.mean == Vec3::ZERO && self.waves.is_empty()
    }

    /// The velocity at sixteen points of the world, in m/s.
    #[inline(always)]
    pub fn at<S: Simd>(&self, points: Vw<S>) -> Vw<S> {
        let simd = points.x.simd;
        let mut velocity = Vw::splat(simd, self.mean);
        for wave in &self.waves {
            let (sine, _) = sin_cos_turns(points.dot(Vw::splat(simd, wave.turns_per_metre)) + wave.phase);
            velocity = Vw::splat(simd, wave.amplitude).mul_add(sine, velocity);
        }
        velocity
    }

    /// The velocity at one point of the world, in m/s.
    pub fn at_point(&self, point: Vec3) -> Vec3 {
        let gust = |wave: &Wave| wave.amplitude * (TAU * (point.dot(wave.turns_per_metre) + wave.phase)).sin();
        self.mean + self.waves.iter().map(gust).sum::<Vec3>()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::dispatch;

    fn gusty(time: f64) -> WindField {
        let mut wind = WindField::default();
        wind.add(Vec3::X * 10.0, 0.3, 2.0, time);
        wind
    }

    #[test]
    fn gusts_average_to_the_mean() {
        let samples: Vec<Vec3> = (0..4000).map(|step| gusty(f64::from(step) * 0.05).at_point(Vec3::ONE)).collect();
        assert!((samples.iter().sum::<Vec3>() / 4000.0).distance(Vec3::X * 10.0) < 0.05);
        assert!(samples.iter().any(|velocity| velocity.x > 12.0));
    }

    proptest! {
        #[test]
        fn gusts_keep_to_their_share(point in [-50.0f32..50.0, -50.0..50.0, -50.0..50.0], time in 0.0..1e6) {
            let (wind, point) = (gusty(time), Vec3::from(point));
            let velocity = wind.at_point(point);
            prop_assert!((velocity - wind.mean()).abs().max_element() <= 3.001);
            prop_assert!(dispatch!(simd => wind.at(Vw::splat(simd, point)).lane(5)).distance(velocity) < 1e-3);
        }
    }
}
