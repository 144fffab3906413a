//! What an operator does on a bad day: pausing a group, changing a history, replaying and moving.

use std::time::Duration;

use fanq_engine::{Engine, Moved, Scope, Status, Whereabouts};
use fanq_message::Draft;
use fanq_model::{GroupId, GroupSettings, MessageId, QueueSettings, Side, Source, Timestamp};

use super::dead_letters::GRAVE;
use super::message::{Message, Rule};
use super::model::{Held, Queue};
use super::users::is_backfilling;
use super::world::World;

fn delivered(engine: &Engine, queue: &Queue, group: GroupId) -> u64 {
    let groups = engine.queue_report(queue.id).unwrap().groups;
    groups.iter().find(|it| it.info.id == group).unwrap().live.ledger.delivered
}

impl Queue {
    /// The time after the last message whose return the model's consumers could not follow: one that
    /// was taken from under a lease, or may have been.
    fn clear_from(&self, group: GroupId, now: Timestamp) -> Timestamp {
        let group = &self.groups[&group];
        let is_in_doubt = |(id, _): &(MessageId, Message)| {
            group.cut_short.contains(id)
                || group.held.get(id).is_some_and(|held| !self.must_last(held, now))
        };
        let last = self.holdings().into_iter().rfind(is_in_doubt);
        last.map_or(Timestamp(0), |(_, it)| Timestamp(it.published.0 + 1))
    }

    /// Returns how many messages the group gets.
    fn replay(&mut self, id: GroupId, takes: impl Fn(&Message) -> bool, now: Timestamp) -> usize {
        let (all, group) = (self.holdings(), &self.groups[&id]);
        let mut given = Held::new();
        for (&at, message) in all.iter().filter(|(_, it)| takes(it) && group.rule.takes(it)) {
            if !group.held.contains_key(&at) {
                let is_unsure = !self.surely_holds(at, now);
                given.insert(at, Message { renewed: now, is_unsure, ..*message });
            }
        }
        let group = self.groups.get_mut(&id).unwrap();
        group.rejected.retain(|at| !given.contains_key(at));
        (group.claimed, group.incoming) = (all, given.keys().copied().collect());
        group.is_replaying = true;
        group.held.extend(&given);
        self.rescue(&given, Some(id));
        given.len()
    }
}

impl World {
    pub(super) fn pause(&mut self, group @ (_, id): (usize, GroupId), paused: bool) {
        self.change_group(group, move |engine, queue, _| {
            let settings = engine.group(id).unwrap().settings.clone();
            engine.update_group(id, GroupSettings { paused, ..settings }).unwrap();
            let delivered = delivered(engine, queue, id);
            queue.groups.entry(id).and_modify(|it| (it.paused, it.delivered) = (paused, delivered));
        });
    }

    pub(super) fn change_history(&mut self, queue: usize, is_on: bool) {
        let window = Duration::from_secs([3, 20, 300][self.dice.usize(..3)]);
        let max_history_bytes = [3000, 20_000, 20_000][self.dice.usize(..3)];
        self.ask(move |engine, _, shared| {
            let queue = &mut shared.model.queues[queue];
            if !is_backfilling(engine, queue) {
                let (old, history) =
                    (&engine.queue(queue.id).unwrap().settings, is_on.then_some(window));
                let settings = QueueSettings { history, max_history_bytes, ..old.clone() };
                engine.update_queue(queue.id, settings).unwrap();
                queue.set_history(engine, history.map(|it| (it, max_history_bytes)));
            }
        });
    }

    pub(super) fn replay(&mut self, (queue, id): (usize, GroupId), rule: Rule) {
        let [since, until] =
            [30_000, 1000].map(|most| Timestamp(self.now.0 - self.dice.u64(..most)));
        self.ask(move |engine, _, shared| {
            let queue = &mut shared.model.queues[queue];
            if !queue.groups.contains_key(&id) || is_backfilling(engine, queue) {
                return;
            }
            let span = since.max(queue.clear_from(id, engine.now()))..=until;
            engine.replay(id, span.clone(), rule.filter()).unwrap();
            let takes = |it: &Message| span.contains(&it.published) && rule.takes(it);
            shared.counts.replayed += queue.replay(id, takes, engine.now()) as u64;
            let delivered = delivered(engine, queue, id);
            queue.groups.entry(id).and_modify(|it| it.delivered = delivered);
        });
    }

    /// Not out of the grave, whose messages could then die in a circle.
    pub(super) fn move_messages(&mut self, (from, group): (usize, GroupId), rule: Rule) {
        let (to, side) = (self.dice.usize(..GRAVE), Side::ALL[self.dice.usize(..5) % 3]);
        self.ask(move |engine, scheduler, shared| {
            let (queues, now) = (&shared.model.queues, engine.now());
            let group = if side == Side::Unmatched { queues[from].id.primary() } else { group };
            let source = Source { queue: queues[from].id, group, side };
            let (scope, target) = (Scope::Backlog(source), queues[to].id);
            let Ok(mut held) = engine.select(scope) else { return };
            if from == to || from == GRAVE || is_backfilling(engine, &queues[from]) {
                return;
            }
            let mut ids = held.after(MessageId(0), 8);
            ids.retain(|id| rule.takes(&shared.stored[id].0));
            let listed = engine.list(scope, &ids).unwrap();
            let read = scheduler.reading(listed.iter().map(|it| it.location).collect());
            let read = listed.iter().zip(read.load_blocking());
            let (listed, copies): (Vec<_>, Vec<_>) = read
                .filter_map(|(it, read)| Some((*it, (it.id, Draft::moved(&read.ok()?)))))
                .unzip();

            let mut next = engine.next_message();
            let done = engine.move_messages((source, target), &copies, Moved::default(), false);
            let (done, mut moved) = (done.unwrap(), 0);
            let is_ordered =
                [source.queue, target].iter().any(|&it| engine.queue(it).unwrap().settings.ordered);
            let mut busy = Vec::new();
            for (listed, (_, copy)) in listed.into_iter().zip(&copies) {
                let message = shared.stored[&listed.id].0;
                // Storing one message can hand the next to a consumer.
                let stayed = engine.list(scope, &[listed.id]).unwrap().pop();
                let is_in_flight =
                    matches!(stayed.and_then(|it| it.status), Some(Status::Leased { .. }));
                let channel = copy.payload.head().channel;
                let is_in_flight = is_in_flight || busy.contains(&channel);
                if is_in_flight && is_ordered && !channel.is_empty() {
                    busy.push(channel);
                }
                // A full disk stops it.
                let has_stopped = done.stopped.is_some() && moved == done.moved;
                if is_in_flight || has_stopped || !shared.model.queues[to].would_keep(&message) {
                    continue;
                }
                let queue = &mut shared.model.queues[from];
                let held = match side {
                    Side::Unmatched => queue.unmatched.remove(&listed.id),
                    _ => queue.remove(group, listed.id, Whereabouts::Moved, now),
                };
                assert!(held.is_some(), "{listed:?} was moved from where it was not");
                assert!(
                    !matches!(listed.status, Some(Status::Leased { .. })),
                    "{listed:?} was moved"
                );
                let delay = (message.published + message.delay).since(now);
                shared.publish(&[to], next, Message { delay, ..message.copy(now) });
                (next.0, moved) = (next.0 + 1, moved + 1);
            }
            assert_eq!((done.moved, engine.next_message()), (moved, next), "{done:?}");
            shared.counts.moved += moved;
        });
    }
}
