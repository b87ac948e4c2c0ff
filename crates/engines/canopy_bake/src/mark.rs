//! Recognising the meshes and lights that a bake was made from.

use serde::{Deserialize, Serialize};

use crate::Place;

/// What a bake remembers of a mesh or a light. Its numbers may differ by rounding between machines.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    /// What to call it in a message.
    pub name: String,
    /// Tells kinds of light, and meshes of other triangles, apart.
    pub kind: u32,
    /// Some of its points, in the world.
    pub points: Vec<[f32; 3]>,
    /// Its colour and its power.
    pub look: Vec<f32>,
    /// Its part of the atlas, if it has one.
    pub place: Option<Place>,
}

impl Mark {
    /// How far a point may be off, in metres.
    fn tolerance(&self) -> f32 {
        let (first, points) = (self.points.first().copied().unwrap_or_default(), self.points.as_flattened());
        let spread = points.iter().zip(first.iter().cycle()).map(|(a, b)| 1e-3 * (a - b).abs() + 1e-5 * a.abs());
        spread.fold(1e-9, f32::max)
    }

    /// A number that is near that of any mark in the same place.
    fn key(&self) -> f32 {
        self.points.first().map_or(0.0, |[x, y, z]| 0.41 * x + 0.23 * y + 0.36 * z)
    }

    /// Whether the two give or reflect the same light.
    pub fn looks_like(&self, other: &Self) -> bool {
        let close = |(a, b): (&f32, &f32)| (a - b).abs() <= 0.01 * a.abs().max(b.abs()) + 2e-3;
        self.look.len() == other.look.len() && self.look.iter().zip(&other.look).all(close)
    }
}

/// For each of the marks that are `found`, the one among those `known` of its kind and in its place.
pub fn pair_up(known: &[Mark], found: &[Mark]) -> Vec<Option<usize>> {
    let mut order: Vec<usize> = (0..known.len()).collect();
    order.sort_by(|&a, &b| known[a].kind.cmp(&known[b].kind).then(known[a].key().total_cmp(&known[b].key())));
    let mut taken = vec![false; known.len()];
    let pair = |mark: &Mark| {
        let (tolerance, rank) = (mark.tolerance(), |index: usize| (known[index].kind, known[index].key()));
        let first = order.partition_point(|&index| rank(index) < (mark.kind, mark.key() - tolerance));
        let near =
            order[first..].iter().copied().take_while(|&index| rank(index) <= (mark.kind, mark.key() + tolerance));
        let there = |other: &Mark| {
            let mut pairs = other.points.as_flattened().iter().zip(mark.points.as_flattened());
            other.points.len() == mark.points.len() && pairs.all(|(a, b)| (a - b).abs() <= tolerance)
        };
        let free = near.filter(|&index| !taken[index] && there(&known[index]));
        let index = free.take(16).min_by_key(|&index| !known[index].looks_like(mark))?;
        taken[index] = true;
        Some(index)
    };
    found.iter().map(pair).collect()
}
