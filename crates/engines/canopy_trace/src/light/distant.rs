//! Suns, the sky and the backdrop: what a ray finds when it leaves the scene.

use std::f32::consts::TAU;

use canopy_math::wide::*;
use glam::Vec3;

use super::{Arrival, FAR, Sky, sky::Dome};
use crate::{
    Backdrop,
    sampler::{on_circle, power_heuristic},
};

/// A light so far away that its rays are all but parallel.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sun {
    /// The direction towards it.
    pub direction: Vec3,
    /// Linear RGB on a surface that faces it, in lux.
    pub illuminance: Vec3,
    /// Its width in the sky, which softens its shadows, in radians. Our own sun's is 0.0093.
    pub angular_size: f32,
}

/// A sun in a mirror or through glass, as a matte surface sees it, is spread over at least this
/// width. Its caustics keep their energy, and converge in hundreds of samples instead of millions.
const CAUSTIC_SIZE: f32 = 0.3;

/// A [`Sun`] after exposure.
#[derive(Clone, Copy)]
pub struct Disc {
    pub direction: Vec3,
    pub irradiance: Vec3,
    tangents: (Vec3, Vec3),
    /// One minus the cosine of its radius: its own, and in caustics.
    caps: [f32; 2],
}

impl Disc {
    fn new(sun: Sun, exposure: f32) -> Option<Self> {
        let (direction, irradiance) = (sun.direction.try_normalize()?, (sun.illuminance * exposure).max(Vec3::ZERO));
        let cap = |least: f32| 2.0 * (sun.angular_size.max(least).min(3.0) / 4.0).sin().powi(2);
        let disc = Self {
            direction,
            irradiance,
            tangents: direction.any_orthonormal_pair(),
            caps: [cap(2e-3), cap(CAUSTIC_SIZE)],
        };
        (irradiance.is_finite() && irradiance.max_element() > 0.0).then_some(disc)
    }

    #[inline(always)]
    pub fn sample<S: Simd>(&self, [u, v]: [Fw<S>; 2]) -> Arrival<S> {
        let (simd, drop) = (u.simd, u * self.caps[0]);
        let local = on_circle((drop * (2.0 - drop)).sqrt(), v, 1.0 - drop);
        Arrival {
            direction: local.mapped(&glam::Mat3A::from_cols(
                self.tangents.0.into(),
                self.tangents.1.into(),
                self.direction.into(),
            )),
            distance: splat(simd, FAR),
            weight: Vw::splat(simd, self.irradiance),
            density: splat(simd, (TAU * self.caps[0]).recip()),
            diffuse_only: Mw::splat(simd, false),
        }
    }
}

/// All the light from beyond the scene.
pub struct Distant {
    /// From the brightest.
    pub suns: Vec<Disc>,
    pub sky: Option<Dome>,
    ambient: Vec3,
    backdrop: (Vec3, Option<Dome>),
}

impl Distant {
    pub fn new(suns: Vec<Sun>, sky: Option<Sky>, ambient: Vec3, backdrop: Backdrop, exposure: f32) -> Self {
        let sound = |colour: Vec3| if colour.is_finite() { colour.max(Vec3::ZERO) } else { Vec3::ZERO };
        let mut suns: Vec<Disc> = suns.into_iter().filter_map(|sun| Disc::new(sun, exposure)).collect();
        suns.sort_by(|a, b| b.irradiance.element_sum().total_cmp(&a.irradiance.element_sum()));
        let backdrop = match backdrop {
            Backdrop::Colour(colour) => (sound(colour), None),
            Backdrop::Sky(sky) => (Vec3::ZERO, Dome::new(sky, exposure)),
        };
        Self { suns, sky: sky.and_then(|sky| Dome::new(sky, exposure)), ambient: sound(ambient * exposure), backdrop }
    }

    /// Whether a ray that is not the camera's can find any light here.
    pub fn is_dark(&self) -> bool {
        self.suns.is_empty() && self.sky.is_none() && self.ambient == Vec3::ZERO
    }

    /// What the camera sees in these directions.
    #[inline(always)]
    pub fn backdrop<S: Simd>(&self, direction: Vw<S>) -> Vw<S> {
        match &self.backdrop {
            (_, Some(sky)) => sky.look(direction, Mw::splat(direction.x.simd, true)).0,
            (colour, None) => Vw::splat(direction.x.simd, *colour),
        }
    }

    /// The light that bounces of this `density` find, less the share of shadow rays. A density of 0
    /// is a mirror's. `blurred` marks the paths that have bounced off something rough.
    #[inline(always)]
    pub fn light<S: Simd>(&self, direction: Vw<S>, density: Fw<S>, blurred: Mw<S>, sees_suns: Mw<S>) -> Vw<S> {
        let (simd, sharp) = (density.simd, density.simd_eq(0.0));
        let (mut light, one) = (Vw::splat(simd, self.ambient), splat(simd, 1.0));
        if let Some(sky) = &self.sky {
            let (radiance, other) = sky.look(direction, !blurred);
            light = radiance.mul_add(sharp.select(one, power_heuristic(density, other)), light);
        }
        for sun in &self.suns {
            let cap = (sharp & blurred).select(splat(simd, sun.caps[1]), splat(simd, sun.caps[0]));
            let offset = direction - sun.direction;
            let inside = sees_suns & offset.dot(offset).simd_lt(cap * 2.0);
            if inside.any_true() {
                let other = (cap * TAU).recip();
                let share = sharp.select(one, power_heuristic(density, other));
                light = Vw::splat(simd, sun.irradiance).mul_add(masked(inside, share * other), light);
            }
        }
        light
    }

    /// A sample of the sky's peaks, if it has any.
    #[inline(always)]
    pub fn sample_sky<S: Simd>(&self, numbers: [Fw<S>; 2]) -> Option<Arrival<S>> {
        let (direction, radiance, density) = self.sky.as_ref()?.sample(numbers)?;
        let (simd, weight) = (density.simd, (radiance / density).masked(density.simd_gt(0.0)));
        Some(Arrival { direction, distance: splat(simd, FAR), weight, density, diffuse_only: Mw::splat(simd, false) })
    }
}
