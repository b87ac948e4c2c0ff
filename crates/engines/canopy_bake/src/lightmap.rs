//! The light on surfaces, from samples to finished images.
//!
//! Direct light and all the rest have a texel each. How that rest divides among the layers changes
//! slowly, so it is kept for blocks of 2×2 texels.

mod border;
mod filter;
mod seams;
mod sites;

use canopy_image::Rgb;
use canopy_trace::{Gather, Instance, Layer, Scene, Site, WAVE};
use glam::{U16Vec2, UVec2, Vec3};
use rayon::prelude::*;

pub use self::{border::Fill, filter::Reach};
use self::{
    border::stop_leaks,
    seams::Seams,
    sites::{Setting, feel_around, place_sites},
};
use crate::{
    Layered,
    atlas::Atlas,
    layered::{layer_count, layer_number, set},
};

/// One wave of sites, and their sums.
pub struct Batch {
    sites: Vec<Site>,
    settings: Vec<Setting>,
    /// By half of the samples, then by site: direct light, and all the rest.
    sums: [Vec<[Vec3; 2]>; 2],
    /// Each site's block, counted from the batch's first.
    blocks: Vec<u16>,
    /// By layer, then by block.
    layers: Vec<Vec<Vec3>>,
}

fn texel(site: &Site) -> UVec2 {
    U16Vec2::from(site.texel).into()
}

impl Batch {
    fn new(scene: &Scene, placed: &[(Site, Setting)], axes: u8) -> Self {
        let (mut sites, mut settings): (Vec<Site>, Vec<Setting>) = placed.iter().copied().unzip();
        feel_around(scene, &mut sites, &mut settings);
        let runs = (0..).zip(sites.chunk_by(|a, b| texel(a) / 2 == texel(b) / 2));
        let blocks: Vec<u16> = runs.flat_map(|(block, sites)| sites.iter().map(move |_| block)).collect();
        let layers = vec![vec![Vec3::ZERO; blocks.last().map_or(0, |&last| usize::from(last) + 1)]; layer_count(axes)];
        Self { sums: [(); 2].map(|()| vec![[Vec3::ZERO; 2]; sites.len()]), sites, settings, blocks, layers }
    }

    pub fn len(&self) -> usize {
        self.sites.len()
    }

    /// Adds samples to one of the two halves, whose difference measures the noise.
    pub fn gather(&mut self, gather: &Gather, half: usize) {
        gather.sites(&self.sites, |layer, light| {
            let mut shares = self.layers.get_mut(layer_number(layer)).filter(|_| layer != Layer::Direct);
            for (site, light) in light.enumerate() {
                self.sums[half][site][usize::from(layer != Layer::Direct)] += light;
                if let Some(shares) = shares.as_mut().filter(|_| !self.settings[site].buried) {
                    shares[usize::from(self.blocks[site])] += light;
                }
            }
        });
    }

    /// The first site of each block.
    fn leaders(&self) -> impl Iterator<Item = &Site> {
        self.sites.chunk_by(|a, b| texel(a) / 2 == texel(b) / 2).map(|sites| &sites[0])
    }
}

/// How an image is cleaned.
struct Plan {
    size: UVec2,
    reach: Reach,
    fill: Fill,
}

impl Plan {
    /// From the distance to a wall each way, or `None` for a cell that holds no light.
    fn new(size: UVec2, walls: &[Option<[f32; 4]>]) -> Self {
        let fill = Fill::new(walls.iter().map(Option::is_some).collect(), Fill::ring(size.x), 3);
        Self { size, reach: Reach::new(size.x as usize, walls), fill }
    }

    /// That of the texels, and that of their blocks. Two charts' blocks can touch, but their texels do not.
    fn both(batches: &[Batch], size: UVec2) -> [Self; 2] {
        let sites = || batches.iter().flat_map(|batch| batch.sites.iter().zip(&batch.settings));
        let open =
            || sites().filter(|(_, setting)| !setting.buried).map(|(site, setting)| (texel(site), setting.walls));
        let mut walls = vec![None; size.element_product() as usize];
        open().for_each(|(texel, own)| walls[index(texel, size)] = Some(own));
        let (texels, mut walls) = (Self::new(size, &walls), vec![None; walls.len() / 4]);
        for (texel, _) in open() {
            let (block, edge) =
                (walls[index(texel / 2, size / 2)].get_or_insert([0.0f32; 4]), [!texel.x, texel.x, !texel.y, texel.y]);
            for way in 0..4 {
                block[way] = block[way].max((texels.reach.0[way][index(texel, size)] + (edge[way] % 2) as f32) / 2.0);
            }
        }
        [texels, Self::new(size / 2, &walls)]
    }

    fn blank(&self) -> Rgb {
        Rgb { size: self.size, planes: [(); 3].map(|()| vec![0.0; self.size.element_product() as usize]) }
    }
}

fn index(texel: UVec2, size: UVec2) -> usize {
    (texel.y * size.x + texel.x) as usize
}

/// Every texel of an atlas, while it is baked.
pub struct Lightmap {
    pub batches: Vec<Batch>,
    texels: Plan,
    blocks: Plan,
    seams: Seams,
    /// The texels that have a wall within a filter's reach.
    hemmed: Vec<(UVec2, [f32; 4])>,
}

impl Lightmap {
    /// Each instance's `object` is its place in the list.
    pub fn new(scene: &Scene, atlas: &Atlas, instances: &[Instance], axes: u8) -> Self {
        let numbered: Vec<(u32, usize)> = (0..).zip(scene.objects().map(|object| object as usize)).collect();
        let sites = |&(number, object): &(u32, usize)| {
            atlas.places[object].map_or_else(Vec::new, |place| place_sites(atlas, &instances[object], number, place))
        };
        let placed: Vec<(Site, Setting)> = numbered.par_iter().flat_map_iter(sites).collect();
        let batches: Vec<Batch> = placed.par_chunks(WAVE).map(|placed| Batch::new(scene, placed, axes)).collect();
        drop(placed);
        let hemmed = (batches.iter().flat_map(|batch| batch.sites.iter().zip(&batch.settings)))
            .filter(|(_, setting)| setting.central && !setting.buried && setting.walls.iter().any(|&wall| wall < 3.0))
            .map(|(site, setting)| (texel(site), setting.walls))
            .collect();
        let [texels, blocks] = Plan::both(&batches, atlas.size);
        Self { batches, texels, blocks, seams: Seams::new(atlas, instances), hemmed }
    }

    pub fn sites(&self) -> usize {
        self.batches.iter().map(Batch::len).sum()
    }

    /// The direct light, and all the rest. Each half of the samples is scaled by `unit`.
    pub fn develop(&self, unit: f32, axes: u8, denoise: bool) -> (Rgb, Layered) {
        let (mut direct, mut rest) = rayon::join(|| self.image(0, unit, denoise), || self.image(1, unit, denoise));
        let mut covered = vec![false; direct.planes[0].len()];
        self.batches
            .iter()
            .flat_map(|batch| &batch.sites)
            .for_each(|site| covered[index(texel(site), direct.size)] = true);
        stop_leaks(&self.hemmed, &covered, [&mut direct, &mut rest]);
        let width = direct.size.x as usize;
        let planes = direct.planes.par_iter_mut().chain(&mut rest.planes);
        planes.filter(|_| denoise).for_each(|plane| self.seams.stitch(plane, width));
        let layers: Vec<Rgb> = (0..layer_count(axes)).into_par_iter().map(|layer| self.layer(layer)).collect();
        (direct, Layered::new(rest, &layers))
    }

    fn image(&self, part: usize, unit: f32, denoise: bool) -> Rgb {
        let (plan, mut image, mut noise) = (&self.texels, self.texels.blank(), self.texels.blank());
        for Batch { sites, sums: [first, second], .. } in &self.batches {
            for (site, (first, second)) in sites.iter().zip(first.iter().zip(second)) {
                let (at, [a, b]) = (index(texel(site), plan.size), [first, second].map(|sums| sums[part] * unit / 2.0));
                set(&mut image, at, a + b);
                set(&mut noise, at, (a - b) * (a - b));
            }
        }
        if denoise {
            let total = |Rgb { planes: [red, green, blue], .. }: &Rgb| -> Vec<f32> {
                red.iter().zip(green).zip(blue).map(|((red, green), blue)| red + green + blue).collect()
            };
            // Two halves tell little, so neighbours are asked too. A lone bright path keeps its own doubt.
            let own = total(&noise);
            plan.reach.smooth(&mut noise, None, &[1, 2]);
            let variance = total(&noise).into_iter().zip(own).map(|(around, own)| around.max(own)).collect();
            plan.reach.smooth(&mut image, Some(variance), &[1, 2, 4, 8, 1]);
        }
        image.planes.par_iter_mut().for_each(|plane| plan.fill.apply(plane));
        image
    }

    fn layer(&self, layer: usize) -> Rgb {
        let (plan, mut image) = (&self.blocks, self.blocks.blank());
        for batch in &self.batches {
            for (leader, sum) in batch.leaders().zip(&batch.layers[layer]) {
                let at = index(texel(leader) / 2, plan.size);
                image.planes.iter_mut().zip(sum.to_array()).for_each(|(plane, sum)| plane[at] += sum);
            }
        }
        plan.reach.smooth(&mut image, None, &[1, 2]);
        image.planes.iter_mut().for_each(|plane| plan.fill.apply(plane));
        image
    }

    /// For each axis, the light of each layer that falls on it. `axis_of` takes a site's instance.
    pub fn incident(&self, axes: u8, axis_of: impl Fn(u32) -> Option<u8>) -> Vec<Vec<Vec3>> {
        let mut sums = vec![vec![Vec3::ZERO; layer_count(axes)]; axes.into()];
        for batch in &self.batches {
            for (block, leader) in batch.leaders().enumerate() {
                let Some(axis) = axis_of(leader.instance) else { continue };
                sums[usize::from(axis)].iter_mut().zip(&batch.layers).for_each(|(sum, layer)| *sum += layer[block]);
            }
        }
        sums
    }
}
