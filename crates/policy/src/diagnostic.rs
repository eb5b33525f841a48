//! Faults and warnings as people read them.

use std::fmt;

use crate::MAX_FAULTS;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Error,
    Warning,
}

/// One remark on a policy file. It never quotes the line, which could hold a secret pasted by mistake.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub severity: Severity,
    pub file: String,
    /// From 1.
    pub line: usize,
    /// From 1, in characters.
    pub column: usize,
    pub message: String,
    pub hint: String,
}

/// Everything that is wrong with a policy file, in the order of the file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report(pub Vec<Diagnostic>);

/// A remark that knows its byte in the text, and not yet its line.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Remark {
    pub offset: usize,
    pub message: String,
    pub hint: String,
}

/// Gives each remark its line and column, in one pass over the text however many there are.
pub(crate) fn locate(
    file: &str,
    text: &str,
    severity: Severity,
    mut remarks: Vec<Remark>,
) -> Vec<Diagnostic> {
    remarks.sort();
    remarks.dedup();
    if let Some(rest) = remarks.get_mut(MAX_FAULTS) {
        rest.message = format!("the report stops here, after {MAX_FAULTS} entries");
        rest.hint = "mend those, and check again".into();
        remarks.truncate(MAX_FAULTS + 1);
    }
    let (mut line, mut column) = (1, 1);
    let mut characters = text.char_indices().filter(|&found| found != (0, '\u{feff}')).peekable();
    let place = |Remark { offset, message, hint }| {
        while let Some((_, character)) = characters.next_if(|(at, _)| *at < offset) {
            (line, column) = if character == '\n' { (line + 1, 1) } else { (line, column + 1) };
        }
        Diagnostic { severity, file: file.into(), line, column, message, hint }
    };
    remarks.into_iter().map(place).collect()
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { file, line, column, message, hint, .. } = self;
        let severity = match self.severity {
            Severity::Error => "error",
            Severity::Warning => "warning",
        };
        write!(f, "{file}:{line}:{column}: {severity}: {}\n  hint: {}", printable(message), printable(hint))
    }
}

/// Names come from the file, and must not move a terminal's cursor or forge a line of a log.
fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, diagnostic) in self.0.iter().enumerate() {
            write!(f, "{}{diagnostic}", if index == 0 { "" } else { "\n" })?;
        }
        Ok(())
    }
}

impl std::error::Error for Report {}
