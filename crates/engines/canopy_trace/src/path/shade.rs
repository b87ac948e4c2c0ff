//! What happens to a path at a surface: emission, shadow rays, and the next bounce.

use canopy_math::wide::*;

use super::{FIELDS, Layer, Path, Stage, Wave, bounce::sun_share, gather::Sorting, state};
use crate::{
    bsdf::Bsdf,
    intersect::MISS,
    light::{Arrival, UNREACHABLE},
    mesh::Focus,
    sampler::{Basis, Purpose, power_heuristic},
    scene::{Scene, flag},
    surface::{Facets, Surface},
};

/// After a rough bounce, no glossy lobe is narrower than this. Their caustics blur, and converge.
const CAUSTIC_ALPHA: f32 = 0.15;
/// In a live frame, a blurred path sees no detail finer than this share of a texture.
const BLURRED_DETAIL: f32 = 1.0 / 64.0;

/// Sixteen points that scatter light.
pub(super) struct Vertex<'a, S: Simd> {
    pub surface: &'a Surface<'a, S>,
    pub basis: Basis<S>,
    pub bsdf: &'a Bsdf<S>,
    /// What the light tree is given.
    pub normal: Vw<S>,
    /// Where the path has a bounce left.
    pub live: Mw<S>,
    pub sorting: &'a Option<Sorting<S>>,
}

/// What shading keeps from one group to the next.
pub(super) struct Palette<'a, S: Simd> {
    facets: Facets<'a, S>,
    /// The second and third rows of a [`Look`](crate::material::Look).
    layers: [[Fw<S>; 8]; 2],
}

impl<'a, S: Simd> Palette<'a, S> {
    #[inline(always)]
    pub fn new(simd: S, scene: &'a Scene) -> Self {
        Self { facets: Facets::new(simd, scene), layers: [[splat(simd, 0.0); 8]; 2] }
    }
}

impl Wave {
    #[inline(always)]
    pub(super) fn shade<'a, S: Simd>(
        &mut self,
        stage: &Stage<'a>,
        Palette { facets, layers }: &mut Palette<'a, S>,
        (fields, live): ([Fw<S>; FIELDS + 2], Mw<S>),
    ) {
        let (simd, mut path, scene) = (fields[0].simd, Path::from_fields(&fields), stage.scene);
        let (distance, instance, triangle): (Fw<S>, Uw<S>, Uw<S>) =
            (fields[6], fields[FIELDS].bitcast(), fields[FIELDS + 1].bitcast());
        let live = live & !instance.simd_eq(MISS);
        facets.visit(scene, instance, triangle);
        let mut surface = Surface::new(facets, path.direction.mul_add(distance, path.origin), path.direction);
        let blurred = has_bits(path.state, state::BLURRED);
        let (textured, mut focus) = (live & has_bits(facets.flags, flag::DETAILED), Focus::SHARP);
        if textured.any_true() {
            let all_blurred = (blurred | !textured).all_true();
            if all_blurred {
                focus.dither = Some(stage.dice.pair(path.key, Purpose::Lens));
            }
            match self.footprint {
                Some(_) if all_blurred => focus.share = BLURRED_DETAIL,
                Some([base, growth]) => focus.width = surface.uv_width(textured, distance.mul_add(growth, base)),
                None => {}
            }
        }
        let looks = surface.looks(scene, live, path.direction, focus, layers);
        let basis = Basis::around(surface.shading);
        let (mut bsdf, mut roughness) = (Bsdf::lambert(looks.base), splat(simd, 1.0));
        if looks.layered {
            let [row, [index, r, g, b, ..]] = *layers;
            let leaving = surface.back & index.simd_gt(0.0);
            if leaving.any_true() {
                path.throughput *= (Vw::new(r, g, b) * masked(leaving, -distance)).exp();
            }
            let (view, least) = (basis.to_local(-path.direction), masked(blurred, splat(simd, CAUSTIC_ALPHA)));
            let view = Vw { z: view.z.max(1e-4), ..view };
            bsdf = Bsdf::layered(looks.base, looks.metallic, row, index, view, surface.back, least);
            roughness = row[0];
        }
        if stage.first {
            self.record(&surface, &bsdf, roughness, &path, live);
        }

        let glowing = live & !path.is_aimed() & looks.emission.max_element().simd_gt(0.0);
        let touched = live & has_bits(facets.flags, flag::DEFORMING);
        if (glowing | touched).any_true() {
            let (shared, mut share) = (glowing & path.density.simd_gt(0.0), splat(simd, 1.0));
            if shared.any_true() && !scene.local.is_empty() {
                let (from, reach) = (path.direction.mul_add(-path.travelled, path.origin), distance + path.travelled);
                let chance = scene.local.chance(instance, triangle, shared, from, path.normal);
                let facing = (surface.geometric.dot(path.direction).abs() * facets.double_area).max(1e-30);
                share = shared.select(power_heuristic(path.density, chance * reach * reach * 2.0 / facing), share);
            }
            let light = (looks.emission * path.throughput * share).masked(glowing);
            self.tally.add(path.pixel, stage.clamped(light, blurred & path.bounces().simd_gt(1)), touched);
        }

        let mut sorting = None;
        if self.tally.0.len() > 2 * super::WAVE {
            sorting =
                Some(Sorting::new(path.pixel, facets.flags, looks.metallic, stage.dice.pair(path.key, Purpose::March)));
        }
        self.scatter(stage, &path, (&surface, basis, &bsdf, &sorting), live, distance);
    }

    /// Queues the shadow rays and the bounces of sixteen points.
    #[inline(always)]
    pub(super) fn scatter<S: Simd>(
        &mut self,
        stage: &Stage,
        path: &Path<S>,
        (surface, basis, bsdf, sorting): (&Surface<S>, Basis<S>, &Bsdf<S>, &Option<Sorting<S>>),
        live: Mw<S>,
        distance: Fw<S>,
    ) {
        let normal = surface.shading.masked(!bsdf.transmits());
        let lively = live & path.bounces().simd_lt(stage.transport.bounces as i32);
        let mut vertex = Vertex { surface, basis, bsdf, normal, live: lively, sorting };
        if (lively & vertex.bsdf.responds()).any_true() {
            self.cast_shadows(stage, path, &vertex, distance);
        }
        vertex.live &= !path.is_aimed();
        if vertex.live.any_true() || stage.scene.filters {
            self.bounce(stage, path, &vertex, live & !path.is_aimed(), distance);
        }
    }

    #[inline(always)]
    fn record<S: Simd>(&mut self, surface: &Surface<S>, bsdf: &Bsdf<S>, roughness: Fw<S>, path: &Path<S>, hit: Mw<S>) {
        let (simd, guides) = (roughness.simd, &mut self.guides[path.pixel[0] as usize / LANES]);
        let (albedo, gloss) = bsdf.guides(roughness);
        guides.albedo = Vw::pack(Vw::select(hit, albedo, Vw::uniform(splat(simd, 1.0))));
        guides.normal = Vw::pack(surface.shading.masked(hit));
        let gloss = has_bits(surface.facets.flags, flag::DEFORMING).select(splat(simd, 1.0), gloss);
        guides.gloss = masked(hit, gloss).to_array();
        guides.position = Vw::pack(Vw::select(hit, surface.position, path.direction));
        guides.shift = Vw::pack(surface.shift(hit));
        guides.object = hit.select(surface.objects(), Uw::splat(simd, canopy_image::NO_OBJECT)).to_array();
    }

    /// Queues a shadow ray to each sun, to the sky's peaks, and to one of the other lights.
    #[inline(always)]
    fn cast_shadows<S: Simd>(&mut self, stage: &Stage, path: &Path<S>, vertex: &Vertex<S>, reach: Fw<S>) {
        let (scene, surface) = (stage.scene, vertex.surface);
        let suns = scene.distant.suns.len();
        let lifted = surface.geometric.mul_add(surface.facets.clearance, surface.position);
        for source in 0..suns + 2 {
            let arrival = if let Some(sun) = scene.distant.suns.get(source) {
                sun.sample(stage.dice.pair(path.key, Purpose::Sun))
            } else if source == suns && !scene.local.is_empty() {
                scene.local.sample(scene, lifted, vertex.normal, stage.dice.pair(path.key, Purpose::Lamp))
            } else if source > suns
                && scene.distant.sky.as_ref().is_some_and(|sky| sky.has_peaks())
                && let Some(arrival) = scene.distant.sample_sky(stage.dice.pair(path.key, Purpose::Sky))
            {
                arrival
            } else {
                continue;
            };
            let (Arrival { direction, mut distance, weight, mut density, diffuse_only }, mut pixel) =
                (arrival, path.pixel);
            if stage.site {
                density = if source < suns { splat(pixel.simd, UNREACHABLE) } else { density };
                pixel = density.simd_eq(UNREACHABLE).select(pixel + Layer::Direct.offset(), pixel);
            }
            let local = vertex.basis.to_local(direction);
            let response = vertex.bsdf.respond(local);
            let mut scattered = response.diffuse + response.specular.masked(!diffuse_only);
            if let Some(sorting) = vertex.sorting {
                let specular_share = response.specular.element_sum() / scattered.element_sum().max(1e-20);
                (scattered, pixel) = sorting.sort(0, scattered, specular_share);
            }
            let mut light = scattered * weight * path.throughput * power_heuristic(density, response.density);
            if let Some(patches) = &scene.patches {
                light =
                    if source == 0 { light * sun_share(patches, path, reach) } else { light.masked(!path.is_aimed()) };
            }
            let wanted = vertex.live & light.max_element().simd_gt(0.0);
            if !wanted.any_true() {
                continue;
            }
            // Near the terminator, the ray leaves from the curved surface, so that facets cast no shadows.
            let (front, height) = (local.z.simd_gt(0.0), surface.geometric.dot(direction));
            let grazing = surface.bulge.mul_add(saturate(1.0 - height * 4.0), lifted);
            let origin =
                Vw::select(front, grazing, surface.geometric.mul_add(-surface.facets.clearance, surface.position));
            distance -= (origin - lifted).length() * 4.0;
            for cloud in &scene.clouds {
                light *= match source {
                    0 if suns > 0 => cloud.sun_shadow(
                        origin,
                        wanted,
                        self.footprint.is_some() && (has_bits(path.state, state::BLURRED) | !wanted).all_true(),
                    ),
                    _ => cloud.shadow(
                        origin,
                        direction,
                        masked(wanted, distance),
                        stage.dice.pair(path.key, Purpose::March)[1],
                    ),
                };
            }
            let (o, d, light) = (origin, direction, stage.clamped(light, has_bits(path.state, state::BLURRED)));
            self.shadows
                .push(wanted, [o.x, o.y, o.z, d.x, d.y, d.z, distance, pixel.bitcast(), light.x, light.y, light.z]);
        }
    }
}
