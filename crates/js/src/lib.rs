//! The WebAssembly inside the npm package: `cupo-edge`, with its events and answers in forms that JavaScript reads
//! quickly. JavaScript does the IO and reads the clock.

// A trap would leave the instance unusable for the next request.
#![deny(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod background;
mod edge;
mod head;
#[cfg(target_arch = "wasm32")]
mod heap;
mod host;
mod lines;
mod object;
mod policy;
mod replies;
mod replying;
mod step;
mod telemetry;

pub use edge::JsEdge;
pub use host::Log;
pub use object::CounterRecord;
pub use policy::Policy;
