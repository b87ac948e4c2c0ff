//! One instant of a box of gas, as renderers, cloth and game code see it.

use glam::{Affine3A, UVec3, Vec3};

use crate::grid::Grid;

/// The fields of a box of gas. All grids have the same size, with values at cell centres.
#[derive(Clone, Debug, Default)]
pub struct Gas {
    /// Places grid space, where a cell is one unit wide, in the world.
    pub world_from_grid: Affine3A,
    /// Light lost per metre, in 1/m. Exactly 0 in clear air.
    pub extinction: Grid<f32>,
    /// The share of the lost light that is scattered rather than absorbed, in linear RGB.
    pub albedo: Albedo,
    /// Radiance added per metre, in linear RGB. Like Bevy's emissive colour, exposure does not scale
    /// it. `None` when nothing glows.
    pub emission: Option<[Grid<f32>; 3]>,
    /// Temperature, in kelvin.
    pub temperature: Grid<f32>,
    /// Velocity along the world's axes, in m/s.
    pub velocity: [Grid<f32>; 3],
}

/// The colour of smoke.
#[derive(Clone, Debug)]
pub enum Albedo {
    /// One colour throughout.
    Uniform(Vec3),
    /// Red, green and blue for each cell.
    Varying([Grid<f32>; 3]),
}

impl Default for Albedo {
    fn default() -> Self {
        Self::Uniform(Vec3::ONE)
    }
}

impl Gas {
    /// Cells along each axis.
    pub fn size(&self) -> UVec3 {
        self.extinction.size
    }
}
