//! One layer of brush strokes: where they go, and how they are drawn.

use canopy_math::wide::*;
use glam::{UVec2, Vec3};
use rayon::prelude::*;

use super::{Oil, Reduced};
use crate::{
    canvas::{Canvas, CanvasRow},
    span::{Row, Span, paint},
};

/// A stroke's greatest length over its width.
const ELONGATION: f32 = 3.6;
/// The distance between strokes over their width.
const SPACING: f32 = 0.95;
/// How far a stroke's ends bend aside, at most, in half widths.
const BEND: f32 = 0.7;
/// Strokes are drawn in this many rounds, each in turn at random, so that no direction of overlap shows.
const ROUNDS: usize = 3;

/// Sixteen strokes, of neighbouring cells.
#[derive(Clone, Copy, Default)]
struct Strokes {
    x: [f32; LANES],
    y: [f32; LANES],
    /// How far above and below its middle a stroke reaches, in pixels. Negative for an unseen one.
    reach: [f32; LANES],
    round: [f32; LANES],
    cos: [f32; LANES],
    sin: [f32; LANES],
    half_length: [f32; LANES],
    half_width: [f32; LANES],
    /// One over the cosine, the sine, the half length and the half width.
    inverses: [[f32; LANES]; 4],
    bend: [f32; LANES],
    opacity: [f32; LANES],
    /// Shifts the pattern of the bristles.
    phase: [f32; LANES],
    /// The picture's colour under the stroke's middle.
    subject: [[f32; LANES]; 3],
    /// The colour of its paint.
    paint: [[f32; LANES]; 3],
}

/// One stroke in each cell of a grid, all of one brush.
#[derive(Default)]
pub(super) struct Layer {
    strokes: Vec<Strokes>,
    cells: UVec2,
    /// The brush's width, in pixels.
    width: f32,
}

impl Layer {
    /// Chooses the strokes. With `detail`, they show only where `flow` finds structure.
    pub fn plan(&mut self, look: &Oil, size: UVec2, width: f32, colour: Reduced, flow: Reduced, detail: Option<f32>) {
        self.cells = (size.as_vec2() / (width * SPACING)).ceil().as_uvec2();
        self.width = width;
        let groups = self.groups();
        self.strokes.resize(groups * self.cells.y as usize, Strokes::default());
        let rows = self.strokes.par_chunks_mut(groups).map(StrokeRow);
        paint!(rows, self.cells, |span| plan(span, look, width, colour, flow, detail));
    }

    /// Draws the layer's part in one row of the painting. `start` is the row's first span.
    #[inline(always)]
    pub fn draw<S: Simd>(&self, start: Span<S>, picture: &Canvas<3>, row: &mut CanvasRow<4>) {
        let (y, spacing) = (start.y as f32, self.width * SPACING);
        let reach = self.width * (ELONGATION + 1.2 * (1.0 + BEND)) / 2.0;
        let (first, end) = (((y - reach) / spacing) as usize, ((y + reach) / spacing) as usize + 1);
        let end = end.min(self.cells.y as usize);
        let near = &self.strokes[first.min(end) * self.groups()..end * self.groups()];
        for round in 0..ROUNDS {
            for strokes in near {
                let distance = (Fw::load_array(start.simd, strokes.y) - y).abs();
                let due = Fw::load_array(start.simd, strokes.round).simd_eq(round as f32);
                for lane in set_lanes(due & distance.simd_lt(Fw::load_array(start.simd, strokes.reach))) {
                    strokes.draw(lane, start, picture, row);
                }
            }
        }
    }

    fn groups(&self) -> usize {
        (self.cells.x as usize).div_ceil(LANES)
    }
}

struct StrokeRow<'a>(&'a mut [Strokes]);

impl Row for StrokeRow<'_> {
    type Value<S: Simd> = Strokes;

    #[inline(always)]
    fn put<S: Simd>(&mut self, x: usize, value: Strokes) {
        self.0[x / LANES] = value;
    }
}

/// Numbers from 0 to 1 that belong to a cell.
struct Dice<S: Simd>(Uw<S>);

impl<S: Simd> Dice<S> {
    #[inline(always)]
    fn roll(&mut self) -> Fw<S> {
        self.0 += 0x9e37_79b9;
        let mixed = (self.0 ^ (self.0 >> 16)) * 0x21f0_aaad;
        let mixed = (mixed ^ (mixed >> 15)) * 0x735a_2d97;
        (mixed >> 8).cast_signed().to_float::<Fw<S>>() * (1.0 / 16_777_216.0)
    }

    /// From -1 to 1.
    #[inline(always)]
    fn either_way(&mut self) -> Fw<S> {
        self.roll().mul_add(2.0, -1.0)
    }
}

#[inline(always)]
fn plan<S: Simd>(
    cell: Span<S>,
    look: &Oil,
    width: f32,
    colour: Reduced,
    flow: Reduced,
    detail: Option<f32>,
) -> Strokes {
    let row_seed = (cell.y as u32 * 2 + u32::from(detail.is_some())).wrapping_mul(0x85eb_ca6b);
    let mut dice = Dice(cell.columns().to_int::<Iw<S>>().cast_unsigned() * 0x2c1b_3c6d + row_seed);
    let x = (cell.columns() + dice.roll()) * (width * SPACING);
    let y = (dice.roll() + cell.y as f32) * (width * SPACING);
    let [across, down, both] = flow.sample(x, y).to_array();

    // Directions add as doubled angles. Where the picture is flat, the hand's own slant wins.
    let sway = sin_cos_turns((x.mul_add(0.6, y)) * (0.035 / width)).0;
    let (slant_sin, slant_cos) = sin_cos_turns(sway.mul_add(0.07, dice.either_way().mul_add(0.06, -0.12)));
    let (double_cos, double_sin) = (slant_cos.mul_add(6e-5, down - across), slant_sin.mul_add(6e-5, both * -2.0));
    let strength = double_cos.mul_add(double_cos, double_sin * double_sin).sqrt().max(1e-12);
    let cos = saturate((double_cos / strength).mul_add(0.5, 0.5)).sqrt();
    let sin = saturate(-cos * cos + 1.0).sqrt().copysign(double_sin);
    // A stroke with no clear direction shrinks to a dab, so it cannot be seen to spin.
    let coherence = saturate(strength / (across + down + 6e-5) * 1.5);

    let half_width = dice.either_way().mul_add(0.2, 1.0) * (width / 2.0);
    let half_length = lerp(half_width, dice.roll().mul_add(0.35, 0.65) * (width * ELONGATION / 2.0), coherence);
    // Even in `along`, and scaled by `cos`, the bend is continuous where the direction flips at vertical.
    let bend = dice.either_way() * cos * coherence * BEND;
    let opacity = match detail {
        Some(detail) => {
            let need = (across + down).sqrt() * (detail * detail * 260.0);
            saturate(need - dice.roll() - 0.3)
        }
        None => cell.splat(1.0),
    };
    let reach = (half_length * sin.abs()) + half_width * (bend.abs() + 1.0) * cos;

    let subject = colour.sample(x, y);
    let warmth = Vw::splat(cell.simd, Vec3::new(0.09, 0.0, -0.11)) * dice.either_way();
    let tint = Vw::splat(cell.simd, Vec3::new(-0.04, 0.03, -0.04)) * dice.either_way();
    let stray = warmth + tint + Vw::uniform(dice.either_way() * 0.11);
    let mixed = subject * (stray * look.variation + 1.0);
    Strokes {
        x: x.to_array(),
        y: y.to_array(),
        reach: (opacity.simd_gt(0.0) & cell.within_width()).select(reach, cell.splat(-1.0)).to_array(),
        round: (dice.roll() * ROUNDS as f32).floor().to_array(),
        cos: cos.to_array(),
        sin: sin.to_array(),
        half_length: half_length.to_array(),
        half_width: half_width.to_array(),
        inverses: [
            cos.max(1e-3).recip().to_array(),
            sin.abs().max(1e-3).copysign(sin).recip().to_array(),
            half_length.recip().to_array(),
            half_width.recip().to_array(),
        ],
        bend: bend.to_array(),
        opacity: opacity.to_array(),
        phase: dice.roll().to_array(),
        subject: [subject.x.to_array(), subject.y.to_array(), subject.z.to_array()],
        paint: [mixed.x.to_array(), mixed.y.to_array(), mixed.z.to_array()],
    }
}

impl Strokes {
    /// Draws one stroke's part in one row.
    #[inline(always)]
    fn draw<S: Simd>(&self, lane: usize, start: Span<S>, picture: &Canvas<3>, row: &mut CanvasRow<4>) {
        let (cos, sin, half_length, half_width) =
            (self.cos[lane], self.sin[lane], self.half_length[lane], self.half_width[lane]);
        let (middle, dy, bend) = (self.x[lane], start.y as f32 - self.y[lane], self.bend[lane]);

        // The columns in which the row crosses the stroke's rectangle.
        let [per_cos, per_sin, per_length, per_width] = self.inverses.each_ref().map(|inverse| inverse[lane]);
        let ends = (-dy * sin * per_cos, half_length * per_cos);
        let sides = (dy * cos * per_sin, half_width * (1.0 + bend.abs()) * per_sin.abs());
        let left = (middle + (ends.0 - ends.1).max(sides.0 - sides.1) + 1.0) as i32;
        let right = (middle + (ends.0 + ends.1).min(sides.0 + sides.1) + 1.0) as i32;

        let subject = Vw::splat(start.simd, Vec3::from_array(self.subject.each_ref().map(|channel| channel[lane])));
        let paint = Vw::splat(start.simd, Vec3::from_array(self.paint.each_ref().map(|channel| channel[lane])));
        // No more bristles than the pixels can show.
        let bristles = (half_width * 0.3).min(2.6) * (0.7 + 0.3 * self.phase[lane]);
        for x in (left.max(0)..right.min(start.size.x as i32)).step_by(LANES) {
            let span = start.moved(x, 0);
            let dx = span.columns() - middle;
            let along = dx.mul_add(cos * per_length, dy * sin * per_length);
            let along_squared = along * along;
            let aside = along_squared.mul_add(-bend, dx.mul_add(-sin * per_width, dy * cos * per_width));
            // Every term is even in `aside`, since a stroke turned end for end must look the same.
            let wave = aside.abs().mul_add(bristles, self.phase[lane]);
            let groove = (wave - wave.round_ties_even()).abs();
            let inside = aside.mul_add(-aside, along_squared.mul_add(along_squared.mul_add(-1.0, groove * -0.9), 1.0));

            let stray = picture.at(span).vector(0) - subject;
            let belongs = saturate(stray.dot(stray).mul_add(-22.0, 1.15));
            let cover = saturate(inside * (half_width * 0.5 + 0.5)) * belongs * self.opacity[lane];
            let [r, g, b] = (stray.mul_add(span.splat(0.2), paint) * groove.mul_add(0.06, 0.985)).to_array();
            let height = inside.mul_add(0.5, groove.mul_add(0.55, self.phase[lane] * 0.5));
            row.blend(x as usize, [r, g, b, height], cover);
        }
    }
}
