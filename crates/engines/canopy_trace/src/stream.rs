//! Queues of rays, stored by field.

use bytemuck::{cast_slice, cast_slice_mut};
use canopy_math::wide::*;

/// Records of `FIELDS` floats, one plane per field. Integers travel as their bits.
#[derive(Default)]
pub struct Stream<const FIELDS: usize> {
    lines: Vec<Line>,
    stride: usize,
    len: usize,
}

impl<const FIELDS: usize> Stream<FIELDS> {
    /// Empties the stream, and makes room for `capacity` records.
    pub fn reset(&mut self, capacity: usize) {
        // An odd number of cache lines keeps the planes out of each other's cache sets.
        self.stride = self.stride.max(((capacity + LANES).div_ceil(LANES) | 1) * LANES);
        self.lines.resize(FIELDS * self.stride / LANES, Line::default());
        self.len = 0;
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// Where each group of sixteen records starts.
    pub fn groups(&self) -> impl Iterator<Item = usize> + use<FIELDS> {
        (0..self.len).step_by(LANES)
    }

    /// Appends the lanes that are set in `mask`.
    #[inline(always)]
    pub fn push<S: Simd>(&mut self, mask: Mw<S>, fields: [Fw<S>; FIELDS]) {
        if mask.all_true() {
            for (field, values) in fields.iter().enumerate() {
                store(*values, cast_slice_mut(&mut self.lines), field * self.stride + self.len);
            }
        } else {
            for (field, values) in fields.iter().enumerate() {
                store_set(values.to_bits(), mask, cast_slice_mut(&mut self.lines), field * self.stride + self.len);
            }
        }
        self.len += mask.to_bitmask().count_ones() as usize;
    }

    /// Appends one record, of which these are the first fields.
    pub fn push_one(&mut self, fields: &[f32]) {
        cast_slice_mut::<_, f32>(&mut self.lines)[self.len..]
            .iter_mut()
            .step_by(self.stride)
            .zip(fields)
            .for_each(|(value, field)| *value = *field);
        self.len += 1;
    }

    /// The first `N` fields of the sixteen records at `start`, and which of those records exist.
    #[inline(always)]
    pub fn get<S: Simd, const N: usize>(&self, simd: S, start: usize) -> ([Fw<S>; N], Mw<S>) {
        let mut fields = [splat(simd, 0.0); N];
        for (field, values) in fields.iter_mut().enumerate() {
            *values = load(simd, cast_slice(&self.lines), field * self.stride + start);
        }
        (fields, first_lanes(simd, self.len - start))
    }

    /// One field of every record, with room to read sixteen at any of them.
    pub fn plane(&self, field: usize) -> &[f32] {
        &cast_slice(&self.lines)[field * self.stride..][..self.stride]
    }
}
