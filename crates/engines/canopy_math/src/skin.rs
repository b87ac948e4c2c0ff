//! Linear blend skinning, as Bevy's vertex shader does it.

use glam::Affine3A;

/// The map from a vertex's bind position to the world. Each of `joints` is a joint's world transform
/// times its inverse bind pose. An index past the end adds nothing.
#[inline]
pub fn blend(joints: &[Affine3A], indices: [u16; 4], weights: [f32; 4]) -> Affine3A {
    let mut sum = Affine3A::ZERO;
    for (index, weight) in indices.into_iter().zip(weights) {
        if let Some(joint) = joints.get(usize::from(index)) {
            sum.matrix3 += joint.matrix3 * weight;
            sum.translation += joint.translation * weight;
        }
    }
    sum
}

#[cfg(test)]
mod tests {
    use glam::Vec3;

    use super::*;

    #[test]
    fn joints_blend_by_weight_and_missing_ones_add_nothing() {
        let joints = [Affine3A::from_translation(Vec3::X * 4.0), Affine3A::from_scale(Vec3::splat(2.0))];
        let map = blend(&joints, [0, 1, 9, 0], [0.25, 0.75, 1.0, 0.0]);
        assert_eq!(map.transform_point3(Vec3::Y), Vec3::new(1.0, 1.75, 0.0));
    }
}
