//! Finding the texels that a triangle comes near.

use glam::{UVec2, Vec2, Vec3};

/// Calls `visit` for each texel of an image whose middle is within `reach` of a triangle, with its
/// distance, and the weights of the corners at the nearest point.
pub fn cover(corners: [Vec2; 3], size: UVec2, reach: f32, mut visit: impl FnMut(UVec2, f32, Vec3)) {
    let [a, b, c] = corners;
    let (per_area, edges) = ((b - a).perp_dot(c - a).recip(), [(0, 1), (1, 2), (2, 0)]);
    let within =
        |low: f32, high: f32, end: u32| (low - reach - 0.5).ceil() as u32..((high + reach + 0.5) as u32).min(end);
    for y in within(a.y.min(b.y).min(c.y), a.y.max(b.y).max(c.y), size.y) {
        let (middle, mut left, mut right) = (y as f32 + 0.5, f32::MAX, f32::MIN);
        for (from, to) in edges.map(|(from, to)| (corners[from], corners[to])) {
            if from.y.min(to.y) <= middle + reach && from.y.max(to.y) >= middle - reach {
                let at = |row: f32| from.x + (to.x - from.x) * ((row - from.y) / (to.y - from.y)).clamp(0.0, 1.0);
                let ends = if from.y == to.y { [from.x, to.x] } else { [at(middle - reach), at(middle + reach)] };
                (left, right) = (left.min(ends[0]).min(ends[1]), right.max(ends[0]).max(ends[1]));
            }
        }
        for x in within(left, right, size.x) {
            let point = Vec2::new(x as f32 + 0.5, middle);
            let weights =
                Vec3::new((c - b).perp_dot(point - b), (a - c).perp_dot(point - c), (b - a).perp_dot(point - a))
                    * per_area;
            let on_edge = |(from, to): (usize, usize)| {
                let edge = corners[to] - corners[from];
                let share = (edge.dot(point - corners[from]) / edge.length_squared().max(1e-20)).clamp(0.0, 1.0);
                (point.distance(corners[from] + edge * share), Vec3::AXES[from].lerp(Vec3::AXES[to], share))
            };
            let nearer = |best: (f32, Vec3), next: (f32, Vec3)| if next.0 < best.0 { next } else { best };
            let inside = weights.is_finite() && weights.min_element() >= 0.0;
            let (distance, weights) =
                if inside { (0.0, weights) } else { edges.map(on_edge).into_iter().fold((f32::MAX, Vec3::X), nearer) };
            if distance <= reach {
                visit(UVec2::new(x, y), distance, weights);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn the_texel_under_any_point_of_a_triangle_is_visited(flat in [[0.0f32..20.0, 0.0..20.0], [0.0..20.0, 0.0..20.0], [0.0..20.0, 0.0..20.0]], u in 0.0f32..1.0, v in 0.0f32..1.0) {
            let [a, b, c] = flat.map(Vec2::from);
            let (point, mut found) = (a.lerp(b, u).lerp(c, v), None);
            cover([a, b, c], UVec2::splat(20), 0.71, |texel, distance, weights| {
                let nearest = a * weights.x + b * weights.y + c * weights.z;
                assert!((nearest.distance(texel.as_vec2() + 0.5) - distance).abs() < 1e-2);
                found = found.or((texel == point.as_uvec2()).then_some(distance));
            });
            prop_assert!(found.is_some_and(|distance| distance <= point.distance(point.floor() + 0.5) + 1e-3));
        }
    }
}
