//! What the `bevy_canopy` engines share: SIMD dispatch, wide maths, grids, and the data that passes
//! from one engine to another.

pub mod grid;
pub mod medium;
pub mod simd;
pub mod wide;
pub mod wind;
