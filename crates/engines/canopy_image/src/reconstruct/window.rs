//! A few rows of a frame, in the form that history reads them.
//!
//! Each thread prepares rows just ahead of the one that it blends, so they never leave its cache.

use std::cell::RefCell;

use canopy_math::{dispatch, wide::*};

use super::{albedo, pixel::Surface};
use crate::{
    Frame,
    canvas::{Canvas, Tap, View},
    span::{Span, put, tamed},
};

/// How far from its pixel history looks.
pub const REACH: i32 = 3;
const ROWS: u32 = 8;
/// The channels of a surface are followed by the light that falls on it.
pub const LIGHT: usize = 3;
/// Then comes the light that makes the surface white, squared.
pub const WHITE: usize = LIGHT + 3;
const CHANNELS: usize = WHITE + 1;

/// The rows within [`REACH`] of one row.
#[derive(Clone, Copy)]
pub struct Window<'a>(View<'a, CHANNELS>);

impl Window<'_> {
    /// Lends the window around row `y`, in the calling thread's memory. `pass` is a number that no other
    /// frame has had. `work` must not wait for other tasks.
    pub fn around<R>(frame: &Frame, pass: u64, y: i32, work: impl FnOnce(Window) -> R) -> R {
        thread_local!(static HELD: RefCell<(Canvas<CHANNELS>, Option<(u64, i32)>)> = RefCell::default());
        HELD.with_borrow_mut(|(canvas, shown)| {
            let (follows, size) = (shown.replace((pass, y)) == Some((pass, y - 1)), frame.size);
            for y in if follows { y + REACH } else { y - REACH }..=y + REACH {
                let (mut row, y) = (canvas.row(size.with_y(ROWS), y as u32 % ROWS), y.max(0).min(size.y as i32 - 1));
                dispatch!(simd => for span in (Span { simd, x: 0, y, size }).along() {
                    put(span, &mut row, describe(span, frame));
                });
            }
            work(Window(canvas.view()))
        })
    }

    /// Fetches a span of what the next row's window reads, while there is arithmetic to hide the wait.
    #[inline(always)]
    pub fn expect<S: Simd>(span: Span<S>, frame: &Frame) {
        for planes in [&frame.normal, &frame.surface, &frame.albedo] {
            planes.iter().for_each(|plane| span.expect(plane, REACH + 2));
        }
        span.expect(&frame.object, REACH + 2);
        span.expect(&frame.depth, REACH + 4);
    }

    /// The pixels at an offset from a span of its row.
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
    let (object, albedo) = (span.read(bytemuck::cast_slice(&frame.object)), albedo(span, frame));
    let (light, brightness) = (tamed(span.read3(&frame.surface)) / albedo, albedo.luminance());
    let [normal, depth, object] = Surface::pack(normal, depth, object, tolerance);
    [normal, depth, object, light.x, light.y, light.z, rough_reciprocal(brightness * brightness)]
}
