//! Laying surfaces out in one image, at one density.
//!
//! Each instance gets a rectangle. Instances of one mesh at one scale share their coordinates
//! within it, so they stay one mesh. Every corner and size is even, so that no block of 2×2 texels
//! belongs to two charts.

mod chart;
mod pack;
pub mod raster;

use std::{collections::HashMap, ops::Range, sync::Arc};

use canopy_trace::{Instance, Mesh};
use glam::{Mat3A, UVec2, Vec2, Vec3};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use self::{chart::Chart, pack::pack};
use crate::Notice;

/// The longest side of an atlas, in texels.
pub const MAX_SIDE: u32 = 4096;
/// Texels around each chart. A bicubic filter reaches that far.
const GUTTER: u32 = 2;
/// The texels that surfaces get in all, when no density is asked for.
const AUTOMATIC_TEXELS: f32 = 500_000.0;
/// A surface with this many times the area of all the others would leave them no texels.
const DWARFS: f32 = 1000.0;

/// Why a scene cannot be baked.
#[derive(thiserror::Error, Clone, Debug, PartialEq)]
pub enum Refusal {
    /// The atlas would be too large.
    #[error("density: {density} texels a metre need an atlas wider than {MAX_SIDE}; about {fits:.2} would fit")]
    TooDense {
        /// What was asked for.
        density: f32,
        /// What would fit.
        fits: f32,
    },
    /// The gutters alone fill the atlas.
    #[error("its meshes have too many separate pieces for an atlas of {MAX_SIDE} by {MAX_SIDE}")]
    TooManyCharts,
    /// No surface takes a lightmap.
    #[error("there is no still, lit mesh to bake")]
    Empty,
}

/// A mesh with lightmap coordinates, for which some vertices were split.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Unwrap {
    /// The original of each vertex.
    pub sources: Vec<u32>,
    /// Each vertex's place in its instance's rectangle, from 0 to 1.
    pub uvs: Vec<Vec2>,
    /// The original's triangles, in their order, on these vertices.
    pub triangles: Vec<[u32; 3]>,
}

/// Where an instance's light lies in the atlas.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Place {
    /// The number of its [`Unwrap`]. `None` keeps the mesh's own second coordinates.
    pub unwrap: Option<u32>,
    /// Its rectangle's first column and row.
    pub corner: [u32; 2],
    /// Its rectangle's width and height, in texels.
    pub size: [u32; 2],
}

/// A mesh under an instance's linear map.
pub struct Shape<'a> {
    pub mesh: &'a Mesh,
    pub points: Vec<Vec3>,
    /// Unit or zero.
    pub normals: Vec<Vec3>,
}

impl<'a> Shape<'a> {
    pub fn new(instance: &'a Instance) -> Self {
        let matrix = instance.transform.matrix3;
        let [x, y, z] = [matrix.x_axis, matrix.y_axis, matrix.z_axis];
        let cofactors = Mat3A::from_cols(y.cross(z), z.cross(x), x.cross(y)) * 1f32.copysign(matrix.determinant());
        let vertex = |(point, normal): (Vec3, Vec3)| (matrix * point, (cofactors * normal).normalize_or_zero());
        let (points, normals) = instance.mesh.vertices().map(vertex).unzip();
        Self { mesh: &instance.mesh, points, normals }
    }

    pub fn numbers(&self) -> Range<u32> {
        0..self.mesh.triangles().len() as u32
    }

    pub fn corners(&self, triangle: u32) -> [Vec3; 3] {
        self.mesh.triangles()[triangle as usize].map(|vertex| self.points[vertex as usize])
    }

    pub fn point(&self, triangle: u32, weights: Vec3) -> Vec3 {
        let [a, b, c] = self.corners(triangle);
        a * weights.x + b * weights.y + c * weights.z
    }

    /// A triangle's normal times its area, or zero for a broken one.
    pub fn face(&self, triangle: u32) -> Vec3 {
        let [a, b, c] = self.corners(triangle);
        Some((b - a).cross(c - a) / 2.0).filter(|face| face.length().is_finite()).unwrap_or_default()
    }

    /// The metres that its own second coordinates span, if they can serve a lightmap.
    fn own_extent(&self) -> Option<Vec2> {
        let uvs = self.mesh.second_uvs();
        let (mut stretch, mut covered, mut area) = (Vec2::ZERO, 0.0, 0.0);
        for (number, triangle) in self.numbers().zip(self.mesh.triangles()) {
            let flat = triangle
                .map(|vertex| uvs.get(vertex as usize).filter(|uv| (*uv - 0.5).abs().cmple(Vec2::splat(0.501)).all()));
            let ([&p, &q, &r], [a, b, c]) = ([flat[0]?, flat[1]?, flat[2]?], self.corners(number));
            let along = |axis: usize| ((b - a) * (r - p)[axis] - (c - a) * (q - p)[axis]).length();
            stretch += Some(Vec2::new(along(1), along(0))).filter(|part| part.is_finite()).unwrap_or_default();
            (covered, area) = (covered + (q - p).perp_dot(r - p).abs() / 2.0, area + self.face(number).length());
        }
        let extent = stretch * (area / (covered * stretch.element_product())).sqrt();
        let apart = || !chart::overlaps(self, &self.numbers().collect::<Vec<u32>>(), |vertex| uvs[vertex as usize]);
        (covered > 0.02 && extent.is_finite() && apart()).then_some(extent)
    }
}

/// The instances of one mesh at one scale.
struct Group<'a> {
    members: Vec<usize>,
    shape: Shape<'a>,
    /// That of one member.
    area: f32,
    own_extent: Option<Vec2>,
    charts: Vec<Chart>,
}

/// Whole texels for some metres, with gutters.
fn cell(metres: Vec2, density: f32) -> UVec2 {
    (metres * density / 2.0).round().clamp(Vec2::ONE, Vec2::splat(MAX_SIDE as f32)).as_uvec2() * 2 + 2 * GUTTER
}

impl Group<'_> {
    /// The corners of its charts, and the size of its rectangle with the gutter around it.
    fn arrange(&self, density: f32) -> (Vec<UVec2>, UVec2) {
        match self.own_extent {
            Some(extent) => (Vec::new(), cell(extent, density)),
            None => pack(&self.charts.iter().map(|chart| cell(chart.size, density)).collect::<Vec<UVec2>>()),
        }
    }

    fn unwrap(&self, density: f32, (corners, whole): &(Vec<UVec2>, UVec2)) -> Unwrap {
        let originals = self.shape.mesh.triangles();
        let mut unwrap = Unwrap { triangles: vec![[0; 3]; originals.len()], ..Unwrap::default() };
        let mut copies = vec![0; self.shape.points.len()];
        for (chart, corner) in self.charts.iter().zip(corners) {
            let (first, size) = (unwrap.sources.len(), (cell(chart.size, density) - 2 * GUTTER).as_vec2());
            for &triangle in &chart.triangles {
                unwrap.triangles[triangle as usize] = originals[triangle as usize].map(|source| {
                    let copy = &mut copies[source as usize];
                    if *copy < first || unwrap.sources.get(*copy) != Some(&source) {
                        *copy = unwrap.sources.len();
                        let texel = corner.as_vec2() + chart.place(self.shape.points[source as usize]) * size;
                        unwrap.uvs.push(texel / (whole - 2 * GUTTER).as_vec2());
                        unwrap.sources.push(source);
                    }
                    *copy as u32
                });
            }
        }
        unwrap
    }
}

/// Where every surface lies.
pub struct Atlas {
    /// A multiple of 32 across, with two empty rows at the top and at the bottom.
    pub size: UVec2,
    /// In texels a metre.
    pub density: f32,
    pub unwraps: Vec<Unwrap>,
    /// For each instance.
    pub places: Vec<Option<Place>>,
}

impl Atlas {
    /// Lays out the `receivers` among some instances.
    pub fn new(
        instances: &[Instance],
        receivers: &[usize],
        asked: Option<f32>,
        notices: &mut Vec<(usize, Notice)>,
    ) -> Result<Self, Refusal> {
        let groups = group(instances, receivers, notices);
        let area: f32 = groups.iter().map(|group| group.area * group.members.len() as f32).sum();
        if groups.is_empty() {
            return Err(Refusal::Empty);
        }
        let mut density = asked.unwrap_or((AUTOMATIC_TEXELS / area).sqrt());
        for _ in 0..8 {
            let arranged: Vec<_> = groups.par_iter().map(|group| group.arrange(density)).collect();
            let owners = || groups.iter().zip(&arranged);
            let (corners, whole) = pack(
                &owners().flat_map(|(group, (_, size))| group.members.iter().map(|_| *size)).collect::<Vec<UVec2>>(),
            );
            if whole.max_element() > MAX_SIDE - 2 * GUTTER {
                let fits = (0.9 * density * MAX_SIDE as f32 / whole.max_element() as f32)
                    .min(0.75 * MAX_SIDE as f32 / area.sqrt());
                density = asked.map_or(Ok(fits), |density| Err(Refusal::TooDense { density, fits }))?;
                continue;
            }
            let size = UVec2::new(whole.x.next_multiple_of(32), whole.y + 2 * GUTTER);
            let mut atlas = Self { size, density, unwraps: Vec::new(), places: vec![None; instances.len()] };
            let mut corners = corners.into_iter();
            for (group, arranged) in owners() {
                let unwrap = group.own_extent.is_none().then_some(atlas.unwraps.len() as u32);
                atlas.unwraps.extend(unwrap.map(|_| group.unwrap(density, arranged)));
                for (&member, corner) in group.members.iter().zip(&mut corners) {
                    let (corner, size) = (corner + GUTTER + UVec2::Y * GUTTER, arranged.1 - 2 * GUTTER);
                    atlas.places[member] = Some(Place { unwrap, corner: corner.into(), size: size.into() });
                }
            }
            return Ok(atlas);
        }
        Err(Refusal::TooManyCharts)
    }

    /// An instance's triangles in the atlas: each one's vertices, and their places in texels.
    pub fn flat<'a>(&'a self, mesh: &'a Mesh, place: Place) -> impl Fn(u32) -> ([u32; 3], [Vec2; 3]) + 'a {
        let (uvs, triangles) = match place.unwrap.map(|number| &self.unwraps[number as usize]) {
            Some(unwrap) => (&unwrap.uvs[..], &unwrap.triangles[..]),
            None => (mesh.second_uvs(), mesh.triangles()),
        };
        let [corner, size] = [place.corner, place.size].map(|texels| UVec2::from(texels).as_vec2());
        move |triangle| {
            let vertices = triangles[triangle as usize];
            (vertices, vertices.map(|vertex| corner + uvs[vertex as usize] * size))
        }
    }
}

fn group<'a>(instances: &'a [Instance], receivers: &[usize], notices: &mut Vec<(usize, Notice)>) -> Vec<Group<'a>> {
    let (mut numbers, mut members) = (HashMap::new(), Vec::<Vec<usize>>::new());
    for &receiver in receivers {
        let Instance { mesh, transform, material, .. } = &instances[receiver];
        let scale = [0, 1, 2].map(|axis| (transform.matrix3.col(axis).length().log2() * 32.0).round() as i32);
        let number = *numbers.entry((Arc::as_ptr(mesh), scale, material.needs_second_uvs())).or_insert(members.len());
        members.resize_with(members.len().max(number + 1), Vec::new);
        members[number].push(receiver);
    }
    let measure = |members: Vec<usize>| {
        let shape = Shape::new(&instances[members[0]]);
        let (area, own_extent) = (shape.numbers().map(|one| shape.face(one).length()).sum(), shape.own_extent());
        let charts = if own_extent.is_none() { chart::cut(&shape) } else { Vec::new() };
        Group { members, shape, area, own_extent, charts }
    };
    let usable = |group: &Group| group.area.is_finite() && (group.own_extent.is_some() || !group.charts.is_empty());
    let mut groups: Vec<Group> = members.into_par_iter().map(measure).filter(usable).collect();
    let area: f64 = groups.iter().map(|group| f64::from(group.area) * group.members.len() as f64).sum();
    let several = groups.len() > 1;
    groups.retain(|group| {
        let spoilt = group.own_extent.is_none() && !group.shape.mesh.second_uvs().is_empty();
        let notice = if several && f64::from(group.area) > f64::from(DWARFS) * (area - f64::from(group.area)) {
            Some(Notice::Vast)
        } else if spoilt && instances[group.members[0]].material.needs_second_uvs() {
            Some(Notice::SecondUvsTaken)
        } else {
            spoilt.then_some(Notice::SecondUvsReplaced)
        };
        notices.extend(group.members.iter().filter_map(|&member| Some((member, notice?))));
        matches!(notice, None | Some(Notice::SecondUvsReplaced))
    });
    groups
}
