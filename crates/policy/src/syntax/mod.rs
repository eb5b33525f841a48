//! From text to a TOML document.
//!
//! `toml_parser` knows the grammar. The tree is built here, because the `toml` crate's takes a kilobyte for
//! each table, and is made while every token of the file is in memory: 22 times the file in all.

mod builder;
mod tree;

use toml_parser::lexer::{Token, TokenKind};
use toml_parser::parser::{ValidateWhitespace, parse_document};
use toml_parser::{Expected, ParseError, Source};

use self::builder::Builder;
pub(crate) use self::tree::{Entry, Kind, Table, Value};
use crate::MAX_FAULTS;
use crate::diagnostic::Remark;

/// Parsed together, so that they stay in the processor's cache.
const BATCH_TOKENS: usize = 1024;
/// A value is never split between batches, and each of its tokens takes 24 bytes.
const MAX_TOKENS: usize = 16_000_000;
const TOO_LONG: &str = "this value has more than 16,000,000 words, signs and spaces";

/// The document, or the first fault of each line that is not TOML: the rest of that line's follow from it.
pub(crate) fn document(text: &str) -> Result<Value<'_>, Vec<Remark>> {
    let source = Source::new(text);
    let (mut builder, mut faults) = (Builder::new(source), Faults { text, lines: Vec::new() });
    let (mut tokens, mut batch) = (source.lex(), Vec::new());
    while !builder.is_full() && faults.lines.len() <= MAX_FAULTS {
        let overrun = fill(&mut batch, &mut tokens);
        let mut note = |error: ParseError| faults.note(&error);
        if let Some(start) = overrun {
            note(ParseError::new(TOO_LONG).with_unexpected(start.span()));
            break;
        }
        if batch.is_empty() {
            break;
        }
        parse_document(&batch, &mut ValidateWhitespace::new(&mut builder, source), &mut note);
    }
    if faults.lines.is_empty() { Ok(builder.finish()) } else { Err(faults.remarks()) }
}

/// Takes some whole statements. Returns the start of one that has too many tokens.
fn fill(batch: &mut Vec<Token>, tokens: impl Iterator<Item = Token>) -> Option<Token> {
    batch.clear();
    let (mut open_brackets, mut statement) = (0_usize, 0);
    for token in tokens {
        batch.push(token);
        match token.kind() {
            TokenKind::LeftSquareBracket | TokenKind::LeftCurlyBracket => open_brackets += 1,
            TokenKind::RightSquareBracket | TokenKind::RightCurlyBracket => {
                open_brackets = open_brackets.saturating_sub(1);
            }
            TokenKind::Newline if open_brackets == 0 && batch.len() >= BATCH_TOKENS => break,
            TokenKind::Newline if open_brackets == 0 => statement = batch.len(),
            _ => {}
        }
        if batch.len() - statement > MAX_TOKENS {
            return Some(batch[statement]);
        }
    }
    None
}

struct Faults<'a> {
    text: &'a str,
    /// For each line with a fault: where the line ends, and where its first fault is and what.
    lines: Vec<(usize, usize, String)>,
}

impl Faults<'_> {
    fn note(&mut self, error: &ParseError) {
        let offset = error.unexpected().or(error.context()).map_or(0, |span| span.start());
        // Faults come nearly in order, so this is at the end.
        let index = self.lines.partition_point(|(end, ..)| *end < offset);
        let rest = self.text.as_bytes().get(offset..).unwrap_or_default();
        match self.lines.get(index) {
            Some((_, first, _)) if *first <= offset => {}
            _ if self.lines.len() > MAX_FAULTS => {}
            later => {
                let end = offset + rest.iter().position(|&byte| byte == b'\n').unwrap_or(rest.len());
                let replaced = usize::from(later.is_some_and(|(other, ..)| *other == end));
                self.lines.splice(index..index + replaced, [(end, offset, describe(error, self.text))]);
            }
        }
    }

    fn remarks(self) -> Vec<Remark> {
        let remark = |(_, offset, message): (usize, usize, String)| {
            let (before, rest) = self.text.split_at_checked(offset).unwrap_or_default();
            if has_thousands_comma(before, rest) {
                let hint = "write it with no separator of thousands, or as 1_000".into();
                return Remark { offset, message: "a number has no comma".into(), hint };
            }
            let hint = hint(&message, rest).into();
            Remark { offset, message, hint }
        };
        self.lines.into_iter().map(remark).collect()
    }
}

fn describe(error: &ParseError, text: &str) -> String {
    if let (tree::DUPLICATE, Some(name)) = (error.description(), error.unexpected()) {
        return format!("{} `{}`", tree::DUPLICATE, &text[name.start()..name.end()]);
    }
    let word = |expected: &Expected| match expected {
        Expected::Literal("\n") => Some("a new line".into()),
        Expected::Literal(text) => Some(format!("`{text}`")),
        Expected::Description(text) => Some((*text).into()),
        _ => None,
    };
    match error.expected().unwrap_or_default().iter().filter_map(word).collect::<Vec<String>>() {
        expected if expected.is_empty() => error.description().into(),
        expected => format!("{}, expected {}", error.description(), expected.join(", ")),
    }
}

/// Inside braces, `1,000` reads as 1 and then a field called 000, so the fault comes after those digits.
fn has_thousands_comma(before: &str, rest: &str) -> bool {
    let is_grouped = |text: &[u8]| matches!(text, [b'0'..=b'9', b',', b'0'..=b'9', b'0'..=b'9', b'0'..=b'9']);
    let near = [&before.as_bytes()[before.len().saturating_sub(6)..], &rest.as_bytes()[..rest.len().min(4)]]
        .concat();
    near.windows(5).any(is_grouped)
}

fn hint(message: &str, rest: &str) -> &'static str {
    if message == TOO_LONG {
        "close its bracket, or give each entry a header of its own, such as [[keys]]"
    } else if [builder::TOO_MANY, builder::TOO_DEEP, builder::TOO_WORDY, tree::TOO_WIDE].contains(&message) {
        "docs/reference/bounds.md gives the limits of a policy's size"
    } else if rest.starts_with(['“', '”', '‘', '’', '«']) {
        "use straight quotes (\"), not a word processor's"
    } else if rest.starts_with('\u{a0}') {
        "this is a no-break space: type an ordinary one"
    } else if message.contains("carriage return") {
        "save the file with LF or CRLF line endings"
    } else if rest.starts_with("```") {
        "remove the Markdown fence"
    } else if message.starts_with(tree::DUPLICATE) {
        "keep one of the two; a new entry of a list starts with its own header, such as [[keys]]"
    } else {
        "this is not TOML: a line is `name = value` or a [header], and text goes in quotes, as in window = \"60s\""
    }
}

#[cfg(test)]
mod tests;
