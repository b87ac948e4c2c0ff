//! The materials that a scene can describe.

use bevy::{
    asset::RenderAssetUsages,
    image::{ImageAddressMode, ImageSampler, ImageSamplerDescriptor},
    math::Affine2,
    prelude::*,
    render::render_resource::{Extent3d, TextureDimension, TextureFormat},
};
use rayon::prelude::*;

use canopy_math::noise::{fractal, hash, smoothstep};

/// What an object is made of. It becomes a [`StandardMaterial`].
#[derive(Reflect, Clone, Copy, Debug, PartialEq)]
#[reflect(Default)]
pub struct Surface {
    /// Its colour. An alpha under 1 makes it see-through.
    pub colour: Color,
    /// From 0, a mirror, to 1, matte.
    #[reflect(@0.0..=1.0)]
    pub roughness: f32,
    /// 1 for a metal, and 0 for anything else.
    #[reflect(@0.0..=1.0)]
    pub metallic: f32,
    /// The strength of a non-metal's highlight: 0.5 reflects 4% head on, and 0 nothing.
    #[reflect(@0.0..=1.0)]
    pub reflectance: f32,
    /// The strength of a glossy coat of lacquer.
    #[reflect(@0.0..=1.0)]
    pub clear_coat: f32,
    /// The share of light that is refracted through it, as by solid glass.
    #[reflect(@0.0..=1.0)]
    pub glass: f32,
    /// Makes its glass a thin wall, which tints light at each crossing and does not bend it.
    pub thin: bool,
    /// Draws its glass in the rasteriser as two layers, in place of Bevy's own transmission.
    pub two_layers: bool,
    /// The index of refraction: 1.33 for water, and 1.5 for glass.
    #[reflect(@1.0..=3.0)]
    pub refraction: f32,
    /// The share of light that diffuses through it, as through cloth or paper.
    #[reflect(@0.0..=1.0)]
    pub translucency: f32,
    /// The light that it gives, as a multiple of its colour. Exposure does not scale it.
    #[reflect(@0.0..=10_000.0)]
    pub glow: f32,
    /// Mixes a second colour into the first.
    pub pattern: Option<Pattern>,
}

impl Default for Surface {
    fn default() -> Self {
        Self {
            colour: Color::srgb_u8(204, 204, 204),
            roughness: 0.6,
            metallic: 0.0,
            reflectance: 0.5,
            clear_coat: 0.0,
            glass: 0.0,
            thin: false,
            two_layers: false,
            refraction: 1.5,
            translucency: 0.0,
            glow: 0.0,
            pattern: None,
        }
    }
}

/// A second colour on a [`Surface`].
#[derive(Reflect, Clone, Copy, Debug, PartialEq)]
#[reflect(Default)]
pub struct Pattern {
    /// Its design.
    pub kind: PatternKind,
    /// The second colour.
    pub colour: Color,
    /// Stripes, squares or tiles along each of the mesh's UV axes.
    #[reflect(@0.0..=10_000.0)]
    pub count: Vec2,
}

impl Default for Pattern {
    fn default() -> Self {
        Self { kind: PatternKind::Stripes, colour: Color::WHITE, count: Vec2::splat(8.0) }
    }
}

/// The design of a [`Pattern`].
#[derive(Reflect, Clone, Copy, Debug, Default, PartialEq, Eq)]
#[reflect(Default)]
pub enum PatternKind {
    /// Bands of each colour in turn. They cross the UV axis whose count is not 0.
    #[default]
    Stripes,
    /// A chessboard.
    Checks,
    /// Paving with dark joints, each tile its own mix of the two colours.
    Tiles,
    /// The same, with every other row set off by half a block.
    Blocks,
    /// Soft stains, as on old plaster.
    Mottle,
}

/// The cells along each edge of a pattern's image.
const CELLS: i32 = 8;

impl PatternKind {
    /// The second colour's share and a shade, at a point measured in cells.
    fn mix(self, point: Vec2) -> (f32, f32) {
        let stain = || fractal(point, 5, CELLS as u32);
        match self {
            Self::Stripes | Self::Checks => ((point.as_ivec2().element_sum() % 2) as f32, 1.0),
            Self::Mottle => (smoothstep(0.3, 0.7, stain()), 1.0),
            Self::Tiles | Self::Blocks => {
                let offset = if self == Self::Blocks { 0.5 * (point.y as i32 % 2) as f32 } else { 0.0 };
                let point = point + Vec2::X * offset;
                let joint = 1.0 - 2.0 * (point.fract() - 0.5).abs().max_element();
                let shade = (0.45 + 0.55 * smoothstep(0.01, 0.05, joint)) * (0.75 + 0.35 * stain()).min(1.0);
                (hash(point.as_ivec2() % CELLS), shade)
            }
        }
    }
}

impl Pattern {
    fn image(&self, first: Color) -> Image {
        const SIZE: usize = 512;
        let (first, second) = (first.to_srgba().to_vec3(), self.colour.to_srgba().to_vec3());
        let mut bytes = vec![255; 4 * SIZE * SIZE];
        bytes.par_chunks_mut(4 * SIZE).enumerate().for_each(|(y, row)| {
            for (x, texel) in row.chunks_mut(4).enumerate() {
                let point = (Vec2::new(x as f32, y as f32) + 0.5) * (CELLS as f32 / SIZE as f32);
                let (share, shade) = self.kind.mix(point);
                let colour = first.lerp(second, share) * (255.0 * shade) + 0.5;
                texel[..3].copy_from_slice(&[colour.x as u8, colour.y as u8, colour.z as u8]);
            }
        });
        let extent = Extent3d { width: SIZE as u32, height: SIZE as u32, depth_or_array_layers: 1 };
        let mut finer = image::RgbaImage::from_raw(extent.width, extent.height, bytes.clone()).unwrap_or_default();
        for level in 1..=SIZE.ilog2() {
            finer = image::imageops::thumbnail(&finer, extent.width >> level, extent.height >> level);
            bytes.extend(finer.as_raw());
        }
        let mut sampler = ImageSamplerDescriptor::linear();
        sampler.set_address_mode(ImageAddressMode::Repeat).set_anisotropic_filter(8);
        let mut image = Image::new_uninit(
            extent,
            TextureDimension::D2,
            TextureFormat::Rgba8UnormSrgb,
            RenderAssetUsages::default(),
        );
        (image.data, image.sampler) = (Some(bytes), ImageSampler::Descriptor(sampler));
        image.texture_descriptor.mip_level_count = SIZE.ilog2() + 1;
        image
    }
}

impl Surface {
    /// The materials that a file can start from, with `preset: "name"`.
    pub fn presets() -> [(&'static str, Self); 6] {
        let plain = |red, green, blue| Self { colour: Color::srgb_u8(red, green, blue), ..default() };
        [
            ("diffuse", Self { roughness: 1.0, reflectance: 0.0, ..plain(214, 208, 196) }),
            ("rough-metal", Self { roughness: 0.42, metallic: 1.0, ..plain(222, 224, 228) }),
            ("glass", Self { roughness: 0.0, glass: 1.0, ..plain(255, 255, 255) }),
            ("car-paint", Self { roughness: 0.45, metallic: 0.35, clear_coat: 1.0, ..plain(8, 104, 128) }),
            ("brass", Self { roughness: 0.22, metallic: 1.0, ..plain(240, 200, 120) }),
            ("cloth", Self { roughness: 1.0, reflectance: 0.0, translucency: 0.35, ..plain(236, 226, 206) }),
        ]
    }

    /// The image that its pattern needs.
    pub(crate) fn texture(&self) -> Option<Image> {
        self.pattern.map(|pattern| pattern.image(self.colour))
    }

    pub(crate) fn material(&self, texture: Option<Handle<Image>>, double_sided: bool) -> StandardMaterial {
        let (alpha, double_sided) = (self.colour.alpha(), double_sided || (self.thin && self.glass > 0.0));
        let repeats = self.pattern.map_or(Vec2::ONE, |pattern| pattern.count / CELLS as f32);
        // With a count of 0, the whole mesh reads the middle of the first cell.
        let start = Vec2::select(repeats.cmpeq(Vec2::ZERO), Vec2::splat(0.5 / CELLS as f32), Vec2::ZERO);
        StandardMaterial {
            base_color: if texture.is_some() { Color::WHITE.with_alpha(alpha) } else { self.colour },
            base_color_texture: texture,
            uv_transform: Affine2::from_scale_angle_translation(repeats, 0.0, start),
            emissive: (self.colour.to_linear() * self.glow).with_alpha(1.0),
            perceptual_roughness: self.roughness,
            metallic: self.metallic,
            reflectance: self.reflectance,
            clearcoat: self.clear_coat,
            clearcoat_perceptual_roughness: 0.04,
            specular_transmission: self.glass,
            thickness: if self.glass > 0.0 && !self.thin { 0.5 } else { 0.0 },
            ior: self.refraction,
            diffuse_transmission: self.translucency,
            alpha_mode: if alpha < 1.0 { AlphaMode::Blend } else { AlphaMode::Opaque },
            double_sided,
            cull_mode: StandardMaterial::default().cull_mode.filter(|_| !double_sided),
            ..default()
        }
    }
}
