//! The part of a frame that one wave fills.
//!
//! A tile is compact, and so is each group of its lanes. Their rays then share nodes, texels and
//! voxels, which stay in the cache.

use std::marker::PhantomData;

use canopy_math::wide::*;
use fearless_simd::f32x4;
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

    /// The columns and rows of a group's pixels, and which of them are in the image.
    #[inline(always)]
    pub fn pixels<S: Simd>(&self, simd: S, group: UVec2) -> ([Uw<S>; 2], Mw<S>) {
        let (x, y) = ((lane_indices(simd) & (SIDE - 1)) + group.x, (lane_indices(simd) >> SIDE.ilog2()) + group.y);
        ([x, y], x.simd_lt(self.end.x) & y.simd_lt(self.end.y))
    }

    /// Where each of a group's pixels lies in a plane, if that is in the tile.
    #[inline(always)]
    fn place(&self, group: UVec2, lane: usize) -> Option<usize> {
        let pixel = group.saturating_add(UVec2::new(lane as u32 % SIDE, lane as u32 / SIDE));
        (pixel.cmpge(self.corner) & pixel.cmplt(self.end))
            .all()
            .then(|| pixel.y as usize * self.width + pixel.x as usize)
    }

    /// A group's pixels in the first `M` planes, and zero outside the tile.
    #[inline(always)]
    pub fn get<S: Simd, const M: usize>(&self, simd: S, group: UVec2) -> [Fw<S>; M] {
        let (mut values, whole) = ([splat(simd, 0.0); M], self.place(group, LANES - 1).and(self.place(group, 0)));
        for (values, plane) in values.iter_mut().zip(self.planes) {
            if let Some(first) = whole {
                let mut rows = [f32x4::splat(simd, 0.0); SIDE as usize];
                for (row, values) in rows.iter_mut().enumerate() {
                    // SAFETY: the group's first and last pixels lie in the tile, and so all do.
                    *values = f32x4::load_array(simd, unsafe {
                        plane.add(first + row * self.width).cast::<[f32; 4]>().read()
                    });
                }
                *values = join(rows);
            } else {
                // SAFETY: the pixel lies in the tile.
                let read =
                    |lane: usize| self.place(group, lane).map_or(0.0, |place| unsafe { plane.add(place).read() });
                *values = Fw::load_array(simd, std::array::from_fn(read));
            }
        }
        values
    }

    /// Overwrites a group's pixels in the first planes.
    #[inline(always)]
    pub fn set<S: Simd>(&mut self, group: UVec2, values: &[Fw<S>]) {
        let whole = self.place(group, LANES - 1).and(self.place(group, 0));
        for (values, plane) in values.iter().zip(self.planes) {
            if let Some(first) = whole {
                // Four groups share each of four lines of the cache. Each asks for one of the lines below.
                prefetch(plane.wrapping_add(first + (SIDE + group.x / SIDE % SIDE) as usize * self.width));
                for (row, values) in quarters(*values).into_iter().enumerate() {
                    // SAFETY: the group's first and last pixels lie in the tile, and so all do.
                    unsafe { plane.add(first + row * self.width).cast::<[f32; 4]>().write(values.to_array()) };
                }
            } else {
                for (place, value) in (0..LANES).map(|lane| self.place(group, lane)).zip(values.to_array()) {
                    // SAFETY: the pixel lies in the tile.
                    place.inspect(|&place| unsafe { plane.add(place).write(value) });
                }
            }
        }
    }
}
