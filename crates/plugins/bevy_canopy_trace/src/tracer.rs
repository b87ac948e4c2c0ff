//! Each camera's side of the work on the main thread: what to trace next, and showing what is done.

use std::{
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use bevy::{
    asset::RenderAssetUsages,
    ecs::{entity::EntityHashSet, system::SystemParam},
    image::ImageSampler,
    prelude::*,
    render::render_resource::{Extent3d, TextureDimension, TextureFormat},
};
use bevy_canopy_bridge::{Lighting, Readable, Surroundings, Viewer};
use bevy_canopy_core::{CanopySystems, Clock, Film, PictureHeight, Problems, Stats, Workers};

use crate::{
    Converged, FrameTraced, PathTraced, Picture, Sizing, TraceMode, TraceSystems, TracedImage,
    darkroom::{Darkroom, Order, Work},
    finish::Finishing,
    mirror::Mirror,
};

/// An automatic camera converges once this many live frames, and this long, have passed with no change.
const STILL_FRAMES: u32 = 8;
const STILL_TIME: Duration = Duration::from_millis(300);
/// Materials that change again within this many frames are animated, and keep the history.
const ANIMATED_FRAMES: u32 = 8;
/// The samples of a first converging picture, so that it is not far noisier than the live one.
const FIRST_BATCH: u32 = 8;
/// Later batches are sized to take about this long, or as long as the game's frame, which they wait for anyway.
const BATCH_SECS: f64 = 0.25;

struct Done {
    darkroom: Darkroom,
    picture: Option<Picture>,
    stats: Stats,
}

/// What was last asked for.
#[derive(Clone, PartialEq)]
struct Request {
    settings: PathTraced,
    camera: canopy_trace::Camera,
    full_size: UVec2,
}

#[derive(Component, Default)]
pub struct Tracer {
    /// `None` while the workers have it.
    darkroom: Option<Darkroom>,
    done: Arc<Mutex<Option<Done>>>,
    cancel: Arc<AtomicBool>,
    /// A picture that no one else holds, whose memory the next one takes.
    spare: Option<Picture>,
    settings: Option<PathTraced>,
    last: Option<(Request, Surroundings, Work)>,
    /// Changes since the last order.
    changed: EntityHashSet,
    restyled: bool,
    retraced: bool,
    refinish: bool,
    frames_since_restyle: u32,
    still: Option<(Instant, u32)>,
    /// Those of the converging image, and the seconds that each takes.
    samples: u32,
    secs_per_sample: f64,
    frame_secs: f64,
}

pub fn plugin(app: &mut App) {
    app.add_systems(PostUpdate, collect.before(CanopySystems::Prepare))
        .add_systems(Last, (adopt, launch, collect).chain().in_set(TraceSystems::Launch))
        .add_observer(release);
}

fn adopt(
    mut cameras: Query<(Entity, &mut TracedImage), (With<PathTraced>, Without<Tracer>)>,
    mirror: Res<Mirror>,
    mut images: ResMut<Assets<Image>>,
    mut commands: Commands,
) {
    for (entity, mut traced) in &mut cameras {
        if !images.contains(&traced.image) || traced.image == Handle::default() {
            traced.image = images.add(texture(UVec2::ONE, vec![0, 0, 0, 255]));
        }
        let changed = mirror.items.keys().copied().collect();
        commands.entity(entity).try_insert(Tracer {
            darkroom: Some(default()),
            changed,
            frames_since_restyle: ANIMATED_FRAMES,
            ..default()
        });
    }
}

fn release(removed: On<Remove<PathTraced>>, mut cameras: Query<(&Tracer, &mut TracedImage)>, mut commands: Commands) {
    if let Ok((tracer, mut traced)) = cameras.get_mut(removed.entity) {
        tracer.cancel.store(true, Ordering::Relaxed);
        traced.picture = None;
    }
    commands.entity(removed.entity).try_remove::<(Tracer, PictureHeight)>();
}

fn texture(size: UVec2, rgba: Vec<u8>) -> Image {
    let extent = Extent3d { width: size.x, height: size.y, depth_or_array_layers: 1 };
    let image =
        Image::new(extent, TextureDimension::D2, rgba, TextureFormat::Rgba8UnormSrgb, RenderAssetUsages::default());
    Image { sampler: ImageSampler::linear(), ..image }
}

/// The size of a live picture, and of a converging one.
fn sizes(settings: &PathTraced, camera: &Camera) -> [UVec2; 2] {
    match camera
        .physical_viewport_size()
        .filter(|size| settings.sizing == Sizing::FollowCamera && size.min_element() > 0)
    {
        Some(full) => {
            let scale = (settings.size.as_vec2().element_product() / full.as_vec2().element_product()).sqrt().min(1.0);
            [(full.as_vec2() * scale).round().as_uvec2().max(UVec2::ONE), full.min(UVec2::splat(8192))]
        }
        None => [settings.size; 2],
    }
}

impl Tracer {
    /// Whether it has ever asked for a picture.
    pub fn has_begun(&self) -> bool {
        self.last.is_some()
    }

    /// The next piece of work, if there is any. `moved` says whether the scene or the view changed.
    fn choose(&mut self, request: &Request, moved: bool, paused: bool, previews: bool) -> Option<Work> {
        let (settings, last) = (request.settings, self.last.as_ref());
        // Asking for more samples, or for fewer, keeps those so far.
        let essence = |settings: PathTraced| PathTraced { samples: 0, blocking: false, ..settings };
        let reset = last
            .is_none_or(|(old, ..)| essence(old.settings) != essence(settings) || old.full_size != request.full_size);
        let was_live = last.is_none_or(|(.., work)| matches!(work, Work::Live { .. }));
        let (since, frames) = self.still.filter(|_| !moved && !reset).unwrap_or_else(|| (Instant::now(), 0));
        self.still = Some((since, frames.saturating_add(1)));
        let converges = match settings.mode {
            TraceMode::Hold => {
                self.last.iter_mut().for_each(|(old, ..)| old.settings.mode = TraceMode::Hold);
                return None;
            }
            TraceMode::Live => false,
            TraceMode::Automatic => {
                paused || (frames >= STILL_FRAMES && (settings.blocking || since.elapsed() >= STILL_TIME))
            }
            TraceMode::Converge | TraceMode::Expose { .. } => true,
        };
        let exposing = matches!(settings.mode, TraceMode::Expose { .. });
        if !converges || (previews && !exposing && (moved || reset)) {
            let restyled = self.restyled && self.frames_since_restyle >= ANIMATED_FRAMES;
            self.frames_since_restyle = if self.restyled { 0 } else { self.frames_since_restyle.saturating_add(1) };
            return Some(Work::Live { cut: reset || restyled || !was_live });
        }
        let restart = reset || was_live || (moved && !exposing) || self.cancel.load(Ordering::Relaxed);
        let held = if restart { 0 } else { self.samples };
        let batch = match settings.mode {
            TraceMode::Expose { samples_per_frame } => samples_per_frame,
            _ if restart => {
                if previews {
                    FIRST_BATCH
                } else {
                    1
                }
            }
            _ => ((self.frame_secs.max(BATCH_SECS) / self.secs_per_sample) as u32).clamp(1, 4 * held),
        };
        let samples = batch.min(settings.samples.saturating_sub(held));
        self.samples = held + samples;
        if samples > 0 { Some(Work::Converge { restart, samples }) } else { self.refinish.then_some(Work::Develop) }
    }
}

fn launch(
    mut cameras: Query<(Entity, &mut Tracer, Ref<PathTraced>, Viewer, Ref<Film>, Ref<Finishing>)>,
    mut mirror: ResMut<Mirror>,
    lighting: Lighting,
    images: Readable<Image>,
    (clock, time): (Res<Clock>, Res<Time<Real>>),
    workers: Res<Workers>,
    mut stats: ResMut<Stats>,
    mut problems: Problems,
) {
    let start = Instant::now();
    for (entity, mut tracer, settings, viewer, film, finishing) in &mut cameras {
        let tracer = &mut *tracer;
        tracer.changed.extend(&mirror.changed);
        tracer.restyled |= mirror.restyled;
        tracer.retraced |= mirror.retraced;
        tracer.refinish |=
            !mirror.changed.is_empty() || film.is_changed() || finishing.is_changed() || settings.is_changed();
        if (settings.is_changed() || tracer.settings.is_none()) && problems.check(entity, &*settings) {
            tracer.settings = Some(*settings);
        }
        let Some(settings) = tracer.settings.filter(|_| viewer.camera.is_active) else { continue };
        tracer.frame_secs = if settings.blocking { 0.0 } else { time.delta_secs_f64().min(2.0) };
        let [live_size, full_size] = sizes(&settings, viewer.camera);
        let Some(camera) = viewer.view(full_size) else {
            problems.error(entity, "it is not traced: its transform or its projection is not finite");
            continue;
        };
        let (request, surroundings) = (
            Request { settings, camera, full_size },
            lighting.around(entity, &viewer, |_| true, &mut mirror.textures, &images, &mut problems),
        );
        let relit = tracer.last.as_ref().is_none_or(|(_, old, _)| *old != surroundings);
        // The foreground is drawn over the samples, so a picture that must converge keeps them.
        let must_converge = settings.mode == TraceMode::Converge || !clock.is_running();
        let changed = if must_converge { tracer.retraced } else { !tracer.changed.is_empty() };
        let moved = relit || changed || tracer.last.as_ref().is_some_and(|(old, ..)| old.camera != camera);
        if tracer.darkroom.is_none() {
            let outdated = |(old, _, work): &(Request, Surroundings, Work)| {
                matches!(work, Work::Converge { .. })
                    && (old.full_size != full_size || moved && !matches!(settings.mode, TraceMode::Expose { .. }))
            };
            // Without a preview, a scene that never rests would never get a picture.
            if tracer.last.as_ref().is_some_and(outdated) && (live_size != full_size || tracer.samples > 1) {
                tracer.cancel.store(true, Ordering::Relaxed);
            }
            continue;
        }
        let Some(work) =
            tracer.choose(&request, moved, !clock.is_running(), !settings.blocking && live_size != full_size)
        else {
            continue;
        };
        tracer.cancel = default();
        let order = Order {
            work,
            settings,
            camera,
            size: if matches!(work, Work::Live { .. }) { live_size } else { full_size },
            surroundings: relit.then(|| surroundings.clone()),
            items: tracer.changed.drain().map(|entity| (entity, mirror.items.get(&entity).cloned())).collect(),
            film: (*film).clone(),
            finishing: (*finishing).clone(),
            cancel: tracer.cancel.clone(),
        };
        (tracer.restyled, tracer.retraced, tracer.refinish) = (false, false, false);
        tracer.last = Some((request, surroundings, work));
        let (mut darkroom, mut picture, done) =
            (tracer.darkroom.take().unwrap_or_default(), tracer.spare.take().unwrap_or_default(), tracer.done.clone());
        let job = move || {
            let (mut stats, start) = (Stats::default(), Instant::now());
            let finished = darkroom.fill(order, &mut picture, &mut stats);
            stats.insert("picture_ms", start.elapsed().as_secs_f64() * 1e3);
            *done.lock().unwrap_or_else(PoisonError::into_inner) =
                Some(Done { darkroom, picture: finished.then_some(picture), stats });
        };
        stats.insert("launch_ms", start.elapsed().as_secs_f64() * 1e3);
        if settings.blocking { workers.run(job) } else { workers.spawn(job) }
    }
}

#[derive(SystemParam)]
struct Outlets<'w, 's> {
    images: ResMut<'w, Assets<Image>>,
    materials: ResMut<'w, Assets<StandardMaterial>>,
    stats: ResMut<'w, Stats>,
    frames: MessageWriter<'w, FrameTraced>,
    converged: MessageWriter<'w, Converged>,
    commands: Commands<'w, 's>,
}

fn collect(mut cameras: Query<(Entity, &mut Tracer, &mut TracedImage, Option<&PictureHeight>)>, mut outlets: Outlets) {
    for (camera, mut tracer, mut traced, height) in &mut cameras {
        let Some(Done { darkroom, picture, mut stats }) =
            tracer.done.lock().unwrap_or_else(PoisonError::into_inner).take()
        else {
            continue;
        };
        tracer.darkroom = Some(darkroom);
        let (Some(picture), Some(&(.., work))) = (picture, tracer.last.as_ref()) else { continue };
        if let Work::Converge { samples, .. } = work {
            tracer.secs_per_sample = stats["trace_ms"] / 1e3 / f64::from(samples);
            if picture.converged {
                outlets.converged.write(Converged { camera });
            }
        }
        outlets.frames.write(FrameTraced { camera, samples: picture.frame.samples });
        outlets.stats.append(&mut stats);
        if height != Some(&PictureHeight(picture.frame.size.y)) {
            outlets.commands.entity(camera).try_insert(PictureHeight(picture.frame.size.y));
        }
        outlets.show(&picture, &traced.image);
        tracer.spare = traced.picture.replace(Arc::new(picture)).and_then(Arc::into_inner);
    }
}

impl Outlets<'_, '_> {
    fn show(&mut self, picture: &Picture, handle: &Handle<Image>) {
        let Some(mut image) = self.images.get_mut(handle) else { return };
        if image.size() == picture.frame.size {
            image.data.get_or_insert_default().clone_from(&picture.rgba);
            return;
        }
        *image = texture(picture.frame.size, picture.rgba.clone());
        // A material keeps a resized image's old texture until it changes itself (bevy#25433).
        let uses = |material: &StandardMaterial| {
            [&material.base_color_texture, &material.emissive_texture].iter().any(|own| own.as_ref() == Some(handle))
        };
        let stale: Vec<AssetId<StandardMaterial>> =
            self.materials.iter().filter(|(_, material)| uses(material)).map(|(id, _)| id).collect();
        for id in stale {
            self.materials.get_mut(id).map(|material| material.into_inner());
        }
    }
}
