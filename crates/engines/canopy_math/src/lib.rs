//! What the `bevy_canopy` engines share: SIMD dispatch, wide maths, grids, and the data that passes
//! from one engine to another.

pub mod bounds;
pub mod collider;
pub mod grid;
pub mod medium;
pub mod noise;
pub mod sheet;
pub mod simd;
pub mod skin;
pub mod wide;
pub mod wind;
