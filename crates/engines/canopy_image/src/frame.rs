//! What the tracer hands to reconstruction.

use canopy_math::wide::*;
use glam::{UVec2, Vec3};
use rayon::prelude::*;

use crate::span::{Span, paint, pixel_count, rows};

/// The object number of a pixel that shows the sky.
pub const NO_OBJECT: u32 = u32::MAX;

/// A linear RGB image, as one plane per channel: rows from the top, with no padding.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rgb {
    /// Width and height, in pixels.
    pub size: UVec2,
    /// Red, green and blue.
    pub planes: [Vec<f32>; 3],
}

impl Rgb {
    /// An image whose colour is a function of the pixel's column and row.
    pub fn from_fn(size: UVec2, mut colour: impl FnMut(UVec2) -> Vec3) -> Self {
        let mut planes = [(); 3].map(|()| Vec::with_capacity(pixel_count(size)));
        for pixel in (0..size.y).flat_map(|y| (0..size.x).map(move |x| UVec2::new(x, y))) {
            planes.iter_mut().zip(colour(pixel).to_array()).for_each(|(plane, value)| plane.push(value));
        }
        Self { size, planes }
    }

    /// Gives the image this size, to be overwritten. It allocates only to grow.
    pub fn resize(&mut self, size: UVec2) {
        self.size = size;
        self.planes.iter_mut().for_each(|plane| plane.resize(pixel_count(size), 0.0));
    }

    /// The colour at a column and row.
    ///
    /// # Panics
    /// If the pixel is outside the image.
    pub fn pixel(&self, pixel: UVec2) -> Vec3 {
        assert!(pixel.cmplt(self.size).all(), "pixel {pixel} is outside an image of {}", self.size);
        let index = pixel.y as usize * self.size.x as usize + pixel.x as usize;
        Vec3::from_array(self.planes.each_ref().map(|plane| plane[index]))
    }

    /// The rows, to be overwritten, after giving the image this size.
    pub(crate) fn rows(
        &mut self,
        size: UVec2,
    ) -> impl IndexedParallelIterator<Item = (&mut [f32], &mut [f32], &mut [f32])> {
        self.size = size;
        let [red, green, blue] = &mut self.planes;
        (rows(red, size), rows(green, size), rows(blue, size)).into_par_iter()
    }
}

/// One traced frame. Every plane is laid out as those of [`Rgb`] are, and holds finite values.
///
/// A pixel's colour is `foreground + transmittance * surface`. Radiance is linear RGB after
/// exposure. A live frame has one path per pixel, through a random point of it, and the guides
/// describe that path's first surface. A converging frame holds means over its samples, with the
/// surface weighted by transmittance, and the first sample's object, depth and motion.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Frame {
    /// Width and height, in pixels.
    pub size: UVec2,
    /// Paths per pixel.
    pub samples: u32,
    /// A pixel's width at depth `z` is `footprint[0] + footprint[1] * z` metres.
    pub footprint: [f32; 2],
    /// Radiance that leaves the first surface, or the sky, towards the camera.
    pub surface: [Vec<f32>; 3],
    /// Radiance that smoke and fire add in front of the first surface.
    pub foreground: [Vec<f32>; 3],
    /// The share of the surface's radiance that passes through the foreground.
    pub transmittance: Vec<f32>,
    /// The surface's colour, diffuse and specular together, from 0 to 1. It is 1 for the sky.
    pub albedo: [Vec<f32>; 3],
    /// The shading normal in world space, on the camera's side. It is 0 for the sky.
    pub normal: [Vec<f32>; 3],
    /// How much the surface looks like a mirror or clear glass, from 0 (matte) to 1. A surface that
    /// deforms counts as 1, since its light does not move with it either.
    pub gloss: Vec<f32>,
    /// The surface's distance along the camera's axis, in metres. It is 0 for the sky.
    pub depth: Vec<f32>,
    /// A number that stays with an object from frame to frame, or [`NO_OBJECT`].
    pub object: Vec<u32>,
    /// Where the surface point was in the previous frame's image minus where it is now, in pixels,
    /// through camera motion, object motion and deformation. Exactly 0 where nothing moved.
    pub motion: [Vec<f32>; 2],
    /// The surface point's depth in the previous frame.
    pub previous_depth: Vec<f32>,
    /// 1 where the path or one of its shadow rays touched deforming geometry, and 0 elsewhere.
    pub deforming: Vec<f32>,
}

impl Frame {
    /// Overwrites `colour` with the raw picture, resizing it if need be.
    pub fn compose(&self, colour: &mut Rgb) {
        paint!(colour.rows(self.size), self.size, |span| self.behind_foreground(span, span.read3(&self.surface)));
    }

    /// What the camera sees of a surface with this radiance.
    #[inline(always)]
    pub(crate) fn behind_foreground<S: Simd>(&self, span: Span<S>, surface: Vw<S>) -> Vw<S> {
        surface.mul_add(span.read(&self.transmittance), span.read3(&self.foreground))
    }
}
