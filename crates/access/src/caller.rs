//! Somebody who has signed in, and the questions that a front end asks about them.
//!
//! Invariant: every answer follows the rules in force now, not those of the sign-in.

use std::sync::Arc;

use data_encoding::HEXLOWER;
use fanq_broker::{Broker, Cell};
use ring::digest::{SHA256, digest};

use crate::authenticator::Authenticator;
use crate::denial::{Denied, deny};
use crate::operation::Operation;
use crate::rules::{Rules, User};
use crate::target::Target;

#[derive(Clone, Debug)]
pub(crate) enum Proof {
    /// The generation of the rules that it was checked against.
    Password(u64),
    /// The key's fingerprint.
    Key(Arc<str>),
}

#[derive(Clone, Debug)]
pub struct Caller {
    pub(crate) authenticator: Authenticator,
    /// As of the sign-in. `None` at an open authenticator.
    pub(crate) user: Option<(Arc<User>, Proof)>,
}

impl Caller {
    pub fn name(&self) -> Option<&str> {
        self.user.as_ref().map(|(user, _)| user.name.as_str())
    }

    /// Stands for a sign-in by password. It is no secret, so it must be kept where none can write.
    pub fn ticket(&self) -> String {
        let hash = self.user.as_ref().and_then(|(user, _)| user.password_hash.as_deref());
        let mark = digest(&SHA256, hash.unwrap_or_default().as_bytes());
        format!("{} {}", HEXLOWER.encode(mark.as_ref()), self.name().unwrap_or_default())
    }

    /// Whether no check can fail, so that a target need not be looked up.
    pub fn is_unrestricted(&self) -> bool {
        self.user.is_none()
    }

    /// The user as the rules have it now, unless it has been removed or its credential taken away.
    fn current<'a>(&self, rules: &'a Rules) -> Option<&'a User> {
        let (then, proof) = self.user.as_ref()?;
        rules.user(&then.name).filter(|now| match proof {
            // A new password leaves a connection open, as on RabbitMQ. A new user of the name does not.
            Proof::Password(generation) => {
                now.has_password() && rules.known_since(&now.name) <= *generation
            }
            Proof::Key(fingerprint) => {
                now.keys.iter().any(|key| key.fingerprint() == &**fingerprint)
            }
        })
    }

    fn is_signed_in(&self) -> bool {
        self.authenticator.rules().is_none_or(|rules| self.current(&rules).is_some())
    }

    /// For listings, where leaving something out is no denial to log.
    pub fn may(&self, operation: Operation, target: &Target<'_>) -> bool {
        self.authenticator
            .rules()
            .is_none_or(|rules| rules.allows(self.current(&rules), operation, target))
    }

    pub fn check(&self, operation: Operation, target: &Target<'_>) -> Result<(), Denied> {
        match self.may(operation, target) {
            true => Ok(()),
            false => Err(deny(self.name().unwrap_or_default(), operation, target)),
        }
    }

    /// For a listing as a whole, so that one who can see nothing is not told that nothing exists.
    pub fn check_somewhere(
        &self,
        operation: Operation,
        compartment: Option<&str>,
    ) -> Result<(), Denied> {
        let Some(rules) = self.authenticator.rules() else { return Ok(()) };
        match self
            .current(&rules)
            .is_some_and(|user| rules.grants_somewhere(user, operation, compartment))
        {
            true => Ok(()),
            false => Err(deny(self.name().unwrap_or_default(), operation, &Target::everything())),
        }
    }

    /// Whether the caller has any grant in the cell.
    pub fn may_enter(&self, broker: &Broker, cell: &Cell) -> bool {
        let Some(rules) = self.authenticator.rules() else { return true };
        let holds = |compartment: &str| broker.cell_for_compartment(compartment).id() == cell.id();
        self.current(&rules).is_some_and(|user| rules.grants_anything(user, cell.name(), holds))
    }

    /// As `may_enter`, but a refusal is logged.
    pub fn enter(&self, broker: &Broker, cell: &Cell) -> bool {
        let allowed = self.may_enter(broker, cell);
        if !allowed {
            let (user, target) = (self.name().unwrap_or_default(), Target::cell(cell.name()));
            tracing::warn!(?user, %target, detail = "no grant in the virtual host", "denied");
        }
        allowed
    }

    /// Resolves when `still_allowed` fails, which is asked now and after each change of the rules.
    /// Whatever outlasts one decision, such as a connection or a long poll, waits on this too.
    pub async fn revoked(&self, still_allowed: impl Fn(&Self) -> bool) {
        let Some(guarded) = &self.authenticator.0 else { return std::future::pending().await };
        let mut changes = guarded.rules.subscribe();
        while self.is_signed_in() && still_allowed(self) && changes.changed().await.is_ok() {}
    }
}
