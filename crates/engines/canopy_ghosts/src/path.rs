//! One node's recent transforms, relative to its parent.

use std::collections::VecDeque;

use glam::{Affine3A, Mat3A, Quat, Vec3, Vec3A};

use crate::{Advance, Moment};

/// A node's transform relative to its parent, in one frame.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pose {
    /// Where it is.
    pub translation: Vec3,
    /// How it is turned.
    pub rotation: Quat,
    /// How it is scaled.
    pub scale: Vec3,
    /// It did not travel here from its last pose.
    pub jumped: bool,
}

impl Pose {
    pub(crate) fn affine(&self) -> Affine3A {
        Affine3A::from_scale_rotation_translation(self.scale, self.rotation, self.translation)
    }

    fn same_place(&self, other: &Self) -> bool {
        (self.translation, self.rotation, self.scale) == (other.translation, other.rotation, other.scale)
    }
}

#[derive(Clone, Copy, Debug)]
struct Key {
    pose: Pose,
    /// The quadratic term of the way here from the key before.
    bend: Vec3A,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Path {
    keys: VecDeque<Key>,
}

impl Path {
    /// Adds a frame. `world_from_parent` measures moves against `teleport`, a distance in the world.
    pub fn record(&mut self, advance: Advance, mut pose: Pose, world_from_parent: &Mat3A, teleport: f32) {
        if advance.replaces
            && let Some(Key { pose: replaced, .. }) = self.keys.pop_back()
        {
            pose.jumped |= replaced.jumped || (advance.frozen && !replaced.same_place(&pose));
        }
        let mut bend = Vec3A::ZERO;
        if let Some(last) = self.keys.back().map(|key| key.pose) {
            let [before, secs] = advance.intervals;
            let step = Vec3A::from(pose.translation - last.translation);
            let earlier = self.keys.len().checked_sub(2).map(|index| self.keys[index].pose.translation);
            let expected = earlier.map(|earlier| Vec3A::from(last.translation - earlier) * (secs / before));
            let surprise = step - expected.unwrap_or_default();
            let far = |offset: Vec3A| (*world_from_parent * offset).length_squared() > teleport * teleport;
            pose.jumped |= far(step) && far(surprise);
            if expected.is_some() && !last.jumped {
                // The parabola through three frames. A bend no longer than the step cannot overshoot.
                bend = (surprise * (secs / (before + secs))).clamp_length_max(step.length());
            }
        }
        while self.keys.len() >= advance.frames {
            self.keys.pop_front();
        }
        self.keys.push_back(Key { pose, bend });
    }

    /// The transform at a moment. `None` before the node's first frame, and during a jump.
    pub fn at(&self, moment: Moment) -> Option<Affine3A> {
        let (Key { pose: from, .. }, Key { pose: to, bend }) = moment.around(&self.keys)?;
        let t = moment.fraction;
        (!to.jumped).then(|| {
            let straight = from.translation + (to.translation - from.translation) * t;
            let rotation = match from.rotation.dot(to.rotation).abs() {
                _ if from.rotation == to.rotation => to.rotation,
                // Within 16°, a straight blend strays from the arc by under 0.01°.
                0.99.. => from.rotation.lerp(to.rotation, t),
                _ => from.rotation.slerp(to.rotation, t),
            };
            let scale = from.scale + (to.scale - from.scale) * t;
            Affine3A::from_scale_rotation_translation(scale, rotation, straight + Vec3::from(*bend * (t * (t - 1.0))))
        })
    }
}
