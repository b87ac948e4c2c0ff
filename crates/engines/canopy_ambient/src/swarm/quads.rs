//! Particles as the vertices of a mesh.

use canopy_math::{dispatch, wide::*};
use glam::{Vec3, Vec4};
use rayon::prelude::*;

use super::{
    SHARE, Swarm,
    block::{Block, Traits, within},
};
use crate::{Facing, Follow};

/// The longest fade at each end of a life, in seconds.
const FADE_SECS: f32 = 0.8;
/// The share of the way from the middle of a box to its faces over which particles fade out.
const EDGE: f32 = 0.2;
/// A quad that faces the camera is widened to this many pixels, and dimmed to match. Anything thinner
/// would sparkle as it passes between pixel centres.
const LEAST_PIXELS: f32 = 2.0;

/// What quads need to know of the camera, besides where it is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lens {
    /// The way it looks.
    pub forward: Vec3,
    /// The top of its picture.
    pub up: Vec3,
    /// A pixel's width at depth `z` is `footprint[0] + footprint[1] * z` metres.
    pub footprint: [f32; 2],
}

/// Four vertices for each of [`Swarm::quads`], anticlockwise from the bottom left.
pub struct Quads<'a> {
    /// Positions in the world. A quad that shows nothing has no area.
    pub positions: &'a mut [[f32; 3]],
    /// Linear colour and opacity.
    pub colours: &'a mut [[f32; 4]],
    /// Unit normals. They are written only for [`Facing::Tumble`].
    pub normals: &'a mut [[f32; 3]],
}

/// The vertices of one block.
type Vertices<const N: usize> = [[f32; N]; 4 * LANES];

impl Swarm {
    /// Writes the particles as they were `lag` seconds before the end of the last step. Each has a
    /// colour between the two of `palette`.
    pub fn write(&self, lens: &Lens, lag: f32, palette: [Vec4; 2], quads: Quads) {
        let shares = (
            self.blocks.par_chunks(SHARE),
            quads.positions.as_chunks_mut().0.par_chunks_mut(SHARE),
            quads.colours.as_chunks_mut().0.par_chunks_mut(SHARE),
            quads.normals.as_chunks_mut().0.par_chunks_mut(SHARE),
        );
        shares.into_par_iter().for_each(|(blocks, positions, colours, normals)| {
            dispatch!(simd => {
                for (((block, positions), colours), normals) in blocks.iter().zip(positions).zip(colours).zip(normals) {
                    self.write_block(simd, block, lens, lag, palette, (positions, colours, normals));
                }
            });
        });
    }

    #[inline(always)]
    fn write_block<S: Simd>(
        &self,
        simd: S,
        block: &Block,
        lens: &Lens,
        lag: f32,
        [first, second]: [Vec4; 2],
        (positions, colours, normals): (&mut Vertices<3>, &mut Vertices<4>, &mut Vertices<3>),
    ) {
        let particles = &self.particles;
        let (velocity, traits) = (Vw::unpack(simd, &block.velocity), Traits::of(Uw::load_array(simd, block.seed)));
        let centre = self.wrapped(Vw::unpack(simd, &block.position) - velocity * lag);
        let (age, size) = (Fw::load_array(simd, block.age) - lag, within(particles.size, traits.bulk));
        let turns = traits.turns(age, particles.spin);
        let mut opacity = self.presence(centre, age, Fw::load_array(simd, block.life) - lag, size);
        if particles.twinkle > 0.0 {
            opacity *= sin_cos_turns(turns).0.mul_add(particles.twinkle / 2.0, 1.0 - particles.twinkle / 2.0);
        }
        let (right, up) = match particles.facing {
            Facing::Camera => {
                let (right, up, cover) = self.face_camera(lens, centre, velocity, size);
                opacity *= cover;
                (right, up)
            }
            Facing::Tumble => {
                let (right, up) = tumble(turns, traits);
                let normal = right.cross(up);
                let records = rows4([normal.x, normal.y, normal.z, age]);
                for (quad, record) in normals.as_chunks_mut::<4>().0.iter_mut().zip(records) {
                    *quad = [[record[0], record[1], record[2]]; 4];
                }
                (right * (size * (particles.aspect / 2.0)), up * (size * 0.5))
            }
        };
        let shown = opacity.simd_gt(1e-3);
        let (right, up) = (right.masked(shown), up.masked(shown));
        let [a, b, c, d] = [centre - right - up, centre + right - up, centre + right + up, centre - right + up];
        let colour = Vw::splat(simd, first.truncate()).lerp(Vw::splat(simd, second.truncate()), traits.hue);
        let alpha = opacity * traits.hue.mul_add(second.w - first.w, first.w);
        let heads = rows8([a.x, a.y, a.z, b.x, b.y, b.z, c.x, c.y]);
        let tails = rows8([c.z, d.x, d.y, d.z, colour.x, colour.y, colour.z, alpha]);
        let (positions, colours) = (positions.as_flattened_mut(), colours.as_flattened_mut());
        for lane in 0..LANES {
            let (tail, colour) = tails[lane].split();
            heads[lane].store_slice(&mut positions[12 * lane..][..8]);
            tail.store_slice(&mut positions[12 * lane + 8..][..4]);
            store(join([colour; 4]), colours, 16 * lane);
        }
    }

    /// From 0 to 1: a particle fades at the ends of its life, at the lens, under cover and at the box's faces.
    #[inline(always)]
    fn presence<S: Simd>(&self, centre: Vw<S>, age: Fw<S>, life: Fw<S>, size: Fw<S>) -> Fw<S> {
        let particles = &self.particles;
        let fade = (particles.life.min_element() * 0.15).min(FADE_SECS);
        let clearance = particles.clearance.max(1e-3);
        let mut presence = (age.min(life - age) * fade.recip())
            .min((centre - self.stage.eye).length().mul_add(clearance.recip(), -1.0))
            .min((centre.y - self.shelter.height(centre)).min(size) / size);
        if particles.follow == Follow::Camera {
            let outwards = ((centre - self.stage.centre) * (2.0 / particles.region)).abs().max_element();
            presence = presence.min(outwards.mul_add(-1.0 / EDGE, 1.0 / EDGE));
        }
        presence.max(0.0)
    }

    /// Half of each side of quads that face the camera, and the share of them that the particle covers.
    #[inline(always)]
    fn face_camera<S: Simd>(&self, lens: &Lens, centre: Vw<S>, velocity: Vw<S>, size: Fw<S>) -> (Vw<S>, Vw<S>, Fw<S>) {
        let (offset, forward) = (centre - self.stage.eye, Vw::splat(size.simd, lens.forward));
        let depth = offset.dot(forward).abs().max(1e-3);
        // The streak as the camera sees it, in the plane of its picture.
        let sight = if lens.footprint[1] > 0.0 { offset / depth } else { forward };
        let streak = (velocity - sight * velocity.dot(forward)) * self.particles.streak;
        let up = (streak + lens.up * 1e-5).normalize();
        let (width, height) = (size * self.particles.aspect, size + streak.length().min(depth));
        let least = depth.mul_add(lens.footprint[1], lens.footprint[0]) * LEAST_PIXELS;
        let (drawn_width, drawn_height) = (width.max(least), height.max(least));
        let cover = (width * height) / (drawn_width * drawn_height);
        (forward.cross(up) * (drawn_width * 0.5), up * (drawn_height * 0.5), cover)
    }
}

/// Two unit axes that roll over while their heading slowly turns.
#[inline(always)]
fn tumble<S: Simd>(turns: Fw<S>, traits: Traits<S>) -> (Vw<S>, Vw<S>) {
    let (sin_heading, cos_heading) = sin_cos_turns(turns.mul_add(0.37, traits.hue * 7.0));
    let (sin_pitch, cos_pitch) = sin_cos_turns(turns.mul_add(0.61, traits.bulk * 5.0));
    let (sin_roll, cos_roll) = sin_cos_turns(turns);
    let level = Vw::new(cos_heading, splat(turns.simd, 0.0), -sin_heading);
    let up = Vw::new(sin_heading * cos_pitch, sin_pitch, cos_heading * cos_pitch);
    (level.mul_add(cos_roll, up.cross(level) * sin_roll), up)
}
