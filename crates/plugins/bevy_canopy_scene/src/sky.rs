//! The sun and the sky.

mod cube;
mod day;

use std::path::Path;

use bevy::{
    camera::Exposure,
    light::{Skybox, SunDisk},
    prelude::*,
};

/// What surrounds a scene, and lights it.
#[derive(Reflect, Clone, Debug, PartialEq)]
#[reflect(Default)]
pub struct Sky {
    /// Where its light comes from.
    pub kind: SkyKind,
    /// Multiplies its light.
    #[reflect(@0.0..=100.0)]
    pub brightness: f32,
    /// Turns an image about the vertical, in degrees.
    #[reflect(@-360.0..=360.0)]
    pub rotation: f32,
    /// Dust and damp in the day sky: 1 is a clear day, and 10 a milky one.
    #[reflect(@0.0..=20.0)]
    pub haze: f32,
    /// The share of the day sky that clouds cover.
    #[reflect(@0.0..=1.0)]
    pub clouds: f32,
}

impl Default for Sky {
    fn default() -> Self {
        Self { kind: SkyKind::Automatic, brightness: 1.0, rotation: 0.0, haze: 1.5, clouds: 0.0 }
    }
}

/// Where a [`Sky`]'s light comes from.
#[derive(Reflect, Clone, Debug, Default, PartialEq, Eq)]
#[reflect(Default)]
pub enum SkyKind {
    /// None if the scene holds a lamp or a glowing surface, and otherwise the day sky.
    #[default]
    Automatic,
    /// Black.
    None,
    /// The Earth's sky, from noon to dusk as the sun says. It brings a sun if the scene has none.
    Day,
    /// An equirectangular `.hdr` image, whose middle lies along -z.
    File(String),
}

/// The sun. It reddens and fades as it sinks.
#[derive(Reflect, Clone, Copy, Debug, PartialEq)]
#[reflect(Default)]
pub struct Sun {
    /// Height above the horizon, in degrees. Dusk lasts until about -6.
    #[reflect(@-12.0..=90.0)]
    pub elevation: f32,
    /// Its bearing, in degrees: 0 lies along -z, and 90 along +x.
    #[reflect(@-360.0..=360.0)]
    pub azimuth: f32,
    /// Its light when it stands overhead, in lux. The default suits the camera's default exposure.
    #[reflect(@0.0..=200_000.0)]
    pub illuminance: f32,
    /// Tints its light, but not the sky's.
    pub colour: Color,
    /// The width of its disc, in degrees. The real one's is 0.53, and a wider one softens shadows.
    #[reflect(@0.0..=45.0)]
    pub size: f32,
}

impl Default for Sun {
    fn default() -> Self {
        Self { elevation: 42.0, azimuth: 215.0, illuminance: 4000.0, colour: Color::WHITE, size: 2.0 }
    }
}

impl Sun {
    /// The direction towards it.
    pub fn direction(&self) -> Vec3 {
        Quat::from_euler(EulerRot::YXZ, -self.azimuth.to_radians(), self.elevation.to_radians(), 0.0) * Vec3::NEG_Z
    }

    /// Its light, after it has crossed air with this much haze.
    pub(crate) fn light(&self, haze: f32) -> impl Bundle {
        let colour = day::sunlight(self.direction().y, haze) * self.colour.to_linear().to_vec3();
        let light = DirectionalLight {
            color: LinearRgba::from_vec3(colour).into(),
            illuminance: self.illuminance,
            shadow_maps_enabled: true,
            ..default()
        };
        let disc = SunDisk { angular_size: self.size.to_radians(), intensity: 1.0 };
        (Name::new("sun"), light, disc, Transform::default().looking_to(-self.direction(), Vec3::Y))
    }
}

/// A sky as cube images.
pub(crate) struct Dome {
    /// The sky with its mips, and the light that it gives a matte surface.
    images: [Image; 2],
    /// The luminance of a texel of 1, in cd/m².
    unit: f32,
}

impl Dome {
    pub fn day(sky: &Sky, sun: &Sun) -> Self {
        let day = day::Day::new(sun.direction(), sky.haze, sky.clouds);
        let size = if sky.clouds > 0.0 { 256 } else { 64 };
        cube::dome(size, 1, sun.illuminance, |direction| day.radiance(direction))
    }

    /// A value of 1 in the file comes out as 1 at the camera's default exposure.
    pub fn panorama(path: &Path) -> Result<Self, String> {
        let read = || image::ImageReader::open(path)?.with_guessed_format()?.decode();
        let panorama = read().map_err(|cause| format!("{}: {cause}", path.display()))?.into_rgb32f();
        let size = (panorama.width() / 4).clamp(16, 1024).next_power_of_two();
        Ok(cube::dome(size, 2, Exposure::default().exposure().recip(), |direction| cube::look_up(&panorama, direction)))
    }

    /// The sky as a backdrop, and as a light.
    pub fn install(self, sky: &Sky, images: &mut Assets<Image>) -> (Skybox, EnvironmentMapLight) {
        let [specular_map, diffuse_map] = self.images.map(|image| images.add(image));
        let turned = if matches!(sky.kind, SkyKind::File(_)) { sky.rotation } else { 0.0 };
        let (brightness, rotation) = (self.unit * sky.brightness, Quat::from_rotation_y(turned.to_radians()));
        let skybox = Skybox { image: Some(specular_map.clone()), brightness, rotation };
        (skybox, EnvironmentMapLight { diffuse_map, specular_map, intensity: brightness, rotation, ..default() })
    }
}
