//! Recorded traffic through a policy, on the recording's clock.
//!
//! A [`Timeline`] is decided line by line, by a [`Replay`]. Access logs become one [`Report`]: a thread
//! reads their lines into events, while others put those in order and decide them.

#![forbid(unsafe_code)]

mod account;
mod answer;
mod callers;
mod edge;
mod event;
mod format;
mod lines;
mod order;
mod reader;
mod report;
mod tally;
mod timeline;
mod visits;

use std::io::Read;
use std::sync::mpsc::sync_channel;
use std::thread;

use anyhow::Result;
use cupo_core::Policy;

pub use crate::answer::{Answer, Replay, Request};
pub use crate::callers::Naming;
pub use crate::format::Fields;
pub use crate::order::SLACK_LINES;
pub use crate::report::{Report, Table};
pub use crate::timeline::Timeline;

/// An access log, gzipped or not.
pub struct Log<'a> {
    pub name: String,
    pub bytes: Box<dyn Read + Send + 'a>,
}

/// How to read access logs.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// `envoy`, `nginx`, `json`, or the server's own format string. Without it, each log's first lines tell.
    pub format: Option<String>,
    pub fields: Fields,
    /// What the customer's field holds.
    pub naming: Naming,
    /// Take a name that the policy lacks for a customer, and not for an unknown key.
    pub enrol: bool,
    /// The plan of such a customer.
    pub plan: Option<String>,
}

/// Says what `policy` would have done to the requests in `logs`, and what `against` would have.
pub fn report(
    policy: &Policy,
    against: Option<&Policy>,
    logs: Vec<Log<'_>>,
    settings: &Settings,
) -> Result<Report> {
    let policies: Vec<&Policy> = [policy].into_iter().chain(against).collect();
    let reader = reader::Reader::open(&policies, logs, settings)?;
    let mut tally = tally::Tally::new(&policies, settings.naming);
    let mut order = order::Order::new(SLACK_LINES);
    // Deep enough for the reader to go on while a full buffer is sorted and decided.
    let (sender, batches) = sync_channel(SLACK_LINES / reader::BATCH_EVENTS);
    let reading = thread::scope(|scope| {
        let reading = scope.spawn(move || reader.read(|batch| drop(sender.send(batch))));
        for batch in batches {
            tally.welcome(batch.newcomers);
            order.push(batch.events, |events| tally.count(events));
        }
        reading.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })?;
    let late = order.finish(|events| tally.count(events));
    Ok(Report::new(&policies, tally, reading, late))
}
