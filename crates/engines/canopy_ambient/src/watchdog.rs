//! Scaling the pool by the frame rate.

const WARM_UP_SECS: f32 = 4.0;
const SECS_BETWEEN_STEPS: f32 = 5.0;
const SECS_TO_SHED: f32 = 6.0;
const SECS_TO_RECOVER: f32 = 20.0;
const SMALLEST_SCALE: f32 = 0.25;
/// The frame rate is the mean over this long, so that one quick or slow frame decides nothing.
const WINDOW_SECS: f32 = 0.5;
/// A longer frame is a hitch.
const HITCH_SECS: f32 = 0.25;
/// After this many hitches in a row the game is not loading: it is that slow.
const MOST_HITCHES: u32 = 30;

/// Shrinks the pool while the frame rate stays low, and restores it while it stays high.
#[derive(Clone, Debug, PartialEq)]
pub struct Watchdog {
    scale: f32,
    /// Seconds until the next step is allowed.
    wait: f32,
    warm_up: f32,
    slow: f32,
    fast: f32,
    window: f32,
    frames: u32,
    hitches: u32,
}

impl Default for Watchdog {
    fn default() -> Self {
        Self { scale: 1.0, wait: 0.0, warm_up: WARM_UP_SECS, slow: 0.0, fast: 0.0, window: 0.0, frames: 0, hitches: 0 }
    }
}

impl Watchdog {
    /// The share of the pool that may be used: 0, or from 0.25 to 1.
    pub fn scale(&self) -> f32 {
        self.scale
    }

    /// Notes a frame that took `secs` of real time.
    pub fn observe(&mut self, secs: f32, target_fps: f32) {
        let hitch = secs > HITCH_SECS;
        self.hitches = if hitch { self.hitches.saturating_add(1) } else { 0 };
        if secs.is_nan() || secs <= 0.0 || (hitch && self.hitches <= MOST_HITCHES) {
            return;
        }
        let secs = secs.min(HITCH_SECS);
        if self.warm_up > 0.0 {
            self.warm_up -= secs;
            return;
        }
        self.window += secs;
        self.frames += 1;
        if self.window >= WINDOW_SECS {
            self.judge(self.frames as f32 / self.window / target_fps, self.window);
            (self.window, self.frames) = (0.0, 0);
        }
    }

    fn judge(&mut self, share_of_target: f32, secs: f32) {
        self.slow = if share_of_target < 0.75 { self.slow + secs } else { 0.0 };
        self.fast = if share_of_target > 0.9 { self.fast + secs } else { 0.0 };
        self.wait -= secs;
        if self.wait > 0.0 {
            return;
        } else if self.slow >= SECS_TO_SHED {
            self.scale = Some(self.scale * 0.6).filter(|&scale| scale >= SMALLEST_SCALE).unwrap_or(0.0);
        } else if self.fast >= SECS_TO_RECOVER {
            self.scale = (self.scale * 1.35).clamp(SMALLEST_SCALE, 1.0);
        } else {
            return;
        }
        (self.slow, self.fast, self.wait) = (0.0, 0.0, SECS_BETWEEN_STEPS);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs at a steady rate against a target of 64, and returns the scale.
    fn run(watchdog: &mut Watchdog, fps: f32, secs: f32) -> f32 {
        for _ in 0..(fps * secs) as u32 {
            watchdog.observe(fps.recip(), 64.0);
        }
        watchdog.scale()
    }

    #[test]
    fn it_sheds_in_steps_and_recovers_in_steps() {
        let watchdog = &mut Watchdog::default();
        assert_eq!([9.5, 0.5, 6.0, 6.0].map(|secs| run(watchdog, 32.0, secs)), [1.0, 0.6, 0.6 * 0.6, 0.0]);
        assert_eq!([19.5, 0.5, 20.0, 80.0].map(|secs| run(watchdog, 64.0, secs)), [0.0, 0.25, 0.25 * 1.35, 1.0]);
    }

    #[test]
    fn a_middling_rate_changes_nothing() {
        let watchdog = &mut Watchdog::default();
        run(watchdog, 32.0, 10.0);
        assert_eq!(run(watchdog, 52.0, 120.0), 0.6);
    }

    #[test]
    fn loading_does_not_count_but_a_crawl_does() {
        let watchdog = &mut Watchdog::default();
        for _ in 0..20 {
            run(watchdog, 64.0, 1.0);
            assert_eq!(run(watchdog, 0.5, 20.0), 1.0);
        }
        assert_eq!(run(watchdog, 2.0, 60.0), 0.0);
    }
}
