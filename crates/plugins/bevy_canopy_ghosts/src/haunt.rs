//! Recording each haunted hierarchy, and recalling the moments that its ghosts show.

use bevy::{
    ecs::{entity::EntityHashMap, system::SystemParam},
    math::Affine3A,
    mesh::skinning::SkinnedMesh,
    prelude::*,
};
use bevy_canopy_core::{Clock, Edits, Problems, Stats, Untraced};
use canopy_ghosts::{Node, Pose, Rig};

use crate::{
    Ghost, Ghosts, Teleported,
    materials::Shade,
    part::{Part, Studio},
};

/// A 2D world is measured in pixels.
const UNITS_PER_METRE_2D: f32 = 100.0;

#[derive(Component, Default)]
pub struct Haunt {
    /// The last valid settings.
    settings: Option<Ghosts>,
    rig: Rig,
    parts: Vec<Part>,
}

pub fn adopt(owners: Query<Entity, (With<Ghosts>, Without<Haunt>)>, mut commands: Commands) {
    owners.iter().for_each(|owner| _ = commands.entity(owner).try_insert(Haunt::default()));
}

pub fn release(removed: On<Remove<Ghosts>>, mut haunts: Query<&mut Haunt>, mut commands: Commands) {
    if let Ok(mut haunt) = haunts.get_mut(removed.entity) {
        haunt.parts.drain(..).for_each(|part| part.dismiss(&mut commands));
    }
    commands.entity(removed.entity).try_remove::<Haunt>();
}

#[derive(SystemParam)]
pub struct Family<'w, 's> {
    nodes: Query<'w, 's, (&'static Transform, Option<&'static ChildOf>), Without<Ghost>>,
    members: Query<
        'w,
        's,
        (Option<&'static Children>, Option<&'static SkinnedMesh>, Has<Mesh3d>, Has<Mesh2d>, Has<Sprite>, Has<Ghosts>),
        (Without<Ghost>, Without<Untraced>),
    >,
}

/// One hierarchy as it is in this frame: the owner, what is above and below it, and their joints.
#[derive(Default)]
pub struct Survey {
    nodes: Vec<Node>,
    poses: Vec<Pose>,
    places: EntityHashMap<usize>,
    drawn: Vec<(Entity, usize)>,
    flat: bool,
    past: Vec<Option<Affine3A>>,
}

impl Survey {
    fn add(&mut self, entity: Entity, family: &Family) -> Option<usize> {
        if let Some(&known) = self.places.get(&entity) {
            return Some(known);
        }
        let (&Transform { translation, rotation, scale }, parent) = family.nodes.get(entity).ok()?;
        let parent = parent.and_then(|parent| self.add(parent.parent(), family));
        self.nodes.push(Node { id: entity.to_bits(), parent });
        self.poses.push(Pose { translation, rotation, scale, jumped: false });
        self.places.insert(entity, self.nodes.len() - 1);
        Some(self.nodes.len() - 1)
    }

    /// A child with [`Ghosts`] of its own is left to them.
    fn descend(&mut self, entity: Entity, is_owner: bool, family: &Family) {
        let Ok((children, skin, mesh, flat_mesh, sprite, owns)) = family.members.get(entity) else { return };
        let Some(node) = self.add(entity, family).filter(|_| is_owner || !owns) else { return };
        if mesh || flat_mesh || sprite {
            self.drawn.push((entity, node));
            self.flat |= !mesh;
        }
        skin.iter().flat_map(|skin| &skin.joints).for_each(|&joint| _ = self.add(joint, family));
        children.into_iter().flatten().for_each(|&child| self.descend(child, false, family));
    }
}

pub fn update(
    mut owners: Query<(Entity, Ref<Ghosts>, &mut Haunt)>,
    family: Family,
    mut studio: Studio,
    (mut teleports, mut edits): (MessageReader<Teleported>, Edits<Mesh>),
    clock: Res<Clock>,
    mut survey: Local<Survey>,
    mut stats: ResMut<Stats>,
    mut problems: Problems,
) {
    let jumped: Vec<Entity> = teleports.read().map(|teleport| teleport.0).collect();
    let edited = edits.read();
    let survey = &mut *survey;
    stats.time("ghosts_ms", || {
        for (owner, ghosts, mut haunt) in &mut owners {
            if (ghosts.is_changed() || haunt.settings.is_none()) && problems.check(owner, &*ghosts) {
                haunt.settings = Some(*ghosts);
            }
            let Haunt { settings: Some(settings), rig, parts } = &mut *haunt else { continue };
            survey.nodes.clear();
            survey.poses.clear();
            survey.places.clear();
            survey.drawn.clear();
            survey.flat = false;
            survey.descend(owner, true, &family);
            if rig.nodes() != survey.nodes {
                rig.restructure(survey.nodes.clone());
            }
            if !parts.iter().map(|part| part.entity).eq(survey.drawn.iter().map(|drawn| drawn.0)) {
                let mut old: EntityHashMap<Part> = parts.drain(..).map(|part| (part.entity, part)).collect();
                parts.extend(
                    survey
                        .drawn
                        .iter()
                        .map(|&(entity, _)| old.remove(&entity).unwrap_or_else(|| Part::new(entity, owner))),
                );
                old.into_iter().for_each(|(_, part)| part.dismiss(&mut studio.commands));
            }
            jumped
                .iter()
                .filter_map(|entity| survey.places.get(entity))
                .for_each(|&node| survey.poses[node].jumped = true);

            let (moments, unit) = (settings.moments(), if survey.flat { UNITS_PER_METRE_2D } else { 1.0 });
            let span = moments.clone().next_back().map_or(0.0, |oldest| oldest.0);
            let advance = rig.record(clock.frame().as_secs_f64(), span, &survey.poses, settings.teleport * unit);
            parts.iter_mut().for_each(|part| part.record(advance, moments.len(), edited, &mut studio));
            let tint = settings.tint.map_or(Vec4::ONE, |tint| tint.to_linear().to_vec4());
            for (rank, (delay, opacity)) in (1..).zip(moments) {
                let (moment, shade) =
                    (rig.recall(delay, &mut survey.past), Shade { tint: tint * Vec3::ONE.extend(opacity), rank });
                for (part, &(drawn, node)) in parts.iter_mut().zip(&survey.drawn) {
                    let past = |entity: Entity| {
                        let node = if entity == drawn { node } else { *survey.places.get(&entity)? };
                        let place = (*survey.past.get(node)?)?;
                        Some((place, rig.has_left(node, &place, 1e-4 * unit)))
                    };
                    part.show(shade, moment, past, &mut studio);
                }
            }
            parts.iter_mut().for_each(|part| part.cover(&mut studio));
        }
    });
}
