//! The working image of every filter.

use canopy_math::wide::*;
use glam::UVec2;
use rayon::prelude::*;

use crate::span::{Row, Span, paint};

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
    ///
    /// # Panics
    /// If it is empty.
    #[inline(always)]
    pub fn view(&self) -> View<'_, N> {
        assert!(self.size.y > 0 && self.stride >= 3 * LANES, "the canvas is empty");
        View { values: self.values(), stride: self.stride, last_row: self.size.y as i32 - 1 }
    }

    /// Short for [`View::at`].
    #[inline(always)]
    pub fn at<S: Simd>(&self, span: Span<S>) -> Tap<'_, S, N> {
        self.view().at(span)
    }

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
    #[inline(always)]
    pub fn at<S: Simd>(self, span: Span<S>) -> Tap<'a, S, N> {
        self.tap(span, ((span.x + LANES as i32).max(0) as usize).min(self.stride - LANES))
    }

    /// [`at`](Self::at) a span of the image that is moved sideways by up to sixteen pixels. All such
    /// reads share their arithmetic.
    #[inline(always)]
    pub fn beside<S: Simd>(self, span: Span<S>, dx: i32) -> Tap<'a, S, N> {
        assert!(dx.unsigned_abs() as usize <= LANES);
        self.tap(span, (span.x as u32 as usize).min(self.stride - 3 * LANES) + (LANES as i32 + dx) as usize)
    }

    /// `column` must be at most `stride - LANES`.
    #[inline(always)]
    fn tap<S: Simd>(self, span: Span<S>, column: usize) -> Tap<'a, S, N> {
        let start = span.y.min(self.last_row).max(0) as usize * N * self.stride + column;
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

#[cfg(test)]
mod tests {
    use canopy_math::dispatch;
    use proptest::prelude::*;

    use super::*;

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
