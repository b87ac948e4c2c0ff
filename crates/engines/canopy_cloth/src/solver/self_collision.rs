//! Keeps particles apart, as spheres too large for one another to slip between.

use canopy_math::{bounds::Bounds, dispatch, wide::*};
use glam::{Vec3, Vec3A, Vec4};

use super::patch::{Vectors, read};
use crate::{Pattern, constraint::Point};

/// The least distance between particles, in typical edges. A square of the mesh has a hole of 0.71.
const SEPARATION: f32 = 0.9;
/// Particles within this many edges are watched for a tick, unless they are that close at rest.
const WATCHED: f32 = 1.6;
/// Bounds the work for a cloth that is crushed to a point.
const PAIRS_PER_PARTICLE: usize = 24;
const FRICTION: f32 = 0.3;

#[derive(Debug)]
struct Pair {
    particles: [u32; 2],
    /// From the first to the second, after the last substep.
    offset: Vec3A,
}

/// Sixteen boxes.
#[derive(Clone, Copy, Debug, Default)]
struct Boxes {
    min: Vectors,
    max: Vectors,
}

#[derive(Debug, Default)]
pub(super) struct SelfCollision {
    rest: Vec<[Point; LANES]>,
    /// The box around each block, and around each sixteen blocks.
    levels: [Vec<Boxes>; 2],
    pairs: Vec<Pair>,
    separation: f32,
}

impl Boxes {
    #[inline(always)]
    fn overlapping<S: Simd>(&self, simd: S, other: Bounds) -> SetBits {
        let gap = (self.min.get(simd) - other.max).max(-self.max.get(simd) + other.min);
        set_lanes(gap.max_element().simd_le(0.0))
    }

    #[inline(always)]
    fn enclose<S: Simd>(&mut self, lane: usize, min: Vw<S>, max: Vw<S>) {
        self.min.set_lane(lane, Vec3::new(min.x.reduce_min(), min.y.reduce_min(), min.z.reduce_min()));
        self.max.set_lane(lane, Vec3::new(max.x.reduce_max(), max.y.reduce_max(), max.z.reduce_max()));
    }
}

impl SelfCollision {
    /// Lists the particles that might meet during this tick.
    pub fn find_pairs(&mut self, pattern: &Pattern, points: &[Point]) {
        let (blocks, count) = (points.as_chunks::<LANES>().0, pattern.rest.len());
        if self.rest.is_empty() {
            let point = |index: usize| pattern.rest[index.min(count - 1)].extend(0.0).into();
            self.rest =
                (0..blocks.len()).map(|block| std::array::from_fn(|lane| point(block * LANES + lane))).collect();
            let mut empty = Boxes::default();
            for lane in 0..LANES {
                empty.min.set_lane(lane, Vec3::MAX);
                empty.max.set_lane(lane, Vec3::MIN);
            }
            self.levels = [LANES, LANES * LANES].map(|size| vec![empty; blocks.len().div_ceil(size)]);
        }
        let watched = WATCHED * pattern.spacing;
        self.separation = SEPARATION * pattern.spacing;
        self.pairs.clear();
        dispatch!(simd => {
            let [leaves, branches] = &mut self.levels;
            for (block, points) in blocks.iter().enumerate() {
                let position = read(simd, points).0;
                leaves[block / LANES].enclose(block % LANES, position, position);
            }
            for (group, boxes) in leaves.iter().enumerate() {
                branches[group / LANES].enclose(group % LANES, boxes.min.get(simd), boxes.max.get(simd));
            }
            for (block, own) in blocks.iter().enumerate() {
                let (boxes, lane) = (&leaves[block / LANES], block % LANES);
                let reach = Bounds { min: boxes.min.lane(lane), max: boxes.max.lane(lane) }.grown(watched);
                let (position, rest) = (read(simd, own).0, read(simd, &self.rest[block]).0);
                for (branch, boxes) in branches.iter().enumerate().skip(block / (LANES * LANES)) {
                    for group in boxes.overlapping(simd, reach).map(|lane| branch * LANES + lane) {
                        for other in leaves[group].overlapping(simd, reach).map(|lane| group * LANES + lane) {
                            if other < block || self.pairs.len() > PAIRS_PER_PARTICLE * count {
                                continue;
                            }
                            for (lane, (point, at_rest)) in blocks[other].iter().zip(&self.rest[other]).enumerate() {
                                let (now, then) = (position - Vec3::from_slice(point), rest - Vec3::from_slice(at_rest));
                                let near = now.dot(now).simd_lt(watched * watched);
                                for own_lane in set_lanes(near & then.dot(then).simd_gt(watched * watched)) {
                                    let (first, second) = (block * LANES + own_lane, other * LANES + lane);
                                    if first < second && second < count {
                                        let offset = Vec3A::from_slice(point) - Vec3A::from_slice(&own[own_lane]);
                                        self.pairs.push(Pair { particles: [first as u32, second as u32], offset });
                                    }
                                }
                            }
                        }
                    }
                }
            }
        });
    }

    /// Pushes the listed pairs apart, with friction. They change at every tick and often share a
    /// particle, so they are solved one by one, each in one vector register.
    pub fn separate(&mut self, points: &mut [Point]) {
        for pair in &mut self.pairs {
            let [first, second] = pair.particles.map(|particle| Vec4::from(points[particle as usize]));
            let mut offset = Vec3A::from_vec4(second - first);
            let (squared, weights) = (offset.length_squared(), first.w + second.w);
            if squared < self.separation * self.separation && squared > 0.0 && weights > 0.0 {
                let distance = squared.sqrt();
                let (normal, depth) = (offset / distance, self.separation - distance);
                let slip = (offset - pair.offset).reject_from_normalized(normal);
                let change = normal * depth - slip * (FRICTION * depth / slip.length().max(1e-12)).min(1.0);
                let shift = change.extend(0.0) / weights;
                points[pair.particles[0] as usize] = (first - shift * first.w).into();
                points[pair.particles[1] as usize] = (second + shift * second.w).into();
                offset += change;
            }
            pair.offset = offset;
        }
    }
}
