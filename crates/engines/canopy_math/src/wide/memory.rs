//! Moving lanes in and out of memory.

use fearless_simd::f32x4;

use super::*;

/// The eight floats of `values` that start at `start`.
#[inline(always)]
pub fn load<S: Simd>(simd: S, values: &[f32], start: usize) -> F8<S> {
    F8::from_slice(simd, &values[start..start + LANES])
}

/// Overwrites the eight floats of `values` that start at `start`.
#[inline(always)]
pub fn store<S: Simd>(lanes: F8<S>, values: &mut [f32], start: usize) {
    lanes.store_slice(&mut values[start..start + LANES]);
}

/// [`load`] from a list that may end before the last lane, with zero beyond it.
#[inline(always)]
pub fn load_partial<S: Simd>(simd: S, values: &[f32], start: usize) -> F8<S> {
    let padded = || std::array::from_fn(|lane| values.get(start + lane).copied().unwrap_or_default());
    F8::load_array(simd, values[start..].first_chunk().copied().unwrap_or_else(padded))
}

/// [`store`] into a list that may end before the last lane.
#[inline(always)]
pub fn store_partial<S: Simd>(lanes: F8<S>, values: &mut [f32], start: usize) {
    match values[start..].first_chunk_mut() {
        Some(whole) => *whole = lanes.to_array(),
        None => values[start..].iter_mut().zip(lanes.to_array()).for_each(|(target, value)| *target = value),
    }
}

/// `items[index]` for each lane. An index past the end reads the last item, so idle lanes are safe.
///
/// # Panics
/// If `items` is empty.
#[inline(always)]
pub fn pick<S: Simd, T>(items: &[T], index: U8<S>) -> [&T; LANES] {
    let last = u32::try_from(items.len() - usize::from(!items.is_empty())).unwrap_or(u32::MAX);
    let mut picked = [&items[0]; LANES];
    let index = index.min(last).to_array();
    for lane in 0..LANES {
        // SAFETY: every index was held to `last`, which is in bounds. One vector minimum stands in
        // for eight branches in the innermost loops.
        picked[lane] = unsafe { items.get_unchecked(index[lane] as usize) };
    }
    picked
}

/// `values[index]` for each lane, under the rules of [`pick`].
#[inline(always)]
pub fn gather<S: Simd>(values: &[f32], index: U8<S>) -> F8<S> {
    let [a, b, c, d, e, f, g, h] = pick(values, index);
    F8::load_array(index.simd, [*a, *b, *c, *d, *e, *f, *g, *h])
}

/// Turns one record of four floats per lane into one wide value per field.
#[inline(always)]
pub fn columns4<S: Simd>(simd: S, rows: [&[f32; 4]; LANES]) -> [F8<S>; 4] {
    let mut pairs = [splat(simd, 0.0); 4];
    for index in 0..4 {
        pairs[index] = f32x4::load_array_ref(simd, rows[index]).combine(f32x4::load_array_ref(simd, rows[index + 4]));
    }
    transpose_halves(pairs)
}

/// Turns four wide values into one record per lane.
#[inline(always)]
pub fn rows4<S: Simd>(columns: [F8<S>; 4]) -> [[f32; 4]; LANES] {
    let mut rows = [[0.0; 4]; LANES];
    for (index, pair) in transpose_halves(columns).into_iter().enumerate() {
        let (low, high) = pair.split();
        (rows[index], rows[index + 4]) = (low.to_array(), high.to_array());
    }
    rows
}

/// Turns one record of eight floats per lane into one wide value per field.
#[inline(always)]
pub fn columns8<S: Simd>(simd: S, rows: [&[f32; 8]; LANES]) -> [F8<S>; 8] {
    let mut loaded = [splat(simd, 0.0); LANES];
    for lane in 0..LANES {
        loaded[lane] = F8::load_array_ref(simd, rows[lane]);
    }
    transpose(loaded)
}

/// Swaps the rows and columns of an 8×8 block.
#[inline(always)]
pub fn transpose<S: Simd>(rows: [F8<S>; 8]) -> [F8<S>; 8] {
    let (mut left, mut right) = ([rows[0]; 4], [rows[0]; 4]);
    for index in 0..4 {
        let (top, bottom) = (rows[index].split(), rows[index + 4].split());
        left[index] = top.0.combine(bottom.0);
        right[index] = top.1.combine(bottom.1);
    }
    let ([a, b, c, d], [e, f, g, h]) = (transpose_halves(left), transpose_halves(right));
    [a, b, c, d, e, f, g, h]
}

/// Transposes the 4×4 block in the low halves, and the one in the high halves.
#[inline(always)]
fn transpose_halves<S: Simd>([a, b, c, d]: [F8<S>; 4]) -> [F8<S>; 4] {
    let ((p, q), (r, s)) = (zip_halves(a, c), zip_halves(b, d));
    let ((x, y), (z, w)) = (zip_halves(p, r), zip_halves(q, s));
    [x, y, z, w]
}

/// Interleaves within each half. LLVM turns each result into one shuffle.
#[inline(always)]
fn zip_halves<S: Simd>(a: F8<S>, b: F8<S>) -> (F8<S>, F8<S>) {
    let (a, b) = (a.split(), b.split());
    (a.0.zip_low(b.0).combine(a.1.zip_low(b.1)), a.0.zip_high(b.0).combine(a.1.zip_high(b.1)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dispatch;

    #[test]
    fn records_become_columns() {
        let rows: Vec<[f32; 8]> = (0..8).map(|row| std::array::from_fn(|column| (10 * row + column) as f32)).collect();
        let short: Vec<[f32; 4]> = rows.iter().map(|row| [row[0], row[1], row[2], row[3]]).collect();
        dispatch!(simd => {
            let index = U8::load_array(simd, [7, 6, 5, 4, 3, 2, 1, u32::MAX]);
            let expected = [72.0, 62.0, 52.0, 42.0, 32.0, 22.0, 12.0, 72.0];
            assert_eq!(columns4(simd, pick(&short, index))[2].to_array(), expected);
            assert_eq!(columns8(simd, pick(&rows, index))[2].to_array(), expected);
            assert_eq!(columns8(simd, pick(&rows, index))[7].to_array(), expected.map(|x| x + 5.0));
        });
    }
}
