//! What keeps a template that runs away from taking the stack or the memory with it.

use std::io::{self, Write};
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::problem::line_of;

/// How deep includes and macros go. An include counts as ten.
pub const MAX_DEPTH: usize = 60;
/// For one page. The engine also counts a step for each 64 bytes that a template builds, which bounds its memory.
pub const MAX_STEPS: u64 = 10_000_000;
pub const MAX_PAGE_BYTES: usize = 16 << 20;
pub const MAX_SITE_BYTES: usize = 512 << 20;
/// The engine bounds brackets and blocks, but recurses freely for each link of `a + b + c` and of `elif`.
const MAX_TERMS: usize = 2_000;
const MAX_ELIFS: usize = 1_000;
/// Holds the longest of those chains, in a build without optimisation.
pub const STACK_BYTES: usize = 32 << 20;

/// The line and the cause, if `template` has a chain that is too long to compile, or an open comment.
pub fn check_source(template: &str) -> Result<(), (usize, String)> {
    let (mut at, mut elifs) = (0, 0);
    while let Some(start) = template[at..].find('{').map(|found| at + found) {
        let fault = |cause: String| Err((line_of(template.as_bytes(), start), cause));
        let through = |end: &str| template[start..].find(end).map(|found| start + found + end.len());
        at = match template.as_bytes().get(start + 1) {
            Some(b'#') => match through("#}") {
                Some(end) => end,
                None => {
                    return fault(
                        "no `#}` closes this comment; an `{#anchor}` goes last in a heading".into(),
                    );
                }
            },
            Some(&kind @ (b'{' | b'%')) => {
                let inside = &template[start + 2..];
                let (length, terms) = tag(inside.as_bytes(), if kind == b'{' { b"}}" } else { b"%}" });
                let keyword =
                    if kind == b'%' { inside.trim_start_matches(['-', '+']).trim_start() } else { "" };
                elifs += usize::from(keyword.starts_with("elif"));
                if terms > MAX_TERMS {
                    return fault(format!(
                        "this tag has more than {MAX_TERMS} words and signs; is it closed?"
                    ));
                }
                if elifs > MAX_ELIFS {
                    return fault(format!("a file has at most {MAX_ELIFS} `elif`"));
                }
                if keyword.starts_with("raw") {
                    through("endraw").unwrap_or(template.len())
                } else {
                    start + 2 + length
                }
            }
            _ => start + 1,
        };
    }
    Ok(())
}

/// How far a tag runs, and its words and signs. Quoted text, commas and colons chain nothing.
fn tag(inside: &[u8], end: &[u8]) -> (usize, usize) {
    let is_word = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    let (mut quote, mut braces, mut terms, mut at) = (None, 0_usize, 0, 0);
    while let Some(&byte) = inside.get(at) {
        match (quote, byte) {
            (Some(_), b'\\') => at += 1,
            (Some(_), _) => quote = quote.filter(|&open| open != byte),
            (None, b'"' | b'\'') => quote = Some(byte),
            (None, _) if braces == 0 && inside[at..].starts_with(end) => break,
            (None, b'{') => braces += 1,
            (None, b'}') => braces = braces.saturating_sub(1),
            (None, b',' | b':' | b' ' | b'\t' | b'\n') => {}
            (None, _) => terms += usize::from(!(is_word(byte) && at > 0 && is_word(inside[at - 1]))),
        }
        at += 1;
    }
    (at.min(inside.len()), terms)
}

/// What one template writes, which counts towards the whole site's.
pub struct Output<'a> {
    pub bytes: Vec<u8>,
    pub most: usize,
    pub site: &'a AtomicUsize,
}

impl Write for Output<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let too_much =
            |what: &str, most: usize| Err(io::Error::other(format!("{what} more than {} MiB", most >> 20)));
        if self.site.fetch_add(bytes.len(), Ordering::Relaxed) + bytes.len() > MAX_SITE_BYTES {
            return too_much("the site's templates write", MAX_SITE_BYTES);
        }
        if self.bytes.len() + bytes.len() > self.most {
            return too_much("filled in, this is", self.most);
        }
        self.bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
