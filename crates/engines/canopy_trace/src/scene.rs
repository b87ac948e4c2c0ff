//! A scene, as it is described and as it is prepared for tracing.

use std::{f32::consts::TAU, sync::Arc};

use canopy_math::bounds::Bounds;
use glam::{Affine3A, Mat3A, Vec3, Vec3A};

use crate::{
    bvh::{FAN, Item, Outline, Tree, half_area, link},
    intersect::Walls,
    light::{Distant, Lamp, LightTree, Sky, Sun},
    material::{Coverage, Look, Material},
    mesh::Mesh,
    volume::{Cloud, Volume},
};

/// Which sides of a mesh the camera sees, and emission leaves. Both sides block light.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sides {
    /// Front and back.
    Both,
    /// The side from which the mesh's own corners run anticlockwise.
    Front,
    /// The other side.
    Back,
}

/// A mesh in the world.
#[derive(Clone)]
pub struct Instance {
    /// Its shape.
    pub mesh: Arc<Mesh>,
    /// Its material.
    pub material: Arc<Material>,
    /// Its place. An instance whose place is not finite is left out.
    pub transform: Affine3A,
    /// The sides that show.
    pub sides: Sides,
    /// Whether the camera sees it directly.
    pub visible: bool,
    /// Whether it blocks the light of lamps, suns and sky.
    pub casts_shadow: bool,
    /// The number that the frame's object guide shows for it.
    pub object: u32,
    /// How it was in the previous frame, if that differs.
    pub past: Option<Past>,
    /// The group under which a [`Gather`](crate::Gather) counts the light that it bounces, below 255.
    pub axis: Option<u8>,
}

/// An instance as it was in the previous frame.
#[derive(Clone)]
pub struct Past {
    /// Its place then.
    pub transform: Affine3A,
    /// Its shape then, on the same triangles, if it has deformed since.
    pub mesh: Option<Arc<Mesh>>,
}

impl Instance {
    /// A still, visible instance with both sides.
    pub fn new(mesh: Arc<Mesh>, material: Arc<Material>, transform: Affine3A) -> Self {
        Self {
            mesh,
            material,
            transform,
            sides: Sides::Both,
            visible: true,
            casts_shadow: true,
            object: 0,
            past: None,
            axis: None,
        }
    }
}

/// What the camera sees where there is nothing. It gives no light.
#[derive(Clone, PartialEq)]
pub enum Backdrop {
    /// One radiance, after exposure.
    Colour(Vec3),
    /// A sky.
    Sky(Sky),
}

/// Everything that light meets.
#[derive(Clone)]
pub struct Description {
    /// The meshes.
    pub instances: Vec<Instance>,
    /// Point and spot lights.
    pub lamps: Vec<Lamp>,
    /// Distant lights.
    pub suns: Vec<Sun>,
    /// Light from all around.
    pub sky: Option<Sky>,
    /// The same radiance from every direction, in cd/m², on top of the sky's.
    pub ambient: Vec3,
    /// What the camera sees of the distance.
    pub backdrop: Backdrop,
    /// Smoke and fire.
    pub volumes: Vec<Volume>,
    /// Scales all light but emission into the frame's radiance.
    pub exposure: f32,
}

impl Default for Description {
    fn default() -> Self {
        Self {
            instances: Vec::new(),
            lamps: Vec::new(),
            suns: Vec::new(),
            sky: None,
            ambient: Vec3::ZERO,
            backdrop: Backdrop::Colour(Vec3::ZERO),
            volumes: Vec::new(),
            exposure: 1.0,
        }
    }
}

/// Facts about an instance. The first three also ride on the numbers of loose triangles.
pub(crate) mod flag {
    /// The camera does not see the front.
    pub const HIDE_FRONT: u32 = 1 << 31;
    /// The camera does not see the back.
    pub const HIDE_BACK: u32 = 1 << 30;
    /// A hit has to be looked at before it counts.
    pub const FILTERED: u32 = 1 << 29;
    /// The bits that are left for a triangle's number.
    pub const TRIANGLE: u32 = FILTERED - 1;
    /// The look varies over the surface.
    pub const DETAILED: u32 = 1;
    pub const MIRRORED: u32 = 2;
    pub const MOVED: u32 = 4;
    pub const DEFORMING: u32 = 8;
    /// Emission does not leave the front, or the back.
    pub const DARK_FRONT: u32 = 16;
    pub const DARK_BACK: u32 = 32;
    /// Each triangle is shaded with its own normal.
    pub const FACETED: u32 = 64;
    /// The byte from this bit on holds one more than the axis, or 0 for none.
    pub const AXIS_SHIFT: u32 = 8;
}

/// What the kernels read of an instance.
pub(crate) struct Placed {
    /// Rows of the map from mesh space to scene space.
    pub to_world: [[f32; 4]; 3],
    /// Rows of the inverse of its linear part, each followed by its translation.
    pub to_local: [[f32; 4]; 3],
    pub look: Look,
    pub flags: u32,
    pub source: Instance,
}

impl Placed {
    fn new(mut source: Instance, origin: Vec3, exposure: f32) -> Self {
        source.transform.translation -= Vec3A::from(origin);
        source.past.iter_mut().for_each(|past| past.transform.translation -= Vec3A::from(origin));
        let Instance { material, transform, sides, past, .. } = &source;
        let rows = |matrix: Mat3A| [0, 1, 2].map(|row| matrix.row(row).extend(transform.translation[row]).to_array());
        let cut_out = matches!(material.coverage, Coverage::Mask(_) | Coverage::Blend);
        let facts = [
            (flag::HIDE_FRONT, *sides == Sides::Back || !source.visible),
            (flag::HIDE_BACK, *sides == Sides::Front || !source.visible),
            (flag::FILTERED, cut_out || material.is_see_through() || !source.casts_shadow),
            (flag::DETAILED, material.is_mapped() || !source.mesh.colours.is_empty()),
            (flag::MIRRORED, transform.matrix3.determinant() < 0.0),
            (flag::FACETED, source.mesh.faceted),
            (flag::MOVED, past.is_some()),
            (flag::DEFORMING, past.as_ref().is_some_and(|past| past.mesh.is_some())),
            (flag::DARK_FRONT, *sides == Sides::Back),
            (flag::DARK_BACK, *sides == Sides::Front),
        ];
        let axis = source.axis.map_or(0, |axis| u32::from(axis.saturating_add(1))) << flag::AXIS_SHIFT;
        Self {
            to_world: rows(transform.matrix3),
            to_local: rows(inverse(transform.matrix3)),
            look: material.plain_look(exposure),
            flags: axis + facts.iter().filter(|(_, holds)| *holds).map(|(flag, _)| flag).sum::<u32>(),
            source,
        }
    }

    /// A triangle's corners in scene space, anticlockwise from its front.
    pub fn corners(&self, triangle: u32) -> [Vec3; 3] {
        let [a, b, c] = self.source.mesh.corners(triangle).map(|p| self.source.transform.transform_point3(p));
        if self.flags & flag::MIRRORED == 0 { [a, b, c] } else { [a, c, b] }
    }

    /// The weights of a triangle's own second and third corners, from those of its [`corners`](Self::corners).
    pub fn own_order<T>(&self, [u, v]: [T; 2]) -> [T; 2] {
        if self.flags & flag::MIRRORED == 0 { [u, v] } else { [v, u] }
    }

    /// The middle and the radius of a ball around it, if that casts a smaller shadow than its box does.
    fn ball(&self) -> Option<(Vec3, f32)> {
        let Instance { mesh, transform, .. } = &self.source;
        let stretch = ((transform.matrix3.transpose() * transform.matrix3).abs() * Vec3::ONE).max_element().sqrt();
        let radius = mesh.radius * stretch * 1.001;
        (TAU * radius * radius < half_area(self.bounds()))
            .then(|| (transform.transform_point3(mesh.bounds().centre()), radius))
    }

    fn bounds(&self) -> Bounds {
        let Instance { mesh, transform, .. } = &self.source;
        let (boxed, middle) =
            (mesh.bounds().transformed(transform), transform.transform_point3(mesh.bounds().centre()));
        // A turned box grows, but the ball around the mesh does not.
        let reach = Vec3::from_array([0, 1, 2].map(|row| transform.matrix3.row(row).length())) * (mesh.radius * 1.0001);
        let bounds = Bounds { min: boxed.min.max(middle - reach), max: boxed.max.min(middle + reach) };
        let slack = (bounds.min.abs().max(bounds.max.abs())) * 1e-6;
        Bounds { min: bounds.min - slack, max: bounds.max + slack }
    }
}

/// The inverse, in double precision so that no determinant underflows. Not finite if there is none.
fn inverse(matrix: Mat3A) -> Mat3A {
    let matrix = matrix.as_dmat3();
    let rows =
        [matrix.y_axis.cross(matrix.z_axis), matrix.z_axis.cross(matrix.x_axis), matrix.x_axis.cross(matrix.y_axis)];
    let [x, y, z] = rows.map(|row| (row / matrix.determinant()).as_vec3a());
    Mat3A::from_cols(x, y, z).transpose()
}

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
