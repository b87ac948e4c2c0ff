//! Running a kernel over an image, sixteen pixels of a row at a time.

use canopy_math::wide::*;
use glam::UVec2;
use rayon::prelude::*;

/// Sixteen pixels of one row. At the end of a row some lie outside the image.
#[derive(Clone, Copy)]
pub(crate) struct Span<S: Simd> {
    pub simd: S,
    pub x: i32,
    pub y: i32,
    pub size: UVec2,
}

impl<S: Simd> Span<S> {
    #[inline(always)]
    pub fn splat(self, value: f32) -> Fw<S> {
        splat(self.simd, value)
    }

    #[inline(always)]
    pub fn moved(self, dx: i32, dy: i32) -> Self {
        Self { x: self.x + dx, y: self.y + dy, ..self }
    }

    /// This span, and those to its right.
    #[inline(always)]
    pub fn along(self) -> impl Iterator<Item = Self> {
        let count = (self.size.x as i32 - self.x + LANES as i32 - 1) / LANES as i32;
        (0..count).map(move |index| self.moved(index * LANES as i32, 0))
    }

    /// Each pixel's column.
    #[inline(always)]
    pub fn columns(self) -> Fw<S> {
        lane_numbers(self.simd) + self.x as f32
    }

    /// The pixels whose column is in the image.
    #[inline(always)]
    pub fn within_width(self) -> Mw<S> {
        let columns = self.columns();
        columns.simd_ge(0.0) & columns.simd_lt(self.size.x as f32)
    }

    /// These pixels of an unpadded plane. Outside the image, its edge repeats.
    #[inline(always)]
    pub fn read(self, plane: &[f32]) -> Fw<S> {
        let width = self.size.x as usize;
        let row = self.y.max(0).min(self.size.y as i32 - 1) as u32 * self.size.x;
        if self.x >= 0 && self.x as usize + LANES <= width {
            let start = (row + self.x as u32) as usize;
            prefetch(plane.as_ptr().wrapping_add(start + width));
            load(self.simd, plane, start)
        } else {
            Fw::load_array(self.simd, read_past_edge(&plane[row as usize..][..width], self.x))
        }
    }

    /// Fetches the pixels of an unpadded plane this many rows below.
    #[inline(always)]
    pub fn expect<T>(self, plane: &[T], rows: i32) {
        prefetch(plane.as_ptr().wrapping_add((self.y + rows) as usize * self.size.x as usize + self.x as usize));
    }

    /// [`read`](Self::read) on three planes.
    #[inline(always)]
    pub fn read3(self, planes: &[Vec<f32>; 3]) -> Vw<S> {
        Vw::new(self.read(&planes[0]), self.read(&planes[1]), self.read(&planes[2]))
    }
}

#[cold]
fn read_past_edge(row: &[f32], x: i32) -> [f32; LANES] {
    std::array::from_fn(|lane| row[((x + lane as i32).max(0) as usize).min(row.len() - 1)])
}

/// Repeats a block for the offset of each of a pixel's eight neighbours. Unlike a loop, it lets the
/// compiler find each row once.
macro_rules! around {
    (|$dx:ident, $dy:ident| $body:block) => {
        $crate::span::around!(@ $dx, $dy, $body; (-1, -1), (0, -1), (1, -1), (-1, 0), (1, 0), (-1, 1), (0, 1), (1, 1))
    };
    (@ $dx:ident, $dy:ident, $body:block; $($offset:expr),*) => {$({
        let ($dx, $dy): (i32, i32) = $offset;
        $body
    })*};
}
pub(crate) use around;

/// A positive number to a power.
#[inline(always)]
pub(crate) fn power<S: Simd>(base: Fw<S>, exponent: Fw<S>) -> Fw<S> {
    masked(base.simd_gt(0.0), exp2(log2(base) * exponent))
}

/// Radiance that is safe to square and sum: not negative, not NaN, and not enormous.
#[inline(always)]
pub(crate) fn tamed<S: Simd>(colour: Vw<S>) -> Vw<S> {
    let [r, g, b] = colour.to_array();
    Vw::new(
        masked(r.simd_gt(0.0), r.min(1e12)),
        masked(g.simd_gt(0.0), g.min(1e12)),
        masked(b.simd_gt(0.0), b.min(1e12)),
    )
}

/// One row of whatever a kernel writes to.
pub(crate) trait Row {
    /// What the kernel returns for a span.
    type Value<S: Simd>;

    /// Stores the span that starts at column `x`. Spans come from left to right.
    fn put<S: Simd>(&mut self, x: usize, value: Self::Value<S>);
}

/// A row of an unpadded plane, or of packed pixels.
impl<T: bytemuck::Pod> Row for &mut [T] {
    type Value<S: Simd> = [T; LANES];

    #[inline(always)]
    fn put<S: Simd>(&mut self, x: usize, value: [T; LANES]) {
        match self[x..].first_chunk_mut() {
            Some(whole) => *whole = value,
            None => self[x..].iter_mut().zip(value).for_each(|(target, value)| *target = value),
        }
    }
}

impl Row for (&mut [f32], &mut [f32], &mut [f32]) {
    type Value<S: Simd> = Vw<S>;

    #[inline(always)]
    fn put<S: Simd>(&mut self, x: usize, colour: Vw<S>) {
        self.0.put::<S>(x, colour.x.to_array());
        self.1.put::<S>(x, colour.y.to_array());
        self.2.put::<S>(x, colour.z.to_array());
    }
}

impl<A: Row, B: Row> Row for (A, B) {
    type Value<S: Simd> = (A::Value<S>, B::Value<S>);

    #[inline(always)]
    fn put<S: Simd>(&mut self, x: usize, value: Self::Value<S>) {
        self.0.put::<S>(x, value.0);
        self.1.put::<S>(x, value.1);
    }
}

/// The rows of an unpadded plane, after giving it this size.
pub(crate) fn rows<T: Send + Clone + Default>(
    plane: &mut Vec<T>,
    size: UVec2,
) -> impl IndexedParallelIterator<Item = &mut [T]> {
    plane.resize(pixel_count(size), T::default());
    plane.par_chunks_mut(size.x.max(1) as usize)
}

pub(crate) fn pixel_count(size: UVec2) -> usize {
    size.x as usize * size.y as usize
}

/// Fills parallel [`Row`]s with an expression of the [`Span`], under the best instruction set.
macro_rules! paint {
    ($rows:expr, $size:expr, |$span:ident| $value:expr) => {{
        let size: glam::UVec2 = $size;
        $rows.enumerate().with_min_len(4).for_each(|(y, mut row)| {
            canopy_math::dispatch!(simd => {
                for $span in ($crate::span::Span { simd, x: 0, y: y as i32, size }).along() {
                    $crate::span::put($span, &mut row, $value);
                }
            })
        })
    }};
}
pub(crate) use paint;

/// [`Row::put`], with the instruction set inferred from the span.
#[inline(always)]
pub(crate) fn put<S: Simd, R: Row>(span: Span<S>, row: &mut R, value: R::Value<S>) {
    row.put::<S>(span.x as usize, value);
}
