//! A scene that is prepared for tracing.

mod description;
mod placed;
mod top;

use glam::Vec3;

pub use self::description::{Backdrop, Description, Instance, Past, Sides};
pub(crate) use self::{
    placed::{Placed, flag},
    top::Part,
};
use crate::{
    bvh::{Tree, half_area, link},
    intersect::{Gates, Walls},
    light::{Distant, Lamp, LightTree, Patches},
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
    /// Links to parts, and to packs of loose triangles.
    pub(crate) tree: Tree,
    pub(crate) parts: Vec<Part>,
    pub(crate) gates: Gates,
    /// The instance and the triangle behind each loose triangle.
    pub(crate) loose: Vec<(u32, u32)>,
    /// Whether any instance is [`flag::FILTERED`], and whether any is [`flag::DEFORMING`].
    pub(crate) filters: bool,
    pub(crate) deforms: bool,
    pub(crate) distant: Distant,
    pub(crate) local: LightTree,
    pub(crate) patches: Option<Patches>,
    /// In scene space, after exposure.
    pub(crate) lamps: Vec<Lamp>,
    /// From the nearest to the viewpoint.
    pub(crate) clouds: Vec<Cloud>,
}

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
        let (mut clouds, (walls, tree, parts, loose)): (Vec<Cloud>, _) =
            (volumes.iter().filter_map(|volume| Cloud::new(volume, origin)).collect(), top::top_tree(&placed));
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
            let part = (child & link::KIND == link::INSTANCE).then(|| parts[(child & link::INDEX) as usize])?;
            (part.link == link::NODE).then(|| placed[part.instance as usize].ball())?
        };
        let mut scene = Self {
            gates: Gates::new(&tree, ball),
            origin,
            exposure,
            placed,
            walls,
            grain,
            tree,
            parts,
            loose,
            filters,
            deforms,
            distant,
            local,
            patches: None,
            lamps,
            clouds: Vec::new(),
        };
        scene.patches = Patches::around(&scene, viewpoint - origin);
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
