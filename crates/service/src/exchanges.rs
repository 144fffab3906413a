//! Exchanges and bindings, for callers without an AMQP session. The engine's rules are those of a declare.

use std::sync::Arc;

use fanq_access::{Caller, Operation as Need, Target};
use fanq_broker::Cell;
use fanq_engine::{BindingEnd, Dependents, Engine, ExchangeRemoval, Forwarder, canonical_binding};
use fanq_model::bounds::MAX_NAME_BYTES;
use fanq_model::settings::{Patch, Value};
use fanq_model::text::quoted;
use fanq_model::{Bind, ExchangeInfo, ExchangeKind, QueueInfo, closest};

use crate::change::{detached, log_change};
use crate::names::remedy;
use crate::{Address, ErrorKind, Result, Service};

pub(crate) fn existing(engine: &Engine, name: &str) -> Result<Arc<ExchangeInfo>> {
    engine.exchange(name).cloned().ok_or_else(|| {
        let all = engine.catalog().exchanges;
        let remedy =
            remedy(closest(name, all.iter().map(|it| it.name.as_str())), "fanq exchange list");
        ErrorKind::NotFound.because(format!("there is no exchange {}; {remedy}", quoted(name)))
    })
}

/// Keeps what the exchange's clients declare, so that they can go on doing so.
pub(crate) fn change_exchange(
    engine: &mut Engine,
    old: &ExchangeInfo,
    new: ExchangeInfo,
) -> Result<()> {
    let mut declared = old.declared.clone();
    declared.note_change(old, &new);
    Ok(engine.save_exchange(ExchangeInfo { declared, arguments: old.arguments.clone(), ..new })?)
}

fn authorize(
    caller: &Caller,
    cell: &str,
    name: &str,
    settings: &Patch<ExchangeInfo>,
) -> Result<()> {
    caller.check(Need::ChangeExchange, &Target::cell(cell).exchange(name))?;
    let alternate = settings.get("alternate-exchange").and_then(Value::as_text);
    Ok(alternate.map_or(Ok(()), |to| caller.check_forward(cell, Forwarder::Exchange(name), to))?)
}

fn through<'a>(target: Target<'a>, bind: &'a Bind) -> Target<'a> {
    let destination = bind.to_exchange.then_some(&*bind.destination);
    Target { routing_key: Some(&bind.key), destination, ..target.exchange(&bind.source) }
}

/// Whether `set_binding` would be allowed. `queue` is the destination, unless that is an exchange.
pub fn may_bind(caller: &Caller, cell: &Cell, bind: &Bind, queue: Option<&QueueInfo>) -> bool {
    let (need, target) = binding_need(cell, bind, queue);
    caller.may(need, &target) && !queue.is_some_and(|it| it.settings.declaration.exclusive)
}

fn binding_need<'a>(
    cell: &'a Cell,
    bind: &'a Bind,
    queue: Option<&'a QueueInfo>,
) -> (Need, Target<'a>) {
    match queue {
        Some(queue) => (Need::BindQueue, through(Target::of(cell, queue), bind)),
        None => (Need::ChangeExchange, through(Target::cell(cell.name()), bind)),
    }
}

pub struct BindingRemoval {
    pub bind: Bind,
    /// The OCID of a destination that is a queue, which no other queue's display name can shadow.
    pub queue_ocid: Option<String>,
    /// If it is the last binding of an auto-delete exchange, which then goes too.
    pub source: Option<ExchangeRemoval>,
    /// Of its source.
    pub dependents: Dependents,
}

impl Service {
    /// What `delete_exchange` would take with it, for one who may call that.
    pub async fn exchange_removal(
        &self,
        caller: &Caller,
        cell: &str,
        name: String,
    ) -> Result<ExchangeRemoval> {
        authorize(caller, cell, &name, &Patch::default())?;
        let foresee = move |engine: &mut Engine| match existing(engine, &name)?.is_built_in() {
            true => Err(ErrorKind::Invalid.because("a built-in exchange cannot be deleted")),
            false => Ok(engine.exchange_removal(&name)),
        };
        self.cells_named(caller, Some(cell))?[0].run(foresee).await?
    }

    /// The binding of `source` that `is_wanted` picks, for one who may see it and delete it.
    pub async fn binding_removal(
        &self,
        caller: &Caller,
        cell: &str,
        source: String,
        is_wanted: impl Fn(&Bind) -> bool + Send + 'static,
    ) -> Result<BindingRemoval> {
        caller.check(Need::GetCell, &Target::cell(cell))?;
        let cell = self.cells_named(caller, Some(cell))?.remove(0);
        let find = move |engine: &mut Engine| {
            let all = engine.bindings(&BindingEnd::From(source.clone()));
            let is_last = all.len() == 1 && engine.exchange(&source)?.auto_delete;
            let bind = all.into_iter().find(is_wanted)?;
            let queue = engine.queue_named(&bind.destination).filter(|_| !bind.to_exchange);
            let dependents = engine.dependents(|name| name == source);
            Some((
                queue.cloned(),
                bind,
                is_last.then(|| engine.exchange_removal(&source)),
                dependents,
            ))
        };
        let is_listed = |it: &QueueInfo| caller.may(Need::ListQueues, &Target::of(&cell, it));
        let found = cell.run(find).await?.filter(|it| it.0.as_deref().is_none_or(is_listed));
        let (queue, bind, source, dependents) = found.ok_or_else(|| {
            ErrorKind::NotFound.because("there is no such binding; it may have been deleted")
        })?;
        let (need, target) = binding_need(&cell, &bind, queue.as_deref());
        caller.check(need, &target)?;
        let queue_ocid = queue.map(|it| cell.id().queue(it.id).to_string());
        Ok(BindingRemoval { bind, queue_ocid, source, dependents })
    }

    pub async fn exchange(
        &self,
        caller: &Caller,
        cell: &str,
        name: String,
    ) -> Result<Arc<ExchangeInfo>> {
        caller.check(Need::GetCell, &Target::cell(cell))?;
        self.cells_named(caller, Some(cell))?[0].run(move |engine| existing(engine, &name)).await?
    }

    pub async fn create_exchange(
        &self,
        caller: &Caller,
        cell: &str,
        name: String,
        settings: Patch<ExchangeInfo>,
    ) -> Result<Arc<ExchangeInfo>> {
        authorize(caller, cell, &name, &settings)?;
        ExchangeInfo::check_name(&name).map_err(|why| ErrorKind::Invalid.because(why))?;
        let info = settings.over(ExchangeInfo::new(&name, ExchangeKind::default()))?;
        self.change_in_cell(caller, cell, Some("CREATE_EXCHANGE"), name, |engine, name| {
            if engine.exchange(name).is_some() {
                let why = format!("the exchange {name:?} already exists; choose another name");
                return Err(ErrorKind::Conflict.because(why));
            }
            engine.save_exchange(info)?;
            existing(engine, name)
        })
        .await
    }

    pub async fn update_exchange(
        &self,
        caller: &Caller,
        cell: &str,
        name: String,
        change: Patch<ExchangeInfo>,
    ) -> Result<Arc<ExchangeInfo>> {
        authorize(caller, cell, &name, &change)?;
        self.change_in_cell(caller, cell, Some("UPDATE_EXCHANGE"), name, move |engine, name| {
            let old = existing(engine, name)?;
            if old.is_built_in() {
                return Err(ErrorKind::Invalid
                    .because("a built-in exchange cannot be changed; create one of your own"));
            }
            change_exchange(engine, &old, change.applied_to(&old)?)?;
            existing(engine, name)
        })
        .await
    }

    /// With its bindings. Gives it as it last was.
    pub async fn delete_exchange(
        &self,
        caller: &Caller,
        cell: &str,
        name: String,
    ) -> Result<Arc<ExchangeInfo>> {
        authorize(caller, cell, &name, &Patch::default())?;
        self.change_in_cell(caller, cell, Some("DELETE_EXCHANGE"), name, |engine, name| {
            let old = existing(engine, name)?;
            engine.remove_exchange(name)?;
            Ok(old)
        })
        .await
    }

    /// Creates a binding unless it exists, or deletes one that does. A queue may be given by any of
    /// its names, and is answered by its AMQP name.
    pub async fn set_binding(
        &self,
        caller: &Caller,
        cell: &str,
        bind: Bind,
        is_bound: bool,
    ) -> Result<Bind> {
        let located = match bind.to_exchange {
            true => caller
                .check(Need::ChangeExchange, &through(Target::cell(cell), &bind))
                .map(|()| None)?,
            false => Some(
                self.locate(caller, Need::BindQueue, Address::named(&bind.destination, Some(cell)))
                    .await?,
            ),
        };
        let operation = if is_bound { "CREATE_BINDING" } else { "DELETE_BINDING" };
        let name = format!("{} -> {}", bind.source, bind.destination);
        self.change_in_cell(caller, cell, Some(operation), name, move |engine, _| {
            let mut bind = canonical_binding(bind);
            if let Some(located) = located {
                let found = located.find(engine)?;
                located.caller.check(Need::BindQueue, &through(found.queue_target(), &bind))?;
                bind.destination.clone_from(&found.queue.name);
            }
            if bind.key.len() > MAX_NAME_BYTES {
                return Err(ErrorKind::Invalid.because(format!("key must have at most {MAX_NAME_BYTES} bytes")));
            }
            match engine.set_binding(bind.clone(), is_bound)? || is_bound {
                true => Ok(bind),
                false => Err(ErrorKind::NotFound.because(
                    "there is no such binding; its key and arguments must be as `fanq binding list` shows them",
                )),
            }
        })
        .await
    }

    /// It is logged as `operation`, if there is one.
    pub(crate) async fn change_in_cell<T: Send + 'static>(
        &self,
        caller: &Caller,
        cell: &str,
        operation: Option<&'static str>,
        name: String,
        change: impl FnOnce(&mut Engine, &str) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let cell = self.cells_named(caller, Some(cell))?.remove(0);
        detached(caller, |user| async move {
            let (done, name) = cell.run(move |engine| (change(engine, &name), name)).await?;
            if let Some(operation) = operation.filter(|_| done.is_ok()) {
                log_change(user.as_deref(), operation, cell.name(), Some(&name));
            }
            done
        })
        .await
    }
}
