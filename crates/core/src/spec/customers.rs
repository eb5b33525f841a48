//! Organisations, keys and their overrides, in a policy file or in a server's directory.

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::is_default;
use crate::time::{Millis, Timestamp};
use crate::{Allowance, Anchor, KeyHash};

/// A customer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Org {
    /// Up to 128 printable ASCII characters.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub id: SmolStr,
    /// A plan's name.
    #[serde(default, skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub plan: Option<SmolStr>,
    /// Whether its keys get 403 `account_suspended`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub suspended: bool,
    /// A list of overrides.
    #[serde(default, skip_serializing_if = "is_default")]
    pub overrides: Vec<Override>,
    /// The day and the time in UTC at which each `"billing_month"` starts. See
    /// docs/guides/selling-plans.md#billing-dates.
    #[serde(default, skip_serializing_if = "is_default")]
    pub billing_anchor: Option<Anchor>,
    /// When a server gave it an anchor with other periods than the one before.
    #[serde(default, skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "schema", schemars(skip))]
    pub anchored_at: Option<Timestamp>,
    /// A server described it in a way that this release does not understand, so its calls get 503.
    #[serde(skip)]
    pub is_unreadable: bool,
}

/// An API key, known by the hash of its secret.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Key {
    /// Up to 128 printable ASCII characters.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub id: SmolStr,
    /// Its organisation. It is required if any limit is per `org`.
    #[serde(default, skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub org: Option<SmolStr>,
    /// The output of `printf %s "$SECRET" | sha256sum`.
    // Every key in a policy or a directory has one. See `without_secret` for those that do not.
    #[serde(deserialize_with = "KeyHash::required")]
    #[cfg_attr(feature = "schema", schemars(with = "KeyHash"))]
    pub sha256: Option<KeyHash>,
    /// The `sha256` of its secret before a rotation, and `until`, the time at which that secret stops working.
    #[serde(default, skip_serializing_if = "is_default")]
    pub previous: Option<Box<Previous>>,
    /// Its scopes. Without the field it has all, and with `[]` none.
    #[serde(default, skip_serializing_if = "is_default")]
    pub scopes: Option<Vec<String>>,
    /// When it stops working.
    #[serde(default, skip_serializing_if = "is_default")]
    pub expires_at: Option<Timestamp>,
    /// Whether it gets 401 `revoked_api_key`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub revoked: bool,
    /// Whether it gets 403 `account_suspended`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub suspended: bool,
    /// A list of overrides, for limits per `key`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub overrides: Vec<Override>,
    /// A server described it in a way that this release does not understand, so its calls get 503.
    #[serde(skip)]
    pub is_unreadable: bool,
}

/// A rotated secret, valid until a set time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Previous {
    pub sha256: KeyHash,
    pub until: Timestamp,
}

/// Whether a known secret authenticates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Active,
    Revoked,
    Expired,
}

impl Key {
    /// A key with every scope and no end.
    pub fn new(id: impl Into<SmolStr>, org: Option<SmolStr>, sha256: KeyHash) -> Self {
        Self { sha256: Some(sha256), ..Self::without_secret(id, org) }
    }

    /// The key of a caller whom a token or a log names, or of an example. No secret leads to it.
    pub fn without_secret(id: impl Into<SmolStr>, org: Option<SmolStr>) -> Self {
        Self {
            id: id.into(),
            org,
            sha256: None,
            previous: None,
            scopes: None,
            expires_at: None,
            revoked: false,
            suspended: false,
            overrides: Vec::new(),
            is_unreadable: false,
        }
    }

    /// The hashes that lead to this key, the current one first.
    pub fn hashes(&self) -> impl Iterator<Item = KeyHash> {
        self.sha256.into_iter().chain(self.previous.as_ref().map(|previous| previous.sha256))
    }

    /// The standing of its current secret.
    pub fn current_standing(&self, now: Millis) -> Standing {
        if self.revoked {
            Standing::Revoked
        } else if self.expires_at.is_some_and(|end| end.0 <= now) {
            Standing::Expired
        } else {
            Standing::Active
        }
    }

    /// The standing of one of this key's [`hashes`](Self::hashes).
    pub fn standing(&self, hash: &KeyHash, now: Millis) -> Standing {
        let overlap_ended = |previous: &Previous| previous.sha256 == *hash && previous.until.0 <= now;
        match self.current_standing(now) {
            Standing::Active if self.previous.as_deref().is_some_and(overlap_ended) => Standing::Expired,
            standing => standing,
        }
    }

    /// How many of a plan's `active_keys` this key takes: two during a rotation's overlap.
    pub fn active_secrets(&self, now: Millis) -> u64 {
        self.hashes().filter(|hash| self.standing(hash, now) == Standing::Active).count() as u64
    }

    /// Takes a new secret, and keeps the current one valid `until` then. An older overlap ends.
    pub fn rotate(&mut self, sha256: KeyHash, until: Timestamp) {
        self.previous = self.sha256.replace(sha256).map(|sha256| Box::new(Previous { sha256, until }));
    }

    pub fn has_scope(&self, scope: &str) -> bool {
        self.scopes.as_ref().is_none_or(|scopes| scopes.iter().any(|held| held == scope))
    }
}

/// A change to one limit's number for one customer or key.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Override {
    /// A limit's name.
    pub limit: String,
    /// Sets the number.
    #[serde(default, skip_serializing_if = "is_default")]
    pub max: Option<Allowance>,
    /// Raises the number, and never lowers it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub at_least: Option<Allowance>,
    /// When it starts to apply.
    #[serde(default, skip_serializing_if = "is_default")]
    pub from: Option<Timestamp>,
    /// When it no longer applies.
    #[serde(default, skip_serializing_if = "is_default")]
    pub until: Option<Timestamp>,
}

impl Override {
    pub fn is_in_force(&self, now: Millis) -> bool {
        self.from.is_none_or(|from| from.0 <= now) && self.until.is_none_or(|until| now < until.0)
    }
}
