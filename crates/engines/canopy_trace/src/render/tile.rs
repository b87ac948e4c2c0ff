//! The part of a frame that one wave fills.
//!
//! A tile is compact, and so is each group of its lanes. Their rays then share nodes, texels and
//! voxels, which stay in the cache.

use std::marker::PhantomData;

use canopy_math::wide::*;
use glam::UVec2;
use rayon::prelude::*;

use crate::path::WAVE;

/// The pixels on a side of a group of lanes.
const SIDE: u32 = 4;
const TILE: UVec2 = UVec2::new(64, WAVE as u32 / 64);

/// A rectangle of `N` planes. No other tile overlaps it.
pub struct Tile<'a, const N: usize> {
    planes: [*mut f32; N],
    width: usize,
    corner: UVec2,
    end: UVec2,
    borrow: PhantomData<&'a mut [f32]>,
}

// SAFETY: a tile is as good as a mutable borrow of its own pixels, and touches no others.
unsafe impl<const N: usize> Send for Tile<'_, N> {}

/// Splits the planes of an image of this size into tiles.
///
/// # Panics
/// If a plane has another size.
pub fn tiles<const N: usize>(planes: [&mut [f32]; N], size: UVec2) -> impl ParallelIterator<Item = Tile<'_, N>> {
    assert!(planes.iter().all(|plane| plane.len() == size.x as usize * size.y as usize));
    let planes = planes.map(|plane| plane.as_mut_ptr());
    let tile = |corner: UVec2| Tile {
        planes,
        width: size.x as usize,
        corner,
        end: (corner + TILE).min(size),
        borrow: PhantomData,
    };
    // The sky's quick tiles come last, so that the threads end together.
    corners(UVec2::ZERO, size, TILE).map(tile).collect::<Vec<_>>().into_iter().rev().par_bridge()
}

/// The corners of the rectangles of one size that cover an area.
#[inline(always)]
fn corners(start: UVec2, end: UVec2, size: UVec2) -> impl Iterator<Item = UVec2> {
    let across = move |y| (start.x..end.x).step_by(size.x as usize).map(move |x| UVec2::new(x, y));
    (start.y..end.y).step_by(size.y as usize).flat_map(across)
}

impl<const N: usize> Tile<'_, N> {
    /// The first pixel of each group of lanes.
    #[inline(always)]
    pub fn groups(&self) -> impl Iterator<Item = UVec2> + use<N> {
        corners(self.corner, self.end, UVec2::splat(SIDE))
    }

    /// Lists an address in each of its lines of the cache.
    pub fn lines(&self, lines: &mut Vec<*const f32>) {
        let width = (self.end.x - self.corner.x) as usize;
        for first in (self.corner.y..self.end.y).map(|y| y as usize * self.width + self.corner.x as usize) {
            for plane in self.planes {
                lines.extend((0..width / LANES + 1).map(|line| plane.wrapping_add(first + line * LANES).cast_const()));
            }
        }
    }

    /// The columns and rows of a group's pixels, and which of them are in the image.
    #[inline(always)]
    pub fn pixels<S: Simd>(&self, simd: S, group: UVec2) -> ([Uw<S>; 2], Mw<S>) {
        let (x, y) = ((lane_indices(simd) & (SIDE - 1)) + group.x, (lane_indices(simd) >> SIDE.ilog2()) + group.y);
        ([x, y], x.simd_lt(self.end.x) & y.simd_lt(self.end.y))
    }

    /// Gives `visit` each of its rows in the first `count` planes, in runs as wide as a group. With each
    /// comes its place in `groups`.
    #[inline(always)]
    fn visit(&mut self, groups: &mut [[Line; N]], count: usize, visit: impl Fn(&mut [f32], &mut [f32])) {
        let (size, side) = ((self.end - self.corner).as_usizevec2(), SIDE as usize);
        for (index, plane) in self.planes[..count].iter().enumerate() {
            for y in 0..size.y {
                let first = (self.corner.y as usize + y) * self.width + self.corner.x as usize;
                // SAFETY: the row lies in the tile.
                let row = unsafe { std::slice::from_raw_parts_mut(plane.add(first), size.x) };
                let (runs, rest) = row.as_chunks_mut::<{ SIDE as usize }>();
                let (band, lane) = (&mut groups[y / side * size.x.div_ceil(side)..], y % side * side);
                for (run, group) in runs.iter_mut().zip(&mut *band) {
                    visit(run, &mut group[index].0[lane..][..side]);
                }
                if !rest.is_empty() {
                    visit(rest, &mut band[runs.len()][index].0[lane..][..rest.len()]);
                }
            }
        }
    }

    /// Copies the first `count` planes into one record for each of its [`groups`](Self::groups).
    pub fn read(&mut self, groups: &mut [[Line; N]], count: usize) {
        self.visit(groups, count, |pixels, lanes| lanes.copy_from_slice(pixels));
    }

    /// Copies them back.
    pub fn write(&mut self, groups: &mut [[Line; N]], count: usize) {
        self.visit(groups, count, |pixels, lanes| pixels.copy_from_slice(lanes));
    }
}
