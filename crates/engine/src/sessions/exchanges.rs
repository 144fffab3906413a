//! Declaring and deleting exchanges, binding and unbinding.

use std::sync::Arc;

use fanq_model::{Bind, ExchangeInfo, RESERVED_PREFIX};

use super::faults::reserved_name;
use super::{Fault, FaultKind, Handled, SessionId};
use crate::authority::{ExchangeChange, Forwarder, Need};
use crate::engine::Engine;
use crate::record::Record;
use crate::routing::{Binding, Exchange, Target, canonical_arguments, check_terms};
use crate::sessions::equivalence::check_exchange;

fn check_not_default(name: &str) -> Handled<()> {
    if name.is_empty() {
        let detail = "operation not permitted on the default exchange";
        return Err(Fault::new(FaultKind::AccessRefused, detail));
    }
    Ok(())
}

fn check_room(used: usize, limit: usize, what: &str) -> Handled<()> {
    if used < limit {
        return Ok(());
    }
    Err(Fault::precondition(format!(
        "the cell has its limit of {limit} {what}; remove some, or use another cell"
    )))
}

impl Engine {
    pub(super) fn named_exchange(&self, name: &str) -> Handled<&Exchange> {
        check_not_default(name)?;
        self.state.routes.exchange(name).ok_or_else(|| self.not_found("exchange", name))
    }

    pub(crate) fn declare_exchange(
        &mut self,
        session: Option<SessionId>,
        info: ExchangeInfo,
    ) -> Handled<()> {
        check_not_default(&info.name)?;
        let require = |need| session.map_or(Ok(()), |session| self.require(session, need));
        let named = Forwarder::Exchange(&info.name);
        match self.state.routes.exchange(&info.name) {
            Some(current) => {
                require(Need::Redeclare(named))?;
                check_exchange(&info, &current.info)
                    .map_err(|difference| self.inequivalent("exchange", &info.name, &difference))
            }
            None if info.is_built_in() => Err(reserved_name("exchange", &info.name)),
            None => {
                require(Need::ChangeExchanges(ExchangeChange::new("declare", &info.name)))?;
                info.alternate.iter().try_for_each(|it| require(Need::Forward(named, it)))?;
                check_room(
                    self.state.routes.exchange_count(),
                    self.limits.max_exchanges,
                    "exchanges",
                )?;
                self.commit(&Record::ExchangeSaved(info.into()));
                Ok(())
            }
        }
    }

    pub(crate) fn delete_exchange(
        &mut self,
        session: Option<SessionId>,
        name: &str,
        if_unused: bool,
    ) -> Handled<()> {
        check_not_default(name)?;
        let need = Need::ChangeExchanges(ExchangeChange::new("delete", name));
        session.map_or(Ok(()), |session| self.require(session, need))?;
        let what = self.describe("exchange", name);
        if name.starts_with(RESERVED_PREFIX) {
            let detail = format!("deletion of system {what} not allowed");
            return Err(Fault::new(FaultKind::AccessRefused, detail));
        }
        if if_unused && self.state.routes.exchange(name).is_some_and(|it| !it.bindings.is_empty()) {
            return Err(Fault::precondition(format!("{what} in use")));
        }
        self.remove_exchanges(vec![name.into()]);
        Ok(())
    }

    /// Removes those that exist with their bindings, and the auto-delete ones that this leaves
    /// without any.
    pub(crate) fn remove_exchanges(&mut self, mut names: Vec<String>) {
        while let Some(name) = names.pop() {
            let Some(exchange) = self.state.routes.exchange(&name) else { continue };
            let mut bindings = self.state.routes.bindings_to(&Target::Exchange(name.clone()));
            bindings.extend(exchange.bindings.iter().cloned());
            names.extend(self.remove_bindings(bindings));
            self.commit(&Record::ExchangeDeleted(name));
        }
    }

    /// Returns the auto-delete exchanges that have lost their last binding.
    pub(crate) fn remove_bindings(
        &mut self,
        bindings: impl IntoIterator<Item = Arc<Binding>>,
    ) -> Vec<String> {
        let unused = |binding: Arc<Binding>| {
            self.commit(&Record::Unbound(Arc::clone(&binding)));
            let source = self.state.routes.exchange(&binding.source)?;
            (source.info.auto_delete && source.bindings.is_empty()).then(|| binding.source.clone())
        };
        bindings.into_iter().filter_map(unused).collect()
    }

    /// The binding, or else the fault that names its missing destination.
    fn binding_of(
        &mut self,
        session: Option<SessionId>,
        action: &'static str,
        bind: Bind,
    ) -> Handled<Handled<Binding>> {
        let Bind { source, destination, mut key, .. } = bind;
        check_not_default(&source)?;
        let target = if bind.to_exchange {
            check_not_default(&destination)?;
            self.named_exchange(&destination).map(|_| ()).map(|()| Target::Exchange(destination))
        } else {
            let name = match session {
                Some(session) => self.full_name(session, &destination)?,
                None => destination.clone(),
            };
            if destination.is_empty() && key.is_empty() {
                key.clone_from(&name);
            }
            let queue = self.queue_named(&name);
            queue.map(|queue| Target::Queue(queue.id)).ok_or_else(|| self.not_found("queue", &name))
        };
        if let (Some(session), Ok(target)) = (session, &target) {
            let change = ExchangeChange { key: Some(&key), ..ExchangeChange::new(action, &source) };
            self.require(
                session,
                match target {
                    Target::Queue(queue) => Need::Bind(&self.state.queues[queue].info, change),
                    Target::Exchange(name) => {
                        Need::ChangeExchanges(ExchangeChange { destination: Some(name), ..change })
                    }
                },
            )?;
        }
        let arguments = canonical_arguments(&bind.arguments);
        Ok(target.map(|target| Binding { target, source, key, arguments }))
    }

    fn check_target_owner(&self, session: Option<SessionId>, binding: &Binding) -> Handled<()> {
        match binding.target {
            Target::Queue(queue) => self.check_owner(session, queue),
            Target::Exchange(_) => Ok(()),
        }
    }

    pub(crate) fn bind(&mut self, session: Option<SessionId>, bind: Bind) -> Handled<()> {
        let name = bind.source.clone();
        let binding = self.binding_of(session, "bind", bind)?;
        let source = self.named_exchange(&name)?;
        let binding = binding?;
        self.check_target_owner(session, &binding)?;
        check_terms(&source.info, &binding.key, &binding.arguments).map_err(Fault::precondition)?;
        if !source.bindings.contains(&binding) {
            check_room(self.state.routes.binding_count(), self.limits.max_bindings, "bindings")?;
            self.commit(&Record::Bound(binding.into()));
        }
        Ok(())
    }

    pub(crate) fn unbind(&mut self, session: Option<SessionId>, bind: Bind) -> Handled<()> {
        let Ok(binding) = self.binding_of(session, "unbind", bind)? else { return Ok(()) };
        let source = self.state.routes.exchange(&binding.source);
        let existing = source.and_then(|source| source.bindings.get(&binding)).cloned();
        existing.iter().try_for_each(|it| self.check_target_owner(session, it))?;
        let unused = self.remove_bindings(existing);
        self.remove_exchanges(unused);
        Ok(())
    }
}
