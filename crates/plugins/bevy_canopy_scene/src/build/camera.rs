//! A scene's camera: its settings, and where it stands.

use bevy::{
    camera::{Exposure, Hdr, primitives::Aabb},
    core_pipeline::tonemapping::{DebandDither, Tonemapping},
    ecs::system::SystemParam,
    pbr::ScreenSpaceTransmission,
    post_process::dof::DepthOfField,
    prelude::*,
    transform::helper::TransformHelper,
};
use bevy_canopy_core::Untraced;
use bevy_canopy_temporal::Temporal;
use bevy_canopy_trace::PathTraced;
use canopy_math::bounds::Bounds;

use super::{Built, Offline, SceneStatus, model::ModelCamera};
use crate::{Pace, SceneAge, SceneSettings, Tracing, View};

/// On a scene's camera.
#[derive(Component, Clone, Copy, Debug, Default, PartialEq)]
pub struct SceneCamera {
    /// The point that it orbits, in the scene's space.
    pub pivot: Vec3,
    /// The box around the scene's meshes when it was framed.
    framed: Option<Bounds>,
}

pub fn equip(camera: &mut EntityWorldMut, settings: &SceneSettings) {
    let view = settings.camera.unwrap_or_default();
    if !camera.contains::<SceneCamera>() {
        let black =
            (Camera { clear_color: Color::BLACK.into(), ..default() }, AmbientLight { brightness: 0.0, ..default() });
        camera.insert((Name::new("camera"), SceneCamera::default(), Camera3d::default(), black));
    }
    // A traced picture needs none of these, and a software renderer pays dearly for them.
    match settings.trace.enabled {
        true => camera.insert(Msaa::Off).remove::<(Hdr, ScreenSpaceTransmission)>(),
        false => camera.insert((Msaa::Sample4, Hdr, ScreenSpaceTransmission::default())),
    };
    let tonemapping = settings.finish.tone_mapper.resolve(default());
    camera.insert((
        Exposure { ev100: view.exposure },
        settings.finish,
        tonemapping,
        if tonemapping == Tonemapping::None { DebandDither::Disabled } else { DebandDither::Enabled },
        Temporal { history: settings.history, denoise: settings.denoise },
    ));
    match view.f_stop.zip(view.eye) {
        Some((aperture_f_stops, eye)) => {
            camera.insert(DepthOfField { aperture_f_stops, focal_distance: eye.distance(view.target), ..default() })
        }
        None => camera.remove::<DepthOfField>(),
    };
}

#[derive(SystemParam)]
pub struct Contents<'w, 's> {
    children: Query<'w, 's, &'static Children>,
    meshes: Query<'w, 's, &'static Aabb, (With<Mesh3d>, Without<Untraced>)>,
    cameras: Query<'w, 's, (&'static ModelCamera, &'static Projection)>,
    transforms: TransformHelper<'w, 's>,
}

impl Contents<'_, '_> {
    fn place(&self, scene: Entity, entity: Entity) -> Option<Transform> {
        Some(
            self.transforms
                .compute_global_transform(entity)
                .ok()?
                .reparented_to(&self.transforms.compute_global_transform(scene).ok()?),
        )
    }

    fn bounds(&self, scene: Entity) -> Option<Bounds> {
        let of = |entity: Entity| {
            let aabb = self.meshes.get(entity).ok()?;
            Some(
                Bounds { min: aabb.min().into(), max: aabb.max().into() }
                    .transformed(&self.place(scene, entity)?.compute_affine()),
            )
        };
        self.children
            .iter_descendants(scene)
            .filter_map(of)
            .reduce(Bounds::union)
            .filter(|bounds| bounds.size().is_finite())
    }

    fn first_camera(&self, scene: Entity) -> Option<(Transform, Projection)> {
        let cameras =
            self.children.iter_descendants(scene).filter_map(|entity| Some((entity, self.cameras.get(entity).ok()?)));
        let (entity, (_, projection)) = cameras.min_by_key(|(_, (order, _))| order.0)?;
        Some((self.place(scene, entity)?, projection.clone()))
    }
}

/// From in front and a little above and to the right, as near as keeps every corner in the picture.
fn frame(bounds: Bounds, fov: f32, aspect: f32) -> Transform {
    let flat = bounds.size().z < 0.25 * bounds.size().xy().max_element();
    let turn = Transform::default()
        .looking_to(if flat { Vec3::new(-0.1, -0.1, -1.0) } else { Vec3::new(-0.5, -0.35, -1.0) }, Vec3::Y);
    let reach = Vec2::new(aspect, 1.0) * (fov / 2.0).tan() * 0.92;
    let corner = |index: u32| {
        turn.rotation.inverse() * (bounds.size() * ((UVec3::new(index, index / 2, index / 4) % 2).as_vec3() - 0.5))
    };
    let distance =
        (0..8).map(corner).map(|corner| (corner.xy().abs() / reach).max_element() + corner.z).fold(1e-6, f32::max);
    turn.with_translation(bounds.centre() + turn.back() * distance)
}

pub fn aim_cameras(
    scenes: Query<(Entity, Ref<Built>, &SceneAge, &SceneStatus)>,
    mut parts: ParamSet<(Contents, Query<(&mut SceneCamera, &mut Transform, &mut Projection, Option<&PathTraced>)>)>,
    (pace, offline): (Res<Pace>, Option<Res<Offline>>),
    mut commands: Commands,
) {
    for (scene, built, age, status) in &scenes {
        let (Some(settings), Some(camera)) = (&built.settings, built.camera) else { continue };
        let (View { eye, target, fov, orbit, .. }, size) =
            (settings.camera.unwrap_or_default(), pace.size(&settings.quality));
        // Framing follows a scene while it loads, and then holds still, whatever moves in it.
        let known =
            parts.p1().get(camera).ok().and_then(|(own, ..)| own.framed).filter(|_| **age > 0.0 && !built.is_changed());
        let bounds = eye.map_or_else(|| known.or_else(|| parts.p0().bounds(scene)), |_| None);
        let (mut pose, projection) = match eye {
            Some(eye) => (Transform::from_translation(eye).looking_at(target, Vec3::Y), None),
            None => {
                parts.p0().first_camera(scene).map(|(pose, projection)| (pose, Some(projection))).unwrap_or_else(|| {
                    (
                        frame(
                            bounds.unwrap_or(Bounds::of([Vec3::ZERO]).grown(1.0)),
                            fov.to_radians(),
                            size.x as f32 / size.y as f32,
                        ),
                        None,
                    )
                })
            }
        };
        let pivot = bounds.map_or(target, Bounds::centre);
        let near = (pose.translation.distance(pivot) * 0.01).min(0.1);
        pose.rotate_around(
            pivot,
            Quat::from_rotation_y((f64::from(orbit.to_radians()) * **age % std::f64::consts::TAU) as f32),
        );
        let mut cameras = parts.p1();
        let Ok((mut own, mut transform, mut lens, traced)) = cameras.get_mut(camera) else { continue };
        own.set_if_neq(SceneCamera { pivot, framed: bounds });
        transform.set_if_neq(pose);
        *lens = projection.unwrap_or_else(|| PerspectiveProjection { fov: fov.to_radians(), near, ..default() }.into());

        let Tracing { enabled, mode, sizing, live_bounces, bounces, samples, seed } = settings.trace;
        let wanted =
            PathTraced { size, sizing, mode, live_bounces, bounces, samples, seed, blocking: offline.is_some() };
        match (enabled && (status.ready || traced.is_some())).then_some(wanted) {
            wanted if wanted.as_ref() == traced => continue,
            Some(wanted) => commands.entity(camera).try_insert(wanted),
            None => commands.entity(camera).try_remove::<PathTraced>(),
        };
    }
}
