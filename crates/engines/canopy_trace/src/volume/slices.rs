//! The march of a narrow bundle of camera rays, through each slice of cells in turn.
//!
//! In a slice the rays lie among the same few cells, so each cell is read once for all of them. It needs
//! no jitter either, as the gas between two slices is their blend.

use canopy_math::wide::*;
use fearless_simd::f32x4;

use super::{
    Cloud,
    march::{Crossing, Haze, MOST_STEPS},
};

/// Steps that are longer than this, in cells, cost less than slices do.
const LONGEST_STEP: f32 = 3.0;
/// The rays share one phase, so theirs may differ by no more than this share.
const PHASE_SPREAD: f32 = 0.04;

/// Sixteen chords on the axes of the slices. Slices lie at whole depths, which rise along the rays.
struct Bundle<S: Simd> {
    /// The two axes within a slice, then the one across.
    axes: [usize; 3],
    /// Takes a depth to its slice.
    sign: f32,
    /// Along each of the first two axes: the rays' places at depth 0, and what a slice adds.
    lines: [[Fw<S>; 2]; 2],
    /// The same for a line below them all, and for one above.
    bounds: [[[f32; 2]; 2]; 2],
    /// The depths at which the rays start and end, and the first and last slices that they need.
    ends: [Fw<S>; 2],
    range: [f32; 2],
    /// From one slice to the next.
    metres: Fw<S>,
    phase: f32,
}

impl<S: Simd> Bundle<S> {
    /// `None` if the rays are no bundle, or lie more than two cells apart.
    #[inline(always)]
    fn new(Crossing { chord, phase, .. }: &Crossing<S>) -> Option<Self> {
        let (exists, middle) = (chord.exists(), chord.direction.lane(LANES / 2));
        let across = middle.abs().max_position();
        let (axes, sign) = ([usize::from(across == 0), 2 - usize::from(across == 2), across], middle[across].signum());
        let (origin, direction) = ((chord.origin - glam::Vec3::splat(0.5)).to_array(), chord.direction.to_array());
        let (start, pace) = (origin[across] * sign, direction[across] * sign);
        let (metres, ends) = (pace.recip(), [pace.mul_add(chord.near, start), pace.mul_add(chord.far, start)]);
        let first = exists.select(ends[0], splat(pace.simd, f32::MAX)).reduce_min().floor();
        let last = exists.select(ends[1], splat(pace.simd, f32::MIN)).reduce_max().ceil();
        let mean = phase.reduce_sum() / LANES as f32;
        let mut fits = (pace.simd_gt(0.0) & (*phase - mean).abs().simd_le(0.5 * PHASE_SPREAD * mean)).all_true();
        let (mut lines, mut bounds) = ([[pace; 2]; 2], [[[0.0; 2]; 2]; 2]);
        for (index, axis) in axes[..2].iter().enumerate() {
            let slope = direction[*axis] * metres;
            let place = slope.mul_add(-start, origin[*axis]);
            let (near, far) = (slope.mul_add(first, place), slope.mul_add(last, place));
            let (low, high) = ([near.reduce_min(), far.reduce_min()], [near.reduce_max(), far.reduce_max()]);
            fits &= high[0] - low[0] < 2.0 && high[1] - low[1] < 2.0;
            let line = |[near, far]: [f32; 2]| {
                let slope = (far - near) / (last - first);
                [near - slope * first, slope]
            };
            (lines[index], bounds[index]) = ([place, slope], [line(low), line(high)]);
        }
        let ends = [ends[0], exists.select(ends[1], ends[0])];
        (fits && (1.0..MOST_STEPS).contains(&(last - first))).then_some(Self {
            axes,
            sign,
            lines,
            bounds,
            ends,
            range: [first, last],
            metres,
            phase: mean,
        })
    }

    /// How much of each ray a slice stands for, in metres: the part of its tent that lies between the ends.
    #[inline(always)]
    fn length(&self, depth: f32) -> Fw<S> {
        let (near, far) = (self.ends[0] - depth, self.ends[1] - depth);
        if (near.simd_le(-1.0) & far.simd_ge(1.0)).all_true() {
            return self.metres;
        }
        let (near, far) = (near.max(-1.0).min(1.0), far.max(-1.0).min(1.0));
        (far * far.abs().mul_add(-0.5, 1.0) - near * near.abs().mul_add(-0.5, 1.0)) * self.metres
    }
}

/// Sixteen slices in a row, with the lowest cell that the rays need in each.
struct Run<S: Simd> {
    depths: Fw<S>,
    corners: [Fw<S>; 2],
    /// Those that lie near gas.
    wanted: Mw<S>,
}

/// Room for the cells of a run that hold gas.
pub struct Slices<S: Simd> {
    /// Extinction, and the radiance sent along the rays.
    cells: [[[[f32; 4]; 4]; 4]; LANES],
    /// Each slice's lowest cell, and its depth.
    places: [[f32; 3]; LANES],
    blends: [[Fw<S>; 4]; LANES],
}

impl<S: Simd> Slices<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        Self { cells: bytemuck::Zeroable::zeroed(), places: [[0.0; 3]; _], blends: [[splat(simd, 0.0); 4]; _] }
    }

    /// It returns false, and does nothing, if the rays have to take steps of their own.
    #[inline(always)]
    pub fn march(&mut self, cloud: &Cloud, path: &Crossing<S>, haze: &mut Haze<S>) -> bool {
        let (simd, size) = (path.phase.simd, cloud.size());
        if cloud.stride > LONGEST_STEP || size.min_element() < 4 {
            return false;
        }
        let Some(bundle) = Bundle::new(path) else { return false };
        let [first, last] = bundle.range;
        for start in (first as i32..=last as i32).step_by(LANES) {
            let depths = lane_numbers(simd) + start as f32;
            let (mut corners, mut wide) = ([depths; 2], Mw::splat(simd, false));
            for (corner, [low, high]) in corners.iter_mut().zip(&bundle.bounds) {
                *corner = depths.mul_add(low[1], low[0]).floor();
                wide |= (depths.mul_add(high[1], high[0]) - *corner).simd_gt(2.0);
            }
            let run = Run { depths, corners, wanted: depths.simd_le(last) };
            match (wide & run.wanted).any_true() {
                true => self.cross::<4>(cloud, &bundle, run, haze),
                false => self.cross::<3>(cloud, &bundle, run, haze),
            }
            if haze.is_opaque() {
                break;
            }
        }
        true
    }

    /// Crosses slices in which the rays lie among `N` by `N` cells.
    #[inline(always)]
    fn cross<const N: usize>(&mut self, cloud: &Cloud, bundle: &Bundle<S>, mut run: Run<S>, haze: &mut Haze<S>) {
        let (simd, size, [u, v, w]) = (run.depths.simd, cloud.size(), bundle.axes);
        let strides = [1, size.x as usize, (size.x * size.y) as usize];
        let mut first = (run.depths * bundle.sign).max(0.0).min(size[w] as f32 - 1.0) * strides[w] as f32;
        for (corner, axis) in run.corners.iter_mut().zip([u, v]) {
            *corner = corner.max(0.0).min((size[axis] - N as u32) as f32);
            first = corner.mul_add(strides[axis] as f32, first);
        }
        let (first, phase) =
            (to_index(first), f32x4::load_array(simd, [0.0, bundle.phase, bundle.phase, bundle.phase]));
        let (near, mut count) = (cloud.clearance(first).simd_lt(N as f32 - 1.0), 0);
        let (first, [across, down]) = (first.to_array(), [strides[u], strides[v]]);
        for lane in set_lanes(run.wanted & near) {
            let (voxels, mut most) = (&cloud.voxels[first[lane] as usize..], f32x4::splat(simd, 0.0));
            for row in 0..N {
                for column in 0..N {
                    let voxel = &voxels[row * down + column * across].0;
                    let lit =
                        f32x4::from_slice(simd, &voxel[3..7]).mul_add(phase, f32x4::from_slice(simd, &voxel[..4]));
                    (self.cells[count % LANES][row][column], most) = (lit.to_array(), most.max(lit));
                }
            }
            self.places[count % LANES] = [run.corners[0][lane], run.corners[1][lane], run.depths[lane]];
            count += usize::from(most.simd_gt(0.0).any_true());
        }
        let [[x, dx], [y, dy]] = bundle.lines;
        for ((blend, cells), &[left, top, depth]) in self.blends[..count].iter_mut().zip(&self.cells).zip(&self.places)
        {
            let weights = [tents::<S, N>(dx.mul_add(depth, x) - left), tents::<S, N>(dy.mul_add(depth, y) - top)];
            let mut sums = [splat(simd, 0.0); 4];
            for (cells, down) in cells.iter().zip(&weights[1]) {
                for (cell, across) in cells.iter().zip(&weights[0]) {
                    let weight = *down * *across;
                    for (sum, value) in sums.iter_mut().zip(cell) {
                        *sum = weight.mul_add(*value, *sum);
                    }
                }
            }
            *blend = sums;
        }
        for (blend, &[.., depth]) in self.blends[..count].iter().zip(&self.places) {
            haze.add_lit(*blend, bundle.length(depth));
        }
    }
}

/// The weights of `N` cells at some places among them. Beyond the outer ones they are constant.
#[inline(always)]
fn tents<S: Simd, const N: usize>(place: Fw<S>) -> [Fw<S>; N] {
    let mut weights = [splat(place.simd, 1.0); N];
    for cell in 1..N {
        weights[cell] = saturate(place - (cell - 1) as f32);
        weights[cell - 1] -= weights[cell];
    }
    weights
}
