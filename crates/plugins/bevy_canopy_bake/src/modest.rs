//! Baked light on a GPU that has no binding arrays, as phones and software drivers do not.

use bevy::{
    app::MainScheduleOrder,
    camera::visibility::RenderLayers,
    ecs::schedule::ScheduleLabel,
    prelude::*,
    render::{render_resource::WgpuFeatures, renderer::RenderDevice},
    shader::Source,
};

use crate::showing::Showing;

/// Runs after `Last`, just before the renderer reads the world.
#[derive(ScheduleLabel, Clone, Debug, PartialEq, Eq, Hash)]
struct BeforeExtraction;

/// The cameras that hold a bake's probe while they are extracted, each with its own light.
#[derive(Resource, Default)]
struct Lent(Vec<(Entity, Option<EnvironmentMapLight>)>);

pub fn finish(app: &mut App) {
    let arrays = WgpuFeatures::TEXTURE_BINDING_ARRAY
        | WgpuFeatures::SAMPLED_TEXTURE_AND_STORAGE_BUFFER_ARRAY_NON_UNIFORM_INDEXING;
    if app.world().get_resource::<RenderDevice>().is_some_and(|device| !device.features().contains(arrays)) {
        app.world_mut().resource_mut::<MainScheduleOrder>().insert_after(Last, BeforeExtraction);
        app.init_resource::<Lent>().add_systems(First, take_back).add_systems(BeforeExtraction, (lend, mend_shader));
    }
}

/// Bevy ignores a reflection probe there, and reads only a camera's own environment. Game code,
/// the tracer and the baker never see the loan.
fn lend(
    owners: Query<(&Showing, Option<&RenderLayers>)>,
    cameras: Query<(Entity, Option<&EnvironmentMapLight>, Option<&RenderLayers>), With<Camera3d>>,
    probes: Query<&EnvironmentMapLight>,
    mut lent: ResMut<Lent>,
    mut commands: Commands,
) {
    for (camera, own, shown) in &cameras {
        let lighting =
            owners.iter().filter(|(_, layers)| layers.unwrap_or_default().intersects(shown.unwrap_or_default()));
        if let Some(probe) = probes.iter_many(lighting.flat_map(|(showing, _)| &showing.fit.probes)).matched().next() {
            lent.0.push((camera, own.cloned()));
            commands.entity(camera).try_insert(probe.clone());
        }
    }
}

fn take_back(mut lent: ResMut<Lent>, mut commands: Commands) {
    for (camera, own) in lent.0.drain(..) {
        match own {
            Some(own) => commands.entity(camera).try_insert(own),
            None => commands.entity(camera).try_remove::<EnvironmentMapLight>(),
        };
    }
}

/// Bevy 0.20.1 takes an integer for a truth value where a lightmap meets an environment map on such
/// a GPU, so the mesh's shader does not compile.
fn mend_shader(mut shaders: ResMut<Assets<Shader>>, mut events: MessageReader<AssetEvent<Shader>>) {
    const FLAG: &str = "light_probes.view_environment_map_affects_lightmapped_mesh_diffuse";
    for event in events.read() {
        let AssetEvent::Added { id } = *event else { continue };
        let Some(mut shader) = shaders.get_mut(id) else { continue };
        if let Source::Wesl(text) = &shader.source
            && text.contains(&format!("{FLAG};"))
        {
            shader.source = Source::Wesl(text.replace(&format!("{FLAG};"), &format!("{FLAG} != 0u;")).into());
        }
    }
}
