//! Stepping each box, and publishing its gas.

use std::sync::Arc;

use bevy::{math::Affine3A, prelude::*};
use bevy_canopy_core::{
    CanopySystems, Clock, Medium, Problems, Sheet, Solids, Stats, Step, StepSystems, Winds, Workers, shell,
};
use canopy_fluid::{Domain, Outflow, Solver, Source, Surroundings};
use canopy_math::{
    bounds::Bounds,
    collider::{Shape, Shell, Solid, blend_poses},
    medium::Gas,
};

use rayon::prelude::*;

use crate::{Emitter, Fluid};

/// Pre-warming does at most this many cell steps in one step of the clock, so a large box takes a few frames.
const PREWARM_WORK: u32 = 1 << 24;

/// Empties one box, or all of them, and starts their bursts again.
#[derive(Message, Clone, Copy, Debug, Default)]
pub struct ResetFluid(pub Option<Entity>);

#[derive(Component)]
pub struct Simulation {
    solver: Solver,
    /// The last valid settings.
    pub fluid: Fluid,
    pose: Affine3A,
    /// Seconds of pre-warming that are still due.
    owed: f32,
    /// The gas before the published one, whose memory the next one takes once no one holds it.
    spare: Option<Arc<Gas>>,
}

#[derive(Component)]
struct Emission {
    /// The last valid settings.
    emitter: Emitter,
    shell: Option<Arc<Shell>>,
    pose: Affine3A,
    age: f64,
}

pub fn plugin(app: &mut App) {
    app.add_message::<ResetFluid>()
        .add_systems(PostUpdate, (prepare_emitters, prepare_boxes).chain().in_set(CanopySystems::Prepare))
        .add_systems(Step, step.in_set(StepSystems::Fluid))
        .add_observer(|removed: On<Remove<Fluid>>, mut commands: Commands| {
            _ = commands.entity(removed.entity).try_remove::<(Simulation, Medium)>()
        })
        .add_observer(|removed: On<Remove<Emitter>>, mut commands: Commands| {
            _ = commands.entity(removed.entity).try_remove::<Emission>()
        });
}

fn extent(fluid: &Fluid, transform: &GlobalTransform) -> Bounds {
    Bounds { min: fluid.size * Vec3::new(-0.5, 0.0, -0.5), max: fluid.size * Vec3::new(0.5, 1.0, 0.5) }
        .transformed(&transform.affine())
}

fn prepare_emitters(
    mut emitters: Query<(Entity, Ref<Emitter>, Option<&mut Emission>, &GlobalTransform, Option<&Mesh3d>)>,
    boxes: Query<(&Fluid, &GlobalTransform)>,
    meshes: Res<Assets<Mesh>>,
    mut commands: Commands,
    mut problems: Problems,
) {
    for (entity, emitter, emission, transform, mesh) in &mut emitters {
        if (emission.is_some() && !emitter.is_changed()) || !problems.check(entity, &*emitter) {
            continue;
        }
        let shell = match (emitter.shape, mesh, emission.as_ref().and_then(|emission| emission.shell.clone())) {
            (Shape::Mesh, _, Some(known)) => Some(known),
            // It waits for its mesh, so that a burst is not lost.
            (Shape::Mesh, Some(mesh), None) => match meshes.get(mesh).map(shell) {
                Some(built) => built.map_err(|cause| problems.error(entity, format!("Emitter: {cause}"))).ok(),
                None => continue,
            },
            (Shape::Mesh, None, None) => {
                problems.error(entity, "Emitter.shape is Mesh, but the entity has no Mesh3d");
                None
            }
            _ => None,
        };
        if let Some(mut emission) = emission {
            emission.age *= f64::from(emission.emitter.enabled);
            (emission.emitter, emission.shell) = (*emitter, shell);
            continue;
        }
        let reach = Solid { shell: shell.clone(), ..Solid::still(emitter.shape, transform.affine()) }.bounds();
        if !boxes.iter().any(|(fluid, transform)| extent(fluid, transform).overlaps(reach)) {
            commands.entity(entity).try_insert_if_new(Fluid::default());
        }
        commands.entity(entity).try_insert(Emission { emitter: *emitter, shell, pose: transform.affine(), age: 0.0 });
    }
}

fn prepare_boxes(
    mut boxes: Query<(Entity, Ref<Fluid>, Option<&mut Simulation>, Ref<GlobalTransform>)>,
    mut emissions: Query<&mut Emission>,
    mut resets: MessageReader<ResetFluid>,
    clock: Res<Clock>,
    mut commands: Commands,
    mut problems: Problems,
) {
    let resets: Vec<Option<Entity>> = resets.read().map(|reset| reset.0).collect();
    for (entity, fluid, simulation, transform) in &mut boxes {
        let reset = resets.iter().any(|target| target.is_none_or(|target| target == entity));
        let edited = (fluid.is_changed() || simulation.is_none()) && problems.check(entity, &*fluid);
        let Some(fluid) = (if edited { Some(*fluid) } else { simulation.as_ref().map(|old| old.fluid) }) else {
            continue;
        };
        let (scale, rotation, translation) = transform.to_scale_rotation_translation();
        let (pose, size) =
            (Affine3A::from_rotation_translation(rotation.normalize(), translation), fluid.size * scale.abs());
        if !(pose.is_finite() && size.min_element() > 1e-4 && size.max_element() < 1e6) {
            problems.error(entity, "Fluid has no place: its transform is not finite, or has no size");
            continue;
        }
        let domain = Domain { size, resolution: fluid.resolution, open: fluid.open };
        let fits = |old: Domain| old.cells() == domain.cells() && (old.cell() / domain.cell() - 1.0).abs() < 0.01;
        if let Some(mut simulation) = simulation.filter(|old| fits(old.solver.domain()) && !reset) {
            let Simulation { solver, .. } = &mut *simulation;
            solver.set_open(fluid.open);
            solver.air = fluid.air;
            if !clock.is_running() && simulation.pose != pose {
                simulation.pose = pose;
                simulation.solver.carry_to(pose);
                commands.entity(entity).try_insert(simulation.publish());
            }
            simulation.fluid = fluid;
            continue;
        }
        let whole = extent(&fluid, &transform);
        emissions
            .iter_mut()
            .filter(|emission| reset && whole.overlaps(Bounds::of([emission.pose.translation.into()]).grown(0.01)))
            .for_each(|mut emission| emission.age = 0.0);
        let mut simulation =
            Simulation { solver: Solver::new(domain, fluid.air, pose), fluid, pose, owed: fluid.prewarm, spare: None };
        commands.entity(entity).try_insert((simulation.publish(), simulation));
    }
}

impl Simulation {
    fn publish(&mut self) -> Medium {
        let mut gas = self.spare.take().and_then(Arc::into_inner).unwrap_or_default();
        self.solver.publish(&mut gas);
        Medium(Arc::new(gas))
    }
}

impl Emission {
    fn advance(&mut self, target: Affine3A, clock: &Clock) -> Option<Source> {
        let (Emitter { enabled, shape, smoke, heat, fuel, colour, direction, speed, turbulence, timing }, secs) =
            (self.emitter, clock.step_secs());
        let continues = self.pose.translation.distance(target.translation) < bevy_canopy_core::TELEPORT_SPEED * secs;
        let from = if continues && self.pose.inverse().is_finite() { self.pose } else { target };
        self.pose = blend_poses(&from, &target, (clock.steps_left() as f32).recip());
        let on = enabled && timing.is_on(self.age, secs) && self.pose.inverse().is_finite();
        self.age += f64::from(secs);
        let velocity = self.pose.transform_vector3(direction).normalize_or_zero() * speed;
        on.then(|| Source {
            solid: Solid { shell: self.shell.clone(), to: self.pose, secs, ..Solid::still(shape, from) },
            outflow: Outflow { smoke, heat, fuel, velocity, turbulence },
            colour: colour.to_linear().to_vec3().clamp(Vec3::ZERO, Vec3::ONE),
        })
    }
}

fn step(
    mut boxes: Query<(&mut Simulation, &mut Medium, &GlobalTransform)>,
    mut emissions: Query<(Entity, &mut Emission, &GlobalTransform)>,
    sheets: Query<&Sheet>,
    (clock, winds, solids, workers): (Res<Clock>, Res<Winds>, Res<Solids>, Res<Workers>),
    mut stats: ResMut<Stats>,
) {
    let sources: Vec<Source> = emissions
        .iter_mut()
        .sort::<Entity>()
        .filter_map(|(_, mut emission, transform)| emission.advance(transform.affine(), &clock))
        .collect();
    let sheets: Vec<_> = sheets.iter().filter(|sheet| sheet.seals).map(|sheet| &sheet.surface).collect();
    let (surroundings, secs) =
        (Surroundings { wind: &winds, solids: &solids, sheets: &sheets, sources: &sources }, clock.step_secs());
    let advance = |(mut simulation, mut medium, transform): (Mut<Simulation>, Mut<Medium>, &GlobalTransform)| {
        let (_, rotation, translation) = transform.to_scale_rotation_translation();
        let target =
            Some(Affine3A::from_rotation_translation(rotation.normalize(), translation)).filter(Affine3A::is_finite);
        let pose =
            blend_poses(&simulation.pose, &target.unwrap_or(simulation.pose), (clock.steps_left() as f32).recip());
        simulation.pose = pose;
        simulation.solver.move_to(pose);
        let extra = ((simulation.owed / secs).round() as u32)
            .min(PREWARM_WORK / simulation.solver.domain().cells().element_product());
        simulation.owed -= extra as f32 * secs;
        if (0..=extra).fold(false, |changed, _| simulation.solver.step(secs, &surroundings) | changed) {
            let fresh = simulation.publish();
            simulation.spare = Some(std::mem::replace(&mut *medium, fresh).0);
        }
    };
    let boxes: Vec<_> = boxes.iter_mut().collect();
    stats.time("fluid_ms", || workers.run(|| boxes.into_par_iter().for_each(advance)));
}
