//! The material of a box of gas.

use bevy::{
    asset::embedded_asset,
    mesh::MeshVertexBufferLayoutRef,
    pbr::{MaterialPipeline, MaterialPipelineKey, PbrPlugin},
    prelude::*,
    render::{
        RenderApp,
        render_resource::{
            AsBindGroup, CompareFunction, Face, RenderPipelineDescriptor, ShaderType, SpecializedMeshPipelineError,
        },
    },
    shader::ShaderRef,
};

/// As `Cloud` in cloud.wesl.
#[derive(ShaderType, Clone, Default)]
pub struct Cloud {
    pub box_from_world: Mat4,
    pub albedo: Vec4,
    pub flame: Vec3,
    pub steps: f32,
    pub glow: Vec3,
    pub anisotropy: f32,
}

#[derive(Asset, TypePath, AsBindGroup, Clone)]
pub struct CloudMaterial {
    #[uniform(0)]
    pub cloud: Cloud,
    /// Emission, then extinction.
    #[texture(1, dimension = "3d")]
    #[sampler(2)]
    pub fields: Handle<Image>,
    #[texture(3, dimension = "3d")]
    pub albedo: Handle<Image>,
}

/// Adds the material as soon as the app has a renderer, whichever plugin came first.
pub fn register(app: &mut App) {
    let renders = app.get_sub_app(RenderApp).is_some() && app.is_plugin_added::<PbrPlugin>();
    if renders && !app.world().contains_resource::<Assets<CloudMaterial>>() {
        embedded_asset!(app, "cloud.wesl");
        MaterialPlugin::<CloudMaterial>::default().build(app);
    }
}

impl Material for CloudMaterial {
    fn fragment_shader() -> ShaderRef {
        "embedded://bevy_canopy_fluid/draw/cloud.wesl".into()
    }

    fn alpha_mode(&self) -> AlphaMode {
        AlphaMode::Premultiplied
    }

    fn enable_prepass() -> bool {
        false
    }

    fn enable_shadows() -> bool {
        false
    }

    /// The box's far faces are drawn whatever is in front of them, so it works from inside too.
    fn specialize(
        _: &MaterialPipeline,
        descriptor: &mut RenderPipelineDescriptor,
        _: &MeshVertexBufferLayoutRef,
        _: MaterialPipelineKey<Self>,
    ) -> Result<(), SpecializedMeshPipelineError> {
        descriptor.primitive.cull_mode = Some(Face::Front);
        if let Some(depth) = &mut descriptor.depth_stencil {
            depth.depth_compare = Some(CompareFunction::Always);
        }
        Ok(())
    }
}
