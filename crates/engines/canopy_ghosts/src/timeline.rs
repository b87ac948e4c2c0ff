//! The times of the recorded frames.

use std::collections::VecDeque;

/// Frames closer together than the span over this are merged, which bounds memory at any frame rate.
const MOST_FRAMES: f64 = 256.0;

/// Times that differ by less than this, in seconds, are the same instant.
pub(crate) const INSTANT: f64 = 1e-6;

/// What a new frame does to every record that follows the same timeline.
#[derive(Clone, Copy, Debug)]
pub struct Advance {
    /// The frame takes the place of the newest one.
    pub(crate) replaces: bool,
    /// No time has passed.
    pub(crate) frozen: bool,
    /// Frames to keep, this one included.
    pub(crate) frames: usize,
    /// The lengths of the interval before last and of the last one, in seconds. 0 if there is none.
    pub(crate) intervals: [f32; 2],
    pub(crate) now: f64,
    pub(crate) oldest: f64,
}

/// An instant between two recorded frames.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moment {
    /// How many frames the later of the two lies before the newest.
    back: usize,
    /// 0 at the earlier frame, and 1 at the later.
    pub(crate) fraction: f32,
    pub(crate) time: f64,
}

impl Moment {
    /// The earlier and the later frame, in a record whose last frame is the newest.
    pub(crate) fn around<T>(self, frames: &VecDeque<T>) -> Option<(&T, &T)> {
        let earlier = frames.len().checked_sub(self.back + 2)?;
        Some((&frames[earlier], &frames[earlier + 1]))
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Timeline {
    times: VecDeque<f64>,
}

impl Timeline {
    pub fn advance(&mut self, secs: f64, span: f64) -> Advance {
        let now = self.times.back().map_or(0.0, |newest| newest + secs);
        let frozen = secs <= 0.0 && !self.times.is_empty();
        let replaces = frozen || self.interval(0).is_some_and(|last| last < span / MOST_FRAMES);
        if replaces {
            self.times.pop_back();
        }
        self.times.push_back(now);
        // The curve through a frame needs the two before it.
        while self.times.len() > 3 && self.times[1] < now - span - INSTANT {
            self.times.pop_front();
        }
        let intervals = [1, 0].map(|back| self.interval(back).unwrap_or(0.0) as f32);
        Advance { replaces, frozen, frames: self.times.len(), intervals, now, oldest: self.times[0] }
    }

    fn interval(&self, back: usize) -> Option<f64> {
        let earlier = self.times.len().checked_sub(back + 2)?;
        Some(self.times[earlier + 1] - self.times[earlier])
    }

    /// The instant `delay` seconds before the newest frame, if the record reaches that far.
    pub fn moment(&self, delay: f64) -> Option<Moment> {
        let time = self.times.back()? - delay;
        if self.times.len() < 2 || time < self.times[0] - INSTANT {
            return None;
        }
        let later = self.times.partition_point(|&frame| frame < time + INSTANT).clamp(1, self.times.len() - 1);
        let (from, to) = (self.times[later - 1], self.times[later]);
        let fraction = ((time - from) / (to - from)).clamp(0.0, 1.0) as f32;
        Some(Moment { back: self.times.len() - 1 - later, fraction, time })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn the_span_stays_in_reach_within_bounded_memory(secs in 1e-4..0.2, span in 0.01..1.0) {
            let mut timeline = Timeline::default();
            for _ in 0..(2.0 * span / secs) as usize + 3 {
                prop_assert!(timeline.advance(secs, span).frames <= MOST_FRAMES as usize + 4);
            }
            prop_assert!(timeline.moment(span).is_some());
            prop_assert!(timeline.moment(span * 1.1 + 3.0 * secs).is_none());
        }
    }
}
