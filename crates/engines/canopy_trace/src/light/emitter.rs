//! Lamps, flames and glowing triangles, in one form that sixteen lanes can sample together.

use canopy_math::{bounds::Bounds, dispatch, wide::*};
use glam::Vec3;

use super::{Arrival, Lamp, UNREACHABLE, falloff};
use crate::{
    mesh::Spots,
    sampler::{Basis, on_circle},
    scene::{Placed, Scene, flag},
    surface::ROUNDING,
};

mod kind {
    pub const LAMP: f32 = 0.0;
    pub const FLAME: f32 = 1.0;
    pub const TRIANGLE: f32 = 2.0;
    /// A triangle whose emission varies.
    pub const MAPPED: f32 = 3.0;
}

/// A light near the scene.
///
/// | Kind | First row | Second row |
/// |---|---|---|
/// | Lamp, flame | position, beam axis, beam offset, kind | radius, 1 / range², nearest², intensity |
/// | Triangle | corner, first edge, 1 if both sides glow, kind | second edge, radiance |
#[derive(Clone, Copy)]
pub struct Emitter {
    rows: [[f32; 8]; 2],
    /// A triangle's instance and number.
    pub source: Option<(u32, u32)>,
    /// Whether a triangle's second and third corners were swapped to make it face its light.
    swapped: bool,
}

/// Where a group of emitters lies, and which way it shines.
#[derive(Clone, Copy)]
pub struct Cluster {
    pub bounds: Bounds,
    /// Luminous intensity along the axis.
    pub power: f32,
    pub axis: Vec3,
    /// No emitter's own axis is further than this from `axis`, as a chord. 2 is all around.
    pub spread: f32,
}

impl Cluster {
    pub fn union(self, other: Self) -> Self {
        let axis = (self.axis + other.axis).normalize_or(self.axis);
        let spread = (self.spread + axis.distance(self.axis)).max(other.spread + axis.distance(other.axis)).min(2.0);
        Self { bounds: self.bounds.union(other.bounds), power: self.power + other.power, axis, spread }
    }
}

fn row(a: Vec3, b: Vec3, c: f32, d: f32) -> [f32; 8] {
    [a.x, a.y, a.z, b.x, b.y, b.z, c, d]
}

impl Emitter {
    pub fn lamp(lamp: &Lamp, is_flame: bool) -> (Self, Cluster) {
        let ((axis, offset), radius) = (lamp.beam(), lamp.radius.max(0.0));
        let (kind, nearest) =
            if is_flame { (kind::FLAME, 2.0 * radius * radius) } else { (kind::LAMP, radius * radius) };
        let shape = Vec3::new(radius, lamp.range.powi(-2), nearest.max(1e-4));
        let rows = [row(lamp.position, axis, offset, kind), row(shape, lamp.intensity, 0.0, 0.0)];
        let narrow = lamp.cone.filter(|cone| cone.outer.cos() >= 0.0);
        let (axis, spread) = narrow.map_or((Vec3::Y, 2.0), |cone| (cone.direction, 0.0));
        let bounds = Bounds::of([lamp.position]).grown(radius);
        (
            Self { rows, source: None, swapped: false },
            Cluster { bounds, power: lamp.intensity.dot(LUMINANCE), axis, spread },
        )
    }

    /// `None` for a triangle that seems dark. Bounces still find whatever light it has.
    pub fn triangle(placed: &Placed, instance: u32, triangle: u32, exposure: f32) -> Option<(Self, Cluster)> {
        let mapped = placed.flags & flag::DETAILED != 0;
        let radiance = match mapped {
            true => dispatch!(simd => {
                // A Fibonacci lattice, spread evenly over the triangle.
                let (reach, turn) = (((lane_numbers(simd) + 0.5) / LANES as f32).sqrt(), lane_numbers(simd).mul_add(0.618_034, 0.5).fract());
                let glow = glow(placed, triangle, [reach * turn, reach * (1.0 - turn)], exposure);
                (0..LANES).map(|lane| glow.lane(lane)).sum::<Vec3>() / LANES as f32
            }),
            false => Vec3::from_slice(&placed.look[0][4..]) * placed.look[2][7],
        };
        let swapped = placed.flags & flag::DARK_FRONT != 0;
        let [a, b, c] = placed.corners(triangle);
        let (first, second) = if swapped { (c - a, b - a) } else { (b - a, c - a) };
        let both = placed.flags & (flag::DARK_FRONT | flag::DARK_BACK) == 0;
        let power = radiance.dot(LUMINANCE) * first.cross(second).length() / 2.0;
        let kind = if mapped { kind::MAPPED } else { kind::TRIANGLE };
        let rows = [row(a, first, f32::from(both), kind), row(second, radiance, 0.0, 0.0)];
        let axis = first.cross(second).try_normalize()?;
        let cluster = Cluster { bounds: Bounds::of([a, b, c]), power, axis, spread: if both { 2.0 } else { 0.0 } };
        (power > 0.0 && power.is_finite())
            .then_some((Self { rows, source: Some((instance, triangle)), swapped }, cluster))
    }
}

/// The radiance of points of a triangle, times the chance that it is there.
#[inline(always)]
fn glow<S: Simd>(placed: &Placed, triangle: u32, weights: [Fw<S>; 2], exposure: f32) -> Vw<S> {
    let simd = weights[0].simd;
    let spots = Spots::new(&placed.source.mesh, Uw::splat(simd, triangle), placed.own_order(weights));
    let [[.., r, g, b, _], _, [.., presence]] = placed.source.material.look(simd, exposure, Some(&spots));
    Vw::new(r, g, b) * presence
}

/// A point of each of sixteen emitters, which were picked by this `chance`, as seen `from` points.
#[inline(always)]
pub fn sample<S: Simd>(
    scene: &Scene,
    emitters: [&Emitter; LANES],
    chance: Fw<S>,
    from: Vw<S>,
    [u, v]: [Fw<S>; 2],
) -> Arrival<S> {
    let simd = chance.simd;
    let [x, y, z, ax, ay, az, extra, kind] = columns8(simd, each!(emitters, emitter => &emitter.rows[0]));
    let [bx, by, bz, r, g, b, ..] = columns8(simd, each!(emitters, emitter => &emitter.rows[1]));
    let (anchor, first, second, mut colour) =
        (Vw::new(x, y, z), Vw::new(ax, ay, az), Vw::new(bx, by, bz), Vw::new(r, g, b));
    let (flat, zero) = (kind.simd_ge(kind::TRIANGLE), splat(simd, 0.0));
    let (mut offset, mut factor, mut density) = (anchor - from, zero, splat(simd, UNREACHABLE));
    if !flat.all_true() {
        let squared = offset.dot(offset);
        let towards = offset / squared.sqrt().max(1e-20);
        factor = falloff(towards, squared, (first, extra), second.y, second.z);
        offset += Basis::around(towards).to_world(on_circle(u.sqrt() * second.x, v, zero)).masked(!flat);
    }
    if flat.any_true() {
        // This map from the square keeps strata compact (Heitz 2019).
        let (upper, half) = (v.simd_gt(u), u.min(v) * 0.5);
        let (u, v) = (upper.select(half, u - half), upper.select(v - half, half));
        let (point, normal) = (first.mul_add(u, second.mul_add(v, anchor)), first.cross(second));
        let (double_area, gap) = (normal.length(), point - from);
        let (height, squared) = (-normal.dot(gap), gap.dot(gap));
        let facing = extra.simd_gt(0.0).select(height.abs(), height.max(0.0));
        let solid_angle = facing * 0.5 / (squared * squared.sqrt()).max(1e-30);
        // The shadow ray ends just short of the triangle's plane.
        let clearance = (point.abs() + first.abs() + second.abs()).element_sum() * (2.0 * ROUNDING);
        offset = Vw::select(flat, normal.mul_add((clearance / double_area).copysign(height), gap), offset);
        factor = flat.select(solid_angle, factor);
        density = flat.select(chance / solid_angle.max(1e-30), density);
        for lane in set_lanes(kind.simd_eq(kind::MAPPED)) {
            let Emitter { source: Some((instance, triangle)), swapped, .. } = *emitters[lane] else { continue };
            let weights = if swapped { [v, u] } else { [u, v] };
            colour.set_lane(lane, glow(&scene.placed[instance as usize], triangle, weights, scene.exposure).lane(lane));
        }
    }
    let distance = offset.length();
    Arrival {
        direction: offset / distance.max(1e-20),
        distance: distance * (1.0 - 1e-5),
        weight: colour * masked(chance.simd_gt(0.0), factor / chance),
        density,
        diffuse_only: kind.simd_eq(kind::FLAME),
    }
}
