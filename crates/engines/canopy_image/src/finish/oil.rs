//! The look of an oil painting.
//!
//! Strokes are laid in layers from broad to fine, the finer only where there is detail (Hertzmann,
//! "Painterly Rendering with Curved Brush Strokes of Multiple Sizes", 1998). They run along the
//! smoothed structure tensor, stop at edges (Litwinowicz, "Processing Images and Video for an
//! Impressionist Effect", 1997), and leave a height field that is then lit (Hertzmann, "Fast Paint
//! Texture", 2002). Each stroke keeps its place, its order and its bristles, and all else about it
//! is continuous in the picture, so the painting does not flicker.

mod stroke;

#[cfg(feature = "reflect")]
use bevy_reflect::std_traits::ReflectDefault;
use canopy_math::{dispatch, wide::*};
use glam::Vec3;
use rayon::prelude::*;
use stroke::Layer;

use crate::{
    canvas::{Canvas, Pyramid},
    span::{Span, paint},
};

/// Brush strokes that follow the picture's structure, in thick paint.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect), reflect(Default))]
pub struct Oil {
    /// Turns the look on.
    pub enabled: bool,
    /// The width of the broad brush, in percent of the picture's size: the square root of its area.
    #[cfg_attr(feature = "reflect", reflect(@0.5..=8.0))]
    pub brush: f32,
    /// How much of the picture the fine brush goes over, from 0 (none) to 1.
    #[cfg_attr(feature = "reflect", reflect(@0.0..=1.0))]
    pub detail: f32,
    /// How far each stroke's colour strays from the picture's, from 0 to 1.
    #[cfg_attr(feature = "reflect", reflect(@0.0..=1.0))]
    pub variation: f32,
    /// How thick the paint stands: 0 is flat.
    #[cfg_attr(feature = "reflect", reflect(@0.0..=2.0))]
    pub relief: f32,
}

impl Default for Oil {
    fn default() -> Self {
        Self { enabled: false, brush: 2.2, detail: 0.5, variation: 0.4, relief: 0.7 }
    }
}

#[derive(Default)]
pub(super) struct Buffers {
    colours: Pyramid<3>,
    tensor: Canvas<3>,
    tensors: Pyramid<3>,
    layers: [Layer; 2],
    /// sRGB, and the paint's height.
    painting: Canvas<4>,
}

/// A reduced copy of an image, addressed by the pixels of the original.
#[derive(Clone, Copy)]
struct Reduced<'a> {
    canvas: &'a Canvas<3>,
    halvings: usize,
}

impl Reduced<'_> {
    #[inline(always)]
    fn sample<S: Simd>(self, x: Fw<S>, y: Fw<S>) -> Vw<S> {
        let scale = 1.0 / (1 << self.halvings) as f32;
        let [a, b, c] = self.canvas.sample((x + 0.5).mul_add(scale, -0.5), (y + 0.5).mul_add(scale, -0.5));
        Vw::new(a, b, c)
    }
}

impl Oil {
    pub(super) fn paint(&self, picture: &Canvas<3>, buffers: &mut Buffers, output: &mut Canvas<3>) {
        let Buffers { colours, tensor, tensors, layers, painting } = buffers;
        let size = picture.size();
        // Narrower strokes than this would be thinner than a pixel in the fine layer.
        let width = (self.brush.min(8.0) / 100.0 * size.as_vec2().element_product().sqrt()).max(4.0);
        let halvings = (width / 4.0).log2().round().max(1.0) as usize;
        let reduced = colours.build(picture, halvings);
        let soft = Reduced { canvas: &reduced[halvings - 1], halvings };
        let sharp =
            Reduced { canvas: if halvings > 1 { &reduced[halvings - 2] } else { picture }, halvings: halvings - 1 };

        paint!(tensor.rows(soft.canvas.size()), soft.canvas.size(), |span| structure(span, soft.canvas));
        let smoothed = tensors.build(tensor, 2);
        let flow = |level: usize| Reduced { canvas: &smoothed[level], halvings: halvings + level + 1 };
        layers[0].plan(self, size, width, soft, flow(1), None);
        layers[1].plan(self, size, width * 0.42, sharp, flow(0), Some(self.detail));

        let layers = &*layers;
        painting.rows(size).enumerate().with_min_len(4).for_each(|(y, mut row)| {
            dispatch!(simd => {
                let start = Span { simd, x: 0, y: y as i32, size };
                for span in start.along() {
                    let [r, g, b] = picture.at(span).vector(0).to_array();
                    crate::span::put(span, &mut row, [r, g, b, start.splat(0.0)]);
                }
                for layer in layers {
                    layer.draw(start, picture, &mut row);
                }
                row.fill_margins();
            });
        });
        let steepness = self.relief * width / 16.0;
        paint!(output.rows(size), size, |span| light(span, painting, steepness));
    }
}

/// The structure tensor of the colour gradient, from Scharr's derivatives.
#[inline(always)]
fn structure<S: Simd>(span: Span<S>, picture: &Canvas<3>) -> [Fw<S>; 3] {
    let (mut across, mut down) = (Vw::zero(span.simd), Vw::zero(span.simd));
    for (side, weight) in [(-1, 3.0 / 32.0), (0, 10.0 / 32.0), (1, 3.0 / 32.0)] {
        across += (picture.at(span.moved(1, side)).vector(0) - picture.at(span.moved(-1, side)).vector(0)) * weight;
        down += (picture.at(span.moved(side, 1)).vector(0) - picture.at(span.moved(side, -1)).vector(0)) * weight;
    }
    [across.dot(across), down.dot(down), across.dot(down)]
}

/// Lights the paint's relief from the upper left. Flat paint keeps its colour.
#[inline(always)]
fn light<S: Simd>(span: Span<S>, painting: &Canvas<4>, steepness: f32) -> [Fw<S>; 3] {
    const LAMP: Vec3 = Vec3::new(-0.45, -0.55, 0.7);
    let across = painting.at(span.moved(-1, 0)).get(3) - painting.at(span.moved(1, 0)).get(3);
    let down = painting.at(span.moved(0, -1)).get(3) - painting.at(span.moved(0, 1)).get(3);
    let facing =
        Vw::new(across * steepness, down * steepness, span.splat(1.0)).normalize().dot(Vw::splat(span.simd, LAMP));
    let gain = facing - LAMP.z;
    let sheen = saturate(gain * 3.5);
    painting.at(span).vector(0).mul_add(gain.mul_add(0.4, 1.0), Vw::uniform(sheen * sheen * 0.07)).to_array()
}
