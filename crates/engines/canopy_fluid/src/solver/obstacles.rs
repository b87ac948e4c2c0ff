//! Marking the cells that solids and sheets touch.
//!
//! A cell that is touched at all counts as solid, so even a wall with no thickness has no gap, not
//! even between diagonal neighbours.

use canopy_math::{bounds::Bounds, collider::Solid, dispatch, grid::cells, sheet::Surface, wide::*};
use glam::{Affine3A, UVec3, Vec3};
use rayon::prelude::*;

use super::{Solver, Surroundings, TOP_SPEED};
use crate::{
    Faces,
    lattice::{Lattice, kind, pass, plain},
};

/// A solid cell, and its velocity in the world.
type Mark = (u32, Vec3);

pub struct Obstacles {
    pub kinds: Vec<f32>,
    /// Each solid with the box's pose when its cells were found, and those cells.
    solids: Vec<(Solid, Affine3A, Vec<Mark>)>,
    sheets: Vec<Vec<Mark>>,
    assembled: bool,
}

impl Obstacles {
    pub fn new(lattice: Lattice, open: Faces) -> Self {
        Self { kinds: lattice.kinds(open.by_axis()), solids: Vec::new(), sheets: Vec::new(), assembled: false }
    }

    pub fn any(&self) -> bool {
        marks(&self.solids, &self.sheets).next().is_some()
    }
}

fn marks<'a>(solids: &'a [(Solid, Affine3A, Vec<Mark>)], sheets: &'a [Vec<Mark>]) -> impl Iterator<Item = &'a Mark> {
    solids.iter().map(|solid| &solid.2).chain(sheets).flatten()
}

/// The first cell, and the count along each axis, that a box of grid space touches.
pub fn covered(bounds: Bounds, size: UVec3) -> (UVec3, UVec3) {
    let first = bounds.min.max(Vec3::ZERO).as_uvec3();
    (first, (bounds.max + 1.0).min(size.as_vec3()).as_uvec3().saturating_sub(first))
}

/// The middles of sixteen cells of a row, in grid space.
#[inline(always)]
pub fn middles<S: Simd>(simd: S, first: UVec3) -> Vw<S> {
    let middle = Vw::splat(simd, first.as_vec3() + 0.5);
    Vw { x: middle.x + lane_numbers(simd), ..middle }
}

fn mark_solid(solid: &Solid, lattice: &Lattice, world_from_grid: &Affine3A) -> Vec<Mark> {
    let (first, count) = covered(solid.bounds().transformed(&world_from_grid.inverse()).grown(1.0), lattice.size);
    let (posed, to_cells) = (solid.at(1.0), world_from_grid.matrix3.transpose());
    // A floor that lies on the box's own face takes no cell, and a sheet between two cells takes both.
    let reach = if solid.shell.is_some() { 0.501 } else { 0.4999 };
    let slice = |z: u32| {
        let mut marks = Vec::new();
        dispatch!(simd => for (y, x) in (0..count.y).flat_map(|y| (0..count.x).step_by(LANES).map(move |x| (y, x))) {
            let cell = first + UVec3::new(x, y, z);
            let points = middles(simd, cell).transformed(world_from_grid);
            let contact = posed.contact(points);
            let touched = contact.distance.simd_lt(contact.normal.mapped(&to_cells).abs().element_sum() * reach);
            let velocity = posed.velocity(points);
            for lane in set_lanes(touched & first_lanes(simd, (count.x - x) as usize)) {
                marks.push(((lattice.index(cell) + lane) as u32, velocity.lane(lane)));
            }
        });
        marks
    };
    (0..count.z).into_par_iter().with_min_len(4).flat_map_iter(slice).collect()
}

/// Marks the cells that a triangle of grid space touched while its corners made these `moves`.
fn mark_triangle(
    corners: [Vec3; 3],
    moves: [Vec3; 3],
    to_velocity: &impl Fn(Vec3) -> Vec3,
    lattice: &Lattice,
    marks: &mut Vec<Mark>,
) {
    let [a, b, c] = corners;
    let swept = Bounds::of([a, b, c, a - moves[0], b - moves[1], c - moves[2]]).grown(1e-3);
    let (first, count) = covered(swept, lattice.size);
    if count.min_element() == 0 || !swept.size().is_finite() {
        return;
    }
    let edges = Vec3::new(a.distance_squared(b), b.distance_squared(c), c.distance_squared(a));
    if (4.0..1e12).contains(&edges.max_element()) {
        let (start, end) = (edges.max_position(), (edges.max_position() + 1) % 3);
        for replaced in [start, end] {
            let [mut corners, mut halved] = [corners, moves];
            (corners[replaced], halved[replaced]) =
                (corners[start].midpoint(corners[end]), moves[start].midpoint(moves[end]));
            mark_triangle(corners, halved, to_velocity, lattice, marks);
        }
        return;
    }
    let normal = (b - a).cross(c - a);
    let lags = Vec3::from_array(moves.map(|moved| -moved.dot(normal)));
    let reach = normal.abs().element_sum() * 0.501;
    let heights = lags.min_element().min(0.0) - reach..=lags.max_element().max(0.0) + reach;
    let velocity = to_velocity((moves[0] + moves[1] + moves[2]) / 3.0);
    for cell in
        cells(count).map(|cell| first + cell).filter(|cell| heights.contains(&(cell.as_vec3() + 0.5 - a).dot(normal)))
    {
        marks.push((lattice.index(cell) as u32, velocity));
    }
}

fn mark_sheet(sheet: &Surface, lattice: &Lattice, world_from_grid: &Affine3A, secs: f32) -> Vec<Vec<Mark>> {
    let grid_from_world = world_from_grid.inverse();
    let points: Vec<Vec3> = sheet.positions.iter().map(|&point| grid_from_world.transform_point3(point)).collect();
    let to_cells = |velocity: &Vec3| grid_from_world.transform_vector3(velocity.clamp_length_max(TOP_SPEED) * secs);
    let moves: Vec<Vec3> = sheet.velocities.iter().map(to_cells).collect();
    let to_velocity = |moved: Vec3| world_from_grid.transform_vector3(moved) / secs;
    let run = |triangles: &[[u32; 3]]| {
        let mut marks = Vec::with_capacity(4 * triangles.len());
        for triangle in triangles.iter().map(|triangle| triangle.map(|vertex| vertex as usize)) {
            mark_triangle(
                triangle.map(|vertex| points[vertex]),
                triangle.map(|vertex| moves[vertex]),
                &to_velocity,
                lattice,
                &mut marks,
            );
        }
        marks
    };
    sheet.triangles.par_chunks(512).map(run).collect()
}

impl Solver {
    pub(super) fn place_obstacles(&mut self, secs: f32, surroundings: &Surroundings) {
        let ([now, before], lattice, cell) = (self.world_from_grid, self.lattice, self.domain.cell());
        let Obstacles { kinds, solids, sheets, assembled } = &mut self.obstacles;
        let mut changed = !std::mem::replace(assembled, true) || sheets.iter().any(|marks| !marks.is_empty());
        marks(solids, sheets).for_each(|&(index, _)| kinds[index as usize] = kind::GAS);

        let whole = Bounds { min: Vec3::ZERO, max: lattice.size.as_vec3() }.grown(1.0).transformed(&now);
        let mut known = std::mem::take(solids).into_iter();
        for solid in surroundings.solids.iter().filter(|solid| solid.bounds().overlaps(whole)) {
            let same = known.next().filter(|(old, pose, _)| old.is_same(solid) && *pose == now);
            changed |= same.is_none();
            solids.push(same.unwrap_or_else(|| (solid.clone(), now, mark_solid(solid, &lattice, &now))));
        }
        *sheets = surroundings.sheets.iter().flat_map(|sheet| mark_sheet(sheet, &lattice, &now, secs)).collect();
        changed |= known.next().is_some() || sheets.iter().any(|marks| !marks.is_empty());

        // The box's closed faces move with it.
        let [u, v, w] = &mut self.velocity;
        let past = before.inverse() * now;
        if now != before || self.was_moving {
            pass!(lattice, [u, v, w], |cells, [u, v, w]| {
                let own =
                    (cells.place().transformed(&past) - cells.place()) * if now == before { 0.0 } else { cell / secs };
                plain(Vw::select(cells.get(kinds).simd_eq(kind::SOLID), own, Vw::new(u, v, w)).to_array())
            });
        }
        self.was_moving = now != before;
        let box_from_world = now.matrix3.transpose() * cell.recip();
        for &(index, velocity) in marks(solids, sheets) {
            let index = index as usize;
            (kinds[index], self.pressure[index]) = (kind::SOLID, 0.0);
            [u[index], v[index], w[index]] =
                (box_from_world * velocity).clamp(Vec3::splat(-TOP_SPEED), Vec3::splat(TOP_SPEED)).to_array();
        }
        if changed {
            self.poisson.assemble(kinds);
        }
    }
}
