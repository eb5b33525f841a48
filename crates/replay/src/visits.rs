//! Working through many events an owner at a time.
//!
//! Taken in the order of their times, each call finds its owner's counters gone from the processor's cache.
//! No owner's counters depend on another's, so each can have all its calls at once, and on any thread.

use std::sync::Mutex;
use std::thread;

use cupo_core::Millis;

use crate::edge::Outcome;
use crate::event::{Event, Way};

/// With more, they only wait for the thread that reads.
const MAX_THREADS: usize = 4;
/// Owners that a thread takes at a time.
const SHARE: usize = 32;

/// A known caller's event, copied so that an owner's lie together.
#[derive(Clone, Copy, Default)]
pub struct Visit {
    pub at: Millis,
    pub way: Way,
    pub outcome: Outcome,
    event: u32,
    visitor: u32,
    owner: u32,
}

impl Visit {
    pub fn new(index: usize, event: &Event, way: Way, visitor: u32, owner: u32) -> Self {
        Self { at: event.at, way, outcome: Outcome::default(), event: index as u32, visitor, owner }
    }

    /// Its place among the events.
    pub fn event(&self) -> usize {
        self.event as usize
    }

    pub fn visitor(&self) -> usize {
        self.visitor as usize
    }
}

/// Room for the visits of one run of events, kept for the next.
#[derive(Default)]
pub struct Visits {
    arrived: Vec<Visit>,
    grouped: Vec<Visit>,
}

impl Visits {
    pub fn push(&mut self, visit: Visit) {
        self.arrived.push(visit);
    }

    /// Runs `work` on each visit and its owner, an owner's in the order of their arrival, and returns them.
    pub fn drain<Owner: Send>(
        &mut self,
        owners: &mut [Owner],
        work: impl Fn(&mut Owner, &mut Visit) + Sync,
    ) -> &[Visit] {
        self.group(owners.len());
        let share_of = |visit: &Visit| visit.owner as usize / SHARE;
        let mut shares = owners.chunks_mut(SHARE).enumerate();
        let jobs = self.grouped.chunk_by_mut(|one, next| share_of(one) == share_of(next));
        let jobs = Mutex::new(jobs.filter_map(|visits| {
            Some((shares.find(|(share, _)| *share == share_of(&visits[0]))?.1, visits))
        }));
        let take = || jobs.lock().ok()?.next();
        let worker = || {
            while let Some((owners, visits)) = take() {
                visits.iter_mut().for_each(|visit| work(&mut owners[visit.owner as usize % SHARE], visit));
            }
        };
        thread::scope(|scope| {
            for _ in 1..thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS) {
                scope.spawn(worker);
            }
            worker();
        });
        &self.grouped
    }

    /// A counting sort.
    fn group(&mut self, owners: usize) {
        let mut next = vec![0_u32; owners];
        self.arrived.iter().for_each(|visit| next[visit.owner as usize] += 1);
        next.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        self.grouped.resize(self.arrived.len(), Visit::default());
        for visit in self.arrived.drain(..) {
            let place = &mut next[visit.owner as usize];
            self.grouped[*place as usize] = visit;
            *place += 1;
        }
    }
}
