//! Which group must hold which message, worked out from the rules alone, with no engine code.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fanq_engine::{BacklogReport, Engine, Scope, Status, Verdict};
use fanq_model::{GroupId, MessageId, QueueId, QueueSettings, Side, Source, Timestamp};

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
}

impl Group {
    pub(super) fn new(name: String, rule: Rule, held: Held) -> Self {
        Self { name, rule, enabled: true, held, rejected: BTreeSet::new() }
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
    seen: BTreeMap<u8, (Timestamp, MessageId)>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Model {
    pub(super) queues: Vec<Queue>,
    /// What deleted groups held, and so may have been on its way to a dead-letter exchange.
    pub(super) orphans: Vec<MessageId>,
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
        (id, is_stored)
    }

    fn fan_out(&mut self, id: MessageId, message: Message) -> bool {
        let takers = self.groups.values_mut().filter(|it| it.enabled && it.rule.takes(&message));
        takers.map(|group| group.held.insert(id, message)).count() > 0
    }

    pub(super) fn rematch(&mut self, id: MessageId) {
        if self.unmatched.get(&id).copied().is_some_and(|message| self.fan_out(id, message)) {
            self.unmatched.remove(&id);
        }
    }

    /// What a new group with this rule gets.
    pub(super) fn backfill(&mut self, rule: Rule) -> Held {
        let mut held: Held =
            self.unmatched.extract_if(.., |_, message| rule.takes(message)).collect();
        held.extend(
            self.groups.values().flat_map(|group| &group.held).filter(|(_, it)| rule.takes(it)),
        );
        held
    }

    pub(super) fn remove(&mut self, group: GroupId, id: MessageId) -> Option<Message> {
        self.groups.get_mut(&group)?.held.remove(&id)
    }

    pub(super) fn settle(&mut self, group: GroupId, id: MessageId, verdict: Verdict) {
        match verdict {
            Verdict::Reject if self.has_maximum || self.has_exchange => {
                self.groups.entry(group).and_modify(|group| _ = group.rejected.insert(id));
            }
            Verdict::Ack | Verdict::Reject => _ = self.remove(group, id),
            Verdict::Requeue => {}
        }
    }

    /// One that has died meanwhile has a new retention, so it may stay longer.
    fn must_last(&self, message: &Message, now: Timestamp) -> bool {
        self.retention.is_none_or(|kept| now < message.published + message.delay + kept)
    }

    fn unexpired(&self, held: &Held, now: Timestamp) -> impl Iterator<Item = MessageId> {
        held.iter().filter(move |(_, message)| self.must_last(message, now)).map(|(&id, _)| id)
    }

    pub(super) fn is_empty(&self, now: Timestamp) -> bool {
        let mut all = self.groups.values().map(|group| &group.held).chain([&self.unmatched]);
        all.all(|held| self.unexpired(held, now).next().is_none())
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
    pub(super) fn restart(&mut self) {
        for queue in self.queues.iter_mut().filter(|queue| queue.drops_transient) {
            let all = queue
                .groups
                .values_mut()
                .map(|group| &mut group.held)
                .chain([&mut queue.unmatched]);
            all.for_each(|held| held.retain(|_, message| !message.transient));
        }
    }

    pub(super) fn compare(&self, engine: &Engine) {
        self.queues.iter().for_each(|queue| queue.compare(engine));
    }
}
