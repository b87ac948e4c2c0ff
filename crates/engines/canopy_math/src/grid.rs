//! Values on the cells of a box.

use std::ops::{Add, Mul};

use glam::{UVec3, Vec3};

use crate::wide::*;

/// One value per cell, x fastest, then y, then z, with no padding.
///
/// In grid space a cell is one unit wide and the box starts at zero, so the first cell's value
/// lies at (0.5, 0.5, 0.5).
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Grid<T> {
    /// Cells along each axis.
    pub size: UVec3,
    /// The values.
    pub values: Vec<T>,
}

impl<T: Copy> Grid<T> {
    /// A grid with the same value everywhere.
    pub fn filled(size: UVec3, value: T) -> Self {
        Self { size, values: vec![value; size.element_product() as usize] }
    }

    /// A grid with `value(cell)` in each cell.
    pub fn from_fn(size: UVec3, value: impl FnMut(UVec3) -> T) -> Self {
        Self { size, values: cells(size).map(value).collect() }
    }

    /// Where a cell's value lies in [`values`](Self::values).
    #[inline(always)]
    pub fn index(&self, cell: UVec3) -> usize {
        ((cell.z * self.size.y + cell.y) * self.size.x + cell.x) as usize
    }

    /// A cell's value.
    #[inline(always)]
    pub fn get(&self, cell: UVec3) -> T {
        self.values[self.index(cell)]
    }

    /// The trilinear blend at a point of grid space. Beyond the outer cells it is constant.
    #[inline]
    pub fn sample(&self, point: Vec3) -> T
    where
        T: Add<Output = T> + Mul<f32, Output = T>,
    {
        let last = self.size - 1;
        let point = (point - 0.5).max(Vec3::ZERO).min(last.as_vec3());
        let low = point.as_uvec3();
        let (high, t) = ((low + 1).min(last), point - low.as_vec3());
        let mix = |a: T, b: T, t: f32| a * (1.0 - t) + b * t;
        let row = |y, z| mix(self.get(UVec3::new(low.x, y, z)), self.get(UVec3::new(high.x, y, z)), t.x);
        let slice = |z| mix(row(low.y, z), row(high.y, z), t.y);
        mix(slice(low.z), slice(high.z), t.z)
    }
}

impl Grid<f32> {
    /// [`sample`](Self::sample) at sixteen points.
    #[inline(always)]
    pub fn sample_wide<S: Simd>(&self, point: Vw<S>) -> Fw<S> {
        let Stencil { first, step, t } = Stencil::new(self.size, point);
        let mut rows = [t.x; 4];
        for (row, start) in rows.iter_mut().zip([first, first + step[1], first + step[2], first + step[1] + step[2]]) {
            *row = gather_between(&self.values, start, start + step[0], t.x);
        }
        lerp(lerp(rows[0], rows[1], t.y), lerp(rows[2], rows[3], t.y), t.z)
    }
}

/// The eight cells around each of sixteen points, and the weights that blend them.
#[derive(Clone, Copy)]
pub struct Stencil<S: Simd> {
    /// The index of the lowest cell.
    pub first: Uw<S>,
    /// What to add to an index to reach the next cell along each axis; 0 on an axis with one cell.
    pub step: [u32; 3],
    /// The weight of the higher cell along each axis.
    pub t: Vw<S>,
}

impl<S: Simd> Stencil<S> {
    /// The stencils at points of grid space, in a grid of `size` cells.
    #[inline(always)]
    pub fn new(size: UVec3, point: Vw<S>) -> Self {
        let simd = point.x.simd;
        let point = (point - 0.5).max(Vw::zero(simd)).min(Vw::splat(simd, (size - 1).as_vec3()));
        let low = Vw::new(point.x.trunc(), point.y.trunc(), point.z.trunc())
            .min(Vw::splat(simd, size.saturating_sub(UVec3::splat(2)).as_vec3()));
        let strides = UVec3::new(1, size.x, size.x * size.y);
        let in_slice = low.y.mul_add(size.x as f32, low.x).to_int::<Iw<S>>();
        Self {
            first: (low.z.to_int::<Iw<S>>() * strides.z as i32 + in_slice).bitcast(),
            step: (strides * (size - 1).min(UVec3::ONE)).to_array(),
            t: point - low,
        }
    }

    /// The blends of a grid of records, by field. A record follows each `first` one, even on an axis
    /// with one cell. A stencil that would reach past the end reads the last that does not.
    ///
    /// # Panics
    /// If no stencil fits.
    #[inline(always)]
    pub fn blend(&self, records: &[[f32; 8]]) -> [Fw<S>; 8] {
        let mut rows = [Record::splat(self.first.simd, 0.0); LANES];
        self.blend_rows(records, &mut rows);
        columns(rows)
    }

    /// [`blend`](Self::blend), by lane.
    #[inline(always)]
    pub fn blend_rows(&self, records: &[[f32; 8]], rows: &mut [Record<S>; LANES]) {
        let (simd, [_, y, z]) = (self.first.simd, self.step.map(|step| step as usize));
        let last = records.len().checked_sub(y + z + 2).expect("a stencil fits the grid");
        for (lane, row) in rows.iter_mut().enumerate() {
            let (first, mut pairs) = ((self.first[lane] as usize).min(last), [self.t.x; 4]);
            for (pair, start) in pairs.iter_mut().zip([first, first + y, first + z, first + y + z]) {
                // SAFETY: `first` was held to `last`, so `start + 2` is at most the length. One minimum
                // stands in for four branches in the innermost loop of advection and of a march.
                *pair = Fw::load_array_ref(simd, unsafe { &*records.as_ptr().add(start).cast::<[f32; LANES]>() });
            }
            let (ty, tz) = (splat(simd, self.t.y[lane]), splat(simd, self.t.z[lane]));
            let (low, high) = lerp(lerp(pairs[0], pairs[1], ty), lerp(pairs[2], pairs[3], ty), tz).split();
            *row = (high - low).mul_add(self.t.x[lane], low);
        }
    }
}

/// Every cell of a grid of this size, in storage order.
pub fn cells(size: UVec3) -> impl Iterator<Item = UVec3> {
    (0..size.z).flat_map(move |z| (0..size.y).flat_map(move |y| (0..size.x).map(move |x| UVec3::new(x, y, z))))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::dispatch;

    proptest! {
        #[test]
        fn sampling_reproduces_a_linear_field(size in [1u32..6, 1..6, 1..6], point in [-2.0f32..8.0, -2.0..8.0, -2.0..8.0]) {
            let (size, point) = (UVec3::from(size), Vec3::from(point));
            let field = |at: Vec3| at.dot(Vec3::new(1.0, -2.0, 3.0));
            let grid = Grid::from_fn(size, |cell| field(cell.as_vec3() + 0.5));
            let expected = field(point.clamp(Vec3::splat(0.5), size.as_vec3() - 0.5));
            prop_assert!((grid.sample(point) - expected).abs() < 1e-4);
            let wide = dispatch!(simd => grid.sample_wide(Vw::splat(simd, point))[3]);
            prop_assert!((wide - expected).abs() < 1e-4);
        }
    }
}
