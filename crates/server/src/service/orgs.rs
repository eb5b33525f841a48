//! Organisations: their plans and their suspensions.

use std::collections::BTreeMap;

use cupo_core::spec::Org;
use cupo_core::time::Timestamp;
use cupo_core::{Allowance, SmolStr};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::change::{checked_id, checked_text, stated};
use super::numbers::by_name;
use super::registry::Registry;
use super::{Action, Actor, NumberInForce, OverrideView, Permission, Service};
use crate::storage::records::{Home, Record};
use crate::{Error, ErrorKind, Result};

/// A field left out stays as it is, and `null` clears it.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct OrgUpdate {
    #[serde(deserialize_with = "stated", skip_serializing_if = "Option::is_none")]
    pub plan: Option<Option<String>>,
    pub suspended: Option<bool>,
    /// What people call the customer.
    #[serde(deserialize_with = "stated", skip_serializing_if = "Option::is_none")]
    pub name: Option<Option<String>>,
    /// When this became true at its source. An update older than the last one is ignored.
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
    /// The policy file declares it.
    pub read_only: bool,
    pub as_of: Option<Timestamp>,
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
    /// The update's `as_of` was older than the last one's, so nothing changed.
    pub ignored: bool,
}

impl Service {
    pub fn org(&self, actor: &Actor, id: &str) -> Result<OrgView> {
        self.read(actor, |registry| registry.org_view(&registry.get(id)?))
    }

    /// Creates or changes an organisation.
    pub fn put_org(&self, actor: &Actor, id: &str, update: OrgUpdate) -> Result<UpdatedOrg> {
        self.write(actor, Permission::ChangeOrgs, |change| {
            let old = change.find_editable::<Org>(checked_id(id)?)?;
            if update.if_new && old.is_some() {
                return Err(ErrorKind::Conflict.because(format!("there is already an organisation \"{id}\"")));
            }
            let blank = || Record::new(Org { id: id.into(), ..Org::default() }, change.now);
            let mut new = old.clone().unwrap_or_else(blank);
            let ignored = update.as_of.flatten().is_some_and(|as_of| Some(as_of) < new.details.as_of);
            if !ignored {
                if let Some(plan) = update.plan {
                    new.entry.plan = plan.map(|plan| change.plan_name(&plan));
                }
                if let Some(name) = update.name {
                    new.details.name = checked_text("name", name)?;
                }
                new.entry.suspended = update.suspended.unwrap_or(new.entry.suspended);
                new.details.as_of = update.as_of.unwrap_or(new.details.as_of);
                Error::unless_empty(change.org_faults(&new.entry))?;
                if old.as_ref().is_some_and(|old| old.entry.plan.is_some()) {
                    change.check_keys_of(&new.entry)?;
                }
                let action = if old.is_some() { Action::OrgUpdated } else { Action::OrgCreated };
                change.save(action, old.as_ref(), &mut new)?;
            }
            Ok(UpdatedOrg { org: change.org_view(&new)?, created: old.is_none(), ignored })
        })
    }
}

impl Registry<'_> {
    /// A plan's name as the policy spells it, if it has that plan.
    pub fn plan_name(&self, typed: &str) -> SmolStr {
        self.rules().plan(typed.trim()).map_or(typed, |plan| &plan.name).into()
    }

    pub fn max_active_keys(&self, org: &Org) -> Allowance {
        self.rules().active_keys(org.plan.as_ref().and_then(|plan| self.rules().plan(plan)))
    }

    pub fn org_view(&self, record: &Record<Org>) -> Result<OrgView> {
        let (org, in_force) = (&record.entry, self.numbers(Some(record), None));
        Ok(OrgView {
            id: org.id.to_string(),
            name: record.details.name.clone(),
            plan: org.plan.as_ref().map(|plan| self.plan_name(plan).into()),
            suspended: org.suspended,
            read_only: record.home == Home::PolicyFile,
            as_of: record.details.as_of,
            created_at: record.details.created_at.map(Timestamp),
            limits: by_name(&in_force),
            in_force,
            overrides: OverrideView::unended(record, self.now),
            active_keys: self.active_secrets(&org.id)?,
            max_active_keys: self.max_active_keys(org),
        })
    }
}
