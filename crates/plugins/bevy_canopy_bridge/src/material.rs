//! From [`StandardMaterial`] to the tracer's material.

use std::sync::{Arc, LazyLock};

use bevy::{math::Affine3A, mesh::UvChannel, prelude::*, render::render_resource::Face};
use canopy_trace::{Coverage, Map, Maps, Material, Sides};

use super::{Readable, Textures};

/// A [`StandardMaterial`], as the tracer takes it.
pub struct Converted {
    /// The material.
    pub material: Arc<Material>,
    /// The images that it uses, or waits for.
    pub images: Vec<AssetId<Image>>,
    /// What had to be left out.
    pub fault: Option<String>,
    culled: Option<Face>,
}

/// Stands in for a material of any other type.
pub static PLAIN: LazyLock<Converted> = LazyLock::new(|| Converted {
    material: Arc::new(Material { base: Vec4::new(0.6, 0.6, 0.6, 1.0), ..default() }),
    images: Vec::new(),
    fault: Some("it has no StandardMaterial, so it is traced in plain grey".into()),
    culled: None,
});

impl Converted {
    /// The sides that show, of a mesh with this transform.
    pub fn sides(&self, transform: Affine3A) -> Sides {
        // The rasteriser goes by the winding on screen, which a mirroring transform reverses.
        match self.culled.map(|face| (face == Face::Back) == (transform.matrix3.determinant() >= 0.0)) {
            None => Sides::Both,
            Some(true) => Sides::Front,
            Some(false) => Sides::Back,
        }
    }
}

/// Reads a material. A texture that has not loaded is left out.
pub fn convert(source: &StandardMaterial, textures: &mut Textures, all_images: &Readable<Image>) -> Converted {
    let (mut images, mut fault) = (Vec::new(), None);
    // Some maps exist only with one of Bevy's features, which is the game's choice. Reflection finds them.
    let mut map = |name: &str| {
        let id = source.get_field::<Option<Handle<Image>>>(&format!("{name}_texture"))?.as_ref()?.id();
        images.push(id);
        let texture = textures
            .flat(id, all_images)?
            .map_err(|cause| fault = Some(format!("its {name}_texture is left out: {cause}")))
            .ok()?;
        Some(Map { texture, second_uvs: source.get_field(&format!("{name}_channel")) == Some(&UvChannel::Uv1) })
    };
    let maps = Maps {
        base: map("base_color"),
        emission: map("emissive"),
        metallic_roughness: map("metallic_roughness"),
        normal: map("normal_map"),
        flip_normal_y: source.flip_normal_map_y,
        coat: map("clearcoat"),
        coat_roughness: map("clearcoat_roughness"),
        transmission: map("specular_transmission"),
        translucency: map("diffuse_transmission"),
    };
    let material = Material {
        base: source.base_color.to_linear().to_vec4(),
        metallic: source.metallic,
        roughness: source.perceptual_roughness,
        reflectivity: (source.specular_tint.to_linear().to_vec3() * source.reflectance).powf(2.0) * 0.16,
        emission: source.emissive.to_vec3().max(Vec3::ZERO),
        emission_exposure: source.emissive_exposure_weight,
        unlit: source.unlit,
        coat: source.clearcoat,
        coat_roughness: source.clearcoat_perceptual_roughness,
        transmission: source.specular_transmission,
        translucency: source.diffuse_transmission,
        solid: (source.thickness > 0.0).then_some(source.ior),
        absorption: source
            .attenuation_color
            .to_linear()
            .to_vec3()
            .map(|kept| -kept.clamp(1e-6, 1.0).ln() / source.attenuation_distance.max(1e-9)),
        coverage: match source.alpha_mode {
            AlphaMode::Opaque => Coverage::Opaque,
            AlphaMode::Mask(cutoff) => Coverage::Mask(cutoff),
            AlphaMode::Blend | AlphaMode::Premultiplied | AlphaMode::AlphaToCoverage => Coverage::Blend,
            AlphaMode::Add => Coverage::Add,
            AlphaMode::Multiply => Coverage::Multiply,
        },
        uv_transform: source.uv_transform,
        maps,
    };
    Converted { material: Arc::new(material), images, fault, culled: source.cull_mode.filter(|_| !source.double_sided) }
}
