//! Bounding volume hierarchies with eight children to a node and eight triangles to a leaf.

mod build;

use bytemuck::{Pod, Zeroable};
use canopy_math::bounds::Bounds;
use glam::Vec3;
use rayon::prelude::*;

pub use self::build::{Item, Outline};

/// Children of a node, and triangles of a pack.
pub const FAN: usize = 8;

/// A link names what a ray visits next. Its top two bits give the kind, and the rest an index.
pub mod link {
    pub const NODE: u32 = 0;
    pub const PACK: u32 = 1 << 30;
    /// One of the scene's parts.
    pub const INSTANCE: u32 = 2 << 30;
    /// An unused child, or the end of a walk.
    pub const DONE: u32 = u32::MAX;
    pub const KIND: u32 = 3 << 30;
    /// Set on nodes and packs of the scene's own tree, and clear on those of a mesh.
    pub const WORLD: u32 = 1 << 29;
    pub const INDEX: u32 = WORLD - 1;
}

/// Eight boxes, and what is inside each.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(32))]
pub struct Node {
    /// By axis, then low and high, then child.
    pub bounds: [[[f32; 8]; 2]; 3],
    pub children: [u32; 8],
}

impl Node {
    pub const EMPTY: Self = Self { bounds: [[[f32::MAX; 8], [f32::MIN; 8]]; 3], children: [link::DONE; 8] };

    pub fn set_bounds(&mut self, child: usize, bounds: Bounds) {
        for (axis, [low, high]) in self.bounds.iter_mut().enumerate() {
            (low[child], high[child]) = (bounds.min[axis], bounds.max[axis]);
        }
    }

    /// The children that it has, with their boxes.
    pub fn children(&self) -> impl Iterator<Item = (u32, Bounds)> {
        let corner = |side: usize, child: usize| Vec3::from(self.bounds.each_ref().map(|axis| axis[side][child]));
        (0..FAN)
            .map(move |child| (self.children[child], Bounds { min: corner(0, child), max: corner(1, child) }))
            .filter(|(link, _)| *link != link::DONE)
    }

    fn whole(&self) -> Bounds {
        enclose(self.bounds.each_ref().map(|axis| &axis[0][..]), self.bounds.each_ref().map(|axis| &axis[1][..]))
    }
}

/// Up to eight triangles. Unused and broken ones have NaN for corners, which no ray hits.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(32))]
pub struct Pack {
    /// By axis, then corner, then triangle.
    pub corners: [[[f32; 8]; 3]; 3],
    /// Each triangle's number, or [`link::DONE`].
    pub triangles: [u32; 8],
}

impl Pack {
    pub fn bounds(&self) -> Bounds {
        let values = self.corners.each_ref().map(|axis| axis.as_flattened());
        enclose(values, values)
    }

    fn place(&mut self, corners: impl Fn(u32) -> [Vec3; 3]) {
        self.corners = [[[f32::NAN; 8]; 3]; 3];
        for (lane, &triangle) in self.triangles.iter().enumerate().filter(|&(_, &triangle)| triangle != link::DONE) {
            let corners = corners(triangle);
            if corners.iter().all(|corner| corner.is_finite()) {
                for (axis, rows) in self.corners.iter_mut().enumerate() {
                    (0..3).for_each(|corner| rows[corner][lane] = corners[corner][axis]);
                }
            }
        }
    }
}

/// The box from the least of `low` to the greatest of `high` along each axis. It passes over NaN.
#[inline(always)]
fn enclose(low: [&[f32]; 3], high: [&[f32]; 3]) -> Bounds {
    Bounds {
        min: low.map(|values| values.iter().fold(f32::MAX, |least, &x| if x < least { x } else { least })).into(),
        max: high.map(|values| values.iter().fold(f32::MIN, |most, &x| if x > most { x } else { most })).into(),
    }
}

/// A hierarchy whose root is node 0. A node comes before its children.
#[derive(Clone)]
pub struct Tree {
    pub nodes: Vec<Node>,
    pub packs: Vec<Pack>,
    pub bounds: Bounds,
    /// The boxes that a random ray through the root would enter: the tree's cost.
    pub cost: f32,
}

impl Tree {
    /// A tree over triangles `0..count`.
    pub fn over(count: usize, corners: impl Fn(u32) -> [Vec3; 3] + Sync) -> Self {
        let mut items: Vec<Item> = (0..count as u32)
            .into_par_iter()
            .with_min_len(4096)
            .map(|triangle| Item::new(Bounds::of(corners(triangle).into_iter().filter(|c| c.is_finite())), triangle))
            .collect();
        let mut packs = Vec::new();
        let nodes = Outline::new(&mut items, 8).link(link::NODE, |leaf| {
            let triangles = std::array::from_fn(|lane| items[leaf.clone()].get(lane).map_or(link::DONE, Item::id));
            packs.push(Pack { triangles, ..Pack::zeroed() });
            link::PACK | (packs.len() as u32 - 1)
        });
        packs.shrink_to_fit();
        let mut tree = Self { nodes, packs, bounds: Bounds::EMPTY, cost: 0.0 };
        tree.refit(corners);
        tree
    }

    /// Moves the triangles, and fits the boxes to them.
    pub fn refit(&mut self, corners: impl Fn(u32) -> [Vec3; 3] + Sync) {
        let place = |pack: &mut Pack| {
            pack.place(&corners);
            pack.bounds()
        };
        let leaves: Vec<Bounds> = self.packs.par_iter_mut().with_min_len(128).map(place).collect();
        let mut total = 0.0;
        for index in (0..self.nodes.len()).rev() {
            for (place, child) in self.nodes[index].children.into_iter().enumerate() {
                let bounds = match child & link::KIND {
                    link::NODE => self.nodes[child as usize].whole(),
                    link::PACK => leaves[(child & link::INDEX) as usize],
                    _ => continue,
                };
                self.nodes[index].set_bounds(place, bounds);
                total += half_area(bounds);
            }
        }
        self.bounds = self.nodes[0].whole();
        self.cost = total / half_area(self.bounds).max(f32::MIN_POSITIVE);
    }
}

/// Half the surface area of a box, and 0 for an empty one.
pub fn half_area(bounds: Bounds) -> f32 {
    let size = bounds.size().max(Vec3::ZERO);
    size.x * size.y + size.y * size.z + size.z * size.x
}
