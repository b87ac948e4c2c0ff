//! One effect's particles.

mod block;
mod motion;
mod quads;
#[cfg(test)]
mod tests;

use block::Block;
use canopy_math::{bounds::Bounds, collider::Solid, dispatch, medium::Gas, sheet::Surface, wide::*, wind::WindField};
use glam::Vec3;
pub use quads::{Lens, Quads};
use rayon::prelude::*;

use crate::{Follow, Particles, shelter::Shelter};

/// Blocks of sixteen particles in one thread's share of work.
const SHARE: usize = 512;
/// Particles that lose their grant die within this time, in seconds.
const DRAIN_SECS: f32 = 1.5;

/// What particles move through.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    /// The open air.
    pub wind: &'a WindField,
    /// Boxes of gas. Inside one, its velocity takes the place of the wind.
    pub gases: &'a [&'a Gas],
    /// Solids that give shelter.
    pub solids: &'a [Solid],
    /// Cloth that gives shelter.
    pub sheets: &'a [&'a Surface],
}

/// Where an effect plays.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Stage {
    /// The middle of the box in which particles are born.
    pub centre: Vec3,
    /// The camera.
    pub eye: Vec3,
}

impl Stage {
    /// The stage for a camera at `eye`, which looks along `forward` and moves at `velocity`, in m/s.
    /// `anchor` is the place of the effect's own entity.
    pub fn new(particles: &Particles, anchor: Vec3, eye: Vec3, forward: Vec3, velocity: Vec3) -> Self {
        let lead = (velocity * 0.25).clamp(particles.region * -0.1, particles.region * 0.1);
        let centre = match particles.follow {
            Follow::Camera => eye + forward * particles.region * 0.38 + lead,
            Follow::Entity => anchor,
        };
        Self { centre, eye }
    }
}

/// How a change of count takes effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Onset {
    /// New particles fade in from the next step, and surplus ones fade out.
    Gradual,
    /// At once, as if the count had always been this.
    Settled,
}

/// One effect's particles, in world space. Each has a place of its own in a list, and is born again
/// when it dies, for as long as that place is within the count.
#[derive(Clone, Debug, Default)]
pub struct Swarm {
    particles: Particles,
    seed: u32,
    count: usize,
    stage: Stage,
    blocks: Vec<Block>,
    shelter: Shelter,
}

impl Swarm {
    /// Takes new settings, and maps the shelter around the stage. Particles stay as they are.
    pub fn prepare(&mut self, particles: &Particles, seed: u32, stage: Stage, surroundings: &Surroundings) {
        (self.particles, self.seed, self.stage) = (*particles, seed, stage);
        if !particles.sheltered || (surroundings.solids.is_empty() && surroundings.sheets.is_empty()) {
            return self.shelter.clear();
        }
        // Particles that are free to leave their box are followed for some way beyond it.
        let width =
            particles.region.x.max(particles.region.z) + if particles.follow == Follow::Entity { 12.0 } else { 0.0 };
        let region = Bounds::of([stage.centre]).grown(width / 2.0);
        self.shelter.update(region, width, surroundings.solids, surroundings.sheets);
    }

    /// Sets the number of particles. Those that stay keep their position and age.
    pub fn resize(&mut self, count: usize, onset: Onset, surroundings: &Surroundings) {
        if count == self.count {
            return;
        }
        self.count = count;
        let seed = self.seed;
        self.blocks.extend((self.blocks.len()..count.div_ceil(LANES)).map(|index| Block::unborn(seed, index)));
        let grace = if onset == Onset::Settled { 0.0 } else { DRAIN_SECS };
        for place in count..self.blocks.len() * LANES {
            let (block, lane) = (&mut self.blocks[place / LANES], place % LANES);
            block.life[lane] = block.life[lane].min(block.age[lane] + grace);
        }
        if onset == Onset::Settled {
            self.advance(None, surroundings);
        }
    }

    /// Moves the particles on by `secs`, and replaces those that die.
    pub fn step(&mut self, secs: f32, surroundings: &Surroundings) {
        if secs > 0.0 {
            self.advance(Some(secs), surroundings);
        }
    }

    fn advance(&mut self, secs: Option<f32>, surroundings: &Surroundings) {
        let mut blocks = std::mem::take(&mut self.blocks);
        blocks.par_chunks_mut(SHARE).enumerate().for_each(|(share, blocks)| {
            let first = share * SHARE * LANES;
            dispatch!(simd => match secs {
                Some(secs) => self.step_blocks(simd, blocks, first, secs, surroundings),
                None => self.settle_blocks(simd, blocks, first, surroundings),
            });
        });
        while blocks.len() > self.count.div_ceil(LANES) && blocks.pop_if(|block| block.is_dead()).is_some() {}
        self.blocks = blocks;
    }

    /// The number of quads that [`write`](Self::write) fills. It is 0 once a swarm has drained.
    pub fn quads(&self) -> usize {
        self.blocks.len() * LANES
    }

    /// The position and the age in seconds of each live particle, as of the last step.
    pub fn live(&self) -> impl Iterator<Item = (Vec3, f32)> {
        self.blocks.iter().flat_map(|block| {
            let live = (0..LANES).filter(|&lane| block.age[lane] < block.life[lane]);
            live.map(|lane| (Vec3::from(block.position.map(|axis| axis[lane])), block.age[lane]))
        })
    }

    /// Brings points back into the box, if it is one that repeats.
    #[inline(always)]
    fn wrapped<S: Simd>(&self, points: Vw<S>) -> Vw<S> {
        if self.particles.follow == Follow::Entity {
            return points;
        }
        let boxes = (points - self.stage.centre) * self.particles.region.recip();
        let whole = Vw::new(boxes.x.round_ties_even(), boxes.y.round_ties_even(), boxes.z.round_ties_even());
        points - whole * self.particles.region
    }
}
