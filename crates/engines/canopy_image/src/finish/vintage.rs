//! The look of an old monitor.

#[cfg(feature = "reflect")]
use bevy_reflect::std_traits::ReflectDefault;
use canopy_math::wide::*;
use rayon::prelude::*;

use crate::{
    canvas::{Canvas, Pyramid},
    displaced::Displaced,
    span::{Span, paint},
};

/// Bloom, colour fringing, scanlines and ordered dither. Sizes follow the picture's.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect), reflect(Default))]
pub struct Vintage {
    /// Turns the whole look on.
    pub enabled: bool,
    /// Makes bright areas glow.
    pub bloom: bool,
    /// How strongly they glow.
    #[cfg_attr(feature = "reflect", reflect(@0.0..=2.0))]
    pub glow: f32,
    /// Parts red from blue towards the edges, as a cheap lens does.
    pub fringing: bool,
    /// How far red and blue move, in percent of their distance from the middle.
    #[cfg_attr(feature = "reflect", reflect(@0.0..=4.0))]
    pub fringe: f32,
    /// Darkens the gaps between the lines of a picture tube.
    pub scanlines: bool,
    /// How dark the gaps are, from 0 to 1.
    #[cfg_attr(feature = "reflect", reflect(@0.0..=1.0))]
    pub gap_darkness: f32,
    /// Cuts the colours down, through a Bayer pattern.
    pub dither: bool,
    /// Levels per channel after dithering.
    #[cfg_attr(feature = "reflect", reflect(@2..=64))]
    pub levels: u32,
}

impl Default for Vintage {
    fn default() -> Self {
        Self {
            enabled: false,
            bloom: true,
            glow: 0.7,
            fringing: true,
            fringe: 0.6,
            scanlines: true,
            gap_darkness: 0.22,
            dither: true,
            levels: 16,
        }
    }
}

#[derive(Default)]
pub(super) struct Buffers {
    half: Canvas<3>,
    glow: Canvas<3>,
    wider: Canvas<3>,
    pyramid: Pyramid<3>,
}

/// The height of the picture at which a scanline is two pixels high, and a dither cell one.
const NATIVE_HEIGHT: f32 = 336.0;

impl Vintage {
    pub(super) fn apply(&self, picture: &Canvas<3>, buffers: &mut Buffers, output: &mut Canvas<3>) {
        let size = picture.size();
        if self.bloom {
            spread_glow(picture, buffers);
        }
        let scale = (size.y as f32 / NATIVE_HEIGHT).round().max(1.0) as i32;
        paint!(output.rows(size), size, |span| self.shade(span, picture, &buffers.glow, scale));
    }

    #[inline(always)]
    fn shade<S: Simd>(&self, span: Span<S>, picture: &Canvas<3>, glow: &Canvas<3>, scale: i32) -> [Fw<S>; 3] {
        let mut channels = picture.at(span).vector(0).to_array();
        if self.fringing {
            channels[0] = magnified(span, picture, 0, self.fringe / 100.0);
            channels[2] = magnified(span, picture, 2, -self.fringe / 100.0);
        }
        if self.bloom {
            for (channel, glow) in channels.iter_mut().zip(glow.doubled(span)) {
                *channel = lerp(*channel, span.splat(1.0), saturate(glow * self.glow));
            }
        }
        let row = span.y / scale;
        if self.scanlines {
            // The lines make up for part of what the gaps take.
            let gain = if row % 2 == 0 { 1.0 + 0.25 * self.gap_darkness } else { 1.0 - self.gap_darkness };
            for channel in &mut channels {
                *channel *= gain;
            }
        }
        if self.dither {
            let column = ((span.columns() + 0.5) * (1.0 / scale as f32)).to_int();
            let (threshold, steps) = (bayer(column, row), self.levels.max(2) as f32 - 1.0);
            for channel in &mut channels {
                *channel = channel.mul_add(steps, threshold).floor() * (1.0 / steps);
            }
        }
        channels
    }
}

/// Leaves in `buffers.glow`, at half size, the mean of ever wider blurs of the picture's highlights.
fn spread_glow(picture: &Canvas<3>, Buffers { half, glow, wider, pyramid }: &mut Buffers) {
    wider.halve(picture);
    let size = wider.size();
    paint!(half.rows(size), size, |span| highlights(wider.at(span).vector(0)));
    let levels = pyramid.build(half, (size.y / 10).max(2).ilog2() as usize);
    for (index, level) in levels.iter().rev().chain([&*half]).enumerate() {
        std::mem::swap(glow, wider);
        let below = if index == 0 { None } else { Some(&*wider) };
        paint!(glow.rows(level.size()), level.size(), |span| {
            let own = level.at(span).vector(0);
            match below {
                Some(below) => {
                    let [r, g, b] = below.doubled(span);
                    Vw::new(r, g, b).lerp(own, span.splat(1.0 / (index + 1) as f32)).to_array()
                }
                None => own.to_array(),
            }
        });
    }
}

#[inline(always)]
fn highlights<S: Simd>(colour: Vw<S>) -> [Fw<S>; 3] {
    let brightness = saturate((colour.max_element() - 0.55) * (1.0 / 0.45));
    (colour * colour * (brightness * brightness)).to_array()
}

/// One channel of the picture, enlarged about its middle by a fraction.
#[inline(always)]
fn magnified<S: Simd>(span: Span<S>, picture: &Canvas<3>, channel: usize, fraction: f32) -> Fw<S> {
    let middle = (span.size.as_vec2() - 1.0) / 2.0;
    let offset = [(span.columns() - middle.x) * -fraction, span.splat((span.y as f32 - middle.y) * -fraction)];
    let groups = Displaced::new(span, offset, span.within_width());
    let ([across, down], mut value) = (groups.fraction, span.splat(0.0));
    for (corner, group) in groups {
        let above = lerp(picture.at(corner).get(channel), picture.at(corner.moved(1, 0)).get(channel), across);
        let below =
            lerp(picture.at(corner.moved(0, 1)).get(channel), picture.at(corner.moved(1, 1)).get(channel), across);
        value += masked(group, lerp(above, below, down));
    }
    value
}

/// The threshold of a 4×4 Bayer matrix, between 0 and 1.
#[inline(always)]
fn bayer<S: Simd>(column: Iw<S>, row: i32) -> Fw<S> {
    let mixed = column ^ row;
    let rank = ((mixed & 1) << 3) | (mixed & 2) | ((row & 1) << 2 | (row & 2) >> 1);
    rank.to_float::<Fw<S>>().mul_add(1.0 / 16.0, 1.0 / 32.0)
}
