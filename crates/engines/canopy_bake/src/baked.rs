//! A finished bake, and its light under any colours.

use canopy_image::Rgb;
use canopy_trace::Layer;
use glam::{UVec2, Vec3};
use serde::{Deserialize, Serialize};

use crate::{
    Layered, Mark, Unwrap, cube,
    layered::{layer_count, layer_number},
    probe,
};

/// A group of surfaces whose colour can change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Axis {
    /// Its name.
    pub name: String,
    /// The share of light that it reflected in the bake.
    pub albedo: [f32; 3],
    /// Of the light on it that has met an axis before, the share that each layer brought.
    pub incident: Vec<[f32; 3]>,
}

/// The reflection probe's place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Room {
    /// Where it stands.
    pub centre: [f32; 3],
    /// Half the side of the cube in which it applies, in metres.
    pub reach: f32,
    /// From the centre to the walls that reflections are drawn on. `None` in the open.
    pub walls: Option<[f32; 3]>,
}

/// The irradiance volume's box.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Volume {
    /// Its lowest corner.
    pub min: [f32; 3],
    /// Its highest corner.
    pub max: [f32; 3],
    /// Points along each axis.
    pub size: [u32; 3],
}

impl Volume {
    pub(crate) fn image_size(&self) -> UVec2 {
        let [x, y, z] = self.size;
        UVec2::new(x, y.saturating_mul(z).saturating_add(1).saturating_mul(6))
    }
}

/// All of a bake that is not an image or a mesh.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    /// Texels a metre.
    pub density: f32,
    /// Paths for each texel.
    pub samples: u32,
    /// The reflection probe.
    pub room: Room,
    /// The irradiance volume.
    pub volume: Volume,
    /// The groups whose colour can change.
    pub axes: Vec<Axis>,
    /// The meshes and the lights that it was made from.
    pub marks: Vec<Mark>,
}

/// A bake. All its light is linear, in cd/m²: a surface shows it times its own colour.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Baked {
    /// What it was made from, and where its parts go.
    pub manifest: Manifest,
    /// The meshes that needed lightmap coordinates.
    pub unwraps: Vec<Unwrap>,
    /// The atlas of the light that comes straight from suns and lamps.
    pub direct: Rgb,
    /// The atlas of all other light.
    pub indirect: Layered,
    /// The probe's mips, one after another.
    pub probe: Layered,
    /// The volume's points.
    pub volume: Layered,
}

/// A bake's images under one choice of colours, as RGB9E5 texels.
#[derive(Clone, Debug, PartialEq)]
pub struct Light {
    /// The atlas.
    pub lightmap: Vec<u32>,
    /// The probe, mip by mip.
    pub probe: Vec<u32>,
    /// The volume, as Bevy's 3D texture.
    pub volume: Vec<u32>,
    /// The light beyond the volume, as such a texture with one point.
    pub distance: Vec<u32>,
}

impl Baked {
    /// The width of the probe's faces, in texels.
    pub const PROBE_SIDE: u32 = probe::SIDE;

    /// What each layer is multiplied by, when the axes reflect these shares of light.
    ///
    /// A single bounce scales exactly with its axis's colour. Later ones also scale with the light
    /// that reaches that axis, which is solved for as in radiosity, with one patch to an axis.
    fn gains(&self, albedos: &[Vec3]) -> Vec<Vec3> {
        let axes = &self.manifest.axes;
        let mut gains = vec![Vec3::ONE; layer_count(axes.len() as u8)];
        for _ in 0..12 {
            let before = gains.clone();
            for ((number, axis), albedo) in (0..).zip(axes).zip(albedos) {
                let tint = albedo / Vec3::from(axis.albedo).max(Vec3::splat(1e-3));
                let change: Vec3 =
                    axis.incident.iter().zip(&before).map(|(&share, gain)| Vec3::from(share) * (gain - 1.0)).sum();
                gains[layer_number(Layer::Once(number))] = tint;
                gains[layer_number(Layer::Again(number))] = tint * (1.0 + change);
            }
        }
        gains
    }

    /// Its light when the axes have these albedos. `ambient` is light that a renderer adds to the
    /// volume's by itself, and without `direct`, suns and lamps are left to that renderer too.
    pub fn light(&self, albedos: &[Vec3], direct: bool, ambient: Vec3) -> Light {
        let gains = self.gains(albedos);
        let (mut probe, mut volume) =
            (self.probe.mix(&gains, None, Vec3::ZERO), self.volume.mix(&gains, None, -ambient));
        probe.truncate(cube::sides(probe::SIDE).map(|side| 6 * (side * side) as usize).sum());
        let width = self.volume.light.size.x as usize;
        let distance = volume.split_off(volume.len() - 6 * width).into_iter().step_by(width).collect();
        Light {
            lightmap: self.indirect.mix(&gains, direct.then_some(&self.direct), Vec3::ZERO),
            probe,
            volume,
            distance,
        }
    }
}
