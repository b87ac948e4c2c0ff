//! Images, as textures and as skies.

use std::sync::Arc;

use bevy::{
    asset::RenderAssetUsages,
    image::{ImageAddressMode, ImageFilterMode, ImageSampler, ImageSamplerDescriptor},
    platform::collections::{HashMap, HashSet},
    prelude::*,
    render::render_resource::{
        Extent3d, TextureDataOrder, TextureDimension, TextureFormat, TextureUsages, TextureViewDescriptor,
        TextureViewDimension,
    },
};
use canopy_trace::{Cube, Texels, Texture, Wrap};
use half::f16;

use super::Readable;

/// The images that have been read. An `Err` is one that cannot be, with the reason.
///
/// The resource stays empty. Each reader starts from its [`emptied`](Self::emptied).
#[derive(Resource, Default)]
pub struct Textures {
    flat: HashMap<AssetId<Image>, Result<Arc<Texture>, String>>,
    cubes: HashMap<AssetId<Image>, Result<Arc<Cube>, String>>,
    /// What an image with no sampler of its own gets.
    pub(crate) default_sampler: Option<ImageSamplerDescriptor>,
}

impl Textures {
    /// The same settings, with no image read.
    pub fn emptied(&self) -> Self {
        Self { default_sampler: self.default_sampler.clone(), ..default() }
    }

    /// Drops what was read of these images.
    pub fn forget(&mut self, ids: &HashSet<AssetId<Image>>) {
        for id in ids {
            self.flat.remove(id);
            self.cubes.remove(id);
        }
    }

    /// `None` until the image has loaded.
    pub fn flat(&mut self, id: AssetId<Image>, images: &Readable<Image>) -> Option<Result<Arc<Texture>, String>> {
        let (image, default) =
            (images.get(id)?, self.default_sampler.clone().unwrap_or_else(ImageSamplerDescriptor::linear));
        Some(self.flat.entry(id).or_insert_with(|| texture(image, &default).map(Arc::new)).clone())
    }

    /// `None` until the image has loaded.
    pub fn cube(&mut self, id: AssetId<Image>, images: &Readable<Image>) -> Option<Result<Arc<Cube>, String>> {
        let image = images.get(id)?;
        Some(self.cubes.entry(id).or_insert_with(|| cube(image).map(Arc::new)).clone())
    }
}

/// The bytes of one layer's largest mip.
fn layer(image: &Image, index: usize) -> Result<&[u8], String> {
    let format = image.texture_descriptor.format;
    let texel = format.block_copy_size(None).filter(|_| !image.is_compressed()).ok_or_else(|| unreadable(format))?;
    let (data, length) =
        (image.data.as_deref().unwrap_or_default(), image.size().as_usizevec2().element_product() * texel as usize);
    let stride = match image.data_order {
        TextureDataOrder::LayerMajor => {
            data.len() / image.texture_descriptor.size.depth_or_array_layers.max(1) as usize
        }
        TextureDataOrder::MipMajor => length,
    };
    data.get(index * stride..index * stride + length)
        .filter(|bytes| !bytes.is_empty())
        .ok_or_else(|| "it has no data on the CPU".into())
}

fn unreadable(format: TextureFormat) -> String {
    format!("the tracer cannot read the format {format:?}")
}

/// The linear values of some texels.
pub fn colours(format: TextureFormat, bytes: &[u8]) -> Option<Vec<Vec4>> {
    match format {
        TextureFormat::Rgba16Float => {
            let texels = bytes.as_chunks::<2>().0.as_chunks::<4>().0;
            Some(
                texels
                    .iter()
                    .map(|texel| Vec4::from_array(texel.map(|half| f16::from_le_bytes(half).to_f32())))
                    .collect(),
            )
        }
        TextureFormat::Rgb9e5Ufloat => {
            let decode = |bits: u32| {
                ((UVec3::new(bits, bits >> 9, bits >> 18) & 511).as_vec3() * 2f32.powi((bits >> 27) as i32 - 24))
                    .extend(1.0)
            };
            Some(bytes.as_chunks::<4>().0.iter().map(|&bytes| decode(u32::from_le_bytes(bytes))).collect())
        }
        _ => {
            let width = (bytes.len() / format.block_copy_size(None)? as usize) as u32;
            let row = Image {
                data: Some(bytes.to_vec()),
                ..Image::new_uninit(
                    Extent3d { width, ..default() },
                    TextureDimension::D1,
                    format,
                    RenderAssetUsages::MAIN_WORLD,
                )
            };
            (0..width).map(|x| Some(row.get_color_at_1d(x).ok()?.to_linear().to_vec4())).collect()
        }
    }
}

fn texture(image: &Image, default: &ImageSamplerDescriptor) -> Result<Texture, String> {
    let (format, bytes) = (image.texture_descriptor.format, layer(image, 0)?);
    let texels = match format {
        TextureFormat::Rgba8UnormSrgb => Texels::Srgb(bytes.as_chunks().0.to_vec()),
        TextureFormat::Rgba8Unorm => Texels::Linear(bytes.as_chunks().0.to_vec()),
        _ => Texels::Float(colours(format, bytes).ok_or_else(|| unreadable(format))?),
    };
    let sampler = match &image.sampler {
        ImageSampler::Default => default,
        ImageSampler::Descriptor(own) => own,
    };
    let wrap = [sampler.address_mode_u, sampler.address_mode_v].map(|mode| match mode {
        ImageAddressMode::Repeat => Wrap::Repeat,
        ImageAddressMode::MirrorRepeat => Wrap::Mirror,
        ImageAddressMode::ClampToEdge | ImageAddressMode::ClampToBorder => Wrap::Clamp,
    });
    Ok(Texture::new(image.size(), texels, wrap, sampler.mag_filter == ImageFilterMode::Linear))
}

fn cube(image: &Image) -> Result<Cube, String> {
    let format = image.texture_descriptor.format;
    if image.width() != image.height() || image.texture_descriptor.size.depth_or_array_layers != 6 {
        return Err("it is not a cube map of six square layers".into());
    }
    let faces = (0..6).map(|face| colours(format, layer(image, face)?).ok_or_else(|| unreadable(format)));
    Ok(Cube::new(image.width(), faces.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().map(Vec4::truncate)))
}

/// A cube map from the bytes of its mips, one after another.
pub fn cube_image(side: u32, mips: u32, format: TextureFormat, bytes: Vec<u8>) -> Image {
    let extent = Extent3d { width: side, height: side, depth_or_array_layers: 6 };
    let mut image = Image::new_uninit(extent, TextureDimension::D2, format, RenderAssetUsages::default());
    (image.data, image.data_order, image.sampler) = (Some(bytes), TextureDataOrder::MipMajor, ImageSampler::linear());
    // Where it may, Bevy copies a new version into the old texture, and then only its first mip.
    (image.texture_descriptor.mip_level_count, image.texture_descriptor.usage) = (mips, TextureUsages::TEXTURE_BINDING);
    image.texture_view_descriptor =
        Some(TextureViewDescriptor { dimension: Some(TextureViewDimension::Cube), ..default() });
    image
}
