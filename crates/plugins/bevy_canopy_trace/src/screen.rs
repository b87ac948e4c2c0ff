//! Showing a traced picture in its camera's place, under the game's UI.
//!
//! The camera stays as it is, so picking, UI and removal need no care. It is only given nothing to
//! rasterise, and the picture is drawn over its result after all post-processing.

use bevy::{
    asset::{embedded_asset, load_embedded_asset},
    camera::visibility::{CascadesVisibleEntities, VisibleEntities},
    core_pipeline::{Core3d, Core3dSystems, FullscreenShader, tonemapping::tonemapping},
    platform::collections::HashMap,
    prelude::*,
    render::{
        RenderApp,
        extract_component::{ExtractComponent, ExtractComponentPlugin},
        render_asset::RenderAssets,
        render_resource::{binding_types::*, *},
        renderer::{RenderContext, ViewQuery},
        texture::GpuImage,
        view::{ExtractedView, ViewTarget},
    },
};

use crate::{TraceSystems, TracedImage, tracer::Tracer};

/// The image that a view shows in place of its own.
#[derive(Component, Clone, ExtractComponent)]
#[extract_app(RenderApp)]
struct Screen(AssetId<Image>);

#[derive(Resource)]
struct ScreenShader(Handle<Shader>);

pub fn plugin(app: &mut App) {
    app.add_systems(Last, cover.after(TraceSystems::Launch));
}

pub fn finish(app: &mut App) {
    if app.get_sub_app(RenderApp).is_some() {
        embedded_asset!(app, "screen.wesl");
        ExtractComponentPlugin::<Screen>::default().build(app);
        let shader = ScreenShader(load_embedded_asset!(app, "screen.wesl"));
        let draw = draw.in_set(Core3dSystems::PostProcess).after(tonemapping);
        app.sub_app_mut(RenderApp).insert_resource(shader).add_systems(Core3d, draw);
    }
}

/// A camera that was rasterised goes on until its first picture is ready. A new one stays black till then,
/// which is sooner than the rasteriser's shaders are.
fn cover(
    mut cameras: Query<(Entity, &TracedImage, Option<&Tracer>, Has<Screen>, &mut VisibleEntities)>,
    mut suns: Query<&mut CascadesVisibleEntities>,
    mut commands: Commands,
) {
    for (camera, traced, tracer, has_screen, mut visible) in &mut cameras {
        let waits = has_screen || visible.is_added();
        let covered = tracer.is_some_and(|tracer| traced.picture.is_some() || (waits && tracer.has_begun()));
        if covered {
            visible.clear_all();
            for mut sun in &mut suns {
                sun.entities.get_mut(&camera).into_iter().flatten().for_each(|cascade| cascade.entities.clear());
            }
        }
        match (covered, has_screen) {
            (true, false) => commands.entity(camera).try_insert(Screen(traced.image.id())),
            (false, true) => commands.entity(camera).try_remove::<Screen>(),
            _ => continue,
        };
    }
}

fn draw(
    view: ViewQuery<(&Screen, &ViewTarget, &ExtractedView)>,
    (shader, triangle): (Res<ScreenShader>, Res<FullscreenShader>),
    images: Res<RenderAssets<GpuImage>>,
    cache: Res<PipelineCache>,
    mut pipelines: Local<HashMap<TextureFormat, CachedRenderPipelineId>>,
    mut context: RenderContext,
) {
    let (screen, target, view) = view.into_inner();
    let entries = (texture_2d(TextureSampleType::Float { filterable: true }), sampler(SamplerBindingType::Filtering));
    let layout = BindGroupLayoutDescriptor::new(
        "traced picture",
        &BindGroupLayoutEntries::sequential(ShaderStages::FRAGMENT, entries),
    );
    let pipeline = *pipelines.entry(view.target_format).or_insert_with(|| {
        let fragment =
            FragmentState { shader: shader.0.clone(), targets: vec![Some(view.target_format.into())], ..default() };
        let (layout, vertex) = (vec![layout.clone()], triangle.to_vertex_state());
        cache.queue_render_pipeline(RenderPipelineDescriptor {
            label: Some("traced picture".into()),
            layout,
            vertex,
            fragment: Some(fragment),
            ..default()
        })
    });
    let (Some(pipeline), Some(image)) = (cache.get_render_pipeline(pipeline), images.get(screen.0)) else { return };
    let entries = BindGroupEntries::sequential((&image.texture_view, &image.sampler));
    let bindings =
        context.render_device().create_bind_group("traced picture", &cache.get_bind_group_layout(&layout), &entries);
    let ops = Operations { load: LoadOp::Load, store: StoreOp::Store };
    let attachment =
        RenderPassColorAttachment { view: target.main_texture_view(), depth_slice: None, resolve_target: None, ops };
    let descriptor =
        RenderPassDescriptor { label: Some("traced picture"), color_attachments: &[Some(attachment)], ..default() };
    let (mut pass, area) = (context.command_encoder().begin_render_pass(&descriptor), view.viewport.as_vec4());
    pass.set_viewport(area.x, area.y, area.z, area.w, 0.0, 1.0);
    pass.set_pipeline(pipeline);
    pass.set_bind_group(0, &bindings, &[]);
    pass.draw(0..3, 0..1);
}
