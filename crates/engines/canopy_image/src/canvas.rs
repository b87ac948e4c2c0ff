//! The working image of every filter.

mod resample;

use canopy_math::wide::*;
use glam::UVec2;
use rayon::prelude::*;

pub(crate) use self::resample::Pyramid;
use crate::span::{Row, Span};

/// An image of `N` channels that can be read anywhere: outside it, its edge repeats.
///
/// Each row holds one line per channel, and each line has sixteen copies of its end pixel on either
/// side. A span that starts further out equals that margin, so holding its start is exact.
#[derive(Clone, Default)]
pub(crate) struct Canvas<const N: usize> {
    size: UVec2,
    /// Floats in a line, margins included.
    stride: usize,
    blocks: Vec<Line>,
}

impl<const N: usize> Canvas<N> {
    pub fn size(&self) -> UVec2 {
        self.size
    }

    fn resize(&mut self, size: UVec2) -> &mut [f32] {
        (self.size, self.stride) = (size, (size.x as usize).next_multiple_of(LANES) + 2 * LANES);
        self.blocks.resize(self.stride / LANES * N * size.y as usize, Line::default());
        bytemuck::cast_slice_mut(&mut self.blocks)
    }

    /// The rows, to be overwritten, after giving the canvas this size.
    pub fn rows(&mut self, size: UVec2) -> impl IndexedParallelIterator<Item = CanvasRow<'_, N>> {
        let (width, length) = (size.x as usize, self.resize(size).len() / size.y.max(1) as usize);
        let rows = bytemuck::cast_slice_mut(&mut self.blocks).par_chunks_mut(length.max(1));
        rows.map(move |lines| CanvasRow { lines, width })
    }

    /// One of the [`rows`](Self::rows).
    pub fn row(&mut self, size: UVec2, y: u32) -> CanvasRow<'_, N> {
        let values = self.resize(size);
        let length = values.len() / size.y as usize;
        CanvasRow { lines: &mut values[y as usize * length..][..length], width: size.x as usize }
    }

    /// The canvas, to be read.
    #[inline(always)]
    pub fn view(&self) -> View<'_, N> {
        View { values: self.values(), stride: self.stride, last_row: self.size.y as i32 - 1 }
    }

    /// Short for [`View::at`].
    #[inline(always)]
    pub fn at<S: Simd>(&self, span: Span<S>) -> Tap<'_, S, N> {
        self.view().at(span)
    }

    #[inline(always)]
    fn values(&self) -> &[f32] {
        bytemuck::cast_slice(&self.blocks)
    }
}

/// A [`Canvas`] that is being read. A kernel that holds one finds each row once, outside its loop.
#[derive(Clone, Copy)]
pub(crate) struct View<'a, const N: usize> {
    values: &'a [f32],
    stride: usize,
    last_row: i32,
}

impl<'a, const N: usize> View<'a, N> {
    /// The pixels at a span's position.
    ///
    /// # Panics
    /// If the canvas is empty.
    #[inline(always)]
    pub fn at<S: Simd>(self, span: Span<S>) -> Tap<'a, S, N> {
        self.tap(span, ((span.x + LANES as i32).max(0) as usize).min(self.stride - LANES))
    }

    /// [`at`](Self::at) a span of the image that is moved sideways by up to sixteen pixels. All such
    /// reads share their arithmetic.
    #[inline(always)]
    pub fn beside<S: Simd>(self, span: Span<S>, dx: i32) -> Tap<'a, S, N> {
        assert!(dx.unsigned_abs() as usize <= LANES && self.stride >= 3 * LANES);
        self.tap(span, (span.x as u32 as usize).min(self.stride - 3 * LANES) + (LANES as i32 + dx) as usize)
    }

    /// `column` must be at most `stride - LANES`.
    #[inline(always)]
    fn tap<S: Simd>(self, span: Span<S>, column: usize) -> Tap<'a, S, N> {
        let start = span.y.min(self.last_row).max(0) as usize * N * self.stride + column;
        assert!(self.last_row >= 0, "the canvas is empty");
        // SAFETY: `resize` made rows of `N * stride` floats. The row is held to the last of them, and both
        // callers hold the column to `stride - LANES`. These checks were a third of a filter's instructions.
        let values = unsafe { self.values.get_unchecked(start..start + (N - 1) * self.stride + LANES) };
        Tap { simd: span.simd, values, stride: self.stride }
    }

    /// Fetches the pixels this many rows below a span. Lines are too short for the processor to see them coming.
    #[inline(always)]
    pub fn expect<S: Simd>(self, span: Span<S>, rows: i32) {
        let first =
            self.values.as_ptr().wrapping_add((span.y + rows) as usize * N * self.stride + span.x as usize + LANES);
        for channel in 0..N {
            prefetch(first.wrapping_add(channel * self.stride));
        }
    }
}

/// Sixteen pixels of a [`Canvas`], whose channels are loaded on demand.
#[derive(Clone, Copy)]
pub(crate) struct Tap<'a, S: Simd, const N: usize> {
    simd: S,
    /// `(N - 1) * stride + LANES` floats, from the first channel's first pixel.
    values: &'a [f32],
    stride: usize,
}

impl<S: Simd, const N: usize> Tap<'_, S, N> {
    #[inline(always)]
    pub fn get(self, channel: usize) -> Fw<S> {
        assert!(channel < N);
        let start = channel * self.stride;
        // SAFETY: `start + LANES` is at most `(N - 1) * stride + LANES`, the slice's length. One
        // bounds check per tap stands in for one per channel in the innermost loops.
        Fw::from_slice(self.simd, unsafe { self.values.get_unchecked(start..start + LANES) })
    }

    /// Three channels, from this one on.
    #[inline(always)]
    pub fn vector(self, channel: usize) -> Vw<S> {
        Vw::new(self.get(channel), self.get(channel + 1), self.get(channel + 2))
    }
}

/// A row of a [`Canvas`] that is being written.
pub(crate) struct CanvasRow<'a, const N: usize> {
    lines: &'a mut [f32],
    width: usize,
}

impl<const N: usize> CanvasRow<'_, N> {
    #[inline(always)]
    fn stride(&self) -> usize {
        self.lines.len() / N
    }

    /// One channel of the span that starts at any column of the image.
    #[inline(always)]
    fn span(&mut self, x: usize, channel: usize) -> &mut [f32] {
        let stride = self.stride();
        assert!(channel < N && stride.checked_sub(2 * LANES).is_some_and(|last| x <= last));
        let start = channel * stride + LANES + x;
        // SAFETY: the span ends within line `channel`, of `N` lines. The check is the same for every channel.
        unsafe { self.lines.get_unchecked_mut(start..start + LANES) }
    }

    /// Moves the span that starts at any column of the image towards `value`, by `amount`.
    #[inline(always)]
    pub fn blend<S: Simd>(&mut self, x: usize, value: [Fw<S>; N], amount: Fw<S>) {
        for (channel, value) in value.into_iter().enumerate() {
            let span = self.span(x, channel);
            lerp(Fw::from_slice(amount.simd, span), value, amount).store_slice(span);
        }
    }

    /// Repeats the row's end pixels into its margins.
    #[inline(always)]
    pub fn fill_margins(&mut self) {
        let stride = self.stride();
        for line in self.lines.chunks_exact_mut(stride) {
            let (first, last) = ([line[LANES]; LANES], [line[LANES + self.width - 1]; LANES]);
            line[..LANES].copy_from_slice(&first);
            line[LANES + self.width..][..LANES].copy_from_slice(&last);
            line[stride - LANES..].copy_from_slice(&last);
        }
    }
}

impl<const N: usize> Row for CanvasRow<'_, N> {
    type Value<S: Simd> = [Fw<S>; N];

    #[inline(always)]
    fn put<S: Simd>(&mut self, x: usize, value: [Fw<S>; N]) {
        let row = self.lines.len();
        for (channel, value) in value.iter().enumerate() {
            let span = self.span(x, channel);
            prefetch(span.as_ptr().wrapping_add(row));
            value.store_slice(span);
        }
        if x + LANES >= self.width {
            self.fill_margins();
        }
    }
}

#[cfg(test)]
mod tests {
    use canopy_math::dispatch;
    use proptest::prelude::*;

    use super::*;
    use crate::span::paint;

    /// A canvas whose pixels hold their own column and row.
    fn coordinates(size: UVec2) -> Canvas<2> {
        let mut canvas = Canvas::default();
        paint!(canvas.rows(size), size, |span| [span.columns(), span.splat(span.y as f32)]);
        canvas
    }

    proptest! {
        #[test]
        fn edges_repeat_at_any_distance(width in 1..40i32, height in 1..9i32, x in -60..60i32, y in -20..20i32) {
            let size = UVec2::new(width as u32, height as u32);
            let canvas = coordinates(size);
            let (columns, row) = dispatch!(simd => {
                let tap = canvas.at(Span { simd, x, y, size });
                (tap.get(0).to_array(), tap.get(1)[0])
            });
            prop_assert_eq!(columns, std::array::from_fn(|lane| (x + lane as i32).clamp(0, width - 1) as f32));
            prop_assert_eq!(row, y.clamp(0, height - 1) as f32);
        }
    }

    #[test]
    fn resampling_keeps_a_ramp_in_place() {
        let size = UVec2::new(48, 20);
        let mut half = Canvas::default();
        half.halve(&coordinates(size));
        dispatch!(simd => {
            let span = Span { simd, x: 16, y: 9, size };
            let [x, y] = half.doubled(span);
            assert_eq!((x.to_array(), y[0]), (span.columns().to_array(), 9.0));
            let [x, y] = half.sample(span.splat(5.25), span.splat(3.5));
            assert_eq!((x[0], y[0]), (11.0, 7.5));
        });
    }
}
