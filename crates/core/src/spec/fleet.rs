//! Where counters live, and how an edge reaches its servers.

use serde::{Deserialize, Serialize};

use super::scalar::keywords;
use crate::time::Duration;

/// Where counters live, and what happens when they cannot be reached.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct CountersSpec {
    /// Where to count. Without it, an edge that has a server counts there, except in a Worker. See
    /// docs/guides/production/shared-counters.md.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub store: Option<CounterStore>,
    /// What happens to a call when the shared counters do not answer within `timeout`. See
    /// docs/guides/production/shared-counters.md#when-the-counters-are-unreachable.
    pub on_failure: OnFailure,
    /// How long a call waits for shared counters.
    pub timeout: Duration,
}

impl Default for CountersSpec {
    fn default() -> Self {
        Self { store: None, on_failure: OnFailure::Local, timeout: Duration(250) }
    }
}

impl CountersSpec {
    /// Whether an edge is to spend from a server's counters.
    pub fn are_shared(&self, has_server: bool) -> bool {
        self.store.map_or(has_server, |store| store == CounterStore::Server)
    }
}

keywords!(CounterStore { Local = "local", Server = "server" });

keywords!(OnFailure {
    /// Enforce the same limits on the edge's own counters.
    Local = "local",
    /// Answer 503.
    Deny = "deny",
    /// Let calls through, and charge them afterwards.
    Allow = "allow",
});

/// How the filter reaches its servers, and what it tells of each call.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct EdgeSpec {
    /// The `cupo serve` that holds the directory.
    pub server: Option<Endpoint>,
    pub counters: Option<Endpoint>,
    #[serde(skip_serializing_if = "super::is_default")]
    pub access_log: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub collector: Option<Collector>,
    /// Others that are equal to `server`, and to `counters`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub more_servers: Vec<Endpoint>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub more_counters: Vec<Endpoint>,
}

impl EdgeSpec {
    /// Those of the directory, and those of the counters.
    pub fn endpoints(&self) -> [Vec<Endpoint>; 2] {
        let [servers, counters] = [(&self.server, &self.more_servers), (&self.counters, &self.more_counters)]
            .map(|(first, more)| Vec::from_iter(first.iter().chain(more).cloned()));
        [servers.clone(), if counters.is_empty() { servers } else { counters }]
    }
}

/// Where spans are posted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Collector {
    pub endpoint: Endpoint,
    pub path: String,
    pub tracing: Tracing,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tracing {
    pub service: String,
    /// The share of new traces that are kept, from 0 to 1.
    pub sample: f64,
}

/// An Envoy cluster, and the host to name in calls to it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Endpoint {
    pub cluster: String,
    pub authority: String,
}
