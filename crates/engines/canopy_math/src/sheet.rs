//! Surfaces of triangles with no thickness.

use std::{collections::HashMap, sync::Arc};

use glam::{IVec3, Vec3};

use crate::bounds::Bounds;

/// One instant of a moving surface, as cloth publishes it. Vertices are welded, so it has no cracks.
#[derive(Clone, Debug, Default)]
pub struct Surface {
    /// Where each vertex is in the world, at the end of the last step.
    pub positions: Vec<Vec3>,
    /// Each vertex's mean velocity over that step, in m/s: it came from `position - velocity * step`.
    pub velocities: Vec<Vec3>,
    /// Three vertices each. They stay the same from step to step.
    pub triangles: Arc<[[u32; 3]]>,
}

/// A mesh whose vertices are joined across seams.
#[derive(Clone, Debug)]
pub struct Welded {
    /// For each joined vertex, the first vertex of the source that lies there.
    pub sources: Vec<u32>,
    /// For each vertex of the source, its joined vertex. `None` if no kept triangle uses it.
    pub joined: Vec<Option<u32>>,
    /// Triangles of joined vertices, without those that have no area or that repeat another.
    pub triangles: Vec<[u32; 3]>,
}

impl Welded {
    /// Joins vertices that lie within about a hundred-thousandth of the mesh's size of each other.
    ///
    /// # Panics
    /// If a triangle's index is out of bounds.
    pub fn new(positions: &[Vec3], triangles: &[[u32; 3]]) -> Self {
        let bounds = Bounds::of(triangles.as_flattened().iter().map(|&index| positions[index as usize]));
        let tolerance = (bounds.size().max_element() * 1e-5).max(f32::MIN_POSITIVE);
        let first = first_within(positions, bounds.min, tolerance);
        let mut seen = std::collections::HashSet::new();
        let mut joined = vec![None; positions.len()];
        let (mut sources, mut kept) = (Vec::new(), Vec::new());
        for triangle in triangles {
            let mut corners = triangle.map(|index| first[index as usize]);
            let [a, b, c] = corners.map(|index| positions[index as usize]);
            let mut key = corners;
            key.sort_unstable();
            if (b - a).cross(c - a).length() > tolerance * tolerance && seen.insert(key) {
                for corner in &mut corners {
                    *corner = *joined[*corner as usize].get_or_insert_with(|| {
                        sources.push(*corner);
                        sources.len() as u32 - 1
                    });
                }
                kept.push(corners);
            }
        }
        Self { sources, joined: first.iter().map(|&index| joined[index as usize]).collect(), triangles: kept }
    }
}

/// For each point, the first one within `tolerance` of it.
fn first_within(points: &[Vec3], origin: Vec3, tolerance: f32) -> Vec<u32> {
    let mut cells: HashMap<IVec3, Vec<u32>> = HashMap::new();
    let cell = |point: Vec3| ((point - origin) / (16.0 * tolerance)).round().clamp(Vec3::splat(-1e9), Vec3::splat(1e9));
    (0..)
        .zip(points)
        .map(|(index, &point)| {
            let low = cell(point - tolerance);
            let span = (cell(point + tolerance) - low).as_uvec3().min(glam::UVec3::ONE) + 1;
            let near = crate::grid::cells(span).filter_map(|step| cells.get(&(low.as_ivec3() + step.as_ivec3())));
            let found = near.flatten().copied().find(|&other| points[other as usize].distance(point) <= tolerance);
            found.unwrap_or_else(|| {
                if point.is_finite() {
                    cells.entry(cell(point).as_ivec3()).or_default().push(index);
                }
                index
            })
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn seams_join_and_orphans_and_repeats_drop_out() {
        let near = Vec3::splat(1e-6);
        let positions = [Vec3::ZERO, Vec3::X, Vec3::Y, Vec3::Z, Vec3::X + near, Vec3::ONE, Vec3::Y - near];
        let welded = Welded::new(&positions, &[[0, 1, 2], [4, 5, 6], [2, 1, 0], [1, 4, 0]]);
        assert_eq!(welded.triangles, [[0, 1, 2], [1, 3, 2]]);
        assert_eq!(welded.sources, [0, 1, 2, 5]);
        assert_eq!(welded.joined, [Some(0), Some(1), Some(2), None, Some(1), Some(3), Some(2)]);
    }
}
