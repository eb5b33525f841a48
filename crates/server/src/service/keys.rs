//! Keys: issued, registered, rotated and revoked.

use cupo_core::spec::{Key, Org, Standing};
use cupo_core::time::{DAY, Duration, Timestamp};
use cupo_core::{KeyHash, SmolStr, last_four};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::change::{Change, NO_OVERLAP, checked_id, checked_text, stated};
use super::registry::Registry;
use super::{Action, Actor, KeyView, Permission, Service};
use crate::storage::records::Record;
use crate::{Error, ErrorKind, Result, random};

const MAX_OVERLAP: Duration = Duration(366 * DAY);

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct NewKey {
    /// Generated if left out.
    pub id: Option<String>,
    pub name: Option<String>,
    /// Without them the key has every scope; with an empty list, none.
    pub scopes: Option<Vec<String>>,
    pub expires_at: Option<Timestamp>,
}

/// A field left out stays as it is, and `null` clears it.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct KeyUpdate {
    /// Needed for a new key. Another one replaces the secret, at once unless you give an `overlap`.
    pub sha256: Option<KeyHash>,
    /// With `sha256`, the last four characters of that secret, for people to know the key by.
    pub last_four: Option<String>,
    /// With another `sha256`, how long the secret that it replaces keeps working.
    pub overlap: Option<Duration>,
    /// Set when the key is registered, for good.
    pub org: Option<String>,
    #[serde(deserialize_with = "stated", skip_serializing_if = "Option::is_none")]
    pub name: Option<Option<String>>,
    #[serde(deserialize_with = "stated", skip_serializing_if = "Option::is_none")]
    pub scopes: Option<Option<Vec<String>>>,
    #[serde(deserialize_with = "stated", skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Option<Timestamp>>,
    pub suspended: Option<bool>,
    /// Refuse to change a key that exists.
    pub if_new: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Rotation {
    /// How long the old secret keeps working, up to 366 days.
    pub overlap: Duration,
}

impl Default for Rotation {
    fn default() -> Self {
        Self { overlap: Duration(DAY) }
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct IssuedKey {
    #[serde(flatten)]
    pub key: KeyView,
    /// Shown this once.
    pub secret: String,
}

impl Service {
    pub fn key(&self, actor: &Actor, id: &str) -> Result<KeyView> {
        self.read_for(actor, true, |registry| registry.key_view(&registry.get(id)?))
    }

    pub fn create_key(&self, actor: &Actor, org: Option<&str>, new: NewKey) -> Result<IssuedKey> {
        self.write(actor, Permission::ChangeKeys, |change| {
            let id = new.id.map_or_else(|| random::id("key_"), Ok)?;
            if change.find::<Key>(checked_id(&id)?)?.is_some() {
                return Err(taken(&id));
            }
            if let Some(end) = new.expires_at.filter(|end| end.0 <= change.now) {
                return Err(Error::invalid(format!("the key would expire in the past, at {end}")));
            }
            let secret = random::key_secret(change.rules())?;
            let mut record = Record::new(Key::new(id, org.map(Into::into), KeyHash::of(&secret)), change.now);
            (record.entry.scopes, record.entry.expires_at) = (new.scopes, new.expires_at);
            record.details.last_four = last_four(&secret).map(Into::into);
            record.details.name = checked_text("name", new.name)?;
            Ok(IssuedKey { key: change.save_key(Action::KeyCreated, None, record)?, secret })
        })
    }

    /// Registers a key that was issued elsewhere, or changes one. A revoked key stays revoked.
    pub fn put_key(&self, actor: &Actor, id: &str, update: KeyUpdate) -> Result<KeyView> {
        if update.suspended.is_some() {
            actor.require(Permission::SuspendKeys)?;
        }
        let is_four = |end: &String| end.len() == 4 && end.bytes().all(|byte| byte.is_ascii_graphic());
        if update.last_four.as_ref().is_some_and(|end| update.sha256.is_none() || !is_four(end)) {
            return Err(Error::invalid("`last_four` is four ASCII characters, and comes with `sha256`"));
        }
        self.write(actor, Permission::ChangeKeys, |change| {
            let old = change.find_editable::<Key>(checked_id(id)?)?;
            let (mut action, mut new) = match (&old, update.sha256) {
                (Some(_), _) if update.if_new => return Err(taken(id)),
                (Some(old), _) => (Action::KeyUpdated, old.clone()),
                (None, Some(hash)) => (
                    Action::KeyCreated,
                    Record::new(Key::new(id, update.org.as_deref().map(Into::into), hash), change.now),
                ),
                (None, None) => {
                    return Err(Error::invalid(format!(
                        "there is no key \"{id}\"; send its `sha256` to register it"
                    )));
                }
            };
            if update.org.is_some() && update.org.as_deref() != new.entry.org.as_deref() {
                return Err(ErrorKind::Conflict
                    .because(format!("the key \"{id}\" cannot move to another organisation")));
            }
            let is_former = |hash: &KeyHash| {
                new.details.retired.contains(hash)
                    || new.entry.previous.as_ref().is_some_and(|previous| previous.sha256 == *hash)
            };
            // A repeated registration must not undo the rotation that replaced a leaked secret.
            if update.sha256.as_ref().is_some_and(is_former) {
                return Err(ErrorKind::Conflict
                    .because(format!("the key \"{id}\" has since been given another secret")));
            }
            let key = &mut new.entry;
            key.scopes = update.scopes.unwrap_or(key.scopes.take());
            key.expires_at = update.expires_at.unwrap_or(key.expires_at);
            key.suspended = update.suspended.unwrap_or(key.suspended);
            if let Some(hash) = update.sha256.filter(|&hash| Some(hash) != key.sha256) {
                change.rotate(key, hash, update.overlap.unwrap_or(Duration(0)))?;
                (action, new.details.last_four) = (Action::KeyRotated, None);
            }
            new.details.last_four = update.last_four.or(new.details.last_four);
            if let Some(name) = update.name {
                new.details.name = checked_text("name", name)?;
            }
            change.save_key(action, old.as_ref(), new)
        })
    }

    pub fn rotate_key(&self, actor: &Actor, id: &str, rotation: Rotation) -> Result<IssuedKey> {
        self.write(actor, Permission::ChangeKeys, |change| {
            let (old, secret) = (change.get_editable::<Key>(id)?, random::key_secret(change.rules())?);
            let mut new = old.clone();
            new.details.last_four = last_four(&secret).map(Into::into);
            change.rotate(&mut new.entry, KeyHash::of(&secret), rotation.overlap)?;
            Ok(IssuedKey { key: change.save_key(Action::KeyRotated, Some(&old), new)?, secret })
        })
    }

    /// For good. Revoking it again changes nothing.
    pub fn revoke_key(&self, actor: &Actor, id: &str) -> Result<KeyView> {
        self.write(actor, Permission::ChangeKeys, |change| {
            let old = change.get_editable::<Key>(id)?;
            let mut new = old.clone();
            new.entry.revoked = true;
            change.save(Action::KeyRevoked, Some(&old), &mut new)?;
            change.key_view(&new)
        })
    }
}

fn taken(id: &str) -> Error {
    ErrorKind::Conflict.because(format!("there is already a key \"{id}\""))
}

impl Change<'_> {
    fn rotate(&self, key: &mut Key, hash: KeyHash, overlap: Duration) -> Result<()> {
        let state = match key.current_standing(self.now) {
            _ if overlap > MAX_OVERLAP => {
                return Err(Error::invalid(format!("an overlap is at most {MAX_OVERLAP}")));
            }
            Standing::Revoked => "is revoked",
            Standing::Expired => "has expired",
            Standing::Active => {
                key.rotate(hash, if overlap.0 == 0 { NO_OVERLAP } else { Timestamp(self.now + overlap.0) });
                return Ok(());
            }
        };
        Err(ErrorKind::Conflict.because(format!("the key \"{}\" {state}; create another", key.id)))
    }

    fn save_key(&self, action: Action, old: Option<&Record<Key>>, mut new: Record<Key>) -> Result<KeyView> {
        self.check_key(&new.entry)?;
        let holders = self.holders(new.entry.hashes())?;
        check_hashes(&new.entry, |hash| holders.get(hash).map(|holder| &holder.entry.id))?;
        // A rotation never meets the cap, but bringing an expired key back does.
        let is_active = |record: &Record<Key>| record.entry.active_secrets(self.now) > 0;
        if let Some(org) = self.org_of(&new.entry)?.filter(|_| is_active(&new) && !old.is_some_and(is_active))
        {
            self.check_room(&org.entry)?;
        }
        if let Some(old) = old {
            new.retire_hashes_of(&old.entry);
        }
        self.save(action, old, &mut new)?;
        self.key_view(&new)
    }
}

impl Registry<'_> {
    pub fn check_key(&self, key: &Key) -> Result<()> {
        let org = key.org.as_ref().map(|id| self.get::<Org>(id)).transpose()?;
        self.check_key_of(key, org.as_ref().map(|org| &org.entry))
    }

    pub fn check_key_of(&self, key: &Key, org: Option<&Org>) -> Result<()> {
        for scope in key.scopes.iter().flatten() {
            if checked_id(scope).is_err() || scope.contains([' ', ',', ';']) {
                return Err(Error::invalid("a scope is one word in ASCII, such as \"invoices:write\""));
            }
        }
        Error::unless_empty(self.key_faults(key, org))
    }
}

/// `holder` gives the id of the key that has a hash, or once had it.
pub(super) fn check_hashes<'a>(key: &Key, holder: impl Fn(&KeyHash) -> Option<&'a SmolStr>) -> Result<()> {
    for hash in key.hashes() {
        if hash == KeyHash::of(key.id.as_str()) {
            return Err(Error::invalid("the key's id is its secret, and ids are stored and shown"));
        }
        if let Some(other) = holder(&hash).filter(|other| **other != key.id) {
            return Err(ErrorKind::Conflict.because(format!("that secret belongs to the key \"{other}\"")));
        }
    }
    Ok(())
}
