//! Smoothing noise out of an atlas, one axis at a time, and never through a wall or off a chart.

use canopy_image::Rgb;
use canopy_math::{dispatch, wide::*};
use rayon::prelude::*;

/// Two texels are taken for the same light if they differ by about this many variances.
const TOLERANCE: f32 = 6.0;

/// For each texel, how many others it may draw on along −x, +x, −y and +y.
pub struct Reach(pub [Vec<f32>; 4]);

impl Reach {
    /// From the distance to a wall each way, or `None` for a texel that holds no light.
    pub fn new(width: usize, walls: &[Option<[f32; 4]>]) -> Self {
        Self([(0, 1), (1, 1), (2, width), (3, width)].map(|(way, stride)| {
            let mut reach = vec![0.0f32; walls.len()];
            for count in stride..walls.len() {
                let (here, before) = match way % 2 {
                    0 => (count, count - stride),
                    _ => (walls.len() - 1 - count, walls.len() - 1 - count + stride),
                };
                if let (Some(own), Some(other)) = (walls[here], walls[before]) {
                    // A wall between the two is felt from either side.
                    reach[here] = if other[way ^ 1] < 1.0 { 0.0 } else { own[way].min(reach[before] + 1.0) };
                }
            }
            reach
        }))
    }

    /// Averages texels that are `steps` apart. With each one's `variance`, true edges stay sharp.
    pub fn smooth(&self, image: &mut Rgb, variance: Option<Vec<f32>>, steps: &[usize]) {
        let (width, count) = (image.size.x as usize, image.planes[0].len());
        let [red, green, blue] = std::mem::take(&mut image.planes);
        let mut from = [red, green, blue, variance.unwrap_or_else(|| vec![1e30; count])];
        let mut to = [(); 4].map(|()| vec![0.0; count]);
        for (step, axis) in steps.iter().flat_map(|&step| [(step, 0), (step, 1)]) {
            let [red, green, blue, variance] = to.each_mut().map(|plane| plane.par_chunks_mut(8 * width));
            (red, green, blue, variance).into_par_iter().enumerate().for_each(|(band, rows)| {
                let mut rows: [&mut [f32]; 4] = rows.into();
                dispatch!(simd => for at in (0..rows[0].len()).step_by(LANES) {
                    let values = self.blend(simd, &from, band * 8 * width + at, axis, step, if axis == 0 { 1 } else { width });
                    rows.iter_mut().zip(values).for_each(|(row, value)| store(value, row, at));
                });
            });
            std::mem::swap(&mut from, &mut to);
        }
        let [red, green, blue, _] = from;
        image.planes = [red, green, blue];
    }

    #[inline(always)]
    fn blend<S: Simd>(
        &self,
        simd: S,
        planes: &[Vec<f32>; 4],
        at: usize,
        axis: usize,
        step: usize,
        stride: usize,
    ) -> [Fw<S>; 4] {
        let (own, own_variance) = read(simd, planes, at);
        let (mut sum, mut variance, mut total) = (own, own_variance, splat(simd, 1.0));
        let others = [
            at.checked_sub(step * stride).unwrap_or(at),
            Some(at + step * stride).filter(|&far| far + LANES <= planes[0].len()).unwrap_or(at),
        ];
        for (reach, other) in self.0[2 * axis..].iter().zip(others) {
            let (colour, other_variance) = read(simd, planes, other);
            let gap = (colour - own).dot(colour - own) / ((own_variance + other_variance) * TOLERANCE).max(1e-30);
            let weight = masked(load(simd, reach, at).simd_ge(step as f32) & gap.simd_lt(20.0), exp(-gap) * 0.6);
            (sum, variance, total) =
                (colour.mul_add(weight, sum), (weight * weight).mul_add(other_variance, variance), total + weight);
        }
        let mean = sum / total;
        [mean.x, mean.y, mean.z, variance / (total * total)]
    }
}

#[inline(always)]
fn read<S: Simd>(simd: S, [red, green, blue, variance]: &[Vec<f32>; 4], at: usize) -> (Vw<S>, Fw<S>) {
    (Vw::new(load(simd, red, at), load(simd, green, at), load(simd, blue, at)), load(simd, variance, at))
}
