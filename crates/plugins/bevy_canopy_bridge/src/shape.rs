//! Meshes, with their skins and morph targets.

use std::sync::{Arc, OnceLock};

use bevy::{
    math::Affine3A,
    mesh::{MeshVertexAttribute, VertexAttributeValues, morph::MorphAttributes},
    prelude::*,
};
use bevy_canopy_core::{attribute, triangles, uncompressed};
use canopy_math::skin::blend;
use canopy_trace::{MAX_TRIANGLES, Vertices};

/// One version of a mesh asset.
pub struct Shape {
    /// In no pose.
    pub vertices: Vertices,
    /// Shared with the asset's last version if they are the same, which lets a tree be refitted.
    pub triangles: Arc<[[u32; 3]]>,
    joints: Vec<[u16; 4]>,
    weights: Vec<Vec4>,
    /// By target, then by vertex.
    targets: Vec<MorphAttributes>,
    /// The mesh in no pose, once a worker has built it.
    pub built: OnceLock<Arc<canopy_trace::Mesh>>,
}

/// The state of a skin and of morph targets.
#[derive(PartialEq)]
pub struct Pose {
    joints: Vec<Affine3A>,
    weights: Vec<f32>,
}

impl Pose {
    /// The pose, and the transform that goes with it. Joints replace an entity's own transform.
    pub fn new(
        joints: Option<Vec<Affine3A>>,
        weights: &[f32],
        mut transform: Affine3A,
    ) -> (Option<Arc<Self>>, Affine3A) {
        let mut joints = joints.unwrap_or_default();
        if let Some(origin) = joints.first().map(|joint| joint.translation) {
            // Vertices near their own origin stay precise, however far the figure walks.
            joints.iter_mut().for_each(|joint| joint.translation -= origin);
            transform = Affine3A::from_translation(origin.into());
        }
        let posed = !joints.is_empty() || weights.iter().any(|&weight| weight != 0.0);
        (posed.then(|| Arc::new(Self { joints, weights: weights.to_vec() })), transform)
    }
}

impl Shape {
    /// Reads a mesh, of which `last` is the version before. An error says why it cannot be traced.
    pub fn new(mesh: &Mesh, last: Option<&Arc<Self>>) -> Result<Self, String> {
        let mesh = &*uncompressed(mesh);
        let triangles = triangles(mesh).map_err(|error| error.to_string())?;
        if triangles.len() > MAX_TRIANGLES {
            return Err(format!("the mesh has {} triangles, and the limit is {MAX_TRIANGLES}", triangles.len()));
        }
        let vertices = Vertices {
            positions: attribute(mesh, Mesh::ATTRIBUTE_POSITION).to_vec(),
            normals: attribute(mesh, Mesh::ATTRIBUTE_NORMAL).to_vec(),
            uvs: [Mesh::ATTRIBUTE_UV_0, Mesh::ATTRIBUTE_UV_1]
                .map(|id: MeshVertexAttribute| attribute(mesh, id).to_vec()),
            tangents: vectors(mesh, Mesh::ATTRIBUTE_TANGENT),
            colours: vectors(mesh, Mesh::ATTRIBUTE_COLOR),
        };
        let joints = match mesh.try_attribute(Mesh::ATTRIBUTE_JOINT_INDEX) {
            Ok(VertexAttributeValues::Uint16x4(joints)) => joints.clone(),
            _ => Vec::new(),
        };
        let same =
            last.map(|last| last.triangles.clone()).filter(|known| known.as_flattened() == triangles.as_flattened());
        Ok(Self {
            vertices,
            triangles: same.unwrap_or_else(|| triangles.into()),
            joints,
            weights: vectors(mesh, Mesh::ATTRIBUTE_JOINT_WEIGHT),
            targets: mesh.try_morph_targets().cloned().unwrap_or_default(),
            built: OnceLock::new(),
        })
    }

    /// Whether its vertices name joints.
    pub fn is_skinned(&self) -> bool {
        !self.joints.is_empty() && !self.weights.is_empty()
    }

    /// Its vertices, morphed and then skinned.
    pub fn posed(&self, pose: Option<&Pose>) -> Vertices {
        let mut vertices = self.vertices.clone();
        let (Some(pose), Vertices { positions, normals, tangents, .. }) = (pose, &mut vertices) else {
            return vertices;
        };
        for (target, &weight) in
            self.targets.chunks(positions.len().max(1)).zip(&pose.weights).filter(|(_, weight)| **weight != 0.0)
        {
            positions.iter_mut().zip(target).for_each(|(position, change)| *position += change.position * weight);
            normals.iter_mut().zip(target).for_each(|(normal, change)| *normal += change.normal * weight);
            tangents
                .iter_mut()
                .zip(target)
                .for_each(|(tangent, change)| *tangent += change.tangent.extend(0.0) * weight);
        }
        let skin = self.joints.iter().zip(&self.weights).take(if pose.joints.is_empty() { 0 } else { positions.len() });
        for (vertex, (&joints, weights)) in skin.enumerate() {
            let map = blend(&pose.joints, joints, weights.to_array());
            positions[vertex] = map.transform_point3(positions[vertex]);
            if let Some(normal) = normals.get_mut(vertex) {
                let [x, y, z] = [map.matrix3.x_axis, map.matrix3.y_axis, map.matrix3.z_axis];
                *normal = (y.cross(z) * normal.x + z.cross(x) * normal.y + x.cross(y) * normal.z).into();
            }
            if let Some(tangent) = tangents.get_mut(vertex) {
                *tangent = map.transform_vector3(tangent.truncate()).normalize_or_zero().extend(tangent.w);
            }
        }
        vertices
    }
}

/// An attribute of four floats, which a mesh does not align as [`Vec4`] needs.
fn vectors(mesh: &Mesh, id: MeshVertexAttribute) -> Vec<Vec4> {
    attribute::<[f32; 4]>(mesh, id).iter().copied().map(Vec4::from).collect()
}
