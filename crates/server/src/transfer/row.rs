//! What the cells of a row say. No message repeats one that could be a secret.

use std::str::FromStr;

use csv::StringRecord;
use cupo_core::KeyHash;
use cupo_core::spec::{Key, Previous};

use super::columns::{COLUMNS, Column, NO_SCOPES, from_text, is_rounded};
use super::{KeyRow, OrgRow, Sheet};
use crate::service::NewOverride;
use crate::{Error, Result};

pub struct Row<'a> {
    pub(super) sheet: &'a Sheet<'a>,
    pub(super) cells: &'a StringRecord,
}

impl Row<'_> {
    pub fn org(&self) -> Result<Option<OrgRow>> {
        let mut cells = self.cells.iter().enumerate();
        let is_unnamed =
            |place| self.sheet.headings.get(place).is_none_or(|heading: &str| heading.trim().is_empty());
        if let Some((place, _)) = cells.find(|(place, cell)| !cell.trim().is_empty() && is_unnamed(*place)) {
            return Err(Error::invalid(format!(
                "cell {} is under no heading; is a quote missing?",
                place + 1
            )));
        }
        let org = OrgRow {
            id: self.exact(Column::Org)?.map(from_text).unwrap_or_default().into(),
            name: self.text(Column::OrgName).map(Into::into),
            plan: self.text(Column::Plan).map(Into::into),
            suspended: self.flag(Column::OrgSuspended)?,
            overrides: self.overrides(Column::OrgOverrides)?,
            as_of: self.parsed(Column::AsOf)?,
        };
        match org.id.is_empty() {
            false => Ok(Some(org)),
            true if OrgRow { suspended: org.suspended.filter(|&is| is), ..org } == OrgRow::default() => {
                Ok(None)
            }
            true => Err(Error::invalid("it describes an organisation, but `org` is empty")),
        }
    }

    /// Whether it says anything of a key.
    pub fn has_key(&self) -> bool {
        let columns = COLUMNS[Column::Key as usize..].iter();
        columns
            .map(|&(column, _)| column)
            .any(|column| self.cell(column).is_some() && self.flag(column) != Ok(Some(false)))
    }

    pub fn key(&self) -> Result<KeyRow> {
        let secret = self.exact(Column::Secret)?;
        if secret.is_some_and(|secret| secret.contains(char::is_control)) {
            return Err(Error::invalid("the secret runs over several lines; is a quote missing?"));
        }
        if secret.is_some_and(is_placeholder) {
            return Err(bad(
                Column::Secret,
                "it stands for a missing or masked secret, which anybody could send",
            ));
        }
        let sha256 = match (secret.map(KeyHash::of), self.parsed(Column::Sha256)?) {
            (Some(one), Some(other)) if one != other => {
                return Err(Error::invalid("`sha256` is not the hash of `secret`"));
            }
            (one, other) => one.or(other).ok_or_else(|| {
                Error::invalid("a key needs its `secret` or its `sha256`; `key` is only its id")
            })?,
        };
        let id = self.exact(Column::Key)?.map(from_text).unwrap_or_default();
        let previous = match (self.parsed(Column::PreviousSha256)?, self.parsed(Column::PreviousUntil)?) {
            (Some(sha256), Some(until)) => Some(Box::new(Previous { sha256, until })),
            (None, None) => None,
            _ => return Err(Error::invalid("`previous_sha256` and `previous_until` go together")),
        };
        let key = Key {
            previous,
            scopes: self.text(Column::Scopes).map(scopes).transpose()?,
            expires_at: self.parsed(Column::ExpiresAt)?,
            revoked: self.flag(Column::Revoked)?.unwrap_or(false),
            suspended: self.flag(Column::KeySuspended)?.unwrap_or(false),
            ..Key::new(id, self.text(Column::Org).map(Into::into), sha256)
        };
        let (name, overrides) =
            (self.text(Column::KeyName).map(Into::into), self.overrides(Column::KeyOverrides)?);
        Ok(KeyRow { key, name, overrides: overrides.unwrap_or_default() })
    }

    fn cell(&self, column: Column) -> Option<&str> {
        Some(self.cells.get(self.sheet.places[column as usize]?)?.trim()).filter(|cell| !cell.is_empty())
    }

    fn text(&self, column: Column) -> Option<&str> {
        self.cell(column).map(from_text)
    }

    /// An id or a secret, of which every character counts.
    fn exact(&self, column: Column) -> Result<Option<&str>> {
        match self.cell(column) {
            Some(cell) if is_rounded(cell) => {
                Err(bad(column, "a spreadsheet has rounded it as a number; format the column as text"))
            }
            cell => Ok(cell),
        }
    }

    fn parsed<T: FromStr<Err = String>>(&self, column: Column) -> Result<Option<T>> {
        self.text(column).map(str::parse).transpose().map_err(|why: String| bad(column, &why))
    }

    fn flag(&self, column: Column) -> Result<Option<bool>> {
        let flag = |cell: &str| match cell.to_lowercase().as_str() {
            "true" | "t" | "yes" | "y" | "1" | "x" | "sí" | "si" | "verdadero" => Ok(true),
            "false" | "f" | "no" | "n" | "0" | "falso" => Ok(false),
            _ => Err(bad(column, "write true or false")),
        };
        self.cell(column).map(flag).transpose()
    }

    fn overrides(&self, column: Column) -> Result<Option<Vec<NewOverride>>> {
        let overrides = self.cell(column).map(serde_json::from_str).transpose();
        overrides.map_err(|error| bad(column, &format!("write a JSON list of overrides ({error})")))
    }
}

pub(super) fn scopes(cell: &str) -> Result<Vec<String>> {
    if let Ok(exact) = serde_json::from_str::<Vec<String>>(cell)
        && !exact.iter().any(|scope| scope.contains([' ', ',', ';']))
    {
        return Ok(exact);
    }
    if is_null(cell) {
        return Err(bad(
            Column::Scopes,
            &format!("leave it empty for every scope, or write {NO_SCOPES} for none"),
        ));
    }
    // A database writes a list as {a,b} or ['a','b'].
    let list = [('{', '}'), ('[', ']')]
        .iter()
        .find_map(|&(open, close)| cell.strip_prefix(open)?.strip_suffix(close));
    let words = list.unwrap_or(cell).split(|c: char| c.is_whitespace() || ",;\"'".contains(c));
    Ok(words
        .filter(|word| !word.is_empty() && !word.eq_ignore_ascii_case(NO_SCOPES))
        .map(Into::into)
        .collect())
}

/// How databases and spreadsheets write that there is no value.
fn is_null(cell: &str) -> bool {
    const NULLS: [&str; 9] = ["null", "n", "na", "nd", "nan", "nil", "none", "undefined", ""];
    let letters: String = cell.chars().filter(|c| c.is_alphanumeric()).collect();
    let is_list = cell.eq_ignore_ascii_case(NO_SCOPES) || matches!(cell, "[]" | "{}");
    !is_list && NULLS.iter().any(|null| letters.eq_ignore_ascii_case(null))
}

fn is_placeholder(secret: &str) -> bool {
    let lower = secret.to_lowercase();
    is_null(secret) || ["***", "•", "…", "redacted", NO_SCOPES].iter().any(|mask| lower.contains(mask))
}

fn bad(column: Column, why: &str) -> Error {
    Error::invalid(format!("`{}`: {why}", column.name()))
}
