//! One limiter, and the events of its requests. Each gives a step, as text.

use cupo_core::{Claims, Credential, MemoryStore, Millis, SmolStr, Work};
use cupo_edge::{CallId, Edge, Host, MemoryReplica, Metrics, Settings, Step};
use hashbrown::HashMap;
use serde::Deserialize;
use wasm_bindgen::prelude::*;

use crate::head::{Head, from_latin1};
use crate::host::Runtime;
use crate::lines::{Lines, is_followed};
use crate::replying::Replying;
use crate::step::{JsStep, Spent, spent};
use crate::telemetry::{self, Recorder};
use crate::{Log, Policy};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Options {
    #[serde(flatten)]
    settings: Settings,
    /// A request's head has a character for each byte, as in Node. Otherwise it was read as UTF-8.
    #[serde(default)]
    reads_latin1: bool,
    /// The most owners and addresses in the edge's own counters, in a runtime with little memory.
    max_records: Option<(usize, usize)>,
    #[serde(default)]
    telemetry: telemetry::Options,
}

/// What a direct call passes in place, since a string or an object would cost more than its decision.
#[repr(C)]
struct Direct {
    outcome: Spent,
    key_id: [u8; 128],
}

/// The edge as JavaScript calls it.
#[wasm_bindgen(js_name = Edge)]
pub struct JsEdge {
    pub(crate) edge: Edge<Runtime>,
    pub(crate) replying: Replying,
    /// The bodies of the calls that JavaScript is about to make.
    pub(crate) bodies: HashMap<CallId, Vec<u8>>,
    pub(crate) recorder: Option<Recorder>,
    reads_latin1: bool,
    direct: Box<Direct>,
}

#[wasm_bindgen(js_class = Edge)]
impl JsEdge {
    /// `options` is JSON.
    #[wasm_bindgen(constructor)]
    pub fn new(policy: &Policy, options: &str, log: Log) -> Result<JsEdge, String> {
        let Options { mut settings, reads_latin1, max_records, telemetry } =
            serde_json::from_str(options).map_err(|error| error.to_string())?;
        settings.telemetry = telemetry.into();
        let counters = max_records
            .map_or_else(MemoryStore::default, |(owners, addresses)| MemoryStore::new(owners, addresses));
        let runtime = Runtime::new(Metrics::new(&settings), log);
        Ok(Self {
            edge: Edge::new(policy.0.clone(), settings, runtime, counters, MemoryReplica::default())?,
            replying: Replying::default(),
            bodies: HashMap::new(),
            recorder: None,
            reads_latin1,
            direct: Box::new(Direct { outcome: Spent::default(), key_id: [0; 128] }),
        })
    }

    /// Takes a new policy and keeps the counters. One that this edge cannot keep changes nothing.
    pub fn load(&mut self, policy: Policy, now: f64) -> Result<(), String> {
        let changes = cupo_policy::changes(self.edge.policy(), &policy.0);
        self.at(now).load(policy.0)?;
        self.edge.host.log(&format!("cupo reloaded its policy: {changes}"));
        Ok(())
    }

    /// Whether a header belongs in a request's head. A new policy may change that.
    #[wasm_bindgen(js_name = readsHeader)]
    pub fn reads_header(&self, name: &str) -> bool {
        self.edge.reads_header(name.as_bytes())
    }

    /// `head` is lines: the method, the target, the peer's address, then each header's name and value.
    pub fn request(&mut self, head: &str, now: f64) -> String {
        let head = if self.reads_latin1 { from_latin1(head) } else { head.as_bytes().into() };
        let step = self.at(now).request(&Head::new(&head));
        self.step(step).into_text()
    }

    /// Ends a wait for the caller's identity. `claims` is JSON: `null` leaves the caller to its key, and
    /// nothing at all means that the provider's function failed.
    pub fn identified(&mut self, ticket: u32, claims: Option<String>, now: f64) -> Result<String, String> {
        let claims = claims.and_then(|json| serde_json::from_str::<Option<Claims>>(&json).ok());
        let step =
            self.at(now).identified(ticket, claims.ok_or(())).ok_or("no request waits under that ticket")?;
        Ok(self.step(step).into_text())
    }

    /// The client of a waiting request has left.
    pub fn cancel(&mut self, ticket: u32, now: f64) {
        self.at(now).cancel(ticket);
    }

    /// Where in memory a direct call has its outcome, and after that its key's id.
    #[wasm_bindgen(js_name = directAt)]
    pub fn direct_at(&self) -> usize {
        (&raw const *self.direct).expose_provenance()
    }

    /// The `work` of a direct call, which is 0 for one with neither a limit nor `is_done`.
    pub fn work(&self, limit: Option<String>, is_done: bool) -> Result<u8, String> {
        let index = limit.map(|name| self.edge.policy().rules.limit_for_work(&name)).transpose()?;
        Ok(index.map_or(0, |index| index + 1) << 1 | u8::from(is_done))
    }

    /// A direct call, by a key's id of this length. Gives its ticket if it waits, and otherwise -1.
    pub fn spend(&mut self, id_length: usize, cost: f64, work: u8, now: f64) -> f64 {
        let id = self.direct.key_id.get(..id_length).and_then(|id| str::from_utf8(id).ok());
        self.spend_for(Credential::KeyId(SmolStr::new(id.unwrap_or_default())), cost, work, now)
    }

    /// As `spend`, by a verified caller's claims, in JSON.
    #[wasm_bindgen(js_name = spendAs)]
    pub fn spend_as(&mut self, claims: &str, cost: f64, work: u8, now: f64) -> Result<f64, String> {
        if self.edge.policy().rules.spec().identity.is_none() {
            return Err("the policy has no [identity], so a caller is the id of a key".into());
        }
        let claims =
            serde_json::from_str(claims).map_err(|error| format!("these are not claims: {error}"))?;
        Ok(self.spend_for(Credential::Verified(claims), cost, work, now))
    }

    /// As Prometheus reads them.
    pub fn metrics(&self) -> String {
        self.edge.host.metrics.text(self.edge.backlog())
    }
}

impl JsEdge {
    /// The edge, as of an event at this time.
    #[inline]
    pub(crate) fn at(&mut self, now: f64) -> &mut Edge<Runtime> {
        self.edge.host.now = now as Millis;
        &mut self.edge
    }

    fn spend_for(&mut self, credential: Credential, cost: f64, work: u8, now: f64) -> f64 {
        let work = Work { limit: (work >> 1).checked_sub(1), is_done: work & 1 == 1 };
        match &self.at(now).direct(credential, cost as u64, work) {
            Step::Decided(exchange) => self.direct.outcome = spent(exchange),
            Step::Waiting(ticket) | Step::Identify(ticket) => return (*ticket).into(),
            Step::Readiness(_) => {}
        }
        -1.0
    }

    pub(crate) fn step(&mut self, step: Step) -> JsStep {
        let exchange = match step {
            Step::Decided(exchange) if exchange.is_direct() => {
                return JsStep::Spent { outcome: spent(&exchange) };
            }
            Step::Decided(exchange) => exchange,
            Step::Waiting(ticket) => return JsStep::Wait { ticket },
            Step::Identify(ticket) => return JsStep::Identify { ticket },
            Step::Readiness(reply) => return JsStep::answer(reply),
        };
        if let Some(reply) = exchange.answer() {
            self.record(&exchange);
            return JsStep::answer(reply);
        }
        let lines = Lines::of_forward(&exchange);
        let awaited = is_followed(&exchange).then(|| self.replying.add(exchange, self.edge.host.now));
        JsStep::Forward { lines, awaited }
    }
}
