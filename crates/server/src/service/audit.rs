//! Who changed what.

use cupo_core::time::Timestamp;
use rusqlite::params;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::change::Change;
use super::listing::{newest_first, page_size};
use super::{Actor, Listing, Service};
use crate::Result;
use crate::storage::{Json, Sql, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    OrgCreated,
    OrgUpdated,
    KeyCreated,
    KeyUpdated,
    KeyRotated,
    KeyRevoked,
    OverrideAdded,
    OverrideEnded,
    CounterReset,
    TokenCreated,
    TokenRevoked,
    Imported,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AuditEntry {
    pub number: i64,
    pub at: Timestamp,
    /// The name of the token that made the change.
    pub actor: String,
    pub action: Action,
    pub org: Option<String>,
    pub key: Option<String>,
    /// For an organisation or a key, `from` and `to` of each field that changed; else what was added or ended.
    pub details: Value,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AuditQuery {
    /// Only changes to this organisation and its keys.
    pub org: Option<String>,
    pub key: Option<String>,
    pub actor: Option<String>,
    /// The `next` of the page before.
    pub after: Option<String>,
    /// From 1 to 1,000; 50 by default.
    pub limit: Option<usize>,
}

impl Service {
    /// Newest first.
    pub fn audit_log(&self, actor: &Actor, query: &AuditQuery) -> Result<Listing<AuditEntry>> {
        let size = page_size(query.limit)?;
        // The narrowest filter, whose index is the one to walk.
        let indexed = match (&query.key, &query.org, &query.actor) {
            (Some(_), ..) => "key = ?1",
            (_, Some(_), Some(_)) => "org = ?2 AND actor = ?3",
            (_, Some(_), _) => "org = ?2",
            (.., Some(_)) => "actor = ?3",
            _ => "1",
        };
        let sql = format!(
            "SELECT * FROM audit WHERE {indexed} AND (?2 IS NULL OR org = ?2) AND (?3 IS NULL OR actor = ?3)
             AND number < ?4 ORDER BY number DESC LIMIT ?5"
        );
        let before = newest_first(query.after.as_deref())?;
        self.read(actor, |registry| {
            let entries = registry.db.rows(
                &sql,
                params![query.key, query.org, query.actor, before, size + 1],
                |row| {
                    let entry = AuditEntry {
                        number: row.get(0)?,
                        at: Timestamp(row.get(1)?),
                        actor: row.get(2)?,
                        action: json(row, 3)?,
                        org: row.get(4)?,
                        key: row.get(5)?,
                        details: json(row, 6)?,
                    };
                    Ok((entry.number, entry))
                },
            )?;
            Listing::of(entries, size, Ok)
        })
    }
}

impl Change<'_> {
    pub fn audit(
        &self,
        action: Action,
        (org, key): (Option<&str>, Option<&str>),
        details: Value,
    ) -> Result<()> {
        let values = params![self.now, self.actor.name, Json(action), org, key, Json(details)];
        self.db.run("INSERT INTO audit VALUES (NULL, ?, ?, ?, ?, ?, ?)", values).map(drop)
    }
}
