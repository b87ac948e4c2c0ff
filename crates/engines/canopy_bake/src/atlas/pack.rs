//! Fitting rectangles into a larger one.

use glam::UVec2;

/// Each rectangle's corner, and the size of the whole. They stand on shelves from the highest to
/// the lowest, and a few widths of shelf are tried.
pub fn pack(sizes: &[UVec2]) -> (Vec<UVec2>, UVec2) {
    let mut order: Vec<usize> = (0..sizes.len()).collect();
    order.sort_by_key(|&index| std::cmp::Reverse((sizes[index].y, sizes[index].x)));
    let side = sizes.iter().map(|size| size.as_vec2().element_product()).sum::<f32>().sqrt();
    let shelve = |width: u32| {
        let (mut corners, mut whole) = (vec![UVec2::ZERO; sizes.len()], UVec2::ZERO);
        // The next free corner of each shelf that may have room. Older ones are given up.
        let mut shelves: Vec<UVec2> = Vec::new();
        for &index in &order {
            let mut recent = shelves.len().saturating_sub(8)..shelves.len();
            let shelf = recent.find(|&shelf| shelves[shelf].x + sizes[index].x <= width).unwrap_or_else(|| {
                shelves.push(UVec2::new(0, whole.y));
                shelves.len() - 1
            });
            corners[index] = shelves[shelf];
            shelves[shelf].x += sizes[index].x;
            whole = whole.max(corners[index].saturating_add(sizes[index]));
        }
        (corners, whole)
    };
    let cost = |whole: UVec2| u64::from(whole.x) * u64::from(whole.y) + u64::from(whole.max_element()).pow(2) / 8;
    let tries = [0.9, 1.0, 1.05, 1.1, 1.2, 1.35, 1.5].map(|share| shelve((side * share) as u32));
    tries.into_iter().min_by_key(|(_, whole)| cost(*whole)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};

    use super::*;

    proptest! {
        #[test]
        fn rectangles_stay_apart_and_inside(sizes in vec([1u32..40, 1..40], 0..60)) {
            let sizes: Vec<UVec2> = sizes.into_iter().map(UVec2::from).collect();
            let (corners, whole) = pack(&sizes);
            for (index, (corner, size)) in corners.iter().zip(&sizes).enumerate() {
                prop_assert!((corner + size).cmple(whole).all());
                for (other, other_size) in corners.iter().zip(&sizes).take(index) {
                    prop_assert!((corner + size).cmple(*other).any() || (other + other_size).cmple(*corner).any());
                }
            }
        }
    }
}
