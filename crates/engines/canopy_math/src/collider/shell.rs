//! The distance to a triangle mesh.

use std::{collections::HashMap, sync::Arc};

use glam::Vec3;

use super::Contact;
use crate::{bounds::Bounds, outline, sheet::Welded, wide::*};

const LEAF: usize = 4;

/// A triangle mesh, ready for distance queries.
#[derive(Debug)]
pub struct Shell {
    /// The welded vertices, in the mesh's own space.
    pub positions: Vec<Vec3>,
    /// Three vertices each.
    pub triangles: Arc<[[u32; 3]]>,
    /// Whether every edge joins triangles that wind the same way, so that there is an inside.
    pub closed: bool,
    faces: Vec<Face>,
    nodes: Vec<Node>,
}

#[derive(Debug)]
struct Face {
    corners: [Vec3; 3],
    /// At the three corners, the three edges and the face. Their sign test is exact: Bærentzen and
    /// Aanæs, "Signed distance computation using the angle weighted pseudonormal", 2005.
    normals: [Vec3; 7],
}

/// A box around a run of faces. A node's first child follows it.
#[derive(Debug)]
struct Node {
    bounds: Bounds,
    faces: std::ops::Range<u32>,
    second_child: u32,
}

/// The nearest point found so far.
struct Nearest<S: Simd> {
    squared: Fw<S>,
    offset: Vw<S>,
    /// Eight times the face, plus the place in [`Face::normals`].
    feature: Uw<S>,
}

impl Shell {
    /// Welds and indexes a mesh. `None` if a position is not finite, or no triangle has any area.
    ///
    /// # Panics
    /// If a triangle's index is out of bounds.
    pub fn new(positions: &[Vec3], triangles: &[[u32; 3]]) -> Option<Self> {
        let welded = positions.iter().all(|point| point.is_finite()).then(|| Welded::new(positions, triangles))?;
        let positions: Vec<Vec3> = welded.sources.iter().map(|&source| positions[source as usize]).collect();
        let (mut faces, closed) = faces(&positions, &welded.triangles);
        let mut nodes = Vec::new();
        build(&mut faces, 0, &mut nodes);
        (!faces.is_empty()).then(|| Self { positions, triangles: welded.triangles.into(), closed, faces, nodes })
    }

    pub(super) fn bounds(&self) -> Bounds {
        self.nodes[0].bounds
    }

    /// Kept out of line: its callers are hot loops that mostly meet other shapes.
    #[inline(never)]
    pub(super) fn contact<S: Simd>(&self, points: Vw<S>) -> Contact<S> {
        outline!(points.x.simd => {
            let nearest = self.nearest(points);
            let mut outward = points;
            for lane in 0..LANES {
                let feature = nearest.feature[lane] as usize;
                outward.set_lane(lane, self.faces[feature / 8].normals[feature % 8]);
            }
            let distance = nearest.squared.sqrt();
            let inside = nearest.offset.dot(outward).simd_lt(0.0) & Mw::splat(points.x.simd, self.closed);
            let away = Vw::select(inside, -nearest.offset, nearest.offset);
            let normal = Vw::select(distance.simd_gt(1e-6), away, outward).normalize();
            Contact { distance: inside.select(-distance, distance), normal }
        })
    }

    #[inline(always)]
    fn nearest<S: Simd>(&self, points: Vw<S>) -> Nearest<S> {
        let simd = points.x.simd;
        let mut nearest = Nearest { squared: splat(simd, 1e36), offset: Vw::zero(simd), feature: Uw::splat(simd, 0) };
        // Median splits keep the tree under 32 levels.
        let (mut stack, mut depth) = ([0; 34], 1);
        while depth > 0 {
            depth -= 1;
            let index = stack[depth];
            let node = &self.nodes[index];
            if !squared_distance(node.bounds, points).simd_lt(nearest.squared).any_true() {
                continue;
            }
            if node.faces.len() <= LEAF {
                for face in node.faces.clone() {
                    nearest.try_face(&self.faces[face as usize], face * 8, points);
                }
            } else {
                let (first, second) = (index + 1, node.second_child as usize);
                let gap = squared_distance(self.nodes[first].bounds, points)
                    - squared_distance(self.nodes[second].bounds, points);
                [stack[depth], stack[depth + 1]] =
                    if gap.reduce_sum() < 0.0 { [second, first] } else { [first, second] };
                depth += 2;
            }
        }
        nearest
    }
}

impl<S: Simd> Nearest<S> {
    #[inline(always)]
    fn try_face(&mut self, face: &Face, first_feature: u32, points: Vw<S>) {
        let simd = points.x.simd;
        let normal = Vw::splat(simd, face.normals[6]);
        let mut over = Mw::splat(simd, true);
        for start in 0..3 {
            let end = (start + 1) % 3;
            let (edge, offset) = (face.corners[end] - face.corners[start], points - face.corners[start]);
            over &= offset.dot(Vw::splat(simd, face.normals[6].cross(edge))).simd_ge(0.0);
            let along = offset.dot(Vw::splat(simd, edge / edge.length_squared()));
            let feature = along.simd_ge(1.0).select(Uw::splat(simd, end as u32), Uw::splat(simd, start as u32 + 3));
            let feature = along.simd_le(0.0).select(Uw::splat(simd, start as u32), feature);
            let offset = offset - Vw::splat(simd, edge) * along.max(0.0).min(1.0);
            self.offer(Mw::splat(simd, true), offset, feature + first_feature);
        }
        self.offer(over, normal * (points - face.corners[0]).dot(normal), Uw::splat(simd, first_feature + 6));
    }

    #[inline(always)]
    fn offer(&mut self, valid: Mw<S>, offset: Vw<S>, feature: Uw<S>) {
        let squared = offset.dot(offset);
        let nearer = valid & squared.simd_lt(self.squared);
        self.squared = nearer.select(squared, self.squared);
        self.offset = Vw::select(nearer, offset, self.offset);
        self.feature = nearer.select(feature, self.feature);
    }
}

#[inline(always)]
fn squared_distance<S: Simd>(bounds: Bounds, points: Vw<S>) -> Fw<S> {
    let outside = (points - bounds.max).max(-points + bounds.min).max(Vw::zero(points.x.simd));
    outside.dot(outside)
}

/// The faces with their normals, and whether they close.
fn faces(positions: &[Vec3], triangles: &[[u32; 3]]) -> (Vec<Face>, bool) {
    let corners = |triangle: &[u32; 3]| triangle.map(|index| positions[index as usize]);
    let normal = |[a, b, c]: [Vec3; 3]| (b - a).cross(c - a).normalize_or(Vec3::Y);
    let key = |a: u32, b: u32| (a.min(b), a.max(b));
    let mut at_vertex = vec![Vec3::ZERO; positions.len()];
    let mut at_edge: HashMap<(u32, u32), (Vec3, i32)> = HashMap::new();
    let mut volume = 0.0;
    for triangle in triangles {
        let points = corners(triangle);
        volume += (points[0] - positions[0]).dot((points[1] - points[0]).cross(points[2] - points[0]));
        for [here, next, last] in [[0, 1, 2], [1, 2, 0], [2, 0, 1]] {
            let angle = (points[next] - points[here]).angle_between(points[last] - points[here]);
            at_vertex[triangle[here] as usize] += normal(points) * angle;
            let edge = at_edge.entry(key(triangle[here], triangle[next])).or_default();
            *edge = (edge.0 + normal(points), edge.1 + if triangle[here] < triangle[next] { 1 } else { -1 });
        }
    }
    let face = |triangle: &[u32; 3]| {
        let [a, b, c] = triangle.map(|index| at_vertex[index as usize]);
        let [ab, bc, ca] = [0, 1, 2].map(|start| at_edge[&key(triangle[start], triangle[(start + 1) % 3])].0);
        Face { corners: corners(triangle), normals: [a, b, c, ab, bc, ca, normal(corners(triangle))] }
    };
    // A mesh that faces inwards is a room: its walls count, but what they enclose is not solid.
    (triangles.iter().map(face).collect(), volume > 0.0 && at_edge.values().all(|&(_, balance)| balance == 0))
}

fn build(faces: &mut [Face], first: u32, nodes: &mut Vec<Node>) {
    let (index, bounds) = (nodes.len(), Bounds::of(faces.iter().flat_map(|face| face.corners)));
    nodes.push(Node { bounds, faces: first..first + faces.len() as u32, second_child: 0 });
    if faces.len() > LEAF {
        let (axis, half) = (bounds.size().max_position(), faces.len() / 2);
        let place = |face: &Face| face.corners.iter().map(|corner| corner[axis]).sum::<f32>();
        faces.select_nth_unstable_by(half, |a, b| place(a).total_cmp(&place(b)));
        build(&mut faces[..half], first, nodes);
        nodes[index].second_child = nodes.len() as u32;
        build(&mut faces[half..], first + half as u32, nodes);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::{collider::Shape, dispatch};

    /// A cube from −1 to 1 with unwelded faces, or its first few faces.
    fn cube(sides: usize) -> Shell {
        let mut positions = Vec::new();
        for side in 0..sides {
            let sign = if side < 3 { 1.0 } else { -1.0 };
            let [out, u, v] =
                [Vec3::AXES[side % 3] * sign, Vec3::AXES[(side + 1) % 3] * sign, Vec3::AXES[(side + 2) % 3]];
            positions.extend([out - u - v, out + u - v, out + u + v, out - u + v]);
        }
        let triangles: Vec<_> =
            (0..sides as u32).flat_map(|side| [[0, 1, 2], [0, 2, 3]].map(|t| t.map(|i| i + 4 * side))).collect();
        Shell::new(&positions, &triangles).unwrap()
    }

    proptest! {
        #[test]
        fn a_closed_mesh_matches_its_box_and_an_open_one_has_no_inside(point in [-2.0f32..2.0, -2.0..2.0, -2.0..2.0]) {
            let (closed, open, exact) = dispatch!(simd => {
                let points = Vw::splat(simd, Vec3::from(point)) * lane_numbers(simd).mul_add(0.1, 0.3);
                let exact = Shape::Box { size: Vec3::splat(2.0) }.contact(points).distance;
                (cube(6).contact(points).distance.to_array(), cube(5).contact(points).distance.to_array(), exact.to_array())
            });
            for lane in 0..LANES {
                prop_assert!((closed[lane] - exact[lane]).abs() < 1e-5);
                prop_assert!(open[lane] >= exact[lane].abs() - 1e-5);
            }
        }
    }
}
