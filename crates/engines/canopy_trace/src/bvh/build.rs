//! Top-down construction by the surface area heuristic, over bins (Wald 2007).

use std::ops::Range;

use canopy_math::bounds::Bounds;
use glam::{Vec3, Vec3A};
use rayon::prelude::*;

use super::{Node, link};

/// No leaf lies deeper than this, which bounds the stack of a ray that walks two trees.
const MAX_DEPTH: u32 = 17;
const BINS: usize = 16;
/// A subtree of this many items is worth a task of its own.
const TASK: usize = 2048;

/// Something to place in a tree.
#[derive(Clone, Copy)]
pub struct Item {
    min: Vec3,
    id: u32,
    max: Vec3,
}

impl Item {
    pub fn new(bounds: Bounds, id: u32) -> Self {
        let bounds = if bounds.size().is_finite() { bounds } else { Bounds { min: Vec3::ZERO, max: Vec3::ZERO } };
        Self { min: bounds.min, id, max: bounds.max }
    }

    pub fn id(&self) -> u32 {
        self.id
    }

    #[inline(always)]
    fn extent(&self) -> Extent {
        Extent { min: self.min.into(), max: self.max.into() }
    }

    /// Twice the centre.
    #[inline(always)]
    fn centre(&self) -> Vec3A {
        Vec3A::from(self.min) + Vec3A::from(self.max)
    }
}

/// [`Bounds`] in vector registers.
#[derive(Clone, Copy)]
struct Extent {
    min: Vec3A,
    max: Vec3A,
}

impl Extent {
    const EMPTY: Self = Self { min: Vec3A::MAX, max: Vec3A::MIN };

    #[inline(always)]
    fn union(self, other: Self) -> Self {
        Self { min: self.min.min(other.min), max: self.max.max(other.max) }
    }

    #[inline(always)]
    fn half_area(self) -> f32 {
        let size = (self.max - self.min).max(Vec3A::ZERO);
        size.dot(Vec3A::new(size.y, size.z, size.x))
    }
}

/// Items that will lie under one child.
struct Group<'a> {
    items: &'a mut [Item],
    /// Where they start among all the items.
    start: usize,
    extent: Extent,
    centres: Extent,
    /// Whether splitting it has been found not to pay.
    settled: bool,
}

impl<'a> Group<'a> {
    fn new(items: &'a mut [Item], start: usize) -> Self {
        let (extent, centres) = items.iter().fold((Extent::EMPTY, Extent::EMPTY), |(extent, centres), item| {
            (extent.union(item.extent()), centres.union(Extent { min: item.centre(), max: item.centre() }))
        });
        Self { settled: items.len() < 2, items, start, extent, centres }
    }

    fn split_at(self, middle: usize) -> [Self; 2] {
        let (left, right) = self.items.split_at_mut(middle);
        [Self::new(left, self.start), Self::new(right, self.start + middle)]
    }

    /// Puts the lower half first, along the longest axis, and returns its length.
    fn sort_by_median(&mut self) -> usize {
        let (axis, middle) = ((self.centres.max - self.centres.min).max_position(), self.items.len() / 2);
        self.items.select_nth_unstable_by(middle, |a, b| a.centre()[axis].total_cmp(&b.centre()[axis]));
        middle
    }

    /// Puts the lower side of the cheapest split first, and returns its length and the split's cost.
    fn sort_by_cost(&mut self, leaf_size: usize) -> Option<(usize, f32)> {
        let count = (self.items.len() / 2 + 2).min(BINS);
        let scale = (count as f32 * 0.999) / (self.centres.max - self.centres.min).max(Vec3A::splat(1e-30));
        let low = self.centres.min;
        let bin_of = |item: &Item| ((item.centre() - low) * scale).to_array().map(|x| usize::from(x as u8) % BINS);
        let mut bins = [[(Extent::EMPTY, 0usize); BINS]; 3];
        for item in self.items.iter() {
            for (bins, bin) in bins.iter_mut().zip(bin_of(item)) {
                bins[bin] = (bins[bin].0.union(item.extent()), bins[bin].1 + 1);
            }
        }
        let shift = leaf_size.trailing_zeros();
        let price = |(extent, items): (Extent, usize)| extent.half_area() * ((items + leaf_size - 1) >> shift) as f32;
        let mut best = None;
        let mut least = f32::INFINITY;
        for (axis, bins) in bins.iter().enumerate() {
            let (mut above, mut sum) = ([0.0; BINS], (Extent::EMPTY, 0));
            for bin in (1..count).rev() {
                sum = (sum.0.union(bins[bin].0), sum.1 + bins[bin].1);
                above[bin] = if sum.1 == 0 { f32::INFINITY } else { price(sum) };
            }
            sum = (Extent::EMPTY, 0);
            for bin in 1..count {
                sum = (sum.0.union(bins[bin - 1].0), sum.1 + bins[bin - 1].1);
                let cost = price(sum) + above[bin];
                if sum.1 > 0 && cost < least {
                    (least, best) = (cost, Some((axis, bin)));
                }
            }
        }
        let (axis, bin) = best?;
        let mut middle = 0;
        for index in 0..self.items.len() {
            // Swapping whatever the side avoids a branch that no processor can predict.
            let below = bin_of(&self.items[index])[axis] < bin;
            self.items.swap(index, middle);
            middle += usize::from(below);
        }
        Some((middle, least))
    }
}

/// A tree whose leaves are still ranges of the sorted items.
pub struct Outline(Vec<Node>);

impl Outline {
    /// Sorts `items` into leaves of at most `leaf_size`, which is 1, 2, 4 or 8.
    pub fn new(items: &mut [Item], leaf_size: usize) -> Self {
        let mut nodes = Vec::new();
        grow(Group::new(items, 0), leaf_size, 1, &mut nodes);
        nodes.shrink_to_fit();
        Self(nodes)
    }

    /// The nodes, with `flags` on each link to a node, and `leaf(items)` as each link to a leaf.
    pub fn link(mut self, flags: u32, mut leaf: impl FnMut(Range<usize>) -> u32) -> Vec<Node> {
        for child in self.0.iter_mut().flat_map(|node| &mut node.children) {
            let start = ((*child & !link::KIND) >> 3) as usize;
            *child = match *child & link::KIND {
                link::NODE => *child | flags,
                link::PACK => leaf(start..start + (*child & 7) as usize + 1),
                _ => link::DONE,
            };
        }
        self.0
    }
}

/// Appends the subtree of `group`, root first.
fn grow(group: Group, leaf_size: usize, depth: u32, nodes: &mut Vec<Node>) {
    let (index, parallel) = (nodes.len(), group.items.len() > TASK);
    nodes.push(Node::EMPTY);
    let mut inner = Vec::new();
    for (place, child) in divide(group, leaf_size, depth).into_iter().enumerate() {
        nodes[index].set_bounds(place, Bounds { min: child.extent.min.into(), max: child.extent.max.into() });
        match child.items.len() {
            0 => {}
            len if len <= leaf_size => nodes[index].children[place] = link::PACK | (child.start * 8 + len - 1) as u32,
            _ if parallel => inner.push((place, child)),
            _ => {
                nodes[index].children[place] = nodes.len() as u32;
                grow(child, leaf_size, depth + 1, nodes);
            }
        }
    }
    if parallel {
        let apart = |(place, child)| {
            let mut subtree = Vec::new();
            grow(child, leaf_size, depth + 1, &mut subtree);
            (place, subtree)
        };
        for (place, subtree) in inner.into_par_iter().map(apart).collect::<Vec<(usize, Vec<Node>)>>() {
            let offset = nodes.len() as u32;
            nodes[index].children[place] = offset;
            let moved = |child: u32| if child & link::KIND == link::NODE { child + offset } else { child };
            nodes.extend(subtree.into_iter().map(|node| Node { children: node.children.map(moved), ..node }));
        }
    }
}

/// Splits the largest group until there are eight, or until no split pays.
fn divide(group: Group, leaf_size: usize, depth: u32) -> Vec<Group> {
    let balanced = group.items.len() as u64 > 8u64.saturating_pow(MAX_DEPTH.saturating_sub(depth + 1));
    let urgency = |group: &Group| match balanced {
        true => (true, group.items.len() as f32),
        false => (group.items.len() > leaf_size, group.extent.half_area()),
    };
    let mut groups = Vec::with_capacity(8);
    groups.push(group);
    while groups.len() < 8 {
        let open = groups.iter().enumerate().filter(|(_, group)| !group.settled).map(|(i, group)| (urgency(group), i));
        let Some((_, index)) = open.max_by(|(a, _), (b, _)| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1))) else { break };
        let group = &mut groups[index];
        let middle = match if balanced { None } else { group.sort_by_cost(leaf_size) } {
            // A full leaf costs as much to test as a part of one, so halving it must shed area.
            Some((middle, cost)) if group.items.len() > leaf_size || cost < 0.7 * group.extent.half_area() => middle,
            None if group.items.len() > leaf_size => group.sort_by_median(),
            _ => {
                group.settled = true;
                continue;
            }
        };
        let halves = groups.swap_remove(index).split_at(middle);
        groups.extend(halves);
    }
    groups
}
