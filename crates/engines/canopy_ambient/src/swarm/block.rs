//! Sixteen particles in memory, and their random numbers.

use canopy_math::wide::*;
use glam::Vec2;

/// Sixteen particles. One is dead once its age reaches its life.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(32))]
pub(super) struct Block {
    pub position: [[f32; LANES]; 3],
    pub velocity: [[f32; LANES]; 3],
    pub age: [f32; LANES],
    pub life: [f32; LANES],
    /// Changes at each birth. All that is random about a particle follows from it.
    pub seed: [u32; LANES],
}

impl Block {
    pub fn unborn(seed: u32, index: usize) -> Self {
        let seed = std::array::from_fn(|lane| {
            ((index * LANES + lane) as u32).wrapping_mul(0x2c1b_3c6d) ^ seed.wrapping_mul(0x297a_2d39).rotate_left(15)
        });
        Self { seed, ..Self::default() }
    }

    pub fn is_dead(&self) -> bool {
        self.age.iter().zip(self.life).all(|(&age, life)| age >= life)
    }
}

/// The next seed: an odd step, then the finaliser of MurmurHash3.
#[inline(always)]
pub(super) fn next<S: Simd>(seed: Uw<S>) -> Uw<S> {
    let mut x = seed + 0x9e37_79b9;
    x = (x ^ (x >> 16)) * 0x85eb_ca6b;
    x = (x ^ (x >> 13)) * 0xc2b2_ae35;
    x ^ (x >> 16)
}

/// Moves to the next seed, and returns a number from 0 to 1.
#[inline(always)]
pub(super) fn draw<S: Simd>(seed: &mut Uw<S>) -> Fw<S> {
    *seed = next(*seed);
    (*seed >> 8).bitcast::<Iw<S>>().to_float::<Fw<S>>() * (1.0 / 16_777_216.0)
}

/// The value a `share` of the way through a range.
#[inline(always)]
pub(super) fn within<S: Simd>(range: Vec2, share: Fw<S>) -> Fw<S> {
    share.mul_add(range.y - range.x, range.x)
}

/// What stays the same through a particle's life. Each is one byte of its seed, from 0 to 1.
#[derive(Clone, Copy)]
pub(super) struct Traits<S: Simd> {
    /// Its place in the ranges of size and of falling speed: large ones fall faster.
    pub bulk: Fw<S>,
    pub hue: Fw<S>,
    pub phase: Fw<S>,
    pub tempo: Fw<S>,
}

impl<S: Simd> Traits<S> {
    #[inline(always)]
    pub fn of(seed: Uw<S>) -> Self {
        Self { bulk: byte(seed), hue: byte(seed >> 8), phase: byte(seed >> 16), tempo: byte(seed >> 24) }
    }

    /// How far through a cycle it is at an age, in turns. `rate` is the mean of turns in a second.
    #[inline(always)]
    pub fn turns(&self, age: Fw<S>, rate: f32) -> Fw<S> {
        (self.tempo + 0.5).mul_add(age * rate, self.phase)
    }
}

#[inline(always)]
fn byte<S: Simd>(bits: Uw<S>) -> Fw<S> {
    (bits & 0xff).bitcast::<Iw<S>>().to_float::<Fw<S>>() * (1.0 / 255.0)
}
