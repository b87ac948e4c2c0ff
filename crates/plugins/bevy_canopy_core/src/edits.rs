//! Watching assets for changes.

use bevy::{ecs::system::SystemParam, platform::collections::HashSet, prelude::*};

/// Watches one kind of asset.
#[derive(SystemParam)]
pub struct Edits<'w, 's, A: Asset> {
    events: MessageReader<'w, 's, AssetEvent<A>>,
    ids: Local<'s, HashSet<AssetId<A>>>,
}

impl<A: Asset> Edits<'_, '_, A> {
    /// The assets that were edited since the last call.
    pub fn read(&mut self) -> &HashSet<AssetId<A>> {
        self.collect(false)
    }

    /// Those, and the ones that were added or dropped.
    pub fn read_all(&mut self) -> &mut HashSet<AssetId<A>> {
        self.collect(true)
    }

    fn collect(&mut self, all: bool) -> &mut HashSet<AssetId<A>> {
        self.ids.clear();
        self.ids.extend(self.events.read().filter_map(|event| match *event {
            AssetEvent::Modified { id } => Some(id),
            AssetEvent::Added { id } | AssetEvent::Removed { id } if all => Some(id),
            _ => None,
        }));
        &mut self.ids
    }
}
