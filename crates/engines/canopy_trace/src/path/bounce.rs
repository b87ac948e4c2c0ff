//! How paths go on from a surface.

use canopy_math::wide::*;

use super::{Path, Stage, Wave, shade::Vertex, state};
use crate::{bsdf::Bounce, light::Patches, sampler::Purpose};

/// A bounce of less density than this blurs what the path sees from then on.
const BLURRING_DENSITY: f32 = 8.0;
/// Russian roulette spares a path with this throughput, and thins out darker ones.
const SURVIVAL: f32 = 0.4;
/// Scales an aimed path's claim in that roulette. From half to twice this, noise falls about as fast.
const AIMING: f32 = 0.6;

impl Wave {
    /// Queues the paths that go on. One without a bounce left may still pass a clear pane.
    #[inline(always)]
    pub(super) fn bounce<S: Simd>(
        &mut self,
        stage: &Stage,
        path: &Path<S>,
        vertex: &Vertex<S>,
        hit: Mw<S>,
        distance: Fw<S>,
    ) {
        let ([choice, roulette], place) =
            (stage.dice.pair(path.key, Purpose::Choice), stage.dice.pair(path.key, Purpose::Scatter));
        let bounce = vertex.bsdf.sample(choice, place);
        let (next, survives) = vertex.after(stage, path, &bounce, distance, roulette, splat(distance.simd, 1.0));
        self.paths.push((vertex.live | (hit & bounce.straight)) & survives, next.to_fields());

        let Some(patches) = &stage.scene.patches else { return };
        let (facet, direction, size) = patches.sample(vertex.surface.position, choice, place);
        let wanted = size.simd_gt(0.0) & vertex.live & path.bounces().simd_lt(stage.transport.bounces as i32 - 1);
        if wanted.any_true() {
            let bounce = vertex.bsdf.towards(vertex.basis.to_local(direction));
            let (mut next, survives) =
                vertex.after(stage, path, &bounce, distance, 1.0 - roulette, size * bounce.density * AIMING);
            next.state |= (facet << state::FACET_SHIFT) | state::AIMED;
            self.paths.push(wanted & survives & has_bits(next.state, state::SHARED), next.to_fields());
        }
    }
}

impl<S: Simd> Vertex<'_, S> {
    /// The paths after a bounce, and which of them survive the `roulette`.
    #[inline(always)]
    fn after(
        &self,
        stage: &Stage,
        path: &Path<S>,
        bounce: &Bounce<S>,
        distance: Fw<S>,
        roulette: Fw<S>,
        worth: Fw<S>,
    ) -> (Path<S>, Mw<S>) {
        let (surface, straight, through) = (self.surface, bounce.straight, bounce.direction.z.simd_lt(0.0));
        let side = Vw::select(through, -surface.geometric, surface.geometric);
        let direction = self.basis.to_world(bounce.direction);
        // A shading normal can send a ray into its own triangle. Mirroring it there keeps its energy.
        let height = direction.dot(side);
        let direction = side.mul_add(height.min(0.0) * -2.0, direction);

        let sharp = bounce.density.simd_eq(0.0);
        let (blurs, before) = (!sharp & bounce.density.simd_lt(BLURRING_DENSITY), path.state & !state::SHARED);
        let mut state = if stage.site { before } else { before & !state::PROBE };
        state = (through & (sharp | bounce.specular_share.simd_gt(0.5))).select(state, state & !state::DIRECT);
        state = (!sharp & height.simd_gt(0.0)).select(state | state::SHARED, state);
        state = blurs.select(state | state::BLURRED, state) + 1;
        let (weight, pixel) = match self.sorting {
            Some(sorting) => sorting.sort(1, bounce.weight, bounce.specular_share),
            None => (bounce.weight, path.pixel),
        };
        let (throughput, thinned) = (path.throughput * weight, has_bits(path.state, state::BLURRED) & !sharp);
        let survival =
            thinned.select((throughput.max_element() * worth * (1.0 / SURVIVAL)).min(1.0), splat(distance.simd, 1.0));
        let next = Path {
            origin: side.mul_add(surface.facets.clearance, surface.position),
            direction: Vw::select(straight, path.direction, direction),
            throughput: throughput / survival.max(1e-20),
            density: straight.select(path.density, bounce.density),
            normal: Vw::select(straight, path.normal, self.normal),
            travelled: masked(straight, path.travelled + distance),
            state: straight.select(before, state),
            glow: straight.select(path.glow, bounce.specular_share),
            pixel,
            key: path.key,
        };
        (next, roulette.simd_lt(survival) & throughput.max_element().simd_gt(0.0))
    }
}

/// What the brightest sun's light counts for, where paths hit something after `distance`. Bounces and
/// aimed paths both have a bounce's weight, so the balance heuristic gives them one factor.
#[inline(always)]
pub(super) fn sun_share<S: Simd>(patches: &Patches, path: &Path<S>, distance: Fw<S>) -> Fw<S> {
    let (facet, density) = patches.density(path.origin, path.direction, distance);
    let (found, aimed) = (has_bits(path.state, state::SHARED) & density.simd_gt(0.0), path.is_aimed());
    let share = found.select(path.density / (path.density + density), splat(distance.simd, 1.0));
    masked(!aimed | (found & facet.simd_eq(path.state >> state::FACET_SHIFT)), share)
}
