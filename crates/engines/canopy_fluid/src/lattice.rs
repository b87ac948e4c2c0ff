//! The layout that every field shares, and the loop that every pass uses.

use canopy_math::wide::*;
use glam::UVec3;
use rayon::prelude::*;

/// Fewer values than this are not worth another thread's time.
const TASK: usize = 12_000;

/// What a cell is, as its factor in the conductance of its faces.
pub mod kind {
    pub const SOLID: f32 = 0.0;
    pub const GAS: f32 = 1.0;
    /// Beyond an open face. The pressure is zero on that face, half a cell from the gas.
    pub const OUTSIDE: f32 = 2.0;
}

/// A box of cells with a border of one cell, stored by slice.
///
/// A pass runs straight through each slice, border and all, so it has no edge cases. A spare slice
/// at either end lets it read any cell's six neighbours.
#[derive(Clone, Copy, Debug)]
pub struct Lattice {
    /// Cells along each axis, without the border.
    pub size: UVec3,
    row: usize,
    slice: usize,
}

impl Lattice {
    pub fn new(size: UVec3) -> Self {
        let row = size.x as usize + 2;
        Self { size, row, slice: (row * (size.y as usize + 2)).next_multiple_of(LANES) }
    }

    /// The steps to the next cell along each axis.
    #[inline(always)]
    pub fn strides(&self) -> [usize; 3] {
        [1, self.row, self.slice]
    }

    pub fn len(&self) -> usize {
        self.slice * (self.size.z as usize + 4)
    }

    pub fn field(&self) -> Vec<f32> {
        vec![0.0; self.len()]
    }

    /// Where a cell inside the border lies.
    #[inline(always)]
    pub fn index(&self, cell: UVec3) -> usize {
        (cell.z as usize + 2) * self.slice + (cell.y as usize + 1) * self.row + cell.x as usize + 1
    }

    /// The kinds of the cells of an empty box, whose faces are `open` by axis, then low and high.
    pub fn kinds(&self, open: [[bool; 2]; 3]) -> Vec<f32> {
        let mut kinds = vec![kind::SOLID; self.len()];
        for place in canopy_math::grid::cells(self.size + 2) {
            let beyond = |axis: usize| [0, self.size[axis] + 1].into_iter().position(|end| end == place[axis]);
            let mut faces = (0..3).filter_map(|axis| Some(open[axis][beyond(axis)?])).peekable();
            kinds[self.index(place) - self.slice - self.row - 1] = match faces.peek() {
                None => kind::GAS,
                Some(_) => {
                    if faces.all(|open| open) {
                        kind::OUTSIDE
                    } else {
                        kind::SOLID
                    }
                }
            };
        }
        kinds
    }

    /// Gives `work` each slice's number and its part of each field, of `width` floats to a cell. The
    /// results are summed in order, so the sum does not depend on the threads. `cost` is how many values
    /// it works out for each cell.
    pub fn slices<const N: usize>(
        &self,
        fields: [&mut [f32]; N],
        width: usize,
        cost: usize,
        work: impl Fn(usize, [&mut [f32]; N]) -> [f32; 2] + Sync,
    ) -> [f32; 2] {
        let mut chunks = fields.map(|field| field.chunks_mut(self.slice * width).skip(1));
        let parts = |_| (chunks.each_mut().map(|chunks| chunks.next().unwrap_or_default()), [0.0; 2]);
        let mut slices: Vec<([&mut [f32]; N], [f32; 2])> = (0..self.size.z + 2).map(parts).collect();
        let fewest = TASK.div_ceil(self.slice * cost.max(1));
        slices.par_iter_mut().enumerate().with_min_len(fewest).for_each(|(z, (parts, sums))| {
            *sums = work(z, parts.each_mut().map(|part| &mut **part));
        });
        slices.iter().fold([0.0; 2], |[a, b], (_, sums)| [a + sums[0], b + sums[1]])
    }

    /// The groups of sixteen cells in a slice.
    #[inline(always)]
    pub fn groups<S: Simd>(self, simd: S, z: usize) -> impl Iterator<Item = Cells<S>> {
        (0..self.slice).step_by(LANES).map(move |offset| Cells { simd, lattice: self, z, offset })
    }
}

/// Sixteen cells that follow each other in a slice.
#[derive(Clone, Copy)]
pub struct Cells<S: Simd> {
    pub simd: S,
    lattice: Lattice,
    z: usize,
    /// Where they start in the slice.
    pub offset: usize,
}

/// A field at sixteen cells, and at their neighbours below and above along each axis.
#[derive(Clone, Copy)]
pub struct Star<S: Simd> {
    pub here: Fw<S>,
    pub below: Vw<S>,
    pub above: Vw<S>,
}

impl<S: Simd> Cells<S> {
    #[inline(always)]
    pub fn splat(self, value: f32) -> Fw<S> {
        splat(self.simd, value)
    }

    #[inline(always)]
    pub fn get(self, field: &[f32]) -> Fw<S> {
        load(self.simd, field, (self.z + 1) * self.lattice.slice + self.offset)
    }

    #[inline(always)]
    pub fn star(self, field: &[f32]) -> Star<S> {
        let Lattice { row, slice, .. } = self.lattice;
        let window = &field[self.z * slice + self.offset..][..2 * slice + LANES];
        let mut values = [self.splat(0.0); 7];
        for (value, start) in
            values.iter_mut().zip([slice, slice - 1, slice - row, 0, slice + 1, slice + row, 2 * slice])
        {
            // SAFETY: `1 <= row <= slice`, so no start is past `2 * slice`, and the window has sixteen
            // floats beyond that. One bounds check stands in for seven in every stencil.
            *value = Fw::from_slice(self.simd, unsafe { window.get_unchecked(start..start + LANES) });
        }
        let [here, a, b, c, d, e, f] = values;
        Star { here, below: Vw::new(a, b, c), above: Vw::new(d, e, f) }
    }

    /// Their middles in grid space, where the box runs from zero to its size.
    #[inline(always)]
    pub fn place(self) -> Vw<S> {
        let (along, row) = (lane_numbers(self.simd) + (self.offset as f32 + 0.5), self.lattice.row as f32);
        let y = (along * row.recip()).trunc();
        Vw::new(y.mul_add(-row, along - 1.0), y - 0.5, self.splat(self.z as f32 - 0.5))
    }
}

/// Overwrites fields with an expression of the [`Cells`] and of the fields' old values there. The
/// expression gives the new values, and two values to sum over the lattice.
macro_rules! pass {
    ($lattice:expr, [$($field:expr),*], |$cells:ident, $old:pat_param| $body:expr) => {{
        let lattice: $crate::lattice::Lattice = $lattice;
        let fields = [$(&mut $field[..]),*];
        let cost = fields.len();
        lattice.slices(fields, 1, cost, |z, mut parts| {
            canopy_math::dispatch!(simd => {
                let mut sums = [splat(simd, 0.0); 2];
                for $cells in lattice.groups(simd, z) {
                    let $old = $crate::lattice::read($cells, &parts);
                    let (new, [first, second]) = $body;
                    $crate::lattice::write($cells, &mut parts, new);
                    sums = [sums[0] + first, sums[1] + second];
                }
                [sums[0].reduce_sum(), sums[1].reduce_sum()]
            })
        })
    }};
}
pub(crate) use pass;

#[inline(always)]
pub fn read<S: Simd, const N: usize>(cells: Cells<S>, parts: &[&mut [f32]; N]) -> [Fw<S>; N] {
    let mut values = [cells.splat(0.0); N];
    for (value, part) in values.iter_mut().zip(parts) {
        *value = load(cells.simd, part, cells.offset);
    }
    values
}

#[inline(always)]
pub fn write<S: Simd, const N: usize>(cells: Cells<S>, parts: &mut [&mut [f32]; N], values: [Fw<S>; N]) {
    for (value, part) in values.into_iter().zip(parts) {
        store(value, part, cells.offset);
    }
}

/// The result of a pass that sums nothing.
#[inline(always)]
pub fn plain<S: Simd, const N: usize>(values: [Fw<S>; N]) -> ([Fw<S>; N], [Fw<S>; 2]) {
    (values, [splat(values[0].simd, 0.0); 2])
}
