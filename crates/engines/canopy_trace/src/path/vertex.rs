//! What a path carries from one vertex to the next.

use canopy_math::wide::*;

use crate::light::FAR;

/// The floats of a [`Path`] in a stream.
pub const FIELDS: usize = 19;

pub mod state {
    /// The bits that count scattering events.
    pub const BOUNCES: u32 = 0xff;
    /// It has bounced off something rough.
    pub const BLURRED: u32 = 1 << 8;
    /// It has only passed through glass since the camera, so it sees the backdrop.
    pub const DIRECT: u32 = 1 << 9;
    /// It measures the light at a point whose suns are counted apart, and has not bounced yet.
    pub const PROBE: u32 = 1 << 10;
}

/// Eight paths, on their way to their next vertex.
#[derive(Clone, Copy)]
pub struct Path<S: Simd> {
    pub origin: V8<S>,
    pub direction: V8<S>,
    /// Its number within the wave.
    pub pixel: U8<S>,
    pub throughput: V8<S>,
    /// The density of the last bounce, and 0 for a camera or a mirror.
    pub density: F8<S>,
    /// The normal that the light tree was given at the last bounce.
    pub normal: V8<S>,
    /// How far behind the origin that bounce lies, past clear panes.
    pub travelled: F8<S>,
    pub key: U8<S>,
    pub state: U8<S>,
    /// The share of a fire's glow that no shadow ray has counted.
    pub glow: F8<S>,
}

impl<S: Simd> Path<S> {
    /// Paths that have met nothing yet.
    #[inline(always)]
    pub fn new(origin: V8<S>, direction: V8<S>, pixel: U8<S>, key: U8<S>, state: u32) -> Self {
        let simd = pixel.simd;
        let (zero, one, state) = (splat(simd, 0.0), splat(simd, 1.0), U8::splat(simd, state));
        let (throughput, normal) = (V8::uniform(one), V8::zero(simd));
        Self { origin, direction, pixel, throughput, density: zero, normal, travelled: zero, key, state, glow: one }
    }

    #[inline(always)]
    pub fn from_fields(fields: &[F8<S>]) -> Self {
        Self {
            origin: V8::new(fields[0], fields[1], fields[2]),
            direction: V8::new(fields[3], fields[4], fields[5]),
            pixel: fields[7].bitcast(),
            throughput: V8::new(fields[8], fields[9], fields[10]),
            density: fields[11],
            normal: V8::new(fields[12], fields[13], fields[14]),
            travelled: fields[15],
            key: fields[16].bitcast(),
            state: fields[17].bitcast(),
            glow: fields[18],
        }
    }

    /// Its fields, with the ray's limit in its place.
    #[inline(always)]
    #[rustfmt::skip]
    pub fn to_fields(self) -> [F8<S>; FIELDS] {
        let Self { origin: o, direction: d, throughput: t, normal: n, .. } = self;
        [
            o.x, o.y, o.z, d.x, d.y, d.z, splat(o.x.simd, FAR), self.pixel.bitcast(), t.x, t.y, t.z, self.density,
            n.x, n.y, n.z, self.travelled, self.key.bitcast(), self.state.bitcast(), self.glow,
        ]
    }

    #[inline(always)]
    pub fn bounces(&self) -> I8<S> {
        (self.state & state::BOUNCES).cast_signed()
    }
}
