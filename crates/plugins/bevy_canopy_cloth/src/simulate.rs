//! The systems that make, move and draw each cloth.

use bevy::{mesh::skinning::SkinnedMesh, prelude::*};
use bevy_canopy_core::{CanopySystems, Clock, Edits, Problems, Sheet, Stats};

use crate::{
    Cloth, ClothLayout,
    binding::Poses,
    garment::{Garment, layout_mesh},
    step::Worn,
};

/// Puts one cloth, or all of them, back as it was first hung.
#[derive(Message, Clone, Copy, Debug, Default)]
pub struct ResetCloth(pub Option<Entity>);

/// What a cloth was made from, or failed to be, and what its entity gets back without [`Cloth`].
#[derive(Component)]
struct Origin {
    source: Option<Handle<Mesh>>,
    skin: Option<SkinnedMesh>,
    layout: Option<ClothLayout>,
    scale: Vec3,
    own: Option<Handle<Mesh>>,
}

/// On a mesh that has its [`Cloth`] from this entity above it.
#[derive(Component)]
struct Inherited(Entity);

pub fn plugin(app: &mut App) {
    app.add_message::<ResetCloth>()
        .add_systems(
            PostUpdate,
            ((hand_down, prepare, follow).chain().in_set(CanopySystems::Prepare), draw.in_set(CanopySystems::Present)),
        )
        .add_observer(restore);
}

fn restore(
    removed: On<Remove<Cloth>>,
    origins: Query<&Origin>,
    heirs: Query<(Entity, &Inherited)>,
    mut commands: Commands,
) {
    for (heir, _) in heirs.iter().filter(|(_, from)| from.0 == removed.entity) {
        commands.entity(heir).try_remove::<(Cloth, Inherited)>();
    }
    let Ok(origin) = origins.get(removed.entity) else { return };
    let mut entity = commands.entity(removed.entity);
    entity.try_remove::<(Origin, Worn, Sheet)>();
    origin.source.iter().for_each(|source| _ = entity.try_insert(Mesh3d(source.clone())));
    origin.skin.iter().for_each(|skin| _ = entity.try_insert(skin.clone()));
}

fn hand_down(
    nodes: Query<(Entity, Ref<Cloth>), (Without<Mesh3d>, Without<ClothLayout>)>,
    children: Query<&Children>,
    meshes: Query<(Has<Cloth>, Has<Inherited>), With<Mesh3d>>,
    mut commands: Commands,
) {
    for (node, cloth) in &nodes {
        let due = |child: &Entity| {
            meshes.get(*child).is_ok_and(|(has_cloth, inherited)| !has_cloth || (inherited && cloth.is_changed()))
        };
        for child in children.iter_descendants(node).filter(due) {
            commands.entity(child).try_insert(((*cloth).clone(), Inherited(node)));
        }
    }
}

fn prepare(
    cloths: Query<(
        Entity,
        Ref<Cloth>,
        Option<&ClothLayout>,
        Option<&Mesh3d>,
        Option<&SkinnedMesh>,
        Option<&Origin>,
        Option<&Worn>,
        &GlobalTransform,
    )>,
    poses: Poses,
    mut meshes: ResMut<Assets<Mesh>>,
    mut edits: Edits<Mesh>,
    mut commands: Commands,
    mut problems: Problems,
) {
    let edited = edits.read();
    for (entity, cloth, layout, mesh, skin, origin, worn, transform) in &cloths {
        let mut garment = worn.map(Worn::garment);
        let fresh = cloth.is_changed() && problems.check(entity, &*cloth);
        if let Some(garment) = garment.as_mut().filter(|garment| fresh && garment.cloth != *cloth) {
            garment.configure(&cloth, &poses).unwrap_or_else(|cause| problems.error(entity, format!("Cloth.{cause}")));
        }
        let given =
            mesh.map(|mesh| &mesh.0).filter(|mesh| origin.is_none_or(|origin| origin.own.as_ref() != Some(mesh)));
        let (source, skin) = (
            given.or(origin.and_then(|origin| origin.source.as_ref())),
            skin.or(origin.and_then(|origin| origin.skin.as_ref())),
        );
        let scale = transform.scale().abs();
        let current = origin.is_some_and(|origin| {
            let same_scale = origin.scale.abs_diff_eq(scale, 0.01 * scale.max_element()) || !scale.is_finite();
            let same_mesh =
                origin.source.as_ref() == source && source.is_none_or(|source| !edited.contains(&source.id()));
            same_scale && same_mesh && origin.layout == layout.copied() && (garment.is_some() || !fresh)
        });
        let waits = skin.is_some_and(|skin| !poses.bind_poses.contains(&skin.inverse_bindposes));
        if current || waits || layout.is_some_and(|layout| !problems.check(entity, layout)) {
            continue;
        }
        let Some(settings) = garment
            .as_ref()
            .map(|garment| &garment.cloth)
            .or(Some(&*cloth).filter(|cloth| problems.check(entity, *cloth)))
        else {
            continue;
        };
        let cut = layout.map(|layout| layout.layout().cut());
        let laid_out = cut.as_ref().map(layout_mesh);
        let Some(shape) = laid_out.as_ref().or_else(|| meshes.get(source?)) else { continue };
        let mut origin =
            Origin { source: source.cloned(), skin: skin.cloned(), layout: layout.copied(), scale, own: None };
        let mut entity_commands = commands.entity(entity);
        match Garment::new(entity, settings, shape, cut.as_ref(), skin, &poses) {
            Ok((garment, own)) => {
                let (own, sheet) =
                    (meshes.add(own), Sheet { surface: garment.solver.surface().clone(), seals: settings.seals });
                origin.own = Some(own.clone());
                entity_commands.try_remove::<SkinnedMesh>().try_insert((Mesh3d(own), Worn::new(garment), sheet));
            }
            Err(cause) => {
                problems.error(entity, format!("it cannot be cloth: {cause}"));
                entity_commands.try_remove::<(Worn, Sheet)>();
                origin.source.iter().for_each(|source| _ = entity_commands.try_insert(Mesh3d(source.clone())));
                origin.skin.iter().for_each(|skin| _ = entity_commands.try_insert(skin.clone()));
            }
        }
        entity_commands.try_insert(origin);
    }
}

fn follow(
    mut garments: Query<(Entity, &Worn, &mut Sheet)>,
    poses: Poses,
    mut resets: MessageReader<ResetCloth>,
    clock: Res<Clock>,
    time: Res<Time<Virtual>>,
) {
    let resets: Vec<Option<Entity>> = resets.read().map(|reset| reset.0).collect();
    for (entity, worn, mut sheet) in &mut garments {
        let mut garment = worn.garment();
        garment.follow(&poses, &clock, time.delta_secs());
        if resets.iter().any(|target| target.is_none_or(|target| target == entity)) {
            garment.reset();
            sheet.surface.clone_from(garment.solver.surface());
        }
        if sheet.seals != garment.cloth.seals {
            sheet.seals = garment.cloth.seals;
        }
    }
}

fn draw(
    garments: Query<(&Worn, &Origin, &GlobalTransform)>,
    mut meshes: ResMut<Assets<Mesh>>,
    clock: Res<Clock>,
    mut stats: ResMut<Stats>,
) {
    stats.time("cloth_mesh_ms", || {
        for (worn, origin, transform) in &garments {
            let mut garment = worn.garment();
            if garment.is_due(&clock, transform.affine())
                && let Some(mut mesh) = origin.own.as_ref().and_then(|own| meshes.get_mut(own))
            {
                garment.draw(&mut mesh);
            }
        }
    });
}
