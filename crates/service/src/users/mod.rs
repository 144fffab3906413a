//! The stored users and their permissions. Those of the access file can be neither changed nor shadowed.

mod roll;

use std::sync::Arc;

use fanq_access::{
    Account, Accounts, Caller, Grant, Operation as Need, Tag, Target, TopicGrant, hash_password,
    is_password_of,
};
use fanq_model::bounds::MAX_NAME_BYTES;
use fanq_model::text::quoted;

pub use self::roll::UserRoll;
use crate::change::detached;
use crate::{Error, ErrorKind, Result, Service};

#[derive(Clone)]
pub enum Password {
    Unchanged,
    Plain(String),
    /// In its stored form. `None` allows no sign-in.
    Hashed(Option<String>),
}

#[derive(Clone)]
pub enum UserChange {
    Save {
        tags: Option<Vec<String>>,
        password: Password,
        /// Whether the user must exist, or must not.
        exists: Option<bool>,
    },
    Delete,
    /// In the cell of this name. `None` takes it away.
    Grant(String, Option<Grant>),
    /// In a cell, on an exchange.
    GrantTopics(String, String, TopicGrant),
    /// In a cell, on an exchange or on all.
    RevokeTopics(String, Option<String>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Created,
    Updated,
    Unchanged,
    Deleted,
}

impl Effect {
    pub(crate) fn between<T: PartialEq>(before: Option<&T>, after: Option<&T>) -> Self {
        match (before, after) {
            _ if before == after => Self::Unchanged,
            (None, _) => Self::Created,
            (_, None) => Self::Deleted,
            _ => Self::Updated,
        }
    }
}

fn no_user(name: &str) -> Error {
    ErrorKind::NotFound.because(format!(
        "there is no stored user {}; `fanq user list --stored` shows those that exist",
        quoted(name)
    ))
}

impl UserChange {
    fn operation(&self) -> &'static str {
        match self {
            Self::Save { .. } => "SAVE_USER",
            Self::Delete => "DELETE_USER",
            Self::Grant(_, Some(_)) | Self::GrantTopics(..) => "GRANT",
            Self::Grant(_, None) | Self::RevokeTopics(..) => "REVOKE",
        }
    }

    pub fn cell(&self) -> Option<&str> {
        match self {
            Self::Save { .. } | Self::Delete => None,
            Self::Grant(cell, _) | Self::GrantTopics(cell, ..) | Self::RevokeTopics(cell, _) => {
                Some(cell)
            }
        }
    }

    /// It blocks. A password that the user has already keeps its hash.
    fn hash(&mut self, current: Option<&str>) -> Result<()> {
        if let Self::Save { password, .. } = self
            && let Password::Plain(plain) = password
        {
            let hash = match current.filter(|hash| is_password_of(hash, plain.as_bytes())) {
                _ if plain.is_empty() => None,
                Some(hash) => Some(hash.into()),
                None => Some(hash_password(plain).map_err(|it| ErrorKind::Internal.because(it))?),
            };
            *password = Password::Hashed(hash);
        }
        Ok(())
    }

    fn make(&self, name: &str, accounts: &mut Accounts) -> Result<Effect> {
        let nothing =
            || ErrorKind::NotFound.because(format!("the user {name:?} has no such permission"));
        let before = accounts.get(name).cloned();
        if let Self::Save { tags, password, exists } = self {
            match (exists, &before) {
                (Some(true), None) => return Err(no_user(name)),
                (Some(false), Some(_)) => {
                    return Err(ErrorKind::Conflict
                        .because(format!("the user {name:?} exists; change them with --update")));
                }
                _ => {}
            }
            let account: &mut Account = accounts.entry(name.into()).or_default();
            tags.iter().for_each(|tags| account.tags.clone_from(tags));
            if let Password::Hashed(hash) = password {
                account.password_hash.clone_from(hash);
            }
            return Ok(Effect::between(before.as_ref(), Some(account)));
        }
        let account = accounts.get_mut(name).ok_or_else(|| no_user(name))?;
        match self {
            Self::Grant(cell, Some(grant)) => Ok(Effect::between(
                account.grants.insert(cell.clone(), grant.clone()).as_ref(),
                Some(grant),
            )),
            Self::GrantTopics(cell, exchange, grant) => {
                let in_cell = account.topics.entry(cell.clone()).or_default();
                Ok(Effect::between(
                    in_cell.insert(exchange.clone(), grant.clone()).as_ref(),
                    Some(grant),
                ))
            }
            Self::Grant(cell, None) => {
                account.grants.remove(cell).map(|_| Effect::Deleted).ok_or_else(nothing)
            }
            Self::RevokeTopics(cell, exchange) => {
                let in_cell = account.topics.get_mut(cell).ok_or_else(nothing)?;
                let removed = in_cell
                    .extract_if(.., |it, _| exchange.as_ref().is_none_or(|one| one == it))
                    .count();
                account.topics.retain(|_, it| !it.is_empty());
                (removed > 0).then_some(Effect::Deleted).ok_or_else(nothing)
            }
            Self::Delete | Self::Save { .. } => {
                accounts.remove(name).map(|_| Effect::Deleted).ok_or_else(nothing)
            }
        }
    }
}

impl Service {
    /// Whether anybody must sign in.
    pub fn enforces_users(&self) -> bool {
        !self.users.authenticator.is_open()
    }

    /// For whoever has stored a user.
    pub fn note_on_users(&self) -> Option<String> {
        let note =
            "The users are not enforced: the server runs without --access, and lets everybody in.";
        (!self.enforces_users()).then(|| note.into())
    }

    pub fn is_in_access_file(&self, name: &str) -> bool {
        self.users.authenticator.is_in_file(name)
    }

    /// The users of the access file, each with the widest tag that their policies amount to.
    pub fn users_in_access_file(&self, caller: &Caller) -> Result<Vec<(String, Tag)>> {
        caller.check(Need::ChangeUsers, &Target::everything())?;
        Ok(self.users.authenticator.users_in_file())
    }

    pub fn stored_users(&self, caller: &Caller) -> Result<Arc<Accounts>> {
        caller.check(Need::ChangeUsers, &Target::everything())?;
        Ok(self.users.accounts())
    }

    pub async fn change_user(
        &self,
        caller: &Caller,
        name: &str,
        change: UserChange,
    ) -> Result<Effect> {
        caller.check(Need::ChangeUsers, &Target::everything())?;
        if let UserChange::Grant(cell, Some(_)) | UserChange::GrantTopics(cell, ..) = &change {
            self.cluster.catch_up().await?;
            self.cells_named(caller, Some(cell))?;
        }
        Ok(self.change_users(caller, vec![(name.into(), change)], false).await?[0])
    }

    /// Replaces each plain password by its hash, which is slow.
    pub async fn with_hashes(
        &self,
        caller: &Caller,
        mut changes: Vec<(String, UserChange)>,
    ) -> Result<Vec<(String, UserChange)>> {
        let known = self.stored_users(caller)?;
        let hash_all = move || {
            for (name, change) in &mut changes {
                change.hash(known.get(name).and_then(|it| it.password_hash.as_deref()))?;
            }
            Ok(changes)
        };
        tokio::task::spawn_blocking(hash_all).await?
    }

    /// All or none, in order. The caller has seen to it that their cells exist.
    pub async fn change_users(
        &self,
        caller: &Caller,
        changes: Vec<(String, UserChange)>,
        is_dry_run: bool,
    ) -> Result<Vec<Effect>> {
        let before = self.stored_users(caller)?;
        for (name, change) in &changes {
            // One that the file has come to shadow can still be removed.
            let is_shadowed = matches!(change, UserChange::Delete) && before.contains_key(name);
            if self.is_in_access_file(name) && !is_shadowed {
                return Err(ErrorKind::Invalid.because(format!(
                    "the user {name:?} is defined in the access file, and can be changed only there"
                )));
            }
            if !(1..=MAX_NAME_BYTES).contains(&name.len()) || name.contains(char::is_control) {
                return Err(ErrorKind::Invalid.because(format!(
                    "a user's name has 1 to {MAX_NAME_BYTES} bytes and no control character, unlike {}",
                    quoted(name)
                )));
            }
        }
        let (roll, changes) = (Arc::clone(&self.users), self.with_hashes(caller, changes).await?);
        detached(caller, |user| async move {
            let make = |accounts: &mut Accounts| -> Result<Vec<_>> {
                changes.iter().map(|(name, change)| change.make(name, accounts)).collect()
            };
            if is_dry_run {
                return make(&mut Accounts::clone(&before));
            }
            let effects = roll.change(make).await?;
            for ((name, change), _) in
                changes.iter().zip(&effects).filter(|it| *it.1 != Effect::Unchanged)
            {
                let (operation, cell) =
                    (change.operation(), change.cell().map(tracing::field::debug));
                tracing::info!(user, operation, cell, ?name, "administrative change");
            }
            Ok(effects)
        })
        .await
    }

    /// So that a later cell of this name starts with nobody's permissions.
    pub(crate) async fn forget_grants_in(&self, cell: &str) -> Result<()> {
        let forget = |accounts: &mut Accounts| {
            for account in accounts.values_mut() {
                account.grants.remove(cell);
                account.topics.remove(cell);
            }
            Ok(())
        };
        self.users.change(forget).await
    }
}
