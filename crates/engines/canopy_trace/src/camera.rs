//! From pixels to rays, and back.

use canopy_math::wide::*;
use glam::{Affine3A, Vec2, Vec3, Vec3A};

use crate::sampler::on_circle;

/// A point of view. It looks along its own −z, with +y up.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Camera {
    /// Its place. It should have no scale.
    pub transform: Affine3A,
    /// What it takes in.
    pub projection: Projection,
    /// Blurs what is out of focus. `None` is a pinhole.
    pub aperture: Option<Aperture>,
}

/// The rectangle that the picture shows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Projection {
    /// Its lower left corner: at a distance of 1 in perspective, and in metres otherwise.
    pub min: Vec2,
    /// Its upper right corner.
    pub max: Vec2,
    /// Where the parallel rays of an orthographic camera start, along its axis. `None` is perspective.
    pub parallel_from: Option<f32>,
}

impl Projection {
    /// A centred perspective, from its vertical field of view in radians, and width over height.
    pub fn perspective(fov: f32, aspect: f32) -> Self {
        let max = Vec2::new(aspect, 1.0) * (fov / 2.0).tan();
        Self { min: -max, max, parallel_from: None }
    }
}

/// A thin lens.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Aperture {
    /// The radius of its opening, in metres.
    pub radius: f32,
    /// The distance that is sharp, in metres.
    pub focus: f32,
}

/// A camera in scene space, with the size of its picture.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct View {
    pub camera: Camera,
    from_scene: Affine3A,
    /// The upper left corner of the projection, and the step to the next pixel.
    corner: Vec2,
    pitch: Vec2,
}

impl View {
    pub fn new(mut camera: Camera, origin: Vec3, size: Vec2) -> Self {
        camera.transform.translation -= Vec3A::from(origin);
        let Projection { min, max, .. } = camera.projection;
        let (corner, pitch) = (Vec2::new(min.x, max.y), (max - min) / size * Vec2::new(1.0, -1.0));
        Self { camera, from_scene: camera.transform.inverse(), corner, pitch }
    }

    /// A pixel's width: a constant, and what each metre of depth adds.
    pub fn footprint(&self) -> [f32; 2] {
        let width = self.pitch.abs().max_element();
        if self.camera.projection.parallel_from.is_some() { [width, 0.0] } else { [0.0, width] }
    }

    /// The origins and directions of rays through these points of the picture, and of the lens.
    #[inline(always)]
    pub fn rays<S: Simd>(&self, [x, y]: [Fw<S>; 2], lens: [Fw<S>; 2]) -> (Vw<S>, Vw<S>) {
        let (simd, transform) = (x.simd, &self.camera.transform);
        let (x, y) = (x.mul_add(self.pitch.x, self.corner.x), y.mul_add(self.pitch.y, self.corner.y));
        let (mut origin, mut direction) = match self.camera.projection.parallel_from {
            Some(near) => (Vw::new(x, y, splat(simd, -near)), Vw::splat(simd, Vec3::NEG_Z)),
            None => (Vw::zero(simd), Vw::new(x, y, splat(simd, -1.0))),
        };
        if let Some(Aperture { radius, focus }) = self.camera.aperture {
            let offset = on_circle(lens[0].sqrt() * radius, lens[1], splat(simd, 0.0));
            (origin, direction) = (origin + offset, direction - offset * focus.recip());
        }
        (origin.transformed(transform), direction.mapped(&transform.matrix3).normalize())
    }

    /// The column, row and depth of points. Where `distant` is set they are directions.
    #[inline(always)]
    pub fn project<S: Simd>(&self, points: Vw<S>, distant: Mw<S>) -> Vw<S> {
        let shift = Vw::splat(points.x.simd, self.from_scene.translation.into()).masked(!distant);
        let local = points.mapped(&self.from_scene.matrix3) + shift;
        let flat = if self.camera.projection.parallel_from.is_some() { local } else { local / (-local.z).max(1e-6) };
        Vw::new(
            (flat.x - self.corner.x) * self.pitch.x.recip(),
            (flat.y - self.corner.y) * self.pitch.y.recip(),
            -local.z,
        )
    }
}
