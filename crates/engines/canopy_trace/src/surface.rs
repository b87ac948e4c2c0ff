//! The geometry and the material at sixteen hits.

use canopy_math::wide::*;

use crate::{
    mesh::{Focus, Mesh, Spots},
    scene::{Placed, Scene, flag},
};

/// Rounding moves a hit by less than this share of the coordinates that went into it.
pub const ROUNDING: f32 = 1e-6;
/// A hit keeps no more than this weight away from an edge, however small its triangle.
const MOST_MARGIN: f32 = 0.02;

/// Sixteen points of surfaces. Normals are on the side that the ray came from.
pub struct Surface<'a, S: Simd> {
    pub position: Vw<S>,
    pub geometric: Vw<S>,
    pub shading: Vw<S>,
    /// How far off the surface a ray has to start.
    pub clearance: Fw<S>,
    /// From the flat triangle to the curved surface that its normals describe (Hanika 2021).
    pub bulge: Vw<S>,
    /// Twice the triangle's area.
    pub double_area: Fw<S>,
    pub back: Mw<S>,
    pub flags: Uw<S>,
    placed: [&'a Placed; LANES],
    /// Whether all lie on one instance.
    together: bool,
    instance: Uw<S>,
    triangle: Uw<S>,
    weights: [Fw<S>; 2],
    uv: [Fw<S>; 2],
    /// Twice the triangle's area in texture coordinates.
    uv_area: Fw<S>,
    /// Rows of the map that takes a mesh's normals into the scene.
    to_local: [Vw<S>; 3],
}

/// A [`Look`](crate::material::Look) at sixteen points.
pub struct Looks<S: Simd> {
    pub base: Vw<S>,
    pub metallic: Fw<S>,
    pub emission: Vw<S>,
    /// The second and third rows, unless all sixteen are plain Lambert.
    pub layers: Option<[[Fw<S>; 8]; 2]>,
}

#[inline(always)]
fn product<S: Simd>([x, y, z]: [Vw<S>; 3], vector: Vw<S>) -> Vw<S> {
    Vw::new(x.dot(vector), y.dot(vector), z.dot(vector))
}

#[inline(always)]
fn vertex<S: Simd>([x, y, z, nx, ny, nz, u, v]: [Fw<S>; 8]) -> (Vw<S>, Vw<S>, [Fw<S>; 2]) {
    (Vw::new(x, y, z), Vw::new(nx, ny, nz), [u, v])
}

/// The [`Mesh::rows`] of each triangle's corners.
#[inline(always)]
fn corners<S: Simd>(placed: &[&Placed; LANES], triangle: Uw<S>, together: bool) -> [[Fw<S>; 8]; 3] {
    let (simd, triangles) = (triangle.simd, triangle.to_array());
    if together && triangle.simd_eq(triangles[0]).all_true() {
        let [a, b, c] = placed[0].source.mesh.corner_rows(triangles[0]);
        return [splat_fields(simd, a), splat_fields(simd, b), splat_fields(simd, c)];
    }
    let mut rows = [[&[0.0; 8]; LANES]; 3];
    for lane in 0..LANES {
        [rows[0][lane], rows[1][lane], rows[2][lane]] = placed[lane].source.mesh.corner_rows(triangles[lane]);
    }
    [columns8(simd, rows[0]), columns8(simd, rows[1]), columns8(simd, rows[2])]
}

/// [`Placed::to_world`] as a matrix and a translation, and the flags.
#[inline(always)]
fn places<S: Simd>(simd: S, placed: &[&Placed; LANES], together: bool) -> ([Vw<S>; 3], Vw<S>, Uw<S>) {
    let ([a, b, c], flags) = if together {
        let [a, b, c] = &placed[0].to_world;
        ([splat_fields(simd, a), splat_fields(simd, b), splat_fields(simd, c)], Uw::splat(simd, placed[0].flags))
    } else {
        let rows = [
            columns4(simd, each!(placed, placed => &placed.to_world[0])),
            columns4(simd, each!(placed, placed => &placed.to_world[1])),
            columns4(simd, each!(placed, placed => &placed.to_world[2])),
        ];
        (rows, Uw::load_array(simd, each!(placed, placed => placed.flags)))
    };
    (
        [Vw::new(a[0], a[1], a[2]), Vw::new(b[0], b[1], b[2]), Vw::new(c[0], c[1], c[2])],
        Vw::new(a[3], b[3], c[3]),
        flags,
    )
}

impl<'a, S: Simd> Surface<'a, S> {
    /// The surfaces that rays along `direction` met near the points `near`.
    #[inline(always)]
    pub fn new(scene: &'a Scene, instance: Uw<S>, triangle: Uw<S>, near: Vw<S>, direction: Vw<S>) -> Self {
        let (simd, placed) = (instance.simd, pick(&scene.placed, instance));
        let together = instance.reduce_min() == instance.reduce_max();
        let [a, b, c] = corners(&placed, triangle, together);
        let ((a, na, ta), (b, nb, tb), (c, nc, tc)) = (vertex(a), vertex(b), vertex(c));
        let (matrix @ [x, y, z], translation, flags) = places(simd, &placed, together);
        let (corner, first, second) =
            (product(matrix, a) + translation, product(matrix, b - a), product(matrix, c - a));

        let across = first.cross(second);
        let double_area = across.length();
        let per_area = double_area.max(1e-30).recip();
        let normal = across * per_area;
        let turned = (near - corner).cross(normal) * per_area;
        let size = product([x.abs(), y.abs(), z.abs()], a.abs()) + translation.abs() + first.abs() + second.abs();
        let clearance = (normal.abs() + 0.05).dot(size) * ROUNDING;
        // Staying inside the triangle by its rounding keeps a point in a corner on its own side of the next wall.
        let margin = size.max_element() * (0.5 * ROUNDING) * per_area;
        let (least_u, least_v, least_w) = (
            (second.abs().element_sum() * margin).min(MOST_MARGIN),
            (first.abs().element_sum() * margin).min(MOST_MARGIN),
            ((second - first).abs().element_sum() * margin).min(MOST_MARGIN),
        );
        let u = (-turned.dot(second)).max(least_u).min(1.0 - least_v - least_w);
        let v = turned.dot(first).max(least_v).min(1.0 - least_w - u);
        let position = first.mul_add(u, second.mul_add(v, corner));

        let away = normal.dot(direction).simd_gt(0.0);
        let back = away ^ has_bits(flags, flag::MIRRORED);
        let geometric = Vw::select(away, -normal, normal);
        // The rows of the cofactor matrix, which takes normals into the scene up to a scale.
        let to_local = [y.cross(z), z.cross(x), x.cross(y)];
        let w = 1.0 - u - v;
        let (weights, uv) =
            ([u, v], [ta[0].mul_add(w, tb[0].mul_add(u, tc[0] * v)), ta[1].mul_add(w, tb[1].mul_add(u, tc[1] * v))]);
        let shading = geometric;
        let mut surface = Self {
            position,
            geometric,
            shading,
            clearance,
            bulge: Vw::zero(simd),
            double_area,
            back,
            flags,
            placed,
            together,
            instance,
            triangle,
            weights,
            uv,
            uv_area: (tb[0] - ta[0]).mul_sub(tc[1] - ta[1], (tb[1] - ta[1]) * (tc[0] - ta[0])).abs(),
            to_local,
        };
        let mut smooth = Vw::zero(simd);
        if !has_bits(flags, flag::FACETED).all_true() {
            smooth = product(to_local, na.mul_add(w, nb.mul_add(u, nc * v)));
            let (side, local) = (splat(simd, 1.0).copysign(smooth.dot(geometric)), a.mul_add(w, b.mul_add(u, c * v)));
            let (outwards, mut bulge) = (has_bits(flags, flag::MIRRORED).select(-side, side), Vw::zero(simd));
            for (corner, normal, weight) in [(a, na, w), (b, nb, u), (c, nc, v)] {
                bulge = normal.mul_add(((corner - local).dot(normal) * outwards).max(0.0) * weight, bulge);
            }
            (surface.bulge, smooth) = (product(matrix, bulge * outwards), smooth * side);
        }
        surface.turn(smooth, direction);
        surface
    }

    /// Takes a shading normal where it is not zero, bent so that the ray meets its front.
    #[inline(always)]
    fn turn(&mut self, normal: Vw<S>, direction: Vw<S>) {
        let length = normal.length();
        let normal = Vw::select(length.simd_gt(1e-18), normal / length, self.shading);
        let lack = (normal.dot(direction) + 0.01).max(0.0);
        self.shading = if lack.simd_gt(0.0).any_true() { direction.mul_add(-lack, normal).normalize() } else { normal };
    }

    /// Some lanes that lie on one instance, taken out of `lanes`, with that instance.
    #[inline(always)]
    fn take_group(&self, lanes: &mut Mw<S>) -> Option<(Mw<S>, &'a Placed)> {
        let first = set_lanes(*lanes).next()?;
        let group = *lanes & self.instance.simd_eq(self.instance[first]);
        *lanes &= !group;
        Some((group, self.placed[first]))
    }

    #[inline(always)]
    fn spots(&self, lanes: Mw<S>, mesh: &'a Mesh, focus: Focus<S>) -> Spots<'a, S> {
        // The other lanes all read one texel, and so do not miss the cache.
        let elsewhere = splat(self.flags.simd, 0.25);
        let uv = [lanes.select(self.uv[0], elsewhere), lanes.select(self.uv[1], elsewhere)];
        Spots { mesh, triangle: self.triangle, weights: self.weights, uv, focus }
    }

    /// The least of some `lanes`' widths in metres, in texture coordinates.
    #[inline(always)]
    pub fn uv_width(&self, lanes: Mw<S>, metres: Fw<S>) -> f32 {
        lanes.select(metres * (self.uv_area / self.double_area).sqrt(), splat(metres.simd, f32::MAX)).reduce_min()
    }

    /// The materials of the `live` lanes. Normal maps turn the shading normal.
    #[inline(always)]
    pub fn looks(&mut self, scene: &Scene, live: Mw<S>, direction: Vw<S>, focus: Focus<S>) -> Looks<S> {
        let (simd, mut detailed) = (self.flags.simd, live & has_bits(self.flags, flag::DETAILED));
        let mut rows = [[splat(simd, 0.0); 8]; 3];
        if self.together {
            let [first, second, third] = &self.placed[0].look;
            rows = [splat_fields(simd, first), splat_fields(simd, second), splat_fields(simd, third)];
        } else {
            rows[0] = columns8(simd, each!(self.placed, placed => &placed.look[0]));
            if (live & rows[0][7].simd_gt(0.0)).any_true() {
                rows[1] = columns8(simd, each!(self.placed, placed => &placed.look[1]));
                rows[2] = columns8(simd, each!(self.placed, placed => &placed.look[2]));
            }
        }
        let mut bumpy = false;
        while let Some((group, Placed { source, .. })) = self.take_group(&mut detailed) {
            let own = source.material.look(simd, scene.exposure, Some(&self.spots(group, &source.mesh, focus)));
            for (value, own) in rows.as_flattened_mut().iter_mut().zip(own.as_flattened()) {
                *value = group.select(*own, *value);
            }
            bumpy |= source.material.maps.normal.is_some();
        }
        let [[r, g, b, metallic, er, eg, eb, layered], second, third] = rows;
        if bumpy {
            let mapped = product(self.to_local, Vw::new(third[4], third[5], third[6]));
            self.turn(mapped * splat(simd, 1.0).copysign(mapped.dot(self.shading)), direction);
        }
        let dark = self.back.select(Uw::splat(simd, flag::DARK_BACK), Uw::splat(simd, flag::DARK_FRONT));
        let emission = Vw::new(er, eg, eb).masked((self.flags & dark).simd_eq(0));
        Looks {
            base: Vw::new(r, g, b),
            metallic,
            emission,
            layers: (live & layered.simd_gt(0.0)).any_true().then_some([second, third]),
        }
    }

    /// Each point's [`Instance::object`](crate::Instance::object).
    #[inline(always)]
    pub fn objects(&self) -> Uw<S> {
        match self.together {
            true => Uw::splat(self.flags.simd, self.placed[0].source.object),
            false => Uw::load_array(self.flags.simd, each!(self.placed, placed => placed.source.object)),
        }
    }

    /// Where each of the `live` points was in the previous frame, minus where it is.
    #[inline(always)]
    pub fn shift(&self, live: Mw<S>) -> Vw<S> {
        let (mut moved, mut shift) = (live & has_bits(self.flags, flag::MOVED), Vw::zero(self.flags.simd));
        while let Some((group, Placed { source, .. })) = self.take_group(&mut moved) {
            let Some(past) = &source.past else { continue };
            let before = self
                .spots(group, past.mesh.as_ref().unwrap_or(&source.mesh), Focus::SHARP)
                .vector(0)
                .transformed(&past.transform);
            shift = Vw::select(group, before - self.position, shift);
        }
        shift
    }
}
