//! Asking the gas about a place.

use bevy::{ecs::system::SystemParam, prelude::*};
use bevy_canopy_core::{Medium, Winds};
use canopy_math::medium::Gas;

/// Samples every box of gas, as of the last step.
#[derive(SystemParam)]
pub struct Gases<'w, 's> {
    media: Query<'w, 's, &'static Medium>,
    winds: Res<'w, Winds>,
}

impl Gases<'_, '_> {
    /// The boxes that hold a point, with its place in each grid.
    fn around(&self, point: Vec3) -> impl Iterator<Item = (&Gas, Vec3)> {
        let place = move |gas: &Gas| gas.world_from_grid.inverse().transform_point3(point);
        let inside = |(gas, at): &(&Gas, Vec3)| {
            gas.size() != UVec3::ONE && at.cmpge(Vec3::ZERO).all() && at.cmple(gas.size().as_vec3()).all()
        };
        self.media.iter().map(move |medium| (&*medium.0, place(medium))).filter(inside)
    }

    /// The velocity of the air, in m/s. Outside the gas it is the wind's.
    pub fn velocity(&self, point: Vec3) -> Vec3 {
        let flow = self
            .around(point)
            .next()
            .map(|(gas, at)| Vec3::from_array(gas.velocity.each_ref().map(|grid| grid.sample(at))));
        flow.unwrap_or_else(|| self.winds.at_point(point))
    }

    /// The light that smoke takes per metre, in 1/m.
    pub fn density(&self, point: Vec3) -> f32 {
        self.around(point).map(|(gas, at)| gas.extinction.sample(at)).sum()
    }

    /// The temperature, in kelvin. `None` outside the gas.
    pub fn temperature(&self, point: Vec3) -> Option<f32> {
        self.around(point).map(|(gas, at)| gas.temperature.sample(at)).reduce(f32::max)
    }

    /// The share of light that gets through the smoke between two points: 1 is clear.
    pub fn visibility(&self, from: Vec3, to: Vec3) -> f32 {
        let depth = |gas: &Medium| {
            let grid_from_world = gas.world_from_grid.inverse();
            let (start, span) = (grid_from_world.transform_point3(from), grid_from_world.transform_vector3(to - from));
            let pace = span.map(|along| along.abs().max(1e-9).copysign(along).recip());
            let (a, b) = (-start * pace, (gas.size().as_vec3() - start) * pace);
            let near = a.min(b).max_element().max(0.0);
            let share = (a.max(b).min_element().min(1.0) - near).max(0.0);
            let steps = (span.length() * share).ceil().clamp(1.0, 512.0);
            let sample = |step: u32| gas.extinction.sample(start + span * (near + share * (step as f32 + 0.5) / steps));
            (0..steps as u32).map(sample).sum::<f32>() * from.distance(to) * share / steps
        };
        (-self.media.iter().map(depth).sum::<f32>()).exp()
    }
}
