//! The pool, and who gets what.

use bevy::{prelude::*, render::renderer::RenderAdapterInfo};
use bevy_canopy_core::{Clock, Problems, validate};
use canopy_ambient::{
    Watchdog,
    budget::{Claim, Off, Request, Tier, allocate},
};
use wgpu_types::DeviceType;

use crate::{Ambient, AmbientRequest};

/// The one pool that all ambient effects share.
#[derive(Resource, Reflect, Clone, Copy, Debug, PartialEq)]
#[reflect(Resource, Default)]
pub struct AmbientBudget {
    /// Its size, in units. `None` is the tier's: 500, 1,400 or 3,000.
    #[reflect(@0..=1_000_000)]
    pub pool: Option<u32>,
    /// `None` is the device's.
    pub tier: Option<Tier>,
    /// The pool shrinks while the game stays under three quarters of this frame rate, and grows
    /// back above nine tenths. `None` turns that off.
    #[reflect(@1.0..=1000.0)]
    pub target_fps: Option<f32>,
}

impl Default for AmbientBudget {
    fn default() -> Self {
        Self { pool: None, tier: None, target_fps: Some(30.0) }
    }
}

/// The state of the pool in this frame.
#[derive(Resource, Clone, Copy, Debug, Default, PartialEq)]
pub struct AmbientUsage {
    /// The tier in force.
    pub tier: Tier,
    /// The pool's full size, in units.
    pub pool: u32,
    /// The share of it that the watchdog allows.
    pub scale: f32,
    /// The units that are granted.
    pub used: f32,
}

/// How many items an effect may have, or why it is off.
#[derive(Component, Clone, Copy, Debug, PartialEq, Deref)]
pub struct Grant(pub Result<u32, Off>);

impl Default for Grant {
    fn default() -> Self {
        Self(Err(Off::Pending))
    }
}

impl Grant {
    /// The count, which is 0 for an effect that is off.
    pub fn count(&self) -> u32 {
        self.0.unwrap_or(0)
    }
}

fn device_tier(adapter: Option<&RenderAdapterInfo>) -> Tier {
    match adapter.map(|adapter| adapter.device_type) {
        _ if cfg!(any(target_os = "android", target_os = "ios")) => Tier::Low,
        // With no renderer, no frame rate is at stake.
        None | Some(DeviceType::DiscreteGpu) => Tier::High,
        Some(DeviceType::IntegratedGpu | DeviceType::VirtualGpu) => Tier::Medium,
        Some(DeviceType::Cpu | DeviceType::Other) => Tier::Low,
    }
}

pub fn share_pool(
    mut askers: Query<(Entity, AnyOf<(Ref<Ambient>, Ref<AmbientRequest>)>, Option<&InheritedVisibility>, &mut Grant)>,
    budget: Res<AmbientBudget>,
    (time, clock, adapter): (Res<Time<Real>>, Res<Clock>, Option<Res<RenderAdapterInfo>>),
    mut usage: ResMut<AmbientUsage>,
    (mut watchdog, mut claims): (Local<Watchdog>, Local<[Vec<Claim>; 2]>),
    mut problems: Problems,
) {
    match budget.target_fps.filter(|_| validate(&*budget).is_ok()) {
        Some(_) if !clock.is_running() => {}
        Some(target) => watchdog.observe(time.delta_secs(), target),
        None => *watchdog = default(),
    }
    let [claims, unshed] = &mut *claims;
    claims.clear();
    for (entity, (ambient, own), visible, mut grant) in &mut askers {
        let Some(request) = ambient.as_ref().map(|ambient| ambient.request()).or(own.as_deref().copied()) else {
            continue;
        };
        let AmbientRequest { enabled, desired, min, priority, tier, weight } = request;
        let edited = ambient.as_ref().is_some_and(Ref::is_changed) || own.as_ref().is_some_and(Ref::is_changed);
        let valid = match &ambient {
            _ if !edited => grant.0 != Err(Off::Invalid),
            _ if min > desired => {
                problems.error(entity, format!("min is {min}, but must be at most desired, which is {desired}"));
                false
            }
            Some(ambient) => problems.check(entity, &**ambient),
            None => problems.check(entity, &request),
        };
        // Visibility is not yet known in an entity's first frame.
        let enabled = enabled && (grant.is_added() || visible.is_none_or(|visible| visible.get()));
        match valid {
            true => claims.push(Request { id: entity.to_bits(), enabled, desired, min, priority, tier, weight }.into()),
            false => _ = grant.set_if_neq(Grant(Err(Off::Invalid))),
        }
    }
    let tier = budget.tier.unwrap_or_else(|| device_tier(adapter.as_deref()));
    let (pool, scale) = (budget.pool.unwrap_or(tier.pool()), watchdog.scale());
    let used = allocate(f64::from(pool) * f64::from(scale), tier, claims) as f32;
    usage.set_if_neq(AmbientUsage { tier, pool, scale, used });
    unshed.clone_from(claims);
    if scale < 1.0 {
        allocate(pool.into(), tier, unshed);
    }
    for (claim, whole) in claims.iter().zip(&*unshed) {
        let answer = claim.grant.map_err(|reason| if whole.grant.is_ok() { Off::Shed } else { reason });
        if let Ok((.., mut grant)) = askers.get_mut(Entity::from_bits(claim.request.id)) {
            grant.set_if_neq(Grant(answer));
        }
    }
}
