//! `/healthz` and `/metrics`. Neither names a customer, so neither asks for a token.

use std::sync::Arc;

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use cupo_counters::SharedCounters;

use crate::service::Status;
use crate::{ErrorKind, Result, Service};

/// Healthy is able to read the directory. But a shared one is away for all servers at once, and a load balancer that
/// dropped them all would stop the counting too.
pub async fn health(State(service): State<Arc<Service>>) -> Result<&'static str> {
    if !service.is_shared() {
        service.run(Service::database_name).await?;
    }
    Ok("ok\n")
}

pub async fn prometheus(State(service): State<Arc<Service>>) -> Result<impl IntoResponse> {
    let status = match service.run(Service::status).await {
        Err(error) if error.kind == ErrorKind::ServiceUnavailable => None,
        status => Some(status?),
    };
    let down =
        describe("server", ("database_down", "1 while PostgreSQL is unreachable.", status.is_none().into()));
    let (own, counters) = (status.map(of_server), service.counter_store().map(of_counters));
    Ok(page(down + &own.unwrap_or_default() + &counters.unwrap_or_default()))
}

fn of_server(status: Status) -> String {
    let metrics = [
        ("orgs", "Organisations, the policy file's included.", status.orgs as u64),
        ("keys", "Keys, revoked ones and the policy file's included.", status.keys as u64),
        ("edges", "Edges that are reporting.", status.edges as u64),
        (
            "edges_with_other_policy",
            "Edges whose policy is not the server's.",
            status.edges_with_other_policy as u64,
        ),
        ("edges_with_problems", "Edges that report a problem.", status.edges_with_problems as u64),
        ("servers", "Servers that are running on this database.", status.servers as u64),
        (
            "servers_with_other_policy",
            "Servers whose policy is not this one's.",
            status.servers_with_other_policy as u64,
        ),
        (
            "servers_counting_apart",
            "Servers whose store of counters is not this one's.",
            status.servers_counting_apart as u64,
        ),
        ("changes_total", "The sequence number of the directory's latest change.", status.sequence),
        ("wrong_tokens_total", "Requests with an unknown token.", status.wrong_tokens),
        ("admitted_calls_total", "Admitted calls that edges reported here.", status.admitted_calls),
        ("refused_calls_total", "Refused calls that edges reported here.", status.refused_calls),
        ("observed_calls_total", "Calls that observe mode let through.", status.observed_calls),
        ("dropped_usage_total", "Usage that could not be reported or read.", status.dropped_usage),
    ];
    metrics.map(|metric| describe("server", metric)).concat()
}

pub fn of_counters(counters: &SharedCounters) -> String {
    let totals = counters.statistics();
    let metrics = [
        ("store_down", "1 while the store, or a part of it, fails.", counters.trouble().is_some().into()),
        ("store_changes_total", "Times that the store failed or recovered.", totals.changes),
        ("batches_total", "Batches of charges from edges.", totals.batches),
        ("admitted_total", "Charges that had room.", totals.admitted),
        ("refused_total", "Charges that had no room.", totals.refused),
        ("failed_total", "Charges that the store could not decide.", totals.failed),
        ("rounds_total", "Round trips to Valkey or Redis.", totals.rounds),
        ("conflicts_total", "Writes that lost to another server's.", totals.conflicts),
        ("records", "Customers and addresses in the server's own store.", totals.records as u64),
        ("unsaved_records", "Those whose latest counts are not yet on disk.", totals.unsaved_records as u64),
    ];
    metrics.map(|metric| describe("counters", metric)).concat()
}

pub fn page(text: String) -> impl IntoResponse {
    ([(CONTENT_TYPE, "text/plain; version=0.0.4")], text)
}

fn describe(part: &str, (name, help, value): (&str, &str, u64)) -> String {
    let (kind, name) =
        (if name.ends_with("_total") { "counter" } else { "gauge" }, format!("cupo_{part}_{name}"));
    format!("# HELP {name} {help}\n# TYPE {name} {kind}\n{name} {value}\n")
}
