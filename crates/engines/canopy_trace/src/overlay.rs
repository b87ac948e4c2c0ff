//! Meshes that are drawn over a frame instead of traced: particles and ghosts.
//!
//! They join the frame's foreground, so they have no noise and never enter surface history. They are
//! lit at their vertices, by suns, lamps and the light around the camera.

mod lighting;

use canopy_image::{Frame, NO_OBJECT};
use canopy_math::{dispatch, wide::*};
use glam::{Affine3A, UVec2, Vec2, Vec3, Vec3Swizzles, Vec4};
use rayon::prelude::*;

use self::lighting::Ambience;
use crate::{Camera, Coverage, Material, Scene, Sides, Vertices, camera::View, mesh::Focus};

/// The rows that one task draws.
const BAND: usize = 16;
/// The points of each pixel that a converging frame draws.
const EDGE_SAMPLES: u32 = 8;

/// A mesh to draw over a frame.
#[derive(Clone, Copy)]
pub struct Overlay<'a> {
    /// Its vertices.
    pub vertices: &'a Vertices,
    /// Three vertices each, drawn in this order.
    pub triangles: &'a [[u32; 3]],
    /// Its base colour and map, emission and coverage are used.
    pub material: &'a Material,
    /// Its place.
    pub transform: Affine3A,
    /// The sides that show.
    pub sides: Sides,
    /// Higher layers are drawn over lower ones, and within a layer nearer over further.
    pub layer: i32,
    /// The sorted numbers of the objects that show over it even from behind.
    pub beneath: &'a [u32],
}

/// A vertex on the screen.
#[derive(Clone, Copy, Default)]
struct Corner {
    /// Column, row and depth.
    place: Vec3,
    /// The radiance of a white texel, and alpha.
    colour: Vec4,
}

struct Projected<'a> {
    overlay: &'a Overlay<'a>,
    corners: Vec<Corner>,
    /// The triangles that cross each band.
    bands: Vec<Vec<u32>>,
}

/// Some rows of a frame.
struct Band<'a> {
    top: usize,
    width: usize,
    perspective: bool,
    /// The point of each pixel that is drawn.
    within: Vec2,
    foreground: [&'a mut [f32]; 3],
    transmittance: &'a mut [f32],
    depth: &'a [f32],
    object: &'a [u32],
}

/// Draws overlays over a frame that was traced from `camera`.
pub fn draw_overlays(scene: &Scene, camera: Camera, overlays: &[Overlay], frame: &mut Frame) {
    if overlays.is_empty() {
        return;
    }
    let view = View::new(camera, scene.origin, frame.size.as_vec2());
    let (ambience, size) = (Ambience::around(scene, view.camera.transform.translation.into()), frame.size.as_vec2());
    let mut projected: Vec<Projected> = overlays
        .par_iter()
        .map(|overlay| Projected::new(overlay, ambience.shade(scene, &view, overlay), size))
        .collect();
    let depth = |mesh: &Projected| mesh.corners.first().map_or(0.0, |corner| corner.place.z);
    projected.sort_by(|a, b| a.overlay.layer.cmp(&b.overlay.layer).then(depth(b).total_cmp(&depth(a))));

    let smooth = frame.samples > 1;
    let (width, perspective) = (frame.size.x as usize, camera.projection.parallel_from.is_none());
    let [r, g, b] = frame.foreground.each_mut().map(|plane| plane.par_chunks_mut(BAND * width));
    let guides = (frame.depth.par_chunks(BAND * width), frame.object.par_chunks(BAND * width));
    let bands = (r, g, b, frame.transmittance.par_chunks_mut(BAND * width), guides).into_par_iter().enumerate();
    bands.for_each(|(index, (r, g, b, transmittance, (depth, object)))| {
        let draw = |[r, g, b, transmittance]: [&mut [f32]; 4], within: Vec2| {
            // The slight offset keeps a pixel off an edge that two triangles share.
            let (top, within) = (index * BAND, within + Vec2::new(0.000_13, 0.000_31));
            let mut band =
                Band { top, width, perspective, within, foreground: [r, g, b], transmittance, depth, object };
            dispatch!(simd => for mesh in &projected {
                for &triangle in &mesh.bands[index] {
                    band.draw(simd, mesh, mesh.overlay.triangles[triangle as usize].map(|vertex| vertex as usize));
                }
            });
        };
        let mut planes = [r, g, b, transmittance];
        if !smooth || projected.iter().all(|mesh| mesh.bands[index].is_empty()) {
            return draw(planes, Vec2::splat(0.5));
        }
        let behind = planes.each_ref().map(|plane| plane.to_vec());
        for sample in 0..EDGE_SAMPLES {
            let mut drawn = behind.clone();
            let within = (UVec2::new(sample, sample * 3 % EDGE_SAMPLES).as_vec2() + 0.5) / EDGE_SAMPLES as f32;
            draw(drawn.each_mut().map(Vec::as_mut_slice), within);
            for (plane, drawn) in planes.iter_mut().zip(drawn) {
                plane.iter_mut().zip(drawn).for_each(|(mean, value)| *mean += (value - *mean) / (sample + 1) as f32);
            }
        }
    });
}

impl<'a> Projected<'a> {
    fn new(overlay: &'a Overlay, corners: Vec<Corner>, size: Vec2) -> Self {
        let mut bands = vec![Vec::new(); (size.y as usize).div_ceil(BAND)];
        let mirrored = overlay.transform.matrix3.determinant() < 0.0;
        for (index, triangle) in (0..).zip(overlay.triangles) {
            let [a, b, c] = triangle.map(|vertex| corners[vertex as usize].place);
            let (low, high) = (a.min(b).min(c), a.max(b).max(c));
            let front = ((b - a).xy().perp_dot((c - a).xy()) < 0.0) != mirrored;
            let shows = overlay.sides == Sides::Both || front == (overlay.sides == Sides::Front);
            if shows && (a + b + c).is_finite() && high.xy().min_element() > 0.0 && low.xy().cmplt(size).all() {
                let rows = low.y as usize / BAND..=(high.y as usize / BAND).min(bands.len() - 1);
                bands[rows].iter_mut().for_each(|band| band.push(index));
            }
        }
        Self { overlay, corners, bands }
    }
}

impl Band<'_> {
    #[inline(always)]
    fn draw<S: Simd>(&mut self, simd: S, mesh: &Projected, vertices: [usize; 3]) {
        let [a, b, c] = vertices.map(|vertex| mesh.corners[vertex].place);
        let (low, high) = (a.min(b).min(c), a.max(b).max(c));
        let per_area = (b - a).xy().perp_dot((c - a).xy()).recip();
        let (first, end) =
            ((low.xy() + 1.0 - self.within).as_usizevec2(), (high.xy() + 1.0 - self.within).as_usizevec2());
        let rows = first.y.max(self.top)..end.y.min(self.top + self.depth.len() / self.width);
        let columns = first.x..end.x.min(self.width);
        let depths = Vec3::new(a.z, b.z, c.z);
        for y in rows {
            for x in columns.clone().step_by(LANES) {
                let (px, py) = (lane_numbers(simd) + (x as f32 + self.within.x), y as f32 + self.within.y);
                let mut weights = [px; 3];
                for (weight, (from, to)) in weights.iter_mut().zip([(b, c), (c, a), (a, b)]) {
                    *weight =
                        (px - from.x).mul_add((from.y - to.y) * per_area, (py - from.y) * (to.x - from.x) * per_area);
                }
                let mut weights = Vw::new(weights[0], weights[1], weights[2]);
                let inside = weights.min_element().simd_ge(0.0) & first_lanes(simd, columns.end - x);
                if self.perspective {
                    weights *= depths.recip();
                    weights = weights / weights.element_sum();
                }
                let pixel = (y - self.top) * self.width + x;
                let objects: Uw<S> = load_partial(simd, bytemuck::cast_slice(self.object), pixel).bitcast();
                let mut shown = inside
                    & (objects.simd_eq(NO_OBJECT)
                        | weights.dot(Vw::splat(simd, depths)).simd_le(load_partial(simd, self.depth, pixel)));
                if !mesh.overlay.beneath.is_empty() {
                    let covered =
                        set_lanes(shown).filter(|&lane| mesh.overlay.beneath.binary_search(&objects[lane]).is_ok());
                    shown &= !Mw::from_bitmask(simd, covered.map(|lane| 1 << lane).sum());
                }
                if shown.any_true() {
                    self.blend(pixel, mesh, vertices, weights, shown);
                }
            }
        }
    }

    #[inline(always)]
    fn blend<S: Simd>(&mut self, pixel: usize, mesh: &Projected, corners: [usize; 3], weights: Vw<S>, shown: Mw<S>) {
        let (Overlay { vertices, material, .. }, simd) = (mesh.overlay, weights.x.simd);
        let (colours, mut colour) = (corners.map(|vertex| mesh.corners[vertex].colour), [weights.x; 4]);
        for (part, value) in colour.iter_mut().enumerate() {
            *value = weights.dot(Vw::splat(simd, Vec3::from_array(colours.map(|colour| colour[part]))));
        }
        if let Some(map) = &material.maps.base {
            let [a, b, c] = corners
                .map(|vertex| vertices.uvs[usize::from(map.second_uvs)].get(vertex).copied().unwrap_or_default());
            let uv = [
                weights.dot(Vw::splat(simd, Vec3::new(a.x, b.x, c.x))),
                weights.dot(Vw::splat(simd, Vec3::new(a.y, b.y, c.y))),
            ];
            for (value, texel) in colour.iter_mut().zip(material.texels(map, uv, Focus::SHARP)) {
                *value *= texel;
            }
        }
        let (one, shown) =
            (splat(simd, 1.0), shown & (colour[0] + colour[1] + colour[2] + colour[3]).abs().simd_lt(1e30));
        let (alpha, hiding) = match material.coverage {
            Coverage::Opaque => (one, 1.0),
            Coverage::Mask(cutoff) => (masked(colour[3].simd_ge(cutoff), one), 1.0),
            Coverage::Blend | Coverage::Multiply => (saturate(colour[3]), 1.0),
            Coverage::Add => (colour[3].max(0.0), 0.0),
        };
        let kept = 1.0 - masked(shown, alpha * hiding);
        store_partial(load_partial(simd, self.transmittance, pixel) * kept, self.transmittance, pixel);
        for (plane, own) in self.foreground.iter_mut().zip(colour) {
            store_partial(load_partial(simd, plane, pixel).mul_add(kept, masked(shown, own * alpha)), plane, pixel);
        }
    }
}
