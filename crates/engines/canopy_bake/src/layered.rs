//! Light that is divided among layers, and mixed again with a gain on each.

use canopy_image::Rgb;
use canopy_math::{dispatch, wide::*};
use canopy_trace::Layer;
use glam::{UVec2, UVec3, Vec3};
use rayon::prelude::*;

/// The greatest value of the shared-exponent format, which a half float holds too.
pub const BRIGHTEST: f32 = 65_408.0;

/// Plain light, then two layers for each axis. With no axis there is nothing to divide.
pub fn layer_count(axes: u8) -> usize {
    if axes == 0 { 0 } else { 1 + 2 * usize::from(axes) }
}

pub fn layer_number(layer: Layer) -> usize {
    match layer {
        Layer::Direct | Layer::Plain => 0,
        Layer::Once(axis) => 1 + 2 * usize::from(axis),
        Layer::Again(axis) => 2 + 2 * usize::from(axis),
    }
}

pub fn set(image: &mut Rgb, index: usize, colour: Vec3) {
    image.planes.iter_mut().zip(colour.to_array()).for_each(|(plane, value)| plane[index] = value);
}

/// An image, and the share of it that each layer holds.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Layered {
    /// All the layers together, in cd/m².
    pub light: Rgb,
    /// The size of each layer's shares: that of the light, or half of it.
    pub cells: UVec2,
    /// By layer, then channel, then cell: the square root of the share, in 255ths.
    pub shares: Vec<u8>,
}

impl Layered {
    pub(crate) fn new(light: Rgb, layers: &[Rgb]) -> Self {
        let cells = layers.first().map_or(light.size, |layer| layer.size);
        let count = cells.element_product() as usize;
        let total = |channel: usize| {
            let mut total = vec![0.0; count];
            layers
                .iter()
                .for_each(|layer| total.iter_mut().zip(&layer.planes[channel]).for_each(|(sum, part)| *sum += part));
            total
        };
        let (totals, mut shares) = ([0, 1, 2].map(total), vec![0; 3 * layers.len() * count]);
        shares.par_chunks_mut(count).enumerate().for_each(|(plane, shares)| {
            let parts = layers[plane / 3].planes[plane % 3].iter().zip(&totals[plane % 3]);
            shares
                .iter_mut()
                .zip(parts)
                .for_each(|(share, (part, total))| *share = ((part / total).sqrt() * 255.0 + 0.5) as u8);
        });
        Self { light, cells, shares }
    }

    /// From whole layers, of which there is at least one.
    pub(crate) fn summed(layers: &[Rgb]) -> Self {
        let light = Rgb::from_fn(layers[0].size, |texel| layers.iter().map(|layer| layer.pixel(texel)).sum());
        Self::new(light, if layers.len() > 1 { layers } else { &[] })
    }

    /// What one channel of a row of cells is multiplied by.
    #[inline(always)]
    fn factors(&self, gains: &[Vec3], channel: usize, row: usize, factors: &mut [f32]) {
        let (width, count) = (self.cells.x as usize, self.cells.element_product() as usize);
        // A cell with no shares keeps its light.
        let mut totals = vec![1e-3; width];
        factors.fill(1e-3);
        for (gain, planes) in gains.iter().zip(self.shares.chunks(3 * count)) {
            let (gain, roots) = (gain[channel], &planes[channel * count + row * width..][..width]);
            for ((factor, total), &root) in factors.iter_mut().zip(&mut totals).zip(roots) {
                let share = f32::from(root) * f32::from(root);
                (*factor, *total) = (*factor + share * gain, *total + share);
            }
        }
        factors.iter_mut().zip(totals).for_each(|(factor, total)| *factor /= total);
    }

    /// The light with a gain on each layer, `added` to it and `offset` by a colour, as RGB9E5 texels.
    pub(crate) fn mix(&self, gains: &[Vec3], added: Option<&Rgb>, offset: Vec3) -> Vec<u32> {
        let (width, across) = (self.light.size.x as usize, self.cells.x as usize);
        let factors = [0, 1, 2].map(|channel| {
            let mut factors = vec![0.0; self.cells.element_product() as usize];
            let rows = factors.par_chunks_mut(across).with_min_len(16).enumerate();
            rows.for_each(|(row, factors)| dispatch!(_simd => self.factors(gains, channel, row, factors)));
            factors
        });
        let mut texels = vec![0; self.light.planes[0].len()];
        let scratch = || [(); 3].map(|()| vec![0.0; width]);
        texels.par_chunks_mut(width).with_min_len(16).enumerate().for_each_init(scratch, |rows, (y, texels)| {
            dispatch!(simd => {
                for (channel, row) in rows.iter_mut().enumerate() {
                    if across == width {
                        row.copy_from_slice(&factors[channel][y * width..][..width]);
                    } else {
                        enlarge(&factors[channel], y, row);
                    }
                    let light = row.iter_mut().zip(&self.light.planes[channel][y * width..]);
                    light.for_each(|(value, light)| *value = *value * light + offset[channel]);
                    if let Some(added) = added {
                        row.iter_mut().zip(&added.planes[channel][y * width..]).for_each(|(value, more)| *value += more);
                    }
                }
                for (x, texels) in (0..).step_by(LANES).zip(texels.chunks_mut(LANES)) {
                    let colour = Vw::new(load_partial(simd, &rows[0], x), load_partial(simd, &rows[1], x), load_partial(simd, &rows[2], x));
                    texels.iter_mut().zip(encode(colour).to_array()).for_each(|(texel, bits)| *texel = bits);
                }
            });
        });
        texels
    }
}

/// Row `y` of a plane at twice its size, blended linearly.
#[inline(always)]
fn enlarge(plane: &[f32], y: usize, row: &mut [f32]) {
    let across = row.len() / 2;
    let other = if y.is_multiple_of(2) { (y / 2).saturating_sub(1) } else { (y / 2 + 1).min(plane.len() / across - 1) };
    let (near, far) = (&plane[y / 2 * across..][..across], &plane[other * across..][..across]);
    let (ends, cells) = ([near[0], near[across - 1]], near.iter().zip(far).zip(near[1..].iter().zip(&far[1..])));
    for (pair, ((near, far), (next, next_far))) in row[1..].as_chunks_mut().0.iter_mut().zip(cells) {
        let (left, right) = (0.75 * near + 0.25 * far, 0.75 * next + 0.25 * next_far);
        *pair = [0.75 * left + 0.25 * right, 0.25 * left + 0.75 * right];
    }
    [row[0], row[2 * across - 1]] = ends;
}

/// Nine bits for each channel, and five for the exponent that they share.
#[inline(always)]
fn encode<S: Simd>(colour: Vw<S>) -> Uw<S> {
    let simd = colour.x.simd;
    let colour = colour
        .masked(colour.element_sum().abs().simd_lt(f32::MAX))
        .max(Vw::zero(simd))
        .min(Vw::uniform(splat(simd, BRIGHTEST)));
    let exponent = ((colour.max_element().to_bits() + 0x4000) >> 23).max(111);
    let scale: Fw<S> = ((Uw::splat(simd, 262) - exponent) << 23).bitcast();
    let steps = colour * scale + 0.5;
    to_index(steps.x) | (to_index(steps.y) << 9) | (to_index(steps.z) << 18) | ((exponent - 111) << 27)
}

/// The colour of an RGB9E5 texel.
pub fn decode(bits: u32) -> Vec3 {
    (UVec3::new(bits, bits >> 9, bits >> 18) & 511).as_vec3() * 2f32.powi((bits >> 27) as i32 - 24)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn mixing_scales_each_layer_by_its_gain(parts in [0.01f32..1.0, 0.01..1.0, 0.01..1.0], gains in [0.1f32..3.0, 0.1..3.0, 0.1..3.0], stops in -8i32..13) {
            let size = UVec2::new(11, 2);
            let layers = parts.map(|part| Rgb::from_fn(size, |_| Vec3::new(1.0, 0.9, 0.8) * part * 2f32.powi(stops)));
            let mixed = decode(Layered::summed(&layers).mix(&gains.map(Vec3::splat), None, Vec3::ZERO)[21]);
            let expected: Vec3 = layers.iter().zip(gains).map(|(layer, gain)| layer.pixel(UVec2::ZERO) * gain).sum();
            prop_assert!((mixed / expected.min(Vec3::splat(BRIGHTEST)) - 1.0).abs().max_element() < 0.02);
        }
    }
}
