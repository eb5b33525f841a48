//! What edges and servers say to each other, and an edge's side of it. Like the core, it does no IO.
//!
//! Every call to a server carries `Authorization: Bearer` with the edge token.

#![deny(clippy::unwrap_used, clippy::expect_used, clippy::panic)]
#![forbid(unsafe_code)]

pub mod batch;
pub mod feed;
pub mod usage;

mod follower;
mod link;
mod recent;
mod replica;
mod shared_replica;
mod stored;

pub use follower::{Following, Position, Progress, Replica};
pub use link::{Link, LocalCounters, MemoryCounters, decide_alone};
pub use replica::MemoryReplica;
pub use shared_replica::SharedReplica;

/// The environment variable that holds the edge token.
pub const TOKEN_VARIABLE: &str = "CUPO_EDGE_TOKEN";

/// An edge that follows a server answers `GET` here itself: 200 once it has the directory, and 503 before.
pub const READY_PATH: &str = "/.cupo/ready";
