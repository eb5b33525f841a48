//! The ledger's entries, and their breakdown.

use cupo_core::{Charge, Millis, Owner, SmolStr};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Db, FromRow, Json, Row, Value, params};
use crate::Result;

/// Whose counters: an organisation's own, those of one of its keys, or those of a key that has none.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Holder {
    pub org: SmolStr,
    pub key: SmolStr,
}

impl Holder {
    pub fn new(org: &str, key: &str) -> Self {
        Self { org: org.into(), key: key.into() }
    }

    pub fn charge(&self, meters: impl IntoIterator<Item = cupo_core::Meter>) -> Charge {
        let owner =
            if self.org.is_empty() { Owner::Key(self.key.clone()) } else { Owner::Org(self.org.clone()) };
        Charge { owner, meters: meters.into_iter().collect() }
    }
}

/// What ends a period.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// Its month is over.
    Renewal,
    /// The organisation got a new billing date.
    Anchor,
    /// Somebody reset the counter. A new period takes the rest of the month.
    Reset,
    /// The organisation was deleted.
    Deletion,
    /// The store lost the counter. The figures are the last that were read.
    Lost,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// 0 until it is stored.
    pub number: i64,
    pub holder: Holder,
    pub limit: SmolStr,
    pub period: u64,
    pub supplement: u64,
    pub start: Millis,
    pub end: Millis,
    pub ending: Ending,
    pub included: Option<u64>,
    pub used: i64,
    pub credits_used: i64,
    pub overage: i64,
    pub is_shadow: bool,
    pub notified: u64,
    pub due_at: Millis,
    pub closed_at: Option<Millis>,
}

impl FromRow for Entry {
    fn from_row(row: &dyn Row) -> Result<Self> {
        let name = |column| row.get::<String>(column).map(SmolStr::from);
        Ok(Self {
            number: row.get(0)?,
            holder: Holder { org: name(1)?, key: name(2)? },
            limit: name(3)?,
            period: row.get(4)?,
            supplement: row.get(5)?,
            start: row.get(6)?,
            end: row.get(7)?,
            ending: row.get::<Json<_>>(8)?.0,
            included: row.get(9)?,
            used: row.get(10)?,
            credits_used: row.get(11)?,
            overage: row.get(12)?,
            is_shadow: row.get(13)?,
            notified: row.get(14)?,
            due_at: row.get(15)?,
            closed_at: row.get(16)?,
        })
    }
}

/// Inserts or updates entries that have their numbers.
pub fn put<'a>(db: &Db, entries: impl Iterator<Item = &'a Entry>) -> Result<()> {
    let row = |entry: &'a Entry| {
        let &Entry { number, period, supplement, start, end, ending, included, used, credits_used, .. } =
            entry;
        let &Entry { overage, is_shadow, notified, due_at, closed_at, .. } = entry;
        let (org, key, limit) = (entry.holder.org.as_str(), entry.holder.key.as_str(), entry.limit.as_str());
        params![
            number,
            org,
            key,
            limit,
            period,
            supplement,
            start,
            end,
            Json(ending),
            included,
            used,
            credits_used,
            overage,
            is_shadow,
            notified,
            due_at,
            closed_at
        ]
    };
    let update = "ON CONFLICT (number) DO UPDATE SET ends_at = excluded.ends_at, ending = excluded.ending,
        included = excluded.included, used = excluded.used, credits_used = excluded.credits_used,
        overage = excluded.overage, is_shadow = excluded.is_shadow, notified = excluded.notified,
        due_at = excluded.due_at, closed_at = excluded.closed_at";
    db.insert("periods", entries.map(row), update)
}

/// The entries of some distinct holders that are not final or end from `since` on, by holder and number.
pub fn of_holders(db: &Db, holders: &[Holder], since: Millis) -> Result<Vec<Entry>> {
    let select =
        |whose| format!("SELECT * FROM periods WHERE {whose} AND (closed_at IS NULL OR ends_at >= ?2)");
    let orgs = holders.iter().filter(|holder| holder.key.is_empty()).map(|holder| holder.org.as_str());
    let mut keys =
        Vec::from_iter(holders.iter().map(|holder| holder.key.as_str()).filter(|key| !key.is_empty()));
    keys.sort_unstable();
    keys.dedup();
    let mut entries: Vec<Entry> = db.rows_for(&select("org = ?1 AND key = ''"), orgs, params![since])?;
    entries.extend(db.rows_for(&select("key = ?1 AND key != ''"), keys, params![since])?);
    // Under `[identity]`, two organisations may each have a key of one id.
    entries.retain(|entry| holders.binary_search(&entry.holder).is_ok());
    entries.sort_unstable_by(|one, other| (&one.holder, one.number).cmp(&(&other.holder, other.number)));
    Ok(entries)
}

/// The holders of entries that are due to be final.
pub fn due(db: &Db, now: Millis, most: usize) -> Result<Vec<Holder>> {
    let sql =
        "SELECT org, key FROM periods WHERE closed_at IS NULL AND due_at <= ?1 ORDER BY due_at LIMIT ?2";
    Ok(db
        .rows::<(String, String)>(sql, params![now, most])?
        .iter()
        .map(|(org, key)| Holder::new(org, key))
        .collect())
}

/// The keys of an organisation's entries that are not final.
pub fn open_keys(db: &Db, org: &str) -> Result<Vec<String>> {
    db.rows("SELECT DISTINCT key FROM periods WHERE org = ?1 AND closed_at IS NULL", params![org])
}

pub fn has_limit(db: &Db, limit: &str) -> Result<bool> {
    let found: Vec<String> =
        db.rows("SELECT limit_name FROM periods WHERE limit_name = ?1 LIMIT 1", params![limit])?;
    Ok(!found.is_empty())
}

/// So that each close is later than any that a reader has seen.
pub fn latest_close(db: &Db) -> Result<Millis> {
    db.one("SELECT coalesce(max(closed_at), 0) FROM periods WHERE closed_at IS NOT NULL", params![])
}

#[derive(Clone, Copy, Default)]
pub struct Filter<'a> {
    pub org: Option<&'a str>,
    pub key: Option<&'a str>,
    pub limit: Option<&'a str>,
    pub closed_after: Option<Millis>,
    pub newest_first: bool,
}

impl Filter<'_> {
    /// Where an entry is in the list.
    pub fn position(self, entry: &Entry) -> (Millis, i64) {
        (self.closed_after.and(entry.closed_at).unwrap_or(entry.start), entry.number)
    }
}

/// Those past the position `after`.
pub fn list(db: &Db, filter: Filter<'_>, after: Option<(Millis, i64)>, most: usize) -> Result<Vec<Entry>> {
    let time = if filter.closed_after.is_some() { "closed_at" } else { "starts_at" };
    let (past, order) = if filter.newest_first { ("<", "DESC") } else { (">", "ASC") };
    let (mut sql, mut values) = (String::from("SELECT * FROM periods WHERE true"), vec![Value::from(most)]);
    let conditions = [
        ("org =", Value::from(filter.org)),
        ("key != '' AND key =", filter.key.into()),
        ("limit_name =", filter.limit.into()),
        // With a position, that bound is the one for the index to start from.
        (
            if after.is_some() { "closed_at IS NOT NULL AND closed_at + 0 >" } else { "closed_at >" },
            filter.closed_after.into(),
        ),
    ];
    for (condition, value) in conditions.into_iter().filter(|(_, value)| !value.is_null()) {
        values.push(value);
        sql += &format!(" AND {condition} ?{}", values.len());
    }
    if let Some((at, number)) = after {
        values.extend(params![at, number]);
        sql += &format!(" AND ({time}, number) {past} (?{}, ?{})", values.len() - 1, values.len());
    }
    db.rows(&format!("{sql} ORDER BY {time} {order}, number {order} LIMIT ?1"), values)
}

/// Each row is an entry's number, a key, a route and what to add, and no two have the same first three.
pub fn add_breakdown<'a>(db: &Db, rows: impl Iterator<Item = (i64, &'a str, &'a str, i64)>) -> Result<()> {
    let update = "ON CONFLICT (entry, key, route) DO UPDATE SET amount = breakdown.amount + excluded.amount";
    db.insert("breakdown", rows.map(|(entry, key, route, amount)| params![entry, key, route, amount]), update)
}

/// The rows of some entries, as [`add_breakdown`] takes them.
pub fn breakdown(db: &Db, entries: impl Iterator<Item = i64>) -> Result<Vec<(i64, String, String, i64)>> {
    db.rows_for(
        "SELECT entry, key, route, amount FROM breakdown WHERE entry = ?1 AND amount != 0",
        entries,
        params![],
    )
}
