//! One camera's own copy of the scene, with the tree of each mesh.

use std::{collections::BTreeMap, sync::Arc};

use bevy::{platform::collections::HashMap, prelude::*};
use bevy_canopy_bridge::{Panel, Surroundings};
use canopy_trace::{Description, Instance, Mesh, Overlay, Past, Vertices};
use rayon::prelude::*;

use crate::mirror::{Item, object_number};

struct Built {
    item: Item,
    mesh: Arc<Mesh>,
    past: Option<Past>,
}

/// Ordered by entity, so that the picture does not depend on the order of the changes.
#[derive(Default)]
pub struct Set {
    traced: BTreeMap<Entity, Built>,
    foreground: BTreeMap<Entity, (Item, Arc<Vertices>)>,
    /// Those that have a past.
    moved: Vec<Entity>,
    surroundings: Surroundings,
}

impl Set {
    /// Takes in changes, and says whether the traced scene differs from the last one.
    ///
    /// With `refit`, a deformed mesh keeps its tree. That is quicker, but rounding then depends on
    /// which earlier frames were traced.
    pub fn update(
        &mut self,
        items: Vec<(Entity, Option<Item>)>,
        surroundings: Option<Surroundings>,
        refit: bool,
    ) -> bool {
        let mut changed = surroundings.is_some() || !self.moved.is_empty();
        for entity in self.moved.drain(..) {
            self.traced.entry(entity).and_modify(|built| built.past = None);
        }
        if let Some(surroundings) = surroundings {
            self.surroundings = surroundings;
        }
        let mut due = Vec::new();
        for (entity, item) in items {
            let (old, overlaid) = (self.traced.remove(&entity), self.foreground.remove(&entity));
            changed |= old.is_some();
            match item {
                Some(item) if item.foreground.is_some() => {
                    let same =
                        overlaid.filter(|(known, _)| Arc::ptr_eq(&known.shape, &item.shape) && known.pose == item.pose);
                    let vertices =
                        same.map_or_else(|| Arc::new(item.shape.posed(item.pose.as_deref())), |known| known.1);
                    self.foreground.insert(entity, (item, vertices));
                }
                Some(item) => due.push((entity, item, old)),
                None => {}
            }
        }
        // A mesh that many entities share is built once.
        let unposed = due.iter().filter(|(_, item, _)| item.pose.is_none() && item.shape.built.get().is_none());
        let shared: HashMap<usize, _> =
            unposed.map(|(_, item, old)| (Arc::as_ptr(&item.shape).addr(), (item, old))).collect();
        let shared: Vec<(&Item, &Option<Built>)> = shared.into_values().collect();
        shared
            .into_par_iter()
            .for_each(|(item, old)| _ = item.shape.built.set(build(item, old.as_ref().filter(|_| refit))));
        let built: Vec<(Entity, Built)> =
            due.into_par_iter().map(|(entity, item, old)| (entity, follow(item, old, refit))).collect();
        changed |= !built.is_empty();
        self.moved.extend(built.iter().filter(|(_, built)| built.past.is_some()).map(|(entity, _)| entity));
        self.traced.extend(built);
        changed
    }

    pub fn describe(&self) -> Description {
        let Surroundings { description, panels, layers } = &self.surroundings;
        let shown = self.traced.iter().filter(|(_, built)| built.item.layers.intersects(layers));
        let instances = shown.map(|(&entity, Built { item, mesh, past })| Instance {
            sides: item.sides,
            casts_shadow: item.casts_shadow,
            object: object_number(entity),
            past: past.clone(),
            ..Instance::new(mesh.clone(), item.material.clone(), item.transform)
        });
        Description { instances: instances.chain(panels.iter().map(Panel::instance)).collect(), ..description.clone() }
    }

    pub fn overlays(&self) -> Vec<Overlay<'_>> {
        let shown = self.foreground.values().filter(|(item, _)| item.layers.intersects(&self.surroundings.layers));
        shown
            .filter_map(|(item, vertices)| {
                let (Item { material, transform, sides, .. }, (layer, beneath)) = (item, item.foreground.as_ref()?);
                Some(Overlay {
                    vertices,
                    triangles: &item.shape.triangles,
                    material,
                    transform: *transform,
                    sides: *sides,
                    layer: *layer,
                    beneath,
                })
            })
            .collect()
    }
}

/// Whether an item has the same triangles as it had.
fn continues(item: &Item, old: &Built) -> bool {
    Arc::ptr_eq(&item.shape.triangles, &old.item.shape.triangles)
}

fn build(item: &Item, old: Option<&Built>) -> Arc<Mesh> {
    let vertices = item.shape.posed(item.pose.as_deref());
    Arc::new(match old.filter(|old| continues(item, old)) {
        Some(old) => old.mesh.deformed(vertices),
        None => Mesh::new(vertices, item.shape.triangles.clone()),
    })
}

fn follow(item: Item, old: Option<Built>, refit: bool) -> Built {
    let unchanged = old.as_ref().filter(|old| Arc::ptr_eq(&item.shape, &old.item.shape) && item.pose == old.item.pose);
    let ready = unchanged.map(|old| &old.mesh).or(item.shape.built.get().filter(|_| item.pose.is_none()));
    let mesh = ready.cloned().unwrap_or_else(|| build(&item, old.as_ref().filter(|_| refit)));
    let past = old.map(|old| Past {
        transform: old.item.transform,
        mesh: (continues(&item, &old) && !Arc::ptr_eq(&old.mesh, &mesh)).then_some(old.mesh),
    });
    Built { past: past.filter(|past| past.transform != item.transform || past.mesh.is_some()), item, mesh }
}
