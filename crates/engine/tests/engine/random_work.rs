//! Random work, with restarts at any point, must leave the engine and the model in agreement.

use std::collections::BTreeSet;

use fanq_model::{Lease, MessageId, Side, Source};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use proptest::{collection, option};

use crate::model::{Group, Message};
use crate::rig::{RESTARTS, Restart, Rig};
use crate::values::{RETENTION, draft, filter, purge, secs};

const CHANNELS: [&str; 3] = ["", "a", "b"];
const TEAMS: [&str; 2] = ["x", "y"];
const SIDES: [Side; 2] = [Side::Live, Side::Dead];

type Name = &'static str;

#[derive(Clone, Debug)]
enum Work {
    /// The channel and team of each message, and how often the list is repeated.
    Publish(Vec<(Name, Name)>, usize),
    Receive {
        group: Index,
        side: Side,
        channel: Option<Name>,
        limit: usize,
        seconds: u64,
    },
    /// Receipts are counted back from the newest.
    Delete(usize),
    Extend(usize, u64),
    Pass(u64),
    Purge(Index, Side, Option<Name>),
    CreateGroup(u32),
    UpdateGroup(Index, Option<Name>, bool),
    DeleteGroup(Index),
    CopyForward,
    Checkpoint,
    Restart(Restart, bool),
}

fn work() -> impl Strategy<Value = Work> {
    let (channel, team) = (|| select(&CHANNELS[..]), || select(&TEAMS[..]));
    let side = || select(&[Side::Live, Side::Live, Side::Dead][..]);
    // Round numbers, so that deadlines and expiries often coincide.
    let seconds = || select(&[0, 100, 100, 200, 500][..]);
    let group = any::<Index>;
    prop_oneof![
        8 => (collection::vec((channel(), team()), 1..5), select(&[1, 1, 1, 1, 1, 30][..]))
            .prop_map(|(messages, times)| Work::Publish(messages, times)),
        14 => (group(), side(), option::of(channel()), select(&[1, 2, 5, 70][..]), seconds())
            .prop_map(|(group, side, channel, limit, seconds)| {
                Work::Receive { group, side, channel, limit, seconds }
            }),
        7 => (0..8usize).prop_map(Work::Delete),
        5 => (0..8usize, seconds()).prop_map(|(back, seconds)| Work::Extend(back, seconds)),
        6 => seconds().prop_map(Work::Pass),
        1 => (group(), side(), option::of(channel()))
            .prop_map(|(group, side, channel)| Work::Purge(group, side, channel)),
        2 => (0..3u32).prop_map(Work::CreateGroup),
        2 => (group(), option::of(team()), prop::bool::weighted(0.7))
            .prop_map(|(group, team, enabled)| Work::UpdateGroup(group, team, enabled)),
        1 => group().prop_map(Work::DeleteGroup),
        1 => Just(Work::CopyForward),
        2 => Just(Work::Checkpoint),
        3 => (select(&RESTARTS[..]), any::<bool>()).prop_map(|(how, clean)| Work::Restart(how, clean)),
    ]
}

struct Pair {
    rig: Rig,
    /// The primary comes first.
    groups: Vec<Group>,
    receipts: Vec<(Source, Lease)>,
    last_id: MessageId,
    published: u64,
    dropped: u64,
}

impl Pair {
    fn new() -> Self {
        let mut rig = Rig::new();
        let groups = vec![Group::new(rig.queue(|it| it.max_deliveries = 2), 2)];
        Self { rig, groups, receipts: Vec::new(), last_id: MessageId(0), published: 0, dropped: 0 }
    }

    fn apply(&mut self, work: Work) {
        let (rig, queue) = (&mut self.rig, self.groups[0].source);
        match work {
            Work::Publish(messages, times) => self.publish(&messages.repeat(times)),
            Work::Receive { group, side, channel, limit, seconds } => {
                self.receive(group, side, channel, limit, seconds);
            }
            Work::Delete(back) => self.use_receipt(back, None),
            Work::Extend(back, seconds) => self.use_receipt(back, Some(seconds)),
            Work::Pass(seconds) => _ = rig.pass(secs(seconds)),
            Work::Purge(group, side, channel) => {
                let group = group.get_mut(&mut self.groups);
                let channels = channel.as_ref().map(std::slice::from_ref);
                let purge = purge(Some(group.source.group), &[side], channels);
                let backlog = group.side(side);
                let gone = backlog.remove_where(|it| channel.is_none_or(|only| only == it.channel));
                backlog.ledger.purged += gone;
                assert_eq!(rig.turn(|engine| engine.purge(queue.queue, &purge)), Ok(gone));
            }
            Work::CreateGroup(most) => {
                let source = rig.group(queue, &rig.batches.len().to_string(), "");
                rig.update_group(source, |it| it.max_deliveries = Some(most)).unwrap();
                self.groups.push(Group::new(source, most));
            }
            Work::UpdateGroup(group, team, enabled) => {
                let group = group.get_mut(&mut self.groups);
                (group.team, group.enabled) = (team.filter(|_| group.source != queue), enabled);
                let source = group.team.map_or(String::new(), |team| format!(":team = {team:?}"));
                rig.update_group(group.source, |it| {
                    (it.filter, it.enabled) = (filter(&source), enabled)
                })
                .unwrap();
            }
            Work::DeleteGroup(group) => {
                if let at @ 1.. = group.index(self.groups.len()) {
                    let id = self.groups.remove(at).source.group;
                    rig.turn(|engine| engine.delete_group(id)).unwrap();
                    self.receipts.retain(|(source, _)| source.group != id);
                }
            }
            Work::CopyForward => {
                let oldest = rig.engine.live_bytes().next();
                oldest.into_iter().for_each(|(segment, _)| rig.copy_forward(segment));
            }
            Work::Checkpoint => _ = rig.checkpoint(),
            Work::Restart(how, stopped_cleanly) => {
                let state =
                    |rig: &Rig| (rig.engine.report(), Vec::from_iter(rig.engine.live_bytes()));
                // The ages in a report are as of the last turn.
                rig.turn(|_| ());
                let before = state(rig);
                rig.restart(how, stopped_cleanly);
                assert_eq!(state(rig), before);
            }
        }
    }

    fn publish(&mut self, messages: &[(Name, Name)]) {
        let body = |at: usize| (self.published + at as u64).to_string();
        let drafts = messages.iter().enumerate();
        let drafts =
            drafts.map(|(at, &(channel, team))| draft(channel, &[("team", team)], &body(at)));
        let first = self.rig.publish(self.groups[0].source, &Vec::from_iter(drafts)).unwrap().id;
        assert!(first > self.last_id);
        for (id, &(channel, team)) in (first.0..).map(MessageId).zip(messages) {
            let body = self.published.to_string();
            let (size, expiry) =
                ((body.len() + "team".len() + team.len()) as u64, self.rig.now + RETENTION);
            let message = Message {
                body,
                channel,
                size,
                expiry,
                count: 0,
                receipt: None,
                hidden_until: None,
            };
            let consumers = self.groups.iter_mut().filter(|group| group.takes(team));
            let consumers =
                consumers.map(|group| group.side(Side::Live).accept(id, message.clone()));
            self.dropped += u64::from(consumers.count() == 0);
            (self.published, self.last_id) = (self.published + 1, id);
        }
    }

    /// Which channel goes first is left to the engine. Within a channel it has no choice.
    fn receive(
        &mut self,
        group: Index,
        side: Side,
        channel: Option<Name>,
        limit: usize,
        seconds: u64,
    ) {
        let group = group.get_mut(&mut self.groups);
        let (source, paused) =
            (Source { side, ..group.source }, side == Side::Live && !group.enabled);
        let deliveries = self.rig.receive(source, |poll| {
            (poll.limit, poll.visibility) = (limit, Some(secs(seconds)));
            poll.channel = channel.map(Into::into);
        });
        let backlog = group.side(side);
        assert_eq!(
            deliveries.len(),
            if paused { 0 } else { backlog.ready(channel).len().min(limit) }
        );
        for delivery in deliveries {
            let id = delivery.lease.message;
            assert_eq!(id, backlog.ready(channel.or(Some(backlog.messages[&id].channel)))[0]);
            let message = backlog.messages.get_mut(&id).unwrap();
            message.count += 1;
            message.hidden_until = Some(self.rig.now + secs(seconds));
            message.receipt = Some(delivery.lease);
            backlog.ledger.delivered += 1;
            assert_eq!(
                (delivery.count, delivery.expires_at),
                (message.count, Some(message.expiry))
            );
            assert_eq!(self.rig.bodies(&[delivery]), message.body);
            assert!(self.receipts.iter().all(|(_, lease)| *lease != delivery.lease));
            self.receipts.push((source, delivery.lease));
        }
    }

    fn use_receipt(&mut self, back: usize, extension: Option<u64>) {
        let Some(&(source, lease)) = self.receipts.iter().nth_back(back) else { return };
        let group = self.groups.iter_mut().find(|group| group.source.group == source.group);
        let backlog = group.unwrap().side(source.side);
        if let Some(span) = extension.map(secs) {
            let until = self.rig.now + span;
            let expected = backlog.holder(lease).map(|message| {
                message.hidden_until = Some(until);
                until.min(message.expiry)
            });
            assert_eq!(self.rig.extend(source, lease, span).ok(), expected);
        } else {
            let good = backlog.holder(lease).is_some();
            backlog.messages.retain(|&id, _| !good || id != lease.message);
            backlog.ledger.deleted += u64::from(good);
            assert_eq!(self.rig.delete(source, lease).is_ok(), good);
        }
    }

    fn compare(&mut self) {
        self.rig.pass(secs(0));
        let report = self.rig.engine.report().remove(0);
        assert_eq!((report.published, report.dropped), (self.published, self.dropped));
        assert_eq!(report.groups.len(), self.groups.len());
        let mut held = BTreeSet::new();
        for (group, found) in self.groups.iter_mut().zip(report.groups) {
            group.catch_up(self.rig.now);
            for (side, found) in SIDES.into_iter().zip([found.live, found.dead]) {
                let (source, backlog) = (Source { side, ..group.source }, group.side(side));
                assert_eq!(found.ledger, backlog.ledger, "{source:?}");
                held.extend(backlog.messages.keys().copied());
                for channel in CHANNELS {
                    let all = || backlog.messages.values().filter(|it| it.channel == channel);
                    let leased = all().filter(|it| it.hidden_until.is_some()).count() as u64;
                    let expected =
                        (all().count() as u64 - leased, leased, all().map(|it| it.size).sum());
                    let stats = self.rig.engine.stats(source, Some(channel)).unwrap();
                    assert_eq!((stats.waiting, stats.leased, stats.bytes), expected, "{source:?}");
                }
            }
        }
        let engine = &self.rig.engine;
        let in_segment = |(segment, _)| engine.survivors(segment, MessageId(0), u64::MAX).messages;
        let stored: BTreeSet<_> =
            engine.live_bytes().flat_map(in_segment).map(|(id, _)| id).collect();
        assert_eq!(stored, held, "the journal keeps just the messages that some group holds");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        cases: 100,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_engine_agrees_with_the_model(all in collection::vec(work(), 1..120)) {
        let mut pair = Pair::new();
        for work in all {
            pair.apply(work);
            pair.compare();
        }
    }
}
