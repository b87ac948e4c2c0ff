//! A few rows of a frame, in the form that history reads them.
//!
//! Each thread prepares rows just ahead of the one that it blends, so they never leave its cache.

use std::cell::RefCell;

use canopy_math::wide::*;

use super::{albedo, pixel::Surface};
use crate::{
    Frame,
    canvas::{Canvas, Tap},
    span::{Span, put, tamed},
};

/// How far from its pixel history looks.
pub const REACH: i32 = 3;
const ROWS: u32 = 8;
/// The channels of a surface are followed by the light that falls on it.
pub const LIGHT: usize = 3;
const CHANNELS: usize = LIGHT + 3;

/// The rows within [`REACH`] of one row.
#[derive(Default)]
pub struct Window(Canvas<CHANNELS>);

impl Window {
    /// Lends the calling thread's window. `work` must not wait for other tasks.
    pub fn with<R>(work: impl FnOnce(&mut Self) -> R) -> R {
        thread_local!(static WINDOW: RefCell<Window> = RefCell::default());
        WINDOW.with_borrow_mut(work)
    }

    /// Moves to the row that starts with `start`. If it `follows` the last one, only one row is new.
    #[inline(always)]
    pub fn show<S: Simd>(&mut self, frame: &Frame, start: Span<S>, follows: bool) {
        for dy in if follows { REACH } else { -REACH }..REACH + 1 {
            let start = start.moved(0, dy);
            let mut row = self.0.row(frame.size.with_y(ROWS), start.y as u32 % ROWS);
            for span in (Span { y: start.y.max(0).min(frame.size.y as i32 - 1), ..start }).along() {
                put(span, &mut row, describe(span, frame));
            }
        }
    }

    /// Fetches a span of what the next [`show`](Self::show) reads, while there is arithmetic to hide the wait.
    #[inline(always)]
    pub fn expect<S: Simd>(span: Span<S>, frame: &Frame) {
        for planes in [&frame.normal, &frame.surface, &frame.albedo] {
            planes.iter().for_each(|plane| span.expect(plane, REACH + 2));
        }
        span.expect(&frame.object, REACH + 2);
        span.expect(&frame.depth, REACH + 4);
    }

    /// The pixels at an offset from a span of the row that is shown.
    #[inline(always)]
    pub fn at<S: Simd>(&self, span: Span<S>, dx: i32, dy: i32) -> Tap<'_, S, CHANNELS> {
        self.0.beside(Span { y: (span.y + dy) & (ROWS as i32 - 1), ..span }, dx)
    }
}

#[inline(always)]
fn describe<S: Simd>(span: Span<S>, frame: &Frame) -> [Fw<S>; CHANNELS] {
    let (normal, depth) = (span.read3(&frame.normal), span.read(&frame.depth));
    let mut slope = span.splat(0.0);
    for (dx, dy) in [(2, 0), (0, 2)] {
        // The gentler side is the surface's own slope, even at its edge.
        let sides = (span.moved(dx, dy).read(&frame.depth) - depth, span.moved(-dx, -dy).read(&frame.depth) - depth);
        slope = slope.max(sides.0.abs().min(sides.1.abs()));
    }
    let footprint = depth.abs().mul_add(frame.footprint[1], frame.footprint[0]);
    let tolerance = footprint.mul_add(4.0, (slope * 2.0).min(footprint * 100.0));
    let (object, light) =
        (span.read(bytemuck::cast_slice(&frame.object)), tamed(span.read3(&frame.surface)) / albedo(span, frame));
    let [normal, depth, object] = Surface::pack(normal, depth, object, tolerance);
    [normal, depth, object, light.x, light.y, light.z]
}
