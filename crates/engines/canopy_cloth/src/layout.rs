//! Ready-made rectangles of cloth.

use std::f32::consts::TAU;

#[cfg(feature = "reflect")]
use bevy_reflect::{Reflect, std_traits::ReflectDefault};
use glam::{Vec2, Vec3};

use crate::{Fabric, Pattern, PatternError, Physics, Solver};

/// How a rectangle of cloth is hung.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "reflect", derive(Reflect), reflect(Default))]
pub enum LayoutKind {
    /// Pinned along one upright edge, whose top is the origin. It flies along +x.
    Flag,
    /// Level and centred on the origin, with its four corners pinned.
    #[default]
    Canopy,
    /// A canopy whose middle is hoisted and pinned too, like a tent.
    RaisedCanopy,
    /// Gathered into pleats and laid along z through the origin, with no pins. It needs an upright
    /// ring there, whose hole has a radius of a sixth of the cloth's width or more.
    ThroughRing,
}

/// A rectangle of cloth with its pins.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Layout {
    /// How it is hung.
    pub kind: LayoutKind,
    /// Particles across its width, from 2. Rows follow from the size, up to four times as many.
    pub columns: u32,
    /// Its width along x, and its other side, in metres.
    pub size: Vec2,
    /// How far a canopy's corners are drawn in, as a share of its size.
    pub slack: f32,
}

/// The mesh of a [`Layout`], row by row.
#[derive(Clone, Debug, Default)]
pub struct Cut {
    /// Each vertex when the cloth lies flat.
    pub rest: Vec<Vec3>,
    /// Each vertex as the cloth is first hung.
    pub hung: Vec<Vec3>,
    /// Texture coordinates, from 0 to 1.
    pub uvs: Vec<Vec2>,
    /// Three vertices each. A canopy faces up, and a flag along +z.
    pub triangles: Vec<[u32; 3]>,
    /// The pinned vertices.
    pub pins: Vec<u32>,
}

impl Cut {
    /// A flat grid in the xz plane, from the origin, with no pins. Diagonals alternate, so that the
    /// cloth folds as readily one way as the other.
    pub fn grid(columns: u32, rows: u32, size: Vec2) -> Self {
        let last = Vec2::new((columns - 1) as f32, (rows - 1) as f32);
        let uvs: Vec<Vec2> = (0..columns * rows)
            .map(|index| Vec2::new((index % columns) as f32, (index / columns) as f32) / last)
            .collect();
        let rest: Vec<Vec3> = uvs.iter().map(|uv| Vec3::new(uv.x * size.x, 0.0, uv.y * size.y)).collect();
        let quad = |(column, row): (u32, u32)| {
            let [a, b, c, d] = [0, 1, columns, columns + 1].map(|step| row * columns + column + step);
            if (column + row) % 2 == 0 { [[a, c, d], [a, d, b]] } else { [[a, c, b], [b, c, d]] }
        };
        let quads = (0..rows - 1).flat_map(|row| (0..columns - 1).map(move |column| (column, row)));
        Self { hung: rest.clone(), rest, uvs, triangles: quads.flat_map(quad).collect(), pins: Vec::new() }
    }

    /// A solver for this mesh where it stands, and its guide.
    pub fn solver(&self, fabric: Fabric, physics: Physics) -> Result<(Solver, Vec<Vec3>), PatternError> {
        let pattern = Pattern::new(&self.rest, &self.uvs, &self.triangles)?;
        let guide = pattern.select(&self.hung);
        let mut leashes = vec![f32::INFINITY; guide.len()];
        for particle in self.pins.iter().filter_map(|&vertex| *pattern.particles.get(vertex as usize)?) {
            leashes[particle as usize] = 0.0;
        }
        let mut solver = Solver::new(pattern, &guide, fabric, physics);
        solver.set_leashes(&leashes, &guide);
        solver.reset(&guide);
        Ok((solver, guide))
    }
}

impl Layout {
    /// The usual size and slack of a kind, at 45 columns.
    pub const fn new(kind: LayoutKind) -> Self {
        let size = match kind {
            LayoutKind::Flag => Vec2::new(1.8, 1.2),
            LayoutKind::Canopy | LayoutKind::RaisedCanopy => Vec2::splat(2.0),
            LayoutKind::ThroughRing => Vec2::new(1.4, 2.0),
        };
        Self { kind, columns: 45, size, slack: 0.04 }
    }

    /// Makes the mesh.
    pub fn cut(&self) -> Cut {
        let columns = self.columns.max(2);
        let rows = ((columns - 1) as f32 * (self.size.y / self.size.x).min(4.0)).round().max(1.0) as u32 + 1;
        let mut cut = Cut::grid(columns, rows, self.size);
        cut.hung = cut.uvs.iter().map(|&uv| self.hang(uv)).collect();
        let corners = [0, columns - 1, columns * (rows - 1), columns * rows - 1];
        cut.pins = match self.kind {
            LayoutKind::Flag => (0..rows).map(|row| row * columns).collect(),
            LayoutKind::Canopy => corners.into(),
            LayoutKind::RaisedCanopy => corners.into_iter().chain([rows / 2 * columns + columns / 2]).collect(),
            LayoutKind::ThroughRing => Vec::new(),
        };
        if self.kind == LayoutKind::ThroughRing {
            self.pleat(&mut cut.hung, columns as usize);
        }
        cut
    }

    /// Every pose keeps the threads at their length, so that the cloth starts without a jolt.
    fn hang(&self, uv: Vec2) -> Vec3 {
        match self.kind {
            LayoutKind::Flag => Vec3::new(uv.x * self.size.x, -uv.y * self.size.y, 0.0),
            LayoutKind::Canopy | LayoutKind::RaisedCanopy => {
                // Each thread is an arc whose chord is shorter by the slack: a series inverts sin θ / θ.
                let angle = (6.0 * self.slack * (1.0 + 0.3 * self.slack)).sqrt().max(1e-3);
                let (radius, turn) = (self.size / (2.0 * angle), (uv * 2.0 - 1.0) * angle);
                let sag = radius.x * (turn.x.cos() - angle.cos()) + radius.y * (turn.y.cos() - angle.cos());
                let height = if self.kind == LayoutKind::Canopy { -sag } else { sag };
                Vec3::new(radius.x * turn.x.sin(), height, radius.y * turn.y.sin())
            }
            LayoutKind::ThroughRing => Vec3::Z * (uv.y - 0.5) * self.size.y,
        }
    }

    /// Walks each row along a meander, and centres it on the z axis.
    fn pleat(&self, points: &mut [Vec3], columns: usize) {
        let pleats = (columns as f32 / 11.0).round().clamp(2.0, 4.0);
        let step = self.size.x / (columns - 1) as f32;
        let mut section = vec![Vec3::ZERO];
        for column in 1..columns {
            let phase = TAU * pleats * (column as f32 - 0.5) / (columns - 1) as f32;
            let heading = 1.42 * (3.0 * phase.sin()).clamp(-1.0, 1.0);
            section.push(section[column - 1] + Vec3::new(heading.cos(), heading.sin(), 0.0) * step);
        }
        let bounds = canopy_math::bounds::Bounds::of(section.iter().copied());
        for (point, &offset) in points.iter_mut().zip(section.iter().cycle()) {
            *point += offset - bounds.centre();
        }
    }
}
