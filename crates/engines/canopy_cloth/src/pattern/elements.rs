//! Finding a mesh's threads, facets and hinges.

use std::collections::HashMap;

use glam::{Vec2, Vec3};

use super::links::Link;
use crate::constraint::{Constraints, Facet, Hinge, facet, hinge};

/// A triangle thinner than this share of its longest edge has no usable strain or bend.
const SLIVER: f32 = 1e-3;

/// Names a triangle, whatever its winding.
pub(super) fn key(mut triangle: [u32; 3]) -> [u32; 3] {
    triangle.sort_unstable();
    triangle
}

/// The direction in which u grows, for each triangle of particles that has one.
pub(super) fn warps(
    positions: &[Vec3],
    uvs: &[Vec2],
    triangles: &[[u32; 3]],
    particles: &[Option<u32>],
) -> HashMap<[u32; 3], Vec3> {
    let warp = |triangle: &[u32; 3]| {
        let [a, b, c] = triangle.map(|vertex| vertex as usize);
        let (first, second) = (uvs.get(b)? - uvs.get(a)?, uvs.get(c)? - uvs[a]);
        let direction = (positions[b] - positions[a]) * second.y - (positions[c] - positions[a]) * first.y;
        Some((key([particles[a]?, particles[b]?, particles[c]?]), direction.try_normalize()?))
    };
    triangles.iter().filter_map(warp).collect()
}

pub(super) struct Elements {
    facets: Vec<Facet>,
    hinges: Vec<Hinge>,
    pub links: Vec<(u32, Link)>,
}

/// One triangle's side of an edge.
struct Side {
    ends: [u32; 2],
    tip: u32,
    warp: Vec3,
}

impl Elements {
    pub fn new(rest: &[Vec3], triangles: &[[u32; 3]], warps: &HashMap<[u32; 3], Vec3>) -> Self {
        let at = |particle: u32| rest[particle as usize];
        let (mut facets, mut hinges, mut links, mut sides) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for &triangle in triangles {
            let [a, b, c] = triangle.map(at);
            let across = (b - a).cross(c - a);
            let normal = across.normalize();
            let axis = if normal.x.abs() < 0.9 { Vec3::X } else { Vec3::Y };
            let warp = warps.get(&key(triangle)).unwrap_or(&axis).reject_from_normalized(normal);
            let warp = warp.normalize_or((b - a).normalize());
            let longest = a.distance_squared(b).max(b.distance_squared(c)).max(c.distance_squared(a));
            let sound = across.length() > SLIVER * longest;
            if sound {
                facets.push(facet(triangle, [a, b, c], warp));
            }
            for [start, end, tip] in [[0, 1, 2], [1, 2, 0], [2, 0, 1]].map(|order| order.map(|i| triangle[i])) {
                links.push((start, Link::new(end, at(end) - at(start), warp, true)));
                if sound {
                    sides.push(Side { ends: [start.min(end), start.max(end)], tip, warp });
                }
            }
        }
        sides.sort_by_key(|side| side.ends);
        for (left, right) in sides.iter().zip(sides.iter().skip(1)).filter(|(left, right)| left.ends == right.ends) {
            let corners = [left.ends[0], left.ends[1], left.tip, right.tip];
            hinges.push(hinge(corners, corners.map(at)));
            let span = unfolded(corners.map(at));
            links.extend(span.map(|span| (left.tip, Link::new(right.tip, span, left.warp, false))));
        }
        Self { facets, hinges, links }
    }

    /// The constraints within each patch, and those that are left over.
    pub fn into_patches(self, particles: usize, patch_size: usize) -> (Vec<Constraints>, Constraints) {
        let count = particles.div_ceil(patch_size);
        let home = |corners: &[u32]| {
            let patch = corners[0] as usize / patch_size;
            if corners.iter().all(|&corner| corner as usize / patch_size == patch) { patch } else { count }
        };
        let mut groups = vec![(Vec::new(), Vec::new()); count + 1];
        self.facets.into_iter().for_each(|facet| groups[home(&facet.corners)].0.push(facet));
        self.hinges.into_iter().for_each(|hinge| groups[home(&hinge.corners)].1.push(hinge));
        let (facets, hinges) = groups.swap_remove(count);
        let patch = |(index, (facets, hinges))| Constraints::new(facets, hinges, (index * patch_size) as u32);
        (groups.into_iter().enumerate().map(patch).collect(), Constraints::new(facets, hinges, 0))
    }
}

/// From a hinge's first tip to its second, once it is laid flat. `None` if that line leaves the hinge.
fn unfolded([start, end, left, right]: [Vec3; 4]) -> Option<Vec3> {
    let (along, length) = (end - start).normalize_and_length();
    let [left, right] = [left - start, right - start].map(|tip| (tip.dot(along), tip.reject_from_normalized(along)));
    let (near, far) = (left.1.length(), right.1.length());
    let crossing = (left.0 * far + right.0 * near) / (near + far);
    (0.0..=length).contains(&crossing).then(|| along * (right.0 - left.0) - left.1 * (1.0 + far / near))
}
