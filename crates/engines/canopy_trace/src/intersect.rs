//! Finding what rays hit.
//!
//! Every ray first meets the scene's few largest faces. Those that may hit anything else then go
//! through its trees: as packets if they run side by side, and otherwise as a stream.

mod block;
mod filter;
mod gates;
mod packet;
mod triangle;
mod walk;
mod walls;

use canopy_math::{dispatch, wide::*};
use glam::Vec3;

pub use self::{gates::Gates, walls::Walls};
use self::{
    gates::Strays,
    walk::{BATCH, Batch, Walk},
};
use crate::{bvh::link, scene::Scene, stream::Stream};

/// The instance of a ray that hit nothing.
pub const MISS: u32 = u32::MAX;
/// Stands for the instance while a ray walks the scene's own tree.
const LOOSE: u32 = MISS - 1;
/// Covers the rounding of a box's distances, so that no box is missed (Ize 2013).
const SLACK: f32 = 1.0 + 2e-6;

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
    coherent: bool,
}

impl<'a> Rays<'a> {
    pub fn new<const FIELDS: usize>(stream: &'a Stream<FIELDS>, seed: u32) -> Self {
        Self { planes: std::array::from_fn(|field| stream.plane(field)), len: stream.len(), seed, coherent: false }
    }

    /// Says whether rays that follow each other are likely to run side by side.
    pub fn coherent(self, coherent: bool) -> Self {
        Self { coherent, ..self }
    }

    fn direction(&self, ray: usize) -> Vec3 {
        Vec3::new(self.planes[3][ray], self.planes[4][ray], self.planes[5][ray])
    }

    /// The origins and the directions of the sixteen rays at `start`.
    #[inline(always)]
    fn lines<S: Simd>(&self, simd: S, start: usize) -> (Vw<S>, Vw<S>) {
        let [x, y, z, dx, dy, dz, _] = self.planes;
        (
            Vw::new(load(simd, x, start), load(simd, y, start), load(simd, z, start)),
            Vw::new(load(simd, dx, start), load(simd, dy, start), load(simd, dz, start)),
        )
    }
}

/// What each of a stream's rays hit. Each list has room to read sixteen at any ray.
#[derive(Default)]
pub struct Hits {
    /// How far the ray went. It is 0 for a shadow ray that was blocked.
    pub distance: Vec<f32>,
    /// The instance, or [`MISS`].
    pub instance: Vec<u32>,
    pub triangle: Vec<u32>,
    /// The share of a shadow ray's light that translucent surfaces let through.
    tint: Vec<Vec3>,
    /// The rays that are left for the stream.
    strays: Strays,
    batch: Option<Box<Batch>>,
    /// What a packet has yet to visit: links, with their distances.
    stack: Vec<(u32, f32)>,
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
        dispatch!(simd => self.meet_walls::<_, QUERY>(simd, &scene.walls, &rays));
        if scene.gates.is_empty() {
            return;
        }
        let mut strays = std::mem::take(&mut self.strays);
        strays.reset(rays.len);
        self.stack.resize(256, (link::DONE, 0.0));
        dispatch!(simd => for start in (0..rays.len).step_by(LANES) {
            if !rays.coherent || !self.trace_packet::<_, QUERY>(simd, scene, &rays, start) {
                scene.gates.sift(&rays, start, load(simd, &self.distance, start), &mut strays);
            }
        });
        if strays.len() > 0 {
            let mut batch = self.batch.take().unwrap_or_default();
            dispatch!(simd => {
                let mut walk = Walk::<QUERY>::new(scene, &strays, rays.seed, self, &mut batch);
                for start in (0..strays.len()).step_by(BATCH) {
                    walk.run(simd, start, (strays.len() - start).min(BATCH));
                }
            });
            self.batch = Some(batch);
        }
        self.strays = strays;
    }

    /// Which of the sixteen shadow rays at `start` got through, and what share of their light did.
    #[inline(always)]
    pub fn passed<S: Simd>(&self, simd: S, start: usize) -> (Mw<S>, Vw<S>) {
        let mut tint = Vw::uniform(splat(simd, 1.0));
        for (lane, colour) in self.tint.iter().skip(start).take(LANES).enumerate() {
            tint.set_lane(lane, *colour);
        }
        (self.instances(simd, start).simd_eq(MISS), tint)
    }

    /// The instances of the sixteen rays at `start`.
    #[inline(always)]
    pub fn instances<S: Simd>(&self, simd: S, start: usize) -> Uw<S> {
        Uw::from_slice(simd, &self.instance[start..start + LANES])
    }
}

/// A ray with a NaN in it would enter every box.
#[inline(always)]
fn is_sound<S: Simd>(origin: Vw<S>, direction: Vw<S>, limit: Fw<S>) -> Mw<S> {
    (origin.abs() + direction.abs()).element_sum().simd_lt(f32::MAX) & limit.simd_gt(0.0)
}

/// The instance and the triangle of a hit in the scene's own tree, or in an instance's.
#[inline(always)]
fn resolve(scene: &Scene, instance: u32, triangle: u32) -> (u32, u32) {
    let own = (instance, triangle & crate::scene::flag::TRIANGLE);
    if instance == LOOSE { scene.loose[own.1 as usize] } else { own }
}
