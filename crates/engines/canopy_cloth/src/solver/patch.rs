//! What happens to each particle by itself: gravity, air, tethers and contacts.

use canopy_math::{dispatch, wide::*};
use glam::{Mat3A, Vec3};

use super::{
    TICK, WARM_START,
    air::Airflow,
    contact::{Obstacles, Plane},
    tether::Tether,
};
use crate::{Fabric, Physics, constraint::Point};

/// Sixteen vectors in memory.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
pub(super) struct Vectors([[f32; LANES]; 3]);

impl Vectors {
    #[inline(always)]
    pub fn get<S: Simd>(&self, simd: S) -> Vw<S> {
        Vw::unpack(simd, &self.0)
    }

    #[inline(always)]
    pub fn set<S: Simd>(&mut self, vectors: Vw<S>) {
        self.0 = vectors.pack();
    }

    #[inline(always)]
    pub fn lane(&self, lane: usize) -> Vec3 {
        Vec3::new(self.0[0][lane], self.0[1][lane], self.0[2][lane])
    }

    #[inline(always)]
    pub fn set_lane(&mut self, lane: usize, vector: Vec3) {
        (self.0[0][lane], self.0[1][lane], self.0[2][lane]) = vector.into();
    }
}

/// The positions and weights of sixteen particles in a row.
#[inline(always)]
pub(super) fn read<S: Simd>(simd: S, points: &[Point; LANES]) -> (Vw<S>, Fw<S>) {
    let floats = points.as_flattened();
    let low = load(simd, floats, 0).deinterleave(load(simd, floats, LANES));
    let high = load(simd, floats, 2 * LANES).deinterleave(load(simd, floats, 3 * LANES));
    let ((x, z), (y, weight)) = (low.0.deinterleave(high.0), low.1.deinterleave(high.1));
    (Vw::new(x, y, z), weight)
}

#[inline(always)]
fn write<S: Simd>(position: Vw<S>, weight: Fw<S>, points: &mut [Point; LANES]) {
    let (even, odd) = (position.x.interleave(position.z), position.y.interleave(weight));
    let ((a, b), (c, d)) = (even.0.interleave(odd.0), even.1.interleave(odd.1));
    for (index, pair) in [a, b, c, d].into_iter().enumerate() {
        store(pair, points.as_flattened_mut(), index * LANES);
    }
}

/// Sixteen particles that lie close together.
#[derive(Debug, Default)]
pub(super) struct Block {
    pub velocity: Vectors,
    /// Where free flight led in this substep. The velocity gains whatever the constraints add to
    /// that, which keeps the rounding of positions out of it.
    pub flown: Vectors,
    /// The part of the last substep's correction that the next one starts with.
    warm_start: Vectors,
    pub airflow: Airflow,
    pub tethers: Vec<Tether>,
    pub planes: Vec<Plane>,
}

/// One of the `count` substeps of a step.
pub(super) struct Substep<'a> {
    /// At `count`, it only finishes the one before.
    pub index: usize,
    pub count: usize,
    pub secs: f32,
    /// The speed of the fastest pin, which it may pass to any particle at once.
    pub guide_speed: f32,
    pub fabric: &'a Fabric,
    pub physics: &'a Physics,
    pub obstacles: &'a Obstacles,
    /// Every particle of the cloth, at the start of the tick.
    pub snapshot: &'a [Point],
}

/// The particles that one thread takes.
#[derive(Debug)]
pub(super) struct Patch {
    pub blocks: Vec<Block>,
    /// For each obstacle and block, the first substep at which they might touch.
    pub next_looks: Vec<usize>,
}

impl Block {
    pub fn stop(&mut self) {
        (self.velocity, self.warm_start) = Default::default();
    }

    pub fn turn(&mut self, matrix: &Mat3A) {
        self.warm_start = Vectors::default();
        (0..LANES).for_each(|lane| self.velocity.set_lane(lane, *matrix * self.velocity.lane(lane)));
    }
}

impl Patch {
    pub fn new(diamonds: &[[u32; 4]]) -> Self {
        let block = |diamonds| Block { airflow: Airflow::new(diamonds), ..Block::default() };
        Self { blocks: diamonds.chunks(LANES).map(block).collect(), next_looks: Vec::new() }
    }

    /// Finishes the substep before this one, and flies this one up to its constraints.
    pub fn advance(&mut self, points: &mut [Point], substep: &Substep) {
        let points = points.as_chunks_mut().0;
        let starts_tick = substep.index.is_multiple_of(TICK);
        if starts_tick && substep.index > 0 {
            self.sweep(points, substep, true, false);
        }
        if substep.index < substep.count {
            if starts_tick {
                self.find_planes(points, substep);
                self.face_air(substep);
            }
            self.sweep(points, substep, !starts_tick, true);
        }
    }

    fn sweep(&mut self, points: &mut [[Point; LANES]], substep: &Substep, settle: bool, fly: bool) {
        let Substep { index, count, secs, .. } = *substep;
        let (fraction, into_tick) = (index as f32 / count as f32, ((index + TICK - 1) % TICK + 1) as f32 * secs);
        let (fall, per_second) = (substep.physics.gravity * secs, secs.recip());
        dispatch!(simd => {
            for (block, points) in self.blocks.iter_mut().zip(points.iter_mut()) {
                let (mut position, weight) = read(simd, points);
                let mut velocity = block.velocity.get(simd);
                if settle {
                    let flown = block.flown.get(simd);
                    block.warm_start.set((position - flown) * WARM_START);
                    for tether in &block.tethers {
                        position = tether.restrain(position, fraction);
                    }
                    for plane in &block.planes {
                        position = plane.repel(position, flown - velocity * secs, secs, into_tick);
                    }
                    velocity = (position - flown).mul_add(splat(simd, per_second), velocity);
                }
                if fly {
                    velocity = Vw::select(weight.simd_gt(0.0), block.airflow.blow(velocity + fall), velocity);
                    position = velocity.mul_add(splat(simd, secs), position);
                    block.flown.set(position);
                    position += block.warm_start.get(simd).masked(weight.simd_gt(0.0));
                }
                block.velocity.set(velocity);
                write(position, weight, points);
            }
        });
    }
}
