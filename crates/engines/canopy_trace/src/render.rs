//! Filling a frame from a camera.

mod tile;

use std::sync::atomic::{AtomicBool, Ordering};

use canopy_image::{Frame, NO_OBJECT};
use canopy_math::{dispatch, wide::*};
use glam::UVec2;
use rayon::prelude::*;

use self::tile::{Tile, tiles};
use crate::{
    Camera, Scene, Transport,
    camera::View,
    path::{Path, WAVE, Wave, state},
    sampler::{Purpose, Sampler, pixel_keys},
};

/// Some samples of every pixel. They depend on the pixel, their index and the seed alone.
#[derive(Clone, Copy, Debug)]
pub struct Pass<'a> {
    /// The point of view.
    pub camera: Camera,
    /// The point of view of the previous frame, for motion vectors.
    pub previous_camera: Camera,
    /// Width and height, in pixels.
    pub size: UVec2,
    /// How far light is followed.
    pub transport: Transport,
    /// Chooses the random numbers.
    pub seed: u32,
    /// The index of the first sample.
    pub first_sample: u32,
    /// How many to take.
    pub samples: u32,
    /// Whether they join the samples that the frame holds, or replace them.
    pub accumulate: bool,
    /// Reads textures through their mips, and takes the quicker ways through gas.
    pub hasty: bool,
    /// Once this is set the pass ends early, and leaves the frame unusable.
    pub cancel: Option<&'a AtomicBool>,
}

impl Pass<'_> {
    /// The first `samples` of a still camera, with 8 bounces and no clamp.
    pub fn new(camera: Camera, size: UVec2, samples: u32) -> Self {
        let transport = Transport { bounces: 8, clamp: None };
        Self {
            camera,
            previous_camera: camera,
            size,
            transport,
            seed: 0,
            first_sample: 0,
            samples,
            accumulate: false,
            hasty: false,
            cancel: None,
        }
    }
}

/// The planes that are means over samples come first. The rest keep the first sample's value.
const MEANS: usize = 14;
pub(crate) const PLANES: usize = MEANS + 6;

/// Traces a pass into `frame`, on the calling thread's pool. It returns the number of samples that
/// were not finite, which count as black.
pub fn render(scene: &Scene, pass: &Pass, frame: &mut Frame) -> u64 {
    let pixels = pass.size.x as usize * pass.size.y as usize;
    let [view, previous] =
        [pass.camera, pass.previous_camera].map(|camera| View::new(camera, scene.origin, pass.size.as_vec2()));
    let held = if pass.accumulate && frame.size == pass.size { frame.samples } else { 0 };
    (frame.size, frame.samples, frame.footprint) = (pass.size, held + pass.samples, view.footprint());
    let Frame {
        surface: [r, g, b],
        foreground: [fr, fg, fb],
        albedo: [ar, ag, ab],
        normal: [x, y, z],
        motion: [dx, dy],
        ..
    } = frame;
    let planes: [&mut Vec<f32>; PLANES - 1] = [
        r,
        g,
        b,
        &mut frame.transmittance,
        fr,
        fg,
        fb,
        ar,
        ag,
        ab,
        x,
        y,
        z,
        &mut frame.gloss,
        &mut frame.depth,
        dx,
        dy,
        &mut frame.previous_depth,
        &mut frame.deforming,
    ];
    let mut planes = planes.into_iter().map(|plane| {
        plane.resize(pixels, 0.0);
        &mut plane[..]
    });
    frame.object.resize(pixels, NO_OBJECT);
    let mut objects = Some(bytemuck::cast_slice_mut(&mut frame.object));
    let planes = [(); PLANES].map(|()| planes.next().or_else(|| objects.take()).unwrap_or_default());
    let steady = pass.hasty && !scene.clouds.is_empty() && pass.camera.aperture.is_none();
    let trace = |mut tile: Tile<PLANES>| {
        Wave::with(|wave| {
            let mut broken = 0;
            wave.developed.resize(WAVE / LANES, [Line::default(); PLANES]);
            tile.read(&mut wave.developed, if held > 0 { MEANS } else { 0 });
            for sample in 0..pass.samples {
                if pass.cancel.is_some_and(|cancel| cancel.load(Ordering::Relaxed)) {
                    break;
                }
                let sampler = Sampler { seed: pass.seed, index: pass.first_sample.wrapping_add(sample) };
                dispatch!(simd => tile.launch(simd, wave, &view, sampler, steady));
                if sample + 1 == pass.samples {
                    tile.lines(&mut wave.ahead.0);
                }
                wave.footprint = pass.hasty.then(|| view.footprint());
                wave.follow(scene, pass.transport, sampler, true);
                broken += dispatch!(simd => tile.develop(simd, wave, [&view, &previous], held + sample));
            }
            if pass.samples > 0 {
                tile.write(&mut wave.developed, if held > 0 { MEANS } else { PLANES });
            }
            broken
        })
    };
    tiles(planes, pass.size).map(trace).sum()
}

impl Tile<'_, PLANES> {
    /// A `steady` picture sees the gas through the middle of each pixel, since nothing filters it later.
    #[inline(always)]
    fn launch<S: Simd>(&self, simd: S, wave: &mut Wave, view: &View, sampler: Sampler, steady: bool) {
        wave.clear(1);
        let dice = sampler.at(0);
        for (first, group) in (0..).step_by(LANES).zip(self.groups()) {
            let [x, y] = self.pixels(simd, group).0;
            let key = pixel_keys(x, y);
            let [u, v] = dice.pair(key, Purpose::Pixel);
            let lens = if view.camera.aperture.is_some() { dice.pair(key, Purpose::Lens) } else { [u, v] };
            let [x, y]: [Fw<S>; 2] = [x.cast_signed().to_float(), y.cast_signed().to_float()];
            let (origin, direction) = view.rays([x + u, y + v], lens);
            if steady {
                let (o, d) = view.rays([x + 0.5, y + 0.5], lens);
                wave.air.sights.push(Mw::splat(simd, true), [o.x, o.y, o.z, d.x, d.y, d.z]);
            }
            let path = Path::new(origin, direction, lane_indices(simd) + first, key, state::DIRECT);
            wave.launch(Mw::splat(simd, true), path);
        }
    }

    /// Adds a wave's sample to the `held` ones, and returns how many of its pixels were not finite.
    #[inline(always)]
    fn develop<S: Simd>(&self, simd: S, wave: &mut Wave, [view, previous]: [&View; 2], held: u32) -> u64 {
        let mut broken = 0;
        let records = wave.guides.iter().zip(&mut wave.developed);
        for ((first, group), (guides, developed)) in (0..).step_by(LANES).zip(self.groups()).zip(records) {
            let sums: &[[f32; 4]] = bytemuck::cast_slice(&wave.tally.0[first..first + LANES]);
            let [r, g, b, touches] = columns4(simd, std::array::from_fn(|lane| &sums[lane]));
            let (surface, foreground) = (Vw::new(r, g, b), Vw::unpack(simd, &guides.foreground));
            let (albedo, normal) = (Vw::unpack(simd, &guides.albedo), Vw::unpack(simd, &guides.normal));
            let (through, gloss) = (Fw::load_array(simd, guides.transmittance), Fw::load_array(simd, guides.gloss));
            let sound = ((surface + foreground + albedo + normal).element_sum() + through + gloss).abs().simd_lt(1e30);
            broken += u64::from((!sound & self.pixels(simd, group).1).to_bitmask().count_ones());
            let mut values = [through; PLANES];
            values[..3].copy_from_slice(&surface.to_array());
            values[4..7].copy_from_slice(&foreground.to_array());
            values[7..10].copy_from_slice(&albedo.to_array());
            values[10..13].copy_from_slice(&normal.to_array());
            values[13] = gloss;
            if held > 0 {
                let share = splat(simd, ((held + 1) as f32).recip());
                let (through, before) = (masked(sound, through), Fw::load_array(simd, developed[3].0));
                // The surface is weighted by how much of it shows, so that the parts still add up.
                let total = before.mul_add(held as f32, through);
                let surface_share = total.simd_gt(0.0).select(through / total, share);
                for (index, (value, Line(mean))) in values[..MEANS].iter().zip(developed).enumerate() {
                    let share = if index < 3 { surface_share } else { share };
                    *mean = lerp(Fw::load_array(simd, *mean), masked(sound, *value), share).to_array();
                }
                continue;
            }
            let sky = Uw::load_array(simd, guides.object).simd_eq(NO_OBJECT);
            let (position, shift) = (Vw::unpack(simd, &guides.position), Vw::unpack(simd, &guides.shift));
            let (now, before) = (view.project(position, sky), previous.project(position + shift, sky));
            let motion = (before - now).min(Vw::uniform(splat(simd, 1e5))).max(Vw::uniform(splat(simd, -1e5)));
            let deforming = touches.min(1.0);
            values[MEANS..PLANES - 1].copy_from_slice(&[
                masked(!sky, now.z),
                motion.x,
                motion.y,
                masked(!sky, before.z),
                deforming,
            ]);
            for (value, line) in values.iter().zip(&mut *developed) {
                line.0 = masked(sound, *value).to_array();
            }
            developed[PLANES - 1].0 = bytemuck::cast(guides.object);
        }
        broken
    }
}
