//! Queues of rays, stored by field.

use canopy_math::wide::*;

/// Records of `FIELDS` floats, one plane per field. Integers travel as their bits.
#[derive(Default)]
pub struct Stream<const FIELDS: usize> {
    values: Vec<f32>,
    stride: usize,
    len: usize,
}

impl<const FIELDS: usize> Stream<FIELDS> {
    /// Empties the stream, and makes room for `capacity` records.
    pub fn reset(&mut self, capacity: usize) {
        // An odd number of cache lines keeps the planes out of each other's cache sets.
        self.stride = self.stride.max(((capacity + LANES).div_ceil(16) | 1) * 16);
        self.values.resize(FIELDS * self.stride, 0.0);
        self.len = 0;
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// Where each group of eight records starts.
    pub fn groups(&self) -> impl Iterator<Item = usize> + use<FIELDS> {
        (0..self.len).step_by(LANES)
    }

    /// Appends the lanes that are set in `mask`.
    #[inline(always)]
    pub fn push<S: Simd>(&mut self, mask: M8<S>, fields: [F8<S>; FIELDS]) {
        for (field, values) in fields.into_iter().enumerate() {
            store(values.compress(mask), &mut self.values, field * self.stride + self.len);
        }
        self.len += mask.to_bitmask().count_ones() as usize;
    }

    /// Appends one record, of which these are the first fields.
    pub fn push_one(&mut self, fields: &[f32]) {
        self.values[self.len..].iter_mut().step_by(self.stride).zip(fields).for_each(|(value, field)| *value = *field);
        self.len += 1;
    }

    /// The first `N` fields of the eight records at `start`, and which of those records exist.
    #[inline(always)]
    pub fn get<S: Simd, const N: usize>(&self, simd: S, start: usize) -> ([F8<S>; N], M8<S>) {
        let mut fields = [splat(simd, 0.0); N];
        for (field, values) in fields.iter_mut().enumerate() {
            *values = load(simd, &self.values, field * self.stride + start);
        }
        (fields, first_lanes(simd, self.len - start))
    }

    /// One field of every record, with room to read eight at any of them.
    pub fn plane(&self, field: usize) -> &[f32] {
        &self.values[field * self.stride..][..self.stride]
    }
}

/// One field of each of eight records, for [`columns4`] and [`columns8`].
macro_rules! each {
    ($records:expr, $record:ident => $field:expr) => {{
        let [a, b, c, d, e, f, g, h] = $records;
        $crate::stream::each!(@ $record => $field; a b c d e f g h)
    }};
    (@ $record:ident => $field:expr; $($name:ident)*) => {
        [$({ let $record = $name; $field }),*]
    };
}
pub(crate) use each;
