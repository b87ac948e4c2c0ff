//! The top of the scene's tree, which sixteen rays meet at once.
//!
//! That costs a ray a third of what a step of its own walk does, and most rays then need no walk.

use canopy_math::{bounds::Bounds, wide::*};
use glam::Vec3;

use super::{Rays, SLACK, is_sound};
use crate::{
    bvh::{Tree, half_area, link},
    stream::Stream,
};

/// Rays that pass some gate. After origin, direction and limit come the ray's number, a bit for each gate,
/// the nearest of those, and the distance to the next.
pub type Strays = Stream<11>;

enum Gate {
    Box(Bounds),
    Ball(Vec3, f32),
}

/// Up to sixteen subtrees that make up a tree.
pub struct Gates {
    pub links: [u32; LANES],
    gates: Vec<Gate>,
}

impl Gates {
    /// `ball` gives the middle and the radius of a link's contents, if they are round.
    pub fn new(tree: &Tree, ball: impl Fn(u32) -> Option<(Vec3, f32)>) -> Self {
        let children = |node: u32| tree.nodes[(node & link::INDEX) as usize].children();
        let mut open: Vec<(u32, Bounds)> = children(0).collect();
        loop {
            open.sort_by(|a, b| half_area(b.1).total_cmp(&half_area(a.1)));
            let fits = |&(link, _): &(u32, Bounds)| {
                link & link::KIND == link::NODE && open.len() + children(link).count() <= LANES + 1
            };
            let Some(largest) = open.iter().position(fits) else { break };
            let (node, _) = open.remove(largest);
            open.extend(children(node));
        }
        let gate = |&(link, bounds): &(u32, Bounds)| match ball(link) {
            Some((middle, radius)) => Gate::Ball(middle, radius),
            None => Gate::Box(bounds),
        };
        Self {
            links: std::array::from_fn(|gate| open.get(gate).map_or(link::DONE, |open| open.0)),
            gates: open.iter().map(gate).collect(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.gates.is_empty()
    }

    /// Passes on those of the sixteen rays at `start` that enter any gate before their `limit`.
    #[inline(always)]
    pub fn sift<S: Simd>(&self, rays: &Rays, start: usize, limit: Fw<S>, strays: &mut Strays) {
        let simd = limit.simd;
        let (o, d) = rays.lines(simd, start);
        let (reciprocal, per_square) = (d.reciprocal(), d.dot(d).recip());
        let (mut entered, mut nearest) = (Uw::splat(simd, 0), [Uw::splat(simd, u32::MAX); 2]);
        for (number, gate) in (0u32..).zip(&self.gates) {
            let (enters, near) = match *gate {
                Gate::Ball(middle, radius) => {
                    let towards = -o + middle;
                    let along = (towards.dot(d) * per_square).max(0.0).min(limit);
                    let (gap, reach) = (d.mul_add(-along, towards), along.mul_add(1e-5, radius));
                    (gap.dot(gap).simd_le(reach * reach), reach.mul_add(-per_square.max(1.0), along).max(0.0))
                }
                Gate::Box(Bounds { min, max }) => {
                    let (a, b) = ((-o + min) * reciprocal, (-o + max) * reciprocal);
                    let near = a.min(b).max_element().max(0.0);
                    (near.simd_le(a.max(b).min_element().min(limit) * SLACK), near)
                }
            };
            // It sorts as the distance does, with the gate in its lowest bits.
            let key = enters.select((near.to_bits() & 0x7fff_fff0) | number, Uw::splat(simd, u32::MAX));
            nearest = [nearest[0].min(key), nearest[1].min(nearest[0].max(key))];
            entered = enters.select(entered | (1 << number), entered);
        }
        let wanted = !entered.simd_eq(0) & is_sound(o, d, limit) & first_lanes(simd, rays.len - start);
        if wanted.any_true() {
            let (number, first, next) = (lane_indices(simd) + start as u32, nearest[0] & 15, nearest[1] & !15);
            strays.push(
                wanted,
                [
                    o.x,
                    o.y,
                    o.z,
                    d.x,
                    d.y,
                    d.z,
                    limit,
                    number.bitcast(),
                    entered.bitcast(),
                    first.bitcast(),
                    next.bitcast(),
                ],
            );
        }
    }
}
