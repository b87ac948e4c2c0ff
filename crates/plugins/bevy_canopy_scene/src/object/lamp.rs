//! The lights that a scene can describe.

use bevy::{light::RectLight, prelude::*};

/// A light at an object's origin. Spots and panels shine along its -z.
#[derive(Reflect, Clone, Copy, Debug, PartialEq)]
#[reflect(Default)]
pub struct Lamp {
    /// Its form.
    pub kind: LampKind,
    /// Its colour.
    pub colour: Color,
    /// Its power, in lumens. At the default exposure, 40,000 light a white wall 1 m away fully.
    #[reflect(@0.0..=1e9)]
    pub lumens: f32,
    /// The distance at which it has faded out, in metres.
    #[reflect(@0.01..=1e4)]
    pub range: f32,
}

impl Default for Lamp {
    fn default() -> Self {
        Self { kind: default(), colour: Color::WHITE, lumens: 100_000.0, range: 50.0 }
    }
}

/// The form of a [`Lamp`].
#[derive(Reflect, Clone, Copy, Debug, PartialEq)]
#[reflect(Default)]
pub enum LampKind {
    /// A bulb that shines all round.
    Point {
        /// Its radius, in metres. A larger one softens shadows.
        #[reflect(@0.0..=100.0)]
        radius: f32,
    },
    /// A beam with a soft edge.
    Spot {
        /// Its full width, in degrees.
        #[reflect(@1.0..=170.0)]
        angle: f32,
    },
    /// A glowing rectangle.
    Panel {
        /// Its width and height, in metres.
        #[reflect(@0.001..=1e3)]
        size: Vec2,
    },
}

impl Default for LampKind {
    fn default() -> Self {
        Self::Point { radius: 0.05 }
    }
}

/// The components that a lamp may become.
pub(crate) type Lights = (PointLight, SpotLight, RectLight);

impl Lamp {
    pub(crate) fn light(self, entity: &mut EntityWorldMut) {
        let Self { kind, colour: color, lumens: intensity, range } = self;
        match kind {
            LampKind::Point { radius } => {
                entity.insert(PointLight { color, intensity, range, radius, shadow_maps_enabled: true, ..default() })
            }
            LampKind::Spot { angle } => entity.insert(SpotLight {
                color,
                intensity,
                range,
                outer_angle: 0.5 * angle.to_radians(),
                inner_angle: 0.35 * angle.to_radians(),
                shadow_maps_enabled: true,
                ..default()
            }),
            LampKind::Panel { size } => {
                entity.insert(RectLight { color, intensity, range, width: size.x, height: size.y })
            }
        };
    }
}
