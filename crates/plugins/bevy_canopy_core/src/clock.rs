//! Fixed steps of simulated time.
//!
//! The suite keeps its own clock, because a gas step is too dear to take at a game's physics rate,
//! and Bevy's fixed clock may run 16 steps to catch up. It follows `Time<Virtual>`, so pausing or
//! slowing the game does the same to smoke and cloth.

use std::time::Duration;

use bevy::{
    ecs::schedule::{ScheduleLabel, SingleThreadedExecutor},
    prelude::*,
};

use crate::CanopySystems;

/// The schedule that advances every simulation by [`Clock::step_secs`].
#[derive(ScheduleLabel, Clone, Debug, PartialEq, Eq, Hash)]
pub struct Step;

/// The phases of a [`Step`], in order.
#[derive(SystemSet, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StepSystems {
    /// Gathers wind and colliders.
    Surroundings,
    /// Advances smoke and fire.
    Fluid,
    /// Ends the step of cloth, which has run beside that of the gas.
    Cloth,
}

/// Simulated time.
#[derive(Resource, Reflect, Clone, Debug)]
#[reflect(Resource, Default)]
pub struct Clock {
    /// Stops smoke and cloth, and lets path-traced cameras converge.
    pub paused: bool,
    /// Steps per simulated second, held between 10 and 240.
    pub rate: u32,
    /// The most steps in one frame. A slower frame slows the simulation rather than the next frame.
    pub max_steps: u32,
    requested: u32,
    steps: u64,
    elapsed: Duration,
    overstep: Duration,
    frame: Duration,
    frame_steps: u32,
    frame_steps_done: u32,
    running: bool,
}

impl Default for Clock {
    fn default() -> Self {
        Self {
            paused: false,
            rate: 30,
            max_steps: 2,
            requested: 0,
            steps: 0,
            elapsed: Duration::ZERO,
            overstep: Duration::ZERO,
            frame: Duration::ZERO,
            frame_steps: 0,
            frame_steps_done: 0,
            running: true,
        }
    }
}

impl Clock {
    /// The length of a step.
    pub fn step(&self) -> Duration {
        Duration::from_secs(1) / self.rate.clamp(10, 240)
    }

    /// The length of a step, in seconds.
    pub fn step_secs(&self) -> f32 {
        self.step().as_secs_f32()
    }

    /// Takes one extra step on the next frame, even while paused.
    pub fn step_once(&mut self) {
        self.requested = self.requested.saturating_add(1);
    }

    /// Steps completed so far.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// Simulated time at the end of the last completed step.
    pub fn elapsed(&self) -> Duration {
        self.elapsed
    }

    /// How far the frame lies past the last step, from 0 to 1 step. Displays blend by it.
    pub fn overstep_fraction(&self) -> f32 {
        self.overstep.div_duration_f32(self.step()).min(1.0)
    }

    /// The game time that this frame covers, with no cap. While paused, only
    /// [`step_once`](Self::step_once) adds to it.
    pub fn frame(&self) -> Duration {
        self.frame
    }

    /// Within a [`Step`]: how many of this frame's steps are still to run, this one included.
    /// Something that moves towards its current transform covers one over this of the way.
    pub fn steps_left(&self) -> u32 {
        self.frame_steps - self.frame_steps_done
    }

    /// Whether time passes: neither this clock nor `Time<Virtual>` is paused.
    pub fn is_running(&self) -> bool {
        self.running && !self.paused
    }

    fn begin_frame(&mut self, delta: Duration) {
        let step = self.step();
        let delta = if self.paused { Duration::ZERO } else { delta };
        self.overstep += delta;
        self.frame = delta + step * self.requested;
        let due = (self.overstep.as_nanos() / step.as_nanos()) as u32;
        self.overstep -= step * due;
        self.frame_steps = due.min(self.max_steps.max(1)) + std::mem::take(&mut self.requested);
        self.frame_steps_done = 0;
    }

    fn end_step(&mut self) {
        self.elapsed += self.step();
        self.steps += 1;
        self.frame_steps_done += 1;
    }
}

pub(crate) fn plugin(app: &mut App) {
    use StepSystems::{Cloth, Fluid, Surroundings};

    let mut schedule = Schedule::new(Step);
    // The engines bring their own threads.
    schedule.set_executor(SingleThreadedExecutor::new());
    schedule.configure_sets((Surroundings, Fluid, Cloth).chain());
    app.init_resource::<Clock>()
        .add_schedule(schedule)
        .add_systems(PostUpdate, run_steps.in_set(CanopySystems::Simulate));
}

fn run_steps(world: &mut World) {
    let (delta, running) =
        world.get_resource::<Time<Virtual>>().map_or((Duration::ZERO, false), |time| (time.delta(), !time.is_paused()));
    let mut clock = world.resource_mut::<Clock>();
    clock.running = running;
    clock.begin_frame(delta);
    for _ in 0..clock.frame_steps {
        world.run_schedule(Step);
        world.resource_mut::<Clock>().end_step();
    }
}
