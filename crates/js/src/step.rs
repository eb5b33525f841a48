//! What JavaScript is to do next for a request. `npm/src/steps.ts` declares the same shapes.

use cupo_core::reply::Reply;
use cupo_core::{Code, SmolStr};
use cupo_edge::{Exchange, Ticket};
use serde::Serialize;
use wasm_bindgen::prelude::*;

use crate::lines::Lines;
use crate::replying::Awaited;

#[derive(Serialize)]
#[serde(tag = "do", rename_all = "lowercase")]
pub(crate) enum JsStep {
    Identify {
        ticket: Ticket,
    },
    Wait {
        ticket: Ticket,
    },
    Answer {
        status: u16,
        headers: Vec<(&'static str, SmolStr)>,
        body: Body,
    },
    Forward {
        lines: Lines,
        /// With it, the reply's edits come once the edge has had the reply's head.
        awaited: Option<Awaited>,
    },
    /// The end of a direct call.
    Spent {
        outcome: Spent,
    },
}

#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum Body {
    Text(String),
    Bytes(Vec<u8>),
}

/// Whether a direct call is allowed, its place among the [`codes`], and its limit, remaining, reset and wait.
/// What it lacks is -1.
pub(crate) type Spent = [f64; 6];

#[inline]
pub(crate) fn spent(exchange: &Exchange) -> Spent {
    // Through a signed number, which WebAssembly converts in one instruction.
    let number = |number: u64| number as i64 as f64;
    let decision = exchange.decision();
    let [limit, remaining, reset] = decision
        .quota()
        .map_or([-1.0; 3], |quota| [number(quota.max), number(quota.remaining()), number(quota.reset())]);
    let code = decision.refusal.map_or(-1.0, |code| number(code as u64));
    [
        number(exchange.is_forwarded().into()),
        code,
        limit,
        remaining,
        reset,
        decision.retry_after.map_or(-1.0, number),
    ]
}

/// The error codes, separated by spaces.
#[wasm_bindgen]
pub fn codes() -> String {
    Vec::from_iter(Code::ALL.iter().map(|code| code.as_str())).join(" ")
}

impl JsStep {
    /// JSON, except for the step that most requests end in.
    pub fn into_text(self) -> String {
        match self {
            Self::Forward { lines, awaited: None } => lines.into(),
            step => serde_json::to_string(&step).unwrap_or_default(),
        }
    }

    pub fn answer(reply: Reply) -> Self {
        let Reply { status, headers, body, .. } = reply.with_grpc_in_headers();
        let body = String::from_utf8(body).map_or_else(|bytes| Body::Bytes(bytes.into_bytes()), Body::Text);
        Self::Answer { status, headers, body }
    }
}
