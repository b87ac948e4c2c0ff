//! Light from all around, held in a cube map.

use std::sync::Arc;

use canopy_math::wide::*;
use glam::{Mat3A, Quat, Vec3};
use rayon::prelude::*;

/// The width of the faces that a path sees once it has bounced off something rough.
const BLURRED: u32 = 32;

/// An environment, as a light or as a backdrop.
#[derive(Clone)]
pub struct Sky {
    /// Its picture.
    pub cube: Arc<Cube>,
    /// Scales the picture into cd/m².
    pub brightness: f32,
    /// Turns it.
    pub rotation: Quat,
}

/// Two skies are equal if they share their picture.
impl PartialEq for Sky {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.cube, &other.cube) && (self.brightness, self.rotation) == (other.brightness, other.rotation)
    }
}

/// A cube map in Bevy's layout: the faces +x, −x, +y, −y, +z and −z of a space whose z is mirrored.
pub struct Cube {
    side: u32,
    texels: Vec<[f32; 4]>,
    /// `None` for a sky so even that bounces find its light as well as shadow rays would.
    peaks: Option<Peaks>,
    /// Such a sky at [`BLURRED`] texels a side, which stay in the cache.
    blurred: Vec<[f32; 4]>,
}

/// The parts of a sky that stand out. The rest is left to bounces (Karlík et al. 2019).
struct Peaks {
    side: u32,
    /// The chance of each cell.
    chances: Vec<f32>,
    /// The cells with any chance, and the sum of the chances before each.
    cells: Vec<f32>,
    before: Vec<f32>,
}

impl Cube {
    /// From six faces of `side`² linear colours, in rows from the top. What is missing, negative or
    /// not finite is black.
    pub fn new(side: u32, colours: impl IntoIterator<Item = Vec3>) -> Self {
        let side = side.max(1);
        let sound = |colour: Vec3| if colour.is_finite() { colour.max(Vec3::ZERO) } else { Vec3::ZERO };
        let colours = colours.into_iter().chain(std::iter::repeat(Vec3::ZERO)).take(6 * (side as usize).pow(2));
        let texels: Vec<[f32; 4]> = colours.map(|colour| sound(colour).extend(0.0).to_array()).collect();
        let blurred =
            (0..6 * BLURRED * BLURRED).map(|cell| cell_mean(side, &texels, BLURRED, cell).extend(0.0).to_array());
        Self { side, peaks: Peaks::new(side, &texels), blurred: blurred.collect(), texels }
    }

    /// The bilinear blend, in directions of the cube's own space.
    #[inline(always)]
    fn blend<S: Simd>(&self, place: &Place<S>) -> Vw<S> {
        let side = self.side as f32;
        let [x, y] =
            [place.u.mul_sub(side, 0.5).max(0.0).min(side - 1.0), place.v.mul_sub(side, 0.5).max(0.0).min(side - 1.0)];
        let (left, right) = (to_index(x), to_index(x.ceil()));
        let first_row = place.face * self.side;
        let (upper, lower) = ((first_row + to_index(y)) * self.side, (first_row + to_index(y.ceil())) * self.side);
        let above = texel(&self.texels, upper + left).lerp(texel(&self.texels, upper + right), x - x.trunc());
        above.lerp(
            texel(&self.texels, lower + left).lerp(texel(&self.texels, lower + right), x - x.trunc()),
            y - y.trunc(),
        )
    }

    /// The nearest texel. Peaks stay as sharp as their samples find them.
    #[inline(always)]
    fn glance<S: Simd>(&self, place: &Place<S>) -> Vw<S> {
        if self.peaks.is_some() {
            texel(&self.texels, place.cell(self.side))
        } else {
            texel(&self.blurred, place.cell(BLURRED))
        }
    }
}

#[inline(always)]
fn texel<S: Simd>(texels: &[[f32; 4]], index: Uw<S>) -> Vw<S> {
    let [r, g, b, _] = columns4(index.simd, pick(texels, index));
    Vw::new(r, g, b)
}

/// The mean of a cube's texels within a cell of one that is `side` wide.
fn cell_mean(full_side: u32, texels: &[[f32; 4]], side: u32, cell: u32) -> Vec3 {
    let span = |cell: u32| (cell * full_side / side) as usize..((cell + 1) * full_side).div_ceil(side) as usize;
    let (face, y, x) = (cell / (side * side), cell / side % side, cell % side);
    let row = |y: usize| &texels[(face as usize * full_side as usize + y) * full_side as usize..][span(x)];
    span(y).flat_map(row).map(|texel| Vec3::from_slice(texel)).sum::<Vec3>() / (span(x).len() * span(y).len()) as f32
}

impl Peaks {
    fn new(full_side: u32, texels: &[[f32; 4]]) -> Option<Self> {
        let side = full_side.min(256);
        let measure = |cell: u32| {
            let [u, v] = [cell % side, cell / side % side].map(|at| (2 * at + 1) as f32 / side as f32 - 1.0);
            (cell_mean(full_side, texels, side, cell).dot(LUMINANCE), (1.0 + u * u + v * v).powf(-1.5))
        };
        let cells: Vec<(f32, f32)> = (0..6 * side * side).into_par_iter().map(measure).collect();
        let total =
            |weigh: &dyn Fn(f32) -> f32| cells.iter().map(|&(light, size)| f64::from(weigh(light) * size)).sum::<f64>();
        let power = total(&|light| light);
        let floor = (power / total(&|_| 1.0)) as f32;
        if total(&|light| (light - 3.0 * floor).max(0.0)) <= 0.1 * power {
            return None;
        }
        let scale = total(&|light| (light - floor).max(0.0)).recip() as f32;
        let chances: Vec<f32> = cells.iter().map(|&(light, size)| (light - floor).max(0.0) * size * scale).collect();
        let (mut cells, mut before, mut sum) = (Vec::new(), Vec::new(), 0.0f64);
        for (cell, &chance) in chances.iter().enumerate().filter(|(_, chance)| **chance > 0.0) {
            cells.push(cell as f32);
            before.push(sum as f32);
            sum += f64::from(chance);
        }
        before.push(1.0);
        Some(Self { side, chances, cells, before })
    }

    /// The density over solid angle.
    #[inline(always)]
    fn density<S: Simd>(&self, place: &Place<S>) -> Fw<S> {
        let (u, v) = (place.u.mul_sub(2.0, 1.0), place.v.mul_sub(2.0, 1.0));
        let squared = u.mul_add(u, v.mul_add(v, 1.0));
        gather(&self.chances, place.cell(self.side)) * squared * squared.sqrt() * (self.side * self.side) as f32 * 0.25
    }

    #[inline(always)]
    fn sample<S: Simd>(&self, [choice, v]: [Fw<S>; 2]) -> Place<S> {
        let mut index = Uw::splat(choice.simd, 0);
        for bit in (0..=self.cells.len().ilog2()).rev() {
            let next = index + (1u32 << bit);
            index = gather(&self.before, next).simd_le(choice).select(next, index);
        }
        let (low, high) = (gather(&self.before, index), gather(&self.before, index + 1));
        let (cell, side) = (gather(&self.cells, index), self.side as f32);
        let row = ((cell + 0.5) / side).trunc();
        let face = ((row + 0.5) / side).trunc();
        let u = ((choice - low) / (high - low).max(1e-20)).max(0.001).min(0.999);
        Place {
            face: to_index(face),
            u: (cell - row * side + u) / side,
            v: (row - face * side + v.mul_add(0.998, 0.001)) / side,
        }
    }
}

/// Points of a cube's faces, from 0 to 1 across and down.
struct Place<S: Simd> {
    face: Uw<S>,
    u: Fw<S>,
    v: Fw<S>,
}

impl<S: Simd> Place<S> {
    #[inline(always)]
    fn of(d: Vw<S>) -> Self {
        let (simd, size) = (d.x.simd, d.abs());
        let along_x = size.x.simd_ge(size.y.max(size.z));
        let along_y = size.y.simd_ge(size.z) & !along_x;
        let major = along_x.select(d.x, along_y.select(d.y, d.z));
        let (sign, scale) = (splat(simd, 1.0).copysign(major), 0.5 / major.abs().max(1e-20));
        let u = along_x.select(-d.z * sign, along_y.select(d.x, d.x * sign));
        let v = along_y.select(d.z * sign, -d.y);
        let axis = along_x.select(splat(simd, 0.5), along_y.select(splat(simd, 2.5), splat(simd, 4.5)));
        Self { face: to_index(sign.mul_add(-0.5, axis)), u: u.mul_add(scale, 0.5), v: v.mul_add(scale, 0.5) }
    }

    #[inline(always)]
    fn direction(&self) -> Vw<S> {
        let (simd, u, v) = (self.u.simd, self.u.mul_sub(2.0, 1.0), self.v.mul_sub(2.0, 1.0));
        let sign = has_bits(self.face, 1).select(splat(simd, -1.0), splat(simd, 1.0));
        let upright =
            Vw::select((self.face >> 1).simd_eq(0), Vw::new(sign, -v, -u * sign), Vw::new(u * sign, -v, sign));
        Vw::select((self.face >> 1).simd_eq(1), Vw::new(u, sign, v * sign), upright).normalize()
    }

    #[inline(always)]
    fn cell(&self, side: u32) -> Uw<S> {
        let last = side as f32 - 1.0;
        let (x, y) = ((self.u * side as f32).max(0.0).min(last), (self.v * side as f32).max(0.0).min(last));
        (self.face * side + to_index(y)) * side + to_index(x)
    }
}

/// A [`Sky`] after exposure.
pub struct Dome {
    cube: Arc<Cube>,
    scale: f32,
    to_cube: Mat3A,
}

impl Dome {
    /// `None` for a sky that is black or not finite.
    pub fn new(Sky { cube, brightness, rotation }: Sky, exposure: f32) -> Option<Self> {
        let to_cube =
            Mat3A::from_diagonal(Vec3::new(1.0, 1.0, -1.0)) * Mat3A::from_quat(rotation.normalize().inverse());
        let scale = brightness * exposure;
        (scale > 0.0 && scale.is_finite() && to_cube.is_finite()).then_some(Self { cube, scale, to_cube })
    }

    pub fn has_peaks(&self) -> bool {
        self.cube.peaks.is_some()
    }

    /// The radiance from these directions, in detail where they are `sharp`, and the density with which
    /// [`sample`](Self::sample) picks them.
    #[inline(always)]
    pub fn look<S: Simd>(&self, direction: Vw<S>, sharp: Mw<S>) -> (Vw<S>, Fw<S>) {
        let place = Place::of(direction.mapped(&self.to_cube));
        let density = match &self.cube.peaks {
            Some(peaks) => peaks.density(&place),
            None => splat(direction.x.simd, 0.0),
        };
        let mut radiance = if sharp.all_true() { direction } else { self.cube.glance(&place) };
        if sharp.any_true() {
            // The other lanes read one texel, and so miss the cache no more.
            let place = Place {
                face: sharp.select(place.face, Uw::splat(direction.x.simd, 0)),
                u: masked(sharp, place.u),
                v: masked(sharp, place.v),
            };
            radiance = Vw::select(sharp, self.cube.blend(&place), radiance);
        }
        (radiance * self.scale, density)
    }

    /// A direction to one of the peaks, with its radiance and its density.
    #[inline(always)]
    pub fn sample<S: Simd>(&self, numbers: [Fw<S>; 2]) -> Option<(Vw<S>, Vw<S>, Fw<S>)> {
        let peaks = self.cube.peaks.as_ref()?;
        let place = peaks.sample(numbers);
        let direction = place.direction().mapped(&self.to_cube.transpose());
        Some((direction, self.cube.glance(&place) * self.scale, peaks.density(&place)))
    }
}
