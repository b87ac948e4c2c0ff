//! Boxes along the world's axes.

use glam::{Affine3A, Vec3};

/// A box along the axes. It may be empty or infinite.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounds {
    /// The lowest corner.
    pub min: Vec3,
    /// The highest corner.
    pub max: Vec3,
}

impl Bounds {
    /// Holds no point.
    pub const EMPTY: Self = Self { min: Vec3::INFINITY, max: Vec3::NEG_INFINITY };
    /// Holds every point.
    pub const EVERYWHERE: Self = Self { min: Vec3::NEG_INFINITY, max: Vec3::INFINITY };

    /// The smallest box that holds these points.
    pub fn of(points: impl IntoIterator<Item = Vec3>) -> Self {
        points.into_iter().fold(Self::EMPTY, |bounds, point| bounds.union(Self { min: point, max: point }))
    }

    /// The smallest box that holds both.
    #[inline]
    pub fn union(self, other: Self) -> Self {
        Self { min: self.min.min(other.min), max: self.max.max(other.max) }
    }

    /// This box with each face moved out by `margin`.
    #[inline]
    pub fn grown(self, margin: f32) -> Self {
        Self { min: self.min - margin, max: self.max + margin }
    }

    /// Whether the two share a point.
    #[inline]
    pub fn overlaps(self, other: Self) -> bool {
        self.min.cmple(other.max).all() && other.min.cmple(self.max).all()
    }

    /// The length along each axis.
    #[inline]
    pub fn size(self) -> Vec3 {
        self.max - self.min
    }

    /// The middle.
    #[inline]
    pub fn centre(self) -> Vec3 {
        self.min.midpoint(self.max)
    }

    /// The smallest box that holds this one under an affine map. An infinite box becomes
    /// [`EVERYWHERE`](Self::EVERYWHERE).
    pub fn transformed(self, transform: &Affine3A) -> Self {
        if !self.size().is_finite() {
            return if self.min.x > self.max.x { self } else { Self::EVERYWHERE };
        }
        let (centre, half) = (transform.transform_point3(self.centre()), transform.matrix3.abs() * (self.size() / 2.0));
        Self { min: centre - half, max: centre + half }
    }
}
