//! The light of hot gas.

use std::sync::LazyLock;

use canopy_math::wide::LUMINANCE;
use glam::{Mat3, Vec3};

/// Cooler gas gives no light. A solid starts to glow at about this temperature, in kelvin.
pub(crate) const DARK: f32 = 800.0;
const STEP: f32 = 25.0;

static COLOURS: LazyLock<Vec<Vec3>> =
    LazyLock::new(|| (0..=400).map(|index| colour(DARK + STEP * index as f32)).collect());

/// The linear colour of a black body, with a luminance that is 1 at 2000 K.
///
/// A real body's luminance spans eight decades between dull red and yellow, which no picture can
/// show. Ours grows with the cube of the rise above the first glow.
#[inline]
pub fn glow(kelvin: f32) -> Vec3 {
    let rise = (kelvin - DARK).max(0.0);
    let index = ((rise / STEP) as usize).min(COLOURS.len() - 2);
    COLOURS[index].lerp(COLOURS[index + 1], (rise / STEP - index as f32).min(1.0)) * (rise / (2000.0 - DARK)).powi(3)
}

/// Planck's law through the CIE 1931 observer, as fitted by Wyman, Sloan and Shirley (2013).
fn colour(kelvin: f32) -> Vec3 {
    let seen = |nanometres: f32| {
        let lobe = |peak: f32, below: f32, above: f32| {
            (-0.5 * ((nanometres - peak) / if nanometres < peak { below } else { above }).powi(2)).exp()
        };
        let observer = Vec3::new(
            1.056 * lobe(599.8, 37.9, 31.0) + 0.362 * lobe(442.0, 16.0, 26.7) - 0.065 * lobe(501.1, 20.4, 26.2),
            0.821 * lobe(568.8, 46.9, 40.5) + 0.286 * lobe(530.9, 16.3, 31.1),
            1.217 * lobe(437.0, 11.8, 36.0) + 0.681 * lobe(459.0, 26.0, 13.8),
        );
        observer * (560.0 / nanometres).powi(5) / (1.4388e7 / (nanometres * kelvin)).exp_m1()
    };
    let xyz: Vec3 = (0..32).map(|step| seen(390.0 + 10.0 * step as f32)).sum();
    let to_rgb = Mat3::from_cols_array(&[3.2406, -0.9689, 0.0557, -1.5372, 1.8758, -0.2040, -0.4986, 0.0415, 1.0570]);
    let rgb = (to_rgb * (xyz / xyz.y)).max(Vec3::ZERO);
    rgb / rgb.dot(LUMINANCE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_black_body_is_dark_then_red_then_white() {
        assert_eq!(glow(700.0), Vec3::ZERO);
        let (ember, lamp, daylight) = (glow(1200.0), glow(2856.0), glow(6500.0));
        assert!(ember.x > 10.0 * ember.y && ember.z == 0.0);
        // CIE illuminant A is (1.845, 0.826, 0.233) in linear sRGB.
        assert!((lamp / lamp.dot(LUMINANCE)).abs_diff_eq(Vec3::new(1.845, 0.826, 0.233), 0.03), "{lamp}");
        assert!(daylight.min_element() > 0.93 * daylight.max_element());
        assert!((glow(2000.0).dot(LUMINANCE) - 1.0).abs() < 1e-4);
    }
}
