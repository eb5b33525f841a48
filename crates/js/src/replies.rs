//! The events of a reply, as `npm/src/reply.ts` tells them.

use cupo_core::time::SECOND;
use cupo_core::{Millis, ReplyPart, SmolStr};
use cupo_edge::{Edge, Exchange, ReplyEvent};
use wasm_bindgen::prelude::*;

use crate::JsEdge;
use crate::lines::{Lines, is_followed};
use crate::replying::{Replying, names};

/// A Worker's request can be ended without a word, so one that has not been heard of for this long is over.
const UNHEARD_AFTER: Millis = 20 * SECOND;

/// In these, `values` has a line for each name that was asked for. A reply that is over, or settled and not
/// recorded, is forgotten, and what is told of it afterwards is ignored.
#[wasm_bindgen(js_class = Edge)]
impl JsEdge {
    /// Gives the edits to the reply.
    #[wasm_bindgen(js_name = replyHead)]
    pub fn reply_head(&mut self, ticket: u32, status: u16, values: &str, now: f64) -> String {
        let edits = self.with_reply(ticket, now, |edge, exchange| {
            exchange.note_status(status);
            edge.reply(exchange, ReplyEvent::Head { status, header: &mut lookup(names(exchange), values) });
            Lines::of_reply(exchange).into()
        });
        edits.unwrap_or_default()
    }

    /// An empty one says that the request is still running.
    #[wasm_bindgen(js_name = replyChunk)]
    pub fn reply_chunk(&mut self, ticket: u32, bytes: &[u8], now: f64) {
        self.with_reply(ticket, now, |edge, exchange| edge.reply(exchange, ReplyEvent::Chunk(bytes)));
    }

    #[wasm_bindgen(js_name = replyTrailers)]
    pub fn reply_trailers(&mut self, ticket: u32, values: &str, now: f64) {
        self.with_reply(ticket, now, |edge, exchange| {
            edge.reply(exchange, ReplyEvent::Trailers(&mut lookup(names(exchange), values)));
        });
    }

    #[wasm_bindgen(js_name = replyEnd)]
    pub fn reply_end(&mut self, ticket: u32, is_whole: bool, now: f64) {
        let event = if is_whole { ReplyEvent::End } else { ReplyEvent::Abort };
        self.with_reply(ticket, now, |edge, exchange| edge.reply(exchange, event));
        if let Some((exchange, _)) = self.replying.exchanges.remove(&ticket) {
            self.record(&exchange);
        }
    }

    /// 0 for nothing, 2 for the body, and otherwise 1.
    #[wasm_bindgen(js_name = replyAwaited)]
    pub fn reply_awaited(&self, ticket: u32) -> u8 {
        let awaited = self.replying.exchanges.get(&ticket).and_then(|(exchange, _)| exchange.awaited());
        awaited.map_or(0, |part| 1 + u8::from(part == ReplyPart::Body))
    }
}

impl JsEdge {
    fn with_reply<T>(
        &mut self,
        ticket: u32,
        now: f64,
        tell: impl FnOnce(&mut Edge<crate::host::Runtime>, &mut Exchange) -> T,
    ) -> Option<T> {
        let (exchange, heard_at) = self.replying.exchanges.get_mut(&ticket)?;
        (self.edge.host.now, *heard_at) = (now as Millis, now as Millis);
        let result = tell(&mut self.edge, exchange);
        if !is_followed(exchange) {
            self.replying.exchanges.remove(&ticket);
        }
        Some(result)
    }

    pub(crate) fn abort_unheard(&mut self, time: f64) {
        let (now, Replying { exchanges, swept_at, .. }) = (time as Millis, &mut self.replying);
        if !self.edge.settings().runs_on_demand || now.abs_diff(*swept_at) < SECOND {
            return;
        }
        *swept_at = now;
        let unheard =
            exchanges.iter().filter(|(_, (_, heard_at))| now.saturating_sub(*heard_at) >= UNHEARD_AFTER);
        for ticket in Vec::from_iter(unheard.map(|(&ticket, _)| ticket)) {
            self.reply_end(ticket, false, time);
        }
    }
}

fn lookup(names: Vec<SmolStr>, values: &str) -> impl FnMut(&str) -> Option<Vec<u8>> {
    move |name| Some(names.iter().zip(values.split('\n')).find(|(known, _)| *known == name)?.1.into())
}
