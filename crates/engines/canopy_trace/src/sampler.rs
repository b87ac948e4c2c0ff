//! Low-discrepancy samples that depend on pixel, index and seed alone.
//!
//! Each pair of dimensions is a shuffled, Owen-scrambled Sobol sequence (Burley 2020), under a
//! digital shift for each pixel. The shifts are themselves Sobol points, in Morton order (Ahmed and
//! Wonka 2020). So one pixel's samples are stratified, and so are one sample's pixels: the error of a
//! live frame is blue noise. The pair that aims a ray and the pair that then picks a light are also
//! stratified together (Ahmed et al. 2025).

use std::ops::{BitAnd, BitXor, Shl};

use canopy_math::wide::*;
use glam::Vec3;

/// What a pair of numbers is drawn for.
#[derive(Clone, Copy)]
pub enum Purpose {
    Pixel,
    /// A point of the lens, and at later vertices a choice of texel.
    Lens,
    /// The jitter of a march along a path, and along its shadow rays.
    March,
    /// The choice of a lobe, and Russian roulette.
    Choice,
    Scatter,
    /// This and those after it pick a light.
    Sun,
    Lamp,
    Sky,
}

/// The numbers of one sample of every pixel.
#[derive(Clone, Copy)]
pub struct Sampler {
    pub seed: u32,
    pub index: u32,
}

/// The numbers of one vertex of that sample's paths.
#[derive(Clone, Copy)]
pub struct Dice([(u32, [u32; 2]); 8]);

impl Dice {
    /// Two numbers in [0, 1) for each of sixteen keys.
    #[inline(always)]
    pub fn pair<S: Simd>(&self, keys: Uw<S>, purpose: Purpose) -> [Fw<S>; 2] {
        let (shift_seed, point) = self.0[purpose as usize];
        let mut shuffled = keys + shift_seed;
        for factor in OWEN_FACTORS {
            shuffled ^= shuffled * factor;
        }
        [unit(shuffled ^ point[0]), unit(second_dimension(shuffled) ^ point[1])]
    }
}

impl Sampler {
    pub fn at(self, vertex: u32) -> Dice {
        let dimension = |vertex: u32, purpose: Purpose| vertex * 8 + purpose as u32;
        let aim = if vertex == 0 { dimension(0, Purpose::Pixel) } else { dimension(vertex - 1, Purpose::Scatter) };
        let lights = partner(self.shuffled(aim));
        Dice(std::array::from_fn(|purpose| {
            let own = vertex * 8 + purpose as u32;
            let shuffled = if own < dimension(vertex, Purpose::Sun) { self.shuffled(own) } else { lights };
            let scramble = |value: u32, part: u32| owen(value.reverse_bits(), self.seed(own, part)).reverse_bits();
            (self.seed(own, 3), [scramble(shuffled, 1), scramble(second_dimension(shuffled), 2)])
        }))
    }

    /// One number that differs from sample to sample.
    pub fn mixed(self) -> u32 {
        hash(self.seed) ^ self.index
    }

    fn seed(self, dimension: u32, part: u32) -> u32 {
        hash(hash(self.seed) ^ hash(dimension * 4 + part + 1))
    }

    /// The index in one pair's own order, with its bits reversed. That is also its first number.
    fn shuffled(self, dimension: u32) -> u32 {
        owen(self.index.reverse_bits(), self.seed(dimension, 0))
    }
}

/// The index whose pair makes Faure's sequence in base 4 with the pair of this one. It is a product with
/// Pascal's triangle in the field of four elements.
fn partner(mut bits: u32) -> u32 {
    let turned = |digits: u32| ((digits ^ (digits << 1)) & 0xaaaa_aaaa) | ((digits >> 1) & 0x5555_5555);
    for (shift, mask, twice) in
        [(16, 0xffff, true), (8, 0x00ff_00ff, false), (4, 0x0f0f_0f0f, true), (2, 0x3333_3333, false)]
    {
        let once = turned(bits & mask);
        bits ^= if twice { turned(once) } else { once } << shift;
    }
    bits
}

/// The keys of sixteen pixels: their Morton numbers, with the bits reversed.
#[inline(always)]
pub fn pixel_keys<S: Simd>(x: Uw<S>, y: Uw<S>) -> Uw<S> {
    (spread(x) | (spread(y) << 1)).reverse_bits()
}

#[inline(always)]
fn spread<S: Simd>(mut bits: Uw<S>) -> Uw<S> {
    for (shift, mask) in [(8u32, 0x00ff_00ffu32), (4, 0x0f0f_0f0f), (2, 0x3333_3333), (1, 0x5555_5555)] {
        bits = (bits | (bits << shift)) & mask;
    }
    bits
}

const OWEN_FACTORS: [u32; 4] = [0x6c50_b47c, 0xb82f_1e52, 0xc7af_e638, 0x8d22_f6e6];

/// Laine and Karras's hash, in which each bit depends only on those below it.
fn owen(value: u32, seed: u32) -> u32 {
    OWEN_FACTORS.iter().fold(value.wrapping_add(seed), |value, &factor| value ^ value.wrapping_mul(factor))
}

/// Sobol's second dimension from his first: a product with Pascal's triangle, modulo 2.
#[inline(always)]
fn second_dimension<T>(mut bits: T) -> T
where
    T: Copy + BitAnd<u32, Output = T> + Shl<u32, Output = T> + BitXor<Output = T>,
{
    for (shift, mask) in [(16, 0xffff), (8, 0x00ff_00ff), (4, 0x0f0f_0f0f), (2, 0x3333_3333), (1, 0x5555_5555)] {
        bits = bits ^ ((bits & mask) << shift);
    }
    bits
}

#[inline(always)]
fn unit<S: Simd>(bits: Uw<S>) -> Fw<S> {
    (bits >> 8).cast_signed().to_float::<Fw<S>>() * (1.0 / 16_777_216.0)
}

/// A well-mixed function of 32 bits.
#[inline]
pub fn hash(value: u32) -> u32 {
    let value = (value ^ (value >> 16)).wrapping_mul(0x21f0_aaad);
    let value = (value ^ (value >> 15)).wrapping_mul(0x735a_2d97);
    value ^ (value >> 15)
}

/// Three perpendicular unit vectors, of which `normal` is the last (Duff et al. 2017).
#[derive(Clone, Copy)]
pub struct Basis<S: Simd> {
    tangent: Vw<S>,
    bitangent: Vw<S>,
    normal: Vw<S>,
}

impl<S: Simd> Basis<S> {
    #[inline(always)]
    pub fn around(normal: Vw<S>) -> Self {
        let sign = splat(normal.x.simd, 1.0).copysign(normal.z);
        let a = -1.0 / (sign + normal.z);
        let b = normal.x * normal.y * a;
        Self {
            tangent: Vw::new((sign * normal.x * normal.x).mul_add(a, 1.0), sign * b, -sign * normal.x),
            bitangent: Vw::new(b, (normal.y * normal.y).mul_add(a, sign), -normal.y),
            normal,
        }
    }

    #[inline(always)]
    pub fn to_world(self, local: Vw<S>) -> Vw<S> {
        self.tangent.mul_add(local.x, self.bitangent.mul_add(local.y, self.normal * local.z))
    }

    #[inline(always)]
    pub fn to_local(self, world: Vw<S>) -> Vw<S> {
        Vw::new(self.tangent.dot(world), self.bitangent.dot(world), self.normal.dot(world))
    }
}

/// The point at `height` above a circle of this `radius`, a share `turn` of the way round it.
#[inline(always)]
pub fn on_circle<S: Simd>(radius: Fw<S>, turn: Fw<S>, height: Fw<S>) -> Vw<S> {
    let (sin, cos) = sin_cos_turns(turn);
    Vw::new(radius * cos, radius * sin, height)
}

/// A direction of the upper hemisphere, with a density of its cosine over π.
#[inline(always)]
pub fn cosine_direction<S: Simd>([u, v]: [Fw<S>; 2]) -> Vw<S> {
    on_circle(u.sqrt(), v, (1.0 - u).sqrt())
}

/// The share that multiple importance sampling gives to the way of density `own` (Veach 1997).
#[inline(always)]
pub fn power_heuristic<S: Simd>(own: Fw<S>, other: Fw<S>) -> Fw<S> {
    let ratio = (other / own.max(1e-30)).min(1e15);
    ratio.mul_add(ratio, 1.0).recip()
}

/// The direction of a point of a Fibonacci lattice, which covers the sphere evenly.
pub fn fibonacci_direction(index: u32, count: u32) -> Vec3 {
    let y = 1.0 - (2 * index + 1) as f32 / count as f32;
    let (sin, cos) = (index as f32 * 2.399_963).sin_cos();
    Vec3::new(cos, 0.0, sin) * (1.0 - y * y).sqrt() + Vec3::Y * y
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use canopy_math::dispatch;
    use proptest::prelude::*;

    use super::*;

    fn cell(seed: u32, index: u32, x: u32, y: u32) -> (u32, u32) {
        drawn(Sampler { seed, index }.at(2), Purpose::Scatter, x, y)
    }

    fn drawn(dice: Dice, purpose: Purpose, x: u32, y: u32) -> (u32, u32) {
        dispatch!(simd => {
            let keys = pixel_keys(Uw::splat(simd, x), Uw::splat(simd, y));
            let [u, v] = dice.pair(keys, purpose);
            ((u[0] * 4.0) as u32, (v[0] * 4.0) as u32)
        })
    }

    proptest! {
        #[test]
        fn samples_are_stratified_in_time_and_across_pixels(seed: u32, x in 0u32..2000, y in 0u32..2000, run in 0u32..99) {
            let in_time: HashSet<_> = (0..16).map(|index| cell(seed, 16 * run + index, x, y)).collect();
            let in_space: HashSet<_> = (0..16).map(|index| cell(seed, run, 4 * x + index % 4, 4 * y + index / 4)).collect();
            prop_assert_eq!((in_time.len(), in_space.len()), (16, 16));
        }

        #[test]
        fn a_bounce_and_its_next_light_are_stratified_together(seed: u32, x in 0u32..2000, y in 0u32..2000, run in 0u32..99) {
            let both = |index| (cell(seed, index, x, y), drawn(Sampler { seed, index }.at(3), Purpose::Lamp, x, y));
            prop_assert_eq!((256 * run..).take(256).map(both).collect::<HashSet<_>>().len(), 256);
        }
    }
}
