//! The geometry and the material at sixteen hits.

mod facets;

use canopy_math::wide::*;

pub use self::facets::Facets;
use crate::{
    mesh::{Focus, Mesh, Spots},
    scene::{Placed, Scene, flag},
};

/// Rounding moves a hit by less than this share of the coordinates that went into it.
pub const ROUNDING: f32 = 1e-6;

/// Sixteen points of surfaces. Normals are on the side that the ray came from.
pub struct Surface<'a, S: Simd> {
    pub facets: &'a Facets<'a, S>,
    pub position: Vw<S>,
    pub geometric: Vw<S>,
    pub shading: Vw<S>,
    /// From the flat triangle to the curved surface that its normals describe (Hanika 2021).
    pub bulge: Vw<S>,
    pub back: Mw<S>,
    /// Those of the three corners.
    weights: [Fw<S>; 3],
}

/// The first row of a [`Look`](crate::material::Look) at sixteen points.
pub struct Looks<S: Simd> {
    pub base: Vw<S>,
    pub metallic: Fw<S>,
    pub emission: Vw<S>,
    /// False if all sixteen are plain Lambert.
    pub layered: bool,
}

impl<'a, S: Simd> Surface<'a, S> {
    /// The surfaces that rays along `direction` met near the points `near`.
    #[inline(always)]
    pub fn new(facets: &'a Facets<'a, S>, near: Vw<S>, direction: Vw<S>) -> Self {
        let Facets { corner, edges: [first, second], normal, margins: [least_w, least_u, least_v], flags, .. } =
            *facets;
        let turned = (near - corner).cross(normal) * facets.per_area;
        let u = (-turned.dot(second)).max(least_u).min(1.0 - least_v - least_w);
        let v = turned.dot(first).max(least_v).min(1.0 - least_w - u);
        let (position, weights) = (first.mul_add(u, second.mul_add(v, corner)), [1.0 - u - v, u, v]);
        let (away, mirrored) = (normal.dot(direction).simd_gt(0.0), has_bits(flags, flag::MIRRORED));
        let geometric = Vw::select(away, -normal, normal);
        let (mut shading, mut bulge) = (geometric, Vw::zero(u.simd));
        if !has_bits(flags, flag::FACETED).all_true() {
            let local = Vw::new(facets.blend(0, weights), facets.blend(1, weights), facets.blend(2, weights));
            let smooth = facets.mapped_normal(Vw::new(
                facets.blend(3, weights),
                facets.blend(4, weights),
                facets.blend(5, weights),
            ));
            let side = splat(u.simd, 1.0).copysign(smooth.dot(geometric));
            let outwards = mirrored.select(-side, side);
            for (corner, weight) in weights.iter().enumerate() {
                let (offset, normal) = (facets.position(corner) - local, facets.smooth(corner));
                bulge = normal.mul_add((offset.dot(normal) * outwards).max(0.0) * *weight, bulge);
            }
            (bulge, shading) = (facets.mapped(bulge * outwards), unit_or(smooth * side, geometric));
        }
        let shading = facing(shading, direction);
        Self { facets, position, geometric, shading, bulge, back: away ^ mirrored, weights }
    }

    /// Some lanes that lie on one instance, taken out of `lanes`, with that instance.
    #[inline(always)]
    fn take_group(&self, lanes: &mut Mw<S>) -> Option<(Mw<S>, &'a Placed)> {
        let (first, Facets { instance, placed, .. }) = (set_lanes(*lanes).next()?, self.facets);
        let group = *lanes & instance.simd_eq(instance[first]);
        *lanes &= !group;
        Some((group, placed[first]))
    }

    /// The first texture coordinates. The other lanes all read one texel, and so do not miss the cache.
    #[inline(always)]
    fn uv(&self, lanes: Mw<S>) -> [Fw<S>; 2] {
        let (elsewhere, facets, weights) = (splat(self.position.x.simd, 0.25), self.facets, self.weights);
        [lanes.select(facets.blend(6, weights), elsewhere), lanes.select(facets.blend(7, weights), elsewhere)]
    }

    #[inline(always)]
    fn spots(&self, lanes: Mw<S>, mesh: &'a Mesh, focus: Focus<S>) -> Spots<'a, S> {
        let [_, u, v] = self.weights;
        Spots { mesh, triangle: self.facets.triangle, weights: [u, v], uv: self.uv(lanes), focus }
    }

    /// The least of some `lanes`' widths in metres, in texture coordinates.
    #[inline(always)]
    pub fn uv_width(&self, lanes: Mw<S>, metres: Fw<S>) -> f32 {
        lanes.select(metres * metres * self.facets.uv_density(), splat(metres.simd, f32::MAX)).reduce_min().sqrt()
    }

    /// The materials of the `live` lanes. If they are layered, the other two rows are left in `layers`.
    /// Normal maps turn the shading normal.
    #[inline(always)]
    pub fn looks(
        &mut self,
        scene: &Scene,
        live: Mw<S>,
        direction: Vw<S>,
        focus: Focus<S>,
        layers: &mut [[Fw<S>; 8]; 2],
    ) -> Looks<S> {
        let (flags, mut first) = (self.facets.flags, self.plain_row(0));
        let mut tinted = live & has_bits(flags, flag::TINTED);
        let mut detailed = live & has_bits(flags, flag::DETAILED) & !tinted;
        if (detailed | (live & first[7].simd_gt(0.0))).any_true() {
            for (index, row) in (1..).zip(&mut *layers) {
                *row = self.plain_row(index);
            }
        }
        while let Some((group, Placed { source, .. })) = self.take_group(&mut tinted) {
            let base =
                Vw::select(group, source.material.tint(self.uv(group), focus), Vw::new(first[0], first[1], first[2]));
            [first[0], first[1], first[2]] = base.to_array();
        }
        let mut bumpy = false;
        while let Some((group, Placed { source, .. })) = self.take_group(&mut detailed) {
            let own = source.material.look(flags.simd, scene.exposure, Some(&self.spots(group, &source.mesh, focus)));
            for field in 0..8 {
                first[field] = group.select(own[0][field], first[field]);
            }
            for (value, own) in layers.as_flattened_mut().iter_mut().zip(own[1..].as_flattened()) {
                *value = group.select(*own, *value);
            }
            bumpy |= source.material.maps.normal.is_some();
        }
        if bumpy {
            let mapped = self.facets.mapped_normal(Vw::new(layers[1][4], layers[1][5], layers[1][6]));
            let mapped = mapped * splat(flags.simd, 1.0).copysign(mapped.dot(self.shading));
            self.shading = facing(unit_or(mapped, self.shading), direction);
        }
        let [r, g, b, metallic, er, eg, eb, layered] = first;
        let dark = self.back.select(Uw::splat(flags.simd, flag::DARK_BACK), Uw::splat(flags.simd, flag::DARK_FRONT));
        let emission = Vw::new(er, eg, eb).masked((flags & dark).simd_eq(0));
        Looks { base: Vw::new(r, g, b), metallic, emission, layered: (live & layered.simd_gt(0.0)).any_true() }
    }

    /// A row of each instance's look without textures.
    #[inline(always)]
    fn plain_row(&self, row: usize) -> [Fw<S>; 8] {
        let Facets { placed, together, flags, .. } = self.facets;
        match together {
            true => splat_fields(flags.simd, &placed[0].look[row]),
            false => columns8(flags.simd, each!(placed, placed => &placed.look[row])),
        }
    }

    /// Each point's [`Instance::object`](crate::Instance::object).
    #[inline(always)]
    pub fn objects(&self) -> Uw<S> {
        let Facets { placed, together, flags, .. } = self.facets;
        match together {
            true => Uw::splat(flags.simd, placed[0].source.object),
            false => Uw::load_array(flags.simd, each!(placed, placed => placed.source.object)),
        }
    }

    /// Where each of the `live` points was in the previous frame, minus where it is.
    #[inline(always)]
    pub fn shift(&self, live: Mw<S>) -> Vw<S> {
        let (mut moved, mut shift) = (live & has_bits(self.facets.flags, flag::MOVED), Vw::zero(self.position.x.simd));
        while let Some((group, Placed { source, .. })) = self.take_group(&mut moved) {
            let Some(past) = &source.past else { continue };
            let before = self
                .spots(group, past.mesh.as_ref().unwrap_or(&source.mesh), Focus::SHARP)
                .vector(0)
                .transformed(&past.transform);
            shift = Vw::select(group, before - self.position, shift);
        }
        shift
    }
}

/// A normal of unit length, or `other` where it is zero.
#[inline(always)]
fn unit_or<S: Simd>(normal: Vw<S>, other: Vw<S>) -> Vw<S> {
    let length = normal.length();
    Vw::select(length.simd_gt(1e-18), normal / length, other)
}

/// A shading normal, bent so that the ray meets its front.
#[inline(always)]
fn facing<S: Simd>(normal: Vw<S>, direction: Vw<S>) -> Vw<S> {
    let lack = (normal.dot(direction) + 0.01).max(0.0);
    if lack.simd_gt(0.0).any_true() { direction.mul_add(-lack, normal).normalize() } else { normal }
}
