//! What is wrong with a policy, and where.

use std::fmt;

/// Past this many, checks stop looking: a small file can have far more faults than memory has room for.
pub const MAX_FAULTS: usize = 100_000;

/// A fault or a warning. Whoever read the text turns `path` into a line and a column.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub path: Vec<Segment>,
    pub message: String,
    pub hint: String,
}

/// A step into the document.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Segment {
    Field(String),
    Index(usize),
}

impl From<&str> for Segment {
    fn from(field: &str) -> Self {
        Self::Field(field.into())
    }
}

impl From<usize> for Segment {
    fn from(index: usize) -> Self {
        Self::Index(index)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, segment) in self.path.iter().enumerate() {
            match segment {
                Segment::Field(field) if position == 0 => f.write_str(field)?,
                Segment::Field(field) => write!(f, ".{field}")?,
                Segment::Index(index) => write!(f, "[{index}]")?,
            }
        }
        write!(f, "{}{} ({})", if self.path.is_empty() { "" } else { ": " }, self.message, self.hint)
    }
}

impl Fault {
    pub(super) fn new(path: Vec<Segment>, message: &str, hint: &str) -> Self {
        // One very long name may be quoted by every fault.
        let clip = |text: &str| match text.split_at(text.floor_char_boundary(500)) {
            (whole, "") => whole.into(),
            (start, _) => format!("{start}…"),
        };
        Self { path, message: clip(message), hint: clip(hint) }
    }

    /// The same fault, seen from the document that holds the checked entry at `table[index]`.
    pub(super) fn within(mut self, table: &str, index: usize) -> Self {
        self.path.splice(..0, [table.into(), index.into()]);
        self
    }
}

/// `fault!(["keys", 3, "org"], message, hint)`
macro_rules! fault {
    ([$($segment:expr),*], $message:expr, $hint:expr $(,)?) => {
        $crate::Fault::new(vec![$($segment.into()),*], &$message, &$hint)
    };
}
pub(super) use fault;

/// The known name that `typed` is most likely a slip for.
pub fn did_you_mean<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // No name is this long, and the distance is quadratic.
    const LONGEST_NAME: usize = 256;
    let typed = Some(typed).filter(|typed| typed.len() <= LONGEST_NAME)?.to_ascii_lowercase();
    let slack = |name: &str| (name.len() / 3).max(1);
    let length = typed.chars().count();
    let candidates = known
        .into_iter()
        .filter(|name| name.len() <= LONGEST_NAME && name.chars().count().abs_diff(length) <= slack(name));
    let distances = candidates.map(|name| (strsim::osa_distance(&typed, &name.to_ascii_lowercase()), name));
    distances.min().filter(|(distance, name)| *distance <= slack(name)).map(|(_, name)| name)
}

/// A hint for a name that is not among the `known` ones of its `kind`.
pub(super) fn suggest<'a>(typed: &str, kind: &str, known: impl Iterator<Item = &'a str>) -> String {
    const SHOWN: usize = 8;
    // Bounded, so that many faults in a policy of many customers do not take quadratic time.
    let known: Vec<&str> = known.take(200).collect();
    match did_you_mean(typed, known.iter().copied()) {
        Some(name) => format!("did you mean \"{name}\"?"),
        None if known.is_empty() || known.len() > SHOWN => format!("declare it in [[{kind}]]"),
        None => format!("the policy's {kind} are \"{}\"", known.join("\", \"")),
    }
}
