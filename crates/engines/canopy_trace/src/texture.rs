//! Images on surfaces.

use std::sync::LazyLock;

use glam::{UVec2, Vec2, Vec4};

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
    /// Width and height, in texels.
    pub size: UVec2,
    /// As many values as that.
    pub texels: Texels,
    /// The rule along each axis.
    pub wrap: [Wrap; 2],
    /// Whether it blends between texels, after decoding them, or shows them as squares.
    pub smooth: bool,
}

static SRGB: LazyLock<[f32; 256]> = LazyLock::new(|| {
    let decode = |value: f32| if value <= 0.04045 { value / 12.92 } else { ((value + 0.055) / 1.055).powf(2.4) };
    std::array::from_fn(|byte| decode(byte as f32 / 255.0))
});

impl Wrap {
    #[inline(always)]
    fn apply(self, texel: i32, size: i32) -> usize {
        if (0..size).contains(&texel) {
            return texel as usize;
        }
        (match self {
            Self::Clamp => texel.min(size - 1).max(0),
            Self::Repeat => texel.rem_euclid(size),
            Self::Mirror => texel.rem_euclid(2 * size).min((!texel).rem_euclid(2 * size)),
        }) as usize
    }
}

impl Texels {
    /// The linear value at `index`, or white where there is none.
    #[inline(always)]
    pub fn get(&self, index: usize) -> Vec4 {
        let value = match self {
            Self::Srgb(texels) => texels.get(index).map(|&[r, g, b, a]| {
                let table = &*SRGB;
                Vec4::new(table[usize::from(r)], table[usize::from(g)], table[usize::from(b)], f32::from(a) / 255.0)
            }),
            Self::Linear(texels) => texels.get(index).map(|bytes| Vec4::from(bytes.map(f32::from)) * (1.0 / 255.0)),
            Self::Float(texels) => texels.get(index).copied(),
        };
        value.unwrap_or(Vec4::ONE)
    }
}

impl Texture {
    /// The linear value at `uv`.
    #[inline]
    pub fn sample(&self, uv: Vec2) -> Vec4 {
        let size = self.size.max(UVec2::ONE).as_ivec2();
        let at = uv * size.as_vec2() - if self.smooth { 0.5 } else { 0.0 };
        let at = at.max(Vec2::splat(-1e9)).min(Vec2::splat(1e9));
        let floor = |value: f32| value as i32 - i32::from(value < value as i32 as f32);
        let (x, y) = (floor(at.x), floor(at.y));
        let column = |x: i32| self.wrap[0].apply(x, size.x);
        let row = |y: i32| self.wrap[1].apply(y, size.y) * size.x as usize;
        if !self.smooth {
            return self.texels.get(row(y) + column(x));
        }
        let (left, right) = (column(x), column(x + 1));
        let across = |row: usize| self.texels.get(row + left).lerp(self.texels.get(row + right), at.x - x as f32);
        across(row(y)).lerp(across(row(y + 1)), at.y - y as f32)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ramp(wrap: Wrap, smooth: bool) -> Texture {
        let texels = Texels::Float((0..4).map(|x| Vec4::splat(x as f32)).collect());
        Texture { size: UVec2::new(4, 1), texels, wrap: [wrap; 2], smooth }
    }

    #[test]
    fn each_wrap_mode_continues_the_texture_its_own_way() {
        let row = |wrap| [-3.0, -1.0, 4.0, 6.0].map(|x| ramp(wrap, false).sample(Vec2::splat((x + 0.5) / 4.0)).x);
        assert_eq!(row(Wrap::Clamp), [0.0, 0.0, 3.0, 3.0]);
        assert_eq!(row(Wrap::Repeat), [1.0, 3.0, 0.0, 2.0]);
        assert_eq!(row(Wrap::Mirror), [2.0, 0.0, 3.0, 1.0]);
        assert!(ramp(Wrap::Mirror, true).sample(Vec2::new(f32::NAN, f32::INFINITY)).is_finite());
    }

    #[test]
    fn srgb_is_decoded_before_it_is_blended() {
        let texels = Texels::Srgb(vec![[0; 4], [255; 4]]);
        let texture = Texture { size: UVec2::new(2, 1), texels, wrap: [Wrap::Clamp; 2], smooth: true };
        assert!((texture.sample(Vec2::splat(0.5)).x - 0.5).abs() < 1e-6);
    }
}
