//! A binary tree that picks a light in proportion to what it may give a point.
//!
//! It follows Conty Estevez and Kulla (2018), with their angles replaced by chords.

use canopy_math::{bounds::Bounds, wide::*};
use rayon::prelude::*;

use super::{
    Arrival, Lamp,
    emitter::{self, Cluster, Emitter},
};
use crate::{
    material::Coverage,
    scene::{Placed, Scene},
};

/// Set on a link to an emitter.
const LEAF: u32 = 1 << 31;
/// The trail of a triangle that is not in the tree.
const ABSENT: u32 = u32::MAX;

/// Two children.
struct Fork {
    /// Centre, radius, axis and spread of each.
    sides: [[f32; 8]; 2],
    /// Their powers, then the bits of their links.
    rest: [f32; 4],
}

/// The lamps, flames and glowing triangles of a scene.
#[derive(Default)]
pub struct LightTree {
    root: u32,
    forks: Vec<Fork>,
    emitters: Vec<Emitter>,
    /// Where each instance's triangles start in `trails`, if it glows.
    starts: Vec<Option<usize>>,
    /// The turns from the root to each triangle, from the lowest bit.
    trails: Vec<u32>,
}

impl LightTree {
    pub fn new<'a>(lamps: &[Lamp], placed: &[Placed], flames: impl Iterator<Item = &'a Lamp>, exposure: f32) -> Self {
        let mut tree = Self::default();
        let mut lights: Vec<(Emitter, Cluster)> = lamps.iter().map(|lamp| Emitter::lamp(lamp, false)).collect();
        lights.extend(flames.map(|flame| Emitter::lamp(flame, true)));
        for (instance, placed) in (0..).zip(placed) {
            let (material, count) = (&placed.source.material, placed.source.mesh.triangles.len());
            let glows =
                material.emission.max_element() > 0.0 && !material.unlit && material.coverage != Coverage::Multiply;
            tree.starts.push(glows.then_some(tree.trails.len()));
            if glows {
                tree.trails.resize(tree.trails.len() + count, ABSENT);
                let triangles = (0..count as u32).into_par_iter().with_min_len(1024);
                lights.par_extend(
                    triangles.filter_map(|triangle| Emitter::triangle(placed, instance, triangle, exposure)),
                );
            }
        }
        if !lights.is_empty() {
            let mut order: Vec<(u32, Cluster)> = (0..).zip(lights.iter().map(|light| light.1)).collect();
            tree.emitters = lights.into_iter().map(|light| light.0).collect();
            tree.root = tree.grow(&mut order, 0, 0).0;
        }
        tree
    }

    pub fn is_empty(&self) -> bool {
        self.emitters.is_empty()
    }

    fn grow(&mut self, lights: &mut [(u32, Cluster)], depth: u32, trail: u32) -> (u32, Cluster) {
        if let [(index, cluster)] = *lights {
            if let Some((instance, triangle)) = self.emitters[index as usize].source
                && let Some(start) = self.starts[instance as usize]
            {
                self.trails[start + triangle as usize] = trail;
            }
            return (LEAF | index, cluster);
        }
        let centres = Bounds::of(lights.iter().map(|light| light.1.bounds.centre()));
        let axis = centres.size().max_position();
        let place = |light: &(u32, Cluster)| light.1.bounds.centre()[axis];
        // Halving the space keeps an object's triangles together, and halving the count bounds the depth.
        let below = lights.iter().filter(|light| place(light) < centres.centre()[axis]).count();
        let shallow = depth + lights.len().ilog2() < 20 && (1..lights.len()).contains(&below);
        let middle = if shallow { below } else { lights.len() / 2 };
        lights.select_nth_unstable_by(middle, |a, b| place(a).total_cmp(&place(b)));
        let (low, high) = lights.split_at_mut(middle);
        let children = [self.grow(low, depth + 1, trail), self.grow(high, depth + 1, trail | 1 << depth.min(30))];
        let sides = children.map(|(_, Cluster { bounds, axis, spread, .. })| {
            let centre = bounds.centre();
            [centre.x, centre.y, centre.z, bounds.size().length() / 2.0, axis.x, axis.y, axis.z, spread]
        });
        let [(left, first), (right, second)] = children;
        self.forks.push(Fork { sides, rest: [first.power, second.power, f32::from_bits(left), f32::from_bits(right)] });
        (self.forks.len() as u32 - 1, first.union(second))
    }

    /// The chance of the second child of each fork, and the links to both.
    #[inline(always)]
    fn weigh<S: Simd>(&self, links: Uw<S>, point: Vw<S>, normal: Vw<S>) -> (Fw<S>, [Uw<S>; 2]) {
        let simd = links.simd;
        let (rest, sides);
        // Near the root, all lanes are at one fork.
        if let Some(fork) = self.forks.get(links[0] as usize).filter(|_| links.simd_eq(links[0]).all_true()) {
            rest = splat_fields(simd, &fork.rest);
            sides = [splat_fields(simd, &fork.sides[0]), splat_fields(simd, &fork.sides[1])];
        } else {
            let forks = pick(&self.forks, links);
            rest = columns4(simd, each!(forks, fork => &fork.rest));
            sides = [
                columns8(simd, each!(forks, fork => &fork.sides[0])),
                columns8(simd, each!(forks, fork => &fork.sides[1])),
            ];
        }
        let [first, second, left, right] = rest;
        let (first, second) =
            (first * importance(sides[0], point, normal), second * importance(sides[1], point, normal));
        let sum = first + second;
        (sum.simd_gt(0.0).select(second / sum, splat(simd, 0.5)), [left.bitcast(), right.bitcast()])
    }

    /// A point of one light for each of sixteen points. A `normal` of zero takes light from all sides.
    #[inline(always)]
    pub fn sample<S: Simd>(&self, scene: &Scene, point: Vw<S>, normal: Vw<S>, [mut u, v]: [Fw<S>; 2]) -> Arrival<S> {
        let simd = u.simd;
        let (mut links, mut chance) = (Uw::splat(simd, self.root), splat(simd, 1.0));
        loop {
            let open = !has_bits(links, LEAF);
            if !open.any_true() {
                return emitter::sample(scene, pick(&self.emitters, links & !LEAF), chance, point, [u, v]);
            }
            let (second, [left, right]) = self.weigh(links, point, normal);
            let turns = u.simd_lt(second);
            let share = turns.select(second, 1.0 - second);
            u = open.select((turns.select(u, u - second) / share.max(1e-20)).min(0.999_999_9), u);
            chance = open.select(chance * share, chance);
            links = open.select(turns.select(right, left), links);
        }
    }

    /// The chance that [`sample`](Self::sample) picks each of the `asked` triangles.
    #[inline(always)]
    pub fn chance<S: Simd>(
        &self,
        instance: Uw<S>,
        triangle: Uw<S>,
        asked: Mw<S>,
        point: Vw<S>,
        normal: Vw<S>,
    ) -> Fw<S> {
        let (simd, mut trails) = (instance.simd, [ABSENT; LANES]);
        for lane in set_lanes(asked) {
            trails[lane] = self.starts[instance[lane] as usize]
                .map_or(ABSENT, |start| self.trails[start + triangle[lane] as usize]);
        }
        let mut trails = Uw::load_array(simd, trails);
        let present = !trails.simd_eq(ABSENT);
        let (mut links, mut chance) = (Uw::splat(simd, self.root), masked(present, splat(simd, 1.0)));
        loop {
            let open = present & !has_bits(links, LEAF);
            if !open.any_true() {
                return chance;
            }
            let (second, [left, right]) = self.weigh(links, point, normal);
            let turns = has_bits(trails, 1);
            chance = open.select(chance * turns.select(second, 1.0 - second), chance);
            links = open.select(turns.select(right, left), links);
            trails >>= 1;
        }
    }
}

/// What a cluster of unit power may give a point. It is 0 only where none of its light can arrive.
#[inline(always)]
fn importance<S: Simd>([x, y, z, radius, ax, ay, az, spread]: [Fw<S>; 8], point: Vw<S>, normal: Vw<S>) -> Fw<S> {
    let offset = Vw::new(x, y, z) - point;
    let squared = offset.dot(offset).max(1e-20);
    let per_distance = squared.sqrt().recip();
    let leaving = (radius - offset.dot(Vw::new(ax, ay, az))).mul_add(per_distance, spread);
    let arriving = (radius + offset.dot(normal)).mul_add(per_distance, 1.0 - normal.dot(normal).round_ties_even());
    saturate(leaving) * saturate(arriving) / radius.mul_add(radius * 0.25, squared)
}
