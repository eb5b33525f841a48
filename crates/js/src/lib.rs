//! The WebAssembly inside the npm package. JavaScript does the IO and reads the clock; all else is here.
//!
//! A request enters by [`Edge::request`], which gives a step, as text: what to send, or what to wait for. A
//! request that waits is kept under a ticket, and the call that ends its wait gives its next step.

// A trap would leave the instance unusable for the next request.
#![deny(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod batches;
mod direct;
mod edge;
mod exchange;
mod head;
#[cfg(target_arch = "wasm32")]
mod heap;
mod key_cache;
mod lines;
mod metrics;
mod object;
mod server;
mod step;

pub use edge::{Edge, Log, Platform};
pub use object::CounterRecord;
