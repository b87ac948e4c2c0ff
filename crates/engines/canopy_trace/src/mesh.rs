//! Triangle meshes, ready to trace.

use std::sync::Arc;

use canopy_math::{bounds::Bounds, wide::*};
use glam::{Vec2, Vec3, Vec4};

use crate::bvh::Tree;

/// The most triangles in one mesh.
pub const MAX_TRIANGLES: usize = 1 << 26;

/// A mesh's vertices. Any list but `positions` may be empty.
#[derive(Clone, Debug, Default)]
pub struct Vertices {
    /// Where they are.
    pub positions: Vec<Vec3>,
    /// Shading normals. Without them the triangles are flat.
    pub normals: Vec<Vec3>,
    /// Both sets of texture coordinates.
    pub uvs: [Vec<Vec2>; 2],
    /// Tangents, with the bitangent's sign. Normal maps need them.
    pub tangents: Vec<Vec4>,
    /// Linear colour and alpha, which multiply the material's.
    pub colours: Vec<Vec4>,
}

/// Triangles with their bounding volume hierarchy.
pub struct Mesh {
    /// Position, normal and first texture coordinates: all that most hits read, in one place.
    pub(crate) rows: Vec<[f32; 8]>,
    pub(crate) triangles: Arc<[[u32; 3]]>,
    pub(crate) second_uvs: Vec<Vec2>,
    pub(crate) tangents: Vec<Vec4>,
    pub(crate) colours: Vec<Vec4>,
    pub(crate) tree: Tree,
    /// No vertex is further than this from the middle of the tree's box.
    pub(crate) radius: f32,
    /// Whether every normal is its triangle's own.
    pub(crate) faceted: bool,
    /// The tree's cost when it was last built rather than refitted.
    built_cost: f32,
}

impl Mesh {
    /// Builds a mesh. A triangle with a corner that is not finite is left out.
    ///
    /// # Panics
    /// If an index is out of bounds, or there are more than [`MAX_TRIANGLES`].
    pub fn new(vertices: Vertices, triangles: Arc<[[u32; 3]]>) -> Self {
        assert!(triangles.len() <= MAX_TRIANGLES, "a mesh has at most {MAX_TRIANGLES} triangles");
        let tree = Tree::over(triangles.len(), corners(&vertices.positions, &triangles));
        let cost = tree.cost;
        Self::assemble(vertices, triangles, tree, cost)
    }

    /// The same triangles on other vertices. The hierarchy is refitted until that has spoiled it.
    ///
    /// # Panics
    /// If there are too few vertices.
    pub fn deformed(&self, vertices: Vertices) -> Self {
        let mut tree = self.tree.clone();
        tree.refit(corners(&vertices.positions, &self.triangles));
        if tree.cost > 1.4 * self.built_cost {
            return Self::new(vertices, self.triangles.clone());
        }
        Self::assemble(vertices, self.triangles.clone(), tree, self.built_cost)
    }

    fn assemble(vertices: Vertices, triangles: Arc<[[u32; 3]]>, tree: Tree, built_cost: f32) -> Self {
        let Vertices { positions, normals, uvs: [uvs, second_uvs], tangents, colours } = vertices;
        let row = |(index, p): (usize, &Vec3)| {
            let n = normals.get(index).and_then(|normal| normal.try_normalize()).unwrap_or_default();
            let uv = uvs.get(index).copied().unwrap_or_default();
            [p.x, p.y, p.z, n.x, n.y, n.z, uv.x, uv.y]
        };
        let rows: Vec<[f32; 8]> = positions.iter().enumerate().map(row).collect();
        assert!(
            triangles.as_flattened().iter().max().is_none_or(|&last| (last as usize) < rows.len()),
            "an index is out of bounds"
        );
        let faceted = triangles.iter().all(|triangle| {
            let [a, b, c] = triangle.map(|vertex| Vec3::from_slice(&rows[vertex as usize]));
            let own = (b - a).cross(c - a).normalize_or_zero();
            triangle.iter().all(|&vertex| Vec3::from_slice(&rows[vertex as usize][3..]).cross(own).length() < 1e-4)
        });
        let middle = tree.bounds.centre();
        let radius = positions.iter().map(|position| position.distance_squared(middle)).fold(0.0, f32::max).sqrt();
        Self { rows, triangles, second_uvs, tangents, colours, tree, radius, faceted, built_cost }
    }

    /// Three vertices for each triangle.
    pub fn triangles(&self) -> &[[u32; 3]] {
        &self.triangles
    }

    /// Each vertex's position, and its unit normal or zero.
    pub fn vertices(&self) -> impl ExactSizeIterator<Item = (Vec3, Vec3)> {
        self.rows.iter().map(|row| (Vec3::from_slice(row), Vec3::from_slice(&row[3..])))
    }

    /// The second set of texture coordinates, which may be empty.
    pub fn second_uvs(&self) -> &[Vec2] {
        &self.second_uvs
    }

    /// The box around the triangles.
    pub fn bounds(&self) -> Bounds {
        self.tree.bounds
    }

    /// The memory that it holds, in bytes.
    pub fn bytes(&self) -> usize {
        let tree = size_of_val(&self.tree.nodes[..]) + size_of_val(&self.tree.packs[..]);
        let extras =
            size_of_val(&self.second_uvs[..]) + size_of_val(&self.tangents[..]) + size_of_val(&self.colours[..]);
        tree + extras + size_of_val(&self.rows[..]) + size_of_val(&self.triangles[..])
    }

    /// The rows of a triangle's corners. A number past the end reads the last triangle.
    #[inline(always)]
    pub(crate) fn corner_rows(&self, triangle: u32) -> [&[f32; 8]; 3] {
        let [a, b, c] = self.triangles[(triangle as usize).min(self.triangles.len() - 1)];
        // SAFETY: `assemble` checked every index, and neither list changes after that.
        unsafe {
            [
                self.rows.get_unchecked(a as usize),
                self.rows.get_unchecked(b as usize),
                self.rows.get_unchecked(c as usize),
            ]
        }
    }

    pub(crate) fn corners(&self, triangle: u32) -> [Vec3; 3] {
        self.triangles[triangle as usize].map(|vertex| Vec3::from_slice(&self.rows[vertex as usize]))
    }
}

fn corners<'a>(positions: &'a [Vec3], triangles: &'a [[u32; 3]]) -> impl Fn(u32) -> [Vec3; 3] + Sync + 'a {
    |triangle| triangles[triangle as usize].map(|vertex| positions[vertex as usize])
}

/// Sixteen points of one mesh's triangles.
#[derive(Clone, Copy)]
pub(crate) struct Spots<'a, S: Simd> {
    pub mesh: &'a Mesh,
    pub triangle: Uw<S>,
    /// The weights of the second and third corners.
    pub weights: [Fw<S>; 2],
    /// The first set of texture coordinates.
    pub uv: [Fw<S>; 2],
    pub focus: Focus<S>,
}

/// How sharply textures are read.
#[derive(Clone, Copy)]
pub(crate) struct Focus<S: Simd> {
    /// Random numbers that stand in for blending between texels.
    pub dither: Option<[Fw<S>; 2]>,
    /// Detail may be lost below this width in the mesh's first coordinates, or below this share of a texture.
    pub width: f32,
    pub share: f32,
}

impl<S: Simd> Focus<S> {
    pub const SHARP: Self = Self { dither: None, width: 0.0, share: 0.0 };
}

impl<'a, S: Simd> Spots<'a, S> {
    #[inline(always)]
    pub fn new(mesh: &'a Mesh, triangle: Uw<S>, weights: [Fw<S>; 2]) -> Self {
        let spots = Self { mesh, triangle, weights, uv: weights, focus: Focus::SHARP };
        let [.., u, v] = spots.blend(|vertex| Vec4::from_slice(&mesh.rows[vertex][4..]));
        Self { uv: [u, v], ..spots }
    }

    #[inline(always)]
    fn blend(&self, value: impl Fn(usize) -> Vec4) -> [Fw<S>; 4] {
        let (triangles, [u, v]) =
            (pick(&self.mesh.triangles, self.triangle), [self.weights[0].to_array(), self.weights[1].to_array()]);
        let mut rows = [[0.0; 4]; LANES];
        for (lane, (row, [a, b, c])) in rows.iter_mut().zip(triangles).enumerate() {
            *row = (value(*a as usize) * (1.0 - u[lane] - v[lane])
                + value(*b as usize) * u[lane]
                + value(*c as usize) * v[lane])
                .to_array();
        }
        columns4(self.triangle.simd, rows.each_ref())
    }

    /// Three floats of the vertices' rows, from `start` on: 0 for the position, and 3 for the normal.
    #[inline(always)]
    pub fn vector(&self, start: usize) -> Vw<S> {
        let [x, y, z, _] = self.blend(|vertex| Vec4::from_slice(&self.mesh.rows[vertex][start..]));
        Vw::new(x, y, z)
    }

    #[inline(always)]
    pub fn uv(&self, second: bool) -> [Fw<S>; 2] {
        if !second || self.mesh.second_uvs.is_empty() {
            return self.uv;
        }
        let [u, v, ..] =
            self.blend(|vertex| self.mesh.second_uvs.get(vertex).map_or(Vec4::ZERO, |uv| uv.extend(0.0).extend(0.0)));
        [u, v]
    }

    /// A list's values, blended. `None` if the mesh has none.
    #[inline(always)]
    pub fn of(&self, list: &[Vec4]) -> Option<[Fw<S>; 4]> {
        if list.is_empty() { None } else { Some(self.blend(|vertex| list.get(vertex).copied().unwrap_or(Vec4::ONE))) }
    }
}
