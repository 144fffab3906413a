//! Somebody who has signed in, and the questions that a front end asks about them.
//!
//! Invariant: every answer follows the rules in force now, not those of the sign-in.

use std::sync::Arc;

use fanq_broker::{Broker, Cell};
use fanq_engine::Forwarder;

use crate::authenticator::Authenticator;
use crate::denial::{Denied, log_denial};
use crate::operation::Operation;
use crate::rules::{Rules, User};
use crate::stored::{Account, Tag};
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
        self.user.as_ref().map(|(user, _)| user.ticket()).unwrap_or_default()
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

    /// Whether the server stores the user, rather than its access file.
    pub fn is_stored(&self) -> bool {
        self.user.as_ref().is_some_and(|(user, _)| user.account.is_some())
    }

    /// True of anybody but a stored user, since statements have no counterpart of these questions.
    fn as_stored(&self, question: impl FnOnce(&Account) -> bool) -> bool {
        let Some(rules) = self.authenticator.rules() else { return true };
        self.current(&rules).is_some_and(|user| user.account.as_ref().is_none_or(question))
    }

    pub fn has(&self, tag: Tag) -> bool {
        let Some(rules) = self.authenticator.rules() else { return tag != Tag::Impersonator };
        self.current(&rules).is_some_and(|user| rules.has_tag(user, tag))
    }

    /// A stored user's own, and for anybody else the widest that they amount to.
    pub fn tags(&self) -> Vec<String> {
        match self.user.as_ref().and_then(|(user, _)| user.account.as_ref()) {
            Some(account) => account.tags.clone(),
            None => vec![Tag::widest(|tag| self.has(tag)).name().into()],
        }
    }

    /// Within a cell that the caller may read.
    pub fn sees_connections_of(&self, user: &str) -> bool {
        self.name() == Some(user) || self.as_stored(|it| it.has(Tag::Monitoring))
    }

    /// Before something gets a dead-letter or an alternate exchange.
    pub fn check_forward(&self, cell: &str, from: Forwarder<'_>, to: &str) -> Result<(), Denied> {
        if let (Forwarder::Exchange(name), false) = (from, self.is_stored()) {
            let both = Target { destination: Some(to), ..Target::cell(cell).exchange(name) };
            return self.check(Operation::ChangeExchange, &both);
        }
        match self.as_stored(|it| it.decide_forward(cell, from, to).is_ok()) {
            true => Ok(()),
            false => Err(self.deny(Operation::PutMessages, &Target::cell(cell).exchange(to))),
        }
    }

    /// It is not logged.
    pub fn denial(&self, operation: Operation) -> Denied {
        Denied { operation, of_stored_user: self.is_stored() }
    }

    fn deny(&self, operation: Operation, target: &Target<'_>) -> Denied {
        log_denial(self.name().unwrap_or_default(), operation, target, None);
        self.denial(operation)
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
            false => Err(self.deny(operation, target)),
        }
    }

    /// For a listing as a whole, so that one who can see nothing is not told that nothing exists.
    pub fn check_somewhere(
        &self,
        operation: Operation,
        compartment: Option<&str>,
    ) -> Result<(), Denied> {
        match self.may_somewhere(operation, compartment) {
            true => Ok(()),
            false => Err(self.deny(operation, &Target::everything())),
        }
    }

    /// The same question, whose answer is not logged.
    pub fn may_somewhere(&self, operation: Operation, compartment: Option<&str>) -> bool {
        let Some(rules) = self.authenticator.rules() else { return true };
        self.current(&rules)
            .is_some_and(|user| rules.grants_somewhere(user, operation, compartment))
    }

    /// Whether the caller has any grant in the cell.
    pub fn may_enter(&self, broker: &Broker, cell: &Cell) -> bool {
        let Some(rules) = self.authenticator.rules() else { return true };
        let holds = |compartment: &str| broker.cell_for_compartment(compartment).id() == cell.id();
        self.current(&rules).is_some_and(|user| rules.grants_anything(user, cell.name(), holds))
    }

    /// Whether to offer a form for BindQueue or ChangeExchange, whose names are yet to be typed.
    pub fn may_route_somehow(&self, operation: Operation, broker: &Broker, cell: &Cell) -> bool {
        let Some(rules) = self.authenticator.rules() else { return true };
        let holds = |compartment: &str| broker.cell_for_compartment(compartment).id() == cell.id();
        self.current(&rules)
            .is_some_and(|user| rules.allows_some_routing(user, operation, cell.name(), holds))
    }

    /// As `may_enter`, for a connection, which no tag allows. A refusal is logged.
    pub fn enter(&self, broker: &Broker, cell: &Cell) -> bool {
        let allowed = self.may_enter(broker, cell)
            && self.as_stored(|it| it.grants.contains_key(cell.name()));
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
