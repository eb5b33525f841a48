//! The two ways in which a path is read.

use std::borrow::Cow;

/// The bytes that end a path, or can give it another reading.
const IS_MARK: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0);
    while byte < table.len() {
        table[byte] = matches!(byte as u8, b'?' | b'%' | b'\\' | b';' | b'#' | b'.');
        byte += 1;
    }
    table
};

/// A path under cupo's reading, and under that of the most liberal upstream if it can differ.
pub(crate) struct Readings<'a> {
    pub first: Cow<'a, [u8]>,
    pub second: Option<Vec<u8>>,
}

impl<'a> Readings<'a> {
    /// `None` is a target that is ambiguous whatever the routes are.
    pub fn of(target: &'a [u8]) -> Option<Self> {
        // A fragment or an absolute URL has no place here, and upstreams disagree on both.
        if !target.starts_with(b"/") {
            return None;
        }
        // Most paths are settled by this one pass.
        let mark = target.iter().position(|&byte| IS_MARK[usize::from(byte)]).unwrap_or(target.len());
        if matches!(target.get(mark), None | Some(b'?')) {
            return Some(Self { first: target[..mark].into(), second: None });
        }
        let path = target.split(|&byte| byte == b'?').next().unwrap_or_default();
        let readings = if !path.iter().any(|byte| matches!(byte, b'%' | b'\\' | b';' | b'#')) {
            Self { first: path.into(), second: None }
        } else if path.contains(&b'#') {
            return None;
        } else {
            Self { first: decode(path, means_the_same_escaped).into(), second: Some(liberal(path)) }
        };
        let widest = readings.second.as_deref().unwrap_or(&readings.first);
        let climbs = segments(widest).any(|segment| matches!(segment, b"." | b".."));
        (!climbs).then_some(readings)
    }
}

pub(crate) fn segments(path: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    path.split(|&byte| byte == b'/').filter(|segment| !segment.is_empty())
}

/// Unreserved characters, and those that a client has no way to send unescaped.
fn means_the_same_escaped(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || !byte.is_ascii() || matches!(byte, b'-' | b'.' | b'_' | b'~' | b' ')
}

fn liberal(path: &[u8]) -> Vec<u8> {
    let mut in_parameters = false;
    let mut reading = decode(path, |_| true);
    reading.retain_mut(|byte| {
        match byte {
            b'/' | b'\\' => (*byte, in_parameters) = (b'/', false),
            b';' => in_parameters = true,
            _ => {}
        }
        !in_parameters
    });
    reading
}

fn decode(mut path: &[u8], wanted: impl Fn(u8) -> bool) -> Vec<u8> {
    let mut decoded = Vec::with_capacity(path.len());
    while let [first, rest @ ..] = path {
        let mut escaped = [0];
        let is_escape = *first == b'%'
            && rest.get(..2).is_some_and(|digits| hex::decode_to_slice(digits, &mut escaped).is_ok())
            && wanted(escaped[0]);
        decoded.push(if is_escape { escaped[0] } else { *first });
        path = if is_escape { &rest[2..] } else { rest };
    }
    decoded
}
