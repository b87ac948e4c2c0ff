//! A smoke and fire solver on SIMD and threads.
