//! Queues, exchanges, bindings and connections by their AMQP names, as monitors ask for them.

use fanq_access::{Caller, Operation as Need, Tag, Target};
use fanq_broker::Cell;
use fanq_engine::{BindingEnd, ClientReport, Engine, ExchangeStatus, Intake, QueueStatus};
use fanq_model::Bind;

use crate::change::log_change;
use crate::{ErrorKind, Listing, Result, Service};

fn check_status(caller: &Caller, cell: &Cell, status: &QueueStatus, logs: bool) -> bool {
    let queue = Target::of(cell, &status.queue);
    [(Need::GetQueue, queue), (Need::GetStats, queue.group(&status.group))].iter().all(
        |(need, target)| {
            if logs { caller.check(*need, target).is_ok() } else { caller.may(*need, target) }
        },
    )
}

fn is_own(caller: &Caller, client: &ClientReport) -> bool {
    caller.has(Tag::Management) && caller.name() == Some(&client.profile.user)
}

/// Of a connection that the caller sees.
pub fn may_close(caller: &Caller, cell: &Cell, client: &ClientReport) -> bool {
    is_own(caller, client) || caller.may(Need::CloseConnection, &Target::cell(cell.name()))
}

fn check_close(caller: &Caller, cell: &Cell, client: &ClientReport) -> Result<()> {
    if !is_own(caller, client) {
        caller.check(Need::CloseConnection, &Target::cell(cell.name()))?;
    }
    Ok(())
}

impl Service {
    /// One for each group that the caller may read.
    pub async fn queue_statuses(
        &self,
        caller: &Caller,
        cells: Vec<Cell>,
    ) -> Listing<(Cell, QueueStatus)> {
        let all = self.ask_each(cells, |engine| engine.queue_statuses(None)).await;
        all.retain(|(cell, status)| check_status(caller, cell, status, false))
    }

    /// `None` if it does not exist, which only one who could have read it is told.
    pub async fn queue_status(
        &self,
        caller: &Caller,
        cell: &Cell,
        name: &str,
    ) -> Result<Option<QueueStatus>> {
        let wanted = name.to_owned();
        match cell.run(move |engine| engine.queue_statuses(Some(&wanted)).pop()).await? {
            Some(status) if check_status(caller, cell, &status, true) => Ok(Some(status)),
            Some(_) => Err(caller.denial(Need::GetQueue).into()),
            None => Ok(caller
                .check(Need::GetQueue, &Target::new_queue(cell.name(), cell.name(), name))
                .map(|()| None)?),
        }
    }

    pub async fn exchange_statuses(
        &self,
        caller: &Caller,
        cells: Vec<Cell>,
        only: Option<String>,
    ) -> Listing<(Cell, ExchangeStatus)> {
        self.ask_readable(caller, cells, move |engine| engine.exchange_statuses(only.as_deref()))
            .await
    }

    pub async fn intakes(&self, caller: &Caller, cells: Vec<Cell>) -> Listing<(Cell, Intake)> {
        self.ask_readable(caller, cells, |engine| vec![engine.intake()]).await
    }

    /// With each queue's binding to the default exchange. Those to a queue that the caller may not
    /// list are left out.
    pub async fn bindings(
        &self,
        caller: &Caller,
        cells: Vec<Cell>,
        end: BindingEnd,
    ) -> Listing<(Cell, Bind)> {
        let find = move |engine: &mut Engine| {
            let implied: Vec<_> = match &end {
                BindingEnd::ToQueue(name) => engine.queue_named(name).into_iter().collect(),
                BindingEnd::From(name) if name.is_empty() => engine.queues().collect(),
                BindingEnd::Any => engine.queues().collect(),
                _ => Vec::new(),
            };
            let implied = implied.iter().map(|it| Bind {
                destination: it.name.clone(),
                key: it.name.clone(),
                ..Bind::default()
            });
            let with_queue = |it: Bind| {
                (engine.queue_named(&it.destination).filter(|_| !it.to_exchange).cloned(), it)
            };
            implied.chain(engine.bindings(&end)).map(with_queue).collect()
        };
        self.ask_readable(caller, cells, find).await.filter_map(|(cell, (queue, bind))| {
            let is_shown =
                queue.is_none_or(|it| caller.may(Need::ListQueues, &Target::of(&cell, &it)));
            is_shown.then_some((cell, bind))
        })
    }

    /// The connection that `is_wanted` picks, for one who may see it and close it.
    pub async fn connection_to_close(
        &self,
        caller: &Caller,
        cell: &str,
        is_wanted: impl Fn(&ClientReport) -> bool,
    ) -> Result<(Cell, ClientReport)> {
        caller.check(Need::GetCell, &Target::cell(cell))?;
        let all = self.clients(caller, self.cells_named(caller, Some(cell))?).await.whole()?;
        let (cell, client) = all.into_iter().find(|it| is_wanted(&it.1)).ok_or_else(|| {
            ErrorKind::NotFound
                .because("that connection is no longer listed, so nothing was closed")
        })?;
        check_close(caller, &cell, &client)?;
        Ok((cell, client))
    }

    /// Closes the connections that `is_wanted` picks among those that the caller sees, and gives them.
    /// Anybody who sees their own may close those.
    pub async fn close_connections(
        &self,
        caller: &Caller,
        cells: Vec<Cell>,
        is_wanted: impl Fn(&ClientReport) -> bool,
        reason: &str,
    ) -> Result<Listing<(Cell, ClientReport)>> {
        let doomed = self.clients(caller, cells).await.retain(|(_, client)| is_wanted(client));
        for (cell, client) in &doomed.items {
            check_close(caller, cell, client)?;
        }
        for (cell, client) in &doomed.items {
            let (id, reason) = (client.id, reason.to_owned());
            if cell.run(move |engine| engine.force_out(id, reason)).await? {
                let name = client.profile.connection_name();
                log_change(caller.name(), "CLOSE_CONNECTION", cell.name(), Some(&name));
            }
        }
        Ok(doomed)
    }
}
