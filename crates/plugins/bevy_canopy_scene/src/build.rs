//! Turning settings into entities, and keeping the two in step.

mod camera;
mod model;
mod object;

use std::collections::BTreeMap;

use bevy::{light::CascadeShadowConfigBuilder, prelude::*};
use bevy_canopy_bake::{Bake, BakedLight, HoldBakes};
use bevy_canopy_core::{Execution, Problem, Wind};

pub use self::{
    camera::{SceneCamera, aim_cameras},
    model::play_models,
};
use crate::{Breeze, SceneAge, SceneError, SceneSettings, Sky, SkyKind, Sun, sky::Dome};

/// Makes every update wait for its picture, and turns off all that depends on real time.
#[derive(Resource, Clone, Copy, Debug, Default)]
pub struct Offline;

/// How a scene stands.
#[derive(Component, Clone, Debug, Default, PartialEq)]
pub struct SceneStatus {
    /// Whether all that it places has loaded.
    pub ready: bool,
    /// The latest mistake. The last good settings go on running.
    pub error: Option<SceneError>,
}

/// What a scene's entities were built from.
#[derive(Component, Default)]
pub struct Built {
    /// The last valid settings.
    pub settings: Option<SceneSettings>,
    objects: BTreeMap<String, Entity>,
    camera: Option<Entity>,
    sun: Option<Entity>,
    wind: Option<Entity>,
    sky: Option<(Sky, Option<Sun>)>,
}

/// Despawns what a scene has built, but for its camera, so that the picture never goes blank.
pub fn clear(mut scene: EntityWorldMut) {
    let Some(built) = scene.take::<Built>() else { return };
    scene.remove::<(Bake, BakedLight)>().insert((
        Built { camera: built.camera, ..default() },
        SceneAge::default(),
        SceneStatus::default(),
    ));
    scene.world_scope(|world| {
        built.objects.into_values().chain(built.sun).chain(built.wind).for_each(|entity| _ = world.try_despawn(entity))
    });
}

fn fail(world: &mut World, scene: Entity, cause: String) {
    let error = Some(SceneError(cause.clone()));
    if let Some(mut status) = world.get_mut::<SceneStatus>(scene).filter(|status| status.error != error) {
        status.error = error;
        error!("{cause}");
        world.write_message(Problem { entity: scene, text: cause, refused: true });
    }
}

/// A child of the scene, which is spawned if it is missing.
fn part<'w>(world: &'w mut World, scene: Entity, slot: &mut Option<Entity>) -> EntityWorldMut<'w> {
    slot.take_if(|entity| world.get_entity(*entity).is_err());
    let entity =
        *slot.get_or_insert_with(|| world.spawn((ChildOf(scene), Transform::default(), Visibility::default())).id());
    world.entity_mut(entity)
}

pub fn build_scenes(world: &mut World, scenes: &mut QueryState<(Entity, Ref<SceneSettings>, &SceneStatus)>) {
    let due: Vec<(Entity, Option<SceneSettings>)> = (scenes.iter(world))
        .filter(|(_, settings, status)| settings.is_changed() || !status.ready)
        .map(|(scene, settings, _)| (scene, settings.is_changed().then(|| (*settings).clone())))
        .collect();
    for (scene, settings) in due {
        let mut built = world.get_mut::<Built>(scene).map(|mut built| std::mem::take(&mut *built)).unwrap_or_default();
        if let Some(settings) = settings.filter(|settings| built.settings.as_ref() != Some(settings)) {
            match settings.check() {
                Ok(()) => built.apply(world, scene, settings),
                Err(cause) => fail(world, scene, cause),
            }
        }
        let ready = model::settle(world, built.objects.values().copied()).map_err(|cause| fail(world, scene, cause));
        if ready != Ok(false) {
            built.light(world, scene).unwrap_or_else(|cause| fail(world, scene, cause));
        }
        let mut entity = world.entity_mut(scene);
        object::keep(&mut entity, (ready == Ok(false)).then_some(HoldBakes));
        entity
            .insert(built)
            .get_mut::<SceneStatus>()
            .into_iter()
            .for_each(|mut status| status.ready = ready != Ok(false));
    }
}

impl Built {
    fn apply(&mut self, world: &mut World, scene: Entity, settings: SceneSettings) {
        let old = self.settings.take();
        let present = |object: &crate::Object| settings.lineage(object).all(|object| object.enabled);
        let gone = self.objects.extract_if(.., |name, _| !settings.objects.get(name).is_some_and(present));
        gone.for_each(|(_, entity)| _ = world.try_despawn(entity));
        for (name, object) in settings.objects.iter().filter(|(_, object)| present(object)) {
            let mut slot = self.objects.get(name).copied();
            let known = slot.is_some_and(|entity| world.get_entity(entity).is_ok());
            let before = old.as_ref().and_then(|old| old.objects.get(name)).filter(|_| known);
            let mut entity = part(world, scene, &mut slot);
            object::apply(&mut entity, name, scene, object, before, &settings);
            self.objects.insert(name.clone(), entity.id());
        }
        for (name, &entity) in &self.objects {
            let parent = settings.objects[name].parent.as_ref().map_or(scene, |parent| self.objects[parent]);
            if world.get::<ChildOf>(entity) != Some(&ChildOf(parent)) {
                world.entity_mut(entity).insert(ChildOf(parent));
            }
        }
        let mut root = world.entity_mut(scene);
        object::keep(&mut root, Some(settings.options.clone()).filter(|options| !options.is_empty()));
        if old.as_ref().and_then(|old| old.baked.as_ref()) != settings.baked.as_ref() {
            object::keep(&mut root, settings.baked.as_ref().map(BakedLight::load));
        }
        let Breeze { speed, bearing, gusts, gust_period } = settings.wind;
        part(world, scene, &mut self.wind).insert((
            Wind { speed, gusts, gust_period },
            Transform::from_rotation(Quat::from_rotation_y(-bearing.to_radians())),
        ));
        match settings.camera {
            Some(_) => {
                camera::equip(&mut part(world, scene, &mut self.camera), &settings);
                world.resource_mut::<Execution>().threads = settings.quality.threads;
                world.insert_resource(settings.ambient);
            }
            None => self.camera.take().into_iter().for_each(|camera| _ = world.try_despawn(camera)),
        }
        self.settings = Some(settings);
    }

    /// Sets up the sun and the sky, once it is known whether the scene has lights of its own.
    fn light(&mut self, world: &mut World, scene: Entity) -> Result<(), String> {
        let Some(settings) = &self.settings else { return Ok(()) };
        let mut sky = settings.sky.clone();
        if sky.kind == SkyKind::Automatic {
            let lit = settings.sun.is_none() && self.objects.values().any(|&object| model::gives_light(world, object));
            sky.kind = if lit || self.camera.is_none() { SkyKind::None } else { SkyKind::Day };
        }
        let sun = settings.sun.or((sky.kind == SkyKind::Day).then(Sun::default));
        if self.sky.replace((sky.clone(), sun)) == Some((sky.clone(), sun)) {
            return Ok(());
        }
        match sun {
            Some(sun) => {
                let cascades = CascadeShadowConfigBuilder { num_cascades: 2, maximum_distance: 40.0, ..default() };
                part(world, scene, &mut self.sun).insert((sun.light(sky.haze), cascades.build()));
            }
            None => self.sun.take().into_iter().for_each(|sun| _ = world.try_despawn(sun)),
        }
        let Some(camera) = self.camera else { return Ok(()) };
        let dome = match &sky.kind {
            SkyKind::Day => Some(Dome::day(&sky, &sun.unwrap_or_default())),
            SkyKind::File(path) => Some(Dome::panorama(path.as_ref())?),
            SkyKind::None | SkyKind::Automatic => None,
        };
        match dome.map(|dome| dome.install(&sky, &mut world.resource_mut::<Assets<Image>>())) {
            Some(dome) => world.entity_mut(camera).insert(dome),
            None => world.entity_mut(camera).remove::<(bevy::light::Skybox, EnvironmentMapLight)>(),
        };
        Ok(())
    }
}
