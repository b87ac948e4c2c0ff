//! A value that changes in steps, and its recent past.

use std::collections::VecDeque;

use crate::{Advance, Moment, timeline::INSTANT};

/// A value that holds until it is replaced. Each value gets a version number of its own.
#[derive(Clone, Debug)]
pub struct Changes<T> {
    values: VecDeque<(f64, u64, T)>,
}

impl<T> Default for Changes<T> {
    fn default() -> Self {
        Self { values: VecDeque::new() }
    }
}

impl<T> Changes<T> {
    /// Adds a frame, with the new value if there is one.
    pub fn record(&mut self, advance: Advance, value: Option<T>) {
        if let Some(value) = value {
            let version = self.values.back().map_or(0, |(_, version, _)| version + 1);
            self.values.pop_back_if(|(time, ..)| *time == advance.now);
            self.values.push_back((advance.now, version, value));
        }
        while self.values.get(1).is_some_and(|(time, ..)| *time <= advance.oldest) {
            self.values.pop_front();
        }
    }

    /// The present value and its version.
    pub fn present(&self) -> Option<(u64, &T)> {
        self.values.back().map(|(_, version, value)| (*version, value))
    }

    /// The value that held at a moment, and its version.
    pub fn at(&self, moment: Moment) -> Option<(u64, &T)> {
        let later = self.values.partition_point(|(time, ..)| *time <= moment.time + INSTANT);
        self.values.get(later.checked_sub(1)?).map(|(_, version, value)| (*version, value))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::timeline::Timeline;

    #[test]
    fn a_value_holds_until_the_next_and_old_ones_go() {
        let (mut timeline, mut changes) = (Timeline::default(), Changes::default());
        for frame in 0..=100 {
            changes.record(timeline.advance(0.1, 0.6), (frame % 4 == 0).then_some(frame));
        }
        let value = |delay| *changes.at(timeline.moment(delay).unwrap()).unwrap().1;
        assert_eq!([0.0, 0.05, 0.4, 0.45].map(value), [100, 96, 96, 92]);
        assert_eq!(changes.values.len(), 3);
    }
}
