//! A list of numbers and its recent past.

use std::collections::VecDeque;

use crate::{Advance, Moment};

/// A list of numbers that blend from frame to frame, such as vertices or morph weights.
#[derive(Clone, Debug, Default)]
pub struct Series {
    frames: VecDeque<Vec<f32>>,
    spare: Vec<Vec<f32>>,
}

impl Series {
    /// Adds a frame. A list of another length than the last has no past.
    pub fn record(&mut self, advance: Advance, values: &[f32]) {
        if advance.replaces {
            self.spare.extend(self.frames.pop_back());
        }
        let continues = self.frames.back().is_some_and(|last| last.len() == values.len());
        let dropped = self.frames.len().saturating_sub(if continues { advance.frames - 1 } else { 0 });
        self.spare.extend(self.frames.drain(..dropped));
        let mut frame = self.spare.pop().unwrap_or_default();
        values.clone_into(&mut frame);
        self.frames.push_back(frame);
    }

    /// Whether any number was further than `tolerance` from its present value. `None` if the record
    /// does not reach that far.
    pub fn differed(&self, moment: Moment, tolerance: f32) -> Option<bool> {
        let mut pairs = self.at(moment)?.zip(self.frames.back()?);
        Some(pairs.any(|(then, now)| (then - now).abs() > tolerance))
    }

    /// Overwrites `values` with the list as it was, if the record reaches that far.
    pub fn recall(&self, moment: Moment, values: &mut [f32]) {
        if let Some(past) = self.at(moment) {
            values.iter_mut().zip(past).for_each(|(value, then)| *value = then);
        }
    }

    fn at(&self, moment: Moment) -> Option<impl Iterator<Item = f32>> {
        let (from, to) = moment.around(&self.frames)?;
        Some(from.iter().zip(to).map(move |(from, to)| from + (to - from) * moment.fraction))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::timeline::Timeline;

    #[test]
    fn numbers_blend_and_a_new_length_starts_afresh() {
        let (mut timeline, mut series) = (Timeline::default(), Series::default());
        for frame in 0..20 {
            series.record(timeline.advance(0.1, 0.5), &[frame as f32, 3.0]);
        }
        let (moment, mut past) = (timeline.moment(0.25).unwrap(), [0.0; 2]);
        series.recall(moment, &mut past);
        assert_eq!(past, [16.5, 3.0]);
        assert_eq!([2.0, 3.0].map(|tolerance| series.differed(moment, tolerance)), [Some(true), Some(false)]);
        series.record(timeline.advance(0.1, 0.5), &[1.0]);
        assert_eq!(series.differed(timeline.moment(0.05).unwrap(), 0.0), None);
    }
}
