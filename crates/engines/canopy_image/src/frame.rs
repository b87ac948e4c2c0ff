//! What the tracer hands to reconstruction.

use glam::UVec2;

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
    /// How much the surface looks like a mirror or clear glass, from 0 (matte) to 1.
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
