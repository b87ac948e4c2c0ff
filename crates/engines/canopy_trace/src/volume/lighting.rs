//! The light in each cell of a cloud, found once for all the rays that cross it.
//!
//! The brightest sun is swept through the grid. Light from all around comes from a few probes, and
//! fades with the depth along each axis. Other suns, lamps and the fire itself are marched to.

use std::f32::consts::FRAC_1_PI;

use canopy_math::{
    dispatch,
    grid::{Grid, cells},
    medium::Albedo,
    wide::*,
};
use glam::{UVec3, Vec3};
use rayon::prelude::*;

use super::{
    Cloud, Voxel,
    summary::{blocks, clearance},
};
use crate::{
    Lamp, Scene, Transport,
    intersect::{Rays, query},
    light::FAR,
    path::{Wave, radiance},
    sampler::{Sampler, fibonacci_direction},
};

/// Probes along each axis of the box, and the rays of each.
const PROBES: u32 = 3;
const PROBE_RAYS: u32 = 64;
/// The most lamps that light one cloud. The strongest are chosen.
const LAMPS: usize = 8;

/// A light that each cell sends a shadow ray to.
enum Beam {
    Sun { direction: Vec3, irradiance: Vec3 },
    Lamp(Lamp),
}

/// What the slices of a cloud share.
struct Lighting<'a> {
    cloud: &'a Cloud,
    scene: &'a Scene,
    beams: Vec<Beam>,
    /// The mean radiance from above, then from below, at each probe.
    probes: Vec<[f32; 8]>,
    /// Extinction summed along z, up to and with each cell.
    sums_z: Vec<f32>,
}

impl Cloud {
    pub fn illuminate(&mut self, scene: &Scene, old: Option<Self>) {
        let sweep = || scene.distant.suns.first().map(|sun| (sun.direction, self.sweep(sun.direction)));
        let area = (self.size().x * self.size().y) as usize;
        let ((sun, sums_z), probes) =
            rayon::join(|| (sweep(), sums(&self.extinction.values, area, usize::MAX)), || self.probe(scene));
        self.sun = sun;
        let lighting = Lighting { cloud: self, scene, beams: self.beams(scene), probes, sums_z };
        let (mut voxels, mut occupied) =
            (old.map(|old| old.voxels).unwrap_or_default(), vec![false; self.extinction.values.len()]);
        voxels.resize(occupied.len() + 1, Voxel::default());
        voxels[occupied.len()] = Voxel::default();
        let slices = voxels.par_chunks_mut(area).zip(occupied.par_chunks_mut(area)).enumerate();
        slices.for_each(|(z, (voxels, occupied))| Wave::with(|wave| lighting.light_slice(wave, z, voxels, occupied)));
        let strides = [1, self.size().x as usize, area];
        (self.blocks, self.clearance) =
            rayon::join(|| blocks(self.size(), &voxels, &occupied), || clearance(&occupied, strides));
        self.voxels = voxels;
        if let Some(mut splats) = self.splats.take() {
            splats.fill(self);
            self.splats = Some(splats);
        }
    }

    /// The optical depth from each cell towards a distant light, one slice of cells at a time.
    fn sweep(&self, towards: Vec3) -> Grid<f32> {
        let (size, direction) = (self.size(), self.to_grid.transform_vector3(towards));
        let w = direction.abs().max_position();
        let [u, v] = [usize::from(w == 0), 2 - usize::from(w == 2)];
        let (metres, strides) = (direction[w].abs().recip(), [1, size.x as usize, (size.x * size.y) as usize]);
        // Where a cell's ray crosses the slice before it, in a slice with a border of one cell.
        let shift = (direction * metres + 1.0).clamp(Vec3::ZERO, Vec3::splat(1.9999));
        let (width, pitch, t) = (size[u] as usize, size[u] as usize + 2, shift.fract());
        let mut carried = [(); 2].map(|()| vec![0.0; pitch * (size[v] as usize + 2)]);
        let mut depths = Grid::filled(size, 0.0);
        for step in 0..size[w] as usize {
            let slice = if direction[w] > 0.0 { size[w] as usize - 1 - step } else { step };
            let [before, after] = &mut carried;
            for row in 0..size[v] as usize {
                let first = slice * strides[w] + row * strides[v];
                let upper = &before[(row + shift[v] as usize) * pitch + shift[u] as usize..];
                let (upper, lower) = (&upper[..=width], &upper[pitch..][..=width]);
                let after = &mut after[(row + 1) * pitch + 1..][..width];
                for (x, after) in after.iter_mut().enumerate() {
                    let mix = |row: &[f32]| row[x] + (row[x + 1] - row[x]) * t[u];
                    *after = mix(upper) + (mix(lower) - mix(upper)) * t[v];
                }
                let own = self.extinction.values[first..].iter().step_by(strides[u]);
                for ((after, own), depth) in
                    after.iter_mut().zip(own).zip(depths.values[first..].iter_mut().step_by(strides[u]))
                {
                    (*depth, *after) = (*after + own * (0.5 * metres), *after + own * metres);
                }
            }
            carried.swap(0, 1);
        }
        depths
    }

    /// The probes stand still in the whole box and always use the same rays, so they do not flicker.
    fn probe(&self, scene: &Scene) -> Vec<[f32; 8]> {
        let place =
            |probe: UVec3| self.whole[0] + (self.whole[1] - self.whole[0]) * (probe.as_vec3() + 0.5) / PROBES as f32;
        let turn = self.from_grid.to_scale_rotation_translation().1.normalize();
        let fan = |origin: Vec3| (0..PROBE_RAYS).map(move |ray| (origin, turn * fibonacci_direction(ray, PROBE_RAYS)));
        let rays: Vec<(Vec3, Vec3)> =
            cells(UVec3::splat(PROBES)).flat_map(|probe| fan(self.from_grid.transform_point3(place(probe)))).collect();
        let light = radiance(scene, &rays, Transport { bounces: 2, clamp: Some(4.0) }, Sampler { seed: 0, index: 0 });
        let mean = |half: &[Vec3]| half.iter().sum::<Vec3>() / half.len() as f32;
        let row = |rays: &[Vec3]| {
            let (above, below) = rays.split_at(rays.len() / 2);
            let (above, below) = (mean(above), mean(below));
            [above.x, above.y, above.z, below.x, below.y, below.z, 0.0, 0.0]
        };
        light.chunks(PROBE_RAYS as usize).map(row).collect()
    }

    fn beams(&self, scene: &Scene) -> Vec<Beam> {
        let reach = self.from_grid.transform_vector3(self.size().as_vec3()).length() / 2.0;
        let strength = |lamp: &Lamp| lamp.intensity.element_sum() / self.distance(lamp.position).max(reach).powi(2);
        let mut lamps: Vec<Lamp> =
            scene.lamps.iter().filter(|lamp| self.distance(lamp.position) < lamp.range + reach).copied().collect();
        lamps.sort_by(|a, b| strength(b).total_cmp(&strength(a)));
        lamps.truncate(LAMPS);
        if let Some(first) = self.flames.first() {
            let intensity: Vec3 = self.flames.iter().map(|flame| flame.intensity).sum();
            let share = |flame: &Lamp| flame.intensity.element_sum() / intensity.element_sum();
            let position: Vec3 = self.flames.iter().map(|flame| flame.position * share(flame)).sum();
            let spread: f32 =
                self.flames.iter().map(|flame| flame.position.distance_squared(position) * share(flame)).sum();
            lamps.push(Lamp { position, intensity, radius: spread.sqrt() + first.radius, ..*first });
        }
        let suns =
            scene.distant.suns.iter().map(|sun| Beam::Sun { direction: sun.direction, irradiance: sun.irradiance });
        suns.chain(lamps.into_iter().map(Beam::Lamp)).collect()
    }
}

/// Running sums of values that lie `step` apart, which start again every `period` values.
fn sums(values: &[f32], step: usize, period: usize) -> Vec<f32> {
    let mut sums = values.to_vec();
    for run in sums.chunks_mut(period) {
        if step == 1 {
            run.iter_mut().fold(0.0, |before, sum| {
                *sum += before;
                *sum
            });
        } else {
            for start in (step..run.len()).step_by(step) {
                let (done, rest) = run.split_at_mut(start);
                rest.iter_mut().zip(&done[start - step..]).for_each(|(sum, before)| *sum += before);
            }
        }
    }
    sums
}

/// Sixteen cells of a slice that hold gas.
struct Cells<S: Simd> {
    /// Their places in the slice and in the grid.
    in_slice: Uw<S>,
    index: Uw<S>,
    grid: Vw<S>,
    extinction: Fw<S>,
    albedo: Vw<S>,
}

impl Lighting<'_> {
    fn light_slice(&self, wave: &mut Wave, z: usize, voxels: &mut [Voxel], occupied: &mut [bool]) {
        let (cloud, area) = (self.cloud, voxels.len());
        voxels.fill(Voxel::default());
        for grid in std::iter::once(&cloud.extinction).chain(cloud.emission.iter().flatten()) {
            occupied.iter_mut().zip(&grid.values[z * area..]).for_each(|(any, &value)| *any |= value > 0.0);
        }
        // Bands of four rows, column by column: a group's shadow rays then start close together.
        let (width, mut filled, mut count) = (cloud.size().x as usize, vec![0; area + LANES], 0);
        for (band, rows) in
            occupied.chunks(4 * width).enumerate().filter(|(_, rows)| rows.iter().fold(false, |any, one| any | one))
        {
            for x in 0..width {
                for place in (x..rows.len()).step_by(width) {
                    filled[count] = (band * 4 * width + place) as u32;
                    count += usize::from(rows[place]);
                }
            }
        }
        filled.truncate(count);
        let Some(&last) = filled.last() else { return };
        filled.resize(count.next_multiple_of(LANES), last);
        let slice = &cloud.extinction.values[z * area..][..area];
        let sums = [sums(slice, 1, width), sums(slice, width, area)];
        dispatch!(simd => for group in filled.chunks(LANES) {
            let rows = rows8(self.surround(&self.cells(Uw::from_slice(simd, group), z), &sums));
            for (&place, row) in group.iter().zip(rows) {
                voxels[place as usize].0 = row.to_array();
            }
        });
        for (number, beam) in self.beams.iter().enumerate() {
            let swept = number == 0 && cloud.sun.is_some();
            wave.shadows.reset(count);
            dispatch!(simd => for (start, group) in (0..).step_by(LANES).zip(filled.chunks(LANES)) {
                let fields = self.aim(&self.cells(Uw::from_slice(simd, group), z), beam, swept);
                wave.shadows.push(first_lanes(simd, count - start) & (fields[8] + fields[9] + fields[10]).simd_gt(0.0), fields);
            });
            wave.hits.find::<{ query::SHADOW }>(self.scene, Rays::new(&wave.shadows, 0).coherent(true));
            dispatch!(simd => for start in wave.shadows.groups() {
                let ([.., place, r, g, b], live) = wave.shadows.get::<_, 11>(simd, start);
                let (open, tint) = wave.hits.passed(simd, start);
                let rows = rows8(self.scatter(place.bitcast(), z, Vw::new(r, g, b) * tint, swept));
                for lane in set_lanes(live & open) {
                    let voxel = &mut voxels[place[lane].to_bits() as usize].0;
                    *voxel = (Record::load_array(simd, *voxel) + rows[lane]).to_array();
                }
            });
        }
    }

    #[inline(always)]
    fn cells<S: Simd>(&self, in_slice: Uw<S>, z: usize) -> Cells<S> {
        let (simd, size) = (in_slice.simd, self.cloud.size());
        let place = in_slice.cast_signed().to_float::<Fw<S>>() + 0.5;
        let y = (place / size.x as f32).trunc();
        let index = in_slice + z as u32 * size.x * size.y;
        let albedo = match &self.cloud.albedo {
            Albedo::Uniform(colour) => Vw::splat(simd, *colour),
            Albedo::Varying(grids) => gather3(grids, index),
        };
        let grid = Vw::new(y.mul_add(-(size.x as f32), place), y + 0.5, splat(simd, z as f32 + 0.5));
        Cells { in_slice, index, grid, extinction: gather(&self.cloud.extinction.values, index), albedo }
    }

    /// The voxels with their emission, and the light from all around.
    #[inline(always)]
    fn surround<S: Simd>(&self, cells: &Cells<S>, [sums_x, sums_y]: &[Vec<f32>; 2]) -> [Fw<S>; 8] {
        let (simd, cloud, size) = (cells.index.simd, self.cloud, self.cloud.size());
        let (x, area) = (to_index(cells.grid.x), size.x * size.y);
        let lines = [
            (sums_x, cells.in_slice, cells.in_slice - x + (size.x - 1)),
            (sums_y, cells.in_slice, x + (area - size.x)),
            (&self.sums_z, cells.index, cells.in_slice + area * (size.z - 1)),
        ];
        // Light that is scattered on its way still arrives, so it fades only as fast as it diffuses.
        let fading = saturate(1.0 - cells.albedo.luminance()).sqrt();
        let mut open = [[fading; 2]; 3];
        for (axis, (sums, here, end)) in lines.into_iter().enumerate() {
            let per_cell = fading * -cloud.from_grid.matrix3.col(axis).length();
            let behind = cells.extinction.mul_add(-0.5, gather(sums, here));
            open[axis] = [exp(behind * per_cell), exp((gather(sums, end) - behind) * per_cell)];
        }
        let sides = (open[0][0] + open[0][1] + open[2][0] + open[2][1]) * (1.0 / 16.0);
        let (from_below, from_above) = (open[1][0].mul_add(0.25, sides), open[1][1].mul_add(0.25, sides));

        let place = (cells.grid - cloud.whole[0]) * (PROBES as f32 / (cloud.whole[1] - cloud.whole[0])) - 0.5;
        let place = place.max(Vw::zero(simd)).min(Vw::uniform(splat(simd, PROBES as f32 - 1.0)));
        let mut light = Vw::zero(simd);
        let (low, t) =
            (place.z[0].min(PROBES as f32 - 2.0) as usize, place.z[0] - place.z[0].min(PROBES as f32 - 2.0).trunc());
        let layers = &self.probes[low * (PROBES * PROBES) as usize..];
        for probe in 0..PROBES * PROBES {
            let (near, far) = (&layers[probe as usize], &layers[(probe + PROBES * PROBES) as usize]);
            let near = Record::load_array_ref(simd, near);
            let row = (Record::load_array_ref(simd, far) - near).mul_add(t, near).to_array();
            let weight = saturate(1.0 - (place.x - (probe % PROBES) as f32).abs())
                * saturate(1.0 - (place.y - (probe / PROBES) as f32).abs());
            light = Vw::splat(simd, Vec3::from_slice(&row)).mul_add(weight * from_above, light);
            light = Vw::splat(simd, Vec3::from_slice(&row[3..])).mul_add(weight * from_below, light);
        }
        let emission = match &cloud.emission {
            Some(grids) => gather3(grids, cells.index),
            None => Vw::zero(simd),
        };
        let (around, zero) = ((light * cells.albedo).mul_add(cells.extinction, emission), splat(simd, 0.0));
        [cells.extinction, around.x, around.y, around.z, zero, zero, zero, emission.luminance()]
    }

    /// Shadow rays to a beam, with the irradiance that they bring.
    #[inline(always)]
    fn aim<S: Simd>(&self, cells: &Cells<S>, beam: &Beam, swept: bool) -> [Fw<S>; 11] {
        let (simd, o) = (cells.index.simd, cells.grid.transformed(&self.cloud.from_grid));
        let (d, limit, mut light) = match beam {
            Beam::Sun { direction, irradiance } => {
                (Vw::splat(simd, *direction), splat(simd, FAR), Vw::splat(simd, *irradiance))
            }
            Beam::Lamp(lamp) => {
                let (direction, distance, irradiance) = lamp.reach(o, self.cloud.from_grid.matrix3.x_axis.length());
                (direction, distance - lamp.radius, irradiance)
            }
        };
        if !swept {
            light *= self.cloud.shadow(o, d, limit, splat(simd, 0.5));
        }
        let light = light.masked(cells.extinction.simd_gt(0.0));
        [o.x, o.y, o.z, d.x, d.y, d.z, limit, cells.in_slice.bitcast(), light.x, light.y, light.z]
    }

    /// What an irradiance adds to the voxels.
    #[inline(always)]
    fn scatter<S: Simd>(&self, in_slice: Uw<S>, z: usize, irradiance: Vw<S>, swept: bool) -> [Fw<S>; 8] {
        let (cells, zero) = (self.cells(in_slice, z), splat(in_slice.simd, 0.0));
        let scattered = irradiance * cells.albedo * cells.extinction;
        let (mut around, mut sunlight) = (scattered * (0.25 * FRAC_1_PI), Vw::uniform(zero));
        if let Some((_, depths)) = self.cloud.sun.as_ref().filter(|_| swept) {
            let quarter = exp(gather(&depths.values, cells.index) * -0.25);
            let direct = (quarter * quarter) * (quarter * quarter);
            // One octave of multiple scattering (Wrenninge 2013), which vanishes in thin smoke.
            (around, sunlight) = (
                around * Vw::new(echo(cells.albedo.x), echo(cells.albedo.y), echo(cells.albedo.z)) * (quarter - direct),
                scattered * direct,
            );
        }
        [zero, around.x, around.y, around.z, sunlight.x, sunlight.y, sunlight.z, zero]
    }
}

/// The strength of the octave that makes a deep cloud as bright, seen from the sun, as Hapke's form of
/// Chandrasekhar's H function says. A tenth of the light is taken to leave by a plume's sides.
#[inline(always)]
fn echo<S: Simd>(albedo: Fw<S>) -> Fw<S> {
    let h = 3.0 / (1.0 - albedo * 0.9).sqrt().mul_add(2.0, 1.0);
    h.mul_sub(h, 1.0) * (1.0 / 0.6)
}

#[inline(always)]
fn gather3<S: Simd>([r, g, b]: &[Grid<f32>; 3], index: Uw<S>) -> Vw<S> {
    Vw::new(gather(&r.values, index), gather(&g.values, index), gather(&b.values, index))
}
