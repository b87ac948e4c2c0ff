//! Rays that run side by side, walking the trees as one.
//!
//! A node's eight boxes, and then a pack's eight triangles, are tested once against a beam that holds
//! every ray. Only the triangles that are left meet the rays themselves.

use canopy_math::wide::*;
use glam::{Vec3, Vec4};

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

const GROUPS: usize = 2;
pub const RAYS: usize = GROUPS * LANES;
/// Rays whose directions differ by more than this along any axis are no packet.
const SPREAD: f32 = 0.25;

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
    groups: [Sheared<S>; GROUPS],
}

/// The least and the greatest value along each axis.
#[inline(always)]
fn range<S: Simd>([first, second]: [V8<S>; GROUPS]) -> [Vec3; 2] {
    let (low, high) = (first.min(second), first.max(second));
    [
        Vec3::new(low.x.reduce_min(), low.y.reduce_min(), low.z.reduce_min()),
        Vec3::new(high.x.reduce_max(), high.y.reduce_max(), high.z.reduce_max()),
    ]
}

impl<'a, S: Simd> Beam<'a, S> {
    #[inline(always)]
    fn new(tree: &'a Tree, instance: u32, flags: u32, origins: [V8<S>; GROUPS], directions: [V8<S>; GROUPS]) -> Self {
        let ([lowest, highest], [slowest, fastest]) = (range(origins), range(directions));
        let [slowest, fastest] =
            [slowest, fastest].map(|pace| (pace.abs().max(Vec3::splat(1e-20)).copysign(pace)).recip());
        let reach = [0, 1, 2].map(|axis| [(highest[axis], fastest[axis]), (lowest[axis], slowest[axis])]);
        let axes = SHEARED[directions[0].lane(0).abs().max_position()].map(|axis| axis as usize);
        let mut groups = [Sheared { origin: origins[0], shear: origins[0] }; GROUPS];
        for (group, (origin, direction)) in groups.iter_mut().zip(origins.into_iter().zip(directions)) {
            let (origin, direction) = (origin.to_array(), direction.to_array());
            let scale = direction[axes[2]].recip();
            let shear = V8::new(direction[axes[0]] * scale, direction[axes[1]] * scale, scale);
            *group = Sheared { origin: V8::new(origin[axes[0]], origin[axes[1]], origin[axes[2]]), shear };
        }
        Self { tree, instance, flags, reach, axes, groups }
    }

    /// The boxes that some ray may enter before `limit`, and the least distance at which one does.
    #[inline(always)]
    fn enters(&self, faces: [[F8<S>; 2]; 3], limit: f32) -> (M8<S>, F8<S>) {
        let simd = faces[0][0].simd;
        let (mut near, mut far) = (splat(simd, 0.0), splat(simd, limit));
        for (faces, reach) in faces.into_iter().zip(self.reach) {
            for (side, (face, (origin, reciprocal))) in faces.into_iter().zip(reach).enumerate() {
                let (distance, opens) = ((face - origin) * reciprocal, splat(simd, reciprocal).simd_gt(0.0));
                let opens = if side == 0 { opens } else { !opens };
                (near, far) = (opens.select(near.max(distance), near), opens.select(far, far.min(distance)));
            }
        }
        (near.simd_le(far * SLACK), near)
    }
}

struct Packet<S: Simd> {
    start: usize,
    limits: [F8<S>; GROUPS],
    longest: f32,
}

impl Hits {
    /// Traces the rays from `start` on. It returns false, with nothing done, if they are no packet.
    #[inline(always)]
    pub(super) fn trace_packet<S: Simd, const QUERY: u8>(
        &mut self,
        simd: S,
        scene: &Scene,
        rays: &Rays,
        start: usize,
    ) -> bool {
        let (mut origins, mut directions, mut limits) =
            ([V8::zero(simd); GROUPS], [V8::zero(simd); GROUPS], [splat(simd, 0.0); GROUPS]);
        let (first_origin, first_direction) =
            (Vec3::from_array([0, 1, 2].map(|axis| rays.planes[axis][start])), rays.direction(start));
        let mut apart = M8::splat(simd, !(first_origin + first_direction).is_finite());
        for group in 0..GROUPS {
            let at = start + group * LANES;
            let ((origin, direction), limit) = (rays.lines(simd, at), load(simd, &self.distance, at));
            let live = is_sound(origin, direction, limit) & first_lanes(simd, rays.len.saturating_sub(at));
            origins[group] = V8::select(live, origin, V8::splat(simd, first_origin));
            directions[group] = V8::select(live, direction, V8::splat(simd, first_direction));
            limits[group] = masked(live, limit);
            apart |= (directions[group] - first_direction).abs().max_element().simd_gt(SPREAD);
            apart |= (origins[group] - first_origin).abs().max_element().simd_gt(scene.grain);
        }
        if apart.any_true() {
            return false;
        }
        let mut packet = Packet { start, limits, longest: limits[0].max(limits[1]).reduce_max() };
        let world = Beam::new(&scene.tree, LOOSE, 0, origins, directions);
        let (mut local, mut depth) = (world, 1);
        self.stacks.packet()[0] = (link::NODE | link::WORLD, 0.0);
        while depth > 0 && packet.longest > 0.0 {
            depth -= 1;
            let (mut link, near) = self.stacks.packet()[depth];
            if near > packet.longest * SLACK {
                continue;
            }
            if link & link::KIND == link::INSTANCE {
                let placed = &scene.placed[(link & link::INDEX) as usize];
                let rows = placed.to_local.map(Vec4::from_array);
                let matrix = glam::Mat3A::from_cols(
                    rows[0].truncate().into(),
                    rows[1].truncate().into(),
                    rows[2].truncate().into(),
                )
                .transpose();
                let shift = Vec3::new(rows[0].w, rows[1].w, rows[2].w);
                let moved = [(origins[0] - shift).mapped(&matrix), (origins[1] - shift).mapped(&matrix)];
                local = Beam::new(
                    &placed.source.mesh.tree,
                    link & link::INDEX,
                    placed.flags,
                    moved,
                    [directions[0].mapped(&matrix), directions[1].mapped(&matrix)],
                );
                link = link::NODE;
            }
            let beam = if link & link::WORLD == 0 { &local } else { &world };
            if link & link::KIND == link::PACK {
                self.meet_pack::<S, QUERY>(
                    scene,
                    rays,
                    beam,
                    &beam.tree.packs[(link & link::INDEX) as usize],
                    &mut packet,
                );
                continue;
            }
            let (node, mut faces) = (&beam.tree.nodes[(link & link::INDEX) as usize], [[limits[0]; 2]; 3]);
            for (faces, [low, high]) in faces.iter_mut().zip(&node.bounds) {
                *faces = [F8::load_array_ref(simd, low), F8::load_array_ref(simd, high)];
            }
            let ((entered, near), floor, stack) = (beam.enters(faces, packet.longest), depth, self.stacks.packet());
            let near = near.to_array();
            for child in set_lanes(entered) {
                let mut place = depth;
                while QUERY != query::SHADOW && place > floor && stack[place - 1].1 < near[child] {
                    (stack[place], place) = (stack[place - 1], place - 1);
                }
                (stack[place], depth) = ((node.children[child], near[child]), depth + 1);
            }
        }
        for (group, limit) in packet.limits.into_iter().enumerate() {
            store(limit, &mut self.distance, start + group * LANES);
        }
        true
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
        let simd = packet.limits[0].simd;
        let mut faces = [[packet.limits[0]; 2]; 3];
        for (faces, [a, b, c]) in faces.iter_mut().zip(&pack.corners) {
            let (a, b, c) = (F8::load_array_ref(simd, a), F8::load_array_ref(simd, b), F8::load_array_ref(simd, c));
            *faces = [a.min(b).min(c), a.max(b).max(c)];
        }
        let used = !U8::load_array_ref(simd, &pack.triangles).simd_eq(link::DONE);
        let [x, y, z] = beam.axes.map(|axis| &pack.corners[axis % 3]);
        for lane in set_lanes(beam.enters(faces, packet.longest).0 & used) {
            let mut corners = [V8::zero(simd); 3];
            for (index, corner) in corners.iter_mut().enumerate() {
                *corner = V8::splat(simd, Vec3::new(x[index][lane], y[index][lane], z[index][lane]));
            }
            let (flags, (instance, triangle)) =
                (pack.triangles[lane] | beam.flags, resolve(scene, beam.instance, pack.triangles[lane]));
            for (group, (rays_here, limit)) in beam.groups.iter().zip(&mut packet.limits).enumerate() {
                let (meeting, at) =
                    (rays_here.meet::<QUERY>(corners, U8::splat(simd, flags), *limit), packet.start + group * LANES);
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
                    hit = M8::from_bitmask(simd, stopped);
                }
                *limit = hit.select(if QUERY == query::SHADOW { splat(simd, 0.0) } else { meeting.distance }, *limit);
                for (found, number) in [(&mut self.instance, instance), (&mut self.triangle, triangle)] {
                    let found = &mut found[at..at + LANES];
                    hit.select(U8::splat(simd, number), U8::from_slice(simd, found)).store_slice(found);
                }
            }
        }
        packet.longest = packet.limits[0].max(packet.limits[1]).reduce_max();
    }
}
