//! What a cloth is made of, and what holds it.

use bevy::prelude::*;
use canopy_cloth::{Fabric, Layout, LayoutKind, Physics};

/// Makes an entity's mesh cloth. On an entity with no mesh, such as a glTF node, it goes to the
/// meshes below it.
#[derive(Component, Reflect, Clone, Debug, PartialEq)]
#[reflect(Component, Default)]
#[require(Transform)]
pub struct Cloth {
    /// What it is made of.
    pub fabric: Fabric,
    /// The forces on it, and how much work it gets.
    pub physics: Physics,
    /// What holds it. With none it falls.
    pub pins: Vec<Pin>,
    /// Keeps it near where the mesh would be, as on a character.
    pub leash: Option<Leash>,
    /// Whether smoke and fire push it.
    pub coupled: bool,
    /// Whether it is a wall to smoke and fire.
    pub seals: bool,
}

impl Default for Cloth {
    fn default() -> Self {
        Self { fabric: default(), physics: default(), pins: vec![default()], leash: None, coupled: true, seals: true }
    }
}

impl Cloth {
    /// Cotton, with these vertices held to the entity itself.
    pub fn pinned(select: Select) -> Self {
        Self { pins: vec![Pin { select, to: Anchor::Own }], ..default() }
    }

    /// The same cloth in another fabric.
    pub fn made_of(self, preset: FabricPreset) -> Self {
        Self { fabric: preset.0, ..self }
    }
}

/// A named [`Fabric`].
#[derive(Reflect, Clone, Copy, Debug, Default, PartialEq, Deref)]
pub struct FabricPreset(pub Fabric);

bevy_canopy_core::presets! {
    FabricPreset:
    /// Light and limp.
    silk,
    /// The default.
    cotton,
    /// Heavy, with broad folds.
    canvas,
    /// Stiff, with no weave.
    leather,
}

/// Holds some vertices to something.
#[derive(Reflect, Clone, Debug, Default, PartialEq)]
#[reflect(Default)]
pub struct Pin {
    /// Which.
    pub select: Select,
    /// To what.
    pub to: Anchor,
}

/// Some vertices of a mesh.
#[derive(Reflect, Clone, Debug, Default, PartialEq)]
#[reflect(Default)]
pub enum Select {
    /// A layout's own pins. For another mesh, its top edge, or its corners if it lies level. A mesh
    /// with a [`Leash`] has none.
    #[default]
    Automatic,
    /// By their indices.
    Vertices(Vec<u32>),
    /// Those inside a box, in the mesh's own space.
    Region {
        /// Its lowest corner.
        min: Vec3,
        /// Its highest corner.
        max: Vec3,
    },
    /// Those whose vertex colour is over a half in this channel. The colours are then not drawn.
    Painted(Channel),
}

/// One part of a vertex colour.
#[derive(Reflect, Clone, Copy, Debug, Default, PartialEq, Eq)]
#[reflect(Default)]
pub enum Channel {
    /// The first.
    #[default]
    Red,
    /// The second.
    Green,
    /// The third.
    Blue,
    /// The fourth.
    Alpha,
}

/// What pinned vertices follow.
#[derive(Reflect, Clone, Copy, Debug, Default, PartialEq, Eq)]
#[reflect(Default)]
pub enum Anchor {
    /// The cloth's own entity, or its skin.
    #[default]
    Own,
    /// Nothing: they stay where they were pinned.
    World,
    /// Another entity, such as a joint, from where they were pinned. If it is despawned they let go.
    Entity(Entity),
}

/// A painted limit on how far each vertex strays from where the mesh would put it.
#[derive(Reflect, Clone, Copy, Debug, PartialEq)]
#[reflect(Default)]
pub struct Leash {
    /// The vertex colour that scales the distance: 0 pins a vertex. The colours are then not drawn.
    pub channel: Channel,
    /// The distance where that colour is 1, in metres.
    #[reflect(@0.0..=1000.0)]
    pub distance: f32,
}

impl Default for Leash {
    fn default() -> Self {
        Self { channel: Channel::Red, distance: 1.0 }
    }
}

/// A ready-made rectangle of cloth, which needs no mesh.
#[derive(Component, Reflect, Clone, Copy, Debug, PartialEq)]
#[reflect(Component, Default)]
#[require(Cloth, Visibility)]
pub struct ClothLayout {
    /// How it is hung.
    pub kind: LayoutKind,
    /// Particles across its width.
    #[reflect(@2..=128)]
    pub columns: u32,
    /// Its width and its other side, in metres.
    #[reflect(@0.01..=1000.0)]
    pub size: Vec2,
    /// How far a canopy's corners are drawn in, as a share of its size.
    #[reflect(@0.0..=0.3)]
    pub slack: f32,
}

impl Default for ClothLayout {
    fn default() -> Self {
        Self::new(LayoutKind::Canopy)
    }
}

impl ClothLayout {
    /// The usual size of a kind, at 45 columns.
    pub const fn new(kind: LayoutKind) -> Self {
        let Layout { columns, size, slack, .. } = Layout::new(kind);
        Self { kind, columns, size, slack }
    }

    /// A flag of 1.8 by 1.2 m, which hangs from its entity's origin and flies along +x.
    pub const fn flag() -> Self {
        Self::new(LayoutKind::Flag)
    }

    pub(crate) fn layout(self) -> Layout {
        Layout { kind: self.kind, columns: self.columns, size: self.size, slack: self.slack }
    }
}
