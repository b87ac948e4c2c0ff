//! The scene's largest flat faces, which every ray is tested against.
//!
//! For a room's walls or a floor this costs less than one step through a tree, and what it finds
//! shortens the walk.

use canopy_math::wide::*;
use glam::{DVec3, Vec3};

use super::{Hits, MISS, Rays, block::Block, query};
use crate::{
    scene::{Placed, flag},
    surface::ROUNDING,
};

/// The most that the walls may cost. A face costs 2, and a block 3.
const BUDGET: usize = 48;

/// Faces and boxes that stay out of the scene's tree.
#[derive(Default)]
pub struct Walls {
    /// Those that stand alone, then six for each block.
    faces: Vec<Wall>,
    blocks: Vec<Block>,
}

impl Walls {
    fn alone(&self) -> usize {
        self.faces.len() - 6 * self.blocks.len()
    }

    /// Takes in an instance, if there is room for it.
    pub fn admit(&mut self, placed: &Placed, instance: u32) -> bool {
        let (alone, room) = (self.alone(), BUDGET.saturating_sub(2 * self.alone() + 3 * self.blocks.len()));
        if let Some((block, faces)) = (room >= 3).then(|| Block::of(placed, instance)).flatten() {
            self.blocks.push(block);
            self.faces.extend(faces);
        } else if placed.source.mesh.triangles.len() <= room {
            self.faces.splice(alone..alone, Wall::of(placed, instance));
        } else {
            return false;
        }
        true
    }
}

/// A normal, then what is added to a point's product with it to give the distance in front.
type Plane = [f32; 4];

/// A triangle, or two that make a flat, convex quadrilateral.
pub struct Wall {
    plane: Plane,
    /// They face outwards. A hit may lie beyond them by its rounding, so no ray slips between two walls.
    edges: [Plane; 4],
    /// The second triangle lies in front of it.
    diagonal: Plane,
    /// The bits of the instance, of both triangles, and of the flags.
    numbers: [f32; 4],
}

fn plane(normal: DVec3, point: DVec3) -> Plane {
    normal.extend(-normal.dot(point)).as_vec4().to_array()
}

impl Wall {
    /// The walls that make up an instance. A triangle with no area has none.
    pub fn of(placed: &Placed, instance: u32) -> Vec<Self> {
        let mut waiting: Vec<(u32, [Vec3; 3])> =
            (0..placed.source.mesh.triangles.len() as u32).map(|number| (number, placed.corners(number))).collect();
        let mut walls = Vec::new();
        while let Some((first, own)) = waiting.pop() {
            let numbers = |second: u32| [instance, first, second, placed.flags];
            let pair = waiting
                .iter()
                .enumerate()
                .find_map(|(place, &(second, other))| Some((place, Self::new(joined(own, other)?, numbers(second))?)));
            match pair {
                Some((place, wall)) => {
                    waiting.remove(place);
                    walls.push(wall);
                }
                None => walls.extend(Self::new([own[0], own[1], own[2], own[0]], numbers(first))),
            }
        }
        walls
    }

    pub fn first_triangle(&self) -> u32 {
        self.numbers[1].to_bits()
    }

    /// From corners that run anticlockwise. The first three are the first triangle's.
    fn new(corners: [Vec3; 4], numbers: [u32; 4]) -> Option<Self> {
        let corners @ [a, b, c, d] = corners.map(DVec3::from);
        let (normal, middle) = ((c - a).cross(d - b).try_normalize()?, (a + b + c + d) / 4.0);
        let outwards = |from: DVec3, to: DVec3| (to - from).cross(normal).normalize_or_zero();
        let size = corners.iter().fold(DVec3::ZERO, |size, corner| size.max(corner.abs()));
        let flat = normal.dot(a - middle).abs() <= normal.abs().dot(size) * f64::from(ROUNDING) / 8.0;
        let convex = (b - a).cross(c - b).dot(normal) > 0.0
            && (b - a).cross(d - a).dot(normal) > 0.0
            && (c - b).cross(d - b).dot(normal) > 0.0
            && (c - a).cross(d - a).dot(normal) > 0.0;
        let last = if d == a { (a, b) } else { (d, a) };
        (d == a || (flat && convex)).then(|| Self {
            plane: plane(normal, middle),
            edges: [(a, b), (b, c), (c, d), last].map(|(from, to)| plane(outwards(from, to), from)),
            diagonal: plane(outwards(c, a), a),
            numbers: numbers.map(f32::from_bits),
        })
    }
}

/// The outline of two triangles that share an edge.
fn joined(own: [Vec3; 3], other: [Vec3; 3]) -> Option<[Vec3; 4]> {
    let turns = |[a, b, c]: [Vec3; 3]| [[a, b, c], [b, c, a], [c, a, b]];
    let fit = |[a, b, c]: [Vec3; 3]| {
        turns(other).into_iter().find(|other| other[..2] == [a, c]).map(|other| [a, b, c, other[2]])
    };
    turns(own).into_iter().find_map(fit).filter(|[a, .., d]| a != d)
}

#[inline(always)]
fn height<S: Simd>(point: Vw<S>, [x, y, z, offset]: Plane) -> Fw<S> {
    point.x.mul_add(x, point.y.mul_add(y, point.z.mul_add(z, offset)))
}

impl Hits {
    /// Starts every ray's record with its nearest wall, or as a miss.
    #[inline(always)]
    pub(super) fn meet_walls<S: Simd, const QUERY: u8>(&mut self, simd: S, walls: &Walls, rays: &Rays) {
        let alone = &walls.faces[..walls.alone()];
        for start in (0..rays.len).step_by(LANES) {
            let ((origin, direction), mut limit) = (rays.lines(simd, start), load(simd, rays.planes[6], start));
            let (rounding, mut nearest) = (origin.abs().max_element() * ROUNDING, Uw::splat(simd, MISS));
            for (index, wall) in (0..).zip(alone) {
                let approach = -direction.dot(Vw::splat(simd, Vec3::from_slice(&wall.plane)));
                let distance = height(origin, wall.plane) / approach;
                let mut hit = distance.simd_gt(0.0) & distance.simd_lt(limit);
                let flags = wall.numbers[3].to_bits();
                if QUERY == query::VISIBLE && flags & flag::HIDE_FRONT != 0 {
                    hit &= approach.simd_lt(0.0);
                }
                if QUERY == query::VISIBLE && flags & flag::HIDE_BACK != 0 {
                    hit &= approach.simd_gt(0.0);
                }
                // Rays that run side by side, or to one lamp, cross the planes of few walls.
                if QUERY != query::NEAREST && !hit.any_true() {
                    continue;
                }
                let (point, [a, b, c, d]) = (direction.mul_add(distance, origin), wall.edges);
                let beyond = height(point, a).max(height(point, b)).max(height(point, c).max(height(point, d)));
                hit &= beyond.simd_le(distance.mul_add(ROUNDING, rounding));
                limit = hit.select(if QUERY == query::SHADOW { splat(simd, 0.0) } else { distance }, limit);
                nearest = hit.select(Uw::splat(simd, index), nearest);
            }
            if !walls.blocks.is_empty() {
                let lines = [origin, direction, direction.reciprocal()];
                for (first, block) in (alone.len() as u32..).step_by(6).zip(&walls.blocks) {
                    let (crosses, distance, face) = block.meet::<S, QUERY>(lines, rounding);
                    let hit = crosses & distance.simd_lt(limit);
                    limit = hit.select(if QUERY == query::SHADOW { splat(simd, 0.0) } else { distance }, limit);
                    nearest =
                        hit.select(if QUERY == query::SHADOW { Uw::splat(simd, first) } else { face + first }, nearest);
                }
            }
            let (missed, mut instance, mut triangle) = (nearest.simd_eq(MISS), nearest, Uw::splat(simd, 0));
            if !missed.all_true() {
                let walls = pick(&walls.faces, nearest);
                let [own, first, second, _] = columns4(simd, each!(walls, wall => &wall.numbers));
                (instance, triangle) = (missed.select(nearest, own.bitcast()), first.bitcast());
                if QUERY != query::SHADOW {
                    let [x, y, z, offset] = columns4(simd, each!(walls, wall => &wall.diagonal));
                    let beyond = direction.mul_add(limit, origin).dot(Vw::new(x, y, z)) + offset;
                    triangle = beyond.simd_gt(0.0).select(second.bitcast(), triangle);
                }
            }
            store(limit, &mut self.distance, start);
            instance.store_slice(&mut self.instance[start..start + LANES]);
            triangle.store_slice(&mut self.triangle[start..start + LANES]);
        }
    }
}
