//! A queue's history in the model, and what a trace must say of its messages.
//!
//! The engine chooses when the oldest go, so the model learns of that after each turn, and checks
//! that each had a reason to.

use std::time::Duration;

use fanq_engine::{Engine, Scope, Whereabouts};
use fanq_model::MessageId;

use super::message::Message;
use super::model::{Held, Queue};
use super::world::Counts;

/// How late a message may leave.
const GRACE: Duration = Duration::from_secs(1);
/// More than a message counts for beyond its body.
const MAX_OVERHEAD_BYTES: usize = 500;

#[derive(Clone, Debug)]
pub(super) struct History {
    window: Duration,
    max_bytes: u64,
    pub(super) members: Held,
    /// The first message that was published under it.
    first_new: MessageId,
    over_size: u64,
    for_disk: u64,
}

impl Queue {
    /// For when the engine has just been given these settings.
    pub(super) fn set_history(&mut self, engine: &Engine, limits: Option<(Duration, u64)>) {
        let Some((window, max_bytes)) = limits else { return self.history = None };
        if self.history.is_none() {
            // Only the engine knows which of those that may have expired are still there.
            let held =
                engine.select(Scope::Queue(self.id)).unwrap().after(MessageId(0), usize::MAX);
            let mut members = self.holdings();
            members.retain(|id, _| held.contains(id));
            members.values_mut().for_each(|it| *it = it.as_published());
            let (first_new, over_size, for_disk) = (engine.next_message(), 0, 0);
            self.history =
                Some(History { window, max_bytes, members, first_new, over_size, for_disk });
            self.groups.values_mut().for_each(|group| group.left.clear());
        }
        let history = self.history.as_mut().unwrap();
        (history.window, history.max_bytes) = (window, max_bytes);
    }

    pub(super) fn follow_trims(
        &mut self,
        engine: &Engine,
        is_disk_short: bool,
        counts: &mut Counts,
    ) {
        let report = engine.history_report(self.id);
        assert_eq!(report.is_some(), self.history.is_some(), "the history of {}", self.name);
        let Some((history, report)) = self.history.as_mut().zip(report) else { return };
        let actual =
            engine.select(Scope::History(self.id)).unwrap().after(MessageId(0), usize::MAX);
        let kept = history.members.split_off(actual.first().unwrap_or(&MessageId(u64::MAX)));
        let gone = std::mem::replace(&mut history.members, kept);
        assert_eq!(actual, Vec::from_iter(history.members.keys().copied()), "{}", self.name);

        let age = |message: &Message| engine.now().since(message.published);
        let early = gone.values().filter(|it| age(it) < history.window).count() as u64;
        let over_size =
            report.over_size - std::mem::replace(&mut history.over_size, report.over_size);
        let for_disk = report.for_disk - std::mem::replace(&mut history.for_disk, report.for_disk);
        assert!(early <= over_size + for_disk, "{gone:?} left the history early, uncounted");
        let most: usize = gone.values().map(|it| it.body().len() + MAX_OVERHEAD_BYTES).sum();
        assert!(over_size == 0 || report.bytes + most as u64 > history.max_bytes, "it had room");
        assert!(for_disk == 0 || is_disk_short, "a history was shed for no reason");
        assert!(report.bytes <= history.max_bytes, "{report:?} is over its cap");
        assert!(history.members.values().all(|it| age(it) <= history.window + GRACE), "too old");
        assert!(gone.values().all(|it| it.published < report.complete_since), "{report:?}");
        counts.aged_out += gone.len() as u64 - early;
        counts.over_cap += over_size;
        counts.shed += for_disk;
    }

    /// Leaves out the messages that may have expired, and groups that are still being given some.
    pub(super) fn compare_traces(&self, engine: &Engine) {
        let Some(history) = &self.history else { return };
        let ids = Vec::from_iter(self.unexpired(&history.members, engine.now()));
        let is_settled = |group: &_| engine.backfill_progress(*group).is_ok_and(|it| it.1 == 0);
        let groups = Vec::from_iter(self.groups.keys().copied().filter(is_settled));
        let traces = engine.trace(self.id, &groups, ids.clone()).unwrap().by_message();
        for (id, (_, traces)) in ids.into_iter().zip(traces) {
            assert_eq!(traces.len(), groups.len());
            for trace in traces {
                use Whereabouts::{Dead, Delayed, InFlight, NotHeld, NotTaken, Waiting};
                let (group, found) = (&self.groups[&trace.group.id], trace.whereabouts);
                let agrees = match (group.held.get(&id), group.left.get(&id)) {
                    (Some(held), _) => {
                        held.is_unsure || matches!(found, Waiting | InFlight | Delayed | Dead)
                    }
                    (None, Some(None)) => true,
                    (None, Some(&Some((how, at)))) => (found, trace.time) == (how, Some(at)),
                    (None, None) if id < history.first_new => found == NotHeld,
                    (None, None) => found == NotTaken,
                };
                assert!(agrees, "{id:?} is traced as {trace:?}, not {:?}", group.left.get(&id));
            }
        }
    }
}
