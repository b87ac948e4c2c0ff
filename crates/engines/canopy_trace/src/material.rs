//! What surfaces are made of.

use std::sync::Arc;

use glam::{Affine2, Vec3, Vec4};

use crate::{bsdf::SMOOTH_ROUGHNESS, mesh::Spot, texture::Texture};

/// A metallic-roughness material, as in glTF and Bevy. Colours are linear.
#[derive(Clone, Debug)]
pub struct Material {
    /// Colour and alpha.
    pub base: Vec4,
    /// From 0 for a dielectric to 1 for a metal.
    pub metallic: f32,
    /// Perceptual roughness. Below 0.03 the surface is a perfect mirror.
    pub roughness: f32,
    /// A dielectric's reflectivity head-on. 0 is plain Lambert.
    pub reflectivity: Vec3,
    /// Radiance given off.
    pub emission: Vec3,
    /// How far exposure scales the emission, from 0 to 1.
    pub emission_exposure: f32,
    /// Shows the base colour as it is, and reflects nothing.
    pub unlit: bool,
    /// The strength of the clear coat, from 0 to 1.
    pub coat: f32,
    /// The clear coat's perceptual roughness.
    pub coat_roughness: f32,
    /// The share of the light below the surface that passes as through glass.
    pub transmission: f32,
    /// The share of the rest that leaves diffusely on the far side.
    pub translucency: f32,
    /// The index of refraction of a solid. `None` is a thin wall, which does not bend light.
    pub solid: Option<f32>,
    /// Light lost per metre inside a solid.
    pub absorption: Vec3,
    /// What alpha means.
    pub coverage: Coverage,
    /// Applies to the coordinates of every map.
    pub uv_transform: Affine2,
    /// Textures that multiply the values above.
    pub maps: Maps,
}

impl Default for Material {
    fn default() -> Self {
        Self {
            base: Vec4::ONE,
            metallic: 0.0,
            roughness: 0.5,
            reflectivity: Vec3::ZERO,
            emission: Vec3::ZERO,
            emission_exposure: 0.0,
            unlit: false,
            coat: 0.0,
            coat_roughness: 0.0,
            transmission: 0.0,
            translucency: 0.0,
            solid: None,
            absorption: Vec3::ZERO,
            coverage: Coverage::Opaque,
            uv_transform: Affine2::IDENTITY,
            maps: Maps::default(),
        }
    }
}

/// What a material's alpha means.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Coverage {
    /// Nothing.
    Opaque,
    /// The surface is there where alpha reaches this value.
    Mask(f32),
    /// It is the chance that the surface is there.
    Blend,
    /// The surface lets all light through, and adds its colour times alpha.
    Add,
    /// The surface tints the light that passes it, as far as alpha says.
    Multiply,
}

/// A texture on a material.
#[derive(Clone, Debug)]
pub struct Map {
    /// The image.
    pub texture: Arc<Texture>,
    /// Whether it uses the second set of texture coordinates.
    pub second_uvs: bool,
}

/// A material's textures, with their channels as in glTF.
#[derive(Clone, Debug, Default)]
pub struct Maps {
    /// Colour and alpha.
    pub base: Option<Map>,
    /// Emitted colour.
    pub emission: Option<Map>,
    /// Roughness in green, and metallic in blue.
    pub metallic_roughness: Option<Map>,
    /// The normal in tangent space.
    pub normal: Option<Map>,
    /// Whether that normal's green points the other way.
    pub flip_normal_y: bool,
    /// The coat's strength, in red.
    pub coat: Option<Map>,
    /// The coat's roughness, in green.
    pub coat_roughness: Option<Map>,
    /// Transmission, in red.
    pub transmission: Option<Map>,
    /// Translucency, in alpha.
    pub translucency: Option<Map>,
}

/// A material at one point, as rows for the wide kernels:
/// - base colour, metallic, emission, and 1 if the other rows matter;
/// - roughness, reflectivity, coat, coat roughness, transmission, translucency;
/// - index of refraction (0 if thin), absorption, and a mapped normal in mesh space (0 if none).
pub(crate) type Look = [[f32; 8]; 3];

/// Stands in for a texture look-up where a material is the same all over.
const PLAIN: fn(&Option<Map>) -> Vec4 = |_| Vec4::ONE;

impl Material {
    /// Whether any texture is set.
    pub(crate) fn is_mapped(&self) -> bool {
        let Maps {
            base, emission, metallic_roughness, normal, coat, coat_roughness, transmission, translucency, ..
        } = &self.maps;
        [base, emission, metallic_roughness, normal, coat, coat_roughness, transmission, translucency]
            .iter()
            .any(|map| map.is_some())
    }

    /// Whether light can pass straight through, so that shadows take its tint.
    pub(crate) fn is_see_through(&self) -> bool {
        let pane = self.transmission > 0.0 && self.solid.is_none() && !self.unlit;
        let may_be_smooth = self.roughness < SMOOTH_ROUGHNESS || self.maps.metallic_roughness.is_some();
        matches!(self.coverage, Coverage::Add | Coverage::Multiply) || (pane && may_be_smooth)
    }

    #[inline(always)]
    fn sample(&self, map: &Option<Map>, spot: &Spot) -> Vec4 {
        let sample = |map: &Map| map.texture.sample(self.uv_transform.transform_point2(spot.uv(map.second_uvs)));
        map.as_ref().map_or(Vec4::ONE, sample)
    }

    /// The chance that the surface is there.
    pub(crate) fn presence(&self, spot: &Spot) -> f32 {
        let alpha = || (self.base * spot.colour() * self.sample(&self.maps.base, spot)).w;
        match self.coverage {
            Coverage::Mask(cutoff) => f32::from(alpha() >= cutoff),
            Coverage::Blend => alpha().clamp(0.0, 1.0),
            Coverage::Opaque | Coverage::Add | Coverage::Multiply => 1.0,
        }
    }

    /// Its look without textures or vertex colours.
    pub(crate) fn plain_look(&self, exposure: f32) -> Look {
        self.look(exposure, Vec4::ONE, PLAIN)
    }

    /// Its look at a point of a mesh.
    pub(crate) fn look_at(&self, exposure: f32, spot: &Spot) -> Look {
        let mut look = self.look(exposure, spot.colour(), |map| self.sample(map, spot));
        if let Some(tangent) = self.maps.normal.as_ref().and_then(|_| spot.tangent()) {
            let texel = self.sample(&self.maps.normal, spot);
            let (x, y) = (texel.x * 2.0 - 1.0, texel.y * 2.0 - 1.0);
            // A map of two channels has no blue, and no normal points straight into the surface.
            let z = if texel.z == 0.0 { (1.0 - x * x - y * y).max(0.0).sqrt() } else { texel.z * 2.0 - 1.0 };
            let (normal, y) = (spot.normal(), if self.maps.flip_normal_y { -y } else { y });
            let mapped = tangent.truncate() * x + normal.cross(tangent.truncate()) * (tangent.w * y) + normal * z;
            mapped.normalize_or_zero().write_to_slice(&mut look[2][4..7]);
        }
        look
    }

    #[inline(always)]
    fn look(&self, exposure: f32, colour: Vec4, sample: impl Fn(&Option<Map>) -> Vec4) -> Look {
        let maps = &self.maps;
        let tinted = self.base * colour * sample(&maps.base);
        let (base, alpha) = (tinted.truncate().max(Vec3::ZERO), tinted.w.clamp(0.0, 1.0));
        let scale = 1.0 + (exposure - 1.0) * self.emission_exposure;
        let emission = self.emission * sample(&maps.emission).truncate() * scale;
        let first = |base: Vec3, metallic: f32, emission: Vec3, layered: bool| {
            let base = base.min(Vec3::ONE);
            [base.x, base.y, base.z, metallic, emission.x, emission.y, emission.z, f32::from(layered)]
        };
        let film = |tint: Vec3, glow: Vec3| [first(tint, 0.0, glow, true), [0., 0., 0., 0., 0., 0., 1., 0.], [0.0; 8]];
        match self.coverage {
            Coverage::Add => return film(Vec3::ONE, (base + if self.unlit { Vec3::ZERO } else { emission }) * alpha),
            Coverage::Multiply => return film(Vec3::ONE.lerp(base, alpha), Vec3::ZERO),
            _ if self.unlit => return [first(Vec3::ZERO, 0.0, base, false), [0.0; 8], [0.0; 8]],
            _ => {}
        }
        let both = sample(&maps.metallic_roughness);
        let [metallic, roughness, coat, coat_roughness, transmission, translucency] = [
            self.metallic * both.z,
            self.roughness * both.y,
            self.coat * sample(&maps.coat).x,
            self.coat_roughness * sample(&maps.coat_roughness).y,
            self.transmission * sample(&maps.transmission).x,
            self.translucency * sample(&maps.translucency).w,
        ]
        .map(|value| value.clamp(0.0, 1.0));
        let (f0, loss) = (self.reflectivity.clamp(Vec3::ZERO, Vec3::ONE), self.absorption);
        let layered = metallic + coat + transmission + translucency + f0.element_sum() > 0.0;
        let ior = self.solid.filter(|_| transmission > 0.0).map_or(0.0, |ior| ior.max(1.001));
        [
            first(base, metallic, emission, layered),
            [roughness, f0.x, f0.y, f0.z, coat, coat_roughness, transmission, translucency],
            [ior, loss.x, loss.y, loss.z, 0.0, 0.0, 0.0, 0.0],
        ]
    }
}

/// The share of light that passes straight through a thin, smooth surface, at this cosine to it.
pub(crate) fn passage(look: &Look, cosine: f32) -> Vec3 {
    let [roughness, r, g, b, coat, _, transmission, _] = look[1];
    if roughness >= SMOOTH_ROUGHNESS {
        return Vec3::ZERO;
    }
    let fresnel = |f0: f32| f0 + ((50.0 * f0).min(1.0) - f0) * (1.0 - cosine).powi(5);
    let share = transmission * (1.0 - look[0][3]) * (1.0 - fresnel(r.max(g).max(b))) * (1.0 - coat * fresnel(0.04));
    Vec3::from_slice(&look[0]) * share
}
