//! One cloth in motion, with the mesh that shows it.

use bevy::{
    asset::RenderAssetUsages,
    math::Affine3A,
    mesh::{Indices, PrimitiveTopology, VertexAttributeValues, skinning::SkinnedMesh},
    prelude::*,
};
use bevy_canopy_core::{Clock, TELEPORT_SPEED, attribute, triangles, uncompressed};
use canopy_cloth::{Cut, Drawing, Outcome, Pattern, Solver, Surroundings};

use crate::{
    Cloth, Select,
    binding::{Binding, Poses},
};

/// Pins whose speed changes by more than this in one step, in m/s, have jumped.
const JOLT: f32 = 45.0;

pub struct Garment {
    pub solver: Solver,
    /// The last valid settings.
    pub cloth: Cloth,
    binding: Binding,
    drawing: Drawing,
    /// The guide in this frame, and at the end of the last step.
    target: Vec<Vec3>,
    guide: Vec<Vec3>,
    /// One pinned particle, with its velocity over the last step.
    witness: Option<(usize, Vec3)>,
    root: Affine3A,
    shown: Vec<Vec3>,
    /// The step, the fraction past it and the transform that the mesh shows.
    drawn: Option<(u64, f32, Affine3A)>,
    moves: u64,
}

/// A layout's mesh, as it is first hung.
pub fn layout_mesh(cut: &Cut) -> Mesh {
    Mesh::new(PrimitiveTopology::TriangleList, RenderAssetUsages::default())
        .with_inserted_attribute(Mesh::ATTRIBUTE_POSITION, cut.hung.clone())
        .with_inserted_attribute(Mesh::ATTRIBUTE_UV_0, cut.uvs.clone())
        .with_inserted_indices(Indices::U32(cut.triangles.as_flattened().to_vec()))
}

impl Garment {
    /// The cloth, and the copy of `source` that it will draw into.
    pub fn new(
        entity: Entity,
        cloth: &Cloth,
        source: &Mesh,
        cut: Option<&Cut>,
        skin: Option<&SkinnedMesh>,
        poses: &Poses,
    ) -> Result<(Self, Mesh), String> {
        let source = &*uncompressed(source);
        let triangles = triangles(source).map_err(|error| error.to_string())?;
        let (binding, uvs) = (
            Binding::new(entity, source, skin, cut.map(|cut| cut.pins.clone())),
            attribute(source, Mesh::ATTRIBUTE_UV_0),
        );
        let (mut rest, root) = (Vec::new(), binding.root(poses));
        match (cut, skin) {
            (None, Some(_)) => binding.place(0..source.count_vertices() as u32, poses, &mut rest),
            _ => {
                let flat = cut.map_or_else(|| attribute(source, Mesh::ATTRIBUTE_POSITION), |cut| &cut.rest[..]);
                rest.extend(flat.iter().map(|&point| root.transform_vector3(point)));
            }
        }
        let (pattern, mut target) =
            (Pattern::new(&rest, uvs, &triangles).map_err(|error| error.to_string())?, Vec::new());
        binding.guide(&pattern, poses, &mut target);
        if !target.iter().all(|point| point.is_finite()) {
            return Err("its transform is not finite".into());
        }
        let drawing = Drawing::new(&pattern, &triangles, attribute(source, Mesh::ATTRIBUTE_NORMAL), uvs);
        let solver = Solver::new(pattern, &target, cloth.fabric, cloth.physics);
        let (cloth, guide) = (cloth.clone(), target.clone());
        let mut garment = Self {
            solver,
            cloth: cloth.clone(),
            binding,
            drawing,
            target,
            guide,
            witness: None,
            root,
            shown: Vec::new(),
            drawn: None,
            moves: 0,
        };
        garment.configure(&cloth, poses)?;
        garment.reset();

        let mut mesh = source.clone();
        mesh.asset_usage = RenderAssetUsages::default();
        mesh.insert_attribute(Mesh::ATTRIBUTE_NORMAL, vec![Vec3::Y; rest.len()]);
        let painted = cloth.leash.is_some() || cloth.pins.iter().any(|pin| matches!(pin.select, Select::Painted(_)));
        for unused in [Mesh::ATTRIBUTE_JOINT_INDEX, Mesh::ATTRIBUTE_JOINT_WEIGHT]
            .into_iter()
            .chain(painted.then_some(Mesh::ATTRIBUTE_COLOR))
        {
            mesh.remove_attribute(unused);
        }
        Ok((garment, mesh))
    }

    /// Takes valid settings, and keeps the motion. On an error nothing changes.
    pub fn configure(&mut self, cloth: &Cloth, poses: &Poses) -> Result<(), String> {
        let leashes = self.binding.tie(cloth, self.solver.pattern(), poses)?;
        self.binding.guide(self.solver.pattern(), poses, &mut self.target);
        self.solver.configure(cloth.fabric, cloth.physics);
        self.solver.set_leashes(&leashes, &self.guide);
        let pinned = leashes.iter().position(|&leash| leash == 0.0);
        self.witness = pinned.map(|particle| (particle, self.witness.map_or(Vec3::ZERO, |old| old.1)));
        (self.cloth, self.root) = (cloth.clone(), self.binding.root(poses));
        Ok(())
    }

    pub fn reset(&mut self) {
        self.guide.clone_from(&self.target);
        self.solver.reset(&self.guide);
        self.moves += 1;
    }

    /// Follows this frame's transforms. A jump, or a move while paused, takes the whole cloth along.
    pub fn follow(&mut self, poses: &Poses, clock: &Clock, frame_secs: f32) {
        let before = self.witness.map(|(particle, _)| self.target[particle]);
        let mut target = std::mem::take(&mut self.shown);
        if !self.binding.guide(self.solver.pattern(), poses, &mut target) {
            let _ = self.configure(&self.cloth.clone(), poses);
            return;
        }
        if target != self.target && target.iter().all(|point| point.is_finite()) {
            std::mem::swap(&mut self.target, &mut target);
            self.drawn = None;
        }
        self.shown = target;
        let root = self.binding.root(poses);
        let motion = root * std::mem::replace(&mut self.root, root).inverse();
        let Some(((particle, velocity), before)) = self.witness.zip(before) else { return };
        let (moved, secs) = (self.target[particle] - before, frame_secs.max(clock.step_secs()));
        let sudden = moved.distance(velocity * frame_secs).min(moved.length()) > JOLT * secs
            || moved.length() > 10.0 * TELEPORT_SPEED * secs;
        if (sudden || (moved != Vec3::ZERO && !clock.is_running())) && motion.is_finite() {
            self.guide.clone_from(&self.target);
            self.solver.carry(motion, &self.guide);
            self.moves += 1;
        }
    }

    /// Takes a step, and says whether the cloth moved.
    pub fn step(&mut self, clock: &Clock, surroundings: &Surroundings) -> bool {
        let (share, secs) = ((clock.steps_left() as f32 + clock.overstep_fraction()).recip(), clock.step_secs());
        if let Some((particle, velocity)) = &mut self.witness {
            *velocity = (self.target[*particle] - self.guide[*particle]) * share / secs;
        }
        for (guide, &target) in self.guide.iter_mut().zip(&self.target) {
            *guide = if guide.distance_squared(target) < 1e-10 { target } else { *guide + (target - *guide) * share };
        }
        let gases = if self.cloth.coupled { surroundings.gases } else { &[] };
        match self.solver.step(secs, &self.guide, &Surroundings { gases, ..*surroundings }) {
            Outcome::Moved => self.moves += 1,
            Outcome::Diverged => self.reset(),
            Outcome::Rested => return false,
        }
        true
    }

    /// Whether the mesh needs drawing for this frame, in which case it counts as drawn.
    pub fn is_due(&mut self, clock: &Clock, transform: Affine3A) -> bool {
        let state =
            Some((self.moves, if self.solver.is_asleep() { 1.0 } else { clock.overstep_fraction() }, transform));
        transform.inverse().is_finite() && std::mem::replace(&mut self.drawn, state) != state
    }

    pub fn draw(&mut self, mesh: &mut Mesh) {
        let Some((_, fraction, transform)) = self.drawn else { return };
        self.solver.blend(fraction, &self.target, &mut self.shown);
        self.drawing.update(&self.shown, &transform.inverse());
        for (attribute, values) in mesh.try_attributes_mut().into_iter().flatten() {
            match values {
                VertexAttributeValues::Float32x3(values) if *attribute == Mesh::ATTRIBUTE_POSITION => {
                    self.drawing.write_positions(values)
                }
                VertexAttributeValues::Float32x3(values) if *attribute == Mesh::ATTRIBUTE_NORMAL => {
                    self.drawing.write_normals(values)
                }
                VertexAttributeValues::Float32x4(values) if *attribute == Mesh::ATTRIBUTE_TANGENT => {
                    self.drawing.write_tangents(values)
                }
                _ => {}
            }
        }
    }
}
