//! A scene that is prepared for tracing.

mod description;
mod placed;

use canopy_math::bounds::Bounds;
use glam::Vec3;

pub use self::description::{Backdrop, Description, Instance, Past, Sides};
pub(crate) use self::placed::{Placed, flag};
use crate::{
    bvh::{FAN, Item, Outline, Tree, half_area, link},
    intersect::Walls,
    light::{Distant, Lamp, LightTree},
    volume::Cloud,
};

/// A [`Description`] with all that tracing needs.
pub struct Scene {
    /// Where scene space's zero lies in the world.
    pub(crate) origin: Vec3,
    pub(crate) exposure: f32,
    pub(crate) placed: Vec<Placed>,
    pub(crate) walls: Walls,
    /// Rays that start further apart than this are no packet, in metres.
    pub(crate) grain: f32,
    /// Links to instances, and to packs of loose triangles.
    pub(crate) tree: Tree,
    /// For each child of that tree's root that is a round instance, a ball around it.
    pub(crate) balls: [Option<(Vec3, f32)>; FAN],
    /// The instance and the triangle behind each loose triangle.
    pub(crate) loose: Vec<(u32, u32)>,
    /// Whether any instance is [`flag::FILTERED`], and whether any is [`flag::DEFORMING`].
    pub(crate) filters: bool,
    pub(crate) deforms: bool,
    pub(crate) distant: Distant,
    pub(crate) local: LightTree,
    /// In scene space, after exposure.
    pub(crate) lamps: Vec<Lamp>,
    /// From the nearest to the viewpoint.
    pub(crate) clouds: Vec<Cloud>,
}

/// Walls and floors are a few triangles each, and cheaper to hit in scene space than as instances.
const LOOSE_MESH: usize = 32;
const LOOSE_TOTAL: usize = 768;
/// A wall's least size beside the second largest mesh. The largest may be a ground that dwarfs everything.
const WALL_SHARE: f32 = 0.01;

impl Scene {
    /// Prepares a scene that will be seen from near `viewpoint`. It is most precise there, however
    /// far that is from the world's origin.
    pub fn new(description: Description, viewpoint: Vec3) -> Self {
        Self::replacing(None, description, viewpoint)
    }

    /// [`new`](Self::new), in the memory of a scene that is no longer needed.
    pub fn replacing(old: Option<Self>, description: Description, viewpoint: Vec3) -> Self {
        let mut old_clouds = old.map(|old| old.clouds).unwrap_or_default().into_iter();
        let origin = if viewpoint.is_finite() { (viewpoint / 64.0).trunc() * 64.0 } else { Vec3::ZERO };
        let Description { instances, lamps, suns, sky, ambient, backdrop, volumes, exposure } = description;
        let place = |instance: Instance| Placed::new(instance, origin, exposure);
        let has_area = |placed: &Placed| placed.bounds().size().is_finite() && half_area(placed.bounds()) > 0.0;
        let placed: Vec<Placed> = instances.into_iter().map(place).filter(has_area).collect();
        let (mut clouds, (walls, tree, loose)): (Vec<Cloud>, _) =
            (volumes.iter().filter_map(|volume| Cloud::new(volume, origin)).collect(), top_tree(&placed));
        clouds.sort_by(|a, b| a.distance(viewpoint - origin).total_cmp(&b.distance(viewpoint - origin)));
        let lamps: Vec<Lamp> = lamps.iter().filter_map(|lamp| lamp.in_scene(origin, exposure)).collect();
        let distant = Distant::new(suns, sky, ambient, backdrop, exposure);
        let local = LightTree::new(&lamps, &placed, clouds.iter().flat_map(|cloud| &cloud.flames), exposure);
        let [filters, deforms] =
            [flag::FILTERED, flag::DEFORMING].map(|bit| placed.iter().any(|one| one.flags & bit != 0));
        let mut sizes: Vec<f32> =
            placed.iter().step_by(placed.len() / 64 + 1).map(|placed| placed.bounds().size().length()).collect();
        sizes.sort_by(f32::total_cmp);
        let grain = 0.4 * sizes.get(sizes.len() / 2).unwrap_or(&1.0);
        let ball = |child: u32| {
            (child & link::KIND == link::INSTANCE).then(|| placed[(child & link::INDEX) as usize].ball())?
        };
        let mut scene = Self {
            balls: tree.nodes[0].children.map(ball),
            origin,
            exposure,
            placed,
            walls,
            grain,
            tree,
            loose,
            filters,
            deforms,
            distant,
            local,
            lamps,
            clouds: Vec::new(),
        };
        clouds.iter_mut().for_each(|cloud| cloud.illuminate(&scene, old_clouds.next()));
        scene.clouds = clouds;
        scene
    }

    /// The [`Instance::object`] of each instance that it holds, in the order in which it counts them.
    pub fn objects(&self) -> impl Iterator<Item = u32> {
        self.placed.iter().map(|placed| placed.source.object)
    }

    /// The triangles of all its instances.
    pub fn triangle_count(&self) -> usize {
        self.placed.iter().map(|placed| placed.source.mesh.triangles.len()).sum()
    }
}

/// The walls, one tree over the other instances and the packs of loose triangles, and what those triangles are.
fn top_tree(placed: &[Placed]) -> (Walls, Tree, Vec<(u32, u32)>) {
    let mut entries: Vec<(u32, Bounds)> = (0..).zip(placed.iter().map(Placed::bounds)).collect();
    entries.sort_by(|a, b| half_area(b.1).total_cmp(&half_area(a.1)));
    let (mut walls, mut loose, mut items) = (Walls::default(), Vec::new(), Vec::new());
    let least_wall = entries.get(1).map_or(0.0, |second| half_area(second.1) * WALL_SHARE);
    for (index, bounds) in entries {
        let placed = &placed[index as usize];
        let count = placed.source.mesh.triangles.len();
        let flattened = !placed.to_local.as_flattened().iter().all(|value| value.is_finite());
        if half_area(bounds) >= least_wall && placed.flags & flag::FILTERED == 0 && walls.admit(placed, index) {
            continue;
        }
        if flattened || (count <= LOOSE_MESH && loose.len() + count <= LOOSE_TOTAL) {
            loose.extend((0..count as u32).map(|triangle| (index, triangle)));
        } else {
            items.push(Item::new(bounds, link::INSTANCE | index));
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
    (walls, tree, loose)
}
