//! Images on surfaces.

use std::sync::OnceLock;

use canopy_math::wide::*;
use glam::{UVec2, Vec4};

/// A texture's values, in rows from the top.
#[derive(Clone, Debug)]
pub enum Texels {
    /// Bytes of sRGB colour and linear alpha.
    Srgb(Vec<[u8; 4]>),
    /// Bytes that stand for 0 to 1.
    Linear(Vec<[u8; 4]>),
    /// Linear values of any size.
    Float(Vec<Vec4>),
}

/// What lies beyond a texture's edge.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Wrap {
    /// The edge goes on.
    #[default]
    Clamp,
    /// The texture starts again.
    Repeat,
    /// The texture runs backwards.
    Mirror,
}

/// An image with its sampler.
#[derive(Clone, Debug)]
pub struct Texture {
    size: UVec2,
    texels: Texels,
    wrap: [Wrap; 2],
    smooth: bool,
    /// The same at half the size, once a live frame has asked for it.
    half: OnceLock<Box<Texture>>,
}

/// The curved part of the sRGB transfer function, within 0.1%.
const SRGB: [f32; 7] = [0.000_877, 0.034_347, 0.499_521, 0.766_537, -0.531_337, 0.314_775, -0.084_719];

impl Wrap {
    /// Brings coordinates between 0 and 1.
    #[inline(always)]
    fn fold<S: Simd>(self, along: Fw<S>) -> Fw<S> {
        let along = masked(along.abs().simd_lt(1e9), along);
        match self {
            Self::Clamp => saturate(along),
            Self::Repeat => along - along.floor(),
            Self::Mirror => ((along * 0.5).round_ties_even() * 2.0 - along).abs(),
        }
    }

    /// The texel at a whole number that is at most one beyond either edge.
    #[inline(always)]
    fn texel<S: Simd>(self, at: Fw<S>, size: f32) -> Uw<S> {
        to_index(match self {
            Self::Repeat => at.simd_lt(0.0).select(at + size, at.simd_ge(size).select(at - size, at)),
            Self::Clamp | Self::Mirror => at.max(0.0).min(size - 1.0),
        })
    }
}

impl Texels {
    /// The linear values at each index.
    #[inline(always)]
    fn get<S: Simd>(&self, index: Uw<S>) -> [Fw<S>; 4] {
        match self {
            Self::Float(texels) => columns4(index.simd, pick(bytemuck::cast_slice(texels), index)),
            Self::Srgb(bytes) | Self::Linear(bytes) => self.decode(gather_words(bytes, index)),
        }
    }

    /// The blend of the texels at two `rows` and two `columns`, which are mostly neighbours.
    #[inline(always)]
    fn blend<S: Simd>(&self, [top, bottom]: [Uw<S>; 2], [left, right]: [Uw<S>; 2], [x, y]: [Fw<S>; 2]) -> [Fw<S>; 4] {
        let [a, b, c, d] = match self {
            Self::Float(_) => {
                [self.get(top + left), self.get(top + right), self.get(bottom + left), self.get(bottom + right)]
            }
            Self::Srgb(bytes) | Self::Linear(bytes) => {
                // Both rows are read before either is decoded, so that their cache misses overlap.
                let ([a, b], [c, d]) =
                    (gather_both(bytes, top + left, top + right), gather_both(bytes, bottom + left, bottom + right));
                [self.decode(a), self.decode(b), self.decode(c), self.decode(d)]
            }
        };
        let mut blend = a;
        for channel in 0..4 {
            blend[channel] = lerp(lerp(a[channel], b[channel], x), lerp(c[channel], d[channel], x), y);
        }
        blend
    }

    #[inline(always)]
    fn decode<S: Simd>(&self, packed: Uw<S>) -> [Fw<S>; 4] {
        let mut channels = [splat(packed.simd, 0.0); 4];
        for (shift, channel) in (0..).step_by(8).zip(&mut channels) {
            *channel = ((packed >> shift) & 255).cast_signed().to_float::<Fw<S>>() * (1.0 / 255.0);
        }
        if matches!(self, Self::Srgb(_)) {
            for channel in &mut channels[..3] {
                *channel =
                    channel.simd_le(0.04045).select(*channel * (1.0 / 12.92), polynomial(*channel, SRGB).min(1.0));
            }
        }
        channels
    }
}

fn mean(four: [Vec4; 4]) -> Vec4 {
    four.iter().sum::<Vec4>() / 4.0
}

/// The means of blocks of 2×2 texels.
fn halve<T: Copy>(size: UVec2, texels: &[T], mean: impl Fn([T; 4]) -> T) -> Vec<T> {
    let texel = |at: UVec2| {
        texels[(at.y.min(size.y - 1) as usize * size.x as usize + at.x.min(size.x - 1) as usize).min(texels.len() - 1)]
    };
    let corners = (0..size.y).step_by(2).flat_map(|y| (0..size.x).step_by(2).map(move |x| UVec2::new(x, y)));
    corners.map(|corner| mean([UVec2::ZERO, UVec2::X, UVec2::Y, UVec2::ONE].map(|step| texel(corner + step)))).collect()
}

impl Texture {
    /// `size` counts its texels, of which there is at least one, and `wrap` is the rule along each
    /// axis. A `smooth` one blends between texels, after decoding them, and any other shows squares.
    pub fn new(size: UVec2, texels: Texels, wrap: [Wrap; 2], smooth: bool) -> Self {
        Self { size: size.max(UVec2::ONE), texels, wrap, smooth, half: OnceLock::new() }
    }

    /// The mip whose texels are nearest to this `width` in texture coordinates, and no wider.
    pub(crate) fn mip(&self, width: f32) -> &Self {
        if self.size.min_element() as f32 * width < 2.0 || width.is_nan() || self.size.min_element() < 2 {
            return self;
        }
        let half = self.half.get_or_init(|| {
            let wide = |four: [[u8; 4]; 4]| four.map(|texel| Vec4::from(texel.map(f32::from)));
            let bytes = |mean: Vec4| mean.to_array().map(|part| (part + 0.5) as u8);
            // Squares are near enough to linear light for a mean.
            let encoded = |four: [Vec4; 4]| {
                (four.map(|one| one * one).iter().sum::<Vec4>() / 4.0).map(f32::sqrt).with_w(mean(four).w)
            };
            let texels = match &self.texels {
                Texels::Srgb(texels) => Texels::Srgb(halve(self.size, texels, |four| bytes(encoded(wide(four))))),
                Texels::Linear(texels) => Texels::Linear(halve(self.size, texels, |four| bytes(mean(wide(four))))),
                Texels::Float(texels) => Texels::Float(halve(self.size, texels, mean)),
            };
            Box::new(Self::new((self.size + 1) / 2, texels, self.wrap, self.smooth))
        });
        half.mip(width)
    }

    /// The linear values at sixteen points. With `dither`, two random numbers pick one of the four
    /// texels around each, which comes to their blend in the mean.
    #[inline(always)]
    pub(crate) fn sample<S: Simd>(&self, [u, v]: [Fw<S>; 2], dither: Option<[Fw<S>; 2]>) -> [Fw<S>; 4] {
        let ([across, down], size) = (self.wrap, self.size.as_vec2());
        let (mut x, mut y) = (across.fold(u) * size.x, down.fold(v) * size.y);
        if self.smooth {
            let [dx, dy] = dither.unwrap_or([splat(u.simd, 0.0); 2]);
            (x, y) = (x + dx - 0.5, y + dy - 0.5);
        }
        let (left, top) = (x.floor(), y.floor());
        let column = across.texel(left, size.x);
        if !self.smooth || dither.is_some() {
            return self.texels.get(down.texel(top, size.y) * self.size.x + column);
        }
        let rows = [down.texel(top, size.y) * self.size.x, down.texel(top + 1.0, size.y) * self.size.x];
        self.texels.blend(rows, [column, across.texel(left + 1.0, size.x)], [x - left, y - top])
    }
}

#[cfg(test)]
mod tests {
    use canopy_math::dispatch;

    use super::*;

    fn red(texture: &Texture, u: f32) -> f32 {
        dispatch!(simd => texture.sample([splat(simd, u); 2], None)[0][0])
    }

    #[test]
    fn each_wrap_mode_continues_the_texture_its_own_way() {
        let texels = Texels::Float((0..4).map(|x| Vec4::splat(x as f32)).collect());
        let ramp = |wrap, smooth| Texture::new(UVec2::new(4, 1), texels.clone(), [wrap; 2], smooth);
        let row = |wrap| [-3.0, -1.0, 4.0, 6.0].map(|x| red(&ramp(wrap, false), (x + 0.5) / 4.0));
        assert_eq!(row(Wrap::Clamp), [0.0, 0.0, 3.0, 3.0]);
        assert_eq!(row(Wrap::Repeat), [1.0, 3.0, 0.0, 2.0]);
        assert_eq!(row(Wrap::Mirror), [2.0, 0.0, 3.0, 1.0]);
        assert_eq!([Wrap::Repeat, Wrap::Clamp].map(|wrap| red(&ramp(wrap, true), 1.0)), [1.5, 3.0]);
        assert!(red(&ramp(Wrap::Mirror, true), f32::NAN).is_finite());
    }

    #[test]
    fn a_mip_keeps_the_mean_of_the_light() {
        let checks = Texels::Srgb((0..64).map(|texel| [255 * ((texel + texel / 8) % 2); 4]).collect());
        let texture = Texture::new(UVec2::splat(8), checks, [Wrap::Repeat; 2], false);
        assert_eq!([0.2, 0.3, 0.5, 9.0].map(|width| texture.mip(width).size.x), [8, 4, 2, 1]);
        assert!((red(texture.mip(0.3), 0.5) - 0.5).abs() < 0.05);
    }

    #[test]
    fn srgb_is_decoded_before_it_is_blended() {
        let pair = |a, b| Texture::new(UVec2::new(2, 1), Texels::Srgb(vec![[a; 4], [b; 4]]), [Wrap::Clamp; 2], true);
        assert!((red(&pair(0, 255), 0.5) - 0.5).abs() < 1e-6);
        for byte in 11..=255 {
            let exact = ((f32::from(byte) / 255.0 + 0.055) / 1.055).powf(2.4);
            assert!((red(&pair(byte, byte), 0.5) / exact - 1.0).abs() < 1e-3);
        }
    }
}
