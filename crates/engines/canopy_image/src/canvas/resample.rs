//! Reading a canvas between its pixels, and at other sizes.

use canopy_math::wide::*;
use rayon::prelude::*;

use super::Canvas;
use crate::span::{Span, paint};

impl<const N: usize> Canvas<N> {
    /// Every channel at any sixteen points, interpolated. Pixel centres are at whole numbers.
    #[inline(always)]
    pub fn sample<S: Simd>(&self, x: Fw<S>, y: Fw<S>) -> [Fw<S>; N] {
        let last = self.size.as_vec2() - 1.0;
        let (x, y) = (x.max(0.0).min(last.x), y.max(0.0).min(last.y));
        let (left, top) = (x.floor(), y.floor());
        let (column, pitch) = (left.to_int::<Uw<S>>() + LANES as u32, (N * self.stride) as u32);
        let (upper, lower) = (top.to_int::<Uw<S>>() * pitch + column, y.ceil().to_int::<Uw<S>>() * pitch + column);
        let mut channels = [x; N];
        for (index, channel) in channels.iter_mut().enumerate() {
            let values = &self.values()[index * self.stride..];
            let above = gather_between(values, upper, upper + 1, x - left);
            let below = gather_between(values, lower, lower + 1, x - left);
            *channel = lerp(above, below, y - top);
        }
        channels
    }

    /// Becomes `source` at half its size, through the filter [1 3 3 1].
    pub fn halve(&mut self, source: &Self) {
        let size = (source.size + 1) / 2;
        paint!(self.rows(size), size, |span| source.halved(span));
    }

    #[inline(always)]
    fn halved<S: Simd>(&self, span: Span<S>) -> [Fw<S>; N] {
        let corner = Span { x: 2 * span.x, y: 2 * span.y, ..span };
        let zero = span.splat(0.0);
        let mut columns = [[zero; 4]; N];
        for (dy, weight) in [(-1, 1.0 / 64.0), (0, 3.0 / 64.0), (1, 3.0 / 64.0), (2, 1.0 / 64.0)] {
            for (part, dx) in [-1, LANES as i32 - 1, 1, LANES as i32 + 1].into_iter().enumerate() {
                let tap = self.at(corner.moved(dx, dy));
                for (channel, sums) in columns.iter_mut().enumerate() {
                    sums[part] = tap.get(channel).mul_add(weight, sums[part]);
                }
            }
        }
        let mut channels = [zero; N];
        for (channel, [a, b, c, d]) in channels.iter_mut().zip(columns) {
            let ((outer_left, left), (right, outer_right)) = (a.deinterleave(b), c.deinterleave(d));
            *channel = (left + right).mul_add(3.0, outer_left + outer_right);
        }
        channels
    }

    /// A span of the canvas as it would be at twice its size, interpolated. Its column must be even.
    #[inline(always)]
    pub fn doubled<S: Simd>(&self, span: Span<S>) -> [Fw<S>; N] {
        let near = Span { x: span.x / 2, y: span.y / 2, ..span };
        let far = near.moved(0, 2 * (span.y % 2) - 1);
        let quarter = span.splat(0.25);
        let mut columns = [[quarter; 3]; N];
        for dx in 0..3 {
            let (near, far) = (self.at(near.moved(dx - 1, 0)), self.at(far.moved(dx - 1, 0)));
            for (channel, column) in columns.iter_mut().enumerate() {
                column[dx as usize] = lerp(near.get(channel), far.get(channel), quarter);
            }
        }
        let mut channels = [quarter; N];
        for (channel, [left, middle, right]) in channels.iter_mut().zip(columns) {
            *channel = lerp(middle, left, quarter).zip_low(lerp(middle, right, quarter));
        }
        channels
    }
}

/// An image at half its size, at a quarter, and so on.
#[derive(Default)]
pub(crate) struct Pyramid<const N: usize> {
    levels: Vec<Canvas<N>>,
}

impl<const N: usize> Pyramid<N> {
    /// Halves `base` this many times, and returns the smaller images from the largest on.
    pub fn build(&mut self, base: &Canvas<N>, halvings: usize) -> &[Canvas<N>] {
        self.levels.resize_with(halvings, Canvas::default);
        let mut source = base;
        for level in &mut self.levels {
            level.halve(source);
            source = level;
        }
        &self.levels
    }
}
