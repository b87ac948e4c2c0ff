//! A CPU path tracer on SIMD and threads.
