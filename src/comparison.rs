//! One scene under plain real-time light, under baked light and path-traced, with the error of the first two.

use std::sync::Arc;

use bevy::{
    camera::{RenderTarget, visibility::RenderLayers},
    prelude::*,
    render::{
        render_resource::TextureFormat,
        view::screenshot::{Screenshot, ScreenshotCaptured},
    },
};
use canopy_image::{Rgb, compare::Difference, file::Encoding};

use crate::{
    bake::{Bake, BakeStatus, OnAxis},
    scene::{SceneCamera, SceneSettings},
    shared::CanopySystems,
    trace::{Picture, TracedImage},
};

/// Frames for the rasteriser to catch up with a change. Its light clusters alone take several.
const SETTLING: u32 = 12;

/// Runs the [`Comparison`] that the app holds. It needs a renderer, and [`CanopyPlugins`](crate::CanopyPlugins).
pub struct ComparisonPlugin;

impl Plugin for ComparisonPlugin {
    fn build(&self, app: &mut App) {
        let systems = (follow_settings, separate, measure).chain().run_if(resource_exists::<Comparison>);
        app.add_systems(PostUpdate, systems.before(CanopySystems::Prepare));
    }
}

/// The FLIP error of a part of the picture, against the path-traced one.
#[derive(Clone, Debug, PartialEq)]
pub struct Errors {
    /// An axis of the scene's options, or `None` for the whole frame.
    pub axis: Option<String>,
    /// Its share of the frame.
    pub share: f64,
    /// Under plain real-time light.
    pub plain: f64,
    /// Under baked light.
    pub baked: f64,
}

/// Three copies of a scene, each drawn into an image. Arrays hold the plain, the baked and the traced one.
#[derive(Resource)]
pub struct Comparison {
    /// The scene. An edit reaches all three copies.
    pub settings: SceneSettings,
    /// The pictures.
    pub images: [Handle<Image>; 3],
    /// The entities that hold the copies.
    pub scenes: [Entity; 3],
    /// Empty until the light is baked, and the traced picture has converged.
    pub errors: Vec<Errors>,
    /// The latest screenshots of the first two.
    pub shots: [Option<Image>; 2],
    shown: Option<SceneSettings>,
    /// Frames since anything changed.
    still: u32,
}

impl Comparison {
    /// Spawns the copies, and bakes one unless the scene names a bake.
    pub fn new(world: &mut World, settings: SceneSettings, size: UVec2) -> Self {
        let images = [(); 3]
            .map(|()| world.add_asset(Image::new_target_texture(size.x, size.y, TextureFormat::Rgba8UnormSrgb, None)));
        // Where Bevy clusters lights on the CPU, its probes reach only the cameras of layer 0.
        let scenes = [1, 0, 2].map(|layer| world.spawn(RenderLayers::layer(layer)).id());
        if settings.baked.is_none() {
            world.entity_mut(scenes[1]).insert(settings.bake.clone());
        }
        Self { settings, images, scenes, errors: Vec::new(), shots: [None, None], shown: None, still: 0 }
    }
}

fn follow_settings(mut comparison: ResMut<Comparison>, mut commands: Commands) {
    if comparison.shown.as_ref() == Some(&comparison.settings) {
        return;
    }
    (comparison.shown, comparison.still) = (Some(comparison.settings.clone()), 0);
    for (way, &scene) in comparison.scenes.iter().enumerate() {
        let mut settings = comparison.settings.clone();
        settings.trace.enabled = way == 2;
        if way != 1 {
            settings.baked = None;
            settings.objects.values_mut().for_each(|object| object.surface.two_layers = false);
        }
        commands.entity(scene).try_insert(settings);
    }
}

fn separate(
    comparison: Res<Comparison>,
    (children, layers): (Query<&Children>, Query<&RenderLayers>),
    cameras: Query<(), Added<SceneCamera>>,
    mut commands: Commands,
) {
    for (&scene, image) in comparison.scenes.iter().zip(&comparison.images) {
        let Ok(own) = layers.get(scene) else { continue };
        for part in children.iter_descendants(scene).filter(|&part| !layers.contains(part)) {
            commands.entity(part).try_insert(own.clone());
            if cameras.contains(part) {
                commands.entity(part).try_insert(RenderTarget::Image(image.clone().into()));
            }
        }
    }
}

fn measure(
    mut comparison: ResMut<Comparison>,
    (traced, bakes): (Query<(&ChildOf, &TracedImage)>, Query<(Ref<BakeStatus>, Has<Bake>)>),
    members: Query<(Entity, &OnAxis)>,
    mut commands: Commands,
) {
    let Comparison { images, scenes, errors, shots, still, .. } = &mut *comparison;
    let picture =
        traced.iter().find(|(parent, _)| parent.parent() == scenes[2]).and_then(|(_, traced)| traced.picture.clone());
    let lit = bakes
        .get(scenes[1])
        .is_ok_and(|(status, baking)| !baking && !status.is_changed() && *status != BakeStatus::Waiting);
    let Some(picture) = picture.filter(|picture| picture.converged && lit) else {
        (*still, *errors) = (0, Vec::new());
        return;
    };
    *still = still.saturating_add(1);
    match (*still, &*shots) {
        (..SETTLING, _) => (*shots, *errors) = ([None, None], Vec::new()),
        (SETTLING, _) => (0..2).for_each(|way| {
            let keep = move |shot: On<ScreenshotCaptured>, mut comparison: ResMut<Comparison>| {
                comparison.shots[way] = Some(shot.image.clone())
            };
            commands.spawn(Screenshot::image(images[way].clone())).observe(keep);
        }),
        (_, [Some(plain), Some(baked)]) if errors.is_empty() => {
            *errors = score(&picture, [plain, baked], members.iter().collect())
        }
        _ => {}
    }
}

fn score(picture: &Arc<Picture>, shots: [&Image; 2], mut members: Vec<(Entity, &OnAxis)>) -> Vec<Errors> {
    let (size, objects) = (picture.frame.size, &picture.frame.object);
    if shots.iter().any(|shot| shot.size() != size) {
        return Vec::new();
    }
    let index = |at: UVec2| (at.y * size.x + at.x) as usize;
    let read = |rgba: &[u8]| {
        Rgb::from_fn(size, |at| Vec3::from([0, 1, 2].map(|part| f32::from(rgba[4 * index(at) + part]))) / 255.0)
    };
    let reference = read(&picture.rgba);
    let differences = shots
        .map(|shot| Difference::new(&reference, &read(shot.data.as_deref().unwrap_or(&picture.rgba)), Encoding::Srgb));
    let errors = |axis: Option<&str>, mask: Rgb| {
        let [plain, baked] = differences.each_ref().map(|difference| Some(difference.score(Some(&mask))?.flip));
        let share = f64::from(mask.planes[0].iter().sum::<f32>()) / objects.len() as f64;
        Some(Errors { axis: axis.map(String::from), share, plain: plain?, baked: baked? })
    };
    members.sort_by_key(|(_, axis)| &axis.name);
    let masked = members.chunk_by(|a, b| a.1.name == b.1.name).filter_map(|parts| {
        let holds = |at: UVec2| parts.iter().any(|(part, _)| part.index_u32() == objects[index(at)]);
        errors(Some(&parts[0].1.name), Rgb::from_fn(size, |at| Vec3::splat(holds(at).into())))
    });
    errors(None, Rgb::from_fn(size, |_| Vec3::ONE)).into_iter().chain(masked).collect()
}
