//! The columns of a sheet, and how a cell stays text in a spreadsheet.

use std::borrow::Cow;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Column {
    Org,
    OrgName,
    Plan,
    OrgSuspended,
    OrgOverrides,
    AsOf,
    Key,
    KeyName,
    Sha256,
    Scopes,
    ExpiresAt,
    Revoked,
    KeySuspended,
    KeyOverrides,
    PreviousSha256,
    PreviousUntil,
    Secret,
}

/// Each column with its own name and then the others that it goes by, in an export's order.
pub const COLUMNS: [(Column, &[&str]); 17] = [
    (Column::Org, &["org", "org_id", "organisation", "organization", "customer", "customer_id", "empresa"]),
    (Column::OrgName, &["org_name", "customer_name"]),
    (Column::Plan, &["plan"]),
    (Column::OrgSuspended, &["org_suspended"]),
    (Column::OrgOverrides, &["org_overrides"]),
    (Column::AsOf, &["as_of"]),
    (Column::Key, &["key", "key_id"]),
    (Column::KeyName, &["key_name"]),
    (Column::Sha256, &["sha256", "hash"]),
    (Column::Scopes, &["scopes", "scope"]),
    (Column::ExpiresAt, &["expires_at", "expires"]),
    (Column::Revoked, &["revoked"]),
    (Column::KeySuspended, &["key_suspended"]),
    (Column::KeyOverrides, &["key_overrides"]),
    (Column::PreviousSha256, &["previous_sha256"]),
    (Column::PreviousUntil, &["previous_until"]),
    (Column::Secret, &["secret", "api_key"]),
];

/// An empty cell is every scope, so having none needs a word.
pub const NO_SCOPES: &str = "(none)";

impl Column {
    pub fn name(self) -> &'static str {
        COLUMNS[self as usize].1[0]
    }

    pub fn named(heading: &str) -> Option<Self> {
        COLUMNS
            .iter()
            .find(|(_, names)| names.iter().any(|name| is_same_name(name, heading)))
            .map(|(column, _)| *column)
    }

    /// A heading that could speak of either: `id` is the key's if the sheet has keys, and the others are the
    /// organisation's if it has those.
    pub fn loosely_named(heading: &str, has: impl Fn(Self) -> bool) -> Option<Self> {
        let has_keys = has(Self::Secret) || has(Self::Sha256);
        let has_orgs = has(Self::Org) || has(Self::Plan) || !has_keys;
        let choices = [
            ("id", !has_keys || has(Self::Key), Self::Org, Self::Key),
            ("name", has_orgs, Self::OrgName, Self::KeyName),
            ("suspended", has_orgs, Self::OrgSuspended, Self::KeySuspended),
            ("overrides", has_orgs, Self::OrgOverrides, Self::KeyOverrides),
        ];
        let (_, is_of_org, of_org, of_key) =
            choices.into_iter().find(|choice| is_same_name(choice.0, heading))?;
        Some(if is_of_org { of_org } else { of_key })
    }
}

/// Whatever the case, and whatever stands between the words.
pub fn is_same_name(one: &str, other: &str) -> bool {
    let letters = |name: &str| {
        name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect::<String>()
    };
    letters(one) == letters(other)
}

/// What starts a formula, and the mark that stops one.
const LIVE: [char; 7] = ['=', '+', '-', '@', '\t', '\r', '\''];

/// As a spreadsheet shows a long number, without its last digits.
pub fn is_rounded(cell: &str) -> bool {
    cell.contains("E+") && cell.replace(',', ".").parse::<f64>().is_ok()
}

fn needs_mark(cell: &str) -> bool {
    cell.starts_with(LIVE) || is_rounded(cell)
}

pub fn as_text(cell: &str) -> Cow<'_, str> {
    if needs_mark(cell) { format!("'{cell}").into() } else { cell.into() }
}

/// Undoes [`as_text`].
pub fn from_text(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|rest| needs_mark(rest)).unwrap_or(cell)
}
