//! Sources of light, and how a path finds them.

mod distant;
mod emitter;
mod patches;
mod sky;
mod tree;

use canopy_math::wide::*;
use glam::Vec3;

pub(crate) use self::{distant::Distant, patches::Patches, tree::LightTree};
pub use self::{
    distant::Sun,
    sky::{Cube, Sky},
};

/// A point light or a spot light.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lamp {
    /// Where it is.
    pub position: Vec3,
    /// Linear RGB, in candelas.
    pub intensity: Vec3,
    /// The distance at which its light has faded to nothing, in metres.
    pub range: f32,
    /// Its size, which softens its shadows, in metres.
    pub radius: f32,
    /// Makes it a spot light.
    pub cone: Option<Cone>,
}

/// The beam of a spot light.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cone {
    /// The unit direction of its axis.
    pub direction: Vec3,
    /// The angle from the axis at which the light starts to fade, in radians.
    pub inner: f32,
    /// The angle at which it is gone.
    pub outer: f32,
}

impl Lamp {
    /// The lamp in scene space, after exposure. `None` if it gives no light, or is not finite.
    pub(crate) fn in_scene(&self, origin: Vec3, exposure: f32) -> Option<Self> {
        let lamp =
            Self { position: self.position - origin, intensity: (self.intensity * exposure).max(Vec3::ZERO), ..*self };
        let finite = (lamp.position + lamp.intensity + lamp.radius).is_finite() && lamp.beam().0.is_finite();
        (finite && lamp.intensity.max_element() > 0.0 && lamp.range > 0.0).then_some(lamp)
    }

    /// The direction and the distance to it from sixteen points, and the irradiance that it gives them.
    /// No point counts as nearer than `nearest`.
    #[inline(always)]
    pub(crate) fn reach<S: Simd>(&self, points: Vw<S>, nearest: f32) -> (Vw<S>, Fw<S>, Vw<S>) {
        let (simd, offset, (axis, bias)) = (points.x.simd, -points + self.position, self.beam());
        let (squared, direction, beam) =
            (offset.dot(offset), offset.normalize(), (Vw::splat(simd, axis), splat(simd, bias)));
        let factor = falloff(
            direction,
            squared,
            beam,
            splat(simd, self.range.powi(-2)),
            splat(simd, self.radius.max(nearest).powi(2)),
        );
        (direction, squared.sqrt(), Vw::splat(simd, self.intensity) * factor)
    }

    /// The cone's axis and an offset: its factor in a direction is their affine form, squared.
    pub(crate) fn beam(&self) -> (Vec3, f32) {
        self.cone.map_or((Vec3::ZERO, 1.0), |Cone { direction, inner, outer }| {
            let scale = (inner.cos() - outer.cos()).max(1e-4).recip();
            (direction * scale, -outer.cos() * scale)
        })
    }
}

/// What a lamp's intensity is multiplied by at a point, as in Bevy. `towards` is the unit direction
/// to the lamp, and no `squared` distance counts as less than `nearest`.
#[inline(always)]
pub(crate) fn falloff<S: Simd>(
    towards: Vw<S>,
    squared: Fw<S>,
    beam: (Vw<S>, Fw<S>),
    per_range_squared: Fw<S>,
    nearest: Fw<S>,
) -> Fw<S> {
    let reach = squared * per_range_squared;
    let window = saturate(1.0 - reach * reach) * saturate(beam.1 - beam.0.dot(towards));
    window * window / squared.max(nearest)
}

/// Light that may reach sixteen points, if nothing is in the way.
pub(crate) struct Arrival<S: Simd> {
    /// The unit direction to the light.
    pub direction: Vw<S>,
    pub distance: Fw<S>,
    /// Radiance over the density of this sample.
    pub weight: Vw<S>,
    /// That density over solid angle, and [`UNREACHABLE`] where no bounce can find the light.
    pub density: Fw<S>,
    /// Set for fire, which specular lobes find by themselves.
    pub diffuse_only: Mw<S>,
}

/// A density that wins all of the weight in multiple importance sampling.
pub(crate) const UNREACHABLE: f32 = 1e30;
/// The length of a ray that nothing limits.
pub(crate) const FAR: f32 = 1e30;
