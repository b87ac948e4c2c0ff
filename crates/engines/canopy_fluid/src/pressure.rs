//! Poisson's equation, by conjugate gradients with a multigrid preconditioner (McAdams, Sifakis and
//! Teran 2010). It stays robust around thin and moving solids, where plain multigrid stalls.

use canopy_math::{dispatch, wide::*};
use glam::UVec3;

use crate::lattice::{Cells, Lattice, kind, pass, plain};

const MOST_ITERATIONS: u32 = 16;
/// Two Jacobi steps with Chebyshev's weights, which damp the upper part of the spectrum.
const WEIGHTS: [f32; 2] = [0.57, 1.55];
const COARSEST_ROUNDS: usize = 6;

/// The matrix of one grid. Every neighbour has the weight −1, as a vector is zero outside the gas.
struct Level {
    lattice: Lattice,
    /// Zero outside the gas.
    diagonal: Vec<f32>,
}

struct Coarse {
    level: Level,
    kinds: Vec<f32>,
    /// Its right-hand side, its solution and a spare.
    vectors: [Vec<f32>; 3],
}

pub struct Poisson {
    finest: Level,
    coarse: Vec<Coarse>,
}

impl Level {
    fn new(lattice: Lattice) -> Self {
        Self { lattice, diagonal: lattice.field() }
    }

    fn assemble(&mut self, kinds: &[f32]) {
        // A trace of compressibility gives a sealed pocket a solution, whatever squeezes it.
        let give = (0.05 / self.lattice.size.max_element().pow(2) as f32).max(2e-6);
        pass!(self.lattice, [self.diagonal], |cells, _| {
            let kinds = cells.star(kinds);
            let faces = (kinds.below + kinds.above).element_sum();
            plain([masked(kinds.here.simd_eq(kind::GAS) & faces.simd_gt(0.0), faces + give)])
        });
    }

    #[inline(always)]
    fn product<S: Simd>(&self, cells: Cells<S>, vector: &[f32]) -> Fw<S> {
        let (star, diagonal) = (cells.star(vector), cells.get(&self.diagonal));
        masked(diagonal.simd_gt(0.0), star.here.mul_sub(diagonal, (star.below + star.above).element_sum()))
    }

    #[inline(always)]
    fn scaled<S: Simd>(&self, cells: Cells<S>, residual: Fw<S>, weight: f32) -> Fw<S> {
        let diagonal = cells.get(&self.diagonal);
        masked(diagonal.simd_gt(0.0), residual * weight / diagonal)
    }

    /// One Jacobi step. It returns the dot product of the result and the right-hand side.
    fn relax(&self, right: &[f32], from: &[f32], to: &mut [f32], weight: f32) -> f32 {
        pass!(self.lattice, [to], |cells, _| {
            let right = cells.get(right);
            let value = cells.get(from) + self.scaled(cells, right - self.product(cells, from), weight);
            ([value], [value * right, cells.splat(0.0)])
        })[0]
    }

    /// A V-cycle, whose first step from zero is already in `spare`. It returns what [`relax`](Self::relax) does.
    fn cycle(&self, right: &[f32], solution: &mut [f32], spare: &mut [f32], coarser: &mut [Coarse]) -> f32 {
        self.relax(right, spare, solution, WEIGHTS[1]);
        if let Some((Coarse { level, vectors: [next_right, next, next_spare], .. }, rest)) = coarser.split_first_mut() {
            self.restrict(right, solution, level, next_right, next_spare);
            level.cycle(next_right, next, next_spare, rest);
            self.prolong(&level.lattice, next, solution);
        } else {
            for _ in 0..COARSEST_ROUNDS {
                self.relax(right, solution, spare, WEIGHTS[0]);
                self.relax(right, spare, solution, WEIGHTS[1]);
            }
        }
        self.relax(right, solution, spare, WEIGHTS[1]);
        self.relax(right, spare, solution, WEIGHTS[0])
    }

    /// Sums the residual over each coarse cell, and takes the coarse grid's first step.
    fn restrict(
        &self,
        right: &[f32],
        solution: &[f32],
        coarse: &Level,
        coarse_right: &mut [f32],
        first_step: &mut [f32],
    ) {
        let ([_, row, slice], size) = (self.lattice.strides(), coarse.lattice.size);
        let coarse_row = coarse.lattice.strides()[1];
        coarse.lattice.slices([coarse_right, first_step], 1, 8, |z, [sums, first_step]| {
            let mut pair = vec![0.0; slice];
            dispatch!(simd => {
                if (1..=size.z as usize).contains(&z) {
                    for (near, far) in self.lattice.groups(simd, 2 * z - 1).zip(self.lattice.groups(simd, 2 * z)) {
                        let both = near.get(right) + far.get(right) - self.product(near, solution) - self.product(far, solution);
                        store(both, &mut pair, near.offset);
                    }
                    for y in 1..=size.y as usize {
                        let (lower, upper) = (pair[(2 * y - 1) * row + 1..].as_chunks::<2>().0, pair[2 * y * row + 1..].as_chunks::<2>().0);
                        for ((sum, a), b) in sums[y * coarse_row + 1..][..size.x as usize].iter_mut().zip(lower).zip(upper) {
                            *sum = 0.5 * ((a[0] + b[0]) + (a[1] + b[1]));
                        }
                    }
                }
                for cells in coarse.lattice.groups(simd, z) {
                    store(coarse.scaled(cells, load(simd, sums, cells.offset), WEIGHTS[0]), first_step, cells.offset);
                }
            });
            [0.0; 2]
        });
    }

    /// Adds each coarse cell's value to the cells within it.
    fn prolong(&self, coarse: &Lattice, correction: &[f32], solution: &mut [f32]) {
        let (lattice, row) = (self.lattice, self.lattice.strides()[1]);
        lattice.slices([solution], 1, 1, |z, [values]| {
            dispatch!(simd => for y in (0..lattice.size.y).filter(|_| (1..=lattice.size.z as usize).contains(&z)) {
                let first = UVec3::new(0, y, z as u32 - 1);
                for x in (0..lattice.size.x as usize).step_by(LANES) {
                    let (parents, at) = (load(simd, correction, coarse.index(first / 2) + x / 2), (y as usize + 1) * row + 1 + x);
                    let diagonal = load(simd, &self.diagonal, lattice.index(first) + x);
                    let inside = first_lanes(simd, lattice.size.x as usize - x) & diagonal.simd_gt(0.0);
                    store_partial(load_partial(simd, values, at) + masked(inside, parents.zip_low(parents)), values, at);
                }
            });
            [0.0; 2]
        });
    }
}

impl Poisson {
    pub fn new(lattice: Lattice, open: [[bool; 2]; 3]) -> Self {
        let halved = |size: &UVec3| (size.max_element() > 4).then(|| (*size + 1) / 2);
        let coarse =
            std::iter::successors(Some(lattice.size), halved).skip(1).map(Lattice::new).map(|lattice| Coarse {
                level: Level::new(lattice),
                kinds: lattice.kinds(open),
                vectors: [(); 3].map(|()| lattice.field()),
            });
        Self { finest: Level::new(lattice), coarse: coarse.collect() }
    }

    /// Takes the kinds of the cells. A coarse cell is gas if any cell within it is.
    pub fn assemble(&mut self, kinds: &[f32]) {
        self.finest.assemble(kinds);
        let mut finer = (self.finest.lattice, kinds);
        for Coarse { level, kinds, .. } in &mut self.coarse {
            let (lattice, [_, row, slice]) = (level.lattice, finer.0.strides());
            for first in canopy_math::grid::cells(lattice.size.with_x(1)) {
                let [a, b, c, d] = [0, row, slice, row + slice]
                    .map(|step| finer.1[finer.0.index(first * 2) + step..].as_chunks::<2>().0);
                let children = a.iter().zip(b).zip(c.iter().zip(d));
                for (own, ((a, b), (c, d))) in
                    kinds[lattice.index(first)..][..lattice.size.x as usize].iter_mut().zip(children)
                {
                    *own = f32::from(
                        [a, b, c, d]
                            .iter()
                            .fold(false, |any, pair| any | (pair[0] == kind::GAS) | (pair[1] == kind::GAS)),
                    );
                }
            }
            level.assemble(kinds);
            finer = (lattice, kinds);
        }
    }

    /// What `pressure` leaves of the right-hand side, and the preconditioner's first step for it.
    #[inline(always)]
    pub fn residual<S: Simd>(&self, cells: Cells<S>, right: Fw<S>, pressure: &[f32]) -> [Fw<S>; 2] {
        let residual = self.within(cells, right) - self.finest.product(cells, pressure);
        [residual, self.finest.scaled(cells, residual, WEIGHTS[0])]
    }

    /// `values` in the cells that have an equation, and zero elsewhere.
    #[inline(always)]
    pub fn within<S: Simd>(&self, cells: Cells<S>, values: Fw<S>) -> Fw<S> {
        masked(cells.get(&self.finest.diagonal).simd_gt(0.0), values)
    }

    /// Improves `pressure` until the sum of the squared residuals falls from `squared` to `goal`, and
    /// returns the iterations. The first two vectors come from [`residual`](Self::residual).
    pub fn solve(
        &mut self,
        pressure: &mut [f32],
        [residual, spare, guess, direction]: [&mut [f32]; 4],
        mut squared: f32,
        goal: f32,
    ) -> u32 {
        let (level, mut previous) = (&self.finest, f32::INFINITY);
        for iteration in 0..MOST_ITERATIONS {
            if squared <= goal {
                return iteration;
            }
            let agreement = level.cycle(residual, guess, spare, &mut self.coarse);
            let keep = agreement / std::mem::replace(&mut previous, agreement);
            pass!(level.lattice, [direction], |cells, [old]| plain([old.mul_add(keep, cells.get(guess))]));
            let [curvature, _] = pass!(level.lattice, [], |cells, _| (
                [],
                [cells.get(direction) * level.product(cells, direction), cells.splat(0.0)]
            ));
            let length = agreement / curvature;
            if !(length > 0.0 && length.is_finite()) {
                return iteration;
            }
            [squared, _] = pass!(level.lattice, [pressure, residual, spare], |cells, [pressure, residual, _]| {
                let residual = level.product(cells, direction).mul_add(-length, residual);
                let values = [
                    cells.get(direction).mul_add(length, pressure),
                    residual,
                    level.scaled(cells, residual, WEIGHTS[0]),
                ];
                (values, [residual * residual, cells.splat(0.0)])
            });
        }
        MOST_ITERATIONS
    }
}
