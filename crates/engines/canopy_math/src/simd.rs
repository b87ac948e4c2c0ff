//! Run-time choice of instruction set.
//!
//! A kernel is written once, as an `#[inline(always)]` function generic over [`Simd`], and entered
//! through [`dispatch!`](crate::dispatch). Anything that is not inlined into that call, a rayon
//! closure above all, loses the instruction set: dispatch inside the closure.

use std::cell::Cell;

pub use fearless_simd::{Level, Simd};
use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};

/// The widest instruction set that kernels may use. The machine may offer less.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect))]
pub enum SimdLimit {
    /// Plain Rust, as on a processor with no vector unit that we know.
    Scalar,
    /// AVX2 or NEON.
    Avx2,
    /// The best that the machine has.
    #[default]
    Best,
}

impl SimdLimit {
    /// Every limit, from the narrowest.
    pub const ALL: [Self; 3] = [Self::Scalar, Self::Avx2, Self::Best];

    /// What this limit comes to on this machine.
    pub fn level(self) -> Level {
        let best = Level::new();
        match self {
            Self::Scalar => Level::fallback(),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => best.as_avx2().map_or(best, Level::Avx2),
            _ => best,
        }
    }

    /// The name of the instruction set that this limit comes to.
    pub fn name(self) -> &'static str {
        match self.level() {
            #[cfg(target_arch = "x86_64")]
            Level::Avx512(_) => "AVX-512",
            #[cfg(target_arch = "x86_64")]
            Level::Avx2(_) => "AVX2",
            #[cfg(target_arch = "aarch64")]
            Level::Neon(_) => "NEON",
            _ => "scalar",
        }
    }
}

thread_local! {
    static LIMIT: Cell<SimdLimit> = const { Cell::new(SimdLimit::Best) };
}

/// The instruction set of the calling thread.
#[inline]
pub fn level() -> Level {
    LIMIT.get().level()
}

/// Starts a pool whose threads keep to `limit`. Engines run on whichever pool calls them.
pub fn pool(threads: usize, limit: SimdLimit) -> Result<ThreadPool, ThreadPoolBuildError> {
    ThreadPoolBuilder::new()
        .num_threads(threads)
        .thread_name(|index| format!("canopy {index}"))
        .start_handler(move |_| LIMIT.set(limit))
        .build()
}

/// Evaluates an expression with a [`Simd`] token for the calling thread's instruction set.
///
/// Three versions are compiled on x86-64 (AVX-512, AVX2, scalar) and two on AArch64 (NEON, scalar).
/// The SSE levels would double the build time for processors too old to run Bevy well.
#[macro_export]
macro_rules! dispatch {
    ($simd:ident => $body:expr) => {
        match $crate::simd::level() {
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Level::Avx512($simd) => $crate::outline!($simd => $body),
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Level::Avx2($simd) => $crate::outline!($simd => $body),
            #[cfg(target_arch = "aarch64")]
            $crate::simd::Level::Neon($simd) => $crate::outline!($simd => $body),
            _ => {
                let $simd = $crate::simd::scalar();
                $crate::outline!($simd => $body)
            }
        }
    };
}

/// Evaluates an expression with a token's instruction set enabled. It is the body of a generic
/// function that is too large to inline into each caller.
#[macro_export]
macro_rules! outline {
    ($simd:expr => $body:expr) => {
        $crate::simd::Simd::vectorize(
            $simd,
            #[inline(always)]
            || $body,
        )
    };
}

/// The token of the scalar versions.
#[inline(always)]
pub fn scalar() -> fearless_simd::Fallback {
    fearless_simd::Fallback::new()
}
