//! Three-dimensional look-up tables.

use std::fmt;

use canopy_math::wide::*;
use glam::Vec3;

/// A cube of colours.
#[derive(Clone, PartialEq)]
pub struct Lut {
    side: u32,
    /// Padded to four floats, so that a corner is one load.
    colours: Vec<[f32; 4]>,
}

impl Lut {
    /// From `side`³ finite colours, with red changing fastest and blue slowest. `None` if the
    /// colours are not that, or `side` is not between 2 and 256.
    pub fn new(side: u32, colours: impl IntoIterator<Item = Vec3>) -> Option<Self> {
        let count = (2..=256).contains(&side).then(|| side.pow(3) as usize)?;
        let colours: Vec<[f32; 4]> = colours.into_iter().take(count + 1).map(|c| c.extend(0.0).into()).collect();
        (colours.len() == count && colours.as_flattened().iter().all(|value| value.is_finite()))
            .then_some(Self { side, colours })
    }

    /// The colour at a point of the unit cube. Tetrahedral interpolation reads four corners, not eight.
    #[inline(always)]
    pub(super) fn sample<S: Simd>(&self, point: Vw<S>) -> Vw<S> {
        let (simd, side) = (point.x.simd, self.side as f32);
        let point = Vw::new(saturate(point.x), saturate(point.y), saturate(point.z)) * (side - 1.0);
        let cell = Vw::new(point.x.floor(), point.y.floor(), point.z.floor()).min(Vw::uniform(splat(simd, side - 2.0)));
        let (within, steps) = (point - cell, Vw::splat(simd, Vec3::new(1.0, side, side * side)));
        let (most, least) = (within.max_element(), within.min_element());
        let middle = within.element_sum() - most - least;
        // Ties go to opposite ends, so the two axes differ.
        let first = within.x.simd_eq(most).select(steps.x, within.y.simd_eq(most).select(steps.y, steps.z));
        let last = within.z.simd_eq(least).select(steps.z, within.y.simd_eq(least).select(steps.y, steps.x));
        let near = cell.dot(steps);
        let far = near + steps.element_sum();
        let mut colour = Vw::zero(simd);
        for (corner, weight) in
            [(near, -most + 1.0), (near + first, most - middle), (far - last, middle - least), (far, least)]
        {
            let [r, g, b, _] = columns4(simd, pick(&self.colours, corner.to_int::<Iw<S>>().cast_unsigned()));
            colour = Vw::new(r, g, b).mul_add(weight, colour);
        }
        colour
    }
}

impl fmt::Debug for Lut {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Lut").field("side", &self.side).finish_non_exhaustive()
    }
}
