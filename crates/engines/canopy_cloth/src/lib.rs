//! A cloth solver on SIMD and threads.
