//! As much of a queue as a caller may see, for whoever has any permission on it or on a group of it.

use std::sync::Arc;

use fanq_access::{Caller, Operation as Need};
use fanq_broker::Cell;
use fanq_engine::{Engine, QueueReport};
use fanq_model::GroupInfo;

use crate::names::{has_any_permission, has_any_permission_on};
use crate::{Address, Found, Listing, Result, Service};

pub struct Sight {
    pub found: Found,
    /// It has only the groups whose counts the caller may read, and its totals only if `has_totals`.
    pub report: QueueReport,
    /// Those on which the caller has any permission, the primary first.
    pub groups: Vec<Arc<GroupInfo>>,
    /// Whether the caller may read the counts of the queue as a whole.
    pub has_totals: bool,
}

impl Sight {
    /// `None` if the caller has no permission at all.
    fn of(caller: &Caller, found: Found, mut report: QueueReport) -> Option<Self> {
        let mut groups = Vec::from_iter(report.groups.iter().map(|group| Arc::clone(&group.info)));
        groups.retain(|group| has_any_permission_on(caller, found.queue_target().group(group)));
        if groups.is_empty() && !has_any_permission(caller, &found.cell, &found.queue, &[]) {
            return None;
        }
        let all = report.groups.len();
        report.groups.retain(|group| found.shows_counts(caller, &group.info));
        let has_totals =
            report.groups.len() == all && caller.may(Need::GetStats, &found.queue_target());
        if !has_totals {
            let (published, dropped, repeats, unmatched, history) = Default::default();
            report = QueueReport { published, dropped, repeats, unmatched, history, ..report };
        }
        Some(Self { found, report, groups, has_totals })
    }
}

impl Service {
    /// A group that `at` names must be one on which the caller has a permission.
    pub async fn sight(&self, caller: &Caller, at: Address<'_>) -> Result<Sight> {
        let located = self.locate(caller, Need::GetQueue, at).await?;
        let (cell, look) = (located.cell.clone(), move |engine: &mut Engine| -> Result<_> {
            let found = located.find(engine)?;
            Ok((engine.queue_report(found.queue.id)?, found))
        });
        let (report, found) = cell.run(look).await??;
        let is_open = |it: &Sight| !at.names_a_group() || it.groups.contains(&found.group);
        match Sight::of(caller, found.clone(), report).filter(is_open) {
            Some(sight) => Ok(sight),
            None => {
                // The check is there to log the denial.
                caller.check(Need::GetQueue, &found.queue_target())?;
                Err(caller.denial(Need::GetQueue).into())
            }
        }
    }

    /// Of the queues that the caller may list.
    pub async fn sights(&self, caller: &Caller, cells: Vec<Cell>) -> Listing<Sight> {
        self.ask_each(cells, |engine| engine.report()).await.filter_map(|(cell, report)| {
            let (queue, group) = (Arc::clone(&report.info), Arc::clone(&report.groups[0].info));
            let found = Found { cell, queue, group };
            caller
                .may(Need::ListQueues, &found.queue_target())
                .then(|| Sight::of(caller, found, report))?
        })
    }
}
