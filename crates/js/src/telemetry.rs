//! The access log and spans. `npm/src/telemetry.ts` takes them where they go.

use cupo_core::spec::Tracing;
use cupo_edge::{Exchange, Failure, Host, Telemetry};
use serde::Deserialize;
use wasm_bindgen::prelude::*;

use crate::JsEdge;

#[wasm_bindgen]
extern "C" {
    /// Is told of each call that has ended. It must neither throw nor call back into the edge.
    #[wasm_bindgen(typescript_type = "{ ended(line: string | undefined): void }")]
    pub type Recorder;

    #[wasm_bindgen(method)]
    fn ended(this: &Recorder, line: Option<&str>);
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Options {
    access_log: bool,
    tracing: Option<Tracing>,
}

impl From<Options> for Telemetry {
    fn from(Options { access_log, tracing }: Options) -> Self {
        Self { access_log, tracing }
    }
}

#[wasm_bindgen(js_class = Edge)]
impl JsEdge {
    #[wasm_bindgen(js_name = recordTo)]
    pub fn record_to(&mut self, recorder: Recorder) {
        self.recorder = Some(recorder);
    }

    /// A body to post to the collector. Tell `exported` how that went before asking again.
    #[wasm_bindgen(js_name = takeSpans)]
    pub fn take_spans(&mut self, now: f64) -> Option<Vec<u8>> {
        self.at(now).poll_spans()
    }

    /// With no `status`, the call failed for the reason `why`, or else timed out. Gives a body that is to follow at once.
    pub fn exported(&mut self, status: Option<u16>, why: Option<String>, now: f64) -> Option<Vec<u8>> {
        self.at(now).exported(match status {
            Some(200..300) => Ok(()),
            Some(status) => Err(Failure::Status(status)),
            None => Err(why.map_or(Failure::Timeout, Failure::Transport)),
        })
    }
}

impl JsEdge {
    /// cupo has answered the call, or its reply is over.
    pub(crate) fn record(&mut self, exchange: &Exchange) {
        if let Some(recorder) = self.recorder.as_ref().filter(|_| exchange.is_recorded()) {
            self.edge.end_span(exchange);
            recorder.ended(exchange.log_line(self.edge.host.now_nanos()).as_deref().map(str::trim_end));
        }
    }
}
