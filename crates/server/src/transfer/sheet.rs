//! CSV as spreadsheets save it: its delimiter, its headings and its rows.

use std::io::Read;

use csv::{Reader, ReaderBuilder, StringRecord};
use cupo_core::did_you_mean;

use super::columns::{COLUMNS, Column, is_same_name};
use super::row::Row;
use crate::{Error, Result};

/// How far down the headings may be, under a title and notes.
const MAX_HEADING_ROW: usize = 20;
const MAX_COLUMNS: usize = 1_000;
/// Holds the most overrides that there may be, each with the longest reason.
const MAX_ROW_BYTES: u64 = 4 << 20;
/// A row to follow the text, which has no NUL of its own. A quote that is never closed swallows it.
const LAST_ROW: &str = "\n\0";

pub struct Sheet<'a> {
    text: &'a str,
    delimiter: u8,
    /// How many records come before the headings.
    above: usize,
    pub(super) headings: StringRecord,
    /// By column, where its cell is in a row.
    pub(super) places: [Option<usize>; COLUMNS.len()],
}

impl<'a> Sheet<'a> {
    pub fn open(bytes: &'a [u8], ignored: &[String]) -> Result<Self> {
        let text = text_of(bytes)?;
        // The headings are the row, under any delimiter, that names the most columns.
        let known = |row: &StringRecord| {
            row.iter().take(MAX_COLUMNS).filter(|cell| Column::named(cell).is_some()).count()
        };
        let top = &text[..text.floor_char_boundary(1 << 20)];
        let candidates = b",;\t|".iter().flat_map(|&delimiter| {
            let rows =
                reader(top.as_bytes(), delimiter).into_records().map_while(Result::ok).take(MAX_HEADING_ROW);
            rows.enumerate().map(move |(above, row)| (delimiter, above, row))
        });
        let best = candidates
            .filter(|(.., row)| known(row) > 0)
            .min_by_key(|(.., row)| std::cmp::Reverse(known(row)));
        let (delimiter, above, headings) = best.ok_or_else(|| {
            Error::invalid(format!("no row names the columns among the first {MAX_HEADING_ROW}; start with one such as `org,plan,key,secret`"))
        })?;
        if headings.len() > MAX_COLUMNS {
            return Err(Error::invalid(format!("there are more than {MAX_COLUMNS} columns")));
        }

        let mut places = [None; COLUMNS.len()];
        let is_wanted = |heading: &str| {
            !heading.trim().is_empty() && !ignored.iter().any(|name| is_same_name(name, heading))
        };
        let has = |column| {
            headings.iter().any(|heading| is_wanted(heading) && Column::named(heading) == Some(column))
        };
        let mut unknown = Vec::new();
        for (place, heading) in headings.iter().enumerate().filter(|(_, heading)| is_wanted(heading)) {
            let Some(column) = Column::named(heading).or_else(|| Column::loosely_named(heading, has)) else {
                unknown.push(heading.trim());
                continue;
            };
            if places[column as usize].replace(place).is_some() {
                return Err(Error::invalid(format!("two columns stand for `{}`; remove one", column.name())));
            }
        }
        if !unknown.is_empty() {
            return Err(unknown_columns(&unknown));
        }
        Ok(Self { text, delimiter, above, headings, places })
    }

    /// Whether it has every column that an export does.
    pub fn is_export(&self) -> bool {
        self.places[..Column::Secret as usize].iter().all(Option::is_some)
    }

    /// Visits each row that holds data, with its number as a spreadsheet shows it.
    pub fn each_row(&self, mut visit: impl FnMut(usize, Row<'_>) -> Result<()>) -> Result<()> {
        let mut reader = reader(self.text.as_bytes().chain(LAST_ROW.as_bytes()).take(0), self.delimiter);
        let (mut cells, mut number) = (StringRecord::new(), 1);
        for record in 0.. {
            let start = reader.position().byte();
            number += self.line_ends_at(start as usize);
            reader.get_mut().set_limit(MAX_ROW_BYTES + 1);
            let read = reader.read_record(&mut cells);
            let fault = |cause: &str| Err(Error::invalid(format!("row {number} {cause}")));
            if reader.position().byte() - start > MAX_ROW_BYTES {
                return fault(&format!("is longer than {} MiB; is a quote missing?", MAX_ROW_BYTES >> 20));
            }
            if !read.map_err(|error| Error::invalid(error.to_string()))? || cells.as_slice() == "\0" {
                break;
            }
            if cells.as_slice().ends_with(LAST_ROW) {
                return fault("opens a quote that is never closed");
            }
            // A table copied from a README comes with its closing fence.
            let is_blank = matches!(cells.as_slice().trim(), "" | "```");
            if record > self.above && cells != self.headings && !is_blank {
                visit(number, Row { sheet: self, cells: &cells })?;
            }
        }
        Ok(())
    }

    /// How many lines end around `offset`. The reader passes over empty ones, which are rows all the same.
    fn line_ends_at(&self, offset: usize) -> usize {
        let (before, rest) = self.text.split_at(offset.min(self.text.len()));
        let (from, to) = (before.trim_end_matches(['\r', '\n']), rest.trim_start_matches(['\r', '\n']));
        let gap = &self.text[from.len()..self.text.len() - to.len()];
        gap.matches('\n').count().max(gap.matches('\r').count())
    }
}

fn text_of(bytes: &[u8]) -> Result<&str> {
    let (offset, cause) = match str::from_utf8(bytes).map(|text| (text, text.find('\0'))) {
        Ok((text, None)) => return Ok(text.trim_start_matches('\u{feff}')),
        Ok((_, Some(offset))) => (offset, "holds a NUL byte, as UTF-16 does; remove it, or"),
        Err(error) => (error.valid_up_to(), "is not text in UTF-8;"),
    };
    let line = 1 + bytes[..offset].iter().filter(|&&byte| byte == b'\n').count();
    Err(Error::invalid(format!("line {line} {cause} save the file as \"CSV UTF-8\"")))
}

fn reader<R: Read>(text: R, delimiter: u8) -> Reader<R> {
    ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(text)
}

/// They are never passed over: a misspelt `revoked` would bring keys back to life.
fn unknown_columns(headings: &[&str]) -> Error {
    let names = COLUMNS.map(|(column, _)| column.name());
    let hint = match headings.iter().find_map(|heading| did_you_mean(heading, names)) {
        Some(name) => format!("did you mean `{name}`?"),
        None => format!("the columns are {}.", names.join(", ")),
    };
    let listed = Vec::from_iter(headings.iter().take(20).map(|heading| format!("\"{heading:.40}\"")));
    let columns = if headings.len() == 1 { "column" } else { "columns" };
    Error::invalid(format!(
        "unknown {columns} {}; {hint} To pass over a column, name it in `--ignore`",
        listed.join(", ")
    ))
}
