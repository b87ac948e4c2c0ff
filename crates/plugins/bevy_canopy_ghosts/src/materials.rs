//! Faint copies of materials, shared by all the ghosts that look alike.

use std::sync::Arc;

use bevy::{platform::collections::HashMap, prelude::*, sprite_render::AlphaMode2d};
use bevy_canopy_core::Edits;

/// How a ghost differs from what it follows.
#[derive(Clone, Copy, PartialEq)]
pub struct Shade {
    /// Multiplies colour and alpha.
    pub tint: Vec4,
    /// 0 for a copy of the principal that is drawn over its ghosts, then from the newest ghost on.
    pub rank: u32,
}

impl Shade {
    pub fn apply(self, colour: Color) -> Color {
        LinearRgba::from_vec4(colour.to_linear().to_vec4() * self.tint).into()
    }
}

pub trait Fade: Asset {
    fn faded(&self, shade: Shade) -> Self;
}

impl Fade for StandardMaterial {
    fn faded(&self, shade: Shade) -> Self {
        let solid = self.alpha_mode == AlphaMode::Opaque;
        Self {
            base_color: shade.apply(if solid { self.base_color.with_alpha(1.0) } else { self.base_color }),
            emissive: LinearRgba::from_vec3(self.emissive.to_vec3() * shade.tint.truncate()),
            alpha_mode: if matches!(self.alpha_mode, AlphaMode::Add | AlphaMode::Multiply) {
                self.alpha_mode
            } else {
                AlphaMode::Blend
            },
            // This sorts ghosts from the oldest, then the principal's copy, then all else that is blended.
            depth_bias: if shade.rank == 0 { 0.0 } else { -100.0 * (shade.rank + 1) as f32 },
            specular_transmission: 0.0,
            ..self.clone()
        }
    }
}

impl Fade for ColorMaterial {
    fn faded(&self, shade: Shade) -> Self {
        Self { color: shade.apply(self.color), alpha_mode: AlphaMode2d::Blend, ..self.clone() }
    }
}

#[derive(Resource)]
pub struct Pool<M: Fade>(HashMap<(AssetId<M>, [u32; 4], u32), (Shade, Handle<M>)>);

impl<M: Fade> Default for Pool<M> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<M: Fade> Pool<M> {
    /// `None` until the source has loaded.
    pub fn get(&mut self, source: AssetId<M>, shade: Shade, materials: &mut ResMut<Assets<M>>) -> Option<Handle<M>> {
        let key = (source, shade.tint.to_array().map(f32::to_bits), shade.rank);
        if !self.0.contains_key(&key) {
            let faded = materials.get(source)?.faded(shade);
            self.0.insert(key, (shade, materials.add(faded)));
        }
        self.0.get(&key).map(|(_, handle)| handle.clone())
    }
}

/// Follows edits to the sources, and lets go of the copies that no ghost uses.
pub fn refresh<M: Fade>(mut pool: ResMut<Pool<M>>, mut materials: ResMut<Assets<M>>, mut edits: Edits<M>) {
    pool.0.retain(|_, (_, handle)| matches!(handle, Handle::Strong(shared) if Arc::strong_count(shared) > 1));
    let edited = edits.read();
    for (&(source, ..), (shade, handle)) in
        pool.0.iter().filter(|(key, _)| !edited.is_empty() && edited.contains(&key.0))
    {
        if let Some(faded) = materials.get(source).map(|material| material.faded(*shade)) {
            let _ = materials.insert(handle, faded);
        }
    }
}
