//! Copies of the assets whose data the renderer takes away.
//!
//! A camera may become traced long after such an asset was extracted, so each is copied on arrival.

use bevy::{asset::RenderAssetUsages, ecs::system::SystemParam, platform::collections::HashMap, prelude::*};
use bevy_canopy_core::Edits;

pub trait Extracted: Asset + Clone {
    /// Whether it has data now, which only the render world will keep.
    fn is_leaving(&self) -> bool;
}

impl Extracted for Mesh {
    fn is_leaving(&self) -> bool {
        !self.asset_usage.contains(RenderAssetUsages::MAIN_WORLD) && self.try_attributes().is_ok()
    }
}

impl Extracted for Image {
    fn is_leaving(&self) -> bool {
        !self.asset_usage.contains(RenderAssetUsages::MAIN_WORLD) && self.data.is_some() && !self.is_compressed()
    }
}

#[derive(Resource)]
pub struct Kept<A: Extracted>(HashMap<AssetId<A>, A>);

impl<A: Extracted> Default for Kept<A> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

/// Assets with their data, wherever that lives.
#[derive(SystemParam)]
pub struct Readable<'w, A: Extracted> {
    assets: Res<'w, Assets<A>>,
    kept: Res<'w, Kept<A>>,
}

impl<A: Extracted> Readable<'_, A> {
    /// `None` until it has loaded.
    pub fn get(&self, id: AssetId<A>) -> Option<&A> {
        self.kept.0.get(&id).or_else(|| self.assets.get(id))
    }
}

pub fn keep<A: Extracted>(mut edits: Edits<A>, assets: Res<Assets<A>>, mut kept: ResMut<Kept<A>>) {
    for &id in edits.read_all().iter() {
        match assets.get(id).filter(|asset| asset.is_leaving()) {
            Some(asset) => kept.0.insert(id, asset.clone()),
            None => kept.0.remove(&id),
        };
    }
}
