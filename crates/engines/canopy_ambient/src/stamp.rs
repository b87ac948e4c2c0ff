//! The pictures on particles.

use glam::Vec2;

/// The picture on each particle.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect))]
pub enum Stamp {
    /// A bright core in a soft halo.
    #[default]
    Glint,
    /// A drop: thin at its tail, and full at its head.
    Drop,
    /// A soft, lumpy flake.
    Flake,
    /// A ragged wisp.
    Puff,
    /// A thin rim with a highlight.
    Bubble,
    /// A leaf, with its stalk and veins.
    Leaf,
}

/// 0 at `from`, 1 at `to`, and smooth between.
fn ramp(from: f32, to: f32, x: f32) -> f32 {
    let t = ((x - from) / (to - from)).clamp(0.0, 1.0);
    t * t * (3.0 - 2.0 * t)
}

impl Stamp {
    /// Texels along each side of the largest image.
    pub const SIZE: u32 = 64;
    /// The number of images, each half the size of the last.
    pub const LEVELS: u32 = Self::SIZE.ilog2() + 1;

    /// Every level's texels, from the largest, as linear RGBA in rows from the top.
    pub fn texels(self) -> Vec<u8> {
        const FINE: u32 = 2 * Stamp::SIZE;
        let point = |index: u32| (Vec2::new((index % FINE) as f32, (index / FINE) as f32) + 0.5) / FINE as f32;
        let mut level: Vec<Vec2> =
            (0..FINE * FINE).map(|index| self.at((point(index) * 2.0 - 1.0) * Vec2::new(1.0, -1.0))).collect();
        let mut texels = Vec::new();
        for size in (0..Self::LEVELS).map(|level| (Self::SIZE >> level) as usize) {
            let corner = |index: usize| 4 * size * (index / size) + 2 * (index % size);
            let mean = |first: usize| [0, 1, 2 * size, 2 * size + 1].iter().map(|next| level[first + next] / 4.0).sum();
            level = (0..size * size).map(corner).map(mean).collect();
            let bytes = |texel: &Vec2| [texel.x, texel.x, texel.x, texel.y].map(|value| (value * 255.0).round() as u8);
            texels.extend(level.iter().flat_map(bytes));
        }
        texels
    }

    /// Brightness and opacity at a point from −1 to 1, with y up and along the particle's motion.
    fn at(self, point: Vec2) -> Vec2 {
        let (radius, angle) = (point.length(), point.to_angle());
        let white = |opacity: f32| Vec2::new(1.0, opacity.min(1.0));
        match self {
            Self::Glint => white(0.8 * ramp(0.55, 0.1, radius) + 0.35 * ramp(1.0, 0.0, radius)),
            Self::Drop => white(ramp(1.0, 0.1, point.x.abs()) * ramp(-1.0, 0.5, point.y) * ramp(1.0, 0.7, point.y)),
            Self::Flake => {
                let edge = 0.36 + 0.035 * (3.0 * angle + 1.0).sin() + 0.025 * (5.0 * angle).cos();
                white(0.9 * ramp(edge, edge * 0.45, radius) + 0.14 * ramp(0.8, 0.0, radius))
            }
            Self::Puff => {
                let lumps = (4.3 * point.x + 1.7 * (3.1 * point.y).sin()).sin() * (3.7 * point.y - 2.1 * point.x).cos();
                white(ramp(1.0, 0.0, radius) * (0.75 + 0.25 * lumps))
            }
            Self::Bubble => {
                let film = 0.06 + 0.8 * (radius / 0.9).min(1.0).powi(7);
                let glint = |at: Vec2, size: f32| ramp(size, size * 0.3, point.distance(at));
                let glints = glint(Vec2::new(-0.36, 0.44), 0.22) + 0.4 * glint(Vec2::new(0.42, -0.46), 0.16);
                white((film + glints) * ramp(0.97, 0.88, radius))
            }
            Self::Leaf => leaf(point),
        }
    }
}

fn leaf(point: Vec2) -> Vec2 {
    // From 0 at the foot of the blade to 1 at its tip, and across from a midrib that curves a little.
    let along = ((point.y + 0.66) / 1.62).clamp(0.0, 1.0);
    let across = (point.x - 0.1 * point.y * point.y + 0.05).abs();
    let teeth = 1.0 - 0.09 * (along * 9.0).fract();
    let width = 0.92 * (std::f32::consts::PI * along.powf(0.68)).sin().max(0.0) * (1.0 - 0.25 * along) * teeth;
    let blade = ramp(0.0, 0.04, width - across);
    let midrib = ramp(0.07, 0.02, across);
    let stalk = midrib * ramp(-0.98, -0.92, point.y) * ramp(0.0, -0.2, point.y);
    let veins = ramp(0.12, 0.0, (((along - 0.32 * across) * 6.0).rem_euclid(1.0) - 0.5).abs());
    Vec2::new((1.0 - 0.3 * across) * (1.0 - 0.55 * midrib.max(0.5 * veins)), blade.max(stalk))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_stamp_is_clear_at_its_border_and_keeps_its_cover_when_small() {
        for stamp in [Stamp::Glint, Stamp::Drop, Stamp::Flake, Stamp::Puff, Stamp::Bubble, Stamp::Leaf] {
            let opacity: Vec<u8> = stamp.texels().into_iter().skip(3).step_by(4).collect();
            assert_eq!(opacity.len(), (4usize.pow(Stamp::LEVELS) - 1) / 3);
            assert!(
                (0..64).all(|i| [i, 63 * 64 + i, 64 * i, 64 * i + 63].iter().all(|&at| opacity[at] < 8)),
                "{stamp:?}"
            );
            let mean = opacity[..4096].iter().map(|&value| f32::from(value)).sum::<f32>() / 4096.0;
            assert!(mean > 10.0 && (mean - f32::from(opacity[opacity.len() - 1])).abs() < 1.0, "{stamp:?}");
        }
    }
}
