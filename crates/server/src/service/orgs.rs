//! Organisations: their plans and their suspensions.

use std::collections::BTreeMap;

use cupo_core::spec::Org;
use cupo_core::time::Timestamp;
use cupo_core::{Allowance, Anchor, Limit, Millis, SmolStr};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::change::{checked_id, checked_text, stated};
use super::numbers::by_name;
use super::registry::Registry;
use super::{Action, Actor, FieldDates, NumberInForce, OverrideView, Permission, Service};
use crate::storage::lookups;
use crate::storage::records::{Details, Home, Record};
use crate::{Error, ErrorKind, Result};

const MAX_SIMILAR: usize = 10;

/// A field left out stays as it is, and `null` clears it.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct OrgUpdate {
    #[serde(deserialize_with = "stated", skip_serializing_if = "Option::is_none")]
    pub plan: Option<Option<String>>,
    pub suspended: Option<bool>,
    /// Each `billing_month` starts on this day of the month and at this time, in UTC. A new one closes the period.
    #[serde(deserialize_with = "stated", skip_serializing_if = "Option::is_none")]
    pub billing_anchor: Option<Option<Anchor>>,
    /// What people call the customer.
    #[serde(deserialize_with = "stated", skip_serializing_if = "Option::is_none")]
    pub name: Option<Option<String>>,
    /// When this became true at its source. A field that has a later date is left as it is. `null` clears the dates
    /// that the fields have.
    #[serde(deserialize_with = "stated", skip_serializing_if = "Option::is_none")]
    pub as_of: Option<Option<Timestamp>>,
    /// Refuse to change an organisation that exists.
    pub if_new: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OrgView {
    pub id: String,
    pub name: Option<String>,
    pub plan: Option<String>,
    pub suspended: bool,
    pub billing_anchor: Option<Anchor>,
    /// The policy file declares it.
    pub read_only: bool,
    /// The latest `as_of` of any update, and that of each field.
    pub as_of: Option<Timestamp>,
    pub fields_as_of: FieldDates,
    pub created_at: Option<Timestamp>,
    /// The number now in force for each limit.
    pub limits: BTreeMap<String, Option<Allowance>>,
    /// The same numbers, each with where it comes from.
    pub in_force: Vec<NumberInForce>,
    /// Those in force or still to come.
    pub overrides: Vec<OverrideView>,
    pub active_keys: u64,
    pub max_active_keys: Allowance,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct UpdatedOrg {
    #[serde(flatten)]
    pub org: OrgView,
    pub created: bool,
    /// Every field of the update was ignored.
    pub ignored: bool,
    /// Those that were left as they were, since they had a later `as_of`.
    pub ignored_fields: Vec<String>,
    /// For a new organisation, the ids of others that differ from its own in letter case alone.
    pub similar_ids: Vec<String>,
}

impl Service {
    pub fn org(&self, actor: &Actor, id: &str) -> Result<OrgView> {
        self.read_for(actor, true, |registry| registry.org_view(&registry.get(id)?))
    }

    /// The organisations whose ids differ from `id` in letter case alone.
    pub fn similar_org_ids(&self, actor: &Actor, id: &str) -> Result<Vec<String>> {
        self.read(actor, |registry| registry.similar_ids(id))
    }

    /// Creates or changes an organisation.
    pub fn put_org(&self, actor: &Actor, id: &str, update: OrgUpdate) -> Result<UpdatedOrg> {
        let moves_ledger = update.plan.is_some() || update.billing_anchor.is_some();
        if moves_ledger && self.policy().rules.limits().iter().any(Limit::has_ledger) {
            actor.require(Permission::ChangeOrgs)?;
            // The period must hear of each change in its turn. A store that is away holds up none.
            let _ = self.sync(self.holders_of(checked_id(id)?)?);
        }
        self.write(actor, Permission::ChangeOrgs, |change| {
            let old = change.find_editable::<Org>(checked_id(id)?)?;
            if update.if_new && old.is_some() {
                return Err(ErrorKind::Conflict.because(format!("there is already an organisation \"{id}\"")));
            }
            let blank = || Record::new(Org { id: id.into(), ..Org::default() }, change.now);
            let mut new = old.clone().unwrap_or_else(blank);
            let mut dates = Dating::new(&new.details, update.as_of);
            if let Some(plan) = dates.admit("plan", |dates| &mut dates.plan, update.plan) {
                new.entry.plan = plan.map(|plan| change.plan_name(&plan));
            }
            if let Some(name) = dates.admit("name", |dates| &mut dates.name, update.name) {
                new.details.name = checked_text("name", name)?;
            }
            if let Some(suspended) = dates.admit("suspended", |dates| &mut dates.suspended, update.suspended)
            {
                new.entry.suspended = suspended;
            }
            if let Some(anchor) =
                dates.admit("billing_anchor", |dates| &mut dates.billing_anchor, update.billing_anchor)
            {
                set_anchor(&mut new.entry, anchor, change.now);
            }
            let ignored = !dates.ignored.is_empty() && !dates.has_admitted;
            if !ignored {
                dates.write_to(&mut new.details);
                Error::unless_empty(change.org_faults(&new.entry))?;
                if old.as_ref().is_some_and(|old| old.entry.plan.is_some()) {
                    change.check_keys_of(&new.entry)?;
                }
                let action = if old.is_some() { Action::OrgUpdated } else { Action::OrgCreated };
                change.save(action, old.as_ref(), &mut new)?;
            }
            Ok(UpdatedOrg {
                org: change.org_view(&new)?,
                created: old.is_none(),
                ignored,
                ignored_fields: dates.ignored,
                similar_ids: if old.is_none() { change.similar_ids(id)? } else { Vec::new() },
            })
        })
    }
}

/// An anchor with the same periods as the last one closes none.
fn set_anchor(org: &mut Org, anchor: Option<Anchor>, now: Millis) {
    if anchor.map_or(0, Anchor::offset) != org.billing_anchor.map_or(0, Anchor::offset) {
        org.anchored_at = Some(Timestamp(now.max(org.anchored_at.map_or(0, |last| last.0 + 1))));
    }
    org.billing_anchor = anchor;
}

/// The dates of an organisation's fields, as one update moves them.
struct Dating {
    as_of: Option<Timestamp>,
    latest: Option<Timestamp>,
    fields: FieldDates,
    ignored: Vec<String>,
    has_admitted: bool,
}

impl Dating {
    /// An `as_of` of `null` clears every date.
    fn new(details: &Details, as_of: Option<Option<Timestamp>>) -> Self {
        let (latest, fields) =
            if as_of == Some(None) { Default::default() } else { (details.as_of, details.field_dates()) };
        let as_of = as_of.flatten();
        Self { as_of, latest: latest.max(as_of), fields, ignored: Vec::new(), has_admitted: false }
    }

    /// The field's new value, unless what it holds is newer.
    fn admit<T>(
        &mut self,
        name: &str,
        date: fn(&mut FieldDates) -> &mut Option<Timestamp>,
        value: Option<T>,
    ) -> Option<T> {
        let (value, date) = (value?, date(&mut self.fields));
        if self.as_of.is_some() && self.as_of < *date {
            self.ignored.push(name.into());
            return None;
        }
        (*date, self.has_admitted) = (self.as_of.or(*date), true);
        Some(value)
    }

    fn write_to(&self, details: &mut Details) {
        (details.as_of, details.fields_as_of) = (self.latest, None);
        details.fields_as_of = Some(self.fields).filter(|fields| *fields != details.field_dates());
    }
}

impl Registry<'_> {
    /// A plan's name as the policy spells it, if it has that plan.
    pub fn plan_name(&self, typed: &str) -> SmolStr {
        self.rules().plan(typed.trim()).map_or(typed, |plan| &plan.name).into()
    }

    fn similar_ids(&self, id: &str) -> Result<Vec<String>> {
        let declared = self.policy().directory.orgs().map(|org| org.id.as_str());
        let declared =
            declared.filter(|other| *other != id && other.eq_ignore_ascii_case(id)).map(String::from);
        Ok(declared.chain(lookups::ids_like(self.db, id, MAX_SIMILAR)?).take(MAX_SIMILAR).collect())
    }

    pub fn max_active_keys(&self, org: &Org) -> Allowance {
        self.rules().active_keys(org.plan.as_ref().and_then(|plan| self.rules().plan(plan)))
    }

    pub fn org_view(&self, record: &Record<Org>) -> Result<OrgView> {
        Ok(self.org_view_with(record, self.active_secrets(&record.entry.id)?))
    }

    pub fn org_views(&self, records: &[Record<Org>]) -> Result<Vec<OrgView>> {
        let active =
            self.active_secrets_of(records.iter().map(|record| record.entry.id.as_str()).collect())?;
        Ok(records
            .iter()
            .map(|record| self.org_view_with(record, active[record.entry.id.as_str()]))
            .collect())
    }

    fn org_view_with(&self, record: &Record<Org>, active_keys: u64) -> OrgView {
        let (org, in_force) = (&record.entry, self.numbers(Some(record), None));
        OrgView {
            id: org.id.to_string(),
            name: record.details.name.clone(),
            plan: org.plan.as_ref().map(|plan| self.plan_name(plan).into()),
            suspended: org.suspended,
            billing_anchor: org.billing_anchor,
            read_only: record.home == Home::PolicyFile,
            as_of: record.details.as_of,
            fields_as_of: record.details.field_dates(),
            created_at: record.details.created_at.map(Timestamp),
            limits: by_name(&in_force),
            in_force,
            overrides: OverrideView::unended(record, self.now),
            active_keys,
            max_active_keys: self.max_active_keys(org),
        }
    }
}
