//! A hierarchy of transforms and its recent past.

use std::collections::HashMap;

use glam::Affine3A;

use crate::{Advance, Moment, Pose, path::Path, timeline::Timeline};

/// A place in a hierarchy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Node {
    /// Tells the node from all others, through changes to the hierarchy.
    pub id: u64,
    /// The index of its parent, which must come before it.
    pub parent: Option<usize>,
}

/// A hierarchy of transforms and its recent past.
///
/// Each node is blended relative to its parent, and only then placed in the world. The child of a
/// spinning node therefore stays on its circle, however far it turns between two frames.
#[derive(Clone, Debug, Default)]
pub struct Rig {
    timeline: Timeline,
    nodes: Vec<Node>,
    paths: Vec<Path>,
    present: Vec<Affine3A>,
}

impl Rig {
    /// Replaces the hierarchy. A node that stays under the same parent keeps its past.
    pub fn restructure(&mut self, nodes: Vec<Node>) {
        let key = |nodes: &[Node], node: &Node| (node.id, node.parent.map(|parent| nodes[parent].id));
        let mut old: HashMap<_, _> =
            self.nodes.iter().map(|node| key(&self.nodes, node)).zip(self.paths.drain(..)).collect();
        self.paths.extend(nodes.iter().map(|node| old.remove(&key(&nodes, node)).unwrap_or_default()));
        self.nodes = nodes;
    }

    /// The hierarchy.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// Adds a frame, `secs` after the last, with one pose for each node. It keeps `span` seconds.
    ///
    /// A node has jumped if it moves further than `teleport`, and also ends up further than that from
    /// where its velocity led. So has one that moves while no time passes.
    pub fn record(&mut self, secs: f64, span: f64, poses: &[Pose], teleport: f32) -> Advance {
        let advance = self.timeline.advance(secs, span);
        self.present.clear();
        for ((node, path), pose) in self.nodes.iter().zip(&mut self.paths).zip(poses) {
            let parent = node.parent.map_or(Affine3A::IDENTITY, |parent| self.present[parent]);
            path.record(advance, *pose, &parent.matrix3, teleport);
            self.present.push(parent * pose.affine());
        }
        advance
    }

    /// Fills `past` with each node's transform in the world, `delay` seconds ago. A node that did not
    /// exist then, or was in mid-jump, has none. The result is `None` if nothing was recorded that early.
    pub fn recall(&self, delay: f64, past: &mut Vec<Option<Affine3A>>) -> Option<Moment> {
        past.clear();
        let moment = self.timeline.moment(delay)?;
        for (node, path) in self.nodes.iter().zip(&self.paths) {
            let local = path.at(moment);
            let world = node.parent.map_or(local, |parent| Some(past[parent]? * local?));
            past.push(world.filter(Affine3A::is_finite));
        }
        Some(moment)
    }

    /// Whether a node has left a past transform: by more than `tolerance`, or by any visible turn.
    pub fn has_left(&self, node: usize, past: &Affine3A, tolerance: f32) -> bool {
        let (now, then) = (&self.present[node].matrix3, &past.matrix3);
        let size = now.x_axis.abs().max(now.y_axis.abs()).max(now.z_axis.abs()).max_element();
        !(self.present[node].translation.abs_diff_eq(past.translation, tolerance)
            && now.abs_diff_eq(*then, size * 2e-4))
    }
}

#[cfg(test)]
mod tests {
    use glam::{Quat, Vec3};
    use proptest::prelude::*;

    use super::*;

    fn at(translation: Vec3) -> Pose {
        Pose { translation, rotation: Quat::IDENTITY, scale: Vec3::ONE, jumped: false }
    }

    /// A chain of `N` nodes, recorded for a second.
    fn film<const N: usize>(fps: u32, poses: impl Fn(f32) -> [Pose; N]) -> Rig {
        let mut rig = Rig::default();
        rig.restructure((0..N).map(|index| Node { id: index as u64, parent: index.checked_sub(1) }).collect());
        for frame in 0..=fps {
            rig.record(1.0 / f64::from(fps), 0.5, &poses(frame as f32 / fps as f32), 1.5);
        }
        rig
    }

    fn place(rig: &Rig, delay: f32) -> Option<Vec3> {
        let mut past = Vec::new();
        rig.recall(delay.into(), &mut past)?;
        past.pop()?.map(|pose| pose.translation.into())
    }

    proptest! {
        #[test]
        fn a_spinning_child_stays_on_its_circle(fps in 10u32..500, delay in 0.0f32..0.5) {
            let turn = |time: f32| Quat::from_rotation_z(20.0 * time);
            let rig = film(fps, |time| [Pose { rotation: turn(time), ..at(Vec3::ZERO) }, at(Vec3::X)]);
            prop_assert!(place(&rig, delay).unwrap().distance(turn(1.0 - delay) * Vec3::X) < 1e-3);
        }

        #[test]
        fn a_throw_is_exact_at_any_frame_rate(fps in 10u32..2000, delay in 0.0f32..0.5) {
            let throw = |time: f32| Vec3::new(6.0 * time, 7.0 * time - 4.9 * time * time, 0.0);
            let rig = film(fps, |time| [at(throw(time))]);
            prop_assert!(place(&rig, delay).unwrap().distance(throw(1.0 - delay)) < 1e-3);
        }

        #[test]
        fn a_sudden_stop_does_not_overshoot(fps in 10u32..200, delay in 0.0f32..0.5) {
            let rig = film(fps, |time| [at(Vec3::X * 5.0 * time.min(0.73))]);
            prop_assert!(place(&rig, delay).unwrap().x <= 5.0 * 0.73 + 1e-5);
        }

        #[test]
        fn nothing_lies_between_the_ends_of_a_teleport(fps in 10u32..2000, delay in 0.0f32..0.5) {
            let rig = film(fps, |time| [at(Vec3::new(3.0 * time, if time > 0.75 { 2.0 } else { 0.0 }, 0.0))]);
            prop_assert!(place(&rig, delay).is_none_or(|place| place.y.abs() < 1e-4 || (place.y - 2.0).abs() < 1e-4));
        }
    }

    #[test]
    fn a_steady_bullet_is_no_teleport() {
        let rig = film(30, |time| [at(Vec3::X * 900.0 * time)]);
        assert!((place(&rig, 0.01).unwrap().x - 891.0).abs() < 0.01);
    }

    #[test]
    fn a_frozen_frame_changes_nothing_and_an_edit_in_one_is_a_jump() {
        let mut rig = film(30, |time| [at(Vec3::X * time)]);
        let before = place(&rig, 0.01);
        rig.record(0.0, 0.5, &[at(Vec3::X)], 1.5);
        assert_eq!(place(&rig, 0.01), before);
        rig.record(0.0, 0.5, &[at(Vec3::ONE)], 1.5);
        assert_eq!(place(&rig, 0.01), None);
    }

    #[test]
    fn a_new_child_has_no_past_and_its_parent_keeps_its_own() {
        let mut rig = film(30, |time| [at(Vec3::X * time)]);
        rig.restructure(vec![Node { id: 0, parent: None }, Node { id: 7, parent: Some(0) }]);
        rig.record(1.0 / 30.0, 0.5, &[at(Vec3::X), at(Vec3::Y)], 1.5);
        let mut past = Vec::new();
        rig.recall(0.2, &mut past);
        assert!(rig.has_left(0, &past[0].unwrap(), 1e-4));
        assert_eq!(past[1], None);
    }
}
