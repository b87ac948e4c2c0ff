//! Many rays walking the trees at once.
//!
//! A single ray's walk is a chain of dependent loads and unpredictable branches. Here each ray of a
//! batch waits in a queue for its next node, pack or instance, and a step serves a whole queue. No
//! step branches on what it finds, so the processor overlaps the work and the cache misses of many
//! rays. A step tests a ray against eight boxes or eight triangles.

use std::hint::select_unpredictable;

use canopy_math::wide::*;
use fearless_simd::{f32x8, i32x8, mask32x8, u32x8};

use super::{
    Hits, LOOSE, MISS, Rays, SLACK,
    filter::Candidate,
    gates::Strays,
    query, resolve,
    triangle::{Axis, SHEARED, Sheared},
};
use crate::{
    bvh::{FAN, Pack, Tree, link},
    scene::{Part, Scene, flag},
};

/// Rays that walk together. Their state has to stay in the first-level cache.
pub const BATCH: usize = 128;

/// What a ray has yet to visit. The lowest eight entries end the walk.
#[derive(Clone)]
#[repr(C, align(64))]
struct Stack {
    links: [u32; 256 + FAN],
    distances: [f32; 256 + FAN],
}

/// A ray in the space of one tree.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Slot {
    /// Origin, reciprocal direction, and the shear that makes the ray run along its last axis.
    ray: [f32; 8],
    axes: [Axis; 3],
    flags: u32,
    instance: u32,
}

#[derive(Clone, Copy)]
struct Queue {
    rays: [u32; BATCH + LANES],
    links: [u32; BATCH + LANES],
    len: usize,
}

/// A node's children, with their [`sort_keys`] for one ray.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
struct Boxes {
    keys: [i32; FAN],
    children: [u32; FAN],
}

/// The state of a batch. A thread keeps it, since clearing it takes as long as tracing twenty rays.
pub struct Batch {
    stacks: Box<[Stack; BATCH]>,
    /// Each ray in its current instance, then each ray in the scene.
    slots: [Slot; 2 * BATCH],
    /// Origin and direction in the scene.
    lines: [[f32; 8]; BATCH],
    limits: [f32; BATCH],
    depths: [u8; BATCH],
    /// The instance and triangle of the best hit so far.
    found: [[u32; 2]; BATCH],
    /// Rays that wait for a node, a pack and an instance.
    queues: [Queue; 3],
    boxes: [Boxes; BATCH],
}

impl Default for Batch {
    fn default() -> Self {
        let stacks = vec![Stack { links: [link::DONE; _], distances: [0.0; _] }; BATCH];
        Self {
            stacks: stacks.into_boxed_slice().try_into().unwrap_or_else(|_| unreachable!("the lengths agree")),
            slots: [Slot { ray: [0.0; 8], axes: SHEARED[0], flags: 0, instance: LOOSE }; _],
            lines: [[0.0; 8]; _],
            limits: [0.0; _],
            depths: [0; _],
            found: [[MISS; 2]; _],
            queues: [Queue { rays: [0; _], links: [0; _], len: 0 }; 3],
            boxes: [Boxes::default(); _],
        }
    }
}

/// A stream's way through a scene.
pub struct Walk<'a, const QUERY: u8> {
    scene: &'a Scene,
    strays: &'a Strays,
    rays: Rays<'a>,
    /// Each ray's place among the hits.
    numbers: &'a [u32],
    hits: &'a mut Hits,
    batch: &'a mut Batch,
    start: usize,
    /// The tree of each of the batch's slots.
    trees: [&'a Tree; 2 * BATCH],
}

impl<'a, const QUERY: u8> Walk<'a, QUERY> {
    #[inline(always)]
    pub fn new(scene: &'a Scene, strays: &'a Strays, seed: u32, hits: &'a mut Hits, batch: &'a mut Batch) -> Self {
        let (rays, numbers) = (Rays::new(strays, seed), bytemuck::cast_slice(strays.plane(7)));
        Self { scene, strays, rays, numbers, hits, batch, start: 0, trees: [&scene.tree; _] }
    }

    /// Traces `count` rays from `start` on.
    #[inline(always)]
    pub fn run<S: Simd>(&mut self, simd: S, start: usize, count: usize) {
        self.begin(simd, start, count);
        loop {
            let [nodes, packs, instances] =
                [self.batch.queues[0].len, self.batch.queues[1].len, self.batch.queues[2].len];
            if nodes + packs + instances == 0 {
                break;
            } else if nodes >= packs.max(instances) {
                // Two short loops overlap more of their work than one long one.
                for place in 0..nodes.min(BATCH) {
                    self.test_boxes(simd, place);
                }
                for place in 0..nodes.min(BATCH) {
                    self.batch.queues[0].links[place] = self.stack_boxes(simd, place);
                }
                self.requeue::<S, 0>(simd);
            } else if packs >= instances {
                for place in (0..packs.min(BATCH)).step_by(2) {
                    self.visit_packs(simd, [place, (place + 1).min(packs - 1)]);
                }
                self.requeue::<S, 1>(simd);
            } else {
                self.enter_instances(simd);
            }
        }
        for (ray, &number) in self.numbers[start..start + count].iter().enumerate() {
            let ([instance, triangle], number) = (self.batch.found[ray], number as usize);
            let (old, new) =
                ((self.hits.instance[number], self.hits.triangle[number]), resolve(self.scene, instance, triangle));
            (self.hits.instance[number], self.hits.triangle[number]) = select_unpredictable(instance == MISS, old, new);
            self.hits.distance[number] = self.batch.limits[ray];
        }
    }

    #[inline(always)]
    fn begin<S: Simd>(&mut self, simd: S, start: usize, count: usize) {
        self.start = start;
        self.batch.found = [[MISS; 2]; _];
        let gates = Uw::load_array_ref(simd, &self.scene.gates.links);
        for first in (0..count).step_by(LANES) {
            let ([.., limit, _, entered, nearest, next], _) = self.strays.get::<S, 11>(simd, start + first);
            let (origin, direction) = self.rays.lines(simd, start + first);
            let (entered, nearest, next) =
                (entered.to_bits().to_array(), nearest.to_bits().to_array(), next.to_array());
            store(limit, &mut self.batch.limits, first);
            let lines = rows8([origin.x, origin.y, origin.z, direction.x, direction.y, direction.z, limit, limit]);
            let (rows, axes) = prepare(origin, direction);
            for lane in 0..LANES {
                let ray = (first + lane) % BATCH;
                self.batch.lines[ray] = lines[lane].to_array();
                let slot = &mut self.batch.slots[BATCH + ray];
                (slot.ray, slot.axes) = (rows[lane].to_array(), SHEARED[axes[lane] as usize]);
                let (stack, nearest) = (&mut self.batch.stacks[ray], nearest[lane] as usize % LANES);
                let others = entered[lane] as u16 & !(1 << nearest);
                store_set(gates, Mw::from_bitmask(simd, others.into()), &mut stack.links, FAN);
                if QUERY != query::SHADOW {
                    stack.distances[FAN..][..LANES].fill(next[lane]);
                }
                self.batch.depths[ray] = FAN as u8 + others.count_ones() as u8;
                self.batch.queues[0].links[ray] = self.scene.gates.links[nearest];
            }
            (lane_indices(simd) + first as u32).store_slice(&mut self.batch.queues[0].rays[first..][..LANES]);
        }
        self.batch.queues[0].len = count;
        self.requeue::<S, 0>(simd);
    }

    /// Sends each ray of a queue to the one for its new link.
    #[inline(always)]
    fn requeue<S: Simd, const FROM: usize>(&mut self, simd: S) {
        let count = std::mem::take(&mut self.batch.queues[FROM].len);
        let mut lens = [self.batch.queues[0].len, self.batch.queues[1].len, self.batch.queues[2].len];
        for first in (0..count).step_by(LANES) {
            let rays = Uw::from_slice(simd, &self.batch.queues[FROM].rays[first..][..LANES]);
            let links = Uw::from_slice(simd, &self.batch.queues[FROM].links[first..][..LANES]);
            let kinds = first_lanes(simd, count - first).select(links >> 30, Uw::splat(simd, 3));
            for (kind, len) in lens.iter_mut().enumerate() {
                let mask = kinds.simd_eq(kind as u32);
                store_set(rays, mask, &mut self.batch.queues[kind].rays, *len);
                store_set(links, mask, &mut self.batch.queues[kind].links, *len);
                *len += mask.to_bitmask().count_ones() as usize;
            }
        }
        [self.batch.queues[0].len, self.batch.queues[1].len, self.batch.queues[2].len] = lens;
    }

    #[inline(always)]
    fn slot(&self, ray: usize, link: u32) -> (&Slot, &'a Tree) {
        let index = ray + if link & link::WORLD == 0 { 0 } else { BATCH };
        (&self.batch.slots[index], self.trees[index])
    }

    /// Tests a waiting ray against its node's boxes.
    #[inline(always)]
    fn test_boxes<S: Simd>(&mut self, simd: S, place: usize) {
        let (ray, link) = (self.batch.queues[0].rays[place] as usize % BATCH, self.batch.queues[0].links[place]);
        let (slot, tree) = self.slot(ray, link);
        let node = &tree.nodes[(link & link::INDEX) as usize];
        let (mut near, mut far) = (f32x8::splat(simd, 0.0), f32x8::splat(simd, self.batch.limits[ray]));
        for (axis, bounds) in node.bounds.iter().enumerate() {
            let (origin, reciprocal) = (slot.ray[axis], slot.ray[3 + axis]);
            let backwards = usize::from(reciprocal.is_sign_negative());
            near = near.max((f32x8::load_array_ref(simd, &bounds[backwards]) - origin) * reciprocal);
            far = far.min((f32x8::load_array_ref(simd, &bounds[1 - backwards]) - origin) * reciprocal);
        }
        let (keys, children) = (sort_keys(near.simd_le(far * SLACK), near).to_array(), node.children);
        self.batch.boxes[place] = Boxes { keys, children };
    }

    /// Stacks the boxes that the ray enters, and returns the link to visit next.
    #[inline(always)]
    fn stack_boxes<S: Simd>(&mut self, simd: S, place: usize) -> u32 {
        let (ray, node) = (self.batch.queues[0].rays[place] as usize % BATCH, &self.batch.boxes[place]);
        let (keys, children) = (i32x8::load_array_ref(simd, &node.keys), u32x8::load_array_ref(simd, &node.children));
        let entered = keys.simd_lt(i32::MAX);
        let count = entered.to_bitmask().count_ones() as u8;
        let (stack, depth) = (&mut self.batch.stacks[ray], self.batch.depths[ray]);
        self.batch.depths[ray] = depth.wrapping_add(count).wrapping_sub(1);
        let top = usize::from(depth);
        if QUERY == query::SHADOW {
            children.compress(entered).store_slice(&mut stack.links[top..top + FAN]);
            return stack.links[usize::from(self.batch.depths[ray])];
        }
        let nearest = keys.reduce_min();
        let others = entered & keys.simd_gt(nearest);
        let below = stack.links[usize::from(depth.wrapping_sub(1))];
        children.compress(others).store_slice(&mut stack.links[top..top + FAN]);
        keys.bitcast::<f32x8<S>>().compress(others).store_slice(&mut stack.distances[top..top + FAN]);
        select_unpredictable(count > 0, node.children[nearest as usize % FAN], below)
    }

    /// Tests two waiting rays, each against the triangles of its own pack, and gives them their next links.
    /// The last ray of an odd queue is both.
    #[inline(always)]
    fn visit_packs<S: Simd>(&mut self, simd: S, places: [usize; 2]) {
        let queue = &self.batch.queues[1];
        let rays = [queue.rays[places[0]] as usize % BATCH, queue.rays[places[1]] as usize % BATCH];
        let (first, second) =
            (self.sheared(simd, rays[0], queue.links[places[0]]), self.sheared(simd, rays[1], queue.links[places[1]]));
        let mut both = [splat(simd, 0.0); 17];
        for (index, both) in both.iter_mut().enumerate() {
            *both = first.0[index].combine(second.0[index]);
        }
        let [ax, ay, az, bx, by, bz, cx, cy, cz, x, y, z, sx, sy, sz, flags, limit] = both;
        let corners = [Vw::new(ax, ay, az), Vw::new(bx, by, bz), Vw::new(cx, cy, cz)];
        let sheared = Sheared { origin: Vw::new(x, y, z), shear: Vw::new(sx, sy, sz) };
        let meeting = sheared.meet::<QUERY>(corners, sheared.pierce(corners), flags.bitcast(), limit);
        let (mut hit, count) = (meeting.hit, 1 + places[1] - places[0]);
        let doubtful = hit & has_bits(flags.bitcast(), flag::FILTERED);
        if doubtful.any_true() {
            let sides = [(rays[0], first.1, first.2), (rays[1], second.1, second.2)];
            hit &= !Mw::from_bitmask(
                simd,
                self.rejected(sides, set_lanes(doubtful & first_lanes(simd, count * FAN)), meeting.weights()),
            );
        }
        let (hit, distance) = (simd.split_mask32x16(hit), meeting.distance.split());
        self.batch.queues[1].links[places[0]] = self.leave_pack(rays[0], first.1, first.2, hit.0, distance.0);
        if count == 2 {
            self.batch.queues[1].links[places[1]] = self.leave_pack(rays[1], second.1, second.2, hit.1, distance.1);
        }
    }

    /// A pack's corners and a ray on that ray's own axes, then flags and the limit. With them come the
    /// instance and the pack.
    #[inline(always)]
    fn sheared<S: Simd>(&self, simd: S, ray: usize, link: u32) -> ([f32x8<S>; 17], u32, &'a Pack) {
        let (slot, tree) = self.slot(ray, link);
        let (pack, mut values) =
            (&tree.packs[(link & link::INDEX) as usize], [f32x8::splat(simd, self.batch.limits[ray]); 17]);
        for (part, axis) in slot.axes.into_iter().enumerate() {
            for corner in 0..3 {
                values[3 * corner + part] = f32x8::load_array_ref(simd, &pack.corners[axis as usize][corner]);
            }
            values[9 + part] = f32x8::splat(simd, slot.ray[axis as usize]);
            values[12 + part] = f32x8::splat(simd, slot.ray[[6, 7, 3 + axis as usize][part]]);
        }
        values[15] = (u32x8::load_array_ref(simd, &pack.triangles) | slot.flags).bitcast();
        (values, slot.instance, pack)
    }

    /// Records what a ray hit in a pack, and returns the link to visit next.
    #[inline(always)]
    fn leave_pack<S: Simd>(
        &mut self,
        ray: usize,
        instance: u32,
        pack: &Pack,
        hit: mask32x8<S>,
        distance: f32x8<S>,
    ) -> u32 {
        let (simd, limit) = (distance.simd, self.batch.limits[ray]);
        let any = hit.any_true();
        let (stack, mut depth) = (&mut self.batch.stacks[ray], self.batch.depths[ray]);
        if QUERY == query::SHADOW {
            let lane = hit.to_bitmask().trailing_zeros() as usize % FAN;
            // A ray that is not blocked goes on as a miss.
            self.batch.found[ray] = [select_unpredictable(any, instance, MISS), pack.triangles[lane]];
            depth = select_unpredictable(any, 1, depth);
        } else {
            let nearest = sort_keys(hit, distance).reduce_min();
            let limit = f32::from_bits(nearest.min(limit.to_bits() as i32) as u32);
            self.batch.limits[ray] = limit;
            let found = &mut self.batch.found[ray];
            found[0] = select_unpredictable(any, instance, found[0]);
            found[1] = select_unpredictable(any, pack.triangles[nearest as usize % FAN], found[1]);
            // Drop what now lies behind the hit, from the top of the stack.
            let base = usize::from(depth.wrapping_sub(FAN as u8));
            let (links, distances) =
                (&mut stack.links[base..base + FAN], f32x8::from_slice(simd, &stack.distances[base..base + FAN]));
            let kept = distances.simd_le(limit * SLACK);
            u32x8::from_slice(simd, links).compress(kept).store_slice(links);
            distances.compress(kept).store_slice(&mut stack.distances[base..base + FAN]);
            depth = (base as u8).wrapping_add(kept.to_bitmask().count_ones() as u8);
        }
        self.batch.depths[ray] = depth.wrapping_sub(1);
        stack.links[usize::from(self.batch.depths[ray])]
    }

    /// The bits of those `lanes` whose triangles let the ray pass.
    #[inline(never)]
    fn rejected(&mut self, sides: [(usize, u32, &Pack); 2], lanes: SetBits, weights: [[f32; LANES]; 2]) -> u64 {
        let mut rejected = 0;
        for lane in lanes {
            let (ray, instance, pack) = sides[lane / FAN];
            let (loose, (instance, triangle)) =
                (instance == LOOSE, resolve(self.scene, instance, pack.triangles[lane % FAN]));
            let weights = [weights[0][lane], weights[1][lane]];
            let candidate = Candidate { ray: self.start + ray, instance, triangle, weights, loose };
            let tint = self.hits.tint.get_mut(self.numbers[candidate.ray] as usize);
            rejected |= u64::from(!candidate.stops(self.scene, &self.rays, tint)) << lane;
        }
        rejected
    }

    /// Takes each waiting ray into its instance's space, and on to its part of that mesh.
    #[inline(always)]
    fn enter_instances<S: Simd>(&mut self, simd: S) {
        let count = self.batch.queues[2].len;
        for first in (0..count).step_by(LANES) {
            let rays = Uw::from_slice(simd, &self.batch.queues[2].rays[first..][..LANES]);
            let links = Uw::from_slice(simd, &self.batch.queues[2].links[first..][..LANES]) & link::INDEX;
            let parts = pick(&self.scene.parts, links);
            let instances = Uw::load_array(simd, each!(parts, part => part.instance));
            let placed = pick(&self.scene.placed, instances);
            let [x, y, z, dx, dy, dz, ..] = columns8(simd, pick(&self.batch.lines, rays));
            let [ax, ay, az, tx] = columns4(simd, each!(placed, placed => &placed.to_local[0]));
            let [bx, by, bz, ty] = columns4(simd, each!(placed, placed => &placed.to_local[1]));
            let [cx, cy, cz, tz] = columns4(simd, each!(placed, placed => &placed.to_local[2]));
            let (a, b, c) = (Vw::new(ax, ay, az), Vw::new(bx, by, bz), Vw::new(cx, cy, cz));
            let (origin, direction) = (Vw::new(x - tx, y - ty, z - tz), Vw::new(dx, dy, dz));
            let (rows, axes) = prepare(
                Vw::new(a.dot(origin), b.dot(origin), c.dot(origin)),
                Vw::new(a.dot(direction), b.dot(direction), c.dot(direction)),
            );
            for lane in 0..(count - first).min(LANES) {
                let (ray, Part { instance, link }) = (rays[lane] as usize % BATCH, *parts[lane]);
                // A whole new `Slot` would be built on the stack, and reading it back stalls the processor.
                let slot = &mut self.batch.slots[ray];
                (slot.ray, slot.axes) = (rows[lane].to_array(), SHEARED[axes[lane] as usize]);
                (slot.flags, slot.instance) = (placed[lane].flags, instance);
                (self.trees[ray], self.batch.queues[2].links[first + lane]) = (&placed[lane].source.mesh.tree, link);
            }
        }
        self.requeue::<S, 2>(simd);
    }
}

/// Integers that sort as the distances do, with the lane in their low bits. Other lanes sort last.
#[inline(always)]
fn sort_keys<S: Simd>(mask: mask32x8<S>, distances: f32x8<S>) -> i32x8<S> {
    let simd = distances.simd;
    let keys = (distances.to_bits() & 0x7fff_fff8) | lane_indices(simd).split().0;
    mask.select(keys.cast_signed(), i32x8::splat(simd, i32::MAX))
}

/// Each ray's [`Slot::ray`], and the axis along which it runs fastest.
#[inline(always)]
fn prepare<S: Simd>(origin: Vw<S>, direction: Vw<S>) -> ([Record<S>; LANES], [u32; LANES]) {
    let (simd, d, size) = (origin.x.simd, direction, direction.abs());
    let reciprocal = d.reciprocal();
    let (along_x, along_y) = (size.x.simd_ge(size.y.max(size.z)), size.y.simd_ge(size.z));
    let turned = Vw::select(along_y, Vw::new(d.z, d.x, reciprocal.y), Vw::new(d.x, d.y, reciprocal.z));
    let turned = Vw::select(along_x, Vw::new(d.y, d.z, reciprocal.x), turned);
    let axes = along_x.select(Uw::splat(simd, 0), along_y.select(Uw::splat(simd, 1), Uw::splat(simd, 2)));
    let shear = turned * turned.z;
    let rows = [origin.x, origin.y, origin.z, reciprocal.x, reciprocal.y, reciprocal.z, shear.x, shear.y];
    (rows8(rows), axes.to_array())
}
