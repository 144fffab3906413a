//! Deleting and purging. Each says how many messages go, and in a dry run does no more.

use fanq_access::{Caller, Operation as Need};
use fanq_engine::{Engine, Operation, Purge, Refusal, Scope};
use fanq_model::text::counted;
use fanq_model::{GroupId, QueueId, Side, Source};

use crate::browse::NO_GROUP_OF_UNMATCHED;
use crate::change::commit;
use crate::{Address, Conditions, Done, ErrorKind, Result, Service};

/// A message counts once for every group that holds it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Removal {
    pub messages: u64,
    pub dead_letters: u64,
    pub unmatched: u64,
    /// The messages of a queue's history, which goes only with the queue.
    pub history: u64,
}

impl Removal {
    pub fn total(self) -> u64 {
        self.messages + self.dead_letters + self.unmatched
    }

    fn of(engine: &Engine, queue: QueueId, purge: &Purge) -> Result<Self> {
        let mut removal = Self::default();
        for (backlog, count) in engine.purgeable(queue, purge)? {
            *match backlog.side {
                Side::Live => &mut removal.messages,
                Side::Dead => &mut removal.dead_letters,
                Side::Unmatched => &mut removal.unmatched,
            } += count;
        }
        Ok(removal)
    }
}

pub struct PurgeScope {
    /// In place of the group in the address.
    pub is_every_group: bool,
    pub sides: Vec<Side>,
    /// `None` is every channel.
    pub channels: Option<Vec<String>>,
}

fn all_of(group: Option<GroupId>) -> Purge {
    Purge { group, sides: Side::ALL.into(), channels: None }
}

impl Service {
    pub async fn delete_queue(
        &self,
        caller: &Caller,
        at: Address<'_>,
        conditions: Conditions,
    ) -> Result<Done> {
        let located = self.locate(caller, Need::DeleteQueue, at).await?;
        commit(
            located.cell.clone(),
            caller,
            Operation::DeleteQueue,
            conditions,
            move |engine, conditions| {
                let found = located.authorize(engine)?;
                conditions.check_revision(found.queue.revision)?;
                let history = engine.history_report(found.queue.id).map_or(0, |it| it.messages);
                let removed =
                    Removal { history, ..Removal::of(engine, found.queue.id, &all_of(None))? };
                let ids = engine.select(Scope::Queue(found.queue.id))?;
                if !conditions.is_dry_run {
                    engine.delete_queue(found.queue.id)?;
                }
                Ok(Done::new(found).removing(removed).of_messages(ids))
            },
        )
        .await
    }

    pub async fn delete_group(
        &self,
        caller: &Caller,
        at: Address<'_>,
        conditions: Conditions,
    ) -> Result<Done> {
        let located = self.locate(caller, Need::DeleteConsumerGroup, at).await?;
        commit(
            located.cell.clone(),
            caller,
            Operation::DeleteGroup,
            conditions,
            move |engine, conditions| {
                let found = located.authorize(engine)?;
                conditions.check_revision(found.group.revision)?;
                if found.group.is_primary() {
                    return Err(Refusal::PrimaryDeleted.into());
                }
                let removed = Removal::of(engine, found.queue.id, &all_of(Some(found.group.id)))?;
                if !conditions.is_dry_run {
                    engine.delete_group(found.group.id)?;
                }
                Ok(Done::new(found).removing(removed))
            },
        )
        .await
    }

    /// Leased messages go too.
    pub async fn purge(
        &self,
        caller: &Caller,
        at: Address<'_>,
        scope: PurgeScope,
        conditions: Conditions,
    ) -> Result<Done> {
        let PurgeScope { is_every_group, mut sides, channels } = scope;
        sides.sort_unstable();
        sides.dedup();
        let takes_unmatched = sides.contains(&Side::Unmatched);
        let mistakes = [
            (is_every_group && at.names_a_group(), "name a group or all groups, and not both"),
            (takes_unmatched && at.names_a_group(), NO_GROUP_OF_UNMATCHED),
            (sides.is_empty(), "say which messages are to be purged"),
            // It could mean none or all, and a wrong guess would destroy messages or silently keep them.
            (
                channels.as_ref().is_some_and(Vec::is_empty),
                "channelIds must name a channel; leave it out to purge every channel",
            ),
        ];
        if let Some((_, why)) = mistakes.into_iter().find(|&(is_made, _)| is_made) {
            return Err(ErrorKind::Invalid.because(why));
        }
        let at = at.whole_queue(is_every_group || takes_unmatched);
        let located = self.locate(caller, Need::PurgeQueue, at).await?;
        commit(
            located.cell.clone(),
            caller,
            Operation::PurgeQueue,
            conditions,
            move |engine, conditions| {
                let found = located.authorize(engine)?;
                conditions.check_revision(found.queue.revision)?;
                let queue = found.queue.id;
                let purge =
                    Purge { group: (!is_every_group).then_some(found.group.id), sides, channels };
                let removed = Removal::of(engine, queue, &purge)?;
                let backlogs = engine.purgeable(queue, &purge)?.into_iter().map(|(id, _)| id);
                let ids = engine.select_backlogs(backlogs.filter(|_| purge.channels.is_none()));
                if !conditions.is_dry_run {
                    engine.purge(queue, &purge)?;
                }
                let unmatched = Source { queue, group: queue.primary(), side: Side::Unmatched };
                let kept = engine.stats(unmatched, None)?.held();
                let tells = kept > 0
                    && !takes_unmatched
                    && located.caller.may(Need::GetStats, &found.queue_target());
                let notes = [
                    (found.group.is_primary()
                        && !is_every_group
                        && !takes_unmatched
                        && engine.groups_of(queue)?.nth(1).is_some())
                    .then(|| "Other groups keep theirs.".into()),
                    (found.queue.settings.history.is_some() && removed.total() > 0).then(|| {
                        "The history keeps the recent ones; `fanq replay` brings them back, and \
                         `fanq erase` removes them for good."
                            .into()
                    }),
                    tells.then(|| {
                        format!("The queue keeps its {}.", counted(kept, "unmatched message"))
                    }),
                ];
                Ok(Done::new(found)
                    .removing(removed)
                    .of_messages(ids)
                    .noting(notes.into_iter().flatten().collect()))
            },
        )
        .await
    }
}
