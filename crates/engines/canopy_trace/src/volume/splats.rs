//! The voxel look: one ellipsoid of uniform gas in each cell of a coarse grid.

use canopy_math::{
    dispatch,
    grid::{Stencil, cells},
    wide::*,
};
use glam::{UVec3, Vec3};

use super::{
    Cloud, Voxel,
    march::{Chord, Haze},
};

/// An ellipsoid's radius, in cells of the coarse grid.
const RADIUS: f32 = 0.46;

/// The part of the coarse grid that the cloud touches.
pub struct Splats {
    /// Its first corner and the size of a cell, in the cloud's grid space.
    corner: Vec3,
    cell: Vec3,
    size: UVec3,
    voxels: Vec<Voxel>,
}

impl Splats {
    /// An empty grid over the gas's `whole` box.
    pub fn new(whole: [Vec3; 2], count: u32) -> Self {
        let extent = whole[1] - whole[0];
        let size = (extent / extent.max_element() * count as f32).round().max(Vec3::ONE);
        Self { corner: whole[0], cell: extent / size, size: size.as_uvec3(), voxels: Vec::new() }
    }

    /// Crops the grid to the cloud, and samples the cloud at each cell's middle.
    pub fn fill(&mut self, cloud: &Cloud) {
        let first = (-self.corner / self.cell).floor().min(self.size.as_vec3() - 1.0);
        let end = ((cloud.size().as_vec3() - self.corner) / self.cell).ceil().min(self.size.as_vec3());
        (self.corner, self.size) = (self.corner + first * self.cell, (end - first).as_uvec3().max(UVec3::ONE));
        let middles: Vec<Vec3> =
            cells(self.size).map(|cell| self.corner + (cell.as_vec3() + 0.5) * self.cell).collect();
        dispatch!(simd => for group in middles.chunks(LANES) {
            let mut points = Vw::zero(simd);
            group.iter().enumerate().for_each(|(lane, middle)| points.set_lane(lane, *middle));
            for row in &rows8(Stencil::new(cloud.size(), points).blend(bytemuck::cast_slice(&cloud.voxels)))[..group.len()] {
                self.voxels.push(Voxel(row.to_array()));
            }
        });
    }

    /// Walks the cells along each ray (Amanatides and Woo 1987), and adds each ellipsoid's interval.
    #[inline(always)]
    pub fn cross<S: Simd>(&self, ray: &Chord<S>, haze: &mut Haze<S>) {
        let (simd, size) = (ray.far.simd, self.size.as_vec3());
        let (origin, direction) = ((ray.origin - self.corner) * self.cell.recip(), ray.direction * self.cell.recip());
        let chord = Chord::new(origin, direction, masked(ray.exists(), ray.far), [Vec3::ZERO, size]);
        let mut going = chord.exists();
        // Measuring from the point of entry keeps a far camera precise.
        let (entry, end) = (direction.mul_add(chord.near, origin), chord.far - chord.near);
        let (one, reciprocal) = (splat(simd, 1.0), direction.reciprocal());
        let sign = Vw::new(one.copysign(direction.x), one.copysign(direction.y), one.copysign(direction.z));
        let mut cell = Vw::new(entry.x.floor(), entry.y.floor(), entry.z.floor())
            .max(Vw::zero(simd))
            .min(Vw::splat(simd, size - 1.0));
        let per_speed_squared = direction.dot(direction).recip();
        for _ in 0..self.size.element_sum() {
            if !going.any_true() {
                return;
            }
            let to_middle = cell + 0.5 - entry;
            let nearest = to_middle.dot(direction) * per_speed_squared;
            let miss = direction.mul_add(-nearest, to_middle);
            let half = ((RADIUS * RADIUS - miss.dot(miss)).max(0.0) * per_speed_squared).sqrt();
            let length = masked(going, ((nearest + half).min(end) - (nearest - half).max(0.0)).max(0.0));
            if length.simd_gt(0.0).any_true() {
                let index = to_index(cell.dot(Vw::splat(simd, Vec3::new(1.0, size.x, size.x * size.y))).max(0.0));
                haze.add(columns8(simd, pick(bytemuck::cast_slice(&self.voxels), index)), length);
            }
            let exits = (to_middle + sign * 0.5) * reciprocal;
            let exit = exits.min_element();
            // A tie steps along both axes: the cell between them is touched only at its edge.
            cell += Vw::new(
                masked(exits.x.simd_le(exit), sign.x),
                masked(exits.y.simd_le(exit), sign.y),
                masked(exits.z.simd_le(exit), sign.z),
            );
            going &= exit.simd_lt(end) & cell.min_element().simd_ge(0.0) & (cell - size).max_element().simd_lt(0.0);
        }
    }
}
