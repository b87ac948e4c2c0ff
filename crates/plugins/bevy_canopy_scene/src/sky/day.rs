//! The Earth's sky: sunlight scattered once by air and haze, an even term for further scattering,
//! and a layer of cloud. Lengths are in kilometres, and radiance is per unit of the sun's light.
//!
//! The air's coefficients are those of Hillaire, "A Scalable and Production Ready Sky and
//! Atmosphere Rendering Technique" (2020).

use std::f32::consts::PI;

use bevy::prelude::*;
use rayon::prelude::*;

use canopy_math::noise::{fractal, smoothstep};

const GROUND_RADIUS: f32 = 6360.0;
const AIR_RADIUS: f32 = 6440.0;
const AIR: Vec3 = Vec3::new(5.802e-3, 13.558e-3, 33.1e-3);
const OZONE: Vec3 = Vec3::new(0.65e-3, 1.881e-3, 0.085e-3);
const HAZE: f32 = 4e-3;
/// A real sky leaves shadows darker than the eye remembers them.
const LIFT: f32 = 2.2;
/// The table's entries from the sun's side to the far side, and from the horizon to the zenith.
const TABLE: UVec2 = UVec2::new(16, 40);

/// Scattering by air and by haze, and the extinction, at a point measured from the Earth's centre.
fn coefficients(point: Vec3, haze: f32) -> (Vec3, f32, Vec3) {
    let height = (point.length() - GROUND_RADIUS).max(0.0);
    let (air, haze) = (AIR * (-height / 8.0).exp(), HAZE * haze * (-height / 1.2).exp());
    (air, haze, air + 1.11 * haze + OZONE * (1.0 - (height - 25.0).abs() / 15.0).max(0.0))
}

/// The middle and length of each step to the top of the air. Steps grow, as the air thins.
fn march(from: Vec3, direction: Vec3, steps: u32) -> impl Iterator<Item = (Vec3, f32)> {
    let along = from.dot(direction);
    let length = (along * along + AIR_RADIUS * AIR_RADIUS - from.length_squared()).max(0.0).sqrt() - along;
    (0..steps).map(move |step| {
        let [near, far] = [step, step + 1].map(|end| length * (end as f32 / steps as f32).powi(2));
        (from + direction * near.midpoint(far), far - near)
    })
}

/// The share of sunlight that reaches a point.
fn transmittance(point: Vec3, sun: Vec3, haze: f32) -> Vec3 {
    let horizon = -(1.0 - (GROUND_RADIUS / point.length()).powi(2)).max(0.0).sqrt();
    let depth: Vec3 = march(point, sun, 8).map(|(point, length)| coefficients(point, haze).2 * length).sum();
    (-depth).exp() * smoothstep(-0.01, 0.01, point.normalize().dot(sun) - horizon)
}

/// The sun's light on the ground when the sine of its elevation is `height`, over that at noon.
pub fn sunlight(height: f32, haze: f32) -> Vec3 {
    let (ground, sun) = (Vec3::Y * GROUND_RADIUS, Vec3::new((1.0 - height * height).max(0.0).sqrt(), height, 0.0));
    transmittance(ground, sun, haze) / transmittance(ground, Vec3::Y, haze)
}

/// The sky under one sun. The phase functions are kept out of the table, so that it can be coarse.
pub struct Day {
    sun: Vec3,
    clouds: f32,
    /// Light scattered by air, light scattered by haze, and light scattered more than once.
    table: Vec<[Vec3; 3]>,
    cloud_light: Vec3,
    /// Stands for the mean radiance of the clear sky.
    skylight: Vec3,
    ground: Vec3,
}

impl Day {
    pub fn new(sun: Vec3, haze: f32, clouds: f32) -> Self {
        let flat_sun = Vec3::new(sun.xz().length(), sun.y, 0.0);
        let glow =
            Vec3::new(0.02, 0.026, 0.036) * (0.25 * smoothstep(-0.2, 0.1, sun.y) + 0.75 * smoothstep(0.0, 0.6, sun.y));
        let entry = |index: u32| {
            let place = UVec2::new(index % TABLE.x, index / TABLE.x).as_vec2() / (TABLE - 1).as_vec2();
            let (towards, up) = (1.0 - 2.0 * place.x, place.y * place.y);
            let level = Vec2::new(towards, (1.0 - towards * towards).sqrt()) * (1.0 - up * up).sqrt();
            let (mut light, mut passed) = ([Vec3::ZERO; 3], Vec3::splat(LIFT));
            for (point, length) in march(Vec3::Y * (GROUND_RADIUS + 0.2), Vec3::new(level.x, up, level.y), 16) {
                let (air, mist, extinction) = coefficients(point, haze);
                let kept = (-extinction * length).exp();
                let weight = passed * (1.0 - kept) / extinction;
                let lit = weight * transmittance(point, flat_sun, haze);
                light = [light[0] + lit * air, light[1] + lit * mist, light[2] + weight * (air + mist) * glow];
                passed *= kept;
            }
            light
        };
        let table = (0..TABLE.element_product()).into_par_iter().map(entry).collect();
        let cloud_light = transmittance(Vec3::Y * (GROUND_RADIUS + 4.0), sun, haze);
        let mut day = Self { sun, clouds, table, cloud_light, skylight: Vec3::ZERO, ground: Vec3::ZERO };
        day.skylight = Vec3::AXES
            .iter()
            .flat_map(|&axis| [axis, -axis])
            .map(|axis| day.clear(axis.with_y(0.35).normalize()))
            .sum::<Vec3>()
            / 6.0;
        day.ground = Vec3::new(0.22, 0.2, 0.17) * (sunlight(sun.y, haze) * sun.y.max(0.0) / PI + day.skylight);
        day
    }

    pub fn radiance(&self, direction: Vec3) -> Vec3 {
        let clear = self.clear(direction);
        if direction.y < 0.0 {
            clear.lerp(self.ground, 1.0 - (14.0 * direction.y).exp())
        } else if self.clouds > 0.0 {
            self.clouded(direction, clear)
        } else {
            clear
        }
    }

    fn clear(&self, direction: Vec3) -> Vec3 {
        let towards = direction.xz().normalize_or_zero().dot(self.sun.xz().normalize_or_zero());
        let place = Vec2::new(0.5 - 0.5 * towards, direction.y.max(0.0).sqrt()) * (TABLE - 1).as_vec2();
        let corner = place.as_uvec2().min(TABLE - 2);
        let (share, cosine) = (place - corner.as_vec2(), direction.dot(self.sun));
        let phases = [3.0 / (16.0 * PI) * (1.0 + cosine * cosine), henyey_greenstein(0.72, cosine)];
        let entry = |x: u32, y: u32| {
            let [air, haze, further] = self.table[((corner.y + y) * TABLE.x + corner.x + x) as usize];
            air * phases[0] + haze * phases[1] + further
        };
        entry(0, 0).lerp(entry(1, 0), share.x).lerp(entry(0, 1).lerp(entry(1, 1), share.x), share.y)
    }

    /// A cloud is bright where it thins out towards the sun, and grey where it is deep.
    fn clouded(&self, direction: Vec3, clear: Vec3) -> Vec3 {
        let point = direction.xz() * (2.0 / (direction.y + 0.22)) + Vec2::new(21.3, 8.6);
        let edge = 0.72 - 0.5 * self.clouds;
        let depth = fractal(point, 5, 64) - edge;
        if depth <= 0.0 {
            return clear;
        }
        let nearer_sun = fractal(point + 0.22 * (self.sun - direction).xz().normalize_or_zero(), 3, 64) - edge;
        let lit = 0.15 + 0.85 * (-7.0 * nearer_sun.max(0.0)).exp();
        let phase = 0.2 + 0.5 * henyey_greenstein(0.5, direction.dot(self.sun));
        let cloud = self.cloud_light * (lit * phase) + 0.7 * self.skylight.lerp(Vec3::splat(self.skylight.y), 0.5);
        clear.lerp(cloud, smoothstep(0.0, 0.16, depth) * smoothstep(0.0, 0.16, direction.y))
    }
}

fn henyey_greenstein(asymmetry: f32, cosine: f32) -> f32 {
    let distance = 1.0 + asymmetry * (asymmetry - 2.0 * cosine);
    (1.0 - asymmetry * asymmetry) / (4.0 * PI * distance * distance.sqrt())
}
