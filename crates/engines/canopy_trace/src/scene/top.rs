//! Deciding how rays find each instance.

use canopy_math::bounds::Bounds;

use super::{Placed, flag};
use crate::{
    bvh::{Item, Outline, Tree, half_area, link},
    intersect::Walls,
};

/// Walls and floors are a few triangles each, and cheaper to hit in scene space than as instances.
const LOOSE_MESH: usize = 32;
const LOOSE_TOTAL: usize = 768;
/// A wall's least size beside the second largest mesh, and beside all from that one on. The largest may be a
/// ground that dwarfs everything.
const WALL_SHARES: [f32; 2] = [0.01, 0.001];
/// This many of the largest instances may be taken apart.
const OPENED: usize = 64;

/// A leaf of the scene's tree: a whole instance, or one island of a sparse one, such as a post of a fence.
#[derive(Clone, Copy)]
pub struct Part {
    pub instance: u32,
    /// Into the mesh's tree.
    pub link: u32,
}

/// The walls; one tree over the other instances' parts and the packs of loose triangles; those parts; and
/// the instance and the triangle behind each loose one.
pub fn top_tree(placed: &[Placed]) -> (Walls, Tree, Vec<Part>, Vec<(u32, u32)>) {
    let mut entries: Vec<(u32, Bounds)> = (0..).zip(placed.iter().map(Placed::bounds)).collect();
    entries.sort_by(|a, b| half_area(b.1).total_cmp(&half_area(a.1)));
    let (mut walls, mut loose, mut parts, mut items) = (Walls::default(), Vec::new(), Vec::new(), Vec::new());
    let areas = entries.iter().skip(1).map(|(_, bounds)| half_area(*bounds));
    let least_wall =
        f32::max(areas.clone().next().unwrap_or(0.0) * WALL_SHARES[0], areas.sum::<f32>() * WALL_SHARES[1]);
    for (rank, (index, bounds)) in entries.into_iter().enumerate() {
        let placed = &placed[index as usize];
        let count = placed.source.mesh.triangles.len();
        let flattened = !placed.to_local.as_flattened().iter().all(|value| value.is_finite());
        if half_area(bounds) >= least_wall && placed.flags & flag::FILTERED == 0 && walls.admit(placed, index) {
            continue;
        }
        if flattened || (count <= LOOSE_MESH && loose.len() + count <= LOOSE_TOTAL) {
            loose.extend((0..count as u32).map(|triangle| (index, triangle)));
        } else {
            let islands = (rank < OPENED).then(|| placed.islands()).flatten();
            for &(link, bounds) in islands.as_deref().unwrap_or(&[(link::NODE, bounds)]) {
                items.push(Item::new(bounds, link::INSTANCE | parts.len() as u32));
                parts.push(Part { instance: index, link });
            }
        }
    }
    let owner = |number: u32| &placed[loose[number as usize].0 as usize];
    let mut tree = Tree::over(loose.len(), |number| owner(number).corners(loose[number as usize].1));
    for (index, pack) in (0..).zip(&mut tree.packs) {
        for number in pack.triangles.iter_mut().filter(|number| **number != link::DONE) {
            *number |= owner(*number).flags & !flag::TRIANGLE;
        }
        items.push(Item::new(pack.bounds(), link::PACK | link::WORLD | index));
    }
    tree.nodes = Outline::new(&mut items, 1).link(link::WORLD, |leaf| items[leaf.start].id());
    (walls, tree, parts, loose)
}
