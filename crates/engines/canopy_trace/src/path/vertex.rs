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
    /// It comes straight from a bounce that might have been aimed at a patch of sunlight.
    pub const SHARED: u32 = 1 << 11;
    /// It was aimed at one, and ends there. The bits from [`FACET_SHIFT`] on hold its facet.
    pub const AIMED: u32 = 1 << 12;
    pub const FACET_SHIFT: u32 = 13;
}

/// Sixteen paths, on their way to their next vertex.
#[derive(Clone, Copy)]
pub struct Path<S: Simd> {
    pub origin: Vw<S>,
    pub direction: Vw<S>,
    /// Its number within the wave.
    pub pixel: Uw<S>,
    pub throughput: Vw<S>,
    /// The density of the last bounce, and 0 for a camera or a mirror.
    pub density: Fw<S>,
    /// The normal that the light tree was given at the last bounce.
    pub normal: Vw<S>,
    /// How far behind the origin that bounce lies, past clear panes.
    pub travelled: Fw<S>,
    pub key: Uw<S>,
    pub state: Uw<S>,
    /// The share of a fire's glow that no shadow ray has counted.
    pub glow: Fw<S>,
}

impl<S: Simd> Path<S> {
    /// Paths that have met nothing yet.
    #[inline(always)]
    pub fn new(origin: Vw<S>, direction: Vw<S>, pixel: Uw<S>, key: Uw<S>, state: u32) -> Self {
        let simd = pixel.simd;
        let (zero, one, state) = (splat(simd, 0.0), splat(simd, 1.0), Uw::splat(simd, state));
        let (throughput, normal) = (Vw::uniform(one), Vw::zero(simd));
        Self { origin, direction, pixel, throughput, density: zero, normal, travelled: zero, key, state, glow: one }
    }

    #[inline(always)]
    pub fn from_fields(fields: &[Fw<S>]) -> Self {
        Self {
            origin: Vw::new(fields[0], fields[1], fields[2]),
            direction: Vw::new(fields[3], fields[4], fields[5]),
            pixel: fields[7].bitcast(),
            throughput: Vw::new(fields[8], fields[9], fields[10]),
            density: fields[11],
            normal: Vw::new(fields[12], fields[13], fields[14]),
            travelled: fields[15],
            key: fields[16].bitcast(),
            state: fields[17].bitcast(),
            glow: fields[18],
        }
    }

    /// Its fields, with the ray's limit in its place.
    #[inline(always)]
    #[rustfmt::skip]
    pub fn to_fields(self) -> [Fw<S>; FIELDS] {
        let Self { origin: o, direction: d, throughput: t, normal: n, .. } = self;
        [
            o.x, o.y, o.z, d.x, d.y, d.z, splat(o.x.simd, FAR), self.pixel.bitcast(), t.x, t.y, t.z, self.density,
            n.x, n.y, n.z, self.travelled, self.key.bitcast(), self.state.bitcast(), self.glow,
        ]
    }

    #[inline(always)]
    pub fn is_aimed(&self) -> Mw<S> {
        has_bits(self.state, state::AIMED)
    }

    #[inline(always)]
    pub fn bounces(&self) -> Iw<S> {
        (self.state & state::BOUNCES).cast_signed()
    }
}
