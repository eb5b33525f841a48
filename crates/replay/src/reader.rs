//! From access logs to events.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::ErrorKind;
use std::mem::{replace, take};

use anyhow::{Context, Result, anyhow, bail};
use cupo_core::{Millis, Passage, Policy};

use crate::callers::{Callers, Newcomer, Who};
use crate::event::{Event, cost_headers};
use crate::format::{Entry, Flaw, Format, Needs};
use crate::lines::{Lines, MAX_LINE_BYTES, TOO_LONG};
use crate::{Log, Settings};

pub const BATCH_EVENTS: usize = 4096;
/// Lines read from one log before another may have its turn.
const TURN_LINES: usize = 64;
const SHOWN_LINES: usize = 5;

pub struct Batch<'p> {
    pub newcomers: Vec<Newcomer<'p>>,
    pub events: Vec<Event>,
}

/// What reading found out, besides the events.
pub struct Reading<'p> {
    pub callers: Callers<'p>,
    pub unreadable: u64,
    pub first_unreadable: Vec<BadLine>,
    pub remarks: Vec<String>,
}

pub struct BadLine {
    pub log: String,
    pub number: u64,
    pub flaw: Flaw,
    /// As it was read, secrets and all.
    pub text: Vec<u8>,
}

pub struct Reader<'p, 'a> {
    policies: Vec<&'p Policy>,
    sources: Vec<Source<'a>>,
    needs: Needs,
    field: String,
    reading: Reading<'p>,
}

struct Source<'a> {
    name: String,
    lines: Lines<'a>,
    format: Format,
    /// The earliest time in its last turn, and not the latest, which one wild date would spoil.
    reached: Millis,
}

impl<'p, 'a> Reader<'p, 'a> {
    pub fn open(policies: &[&'p Policy], logs: Vec<Log<'a>>, settings: &Settings) -> Result<Self> {
        let callers = Callers::new(policies, settings)?;
        let needs = Needs {
            routes: policies.iter().any(|policy| !policy.rules.routes().is_empty()),
            addresses: policies.iter().any(|policy| policy.rules.counts_by_address()),
            cost_headers: cost_headers(policies),
        };
        let mut sources = Vec::new();
        for Log { name, bytes } in logs {
            let mut lines = Lines::new(bytes).with_context(|| format!("cannot read {name}"))?;
            let sample = lines.sample().with_context(|| format!("cannot read {name}"))?;
            if sample.is_empty() {
                continue;
            }
            let format =
                Format::new(settings.format.as_deref(), &sample, &settings.fields, &needs).map_err(|error| {
                    if sample[0].len() > MAX_LINE_BYTES {
                        anyhow!("its first line is longer than 1 MiB")
                    } else {
                        error
                    }
                });
            sources.push(Source { format: format.with_context(|| name.clone())?, name, lines, reached: 0 });
        }
        let reading = Reading { callers, unreadable: 0, first_unreadable: Vec::new(), remarks: Vec::new() };
        Ok(Self {
            policies: policies.to_vec(),
            sources,
            needs,
            field: settings.fields.customer.clone(),
            reading,
        })
    }

    /// Always reads from the log that is furthest behind, so that logs may overlap or come in any order.
    pub fn read(mut self, mut send: impl FnMut(Batch<'p>)) -> Result<Reading<'p>> {
        let fresh = || Vec::with_capacity(BATCH_EVENTS + TURN_LINES);
        let (mut events, mut needs_key, mut names_anyone) = (fresh(), false, false);
        let names = self.sources.first().map(|source| source.format.names.clone()).unwrap_or_default();
        let mut turns: BinaryHeap<_> = (0..self.sources.len()).map(|index| Reverse((0, index))).collect();
        while let Some(Reverse((_, index))) = turns.pop() {
            match self.take_turn(index, &mut events)? {
                true => turns.push(Reverse((self.sources[index].reached, index))),
                false => self.reading.remarks.extend(self.sources[index].format.remarks()),
            }
            self.reading.callers.check_room()?;
            if events.len() >= BATCH_EVENTS || turns.is_empty() {
                needs_key =
                    needs_key || events.iter().any(|event| event.ways[0].passage == Passage::NeedsKey);
                names_anyone = names_anyone || events.iter().any(|event| event.who != Who::Nobody);
                let newcomers = take(&mut self.reading.callers.newcomers);
                send(Batch { newcomers, events: replace(&mut events, fresh()) });
            }
        }
        if needs_key && !names_anyone {
            bail!("no line has a value in `{}`; the fields are {names}", self.field);
        }
        Ok(self.reading)
    }

    /// Returns whether the log has more.
    fn take_turn(&mut self, index: usize, events: &mut Vec<Event>) -> Result<bool> {
        let (source, reading, start) = (&mut self.sources[index], &mut self.reading, events.len());
        for _ in 0..TURN_LINES {
            let (number, line) = match source.lines.next_line() {
                Ok(Some(line)) => line,
                Ok(None) => return Ok(false),
                // A log that is still being compressed, or was copied in part.
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
                    let flaw = "the compressed file is cut short here";
                    reading.note(&source.name, source.lines.number() + 1, flaw, &[]);
                    return Ok(false);
                }
                Err(error) => return Err(error).with_context(|| format!("cannot read {}", source.name)),
            };
            let add = |entry: &Entry<'_>| {
                let who = reading.callers.identify(entry.customer);
                events.push(Event::new(entry, who, &self.policies, &self.needs));
            };
            if let Err(flaw) = line.ok_or(TOO_LONG).and_then(|line| source.format.read(line, add)) {
                reading.note(&source.name, number, flaw, line.unwrap_or_default());
            }
        }
        source.reached = events[start..].iter().map(|event| event.at).min().unwrap_or(source.reached);
        Ok(true)
    }
}

impl Reading<'_> {
    fn note(&mut self, log: &str, number: u64, flaw: Flaw, text: &[u8]) {
        self.unreadable += 1;
        if self.first_unreadable.len() < SHOWN_LINES {
            self.first_unreadable.push(BadLine { log: log.into(), number, flaw, text: text.into() });
        }
    }
}
