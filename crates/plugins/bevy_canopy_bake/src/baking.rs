//! Starting a bake from the running scene, and running it on the worker threads.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicBool, AtomicU32, Ordering},
    },
};

use bevy::{
    asset::{UntypedAssetId, VisitAssetDependencies, io::file::FileAssetReader},
    ecs::system::SystemParam,
    light::Skybox,
    platform::collections::HashMap,
    prelude::*,
    world_serialization::{WorldInstance, WorldInstanceSpawner},
};
use bevy_canopy_bridge::{BridgeSystems, Lighting, PLAIN, Panel, Shape, Textures, Viewer, convert};
use bevy_canopy_core::{Problems, Workers};
use canopy_bake::{Baked, Baker, Job, Notice};
use canopy_trace::{Coverage, Instance, Material};
use rayon::prelude::*;

use crate::{Bake, BakeStatus, HoldBakes, albedo::Albedos, survey::Survey};

/// An axis is baked at least this bright in each channel, so that it has light to scale up.
const DARKEST: f32 = 0.2;

/// What the workers tell the main thread.
pub enum News {
    Notices(Vec<(Entity, Notice)>),
    Preview(Arc<Baked>),
    /// With the reason why it could not be saved, if there is one.
    Done(Arc<Baked>, Option<String>),
    Failed(String),
}

#[derive(Default)]
struct Wire {
    cancelled: AtomicBool,
    /// The bits of the share that is done.
    progress: AtomicU32,
    news: Mutex<Vec<News>>,
}

/// A bake that the workers have. Dropping it cancels that.
#[derive(Component, Default)]
pub struct Running(Arc<Wire>);

impl Running {
    pub fn progress(&self) -> f32 {
        f32::from_bits(self.0.progress.load(Ordering::Relaxed))
    }

    pub fn news(&self) -> Vec<News> {
        std::mem::take(&mut self.0.news.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.cancelled.store(true, Ordering::Relaxed);
    }
}

pub fn plugin(app: &mut App) {
    app.add_systems(Last, start_bakes.in_set(BridgeSystems::Read)).add_observer(
        |removed: On<Remove<Bake>>, mut commands: Commands| {
            commands.entity(removed.entity).try_remove::<Running>();
        },
    );
}

#[derive(SystemParam)]
pub struct Arrivals<'w, 's> {
    server: Option<Res<'w, AssetServer>>,
    spawner: Option<Res<'w, WorldInstanceSpawner>>,
    models: Query<'w, 's, (&'static WorldAssetRoot, Option<&'static WorldInstance>)>,
    holds: Query<'w, 's, (), With<HoldBakes>>,
    skies: Query<'w, 's, AnyOf<(&'static Skybox, &'static EnvironmentMapLight)>>,
}

impl Arrivals<'_, '_> {
    /// Whether any model, mesh, material, texture or sky is still on its way.
    pub fn are_pending(&self, survey: &Survey, materials: &Assets<StandardMaterial>) -> bool {
        let Some(server) = &self.server else { return !self.holds.is_empty() };
        let mut needed: Vec<UntypedAssetId> = survey.parts.iter().map(|part| part.mesh().id().untyped()).collect();
        for handle in survey.parts.iter().filter_map(|part| part.material) {
            needed.push(handle.id().untyped());
            materials
                .get(handle)
                .into_iter()
                .for_each(|material| material.visit_dependencies(&mut |id| needed.push(id)));
        }
        for (skybox, light) in &self.skies {
            let images = skybox
                .and_then(|skybox| skybox.image.as_ref())
                .into_iter()
                .chain(light.map(|light| &light.specular_map));
            needed.extend(images.map(|image| image.id().untyped()));
        }
        let unspawned = |(root, instance): (&WorldAssetRoot, Option<&WorldInstance>)| {
            let spawned = self
                .spawner
                .as_ref()
                .is_none_or(|spawner| instance.is_some_and(|one| spawner.instance_is_ready(**one)));
            !spawned && !server.load_state(root.id()).is_failed()
        };
        !self.holds.is_empty()
            || needed.into_iter().any(|id| server.load_state(id).is_loading())
            || self.models.iter().any(unspawned)
    }
}

/// A job whose meshes have no trees yet.
struct Draft {
    job: Job,
    parts: Vec<(Entity, Arc<Shape>, Box<dyn FnOnce(Arc<canopy_trace::Mesh>) -> Instance + Send>)>,
}

#[derive(SystemParam)]
pub struct Scenery<'w, 's> {
    survey: Survey<'w, 's>,
    albedos: Albedos<'w, 's>,
    lighting: Lighting<'w, 's>,
    viewers: Query<'w, 's, (Entity, Viewer), With<Camera3d>>,
    textures: Res<'w, Textures>,
}

fn is_clear(material: &Material) -> bool {
    material.transmission > 0.5 || matches!(material.coverage, Coverage::Add | Coverage::Multiply)
}

impl Scenery<'_, '_> {
    /// `None` until there is a camera.
    fn draft(&mut self, owner: Entity, bake: &Bake, problems: &mut Problems) -> Option<Draft> {
        let Self { survey, albedos, lighting, viewers, textures } = self;
        let (mut textures, wanted) =
            (textures.emptied(), |entity: Entity| survey.covers(owner, entity) && survey.is_shown(entity));
        let viewers = viewers.iter().filter(|(camera, _)| survey.layers(owner).intersects(survey.layers(*camera)));
        let (camera, viewer) = viewers
            .min_by_key(|(camera, viewer)| (!viewer.camera.is_active, viewer.camera.order, camera.index_u32()))?;
        let mut around = lighting.around(camera, &viewer, wanted, &mut textures, &albedos.images, problems);
        around.description.volumes.clear();
        around.description.instances.extend(around.panels.iter().map(Panel::instance));
        let Bake { density, samples, bounces, seed, denoise, probe, .. } = *bake;
        let (description, viewpoint) = (around.description, viewer.transform.translation());
        let (receivers, marks, axes) = default();
        let mut job =
            Job { description, receivers, marks, axes, viewpoint, probe, density, samples, bounces, seed, denoise };

        let (mut outlines, mut shapes, mut materials) = (default(), HashMap::new(), HashMap::new());
        let found = survey.parts.iter().filter(|part| wanted(part.entity));
        let mut found: Vec<_> =
            found.filter_map(|part| Some((survey.mark_part(&part, &mut outlines, albedos)?, part))).collect();
        // Entities are numbered as they arrive, and the bake must not depend on that.
        found.sort_by_cached_key(|(mark, _)| {
            (mark.name.clone(), mark.kind, bytemuck::cast_slice::<_, u32>(&mark.points).to_vec())
        });
        let (mut axes, mut parts) = (BTreeMap::<&str, (u8, Vec<Vec3>)>::new(), Vec::new());
        for (mark, part) in &found {
            let mesh = survey.meshes.get(part.mesh().id())?;
            let shape = shapes.entry(part.mesh().id()).or_insert_with(|| Shape::new(mesh, None).map(Arc::new)).clone();
            let Ok(shape) = shape.map_err(|cause| problems.warn(part.entity, format!("it is not baked: {cause}")))
            else {
                continue;
            };
            let source = part.material.and_then(|handle| Some((handle.id(), albedos.materials.get(handle)?)));
            let converted = match source {
                Some((id, source)) => {
                    materials.entry(id).or_insert_with(|| convert(source, &mut textures, &albedos.images))
                }
                None => &*PLAIN,
            };
            converted.fault.iter().for_each(|fault| problems.warn(part.entity, fault));
            let (mut material, mut axis, id) = (converted.material.clone(), None, source.map(|(id, _)| id));
            if let Some(id) = id.filter(|_| !material.unlit && !is_clear(&material)) {
                job.receivers.push(parts.len());
                if let Some(on) = part.axis.filter(|_| axes.len() < 255) {
                    let (count, base) = (axes.len() as u8, &mut Arc::make_mut(&mut material).base);
                    let (number, members) = axes.entry(&on.name).or_insert((count, Vec::new()));
                    members.extend(albedos.with_colour(id, |own, pattern| {
                        *base = own.max((DARKEST / pattern).min(Vec3::ONE)).extend(base.w);
                        base.truncate()
                    }));
                    axis = Some(*number);
                }
            }
            let (transform, casts_shadow) = (part.transform.affine(), !part.shadowless);
            let sides = converted.sides(transform);
            let place = move |mesh| Instance { sides, casts_shadow, axis, ..Instance::new(mesh, material, transform) };
            parts.push((part.entity, shape, Box::new(place) as Box<_>));
            job.marks.push(mark.clone());
        }
        let mut lights: Vec<_> = survey
            .lights
            .iter()
            .filter(|(light, ..)| wanted(*light))
            .filter_map(|(light, ..)| survey.mark_light(light))
            .collect();
        lights.sort_by(|a, b| a.name.cmp(&b.name));
        job.marks.extend(lights);
        job.axes.resize(axes.len(), default());
        for (name, (number, members)) in axes {
            job.axes[usize::from(number)] = (name.into(), members.iter().sum::<Vec3>() / members.len() as f32);
        }
        Some(Draft { job, parts })
    }
}

fn start_bakes(
    mut bakes: Query<(Entity, Ref<Bake>, Has<Running>, &mut BakeStatus)>,
    (mut scenery, arrivals, workers): (Scenery, Arrivals, Res<Workers>),
    (mut commands, mut problems): (Commands, Problems),
) {
    for (owner, bake, running, mut status) in &mut bakes {
        if bake.is_changed() {
            commands.entity(owner).try_remove::<Running>();
            *status = BakeStatus::Baking(0.0);
            if let Err(error) = bevy_canopy_core::validate(&*bake) {
                *status = BakeStatus::Failed(format!("Bake.{error}"));
                problems.error(owner, format!("Bake.{error}"));
                commands.entity(owner).try_remove::<Bake>();
            }
        } else if !running && !arrivals.are_pending(&scenery.survey, &scenery.albedos.materials) {
            let Some(draft) = scenery.draft(owner, &bake, &mut problems) else {
                problems.warn(owner, "it waits for a Camera3d, whose sky and exposure it bakes with");
                continue;
            };
            let (running, bake) = (Running::default(), (*bake).clone());
            let wire = running.0.clone();
            workers.spawn(move || wire.run(draft, &bake));
            commands.entity(owner).try_insert(running);
        }
    }
}

impl Wire {
    fn tell(&self, news: News) {
        self.news.lock().unwrap_or_else(PoisonError::into_inner).push(news);
    }

    fn run(&self, Draft { mut job, parts }: Draft, bake: &Bake) {
        let shapes: HashMap<usize, &Shape> =
            parts.iter().map(|(_, shape, _)| (Arc::as_ptr(shape).addr(), &**shape)).collect();
        let build = |shape: &Shape| Arc::new(canopy_trace::Mesh::new(shape.vertices.clone(), shape.triangles.clone()));
        shapes
            .into_values()
            .collect::<Vec<&Shape>>()
            .into_par_iter()
            .for_each(|shape| _ = shape.built.set(build(shape)));
        let (entities, instances): (Vec<Entity>, Vec<Instance>) = parts
            .into_iter()
            .map(|(entity, shape, place)| (entity, place(shape.built.get_or_init(|| build(&shape)).clone())))
            .unzip();
        job.description.instances.splice(..0, instances);
        let mut baker = match Baker::new(job) {
            Ok(baker) => baker,
            Err(refusal) => return self.tell(News::Failed(format!("it cannot be baked: {refusal}"))),
        };
        self.tell(News::Notices(baker.notices.iter().map(|&(part, notice)| (entities[part], notice)).collect()));
        let goes_on = || !self.cancelled.load(Ordering::Relaxed);
        while goes_on() && !baker.is_done() {
            baker.round(&|share| {
                self.progress.fetch_max(share.to_bits(), Ordering::Relaxed);
                goes_on()
            });
            if goes_on() && bake.preview && !baker.is_done() {
                self.tell(News::Preview(Arc::new(baker.develop())));
            }
        }
        if let Some(baked) = goes_on().then(|| baker.develop()).filter(|_| goes_on()) {
            drop(baker);
            let unsaved = bake
                .folder
                .as_ref()
                .and_then(|folder| baked.save(&FileAssetReader::get_base_path().join(folder)).err());
            self.tell(News::Done(Arc::new(baked), unsaved.map(|error| error.to_string())));
        }
    }
}
