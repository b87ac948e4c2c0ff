//! Reading a [`Mesh`] without panicking.

mod uncompress;

use bevy::{
    mesh::{MeshAccessError, MeshVertexAttribute, PrimitiveTopology},
    prelude::*,
};
pub use uncompress::uncompressed;

/// Why a mesh's triangles cannot be read.
#[derive(thiserror::Error, Clone, Debug, PartialEq)]
pub enum MeshError {
    /// The renderer took its data.
    #[error("the mesh's data is only on the GPU; add `RenderAssetUsages::MAIN_WORLD` to its `asset_usage`")]
    Extracted,
    /// It has no positions of three floats.
    #[error("the mesh has no positions")]
    NoPositions,
    /// It is made of points or lines.
    #[error("the mesh is a {0:?}, but must be made of triangles")]
    NotTriangles(PrimitiveTopology),
    /// An index names a vertex that does not exist.
    #[error("the mesh uses vertex {index}, but has only {vertices}")]
    IndexOutOfBounds {
        /// The index.
        index: usize,
        /// The number of vertices.
        vertices: usize,
    },
}

impl From<MeshAccessError> for MeshError {
    fn from(error: MeshAccessError) -> Self {
        match error {
            MeshAccessError::ExtractedToRenderWorld => Self::Extracted,
            MeshAccessError::NotFound => Self::NoPositions,
        }
    }
}

/// The vertex positions of an [`uncompressed`] mesh.
pub fn positions(mesh: &Mesh) -> Result<&[[f32; 3]], MeshError> {
    mesh.try_attribute(Mesh::ATTRIBUTE_POSITION)?.as_float3().ok_or(MeshError::NoPositions)
}

/// An attribute's values, or none if the mesh lacks it or stores it at another size than `T`'s.
pub fn attribute<T: bytemuck::Pod>(mesh: &Mesh, attribute: MeshVertexAttribute) -> &[T] {
    let values =
        mesh.try_attribute(attribute).ok().filter(|values| values.get_bytes().len() == values.len() * size_of::<T>());
    values.and_then(|values| bytemuck::try_cast_slice(values.get_bytes()).ok()).unwrap_or_default()
}

/// A mesh's triangles, from a list or a strip, with or without indices. Every index is in bounds.
pub fn triangles(mesh: &Mesh) -> Result<Vec<[u32; 3]>, MeshError> {
    let vertices = positions(mesh)?.len();
    let (indices, restart): (Vec<u32>, u32) = match mesh.try_indices_option()? {
        Some(bevy::mesh::Indices::U16(indices)) => (indices.iter().map(|&i| i.into()).collect(), u16::MAX.into()),
        Some(bevy::mesh::Indices::U32(indices)) => (indices.clone(), u32::MAX),
        None => ((0..vertices as u32).collect(), u32::MAX),
    };
    let triangles: Vec<[u32; 3]> = match mesh.primitive_topology() {
        PrimitiveTopology::TriangleList => indices.as_chunks().0.to_vec(),
        PrimitiveTopology::TriangleStrip => indices
            .split(|&index| index == restart)
            .flat_map(|strip| strip.windows(3).enumerate())
            .map(|(place, t)| if place % 2 == 0 { [t[0], t[1], t[2]] } else { [t[1], t[0], t[2]] })
            .collect(),
        other => return Err(MeshError::NotTriangles(other)),
    };
    match triangles.as_flattened().iter().find(|&&index| index as usize >= vertices) {
        Some(&index) => Err(MeshError::IndexOutOfBounds { index: index as usize, vertices }),
        None => Ok(triangles),
    }
}
