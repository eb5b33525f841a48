//! Judges a journal by the contract. It has no model of cupo: it only knows that each call was decided
//! between its sending and its answer, and reports what no such instants could explain.
//!
//! - Each customer's counter equals the calls that reached the API. Only a killed server without Redis may lose
//!   any, from its last two seconds.
//! - No window is over its limit, and no call is refused while there is room. During a failure, this holds for
//!   each edge alone.
//! - Waiting for `Retry-After` gets in, and waiting a second less does not.
//! - The API gets each admitted call once, with the right ids and no secret. An old secret works until its
//!   overlap ends, and never after.
//! - Nothing crashes, and no process grows by more than a tenth plus 4 MiB between the second quarter of its life
//!   and the last.
//!
//! A run also fails if any of these was never put to the test.

mod admissions;
mod books;
mod budgets;
mod ledger;
mod memory;
#[cfg(test)]
mod tests;
mod waits;

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use crate::journal::{Call, Journal, Span};
use crate::terms::{KEYS_PER_ORG, ORG_MAX, ORGS, SLIDING_MS, plan_changes};

const SHOWN_FAULTS: usize = 3;
/// How long after `cupo: reloaded` a worker may still hold the old policy.
const RELOAD_LAG_MS: u64 = 1_000;

pub fn check(journal: &Journal) -> Verdict {
    let mut verdict = Verdict::default();
    admissions::check(journal, &mut verdict);
    for history in History::of_each_org(journal) {
        books::check(&history, &mut verdict);
        budgets::check(&history, &mut verdict);
        ledger::check(&history, &mut verdict);
        waits::check(&history, &mut verdict);
    }
    memory::check(journal, &mut verdict);
    verdict.judge("no trap", journal.traps.is_empty(), || journal.traps.join("\n"));

    let rotations = journal.secrets.iter().filter(|secret| secret.ends.is_some()).count();
    let (calls, reloads, faults) = (journal.calls.len(), journal.reloads.len(), journal.faults.len());
    let stalls = journal.failures.len().saturating_sub(faults);
    let happened = format!(
        "{calls} calls, {reloads} reloads, {rotations} rotations, {faults} faults, {stalls} stalls besides"
    );
    verdict.judge("everything was tried", reloads.min(rotations).min(faults) > 0, || happened.clone());
    verdict.notes.push(happened);
    verdict
}

/// For each promise, how many cases were judged, and those that broke it.
#[derive(Default)]
pub struct Verdict {
    promises: BTreeMap<&'static str, (u64, Vec<String>)>,
    notes: Vec<String>,
}

impl Verdict {
    /// Makes it a fault if no case of these promises is judged.
    fn expect(&mut self, promises: &[&'static str]) {
        for promise in promises {
            self.promises.entry(promise).or_default();
        }
    }

    fn judge(&mut self, promise: &'static str, is_kept: bool, fault: impl FnOnce() -> String) {
        let (cases, faults) = self.promises.entry(promise).or_default();
        *cases += 1;
        faults.extend((!is_kept).then(fault));
    }

    pub fn is_clean(&self) -> bool {
        self.promises.values().all(|(cases, faults)| *cases > 0 && faults.is_empty())
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for (promise, (cases, faults)) in &self.promises {
            match (cases, faults.len()) {
                (0, _) => writeln!(out, "UNTRIED  {promise}")?,
                (_, 0) => writeln!(out, "ok       {promise}: {cases} judged")?,
                (_, broken) => writeln!(out, "BROKEN   {promise}: {broken} of {cases}")?,
            }
            faults.iter().take(SHOWN_FAULTS).try_for_each(|fault| writeln!(out, "           {fault}"))?;
        }
        self.notes.iter().try_for_each(|note| writeln!(out, "soak: {note}"))
    }
}

/// One organisation's calls that met its limits.
struct History<'a> {
    journal: &'a Journal,
    org: usize,
    /// Both in the order of their sending.
    admitted: Vec<Counted<'a>>,
    refused: Vec<Counted<'a>>,
    /// The longest that any of them took.
    slowest: u64,
}

struct Counted<'a> {
    call: &'a Call,
    key: usize,
    /// When it was decided: after it was sent, and before the upstream or the client heard.
    decided: Span,
}

impl<'a> History<'a> {
    fn of_each_org(journal: &'a Journal) -> Vec<Self> {
        let arrivals: HashMap<_, _> =
            journal.arrivals.iter().map(|arrival| (arrival.call, arrival.at)).collect();
        let empty = |org| Self { journal, org, admitted: Vec::new(), refused: Vec::new(), slowest: 0 };
        let mut histories: Vec<_> = (0..ORGS).map(empty).collect();
        let mut calls: Vec<_> = journal.calls.iter().filter(|call| call.cost > 0).collect();
        calls.sort_by_key(|call| call.span.0);
        for call in calls {
            let Some(key) = call.secret.map(|secret| journal.secrets[secret].key) else { continue };
            let (history, arrival) = (&mut histories[key / KEYS_PER_ORG], arrivals.get(&call.id));
            // nginx reads its clock once for all the requests that woke it.
            let heard =
                arrival.filter(|&&at| at > call.span.0).map_or(call.span.1, |&at| call.span.1.min(at + 1));
            let counted = Counted { call, key, decided: Span(call.span.0, heard) };
            history.slowest = history.slowest.max(call.span.1.saturating_sub(call.span.0));
            if arrival.is_some() || call.status == 200 {
                history.admitted.push(counted);
            } else if call.status == 429 {
                history.refused.push(counted);
            }
        }
        histories
    }

    /// Those of `calls` that may have been decided within `span`.
    fn around<'c>(&self, calls: &'c [Counted<'a>], span: Span) -> impl Iterator<Item = &'c Counted<'a>> {
        let first = calls.partition_point(|each| each.decided.0 + self.slowest < span.0);
        let sent_in_time = calls[first..].iter().take_while(move |each| each.decided.0 <= span.1);
        sent_in_time.filter(move |each| each.decided.overlaps(span))
    }

    /// The organisation's numbers that were in force on some edge at some instant of `span`.
    fn numbers(&self, span: Span) -> Vec<u64> {
        let reloads = self.journal.reloads.iter().filter(|_| plan_changes(self.org));
        reloads.fold(vec![ORG_MAX], |mut numbers, &(spread, max)| {
            if spread.1 + RELOAD_LAG_MS < span.0 {
                numbers.clear();
            }
            numbers.extend((spread.0 <= span.1).then_some(max));
            numbers
        })
    }

    fn has_failure(&self, span: Span) -> bool {
        self.journal.failures.iter().any(|failure| failure.overlaps(span))
    }

    fn may_be_lost(&self, call: &Counted<'_>) -> bool {
        self.journal.losses.iter().any(|loss| loss.overlaps(call.decided))
    }

    /// Whether a counter at some instant of `span` may still hold, or lack, calls from a failure.
    fn remembers_failure(&self, span: Span) -> bool {
        self.has_failure(Span(span.0.saturating_sub(SLIDING_MS), span.1))
    }
}
