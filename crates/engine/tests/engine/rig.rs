//! Drives an engine as the broker does, with a clock and a journal that the test owns.

use std::collections::HashMap;
use std::time::Duration;

use bytes::Bytes;
use fanq_engine::{
    BacklogReport, ClientId, Delivery, Engine, Notice, Poll, Published, Recovery, Refusal,
};
use fanq_message::{Draft, Payload};
use fanq_model::{
    GroupSettings, Lease, Limits, Location, MessageId, PollId, QueueSettings, Side, Source,
    Timestamp,
};

use crate::values::{self, drafts, group_settings, queue_settings};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Restart {
    FromRecords,
    /// From the last checkpoint, if there is one, and the records after it.
    FromCheckpoint,
}

pub(crate) const RESTARTS: [Restart; 2] = [Restart::FromRecords, Restart::FromCheckpoint];

/// Four batches make a segment.
pub(crate) fn position(batch: usize) -> u64 {
    (batch as u64 + 4) << 30
}

pub(crate) struct Rig {
    pub(crate) engine: Engine,
    pub(crate) now: Timestamp,
    pub(crate) limits: Limits,
    pub(crate) batches: Vec<Vec<u8>>,
    /// How many batches it covers, and its bytes.
    checkpoint: Option<(usize, Vec<u8>)>,
    pub(crate) answers: HashMap<PollId, Result<Vec<Delivery>, Refusal>>,
    pub(crate) notices: Vec<(ClientId, u16, Notice)>,
    pub(crate) clients: u64,
    polls: u64,
}

impl Rig {
    pub(crate) fn new() -> Self {
        Self::limited(|_| ())
    }

    pub(crate) fn limited(change: impl FnOnce(&mut Limits)) -> Self {
        let (limits, now) = (values::limits(change), Timestamp(1_000_000));
        let start = values::start(limits.clone(), now, true, position(0));
        let engine = Recovery::default().finish(start);
        let (batches, checkpoint, answers, notices, clients, polls) = Default::default();
        let mut rig =
            Self { engine, now, limits, batches, checkpoint, answers, notices, clients, polls };
        rig.turn(|_| ());
        rig
    }

    /// Exactly one turn, after which every ledger must balance.
    pub(crate) fn turn<T>(&mut self, command: impl FnOnce(&mut Engine) -> T) -> T {
        self.engine.advance(self.now);
        let result = command(&mut self.engine);
        self.engine.settle();
        for answer in self.engine.take_answers() {
            assert_eq!(self.answers.insert(answer.poll, answer.outcome), None, "answered twice");
        }
        for (client, notices) in self.engine.take_notices() {
            self.notices.extend(notices.into_iter().map(|(session, it)| (client, session, it)));
        }
        if self.engine.records_len() > 0 {
            self.batches.push(self.engine.take_records());
            self.engine.place_records(position(self.batches.len()));
        }
        for group in self.engine.report().into_iter().flat_map(|queue| queue.groups) {
            for BacklogReport { stats, ledger, .. } in [&group.live, &group.dead] {
                let gone = ledger.deleted + ledger.dead_lettered + ledger.expired + ledger.purged;
                let accounted = stats.waiting
                    + stats.delayed
                    + stats.leased
                    + gone
                    + ledger.discarded
                    + ledger.rescued;
                assert_eq!(ledger.accepted + ledger.redriven, accounted, "{group:?}");
            }
        }
        result
    }

    /// Moves the clock and takes only the turns that the engine asks for. Returns their number.
    pub(crate) fn pass(&mut self, span: Duration) -> usize {
        self.now = self.now + span;
        for turns in 0..1000 {
            if self.engine.next_turn().is_none_or(|due| due > self.now) {
                return turns;
            }
            self.turn(|_| ());
        }
        panic!("the engine never comes to rest");
    }

    pub(crate) fn checkpoint(&mut self) -> &[u8] {
        let mut bytes = Vec::new();
        self.engine.snapshot().write_to(&mut bytes).unwrap();
        &self.checkpoint.insert((self.batches.len(), bytes)).1
    }

    pub(crate) fn restart(&mut self, how: Restart, stopped_cleanly: bool) {
        self.engine = self.recovered(how, stopped_cleanly);
        self.turn(|_| ());
    }

    /// The engine that a restart would give.
    pub(crate) fn recovered(&self, how: Restart, stopped_cleanly: bool) -> Engine {
        let (mut recovery, mut first) = (Recovery::default(), 0);
        if let (Restart::FromCheckpoint, Some((covered, bytes))) = (how, &self.checkpoint) {
            recovery.restore(&mut bytes.as_slice()).unwrap();
            first = *covered;
        }
        for (batch, records) in self.batches.iter().enumerate().skip(first) {
            recovery.replay(position(batch), records).unwrap();
        }
        let next = position(self.batches.len());
        recovery.finish(values::start(self.limits.clone(), self.now, stopped_cleanly, next))
    }

    pub(crate) fn stored(&self, at: Location) -> &[u8] {
        let (batch, offset) = ((at.position >> 30) as usize - 4, at.position as usize % (1 << 30));
        &self.batches[batch][offset..][..at.len as usize]
    }

    pub(crate) fn payload(&self, at: Location) -> Payload {
        Payload::verified(Bytes::copy_from_slice(self.stored(at))).unwrap()
    }

    /// Moves every message that `segment` still holds.
    pub(crate) fn copy_forward(&mut self, segment: u32) {
        let mut resume = Some(MessageId(0));
        while let Some(from) = resume {
            let found = self.engine.survivors(segment, from, 100);
            for (id, at) in found.messages {
                let payload = self.payload(at);
                self.turn(|engine| engine.copy_forward(id, at, payload.as_bytes()));
            }
            resume = found.resume;
        }
    }

    /// Returns the queue's primary group.
    pub(crate) fn queue(&mut self, change: impl FnOnce(&mut QueueSettings)) -> Source {
        let mut settings = queue_settings();
        change(&mut settings);
        let queue = self.turn(|engine| engine.create_queue(settings)).unwrap();
        Source { queue, group: queue.primary(), side: Side::Live }
    }

    pub(crate) fn update_queue(
        &mut self,
        of: Source,
        change: impl FnOnce(&mut QueueSettings),
    ) -> Result<(), Refusal> {
        let mut settings = self.engine.queue(of.queue)?.settings.clone();
        change(&mut settings);
        self.turn(|engine| engine.update_queue(of.queue, settings))
    }

    pub(crate) fn group(&mut self, of: Source, name: &str, filter: &str) -> Source {
        let settings = group_settings(name, filter);
        Source { group: self.turn(|engine| engine.create_group(of.queue, settings)).unwrap(), ..of }
    }

    pub(crate) fn update_group(
        &mut self,
        of: Source,
        change: impl FnOnce(&mut GroupSettings),
    ) -> Result<(), Refusal> {
        let mut settings = self.engine.group(of.group)?.settings.clone();
        change(&mut settings);
        self.turn(|engine| engine.update_group(of.group, settings))
    }

    /// Says what became of the first.
    pub(crate) fn publish(&mut self, to: Source, drafts: &[Draft]) -> Result<Published, Refusal> {
        self.turn(|engine| engine.publish(to.queue, drafts)).map(|all| all[0])
    }

    /// `words` are as [`drafts`] reads them.
    pub(crate) fn put(&mut self, to: Source, words: &str) -> Published {
        self.publish(to, &drafts(words)).unwrap()
    }

    pub(crate) fn poll(&mut self, from: Source, change: impl FnOnce(&mut Poll)) -> PollId {
        self.polls += 1;
        let id = PollId(self.polls);
        self.turn(|engine| engine.poll(id, values::poll(from, change)));
        id
    }

    pub(crate) fn answer(&mut self, poll: PollId) -> Option<Result<Vec<Delivery>, Refusal>> {
        self.answers.remove(&poll)
    }

    pub(crate) fn receive(
        &mut self,
        from: Source,
        change: impl FnOnce(&mut Poll),
    ) -> Vec<Delivery> {
        let poll = self.poll(from, change);
        self.answer(poll).expect("an answer at once").unwrap()
    }

    pub(crate) fn receive_one(&mut self, from: Source) -> Delivery {
        self.receive(from, |poll| poll.limit = 1).pop().expect("a message")
    }

    pub(crate) fn bodies(&self, deliveries: &[Delivery]) -> String {
        let body = |delivery: &Delivery| {
            String::from_utf8_lossy(self.payload(delivery.location).body()).into_owned()
        };
        deliveries.iter().map(body).collect::<Vec<_>>().join(" ")
    }

    /// Leases all that is ready, and returns the bodies.
    pub(crate) fn take(&mut self, from: Source) -> String {
        let deliveries = self.receive(from, |_| ());
        self.bodies(&deliveries)
    }

    pub(crate) fn delete(&mut self, from: Source, lease: Lease) -> Result<(), Refusal> {
        self.turn(|engine| engine.delete(from, &[lease]))?.remove(0)
    }

    pub(crate) fn extend(
        &mut self,
        from: Source,
        lease: Lease,
        span: Duration,
    ) -> Result<Timestamp, Refusal> {
        self.turn(|engine| engine.extend(from, &[(lease, span)]))?.remove(0)
    }

    pub(crate) fn backlog(&self, of: Source) -> BacklogReport {
        let mut groups = self.engine.report().into_iter().flat_map(|queue| queue.groups);
        let group = groups.find(|group| group.info.id == of.group).expect("a group");
        if of.side == Side::Live { group.live } else { group.dead }
    }

    /// Waiting and leased.
    pub(crate) fn counts(&self, of: Source) -> (u64, u64) {
        let stats = self.engine.stats(of, None).unwrap();
        (stats.waiting, stats.leased)
    }

    /// The bytes of the payloads that the journal must keep.
    pub(crate) fn live_bytes(&self) -> u64 {
        self.engine.live_bytes().map(|(_, bytes)| bytes).sum()
    }
}
