//! The triangles under sixteen hits, in scene space.

use canopy_math::wide::*;

use super::ROUNDING;
use crate::scene::{Placed, Scene};

/// A hit keeps no more than this weight away from an edge, however small its triangle.
const MOST_MARGIN: f32 = 0.02;

/// All that does not depend on where in its triangle a hit lies. The next sixteen often share it.
pub struct Facets<'a, S: Simd> {
    pub instance: Uw<S>,
    pub triangle: Uw<S>,
    pub placed: [&'a Placed; LANES],
    /// Whether all lie on one instance.
    pub together: bool,
    pub flags: Uw<S>,
    /// Each corner's [row](crate::Mesh::rows).
    pub rows: [[Fw<S>; 8]; 3],
    /// Rows of the map from mesh space, without its translation.
    pub matrix: [Vw<S>; 3],
    /// The first corner, and the edges from it.
    pub corner: Vw<S>,
    pub edges: [Vw<S>; 2],
    pub normal: Vw<S>,
    pub double_area: Fw<S>,
    pub per_area: Fw<S>,
    /// How far off the surface a ray has to start.
    pub clearance: Fw<S>,
    /// The least weight of each corner. Staying inside the triangle by its rounding keeps a point in a
    /// corner on its own side of the next wall.
    pub margins: [Fw<S>; 3],
}

impl<'a, S: Simd> Facets<'a, S> {
    /// Those of no hits yet, in a scene that has an instance.
    #[inline(always)]
    pub fn new(simd: S, scene: &'a Scene) -> Self {
        let (zero, nowhere, none) = (splat(simd, 0.0), Vw::zero(simd), Uw::splat(simd, 0));
        Self {
            instance: none,
            triangle: Uw::splat(simd, u32::MAX),
            placed: [&scene.placed[0]; _],
            together: true,
            flags: none,
            rows: [[zero; 8]; 3],
            matrix: [nowhere; 3],
            corner: nowhere,
            edges: [nowhere; 2],
            normal: nowhere,
            double_area: zero,
            per_area: zero,
            clearance: zero,
            margins: [zero; 3],
        }
    }

    /// Moves on to these triangles.
    #[inline(always)]
    pub fn visit(&mut self, scene: &'a Scene, instance: Uw<S>, triangle: Uw<S>) {
        if (instance.simd_eq(self.instance) & triangle.simd_eq(self.triangle)).all_true() {
            return;
        }
        (self.instance, self.triangle, self.placed) = (instance, triangle, pick(&scene.placed, instance));
        self.together = instance.simd_eq(instance[0]).all_true();
        self.read_corners();
        let (translation, [x, y, z], a) = (self.read_places(), self.matrix, self.position(0));
        let [first, second] = [self.mapped(self.position(1) - a), self.mapped(self.position(2) - a)];
        let across = first.cross(second);
        (self.corner, self.edges, self.double_area) = (self.mapped(a) + translation, [first, second], across.length());
        self.per_area = self.double_area.max(1e-30).recip();
        self.normal = across * self.per_area;
        let size = product(&[x.abs(), y.abs(), z.abs()], a.abs()) + translation.abs() + first.abs() + second.abs();
        self.clearance = (self.normal.abs() + 0.05).dot(size) * ROUNDING;
        let margin = size.max_element() * (0.5 * ROUNDING) * self.per_area;
        self.margins = [
            ((second - first).abs().element_sum() * margin).min(MOST_MARGIN),
            (second.abs().element_sum() * margin).min(MOST_MARGIN),
            (first.abs().element_sum() * margin).min(MOST_MARGIN),
        ];
    }

    #[inline(always)]
    fn read_corners(&mut self) {
        let (simd, triangles) = (self.triangle.simd, self.triangle.to_array());
        if self.together && self.triangle.simd_eq(triangles[0]).all_true() {
            let [a, b, c] = self.placed[0].source.mesh.corner_rows(triangles[0]);
            self.rows = [splat_fields(simd, a), splat_fields(simd, b), splat_fields(simd, c)];
            return;
        }
        let mut rows = [[&[0.0; 8]; LANES]; 3];
        for lane in 0..LANES {
            [rows[0][lane], rows[1][lane], rows[2][lane]] = self.placed[lane].source.mesh.corner_rows(triangles[lane]);
        }
        for (columns, rows) in self.rows.iter_mut().zip(&rows) {
            *columns = columns8(simd, *rows);
        }
    }

    /// Reads each instance's matrix and flags, and returns its translation.
    #[inline(always)]
    fn read_places(&mut self) -> Vw<S> {
        let (simd, placed) = (self.triangle.simd, &self.placed);
        let mut translation = [splat(simd, 0.0); 3];
        for (axis, (row, shift)) in self.matrix.iter_mut().zip(&mut translation).enumerate() {
            let [x, y, z, w] = match self.together {
                true => splat_fields(simd, &placed[0].to_world[axis]),
                false => columns4(simd, each!(placed, placed => &placed.to_world[axis])),
            };
            (*row, *shift) = (Vw::new(x, y, z), w);
        }
        self.flags = match self.together {
            true => Uw::splat(simd, placed[0].flags),
            false => Uw::load_array(simd, each!(placed, placed => placed.flags)),
        };
        Vw::new(translation[0], translation[1], translation[2])
    }

    /// A corner in mesh space.
    #[inline(always)]
    pub fn position(&self, corner: usize) -> Vw<S> {
        Vw::new(self.rows[corner][0], self.rows[corner][1], self.rows[corner][2])
    }

    /// A corner's normal in mesh space.
    #[inline(always)]
    pub fn smooth(&self, corner: usize) -> Vw<S> {
        Vw::new(self.rows[corner][3], self.rows[corner][4], self.rows[corner][5])
    }

    /// One field of the corners' rows, under these weights.
    #[inline(always)]
    pub fn blend(&self, field: usize, [w, u, v]: [Fw<S>; 3]) -> Fw<S> {
        self.rows[0][field].mul_add(w, self.rows[1][field].mul_add(u, self.rows[2][field] * v))
    }

    /// A vector of mesh space, in the scene.
    #[inline(always)]
    pub fn mapped(&self, vector: Vw<S>) -> Vw<S> {
        product(&self.matrix, vector)
    }

    /// A normal of mesh space in the scene, up to a scale.
    #[inline(always)]
    pub fn mapped_normal(&self, normal: Vw<S>) -> Vw<S> {
        let [x, y, z] = self.matrix;
        product(&[y.cross(z), z.cross(x), x.cross(y)], normal)
    }

    /// What a metre comes to in texture coordinates, squared.
    #[inline(always)]
    pub fn uv_density(&self) -> Fw<S> {
        let [[.., au, av], [.., bu, bv], [.., cu, cv]] = &self.rows;
        (*bu - *au).mul_sub(*cv - *av, (*bv - *av) * (*cu - *au)).abs() * self.per_area
    }
}

#[inline(always)]
fn product<S: Simd>([x, y, z]: &[Vw<S>; 3], vector: Vw<S>) -> Vw<S> {
    Vw::new(x.dot(vector), y.dot(vector), z.dot(vector))
}
