//! From radiance to the bytes on the screen: grading, tone mapping, then looks.

mod grading;
mod lut;
mod oil;
mod tone;
mod vintage;

use canopy_math::wide::*;
pub use grading::{Grading, Sections};
pub use lut::Lut;
pub use oil::Oil;
use rayon::prelude::*;
pub use tone::{ToneCurve, ToneMap};
pub use vintage::Vintage;

use crate::{
    Rgb,
    canvas::Canvas,
    span::{paint, pixel_count},
};

/// A picture on its way to the screen. Keep it from frame to frame, and it does not allocate.
#[derive(Default)]
pub struct Easel {
    /// sRGB, from 0 to 1.
    picture: Canvas<3>,
    spare: Canvas<3>,
    oil: oil::Buffers,
    vintage: vintage::Buffers,
}

impl Easel {
    /// Starts from this radiance.
    pub fn tone_map(&mut self, colour: &Rgb, tone: &ToneMap) {
        let size = colour.size;
        paint!(self.picture.rows(size), size, |span| encode_srgb(tone.apply(span.read3(&colour.planes))));
    }

    /// Repaints the picture in oils, if that look is enabled.
    pub fn oil(&mut self, look: &Oil) {
        if look.enabled && !self.is_empty() {
            look.paint(&self.picture, &mut self.oil, &mut self.spare);
            std::mem::swap(&mut self.picture, &mut self.spare);
        }
    }

    /// Shows the picture as an old monitor would, if that look is enabled.
    pub fn vintage(&mut self, look: &Vintage) {
        if look.enabled && !self.is_empty() {
            look.apply(&self.picture, &mut self.vintage, &mut self.spare);
            std::mem::swap(&mut self.picture, &mut self.spare);
        }
    }

    /// Overwrites `rgba` with the picture: sRGB and an opaque alpha, in rows from the top.
    pub fn write(&self, rgba: &mut Vec<u8>) {
        let size = self.picture.size();
        rgba.resize(4 * pixel_count(size), 0);
        let rows = bytemuck::cast_slice_mut::<u8, [u8; 4]>(rgba).par_chunks_mut(size.x.max(1) as usize);
        paint!(rows, size, |span| pack(self.picture.at(span).vector(0)));
    }

    fn is_empty(&self) -> bool {
        pixel_count(self.picture.size()) == 0
    }
}

/// The sRGB transfer function, within 0.005 of an 8-bit step.
#[inline(always)]
fn encode_srgb<S: Simd>(colour: Vw<S>) -> [Fw<S>; 3] {
    let mut channels = colour.to_array();
    for channel in &mut channels {
        let linear = saturate(*channel);
        let fit = [-0.061_697_8, 0.165_325_3, 1.244_021_3, -0.558_998_9, 0.275_304_8, -0.063_965_7];
        *channel = linear.simd_le(0.003_130_8).select(linear * 12.92, polynomial(linear.sqrt().sqrt(), fit));
    }
    channels
}

#[inline(always)]
fn pack<S: Simd>(colour: Vw<S>) -> [[u8; 4]; LANES] {
    let mut packed = Iw::splat(colour.x.simd, 255);
    for channel in [colour.z, colour.y, colour.x] {
        packed = (packed << 8) | saturate(channel).mul_add(255.0, 0.5).to_int::<Iw<S>>();
    }
    packed.to_array().map(i32::to_le_bytes)
}
