//! Measuring the light at points of surfaces and of open space, as a baker does.

use std::ops::Range;

use canopy_math::{dispatch, wide::*};
use glam::{Vec3, Vec4};

use super::{Path, Stage, Transport, WAVE, Wave, state};
use crate::{
    bsdf::Bsdf,
    sampler::{Basis, Purpose, Sampler, on_circle, pixel_keys},
    scene::{Scene, flag},
    surface::{Facets, Surface},
};

/// The vertex whose numbers a gather starts with. No path gets that far.
const START: u32 = 1 << 16;

/// A patch of a surface. It measures what white, matte paint would send back: irradiance over π.
#[derive(Clone, Copy, Debug, Default)]
pub struct Site {
    /// Its instance's place among [`Scene::objects`].
    pub instance: u32,
    /// Its triangle.
    pub triangle: u32,
    /// Its middle, in the world.
    pub position: Vec3,
    /// The triangle's unit normal, on the side that is measured.
    pub normal: Vec3,
    /// From its middle to two of its edges.
    pub spread: [Vec3; 2],
    /// Its column and row, which choose its random numbers.
    pub texel: [u16; 2],
}

/// A cone of view. It measures mean radiance, without the discs of suns.
#[derive(Clone, Copy, Debug, Default)]
pub struct Eye {
    /// Where it is, in the world.
    pub position: Vec3,
    /// The unit direction of its axis.
    pub direction: Vec3,
    /// The sine of its half angle. At 1 it weighs a hemisphere by the cosine.
    pub spread: f32,
    /// Its column and row, which choose its random numbers.
    pub texel: [u16; 2],
}

/// A part of the light, by the [axes](crate::Instance::axis) that it has bounced off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layer {
    /// Straight from a sun or a lamp to a [`Site`].
    Direct,
    /// Any other light that met no axis.
    Plain,
    /// It bounced off this axis once, and off no other.
    Once(u8),
    /// Its last bounce off an axis was off this one, and was not its first.
    Again(u8),
}

impl Layer {
    /// Where its pixels start in a tally.
    pub(super) fn offset(self) -> u32 {
        WAVE as u32
            * match self {
                Self::Plain => 0,
                Self::Direct => 1,
                Self::Once(axis) => 2 + 2 * u32::from(axis),
                Self::Again(axis) => 3 + 2 * u32::from(axis),
            }
    }
}

/// Sorts the light that sixteen points scatter into layers. A non-metal's sheen is grey whatever its
/// colour, so it stays in the layer that it was in.
pub struct Sorting<S: Simd> {
    /// The paths' pixels as they are, and once the surface's colour has tinted them.
    pixels: [Uw<S>; 2],
    /// 0 off every axis.
    nonmetal: Fw<S>,
    numbers: [Fw<S>; 2],
}

impl<S: Simd> Sorting<S> {
    #[inline(always)]
    pub fn new(pixel: Uw<S>, flags: Uw<S>, metallic: Fw<S>, numbers: [Fw<S>; 2]) -> Self {
        let axis = (flags >> flag::AXIS_SHIFT) & 255;
        let tinted = pixel.simd_lt(WAVE as u32).select(pixel + axis * (2 * WAVE as u32), pixel | WAVE as u32);
        let plain = axis.simd_eq(0);
        Self { pixels: [pixel, plain.select(pixel, tinted)], nonmetal: masked(!plain, 1.0 - metallic), numbers }
    }

    /// Picks the sheen or the rest of a weight, by one of its two numbers, and gives that part's pixel.
    #[inline(always)]
    pub fn sort(&self, number: usize, weight: Vw<S>, specular_share: Fw<S>) -> (Vw<S>, Uw<S>) {
        let (chance, grey) = (specular_share * self.nonmetal, Vw::uniform(weight.element_sum() * (1.0 / 3.0)));
        let rest = grey.mul_add(-chance, weight).max(Vw::zero(chance.simd)) / (1.0 - chance).max(1e-6);
        let sheen = self.numbers[number].simd_lt(chance);
        (Vw::select(sheen, grey, rest), sheen.select(self.pixels[0], self.pixels[1]))
    }
}

/// Some samples of up to [`WAVE`] sites or eyes, on the calling thread.
#[derive(Clone)]
pub struct Gather<'a> {
    /// What they are in.
    pub scene: &'a Scene,
    /// How far light is followed. A site counts as one bounce.
    pub transport: Transport,
    /// Chooses the random numbers.
    pub seed: u32,
    /// The indices of the samples.
    pub samples: Range<u32>,
    /// How many axes the scene's instances are on.
    pub axes: u8,
}

impl Gather<'_> {
    /// Calls `add` for each layer, with each site's sum over the samples.
    pub fn sites(&self, sites: &[Site], add: impl FnMut(Layer, &mut dyn Iterator<Item = Vec3>)) {
        self.run(sites.len(), add, |wave, stage, seed| {
            wave.open_vertex(self.scene);
            dispatch!(simd => for first in (0..sites.len()).step_by(LANES) {
                let pixel = lane_indices(simd) + first as u32;
                wave.leave_sites(stage, pick(sites, pixel), pixel, first_lanes(simd, sites.len() - first));
            });
            wave.follow_shadows(stage, seed);
        });
    }

    /// Calls `add` for each layer, with each eye's sum over the samples.
    pub fn eyes(&self, eyes: &[Eye], add: impl FnMut(Layer, &mut dyn Iterator<Item = Vec3>)) {
        self.run(eyes.len(), add, |wave, stage, _| {
            wave.paths.reset(WAVE);
            dispatch!(simd => for first in (0..eyes.len()).step_by(LANES) {
                let pixel = lane_indices(simd) + first as u32;
                let group = pick(eyes, pixel);
                let key = keys(simd, each!(group, eye => eye.texel));
                let [u, v] = stage.dice.pair(key, Purpose::Scatter);
                let sine = u.sqrt() * Fw::load_array(simd, each!(group, eye => eye.spread));
                let direction = Basis::around(vectors(simd, each!(group, eye => eye.direction)))
                    .to_world(on_circle(sine, v, saturate(1.0 - sine * sine).sqrt()));
                let origin = vectors(simd, each!(group, eye => eye.position)) - self.scene.origin;
                let path = Path::new(origin, direction, pixel, key, state::BLURRED | state::PROBE);
                wave.launch(first_lanes(simd, eyes.len() - first), path);
            });
        });
    }

    fn run(
        &self,
        count: usize,
        mut add: impl FnMut(Layer, &mut dyn Iterator<Item = Vec3>),
        launch: impl Fn(&mut Wave, &Stage, u32),
    ) {
        assert!(count <= WAVE, "a gather takes at most {WAVE} sites or eyes");
        let Self { scene, transport, seed, .. } = *self;
        Wave::with(|wave| {
            wave.clear(2 + 2 * usize::from(self.axes));
            for sampler in self.samples.clone().map(|index| Sampler { seed, index }) {
                let stage = Stage { scene, transport, dice: sampler.at(START), first: false, site: true };
                launch(wave, &stage, sampler.mixed());
                wave.follow(scene, transport, sampler, false);
            }
            let bounced = (0..self.axes).flat_map(|axis| [Layer::Once(axis), Layer::Again(axis)]);
            for layer in [Layer::Direct, Layer::Plain].into_iter().chain(bounced) {
                let sound = |sum: &Vec4| if sum.is_finite() { sum.truncate() } else { Vec3::ZERO };
                add(layer, &mut wave.tally.0[layer.offset() as usize..][..count].iter().map(sound));
            }
        });
    }
}

impl Wave {
    #[inline(always)]
    fn leave_sites<S: Simd>(&mut self, stage: &Stage, sites: [&Site; LANES], pixel: Uw<S>, live: Mw<S>) {
        let (simd, scene) = (pixel.simd, stage.scene);
        let (instance, triangle) = (
            Uw::load_array(simd, each!(sites, site => site.instance)),
            Uw::load_array(simd, each!(sites, site => site.triangle)),
        );
        let (position, inwards) = (
            vectors(simd, each!(sites, site => site.position)) - scene.origin,
            -vectors(simd, each!(sites, site => site.normal)),
        );
        let mut facets = Facets::new(simd, scene);
        facets.visit(scene, instance, triangle);
        let (mut surface, key) =
            (Surface::new(&facets, position, inwards), keys(simd, each!(sites, site => site.texel)));
        for (axis, number) in stage.dice.pair(key, Purpose::Pixel).into_iter().enumerate() {
            surface.position += vectors(simd, each!(sites, site => site.spread[axis])) * number.mul_sub(2.0, 1.0);
        }
        let (path, white) = (Path::new(position, inwards, pixel, key, state::PROBE), Vw::uniform(splat(simd, 1.0)));
        let parts = (&surface, Basis::around(surface.shading), &Bsdf::lambert(white), &None);
        self.scatter(stage, &path, parts, live, splat(simd, 0.0));
    }
}

#[inline(always)]
fn keys<S: Simd>(simd: S, texels: [[u16; 2]; LANES]) -> Uw<S> {
    let [x, y] = [each!(texels, texel => u32::from(texel[0])), each!(texels, texel => u32::from(texel[1]))];
    pixel_keys(Uw::load_array(simd, x), Uw::load_array(simd, y))
}

#[inline(always)]
fn vectors<S: Simd>(simd: S, all: [Vec3; LANES]) -> Vw<S> {
    let [x, y, z] = [each!(all, one => one.x), each!(all, one => one.y), each!(all, one => one.z)];
    Vw::new(Fw::load_array(simd, x), Fw::load_array(simd, y), Fw::load_array(simd, z))
}
