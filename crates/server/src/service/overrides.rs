//! Overrides, added and ended one at a time.

use cupo_core::spec::{Key, Org, Override, Per};
use cupo_core::time::Timestamp;
use cupo_core::{Allowance, Millis};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::change::{Change, checked_text};
use super::{Action, Actor, Permission, Service};
use crate::storage::records::{Kind, Note, Record};
use crate::{Error, Result, random};

/// An organisation or a key, by its id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject<'a> {
    Org(&'a str),
    Key(&'a str),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewOverride {
    pub limit: String,
    /// Replaces the number.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max: Option<Allowance>,
    /// Raises the number, and never lowers it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at_least: Option<Allowance>,
    /// Inclusive.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<Timestamp>,
    /// Exclusive.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OverrideView {
    /// `null` for one that the policy file declares.
    pub id: Option<String>,
    pub limit: String,
    pub max: Option<Allowance>,
    pub at_least: Option<Allowance>,
    pub from: Option<Timestamp>,
    pub until: Option<Timestamp>,
    pub in_force: bool,
    pub reason: Option<String>,
    pub created_by: Option<String>,
    pub created_at: Option<Timestamp>,
}

impl Service {
    /// Adds one after the others, so it is applied last.
    pub fn add_override(
        &self,
        actor: &Actor,
        subject: Subject<'_>,
        new: NewOverride,
    ) -> Result<OverrideView> {
        self.write(actor, Permission::ChangeOverrides, |change| {
            if let Some(until) = new.until.filter(|until| until.0 <= change.now) {
                return Err(Error::invalid(format!("the override would end in the past, at {until}")));
            }
            let is_per_org = change.rules().limit(&new.limit).is_some_and(|limit| limit.per == Per::Org);
            match subject {
                Subject::Key(_) if is_per_org => Err(Error::invalid(format!(
                    "the limit \"{}\" is per org, so a key's override would do nothing: add it to the organisation",
                    new.limit
                ))),
                Subject::Key(id) => change.edit_overrides::<Key>(id, Action::OverrideAdded, |key| change.append(key, new)),
                Subject::Org(id) => change.edit_overrides::<Org>(id, Action::OverrideAdded, |org| change.append(org, new)),
            }
        })
    }

    pub fn end_override(
        &self,
        actor: &Actor,
        subject: Subject<'_>,
        override_id: &str,
    ) -> Result<OverrideView> {
        self.write(actor, Permission::ChangeOverrides, |change| match subject {
            Subject::Org(id) => {
                change.edit_overrides::<Org>(id, Action::OverrideEnded, |org| remove(org, override_id))
            }
            Subject::Key(id) => {
                change.edit_overrides::<Key>(id, Action::OverrideEnded, |key| remove(key, override_id))
            }
        })
    }
}

impl Change<'_> {
    fn edit_overrides<T: Kind>(
        &self,
        id: &str,
        action: Action,
        edit: impl FnOnce(&mut Record<T>) -> Result<OverrideView>,
    ) -> Result<OverrideView> {
        let old = self.get_editable::<T>(id)?;
        let mut new = old.clone();
        let view = edit(&mut new)?;
        // Those that have ended would only weigh on each request. The audit log remembers them.
        while let Some(index) = new.entry.overrides().iter().position(|change| has_ended(change, self.now)) {
            new.entry.overrides_mut().remove(index);
            new.details.notes.remove(index);
        }
        new.save(self.db, Some(&old), self.next_sequence())?;
        match new.entry.subject() {
            (_, Some(_)) => self.check_key(&self.get::<Key>(id)?.entry)?,
            (_, None) => {
                let org = self.get::<Org>(id)?.entry;
                Error::unless_empty(self.org_faults(&org))?;
                self.check_keys_of(&org)?;
            }
        }
        self.audit(action, new.entry.subject(), json!(view))?;
        Ok(view)
    }

    pub fn append<T: Kind>(&self, record: &mut Record<T>, new: NewOverride) -> Result<OverrideView> {
        let (mut change, reason) = new.split();
        if let Some(limit) = self.rules().limit(change.limit.trim()) {
            change.limit = limit.name.to_string();
        }
        Error::unless_empty(self.rules().override_faults(&change))?;
        self.push(record, change, reason)
    }

    /// As [`append`](Self::append), for one that is already checked.
    pub fn push<T: Kind>(
        &self,
        record: &mut Record<T>,
        change: Override,
        reason: Option<String>,
    ) -> Result<OverrideView> {
        let reason = checked_text("reason", reason)?;
        let note =
            Note { id: random::id("ov_")?, reason, by: self.actor.name.clone(), at: Timestamp(self.now) };
        record.entry.overrides_mut().push(change);
        record.details.notes.push(note);
        Ok(OverrideView::of(record, record.details.notes.len() - 1, self.now))
    }
}

fn remove<T: Kind>(record: &mut Record<T>, id: &str) -> Result<OverrideView> {
    let index = record.details.notes.iter().position(|note| note.id == id);
    let index = index.ok_or_else(|| Error::not_found("override", id))?;
    let view = OverrideView { in_force: false, ..OverrideView::of(record, index, 0) };
    record.entry.overrides_mut().remove(index);
    record.details.notes.remove(index);
    Ok(view)
}

fn has_ended(change: &Override, now: Millis) -> bool {
    change.until.is_some_and(|until| until.0 <= now)
}

impl NewOverride {
    /// What edges get, and the reason.
    pub(crate) fn split(self) -> (Override, Option<String>) {
        let Self { limit, max, at_least, from, until, reason } = self;
        (Override { limit, max, at_least, from, until }, reason)
    }
}

impl OverrideView {
    pub(super) fn of<T: Kind>(record: &Record<T>, index: usize, now: Millis) -> Self {
        let (change, note) = (&record.entry.overrides()[index], record.details.notes.get(index));
        Self {
            id: note.map(|note| note.id.clone()),
            limit: change.limit.clone(),
            max: change.max,
            at_least: change.at_least,
            from: change.from,
            until: change.until,
            in_force: change.is_in_force(now),
            reason: note.and_then(|note| note.reason.clone()),
            created_by: note.map(|note| note.by.clone()),
            created_at: note.map(|note| note.at),
        }
    }

    pub(super) fn unended<T: Kind>(record: &Record<T>, now: Millis) -> Vec<Self> {
        let overrides = record.entry.overrides().iter().enumerate();
        overrides
            .filter(|(_, change)| !has_ended(change, now))
            .map(|(index, _)| Self::of(record, index, now))
            .collect()
    }
}
