//! The edge-avoiding à-trous filter (Dammertz et al. 2010), guided by variance (Schied et al. 2017).

#[cfg(feature = "reflect")]
use bevy_reflect::std_traits::ReflectDefault;
use canopy_math::wide::*;
use rayon::prelude::*;

use super::{Reconstruction, Surface, Surfaces, albedo, channel};
use crate::{
    Frame, Rgb,
    canvas::Canvas,
    displaced::Displaced,
    span::{Span, around, paint},
};

const VARIANCE: usize = 3;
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
        let (size, surfaces, last) = (frame.size, &self.surfaces[0], denoise.rounds.clamp(1, 6) - 1);
        for round in 0..=last {
            let [from, to] = &mut self.rounds;
            let light = Input { first: &self.past[0], later: from };
            if round < last {
                paint!(to.rows(size), size, |span| light.filter(span, surfaces, round, denoise.strength));
            } else {
                paint!(self.filtered.rows(size), size, |span| {
                    let [r, g, b, _] = light.filter(span, surfaces, round, denoise.strength);
                    (Vw::new(r, g, b) * albedo(span, frame)).to_array()
                });
            }
            self.rounds.swap(0, 1);
        }
        self.settled.swap(0, 1);
        let [now, before] = &mut self.settled;
        let before = self.has_settled.then_some(&*before);
        paint!(now.rows(size).zip(colour.rows(size)), size, |span| {
            let surface = settle(span, frame, &self.filtered, before);
            (surface.to_array(), frame.behind_foreground(span, surface))
        });
        self.has_settled = self.has_past;
    }
}

/// Light and its variance, for the first round and for the others.
struct Input<'a> {
    first: &'a Canvas<6>,
    later: &'a Canvas<4>,
}

impl Input<'_> {
    #[inline(always)]
    fn filter<S: Simd>(&self, span: Span<S>, surfaces: &Surfaces, round: u32, strength: f32) -> [Fw<S>; 4] {
        match round {
            0 => filter(span, self.first, surfaces, 0, strength),
            _ => filter(span, self.later, surfaces, round, strength),
        }
    }
}

#[inline(always)]
fn filter<S: Simd, const N: usize>(
    span: Span<S>,
    light: &Canvas<N>,
    surfaces: &Surfaces,
    round: u32,
    strength: f32,
) -> [Fw<S>; 4] {
    let (surface, own, step) = (Surface::read(surfaces.at(span)), light.at(span), 1 << round);
    light.expect(span, step + 1, 0..=VARIANCE);
    surfaces.expect(span, step + 1, 0..channel::COUNT);
    let (mut sum, mut variance, mut total) = (own.vector(0), own.get(VARIANCE), span.splat(1.0));
    if !surface.is_sky().all_true() {
        let (luminance, own_variance) = (sum.luminance(), variance);
        // A pixel that holds many samples of two surfaces has a short normal, and draws on both.
        let mixed = surface.normal.dot(surface.normal).simd_lt(0.92) & !surface.is_sky();
        let mixes = round < 2 && mixed.any_true();
        around!(|dx, dy| {
            let (there, kernel) = (span.moved(dx * step, dy * step), if dx * dy == 0 { 0.75 } else { 0.5 });
            let (other, (same, cosine)) = (light.at(there), surface.compare(surfaces.at(there), 1.5 * step as f32));
            let mut likeness = masked(same, cosine.mul_add(SHARPNESS, 1.0 - SHARPNESS).max(0.0));
            if mixes {
                likeness = mixed.select(cosine.max(0.0), likeness);
            }
            // Judging by both variances keeps the weights symmetric, so that no energy is lost.
            let noise = (own_variance + other.get(VARIANCE)).mul_add(strength * strength, 1e-20);
            let gap = other.vector(0).luminance() - luminance;
            let closeness = saturate(1.0 - gap * gap / noise);
            let weight = closeness * closeness * likeness * kernel;
            sum = other.vector(0).mul_add(weight, sum);
            (variance, total) = (other.get(VARIANCE).mul_add(weight * weight, variance), total + weight);
        });
    }
    let scale = total.recip();
    [sum.x * scale, sum.y * scale, sum.z * scale, variance * scale * scale]
}

/// One path sees one side of an edge. This averages the sides over time, within the range of the
/// filtered pixels around, so it leaves no trail.
#[inline(always)]
fn settle<S: Simd>(span: Span<S>, frame: &Frame, filtered: &Canvas<3>, before: Option<&Canvas<3>>) -> Vw<S> {
    let own = filtered.at(span).vector(0);
    let Some(before) = before else { return own };
    filtered.expect(span, 2, 0..3);
    before.expect(span, 2, 0..3);
    let (mut low, mut high) = (own, own);
    around!(|dx, dy| {
        let other = filtered.at(span.moved(dx, dy)).vector(0);
        (low, high) = (low.min(other), high.max(other));
    });
    let groups = Displaced::new(span, [span.read(&frame.motion[0]), span.read(&frame.motion[1])], span.within_width());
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
