//! What a texture filter reads beyond the texels that show: gutters, buried texels, and the far
//! side of thin walls.

use canopy_image::Rgb;
use glam::{IVec2, UVec2, Vec2};
use rayon::prelude::*;

/// A texel behind a wall may be this many times as bright as one in front, before its light shows.
const LEAK: f32 = 32.0;

/// Cells that take the mean of their neighbours, in order: each one's index, and a bit for each
/// of the nine cells around it that has a value by then.
pub struct Fill {
    around: Vec<isize>,
    cells: Vec<(u32, u32)>,
}

impl Fill {
    /// Spreads from the `known` cells, so many times, to those that lie at the offsets `around`.
    pub fn new(mut known: Vec<bool>, around: Vec<isize>, rounds: u32) -> Self {
        let mut cells: Vec<(u32, u32)> = Vec::new();
        for _ in 0..rounds {
            let (done, has) =
                (cells.len(), |cell: usize, offset: isize| known.get(cell.wrapping_add_signed(offset)) == Some(&true));
            let sources =
                |cell: usize| (0..).zip(&around).map(|(bit, &offset)| u32::from(has(cell, offset)) << bit).sum();
            let unknown = (0..known.len()).into_par_iter().filter(|&cell| !known[cell]);
            cells.par_extend(unknown.map(|cell| (cell as u32, sources(cell))).filter(|(_, sources)| *sources != 0));
            cells[done..].iter().for_each(|&(cell, _)| known[cell as usize] = true);
        }
        Self { around, cells }
    }

    /// The offsets of a texel's eight neighbours.
    pub fn ring(width: u32) -> Vec<isize> {
        let width = width as isize;
        vec![-width - 1, -width, -width + 1, -1, 1, width - 1, width, width + 1]
    }

    pub fn apply(&self, values: &mut [f32]) {
        for &(cell, sources) in &self.cells {
            let chosen = (0..).zip(&self.around).filter(|(bit, _)| sources >> bit & 1 == 1);
            let sum: f32 = chosen.map(|(_, &offset)| values[(cell as usize).wrapping_add_signed(offset)]).sum();
            values[cell as usize] = sum / sources.count_ones() as f32;
        }
    }
}

/// Darkens the texels that a filter would read through a wall, where they are far brighter.
/// `hemmed` holds each texel that has a wall nearby, with the distances to it, and `covered` says
/// which texels stand for any surface.
pub fn stop_leaks(hemmed: &[(UVec2, [f32; 4])], covered: &[bool], images: [&mut Rgb; 2]) {
    let [first, second] = images;
    let size = first.size;
    let mut planes: Vec<&mut Vec<f32>> = first.planes.iter_mut().chain(&mut second.planes).collect();
    let before: Vec<f32> = (0..planes[0].len()).map(|texel| planes.iter().map(|plane| plane[texel]).sum()).collect();
    let (mut now, index) = (before.clone(), |texel: UVec2| (texel.y * size.x + texel.x) as usize);
    for &(texel, [left, right, above, below]) in hemmed {
        // The tip of a slanted corner lies a texel from any middle, and the filter reaches two more.
        for step in (0..49).map(|cell| IVec2::new(cell % 7, cell / 7) - 3) {
            let walls = Vec2::new(if step.x < 0 { left } else { right }, if step.y < 0 { above } else { below });
            let (own, other) = (index(texel), index(texel.saturating_add_signed(step).min(size - 1)));
            let beyond =
                (step.abs().as_vec2() / walls).element_sum() > 1.0 && (covered[other] || step.abs().max_element() < 3);
            if beyond && now[other] > LEAK * before[own] && now[own] == before[own] {
                now[other] = before[own];
                planes.iter_mut().for_each(|plane| plane[other] = plane[own]);
            }
        }
    }
}
