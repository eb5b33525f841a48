//! Where a value is in the document.

use cupo_core::Segment;

use crate::syntax::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Step<Name = String> {
    Field(Name),
    Index(usize),
}

/// The steps from the top of the document.
pub(crate) type Place = Vec<Step>;

/// A place while it is being read. It lives on the stack, so a value with no fault allocates nothing.
#[derive(Clone, Copy)]
pub(crate) enum Trail<'a> {
    Root,
    Below(&'a Trail<'a>, Step<&'a str>),
}

impl Trail<'_> {
    pub fn place(&self) -> Place {
        let Self::Below(parent, step) = self else { return Vec::new() };
        let mut place = parent.place();
        place.push(match *step {
            Step::Field(name) => Step::Field(name.into()),
            Step::Index(index) => Step::Index(index),
        });
        place
    }

    /// What to call the value in a sentence.
    pub fn subject(&self) -> String {
        match self {
            Self::Root => "the policy".into(),
            Self::Below(_, Step::Field(name)) => format!("`{name}`"),
            Self::Below(list, Step::Index(_)) => format!("this entry of {}", list.subject()),
        }
    }
}

pub(crate) fn from_path(path: &[Segment]) -> Place {
    let step = |segment: &Segment| match segment {
        Segment::Field(name) => Step::Field(name.clone()),
        Segment::Index(index) => Step::Index(*index),
    };
    path.iter().map(step).collect()
}

/// The byte at which the value at `place` starts or, if the document lacks it, the nearest that would hold it.
pub(crate) fn offset(document: &Value<'_>, place: &[Step]) -> usize {
    let inner = place.split_first().and_then(|(step, rest)| {
        let value = match step {
            Step::Field(name) => document.field(name),
            Step::Index(index) => document.items().get(*index),
        };
        Some(offset(value?, rest))
    });
    inner.unwrap_or(document.span().start)
}
