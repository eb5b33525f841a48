//! What is wrong with an import, by place.

use crate::{Error, Result, RowFault};

/// Reading stops at this many.
const MAX_FAULTS: usize = 100;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    Row(usize),
    Org(usize),
    Key(usize),
}

#[derive(Default)]
pub struct Faults(Vec<(Place, String)>);

impl Faults {
    /// Fails once there are too many to go on.
    pub fn add(&mut self, place: Place, message: String) -> Result<()> {
        self.0.push((place, message));
        if self.0.len() < MAX_FAULTS { Ok(()) } else { Err(self.refusal("at least ")) }
    }

    /// Fails if there are any.
    pub fn finish(mut self) -> Result<()> {
        if self.0.is_empty() { Ok(()) } else { Err(self.refusal("")) }
    }

    fn refusal(&mut self, at_least: &str) -> Error {
        self.0.sort();
        let fault = |(place, message)| {
            let place = match place {
                Place::Row(number) => format!("row {number}"),
                Place::Org(index) => format!("orgs[{index}]"),
                Place::Key(index) => format!("keys[{index}]"),
            };
            RowFault { place, message }
        };
        let (count, plural) = (self.0.len(), if self.0.len() == 1 { "" } else { "s" });
        let message = format!("nothing was imported: the file has {at_least}{count} fault{plural}");
        Error { faults: self.0.drain(..).map(fault).collect(), ..Error::invalid(message) }
    }
}
