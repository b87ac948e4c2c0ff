//! The height of whatever is highest above each point of the ground.
//!
//! Comparing heights needs no sweep, so no roof is too thin and no step too long for it.

use std::sync::Arc;

use canopy_math::{
    bounds::Bounds,
    collider::{Shape, Solid},
    dispatch,
    sheet::Surface,
    wide::*,
};
use glam::{Affine3A, IVec2, Vec2, Vec3, Vec3Swizzles};

/// Cells along each side.
const CELLS: usize = 96;
/// The map moves by this many cells at a time, so that a slow camera seldom has it redrawn.
const STRIDE: f32 = 8.0;
/// The height under an open sky.
const OPEN: f32 = -1e30;
/// Steps of the search down to a shape.
const DESCENT_STEPS: usize = 12;

/// A square of heights on the world's x and z.
#[derive(Clone, Debug, Default)]
pub(crate) struct Shelter {
    grid: Grid,
    /// The solids that stand still, by shape, pose and mesh, and the heights that they alone give.
    still: Vec<(Shape, Affine3A, usize)>,
    still_heights: Vec<f32>,
    heights: Vec<f32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Grid {
    origin: Vec2,
    cell: f32,
}

impl Shelter {
    /// Maps at least the ground plan of `region`.
    pub fn update(&mut self, region: Bounds, width: f32, solids: &[Solid], sheets: &[&Surface]) {
        let cell = width / (CELLS as f32 - STRIDE);
        let grid = Grid { origin: (region.min.xz() / (cell * STRIDE)).floor() * (cell * STRIDE), cell };
        let near = |solid: &&Solid| grid.cells_under(solid.bounds()).is_some();
        let still = || solids.iter().filter(|solid| !solid.moves());
        let key =
            |solid: &Solid| (solid.shape, solid.to, solid.shell.as_ref().map_or(0, |shell| Arc::as_ptr(shell).addr()));
        if grid != self.grid || !still().map(key).eq(self.still.iter().copied()) {
            self.grid = grid;
            self.still.clear();
            self.still.extend(still().map(key));
            self.still_heights.clear();
            self.still_heights.resize(CELLS * CELLS, OPEN);
            still().filter(near).for_each(|solid| grid.add_solid(&mut self.still_heights, solid));
        }
        self.heights.clone_from(&self.still_heights);
        solids
            .iter()
            .filter(|solid| solid.moves())
            .filter(near)
            .for_each(|solid| grid.add_solid(&mut self.heights, solid));
        for sheet in sheets {
            grid.add_triangles(&mut self.heights, &sheet.triangles, |vertex| sheet.positions.get(vertex).copied());
        }
    }

    /// Opens the sky everywhere.
    pub fn clear(&mut self) {
        self.heights.clear();
    }

    /// The height of the highest surface over or under each point.
    #[inline(always)]
    pub fn height<S: Simd>(&self, points: Vw<S>) -> Fw<S> {
        let open = splat(points.x.simd, OPEN);
        if self.heights.is_empty() {
            return open;
        }
        let Grid { origin, cell } = self.grid;
        let (x, z) = (((points.x - origin.x) * cell.recip()).floor(), ((points.z - origin.y) * cell.recip()).floor());
        let inside = x.min(z).simd_ge(0.0) & x.max(z).simd_lt(CELLS as f32);
        inside.select(gather(&self.heights, z.mul_add(CELLS as f32, x).to_int::<Iw<S>>().bitcast()), open)
    }
}

impl Grid {
    /// The first and last cell under a box, if there are any.
    #[inline]
    fn cells_under(self, bounds: Bounds) -> Option<(IVec2, IVec2)> {
        let [low, high] = [bounds.min, bounds.max].map(|corner| (corner.xz() - self.origin) * self.cell.recip());
        let last = Vec2::splat(CELLS as f32 - 1.0);
        (high.cmpge(Vec2::ZERO).all() && low.cmplt(last + 1.0).all())
            .then(|| (low.max(Vec2::ZERO).as_ivec2(), high.min(last).as_ivec2()))
    }

    fn add_solid(self, heights: &mut [f32], solid: &Solid) {
        if let Some(shell) = &solid.shell {
            let corner = |vertex: usize| Some(solid.to.transform_point3(shell.positions[vertex]));
            return self.add_triangles(heights, &shell.triangles, corner);
        }
        let (bounds, posed) = (solid.bounds(), solid.at(1.0));
        let Some((low, high)) = self.cells_under(bounds) else { return };
        // A cell counts if any part of it is covered.
        let reach = self.cell * std::f32::consts::FRAC_1_SQRT_2;
        let top = if bounds.max.y.is_finite() { bounds.max.y + reach } else { solid.to.translation.y + 1e3 };
        dispatch!(simd => {
            for row in low.y as usize..=high.y as usize {
                for first in (low.x as usize / LANES * LANES..=high.x as usize).step_by(LANES) {
                    let x = (lane_numbers(simd) + (first as f32 + 0.5)).mul_add(self.cell, self.origin.x);
                    let z = splat(simd, (row as f32 + 0.5) * self.cell + self.origin.y);
                    let mut point = Vw::new(x, splat(simd, top), z);
                    let mut found = load(simd, heights, row * CELLS + first);
                    let mut seeking = Mw::splat(simd, true);
                    for _ in 0..DESCENT_STEPS {
                        let contact = posed.contact(point);
                        let (distance, up) = (contact.distance, contact.normal.y);
                        let hit = seeking & distance.simd_lt(reach);
                        found = hit.select(found.max(point.y - distance * up), found);
                        seeking &= !hit & up.simd_gt(1e-3);
                        if !seeking.any_true() {
                            break;
                        }
                        // Newton's step: a convex shape lies wholly beneath its tangent plane.
                        point.y -= (distance - reach / 2.0) / up.max(1e-3);
                    }
                    store(found, heights, row * CELLS + first);
                }
            }
        });
    }

    #[inline]
    fn add_triangles(self, heights: &mut [f32], triangles: &[[u32; 3]], corner: impl Fn(usize) -> Option<Vec3>) {
        for triangle in triangles {
            let [Some(a), Some(b), Some(c)] = triangle.map(|vertex| corner(vertex as usize)) else { continue };
            let bounds = Bounds { min: a.min(b).min(c), max: a.max(b).max(c) };
            let Some((low, high)) = self.cells_under(bounds) else { continue };
            if (high - low).max_element() > 1 {
                self.add_large_triangle(heights, [a, b, c], low, high);
                continue;
            }
            for cell in [low, high, IVec2::new(low.x, high.y), IVec2::new(high.x, low.y)] {
                let height = &mut heights[cell.y as usize * CELLS + cell.x as usize];
                *height = height.max(bounds.max.y);
            }
        }
    }

    /// Raises every cell that a triangle touches to the triangle's highest point within it.
    fn add_large_triangle(self, heights: &mut [f32], [a, b, c]: [Vec3; 3], low: IVec2, high: IVec2) {
        let normal = (b - a).cross(c - a);
        let (corners, half) = (if normal.y < 0.0 { [a, b, c] } else { [a, c, b] }, self.cell / 2.0);
        let slope = Some(-normal.xz() / normal.y).filter(|slope| slope.is_finite());
        let top = a.y.max(b.y).max(c.y);
        for row in low.y..=high.y {
            for column in low.x..=high.x {
                let centre = (IVec2::new(column, row).as_vec2() + 0.5) * self.cell + self.origin;
                let touches = (0..3).all(|start| {
                    let edge = (corners[(start + 1) % 3] - corners[start]).xz();
                    edge.perp_dot(centre - corners[start].xz()) >= -half * edge.abs().element_sum()
                });
                if touches {
                    let plane = slope.map(|slope| a.y + slope.dot(centre - a.xz()) + half * slope.abs().element_sum());
                    let height = &mut heights[row as usize * CELLS + column as usize];
                    *height = height.max(plane.map_or(top, |plane| plane.min(top)));
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use glam::Quat;
    use proptest::prelude::*;

    use super::*;

    fn height(solids: &[Solid], sheets: &[&Surface], point: Vec3) -> f32 {
        let mut shelter = Shelter::default();
        shelter.update(Bounds { min: Vec3::splat(-4.0), max: Vec3::splat(4.0) }, 8.0, solids, sheets);
        dispatch!(simd => shelter.height(Vw::splat(simd, point))[0])
    }

    #[test]
    fn shapes_give_their_tops_and_leave_the_sky_open_beside_them() {
        let raised = Affine3A::from_translation(Vec3::Y * 30.0);
        let ring = Shape::Torus { major_radius: 2.0, minor_radius: 0.25 };
        for (shape, over, top) in [(Shape::Sphere { radius: 1.0 }, Vec3::X * 0.6, 30.8), (ring, Vec3::Z * 2.0, 30.25)] {
            let solids = [Solid::still(shape, raised)];
            assert!((height(&solids, &[], over) - top).abs() < 0.08);
            assert_eq!(height(&solids, &[], Vec3::X * 1.4), OPEN);
        }
        assert!((height(&[Solid::still(Shape::Plane, raised)], &[], Vec3::X) - 30.0).abs() < 1e-3);
    }

    proptest! {
        #[test]
        fn a_tilted_roof_of_no_thickness_covers_all_of_its_plan(
            turn in 0.0f32..6.0, tilt in -0.9f32..0.9, x in -1.5f32..1.5, z in -1.0f32..1.0,
        ) {
            let pose = Affine3A::from_rotation_translation(Quat::from_rotation_y(turn) * Quat::from_rotation_x(tilt), Vec3::Y);
            let place = |x, z| pose.transform_point3(Vec3::new(x, 0.0, z));
            let slab = Solid::still(Shape::Box { size: Vec3::new(3.0, 0.0, 2.0) }, pose);
            let positions = vec![place(-1.5, -1.0), place(1.5, -1.0), place(1.5, 1.0), place(-1.5, 1.0)];
            let sheet = Surface { positions, triangles: [[0, 1, 2], [0, 3, 2]].into(), ..Surface::default() };
            let point = place(x, z);
            for found in [height(&[slab], &[], point), height(&[], &[&sheet], point)] {
                prop_assert!((found - point.y).abs() < 0.2, "{found} at {point}");
            }
        }
    }
}
