//! Signing in: the door that every front end uses, and the rules now in force behind it.

use std::fmt;
use std::net::IpAddr;
use std::pin::Pin;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use tokio::sync::watch;

use crate::caller::{Caller, Proof};
use crate::password::Passwords;
use crate::repeats::Repeats;
use crate::rules::Rules;
use crate::signature::{BodyDigest, SignedRequest};
use crate::stored::{Accounts, Tag};

/// Never says whether a user exists.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct NotAuthenticated(pub(crate) String);

/// An imported hash, and the argon2 hash of the password that has just matched it.
pub struct Rehash {
    pub user: String,
    pub old: String,
    pub new: String,
}

type Rehasher = Box<dyn Fn(Rehash) -> Pin<Box<dyn Future<Output = ()> + Send>> + Send + Sync>;

pub(crate) struct Guarded {
    pub(crate) rules: watch::Sender<Arc<Rules>>,
    /// What the rules are made of: the access file, and the stored users.
    sources: Mutex<(Rules, Arc<Accounts>)>,
    passwords: Passwords,
    rehasher: OnceLock<Rehasher>,
    pub(crate) dead_letter_denials: Mutex<Repeats<(String, String)>>,
}

/// The default lets everybody do everything.
#[derive(Clone, Default)]
pub struct Authenticator(pub(crate) Option<Arc<Guarded>>);

impl fmt::Debug for Authenticator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Authenticator").field("is_open", &self.is_open()).finish()
    }
}

impl Authenticator {
    pub fn guarded(rules: Rules) -> Self {
        Self(Some(Arc::new(Guarded {
            rules: watch::Sender::new(Arc::new(rules.clone())),
            sources: Mutex::new((rules, Arc::default())),
            rehasher: OnceLock::new(),
            passwords: Passwords::new(),
            dead_letter_denials: Mutex::default(),
        })))
    }

    pub fn is_open(&self) -> bool {
        self.0.is_none()
    }

    /// Every later decision follows the new rules, also for callers that are signed in.
    pub fn replace(&self, file: Rules) {
        self.rebuild(|sources| sources.0 = file);
    }

    /// As `replace`, for the stored users.
    pub fn replace_stored(&self, accounts: Arc<Accounts>) {
        self.rebuild(|sources| sources.1 = accounts);
    }

    /// A sign-in waits for `store`, which is to put the new hash in force.
    pub fn on_rehash(&self, store: Rehasher) {
        if let Some(guarded) = &self.0 {
            _ = guarded.rehasher.set(store);
        }
    }

    pub fn is_in_file(&self, name: &str) -> bool {
        self.rules().is_some_and(|rules| rules.user(name).is_some_and(|it| it.account.is_none()))
    }

    /// Each with the widest tag that their policies amount to.
    pub fn users_in_file(&self) -> Vec<(String, Tag)> {
        let Some(rules) = self.rules() else { return Vec::new() };
        let in_file = rules.users().filter(|user| user.account.is_none());
        in_file
            .map(|user| (user.name.clone(), Tag::widest(|tag| rules.has_tag(user, tag))))
            .collect()
    }

    fn rebuild(&self, change: impl FnOnce(&mut (Rules, Arc<Accounts>))) {
        if let Some(guarded) = &self.0 {
            let mut sources = guarded.sources.lock();
            change(&mut sources);
            let mut rules = sources.0.with_stored(&sources.1);
            guarded.passwords.forget_all_but(&rules);
            guarded.rules.send_modify(|in_force| {
                rules.follow(in_force);
                *in_force = Arc::new(rules);
            });
        }
    }

    pub(crate) fn rules(&self) -> Option<Arc<Rules>> {
        self.0.as_ref().map(|guarded| Arc::clone(&guarded.rules.borrow()))
    }

    /// For a login that can be read as several names. The answer must not reach the client.
    pub fn has_user(&self, name: &str) -> bool {
        self.rules().is_some_and(|rules| rules.user(name).is_some())
    }

    pub fn has_user_in_file(&self, name: &str) -> bool {
        self.rules().is_some_and(|rules| rules.user(name).is_some_and(|it| it.account.is_none()))
    }

    /// A caller without credentials, which only an open authenticator has.
    pub fn anyone(&self) -> Result<Caller, NotAuthenticated> {
        let missing = || {
            NotAuthenticated(
                "sign the request with an OCI API key, or give a user and password".into(),
            )
        };
        self.is_open()
            .then(|| Caller { authenticator: self.clone(), user: None })
            .ok_or_else(missing)
    }

    pub async fn sign_in(
        &self,
        name: &str,
        password: &[u8],
        peer: IpAddr,
    ) -> Result<Caller, NotAuthenticated> {
        self.sign_in_with_any(name, &[password], peer).await
    }

    /// For a password that can be read in several ways. They count as one attempt, so a wrong
    /// reading beside the right one is neither throttled nor logged.
    pub async fn sign_in_with_any(
        &self,
        name: &str,
        readings: &[&[u8]],
        peer: IpAddr,
    ) -> Result<Caller, NotAuthenticated> {
        let (Some(guarded), Some(rules)) = (&self.0, self.rules()) else { return self.anyone() };
        let Some((mut user, rehash)) = guarded.passwords.check(&rules, name, readings, peer).await
        else {
            // An unknown name stays out of the log: it may be a password in the wrong field.
            tracing::warn!(user = ?rules.user(name).map_or("(unknown)", |_| name), %peer, "sign-in failed");
            return Err(NotAuthenticated("the user or the password is wrong".into()));
        };
        if let Some((rehash, store)) = rehash.zip(guarded.rehasher.get()) {
            let new = Some(rehash.new.clone());
            store(rehash).await;
            // A ticket is of the hash.
            let now = self.rules().and_then(|rules| rules.users.get(name).cloned());
            user = now.filter(|it| it.password_hash == new).unwrap_or(user);
        }
        Ok(Caller {
            authenticator: self.clone(),
            user: Some((user, Proof::Password(rules.generation))),
        })
    }

    /// The caller whose [`Caller::ticket`] this is, unless its password has changed since.
    pub fn redeem(&self, ticket: &str) -> Option<Caller> {
        let rules = self.rules()?;
        let user = Arc::clone(rules.users.get(ticket.split_once(' ')?.1)?);
        let proof = Proof::Password(rules.generation);
        let caller = Caller { authenticator: self.clone(), user: Some((user, proof)) };
        (caller.ticket() == ticket).then_some(caller)
    }

    pub fn verify(
        &self,
        request: &SignedRequest<'_>,
        peer: IpAddr,
    ) -> Result<(Caller, BodyDigest), NotAuthenticated> {
        let Some(rules) = self.rules() else { return Ok((self.anyone()?, BodyDigest::default())) };
        let verified = request.verify(&rules);
        let (user, fingerprint, body) =
            verified.inspect_err(|why| tracing::warn!(why = ?why.0, %peer, "signature refused"))?;
        Ok((
            Caller {
                authenticator: self.clone(),
                user: Some((user, Proof::Key(fingerprint.into()))),
            },
            body,
        ))
    }
}
