//! Tone curves. Each agrees with Bevy's of the same name.

use std::sync::Arc;

use canopy_math::wide::*;
use glam::Mat3A;

use super::{Grading, Lut, grading::saturated};
use crate::span::tamed;

/// How radiance becomes display colour.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ToneMap {
    /// Changes to colour around the curve.
    pub grading: Grading,
    /// The curve.
    pub curve: ToneCurve,
}

/// A way to fit radiance into the display's range.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum ToneCurve {
    /// Clips at 1.
    #[default]
    None,
    /// `x / (1 + x)` on each channel.
    Reinhard,
    /// `x / (1 + x)` on luminance.
    ReinhardLuminance,
    /// Stephen Hill's fit of the ACES transform.
    AcesFitted,
    /// Troy Sobotka's AgX, from its table, or from a polynomial within about one 8-bit step of it.
    AgX(Option<Arc<Lut>>),
    /// Tomasz Stachowiak's Somewhat Boring Display Transform.
    SomewhatBoring,
    /// Tomasz Stachowiak's Tony McMapface, from its table.
    TonyMcMapface(Arc<Lut>),
    /// Blender's Filmic, from its table.
    BlenderFilmic(Arc<Lut>),
    /// Khronos's PBR Neutral.
    PbrNeutral,
}

impl ToneMap {
    /// Linear display colour, not yet clipped.
    #[inline(always)]
    pub(super) fn apply<S: Simd>(&self, radiance: Vw<S>) -> Vw<S> {
        let colour = tamed(self.grading.apply(tamed(radiance)));
        let mapped = match &self.curve {
            ToneCurve::None => colour,
            ToneCurve::Reinhard => colour / (colour + 1.0),
            ToneCurve::ReinhardLuminance => colour / (colour.luminance() + 1.0),
            ToneCurve::AcesFitted => aces(colour),
            ToneCurve::AgX(table) => agx(colour, table.as_deref()),
            ToneCurve::SomewhatBoring => somewhat_boring(colour),
            ToneCurve::TonyMcMapface(table) => table.sample(colour / (colour + 1.0)),
            ToneCurve::BlenderFilmic(table) => table.sample(stops(colour, -11.0, 12.0)),
            ToneCurve::PbrNeutral => pbr_neutral(colour),
        };
        saturated(mapped, self.grading.post_saturation)
    }
}

/// The product of a matrix, given by its rows, and a colour.
#[inline(always)]
fn mix<S: Simd>(rows: [[f32; 3]; 3], colour: Vw<S>) -> Vw<S> {
    colour.mapped(&Mat3A::from_cols_array_2d(&rows).transpose())
}

/// Each channel's place, from 0 to 1, in a range of stops around middle grey.
#[inline(always)]
fn stops<S: Simd>(colour: Vw<S>, low: f32, high: f32) -> Vw<S> {
    let colour = colour * (1.0 / 0.18);
    (Vw::new(log2(colour.x), log2(colour.y), log2(colour.z)) - low) * (1.0 / (high - low))
}

#[inline(always)]
fn agx<S: Simd>(colour: Vw<S>, table: Option<&Lut>) -> Vw<S> {
    const INSET: [[f32; 3]; 3] = [
        [0.842_479_05, 0.078_433_6, 0.079_223_75],
        [0.042_328_24, 0.878_468_63, 0.079_166_13],
        [0.042_375_65, 0.078_433_6, 0.879_143],
    ];
    /// The square root of the table's curve, over -1 to 1.
    const FIT: [f32; 8] = [0.259_875, 0.864_876, 0.662_655, -0.642_956, -0.574_974, 0.390_972, 0.140_358, -0.106_069];
    let place = stops(mix(INSET, colour), -10.0, 6.5);
    if let Some(table) = table {
        return table.sample(place);
    }
    let mut roots = place.to_array();
    for root in &mut roots {
        *root = polynomial(saturate(*root).mul_add(2.0, -1.0), FIT);
    }
    let root = Vw::new(roots[0], roots[1], roots[2]);
    root * root
}

#[inline(always)]
fn aces<S: Simd>(colour: Vw<S>) -> Vw<S> {
    let x = mix([[0.59719, 0.35458, 0.04823], [0.076, 0.90834, 0.01566], [0.0284, 0.13383, 0.83777]], colour);
    let curve = (x * (x + 0.024_578_6) - 0.000_090_537) / (x * (x * 0.983_729 + 0.432_951) + 0.238_081);
    let [r, g, b] =
        mix([[1.60475, -0.53108, -0.07367], [-0.10208, 1.10813, -0.00605], [-0.00327, -0.07276, 1.07602]], curve)
            .to_array();
    Vw::new(saturate(r), saturate(g), saturate(b))
}

#[inline(always)]
fn somewhat_boring<S: Simd>(colour: Vw<S>) -> Vw<S> {
    #[inline(always)]
    fn shoulder<S: Simd>(x: Fw<S>) -> Fw<S> {
        -exp(-x) + 1.0
    }
    let [luma, blue, red] =
        mix([LUMINANCE.to_array(), [-0.1146, -0.3854, 0.5], [0.5, -0.4542, -0.0458]], colour).to_array();
    let vividness = shoulder(blue.mul_add(blue, red * red).sqrt() * 2.4);
    let fade = ((vividness - 0.7) * 0.8).max(0.0);
    let faded = colour.lerp(Vw::uniform(luma), fade * fade);
    let by_channel = Vw::new(shoulder(faded.x), shoulder(faded.y), shoulder(faded.z));
    (colour * (shoulder(luma) / luma.max(1e-5))).lerp(by_channel, vividness * vividness) * 0.97
}

#[inline(always)]
fn pbr_neutral<S: Simd>(colour: Vw<S>) -> Vw<S> {
    const KNEE: f32 = 0.76;
    let least = colour.min_element().min(0.08);
    let colour = colour - Vw::uniform(least * least.mul_add(-6.25, 1.0));
    // Below the knee this holds the peak at the knee, which compresses and whitens nothing.
    let peak = colour.max_element().max(KNEE);
    let compressed = (peak + (1.0 - 2.0 * KNEE)).recip().mul_add(-(1.0 - KNEE) * (1.0 - KNEE), 1.0);
    Vw::uniform(compressed).lerp(colour * (compressed / peak), (peak - compressed).mul_add(0.15, 1.0).recip())
}
