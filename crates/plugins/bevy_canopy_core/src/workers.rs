//! The threads that the engines run on.

use std::{
    num::NonZero,
    sync::{Arc, Mutex, mpsc},
    thread::available_parallelism,
};

use bevy::prelude::*;
use canopy_math::simd::{SimdLimit, pool};
use rayon::ThreadPool;

use crate::CanopySystems;

/// How much of the machine the suite uses. Results do not depend on the thread count.
#[derive(Resource, Reflect, Clone, Copy, Debug, PartialEq)]
#[reflect(Resource, Default)]
pub struct Execution {
    /// Worker threads asked for. The machine's own count caps it.
    #[reflect(@1..=1024)]
    pub threads: u32,
    /// The widest instruction set to use.
    pub simd: SimdLimit,
}

impl Default for Execution {
    fn default() -> Self {
        Self { threads: 16, simd: SimdLimit::Best }
    }
}

/// The worker threads, which all plugins share.
///
/// Rayon runs a job from outside only when it has nothing else to do, so in a single pool a step
/// would wait for a whole trace. Work that a frame waits for therefore has threads of its own.
#[derive(Resource, Clone)]
pub struct Workers {
    foreground: Arc<ThreadPool>,
    background: Arc<ThreadPool>,
    execution: Execution,
}

impl Workers {
    fn new(execution: Execution) -> Self {
        let threads = (execution.threads as usize).clamp(1, available_parallelism().map_or(1, NonZero::get));
        let start = || Arc::new(pool(threads, execution.simd).expect("the system starts a thread per core"));
        Self { foreground: start(), background: start(), execution }
    }

    /// Runs engine work that this frame needs, and waits for it.
    pub fn run<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R {
        self.foreground.install(work)
    }

    /// Starts engine work that this frame needs, beside what it [`run`](Self::run)s until it takes the result.
    pub fn begin<R: Send + 'static>(&self, work: impl FnOnce() -> R + Send + 'static) -> mpsc::Receiver<R> {
        let (sender, result) = mpsc::sync_channel(1);
        self.foreground.spawn(move || _ = sender.send(work()));
        result
    }

    /// Starts engine work that no frame waits for.
    pub fn spawn(&self, work: impl FnOnce() + Send + 'static) {
        self.background.spawn(work);
    }

    /// [`spawn`](Self::spawn)s work that is timed. Other spawned work waits until it ends.
    pub fn spawn_alone(&self, work: impl FnOnce() + Send + 'static) {
        let (hold, released) = mpsc::channel::<()>();
        let released = Mutex::new(released);
        self.background.spawn_broadcast(move |_| _ = released.lock().map(|released| released.recv()));
        self.foreground.spawn(move || {
            work();
            drop(hold);
        });
    }

    /// The number of threads that share a piece of work.
    pub fn threads(&self) -> usize {
        self.foreground.current_num_threads()
    }
}

pub(crate) fn plugin(app: &mut App) {
    let execution = *app.world_mut().get_resource_or_init::<Execution>();
    app.insert_resource(Workers::new(execution))
        .add_systems(PostUpdate, restart_workers.before(CanopySystems::Prepare));
}

fn restart_workers(execution: Res<Execution>, mut workers: ResMut<Workers>) {
    if workers.execution != *execution {
        *workers = Workers::new(*execution);
    }
}
