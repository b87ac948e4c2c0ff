//! Moving solids that smoke flows around and cloth drapes over.

mod shape;
mod shell;

use std::sync::Arc;

use glam::{Affine3A, Mat3A};
pub use shape::Shape;
pub use shell::Shell;

use crate::{bounds::Bounds, wide::*};

/// A shape that moves from one pose to another over a step.
#[derive(Clone, Debug)]
pub struct Solid {
    /// Its form, in its own space.
    pub shape: Shape,
    /// The triangles of [`Shape::Mesh`]. Without them that shape is empty.
    pub shell: Option<Arc<Shell>>,
    /// Its pose at the start of the step. Any scale but zero is allowed.
    pub from: Affine3A,
    /// Its pose at the end of the step.
    pub to: Affine3A,
    /// The length of the step, in seconds.
    pub secs: f32,
    /// Coulomb's coefficient against cloth.
    pub friction: f32,
}

/// A [`Solid`] at one instant.
#[derive(Clone, Copy, Debug)]
pub struct Posed<'a> {
    /// Places the shape in the world.
    pub world_from_local: Affine3A,
    /// The inverse of that.
    pub local_from_world: Affine3A,
    solid: &'a Solid,
    velocity_from_world: Affine3A,
}

/// Where the nearest surface is, for sixteen points.
#[derive(Clone, Copy)]
pub struct Contact<S: Simd> {
    /// Metres to the surface: negative inside. An open mesh has no inside. Under a scale that differs
    /// between axes it is exact near the surface and an estimate further off.
    pub distance: Fw<S>,
    /// The unit direction in which the distance grows.
    pub normal: Vw<S>,
}

/// The pose a `fraction` of the way between two, turning along the shortest arc.
pub fn blend_poses(from: &Affine3A, to: &Affine3A, fraction: f32) -> Affine3A {
    let translation = from.translation.lerp(to.translation, fraction);
    if fraction >= 1.0 {
        return *to;
    } else if from.matrix3 == to.matrix3 || fraction <= 0.0 {
        return Affine3A { translation, ..*from };
    }
    // What is left without the rotation blends linearly, so that shear and mirroring survive.
    let [(start, first), (end, last)] = [from, to].map(|pose| {
        let rotation = pose.to_scale_rotation_translation().1.normalize();
        (rotation, Mat3A::from_quat(rotation.inverse()) * pose.matrix3)
    });
    let matrix3 = Mat3A::from_quat(start.slerp(end, fraction)) * (first * (1.0 - fraction) + last * fraction);
    Affine3A { matrix3: if matrix3.is_finite() { matrix3 } else { to.matrix3 }, translation }
}

impl Solid {
    /// A solid that stands still, with a friction of 0.5.
    pub fn still(shape: Shape, pose: Affine3A) -> Self {
        Self { shape, shell: None, from: pose, to: pose, secs: 1.0, friction: 0.5 }
    }

    /// Whether its pose changes over the step.
    pub fn moves(&self) -> bool {
        self.from != self.to
    }

    /// Whether it is the same shape, in the same motion.
    pub fn is_same(&self, other: &Self) -> bool {
        let state =
            |solid: &Self| (solid.shape, solid.from, solid.to, solid.friction, solid.shell.as_ref().map(Arc::as_ptr));
        state(self) == state(other)
    }

    /// A box of the world that holds it throughout the step. A plane's is infinite.
    pub fn bounds(&self) -> Bounds {
        let local = self.shell.as_ref().map_or_else(|| self.shape.bounds(), |shell| shell.bounds());
        let poses = [self.from, blend_poses(&self.from, &self.to, 0.5), self.to];
        poses.iter().map(|pose| local.transformed(pose)).fold(Bounds::EMPTY, Bounds::union)
    }

    /// The solid a `fraction` of the way through the step.
    pub fn at(&self, fraction: f32) -> Posed<'_> {
        let world_from_local = blend_poses(&self.from, &self.to, fraction);
        let local_from_world = world_from_local.inverse();
        // A short central difference follows the arc of a turning solid, where its chord would not.
        let (early, late) = ((fraction - 0.05).max(0.0), (fraction + 0.05).min(1.0));
        let [before, after] = [early, late].map(|fraction| blend_poses(&self.from, &self.to, fraction));
        let rate = ((late - early) * self.secs).recip();
        let velocity_from_local = Affine3A {
            matrix3: (after.matrix3 - before.matrix3) * rate,
            translation: (after.translation - before.translation) * rate,
        };
        let velocity_from_world = velocity_from_local * local_from_world;
        Posed { world_from_local, local_from_world, solid: self, velocity_from_world }
    }
}

impl Posed<'_> {
    /// The nearest surface to each of sixteen points of the world. For a mesh it is quickest when the
    /// points lie close together.
    #[inline(always)]
    pub fn contact<S: Simd>(&self, points: Vw<S>) -> Contact<S> {
        let points = points.transformed(&self.local_from_world);
        let local = match &self.solid.shell {
            Some(shell) => shell.contact(points),
            None => self.solid.shape.contact(points),
        };
        // This carries the tangent plane at the nearest point into the world.
        let gradient = local.normal.mapped(&self.local_from_world.matrix3.transpose());
        let scale = gradient.length().max(1e-30).recip();
        Contact { distance: local.distance * scale, normal: gradient * scale }
    }

    /// The velocity of the solid's own matter at sixteen points of the world, in m/s.
    #[inline(always)]
    pub fn velocity<S: Simd>(&self, points: Vw<S>) -> Vw<S> {
        points.transformed(&self.velocity_from_world)
    }
}

#[cfg(test)]
mod tests {
    use glam::{Quat, Vec3};

    use super::*;
    use crate::dispatch;

    #[test]
    fn a_scaled_box_is_measured_in_the_world() {
        let turn = Quat::from_rotation_z(0.7);
        let pose = Affine3A::from_scale_rotation_translation(Vec3::new(4.0, -0.5, 1.0), turn, Vec3::ONE);
        let solid = Solid::still(Shape::Box { size: Vec3::ONE }, pose);
        dispatch!(simd => {
            let contact = solid.at(0.5).contact(Vw::splat(simd, Vec3::ONE + turn * Vec3::new(1.0, 0.35, 0.0)));
            assert!((contact.distance[0] - 0.1).abs() < 1e-5);
            assert!(contact.normal.lane(0).abs_diff_eq(turn * Vec3::Y, 1e-5));
        });
    }

    #[test]
    fn a_turning_solid_moves_along_its_tangent() {
        let to = Affine3A::from_rotation_translation(Quat::from_rotation_y(1.0), Vec3::Y);
        let solid = Solid { to, secs: 0.5, ..Solid::still(Shape::Sphere { radius: 1.0 }, Affine3A::IDENTITY) };
        let velocity = dispatch!(simd => solid.at(0.5).velocity(Vw::splat(simd, Vec3::X)).lane(0));
        assert!(velocity.abs_diff_eq(Vec3::new(0.0, 2.0, -2.0), 0.01), "{velocity}");
        assert!(solid.bounds().min.y <= -1.0 && solid.bounds().max.y >= 2.0);
    }
}
