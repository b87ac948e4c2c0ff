//! A scene, as its user describes it.

use std::sync::Arc;

use glam::{Affine3A, Vec3};

use crate::{
    light::{Lamp, Sky, Sun},
    material::Material,
    mesh::Mesh,
    volume::Volume,
};

/// Which sides of a mesh the camera sees, and emission leaves. Both sides block light.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sides {
    /// Front and back.
    Both,
    /// The side from which the mesh's own corners run anticlockwise.
    Front,
    /// The other side.
    Back,
}

/// A mesh in the world.
#[derive(Clone)]
pub struct Instance {
    /// Its shape.
    pub mesh: Arc<Mesh>,
    /// Its material.
    pub material: Arc<Material>,
    /// Its place. An instance whose place is not finite is left out.
    pub transform: Affine3A,
    /// The sides that show.
    pub sides: Sides,
    /// Whether the camera sees it directly.
    pub visible: bool,
    /// Whether it blocks the light of lamps, suns and sky.
    pub casts_shadow: bool,
    /// The number that the frame's object guide shows for it.
    pub object: u32,
    /// How it was in the previous frame, if that differs.
    pub past: Option<Past>,
    /// The group under which a [`Gather`](crate::Gather) counts the light that it bounces, below 255.
    pub axis: Option<u8>,
}

/// An instance as it was in the previous frame.
#[derive(Clone)]
pub struct Past {
    /// Its place then.
    pub transform: Affine3A,
    /// Its shape then, on the same triangles, if it has deformed since.
    pub mesh: Option<Arc<Mesh>>,
}

impl Instance {
    /// A still, visible instance with both sides.
    pub fn new(mesh: Arc<Mesh>, material: Arc<Material>, transform: Affine3A) -> Self {
        Self {
            mesh,
            material,
            transform,
            sides: Sides::Both,
            visible: true,
            casts_shadow: true,
            object: 0,
            past: None,
            axis: None,
        }
    }
}

/// What the camera sees where there is nothing. It gives no light.
#[derive(Clone, PartialEq)]
pub enum Backdrop {
    /// One radiance, after exposure.
    Colour(Vec3),
    /// A sky.
    Sky(Sky),
}

/// Everything that light meets.
#[derive(Clone)]
pub struct Description {
    /// The meshes.
    pub instances: Vec<Instance>,
    /// Point and spot lights.
    pub lamps: Vec<Lamp>,
    /// Distant lights.
    pub suns: Vec<Sun>,
    /// Light from all around.
    pub sky: Option<Sky>,
    /// The same radiance from every direction, in cd/m², on top of the sky's.
    pub ambient: Vec3,
    /// What the camera sees of the distance.
    pub backdrop: Backdrop,
    /// Smoke and fire.
    pub volumes: Vec<Volume>,
    /// Scales all light but emission into the frame's radiance.
    pub exposure: f32,
}

impl Default for Description {
    fn default() -> Self {
        Self {
            instances: Vec::new(),
            lamps: Vec::new(),
            suns: Vec::new(),
            sky: None,
            ambient: Vec3::ZERO,
            backdrop: Backdrop::Colour(Vec3::ZERO),
            volumes: Vec::new(),
            exposure: 1.0,
        }
    }
}
