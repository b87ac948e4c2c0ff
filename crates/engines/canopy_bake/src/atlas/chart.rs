//! Cutting a mesh into charts: pieces that lie flat, without folding over themselves.

use std::{collections::HashMap, f32::consts::FRAC_PI_2};

use canopy_math::bounds::Bounds;
use glam::{UVec2, Vec2, Vec3};

use super::{Shape, raster::cover};

/// The cosine of the greatest angle between a triangle and its chart's plane.
const FLAT: f32 = 0.75;

/// Some triangles, and the plane that they are projected onto.
pub struct Chart {
    pub triangles: Vec<u32>,
    axes: [Vec3; 2],
    min: Vec2,
    /// In metres, and no higher than it is wide.
    pub size: Vec2,
}

impl Chart {
    /// The chart with the smallest rectangle, among a few turns of it.
    fn new(shape: &Shape, triangles: Vec<u32>, normal: Vec3) -> Self {
        let [a, b, c] = shape.corners(triangles[0]);
        let edges = [b - a, c - b, a - c]
            .map(|edge| edge.reject_from_normalized(normal).normalize_or(normal.any_orthonormal_vector()));
        let turned = (1..if triangles.len() > 2 { 12 } else { 0 })
            .map(|step| Vec2::from_angle(FRAC_PI_2 * step as f32 / 12.0))
            .map(|turn| edges[0] * turn.x + normal.cross(edges[0]) * turn.y);
        let frame = |along: Vec3| {
            let (axes, corners) = ([along, normal.cross(along)], triangles.iter().flat_map(|&one| shape.corners(one)));
            (axes, Bounds::of(corners.map(|point| project(axes, point).extend(0.0))))
        };
        let area = |(_, bounds): &([Vec3; 2], Bounds)| bounds.size().x * bounds.size().y;
        let (axes, bounds) = (edges[1..].iter().copied().chain(turned).map(frame))
            .fold(frame(edges[0]), |best, next| if area(&next) < 0.98 * area(&best) { next } else { best });
        let (axes, bounds) = if bounds.size().y > bounds.size().x { frame(axes[1]) } else { (axes, bounds) };
        Self { triangles, axes, min: bounds.min.truncate(), size: bounds.size().truncate().max(Vec2::splat(1e-20)) }
    }

    /// Where a point lies in its rectangle, from 0 to 1.
    pub fn place(&self, point: Vec3) -> Vec2 {
        ((project(self.axes, point) - self.min) / self.size).clamp(Vec2::ZERO, Vec2::ONE)
    }
}

fn project([x, y]: [Vec3; 2], point: Vec3) -> Vec2 {
    Vec2::new(x.dot(point), y.dot(point))
}

/// Whether some triangles, with their vertices at these places from 0 to 1, lie on top of each other.
pub fn overlaps(shape: &Shape, triangles: &[u32], place: impl Fn(u32) -> Vec2) -> bool {
    let side = (4.0 * (triangles.len() as f32).sqrt()).min(256.0) as u32 + 9;
    let mut seen: Vec<Option<Vec3>> = vec![None; (side * side) as usize];
    let tolerance = 2e-3 * Bounds::of(triangles.iter().flat_map(|&one| shape.corners(one))).size().length();
    let mut found = false;
    for &triangle in triangles {
        let flat = shape.mesh.triangles()[triangle as usize].map(|vertex| place(vertex) * side as f32);
        cover(flat, UVec2::splat(side), 0.0, |texel, _, weights| {
            let point = shape.point(triangle, weights);
            let other = seen[(texel.y * side + texel.x) as usize].replace(point);
            found |= other.is_some_and(|other| other.distance(point) > tolerance);
        });
    }
    found
}

/// Each triangle's neighbours across the edges that are shaded as smooth. Light may jump at any other.
fn neighbours(shape: &Shape) -> Vec<[u32; 3]> {
    let grain = 1e5 / Bounds::of(shape.points.iter().copied().filter(|point| point.is_finite())).size().length();
    let mut welds = HashMap::new();
    let weld = |(vertex, (point, normal)): (u32, (&Vec3, &Vec3))| {
        *welds
            .entry([*point * grain, *normal * 16.0].map(|scaled| (scaled + 0.37).floor().as_i64vec3()))
            .or_insert(vertex)
    };
    let welded: Vec<u32> = (0..).zip(shape.points.iter().zip(&shape.normals)).map(weld).collect();
    let mut edges: Vec<([u32; 2], u32)> = Vec::with_capacity(3 * shape.mesh.triangles().len());
    for triangle in shape.mesh.triangles() {
        for corner in 0..3 {
            let [from, to] = [corner, (corner + 1) % 3].map(|corner| welded[triangle[corner] as usize]);
            edges.push(([from.min(to), from.max(to)], edges.len() as u32));
        }
    }
    edges.sort_unstable();
    let mut neighbours = vec![[u32::MAX; 3]; shape.mesh.triangles().len()];
    for &[(edge, one), (same, other)] in edges.array_windows() {
        if edge == same {
            neighbours.as_flattened_mut()[one as usize] = other / 3;
            neighbours.as_flattened_mut()[other as usize] = one / 3;
        }
    }
    neighbours
}

/// Charts that hold every triangle that has an area. Each grows from the largest triangle that is left.
pub fn cut(shape: &Shape) -> Vec<Chart> {
    let (neighbours, faces): (_, Vec<Vec3>) = (neighbours(shape), shape.numbers().map(|one| shape.face(one)).collect());
    let mut free: Vec<bool> = faces.iter().map(|face| face.try_normalize().is_some()).collect();
    let (mut seeds, mut charts): (Vec<u32>, _) = (shape.numbers().collect(), Vec::new());
    seeds.sort_by(|&a, &b| faces[b as usize].length_squared().total_cmp(&faces[a as usize].length_squared()));
    for seed in seeds {
        if !std::mem::take(&mut free[seed as usize]) {
            continue;
        }
        let (normal, mut members, mut next) = (faces[seed as usize].normalize(), vec![seed], 0);
        while let Some(&member) = members.get(next) {
            for other in neighbours[member as usize] {
                if free.get(other as usize) == Some(&true) && faces[other as usize].normalize().dot(normal) > FLAT {
                    free[other as usize] = false;
                    members.push(other);
                }
            }
            next += 1;
        }
        flatten(shape, members, normal, &mut charts);
    }
    charts
}

/// A ramp that winds over itself is halved by height, until no half does.
fn flatten(shape: &Shape, triangles: Vec<u32>, normal: Vec3, charts: &mut Vec<Chart>) {
    let chart = Chart::new(shape, triangles, normal);
    let place = |vertex: u32| chart.place(shape.points[vertex as usize]);
    if chart.triangles.len() < 4 || !overlaps(shape, &chart.triangles, place) {
        return charts.push(chart);
    }
    let (mut lower, height) = (chart.triangles, |one: u32| shape.point(one, Vec3::splat(1.0 / 3.0)).dot(normal));
    lower.sort_by(|&a, &b| height(a).total_cmp(&height(b)));
    flatten(shape, lower.split_off(lower.len() / 2), normal, charts);
    flatten(shape, lower, normal, charts);
}
