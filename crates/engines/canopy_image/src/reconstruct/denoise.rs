//! The edge-avoiding à-trous filter (Dammertz et al. 2010), guided by variance (Schied et al. 2017).

#[cfg(feature = "reflect")]
use bevy_reflect::std_traits::ReflectDefault;
use canopy_math::wide::*;
use rayon::prelude::*;

use super::{
    Reconstruction, albedo,
    pixel::{Surface, pack_light, unpack_light},
};
use crate::{
    Frame, Rgb,
    canvas::View,
    displaced::Displaced,
    span::{Span, around, paint},
};

/// Normals further apart than about 25° share no light.
const SHARPNESS: f32 = 10.0;
/// The weight of this frame in the mean that smooths edges.
const SETTLING: f32 = 0.25;

/// Blurs the light on each surface as far as its noise calls for. Textures and edges stay sharp.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect), reflect(Default))]
pub struct Denoise {
    /// Filters live frames.
    pub enabled: bool,
    /// Filters a converging picture too.
    pub when_converging: bool,
    /// Rounds of the filter. Each reaches twice as far as the last, from one pixel.
    #[cfg_attr(feature = "reflect", reflect(@1..=6))]
    pub rounds: u32,
    /// A difference of light counts as noise up to about this many standard deviations.
    #[cfg_attr(feature = "reflect", reflect(@0.1..=20.0))]
    pub strength: f32,
}

impl Default for Denoise {
    fn default() -> Self {
        Self { enabled: true, when_converging: false, rounds: 3, strength: 5.0 }
    }
}

impl Reconstruction {
    pub(super) fn denoise(&mut self, frame: &Frame, denoise: &Denoise, colour: &mut Rgb) {
        let (size, surfaces, last) = (frame.size, self.surfaces[0].view(), denoise.rounds.clamp(1, 6) - 1);
        for round in 0..=last {
            let [from, to] = &mut self.rounds;
            let light = if round == 0 { self.past[0].view() } else { from.view() };
            if round < last {
                paint!(to.rows(size), size, |span| {
                    let (light, variance) = filter(span, light, surfaces, round, denoise.strength);
                    pack_light(light, variance)
                });
            } else {
                paint!(self.filtered.rows(size), size, |span| {
                    (filter(span, light, surfaces, round, denoise.strength).0 * albedo(span, frame)).to_array()
                });
            }
            self.rounds.swap(0, 1);
        }
        self.settled.swap(0, 1);
        let ([now, before], filtered) = (&mut self.settled, self.filtered.view());
        let before = self.has_settled.then(|| before.view());
        paint!(now.rows(size).zip(colour.rows(size)), size, |span| {
            let surface = settle(span, frame, filtered, before);
            (surface.to_array(), frame.behind_foreground(span, surface))
        });
        self.has_settled = self.has_past;
    }
}

#[inline(always)]
fn filter<S: Simd>(span: Span<S>, light: View<3>, surfaces: View<3>, round: u32, strength: f32) -> (Vw<S>, Fw<S>) {
    let (surface, own, step) = (Surface::unpack(surfaces.at(span)), light.at(span), 1 << round);
    light.expect(span, step + 1);
    surfaces.expect(span, step + 1);
    let ((mut sum, mut variance), mut total) = (unpack_light(own), span.splat(1.0));
    if !surface.is_sky().all_true() {
        let (luminance, own_noise) = (sum.luminance(), variance.mul_add(strength * strength, 1e-20));
        // A pixel that holds many samples of two surfaces has a short normal, and draws on both.
        let mixed = surface.cosine(&surface).simd_lt(0.92) & !surface.is_sky();
        let mixes = round < 2 && mixed.any_true();
        around!(|dx, dy| {
            let (there, kernel) = (span.moved(dx * step, dy * step), if dx * dy == 0 { 0.75 } else { 0.5 });
            let ((other, its_variance), beside) = (unpack_light(light.at(there)), Surface::unpack(surfaces.at(there)));
            let (same, cosine) = (surface.adjoins(&beside, 1.5 * step as f32), surface.cosine(&beside));
            let mut likeness = masked(same, cosine.mul_add(SHARPNESS * kernel, (1.0 - SHARPNESS) * kernel).max(0.0));
            if mixes {
                likeness = mixed.select(cosine.max(0.0) * kernel, likeness);
            }
            // Judging by both variances keeps the weights symmetric, so that no energy is lost.
            let noise = its_variance.mul_add(strength * strength, own_noise);
            let gap = other.luminance() - luminance;
            let closeness = (gap * gap).mul_add(-rough_reciprocal(noise), 1.0).max(0.0);
            let weight = closeness * closeness * likeness;
            sum = other.mul_add(weight, sum);
            (variance, total) = (its_variance.mul_add(weight * weight, variance), total + weight);
        });
    }
    let scale = total.recip();
    (sum * scale, variance * scale * scale)
}

/// One path sees one side of an edge. This averages the sides over time, within the range of the
/// filtered pixels around, so it leaves no trail.
#[inline(always)]
fn settle<S: Simd>(span: Span<S>, frame: &Frame, filtered: View<3>, before: Option<View<3>>) -> Vw<S> {
    let own = filtered.at(span).vector(0);
    let Some(before) = before else { return own };
    filtered.expect(span, 2);
    before.expect(span, 2);
    let (mut low, mut high) = (own, own);
    around!(|dx, dy| {
        let other = filtered.at(span.moved(dx, dy)).vector(0);
        (low, high) = (low.min(other), high.max(other));
    });
    let motion = [span.read(&frame.motion[0]), span.read(&frame.motion[1])];
    if (motion[0].abs() + motion[1].abs()).simd_eq(0.0).all_true() {
        return before.at(span).vector(0).max(low).min(high).lerp(own, span.splat(SETTLING));
    }
    let groups = Displaced::new(span, motion, span.within_width());
    let ([across, down], mut old) = (groups.fraction, own);
    for (corner, group) in groups {
        let above = before.at(corner).vector(0).lerp(before.at(corner.moved(1, 0)).vector(0), across);
        let below = before.at(corner.moved(0, 1)).vector(0).lerp(before.at(corner.moved(1, 1)).vector(0), across);
        old = Vw::select(group, above.lerp(below, down), old);
    }
    // Reading between pixels blurs, so the past counts for less there.
    let blur = across * (1.0 - across) + down * (1.0 - down);
    old.max(low).min(high).lerp(own, blur.mul_add(0.6, SETTLING))
}
