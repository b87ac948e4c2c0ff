//! Sharing one pool. An effect that cannot be itself switches off; it never thins out.

use std::fmt;

/// How much garnish a device can afford.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect))]
pub enum Tier {
    /// Phones, browsers and software renderers: 500 units.
    #[default]
    Low,
    /// Integrated graphics: 1,400 units.
    Medium,
    /// A graphics card: 3,000 units.
    High,
}

impl Tier {
    /// The size of this tier's pool, in units.
    pub const fn pool(self) -> u32 {
        match self {
            Self::Low => 500,
            Self::Medium => 1400,
            Self::High => 3000,
        }
    }
}

/// The units that one particle costs, from its size in metres. It models the pixels that it fills.
pub fn weight(size: f32, additive: bool) -> f32 {
    ((size / 0.15).powi(2) * if additive { 1.25 } else { 1.0 }).clamp(0.25, 4.0)
}

/// What one effect asks of the pool.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Request {
    /// Breaks the last ties in rank, lowest first. It should stay with the effect.
    pub id: u64,
    /// A disabled effect holds nothing.
    pub enabled: bool,
    /// The count at which it looks its best.
    pub desired: u32,
    /// The count below which it no longer looks like itself.
    pub min: u32,
    /// Higher priorities are admitted first.
    pub priority: i32,
    /// The lowest tier on which it runs.
    pub tier: Tier,
    /// Units for each particle.
    pub weight: f32,
}

impl Request {
    /// The fewest particles that count as being on.
    fn least(&self) -> u32 {
        self.min.max(1)
    }

    fn cost(&self, count: u32) -> f64 {
        f64::from(count) * f64::from(self.weight)
    }

    /// Its count when everything is scaled by `factor` / 2³².
    fn scaled(&self, factor: u64) -> u32 {
        (((u64::from(self.desired) * factor) >> 32) as u32).max(self.least())
    }
}

/// Why an effect is off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect))]
pub enum Off {
    /// The pool has not been shared out since it asked.
    Pending,
    /// It is disabled or hidden, or asks for nothing.
    Disabled,
    /// Its settings were refused.
    Invalid,
    /// It needs a higher tier than the device has.
    AboveTier,
    /// Its minimum does not fit beside those of the effects ranked above it.
    NoRoom,
    /// It would fit, but the watchdog has shrunk the pool.
    Shed,
}

impl fmt::Display for Off {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Pending => "waiting for its first frame",
            Self::Disabled => "disabled",
            Self::Invalid => "its settings were refused",
            Self::AboveTier => "needs a higher tier",
            Self::NoRoom => "no room in the pool for its minimum",
            Self::Shed => "shed to recover the frame rate",
        })
    }
}

/// A request with its answer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Claim {
    /// What was asked.
    pub request: Request,
    /// A count between the request's `min` and `desired`, or why there is none.
    pub grant: Result<u32, Off>,
}

impl From<Request> for Claim {
    fn from(request: Request) -> Self {
        Self { request, grant: Err(Off::Pending) }
    }
}

/// Answers every claim from a pool of units, sorts them by rank, and returns the units used.
///
/// Rank goes by priority, then to the cheaper minimum, then by id. Minimums are admitted in that order,
/// skipping those that do not fit. All survivors are then scaled by the largest factor that fits.
pub fn allocate(pool: f64, tier: Tier, claims: &mut [Claim]) -> f64 {
    claims.sort_unstable_by(|Claim { request: a, .. }, Claim { request: b, .. }| {
        b.priority.cmp(&a.priority).then(a.cost(a.least()).total_cmp(&b.cost(b.least()))).then(a.id.cmp(&b.id))
    });
    let mut admitted = 0.0;
    for Claim { request, grant } in claims.iter_mut() {
        *grant = if request.min > request.desired || !(0.0..f32::INFINITY).contains(&request.weight) {
            Err(Off::Invalid)
        } else if !request.enabled || request.desired == 0 {
            Err(Off::Disabled)
        } else if request.tier > tier {
            Err(Off::AboveTier)
        } else if admitted + request.cost(request.least()) <= pool {
            admitted += request.cost(request.least());
            Ok(request.least())
        } else {
            Err(Off::NoRoom)
        };
    }
    let cost = |factor: u64| -> f64 {
        let survivors = claims.iter().filter(|claim| claim.grant.is_ok());
        survivors.fold(0.0, |sum, claim| sum + claim.request.cost(claim.request.scaled(factor)))
    };
    // Cost only grows with the factor, so its bits can be settled from the highest down.
    let factor = (0..=32).rev().fold(0, |factor, bit| {
        let larger = factor | 1 << bit;
        if larger <= 1 << 32 && cost(larger) <= pool { larger } else { factor }
    });
    let used = cost(factor);
    for Claim { request, grant } in claims {
        *grant = grant.map(|_| request.scaled(factor));
    }
    used
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn ask(desired: u32, min: u32) -> Request {
        Request { id: 0, enabled: true, desired, min, priority: 0, tier: Tier::Low, weight: 1.0 }
    }

    fn ranked(pool: u32, requests: &[Request]) -> Vec<Claim> {
        let mut claims: Vec<Claim> =
            (0..).zip(requests).map(|(id, request)| Request { id, ..*request }.into()).collect();
        allocate(pool.into(), Tier::Medium, &mut claims);
        claims
    }

    fn grants(pool: u32, requests: &[Request]) -> Vec<u32> {
        let mut claims = ranked(pool, requests);
        claims.sort_by_key(|claim| claim.request.id);
        claims.iter().map(|claim| claim.grant.unwrap_or(0)).collect()
    }

    #[test]
    fn known_pools_give_known_grants() {
        let (light, heavy) = (ask(1000, 200), ask(1000, 500));
        assert_eq!(grants(1500, &[light, light]), [750, 750]);
        assert_eq!(grants(2125, &[0.25, 4.0].map(|weight| Request { weight, ..light })), [500, 500]);
        assert_eq!(grants(600, &[10, 1].map(|priority| Request { priority, ..heavy })), [600, 0]);
        assert_eq!([499, 500].map(|pool| grants(pool, &[heavy])[0]), [0, 500]);
        assert_eq!(grants(13, &[ask(770, 13)]), [13]);
        assert_eq!(grants(u32::MAX, &[ask(u32::MAX, 0)]), [u32::MAX]);
    }

    #[test]
    fn each_refusal_has_its_reason_and_spares_the_rest() {
        let good = ask(100, 50);
        for (request, reason) in [
            (ask(10, 11), Off::Invalid),
            (Request { weight: f32::NAN, ..good }, Off::Invalid),
            (Request { weight: -1.0, ..good }, Off::Invalid),
            (Request { enabled: false, ..good }, Off::Disabled),
            (Request { tier: Tier::High, ..good }, Off::AboveTier),
            (Request { priority: 9, ..ask(900, 101) }, Off::NoRoom),
        ] {
            let answers: Vec<_> = ranked(100, &[request, good]).iter().map(|claim| claim.grant).collect();
            assert!(answers.contains(&Err(reason)) && answers.contains(&Ok(100)), "{answers:?}");
        }
    }

    #[test]
    fn weight_follows_area_within_its_bounds() {
        let weights = [weight(0.04, false), weight(0.15, false), weight(0.15, true), weight(1.0, false)];
        assert_eq!(weights, [0.25, 1.0, 1.25, 4.0]);
    }

    fn requests() -> impl Strategy<Value = Vec<Request>> {
        let request = (0u32..600, 0u32..2000, -2..3, 0.0f32..4.0).prop_map(|(min, more, priority, weight)| Request {
            priority,
            weight,
            ..ask(min + more, min)
        });
        prop::collection::vec(request, 0..9)
    }

    proptest! {
        #[test]
        fn grants_fit_the_pool_and_are_whole_or_nothing(pool in 0u32..6000, requests in requests()) {
            let claims = ranked(pool, &requests);
            let used: f64 = claims.iter().map(|claim| claim.request.cost(claim.grant.unwrap_or(0))).sum();
            prop_assert!(used <= f64::from(pool));
            for Claim { request, grant } in claims {
                prop_assert!(grant.ok().is_none_or(|count| (request.least()..=request.desired).contains(&count)));
            }
        }

        #[test]
        fn the_order_of_requests_does_not_matter(pool in 0u32..6000, requests in requests(), turn in 0usize..9) {
            let claims = ranked(pool, &requests);
            let mut shuffled: Vec<Claim> = claims.iter().rev().map(|claim| claim.request.into()).collect();
            shuffled.rotate_left(turn.min(claims.len()));
            allocate(pool.into(), Tier::Medium, &mut shuffled);
            prop_assert_eq!(shuffled, claims);
        }

        #[test]
        fn a_larger_pool_drops_an_effect_only_for_a_higher_one(pool in 0u32..3000, more in 1u32..1500, requests in requests()) {
            let (small, large) = (ranked(pool, &requests), ranked(pool + more, &requests));
            let first_change = small.iter().zip(&large).find(|(a, b)| a.grant.is_ok() != b.grant.is_ok());
            prop_assert!(first_change.is_none_or(|(_, now)| now.grant.is_ok()));
        }
    }
}
