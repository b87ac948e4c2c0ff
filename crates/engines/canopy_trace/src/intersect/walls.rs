//! The scene's largest triangles, which every ray is tested against, sixteen rays at a time.
//!
//! For a room's walls or a floor this costs less than one step through a tree, and what it finds
//! shortens the walk.

use canopy_math::wide::*;
use fearless_simd::{f32x16, u32x16};
use glam::{DVec3, Vec3};

use super::{Hits, MISS, Rays, query};
use crate::scene::flag;

const WIDTH: usize = 16;

pub struct Wall {
    /// Each edge's direction and moment. Two triangles that share an edge have exactly opposite
    /// values for it, so no ray slips between them.
    edges: [[f32; 6]; 3],
    normal: [f32; 3],
    height: f32,
    flags: u32,
    instance: u32,
    triangle: u32,
}

impl Wall {
    /// `None` for a triangle with no area.
    pub fn new(corners: [Vec3; 3], flags: u32, instance: u32, triangle: u32) -> Option<Self> {
        let [a, b, c] = corners.map(DVec3::from);
        let edge = |(from, to): (DVec3, DVec3)| bytemuck::cast([(to - from).as_vec3(), from.cross(to).as_vec3()]);
        let normal = (b - a).cross(c - a).try_normalize()?.as_vec3();
        let height = normal.as_dvec3().dot((a + b + c) / 3.0) as f32;
        Some(Self {
            edges: [(a, b), (b, c), (c, a)].map(edge),
            normal: normal.to_array(),
            height,
            flags,
            instance,
            triangle,
        })
    }
}

#[inline(always)]
fn dot<S: Simd>([x, y, z]: [f32x16<S>; 3], constant: &[f32]) -> f32x16<S> {
    x.mul_add(constant[0], y.mul_add(constant[1], z * constant[2]))
}

impl Hits {
    /// Starts every ray's record with its nearest wall, or as a miss.
    #[inline(always)]
    pub(super) fn meet_walls<S: Simd, const QUERY: u8>(&mut self, simd: S, walls: &[Wall], rays: &Rays) {
        for start in (0..rays.len).step_by(WIDTH) {
            let mut fields = [f32x16::splat(simd, 0.0); 7];
            for (field, plane) in fields.iter_mut().zip(rays.planes) {
                *field = f32x16::from_slice(simd, &plane[start..start + WIDTH]);
            }
            let [x, y, z, dx, dy, dz, mut limit] = fields;
            let (origin, direction) = ([x, y, z], [dx, dy, dz]);
            let moment = [y.mul_sub(dz, z * dy), z.mul_sub(dx, x * dz), x.mul_sub(dy, y * dx)];
            let (mut instance, mut triangle) = (u32x16::splat(simd, MISS), u32x16::splat(simd, 0));
            for wall in walls {
                let approach = dot(direction, &wall.normal);
                let distance = (wall.height - dot(origin, &wall.normal)) / approach;
                let mut hit = distance.simd_gt(0.0) & distance.simd_lt(limit);
                // Most shadow rays cross the planes of few walls.
                if QUERY == query::SHADOW && !hit.any_true() {
                    continue;
                }
                let mut sides = [distance; 3];
                for (side, edge) in sides.iter_mut().zip(&wall.edges) {
                    *side = dot(moment, edge) + dot(direction, &edge[3..]);
                }
                hit &= sides[0].min(sides[1]).min(sides[2]).simd_ge(0.0)
                    | sides[0].max(sides[1]).max(sides[2]).simd_le(0.0);
                if QUERY == query::VISIBLE && wall.flags & flag::HIDE_FRONT != 0 {
                    hit &= approach.simd_gt(0.0);
                }
                if QUERY == query::VISIBLE && wall.flags & flag::HIDE_BACK != 0 {
                    hit &= approach.simd_lt(0.0);
                }
                limit = hit.select(if QUERY == query::SHADOW { f32x16::splat(simd, 0.0) } else { distance }, limit);
                instance = hit.select(u32x16::splat(simd, wall.instance), instance);
                triangle = hit.select(u32x16::splat(simd, wall.triangle), triangle);
            }
            limit.store_slice(&mut self.distance[start..start + WIDTH]);
            instance.store_slice(&mut self.instance[start..start + WIDTH]);
            triangle.store_slice(&mut self.triangle[start..start + WIDTH]);
        }
    }
}
