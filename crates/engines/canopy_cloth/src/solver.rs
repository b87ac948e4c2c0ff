//! The moving state of a cloth.

mod air;
mod contact;
mod patch;
mod self_collision;
mod tether;

use std::sync::{Arc, LazyLock};

use canopy_math::{bounds::Bounds, collider::Solid, dispatch, medium::Gas, sheet::Surface, wide::*, wind::WindField};
use contact::Obstacles;
use glam::{Affine3A, Vec3};
use patch::{Block, Patch, Substep};
use rayon::prelude::*;
use self_collision::SelfCollision;

use crate::{
    Fabric, Pattern, Physics,
    constraint::{Point, Stiffness},
};

/// Substeps between two looks at the air and the colliders.
const TICK: usize = 4;
/// How much faster than a fall across the whole cloth a pull must cross one edge. Stretch under
/// gravity goes with one over its square, at any size and resolution. The first is for few particles,
/// and the second for many, where substeps are dear.
const PULL_SPEED: [f32; 2] = [10.0, 6.6];
/// The particles at which it lies halfway between them.
const MANY: f32 = 2500.0;
/// The share of the constraints' last correction that a substep applies again before it solves them.
/// A steady load then leaves that much less stretch. From a half upwards, the lag feeds vibration.
const WARM_START: f32 = 0.4;
/// The share of the air's dynamic pressure that loads a fluttering cloth, as gravity does.
const FLUTTER: f32 = 0.15;
/// A cloth whose every particle is slower than this, in m/s, is at rest.
const RESTING_SPEED: f32 = 0.005;
/// Seconds at rest before a cloth sleeps.
const RESTING_SECS: f32 = 1.0;

/// What acts on a cloth during a step.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    /// The open air.
    pub wind: &'a WindField,
    /// Boxes of gas, which take the place of the wind inside them.
    pub gases: &'a [Arc<Gas>],
    /// The colliders.
    pub solids: &'a [Solid],
}

impl Surroundings<'_> {
    /// Still air, and nothing to touch.
    pub fn none() -> Self {
        static CALM: LazyLock<WindField> = LazyLock::new(WindField::default);
        Self { wind: &CALM, gases: &[], solids: &[] }
    }
}

/// What a step did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The cloth moved on.
    Moved,
    /// Nothing changed: the cloth sleeps, or no time passed.
    Rested,
    /// The state stopped being finite. It needs a [`Solver::reset`]; the surface is the last good one.
    Diverged,
}

/// A cloth in motion.
///
/// Its guide is where each particle would be in the world if the cloth were an ordinary mesh. Pins
/// follow the guide, and leashes keep particles near it.
#[derive(Debug)]
pub struct Solver {
    pattern: Pattern,
    fabric: Fabric,
    physics: Physics,
    leashes: Vec<f32>,
    /// The guide at the end of the last step.
    guide: Vec<Vec3>,
    /// Positions are relative to this, as a substep's fall would be lost in a distant coordinate.
    origin: Vec3,
    points: Vec<Point>,
    /// The points at the start of a step, and of a tick.
    before: Vec<Point>,
    snapshot: Vec<Point>,
    patches: Vec<Patch>,
    probes: Vec<Option<air::Probe>>,
    obstacles: Obstacles,
    self_collision: SelfCollision,
    surface: Surface,
    bounds: Bounds,
    top_speed: f32,
    secs: f32,
    secs_at_rest: f32,
}

impl Solver {
    /// A cloth at rest on its guide, with no pins. The settings must lie within their limits.
    ///
    /// # Panics
    /// Here and elsewhere, if `guide` does not have one position per particle.
    pub fn new(pattern: Pattern, guide: &[Vec3], fabric: Fabric, physics: Physics) -> Self {
        let count = pattern.vertices.len();
        let zeros = vec![Vec3::ZERO; count];
        let points = vec![[0.0; 4]; count.next_multiple_of(LANES)];
        let mut solver = Self {
            patches: pattern.diamonds.chunks(pattern.patch_size).map(Patch::new).collect(),
            surface: Surface {
                positions: zeros.clone(),
                velocities: zeros.clone(),
                triangles: pattern.triangles.clone(),
            },
            pattern,
            fabric,
            physics,
            leashes: vec![f32::INFINITY; count],
            guide: zeros,
            origin: Vec3::ZERO,
            before: points.clone(),
            snapshot: points.clone(),
            points,
            probes: Vec::new(),
            obstacles: Obstacles::default(),
            self_collision: SelfCollision::default(),
            bounds: Bounds::EMPTY,
            top_speed: 0.0,
            secs: 0.0,
            secs_at_rest: 0.0,
        };
        solver.attach();
        solver.reset(guide);
        solver
    }

    /// The topology.
    pub fn pattern(&self) -> &Pattern {
        &self.pattern
    }

    /// The state after the last step, in the world.
    pub fn surface(&self) -> &Surface {
        &self.surface
    }

    /// Whether steps are skipped until something disturbs the cloth.
    pub fn is_asleep(&self) -> bool {
        self.physics.sleeps && self.secs_at_rest >= RESTING_SECS
    }

    /// Changes the settings, and keeps the motion.
    pub fn configure(&mut self, fabric: Fabric, physics: Physics) {
        let old = (std::mem::replace(&mut self.fabric, fabric), std::mem::replace(&mut self.physics, physics));
        if (old.0.stretch_limit, old.0.bias_limit) != (fabric.stretch_limit, fabric.bias_limit) {
            self.attach();
        } else if old != (fabric, physics) {
            self.secs_at_rest = 0.0;
        }
    }

    /// Sets how far each particle may stray from the guide, in metres: 0 pins it, and infinity frees it.
    pub fn set_leashes(&mut self, leashes: &[f32], guide: &[Vec3]) {
        if self.leashes != leashes {
            self.leashes.copy_from_slice(leashes);
            self.guide.copy_from_slice(guide);
            self.attach();
        }
    }

    /// Puts the cloth at rest on its guide.
    pub fn reset(&mut self, guide: &[Vec3]) {
        self.origin = Bounds::of(guide.iter().copied()).centre().round();
        for (index, (point, &position)) in self.points.iter_mut().zip(guide).enumerate() {
            // A perfectly flat sheet would stand on its edge for ever, rather than buckle.
            let nudge = (Vec3::new(0.618, 0.755, 0.570) * index as f32).fract() - 0.5;
            let scale = if point[3] > 0.0 { self.pattern.spacing * 1e-3 } else { 0.0 };
            *point = (position - self.origin + nudge * scale).extend(point[3]).into();
        }
        self.blocks_mut().for_each(Block::stop);
        self.restart(guide);
    }

    /// Moves the cloth with no effect on its shape, as for a teleport. `guide` is the one after it.
    pub fn carry(&mut self, motion: Affine3A, guide: &[Vec3]) {
        let origin = motion.transform_point3(self.origin);
        for point in &mut self.points {
            *point = motion.transform_vector3(Vec3::from_slice(point)).extend(point[3]).into();
        }
        self.origin = origin;
        self.blocks_mut().for_each(|block| block.turn(&motion.matrix3));
        self.restart(guide);
    }

    /// Advances by `secs`, at the end of which the guide is `guide`. Only the guide of particles
    /// with a finite leash is read.
    pub fn step(&mut self, secs: f32, guide: &[Vec3], surroundings: &Surroundings) -> Outcome {
        if secs <= 0.0 {
            return Outcome::Rested;
        }
        let held = self.leashes.iter().zip(guide.iter().zip(&self.guide)).filter(|(leash, _)| leash.is_finite());
        let guide_speed = held.map(|(_, (to, from))| to.distance_squared(*from)).fold(0.0, f32::max).sqrt() / secs;
        let reach = self.bounds.grown((self.top_speed + guide_speed + 10.0) * secs + self.physics.thickness);
        let solids_changed = self.obstacles.gather(surroundings.solids, reach);
        if solids_changed || guide_speed > 0.0 || (self.is_asleep() && self.sample_air(surroundings, false)) {
            self.secs_at_rest = 0.0;
        }
        if self.is_asleep() {
            return Outcome::Rested;
        }
        self.recentre();
        self.obstacles.place(self.origin, self.physics.thickness, self.pattern.spacing);
        self.aim(guide, secs);
        self.sample_air(surroundings, true);
        self.before.copy_from_slice(&self.points);
        self.run_substeps(secs, guide_speed, guide_speed + surroundings.wind.mean().length());
        if !self.points.as_flattened().iter().fold(true, |finite, value| finite & value.is_finite()) {
            return Outcome::Diverged;
        }
        self.damp(secs);
        self.secs = secs;
        self.publish(secs.recip());
        self.secs_at_rest = if self.top_speed < RESTING_SPEED { self.secs_at_rest + secs } else { 0.0 };
        if self.is_asleep() {
            self.surface.velocities.fill(Vec3::ZERO);
        }
        Outcome::Moved
    }

    fn run_substeps(&mut self, secs: f32, guide_speed: f32, air_speed: f32) {
        let Self { pattern, fabric, physics, points, snapshot, patches, obstacles, self_collision, .. } = self;
        let load = 9.81 + FLUTTER * 0.5 * physics.air_density * air_speed * air_speed / fabric.density;
        let pull = PULL_SPEED[1] + (PULL_SPEED[0] - PULL_SPEED[1]) * MANY / (MANY + points.len() as f32);
        let rate = (pull * (load * pattern.diameter).sqrt() / pattern.spacing).clamp(360.0, 6000.0);
        let count = ((secs * rate * physics.quality / TICK as f32).round() as usize).max(1) * TICK;
        let secs = secs / count as f32;
        // Warm starts repeat each correction, so the fabric is softened to match.
        let stiffness = Stiffness::new(fabric, secs * (1.0 - WARM_START).sqrt(), count, pattern.spacing);
        for index in 0..=count {
            if index % TICK == 0 && index < count {
                snapshot
                    .par_chunks_mut(pattern.patch_size)
                    .zip(points.par_chunks(pattern.patch_size))
                    .for_each(|(to, from)| to.copy_from_slice(from));
                if physics.self_collision {
                    self_collision.find_pairs(pattern, points);
                }
            }
            let substep = Substep { index, count, secs, guide_speed, fabric, physics, obstacles, snapshot };
            let work = (&mut *patches, points.par_chunks_mut(pattern.patch_size), &pattern.patches);
            work.into_par_iter().for_each(|(patch, points, constraints)| {
                patch.advance(points, &substep);
                if index < count {
                    constraints.solve(points, &stiffness, index);
                }
            });
            if index < count {
                pattern.seams.solve(points, &stiffness, index);
                if physics.self_collision {
                    self_collision.separate(points);
                }
            }
        }
    }

    fn blocks_mut(&mut self) -> impl Iterator<Item = &mut Block> {
        self.patches.iter_mut().flat_map(|patch| &mut patch.blocks)
    }

    fn restart(&mut self, guide: &[Vec3]) {
        self.guide.copy_from_slice(guide);
        self.aim(guide, 1.0);
        self.before.copy_from_slice(&self.points);
        self.publish(0.0);
        self.secs_at_rest = 0.0;
    }

    /// Moves the origin by whole metres, which changes no position by more than its last bit.
    fn recentre(&mut self) {
        let shift = (self.bounds.centre() - self.origin).trunc();
        if shift != Vec3::ZERO {
            self.origin += shift;
            self.points.iter_mut().for_each(|point| (Vec3::from_slice(point) - shift).write_to_slice(point));
        }
        // Spare lanes sit on the last particle, so that they stretch no block's bounds.
        let (points, spare) = self.points.split_at_mut(self.leashes.len());
        spare.fill(Vec3::from_slice(&points[points.len() - 1]).extend(0.0).into());
    }

    /// Draws every velocity towards the cloth's mean, which conserves momentum.
    fn damp(&mut self, secs: f32) {
        let kept = (-self.fabric.damping * secs).exp();
        let (mut momentum, mut mass) = (Vec3::ZERO, 0.0);
        let blocks = self.patches.iter().flat_map(|patch| &patch.blocks);
        for (block, areas) in blocks.zip(self.pattern.areas.chunks(LANES)) {
            for (lane, area) in areas.iter().enumerate() {
                momentum += block.velocity.lane(lane) * *area;
                mass += area;
            }
        }
        let offset = momentum / mass * (1.0 - kept);
        dispatch!(simd => {
            for block in self.blocks_mut() {
                block.velocity.set(block.velocity.get(simd) * kept + offset);
            }
        });
    }

    fn publish(&mut self, per_second: f32) {
        let Surface { positions, velocities, .. } = &mut self.surface;
        let mut fastest = 0.0f32;
        let states = self.points.iter().zip(&self.before);
        for ((position, velocity), (now, before)) in positions.iter_mut().zip(velocities).zip(states) {
            *position = Vec3::from_slice(now) + self.origin;
            *velocity = (Vec3::from_slice(now) - Vec3::from_slice(before)) * per_second;
            fastest = fastest.max(velocity.length_squared());
        }
        (self.bounds, self.top_speed) = (Bounds::of(positions.iter().copied()), fastest.sqrt());
    }
}
