//! A bounded set of records, which drops those that have expired as newcomers arrive.

use std::hash::Hash;

use hashbrown::HashMap;

use crate::time::SECOND;
use crate::{Millis, StoreError, record};

#[derive(Debug)]
pub(super) struct Table<Name> {
    pub records: HashMap<Name, Vec<u8>>,
    pub capacity: usize,
    /// Whether a newcomer to a full table pushes out those nearest to expiry, or is refused.
    evicts: bool,
    /// The size at which expired records are next dropped.
    sweep_at: usize,
    /// While the table is full, nothing in it expires before this.
    first_expiry: Millis,
}

impl<Name: Hash + Eq> Table<Name> {
    pub fn new(capacity: usize, evicts: bool) -> Self {
        Self { records: HashMap::new(), capacity, evicts, sweep_at: 0, first_expiry: 0 }
    }

    /// Whether or not there is room. An empty record is removed.
    pub fn put(&mut self, name: Name, record: Vec<u8>) {
        if record.is_empty() {
            self.records.remove(&name);
        } else {
            self.first_expiry = self.first_expiry.min(expiry(&record));
            self.records.insert(name, record);
        }
    }

    pub fn make_room(&mut self, now: Millis) -> Result<(), StoreError> {
        let is_full = |table: &Self| table.records.len() >= table.capacity;
        if self.evicts && is_full(self) {
            // A quarter at a time, so that a flood pays for one pass now and then and not on each call.
            let mut expiries: Vec<Millis> = self.records.values().map(|record| expiry(record)).collect();
            let mut to_evict = expiries.len() - self.capacity + self.capacity.div_ceil(4);
            let cut = *expiries.select_nth_unstable(to_evict - 1).1;
            self.records.retain(|_, record| {
                let is_evicted = to_evict > 0 && expiry(record) <= cut;
                to_evict -= usize::from(is_evicted);
                !is_evicted
            });
        } else if self.records.len() >= self.sweep_at.min(self.capacity) {
            self.sweep(now);
        }
        if is_full(self) { Err(StoreError::Full) } else { Ok(()) }
    }

    /// Drops the records that have expired.
    pub fn sweep(&mut self, now: Millis) {
        if self.first_expiry > now {
            return;
        }
        self.records.retain(|_, record| expiry(record) > now);
        self.sweep_at = (self.records.len() * 2).max(1024);
        self.records.shrink_to(self.sweep_at);
        // At most a pass a second, however many new records a full table refuses.
        let first = self.records.values().map(|record| expiry(record)).min().unwrap_or(now);
        self.first_expiry = first.max(now.saturating_add(SECOND));
    }
}

fn expiry(record: &[u8]) -> Millis {
    record::expires_at(record).unwrap_or(Millis::MAX)
}
