//! The suite with no window and no GPU.

use std::{sync::Arc, time::Duration};

use bevy::{
    asset::UnapprovedPathMode,
    core_pipeline::tonemapping::TonemappingLuts,
    gltf::{GltfPlugin, extensions::GltfExtensionHandlers},
    image::{CompressedImageFormatSupport, CompressedImageFormats},
    pbr::PbrPlugin,
    prelude::*,
    time::TimeUpdateStrategy,
};

use crate::{
    CanopyPlugins,
    scene::{Offline, SceneCamera, SceneError, SceneSettings, SceneStatus},
    shared::Clock,
    trace::{Picture, TraceMode, TracedImage},
};

/// An app that can load glTF and run every plugin, but has no renderer. Add [`CanopyPlugins`] or any
/// of its parts, then call `finish` and `cleanup`. Each update is one step of 1/30 s.
pub fn headless() -> App {
    let mut app = App::new();
    app.add_plugins((
        MinimalPlugins,
        TransformPlugin,
        AssetPlugin {
            unapproved_path_mode: UnapprovedPathMode::Allow,
            watch_for_changes_override: Some(false),
            ..default()
        },
        bevy::world_serialization::WorldSerializationPlugin,
        ImagePlugin::default(),
        bevy::mesh::MeshPlugin,
        bevy::camera::visibility::VisibilityPlugin,
        GltfPlugin::default(),
        AnimationPlugin,
    ))
    .register_asset_loader(bevy::image::ImageLoader::new(CompressedImageFormats::NONE))
    .insert_resource(CompressedImageFormatSupport(CompressedImageFormats::NONE))
    .insert_resource(TimeUpdateStrategy::ManualDuration(Clock::default().step()))
    .init_asset::<StandardMaterial>()
    .register_type::<MeshMaterial3d<StandardMaterial>>();

    // Only Bevy's render plugins hold the glTF material reader and the tone mapping tables. Without
    // a GPU they log a warning on a despawn, so they are built in a spare app and robbed.
    let mut donor = App::new();
    donor
        .add_plugins((
            AssetPlugin { watch_for_changes_override: Some(false), ..default() },
            ImagePlugin::default(),
            bevy::mesh::MeshPlugin,
        ))
        .init_asset::<Shader>()
        .init_asset_loader::<bevy::shader::ShaderLoader>()
        .insert_resource(GltfExtensionHandlers(app.world().resource::<GltfExtensionHandlers>().0.clone()))
        .add_plugins((bevy::core_pipeline::tonemapping::TonemappingPlugin, PbrPlugin::default()));
    let TonemappingLuts { blender_filmic, agx, tony_mc_mapface } = donor.world().resource::<TonemappingLuts>().clone();
    let [blender_filmic, agx, tony_mc_mapface] = [blender_filmic, agx, tony_mc_mapface].map(|table| {
        let image = donor.world_mut().resource_mut::<Assets<Image>>().remove(&table).unwrap_or_default();
        app.world_mut().resource_mut::<Assets<Image>>().add(image)
    });
    app.insert_resource(TonemappingLuts { blender_filmic, agx, tony_mc_mapface });
    app
}

/// Renders one scene, frame by frame. The same calls give the same bytes on any number of threads.
pub struct Renderer {
    /// The app that runs the scene.
    pub app: App,
    scene: Entity,
}

impl Renderer {
    /// Builds a scene, and waits for its models. No time has passed in it.
    pub fn new(mut settings: SceneSettings) -> Result<Self, SceneError> {
        let mut app = headless();
        app.add_plugins(CanopyPlugins).insert_resource(Offline);
        app.world_mut().resource_mut::<Time<Virtual>>().set_max_delta(Duration::MAX);
        app.world_mut().resource_mut::<Clock>().max_steps = u32::MAX;
        app.finish();
        app.cleanup();
        // The engines have threads of their own, and the systems are too short to be worth waking others.
        for (_, schedule) in app.world_mut().resource_mut::<Schedules>().iter_mut() {
            schedule.set_executor(bevy::ecs::schedule::SingleThreadedExecutor::new());
        }
        (settings.trace.enabled, settings.trace.mode) = (true, TraceMode::Hold);
        settings.camera.get_or_insert_default();
        let mut renderer = Self { scene: app.world_mut().spawn(settings).id(), app };
        loop {
            renderer.update(Duration::ZERO, TraceMode::Hold);
            match renderer.app.world().get::<SceneStatus>(renderer.scene) {
                Some(SceneStatus { error: Some(error), .. }) => return Err(error.clone()),
                Some(SceneStatus { ready: false, .. }) => std::thread::sleep(Duration::from_millis(1)),
                _ => break,
            }
        }
        // A model's bounds and its first pose follow an update after its nodes.
        (0..2).for_each(|_| _ = renderer.update(Duration::ZERO, TraceMode::Hold));
        Ok(renderer)
    }

    /// The scene's settings, to edit.
    ///
    /// # Panics
    /// If the scene was despawned through [`app`](Self::app).
    pub fn settings(&mut self) -> Mut<'_, SceneSettings> {
        self.app.world_mut().get_mut(self.scene).expect("the scene has its settings")
    }

    /// Lets time pass, does one piece of tracing in this mode, and returns the latest picture.
    pub fn update(&mut self, passed: Duration, mode: TraceMode) -> Option<Arc<Picture>> {
        self.settings().map_unchanged(|settings| &mut settings.trace.mode).set_if_neq(mode);
        self.app.insert_resource(TimeUpdateStrategy::ManualDuration(passed)).update();
        let world = self.app.world_mut();
        world.query_filtered::<&TracedImage, With<SceneCamera>>().iter(world).find_map(|traced| traced.picture.clone())
    }

    /// Lets time pass in steps of the clock, and traces nothing.
    pub fn skip(&mut self, mut time: Duration) {
        while !time.is_zero() {
            let step = time.min(self.app.world().resource::<Clock>().step());
            self.update(step, TraceMode::Hold);
            time -= step;
        }
    }

    /// Traces this instant until it has all its samples. `progress` is told the count so far.
    pub fn converge(&mut self, mut progress: impl FnMut(u32)) -> Result<Arc<Picture>, SceneError> {
        loop {
            let picture = self
                .update(Duration::ZERO, TraceMode::Converge)
                .ok_or_else(|| SceneError("the scene's camera has no finite view".into()))?;
            progress(picture.frame.samples);
            if picture.converged {
                return Ok(picture);
            }
        }
    }
}
