//! Colour grading, with the meaning that Bevy's `ColorGrading` gives it.

use std::f32::consts::TAU;

use canopy_math::wide::*;
use glam::{Mat3A, Vec2, Vec3};

use crate::span::power;

/// Changes to colour around the tone curve, in the order of the fields.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grading {
    /// Turns the hue, in radians.
    pub hue: f32,
    /// The white balance.
    pub balance: Mat3A,
    /// Grades shadows, midtones and highlights apart.
    pub sections: Option<Sections>,
    /// Brightens, in stops.
    pub exposure: f32,
    /// Saturation before the tone curve: 0 is grey, and 1 changes nothing.
    pub saturation: f32,
    /// Saturation after the tone curve.
    pub post_saturation: f32,
}

impl Default for Grading {
    fn default() -> Self {
        Self {
            hue: 0.0,
            balance: Mat3A::IDENTITY,
            sections: None,
            exposure: 0.0,
            saturation: 1.0,
            post_saturation: 1.0,
        }
    }
}

/// An ASC CDL grade. Each vector holds the values for shadows, midtones and highlights.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sections {
    /// The mean of red, green and blue at which midtones start, and at which they end.
    pub midtones: Vec2,
    /// Scales the distance from grey.
    pub saturation: Vec3,
    /// Scales the distance from 0.5.
    pub contrast: Vec3,
    /// Multiplies.
    pub gain: Vec3,
    /// Adds.
    pub lift: Vec3,
    /// The inverse of the exponent.
    pub gamma: Vec3,
}

impl Grading {
    /// All that comes before the tone curve.
    #[inline(always)]
    pub(super) fn apply<S: Simd>(&self, mut colour: Vw<S>) -> Vw<S> {
        if self.hue != 0.0 {
            colour = turn_hue(colour, self.hue);
        }
        if self.balance != Mat3A::IDENTITY {
            colour = colour.mapped(&self.balance).max(Vw::zero(colour.x.simd));
        }
        if let Some(sections) = &self.sections {
            colour = sections.apply(colour);
        }
        if self.exposure != 0.0 {
            colour *= exp2(splat(colour.x.simd, self.exposure));
        }
        saturated(colour, self.saturation)
    }
}

impl Sections {
    #[inline(always)]
    fn apply<S: Simd>(&self, colour: Vw<S>) -> Vw<S> {
        let (simd, level) = (colour.x.simd, colour.element_sum() / 3.0);
        let above_shadows = saturate((level - self.midtones.x).mul_add(5.0, 0.5));
        let highlights = saturate((level - self.midtones.y).mul_add(5.0, 0.5)).min(above_shadows);
        let shares = Vw::new(-above_shadows + 1.0, above_shadows - highlights, highlights);
        let mut blended = [level; 5];
        for (value, values) in
            blended.iter_mut().zip([self.saturation, self.contrast, self.gain, self.lift, self.gamma])
        {
            *value = shares.dot(Vw::splat(simd, values));
        }
        let [saturation, contrast, gain, lift, gamma] = blended;
        let colour = (Vw::uniform(colour.luminance()).lerp(colour, saturation) - 0.5) * contrast + 0.5;
        let (colour, exponent) = (colour.mul_add(gain, Vw::uniform(lift)), gamma.recip());
        Vw::new(power(colour.x, exponent), power(colour.y, exponent), power(colour.z, exponent))
    }
}

/// Scales a colour's distance from the grey of its luminance.
#[inline(always)]
pub(super) fn saturated<S: Simd>(colour: Vw<S>, saturation: f32) -> Vw<S> {
    if saturation == 1.0 {
        colour
    } else {
        Vw::uniform(colour.luminance()).lerp(colour, splat(colour.x.simd, saturation))
    }
}

/// Turns the hue of the HSV hexagon.
#[inline(always)]
fn turn_hue<S: Simd>(colour: Vw<S>, radians: f32) -> Vw<S> {
    let (most, [r, g, b]) = (colour.max_element(), colour.to_array());
    let chroma = most - colour.min_element();
    let sixths =
        r.simd_eq(most).select(g - b, g.simd_eq(most).select(chroma.mul_add(2.0, b - r), chroma.mul_add(4.0, r - g)));
    let hue = masked(chroma.simd_gt(0.0), sixths / chroma) + radians * (6.0 / TAU);
    let mut channels = [most; 3];
    for (channel, start) in channels.iter_mut().zip([5.0, 3.0, 1.0]) {
        let turns = (hue + start) / 6.0;
        let place = (turns - turns.floor()) * 6.0;
        *channel -= chroma * saturate(place.min(-place + 4.0));
    }
    Vw::new(channels[0], channels[1], channels[2])
}
