//! What JavaScript is to do between requests.

use cupo_edge::{CallId, Destination, Failure, Host, Outgoing, Step, Ticket};
use serde::Serialize;
use wasm_bindgen::prelude::*;

use crate::JsEdge;
use crate::step::JsStep;

/// `npm/src/driver.ts` declares the same shapes.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Work {
    calls: Vec<Call>,
    /// In milliseconds.
    wake_in: Option<u64>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Call {
    id: CallId,
    to: &'static str,
    server: usize,
    /// The name of a Durable Object.
    owner: Option<String>,
    path: String,
    content_type: Option<&'static str>,
    timeout: u64,
}

#[wasm_bindgen(js_class = Edge)]
impl JsEdge {
    /// Runs the timers, and gives in JSON the calls to make and when to poll again.
    pub fn poll(&mut self, now: f64) -> String {
        self.abort_unheard(now);
        self.at(now).tick();
        let mut calls = Vec::new();
        while let Some(Outgoing { id, to, server, path, body, timeout }) = self.edge.poll_call() {
            let (to, owner) = match to {
                Destination::Directory => ("directory", None),
                Destination::Counters => ("counters", None),
                Destination::Object(owner) => ("object", Some(owner.to_string())),
            };
            let (content_type, body) = body.unzip();
            self.bodies.extend(body.map(|body| (id, body)));
            calls.push(Call { id, to, server, owner, path, content_type, timeout });
        }
        let wake_in = self.edge.next_wake().map(|at| at.saturating_sub(self.edge.host.now()));
        serde_json::to_string(&Work { calls, wake_in }).unwrap_or_default()
    }

    #[wasm_bindgen(js_name = takeBody)]
    pub fn take_body(&mut self, call: CallId) -> Option<Vec<u8>> {
        self.bodies.remove(&call)
    }

    pub fn answered(&mut self, call: CallId, status: u16, body: Vec<u8>, now: f64) {
        let outcome = if (200..300).contains(&status) { Ok(body) } else { Err(Failure::Status(status)) };
        self.at(now).answered(call, outcome);
    }

    /// With no `why`, the call timed out.
    pub fn failed(&mut self, call: CallId, why: Option<String>, now: f64) {
        self.at(now).answered(call, Err(why.map_or(Failure::Timeout, Failure::Transport)));
    }

    /// The requests whose wait has ended, in JSON: a list of tickets and steps.
    pub fn decided(&mut self) -> String {
        let mut steps: Vec<(Ticket, JsStep)> = Vec::new();
        while let Some((ticket, exchange)) = self.edge.poll_decided() {
            steps.push((ticket, self.step(Step::Decided(exchange))));
        }
        serde_json::to_string(&steps).unwrap_or_default()
    }

    /// Whether to poll without waiting for the time that the last poll gave.
    #[wasm_bindgen(js_name = isDueWithin)]
    pub fn is_due_within(&self, wait: f64) -> bool {
        self.edge.next_wake().is_some_and(|at| (at.saturating_sub(self.edge.host.now()) as f64) < wait)
    }

    #[wasm_bindgen(js_name = hasDirectory)]
    pub fn has_directory(&self) -> bool {
        self.edge.has_directory()
    }

    #[wasm_bindgen(js_name = usesObjects)]
    pub fn uses_objects(&self) -> bool {
        self.edge.uses_objects()
    }

    pub fn backlog(&self) -> usize {
        self.edge.backlog()
    }

    /// Sends the backlog without the usual pauses and, if `is_last`, stops following the directory.
    pub fn flush(&mut self, is_last: bool, now: f64) {
        if is_last { self.at(now).shut_down() } else { self.at(now).flush() }
    }

    #[wasm_bindgen(js_name = finishFlush)]
    pub fn finish_flush(&mut self, now: f64) -> bool {
        self.at(now).finish_flush()
    }
}
