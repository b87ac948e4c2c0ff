//! The forms of colliders, and the distance to each.

use glam::Vec3;

use super::Contact;
use crate::{bounds::Bounds, wide::*};

/// The form of a collider, centred and oriented like Bevy's primitive of the same kind. Lengths are
/// in metres, before the entity's scale.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect))]
pub enum Shape {
    /// A ball.
    Sphere {
        /// Its radius.
        #[cfg_attr(feature = "reflect", reflect(@0.0..=1e5))]
        radius: f32,
    },
    /// A rod along y with round ends.
    Capsule {
        /// Its radius.
        #[cfg_attr(feature = "reflect", reflect(@0.0..=1e5))]
        radius: f32,
        /// The distance between the centres of its ends.
        #[cfg_attr(feature = "reflect", reflect(@0.0..=1e5))]
        length: f32,
    },
    /// A cuboid.
    Box {
        /// Its full length along each axis.
        #[cfg_attr(feature = "reflect", reflect(@0.0..=1e5))]
        size: Vec3,
    },
    /// A ring around y.
    Torus {
        /// From the centre to the middle of the tube.
        #[cfg_attr(feature = "reflect", reflect(@0.0..=1e5))]
        major_radius: f32,
        /// The tube's own radius.
        #[cfg_attr(feature = "reflect", reflect(@0.0..=1e5))]
        minor_radius: f32,
    },
    /// Everything below y = 0, without end.
    Plane,
    /// The entity's own mesh: a solid if it is closed, and otherwise a thin wall.
    #[default]
    Mesh,
}

impl Shape {
    pub(super) fn bounds(self) -> Bounds {
        let half = match self {
            Self::Sphere { radius } => Vec3::splat(radius),
            Self::Capsule { radius, length } => Vec3::Y * (length / 2.0) + radius,
            Self::Box { size } => size / 2.0,
            Self::Torus { major_radius, minor_radius } => Vec3::new(major_radius, 0.0, major_radius) + minor_radius,
            Self::Plane => return Bounds::EVERYWHERE,
            Self::Mesh => return Bounds::EMPTY,
        };
        Bounds { min: -half, max: half }
    }

    #[inline(always)]
    pub(super) fn contact<S: Simd>(self, point: Vw<S>) -> Contact<S> {
        let simd = point.x.simd;
        let up = Vw::splat(simd, Vec3::Y);
        match self {
            Self::Sphere { radius } => around(point, radius),
            Self::Capsule { radius, length } => {
                around(Vw { y: point.y - point.y.max(-length / 2.0).min(length / 2.0), ..point }, radius)
            }
            Self::Box { size } => cuboid(point, size / 2.0),
            Self::Torus { major_radius, minor_radius } => {
                // The nudge gives a point on the axis a nearest point on the ring.
                let flat = Vw::new(point.x + 1e-12, splat(simd, 0.0), point.z);
                around(point - flat.normalize() * major_radius, minor_radius)
            }
            Self::Plane => Contact { distance: point.y, normal: up },
            Self::Mesh => Contact { distance: splat(simd, 1e18), normal: up },
        }
    }
}

/// A surface at `radius` from a point, segment or circle, given the offset from that core.
#[inline(always)]
fn around<S: Simd>(offset: Vw<S>, radius: f32) -> Contact<S> {
    let offset = Vw { y: offset.y + 1e-12, ..offset };
    let length = offset.length();
    Contact { distance: length - radius, normal: offset / length.max(1e-30) }
}

#[inline(always)]
fn cuboid<S: Simd>(point: Vw<S>, half: Vec3) -> Contact<S> {
    let (zero, one) = (splat(point.x.simd, 0.0), splat(point.x.simd, 1.0));
    let excess = point.abs() - half;
    let (outside, deepest) = (excess.max(Vw::uniform(zero)), excess.max_element());
    let along_x = excess.x.simd_eq(deepest);
    let along_y = excess.y.simd_eq(deepest) & !along_x;
    let face = Vw::new(along_x.select(one, zero), along_y.select(one, zero), (along_x | along_y).select(zero, one));
    let normal = Vw::select(deepest.simd_gt(1e-12), outside.normalize(), face);
    Contact {
        distance: outside.length() + deepest.min(0.0),
        normal: Vw::new(normal.x.copysign(point.x), normal.y.copysign(point.y), normal.z.copysign(point.z)),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::dispatch;

    const SHAPES: [(Shape, f32); 5] = [
        (Shape::Sphere { radius: 0.5 }, 4.5),
        (Shape::Capsule { radius: 0.5, length: 8.0 }, 2.5),
        (Shape::Box { size: Vec3::new(2.0, 8.0, 1.0) }, 2.0),
        (Shape::Torus { major_radius: 3.0, minor_radius: 0.25 }, 3.75),
        (Shape::Plane, 4.0),
    ];

    fn measure(shape: Shape, point: Vec3) -> (f32, Vec3) {
        dispatch!(simd => {
            let contact = shape.contact(Vw::splat(simd, point));
            (contact.distance[0], contact.normal.lane(0))
        })
    }

    #[test]
    fn distances_match_known_answers_and_centres_have_a_normal() {
        for (shape, expected) in SHAPES {
            assert!((measure(shape, Vec3::new(3.0, 4.0, 0.0)).0 - expected).abs() < 1e-5, "{shape:?}");
            assert!(measure(shape, Vec3::ZERO).1.is_normalized(), "{shape:?}");
        }
    }

    proptest! {
        #[test]
        fn the_normal_leads_to_the_surface(point in [-4.0f32..4.0, -4.0..4.0, -4.0..4.0]) {
            for (shape, _) in SHAPES {
                let (distance, normal) = measure(shape, point.into());
                prop_assert!(measure(shape, Vec3::from(point) - normal * distance).0.abs() < 1e-4);
            }
        }
    }
}
