//! Glass as two layers: one tints what is behind it, and one adds what it reflects.

use std::any::TypeId;

use bevy::{
    camera::visibility::{RenderLayers, VisibilityClass},
    light::NotShadowCaster,
    prelude::*,
};
use bevy_canopy_core::{Edits, Untraced};

/// Draws a mesh as clear glass in the rasteriser, tinted by its material's base colour. The tracer
/// and the baker go on seeing that material.
///
/// Unlike Bevy's own transmission it shows glass through glass, and needs no extra pass. It does
/// not bend light. The camera should have `Hdr`, or the tint is applied after tone mapping.
#[derive(Component, Reflect, Clone, Copy, Debug, Default, PartialEq)]
#[reflect(Component, Default)]
pub struct TwoLayerGlass;

#[derive(Component)]
pub struct Layers([Entity; 2]);

pub fn plugin(app: &mut App) {
    app.add_observer(restore);
}

fn layers(glass: &StandardMaterial) -> [StandardMaterial; 2] {
    // A solid takes its colour once. A thin wall takes it at every crossing, from either side.
    let (thin, reflectivity) = (glass.thickness <= 0.0, 0.16 * glass.reflectance.powi(2));
    let cull_mode = glass.cull_mode.filter(|_| !thin);
    // What is reflected does not pass, which over a curved surface is half as much again as head on.
    let passed = glass.base_color.to_linear().to_vec3() * (1.0 - 1.5 * reflectivity);
    let tint = StandardMaterial {
        base_color: LinearRgba::from_vec3(passed).into(),
        base_color_texture: glass.base_color_texture.clone(),
        uv_transform: glass.uv_transform,
        unlit: true,
        fog_enabled: false,
        alpha_mode: AlphaMode::Multiply,
        cull_mode,
        ..default()
    };
    let sheen = StandardMaterial {
        base_color: Color::BLACK,
        base_color_texture: None,
        specular_transmission: 0.0,
        fog_enabled: false,
        alpha_mode: AlphaMode::Add,
        double_sided: thin,
        cull_mode,
        depth_bias: glass.depth_bias + 1e-3,
        ..glass.clone()
    };
    [tint, sheen]
}

pub fn layer_glass(
    mut panes: Query<
        (
            Entity,
            Ref<Mesh3d>,
            Ref<MeshMaterial3d<StandardMaterial>>,
            Option<Ref<RenderLayers>>,
            Option<&Layers>,
            Option<&mut VisibilityClass>,
        ),
        With<TwoLayerGlass>,
    >,
    axes: Query<(), Changed<crate::OnAxis>>,
    (mut materials, mut edits): (ResMut<Assets<StandardMaterial>>, Edits<StandardMaterial>),
    mut commands: Commands,
) {
    let edited = edits.read();
    for (pane, mesh, material, shown_on, known, class) in &mut panes {
        let restyled = material.is_changed() || edited.contains(&material.id()) || axes.contains(pane);
        let due = known.is_none() || restyled || mesh.is_changed() || shown_on.as_ref().is_some_and(Ref::is_changed);
        let Some(looks) = materials.get(material.id()).filter(|_| due).map(layers) else { continue };
        let spawn = |()| commands.spawn((ChildOf(pane), Transform::default(), Untraced, NotShadowCaster)).id();
        let children = known.map_or_else(|| [(); 2].map(spawn), |known| known.0);
        for (child, look) in children.into_iter().zip(looks) {
            let shown_on = shown_on.as_deref().cloned().unwrap_or_default();
            commands.entity(child).try_insert(((*mesh).clone(), MeshMaterial3d(materials.add(look)), shown_on));
        }
        commands.entity(pane).try_insert(Layers(children));
        // Without this class no camera draws it, yet it stays visible to all else.
        class.into_iter().for_each(|mut class| class.retain(|kind| *kind != TypeId::of::<Mesh3d>()));
    }
}

fn restore(
    removed: On<Remove<TwoLayerGlass>>,
    mut panes: Query<(&Layers, Option<&mut VisibilityClass>)>,
    mut commands: Commands,
) {
    if let Ok((layers, class)) = panes.get_mut(removed.entity) {
        layers.0.into_iter().for_each(|child| commands.entity(child).try_despawn());
        class.into_iter().for_each(|mut class| class.push(TypeId::of::<Mesh3d>()));
        commands.entity(removed.entity).try_remove::<Layers>();
    }
}
