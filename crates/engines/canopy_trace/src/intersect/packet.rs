//! Rays that run side by side, walking the trees as one.
//!
//! A node's eight boxes, and then a pack's eight triangles, are tested once against a beam that holds
//! every ray. Only the triangles that are left meet the rays themselves.

use canopy_math::wide::*;
use fearless_simd::{f32x8, u32x8};
use glam::{Mat3A, Vec3, Vec4};

use super::{
    Hits, LOOSE, Rays, SLACK,
    filter::Candidate,
    is_sound, query, resolve,
    triangle::{SHEARED, Sheared},
};
use crate::{
    bvh::{Pack, Tree, link},
    scene::{Scene, flag},
};

/// Rays whose directions differ by more than this along any axis are no packet.
const SPREAD: f32 = 0.25;

/// A packet of shadow rays that has met more packs than this is wide beside the triangles, and breaks up.
const PACKS: u32 = 6;

/// A packet in the space of one tree.
#[derive(Clone, Copy)]
struct Beam<'a, S: Simd> {
    tree: &'a Tree,
    instance: u32,
    flags: u32,
    /// By axis, then for a box's low and high face: the furthest origin, and one over the most
    /// favourable direction.
    reach: [[(f32, f32); 2]; 3],
    axes: [usize; 3],
    rays: Sheared<S>,
}

/// The least and the greatest value along each axis.
#[inline(always)]
fn range<S: Simd>(Vw { x, y, z }: Vw<S>) -> [Vec3; 2] {
    [
        Vec3::new(x.reduce_min(), y.reduce_min(), z.reduce_min()),
        Vec3::new(x.reduce_max(), y.reduce_max(), z.reduce_max()),
    ]
}

#[inline(always)]
fn reciprocal(pace: Vec3) -> Vec3 {
    pace.abs().max(Vec3::splat(1e-20)).copysign(pace).recip()
}

impl<'a, S: Simd> Beam<'a, S> {
    #[inline(always)]
    fn new(tree: &'a Tree, instance: u32, flags: u32, origins: Vw<S>, directions: Vw<S>) -> Self {
        let ([lowest, highest], [slowest, fastest]) = (range(origins), range(directions));
        let (slowest, fastest) = (reciprocal(slowest), reciprocal(fastest));
        let (mut reach, axes) = ([[(0.0, 0.0); 2]; 3], SHEARED[directions.lane(0).abs().max_position()]);
        for (axis, reach) in reach.iter_mut().enumerate() {
            *reach = [(highest[axis], fastest[axis]), (lowest[axis], slowest[axis])];
        }
        let axes = [axes[0] as usize, axes[1] as usize, axes[2] as usize];
        let (origin, direction) = (origins.to_array(), directions.to_array());
        let scale = direction[axes[2]].recip();
        let shear = Vw::new(direction[axes[0]] * scale, direction[axes[1]] * scale, scale);
        let rays = Sheared { origin: Vw::new(origin[axes[0]], origin[axes[1]], origin[axes[2]]), shear };
        Self { tree, instance, flags, reach, axes, rays }
    }

    /// The beam of rays of scene space, in an instance's tree.
    #[inline(always)]
    fn within(scene: &'a Scene, instance: u32, origins: Vw<S>, directions: Vw<S>) -> Self {
        let placed = &scene.placed[instance as usize];
        let [x, y, z] = placed.to_local.map(Vec4::from_array);
        let matrix = Mat3A::from_cols(x.truncate().into(), y.truncate().into(), z.truncate().into()).transpose();
        let origins = (origins - Vec3::new(x.w, y.w, z.w)).mapped(&matrix);
        Self::new(&placed.source.mesh.tree, instance, placed.flags, origins, directions.mapped(&matrix))
    }

    /// The boxes that some ray may enter before `limit`, and the least distance at which one does.
    #[inline(always)]
    fn enters(&self, faces: [[f32x8<S>; 2]; 3], limit: f32) -> (u32, f32x8<S>) {
        let simd = faces[0][0].simd;
        let (mut near, mut far) = (f32x8::splat(simd, 0.0), f32x8::splat(simd, limit));
        for (faces, reach) in faces.into_iter().zip(self.reach) {
            for (side, (face, (origin, reciprocal))) in faces.into_iter().zip(reach).enumerate() {
                let (distance, opens) = ((face - origin) * reciprocal, f32x8::splat(simd, reciprocal).simd_gt(0.0));
                let opens = if side == 0 { opens } else { !opens };
                (near, far) = (opens.select(near.max(distance), near), opens.select(far, far.min(distance)));
            }
        }
        (near.simd_le(far * SLACK).to_bitmask() as u32, near)
    }
}

struct Packet<S: Simd> {
    start: usize,
    limits: Fw<S>,
    longest: f32,
}

impl Hits {
    /// Traces the rays from `start` on. It returns false if they are no packet, and have to finish one by one.
    #[inline(always)]
    pub(super) fn trace_packet<S: Simd, const QUERY: u8>(
        &mut self,
        simd: S,
        scene: &Scene,
        rays: &Rays,
        start: usize,
    ) -> bool {
        let ((origins, directions), limits) = (rays.lines(simd, start), load(simd, &self.distance, start));
        let (origin, direction) = (origins.lane(0), directions.lane(0));
        let live = is_sound(origins, directions, limits) & first_lanes(simd, rays.len - start);
        let (origins, directions) = (
            Vw::select(live, origins, Vw::splat(simd, origin)),
            Vw::select(live, directions, Vw::splat(simd, direction)),
        );
        let apart = (directions - direction).abs().max_element().simd_gt(SPREAD)
            | (origins - origin).abs().max_element().simd_gt(scene.grain);
        if apart.any_true() || !(origin + direction).is_finite() {
            return false;
        }
        let limits = masked(live, limits);
        let mut packet = Packet { start, limits, longest: limits.reduce_max() };
        let world = Beam::new(&scene.tree, LOOSE, 0, origins, directions);
        let (mut local, mut depth, mut packs) = (world, 1, 0);
        // A ray that started again would take the tint of a translucent surface twice.
        let breaks = QUERY == query::SHADOW && self.tint.is_empty();
        self.stack[0] = (link::NODE | link::WORLD, 0.0);
        while depth > 0 && packet.longest > 0.0 && (packs <= PACKS || !breaks) {
            depth -= 1;
            let (mut link, near) = self.stack[depth];
            if near > packet.longest * SLACK {
                continue;
            }
            if link & link::KIND == link::INSTANCE {
                let part = scene.parts[(link & link::INDEX) as usize];
                if local.instance != part.instance {
                    local = Beam::within(scene, part.instance, origins, directions);
                }
                link = part.link;
            }
            let beam = if link & link::WORLD == 0 { &local } else { &world };
            if link & link::KIND == link::PACK {
                packs += 1;
                self.meet_pack::<S, QUERY>(
                    scene,
                    rays,
                    beam,
                    &beam.tree.packs[(link & link::INDEX) as usize],
                    &mut packet,
                );
                continue;
            }
            let (node, mut faces) = (&beam.tree.nodes[(link & link::INDEX) as usize], [[limits.split().0; 2]; 3]);
            for (faces, [low, high]) in faces.iter_mut().zip(&node.bounds) {
                *faces = [f32x8::load_array_ref(simd, low), f32x8::load_array_ref(simd, high)];
            }
            let ((entered, near), floor, stack) = (beam.enters(faces, packet.longest), depth, &mut self.stack[..]);
            let near = near.to_array();
            for child in SetBits(entered) {
                let mut place = depth;
                while QUERY != query::SHADOW && place > floor && stack[place - 1].1 < near[child] {
                    (stack[place], place) = (stack[place - 1], place - 1);
                }
                (stack[place], depth) = ((node.children[child], near[child]), depth + 1);
            }
        }
        store(packet.limits, &mut self.distance, start);
        depth == 0 || packet.longest == 0.0
    }

    #[inline(always)]
    fn meet_pack<S: Simd, const QUERY: u8>(
        &mut self,
        scene: &Scene,
        rays: &Rays,
        beam: &Beam<S>,
        pack: &Pack,
        packet: &mut Packet<S>,
    ) {
        let simd = packet.limits.simd;
        let mut faces = [[packet.limits.split().0; 2]; 3];
        for (faces, [a, b, c]) in faces.iter_mut().zip(&pack.corners) {
            let (a, b, c) =
                (f32x8::load_array_ref(simd, a), f32x8::load_array_ref(simd, b), f32x8::load_array_ref(simd, c));
            *faces = [a.min(b).min(c), a.max(b).max(c)];
        }
        let used = !u32x8::load_array_ref(simd, &pack.triangles).simd_eq(link::DONE).to_bitmask() as u32;
        let [x, y, z] = [&pack.corners[beam.axes[0]], &pack.corners[beam.axes[1]], &pack.corners[beam.axes[2]]];
        for lane in SetBits(beam.enters(faces, packet.longest).0 & used) {
            let mut corners = [Vw::zero(simd); 3];
            for (index, corner) in corners.iter_mut().enumerate() {
                *corner = Vw::splat(simd, Vec3::new(x[index][lane], y[index][lane], z[index][lane]));
            }
            let pierced = beam.rays.pierce(corners);
            if !(pierced.0 & packet.limits.simd_gt(0.0)).any_true() {
                continue;
            }
            let (flags, (instance, triangle)) =
                (pack.triangles[lane] | beam.flags, resolve(scene, beam.instance, pack.triangles[lane]));
            let (meeting, at) =
                (beam.rays.meet::<QUERY>(corners, pierced, Uw::splat(simd, flags), packet.limits), packet.start);
            let mut hit = meeting.hit;
            if flags & flag::FILTERED != 0 {
                let ([u, v], mut stopped) = (meeting.weights(), 0);
                for ray in set_lanes(hit) {
                    let candidate = Candidate {
                        ray: at + ray,
                        instance,
                        triangle,
                        weights: [u[ray], v[ray]],
                        loose: beam.instance == LOOSE,
                    };
                    stopped |= u64::from(candidate.stops(scene, rays, self.tint.get_mut(at + ray))) << ray;
                }
                hit = Mw::from_bitmask(simd, stopped);
            }
            packet.limits =
                hit.select(if QUERY == query::SHADOW { splat(simd, 0.0) } else { meeting.distance }, packet.limits);
            for (found, number) in [(&mut self.instance, instance), (&mut self.triangle, triangle)] {
                let found = &mut found[at..at + LANES];
                hit.select(Uw::splat(simd, number), Uw::from_slice(simd, found)).store_slice(found);
            }
        }
        packet.longest = packet.limits.reduce_max();
    }
}
