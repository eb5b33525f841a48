//! The `[identity]` table.

use serde::{Deserialize, Serialize};

use super::scalar::keywords;

/// Callers whom the gateway has already authenticated, and the claims that name them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct IdentitySpec {
    /// What verifies callers.
    pub source: IdentitySource,
    /// Where Envoy's `jwt_authn` leaves the claims.
    #[serde(default = "default_payload")]
    pub payload: String,
    /// The claim that holds the organisation's id.
    #[serde(default = "default_org")]
    pub org: String,
    /// The claim that holds the key's id.
    #[serde(default = "default_key")]
    pub key: String,
    /// The claim that holds the plan's name.
    #[serde(default = "default_plan")]
    pub plan: String,
    /// The claim that holds the scopes.
    #[serde(default = "default_scopes")]
    pub scopes: String,
    /// The plan of a caller whose own is missing or unknown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub default_plan: Option<String>,
    /// How many callers may have counters on one edge. Past that, new ones get 503.
    #[serde(default = "default_max_callers")]
    pub max_callers: u32,
}

impl IdentitySpec {
    /// The `failed_status_in_metadata` by which the filter learns that the issuer's keys cannot be fetched.
    pub const JWT_FAILURE: &str = "cupo_failure";
    /// Its `message` then.
    pub const NO_KEY_SET: &str = "Jwks remote fetch is failed";
    /// The filter state in which the native module finds the claims.
    pub const CLAIMS_STATE: &str = "cupo_claims";

    /// The names of the claims for the organisation, the key, the plan and the scopes.
    pub fn claim_names(&self) -> [&str; 4] {
        [&self.org, &self.key, &self.plan, &self.scopes]
    }
}

keywords!(IdentitySource {
    /// The claims that Envoy's `jwt_authn` verified.
    Jwt = "jwt",
    /// The metadata that an `ext_authz` service returned.
    ExtAuthz = "ext_authz",
    /// The npm package's `identify` function, which also stands in for the other two there.
    Function = "function",
});

fn default_payload() -> String {
    "payload".into()
}

fn default_org() -> String {
    "org".into()
}

fn default_key() -> String {
    "sub".into()
}

fn default_plan() -> String {
    "plan".into()
}

fn default_scopes() -> String {
    "scope".into()
}

fn default_max_callers() -> u32 {
    500_000
}
