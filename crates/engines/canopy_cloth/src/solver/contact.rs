//! Collisions with solids.
//!
//! At each tick, a particle that could reach a solid gets the plane that touches the solid's nearest
//! point. It cannot cross that plane at any speed, so even a wall with no thickness holds.

use canopy_math::{
    bounds::Bounds,
    collider::{Contact, Posed, Shape, Solid},
    dispatch,
    wide::*,
};
use glam::{Vec3, Vec3A};

use super::{
    TICK,
    patch::{Patch, Substep, Vectors, read},
};
use crate::constraint::Point;

/// The most that gravity, air and the cloth's own pull are taken to add to a particle's speed between
/// two looks, in m/s.
const SURPRISE: f32 = 2.0;
/// How fast a particle leaves a solid that it starts in, in m/s.
const ESCAPE_SPEED: f32 = 1.0;
/// The most extra looks along a particle's path, for the second wall of a mesh's inner corner.
const LOOKS_AHEAD: usize = 12;

/// The solids near a cloth.
#[derive(Debug, Default)]
pub(super) struct Obstacles {
    near: Vec<Solid>,
    placed: Vec<Obstacle>,
}

/// A solid, relative to the cloth's origin.
#[derive(Debug)]
struct Obstacle {
    solid: Solid,
    bounds: Bounds,
    /// The gap that particles keep from it.
    margin: f32,
}

impl Obstacles {
    /// Keeps the solids within `reach`, and says whether any came, went, moved or changed.
    pub fn gather(&mut self, solids: &[Solid], reach: Bounds) -> bool {
        let (mut count, mut changed) = (0, false);
        for solid in solids.iter().filter(|solid| solid.bounds().overlaps(reach)) {
            if self.near.get(count).is_none_or(|known| !known.is_same(solid)) || solid.moves() {
                self.near.truncate(count);
                self.near.push(solid.clone());
                changed = true;
            }
            count += 1;
        }
        changed |= count < self.near.len();
        self.near.truncate(count);
        changed
    }

    pub fn place(&mut self, origin: Vec3, thickness: f32, spacing: f32) {
        self.placed.clear();
        self.placed.extend(self.near.iter().cloned().map(|mut solid| {
            solid.from.translation -= Vec3A::from(origin);
            solid.to.translation -= Vec3A::from(origin);
            // Around a curve, particles stand far enough off for the edges between them to clear it.
            let sag = match solid.shape {
                Shape::Sphere { radius }
                | Shape::Capsule { radius, .. }
                | Shape::Torus { minor_radius: radius, .. } => {
                    let radius = radius * solid.to.matrix3.determinant().abs().cbrt();
                    radius.hypot(0.75 * spacing) - radius
                }
                Shape::Box { .. } | Shape::Plane | Shape::Mesh => 0.0,
            };
            let margin = thickness.max(sag);
            Obstacle { bounds: solid.bounds().grown(margin), solid, margin }
        }));
    }
}

/// A moving plane for each of sixteen particles.
#[derive(Debug, Default)]
pub(super) struct Plane {
    normal: Vectors,
    /// The velocity of the solid's surface.
    velocity: Vectors,
    /// The plane's height along its normal at the start of the tick, and how fast that grows.
    height: [f32; LANES],
    rise: [f32; LANES],
    friction: f32,
}

impl Plane {
    /// Lifts particles that left `from` a substep ago onto the plane, with Coulomb friction.
    #[inline(always)]
    pub fn repel<S: Simd>(&self, position: Vw<S>, from: Vw<S>, secs: f32, into_tick: f32) -> Vw<S> {
        let simd = position.x.simd;
        let normal = self.normal.get(simd);
        let height = load(simd, &self.rise, 0).mul_add(into_tick, load(simd, &self.height, 0));
        let depth = (height - position.dot(normal)).max(0.0);
        if !depth.simd_gt(0.0).any_true() {
            return position;
        }
        let slip = position - from - self.velocity.get(simd) * secs;
        let slip = normal.mul_add(-slip.dot(normal), slip);
        let held = (depth * self.friction / slip.length().max(1e-12)).min(1.0);
        slip.mul_add(-held, normal.mul_add(depth, position))
    }
}

/// Sixteen particles, about to spend a tick near one solid.
struct Approach<S: Simd> {
    position: Vw<S>,
    free: Mw<S>,
    surface_velocity: Vw<S>,
    /// Where they are heading over the tick, relative to the solid, and the furthest that they may get.
    travel: Vw<S>,
    reach: Fw<S>,
    secs: f32,
}

impl Obstacle {
    /// Adds the planes that the particles might meet. Returns how many ticks must pass before they can
    /// touch the solid.
    #[inline(always)]
    fn meet<S: Simd>(&self, posed: &Posed, approach: &Approach<S>, planes: &mut Vec<Plane>) -> f32 {
        let Approach { position, free, travel, reach, .. } = *approach;
        let outside = (position - self.bounds.max).max(-position + self.bounds.min).max_element();
        let ticks = (outside / reach).reduce_min();
        if ticks >= 1.0 {
            return ticks;
        }
        let (mut look, mut looks, mut ticks) = (0, 0, 0.0);
        while look <= looks {
            let ahead = travel * (look as f32 / looks.max(1) as f32);
            let Contact { distance, normal } = posed.contact(position + ahead);
            let gap = distance - ahead.dot(normal) - self.margin;
            let mut near = free & gap.simd_lt(reach);
            if look > 0 {
                // A look that has passed through a wall sees its far side.
                near &= gap.simd_gt(-self.margin) & distance.simd_lt(self.margin);
            } else {
                ticks = (gap / reach).reduce_min();
                if self.solid.shell.is_some() && near.any_true() {
                    looks = ((travel.length().reduce_max() * 2.0 / self.margin) as usize).min(LOOKS_AHEAD);
                }
            }
            if near.any_true() {
                planes.push(self.plane(approach, near, normal, gap));
            }
            look += 1;
        }
        ticks
    }

    #[inline(always)]
    fn plane<S: Simd>(&self, approach: &Approach<S>, near: Mw<S>, normal: Vw<S>, gap: Fw<S>) -> Plane {
        let escape = (-gap / approach.secs).max(0.0).min(ESCAPE_SPEED);
        let height = approach.position.dot(normal) - gap.max(0.0);
        let mut plane = Plane {
            height: near.select(height, splat(gap.simd, -1e18)).to_array(),
            rise: (approach.surface_velocity.dot(normal) + escape).to_array(),
            friction: self.solid.friction,
            ..Plane::default()
        };
        plane.normal.set(normal);
        plane.velocity.set(approach.surface_velocity);
        plane
    }
}

impl Patch {
    pub(super) fn find_planes(&mut self, points: &[[Point; LANES]], substep: &Substep) {
        let Substep { index, count, obstacles, guide_speed, .. } = *substep;
        let secs = substep.secs * TICK as f32;
        self.blocks.iter_mut().for_each(|block| block.planes.clear());
        if index == 0 {
            self.next_looks.clear();
            self.next_looks.resize(obstacles.placed.len() * self.blocks.len(), 0);
        }
        for (obstacle, next_looks) in obstacles.placed.iter().zip(self.next_looks.chunks_mut(self.blocks.len())) {
            let posed = obstacle.solid.at(index as f32 / count as f32);
            dispatch!(simd => {
                for ((block, points), next_look) in self.blocks.iter_mut().zip(points).zip(&mut *next_looks) {
                    if index >= *next_look {
                        let (position, weight) = read(simd, points);
                        let surface_velocity = posed.velocity(position);
                        let travel = (block.velocity.get(simd) - surface_velocity) * secs;
                        let reach = travel.length() * 1.5 + (guide_speed + SURPRISE) * secs;
                        let free = weight.simd_gt(0.0);
                        let approach = Approach { position, free, surface_velocity, travel, reach, secs };
                        let ticks = obstacle.meet(&posed, &approach, &mut block.planes);
                        *next_look = index + ticks.min(count as f32) as usize * TICK;
                    }
                }
            });
        }
    }
}
