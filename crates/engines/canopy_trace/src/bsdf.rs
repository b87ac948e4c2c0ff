//! How surfaces scatter light: a clear coat, over a specular layer, over what lies below.
//!
//! Each layer passes on what it does not reflect towards the viewer, so a white surface neither
//! gains nor loses light. Directions are in the surface's own space, whose normal is +z.

mod microfacet;
#[cfg(test)]
mod tests;

use std::f32::consts::FRAC_1_PI;

use canopy_math::wide::*;

use self::microfacet::{Ggx, albedo, fresnel, reflect, schlick};
use crate::sampler::cosine_direction;

/// A surface of less perceptual roughness than this is a perfect mirror.
pub const SMOOTH_ROUGHNESS: f32 = 0.03;
const COAT_REFLECTIVITY: f32 = 0.04;

/// The scattering at sixteen points, towards a viewer.
pub struct Bsdf<S: Simd> {
    /// The colour that is reflected diffusely.
    matte: Vw<S>,
    /// `None` if all sixteen are plain Lambert.
    layers: Option<Layers<S>>,
}

struct Layers<S: Simd> {
    view: Vw<S>,
    /// The colour that leaves diffusely on the far side.
    translucent: Vw<S>,
    facets: Ggx<S>,
    rough: Mw<S>,
    /// Schlick's reflectivity head-on, and what is added at a grazing angle.
    head_on: Vw<S>,
    grazing: Vw<S>,
    coat: Option<Coat<S>>,
    glass: Option<Glass<S>>,
    /// The chance of each lobe: matte, translucent, specular, glass and coat.
    chances: [Fw<S>; 5],
    /// What the specular, glass and coat lobes pass on in all.
    albedos: [Vw<S>; 3],
}

struct Coat<S: Simd> {
    facets: Ggx<S>,
    rough: Mw<S>,
    strength: Fw<S>,
}

struct Glass<S: Simd> {
    solid: Mw<S>,
    /// The index of refraction beyond the surface over the one before it.
    ratio: Fw<S>,
    /// The share of the surface that reflects by Fresnel's equations.
    share: Fw<S>,
    /// The colour that passes, before those equations.
    tint: Vw<S>,
}

/// The BSDF times the cosine, for one direction of light.
pub struct Response<S: Simd> {
    pub diffuse: Vw<S>,
    pub specular: Vw<S>,
    /// The density with which [`Bsdf::sample`] picks that direction.
    pub density: Fw<S>,
}

/// A direction for the path to go on in.
pub struct Bounce<S: Simd> {
    pub direction: Vw<S>,
    /// What it multiplies the path's throughput by.
    pub weight: Vw<S>,
    /// 0 for a mirror or clear glass.
    pub density: Fw<S>,
    /// The part of the weight that specular lobes gave.
    pub specular_share: Fw<S>,
    /// Whether it passed straight through a thin, clear surface.
    pub straight: Mw<S>,
}

impl<S: Simd> Bsdf<S> {
    #[inline(always)]
    pub fn lambert(colour: Vw<S>) -> Self {
        Self { matte: colour, layers: None }
    }

    /// From a [`Look`](crate::material::Look): its base colour, metallic, second row, and index of
    /// refraction. No lobe but a mirror is narrower than `least_alpha`.
    #[inline(always)]
    pub fn layered(
        base: Vw<S>,
        metal: Fw<S>,
        row: [Fw<S>; 8],
        index: Fw<S>,
        view: Vw<S>,
        inside: Mw<S>,
        least_alpha: Fw<S>,
    ) -> Self {
        let [roughness, red, green, blue, coat, coat_roughness, transmission, translucency] = row;
        let (simd, cosine) = (metal.simd, view.z);
        let (zero, one, edge) = (Vw::zero(simd), splat(simd, 1.0), schlick(cosine));
        let mut albedos = [zero; 3];

        let mut coat_layer = None;
        let mut under = one;
        if coat.simd_gt(0.0).any_true() {
            let (facets, rough, [a, b]) = lobe(coat_roughness, least_alpha, view, edge);
            let reflected = coat * a.mul_add(COAT_REFLECTIVITY, b);
            (under, albedos[2]) = (1.0 - reflected, Vw::uniform(reflected));
            coat_layer = Some(Coat { facets, rough, strength: coat });
        }

        let (facets, rough, [a, b]) = lobe(roughness, least_alpha, view, edge);
        let (dielectric, solid) = (Vw::new(red, green, blue), index.simd_gt(0.0));
        let (strongest, nonmetal) = (dielectric.max_element(), 1.0 - metal);
        let rim = (strongest * 50.0).min(1.0);
        let solid_share = masked(solid, nonmetal * transmission);
        let schlick_share = nonmetal - solid_share;
        // Light that bounces between facets more than once is put back (Turquin 2019).
        let missing = (a + b).recip() - 1.0;
        let metal_gain = base.mul_add(missing, Vw::uniform(one)) * (under * metal);
        let dielectric_gain = dielectric.mul_add(missing, Vw::uniform(one)) * (under * schlick_share);
        let (head_on, at_rim) =
            (base * metal_gain + dielectric * dielectric_gain, dielectric_gain.mul_add(rim, metal_gain));
        albedos[0] = head_on.mul_add(a, at_rim * b);
        let below = under * nonmetal * (1.0 - strongest.mul_add(a, rim * b) * strongest.mul_add(missing, 1.0));
        let diffuse = base * (below * (1.0 - transmission));
        let (matte, translucent) = (diffuse * (1.0 - translucency), diffuse * translucency);

        let mut glass = None;
        if transmission.simd_gt(0.0).any_true() {
            let ratio = solid.select(inside.select(index.recip(), index), splat(simd, 1.5));
            let share = solid_share * under;
            // Light crosses a solid's surface twice, and takes its colour once.
            let root = Vw::new(base.x.sqrt(), base.y.sqrt(), base.z.sqrt());
            let tint = Vw::select(solid, root * share, base * (below * transmission / rough.select(a + b, one)));
            let reflected = fresnel(cosine, ratio).0;
            // A rough surface has facets at every angle, so neither lobe may go unsampled.
            let reflected = masked(solid, rough.select(reflected.max(0.1).min(0.7), reflected));
            albedos[0] += Vw::uniform(share * reflected);
            albedos[1] = tint * (1.0 - reflected);
            glass = Some(Glass { solid, ratio, share, tint });
        }

        let mut chances = [one; 5];
        for (chance, colour) in chances.iter_mut().zip([matte, translucent, albedos[0], albedos[1], albedos[2]]) {
            *chance = colour.max_element();
        }
        // A faint reflection of something bright is worth more than its weight.
        (chances[2], chances[4]) = (favoured(chances[2], chances[0]), favoured(chances[4], chances[0]));
        let scale = (chances[0] + chances[1] + chances[2] + chances[3] + chances[4]).max(1e-20).recip();
        for chance in &mut chances {
            *chance *= scale;
        }
        let grazing = at_rim - head_on;
        let layers =
            Layers { view, translucent, facets, rough, head_on, grazing, coat: coat_layer, glass, chances, albedos };
        Self { matte, layers: Some(layers) }
    }

    /// The colour of the surface as a whole, and how much of that is a sharp reflection or clear glass.
    #[inline(always)]
    pub fn guides(&self, roughness: Fw<S>) -> (Vw<S>, Fw<S>) {
        let Some(layers) = &self.layers else { return (self.matte, splat(roughness.simd, 0.0)) };
        let [specular, glass, coat] = layers.albedos;
        let all = self.matte + layers.translucent + specular + glass + coat;
        let sharp = (specular + glass).max_element().mul_add(saturate(1.0 - roughness * 2.5), coat.x);
        (all.min(Vw::uniform(splat(roughness.simd, 1.0))), saturate(sharp / all.max_element().max(1e-4)))
    }

    /// Where light from behind the surface may count.
    #[inline(always)]
    pub fn transmits(&self) -> Mw<S> {
        match &self.layers {
            Some(layers) => (layers.chances[1] + masked(layers.rough, layers.chances[3])).simd_gt(0.0),
            None => Mw::splat(self.matte.x.simd, false),
        }
    }

    /// Where there is any lobe but a mirror or clear glass.
    #[inline(always)]
    pub fn responds(&self) -> Mw<S> {
        let Some(Layers { chances, rough, coat, .. }) = &self.layers else { return Mw::splat(self.matte.x.simd, true) };
        let responds = (chances[0] + chances[1]).simd_gt(0.0) | *rough;
        if let Some(coat) = coat { responds | coat.rough } else { responds }
    }

    /// The response of every lobe but mirrors and clear glass.
    #[inline(always)]
    pub fn respond(&self, light: Vw<S>) -> Response<S> {
        let simd = light.x.simd;
        let (front, cosine) = (light.z.simd_gt(0.0), light.z.abs());
        let Some(layers) = &self.layers else {
            let density = masked(front, cosine * FRAC_1_PI);
            return Response { diffuse: self.matte * density, specular: Vw::zero(simd), density };
        };
        let Layers { view, facets, chances, .. } = layers;
        let diffuse = Vw::select(front, self.matte, layers.translucent) * (cosine * FRAC_1_PI);
        let mut density = front.select(chances[0], chances[1]) * (cosine * FRAC_1_PI);

        // A thin wall's transmission is its reflection, seen in its own plane.
        let mut half = (Vw { z: cosine, ..light } + *view).normalize();
        let edge = schlick(view.dot(half));
        let (mut colour, mut chance) =
            (layers.grazing.mul_add(edge, layers.head_on).masked(front), masked(front, chances[2]));
        let mut specular = Vw::zero(simd);
        if let Some(coat) = &layers.coat {
            let (value, facet_density) = coat.facets.reflection(half, cosine);
            let reflectivity = edge.mul_add(1.0 - COAT_REFLECTIVITY, COAT_REFLECTIVITY) * coat.strength;
            specular = Vw::uniform(masked(front & coat.rough, value * reflectivity));
            density += masked(front & coat.rough, facet_density * chances[4]);
        }
        if let Some(glass) = &layers.glass {
            let refracts = glass.solid & !front;
            let bent = light.mul_add(glass.ratio, *view).normalize();
            half = Vw::select(refracts, bent * splat(simd, 1.0).copysign(bent.z), half);
            let (near, far) = (view.dot(half), light.dot(half));
            let reflected = masked(glass.solid, fresnel(near, glass.ratio).0);
            // From the solid angle of a reflection to that of a refraction (Walter et al. 2007).
            let sum = far.mul_add(glass.ratio, near);
            let stretch = masked(near.simd_gt(0.0) & far.simd_lt(0.0), near * far * -4.0 / (sum * sum).max(1e-12));
            let one = splat(simd, 1.0);
            let passed = glass.tint * ((1.0 - reflected) * refracts.select(stretch, one));
            colour = Vw::select(front, colour + Vw::uniform(reflected * glass.share), passed);
            chance = front.select(chance, chances[3] * refracts.select(stretch * glass.ratio * glass.ratio, one));
        }
        let (value, facet_density) = facets.reflection(half, cosine);
        specular += (colour * value).masked(layers.rough);
        density += masked(layers.rough, facet_density * chance);
        Response { diffuse, specular, density }
    }

    /// Picks a lobe by `choice`, and a direction within it by `place`.
    #[inline(always)]
    pub fn sample(&self, choice: Fw<S>, place: [Fw<S>; 2]) -> Bounce<S> {
        let simd = choice.simd;
        let (mut direction, never, one) = (cosine_direction(place), Mw::splat(simd, false), splat(simd, 1.0));
        let Some(layers) = &self.layers else {
            let (density, specular_share) = (direction.z * FRAC_1_PI, splat(simd, 0.0));
            return Bounce { direction, weight: self.matte, density, specular_share, straight: never };
        };
        let Layers { view, chances, albedos, .. } = layers;
        let below_specular = chances[0] + chances[1];
        let below_glass = below_specular + chances[2];
        let faceted = choice.simd_ge(below_specular);
        let coated = choice.simd_ge(below_glass + chances[3]) & chances[4].simd_gt(0.0);
        let passes = choice.simd_ge(below_glass) & !coated & chances[3].simd_gt(0.0);
        let backwards = passes | (choice.simd_ge(chances[0]) & !faceted);
        direction.z = backwards.select(-direction.z, direction.z);

        let (mut sharp, mut straight, mut sharp_weight) = (never, never, Vw::zero(simd));
        if faceted.any_true() {
            let (mut facets, mut rough) = (layers.facets, layers.rough);
            if let Some(coat) = &layers.coat {
                (facets, rough) = (Ggx::select(coated, coat.facets, facets), (coated & coat.rough) | (rough & !coated));
            }
            sharp = faceted & !rough;
            let half = Vw::select(rough, facets.sample(place), Vw::splat(simd, glam::Vec3::Z));
            let mut turned = reflect(*view, half);
            turned.z = passes.select(-turned.z, turned.z);
            sharp_weight = Vw::select(coated, albedos[2], Vw::select(passes, albedos[1], albedos[0]))
                / coated.select(chances[4], passes.select(chances[3], chances[2])).max(1e-20);
            if let Some(glass) = &layers.glass {
                let (near, refracts, shrink) = (view.dot(half), passes & glass.solid, glass.ratio.recip());
                let beyond = fresnel(near, glass.ratio).1;
                let bent = half.mul_add(near.mul_sub(shrink, beyond), -*view * shrink).masked(beyond.simd_gt(0.0));
                turned = Vw::select(refracts, bent, turned);
                sharp_weight *= refracts.select(shrink * shrink, one);
                straight = sharp & passes & !glass.solid;
            }
            direction = Vw::select(faceted, turned, direction);
        }
        let right_side = (direction.z.simd_lt(0.0) & backwards) | (direction.z.simd_gt(0.0) & !backwards);
        if sharp.all_true() {
            let (weight, density) = (sharp_weight.masked(right_side), splat(simd, 0.0));
            return Bounce { direction, weight, density, specular_share: one, straight };
        }
        let rough = self.towards(direction);
        Bounce {
            direction,
            weight: Vw::select(sharp, sharp_weight, rough.weight).masked(right_side),
            density: masked(!sharp, rough.density),
            specular_share: sharp.select(one, rough.specular_share),
            straight,
        }
    }

    /// The bounce off its rough lobes into a given direction.
    #[inline(always)]
    pub fn towards(&self, direction: Vw<S>) -> Bounce<S> {
        let Response { diffuse, specular, density } = self.respond(direction);
        let (whole, density) = (diffuse + specular, density.max(1e-20));
        let specular_share = specular.element_sum() / whole.element_sum().max(1e-20);
        Bounce { direction, weight: whole / density, density, specular_share, straight: Mw::splat(density.simd, false) }
    }
}

/// A layer's facets, whether they are rough, and their [`albedo`].
#[inline(always)]
fn lobe<S: Simd>(roughness: Fw<S>, least_alpha: Fw<S>, view: Vw<S>, edge: Fw<S>) -> (Ggx<S>, Mw<S>, [Fw<S>; 2]) {
    let rough = roughness.simd_ge(SMOOTH_ROUGHNESS);
    let alpha = (roughness * roughness).max(least_alpha).max(SMOOTH_ROUGHNESS * SMOOTH_ROUGHNESS);
    let [a, b] = albedo(alpha.sqrt(), view.z);
    (Ggx::new(alpha, view), rough, [rough.select(a, 1.0 - edge), rough.select(b, edge)])
}

/// A specular lobe's claim on samples, beside a matte one.
#[inline(always)]
fn favoured<S: Simd>(specular: Fw<S>, matte: Fw<S>) -> Fw<S> {
    specular.max((specular * 3.0).min(matte * 0.5))
}
