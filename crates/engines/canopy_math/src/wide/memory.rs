//! Moving lanes in and out of memory.

use fearless_simd::f32x4;

use super::*;

/// One wide value in memory, in a line of the cache of its own.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
pub struct Line(pub [f32; LANES]);

/// The sixteen floats of `values` that start at `start`.
#[inline(always)]
pub fn load<S: Simd>(simd: S, values: &[f32], start: usize) -> Fw<S> {
    Fw::from_slice(simd, &values[start..start + LANES])
}

/// Overwrites the sixteen floats of `values` that start at `start`.
#[inline(always)]
pub fn store<S: Simd>(lanes: Fw<S>, values: &mut [f32], start: usize) {
    lanes.store_slice(&mut values[start..start + LANES]);
}

/// Writes the lanes that are set in `mask` side by side from `start` on. It may overwrite sixteen values.
#[inline(always)]
pub fn store_set<S: Simd>(lanes: Uw<S>, mask: Mw<S>, values: &mut [u32], start: usize) {
    let values = &mut values[start..start + LANES];
    #[cfg(target_arch = "x86_64")]
    if let fearless_simd::Level::Avx512(_) = lanes.simd.level() {
        return lanes.compress(mask).store_slice(values);
    }
    // Two stores that overlap are quicker than joining the halves in registers.
    let ((low, high), (first, second)) = (lanes.split(), lanes.simd.split_mask32x16(mask));
    low.compress(first).store_slice(&mut values[..LANES / 2]);
    high.compress(second).store_slice(&mut values[(first.to_bitmask() as u8).count_ones() as usize..][..LANES / 2]);
}

/// [`load`] from a list that may end before the last lane, with zero beyond it.
#[inline(always)]
pub fn load_partial<S: Simd>(simd: S, values: &[f32], start: usize) -> Fw<S> {
    let padded = || std::array::from_fn(|lane| values.get(start + lane).copied().unwrap_or_default());
    Fw::load_array(simd, values[start..].first_chunk().copied().unwrap_or_else(padded))
}

/// [`store`] into a list that may end before the last lane.
#[inline(always)]
pub fn store_partial<S: Simd>(lanes: Fw<S>, values: &mut [f32], start: usize) {
    match values[start..].first_chunk_mut() {
        Some(whole) => *whole = lanes.to_array(),
        None => values[start..].iter_mut().zip(lanes.to_array()).for_each(|(target, value)| *target = value),
    }
}

/// Asks for the memory at any address, so that it is in the cache when it is needed.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has the instruction, and it reads nothing.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address.cast());
    }
    let _ = address;
}

/// `items[index]` for each lane. An index past the end reads the last item, so idle lanes are safe.
///
/// # Panics
/// If `items` is empty.
#[inline(always)]
pub fn pick<S: Simd, T>(items: &[T], index: Uw<S>) -> [&T; LANES] {
    let last = u32::try_from(items.len() - usize::from(!items.is_empty())).unwrap_or(u32::MAX);
    let mut picked = [&items[0]; LANES];
    let index = index.min(last).to_array();
    for lane in 0..LANES {
        // SAFETY: every index was held to `last`, which is in bounds. One vector minimum stands in
        // for sixteen branches in the innermost loops.
        picked[lane] = unsafe { items.get_unchecked(index[lane] as usize) };
    }
    picked
}

/// An array with an expression of each item of [`pick`]. Unlike a closure, it is always inlined.
#[macro_export]
macro_rules! each {
    ($records:expr, $record:ident => $field:expr) => {{
        let [a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p] = $records;
        $crate::each!(@ $record => $field; a b c d e f g h i j k l m n o p)
    }};
    (@ $record:ident => $field:expr; $($name:ident)*) => {
        [$({ let $record = $name; $field }),*]
    };
}
pub use each;

/// `values[index]` for each lane, under the rules of [`pick`].
#[inline(always)]
pub fn gather<S: Simd>(values: &[f32], index: Uw<S>) -> Fw<S> {
    gather_words(bytemuck::cast_slice(values), index).bitcast()
}

/// [`gather`] of any four bytes, the first of them lowest.
#[inline(always)]
pub fn gather_words<S: Simd>(words: &[[u8; 4]], index: Uw<S>) -> Uw<S> {
    #[cfg(target_arch = "x86_64")]
    if let Some(gathered) = x86::gather(words, index) {
        return gathered;
    }
    Uw::load_array(index.simd, each!(pick(words, index), word => u32::from_le_bytes(*word)))
}

/// [`gather_words`] at two indices. It is twice as fast where each second word follows its first.
#[inline(always)]
pub fn gather_both<S: Simd>(words: &[[u8; 4]], first: Uw<S>, second: Uw<S>) -> [Uw<S>; 2] {
    let count = u32::try_from(words.len()).unwrap_or(u32::MAX);
    if !(second.simd_eq(first + 1) & second.max(first).simd_lt(count)).all_true() {
        return [gather_words(words, first), gather_words(words, second)];
    }
    let pairs = each!(first.to_array(), index => {
        // SAFETY: both words were found to be in bounds.
        unsafe { words.as_ptr().add(index as usize).cast::<u64>().read_unaligned() }
    });
    let [low, high]: [[u32; LANES]; 2] = bytemuck::cast(pairs);
    Uw::load_array(first.simd, low).deinterleave(Uw::load_array(first.simd, high)).into()
}

/// The blend from `values[first]` to `values[second]` for each lane.
#[inline(always)]
pub fn gather_between<S: Simd>(values: &[f32], first: Uw<S>, second: Uw<S>, t: Fw<S>) -> Fw<S> {
    let [first, second] = gather_both(bytemuck::cast_slice(values), first, second);
    lerp(first.bitcast(), second.bitcast(), t)
}

/// One record's fields, each in every lane.
#[inline(always)]
pub fn splat_fields<S: Simd, const N: usize>(simd: S, record: &[f32; N]) -> [Fw<S>; N] {
    let mut fields = [splat(simd, 0.0); N];
    for (field, value) in fields.iter_mut().zip(record) {
        *field = splat(simd, *value);
    }
    fields
}

/// Four runs of four lanes, as one wide value.
#[inline(always)]
pub fn join<S: Simd>([a, b, c, d]: [f32x4<S>; 4]) -> Fw<S> {
    a.combine(b).combine(c.combine(d))
}

/// The four runs of four lanes.
#[inline(always)]
pub fn quarters<S: Simd>(values: Fw<S>) -> [f32x4<S>; 4] {
    let (low, high) = values.split();
    let ((a, b), (c, d)) = (low.split(), high.split());
    [a, b, c, d]
}

/// Turns one record of four floats per lane into one wide value per field.
#[inline(always)]
pub fn columns4<S: Simd>(simd: S, rows: [&[f32; 4]; LANES]) -> [Fw<S>; 4] {
    let (rows, mut blocks) = (each!(rows, row => f32x4::load_array_ref(simd, row)), [splat(simd, 0.0); 4]);
    for index in 0..4 {
        blocks[index] = join([rows[index], rows[index + 4], rows[index + 8], rows[index + 12]]);
    }
    transpose_quarters(blocks)
}

/// Turns four wide values into one record per lane.
#[inline(always)]
pub fn rows4<S: Simd>(columns: [Fw<S>; 4]) -> [[f32; 4]; LANES] {
    let mut rows = [[0.0; 4]; LANES];
    for (index, block) in transpose_quarters(columns).into_iter().enumerate() {
        for (quarter, row) in quarters(block).into_iter().enumerate() {
            rows[index + 4 * quarter] = row.to_array();
        }
    }
    rows
}

/// Turns one record of eight floats per lane into one wide value per field.
#[inline(always)]
pub fn columns8<S: Simd>(simd: S, rows: [&[f32; 8]; LANES]) -> [Fw<S>; 8] {
    columns(each!(rows, row => Record::load_array_ref(simd, row)))
}

/// [`columns8`] of records that are already loaded.
#[inline(always)]
pub fn columns<S: Simd>(rows: [Record<S>; LANES]) -> [Fw<S>; 8] {
    let (mut left, mut right) = ([splat(rows[0].simd, 0.0); 4], [splat(rows[0].simd, 0.0); 4]);
    for index in 0..4 {
        let [a, b, c, d] = quarters(rows[index].combine(rows[index + 4]));
        let [e, f, g, h] = quarters(rows[index + 8].combine(rows[index + 12]));
        (left[index], right[index]) = (join([a, c, e, g]), join([b, d, f, h]));
    }
    let ([a, b, c, d], [e, f, g, h]) = (transpose_quarters(left), transpose_quarters(right));
    [a, b, c, d, e, f, g, h]
}

/// Turns eight wide values into one record per lane.
#[inline(always)]
pub fn rows8<S: Simd>([a, b, c, d, e, f, g, h]: [Fw<S>; 8]) -> [Record<S>; LANES] {
    let (left, right) = (transpose_quarters([a, b, c, d]), transpose_quarters([e, f, g, h]));
    let mut rows = [a.split().0; LANES];
    for index in 0..4 {
        let ([a, c, e, g], [b, d, f, h]) = (quarters(left[index]), quarters(right[index]));
        (rows[index], rows[index + 4]) = join([a, b, c, d]).split();
        (rows[index + 8], rows[index + 12]) = join([e, f, g, h]).split();
    }
    rows
}

/// Transposes the 4×4 block in each quarter.
#[inline(always)]
fn transpose_quarters<S: Simd>([a, b, c, d]: [Fw<S>; 4]) -> [Fw<S>; 4] {
    let ((p, q), (r, s)) = (zip_quarters(a, c), zip_quarters(b, d));
    let ((x, y), (z, w)) = (zip_quarters(p, r), zip_quarters(q, s));
    [x, y, z, w]
}

/// Interleaves within each quarter.
#[inline(always)]
fn zip_quarters<S: Simd>(first: Fw<S>, second: Fw<S>) -> (Fw<S>, Fw<S>) {
    #[cfg(target_arch = "x86_64")]
    if let Some(zipped) = x86::zip_quarters(first, second) {
        return zipped;
    }
    let ([a, b, c, d], [e, f, g, h]) = (quarters(first), quarters(second));
    (
        join([a.zip_low(e), b.zip_low(f), c.zip_low(g), d.zip_low(h)]),
        join([a.zip_high(e), b.zip_high(f), c.zip_high(g), d.zip_high(h)]),
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        dispatch,
        simd::{SimdLimit, pool},
    };

    #[test]
    fn every_mask_stores_its_lanes_in_order() {
        for limit in SimdLimit::ALL {
            pool(1, limit).unwrap().install(|| {
                dispatch!(simd => for bits in 0..1 << LANES {
                    let mut values = [99; LANES + 2];
                    store_set(lane_indices(simd), Mw::from_bitmask(simd, u64::from(bits)), &mut values, 1);
                    assert!(SetBits(bits).zip(&values[1..]).all(|(lane, value)| lane == *value as usize));
                    assert_eq!([values[0], values[LANES + 1]], [99; 2]);
                })
            });
        }
    }

    #[test]
    fn records_become_columns() {
        let rows: Vec<[f32; 8]> = (0..16).map(|row| std::array::from_fn(|column| (10 * row + column) as f32)).collect();
        let short: Vec<[f32; 4]> = rows.iter().map(|row| [row[0], row[1], row[2], row[3]]).collect();
        dispatch!(simd => {
            let index = lane_indices(simd) * 2;
            let expected: [f32; LANES] = std::array::from_fn(|lane| (10 * (2 * lane).min(15) + 2) as f32);
            assert_eq!(columns4(simd, pick(&short, index))[2].to_array(), expected);
            assert_eq!(columns8(simd, pick(&rows, index))[2].to_array(), expected);
            assert_eq!(columns8(simd, pick(&rows, index))[7].to_array(), expected.map(|x| x + 5.0));
            assert_eq!(rows4(columns4(simd, pick(&short, lane_indices(simd)))), short[..]);
            assert_eq!(rows8(columns8(simd, pick(&rows, lane_indices(simd)))).map(|row| row.to_array()), rows[..]);
        });
    }
}
