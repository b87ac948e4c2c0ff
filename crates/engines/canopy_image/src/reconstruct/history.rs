//! Reusing the light of earlier frames.

#[cfg(feature = "reflect")]
use bevy_reflect::std_traits::ReflectDefault;
use canopy_math::{dispatch, wide::*};
use rayon::prelude::*;

use super::{DARKEST, Reconstruction, Surface, Surfaces};
use crate::{
    Frame,
    canvas::{Canvas, Displaced},
    span::{Span, around, pixel_count, put},
};

const MOMENT: usize = 3;
/// 0 for a pixel that is not eligible.
pub const AGE: usize = 4;
/// Normals further apart than about 37° are different surfaces.
const SHARPNESS: f32 = 5.0;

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

struct Blend<'a> {
    frame: &'a Frame,
    history: &'a History,
    surfaces: &'a [Surfaces; 2],
    fresh: &'a Canvas<3>,
    past: Option<&'a Canvas<5>>,
}

impl Reconstruction {
    pub(super) fn blend(&mut self, frame: &Frame, history: &History) -> Reuse {
        let ([now, before], size) = (&mut self.past, frame.size);
        let blend = Blend {
            frame,
            history,
            surfaces: &self.surfaces,
            fresh: &self.fresh,
            past: self.has_past.then_some(before),
        };
        let rows = now.rows(size).zip(self.rounds[0].rows(size)).enumerate().with_min_len(4);
        let counts = rows.map(|(y, mut row)| {
            dispatch!(simd => {
                let mut sums = [splat(simd, 0.0); 3];
                for x in (0..size.x as i32).step_by(LANES) {
                    let span = Span { simd, x, y: y as i32, size };
                    let values = blend.pixels(span);
                    let (age, one) = (masked(span.within_width(), values.0[AGE]), span.splat(1.0));
                    sums = [sums[0] + masked(age.simd_gt(1.0), one), sums[1] + age.min(one), sums[2] + age];
                    put(span, &mut row, values);
                }
                [sums[0].reduce_sum() as u64, sums[1].reduce_sum() as u64, (sums[2].reduce_sum() * 256.0) as u64]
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
    /// The new history, and the filter's input.
    #[inline(always)]
    fn pixels<S: Simd>(&self, span: Span<S>) -> ([Fw<S>; 5], [Fw<S>; 4]) {
        self.surfaces[0].expect(span, 4);
        self.fresh.expect(span, 4);
        if let Some(past) = self.past {
            self.surfaces[1].expect(span, 2);
            past.expect(span, 2);
        }
        let (surface, fresh) = (Surface::read(self.surfaces[0].at(span)), self.fresh.at(span).vector(0));
        let (zero, one, luminance) = (span.splat(0.0), span.splat(1.0), fresh.luminance());
        if surface.is_sky().all_true() {
            return ([fresh.x, fresh.y, fresh.z, zero, zero], [fresh.x, fresh.y, fresh.z, zero]);
        }
        let (mut low, mut high, mut count, mut sum, mut squares) =
            (fresh, fresh, one, luminance, luminance * luminance);
        around!(|dx, dy| {
            let alike = surface.likeness(self.surfaces[0].at(span.moved(dx, dy)), 1.5, SHARPNESS).simd_gt(0.0);
            let light = Vw::select(alike, self.fresh.at(span.moved(dx, dy)).vector(0), fresh);
            let luminance = masked(alike, light.luminance());
            (low, high) = (low.min(light), high.max(light));
            (count, sum, squares) =
                (count + masked(alike, one), sum + luminance, luminance.mul_add(luminance, squares));
        });
        let mean = sum / count;
        // A pixel with no like neighbour has an unknown variance, which is taken to be large.
        let spatial = count.simd_gt(1.0).select((squares - sum * mean).max(0.0) / (count - 1.0), squares);

        let mut eligible = !surface.is_sky();
        if !self.history.reuse_deforming {
            eligible &= span.read(&self.frame.deforming).simd_eq(0.0);
        }
        let (mut light, mut moment, mut age) = (fresh, luminance * luminance, one);
        if let Some(past) = self.past {
            let motion = [span.read(&self.frame.motion[0]), span.read(&self.frame.motion[1])];
            let then = Surface { depth: span.read(&self.frame.previous_depth), ..surface };
            let [r, g, b, old_moment, old_age] = self.recall(span, past, &then, motion, eligible);
            let (old, speed) = (Vw::new(r, g, b), motion[0].abs() + motion[1].abs());
            // A reflection does not move with its surface, so a moving mirror forgets quickly.
            let slip = speed * span.read(&self.frame.gloss);
            age = (old_age + 1.0).min((self.history.max_age as f32 / slip.mul_add(2.0, 1.0)).max(1.0));
            let before = old.luminance();
            let old_variance = (old_moment - before * before).max(0.0);
            // Where few paths find light, nine often miss it, and their bound alone would darken the surface.
            let sparse = old_variance.simd_gt(before * before * 0.5) & (old - high).max_element().simd_gt(0.0);
            if sparse.any_true() {
                high = Vw::select(sparse, self.brightest_further_out(span, &surface, high, old.masked(sparse)), high);
            }
            let bounded = old.max(low).min(high);
            let after = bounded.luminance();
            let old_variance = old_variance * (after / before.max(1e-20)).min(1.0);
            light = bounded.lerp(fresh, age.recip());
            moment = lerp(after.mul_add(after, old_variance), moment, age.recip());
        }
        let temporal = (moment - light.luminance() * light.luminance()).max(0.0);
        let variance = lerp(spatial, temporal, saturate((age - 2.0) * 0.2) * 0.9) / age;
        // What stays far brighter than white is a highlight, and the filter must not spread it.
        let white = span.read3(&self.frame.albedo).luminance().max(DARKEST).recip();
        let variance = age.simd_gt(3.0).select(variance.min(white * white * 0.03), variance);
        ([light.x, light.y, light.z, moment, masked(eligible, age)], [light.x, light.y, light.z, variance])
    }

    /// Raises `high` to the light on the same surface two pixels away, and then three, if it is under `needed`.
    #[inline(always)]
    fn brightest_further_out<S: Simd>(
        &self,
        span: Span<S>,
        surface: &Surface<S>,
        mut high: Vw<S>,
        needed: Vw<S>,
    ) -> Vw<S> {
        for reach in [2, 3] {
            around!(|dx, dy| {
                let there = span.moved(dx * reach, dy * reach);
                let alike = surface.likeness(self.surfaces[0].at(there), 1.5 * reach as f32, SHARPNESS).simd_gt(0.0);
                high = high.max(self.fresh.at(there).vector(0).masked(alike));
            });
            if !(needed - high).max_element().simd_gt(0.0).any_true() {
                break;
            }
        }
        high
    }

    /// The history where these surfaces were, from those of its four pixels that showed them.
    #[inline(always)]
    fn recall<S: Simd>(
        &self,
        span: Span<S>,
        past: &Canvas<5>,
        then: &Surface<S>,
        motion: [Fw<S>; 2],
        eligible: Mw<S>,
    ) -> [Fw<S>; 5] {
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
                let (there, old) = (corner.moved(dx, dy), past.at(corner.moved(dx, dy)));
                let alike =
                    then.likeness(self.surfaces[1].at(there), 2.0, SHARPNESS).simd_gt(0.0) & old.get(AGE).simd_gt(0.0);
                // The trace of weight lets an edge pixel, whose sample changes sides, borrow from next door.
                let weight = masked(group & alike, share + 1e-4);
                for channel in [0, 1, 2, MOMENT, AGE] {
                    sums[channel] = old.get(channel).mul_add(weight, sums[channel]);
                }
                total += weight;
                if (total.simd_ge(1.0) | !group).all_true() {
                    break;
                }
            }
        }
        let scale = total.max(1e-20).recip();
        [sums[0] * scale, sums[1] * scale, sums[2] * scale, sums[MOMENT] * scale, (sums[AGE] * scale).round_ties_even()]
    }
}
