//! Triangle meshes, ready to trace.

use std::sync::Arc;

use canopy_math::bounds::Bounds;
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
        let rows = positions.iter().enumerate().map(row).collect();
        Self { rows, triangles, second_uvs, tangents, colours, tree, built_cost }
    }

    /// Three vertices for each triangle.
    pub fn triangles(&self) -> &[[u32; 3]] {
        &self.triangles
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

    pub(crate) fn corners(&self, triangle: u32) -> [Vec3; 3] {
        self.triangles[triangle as usize].map(|vertex| Vec3::from_slice(&self.rows[vertex as usize]))
    }
}

fn corners<'a>(positions: &'a [Vec3], triangles: &'a [[u32; 3]]) -> impl Fn(u32) -> [Vec3; 3] + Sync + 'a {
    |triangle| triangles[triangle as usize].map(|vertex| positions[vertex as usize])
}

/// A point of a triangle.
#[derive(Clone, Copy)]
pub(crate) struct Spot<'a> {
    pub mesh: &'a Mesh,
    vertices: [u32; 3],
    weights: [f32; 3],
}

impl<'a> Spot<'a> {
    /// The point at which the second and third corners weigh `u` and `v`.
    #[inline]
    pub fn new(mesh: &'a Mesh, triangle: u32, u: f32, v: f32) -> Self {
        Self { mesh, vertices: mesh.triangles[triangle as usize], weights: [1.0 - u - v, u, v] }
    }

    #[inline(always)]
    fn blend(&self, value: impl Fn(usize) -> Option<Vec4>) -> Option<Vec4> {
        let [a, b, c] = self.vertices.map(|vertex| value(vertex as usize));
        Some(a? * self.weights[0] + b? * self.weights[1] + c? * self.weights[2])
    }

    /// The four floats of the vertices' rows from `start` on, blended.
    #[inline(always)]
    fn row(&self, start: usize) -> Vec4 {
        self.blend(|vertex| Some(Vec4::from_slice(&self.mesh.rows.get(vertex)?[start..]))).unwrap_or_default()
    }

    pub fn position(&self) -> Vec3 {
        self.row(0).truncate()
    }

    pub fn normal(&self) -> Vec3 {
        self.row(3).truncate()
    }

    #[inline]
    pub fn uv(&self, second: bool) -> Vec2 {
        let other = || self.blend(|vertex| Some(self.mesh.second_uvs.get(vertex)?.extend(0.0).extend(0.0)));
        let first = self.row(4);
        second.then(other).flatten().map_or(Vec2::new(first.z, first.w), |uv| Vec2::new(uv.x, uv.y))
    }

    #[inline]
    pub fn colour(&self) -> Vec4 {
        self.blend(|vertex| self.mesh.colours.get(vertex).copied()).unwrap_or(Vec4::ONE)
    }

    pub fn tangent(&self) -> Option<Vec4> {
        self.blend(|vertex| self.mesh.tangents.get(vertex).copied())
    }
}
