//! Making the two sides of a seam agree, where a smooth surface is cut between charts or objects.

use canopy_trace::Instance;
use glam::{I64Vec3, Vec2, Vec3};
use rayon::prelude::*;

use crate::atlas::{Atlas, Shape};

/// Two sides that differ by more than this share are truly different, as under a wall.
const JUMP: f32 = 0.3;
const SWEEPS: u32 = 6;

/// An edge of a chart.
struct Rim {
    /// Its ends in the world, rounded, with the lower first.
    key: [[i64; 3]; 2],
    texels: [Vec2; 2],
    normal: Vec3,
}

/// Pairs of places in the atlas that stand for one point.
pub struct Seams(Vec<[Vec2; 2]>);

impl Seams {
    pub fn new(atlas: &Atlas, instances: &[Instance]) -> Self {
        let mut rims: Vec<Rim> =
            (0..instances.len()).into_par_iter().flat_map_iter(|one| rims(atlas, instances, one)).collect();
        rims.par_sort_by_key(|rim| rim.key);
        let mut pairs = Vec::new();
        for shared in rims.chunk_by(|a, b| a.key == b.key).filter(|shared| shared.len() <= 8) {
            for (one, other) in
                (0..shared.len()).flat_map(|at| shared[..at].iter().map(move |other| (&shared[at], other)))
            {
                if one.normal.dot(other.normal) > 0.95 && one.texels != other.texels {
                    let count = one.texels[0].distance(one.texels[1]).ceil();
                    let shares = (0..count as u32).map(|step| (step as f32 + 0.5) / count);
                    pairs.extend(shares.map(|share| [one, other].map(|rim| rim.texels[0].lerp(rim.texels[1], share))));
                }
            }
        }
        Self(pairs)
    }

    /// Moves each pair's texels as little as makes their bicubic blends equal (Kaczmarz's method).
    pub fn stitch(&self, plane: &mut [f32], width: usize) {
        for pair in (0..SWEEPS).flat_map(|_| &self.0) {
            let sides = pair.map(|place| taps(place, width));
            let [a, b] =
                sides.each_ref().map(|taps| taps.iter().map(|&(texel, weight)| plane[texel] * weight).sum::<f32>());
            if (a - b).abs() < JUMP * a.min(b) {
                // Scaling, and not adding, leaves a dark texel dark beside a bright one.
                let power: f32 =
                    sides.as_flattened().iter().map(|&(texel, weight)| plane[texel] * weight * weight).sum();
                for (taps, change) in sides.iter().zip([(b - a) / power, (a - b) / power]) {
                    taps.iter().for_each(|&(texel, weight)| plane[texel] *= 1.0 + (change * weight).clamp(-0.3, 0.3));
                }
            }
        }
    }
}

/// The texels of a cubic B-spline at a place, and their weights.
pub fn taps(place: Vec2, width: usize) -> [(usize, f32); 16] {
    let first = (place - 1.5).floor();
    let (t, s) = (place - 1.5 - first, first + 2.5 - place);
    let middle = |t: Vec2| t * t * (t * 0.5 - 1.0) + 2.0 / 3.0;
    let weights = [s * s * s / 6.0, middle(t), middle(s), t * t * t / 6.0];
    let start = first.y as usize * width + first.x as usize;
    std::array::from_fn(|tap| (start + tap / 4 * width + tap % 4, weights[tap % 4].x * weights[tap / 4].y))
}

/// The edges of an instance that only one of its flattened triangles has.
fn rims(atlas: &Atlas, instances: &[Instance], number: usize) -> Vec<Rim> {
    let (instance, Some(place)) = (&instances[number], atlas.places[number]) else { return Vec::new() };
    let (shape, flat) = (Shape::new(instance), atlas.flat(&instance.mesh, place));
    let edge = |triangle: u32, corner: usize| {
        let [from, to] = [corner, (corner + 1) % 3].map(|corner| flat(triangle).0[corner]);
        ([from.min(to), from.max(to)], triangle, corner)
    };
    let whole = shape.numbers().filter(|&one| shape.face(one) != Vec3::ZERO);
    let mut edges: Vec<_> = whole.flat_map(|triangle| [0, 1, 2].map(|corner| edge(triangle, corner))).collect();
    edges.sort_unstable();
    let rim = |&(_, triangle, corner): &([u32; 2], u32, usize)| {
        let end = |corner: usize| {
            let vertex = instance.mesh.triangles()[triangle as usize][corner] as usize;
            let point = shape.points[vertex] + Vec3::from(instance.transform.translation);
            let key: I64Vec3 = (point * atlas.density * 4.0 + 0.37).floor().as_i64vec3();
            (key.to_array(), flat(triangle).1[corner], shape.normals[vertex])
        };
        let (from, to) = (end(corner), end((corner + 1) % 3));
        let (from, to) = if from.0 <= to.0 { (from, to) } else { (to, from) };
        let normal = (from.2 + to.2).normalize_or(shape.face(triangle).normalize_or_zero());
        Rim { key: [from.0, to.0], texels: [from.1, to.1], normal }
    };
    edges.chunk_by(|a, b| a.0 == b.0).filter(|same| same.len() == 1).map(|same| rim(&same[0])).collect()
}
