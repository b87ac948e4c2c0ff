//! An instance, as the kernels read it.

use std::f32::consts::TAU;

use canopy_math::bounds::Bounds;
use glam::{Mat3A, Vec3, Vec3A};

use super::{Instance, Sides};
use crate::{
    bvh::half_area,
    material::{Coverage, Look},
};

/// A mesh is sparse if a ray through its box meets fewer of its root's children than this.
const SPARSE: f32 = 0.5;

/// Facts about an instance. The first three also ride on the numbers of loose triangles.
pub(crate) mod flag {
    /// The camera does not see the front.
    pub const HIDE_FRONT: u32 = 1 << 31;
    /// The camera does not see the back.
    pub const HIDE_BACK: u32 = 1 << 30;
    /// A hit has to be looked at before it counts.
    pub const FILTERED: u32 = 1 << 29;
    /// The bits that are left for a triangle's number.
    pub const TRIANGLE: u32 = FILTERED - 1;
    /// The look varies over the surface.
    pub const DETAILED: u32 = 1;
    pub const MIRRORED: u32 = 2;
    pub const MOVED: u32 = 4;
    pub const DEFORMING: u32 = 8;
    /// Emission does not leave the front, or the back.
    pub const DARK_FRONT: u32 = 16;
    pub const DARK_BACK: u32 = 32;
    /// Each triangle is shaded with its own normal.
    pub const FACETED: u32 = 64;
    /// Of its look, only the base colour varies.
    pub const TINTED: u32 = 128;
    /// The byte from this bit on holds one more than the axis, or 0 for none.
    pub const AXIS_SHIFT: u32 = 8;
}

/// What the kernels read of an instance.
pub(crate) struct Placed {
    /// Rows of the map from mesh space to scene space.
    pub to_world: [[f32; 4]; 3],
    /// Rows of the inverse of its linear part, each followed by its translation.
    pub to_local: [[f32; 4]; 3],
    pub look: Look,
    pub flags: u32,
    pub source: Instance,
}

impl Placed {
    pub fn new(mut source: Instance, origin: Vec3, exposure: f32) -> Self {
        source.transform.translation -= Vec3A::from(origin);
        source.past.iter_mut().for_each(|past| past.transform.translation -= Vec3A::from(origin));
        let Instance { material, transform, sides, past, .. } = &source;
        let rows = |matrix: Mat3A| [0, 1, 2].map(|row| matrix.row(row).extend(transform.translation[row]).to_array());
        let cut_out = matches!(material.coverage, Coverage::Mask(_) | Coverage::Blend);
        let facts = [
            (flag::HIDE_FRONT, *sides == Sides::Back || !source.visible),
            (flag::HIDE_BACK, *sides == Sides::Front || !source.visible),
            (flag::FILTERED, cut_out || material.is_see_through() || !source.casts_shadow),
            (flag::DETAILED, material.is_mapped() || !source.mesh.colours.is_empty()),
            (flag::TINTED, material.is_tinted() && source.mesh.colours.is_empty()),
            (flag::MIRRORED, transform.matrix3.determinant() < 0.0),
            (flag::FACETED, source.mesh.faceted),
            (flag::MOVED, past.is_some()),
            (flag::DEFORMING, past.as_ref().is_some_and(|past| past.mesh.is_some())),
            (flag::DARK_FRONT, *sides == Sides::Back),
            (flag::DARK_BACK, *sides == Sides::Front),
        ];
        let axis = source.axis.map_or(0, |axis| u32::from(axis.saturating_add(1))) << flag::AXIS_SHIFT;
        Self {
            to_world: rows(transform.matrix3),
            to_local: rows(inverse(transform.matrix3)),
            look: material.plain_look(exposure),
            flags: axis + facts.iter().filter(|(_, holds)| *holds).map(|(flag, _)| flag).sum::<u32>(),
            source,
        }
    }

    /// A triangle's corners in scene space, anticlockwise from its front.
    pub fn corners(&self, triangle: u32) -> [Vec3; 3] {
        let [a, b, c] = self.source.mesh.corners(triangle).map(|p| self.source.transform.transform_point3(p));
        if self.flags & flag::MIRRORED == 0 { [a, b, c] } else { [a, c, b] }
    }

    /// The weights of a triangle's own second and third corners, from those of its [`corners`](Self::corners).
    pub fn own_order<T>(&self, [u, v]: [T; 2]) -> [T; 2] {
        if self.flags & flag::MIRRORED == 0 { [u, v] } else { [v, u] }
    }

    /// The middle and the radius of a ball around it, if that casts a smaller shadow than its box does.
    pub fn ball(&self) -> Option<(Vec3, f32)> {
        let Instance { mesh, transform, .. } = &self.source;
        let stretch = ((transform.matrix3.transpose() * transform.matrix3).abs() * Vec3::ONE).max_element().sqrt();
        let radius = mesh.radius * stretch * 1.001;
        (TAU * radius * radius < half_area(self.bounds()))
            .then(|| (transform.transform_point3(mesh.bounds().centre()), radius))
    }

    pub fn bounds(&self) -> Bounds {
        let Instance { mesh, transform, .. } = &self.source;
        let (boxed, middle) =
            (mesh.bounds().transformed(transform), transform.transform_point3(mesh.bounds().centre()));
        // A turned box grows, but the ball around the mesh does not.
        let reach = Vec3::from_array([0, 1, 2].map(|row| transform.matrix3.row(row).length())) * (mesh.radius * 1.0001);
        padded(Bounds { min: boxed.min.max(middle - reach), max: boxed.max.min(middle + reach) })
    }

    /// The children of its tree's root, with their boxes, if its own box is mostly empty.
    pub fn islands(&self) -> Option<Vec<(u32, Bounds)>> {
        let Instance { mesh, transform, .. } = &self.source;
        let place = |(link, bounds): (u32, Bounds)| (link, padded(bounds.transformed(transform)));
        let islands: Vec<(u32, Bounds)> = mesh.tree.nodes[0].children().map(place).collect();
        let area: f32 = islands.iter().map(|(_, bounds)| half_area(*bounds)).sum();
        (area < SPARSE * half_area(self.bounds())).then_some(islands)
    }
}

/// A box that also holds what rounding has moved.
fn padded(bounds: Bounds) -> Bounds {
    let slack = (bounds.min.abs().max(bounds.max.abs())) * 1e-6;
    Bounds { min: bounds.min - slack, max: bounds.max + slack }
}

/// The inverse, in double precision so that no determinant underflows. Not finite if there is none.
fn inverse(matrix: Mat3A) -> Mat3A {
    let matrix = matrix.as_dmat3();
    let rows =
        [matrix.y_axis.cross(matrix.z_axis), matrix.z_axis.cross(matrix.x_axis), matrix.x_axis.cross(matrix.y_axis)];
    let [x, y, z] = rows.map(|row| (row / matrix.determinant()).as_vec3a());
    Mat3A::from_cols(x, y, z).transpose()
}
