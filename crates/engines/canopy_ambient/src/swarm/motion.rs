//! Birth and flight.

use canopy_math::{outline, wide::*};
use glam::{Affine3A, Vec3};

use super::{
    Surroundings, Swarm,
    block::{Block, Traits, draw, next, within},
};
use crate::Follow;

/// The most boxes of gas that particles feel.
const MOST_GASES: usize = 16;
/// Places that a birth tries, to find one under the open sky.
const BIRTH_TRIES: usize = 3;

/// The air, ready to be sampled.
struct Air<'a> {
    surroundings: &'a Surroundings<'a>,
    grid_from_world: [Affine3A; MOST_GASES],
}

impl<'a> Air<'a> {
    fn new(surroundings: &'a Surroundings<'a>) -> Self {
        let inverse =
            |index| surroundings.gases.get(index).map(|gas: &&canopy_math::medium::Gas| gas.world_from_grid.inverse());
        Self { surroundings, grid_from_world: std::array::from_fn(|index| inverse(index).unwrap_or_default()) }
    }

    #[inline(always)]
    fn velocity<S: Simd>(&self, points: Vw<S>) -> Vw<S> {
        let mut velocity = self.surroundings.wind.at(points);
        for (gas, grid_from_world) in self.surroundings.gases.iter().zip(&self.grid_from_world) {
            let [x, y, z] = &gas.velocity;
            let cells = points.transformed(grid_from_world);
            let inside = cells.min(-cells + x.size.as_vec3()).min_element().simd_gt(0.0);
            if inside.any_true() {
                let flow = Vw::new(x.sample_wide(cells), y.sample_wide(cells), z.sample_wide(cells));
                // A box that sleeps is exactly still, and the wind blows through it.
                velocity = Vw::select(inside & flow.dot(flow).simd_gt(0.0), flow, velocity);
            }
        }
        velocity
    }
}

impl Swarm {
    /// Steps the particles of some blocks, the first of which has place `first`.
    #[inline(always)]
    pub(super) fn step_blocks<S: Simd>(
        &self,
        simd: S,
        blocks: &mut [Block],
        first: usize,
        secs: f32,
        around: &Surroundings,
    ) {
        let air = Air::new(around);
        let pull = splat(simd, 1.0 - (-secs / self.particles.inertia).exp());
        for (index, block) in blocks.iter_mut().enumerate() {
            let (position, age) = (Vw::unpack(simd, &block.position), Fw::load_array(simd, block.age) + secs);
            let drift = self.drift(&air, position, age, Traits::of(Uw::load_array(simd, block.seed)));
            let velocity = Vw::unpack(simd, &block.velocity).lerp(drift, pull);
            let position = self.wrapped(position + velocity * secs);
            // The display runs up to a step behind, so a particle lives until it is a step under cover.
            let covered = (position.y + velocity.y.abs() * secs).simd_lt(self.shelter.height(position));
            let life = covered.select(splat(simd, 0.0), Fw::load_array(simd, block.life));
            (block.position, block.velocity) = (Vw::pack(position), Vw::pack(velocity));
            (block.age, block.life) = (age.to_array(), life.to_array());
            let due = self.due(simd, block, first + index * LANES);
            if due.any_true() {
                self.give_birth(block, due, &air, false);
            }
        }
    }

    /// Fills the empty places with particles of all ages.
    #[inline(always)]
    pub(super) fn settle_blocks<S: Simd>(&self, simd: S, blocks: &mut [Block], first: usize, around: &Surroundings) {
        let air = Air::new(around);
        for (index, block) in blocks.iter_mut().enumerate() {
            let due = self.due(simd, block, first + index * LANES);
            self.give_birth(block, due, &air, true);
        }
    }

    /// The particles of a block that are dead, and within the count.
    #[inline(always)]
    fn due<S: Simd>(&self, simd: S, block: &Block, first: usize) -> Mw<S> {
        let granted = lane_numbers(simd).simd_lt(self.count.saturating_sub(first) as f32);
        granted & Fw::load_array(simd, block.age).simd_ge(Fw::load_array(simd, block.life))
    }

    /// The velocity that a particle tends towards.
    #[inline(always)]
    fn drift<S: Simd>(&self, air: &Air, position: Vw<S>, age: Fw<S>, traits: Traits<S>) -> Vw<S> {
        let particles = &self.particles;
        let mut drift = air.velocity(position) * particles.ride;
        drift.y -= within(particles.fall, traits.bulk);
        if particles.sway > 0.0 {
            let turns = traits.turns(age, particles.sway_rate);
            let ((x, y), (z, _)) = (sin_cos_turns(turns), sin_cos_turns(turns.mul_add(0.71, traits.hue)));
            drift += Vw::new(x, y * z * 0.6, z) * particles.sway;
        }
        drift
    }

    /// Kept out of line: most blocks have no birth in a step.
    #[inline(never)]
    fn give_birth<S: Simd>(&self, block: &mut Block, due: Mw<S>, air: &Air, settled: bool) {
        let simd = due.token();
        outline!(simd => {
            let old_seed = Uw::load_array(simd, block.seed);
            let mut seed = old_seed;
            let mut position = self.birthplace(&mut seed);
            let life = within(self.particles.life, draw(&mut seed));
            let age = if settled { life * draw(&mut seed) } else { splat(simd, 0.0) };
            seed = next(seed);
            let velocity = self.drift(air, position, age, Traits::of(seed));
            if self.particles.follow == Follow::Entity {
                position = velocity.mul_add(age, position);
            }
            block.position = Vw::pack(Vw::select(due, position, Vw::unpack(simd, &block.position)));
            block.velocity = Vw::pack(Vw::select(due, velocity, Vw::unpack(simd, &block.velocity)));
            block.age = due.select(age, Fw::load_array(simd, block.age)).to_array();
            block.life = due.select(life, Fw::load_array(simd, block.life)).to_array();
            block.seed = due.select(seed, old_seed).to_array();
        });
    }

    /// A random point of the box: away from the lens, and under the open sky if one is found.
    #[inline(always)]
    fn birthplace<S: Simd>(&self, seed: &mut Uw<S>) -> Vw<S> {
        let (simd, region, stage) = (seed.simd, self.particles.region, self.stage);
        let (floor, ceiling) = (stage.centre.y - region.y / 2.0, stage.centre.y + region.y / 2.0);
        let (mut place, mut seeking) = (Vw::zero(simd), Mw::splat(simd, true));
        // Each lane's seed moves on by the same amount, whatever its neighbours need.
        let mut tries = next(*seed ^ 0x5bd1_e995);
        *seed = next(*seed);
        for _ in 0..BIRTH_TRIES {
            let mut point =
                (Vw::new(draw(&mut tries), splat(simd, 0.5), draw(&mut tries)) - 0.5) * region + stage.centre;
            let lowest = self.shelter.height(point).max(floor).min(ceiling);
            point.y = lerp(lowest, splat(simd, ceiling), draw(&mut tries));
            place = Vw::select(seeking, point, place);
            seeking &= lowest.simd_ge(ceiling);
            if !seeking.any_true() {
                break;
            }
        }
        let offset = place - stage.eye + Vec3::X * 1e-6;
        let clearance = self.particles.clearance;
        Vw::select(offset.length().simd_lt(clearance), offset.normalize() * clearance + stage.eye, place)
    }
}
