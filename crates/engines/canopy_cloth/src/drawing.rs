//! From particles back to the vertices of a mesh.

use glam::{Affine3A, Vec2, Vec3, Vec3A};

use crate::Pattern;

/// Vertices of one particle share a normal if theirs were within about 40° in the source mesh. So
/// seams stay smooth, and creases and back faces stay apart.
const SMOOTH: f32 = 0.75;

/// Writes the positions, normals and tangents of the mesh that a [`Pattern`] came from.
#[derive(Debug)]
pub struct Drawing {
    /// Each vertex's particle. One that has none sits on the first, where it stretches no bounds.
    particles: Vec<u32>,
    /// For each vertex, the one whose normal it takes.
    leaders: Vec<u32>,
    triangles: Vec<[u32; 3]>,
    /// The weights of each triangle's two edges in its tangent.
    tangent_weights: Vec<Vec2>,
    positions: Vec<Vec3A>,
    normals: Vec<Vec3A>,
    tangents: Vec<Vec3A>,
}

impl Drawing {
    /// Takes the source mesh's triangles, and its normals and texture coordinates, which may be empty.
    pub fn new(pattern: &Pattern, triangles: &[[u32; 3]], normals: &[Vec3], uvs: &[Vec2]) -> Self {
        let particles: Vec<u32> = pattern.particles.iter().map(|particle| particle.unwrap_or(0)).collect();
        let normal = |vertex: u32| normals.get(vertex as usize).map_or(Vec3::Y, |normal| normal.normalize_or(Vec3::Y));
        let mut groups: Vec<Vec<u32>> = vec![Vec::new(); pattern.vertices.len()];
        let leader = |(vertex, &particle): (u32, &u32)| {
            let group = &mut groups[particle as usize];
            group.iter().copied().find(|&other| normal(other).dot(normal(vertex)) > SMOOTH).unwrap_or_else(|| {
                group.push(vertex);
                vertex
            })
        };
        let leaders = (0..).zip(&particles).map(leader).collect();
        let whole = |triangle: &[u32; 3]| triangle.iter().all(|&vertex| pattern.particles[vertex as usize].is_some());
        let triangles: Vec<[u32; 3]> = triangles.iter().copied().filter(whole).collect();
        let weights = |triangle: &[u32; 3]| {
            let [a, b, c] = triangle.map(|vertex| uvs.get(vertex as usize).copied().unwrap_or_default());
            Vec2::new(c.y - a.y, a.y - b.y) * (b - a).perp_dot(c - a).signum()
        };
        let zeros = vec![Vec3A::ZERO; particles.len()];
        Self {
            tangent_weights: triangles.iter().map(weights).collect(),
            particles,
            leaders,
            triangles,
            positions: zeros.clone(),
            normals: zeros.clone(),
            tangents: zeros,
        }
    }

    /// Takes the particles' positions in the world.
    pub fn update(&mut self, particles: &[Vec3], mesh_from_world: &Affine3A) {
        for (position, &particle) in self.positions.iter_mut().zip(&self.particles) {
            *position = mesh_from_world.transform_point3a(particles[particle as usize].into());
        }
        self.normals.fill(Vec3A::ZERO);
        for triangle in &self.triangles {
            let [a, b, c] = triangle.map(|vertex| self.positions[vertex as usize]);
            let normal = (b - a).cross(c - a);
            triangle.iter().for_each(|&vertex| self.normals[self.leaders[vertex as usize] as usize] += normal);
        }
        // A leader comes no later than its followers.
        for (vertex, &leader) in self.leaders.iter().enumerate() {
            self.normals[vertex] = self.normals[leader as usize].normalize_or(Vec3A::Y);
        }
    }

    /// Writes each vertex's position.
    pub fn write_positions(&self, positions: &mut [[f32; 3]]) {
        positions.iter_mut().zip(&self.positions).for_each(|(out, position)| *out = position.to_array());
    }

    /// Writes each vertex's unit normal.
    pub fn write_normals(&self, normals: &mut [[f32; 3]]) {
        normals.iter_mut().zip(&self.normals).for_each(|(out, normal)| *out = normal.to_array());
    }

    /// Writes each vertex's unit tangent, and keeps its handedness.
    pub fn write_tangents(&mut self, tangents: &mut [[f32; 4]]) {
        self.tangents.fill(Vec3A::ZERO);
        for (triangle, weights) in self.triangles.iter().zip(&self.tangent_weights) {
            let [a, b, c] = triangle.map(|vertex| self.positions[vertex as usize]);
            let tangent = (b - a) * weights.x + (c - a) * weights.y;
            triangle.iter().for_each(|&vertex| self.tangents[vertex as usize] += tangent);
        }
        for (out, (tangent, &normal)) in tangents.iter_mut().zip(self.tangents.iter().zip(&self.normals)) {
            let unit = tangent.reject_from_normalized(normal).try_normalize();
            unit.unwrap_or_else(|| normal.any_orthonormal_vector()).write_to_slice(out);
        }
    }
}
