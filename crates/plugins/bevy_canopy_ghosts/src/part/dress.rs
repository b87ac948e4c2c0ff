//! Giving a ghost's entity the components of what it follows.

use bevy::{
    camera::visibility::NoFrustumCulling,
    light::{NotShadowCaster, NotShadowReceiver},
    mesh::{morph::MeshMorphWeights, skinning::SkinnedMesh},
    prelude::*,
};
use bevy_canopy_core::{Foreground, Untraced};

use super::{Double, Part, Studio};
use crate::{Ghost, materials::Shade};

impl Part {
    /// Makes the double of this shade's rank ready, and says whether it is.
    #[inline]
    pub(super) fn dress(&mut self, shade: Shade, studio: &mut Studio) -> bool {
        self.doubles[shade.rank as usize].as_ref().is_some_and(|double| double.shade == Some(shade))
            || self.redress(shade, studio).is_some()
    }

    fn redress(&mut self, shade: Shade, studio: &mut Studio) -> Option<()> {
        let Studio { commands, principals, meshes, solid, flat, weights, .. } = studio;
        let (principal, ghost, is_cover) =
            (principals.get(self.entity).ok()?, Ghost { of: self.entity }, shade.rank == 0);
        if principal.mesh().is_none() && principal.sprite.is_none() {
            return None;
        }
        let double = self.doubles[shade.rank as usize].get_or_insert_with(|| {
            let entity = commands
                .spawn((ghost, Transform::default(), Visibility::Hidden, Untraced, NotShadowCaster, Pickable::IGNORE))
                .id();
            Double {
                entity,
                joints: Vec::new(),
                mesh: None,
                shade: None,
                sprite_version: None,
                moment: None,
                shown: false,
            }
        });
        let source =
            principal.mesh().filter(|_| self.shapes.is_some() && !is_cover).and_then(|mesh| meshes.get(mesh)).cloned();
        (double.mesh, double.sprite_version, double.moment) = (source.map(|copy| meshes.add(copy)), None, None);
        let mesh = double.mesh.as_ref().or(principal.mesh()).cloned().unwrap_or_default();
        if let Some(skin) = &principal.skin {
            let joint = || commands.spawn((ghost, Transform::default(), Visibility::Hidden)).id();
            double.joints.resize_with(double.joints.len().max(if is_cover { 0 } else { skin.joints.len() }), joint);
            let joints = if is_cover { skin.joints.clone() } else { double.joints[..skin.joints.len()].to_vec() };
            commands.entity(double.entity).try_insert((
                SkinnedMesh { joints, inverse_bindposes: skin.inverse_bindposes.clone() },
                NoFrustumCulling,
            ));
        }
        let mut entity = commands.entity(double.entity);
        entity.try_insert(principal.layers.as_deref().cloned().unwrap_or_default());
        if let Some((_, material)) = &principal.solid {
            entity.try_insert((MeshMaterial3d(solid.0.get(material.id(), shade, &mut solid.1)?), Mesh3d(mesh)));
            if !is_cover {
                entity.try_insert((
                    Foreground { beneath: Some(self.owner), layer: -(shade.rank as i32) },
                    NotShadowReceiver,
                ));
            }
        } else if let Some((_, material)) = &principal.flat {
            entity.try_insert((MeshMaterial2d(flat.0.get(material.id(), shade, &mut flat.1)?), Mesh2d(mesh)));
        } else if let Some((_, anchor)) = &principal.sprite {
            entity.try_insert(**anchor);
        }
        match principal.morph {
            Some(MeshMorphWeights::Reference(owner)) if !is_cover => {
                entity.try_insert(MeshMorphWeights::Value { weights: weights.get(*owner).ok()?.weights().to_vec() })
            }
            Some(morph) => entity.try_insert(morph.clone()),
            None => entity.try_remove::<MeshMorphWeights>(),
        };
        double.shade = Some(shade);
        Some(())
    }
}
