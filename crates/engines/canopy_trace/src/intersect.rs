//! Finding what rays hit.

mod filter;
mod walk;

use canopy_math::{dispatch, wide::*};
use glam::Vec3;

use self::walk::{BATCH, Stacks, Walk};
use crate::{scene::Scene, stream::Stream};

/// The instance of a ray that hit nothing.
pub const MISS: u32 = u32::MAX;

/// What a ray looks for.
pub mod query {
    /// The nearest surface that the camera sees.
    pub const VISIBLE: u8 = 0;
    /// The nearest surface.
    pub const NEAREST: u8 = 1;
    /// Any surface that blocks light.
    pub const SHADOW: u8 = 2;
}

/// The first fields of a stream of rays: origin, direction, and the distance at which to stop.
#[derive(Clone, Copy)]
pub struct Rays<'a> {
    planes: [&'a [f32]; 7],
    len: usize,
    /// Varies the choices at translucent surfaces.
    seed: u32,
}

impl<'a> Rays<'a> {
    pub fn new<const FIELDS: usize>(stream: &'a Stream<FIELDS>, seed: u32) -> Self {
        Self { planes: std::array::from_fn(|field| stream.plane(field)), len: stream.len(), seed }
    }

    fn direction(&self, ray: usize) -> Vec3 {
        Vec3::new(self.planes[3][ray], self.planes[4][ray], self.planes[5][ray])
    }
}

/// What each of a stream's rays hit. Each list has room to read eight at any ray.
#[derive(Default)]
pub struct Hits {
    /// How far the ray went.
    pub distance: Vec<f32>,
    /// The instance, or [`MISS`].
    pub instance: Vec<u32>,
    pub triangle: Vec<u32>,
    /// The share of a shadow ray's light that translucent surfaces let through.
    tint: Vec<Vec3>,
    stacks: Stacks,
}

impl Hits {
    /// Traces the rays. `QUERY` is one of [`query`].
    pub fn find<const QUERY: u8>(&mut self, scene: &Scene, rays: Rays) {
        let room = rays.len + LANES;
        if self.distance.len() < room {
            self.distance.resize(room, 0.0);
            self.instance.resize(room, MISS);
            self.triangle.resize(room, 0);
        }
        self.tint.clear();
        if QUERY == query::SHADOW && scene.filters {
            self.tint.resize(room, Vec3::ONE);
        }
        let mut walk = Walk::<QUERY>::new(scene, rays, self);
        dispatch!(simd => {
            for start in (0..rays.len).step_by(BATCH) {
                walk.run(simd, start, (rays.len - start).min(BATCH));
            }
        });
    }

    /// Which of the eight shadow rays at `start` got through, and what share of their light did.
    #[inline(always)]
    pub fn passed<S: Simd>(&self, simd: S, start: usize) -> (M8<S>, V8<S>) {
        let mut tint = V8::uniform(splat(simd, 1.0));
        for (lane, colour) in self.tint.iter().skip(start).take(LANES).enumerate() {
            tint.set_lane(lane, *colour);
        }
        (self.instances(simd, start).simd_eq(MISS), tint)
    }

    /// The instances of the eight rays at `start`.
    #[inline(always)]
    pub fn instances<S: Simd>(&self, simd: S, start: usize) -> U8<S> {
        U8::from_slice(simd, &self.instance[start..start + LANES])
    }
}
