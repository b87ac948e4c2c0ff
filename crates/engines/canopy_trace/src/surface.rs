//! The geometry and the material at eight hits.

use canopy_math::wide::*;
use glam::Vec3;

use crate::{
    material::Look,
    mesh::Spot,
    scene::{Placed, Scene, flag},
    stream::each,
};

/// Rounding moves a hit by less than this share of the coordinates that went into it.
pub const ROUNDING: f32 = 1e-6;

/// Eight points of surfaces. Normals are on the side that the ray came from.
pub struct Surface<'a, S: Simd> {
    pub position: V8<S>,
    pub geometric: V8<S>,
    pub shading: V8<S>,
    /// How far off the surface a ray has to start.
    pub clearance: F8<S>,
    /// From the flat triangle to the curved surface that its normals describe (Hanika 2021).
    pub bulge: V8<S>,
    /// Twice the triangle's area.
    pub double_area: F8<S>,
    pub back: M8<S>,
    pub flags: U8<S>,
    pub placed: [&'a Placed; LANES],
    pub triangle: U8<S>,
    weights: [F8<S>; 2],
    /// Rows of the map that takes a mesh's normals into the scene.
    to_local: [V8<S>; 3],
}

/// A [`Look`] at eight points.
pub struct Looks<S: Simd> {
    pub base: V8<S>,
    pub metallic: F8<S>,
    pub emission: V8<S>,
    /// The second and third rows, unless all eight are plain Lambert.
    pub layers: Option<[[F8<S>; 8]; 2]>,
}

#[inline(always)]
fn matrix_row<S: Simd>(simd: S, rows: [&[f32; 4]; LANES]) -> (V8<S>, F8<S>) {
    let [x, y, z, w] = columns4(simd, rows);
    (V8::new(x, y, z), w)
}

#[inline(always)]
fn product<S: Simd>([x, y, z]: [V8<S>; 3], vector: V8<S>) -> V8<S> {
    V8::new(x.dot(vector), y.dot(vector), z.dot(vector))
}

#[inline(always)]
fn vertex<S: Simd>(simd: S, rows: [&[f32; 8]; LANES]) -> (V8<S>, V8<S>) {
    let [x, y, z, nx, ny, nz, ..] = columns8(simd, rows);
    (V8::new(x, y, z), V8::new(nx, ny, nz))
}

impl<'a, S: Simd> Surface<'a, S> {
    /// The surfaces that rays along `direction` met near the points `near`.
    #[inline(always)]
    pub fn new(scene: &'a Scene, instance: U8<S>, triangle: U8<S>, near: V8<S>, direction: V8<S>) -> Self {
        let simd = instance.simd;
        let placed = pick(&scene.placed, instance);
        let (mut corners, mut flags) = ([[&[0.0; 8]; LANES]; 3], [0; LANES]);
        for (lane, triangle) in triangle.to_array().into_iter().enumerate() {
            let mesh = &*placed[lane].source.mesh;
            let vertices = mesh.triangles[(triangle as usize).min(mesh.triangles.len() - 1)];
            for corner in 0..3 {
                corners[corner][lane] = &mesh.rows[vertices[corner] as usize];
            }
            flags[lane] = placed[lane].flags;
        }
        let flags = U8::load_array(simd, flags);
        let ((a, na), (b, nb), (c, nc)) =
            (vertex(simd, corners[0]), vertex(simd, corners[1]), vertex(simd, corners[2]));
        let (x, tx) = matrix_row(simd, each!(placed, placed => &placed.to_world[0]));
        let (y, ty) = matrix_row(simd, each!(placed, placed => &placed.to_world[1]));
        let (z, tz) = matrix_row(simd, each!(placed, placed => &placed.to_world[2]));
        let (matrix, translation) = ([x, y, z], V8::new(tx, ty, tz));
        let (corner, first, second) =
            (product(matrix, a) + translation, product(matrix, b - a), product(matrix, c - a));

        let across = first.cross(second);
        let double_area = across.length();
        let per_area = double_area.max(1e-30).recip();
        let normal = across * per_area;
        let turned = (near - corner).cross(normal) * per_area;
        // Staying a hair inside the triangle keeps a point in a corner on its own side of the next wall.
        let u = (-turned.dot(second)).max(1e-6).min(1.0 - 2e-6);
        let v = turned.dot(first).max(1e-6).min((1.0 - 1e-6) - u);
        let position = first.mul_add(u, second.mul_add(v, corner));
        let size = product([x.abs(), y.abs(), z.abs()], a.abs()) + translation.abs() + first.abs() + second.abs();
        let clearance = (normal.abs() + 0.05).dot(size) * ROUNDING;

        let away = normal.dot(direction).simd_gt(0.0);
        let back = away ^ has_bits(flags, flag::MIRRORED);
        let geometric = V8::select(away, -normal, normal);
        // The rows of the cofactor matrix, which takes normals into the scene up to a scale.
        let to_local = [y.cross(z), z.cross(x), x.cross(y)];
        let w = 1.0 - u - v;
        let smooth = product(to_local, na.mul_add(w, nb.mul_add(u, nc * v)));
        let side = splat(simd, 1.0).copysign(smooth.dot(geometric));
        let local = a.mul_add(w, b.mul_add(u, c * v));
        let outwards = has_bits(flags, flag::MIRRORED).select(-side, side);
        let mut bulge = V8::zero(simd);
        for (corner, normal, weight) in [(a, na, w), (b, nb, u), (c, nc, v)] {
            bulge = normal.mul_add(((corner - local).dot(normal) * outwards).max(0.0) * weight, bulge);
        }
        let bulge = product(matrix, bulge * outwards);
        let weights = [u, v];
        let shading = geometric;
        let mut surface = Self {
            position,
            geometric,
            shading,
            clearance,
            bulge,
            double_area,
            back,
            flags,
            placed,
            triangle,
            weights,
            to_local,
        };
        surface.turn(smooth * side, direction);
        surface
    }

    /// Takes a shading normal where it is not zero, bent so that the ray meets its front.
    #[inline(always)]
    fn turn(&mut self, normal: V8<S>, direction: V8<S>) {
        let length = normal.length();
        let normal = V8::select(length.simd_gt(1e-18), normal / length, self.shading);
        let lack = (normal.dot(direction) + 0.01).max(0.0);
        self.shading = if lack.simd_gt(0.0).any_true() { direction.mul_add(-lack, normal).normalize() } else { normal };
    }

    #[inline(always)]
    fn spot(&self, mesh: &'a crate::Mesh, lane: usize) -> Spot<'a> {
        Spot::new(mesh, self.triangle[lane], self.weights[0][lane], self.weights[1][lane])
    }

    /// The materials of the `live` lanes. Normal maps turn the shading normal.
    #[inline(always)]
    pub fn looks(&mut self, scene: &Scene, live: M8<S>, direction: V8<S>, room: &mut [Look; LANES]) -> Looks<S> {
        let simd = self.flags.simd;
        let mut looks: [&Look; LANES] = each!(self.placed, placed => &placed.look);
        let detailed = live & has_bits(self.flags, flag::DETAILED);
        if detailed.any_true() {
            for lane in set_lanes(detailed) {
                let source = &self.placed[lane].source;
                room[lane] = source.material.look_at(scene.exposure, &self.spot(&source.mesh, lane));
            }
            for lane in set_lanes(detailed) {
                looks[lane] = &room[lane];
            }
        }
        let [r, g, b, metallic, er, eg, eb, layered] = columns8(simd, each!(looks, look => &look[0]));
        let dark = self.back.select(U8::splat(simd, flag::DARK_BACK), U8::splat(simd, flag::DARK_FRONT));
        let emission = V8::new(er, eg, eb).masked((self.flags & dark).simd_eq(0));
        let mut layers = None;
        if (detailed | (live & layered.simd_gt(0.0))).any_true() {
            let last = columns8(simd, each!(looks, look => &look[2]));
            if detailed.any_true() {
                let mapped = product(self.to_local, V8::new(last[4], last[5], last[6]));
                self.turn(mapped * splat(simd, 1.0).copysign(mapped.dot(self.shading)), direction);
            }
            if (live & layered.simd_gt(0.0)).any_true() {
                layers = Some([columns8(simd, each!(looks, look => &look[1])), last]);
            }
        }
        Looks { base: V8::new(r, g, b), metallic, emission, layers }
    }

    /// Where each of the `live` points was in the previous frame, minus where it is.
    #[inline(always)]
    pub fn shift(&self, live: M8<S>) -> V8<S> {
        let mut shifts = [[0.0; 4]; LANES];
        let moved = live & has_bits(self.flags, flag::MOVED);
        if !moved.any_true() {
            return V8::zero(self.flags.simd);
        }
        for lane in set_lanes(moved) {
            let source = &self.placed[lane].source;
            let Some(past) = &source.past else { continue };
            let before: Vec3 = self.spot(past.mesh.as_ref().unwrap_or(&source.mesh), lane).position();
            (past.transform.transform_point3(before) - self.position.lane(lane)).write_to_slice(&mut shifts[lane]);
        }
        matrix_row(self.flags.simd, shifts.each_ref()).0
    }
}
