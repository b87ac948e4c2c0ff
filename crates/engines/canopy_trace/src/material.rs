//! What surfaces are made of.

use std::sync::Arc;

use canopy_math::{dispatch, outline, wide::*};
use glam::{Affine2, Vec3, Vec4};

use crate::{
    bsdf::SMOOTH_ROUGHNESS,
    mesh::{Focus, Spots},
    texture::Texture,
};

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
/// - index of refraction (0 if thin), absorption, a mapped normal in mesh space (0 if none), and
///   the chance that the surface is there.
pub(crate) type Look = [[f32; 8]; 3];

impl Maps {
    fn all(&self) -> [&Option<Map>; 8] {
        let Self {
            base, emission, metallic_roughness, normal, coat, coat_roughness, transmission, translucency, ..
        } = self;
        [base, emission, metallic_roughness, normal, coat, coat_roughness, transmission, translucency]
    }
}

impl Material {
    /// Whether any texture is set.
    pub(crate) fn is_mapped(&self) -> bool {
        self.maps.all().iter().any(|map| map.is_some())
    }

    /// Whether a texture sets its base colour and nothing else, through the first coordinates.
    pub(crate) fn is_tinted(&self) -> bool {
        let [base, others @ ..] = self.maps.all();
        let lit = !self.unlit && !matches!(self.coverage, Coverage::Add | Coverage::Multiply);
        lit && base.as_ref().is_some_and(|map| !map.second_uvs) && others.iter().all(|map| map.is_none())
    }

    /// Whether any texture uses the second set of texture coordinates.
    pub fn needs_second_uvs(&self) -> bool {
        self.maps.all().into_iter().flatten().any(|map| map.second_uvs)
    }

    /// Whether light can pass straight through, so that shadows take its tint.
    pub(crate) fn is_see_through(&self) -> bool {
        let pane = self.transmission > 0.0 && self.solid.is_none() && !self.unlit;
        let may_be_smooth = self.roughness < SMOOTH_ROUGHNESS || self.maps.metallic_roughness.is_some();
        matches!(self.coverage, Coverage::Add | Coverage::Multiply) || (pane && may_be_smooth)
    }

    /// A map's values at these coordinates.
    #[inline(always)]
    pub(crate) fn texels<S: Simd>(&self, map: &Map, [u, v]: [Fw<S>; 2], focus: Focus<S>) -> [Fw<S>; 4] {
        let [a, b, c, d, e, f] = self.uv_transform.to_cols_array();
        let width = if map.second_uvs { 0.0 } else { focus.width * (a.abs() + c.abs()).min(b.abs() + d.abs()) };
        map.texture
            .mip(width.max(focus.share))
            .sample([u.mul_add(a, v.mul_add(c, e)), u.mul_add(b, v.mul_add(d, f))], focus.dither)
    }

    /// The base colour of a material that [`is_tinted`](Self::is_tinted). It costs far less than a whole look.
    #[inline(always)]
    pub(crate) fn tint<S: Simd>(&self, uv: [Fw<S>; 2], focus: Focus<S>) -> Vw<S> {
        let Some(map) = &self.maps.base else { return Vw::zero(uv[0].simd) };
        let ([r, g, b, _], base) = (self.texels(map, uv, focus), self.base);
        Vw::new(saturate(r * base.x), saturate(g * base.y), saturate(b * base.z))
    }

    /// Its look without textures or vertex colours.
    pub(crate) fn plain_look(&self, exposure: f32) -> Look {
        dispatch!(simd => first_lane(self.look(simd, exposure, None)))
    }

    /// Its [`Look`] at points of a mesh.
    #[inline(never)]
    pub(crate) fn look<S: Simd>(&self, simd: S, exposure: f32, spots: Option<&Spots<S>>) -> [[Fw<S>; 8]; 3] {
        outline!(simd => {
            let (maps, zero, one) = (&self.maps, splat(simd, 0.0), splat(simd, 1.0));
            let mut texels = [[one; 4]; 8];
            let (mut colour, mut normal) = ([one; 4], Vw::zero(simd));
            if let Some(spots) = spots {
                for (texels, map) in texels.iter_mut().zip(maps.all()) {
                    if let Some(map) = map {
                        *texels = self.texels(map, spots.uv(map.second_uvs), spots.focus);
                    }
                }
                colour = spots.of(&spots.mesh.colours).unwrap_or(colour);
                if maps.normal.is_some() {
                    normal = self.mapped_normal(spots, texels[3]);
                }
            }
            let [tint, glow, both, _, coat, coat_roughness, transmission, translucency] = texels;
            let base = (Vw::new(tint[0], tint[1], tint[2]) * Vw::new(colour[0], colour[1], colour[2]) * self.base.truncate()).max(Vw::zero(simd));
            let (alpha, scale) = (saturate(tint[3] * colour[3] * self.base.w), 1.0 + (exposure - 1.0) * self.emission_exposure);
            let emission = Vw::new(glow[0], glow[1], glow[2]) * (self.emission * scale * f32::from(!self.unlit));
            let mut second = [zero; 8];
            let film = [zero, zero, zero, zero, zero, zero, one, zero];
            let (base, metallic, emission, presence) = match self.coverage {
                Coverage::Add | Coverage::Multiply => {
                    second = film;
                    let adds = self.coverage == Coverage::Add;
                    let (tint, glow) = if adds { (Vw::uniform(one), (base + emission) * alpha) } else { (Vw::uniform(one).lerp(base, alpha), Vw::zero(simd)) };
                    (tint, zero, glow, one)
                }
                coverage => {
                    let presence = match coverage {
                        Coverage::Mask(cutoff) => masked(alpha.simd_ge(cutoff), one),
                        Coverage::Blend => alpha,
                        _ => one,
                    };
                    if self.unlit {
                        (Vw::zero(simd), zero, base, presence)
                    } else {
                        let f0 = Vw::splat(simd, self.reflectivity);
                        second = [
                            both[1] * self.roughness, f0.x, f0.y, f0.z, coat[0] * self.coat, coat_roughness[1] * self.coat_roughness,
                            transmission[0] * self.transmission, translucency[3] * self.translucency,
                        ];
                        for value in &mut second {
                            *value = saturate(*value);
                        }
                        (base, saturate(both[2] * self.metallic), emission, presence)
                    }
                }
            };
            let layered = masked((metallic + second[1] + second[2] + second[3] + second[4] + second[6] + second[7]).simd_gt(0.0), one);
            let solid = self.solid.filter(|_| !matches!(self.coverage, Coverage::Add | Coverage::Multiply));
            let index = masked(second[6].simd_gt(0.0), splat(simd, solid.map_or(0.0, |index| index.max(1.001))));
            let (base, loss) = (base.min(Vw::uniform(one)), Vw::splat(simd, self.absorption));
            [
                [base.x, base.y, base.z, metallic, emission.x, emission.y, emission.z, layered],
                second,
                [index, loss.x, loss.y, loss.z, normal.x, normal.y, normal.z, presence],
            ]
        })
    }

    /// The normal in mesh space, or zero for a mesh with no tangents.
    #[inline(always)]
    fn mapped_normal<S: Simd>(&self, spots: &Spots<S>, [red, green, blue, _]: [Fw<S>; 4]) -> Vw<S> {
        let Some([tx, ty, tz, handedness]) = spots.of(&spots.mesh.tangents) else { return Vw::zero(red.simd) };
        let (x, y) =
            (red.mul_sub(2.0, 1.0), green.mul_sub(2.0, 1.0) * if self.maps.flip_normal_y { -1.0 } else { 1.0 });
        // A map of two channels has no blue, and no normal points straight into the surface.
        let z = blue.simd_eq(0.0).select(saturate(1.0 - x * x - y * y).sqrt(), blue.mul_sub(2.0, 1.0));
        let (normal, tangent) = (spots.vector(3), Vw::new(tx, ty, tz));
        tangent.mul_add(x, normal.cross(tangent).mul_add(handedness * y, normal * z)).normalize()
    }
}

#[inline(always)]
pub(crate) fn first_lane<S: Simd>(looks: [[Fw<S>; 8]; 3]) -> Look {
    looks.map(|row| row.map(|values| values[0]))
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
