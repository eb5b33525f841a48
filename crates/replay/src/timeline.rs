//! A timeline: a request a line, in JSON.

use std::borrow::Cow;
use std::io::{self, Read};
use std::net::IpAddr;

use cupo_core::{Millis, Rules};
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::lines::{Lines, TOO_LONG, wrong_saving};
use crate::{Request, gzip};

/// The year 9892. A larger number is in micro- or nanoseconds.
pub(crate) const LAST_INSTANT: f64 = 2.5e14;

/// A misspelt `key` must not pass for a request with no key, so unknown fields are refused.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with at_ms, method, path, ip and key")]
struct Line<'a> {
    #[serde(deserialize_with = "milliseconds")]
    at_ms: Millis,
    #[serde(borrow)]
    method: Cow<'a, str>,
    #[serde(borrow)]
    path: Cow<'a, str>,
    ip: Option<IpAddr>,
    key: Option<Cow<'a, str>>,
    #[serde(default, rename = "expect")]
    _expect: serde::de::IgnoredAny,
}

pub struct Timeline<'a> {
    lines: Lines<'a>,
    needs_ip: bool,
}

impl<'a> Timeline<'a> {
    pub fn new(input: impl Read + Send + 'a, rules: &Rules) -> io::Result<Self> {
        Ok(Self {
            lines: Lines::new(gzip::contents(Box::new(input), None)?),
            needs_ip: rules.counts_by_address(),
        })
    }

    /// The next line that is not blank: its number, and its request or what is wrong with it.
    pub fn next_line(&mut self) -> io::Result<Option<(u64, Result<Request<'_>, String>)>> {
        let needs_ip = self.needs_ip;
        let line = self.lines.next_line()?;
        Ok(line.map(|(number, line)| {
            (number, line.ok_or(TOO_LONG.into()).and_then(|line| request(line, needs_ip)))
        }))
    }
}

fn request(line: &[u8], needs_ip: bool) -> Result<Request<'_>, String> {
    let line = parse(line).map_err(|problem| wrong_saving(line).map_or(problem, String::from))?;
    if needs_ip && line.ip.is_none() {
        return Err("there is no `ip`, and this policy counts by address".into());
    }
    if !line.path.starts_with('/') {
        return Err("`path` must start with `/`".into());
    }
    let key = line.key.filter(|key| !key.is_empty());
    Ok(Request { at: line.at_ms, method: line.method, path: line.path, client: line.ip, key })
}

fn parse(line: &[u8]) -> Result<Line<'_>, String> {
    if line.starts_with(b"```") {
        return Err("remove the Markdown fence".into());
    }
    if line.first().is_some_and(u8::is_ascii_alphanumeric) {
        return Err("each line must be one JSON object".into());
    }
    let text = str::from_utf8(line).map_err(|_| "the file is not in UTF-8")?;
    serde_json::from_str(text).map_err(|error| {
        // serde counts lines within the one that it was given.
        let problem = error.to_string().replace(" at line 1 column ", ", at column ");
        if error.is_data() { problem } else { format!("each line must be one JSON object: {problem}") }
    })
}

/// Exporters also write a whole number with a point, or in quotes.
fn milliseconds<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Millis, D::Error> {
    let value = Value::deserialize(deserializer)?;
    let number = value.as_f64().or_else(|| value.as_str()?.parse().ok());
    let instant =
        number.filter(|number| (0.0..=LAST_INSTANT).contains(number)).map(|number| number as Millis);
    instant.ok_or_else(|| D::Error::custom("`at_ms` must be a number of milliseconds since 1970"))
}
