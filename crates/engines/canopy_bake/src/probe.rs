//! The reflection probe: where it stands, and what it sees.

use canopy_image::Rgb;
use canopy_math::bounds::Bounds;
use canopy_trace::{Eye, Feeler, Scene, Touch, feel, fibonacci_direction};
use glam::{UVec2, Vec2, Vec3};
use rayon::prelude::*;

use crate::{Layered, Room, cube, lightmap::Reach};

/// The width of a face, in texels.
pub const SIDE: u32 = 128;
/// The rows, each [`SIDE`] texels long, that hold all the mips.
pub const ROWS: u32 = 8 * SIDE;

/// What lies all around a point, with the direction to each.
pub fn look_around(scene: &Scene, origin: Vec3, rays: u32) -> Vec<(Vec3, Touch)> {
    let feelers: Vec<Feeler> =
        (0..rays).map(|ray| Feeler { origin, direction: fibonacci_direction(ray, rays), length: 1e30 }).collect();
    feelers.iter().zip(feel(scene, &feelers)).filter_map(|(feeler, touch)| Some((feeler.direction, touch?))).collect()
}

/// Whether a point lies inside an object.
pub fn is_buried(scene: &Scene, point: Vec3) -> bool {
    let backs = look_around(scene, point, 32).into_iter().filter(|(_, touch)| touch.facing > 0.0);
    // From behind a sheet that shows on both sides, up to half of the view is its back.
    backs.map(|(_, touch)| if touch.two_sided { 1 } else { 2 }).sum::<u32>() > 20
}

/// Indoors, the probe stands in the middle of the room that holds the `viewpoint`. In the open, it
/// stands just above everything.
pub fn find_room(scene: &Scene, bounds: Bounds, viewpoint: Vec3, asked: Option<Vec3>) -> Room {
    const RAYS: u32 = 512;
    let from = asked.unwrap_or(viewpoint);
    let points: Vec<Vec3> =
        look_around(scene, from, RAYS).iter().map(|(way, touch)| from + way * touch.distance).collect();
    // A wall takes up more of the view than a glimpse through a door does.
    let wall = |axis: usize, share: f32| {
        let mut along: Vec<f32> = points.iter().map(|point| point[axis]).collect();
        along.sort_by(f32::total_cmp);
        along[(along.len() as f32 * share) as usize]
    };
    let walls = (points.len() as u32 > RAYS * 3 / 4).then(|| {
        let [min, max] = [0.01, 0.99].map(|share| Vec3::from([0, 1, 2].map(|axis| wall(axis, share))));
        Bounds { min, max }
    });
    let above = bounds.centre().with_y(bounds.max.y + 0.05 * bounds.size().length());
    let middle = walls.map_or(above, Bounds::centre);
    let centre = asked.unwrap_or_else(|| if is_buried(scene, middle) { viewpoint } else { middle });
    let half = |bounds: Bounds| (bounds.max - centre).max(centre - bounds.min) * 1.02;
    Room {
        centre: centre.into(),
        reach: 1.1 * half(bounds).max_element(),
        walls: walls.map(|walls| half(walls).max(Vec3::splat(1e-4)).into()),
    }
}

pub fn eyes(room: &Room) -> Vec<Eye> {
    let eye = |texel: u32| Eye {
        position: room.centre.into(),
        direction: cube::direction(SIDE, texel, Vec2::splat(0.5)),
        spread: 1.1 / SIDE as f32,
        texel: [(texel % SIDE) as u16, (texel / SIDE) as u16],
    };
    (0..6 * SIDE * SIDE).map(eye).collect()
}

/// From each eye's light in each layer.
pub fn develop(layers: usize, light: Vec<Vec3>) -> Layered {
    let mips = cube::prefilter(SIDE, 3 * layers, bytemuck::cast_slice(&light).to_vec());
    let mips: &[Vec3] = bytemuck::cast_slice(&mips);
    let texel =
        |layer: usize, at: UVec2| mips.get((at.y * SIDE + at.x) as usize * layers + layer).copied().unwrap_or_default();
    // No blur has taken the noise out of the first mip, so it gets a slight one within each face.
    let edges = |at: u32| {
        [at % SIDE, SIDE - 1 - at % SIDE, at / SIDE % SIDE, SIDE - 1 - at / SIDE % SIDE].map(|gap| gap as f32)
    };
    let walls: Vec<Option<[f32; 4]>> = (0..SIDE * ROWS).map(|at| (at < 6 * SIDE * SIDE).then(|| edges(at))).collect();
    let reach = Reach::new(SIDE as usize, &walls);
    let image = |layer: usize| {
        let mut image = Rgb::from_fn(UVec2::new(SIDE, ROWS), |at| texel(layer, at));
        reach.smooth(&mut image, None, &[1]);
        image
    };
    Layered::summed(&(0..layers).into_par_iter().map(image).collect::<Vec<Rgb>>())
}
