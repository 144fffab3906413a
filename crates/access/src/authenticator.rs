//! Signing in: the door that every front end uses, and the rules now in force behind it.

use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::watch;

use crate::caller::{Caller, Proof};
use crate::password::Passwords;
use crate::repeats::Repeats;
use crate::rules::Rules;
use crate::signature::{BodyDigest, SignedRequest};

/// Never says whether a user exists.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct NotAuthenticated(pub(crate) String);

pub(crate) struct Guarded {
    pub(crate) rules: watch::Sender<Arc<Rules>>,
    passwords: Passwords,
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
        let rules = watch::Sender::new(Arc::new(rules));
        Self(Some(Arc::new(Guarded {
            rules,
            passwords: Passwords::new(),
            dead_letter_denials: Mutex::default(),
        })))
    }

    pub fn is_open(&self) -> bool {
        self.0.is_none()
    }

    /// Every later decision follows the new rules, also for callers that are signed in.
    pub fn replace(&self, mut rules: Rules) {
        if let Some(guarded) = &self.0 {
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
        let Some(user) = guarded.passwords.check(&rules, name, readings, peer).await else {
            // An unknown name stays out of the log: it may be a password in the wrong field.
            tracing::warn!(user = ?rules.user(name).map_or("(unknown)", |_| name), %peer, "sign-in failed");
            return Err(NotAuthenticated("the user or the password is wrong".into()));
        };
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
