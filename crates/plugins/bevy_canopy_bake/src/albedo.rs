//! The share of light that a material reflects in its own colour, over its whole surface.

use bevy::{ecs::system::SystemParam, platform::collections::HashMap, prelude::*};
use bevy_canopy_bridge::{Readable, colours};

/// Texels that stand for a texture.
const TAPS: usize = 251;

#[derive(SystemParam)]
pub struct Albedos<'w, 's> {
    pub materials: Res<'w, Assets<StandardMaterial>>,
    pub images: Readable<'w, Image>,
    means: Local<'s, HashMap<AssetId<Image>, Vec3>>,
}

impl Albedos<'_, '_> {
    /// The mean of a texture, or white for one that is absent or cannot be read.
    fn mean(&mut self, texture: Option<&Handle<Image>>) -> Vec3 {
        let Some((id, image)) = texture.and_then(|handle| Some((handle.id(), self.images.get(handle.id())?))) else {
            return Vec3::ONE;
        };
        if self.means.len() >= 4096 {
            self.means.retain(|&id, _| self.images.get(id).is_some());
        }
        *self.means.entry(id).or_insert_with(|| mean(image).unwrap_or(Vec3::ONE))
    }

    /// That of a material, if its base colour were this one.
    pub fn with_colour(
        &mut self,
        id: AssetId<StandardMaterial>,
        colour: impl FnOnce(Vec3, Vec3) -> Vec3,
    ) -> Option<Vec3> {
        let material = self.materials.get(id)?;
        let (own, texture) = (material.base_color.to_linear().to_vec3(), material.base_color_texture.clone());
        // A clear coat reflects this much over all angles, and passes on the rest.
        let (under_coat, pattern) = (1.0 - 0.085 * material.clearcoat, self.mean(texture.as_ref()));
        Some((pattern * colour(own, pattern) * under_coat).clamp(Vec3::ZERO, Vec3::ONE))
    }

    pub fn of(&mut self, id: AssetId<StandardMaterial>) -> Option<Vec3> {
        self.with_colour(id, |own, _| own)
    }
}

fn mean(image: &Image) -> Option<Vec3> {
    let format = image.texture_descriptor.format;
    let (texel, data) =
        (format.block_copy_size(None).filter(|_| !image.is_compressed())? as usize, image.data.as_deref()?);
    let count = image.size().as_usizevec2().element_product();
    let place = |tap: usize| {
        (tap * image.height() as usize / TAPS * image.width() as usize
            + tap * 97 % TAPS * image.width() as usize / TAPS)
            .min(count)
    };
    let bytes: Vec<u8> =
        (0..TAPS).filter_map(|tap| data.get(place(tap) * texel..)?.get(..texel)).flatten().copied().collect();
    let texels = colours(format, Some(&bytes).filter(|bytes| !bytes.is_empty())?)?;
    Some(texels.iter().sum::<Vec4>().truncate() / texels.len() as f32).filter(|mean| mean.is_finite())
}
