//! Groups of sixteen constraints that share no particle, so that they can be solved at once.

use canopy_math::wide::*;

/// A particle's position, then one over the area that it stands for. That is 0 for a pin.
pub(crate) type Point = [f32; 4];

/// One constraint on `N` particles, with `K` constants.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Element<const N: usize, const K: usize> {
    pub corners: [u32; N],
    pub constants: [f32; K],
}

/// The same corner of sixteen elements.
#[derive(Clone, Copy)]
pub(super) struct Corner<S: Simd> {
    pub position: Vw<S>,
    pub weight: Fw<S>,
}

/// Moves the corners of a kind of element.
pub(super) trait Projection<const N: usize, const K: usize> {
    fn project<S: Simd>(&self, corners: &mut [Corner<S>; N], constants: [Fw<S>; K]);
}

#[derive(Debug)]
#[repr(C, align(64))]
struct Batch<const N: usize, const K: usize> {
    /// Where each corner's point starts, counted in floats.
    starts: [[u32; LANES]; N],
    constants: [[f32; LANES]; K],
}

#[derive(Debug)]
pub(super) struct Batches<const N: usize, const K: usize> {
    batches: Vec<Batch<N, K>>,
    /// One more than the highest particle that any batch names.
    particles: usize,
}

impl<const N: usize, const K: usize> Batches<N, K> {
    /// Packs elements in rounds that touch each particle once, so that a batch seldom waits for the
    /// one before it. Particles are renumbered from `first`.
    pub fn new(mut waiting: Vec<Element<N, K>>, first: u32) -> Self {
        waiting.iter_mut().flat_map(|element| &mut element.corners).for_each(|corner| *corner -= first);
        let particles = waiting.iter().flat_map(|element| element.corners).max().map_or(0, |last| last as usize + 1);
        let mut touched = vec![0; particles];
        let (mut batches, mut open) = (Vec::new(), Vec::<Element<N, K>>::new());
        let mut round = 0;
        while !waiting.is_empty() || !open.is_empty() {
            round += 1;
            open.iter().flat_map(|element| element.corners).for_each(|corner| touched[corner as usize] = round);
            let before = waiting.len();
            waiting.retain(|element| {
                let waits = element.corners.iter().any(|&corner| touched[corner as usize] == round);
                if !waits {
                    element.corners.iter().for_each(|&corner| touched[corner as usize] = round);
                    open.push(*element);
                    if open.len() == LANES {
                        batches.push(Batch::take(&mut open));
                    }
                }
                waits
            });
            if waiting.len() == before {
                batches.push(Batch::take(&mut open));
            }
        }
        Self { batches, particles }
    }

    /// Projects one of several equal parts of the batches.
    #[inline(always)]
    pub fn solve<S: Simd>(
        &self,
        simd: S,
        points: &mut [Point],
        (part, parts): (usize, usize),
        projection: &impl Projection<N, K>,
    ) {
        let floats = points[..self.particles].as_flattened_mut();
        let count = self.batches.len();
        for batch in &self.batches[count * part / parts..count * (part + 1) / parts] {
            let zero = Fw::splat(simd, 0.0);
            let mut corners = [Corner { position: Vw::uniform(zero), weight: zero }; N];
            for (corner, starts) in corners.iter_mut().zip(&batch.starts) {
                // SAFETY: `new` counted every corner into `particles`, and `floats` has that many points.
                *corner = unsafe { gather(simd, floats, starts) };
            }
            let mut constants = [zero; K];
            for (wide, values) in constants.iter_mut().zip(&batch.constants) {
                *wide = Fw::load_array_ref(simd, values);
            }
            projection.project(&mut corners, constants);
            for (corner, starts) in corners.iter().zip(&batch.starts) {
                // SAFETY: as above.
                unsafe { scatter(corner, floats, starts) };
            }
        }
    }
}

impl<const N: usize, const K: usize> Batch<N, K> {
    /// Spare lanes repeat the last element, and so write the same result again.
    fn take(elements: &mut Vec<Element<N, K>>) -> Self {
        use std::array::from_fn;
        let element = |lane: usize| elements[lane.min(elements.len() - 1)];
        let batch = Self {
            starts: from_fn(|corner| from_fn(|lane| element(lane).corners[corner] * 4)),
            constants: from_fn(|constant| from_fn(|lane| element(lane).constants[constant])),
        };
        elements.clear();
        batch
    }
}

/// Unchecked, because a bounds check for each of 48 or 64 points would rival the projection itself.
///
/// # Safety
/// Four floats must follow each of `starts`.
#[inline(always)]
unsafe fn gather<S: Simd>(simd: S, floats: &[f32], starts: &[u32; LANES]) -> Corner<S> {
    // SAFETY: the caller's promise.
    let points = unsafe { each!(*starts, start => &*floats.as_ptr().add(start as usize).cast::<Point>()) };
    let [x, y, z, weight] = columns4(simd, points);
    Corner { position: Vw::new(x, y, z), weight }
}

/// # Safety
/// Four floats must follow each of `starts`.
#[inline(always)]
unsafe fn scatter<S: Simd>(corner: &Corner<S>, floats: &mut [f32], starts: &[u32; LANES]) {
    let Vw { x, y, z } = corner.position;
    for (point, &start) in rows4([x, y, z, corner.weight]).into_iter().zip(starts) {
        // SAFETY: the caller's promise.
        unsafe { floats.as_mut_ptr().add(start as usize).cast::<Point>().write(point) };
    }
}

#[cfg(test)]
mod tests {
    use canopy_math::dispatch;
    use proptest::prelude::*;

    use super::*;

    /// Adds its constant to the x of both corners.
    struct Tally;

    impl Projection<2, 1> for Tally {
        #[inline(always)]
        fn project<S: Simd>(&self, corners: &mut [Corner<S>; 2], [amount]: [Fw<S>; 1]) {
            corners.iter_mut().for_each(|corner| corner.position.x += amount);
        }
    }

    proptest! {
        #[test]
        fn every_element_is_solved_exactly_once(pairs in prop::collection::vec((0u32..60, 1u32..60), 0..300)) {
            let element = |(index, &(a, step)): (usize, &(u32, u32))| {
                Element { corners: [a + 7, (a + step) % 60 + 7], constants: [index as f32] }
            };
            let elements: Vec<_> = pairs.iter().enumerate().map(element).collect();
            let (mut points, mut expected) = ([[0.0, 1.0, 2.0, 3.0]; 60], [[0.0, 1.0, 2.0, 3.0]; 60]);
            for element in &elements {
                element.corners.iter().for_each(|&corner| expected[corner as usize - 7][0] += element.constants[0]);
            }
            let batches = Batches::new(elements, 7);
            for part in 0..3 {
                dispatch!(simd => batches.solve(simd, &mut points, (part, 3), &Tally));
            }
            prop_assert_eq!(points, expected);
        }
    }
}
