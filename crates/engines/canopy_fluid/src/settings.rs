//! The box, the gas in it, and what flows into it.

#[cfg(feature = "reflect")]
use bevy_reflect::{Reflect, std_traits::ReflectDefault};
use glam::{UVec3, Vec3};

/// A box of cubic cells. It stands on its origin: that is the middle of its bottom face.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Domain {
    /// Its length along each axis, in metres. The shorter ones are rounded to whole cells.
    pub size: Vec3,
    /// Cells along its longest edge.
    pub resolution: u32,
    /// The faces that gas can cross.
    pub open: Faces,
}

impl Default for Domain {
    fn default() -> Self {
        Self { size: Vec3::splat(2.0), resolution: 48, open: Faces::default() }
    }
}

impl Domain {
    /// A cell's edge, in metres.
    pub fn cell(&self) -> f32 {
        self.size.max_element() / self.resolution as f32
    }

    /// Cells along each axis.
    pub fn cells(&self) -> UVec3 {
        (self.size / self.cell()).round().as_uvec3().max(UVec3::splat(2))
    }
}

/// Which faces of a box are open. By default all but the bottom are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "reflect", derive(Reflect), reflect(Default))]
pub struct Faces {
    /// Towards −x.
    pub left: bool,
    /// Towards +x.
    pub right: bool,
    /// Towards −y.
    pub bottom: bool,
    /// Towards +y.
    pub top: bool,
    /// Towards −z.
    pub back: bool,
    /// Towards +z.
    pub front: bool,
}

impl Default for Faces {
    fn default() -> Self {
        Self { left: true, right: true, bottom: false, top: true, back: true, front: true }
    }
}

impl Faces {
    /// Every face open, or every face closed.
    pub const fn all(open: bool) -> Self {
        Self { left: open, right: open, bottom: open, top: open, back: open, front: open }
    }

    /// By axis, then low and high.
    pub(crate) fn by_axis(self) -> [[bool; 2]; 3] {
        [[self.left, self.right], [self.bottom, self.top], [self.back, self.front]]
    }
}

/// How the gas in a box behaves.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "reflect", derive(Reflect), reflect(Default))]
pub struct Air {
    /// The temperature of still air, in kelvin.
    #[cfg_attr(feature = "reflect", reflect(@50.0..=700.0))]
    pub temperature: f32,
    /// The acceleration of gravity, in m/s². Hot gas rises against it.
    #[cfg_attr(feature = "reflect", reflect(@-100.0..=100.0))]
    pub gravity: Vec3,
    /// Multiplies the lift of hot gas. 1 is physical.
    #[cfg_attr(feature = "reflect", reflect(@0.0..=20.0))]
    pub buoyancy: f32,
    /// How much heavier than air smoke of 1/m is, as a share. Dry ice is about 0.005.
    #[cfg_attr(feature = "reflect", reflect(@0.0..=1.0))]
    pub weight: f32,
    /// How fast small eddies are wound up again, in 1/s. More gives more curls.
    #[cfg_attr(feature = "reflect", reflect(@0.0..=50.0))]
    pub vorticity: f32,
    /// How fast smoke fades, in 1/s.
    #[cfg_attr(feature = "reflect", reflect(@0.0..=100.0))]
    pub dissipation: f32,
    /// How fast warm gas cools, in 1/s. Glowing gas radiates, and cools faster.
    #[cfg_attr(feature = "reflect", reflect(@0.0..=100.0))]
    pub cooling: f32,
    /// How fast gas in an open box takes on the speed of the wind, or comes to rest, in 1/s.
    #[cfg_attr(feature = "reflect", reflect(@0.0..=100.0))]
    pub drag: f32,
    /// How fuel burns.
    pub fire: Fire,
}

impl Default for Air {
    fn default() -> Self {
        Self {
            temperature: 293.0,
            gravity: Vec3::NEG_Y * 9.81,
            buoyancy: 1.0,
            weight: 0.0,
            vorticity: 4.0,
            dissipation: 0.3,
            cooling: 0.8,
            drag: 0.4,
            fire: Fire::default(),
        }
    }
}

/// How fuel burns.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "reflect", derive(Reflect), reflect(Default))]
pub struct Fire {
    /// How long one unit of fuel lasts, in seconds. Longer gives taller flames.
    #[cfg_attr(feature = "reflect", reflect(@0.02..=30.0))]
    pub burn_time: f32,
    /// The temperature of a flame's core, in kelvin. It sets the colour, as for a black body.
    #[cfg_attr(feature = "reflect", reflect(@800.0..=8000.0))]
    pub temperature: f32,
    /// The smoke that one unit of fuel leaves, in 1/m.
    #[cfg_attr(feature = "reflect", reflect(@0.0..=1000.0))]
    pub soot: f32,
    /// How fast burning gas swells, in volumes per second. A closed box has no room for it.
    #[cfg_attr(feature = "reflect", reflect(@0.0..=200.0))]
    pub expansion: f32,
    /// The luminance that a metre of gas at 2000 K gives off. Like emissive colour, exposure does not
    /// scale it.
    #[cfg_attr(feature = "reflect", reflect(@0.0..=100_000.0))]
    pub glow: f32,
}

impl Default for Fire {
    fn default() -> Self {
        Self { burn_time: 0.6, temperature: 2100.0, soot: 2.0, expansion: 1.0, glow: 30.0 }
    }
}

/// The state that a source gives to the gas inside it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Outflow {
    /// Light lost per metre, in 1/m.
    pub smoke: f32,
    /// Kelvin above still air.
    pub heat: f32,
    /// 1 is a full flame.
    pub fuel: f32,
    /// In the world, in m/s.
    pub velocity: Vec3,
    /// Random speed on top of that, in m/s.
    pub turbulence: f32,
}

impl Default for Outflow {
    fn default() -> Self {
        Self { smoke: 12.0, heat: 120.0, fuel: 0.0, velocity: Vec3::Y * 0.6, turbulence: 0.5 }
    }
}
