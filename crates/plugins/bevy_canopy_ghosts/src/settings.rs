//! What a user asks for.

use bevy::prelude::*;

/// Gives an entity and its children motion blur, or a trail. What stands still has no ghosts.
#[derive(Component, Reflect, Clone, Copy, Debug, PartialEq)]
#[reflect(Component, Default)]
#[require(Transform)]
pub struct Ghosts {
    /// Turns them on.
    pub enabled: bool,
    /// Which moments they show, and how strongly.
    pub kind: GhostKind,
    /// Multiplies their colour and their opacity.
    pub tint: Option<Color>,
    /// A sudden move of more than this within a frame is a teleport, and leaves no streak. It is in
    /// metres for 3D, and in hundreds of units for 2D.
    #[reflect(@0.0..=1e9)]
    pub teleport: f32,
}

impl Default for Ghosts {
    fn default() -> Self {
        Self::motion_blur()
    }
}

/// Which moments ghosts show.
#[derive(Reflect, Clone, Copy, Debug, PartialEq)]
#[reflect(Default)]
pub enum GhostKind {
    /// Equally faint ghosts over the time that a shutter is open.
    MotionBlur {
        /// How many, held between 1 and 16. 1 means none.
        samples: u32,
        /// The share of a frame for which the shutter is open.
        #[reflect(@0.0..=100.0)]
        shutter: f32,
        /// The frame rate that the shutter goes by, so that the blur does not depend on the real one.
        #[reflect(@1.0..=1000.0)]
        fps: f32,
    },
    /// Separate ghosts that fade with age.
    Trail {
        /// How many, held between 1 and 12.
        copies: u32,
        /// The time from one to the next, in seconds.
        #[reflect(@0.0..=10.0)]
        spacing: f32,
        /// Each one's opacity over that of the one before.
        #[reflect(@0.0..=1.0)]
        falloff: f32,
    },
}

impl Default for GhostKind {
    fn default() -> Self {
        Self::MotionBlur { samples: 6, shutter: 0.5, fps: 30.0 }
    }
}

impl Ghosts {
    /// Six samples over half a frame at 30 frames a second.
    pub fn motion_blur() -> Self {
        Self { enabled: true, kind: default(), tint: None, teleport: 1.5 }
    }

    /// Four copies, 0.05 s apart.
    pub fn trail() -> Self {
        Self { kind: GhostKind::Trail { copies: 4, spacing: 0.05, falloff: 0.6 }, ..Self::motion_blur() }
    }

    /// The same ghosts in a colour.
    pub fn tinted(self, tint: impl Into<Color>) -> Self {
        Self { tint: Some(tint.into()), ..self }
    }

    /// Each ghost's age in seconds, and its opacity, from the newest.
    pub fn moments(&self) -> impl ExactSizeIterator<Item = (f64, f32)> + DoubleEndedIterator + Clone + use<> {
        let (count, spacing, first, falloff) = match self.kind {
            GhostKind::MotionBlur { samples, shutter, fps } => {
                let count = samples.clamp(1, 16);
                (
                    if count > 1 { count } else { 0 },
                    f64::from(shutter / fps) / f64::from(count),
                    1.0 / (count + 1) as f32,
                    1.0,
                )
            }
            GhostKind::Trail { copies, spacing, falloff } => {
                (copies.clamp(1, 12), f64::from(spacing), falloff, falloff)
            }
        };
        (0..if self.enabled { count } else { 0 })
            .map(move |index| (f64::from(index + 1) * spacing, first * falloff.powi(index as i32)))
    }
}

/// On each entity that draws a ghost.
#[derive(Component, Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ghost {
    /// The entity that it is a ghost of.
    pub of: Entity,
}

/// Says that an entity did not travel to where it is now, however near that is.
#[derive(Message, Clone, Copy, Debug)]
pub struct Teleported(pub Entity);
