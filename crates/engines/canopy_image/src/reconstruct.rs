//! From one path per pixel to a clean picture.
//!
//! Only the first surface is filtered, with its albedo divided out. The foreground is always the
//! current frame's, so smoke and fire never smear.

mod denoise;
mod history;
mod pixel;
#[cfg(test)]
mod tests;
mod window;

use canopy_math::wide::*;
use glam::Vec3;
use rayon::prelude::*;

use self::pixel::{Lights, Past, Surfaces};
pub use self::{
    denoise::Denoise,
    history::{History, Reuse},
};
use crate::{
    Frame, Rgb,
    canvas::Canvas,
    span::{Span, paint},
};

/// Dividing by a darker albedo than this would turn a faint reflection into a firefly.
const DARKEST: f32 = 0.03;

/// What reconstruction keeps from frame to frame. It allocates only to grow.
#[derive(Default)]
pub struct Reconstruction {
    /// This frame's and the last one's.
    surfaces: [Surfaces; 2],
    /// The light on the surface over time: now, and a frame ago.
    past: [Lights; 2],
    /// Light and its variance, in and out of each round of the filter.
    rounds: [Lights; 2],
    /// Filtered surface radiance, and the same over time: now, and a frame ago.
    filtered: Canvas<3>,
    settled: [Canvas<3>; 2],
    /// Whether `past[0]` and `settled[0]` hold the frame before the next.
    has_past: bool,
    has_settled: bool,
}

impl Reconstruction {
    /// Drops the history, as after a cut.
    pub fn forget(&mut self) {
        (self.has_past, self.has_settled) = (false, false);
    }

    /// Takes in a frame, and blends it with the history if that is enabled.
    pub fn accumulate(&mut self, frame: &Frame, history: &History) -> Reuse {
        if !history.enabled || self.past[0].size() != frame.size {
            self.forget();
        }
        self.surfaces.swap(0, 1);
        self.past.swap(0, 1);
        let reuse = self.blend(frame, history);
        self.has_past = history.enabled;
        reuse
    }

    /// Overwrites `colour` with the frame that was last taken in, filtered if `denoise` is given.
    pub fn develop(&mut self, frame: &Frame, denoise: Option<&Denoise>, colour: &mut Rgb) {
        if let Some(denoise) = denoise {
            return self.denoise(frame, denoise, colour);
        }
        self.has_settled = false;
        paint!(colour.rows(frame.size), frame.size, |span| {
            let past = Past::unpack(self.past[0].at(span));
            let surface =
                Vw::select(past.age.simd_gt(1.0), past.light * albedo(span, frame), span.read3(&frame.surface));
            frame.behind_foreground(span, surface)
        });
    }

    /// Overwrites `colour` with the history's state: charcoal for ineligible, amber for fresh or
    /// rejected, and teal for accepted, brighter with age.
    pub fn diagram(&self, history: &History, colour: &mut Rgb) {
        let size = self.past[0].size();
        paint!(colour.rows(size), size, |span| {
            let age = Past::unpack(self.past[0].at(span)).age;
            let teal =
                Vw::splat(span.simd, Vec3::new(0.02, 0.62, 0.55)) * (age / history.max_age as f32).mul_add(0.9, 0.1);
            let eligible = Vw::select(age.simd_gt(1.0), teal, Vw::splat(span.simd, Vec3::new(0.9, 0.42, 0.02)));
            Vw::select(age.simd_gt(0.0), eligible, Vw::splat(span.simd, Vec3::splat(0.025)))
        });
    }
}

#[inline(always)]
fn albedo<S: Simd>(span: Span<S>, frame: &Frame) -> Vw<S> {
    let albedo = span.read3(&frame.albedo);
    // A black surface shows only its own emission, which needs no dividing.
    Vw::select(
        albedo.max_element().simd_gt(0.0),
        albedo.max(Vw::uniform(span.splat(DARKEST))),
        Vw::uniform(span.splat(1.0)),
    )
}
