//! What one camera sees besides meshes: its own view, the lights, the sky and the gas.

use std::{
    f32::consts::PI,
    sync::{Arc, LazyLock},
};

use bevy::{
    camera::{Exposure, visibility::RenderLayers},
    ecs::{query::QueryData, system::SystemParam},
    light::{RectLight, Skybox, SunDisk},
    math::Affine3A,
    prelude::*,
};
use bevy_canopy_core::{Medium, Problems, Untraced, VolumeStyle};
use canopy_trace::{
    Aperture, Backdrop, Cone, Coverage, Description, Instance, Lamp, Material, Mesh, Sides, Sky, Sun, Vertices, Volume,
};

use crate::{Readable, Textures};

/// A [`RectLight`]: a unit square that shines along its −z.
#[derive(Clone, Copy, PartialEq)]
pub struct Panel {
    /// Its place and size.
    pub transform: Affine3A,
    /// In cd/m².
    pub radiance: Vec3,
}

impl Panel {
    /// As in the rasteriser, the camera does not see the light itself, and it blocks nothing.
    pub fn instance(&self) -> Instance {
        let Self { transform, radiance } = *self;
        static SQUARE: LazyLock<Arc<Mesh>> = LazyLock::new(|| {
            let positions =
                [(-0.5, -0.5), (-0.5, 0.5), (0.5, 0.5), (0.5, -0.5)].map(|(x, y)| Vec3::new(x, y, 0.0)).to_vec();
            Arc::new(Mesh::new(Vertices { positions, ..default() }, [[0, 1, 2], [0, 2, 3]].into()))
        });
        let material = Material {
            base: Vec4::W,
            emission: radiance,
            emission_exposure: 1.0,
            coverage: Coverage::Add,
            ..default()
        };
        Instance { sides: Sides::Front, visible: false, ..Instance::new(SQUARE.clone(), Arc::new(material), transform) }
    }
}

/// A scene without its meshes.
#[derive(Clone, Default)]
pub struct Surroundings {
    /// The lights, the sky and the gas.
    pub description: Description,
    /// The rectangular lights.
    pub panels: Vec<Panel>,
    /// The layers that show.
    pub layers: RenderLayers,
}

impl PartialEq for Surroundings {
    fn eq(&self, other: &Self) -> bool {
        let (a, b) = (&self.description, &other.description);
        (&a.lamps, &a.suns, &a.sky, a.ambient, &a.backdrop, &a.volumes, a.exposure, &self.panels, &self.layers)
            == (&b.lamps, &b.suns, &b.sky, b.ambient, &b.backdrop, &b.volumes, b.exposure, &other.panels, &other.layers)
    }
}

/// A camera, with all that says what it sees.
#[derive(QueryData)]
pub struct Viewer {
    /// The camera.
    pub camera: &'static Camera,
    /// Its place.
    pub transform: &'static GlobalTransform,
    projection: &'static Projection,
    exposure: Option<&'static Exposure>,
    /// The layers that it shows.
    pub layers: Option<&'static RenderLayers>,
    ambient: Option<&'static AmbientLight>,
    skybox: Option<&'static Skybox>,
    environment: Option<&'static EnvironmentMapLight>,
    generated: Option<&'static GeneratedEnvironmentMapLight>,
    focus: Option<&'static bevy::post_process::dof::DepthOfField>,
}

impl ViewerItem<'_, '_> {
    /// The tracer's camera for a picture of this size. `None` if it has no finite view.
    pub fn view(&self, size: UVec2) -> Option<canopy_trace::Camera> {
        let mut projection = self.projection.clone();
        let height = self.camera.logical_viewport_size().map_or(size.y as f32, |logical| logical.y);
        projection.update(height * size.x as f32 / size.y as f32, height);
        let clip = match &self.camera.sub_camera_view {
            Some(part) => projection.get_clip_from_view_for_sub(part),
            None => projection.get_clip_from_view(),
        };
        let (parallel, scale) = (clip.w_axis.w != 0.0, Vec2::new(clip.x_axis.x, clip.y_axis.y));
        let middle = if parallel { -clip.w_axis.xy() } else { clip.z_axis.xy() };
        let parallel_from = parallel.then(|| (clip.w_axis.z - 1.0) / clip.z_axis.z);
        let projection =
            canopy_trace::Projection { min: (middle - 1.0) / scale, max: (middle + 1.0) / scale, parallel_from };
        let aperture = self.focus.filter(|_| !parallel).map(|focus| {
            let focal_length = 0.5 * focus.sensor_height * scale.y;
            Aperture { radius: 0.5 * focal_length / focus.aperture_f_stops, focus: focus.focal_distance }
        });
        let mut transform = self.transform.affine();
        if !parallel {
            transform.matrix3 *= transform.matrix3.z_axis.length_recip();
        }
        let sound = transform.inverse().is_finite()
            && (projection.min + projection.max + parallel_from.unwrap_or(0.0)).is_finite();
        sound.then(|| canopy_trace::Camera {
            transform,
            projection,
            aperture: aperture.filter(|lens| lens.radius.is_finite() && lens.focus > 0.0),
        })
    }
}

#[derive(QueryData)]
struct Placed {
    entity: Entity,
    transform: &'static GlobalTransform,
    visible: Option<&'static InheritedVisibility>,
    layers: Option<&'static RenderLayers>,
}

/// The lights and the gas of a world.
#[derive(SystemParam)]
pub struct Lighting<'w, 's> {
    suns: Query<'w, 's, (Placed, &'static DirectionalLight, Option<&'static SunDisk>), Without<Untraced>>,
    points: Query<'w, 's, (Placed, &'static PointLight), Without<Untraced>>,
    spots: Query<'w, 's, (Placed, &'static SpotLight), Without<Untraced>>,
    panels: Query<'w, 's, (Placed, &'static RectLight), Without<Untraced>>,
    media: Query<'w, 's, (Placed, &'static Medium, &'static VolumeStyle), Without<Untraced>>,
    ambient: Option<Res<'w, GlobalAmbientLight>>,
    clear: Option<Res<'w, ClearColor>>,
}

fn rgb(colour: Color) -> Vec3 {
    colour.to_linear().to_vec3()
}

impl Lighting<'_, '_> {
    /// What a camera sees of the lights that are `wanted`.
    pub fn around(
        &self,
        entity: Entity,
        viewer: &ViewerItem,
        wanted: impl Fn(Entity) -> bool,
        textures: &mut Textures,
        images: &Readable<Image>,
        problems: &mut Problems,
    ) -> Surroundings {
        let layers = viewer.layers.cloned().unwrap_or_default();
        let shows = |placed: &PlacedItem| {
            let visible = placed.visible.is_none_or(|visible| visible.get());
            visible && placed.layers.unwrap_or_default().intersects(&layers) && wanted(placed.entity)
        };
        let mut sky = |image: &Handle<Image>, brightness: f32, rotation: Quat| {
            let cube = textures
                .cube(image.id(), images)?
                .map_err(|cause| problems.warn(entity, format!("its sky is left out: {cause}")));
            Some(Sky { cube: cube.ok()?, brightness, rotation })
        };
        let skybox = viewer.skybox.and_then(|skybox| sky(skybox.image.as_ref()?, skybox.brightness, skybox.rotation));
        let light = match (viewer.generated, viewer.environment) {
            (Some(map), _) => sky(&map.environment_map, map.intensity, map.rotation),
            (None, Some(map)) => sky(&map.specular_map, map.intensity, map.rotation),
            (None, None) => None,
        };
        let clear = match viewer.camera.clear_color {
            ClearColorConfig::Custom(colour) => colour,
            ClearColorConfig::Default => self.clear.as_ref().map_or(Color::BLACK, |clear| clear.0),
            ClearColorConfig::None => Color::BLACK,
        };
        let global = self.ambient.as_ref().map_or(Vec3::ZERO, |light| rgb(light.color) * light.brightness);
        let description = Description {
            instances: Vec::new(),
            lamps: self.lamps(shows),
            suns: (self.suns.iter().filter(|(placed, ..)| shows(placed)))
                .map(|(placed, light, disc)| Sun {
                    direction: placed.transform.affine().matrix3.z_axis.into(),
                    illuminance: rgb(light.color) * light.illuminance,
                    angular_size: disc.unwrap_or(&SunDisk::EARTH).angular_size,
                })
                .collect(),
            sky: light.or(skybox.clone()),
            ambient: viewer.ambient.map_or(global, |light| rgb(light.color) * light.brightness),
            backdrop: skybox.map_or(Backdrop::Colour(rgb(clear)), Backdrop::Sky),
            volumes: (self.media.iter().filter(|(placed, ..)| shows(placed)))
                .map(|(_, medium, style)| Volume {
                    gas: Arc::clone(medium),
                    steps: style.steps.clamp(8, 64),
                    anisotropy: if style.anisotropy.is_finite() { style.anisotropy } else { 0.0 },
                    voxels: style.voxels.map(|cells| cells.clamp(8, 40)),
                })
                .collect(),
            exposure: viewer.exposure.copied().unwrap_or_default().exposure(),
        };
        let panels = self.panels.iter().filter(|(placed, _)| shows(placed)).map(|(placed, light)| {
            let Transform { rotation, translation, scale } = placed.transform.compute_transform();
            let size = Vec2::new(light.width, light.height) * scale.xy().abs();
            Panel {
                transform: Affine3A::from_scale_rotation_translation(size.extend(1.0), rotation, translation),
                radiance: rgb(light.color) * light.intensity / (size.x * size.y * PI),
            }
        });
        let panels = panels.filter(|panel| panel.radiance.is_finite()).collect();
        Surroundings { description, panels, layers }
    }

    fn lamps(&self, shows: impl Fn(&PlacedItem) -> bool) -> Vec<Lamp> {
        let lamp = |placed: &PlacedItem, colour: Color, lumens: f32, range: f32, radius: f32| Lamp {
            position: placed.transform.translation(),
            intensity: rgb(colour) * lumens / (4.0 * PI),
            range,
            // The glTF loader gives a spot light its range for a radius.
            radius: if radius < range { radius } else { 0.0 },
            cone: None,
        };
        let points = self.points.iter().filter(|(placed, _)| shows(placed));
        let points =
            points.map(|(placed, light)| lamp(&placed, light.color, light.intensity, light.range, light.radius));
        let spots = self.spots.iter().filter(|(placed, _)| shows(placed)).map(|(placed, light)| {
            let direction = placed.transform.affine().transform_vector3(Vec3::NEG_Z).normalize_or_zero();
            let cone = Some(Cone { direction, inner: light.inner_angle, outer: light.outer_angle });
            Lamp { cone, ..lamp(&placed, light.color, light.intensity, light.range, light.radius) }
        });
        points.chain(spots).collect()
    }
}
