//! The meshes that a scene can describe.

use std::f32::consts::{PI, TAU};

use bevy::{
    asset::RenderAssetUsages,
    mesh::{Indices, PrimitiveTopology},
    prelude::*,
};
use canopy_math::collider::Shape;

/// Segments around anything round.
const ROUND: u32 = 48;

/// A mesh, in metres. The first six are centred and oriented like Bevy's primitives.
#[derive(Reflect, Clone, Debug, PartialEq)]
#[reflect(Default)]
pub enum Figure {
    /// A ball.
    Sphere {
        /// Its radius, in metres.
        #[reflect(@0.001..=1e4)]
        radius: f32,
    },
    /// A cuboid.
    Box {
        /// Its full length along each axis, in metres.
        #[reflect(@0.001..=1e4)]
        size: Vec3,
    },
    /// A rectangle that faces up. As a collider it is the ground, without end.
    Plane {
        /// Its full length along x and z, in metres.
        #[reflect(@0.001..=1e4)]
        size: Vec2,
    },
    /// A rod along y with flat ends.
    Cylinder {
        /// Its radius, in metres.
        #[reflect(@0.001..=1e4)]
        radius: f32,
        /// Its length, in metres.
        #[reflect(@0.001..=1e4)]
        height: f32,
    },
    /// A rod along y with round ends.
    Capsule {
        /// Its radius, in metres.
        #[reflect(@0.001..=1e4)]
        radius: f32,
        /// The distance between the centres of its ends, in metres.
        #[reflect(@0.001..=1e4)]
        length: f32,
    },
    /// A ring around y.
    Torus {
        /// From the centre to the middle of the tube, in metres.
        #[reflect(@0.001..=1e4)]
        major_radius: f32,
        /// The tube's own radius, in metres.
        #[reflect(@0.001..=1e4)]
        minor_radius: f32,
    },
    /// A cuboid with round edges.
    Cushion {
        /// Its full length along each axis, in metres.
        #[reflect(@0.001..=1e4)]
        size: Vec3,
        /// The radius of its edges, in metres. It is held to half the least length.
        #[reflect(@0.001..=1e4)]
        radius: f32,
    },
    /// A wall that stands on y = 0 and faces along z, with a round-topped opening.
    Arch {
        /// The wall's width, height and thickness, in metres.
        #[reflect(@0.001..=1e4)]
        size: Vec3,
        /// The opening's width and height, in metres.
        #[reflect(@0.001..=1e4)]
        opening: Vec2,
    },
    /// An outline turned about y, as a pot or a post is: points of radius and height, in metres,
    /// that run up the outside.
    Lathe(#[reflect(@-1e4..=1e4)] Vec<Vec2>),
}

impl Default for Figure {
    fn default() -> Self {
        Self::Sphere { radius: 0.5 }
    }
}

/// Copies of a [`Figure`], which become one mesh.
#[derive(Reflect, Clone, Copy, Debug, Default, PartialEq)]
#[reflect(Default)]
pub enum Repeat {
    /// The figure alone.
    #[default]
    Once,
    /// Copies in a line, from the object's origin.
    Row {
        /// How many.
        #[reflect(@1..=64)]
        count: u32,
        /// From one to the next, in metres.
        #[reflect(@-1e3..=1e3)]
        step: Vec3,
    },
    /// Copies on a circle about y, each turned to face the middle. The first lies along -z.
    Around {
        /// How many.
        #[reflect(@1..=64)]
        count: u32,
        /// The circle's radius, in metres.
        #[reflect(@0.0..=1e3)]
        radius: f32,
    },
}

impl Repeat {
    fn places(self) -> Vec<Transform> {
        match self {
            Self::Once => vec![Transform::IDENTITY],
            Self::Row { count, step } => (0..count).map(|i| Transform::from_translation(step * i as f32)).collect(),
            Self::Around { count, radius } => (0..count)
                .map(|i| Transform::from_rotation(Quat::from_rotation_y(TAU * i as f32 / count as f32)))
                .map(|turn| turn * Transform::from_xyz(0.0, 0.0, -radius))
                .collect(),
        }
    }
}

impl Figure {
    /// What is wrong with it, beyond each number's own limits.
    pub(crate) fn fault(&self) -> Option<&'static str> {
        match self {
            Self::Arch { size, opening } if opening.cmpge(size.xy()).any() => {
                Some("the opening must be narrower and lower than the wall")
            }
            Self::Lathe(outline) if !(2..=64).contains(&outline.len()) => Some("an outline needs 2 to 64 points"),
            Self::Lathe(outline) if outline.iter().any(|point| point.x < 0.0) => Some("a radius cannot be negative"),
            _ => None,
        }
    }

    /// The exact collider, where there is one.
    pub(crate) fn shape(&self) -> Shape {
        match *self {
            Self::Sphere { radius } => Shape::Sphere { radius },
            Self::Box { size } | Self::Cushion { size, .. } => Shape::Box { size },
            Self::Plane { .. } => Shape::Plane,
            Self::Capsule { radius, length } => Shape::Capsule { radius, length },
            Self::Torus { major_radius, minor_radius } => Shape::Torus { major_radius, minor_radius },
            Self::Cylinder { .. } | Self::Arch { .. } | Self::Lathe(_) => Shape::Mesh,
        }
    }

    /// Its mesh, with normals and UVs.
    pub fn mesh(&self, repeat: Repeat) -> Mesh {
        let one = match *self {
            Self::Sphere { radius } => Sphere::new(radius).mesh().uv(ROUND, ROUND / 2),
            Self::Box { size } => Cuboid::from_size(size).into(),
            Self::Plane { size } => Plane3d::new(Vec3::Y, size / 2.0).into(),
            Self::Cylinder { radius, height } => Cylinder::new(radius, height).mesh().resolution(2 * ROUND).build(),
            Self::Capsule { radius, length } => Capsule3d::new(radius, length).into(),
            Self::Torus { major_radius, minor_radius } => {
                Torus { minor_radius, major_radius }.mesh().major_resolution(64).minor_resolution(16).build()
            }
            Self::Cushion { size, radius } => cushion(size / 2.0, radius.min(size.min_element() / 2.0)),
            Self::Arch { size, opening } => arch(size, opening),
            Self::Lathe(ref outline) => lathe(outline),
        };
        let copies = repeat.places().into_iter().map(|place| one.clone().transformed_by(place));
        let merged = copies.reduce(|mut all, copy| {
            all.merge(&copy).expect("copies of one mesh have the same attributes");
            all
        });
        merged.unwrap_or(one)
    }
}

#[derive(Default)]
struct Strips {
    positions: Vec<Vec3>,
    normals: Vec<Vec3>,
    uvs: Vec<Vec2>,
    indices: Vec<u32>,
}

impl Strips {
    /// Adds a ladder of quads. Seen from the front, each rung runs left to right, and the next lies above.
    fn add(&mut self, rungs: impl IntoIterator<Item = [(Vec3, Vec3, Vec2); 2]>) {
        for (count, rung) in rungs.into_iter().enumerate() {
            let next = self.positions.len() as u32;
            if count > 0 {
                self.indices.extend([next - 2, next - 1, next + 1, next - 2, next + 1, next]);
            }
            self.positions.extend(rung.map(|corner| corner.0));
            self.normals.extend(rung.map(|corner| corner.1));
            self.uvs.extend(rung.map(|corner| corner.2));
        }
    }

    fn build(self) -> Mesh {
        Mesh::new(PrimitiveTopology::TriangleList, RenderAssetUsages::default())
            .with_inserted_attribute(Mesh::ATTRIBUTE_POSITION, self.positions)
            .with_inserted_attribute(Mesh::ATTRIBUTE_NORMAL, self.normals)
            .with_inserted_attribute(Mesh::ATTRIBUTE_UV_0, self.uvs)
            .with_inserted_indices(Indices::U32(self.indices))
    }
}

fn cushion(half: Vec3, radius: f32) -> Mesh {
    // Each face runs to the middle of its four edges, in three steps of equal angle.
    const SLOPES: [f32; 8] = [-1.0, -0.577_35, -0.267_95, -0.0, 0.0, 0.267_95, 0.577_35, 1.0];
    let mut strips = Strips::default();
    for (axis, side) in (0..3).flat_map(|axis| [(axis, 1.0), (axis, -1.0)]) {
        let (out, right, up) = (Vec3::AXES[axis] * side, Vec3::AXES[(axis + 1) % 3] * side, Vec3::AXES[(axis + 2) % 3]);
        let corner = |x: f32, y: f32| {
            let normal = (out + right * x + up * y).normalize();
            let point = (out + right * x.signum() + up * y.signum()) * (half - radius) + normal * radius;
            (point, normal, Vec2::new((point / half).dot(right), -(point / half).dot(up)) / 2.0 + 0.5)
        };
        SLOPES
            .array_windows()
            .for_each(|&[left, right]| strips.add(SLOPES.map(|y| [corner(left, y), corner(right, y)])));
    }
    strips.build()
}

fn arch(size: Vec3, opening: Vec2) -> Mesh {
    const SEGMENTS: u32 = 16;
    let (half, radius) = (size / 2.0, Vec2::new(opening.x / 2.0, opening.y.min(opening.x / 2.0)));
    let curve = (0..=SEGMENTS).map(|step| Vec2::from_angle(PI * step as f32 / SEGMENTS as f32));
    // The opening's edge from its right foot to its left, with the normal of the wall inside it.
    let foot = |side: f32| (Vec2::new(side * radius.x, 0.0), Vec2::new(-side, 0.0));
    let crown = curve.map(|out| (out * radius + Vec2::Y * (opening.y - radius.y), -out));
    let corner = |point: Vec3, normal: Vec3| {
        (point, normal, Vec2::new(0.5 + (point.x + point.z) / size.x, 1.0 - point.y / size.y))
    };
    let mut strips = Strips::default();
    for side in [1.0, -1.0] {
        let face = |x: f32, y: f32| corner(Vec3::new(x * side, y, half.z * side), Vec3::Z * side);
        strips.add(crown.clone().map(|(point, _)| [face(point.x, point.y), face(point.x, size.y)]));
        for [left, right] in [[-half.x, -radius.x], [radius.x, half.x]] {
            strips.add([0.0, size.y].map(|y| [face(left, y), face(right, y)]));
        }
    }
    let through =
        |(point, normal): (Vec2, Vec2)| [-half.z, half.z].map(|z| corner(point.extend(z), normal.extend(0.0)));
    strips.add([foot(1.0)].into_iter().chain(crown).chain([foot(-1.0)]).map(through));
    let outside = [(-half.x, 0.0), (-half.x, size.y), (half.x, size.y), (half.x, 0.0)].map(Vec2::from);
    for &[from, to] in outside.array_windows() {
        strips.add([from, to].map(|point| through((point, (to - from).perp().normalize()))));
    }
    strips.build()
}

fn lathe(outline: &[Vec2]) -> Mesh {
    /// The cosine of the sharpest bend that is shaded as smooth.
    const SMOOTH: f32 = 0.75;
    let normals: Vec<Vec2> =
        outline.array_windows().map(|&[from, to]| (from - to).perp().normalize_or(Vec2::X)).collect();
    let mut strips = Strips::default();
    for (index, &own) in normals.iter().enumerate() {
        let end = |point: usize, neighbour: usize, turn: f32| {
            let smooth = normals.get(neighbour).filter(|other| other.dot(own) > SMOOTH);
            let normal = smooth.map_or(own, |other| (own + *other).normalize());
            let rotation = Quat::from_rotation_y(TAU * turn.fract());
            let uv = Vec2::new(turn, 1.0 - point as f32 / normals.len() as f32);
            (rotation * outline[point].extend(0.0), rotation * normal.extend(0.0), uv)
        };
        let turns = (0..=ROUND / 2).map(|step| step as f32 / (ROUND / 2) as f32);
        strips.add(turns.map(|turn| [end(index + 1, index + 1, turn), end(index, index.wrapping_sub(1), turn)]));
    }
    strips.build()
}
