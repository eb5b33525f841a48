//! Callers whom something other than a cupo key identified.

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::spec::{Key, Org, Per, Standing};
use crate::{Call, Caller, Code, Decision, KeyHash, Millis, Pending, Rules, is_valid_id};

/// What a verified token, an authorisation service or the provider's own function says of a caller.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Claims {
    pub org: Option<SmolStr>,
    /// Without it, the organisation is its own one key.
    pub key: Option<SmolStr>,
    pub plan: Option<SmolStr>,
    pub scopes: Vec<SmolStr>,
}

impl Claims {
    /// The id under which a directory may know the key.
    pub fn key_id(&self) -> Option<&SmolStr> {
        self.key.as_ref().or(self.org.as_ref())
    }
}

impl Rules {
    /// The steps for a verified caller. `org` and `key` are what a directory holds under the claimed ids:
    /// their overrides and suspensions apply, and the organisation's plan does if the claims name no known one.
    pub fn assess_claims(
        &self,
        call: &Call,
        claims: &Claims,
        org: Option<&Org>,
        key: Option<&Key>,
        now: Millis,
    ) -> Pending {
        let lacks_org = claims.org.is_none() && self.limits().iter().any(|limit| limit.per == Per::Org);
        let are_ids = [&claims.org, &claims.key].into_iter().flatten().all(|id| is_valid_id(id));
        let Some(key_id) = claims.key_id().filter(|_| are_ids && !lacks_org) else {
            // No guess at a secret, so no failure against the address.
            return Pending::decided(Decision::refused(Code::InvalidApiKey));
        };
        let default_plan =
            self.spec().identity.as_ref().and_then(|identity| identity.default_plan.as_deref());
        let plans = [claims.plan.as_deref(), org.and_then(|org| org.plan.as_deref()), default_plan];
        let plan = plans.into_iter().flatten().find(|name| self.plan(name).is_some());
        let org = Org {
            // An empty id carries the plan of a caller who has no organisation.
            id: claims.org.clone().unwrap_or_default(),
            plan: plan.map(SmolStr::from),
            ..org.cloned().unwrap_or_default()
        };
        // Another organisation's key of the same id is not this one.
        let known = key.filter(|key| key.org == claims.org);
        let standing = known.map_or(Standing::Active, |key| key.standing(&key.sha256, now));
        let mut key = known.cloned().unwrap_or_else(|| Key::new(key_id.clone(), None, KeyHash([0; 32])));
        let needed = self.route_of(call).and_then(|route| route.scope.as_ref());
        let held = needed.filter(|&needed| claims.scopes.iter().any(|scope| scope == needed));
        key.scopes = Some(held.into_iter().cloned().collect());

        let pending = self.assess_caller(call, Caller { key: &key, org: Some(&org) }, standing, now);
        let has_no_plan = plan.is_none() && !self.plans().is_empty();
        if has_no_plan && standing == Standing::Active && !key.suspended && !org.suspended {
            return Pending::decided(pending.uncounted().refused_instead(Code::NotInPlan));
        }
        pending
    }
}
