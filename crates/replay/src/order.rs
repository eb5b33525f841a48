//! Putting requests back in the order of their arrival: a server logs each when it ends.

use cupo_core::Millis;

use crate::event::Event;

/// How many lines later than its place a request may be logged. Counting lines and not time bounds the
/// memory, and one line with a wild date holds up no other.
pub const SLACK_LINES: usize = 250_000;

pub struct Order {
    waiting: Vec<Event>,
    slack: usize,
    /// The time of the last event that was passed on.
    clock: Millis,
    late: u64,
}

impl Order {
    pub fn new(slack: usize) -> Self {
        Self { waiting: Vec::new(), slack, clock: 0, late: 0 }
    }

    /// Passes on, in order, the events that no longer have to wait.
    pub fn push(&mut self, events: Vec<Event>, pass: impl FnOnce(&[Event])) {
        self.waiting.extend(events);
        if self.waiting.len() >= 2 * self.slack {
            self.release(self.waiting.len() - self.slack, pass);
        }
    }

    /// Passes on the rest, and returns how many events came too late to be passed on.
    pub fn finish(mut self, mut pass: impl FnMut(&[Event])) -> u64 {
        // No more at once than before, since deciding takes memory for each.
        self.release(self.waiting.len().saturating_sub(self.slack), &mut pass);
        self.release(self.waiting.len(), pass);
        self.late
    }

    fn release(&mut self, count: usize, pass: impl FnOnce(&[Event])) {
        // Stable, so that requests of one instant stay as they were logged.
        self.waiting.sort_by_key(|event| event.at);
        // Deciding these at the present time instead would invent a burst.
        let late = self.waiting[..count].partition_point(|event| event.at < self.clock);
        let due = &self.waiting[late..count];
        self.late += late as u64;
        self.clock = due.last().map_or(self.clock, |event| event.at);
        pass(due);
        self.waiting.drain(..count);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ordered(slack: usize, times: &[Millis]) -> (Vec<Millis>, u64) {
        let (mut order, mut passed) = (Order::new(slack), Vec::new());
        for &at in times {
            let mut event = Event::default();
            event.at = at;
            order.push(vec![event], |due| passed.extend(due.iter().map(|event| event.at)));
            assert!(order.waiting.len() < 2 * slack);
        }
        let late = order.finish(|due| passed.extend(due.iter().map(|event| event.at)));
        (passed, late)
    }

    #[test]
    fn a_line_within_the_slack_finds_its_place_and_a_later_one_is_counted() {
        assert_eq!(ordered(2, &[2, 3, 1, 5, 6, 4, 7]), (vec![1, 2, 3, 4, 5, 6, 7], 0));
        assert_eq!(ordered(2, &[2, 3, 4, 5, 6, 1, 7]), (vec![2, 3, 4, 5, 6, 7], 1));
    }

    #[test]
    fn a_date_far_in_the_future_holds_up_nothing() {
        assert_eq!(ordered(2, &[1, 999, 2, 3, 4, 5, 6, 7]), (vec![1, 2, 3, 4, 5, 6, 7, 999], 0));
    }
}
