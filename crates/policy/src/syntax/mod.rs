//! From text to a TOML document.

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::diagnostic::Remark;

/// The document, or the first fault of each line that is not TOML: the rest of that line's follow from it.
pub(crate) fn document(text: &str) -> Result<Spanned<DeValue<'_>>, Vec<Remark>> {
    let (table, errors) = DeTable::parse_recoverable(text);
    if errors.is_empty() {
        return Ok(Spanned::new(table.span(), DeValue::Table(table.into_inner())));
    }
    let offset_of = |error: &toml::de::Error| error.span().map_or(0, |span| span.start);
    let mut errors: Vec<_> = errors.iter().map(|error| (offset_of(error), error.message())).collect();
    errors.sort_by_key(|(offset, _)| *offset);

    let mut remarks = Vec::new();
    let mut next_line = 0;
    for (offset, message) in errors {
        if offset >= next_line {
            let rest = text.get(offset..).unwrap_or_default();
            next_line = offset + rest.find('\n').unwrap_or(rest.len()) + 1;
            remarks.push(Remark { offset, message: message.into(), hint: hint(message, rest).into() });
        }
    }
    Err(remarks)
}

fn hint(message: &str, rest: &str) -> &'static str {
    if rest.starts_with(['“', '”', '‘', '’', '«']) {
        "use straight quotes (\"), not a word processor's"
    } else if rest.starts_with('\u{a0}') {
        "this is a no-break space: type an ordinary one"
    } else if message.contains("carriage return") {
        "save the file with LF or CRLF line endings"
    } else if rest.starts_with("```") {
        "remove the Markdown fence"
    } else if message.contains("duplicate") {
        "keep one of the two; a new entry of a list starts with its own header, such as [[keys]]"
    } else {
        "this is not TOML: a line is `name = value` or a [header], and text goes in quotes, as in window = \"60s\""
    }
}
