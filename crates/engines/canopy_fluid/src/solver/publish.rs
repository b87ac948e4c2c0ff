//! The state as renderers and game code see it.

use canopy_math::{
    dispatch,
    grid::Grid,
    medium::{Albedo, Gas},
    wide::*,
};
use glam::{Affine3A, UVec3, Vec3};
use rayon::prelude::*;

use super::{CLEAR, Dye, Solver};
use crate::blackbody::{DARK, glow};

/// The share of a box's longest edge over which its gas fades at an open face.
const FEATHER: f32 = 0.1;

impl Solver {
    /// Overwrites `gas`, in the memory that it has. An empty box is one cell of still air.
    pub fn publish(&self, gas: &mut Gas) {
        let (size, air) = (self.lattice.size, self.air);
        gas.world_from_grid = self.world_from_grid[1];
        if self.is_asleep() {
            let [empty, temperature] = [0.0, air.temperature].map(|value| Grid::filled(UVec3::ONE, value));
            let world_from_grid = self.world_from_grid[0] * Affine3A::from_scale(size.as_vec3());
            *gas = Gas {
                world_from_grid,
                velocity: [(); 3].map(|()| empty.clone()),
                extinction: empty,
                temperature,
                ..Gas::default()
            };
            return;
        }
        let ([x, y, z], turn) = (&mut gas.velocity, gas.world_from_grid.matrix3 * self.domain.cell().recip());
        let [u, v, w] = &self.velocity;
        let hottest = self.copy(
            [&self.smoke, &self.heat, u, v, w],
            [&mut gas.extinction, &mut gas.temperature, x, y, z],
            f32::MIN,
            |[smoke, heat, u, v, w]| {
                let turned = |row: usize| turn.x_axis[row] * u + turn.y_axis[row] * v + turn.z_axis[row] * w;
                // Lowering all smoke by the threshold leaves no edge where it ends.
                (
                    [(smoke - CLEAR).max(0.0), heat + air.temperature, turned(0), turned(1), turned(2)],
                    heat + air.temperature > DARK,
                )
            },
        );
        gas.emission = (hottest && air.fire.glow > 0.0).then(|| {
            let mut grids = gas.emission.take().unwrap_or_default();
            self.copy([&self.heat], grids.each_mut(), DARK - air.temperature, |[heat]| {
                ((glow(heat + air.temperature) * air.fire.glow).to_array(), false)
            });
            grids
        });
        std::iter::once(&mut gas.extinction)
            .chain(gas.emission.iter_mut().flatten())
            .for_each(|grid| self.feather(grid));
        gas.albedo = match (&self.dye, std::mem::take(&mut gas.albedo)) {
            (Dye::Mixed(dye), old) => {
                let mut grids = if let Albedo::Varying(grids) = old { grids } else { Default::default() };
                self.copy(dye.each_ref(), grids.each_mut(), f32::MIN, |[r, g, b, weight]| {
                    ([r, g, b].map(|part| ((part + 5e-10) / (weight + 1e-9)).min(1.0)), false)
                });
                Albedo::Varying(grids)
            }
            (Dye::Uniform(colour), _) => Albedo::Uniform(*colour),
            (Dye::Unknown, _) => Albedo::Uniform(Vec3::ONE),
        };
    }

    /// Fades a grid out towards each open face, so that gas leaves the box with no visible edge.
    fn feather(&self, grid: &mut Grid<f32>) {
        let (size, width) = (grid.size, (self.domain.resolution as f32 * FEATHER).max(1.0));
        let [across, up, deep]: [Vec<f32>; 3] = std::array::from_fn(|axis| {
            let ([low, high], count) = (self.domain.open.by_axis()[axis], size[axis]);
            let fade = |open: bool, inside: u32| match open {
                true => ((inside as f32 + 0.5) / width.min(count as f32 / 4.0)).min(1.0).powi(2),
                false => 1.0,
            };
            (0..count).map(|cell| fade(low, cell) * fade(high, count - 1 - cell)).collect()
        });
        let slices = grid.values.par_chunks_mut((size.x * size.y) as usize).zip(deep).with_min_len(16);
        slices.for_each(|(slice, deep)| {
            dispatch!(_simd => for (row, up) in slice.chunks_mut(across.len()).zip(&up) {
                row.iter_mut().zip(&across).for_each(|(value, across)| *value *= across * up * deep);
            });
        });
    }

    /// Fills grids with a function of fields, and says whether its flag was set in any cell. The function
    /// is taken to give zeros where the first field is no more than `least`.
    #[inline(always)]
    fn copy<const I: usize, const O: usize>(
        &self,
        fields: [&Vec<f32>; I],
        grids: [&mut Grid<f32>; O],
        least: f32,
        convert: impl Fn([f32; I]) -> ([f32; O], bool) + Sync,
    ) -> bool {
        let (size, width) = (self.lattice.size, self.lattice.size.x as usize);
        let mut chunks = grids.map(|grid| {
            grid.size = size;
            grid.values.resize(size.element_product() as usize, 0.0);
            grid.values.chunks_mut(width * size.y as usize)
        });
        let slices: Vec<[&mut [f32]; O]> =
            (0..size.z).map(|_| chunks.each_mut().map(|chunks| chunks.next().unwrap_or_default())).collect();
        let fill = |(z, mut parts): (usize, [&mut [f32]; O])| {
            let mut any = false;
            dispatch!(simd => for y in 0..size.y {
                let start = self.lattice.index(UVec3::new(0, y, z as u32));
                // Rows of a known length let the compiler work on a whole group of cells at once.
                for x in (0..width).step_by(LANES) {
                    let (mut from, mut to, length) = ([[0.0; LANES]; I], [[0.0; LANES]; O], (width - x).min(LANES));
                    for (row, field) in from.iter_mut().zip(fields) {
                        row.copy_from_slice(&field[start + x..][..LANES]);
                    }
                    if Fw::load_array(simd, from[0]).simd_gt(least).any_true() {
                        for lane in 0..LANES {
                            let mut cell = [0.0; I];
                            (0..I).for_each(|index| cell[index] = from[index][lane]);
                            let (values, flag) = convert(cell);
                            (0..O).for_each(|index| to[index][lane] = values[index]);
                            any |= flag & (lane < length);
                        }
                    }
                    for (part, row) in parts.iter_mut().zip(to) {
                        store_partial(Fw::load_array(simd, row), &mut part[y as usize * width..][..width], x);
                    }
                }
            });
            any
        };
        slices.into_par_iter().enumerate().with_min_len(4).map(fill).reduce(|| false, |a, b| a | b)
    }
}
