//! Which group must hold which message, worked out from the rules alone, with no engine code.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fanq_engine::{BacklogReport, Engine, Scope, Status, Verdict, Whereabouts};
use fanq_model::{GroupId, MessageId, QueueId, QueueSettings, Side, Source, Timestamp};

use super::history::History;
use super::message::{Message, Rule};

pub(super) type Held = BTreeMap<MessageId, Message>;

#[derive(Clone, Debug)]
pub(super) struct Group {
    pub(super) name: String,
    pub(super) rule: Rule,
    pub(super) enabled: bool,
    /// Live or dead.
    pub(super) held: Held,
    /// Those that a consumer has rejected, and that no redrive has returned since.
    pub(super) rejected: BTreeSet<MessageId>,
    pub(super) paused: bool,
    /// Its count of deliveries when it was last paused or given a replay.
    pub(super) delivered: u64,
    /// How and when each message last left it, or `None` if it may never have been there.
    pub(super) left: BTreeMap<MessageId, Option<(Whereabouts, Timestamp)>>,
    /// Those that were purged while a consumer may have had them.
    pub(super) cut_short: BTreeSet<MessageId>,
    /// What its latest backfill or replay keeps stored until it ends, and what that gives it.
    pub(super) claimed: Held,
    pub(super) incoming: BTreeSet<MessageId>,
    pub(super) is_replaying: bool,
}

impl Group {
    pub(super) fn new(name: String, rule: Rule, held: Held) -> Self {
        let (rejected, paused, delivered, left, cut_short, claimed, is_replaying) =
            Default::default();
        let incoming = held.keys().copied().collect();
        Self {
            name,
            rule,
            enabled: true,
            held,
            rejected,
            paused,
            delivered,
            left,
            cut_short,
            claimed,
            incoming,
            is_replaying,
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Queue {
    pub(super) id: QueueId,
    pub(super) name: String,
    retention: Option<Duration>,
    dedup_window: Duration,
    keeps_unmatched: bool,
    drops_transient: bool,
    pub(super) has_maximum: bool,
    pub(super) has_exchange: bool,
    pub(super) has_tags: bool,
    pub(super) is_bound: bool,
    pub(super) groups: BTreeMap<GroupId, Group>,
    pub(super) unmatched: Held,
    pub(super) history: Option<History>,
    seen: BTreeMap<u8, (Timestamp, MessageId)>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Model {
    pub(super) queues: Vec<Queue>,
    /// What deleted groups held, and so may have been on its way to a dead-letter exchange.
    pub(super) orphans: Vec<(QueueId, MessageId)>,
    /// The numbers of the messages that a scrub is owed for.
    pub(super) unscrubbed: BTreeSet<u64>,
}

impl Queue {
    pub(super) fn new(id: QueueId, settings: &QueueSettings) -> Self {
        let primary = Group::new(String::new(), Rule::All, Held::new());
        Self {
            id,
            name: settings.display_name.clone(),
            retention: settings.retention,
            dedup_window: settings.dedup_window,
            keeps_unmatched: settings.keep_unmatched,
            drops_transient: settings.is_declared && !settings.declaration.quorum,
            has_maximum: settings.max_deliveries > 0,
            has_exchange: settings.declaration.dead_letter_exchange.is_some(),
            has_tags: settings.tag_header.is_some(),
            is_bound: false,
            groups: [(id.primary(), primary)].into(),
            unmatched: Held::new(),
            history: None,
            seen: BTreeMap::new(),
        }
    }

    /// Whether a restart keeps the message here.
    pub(super) fn keeps(&self, message: &Message) -> bool {
        !(message.transient && self.drops_transient)
    }

    /// The message of which this one is a repeat.
    pub(super) fn earlier(&self, message: &Message) -> Option<MessageId> {
        let &(at, first) = self.seen.get(&message.dedup_id?)?;
        (message.published < at + self.dedup_window).then_some(first)
    }

    /// Returns the id that the publisher must be told, and whether the message was stored.
    pub(super) fn publish(&mut self, id: MessageId, message: Message) -> (MessageId, bool) {
        let now = message.published;
        if let Some(first) = self.earlier(&message) {
            return (first, false);
        }
        let is_taken = self.fan_out(id, message);
        if !is_taken && self.keeps_unmatched {
            self.unmatched.insert(id, message);
        }
        let is_stored = is_taken || self.keeps_unmatched;
        self.seen.extend(message.dedup_id.filter(|_| is_stored).map(|key| (key, (now, id))));
        self.history.iter_mut().for_each(|history| _ = history.members.insert(id, message));
        (id, is_stored || self.history.is_some())
    }

    pub(super) fn would_keep(&self, message: &Message) -> bool {
        self.keeps_unmatched || self.groups.values().any(|it| it.enabled && it.rule.takes(message))
    }

    fn holders(&self) -> impl Iterator<Item = &Held> {
        self.groups.values().map(|group| &group.held).chain([&self.unmatched])
    }

    /// All that it may hold, anywhere.
    pub(super) fn holdings(&self) -> Held {
        let history = self.history.iter().map(|history| &history.members);
        self.holders().chain(history).flatten().map(|(&id, &message)| (id, message)).collect()
    }

    pub(super) fn surely_holds(&self, id: MessageId, now: Timestamp) -> bool {
        self.history.iter().any(|history| history.members.contains_key(&id))
            || self.holders().filter_map(|held| held.get(&id)).any(|it| self.must_last(it, now))
    }

    /// `found` are those that the queue still had, whose dedup ids are free again.
    pub(super) fn erase(&mut self, found: &[MessageId], is_chosen: impl Fn(&Message) -> bool) {
        self.seen.retain(|_, (_, first)| !found.contains(first));
        let groups = self.groups.values_mut().flat_map(|it| [&mut it.held, &mut it.claimed]);
        let history = self.history.iter_mut().map(|history| &mut history.members);
        for held in groups.chain(history).chain([&mut self.unmatched]) {
            held.retain(|_, message| !is_chosen(message));
        }
    }

    fn fan_out(&mut self, id: MessageId, message: Message) -> bool {
        let takers = self.groups.values_mut().filter(|it| it.enabled && it.rule.takes(&message));
        takers.map(|group| _ = group.held.entry(id).or_insert(message)).count() > 0
    }

    pub(super) fn rematch(&mut self, id: MessageId) {
        if self.unmatched.get(&id).copied().is_some_and(|message| self.fan_out(id, message)) {
            self.unmatched.remove(&id);
        }
    }

    /// What a new group with this rule gets.
    pub(super) fn backfill(&mut self, rule: Rule, now: Timestamp) -> Held {
        let mut held = self.holdings();
        held.retain(|_, message| rule.takes(message));
        for (&id, message) in &mut held {
            let is_unsure = message.has_outlived || !self.surely_holds(id, now);
            let renewed = if self.history.is_some() { now } else { Timestamp::default() };
            *message = Message { is_unsure, renewed, ..*message };
        }
        self.rescue(&held, None);
        held
    }

    /// Those of `given` that no group but `to` takes are unmatched no longer.
    pub(super) fn rescue(&mut self, given: &Held, to: Option<GroupId>) {
        self.unmatched.retain(|id, message| {
            let mut others = self.groups.iter().filter(|(id, it)| it.enabled && Some(**id) != to);
            !given.contains_key(id) || others.any(|(_, group)| group.rule.takes(message))
        });
    }

    pub(super) fn remove(
        &mut self,
        group: GroupId,
        id: MessageId,
        how: Whereabouts,
        now: Timestamp,
    ) -> Option<Message> {
        let group = self.groups.get_mut(&group)?;
        let message = group.held.remove(&id)?;
        group.left.insert(id, (!message.is_unsure).then_some((how, now)));
        Some(message)
    }

    pub(super) fn settle(
        &mut self,
        group: GroupId,
        id: MessageId,
        verdict: Verdict,
        now: Timestamp,
    ) {
        match verdict {
            Verdict::Reject if self.has_maximum || self.has_exchange => {
                self.groups.entry(group).and_modify(|group| _ = group.rejected.insert(id));
            }
            Verdict::Ack => _ = self.remove(group, id, Whereabouts::Deleted, now),
            Verdict::Reject => _ = self.remove(group, id, Whereabouts::Discarded, now),
            Verdict::Requeue => {}
        }
    }

    /// One that has died meanwhile has a new retention, so it may stay longer.
    pub(super) fn must_last(&self, message: &Message, now: Timestamp) -> bool {
        let from = message.renewed.max(message.published + message.delay);
        !message.is_unsure && self.retention.is_none_or(|kept| now < from + kept)
    }

    pub(super) fn unexpired(&self, held: &Held, now: Timestamp) -> impl Iterator<Item = MessageId> {
        held.iter().filter(move |(_, message)| self.must_last(message, now)).map(|(&id, _)| id)
    }

    pub(super) fn is_empty(&self, now: Timestamp) -> bool {
        self.holders().all(|held| self.unexpired(held, now).next().is_none())
    }

    /// A history keeps its transient messages, and a backfill that is still to come may give them.
    fn drop_transient(&mut self, engine: &Engine) {
        self.unmatched.retain(|_, message| !message.transient);
        let members = self.history.iter_mut().flat_map(|history| history.members.values_mut());
        members.for_each(|message| message.has_outlived = message.transient);
        for id in Vec::from_iter(self.groups.keys().copied()) {
            let (group, mut dropped) = (self.groups.get_mut(&id).unwrap(), Vec::new());
            let is_busy = engine.backfill_progress(id).unwrap().1 > 0;
            for (&at, message) in group.held.iter_mut().filter(|(_, it)| it.transient) {
                let is_to_come = is_busy && group.incoming.contains(&at);
                if is_to_come && (group.is_replaying || self.history.is_some()) {
                    message.has_outlived = true;
                    message.is_unsure |= !group.is_replaying;
                } else {
                    dropped.push(at);
                }
            }
            for at in dropped {
                self.remove(id, at, Whereabouts::Discarded, engine.now());
            }
        }
    }

    fn compare(&self, engine: &Engine) {
        let report = engine.queue_report(self.id).expect("a queue is lost");
        let groups = report.groups.iter().map(|group| (group.info.id, group.info.settings.enabled));
        assert!(
            groups.eq(self.groups.iter().map(|(&id, group)| (id, group.enabled))),
            "the groups of {}",
            self.name
        );
        for (actual, expected) in report.groups.iter().zip(self.groups.values()) {
            assert_eq!(actual.info.settings.filter, expected.rule.filter());
            assert_eq!(actual.info.settings.paused, expected.paused);
            // Otherwise a later message could go out ahead of one that a replay has yet to give.
            let is_halted = expected.paused || actual.backfilling > 0;
            assert!(
                !is_halted || actual.live.ledger.delivered <= expected.delivered,
                "{actual:?} delivers"
            );
            assert!(self.has_maximum || self.has_exchange || actual.dead.ledger.accepted == 0);
            [&actual.live, &actual.dead].into_iter().for_each(check_ledger);
            let live =
                Scope::Backlog(Source { queue: self.id, group: actual.info.id, side: Side::Live });
            for found in
                engine.list(live, &Vec::from_iter(expected.rejected.iter().copied())).unwrap()
            {
                let is_on_its_way =
                    self.has_exchange && found.status == Some(Status::Leased { until: None });
                assert!(is_on_its_way, "the rejection of {found:?} was undone");
            }
            if actual.backfilling == 0 {
                self.compare_held(
                    engine,
                    actual.info.id,
                    &[Side::Live, Side::Dead],
                    &expected.held,
                );
            }
        }
        check_ledger(&report.unmatched);
        if report.groups.iter().all(|group| group.backfilling == 0) {
            self.compare_held(engine, self.id.primary(), &[Side::Unmatched], &self.unmatched);
        }
        self.compare_traces(engine);
    }

    fn compare_held(&self, engine: &Engine, group: GroupId, sides: &[Side], expected: &Held) {
        let mut actual = Vec::new();
        for &side in sides {
            let scope = Scope::Backlog(Source { queue: self.id, group, side });
            let ids = engine.select(scope).unwrap().after(MessageId(0), usize::MAX);
            let is_optional = |id: &MessageId| {
                expected.get(id).is_some_and(|it| !self.must_last(it, engine.now()))
            };
            actual.extend(ids.into_iter().filter(|id| !is_optional(id)));
        }
        actual.sort();
        let expected: Vec<_> = self.unexpired(expected, engine.now()).collect();
        let only_in = |these: &[MessageId], those: &[MessageId]| -> Vec<_> {
            these.iter().filter(|id| !those.contains(id)).copied().collect()
        };
        assert!(
            actual == expected,
            "{sides:?} of {group:?} in {} lacks {:?} and has {:?} besides",
            self.name,
            only_in(&expected, &actual),
            only_in(&actual, &expected),
        );
    }
}

fn check_ledger(report @ BacklogReport { stats, ledger, .. }: &BacklogReport) {
    let gone = ledger.deleted
        + ledger.dead_lettered
        + ledger.expired
        + ledger.purged
        + ledger.discarded
        + ledger.rescued;
    let held = stats.waiting + stats.delayed + stats.leased;
    assert_eq!(ledger.accepted + ledger.redriven, held + gone, "{report:?}");
}

impl Model {
    pub(super) fn restart(&mut self, engine: &Engine) {
        let dropping = self.queues.iter_mut().filter(|queue| queue.drops_transient);
        dropping.for_each(|queue| queue.drop_transient(engine));
    }

    pub(super) fn compare(&self, engine: &Engine) {
        self.queues.iter().for_each(|queue| queue.compare(engine));
    }
}
