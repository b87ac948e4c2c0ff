//! What a cloth is made of, and the world that it hangs in.

#[cfg(feature = "reflect")]
use bevy_reflect::{Reflect, std_traits::ReflectDefault};
use glam::Vec3;

/// How a cloth resists deformation and air. The default is cotton.
///
/// The threads run along the mesh's texture coordinates, or along its own axes if it has none.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "reflect", derive(Reflect), reflect(Default))]
pub struct Fabric {
    /// Mass per area, in kg/m². Silk is about 0.05, canvas 0.4.
    #[cfg_attr(feature = "reflect", reflect(@0.005..=20.0))]
    pub density: f32,
    /// Tension per unit of strain along the threads, in N/m.
    #[cfg_attr(feature = "reflect", reflect(@1.0..=1e6))]
    pub stretch: f32,
    /// Shear force per radian between the threads, in N/m. Less gives a closer drape.
    #[cfg_attr(feature = "reflect", reflect(@0.01..=1e6))]
    pub shear: f32,
    /// Bending rigidity, in N·m. More gives broader folds.
    #[cfg_attr(feature = "reflect", reflect(@0.0..=1.0))]
    pub bend: f32,
    /// How far the cloth between a pin and any point may lengthen along the threads, as a share.
    #[cfg_attr(feature = "reflect", reflect(@0.0..=10.0))]
    pub stretch_limit: f32,
    /// The same limit on the diagonal, where a weave gives far more.
    #[cfg_attr(feature = "reflect", reflect(@0.0..=10.0))]
    pub bias_limit: f32,
    /// How fast motion within the cloth dies away, in 1/s. It never slows the cloth as a whole.
    #[cfg_attr(feature = "reflect", reflect(@0.0..=100.0))]
    pub damping: f32,
    /// The drag coefficient for air that meets the cloth face on.
    #[cfg_attr(feature = "reflect", reflect(@0.0..=10.0))]
    pub drag: f32,
    /// The lift coefficient per radian, for air that meets it at a shallow angle. It makes flags flap.
    #[cfg_attr(feature = "reflect", reflect(@0.0..=10.0))]
    pub lift: f32,
    /// The drag coefficient for air that slides along it.
    #[cfg_attr(feature = "reflect", reflect(@0.0..=10.0))]
    pub skin_drag: f32,
}

impl Default for Fabric {
    fn default() -> Self {
        Self {
            density: 0.15,
            stretch: 5000.0,
            shear: 30.0,
            bend: 1e-4,
            stretch_limit: 0.01,
            bias_limit: 0.15,
            damping: 0.5,
            drag: 1.2,
            lift: 0.8,
            skin_drag: 0.04,
        }
    }
}

/// The forces on a cloth, and how much work its solver does.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "reflect", derive(Reflect), reflect(Default))]
pub struct Physics {
    /// The acceleration of gravity, in m/s².
    #[cfg_attr(feature = "reflect", reflect(@-1000.0..=1000.0))]
    pub gravity: Vec3,
    /// The density of the air, in kg/m³. At 0 there is no wind, drag or lift.
    #[cfg_attr(feature = "reflect", reflect(@0.0..=2000.0))]
    pub air_density: f32,
    /// Multiplies the lift that hot gas gives it. 1 is physical.
    #[cfg_attr(feature = "reflect", reflect(@0.0..=100.0))]
    pub plume_force: f32,
    /// The gap that the cloth keeps from colliders, in metres.
    #[cfg_attr(feature = "reflect", reflect(@0.001..=1.0))]
    pub thickness: f32,
    /// Keeps the cloth from passing through itself. Layers stay about one edge length apart.
    pub self_collision: bool,
    /// Stops solving once the cloth is at rest, until something disturbs it.
    pub sleeps: bool,
    /// Multiplies the number of substeps. Twice as many cost twice as much, and quarter the stretch.
    #[cfg_attr(feature = "reflect", reflect(@0.25..=8.0))]
    pub quality: f32,
}

impl Default for Physics {
    fn default() -> Self {
        Self {
            gravity: Vec3::NEG_Y * 9.81,
            air_density: 1.2,
            plume_force: 1.0,
            thickness: 0.01,
            self_collision: false,
            sleeps: true,
            quality: 1.0,
        }
    }
}
