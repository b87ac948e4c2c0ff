//! Solids that smoke flows around and cloth drapes over.

use std::sync::Arc;

use bevy::{platform::collections::HashMap, prelude::*};
use canopy_math::collider::{Shape, Shell, Solid, blend_poses};

use crate::{CanopySystems, Clock, Edits, Problems, Step, StepSystems, positions, triangles, uncompressed};

/// Anything faster than this, in m/s, has jumped rather than moved, and pushes nothing on its way.
pub const TELEPORT_SPEED: f32 = 120.0;

/// Makes an entity a solid for smoke, fire and cloth. It follows the entity's transform, scale
/// included, and is never pushed back. By default it takes the shape of the entity's [`Mesh3d`].
#[derive(Component, Reflect, Clone, Copy, Debug, PartialEq)]
#[reflect(Component, Default)]
#[require(Transform)]
pub struct Collider {
    /// Its form.
    pub shape: Shape,
    /// Coulomb's coefficient against cloth: 0 is ice, and 1 is rubber.
    #[reflect(@0.0..=10.0)]
    pub friction: f32,
}

impl Default for Collider {
    fn default() -> Self {
        Self::new(Shape::Mesh)
    }
}

impl Collider {
    /// A collider of this shape.
    pub const fn new(shape: Shape) -> Self {
        Self { shape, friction: 0.5 }
    }

    /// Matches Bevy's [`Sphere`].
    pub const fn sphere(radius: f32) -> Self {
        Self::new(Shape::Sphere { radius })
    }

    /// Matches Bevy's [`Capsule3d`].
    pub const fn capsule(radius: f32, length: f32) -> Self {
        Self::new(Shape::Capsule { radius, length })
    }

    /// Matches Bevy's [`Cuboid`], from its full lengths.
    pub const fn cuboid(x: f32, y: f32, z: f32) -> Self {
        Self::new(Shape::Box { size: Vec3::new(x, y, z) })
    }

    /// Matches Bevy's [`Torus`] with these fields.
    pub const fn torus(major_radius: f32, minor_radius: f32) -> Self {
        Self::new(Shape::Torus { major_radius, minor_radius })
    }

    /// The ground: everything below the entity's own y = 0.
    pub const fn plane() -> Self {
        Self::new(Shape::Plane)
    }

    /// The entity's own [`Mesh3d`], open or closed.
    pub const fn mesh() -> Self {
        Self::new(Shape::Mesh)
    }

    /// The same collider with another friction.
    pub const fn with_friction(self, friction: f32) -> Self {
        Self { friction, ..self }
    }
}

/// Every [`Collider`] over the current step, refreshed in [`StepSystems::Surroundings`], and on
/// every frame before the first step and while paused.
#[derive(Resource, Clone, Debug, Default, Deref)]
pub struct Solids(pub Vec<Solid>);

/// The last good state of each collider, in the order of their arrival.
#[derive(Resource, Default)]
struct Tracked {
    solids: Vec<(Entity, Solid)>,
    places: HashMap<Entity, usize>,
    /// `None` for a mesh that was refused.
    shells: HashMap<AssetId<Mesh>, Option<Arc<Shell>>>,
}

pub(crate) fn plugin(app: &mut App) {
    app.init_resource::<Solids>()
        .init_resource::<Tracked>()
        .add_message::<AssetEvent<Mesh>>()
        .add_systems(
            PostUpdate,
            (track_colliders, move_solids.run_if(|clock: Res<Clock>| !clock.is_running() || clock.steps() == 0))
                .chain()
                .before(CanopySystems::Prepare)
                .after(TransformSystems::Propagate),
        )
        .add_systems(Step, move_solids.in_set(StepSystems::Surroundings));
}

fn track_colliders(
    colliders: Query<(Entity, Ref<Collider>, Option<&Mesh3d>, &GlobalTransform)>,
    meshes: Option<Res<Assets<Mesh>>>,
    mut edits: Edits<Mesh>,
    clock: Res<Clock>,
    mut tracked: ResMut<Tracked>,
    mut problems: Problems,
) {
    let Tracked { solids, places, shells } = &mut *tracked;
    edits.read_all().iter().for_each(|id| _ = shells.remove(id));
    let count = solids.len();
    solids.retain(|(entity, _)| colliders.contains(*entity));
    if solids.len() < count {
        *places = solids.iter().enumerate().map(|(place, (entity, _))| (*entity, place)).collect();
    }
    for (entity, collider, mesh, transform) in &colliders {
        if collider.is_changed() && problems.check(entity, &*collider) {
            let place = *places.entry(entity).or_insert_with(|| {
                solids.push((entity, Solid::still(collider.shape, transform.affine())));
                solids.len() - 1
            });
            (solids[place].1.shape, solids[place].1.friction) = (collider.shape, collider.friction);
        }
        let Some(&place) = places.get(&entity) else { continue };
        let solid = &mut solids[place].1;
        if !clock.is_running() {
            solid.to = transform.affine();
        }
        solid.shell = match (solid.shape, mesh) {
            (Shape::Mesh, Some(mesh)) => meshes.as_ref().and_then(|meshes| meshes.get(mesh)).and_then(|asset| {
                let build = || shell(asset).map_err(|cause| problems.error(entity, format!("Collider: {cause}"))).ok();
                shells.entry(mesh.id()).or_insert_with(build).clone()
            }),
            (Shape::Mesh, None) => {
                problems.error(entity, "Collider.shape is Mesh, but the entity has no Mesh3d");
                None
            }
            _ => None,
        };
    }
}

/// A mesh as a solid, or as the shape of a source.
pub fn shell(mesh: &Mesh) -> Result<Arc<Shell>, Box<dyn std::error::Error>> {
    let mesh = &*uncompressed(mesh);
    let points: Vec<Vec3> = positions(mesh)?.iter().copied().map(Vec3::from).collect();
    let shell = Shell::new(&points, &triangles(mesh)?);
    Ok(Arc::new(shell.ok_or("the mesh needs finite positions and a triangle with some area")?))
}

fn move_solids(
    transforms: Query<&GlobalTransform>,
    clock: Res<Clock>,
    mut tracked: ResMut<Tracked>,
    mut solids: ResMut<Solids>,
) {
    let usable = |pose: &bevy::math::Affine3A| pose.is_finite() && pose.inverse().is_finite();
    solids.0.clear();
    for (entity, solid) in &mut tracked.solids {
        let Ok(target) = transforms.get(*entity).map(GlobalTransform::affine) else { continue };
        let (steps, secs) = (clock.steps_left().max(1) as f32, clock.step_secs());
        let continues =
            usable(&solid.to) && solid.to.translation.distance(target.translation) < TELEPORT_SPEED * secs * steps;
        solid.from = if continues { solid.to } else { target };
        (solid.to, solid.secs) = (blend_poses(&solid.from, &target, steps.recip()), secs);
        // A scale of zero is a common way to hide something.
        if usable(&solid.to) && (solid.shape != Shape::Mesh || solid.shell.is_some()) {
            solids.0.push(solid.clone());
        }
    }
}
