//! How different two pictures look.
//!
//! FLIP is from Andersson and others, "FLIP: a difference evaluator for alternating images" (2020),
//! and its form for radiance from "Visualizing errors in rendered high dynamic range images" (2021).

use std::f32::consts::{PI, SQRT_2};

use canopy_math::wide::*;
use glam::{Mat3, UVec2, Vec3};
use rayon::prelude::*;

use crate::{
    Rgb,
    file::Encoding,
    span::{paint, pixel_count, rows},
};

/// A 0.7 m monitor of 3840 pixels, seen from 0.7 m.
const PIXELS_PER_DEGREE: f32 = 3840.0 * PI / 180.0;
/// From linear sRGB to XYZ over D65's white.
const TO_XYZ: Mat3 = Mat3::from_cols_array(&[
    0.433_895_6,
    0.212_639,
    0.017_752_7,
    0.376_235_2,
    0.715_168_7,
    0.109_463_3,
    0.189_869_2,
    0.072_192_3,
    0.872_784,
]);

/// The differences between two pictures, pixel by pixel.
pub struct Difference {
    size: UVec2,
    flip: Vec<f32>,
    squared: Vec<f32>,
}

/// The mean of a [`Difference`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Score {
    /// From 0 for the same picture to 1.
    pub flip: f64,
    /// The root mean square difference of the stored values.
    pub rmse: f64,
}

impl Difference {
    /// # Panics
    /// If the sizes differ.
    pub fn new(reference: &Rgb, test: &Rgb, encoding: Encoding) -> Self {
        assert_eq!(reference.size, test.size, "the pictures have one size");
        let flip = match encoding {
            Encoding::Srgb => {
                let decode = |x: f32| if x <= 0.04045 { x / 12.92 } else { ((x + 0.055) / 1.055).powf(2.4) };
                flip(reference, test, |colour| colour.map(decode))
            }
            Encoding::Linear => exposures(reference)
                .map(|scale| flip(reference, test, |colour| (colour.max(Vec3::ZERO) * scale).map(aces)))
                .reduce(|worst, next| worst.iter().zip(next).map(|(a, b)| a.max(b)).collect())
                .unwrap_or_default(),
        };
        let squared =
            (0..flip.len()).map(|index| (at(reference, index) - at(test, index)).length_squared() / 3.0).collect();
        Self { size: reference.size, flip, squared }
    }

    /// The means over all pixels, or weighted by a mask's brightest channel. `None` for a black mask.
    ///
    /// # Panics
    /// If the mask is smaller than the pictures.
    pub fn score(&self, mask: Option<&Rgb>) -> Option<Score> {
        let weight = |index: usize| mask.map_or(1.0, |mask| f64::from(at(mask, index).max_element().clamp(0.0, 1.0)));
        let total: f64 = (0..self.flip.len()).map(weight).sum();
        let mean = |values: &[f32]| {
            values.iter().enumerate().map(|(index, &value)| f64::from(value) * weight(index)).sum::<f64>() / total
        };
        (total > 0.0).then(|| Score { flip: mean(&self.flip), rmse: mean(&self.squared).sqrt() })
    }

    /// FLIP as linear colours, from black through purple and orange to pale yellow.
    pub fn heat_map(&self) -> Rgb {
        let ramp = [[0.0, 0.0, 0.002], [0.08, 0.006, 0.2], [0.47, 0.04, 0.19], [0.97, 0.25, 0.12], [0.97, 0.98, 0.52]]
            .map(Vec3::from);
        Rgb::from_fn(self.size, |pixel| {
            let place = self.flip[(pixel.y * self.size.x + pixel.x) as usize].clamp(0.0, 0.9999) * 4.0;
            ramp[place as usize].lerp(ramp[place as usize + 1], place.fract())
        })
    }
}

fn at(image: &Rgb, index: usize) -> Vec3 {
    Vec3::from_array(image.planes.each_ref().map(|plane| plane[index]))
}

fn aces(x: f32) -> f32 {
    let x = 0.6 * x.min(1e9);
    (x * (2.51 * x + 0.03) / (x * (2.43 * x + 0.59) + 0.14)).min(1.0)
}

/// Factors at most a stop apart, from the one that shows the brightest pixel to the one for the median.
fn exposures(reference: &Rgb) -> impl Iterator<Item = f32> {
    /// The radiance that [`aces`] takes to 0.85.
    const BRIGHT: f32 = 2.118_874;
    let mut luminances: Vec<f32> =
        (0..pixel_count(reference.size)).map(|index| at(reference, index).dot(LUMINANCE)).collect();
    luminances.sort_unstable_by(f32::total_cmp);
    let stops = |index: usize| (BRIGHT / luminances.get(index).copied().unwrap_or(1.0).max(f32::EPSILON)).log2();
    let (first, last) = (stops(luminances.len().saturating_sub(1)), stops(luminances.len() / 2));
    let count = (last - first).ceil().max(2.0);
    (0..count as u32).map(move |step| (first + (last - first) * step as f32 / (count - 1.0)).exp2())
}

/// One picture as the eye takes it in: its colours in Hunt-adjusted L*a*b*, its edges and its points.
fn perceive(image: &Rgb, to_linear: &(impl Fn(Vec3) -> Vec3 + Sync)) -> Vec<(Vec3, f32, f32)> {
    let (size, count) = (image.size, pixel_count(image.size));
    let xyz: Vec<Vec3> = (0..count).into_par_iter().map(|index| TO_XYZ * to_linear(at(image, index))).collect();
    let plane = |weights: Vec3| xyz.iter().map(|colour| colour.dot(weights)).collect::<Vec<f32>>();
    let (grey, red_green, blue_yellow) = (plane(Vec3::Y), plane(Vec3::X - Vec3::Y), plane(Vec3::Y - Vec3::Z));
    let both = |plane: &[f32], across: &[f32], down: &[f32]| {
        convolve(&convolve(plane, size, across, (1, 0)), size, down, (0, 1))
    };

    // The contrast sensitivity of each channel is one Gaussian, or the sum of two.
    let sensed = |plane: &[f32], amplitude: f32, width: f32| {
        let kernel = sampled(10, |x| (-(PI * x / PIXELS_PER_DEGREE).powi(2) / width).exp());
        let share = amplitude * (PI / width).sqrt() * kernel.iter().sum::<f32>().powi(2);
        (both(plane, &balanced(&kernel), &balanced(&kernel)), share)
    };
    let (y, cx) = (sensed(&grey, 1.0, 0.0047).0, sensed(&red_green, 1.0, 0.0053).0);
    let (wide, narrow) = (sensed(&blue_yellow, 34.1, 0.04), sensed(&blue_yellow, 13.5, 0.025));

    let deviation = 0.5 * 0.082 * PIXELS_PER_DEGREE;
    let kernel = |factor: &dyn Fn(f32) -> f32| {
        balanced(&sampled(9, |x| factor(x / deviation) * (-0.5 * (x / deviation).powi(2)).exp()))
    };
    let (smooth, edge, point) = (kernel(&|_| 1.0), kernel(&|x| -x), kernel(&|x| x * x - 1.0));
    let [edges, points] = [edge, point].map(|kernel| [both(&grey, &kernel, &smooth), both(&grey, &smooth, &kernel)]);
    let to_rgb = TO_XYZ.inverse();
    let pixel = |index: usize| {
        let cz = (wide.0[index] * wide.1 + narrow.0[index] * narrow.1) / (wide.1 + narrow.1);
        let colour = to_rgb * Vec3::new(y[index] + cx[index], y[index], y[index] - cz);
        (hunt_lab(colour), edges[0][index].hypot(edges[1][index]), points[0][index].hypot(points[1][index]))
    };
    (0..count).into_par_iter().map(pixel).collect()
}

fn flip(reference: &Rgb, test: &Rgb, to_linear: impl Fn(Vec3) -> Vec3 + Sync) -> Vec<f32> {
    let distance = |a: Vec3, b: Vec3| ((a.x - b.x).abs() + (a.y - b.y).hypot(a.z - b.z)).powf(0.7);
    let largest = distance(hunt_lab(Vec3::Y), hunt_lab(Vec3::Z));
    let error = |(a, b): ((Vec3, f32, f32), (Vec3, f32, f32))| {
        let share = distance(a.0, b.0) / largest;
        let colour = if share < 0.4 { share * 0.95 / 0.4 } else { 0.95 + (share - 0.4) * 0.05 / 0.6 };
        colour.powf(1.0 - ((a.1 - b.1).abs().max((a.2 - b.2).abs()) / SQRT_2).sqrt())
    };
    perceive(reference, &to_linear).into_par_iter().zip(perceive(test, &to_linear)).map(error).collect()
}

fn hunt_lab(linear: Vec3) -> Vec3 {
    const KNEE: f32 = 6.0 / 29.0;
    let curve = |x: f32| if x > KNEE.powi(3) { x.cbrt() } else { x / (3.0 * KNEE * KNEE) + 4.0 / 29.0 };
    let f = (TO_XYZ * linear.clamp(Vec3::ZERO, Vec3::ONE)).map(curve);
    let lightness = 116.0 * f.y - 16.0;
    Vec3::new(1.0, 5.0 * (f.x - f.y), 2.0 * (f.y - f.z)) * lightness
}

fn sampled(radius: i32, weight: impl Fn(f32) -> f32) -> Vec<f32> {
    (-radius..=radius).map(|x| weight(x as f32)).collect()
}

/// A kernel whose positive weights add up to 1, and whose negative ones add up to −1.
fn balanced(kernel: &[f32]) -> Vec<f32> {
    let total = |sign: f32| kernel.iter().map(|weight| (weight * sign).max(0.0)).sum::<f32>().max(f32::MIN_POSITIVE);
    kernel.iter().map(|weight| weight / total(weight.signum())).collect()
}

fn convolve(plane: &[f32], size: UVec2, kernel: &[f32], (dx, dy): (i32, i32)) -> Vec<f32> {
    let mut result = Vec::new();
    paint!(rows(&mut result, size), size, |span| {
        let mut sum = span.splat(0.0);
        for (step, &weight) in (-(kernel.len() as i32 / 2)..).zip(kernel) {
            sum = span.moved(step * dx, step * dy).read(plane).mul_add(weight, sum);
        }
        sum.to_array()
    });
    result
}
