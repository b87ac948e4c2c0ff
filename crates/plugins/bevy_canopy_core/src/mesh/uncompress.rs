//! Undoing [`Mesh::compress_mesh`], whose attributes only Bevy's shaders can read.

use std::borrow::Cow;

use bevy::{
    mesh::{MeshVertexAttribute, VertexAttributeValues, octahedral_decode_signed, octahedral_decode_tangent},
    prelude::*,
};

/// The attributes that the suite reads, each in its format of 32-bit floats.
const PLAIN: [MeshVertexAttribute; 7] = [
    Mesh::ATTRIBUTE_POSITION,
    Mesh::ATTRIBUTE_NORMAL,
    Mesh::ATTRIBUTE_TANGENT,
    Mesh::ATTRIBUTE_UV_0,
    Mesh::ATTRIBUTE_UV_1,
    Mesh::ATTRIBUTE_COLOR,
    Mesh::ATTRIBUTE_JOINT_WEIGHT,
];

/// The mesh itself, or if it is compressed or quantised, a copy in 32-bit floats.
pub fn uncompressed(mesh: &Mesh) -> Cow<'_, Mesh> {
    let attributes = || mesh.try_attributes().into_iter().flatten();
    if !attributes().any(|(attribute, _)| plain_form(attribute).is_some()) {
        return Cow::Borrowed(mesh);
    }
    // A clone would keep the flags that tell the shaders to decode it.
    let mut copy = Mesh::new(mesh.primitive_topology(), mesh.asset_usage);
    for (attribute, values) in attributes() {
        let decoded = plain_form(attribute).and_then(|plain| Some((plain, decode(mesh, plain, values)?)));
        let (attribute, values) = decoded.unwrap_or_else(|| (*attribute, values.clone()));
        copy.insert_attribute(attribute, values);
    }
    if let Ok(indices) = mesh.try_indices() {
        copy.insert_indices(indices.clone());
    }
    if let Ok(targets) = mesh.try_morph_targets() {
        copy.set_morph_targets(targets.clone());
    }
    Cow::Owned(copy)
}

/// `None` if the attribute is plain already, or is not one that the suite reads.
fn plain_form(attribute: &MeshVertexAttribute) -> Option<MeshVertexAttribute> {
    PLAIN.into_iter().find(|plain| plain.id == attribute.id && plain.format != attribute.format)
}

fn decode(mesh: &Mesh, plain: MeshVertexAttribute, values: &VertexAttributeValues) -> Option<VertexAttributeValues> {
    let floats = floats(values)?;
    let pairs = floats.as_chunks().0.iter().copied().map(Vec2::from);
    let fours = floats.as_chunks().0.iter().copied().map(Vec4::from);
    let uv_channel = [Mesh::ATTRIBUTE_UV_0, Mesh::ATTRIBUTE_UV_1].iter().position(|uv| *uv == plain);
    Some(match (floats.len() / values.len().max(1), uv_channel) {
        (4, _) if plain == Mesh::ATTRIBUTE_POSITION => {
            let (centre, half) = mesh.final_aabb.map(|aabb| (aabb.center(), aabb.half_size()))?;
            fours.map(|point| Vec3::from(centre + half * Vec3A::from_vec4(point))).collect::<Vec<_>>().into()
        }
        (2, _) if plain == Mesh::ATTRIBUTE_NORMAL => pairs.map(octahedral_decode_signed).collect::<Vec<_>>().into(),
        (2, _) if plain == Mesh::ATTRIBUTE_TANGENT => {
            pairs.map(octahedral_decode_tangent).map(|(tangent, sign)| tangent.extend(sign)).collect::<Vec<_>>().into()
        }
        (2, Some(channel)) => {
            let (min, max) = mesh.final_uv_ranges[channel].map_or((Vec2::ZERO, Vec2::ONE), |span| (span.min, span.max));
            pairs.map(|uv| min + (max - min) * uv).collect::<Vec<_>>().into()
        }
        (4, None) if plain != Mesh::ATTRIBUTE_NORMAL => fours.collect::<Vec<_>>().into(),
        _ => return None,
    })
}

/// Every component in turn, as a GPU reads it.
fn floats(values: &VertexAttributeValues) -> Option<Vec<f32>> {
    use VertexAttributeValues::*;

    fn normalised<T: bytemuck::Pod + Into<f32>>(bytes: &[u8], most: T) -> Vec<f32> {
        bytemuck::cast_slice::<u8, T>(bytes).iter().map(|&value| (value.into() / most.into()).max(-1.0)).collect()
    }
    Some(match values {
        Unorm8x2(_) | Unorm8x4(_) => normalised(values.get_bytes(), u8::MAX),
        Snorm8x2(_) | Snorm8x4(_) => normalised(values.get_bytes(), i8::MAX),
        Unorm16x2(_) | Unorm16x4(_) => normalised(values.get_bytes(), u16::MAX),
        Snorm16x2(_) | Snorm16x4(_) => normalised(values.get_bytes(), i16::MAX),
        Float16x2(halves) => halves.as_flattened().iter().map(|half| half.to_f32()).collect(),
        Float16x4(halves) => halves.as_flattened().iter().map(|half| half.to_f32()).collect(),
        _ => return None,
    })
}
