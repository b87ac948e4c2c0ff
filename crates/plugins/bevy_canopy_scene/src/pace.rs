//! Watching the frame time: the Smooth preset's width, and the advice to choose that preset.

use std::collections::VecDeque;

use bevy::{prelude::*, window::PrimaryWindow};
use bevy_canopy_core::Clock;
use bevy_canopy_trace::FrameTraced;

use crate::{Offline, SceneSettings};

const LEAST_FRAMES: usize = 24;
const WINDOW: usize = 32;
const NARROWEST: u32 = 160;
const WIDEST: u32 = 1920;
const WIDTH_STEP: u32 = 32;

/// The latest frame times, in milliseconds.
#[derive(Clone, Debug, Default)]
struct Recent(VecDeque<f32>);

impl Recent {
    /// Adds a frame, and returns the median once there are enough.
    fn push(&mut self, ms: f32) -> Option<f32> {
        self.0.truncate(WINDOW - 1);
        self.0.push_front(ms);
        let mut sorted: Vec<f32> = self.0.iter().copied().collect();
        sorted.sort_by(f32::total_cmp);
        (sorted.len() >= LEAST_FRAMES).then(|| sorted[sorted.len() / 2])
    }
}

/// The image width of an adaptive quality.
#[derive(Clone, Debug)]
struct Controller {
    width: u32,
    recent: Recent,
}

impl Controller {
    fn observe(&mut self, ms: f32) {
        let width = match self.recent.push(ms) {
            Some(median) if median > 42.0 => self.width.saturating_sub(WIDTH_STEP).max(NARROWEST.min(self.width)),
            Some(median) if median < 23.0 => (self.width + WIDTH_STEP).min(WIDEST.max(self.width)),
            _ => self.width,
        };
        if width != self.width {
            *self = Self { width, recent: default() };
        }
    }
}

/// Suggests the Smooth preset on a machine that struggles. It changes nothing itself.
#[derive(Clone, Debug, Default)]
pub struct Advisory {
    recent: Recent,
    active_secs: f32,
    muted_secs: f32,
    slow: bool,
}

impl Advisory {
    /// Whether to show the suggestion.
    pub fn shows(&self) -> bool {
        self.slow && self.muted_secs <= 0.0
    }

    /// Mutes it for a minute.
    pub fn dismiss(&mut self) {
        self.muted_secs = 60.0;
    }

    /// Notes that `secs` have passed, in which a frame may have been completed.
    fn observe(&mut self, secs: f32, frame_ms: Option<f32>, active: bool) {
        self.muted_secs -= secs;
        if !active {
            *self = Self { muted_secs: self.muted_secs, ..default() };
            return;
        }
        self.active_secs += secs;
        if let Some(median) = frame_ms.and_then(|ms| self.recent.push(ms)).filter(|_| self.active_secs >= 8.0) {
            self.slow = median > 110.0 || (self.slow && median >= 80.0);
        }
    }
}

/// How the live picture keeps up.
#[derive(Resource, Clone, Debug, Default)]
pub struct Pace {
    /// The advice to choose the Smooth preset.
    pub advisory: Advisory,
    /// The time from the live picture before last to the last one, in milliseconds.
    pub frame_ms: f32,
    /// The size that adaptation started from, and where it is now.
    adapted: Option<(UVec2, Controller)>,
    since_frame: f32,
}

impl Pace {
    /// The size of the live image for a quality.
    pub(crate) fn size(&self, quality: &crate::Quality) -> UVec2 {
        match self.adapted.as_ref().filter(|(start, _)| quality.adaptive && *start == quality.size) {
            Some((start, controller)) => {
                UVec2::new(controller.width, (controller.width * start.y / start.x.max(1)).clamp(1, 8192))
            }
            None => quality.size,
        }
    }
}

pub fn keep_pace(
    mut pace: ResMut<Pace>,
    scenes: Query<&SceneSettings>,
    window: Query<&Window, With<PrimaryWindow>>,
    frames: Option<MessageReader<FrameTraced>>,
    (clock, time, offline): (Res<Clock>, Res<Time<Real>>, Option<Res<Offline>>),
) {
    let Some((scene, mut frames)) =
        scenes.iter().find(|scene| scene.camera.is_some()).zip(frames).filter(|_| offline.is_none())
    else {
        return;
    };
    let (quality, pace) = (scene.quality, &mut *pace);
    pace.since_frame += time.delta_secs() * 1e3;
    let completed = frames.read().last().map(|frame| (frame.samples, std::mem::take(&mut pace.since_frame)));
    let active = clock.is_running() && window.iter().all(|window| window.visible);
    let frame_ms = completed.filter(|(samples, _)| *samples == 1 && active).map(|(_, ms)| ms);
    pace.frame_ms = frame_ms.unwrap_or(pace.frame_ms);
    pace.advisory.observe(time.delta_secs(), frame_ms, active && !quality.adaptive);
    pace.adapted.take_if(|(start, _)| !quality.adaptive || *start != quality.size);
    if let Some(ms) = frame_ms.filter(|_| quality.adaptive) {
        pace.adapted
            .get_or_insert_with(|| (quality.size, Controller { width: quality.size.x, recent: default() }))
            .1
            .observe(ms);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn width_after(frames: &[(usize, f32)]) -> u32 {
        let mut controller = Controller { width: 224, recent: default() };
        frames.iter().for_each(|&(count, ms)| (0..count).for_each(|_| controller.observe(ms)));
        controller.width
    }

    #[test]
    fn smooth_steps_by_32_after_24_frames_and_holds_between_its_thresholds() {
        assert_eq!([23, 24, 48, 500].map(|count| width_after(&[(count, 43.0)])), [224, 192, 160, 160]);
        assert_eq!([23, 24, 96].map(|count| width_after(&[(count, 22.0)])), [224, 256, 352]);
        assert_eq!(width_after(&[(100, 42.0), (100, 23.0), (10, 900.0), (100, 30.0)]), 224);
    }

    fn run(advisory: &mut Advisory, frames: u32, ms: f32, active: bool) -> bool {
        (0..frames).for_each(|_| advisory.observe(ms / 1e3, Some(ms), active));
        advisory.shows()
    }

    #[test]
    fn the_advisory_needs_frames_and_time_and_ignores_spikes() {
        assert!(!run(&mut Advisory::default(), 23, 1000.0, true) && run(&mut Advisory::default(), 24, 1000.0, true));
        assert!(!run(&mut Advisory::default(), 63, 125.0, true) && run(&mut Advisory::default(), 64, 125.0, true));
        let advisory = &mut Advisory::default();
        assert!(!run(advisory, 400, 30.0, true) && !run(advisory, 12, 2000.0, true));
    }

    #[test]
    fn the_advisory_clears_below_80_ms_or_when_inactive_and_is_muted_for_a_minute() {
        let advisory = &mut Advisory::default();
        assert!(run(advisory, 100, 125.0, true) && run(advisory, 100, 90.0, true) && !run(advisory, 32, 79.0, true));
        assert!(!run(advisory, 100, 100.0, true) && run(advisory, 32, 125.0, true) && !run(advisory, 1, 125.0, false));
        assert!(run(advisory, 100, 125.0, true));
        advisory.dismiss();
        assert!(!run(advisory, 479, 125.0, true) && run(advisory, 2, 125.0, true));
    }
}
