//! The fixed part of a cloth: its particles, and the constraints among them.

mod elements;
mod links;

use std::sync::Arc;

use canopy_math::{bounds::Bounds, sheet::Welded, wide::LANES};
use glam::{Vec2, Vec3};
pub(crate) use links::Links;

use crate::constraint::Constraints;

/// The most triangles in one cloth.
pub const MAX_TRIANGLES: usize = 200_000;
const MAX_TRIANGLES_AT_A_VERTEX: usize = 1024;
/// The most particles that one thread takes. Less work would not repay meeting at every substep.
const PATCH: usize = 4200;

/// Why a mesh cannot be cloth.
#[derive(thiserror::Error, Clone, Copy, Debug, PartialEq)]
pub enum PatternError {
    /// It has more than [`MAX_TRIANGLES`].
    #[error("the mesh has {0} triangles, but cloth can have at most {MAX_TRIANGLES}")]
    TooLarge(usize),
    /// A triangle uses this vertex, which is missing or not finite.
    #[error("vertex {0} of the mesh has no finite position")]
    BadVertex(u32),
    /// It is too small or too large for single precision.
    #[error("the mesh is {0} m across, but cloth must be between 0.001 and 10000 m")]
    BadSize(f32),
    /// It is empty, or all of its triangles are lines or points.
    #[error("the mesh has no triangle with any area")]
    NoArea,
    /// Too many triangles meet at this vertex.
    #[error("more than {MAX_TRIANGLES_AT_A_VERTEX} triangles of the mesh meet at vertex {0}")]
    Crowded(u32),
}

/// A mesh, prepared as cloth. Vertices that lie together become one particle.
///
/// Particles are ordered so that each run of sixteen lies close together, and so does each patch: a
/// longer run, which one thread solves. Patches depend on the mesh alone, never on the thread count.
#[derive(Debug)]
pub struct Pattern {
    /// For each particle, the first vertex of the mesh that lies there.
    pub vertices: Vec<u32>,
    /// For each vertex of the mesh, its particle. `None` if it belongs to no triangle with any area.
    pub particles: Vec<Option<u32>>,
    /// Three particles each.
    pub triangles: Arc<[[u32; 3]]>,
    pub(crate) rest: Vec<Vec3>,
    /// The area that each particle stands for.
    pub(crate) areas: Vec<f32>,
    /// The length of a typical edge.
    pub(crate) spacing: f32,
    /// The diagonal of the box around the rest shape.
    pub(crate) diameter: f32,
    pub(crate) links: Links,
    /// Four particles around each one, whose diagonals span its tangent plane.
    pub(crate) diamonds: Vec<[u32; 4]>,
    pub(crate) patch_size: usize,
    pub(crate) patches: Vec<Constraints>,
    /// The constraints that cross from one patch to another.
    pub(crate) seams: Constraints,
}

impl Pattern {
    /// Prepares a mesh at rest, in metres. The threads follow `uvs`, which may be empty.
    pub fn new(positions: &[Vec3], uvs: &[Vec2], triangles: &[[u32; 3]]) -> Result<Self, PatternError> {
        let diameter = check(positions, triangles)?;
        let welded = Welded::new(positions, triangles);
        if welded.triangles.is_empty() {
            return Err(PatternError::NoArea);
        }
        let count = welded.sources.len();
        let patch_size = count.div_ceil(count.div_ceil(PATCH).next_power_of_two()).next_multiple_of(LANES);
        let mut order: Vec<u32> = (0..count as u32).collect();
        cluster(&mut order, &|joined| positions[welded.sources[joined as usize] as usize], patch_size);
        let mut place = vec![0; count];
        (0..).zip(&order).for_each(|(particle, &joined)| place[joined as usize] = particle);

        let vertices: Vec<u32> = order.iter().map(|&joined| welded.sources[joined as usize]).collect();
        let particles: Vec<_> = welded.joined.iter().map(|joined| joined.map(|index| place[index as usize])).collect();
        let rest: Vec<Vec3> = vertices.iter().map(|&vertex| positions[vertex as usize]).collect();
        let warps = elements::warps(positions, uvs, triangles, &particles);
        let mut triangles: Vec<_> = welded.triangles.iter().map(|t| t.map(|joined| place[joined as usize])).collect();
        triangles.sort_by_key(|&triangle| elements::key(triangle));

        let (mut areas, mut valences) = (vec![0.0; count], vec![0; count]);
        for triangle in &triangles {
            let [a, b, c] = triangle.map(|particle| rest[particle as usize]);
            for particle in triangle.map(|particle| particle as usize) {
                areas[particle] += (b - a).cross(c - a).length() / 6.0;
                valences[particle] += 1;
            }
        }
        if let Some(particle) = valences.iter().position(|&valence| valence > MAX_TRIANGLES_AT_A_VERTEX) {
            return Err(PatternError::Crowded(vertices[particle]));
        }
        let spacing = (2.0 * areas.iter().sum::<f32>() / triangles.len() as f32).sqrt();
        let elements = elements::Elements::new(&rest, &triangles, &warps);
        let links = Links::new(count, &elements.links);
        let diamonds = links.diamonds(&rest, &triangles);
        let (patches, seams) = elements.into_patches(count, patch_size);
        let triangles = triangles.into();
        Ok(Self {
            vertices,
            particles,
            triangles,
            rest,
            areas,
            spacing,
            diameter,
            links,
            diamonds,
            patch_size,
            patches,
            seams,
        })
    }

    /// Picks each particle's value from those of the mesh's vertices.
    pub fn select<T: Copy>(&self, values: &[T]) -> Vec<T> {
        self.vertices.iter().map(|&vertex| values[vertex as usize]).collect()
    }
}

/// Returns the mesh's diameter.
fn check(positions: &[Vec3], triangles: &[[u32; 3]]) -> Result<f32, PatternError> {
    let used = triangles.as_flattened();
    if triangles.len() > MAX_TRIANGLES {
        return Err(PatternError::TooLarge(triangles.len()));
    } else if let Some(&bad) = used.iter().find(|&&i| !positions.get(i as usize).is_some_and(|p| p.is_finite())) {
        return Err(PatternError::BadVertex(bad));
    }
    let diameter = Bounds::of(used.iter().map(|&vertex| positions[vertex as usize])).size().length();
    match diameter {
        _ if used.is_empty() || diameter == 0.0 => Err(PatternError::NoArea),
        0.001..=10_000.0 => Ok(diameter),
        _ => Err(PatternError::BadSize(diameter)),
    }
}

/// Splits at the median of the longest axis, first into patches and then into runs of sixteen.
fn cluster(order: &mut [u32], position: &impl Fn(u32) -> Vec3, patch_size: usize) {
    if order.len() > LANES {
        let unit = if order.len() > patch_size { patch_size } else { LANES };
        let half = order.len().div_ceil(unit) / 2 * unit;
        let size = Bounds::of(order.iter().map(|&index| position(index))).size();
        let axis = size.max_position();
        order.select_nth_unstable_by(half, |&a, &b| position(a)[axis].total_cmp(&position(b)[axis]).then(a.cmp(&b)));
        let (low, high) = order.split_at_mut(half);
        cluster(low, position, patch_size);
        cluster(high, position, patch_size);
    }
}
