//! Limits, plans and routes: the rules, as against the customers.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::scalar::keywords;
use super::{OneOrMore, PlanNumber, Statuses, is_default};
use crate::Allowance;
use crate::address::Range;
use crate::time::{Duration, Period};

/// A budget of calls over a window.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct LimitSpec {
    /// Up to 64 ASCII letters, digits, `_`, `-` and `.`. A new name starts new counters.
    pub name: String,
    /// Who gets a counter.
    pub per: Per,
    /// A duration of up to 366 days, `"month"` or `"billing_month"`. Every limit needs one, except a `"concurrent"`
    /// one. See docs/contract.md#windows.
    #[serde(default, skip_serializing_if = "is_default")]
    pub window: Option<Period>,
    /// How the limit counts. See docs/contract.md#windows.
    pub algorithm: Algorithm,
    /// The number for callers whose plan has none.
    #[serde(default, skip_serializing_if = "is_default")]
    pub default: Option<Allowance>,
    /// The names of the routes that it applies to. Without them, it applies to all that need a key.
    #[serde(default, skip_serializing_if = "is_default")]
    pub routes: Option<Vec<String>>,
    /// Whether it only counts and reports, and refuses nothing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub shadow: bool,
    /// The reply's header that says what a call cost. See docs/contract.md#costs-known-afterwards.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cost_header: Option<String>,
    /// Up to 20 percentages of a monthly limit, from 1 to 1,000, at which to send a notice. See
    /// docs/guides/selling-plans.md#get-notices.
    #[serde(default, skip_serializing_if = "is_default")]
    pub notify_at: Vec<u32>,
    /// The field of the reply's body that says what a call cost, or up to 8 to add up. See
    /// docs/contract.md#costs-in-the-body.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cost_field: Option<OneOrMore>,
    /// What each event costs in a stream that is cut short. Without it, each costs 1. See
    /// docs/contract.md#streams-that-are-cut-short.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cost_per_event: Option<u32>,
    /// The statuses that cost nothing, such as `["5xx", 404]`. See docs/contract.md#refunds.
    #[serde(default, skip_serializing_if = "is_default")]
    pub refund: Vec<Statuses>,
}

keywords!(Per { Org = "org", Key = "key", Ip = "ip" });
keywords!(Algorithm { Sliding = "sliding", Fixed = "fixed", Bucket = "bucket", Concurrent = "concurrent" });

/// The cap on unknown keys from one address, over a sliding window.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct AuthFailures {
    /// How many unknown keys an address may send in a window.
    pub max: u32,
    /// A duration.
    pub window: Duration,
    /// CIDR ranges that are never capped.
    #[serde(default)]
    pub exempt: Vec<Range>,
    /// Whether a capped address is refused even with a valid key.
    #[serde(default, skip_serializing_if = "is_default")]
    pub before_lookup: bool,
}

/// What a customer buys.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Plan {
    /// Up to 64 characters, shown to customers.
    pub name: String,
    /// With `false`, the plan has no access.
    #[serde(default = "has_api_by_default")]
    pub api: bool,
    /// How many working secrets an organisation may have. Without it, there is no cap.
    #[serde(default, skip_serializing_if = "is_default")]
    pub active_keys: Option<Allowance>,
    /// A number for each limit, by name. A monthly one may have `included` and `overage`. See
    /// docs/guides/selling-plans.md#included-credits-and-overage.
    #[serde(default)]
    pub limits: BTreeMap<String, PlanNumber>,
}

fn has_api_by_default() -> bool {
    true
}

/// What some requests need and cost.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Route {
    /// What a limit's `routes` calls it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: Option<String>,
    /// `{id}` is any text within a segment, `*` is one segment, and a final `**` is the rest. See
    /// docs/contract.md#routes.
    pub path: String,
    /// The methods that it covers. Without them, it covers all.
    #[serde(default, skip_serializing_if = "is_default")]
    pub methods: Option<Vec<String>>,
    /// Whether it needs no key.
    #[serde(default, skip_serializing_if = "is_default")]
    pub public: bool,
    /// The scope that a key must have.
    #[serde(default, skip_serializing_if = "is_default")]
    pub scope: Option<String>,
    /// What a call takes from each limit.
    #[serde(default = "one_call")]
    pub cost: u32,
}

fn one_call() -> u32 {
    1
}

impl Route {
    pub fn covers_method(&self, method: &[u8]) -> bool {
        let covers = |listed: &String| {
            let listed = listed.as_bytes();
            listed.eq_ignore_ascii_case(method)
                || (listed.eq_ignore_ascii_case(b"GET") && method.eq_ignore_ascii_case(b"HEAD"))
        };
        self.methods.as_ref().is_none_or(|methods| methods.iter().any(covers))
    }
}
