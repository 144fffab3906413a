//! Replaying to a group what its queue still has.

use std::sync::Arc;

use fanq_access::{Caller, Operation as Need};
use fanq_broker::Progress;
use fanq_engine::Engine;
use fanq_filter::Filter;
use fanq_model::text::{counted, shell_word};
use fanq_model::units::Moment;
use fanq_model::{QueueInfo, Side, Timestamp};

use crate::browse::check_not_blank;
use crate::change::{Work, detached};
use crate::{Address, ErrorKind, Result, Service};

pub struct Replay {
    pub since: Moment,
    /// `None` is now.
    pub until: Option<Moment>,
    pub filter: Option<Filter>,
    pub is_dry_run: bool,
}

pub struct Replayed {
    pub messages: u64,
    /// Those that match, but that a TTL or a length limit would have ended at once.
    pub skipped: u64,
    pub since: Timestamp,
    pub until: Timestamp,
    /// Whether the history has all that was published from `since` on.
    pub is_complete: bool,
    pub notes: Vec<String>,
}

/// A sentence on what the queue may have lost of all that was published from `since` on, if anything.
pub(crate) fn gap_in_history(
    engine: &Engine,
    queue: &QueueInfo,
    since: Timestamp,
) -> Option<String> {
    let Some(history) = engine.history_report(queue.id) else {
        return Some(format!(
            "The queue keeps no history, so it has only the messages that it still holds. \
             `fanq queue update {} --history 7d` keeps later ones.",
            shell_word(&queue.settings.display_name)
        ));
    };
    let cause = match (history.for_disk, history.over_size) {
        (1.., _) => " Some of it has gone early, since the disk was short.",
        (0, 1..) => " Some of it has gone early, at its max-history-bytes.",
        (0, 0) => "",
    };
    (history.complete_since > since.max(queue.revision.created)).then(|| {
        format!(
            "The history reaches back only to {}, so earlier messages may be missing.{cause}",
            history.complete_since
        )
    })
}

impl Service {
    /// Once it has begun it goes on to its end, also across a restart.
    pub async fn replay(
        &self,
        caller: &Caller,
        at: Address<'_>,
        replay: Replay,
        progress: Arc<Progress>,
    ) -> Result<Replayed> {
        let located = self.locate(caller, Need::ReplayMessages, at).await?;
        let Replay { since, until, filter, is_dry_run } = replay;
        check_not_blank(filter.as_ref())?;
        let filter = filter.unwrap_or_default();
        let (cell, asked) = (located.cell.clone(), filter.clone());
        let start = move |engine: &mut Engine| {
            let found = located.authorize(engine)?;
            // The counts would tell what the messages' attributes are.
            if !asked.is_empty() {
                located.caller.check(Need::PeekMessages, &found.group_target())?;
            }
            let now = engine.now();
            let (since, until) = (since.at(now), until.map_or(now, |it| it.at(now)));
            let mistakes = [
                (since > now).then(|| format!("since is {since}, in the future; it is {now} here")),
                (since > until).then(|| format!("since is {since}, which is after until, {until}")),
            ];
            if let Some(why) = mistakes.into_iter().flatten().next() {
                return Err(ErrorKind::Invalid.because(why));
            }
            let gap = gap_in_history(engine, &found.queue, since);
            let round = (!is_dry_run).then(|| engine.replay(found.group.id, since..=until, asked));
            let dead = engine.stats(found.source(Side::Dead), None)?.held();
            Ok((found, since..=until, (gap, dead), round.transpose()?))
        };
        detached(caller, |user| async move {
            let (found, span, (gap, dead), round) = cell.run(start).await??;
            let (since, until, group) = (*span.start(), *span.end(), &found.group);
            let done = match round {
                Some(round) => {
                    let done = cell.await_replay((group.id, round), &progress).await;
                    let messages = done.as_ref().ok().map(|it| it.given);
                    Work { operation: "REPLAY", messages, ..Work::default() }
                        .log(user, &found, true);
                    done?
                }
                None => cell.foresee_replay(group, (span, filter), &progress).await?,
            };
            let is_complete = gap.is_none();
            let notes = [
                gap,
                (dead > 0).then(|| {
                    let dead = counted(dead, "dead letter");
                    format!("A replay leaves out what the group holds, its {dead} too; `fanq redrive` returns those.")
                }),
                (done.refused > 0).then(|| {
                    let skipped = counted(done.refused, "message");
                    format!("Skipped {skipped} that a TTL or the length limit would end at once.")
                }),
                (group.settings.paused || !group.settings.enabled).then(|| {
                    let state = if group.settings.enabled { "paused" } else { "disabled" };
                    format!("The group is {state}, and delivers nothing for now.")
                }),
            ];
            let notes = notes.into_iter().flatten().collect();
            Ok(Replayed {
                messages: done.given,
                skipped: done.refused,
                since,
                until,
                is_complete,
                notes,
            })
        })
        .await
    }
}
