//! Users that the server stores, with RabbitMQ's permissions and tags in place of statements.

mod decision;
mod hashes;

use std::collections::BTreeMap;
use std::time::{SystemTime, UNIX_EPOCH};

use fanq_model::NamePattern;
use serde::{Deserialize, Serialize};

pub(crate) use self::decision::Lack;
pub(crate) use self::hashes::verify_imported;
pub use self::hashes::{shown_hash, stored_hash};

const VERSION: u32 = 1;

/// By name.
pub type Accounts = BTreeMap<String, Account>;

/// It has no `Debug`, since it holds a hash.
#[derive(Clone, PartialEq, Eq, Deserialize, Serialize)]
pub struct Account {
    /// It tells the user from an earlier one of their name.
    pub(crate) added: String,
    /// Argon2's, or one of RabbitMQ's until the user first signs in.
    pub password_hash: Option<String>,
    pub tags: Vec<String>,
    /// By cell.
    pub grants: BTreeMap<String, Grant>,
    /// By cell, and then by exchange.
    pub topics: BTreeMap<String, BTreeMap<String, TopicGrant>>,
}

/// Patterns of the names of queues and exchanges. An empty one allows nothing.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Grant {
    pub configure: NamePattern,
    pub write: NamePattern,
    pub read: NamePattern,
}

/// Patterns of routing keys, in which `{username}` and `{vhost}` stand for those.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct TopicGrant {
    pub write: NamePattern,
    pub read: NamePattern,
}

/// The tags that mean something. Each but the last includes `Management`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tag {
    Management,
    Policymaker,
    Monitoring,
    /// It includes all but the last.
    Administrator,
    /// The user may publish under another's `user_id`.
    Impersonator,
}

impl Tag {
    pub const ALL: [Self; 5] = [
        Self::Management,
        Self::Policymaker,
        Self::Monitoring,
        Self::Administrator,
        Self::Impersonator,
    ];

    pub(crate) fn widest(has: impl Fn(Self) -> bool) -> Self {
        Self::ALL[..4].iter().copied().rfind(|&it| has(it)).unwrap_or(Self::Management)
    }

    pub fn name(self) -> &'static str {
        ["management", "policymaker", "monitoring", "administrator", "impersonator"][self as usize]
    }
}

impl Default for Account {
    /// A new user, who can neither sign in nor do anything.
    fn default() -> Self {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let (password_hash, tags, grants, topics) = Default::default();
        Self { added: now.as_nanos().to_string(), password_hash, tags, grants, topics }
    }
}

impl Account {
    pub fn has(&self, wanted: Tag) -> bool {
        let is_tagged = |tag: Tag| self.tags.iter().any(|it| it == tag.name());
        match wanted {
            Tag::Impersonator => is_tagged(wanted),
            Tag::Management => Tag::ALL[..4].iter().copied().any(is_tagged),
            _ => is_tagged(wanted) || is_tagged(Tag::Administrator),
        }
    }

    /// With the names filled in. They are escaped, so that a user's name cannot widen a pattern.
    pub(crate) fn for_deciding(&self, name: &str) -> Self {
        let mut account = self.clone();
        for (cell, grants) in &mut account.topics {
            for pattern in grants.values_mut().flat_map(|it| [&mut it.write, &mut it.read]) {
                let source = pattern.source().replace("{username}", &NamePattern::escape(name));
                *pattern = source.replace("{vhost}", &NamePattern::escape(cell)).into();
            }
        }
        account
    }
}

#[derive(Deserialize, Serialize)]
struct Document<T> {
    version: u32,
    users: T,
}

/// The stored form, which `docs/storage-format.md` describes.
pub fn write_accounts(users: &Accounts) -> String {
    serde_json::to_string(&Document { version: VERSION, users }).expect("its keys are text")
}

/// A refusal does not quote the text, which holds hashes.
pub fn read_accounts(text: &str) -> Result<Accounts, String> {
    let damaged = |it: serde_json::Error| {
        format!("they are damaged at byte {}; restore a backup", it.column())
    };
    match serde_json::from_str::<Document<serde::de::IgnoredAny>>(text).map_err(damaged)?.version {
        VERSION => Ok(serde_json::from_str::<Document<_>>(text).map_err(damaged)?.users),
        other => Err(format!(
            "they have the format {other}, so a newer fanq wrote them; run that version"
        )),
    }
}
