//! A CPU path tracer on SIMD and threads.
//!
//! Fill a [`Description`], prepare it as a [`Scene`], and [`render`] it through a [`Camera`]. Paths
//! advance in waves: each stage handles a thousand of them, sixteen to an instruction.

pub mod bench;
mod bsdf;
mod bvh;
mod camera;
mod feel;
mod intersect;
mod light;
mod material;
mod mesh;
mod overlay;
mod path;
mod render;
mod sampler;
mod scene;
mod stream;
mod surface;
mod texture;
mod volume;

pub use camera::{Aperture, Camera, Projection};
pub use feel::{Feeler, Touch, feel};
pub use light::{Cone, Cube, Lamp, Sky, Sun};
pub use material::{Coverage, Map, Maps, Material};
pub use mesh::{MAX_TRIANGLES, Mesh, Vertices};
pub use overlay::{Overlay, draw_overlays};
pub use path::{Eye, Gather, Layer, Site, Transport, WAVE};
pub use render::{Pass, render};
pub use sampler::fibonacci_direction;
pub use scene::{Backdrop, Description, Instance, Past, Scene, Sides};
pub use texture::{Texels, Texture, Wrap};
pub use volume::Volume;
