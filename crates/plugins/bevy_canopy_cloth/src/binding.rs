//! Where each vertex would be if it were not cloth, and which vertices keep to that.

use bevy::{
    ecs::system::SystemParam,
    math::Affine3A,
    mesh::{
        VertexAttributeValues,
        skinning::{SkinnedMesh, SkinnedMeshInverseBindposes},
    },
    prelude::*,
};
use bevy_canopy_core::attribute;
use canopy_cloth::Pattern;
use canopy_math::{bounds::Bounds, skin::blend};

use crate::{Anchor, Cloth, Select};

#[derive(SystemParam)]
pub struct Poses<'w, 's> {
    pub transforms: Query<'w, 's, &'static GlobalTransform>,
    pub bind_poses: Res<'w, Assets<SkinnedMeshInverseBindposes>>,
}

struct Skin {
    mesh: SkinnedMesh,
    joints: Vec<[u16; 4]>,
    weights: Vec<[f32; 4]>,
}

/// A mesh's vertices, and what moves them.
pub struct Binding {
    entity: Entity,
    positions: Vec<Vec3>,
    colours: Vec<[f32; 4]>,
    skin: Option<Skin>,
    /// What [`Select::Automatic`] stands for in a layout.
    usual: Option<Vec<u32>>,
    /// Particles that follow something else: the entity or the world, and their place in its space.
    held: Vec<(u32, Option<Entity>, Vec3)>,
}

impl Binding {
    pub fn new(entity: Entity, mesh: &Mesh, skin: Option<&SkinnedMesh>, usual: Option<Vec<u32>>) -> Self {
        let (positions, weights): (Vec<Vec3>, Vec<[f32; 4]>) = (
            attribute(mesh, Mesh::ATTRIBUTE_POSITION).to_vec(),
            attribute(mesh, Mesh::ATTRIBUTE_JOINT_WEIGHT).to_vec(),
        );
        let skin = match (skin, mesh.try_attribute(Mesh::ATTRIBUTE_JOINT_INDEX)) {
            (Some(skin), Ok(VertexAttributeValues::Uint16x4(joints)))
                if joints.len().min(weights.len()) >= positions.len() =>
            {
                Some(Skin { mesh: skin.clone(), joints: joints.clone(), weights })
            }
            _ => None,
        };
        Self {
            entity,
            positions,
            colours: attribute(mesh, Mesh::ATTRIBUTE_COLOR).to_vec(),
            skin,
            usual,
            held: Vec::new(),
        }
    }

    /// The pose that a teleport is measured by.
    pub fn root(&self, poses: &Poses) -> Affine3A {
        let joint = self.skin.as_ref().and_then(|skin| skin.mesh.joints.first());
        let entity = self.held.iter().find_map(|held| held.1).or(joint.copied()).unwrap_or(self.entity);
        poses.transforms.get(entity).map_or(Affine3A::IDENTITY, GlobalTransform::affine)
    }

    /// Overwrites `places` with these vertices in the world, as an ordinary mesh would have them.
    pub fn place(&self, vertices: impl Iterator<Item = u32>, poses: &Poses, places: &mut Vec<Vec3>) {
        let pose = |entity: Entity| poses.transforms.get(entity).map_or(Affine3A::IDENTITY, GlobalTransform::affine);
        let (own, vertices) = (pose(self.entity), vertices.map(|vertex| vertex as usize));
        places.clear();
        match self.skin.as_ref().and_then(|skin| Some((skin, poses.bind_poses.get(&skin.mesh.inverse_bindposes)?))) {
            Some((skin, binds)) => {
                let joints: Vec<Affine3A> = skin
                    .mesh
                    .joints
                    .iter()
                    .zip(binds.iter())
                    .map(|(&joint, &bind)| pose(joint) * Affine3A::from_mat4(bind))
                    .collect();
                places.extend(vertices.map(|vertex| {
                    blend(&joints, skin.joints[vertex], skin.weights[vertex]).transform_point3(self.positions[vertex])
                }));
            }
            None => places.extend(vertices.map(|vertex| own.transform_point3(self.positions[vertex]))),
        }
    }

    /// Overwrites `guide` with each particle's place. It returns false if an anchor is gone.
    pub fn guide(&self, pattern: &Pattern, poses: &Poses, guide: &mut Vec<Vec3>) -> bool {
        self.place(pattern.vertices.iter().copied(), poses, guide);
        self.held.iter().all(|&(particle, anchor, place)| {
            let placed =
                anchor.map_or(Some(place), |anchor| Some(poses.transforms.get(anchor).ok()?.transform_point(place)));
            placed.inspect(|placed| guide[particle as usize] = *placed).is_some()
        })
    }

    /// Works out the pins, and returns how far each particle may stray from its guide.
    pub fn tie(&mut self, cloth: &Cloth, pattern: &Pattern, poses: &Poses) -> Result<Vec<f32>, String> {
        let (mut places, mut held) = (Vec::new(), Vec::new());
        self.place(0..self.positions.len() as u32, poses, &mut places);
        let painted = || {
            (self.colours.len() >= places.len())
                .then_some(&self.colours)
                .ok_or("needs vertex colours, and the mesh has none")
        };
        let mut leashes = match cloth.leash {
            Some(leash) => pattern
                .select(painted().map_err(|cause| format!("leash {cause}"))?)
                .iter()
                .map(|colour| colour[leash.channel as usize].max(0.0) * leash.distance)
                .collect(),
            None => vec![f32::INFINITY; pattern.vertices.len()],
        };
        for (number, pin) in cloth.pins.iter().enumerate() {
            let those = |test: &dyn Fn(usize) -> bool| {
                (0..places.len() as u32).filter(|&vertex| test(vertex as usize)).collect::<Vec<u32>>()
            };
            let vertices = match &pin.select {
                Select::Automatic if cloth.leash.is_some() => continue,
                Select::Automatic => {
                    self.usual.clone().unwrap_or_else(|| usual_pins(&pattern.vertices, &places, cloth.physics.gravity))
                }
                Select::Vertices(vertices) => vertices.clone(),
                Select::Region { min, max } => those(&|vertex| {
                    Bounds { min: *min, max: *max }.grown(1e-5).overlaps(Bounds::of([self.positions[vertex]]))
                }),
                Select::Painted(channel) => {
                    let colours = painted().map_err(|cause| format!("pins.{number} {cause}"))?;
                    those(&|vertex| colours[vertex][*channel as usize] > 0.5)
                }
            };
            if vertices.is_empty() && pin.select != Select::Automatic {
                return Err(format!("pins.{number} selects no vertex"));
            }
            for vertex in vertices {
                let particle = pattern
                    .particles
                    .get(vertex as usize)
                    .ok_or_else(|| format!("pins.{number} names vertex {vertex}, but the mesh has {}", places.len()))?;
                let (Some(particle), place) = (*particle, places[vertex as usize]) else { continue };
                let (anchor, local) = match pin.to {
                    Anchor::Own => (None, None),
                    Anchor::World => (None, Some(place)),
                    Anchor::Entity(anchor) => match poses.transforms.get(anchor) {
                        Ok(pose) => (Some(anchor), Some(pose.affine().inverse().transform_point3(place))),
                        Err(_) => continue,
                    },
                };
                let known = self.held.iter().find(|old| (old.0, old.1) == (particle, anchor));
                held.extend(local.map(|local| known.copied().unwrap_or((particle, anchor, local))));
                leashes[particle as usize] = 0.0;
            }
        }
        self.held = held;
        Ok(leashes)
    }
}

/// The top edge, or the corners of a level sheet.
fn usual_pins(vertices: &[u32], places: &[Vec3], gravity: Vec3) -> Vec<u32> {
    let (up, place) = (-gravity.normalize_or(Vec3::NEG_Y), |vertex: &u32| places[*vertex as usize]);
    let furthest = |direction: Vec3| {
        vertices.iter().copied().max_by(|a, b| place(a).dot(direction).total_cmp(&place(b).dot(direction)))
    };
    let [top, bottom] = [up, -up].map(|direction| furthest(direction).map_or(0.0, |vertex| place(&vertex).dot(up)));
    let size = Bounds::of(vertices.iter().map(place)).size().length();
    if top - bottom > 0.02 * size {
        return vertices.iter().copied().filter(|vertex| place(vertex).dot(up) > top - 0.002 * size).collect();
    }
    // The first corner is the vertex furthest from the middle, and the others lie a quarter turn apart.
    let middle = vertices.iter().map(place).sum::<Vec3>() / vertices.len() as f32;
    let diagonal = vertices
        .iter()
        .map(|vertex| place(vertex) - middle)
        .max_by(|a, b| a.length_squared().total_cmp(&b.length_squared()))
        .unwrap_or(Vec3::X);
    [diagonal, -diagonal, diagonal.cross(up), up.cross(diagonal)].into_iter().filter_map(furthest).collect()
}
