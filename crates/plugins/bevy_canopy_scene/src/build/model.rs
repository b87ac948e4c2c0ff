//! glTF models in a scene.

use std::path::{Path, PathBuf};

use bevy::{
    animation::AnimationTargetId,
    asset::{AssetPath, RecursiveDependencyLoadState, io::file::FileAssetReader},
    light::RectLight,
    platform::collections::HashSet,
    prelude::*,
    world_serialization::{WorldInstance, WorldInstanceReady, WorldInstanceSpawner},
};

use bevy_canopy_bake::Unbaked;

use crate::{Object, SceneAge};

#[derive(Component)]
pub struct Model {
    path: PathBuf,
    /// `None` in an app that cannot load glTF.
    file: Option<Handle<Gltf>>,
    animation: Option<u32>,
    /// The child that holds its nodes, once the file has loaded.
    root: Option<Entity>,
    settled: bool,
}

/// On a camera of a model, with its place among that model's cameras. It renders nothing itself.
#[derive(Component)]
pub struct ModelCamera(pub isize);

/// On the player of a model's animation.
#[derive(Component)]
pub struct Playing {
    node: AnimationNodeIndex,
    secs: f32,
}

impl Model {
    pub fn replace(entity: &mut EntityWorldMut, object: &Object) {
        if let Some(root) = entity.take::<Self>().and_then(|old| old.root) {
            entity.world_scope(|world| _ = world.try_despawn(root));
        }
        let Some(path) = object.model.as_ref().map(Path::new) else { return };
        let within = path.strip_prefix(FileAssetReader::get_base_path().join("assets")).unwrap_or(path);
        let server =
            entity.get_resource::<AssetServer>().filter(|_| entity.world().contains_resource::<Assets<Gltf>>());
        let file = server.map(|server| server.load(AssetPath::from_path_buf(within.into())));
        entity.insert(Self { path: path.into(), file, animation: object.animation, root: None, settled: false });
    }
}

/// An entity and all that is below it.
pub fn family(world: &World, root: Entity) -> Vec<Entity> {
    let (mut found, mut next) = (vec![root], 0);
    while let Some(&entity) = found.get(next) {
        found.extend(world.get::<Children>(entity).into_iter().flatten());
        next += 1;
    }
    found
}

/// Takes the objects' models a step further, and says whether all have arrived.
pub fn settle(world: &mut World, objects: impl Iterator<Item = Entity>) -> Result<bool, String> {
    let mut ready = true;
    for object in objects {
        if let Some(model) = world.get::<Model>(object).filter(|model| !model.settled) {
            let path = model.path.clone();
            ready &= advance(world, object).map_err(|cause| format!("{}: {cause}", path.display()))?;
        }
    }
    Ok(ready)
}

/// It runs as the nodes appear, so that no frame is drawn through them.
fn silence_cameras(ready: On<WorldInstanceReady>, mut commands: Commands) {
    let root = ready.entity;
    commands.queue(move |world: &mut World| {
        for (place, entity) in (0..).zip(family(world, root)) {
            if let Some(mut camera) = world.get_mut::<Camera>(entity) {
                let first = std::mem::take(&mut camera.is_active);
                world.entity_mut(entity).insert(ModelCamera(if first { -1 } else { place }));
            }
        }
    });
}

fn advance(world: &mut World, object: Entity) -> Result<bool, String> {
    let Some(Model { path, file, animation, root, .. }) = world.get::<Model>(object) else { return Ok(true) };
    std::fs::metadata(path).map_err(|cause| cause.to_string())?;
    let file = file
        .as_ref()
        .filter(|file| file.path().is_some())
        .ok_or("the app must have Bevy's GltfPlugin, and a model outside `assets` needs UnapprovedPathMode::Allow")?;
    match world.resource::<AssetServer>().recursive_dependency_load_state(file) {
        RecursiveDependencyLoadState::Failed(error) => return Err(innermost(&error.to_string()).to_owned()),
        RecursiveDependencyLoadState::Loaded => {}
        _ => return Ok(false),
    }
    let gltf = world.resource::<Assets<Gltf>>().get(file).ok_or("it is not a glTF file")?;
    let clip = animation.and_then(|number| gltf.animations.get(number as usize)).cloned();
    let Some(root) = *root else {
        let nodes = gltf.default_scene.clone().or(gltf.scenes.first().cloned()).ok_or("it holds no scene")?;
        let root = world.spawn((WorldAssetRoot(nodes), ChildOf(object))).observe(silence_cameras).id();
        world.get_mut::<Model>(object).into_iter().for_each(|mut model| model.root = Some(root));
        return Ok(false);
    };
    if !world
        .get::<WorldInstance>(root)
        .is_some_and(|instance| world.resource::<WorldInstanceSpawner>().instance_is_ready(**instance))
    {
        return Ok(false);
    }
    let playing = clip.as_ref().and_then(|clip| world.resource::<Assets<AnimationClip>>().get(clip));
    let secs = playing.map_or(0.0, AnimationClip::duration);
    let moved: HashSet<AnimationTargetId> = playing.iter().flat_map(|clip| clip.curves().keys()).copied().collect();
    let graph = clip
        .map(AnimationGraph::from_clip)
        .map(|(graph, node)| (world.resource_mut::<Assets<AnimationGraph>>().add(graph), node));
    for entity in family(world, root) {
        let mut entity = world.entity_mut(entity);
        if entity.get().is_some_and(|target| moved.contains::<AnimationTargetId>(target)) {
            entity.insert(Unbaked);
        }
        if let (Some(mut player), Some((graph, node))) = (entity.get_mut::<AnimationPlayer>(), &graph) {
            player.play(*node).pause();
            entity.insert((AnimationGraphHandle(graph.clone()), Playing { node: *node, secs }));
        }
    }
    world.get_mut::<Model>(object).into_iter().for_each(|mut model| model.settled = true);
    Ok(true)
}

/// The cause in Bevy's message, which first repeats the path and names the loader, and may end in a backtrace.
fn innermost(message: &str) -> &str {
    let line = message.lines().next().unwrap_or_default();
    line.split_once("GltfLoader': ").map_or(line, |(_, cause)| cause)
}

/// Whether an object holds a lamp or a glowing surface.
pub fn gives_light(world: &World, object: Entity) -> bool {
    family(world, object).into_iter().map(|entity| world.entity(entity)).any(|entity| {
        let material = entity
            .get::<MeshMaterial3d<StandardMaterial>>()
            .and_then(|material| world.resource::<Assets<StandardMaterial>>().get(material));
        let lamp = entity.contains::<PointLight>()
            || entity.contains::<SpotLight>()
            || entity.contains::<DirectionalLight>()
            || entity.contains::<RectLight>();
        (lamp && !entity.contains::<bevy_canopy_core::Untraced>())
            || material.is_some_and(|material| material.emissive.to_vec3().max_element() > 0.0)
    })
}

/// Animations follow the scene's age, so they pause and step with the clock.
pub fn play_models(
    mut players: Query<(Entity, &mut AnimationPlayer, &Playing)>,
    parents: Query<&ChildOf>,
    ages: Query<&SceneAge>,
) {
    for (entity, mut player, playing) in &mut players {
        let age = parents.iter_ancestors(entity).find_map(|above| ages.get(above).ok()).map_or(0.0, |age| **age);
        if let Some(animation) = player.animation_mut(playing.node) {
            animation.set_seek_time((age % f64::from(playing.secs.max(1e-3))) as f32);
        }
    }
}
