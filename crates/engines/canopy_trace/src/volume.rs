//! Smoke and fire: the fields of a box of gas, cropped to where there is any, with their light.

mod lighting;
mod march;
mod slices;
mod splats;
mod steps;
mod summary;

use std::sync::Arc;

use canopy_math::{
    dispatch,
    grid::{Grid, cells},
    medium::{Albedo, Gas},
    wide::*,
};
use glam::{Affine3A, UVec3, Vec3, Vec3A};
use rayon::prelude::*;

pub(crate) use self::march::{CROSSING_FIELDS, Crossing, Grain, Marcher};
use self::splats::Splats;
use crate::Lamp;

/// A finer gas is averaged down to this many cells on its longest edge.
const FINEST: u32 = 128;
/// The cells on a side of one of [`Cloud::blocks`].
const BLOCK: u32 = 3;
/// Flames light the scene as lamps, one to a block of this many cells on a side.
const FLAME_BLOCK: u32 = 6;

/// A box of gas, and how to draw it.
#[derive(Clone, Debug)]
pub struct Volume {
    /// Its fields.
    pub gas: Arc<Gas>,
    /// Steps of a march along the box's longest edge.
    pub steps: u32,
    /// Henyey-Greenstein asymmetry.
    pub anisotropy: f32,
    /// Draws one ellipsoid to a cell of a coarse grid, with this many cells on the longest edge.
    pub voxels: Option<u32>,
}

/// Two volumes are equal if they share their gas.
impl PartialEq for Volume {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.gas, &other.gas)
            && (self.steps, self.anisotropy, self.voxels) == (other.steps, other.anisotropy, other.voxels)
    }
}

/// Per metre: extinction, the radiance sent all around, the radiance that the sun's phase function
/// scales, and the luminance of the emission within the first of those.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(32))]
struct Voxel([f32; 8]);

/// A [`Volume`] in scene space. Its grid space is that of the cropped grid.
pub(crate) struct Cloud {
    from_grid: Affine3A,
    to_grid: Affine3A,
    /// The corners of the gas's whole box.
    whole: [Vec3; 2],
    extinction: Grid<f32>,
    albedo: Albedo,
    emission: Option<[Grid<f32>; 3]>,
    /// One for each cell, and a spare, so that any can be read together with the next.
    voxels: Vec<Voxel>,
    /// The mean of each block of cells.
    blocks: Vec<Voxel>,
    /// For each cell, 0 if it or any of the seven above it along the axes holds gas. Otherwise the
    /// nearest such cell is at least this far off along some axis.
    clearance: Vec<u8>,
    /// The direction to the brightest sun, and the optical depth from each cell to it.
    sun: Option<(Vec3, Grid<f32>)>,
    /// A march's step, in cells.
    stride: f32,
    anisotropy: f32,
    splats: Option<Splats>,
    pub flames: Vec<Lamp>,
}

impl Cloud {
    /// `None` if the box is empty, or has no place.
    pub fn new(volume: &Volume, origin: Vec3) -> Option<Self> {
        let gas = &*volume.gas;
        let (low, high) = filled_cells(gas)?;
        let factor = gas.size().max_element().div_ceil(FINEST);
        let low = low.saturating_sub(UVec3::splat(factor)) / factor * factor;
        let size = ((high + 1 + factor).min(gas.size()) - low).map(|length| length.div_ceil(factor));
        let crop = |grid: &Grid<f32>| crop(grid, low, size, factor);
        let mut from_grid = gas.world_from_grid
            * Affine3A::from_translation(low.as_vec3())
            * Affine3A::from_scale(Vec3::splat(factor as f32));
        from_grid.translation -= Vec3A::from(origin);
        let whole = [-low.as_vec3(), (gas.size() - low).as_vec3()].map(|corner| corner / factor as f32);
        let mut cloud = Self {
            from_grid,
            to_grid: Some(from_grid.inverse()).filter(Affine3A::is_finite)?,
            whole,
            extinction: crop(&gas.extinction),
            albedo: match &gas.albedo {
                Albedo::Varying(grids) => Albedo::Varying(grids.each_ref().map(crop)),
                uniform => uniform.clone(),
            },
            emission: gas.emission.as_ref().map(|grids| grids.each_ref().map(crop)),
            voxels: Vec::new(),
            blocks: Vec::new(),
            clearance: Vec::new(),
            sun: None,
            stride: (whole[1] - whole[0]).max_element() / volume.steps.clamp(1, 1024) as f32,
            anisotropy: volume.anisotropy.clamp(-0.99, 0.99),
            splats: volume.voxels.map(|count| Splats::new(whole, count.clamp(1, 128))),
            flames: Vec::new(),
        };
        cloud.flames = cloud.find_flames();
        Some(cloud)
    }

    fn size(&self) -> UVec3 {
        self.extinction.size
    }

    /// How far its middle is from a point of scene space.
    pub fn distance(&self, point: Vec3) -> f32 {
        self.from_grid.transform_point3(self.size().as_vec3() / 2.0).distance(point)
    }

    fn find_flames(&self) -> Vec<Lamp> {
        let Some([red, green, blue]) = &self.emission else { return Vec::new() };
        let cell_volume = self.from_grid.matrix3.determinant().abs();
        let flame = |block: UVec3| {
            let first = block * FLAME_BLOCK;
            let size = (self.size() - first).min(UVec3::splat(FLAME_BLOCK));
            let (sum, moment) = dispatch!(simd => {
                let (mut sum, mut moment) = (Vw::zero(simd), Vw::zero(simd));
                for z in 0..size.z {
                    for y in 0..size.y {
                        let at = red.index(first + UVec3::new(0, y, z));
                        let glow = Vw::new(load_partial(simd, &red.values, at), load_partial(simd, &green.values, at), load_partial(simd, &blue.values, at));
                        let (glow, place) = (glow.masked(first_lanes(simd, size.x as usize)), Vw::new(lane_numbers(simd), splat(simd, y as f32), splat(simd, z as f32)));
                        (sum, moment) = (sum + glow, (place + 0.5).mul_add(glow.luminance(), moment));
                    }
                }
                (sum.reduce_sum(), moment.reduce_sum())
            });
            let position = self.from_grid.transform_point3(first.as_vec3() + moment / sum.dot(LUMINANCE));
            let radius = cell_volume.cbrt() * FLAME_BLOCK as f32 * 0.35;
            Lamp { position, intensity: sum * cell_volume, range: f32::INFINITY, radius, cone: None }
                .in_scene(Vec3::ZERO, 1.0)
        };
        let blocks: Vec<UVec3> = cells(self.size().map(|length| length.div_ceil(FLAME_BLOCK))).collect();
        blocks.into_par_iter().with_min_len(16).filter_map(flame).collect()
    }
}

/// The lowest and the highest cell, along each axis, that hold smoke or fire.
fn filled_cells(gas: &Gas) -> Option<(UVec3, UVec3)> {
    let size = gas.size();
    let slice = |z: u32| {
        let mut found = (UVec3::MAX, UVec3::ZERO);
        for grid in std::iter::once(&gas.extinction).chain(gas.emission.iter().flatten()) {
            let rows = grid.values[grid.index(UVec3::Z * z)..].chunks(size.x as usize);
            for (y, row) in (0..size.y).zip(rows).filter(|(_, row)| row.iter().fold(false, |any, &x| any | (x > 0.0))) {
                let ends = [row.iter().position(|&x| x > 0.0), row.iter().rposition(|&x| x > 0.0)];
                let [first, last] = ends.map(|x| UVec3::new(x.unwrap_or_default() as u32, y, z));
                found = (found.0.min(first), found.1.max(last));
            }
        }
        found
    };
    let slices = (0..size.z * size.min_element().min(1)).into_par_iter().with_min_len(8).map(slice);
    slices.reduce_with(|a, b| (a.0.min(b.0), a.1.max(b.1))).filter(|(low, high)| low.cmple(*high).all())
}

/// `size` cells from `low` on, each the mean of `factor`³ of the grid's.
fn crop(grid: &Grid<f32>, low: UVec3, size: UVec3, factor: u32) -> Grid<f32> {
    let mut values = Vec::with_capacity(size.element_product() as usize);
    for row in cells(size.with_x(1)) {
        let first = low + row * factor;
        if factor == 1 {
            values.extend_from_slice(&grid.values[grid.index(first)..][..size.x as usize]);
        } else {
            let part = |x: u32, step: UVec3| grid.get((first + UVec3::X * x * factor + step).min(grid.size - 1));
            let mean =
                |x: u32| cells(UVec3::splat(factor)).map(|step| part(x, step)).sum::<f32>() / factor.pow(3) as f32;
            values.extend((0..size.x).map(mean));
        }
    }
    Grid { size, values }
}
