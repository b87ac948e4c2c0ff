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
    query, resolve,
    triangle::{Axis, SHEARED, Sheared},
};
use crate::{
    bvh::{FAN, Node, Pack, link},
    scene::{Scene, flag},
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

pub struct Stacks(Box<[Stack; BATCH]>, [(u32, f32); 256]);

impl Stacks {
    /// The one stack of a packet: links, with their distances.
    #[inline(always)]
    pub fn packet(&mut self) -> &mut [(u32, f32)] {
        &mut self.1
    }
}

impl Default for Stacks {
    fn default() -> Self {
        let stacks = vec![Stack { links: [link::DONE; _], distances: [0.0; _] }; BATCH];
        Self(stacks.into_boxed_slice().try_into().unwrap_or_else(|_| unreachable!("the lengths agree")), [(0, 0.0); _])
    }
}

/// A ray in the space of one tree.
#[derive(Clone, Copy)]
#[repr(C, align(32))]
struct Slot<'a> {
    /// Origin, reciprocal direction, and the shear that makes the ray run along its last axis.
    ray: [f32; 8],
    nodes: &'a [Node],
    packs: &'a [Pack],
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

/// The state of a batch.
pub struct Walk<'a, const QUERY: u8> {
    scene: &'a Scene,
    rays: Rays<'a>,
    /// Each ray's place among the hits.
    numbers: &'a [u32],
    hits: &'a mut Hits,
    start: usize,
    /// Each ray in its current instance, then each ray in the scene.
    slots: [Slot<'a>; 2 * BATCH],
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

impl<'a, const QUERY: u8> Walk<'a, QUERY> {
    pub fn new(scene: &'a Scene, rays: Rays<'a>, numbers: &'a [u32], hits: &'a mut Hits) -> Self {
        let (nodes, packs) = (&scene.tree.nodes[..], &scene.tree.packs[..]);
        Self {
            scene,
            rays,
            numbers,
            hits,
            start: 0,
            slots: [Slot { ray: [0.0; 8], nodes, packs, axes: SHEARED[0], flags: 0, instance: LOOSE }; _],
            lines: [[0.0; 8]; _],
            limits: [0.0; _],
            depths: [0; _],
            found: [[MISS; 2]; _],
            queues: [Queue { rays: [0; _], links: [0; _], len: 0 }; 3],
            boxes: [Boxes::default(); _],
        }
    }

    /// Traces `count` rays from `start` on.
    #[inline(always)]
    pub fn run<S: Simd>(&mut self, simd: S, start: usize, count: usize) {
        self.begin(simd, start, count);
        loop {
            let [nodes, packs, instances] = [self.queues[0].len, self.queues[1].len, self.queues[2].len];
            if nodes + packs + instances == 0 {
                break;
            } else if nodes >= packs.max(instances) {
                // Two short loops overlap more of their work than one long one.
                for place in 0..nodes.min(BATCH) {
                    self.test_boxes(simd, place);
                }
                for place in 0..nodes.min(BATCH) {
                    self.queues[0].links[place] = self.stack_boxes(simd, place);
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
            let ([instance, triangle], number) = (self.found[ray], number as usize);
            let (old, new) =
                ((self.hits.instance[number], self.hits.triangle[number]), resolve(self.scene, instance, triangle));
            (self.hits.instance[number], self.hits.triangle[number]) = select_unpredictable(instance == MISS, old, new);
            self.hits.distance[number] = self.limits[ray];
        }
    }

    #[inline(always)]
    fn begin<S: Simd>(&mut self, simd: S, start: usize, count: usize) {
        self.start = start;
        self.depths = [FAN as u8; _];
        self.found = [[MISS; 2]; _];
        self.queues[0].links = [link::NODE | link::WORLD; _];
        for first in (0..count).step_by(LANES) {
            let ((origin, direction), limit) =
                (self.rays.lines(simd, start + first), load(simd, self.rays.planes[6], start + first));
            store(limit, &mut self.limits, first);
            let lines = rows8([origin.x, origin.y, origin.z, direction.x, direction.y, direction.z, limit, limit]);
            let (rows, axes) = prepare(origin, direction);
            for lane in 0..LANES {
                let ray = (first + lane) % BATCH;
                self.lines[ray] = lines[lane].to_array();
                let slot = &mut self.slots[BATCH + ray];
                (slot.ray, slot.axes) = (rows[lane].to_array(), SHEARED[axes[lane] as usize]);
            }
            (lane_indices(simd) + first as u32).store_slice(&mut self.queues[0].rays[first..][..LANES]);
        }
        self.queues[0].len = count;
    }

    /// Sends each ray of a queue to the one for its new link.
    #[inline(always)]
    fn requeue<S: Simd, const FROM: usize>(&mut self, simd: S) {
        let count = std::mem::take(&mut self.queues[FROM].len);
        let mut lens = [self.queues[0].len, self.queues[1].len, self.queues[2].len];
        for first in (0..count).step_by(LANES) {
            let rays = Uw::from_slice(simd, &self.queues[FROM].rays[first..][..LANES]);
            let links = Uw::from_slice(simd, &self.queues[FROM].links[first..][..LANES]);
            let kinds = first_lanes(simd, count - first).select(links >> 30, Uw::splat(simd, 3));
            for (kind, len) in lens.iter_mut().enumerate() {
                let mask = kinds.simd_eq(kind as u32);
                rays.compress(mask).store_slice(&mut self.queues[kind].rays[*len..][..LANES]);
                links.compress(mask).store_slice(&mut self.queues[kind].links[*len..][..LANES]);
                *len += mask.to_bitmask().count_ones() as usize;
            }
        }
        [self.queues[0].len, self.queues[1].len, self.queues[2].len] = lens;
    }

    #[inline(always)]
    fn slot(&self, ray: usize, link: u32) -> &Slot<'a> {
        &self.slots[ray + if link & link::WORLD == 0 { 0 } else { BATCH }]
    }

    /// Tests a waiting ray against its node's boxes.
    #[inline(always)]
    fn test_boxes<S: Simd>(&mut self, simd: S, place: usize) {
        let (ray, link) = (self.queues[0].rays[place] as usize % BATCH, self.queues[0].links[place]);
        let slot = self.slot(ray, link);
        let node = &slot.nodes[(link & link::INDEX) as usize];
        let (mut near, mut far) = (f32x8::splat(simd, 0.0), f32x8::splat(simd, self.limits[ray]));
        for (axis, bounds) in node.bounds.iter().enumerate() {
            let (origin, reciprocal) = (slot.ray[axis], slot.ray[3 + axis]);
            let backwards = usize::from(reciprocal.is_sign_negative());
            near = near.max((f32x8::load_array_ref(simd, &bounds[backwards]) - origin) * reciprocal);
            far = far.min((f32x8::load_array_ref(simd, &bounds[1 - backwards]) - origin) * reciprocal);
        }
        let (keys, children) = (sort_keys(near.simd_le(far * SLACK), near).to_array(), node.children);
        self.boxes[place] = Boxes { keys, children };
    }

    /// Stacks the boxes that the ray enters, and returns the link to visit next.
    #[inline(always)]
    fn stack_boxes<S: Simd>(&mut self, simd: S, place: usize) -> u32 {
        let (ray, node) = (self.queues[0].rays[place] as usize % BATCH, &self.boxes[place]);
        let (keys, children) = (i32x8::load_array_ref(simd, &node.keys), u32x8::load_array_ref(simd, &node.children));
        let entered = keys.simd_lt(i32::MAX);
        let count = entered.to_bitmask().count_ones() as u8;
        let (stack, depth) = (&mut self.hits.stacks.0[ray], self.depths[ray]);
        self.depths[ray] = depth.wrapping_add(count).wrapping_sub(1);
        let top = usize::from(depth);
        if QUERY == query::SHADOW {
            children.compress(entered).store_slice(&mut stack.links[top..top + FAN]);
            return stack.links[usize::from(self.depths[ray])];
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
        let queue = &self.queues[1];
        let rays = [queue.rays[places[0]] as usize % BATCH, queue.rays[places[1]] as usize % BATCH];
        let (first, second) =
            (self.sheared(simd, rays[0], queue.links[places[0]]), self.sheared(simd, rays[1], queue.links[places[1]]));
        let mut both = [splat(simd, 0.0); 17];
        for (index, both) in both.iter_mut().enumerate() {
            *both = first.0[index].combine(second.0[index]);
        }
        let [ax, ay, az, bx, by, bz, cx, cy, cz, x, y, z, sx, sy, sz, flags, limit] = both;
        let corners = [Vw::new(ax, ay, az), Vw::new(bx, by, bz), Vw::new(cx, cy, cz)];
        let meeting = Sheared { origin: Vw::new(x, y, z), shear: Vw::new(sx, sy, sz) }.meet::<QUERY>(
            corners,
            flags.bitcast(),
            limit,
        );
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
        self.queues[1].links[places[0]] = self.leave_pack(rays[0], first.1, first.2, hit.0, distance.0);
        if count == 2 {
            self.queues[1].links[places[1]] = self.leave_pack(rays[1], second.1, second.2, hit.1, distance.1);
        }
    }

    /// A pack's corners and a ray on that ray's own axes, then flags and the limit. With them come the
    /// instance and the pack.
    #[inline(always)]
    fn sheared<S: Simd>(&self, simd: S, ray: usize, link: u32) -> ([f32x8<S>; 17], u32, &'a Pack) {
        let slot = self.slot(ray, link);
        let (pack, mut values) =
            (&slot.packs[(link & link::INDEX) as usize], [f32x8::splat(simd, self.limits[ray]); 17]);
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
        let (simd, limit) = (distance.simd, self.limits[ray]);
        let any = hit.any_true();
        let (stack, mut depth) = (&mut self.hits.stacks.0[ray], self.depths[ray]);
        if QUERY == query::SHADOW {
            let lane = hit.to_bitmask().trailing_zeros() as usize % FAN;
            // A ray that is not blocked goes on as a miss.
            self.found[ray] = [select_unpredictable(any, instance, MISS), pack.triangles[lane]];
            depth = select_unpredictable(any, 1, depth);
        } else {
            let nearest = sort_keys(hit, distance).reduce_min();
            let limit = f32::from_bits(nearest.min(limit.to_bits() as i32) as u32);
            self.limits[ray] = limit;
            let found = &mut self.found[ray];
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
        self.depths[ray] = depth.wrapping_sub(1);
        stack.links[usize::from(self.depths[ray])]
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

    /// Takes each waiting ray into its instance's space, and on to that mesh's root.
    #[inline(always)]
    fn enter_instances<S: Simd>(&mut self, simd: S) {
        let count = std::mem::take(&mut self.queues[2].len);
        for first in (0..count).step_by(LANES) {
            let rays = Uw::from_slice(simd, &self.queues[2].rays[first..][..LANES]);
            let links = Uw::from_slice(simd, &self.queues[2].links[first..][..LANES]) & link::INDEX;
            let placed = pick(&self.scene.placed, links);
            let [x, y, z, dx, dy, dz, ..] = columns8(simd, pick(&self.lines, rays));
            let [ax, ay, az, tx] = columns4(simd, each!(placed, placed => &placed.to_local[0]));
            let [bx, by, bz, ty] = columns4(simd, each!(placed, placed => &placed.to_local[1]));
            let [cx, cy, cz, tz] = columns4(simd, each!(placed, placed => &placed.to_local[2]));
            let (a, b, c) = (Vw::new(ax, ay, az), Vw::new(bx, by, bz), Vw::new(cx, cy, cz));
            let (origin, direction) = (Vw::new(x - tx, y - ty, z - tz), Vw::new(dx, dy, dz));
            let (rows, axes) = prepare(
                Vw::new(a.dot(origin), b.dot(origin), c.dot(origin)),
                Vw::new(a.dot(direction), b.dot(direction), c.dot(direction)),
            );
            let lanes = (count - first).min(LANES);
            for lane in 0..lanes {
                let tree = &placed[lane].source.mesh.tree;
                self.slots[rays[lane] as usize % BATCH] = Slot {
                    ray: rows[lane].to_array(),
                    nodes: &tree.nodes,
                    packs: &tree.packs,
                    axes: SHEARED[axes[lane] as usize],
                    flags: placed[lane].flags,
                    instance: links[lane],
                };
            }
            let queue = &mut self.queues[0];
            rays.store_slice(&mut queue.rays[queue.len..][..LANES]);
            queue.links[queue.len..][..LANES].fill(link::NODE);
            queue.len += lanes;
        }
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
