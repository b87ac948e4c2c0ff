//! Reading an image at an offset that differs from pixel to pixel.

use canopy_math::wide::*;

use crate::span::Span;

/// Sorts a span's pixels into groups that are displaced by the same whole number of pixels.
///
/// Smooth motion gives one group or two, and each group reads with plain loads instead of gathers.
pub(crate) struct Displaced<S: Simd> {
    span: Span<S>,
    whole: [Iw<S>; 2],
    /// What is left of the displacement, from 0 to 1.
    pub fraction: [Fw<S>; 2],
    pending: Mw<S>,
}

impl<S: Simd> Displaced<S> {
    /// The pixels of `span` in `mask`, each displaced by its own offset.
    #[inline(always)]
    pub fn new(span: Span<S>, [dx, dy]: [Fw<S>; 2], mask: Mw<S>) -> Self {
        let (x, y) = (dx.floor(), dy.floor());
        Self { span, whole: [x.to_int(), y.to_int()], fraction: [dx - x, dy - y], pending: mask }
    }
}

impl<S: Simd> Iterator for Displaced<S> {
    /// The span moved by a group's whole displacement, and the group's pixels.
    type Item = (Span<S>, Mw<S>);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let lane = set_lanes(self.pending).next()?;
        let (dx, dy) = (self.whole[0][lane], self.whole[1][lane]);
        let group = self.pending & self.whole[0].simd_eq(dx) & self.whole[1].simd_eq(dy);
        self.pending &= !group;
        Some((self.span.moved(dx, dy), group))
    }
}
