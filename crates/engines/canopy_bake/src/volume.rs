//! The irradiance volume: the light from six sides, at the points of a grid.

use canopy_image::Rgb;
use canopy_math::{bounds::Bounds, grid::cells};
use canopy_trace::{Eye, Scene};
use glam::{UVec2, UVec3, Vec3};
use rayon::prelude::*;

use crate::{Layered, Volume, lightmap::Fill, probe::is_buried};

/// About this many points fill the box.
const POINTS: f32 = 4096.0;

/// A volume's points, and one more far outside it, which lights whatever is beyond the box.
pub struct Lattice {
    pub volume: Volume,
    /// Gives buried points the light of their neighbours, on a grid with a border of one cell.
    fill: Fill,
    points: Vec<Vec3>,
}

impl Lattice {
    pub fn new(scene: &Scene, bounds: Bounds) -> Self {
        let longest = bounds.size().max_element();
        let mut bounds = bounds.grown(0.01 * longest);
        // Things stand on a floor that may be all there is.
        bounds.max.y = bounds.max.y.max(bounds.min.y + 0.2 * longest);
        let spacing = (bounds.size().element_product() / POINTS).cbrt();
        let size = (bounds.size() / spacing).round().as_uvec3().clamp(UVec3::splat(2), UVec3::splat(64));
        let point = |cell: UVec3| bounds.min + bounds.size() * (cell.as_vec3() + 0.5) / size.as_vec3();
        let mut points: Vec<Vec3> = cells(size).map(point).collect();
        let open: Vec<bool> = points.par_iter().map(|&point| !is_buried(scene, point)).collect();
        let (mut known, padded) = (vec![false; (size + 2).element_product() as usize], size + 2);
        cells(size).zip(open).for_each(|(cell, open)| known[padded_index(cell, size)] = open);
        let strides = [1, padded.x as isize, (padded.x * padded.y) as isize];
        let fill = Fill::new(known, strides.into_iter().flat_map(|stride| [-stride, stride]).collect(), 3);
        points.push(bounds.max + longest * 10.0 * Vec3::new(1.0, 0.1, 1.0));
        Self { volume: Volume { min: bounds.min.into(), max: bounds.max.into(), size: size.into() }, fill, points }
    }

    /// By point: along +x, −x, +y, −y, +z and −z.
    pub fn eyes(&self) -> Vec<Eye> {
        let eye = |(number, &position): (u32, &Vec3), side: u32| Eye {
            position,
            direction: Vec3::AXES[side as usize / 2] * if side.is_multiple_of(2) { 1.0 } else { -1.0 },
            spread: 1.0,
            // Every point uses the same numbers, so their errors agree and show as no blotches.
            texel: [side as u16, u16::from(number as usize + 1 == self.points.len())],
        };
        (0..).zip(&self.points).flat_map(|point| (0..6).map(move |side| eye(point, side))).collect()
    }

    /// From each eye's light in each layer. The rows are those of Bevy's 3D texture, and then one
    /// for each side of the far point.
    pub fn develop(&self, layers: usize, light: &[Vec3]) -> Layered {
        let size = UVec3::from(self.volume.size);
        let image = |layer: usize| {
            let seen = |point: usize, side: u32| light[(6 * point + side as usize) * layers + layer];
            let mut grids = vec![vec![0.0; (size + 2).element_product() as usize]; 18];
            for (plane, grid) in grids.iter_mut().enumerate() {
                cells(size).enumerate().for_each(|(point, cell)| {
                    grid[padded_index(cell, size)] = seen(point, plane as u32 / 3)[plane % 3]
                });
                self.fill.apply(grid);
            }
            Rgb::from_fn(self.volume.image_size(), |UVec2 { x, y: row }| match row.checked_sub(6 * size.y * size.z) {
                Some(side) => seen(self.points.len() - 1, side),
                None => {
                    let (y, z) = (row % (2 * size.y), row / (2 * size.y));
                    let (side, cell) = (2 * (z / size.z) + y / size.y, UVec3::new(x, y % size.y, z % size.z));
                    [0, 1, 2].map(|channel| grids[3 * side as usize + channel][padded_index(cell, size)]).into()
                }
            })
        };
        Layered::summed(&(0..layers).into_par_iter().map(image).collect::<Vec<Rgb>>())
    }
}

fn padded_index(cell: UVec3, size: UVec3) -> usize {
    (((cell.z + 1) * (size.y + 2) + cell.y + 1) * (size.x + 2) + cell.x + 1) as usize
}
