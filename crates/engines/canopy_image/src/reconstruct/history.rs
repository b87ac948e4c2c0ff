//! Reusing the light of earlier frames.

use std::sync::atomic::{AtomicU64, Ordering};

#[cfg(feature = "reflect")]
use bevy_reflect::std_traits::ReflectDefault;
use canopy_math::{dispatch, wide::*};
use rayon::prelude::*;

use super::{
    Reconstruction,
    pixel::{Past, Surface},
    window::{LIGHT, REACH, WHITE, Window},
};
use crate::{
    Frame,
    canvas::{CanvasRow, View},
    displaced::Displaced,
    span::{Span, around, pixel_count, put},
};

/// Spans that go through each step together.
const RUN: usize = 16;
/// The most variance of a white surface's settled light.
const HIGHLIGHT: f32 = 0.03;

/// Averages each surface point's light over the frames in which it was seen.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect), reflect(Default))]
pub struct History {
    /// Turns it on.
    pub enabled: bool,
    /// A fresh sample weighs one over its pixel's age, which stops here.
    #[cfg_attr(feature = "reflect", reflect(@1..=64))]
    pub max_age: u32,
    /// Also reuses light on cloth and skinned meshes, and in their shadows.
    pub reuse_deforming: bool,
    /// Shows the state of the history in place of the picture.
    pub view: bool,
}

impl Default for History {
    fn default() -> Self {
        Self { enabled: true, max_age: 8, reuse_deforming: true, view: false }
    }
}

/// How much of a frame had a past. It says nothing about accuracy.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Reuse {
    /// Accepted pixels over all pixels.
    pub share: f64,
    /// The mean age of the eligible pixels, with fresh ones as 1. It is 0 if there are none.
    pub mean_age: f64,
}

/// The fresh light on the same surface, at a pixel and its eight neighbours.
#[derive(Clone, Copy)]
struct Around<S: Simd> {
    low: Vw<S>,
    high: Vw<S>,
    /// Of its luminance.
    variance: Fw<S>,
}

/// The surfaces and the history of the frame before.
type Before<'a> = (View<'a, 3>, View<'a, 3>);

#[derive(Clone, Copy)]
struct Blend<'a> {
    frame: &'a Frame,
    history: History,
    window: Window<'a>,
    before: Option<Before<'a>>,
}

impl Reconstruction {
    pub(super) fn blend(&mut self, frame: &Frame, history: &History) -> Reuse {
        static PASSES: AtomicU64 = AtomicU64::new(0);
        let ([surfaces, old_surfaces], [past, old_past], size) = (&mut self.surfaces, &mut self.past, frame.size);
        let before = self.has_past.then(|| (old_surfaces.view(), old_past.view()));
        let pass = PASSES.fetch_add(1, Ordering::Relaxed);
        let rows = surfaces.rows(size).zip(past.rows(size)).enumerate().with_min_len(4).with_max_len(8);
        let counts = rows.map(|(y, row)| {
            Window::around(frame, pass, y as i32, |window| {
                let blend = Blend { frame, history: *history, window, before };
                dispatch!(simd => blend.row(Span { simd, x: 0, y: y as i32, size }, row))
            })
        });
        let [accepted, eligible, ages] = counts.reduce(|| [0; 3], |a, b| [0, 1, 2].map(|part| a[part] + b[part]));
        Reuse {
            share: accepted as f64 / pixel_count(size).max(1) as f64,
            mean_age: ages as f64 / 256.0 / eligible.max(1) as f64,
        }
    }
}

impl Blend<'_> {
    /// Writes a row's surfaces and their new history. It returns how many pixels were accepted, how many
    /// were eligible, and the sum of their ages.
    ///
    /// Each step takes a run of spans, since the processor overlaps short loops far better than a long one.
    /// For the same reason, spans that need more work are noted, and get it in a loop of their own.
    #[inline(always)]
    fn row<S: Simd>(self, start: Span<S>, (mut surfaces, mut past): (CanvasRow<3>, CanvasRow<3>)) -> [u64; 3] {
        let (zero, one) = (start.splat(0.0), start.splat(1.0));
        let mut around = [Around { low: Vw::uniform(zero), high: Vw::uniform(zero), variance: zero }; RUN];
        let (mut recalled, mut sums) = ([Past { light: Vw::uniform(zero), spread: zero, age: zero }; RUN], [zero; 3]);
        for first in (0..start.size.x as i32).step_by(RUN * LANES) {
            let run = || (0..RUN).zip(start.moved(first, 0).along());
            let noted = |bits: u32| SetBits(bits).map(|index| (index, start.moved(first + (index * LANES) as i32, 0)));
            let (mut moved, mut sparse) = (0, 0);
            if let Some(before) = self.before {
                for (index, span) in run() {
                    let settled;
                    (recalled[index], settled) = self.recall_in_place(span, before);
                    moved |= u32::from(!settled) << index;
                    before.0.expect(span, 2);
                    before.1.expect(span, 2);
                }
                for (index, span) in noted(moved) {
                    recalled[index] = self.recall(span, before);
                }
            } else {
                for (index, span) in run() {
                    recalled[index].age = masked(self.eligible(span), one);
                }
            }
            for (index, span) in run() {
                let own = self.window.at(span, 0, 0);
                around[index] = self.look_around(span, &Surface::unpack(own));
                sparse |= u32::from(is_sparse(&recalled[index], around[index].high).any_true()) << index;
                put(span, &mut surfaces, own.vector(0).to_array());
                Window::expect(span, self.frame);
            }
            for (index, span) in noted(sparse) {
                around[index].high = self.brightest_further_out(span, &recalled[index], around[index].high);
            }
            for (index, span) in run() {
                let (mixed, variance) = self.mix(span, &around[index], &recalled[index]);
                let age = masked(span.within_width(), mixed.age);
                sums = [sums[0] + masked(age.simd_gt(1.0), one), sums[1] + age.min(one), sums[2] + age];
                put(span, &mut past, mixed.pack(variance));
            }
        }
        [sums[0].reduce_sum() as u64, sums[1].reduce_sum() as u64, (sums[2].reduce_sum() * 256.0) as u64]
    }

    #[inline(always)]
    fn look_around<S: Simd>(self, span: Span<S>, surface: &Surface<S>) -> Around<S> {
        let (fresh, one) = (self.window.at(span, 0, 0).vector(LIGHT), span.splat(1.0));
        if surface.is_sky().all_true() {
            return Around { low: fresh, high: fresh, variance: span.splat(0.0) };
        }
        let (mut low, mut high, mut count) = (fresh, fresh, one);
        around!(|dx, dy| {
            let other = self.window.at(span, dx, dy);
            let (alike, light) = (surface.continues(other, 1.5), other.vector(LIGHT));
            (low, high) = (Vw::select(alike, low.min(light), low), Vw::select(alike, high.max(light), high));
            count = alike.select(count + one, count);
        });
        // Up to nine samples span about the root of their count in standard deviations. A pixel with no
        // like neighbour has an unknown variance, which is taken to be large.
        let range = (high - low.masked(count.simd_gt(1.0))).luminance();
        Around { low, high, variance: range * range * rough_reciprocal(count) }
    }

    #[inline(always)]
    fn eligible<S: Simd>(self, span: Span<S>) -> Mw<S> {
        let solid = !Surface::unpack(self.window.at(span, 0, 0)).is_sky();
        if self.history.reuse_deforming { solid } else { solid & span.read(&self.frame.deforming).simd_eq(0.0) }
    }

    /// The new history and its variance, from what was recalled and the fresh sample.
    #[inline(always)]
    fn mix<S: Simd>(self, span: Span<S>, around: &Around<S>, recalled: &Past<S>) -> (Past<S>, Fw<S>) {
        let (own, old, age) = (self.window.at(span, 0, 0), recalled.light, recalled.age.max(1.0));
        let (fresh, before, share) = (own.vector(LIGHT), old.luminance(), age.recip());
        let bounded = old.max(around.low).min(around.high);
        let (after, light) = (bounded.luminance(), bounded.lerp(fresh, share));
        let (change, kept) = (fresh.luminance() - after, (after / before.max(1e-20)).min(1.0));
        let spread = (change * change).mul_add(share, recalled.spread * kept) * (1.0 - share);
        let variance = lerp(around.variance, spread, saturate((age - 2.0) * 0.2) * 0.9) * share;
        // What stays far brighter than white is a highlight, and the filter must not spread it.
        let variance = age.simd_gt(3.0).select(variance.min(own.get(WHITE) * HIGHLIGHT), variance);
        (Past { light, spread, age: recalled.age }, variance)
    }

    /// Raises `high` to the light on the same surface two pixels away, and then three, where light [`is_sparse`].
    #[inline(always)]
    fn brightest_further_out<S: Simd>(self, span: Span<S>, old: &Past<S>, high: Vw<S>) -> Vw<S> {
        let (surface, mut raised) = (Surface::unpack(self.window.at(span, 0, 0)), high);
        for reach in [2, REACH] {
            around!(|dx, dy| {
                let other = self.window.at(span, dx * reach, dy * reach);
                raised = raised.max(other.vector(LIGHT).masked(surface.continues(other, 1.5 * reach as f32)));
            });
            if !is_sparse(old, raised).any_true() {
                break;
            }
        }
        Vw::select(is_sparse(old, high), raised, high)
    }

    /// These surfaces at their depth of a frame ago, and how far from here they were then.
    #[inline(always)]
    fn then<S: Simd>(self, span: Span<S>) -> (Surface<S>, [Fw<S>; 2]) {
        let mut then = Surface::unpack(self.window.at(span, 0, 0));
        then.depth = span.read(&self.frame.previous_depth);
        (then, [span.read(&self.frame.motion[0]), span.read(&self.frame.motion[1])])
    }

    /// What [`recall`](Self::recall) gives if every surface was at its own pixel, and whether that is so.
    #[inline(always)]
    fn recall_in_place<S: Simd>(self, span: Span<S>, (surfaces, past): Before) -> (Past<S>, bool) {
        let ((then, motion), eligible, old) =
            (self.then(span), self.eligible(span), Past::unpack(past.beside(span, 0)));
        let still = (motion[0].abs() + motion[1].abs()).simd_eq(0.0);
        let kept = still & then.continues(surfaces.beside(span, 0), 2.0) & old.age.simd_gt(0.0);
        let age = masked(eligible, (old.age + 1.0).min(self.history.max_age as f32));
        (Past { age, ..old }, (kept | !eligible).all_true())
    }

    /// The light where these surfaces were, with the age that it now reaches.
    #[inline(always)]
    fn recall<S: Simd>(self, span: Span<S>, (surfaces, past): Before) -> Past<S> {
        let ((then, motion), eligible) = (self.then(span), self.eligible(span));
        let (speed, oldest) = (motion[0].abs() + motion[1].abs(), self.history.max_age as f32);
        let still = speed.simd_eq(0.0).all_true();
        let (x, y, size) = (span.columns() + motion[0], motion[1] + span.y as f32, span.size.as_vec2());
        let on_screen = x.simd_gt(-0.5) & x.simd_lt(size.x - 0.5) & y.simd_gt(-0.5) & y.simd_lt(size.y - 0.5);
        let groups = Displaced::new(span, motion, eligible & on_screen & span.within_width());
        let ([across, down], mut sums, mut total) = (groups.fraction, [span.splat(0.0); 5], span.splat(0.0));
        for (corner, group) in groups {
            for (dx, dy, share) in [
                (0, 0, (1.0 - across) * (1.0 - down)),
                (1, 0, across * (1.0 - down)),
                (0, 1, (1.0 - across) * down),
                (1, 1, across * down),
            ] {
                let (there, old) = (corner.moved(dx, dy), Past::unpack(past.at(corner.moved(dx, dy))));
                let alike = then.continues(surfaces.at(there), 2.0) & old.age.simd_gt(0.0);
                // The trace of weight lets an edge pixel, whose sample changes sides, borrow from next door.
                let weight = masked(group & alike, share + 1e-4);
                for (sum, value) in sums.iter_mut().zip([old.light.x, old.light.y, old.light.z, old.spread, old.age]) {
                    *sum = value.mul_add(weight, *sum);
                }
                total += weight;
            }
        }
        let scale = total.max(1e-20).recip();
        // A reflection does not move with its surface, nor a fold's shading, so those forget quickly.
        let oldest =
            if still { span.splat(oldest) } else { oldest / (speed * span.read(&self.frame.gloss)).mul_add(2.0, 1.0) };
        let age = ((sums[4] * scale).round_ties_even() + 1.0).min(oldest);
        let age = masked(eligible, age.max(1.0));
        Past { light: Vw::new(sums[0], sums[1], sums[2]) * scale, spread: sums[3] * scale, age }
    }
}

/// Where few paths find light, nine often miss it, and their bound alone would darken the surface.
#[inline(always)]
fn is_sparse<S: Simd>(old: &Past<S>, high: Vw<S>) -> Mw<S> {
    let luminance = old.light.luminance();
    old.spread.simd_gt(luminance * luminance * 0.5) & (old.light - high).max_element().simd_gt(0.0)
}
