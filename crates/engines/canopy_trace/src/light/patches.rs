//! Patches of sunlight in a room, which paths aim at.
//!
//! Such a patch lights the whole room, yet few bounces find it by chance. So each vertex sends a second,
//! short path to one, which gathers only the sunlight there. The two share that by their densities.
//!
//! Patches are held as flat facets, one to a cell of a grid that faces the sun. An aimed path counts only
//! if it lands in its own facet's cell. A facet that is missing or badly placed costs noise, and never light.

mod survey;

use canopy_math::wide::*;
use glam::Affine3A;

/// The patches that light a room.
pub struct Patches {
    /// From scene space, by a turn and one scale. A cell is one unit wide, and z points to the sun.
    to_grid: Affine3A,
    /// The cells along each edge, which are a power of two.
    side: u32,
    /// Each cell's facet, if it has one. Any other cell names some facet that is not its own.
    cells: Vec<[u8; 4]>,
    /// The bits of a facet's cell, its height at that cell's corner, and its slopes along x and y.
    facets: Vec<[f32; 4]>,
    /// The usual square of the distance to one, in cells.
    spread: f32,
}

impl Patches {
    /// The facet that `choice` picks, the direction from each point to a place on it, and how large it looks
    /// from there, beside what is usual in the room. That is not positive from behind.
    #[inline(always)]
    pub fn sample<S: Simd>(&self, points: Vw<S>, choice: Fw<S>, [u, v]: [Fw<S>; 2]) -> (Uw<S>, Vw<S>, Fw<S>) {
        let number = to_index(choice * self.facets.len() as f32).min(self.facets.len() as u32 - 1);
        let (_, start, normal) = self.facet(number, points);
        let offset = Vw::new(u, v, -normal.x.mul_add(u, normal.y * v)) - start;
        let size = start.dot(normal) * self.spread / (offset.dot(offset) * offset.length());
        (number, offset.mapped(&self.to_grid.matrix3.transpose()).normalize(), size)
    }

    /// For rays that hit something after `distance`: the facet of that cell, and the density with which
    /// [`sample`](Self::sample) picks the ray through it.
    #[inline(always)]
    pub fn density<S: Simd>(&self, origin: Vw<S>, direction: Vw<S>, distance: Fw<S>) -> (Uw<S>, Fw<S>) {
        let (hit, last) = (direction.mul_add(distance, origin).transformed(&self.to_grid), self.side as f32 - 1.0);
        let cell = to_index(hit.y.max(0.0).min(last)) * self.side + to_index(hit.x.max(0.0).min(last));
        let number = gather_words(&self.cells, cell);
        let (own, start, normal) = self.facet(number, origin);
        let direction = direction.mapped(&(self.to_grid.matrix3 * self.to_grid.matrix3.x_axis.length_recip()));
        let (height, per_height) = (start.dot(normal), safe_reciprocal(-direction.dot(normal)));
        let reach = height * per_height;
        let off = (direction.mul_add(reach, start) - 0.5).abs();
        let crosses = own.simd_eq(cell) & off.x.max(off.y).simd_le(0.5) & height.min(per_height).simd_gt(0.0);
        (number, masked(crosses, reach * reach * per_height * (self.facets.len() as f32).recip()))
    }

    /// Some facets' cells, points as seen from their corners, and their normals with a z of 1.
    #[inline(always)]
    fn facet<S: Simd>(&self, number: Uw<S>, points: Vw<S>) -> (Uw<S>, Vw<S>, Vw<S>) {
        let [cell, height, across, up] = columns4(number.simd, pick(&self.facets, number));
        let (cell, one) = (cell.to_bits(), splat(number.simd, 1.0));
        let (x, y) = ((cell & (self.side - 1)).cast_signed(), (cell >> self.side.ilog2()).cast_signed());
        let corner = Vw::new(x.to_float(), y.to_float(), height);
        (cell, points.transformed(&self.to_grid) - corner, Vw::new(-across, -up, one))
    }
}
