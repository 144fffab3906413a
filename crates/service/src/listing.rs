//! Questions about many cells. One that cannot answer is named, and keeps no other from answering.
//!
//! Each leaves out what the caller may not see.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use fanq_access::{Caller, Operation as Need, Target};
use fanq_broker::{Cell, CellError};
use fanq_engine::{Activity, Catalog, ClientReport, ConsumerReport, Engine, QueueReport};
use fanq_model::{QueueId, QueueInfo};
use futures_util::future::join_all;
use tokio::time::timeout;

use crate::{ErrorKind, Found, Result, Service};

pub struct Listing<T> {
    pub items: Vec<T>,
    /// The names of the cells that gave no answer.
    pub missing: Vec<String>,
}

impl<T> From<Vec<T>> for Listing<T> {
    fn from(items: Vec<T>) -> Self {
        Self { items, missing: Vec::new() }
    }
}

impl<T> Listing<T> {
    /// For an answer that has no place to say what is missing.
    pub fn whole(self) -> Result<Vec<T>> {
        match self.missing.first() {
            Some(cell) => Err(ErrorKind::Unavailable.because(format!(
                "the cell {cell:?} is stopping, moving or recovering; try again shortly"
            ))),
            None => Ok(self.items),
        }
    }

    pub fn filter_map<U>(self, keep: impl FnMut(T) -> Option<U>) -> Listing<U> {
        Listing { items: self.items.into_iter().filter_map(keep).collect(), missing: self.missing }
    }

    pub fn map<U>(self, mut show: impl FnMut(T) -> U) -> Listing<U> {
        self.filter_map(|item| Some(show(item)))
    }

    pub fn retain(mut self, keep: impl FnMut(&T) -> bool) -> Self {
        self.items.retain(keep);
        self
    }
}

/// A consumer tells its group's name and counts, and the tags and attributes of its messages.
fn shows_consumer(caller: &Caller, cell: &Cell, consumer: &ConsumerReport) -> bool {
    let (queue, group) = (Arc::clone(&consumer.queue), Arc::clone(&consumer.group));
    let found = Found { cell: cell.clone(), queue, group };
    caller.may(Need::GetQueue, &found.queue_target())
        && found.shows_counts(caller, &found.group)
        && (found.group.is_primary() || found.shows_group(caller, &found.group))
}

impl Service {
    pub(crate) async fn ask_each<T: Send + 'static>(
        &self,
        cells: Vec<Cell>,
        question: impl FnOnce(&mut Engine) -> Vec<T> + Clone + Send + 'static,
    ) -> Listing<(Cell, T)> {
        let answers = join_all(cells.iter().map(|cell| cell.run(question.clone()))).await;
        let mut listing = Listing { items: Vec::new(), missing: Vec::new() };
        for (cell, answer) in cells.iter().zip(answers) {
            match answer {
                Ok(items) => listing.items.extend(items.into_iter().map(|it| (cell.clone(), it))),
                // It has been deleted meanwhile.
                Err(_) if self.broker().cell(cell.id()).is_none() => {}
                Err(_) => listing.missing.push(cell.name().into()),
            }
        }
        listing
    }

    /// Of the cells that the caller may read as a whole.
    pub(crate) async fn ask_readable<T: Send + 'static>(
        &self,
        caller: &Caller,
        mut cells: Vec<Cell>,
        question: impl FnOnce(&mut Engine) -> Vec<T> + Clone + Send + 'static,
    ) -> Listing<(Cell, T)> {
        cells.retain(|cell| caller.may(Need::GetCell, &Target::cell(cell.name())));
        self.ask_each(cells, question).await
    }

    /// The cell of this name. Without one, all but those that are down and in which the caller has no
    /// grant, whose names must not show.
    pub fn cells_named(&self, caller: &Caller, name: Option<&str>) -> Result<Vec<Cell>> {
        let mut cells = name.map_or_else(
            || self.broker().cells(),
            |it| Vec::from_iter(self.broker().cell_named(it)),
        );
        if name.is_none() {
            cells.retain(|cell| cell.is_serving() || self.may_enter(caller, cell));
        }
        match name {
            Some(name) if cells.is_empty() => Err(CellError::Missing(name.into()).into()),
            _ => Ok(cells),
        }
    }

    pub fn may_enter(&self, caller: &Caller, cell: &Cell) -> bool {
        caller.may_enter(self.broker(), cell)
    }

    pub async fn queues(
        &self,
        caller: &Caller,
        cells: Vec<Cell>,
    ) -> Listing<(Cell, Arc<QueueInfo>)> {
        let all = self.ask_each(cells, |engine| engine.queues().cloned().collect()).await;
        all.retain(|(cell, queue)| caller.may(Need::ListQueues, &Target::of(cell, queue)))
    }

    /// Of the queues on which the caller has the permission that `need` takes.
    pub async fn reports(
        &self,
        caller: &Caller,
        need: Need,
        cells: Vec<Cell>,
    ) -> Listing<(Cell, QueueReport)> {
        let all = self.ask_each(cells, |engine| engine.report()).await;
        all.retain(|(cell, report)| caller.may(need, &Target::of(cell, &report.info)))
    }

    /// For forgetting what was counted of the queues that are gone.
    pub async fn queue_ids(&self) -> Listing<(Cell, QueueId)> {
        self.ask_each(self.broker().cells(), |engine| engine.queues().map(|it| it.id).collect())
            .await
    }

    /// `only` is a queue of `cells`.
    pub async fn groups(
        &self,
        caller: &Caller,
        cells: Vec<Cell>,
        only: Option<QueueId>,
    ) -> Listing<Found> {
        let groups = move |engine: &mut Engine| {
            let of = |queue: &Arc<QueueInfo>| {
                let groups = engine.groups_of(queue.id).into_iter().flatten();
                Vec::from_iter(groups.map(|group| (Arc::clone(queue), Arc::clone(group))))
            };
            match only {
                Some(queue) => engine.queue(queue).map(of).unwrap_or_default(),
                None => engine.queues().flat_map(of).collect(),
            }
        };
        let all = self.ask_each(cells, groups).await.map(|(cell, (queue, group))| Found {
            cell,
            queue,
            group,
        });
        all.retain(|found| caller.may(Need::ListConsumerGroups, &found.group_target()))
    }

    /// Each with the number of its queues.
    pub async fn cells(&self, caller: &Caller, mut cells: Vec<Cell>) -> Listing<(Cell, usize)> {
        cells.retain(|cell| self.may_enter(caller, cell));
        let all =
            self.ask_each(cells, |engine| vec![Vec::from_iter(engine.queues().cloned())]).await;
        all.map(|(cell, queues)| {
            let visible =
                queues.iter().filter(|it| caller.may(Need::ListQueues, &Target::of(&cell, it)));
            (cell.clone(), visible.count())
        })
    }

    /// Each with its counts of unroutable messages, and of those that a quota refused.
    pub async fn cell_counts(
        &self,
        caller: &Caller,
        cells: Vec<Cell>,
    ) -> Listing<(Cell, (u64, u64))> {
        self.ask_readable(caller, cells, |it| vec![(it.unroutable(), it.over_quota())]).await
    }

    pub async fn clients(
        &self,
        caller: &Caller,
        cells: Vec<Cell>,
    ) -> Listing<(Cell, ClientReport)> {
        let all = self.ask_readable(caller, cells, |engine| engine.clients()).await;
        all.retain(|(_, client)| caller.sees_connections_of(&client.profile.user)).map(
            |(cell, mut client)| {
                client.consumers.retain(|it| shows_consumer(caller, &cell, it));
                (cell, client)
            },
        )
    }

    pub async fn catalogs(&self, caller: &Caller, cells: Vec<Cell>) -> Listing<(Cell, Catalog)> {
        let all = self.ask_readable(caller, cells, |engine| vec![engine.catalog()]).await;
        all.map(|(cell, mut catalog)| {
            let is_hidden = |it: &mut (Arc<QueueInfo>, _)| {
                !caller.may(Need::ListQueues, &Target::of(&cell, &it.0))
            };
            let hidden = catalog.queues.extract_if(.., is_hidden);
            let hidden = BTreeSet::from_iter(hidden.map(|(queue, _)| queue.name.clone()));
            catalog.bindings.retain(|it| it.to_exchange || !hidden.contains(&it.destination));
            (cell, catalog)
        })
    }

    /// What has changed in each cell since the last call, for the one reader that keeps a history.
    /// One that is stuck for longer than `patience` is left out, and holds no other up.
    pub async fn take_activity(&self, patience: Duration) -> Vec<(Cell, Activity)> {
        let take = async |cell: Cell| {
            let activity =
                timeout(patience, cell.run(|engine| engine.take_activity())).await.ok()?.ok()?;
            Some((cell, activity))
        };
        join_all(self.broker().cells().into_iter().map(take)).await.into_iter().flatten().collect()
    }
}
