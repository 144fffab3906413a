//! One turn of a cell's writer loop: events in, effects out. It has no thread, clock or I/O.

use std::time::Duration;

use bytes::Bytes;
use fanq_engine::{Answer, ClientId, Engine, MessageId, Notice, Poll, PollId, Timestamp};
use fanq_journal::{Batch, Cursor, JournalError, Sequence};
use foldhash::HashMap;

use crate::cell::Handover;
use crate::chores::Chores;
use crate::client::{Address, Calls, Mail};
use crate::commit::Commits;
use crate::config::MIB;
use crate::errand::{Errand, Outcome};

/// A turn with more records than this seals several batches.
const BATCH_BYTES: usize = MIB as usize;

/// Sends an answer. Dropping it tells the caller that the cell is unavailable.
pub(crate) type Reply = Box<dyn FnOnce() + Send>;

pub(crate) type Command = Box<dyn FnOnce(&mut Engine, &mut Chores) -> Option<Reply> + Send>;

pub(crate) enum Event {
    Command(Command),
    Poll(PollId, Poll, Handover),
    CancelPoll(PollId),
    /// From now on polls do not wait.
    EndPolls,
    Connect(ClientId, Address),
    Calls(Calls),
    Stop,
    /// This batch and all before it are durable.
    Synced(Sequence),
    AppendFailed(JournalError),
    Ran(Outcome),
}

pub(crate) enum Effect {
    Append(Batch),
    /// Sync all that was appended before, and report it.
    Sync,
    Run(Errand),
}

enum Held {
    Reply(Reply),
    Mail(Address, Mail),
    Errand(Errand),
}

pub(crate) enum Status {
    Serving,
    /// Everything is synced and answered.
    Stopped,
    Failed(JournalError),
}

struct Recipient {
    address: Address,
    /// What its latest mail waits for. Later mail must not overtake that.
    held_until: Sequence,
}

pub(crate) struct Writer {
    engine: Engine,
    commits: Commits<Held>,
    chores: Chores,
    polls: HashMap<PollId, Handover>,
    recipients: HashMap<ClientId, Recipient>,
    effects: Vec<Effect>,
    polls_may_wait: bool,
    stopping: bool,
}

impl Writer {
    pub(crate) fn new(engine: Engine, chores: Chores, next: Cursor, segment_bytes: u32) -> Self {
        Self {
            engine,
            commits: Commits::new(next, segment_bytes),
            chores,
            polls: HashMap::default(),
            recipients: HashMap::default(),
            effects: Vec::new(),
            polls_may_wait: true,
            stopping: false,
        }
    }

    pub(crate) fn engine(&self) -> &Engine {
        &self.engine
    }

    pub(crate) fn chores(&self) -> &Chores {
        &self.chores
    }

    /// When the next turn is due if no event comes.
    pub(crate) fn next_turn(&self) -> Option<Timestamp> {
        let upkeep = self.chores.next_due().filter(|_| !self.stopping);
        [self.engine.next_turn(), upkeep, self.commits.sync_due()].into_iter().flatten().min()
    }

    pub(crate) fn effects(&mut self) -> impl Iterator<Item = Effect> {
        self.effects.drain(..)
    }

    pub(crate) fn turn(&mut self, now: Timestamp, events: impl Iterator<Item = Event>) -> Status {
        self.engine.set_room(self.chores.room());
        self.engine.advance(now);
        for event in events {
            if let Err(error) = self.handle(event) {
                return Status::Failed(error);
            }
            if self.engine.records_len() >= BATCH_BYTES {
                self.seal();
            }
        }
        self.engine.settle();
        self.seal();
        self.hold_answers();
        self.hold_mail();
        self.start_errands();
        self.release();
        if self.commits.start_sync(self.engine.now(), self.stopping) {
            self.effects.push(Effect::Sync);
        }
        let finished = self.commits.is_settled() && !self.chores.is_dead_lettering();
        if self.stopping && finished { Status::Stopped } else { Status::Serving }
    }

    fn handle(&mut self, event: Event) -> Result<(), JournalError> {
        match event {
            Event::Command(_) | Event::Poll(..) | Event::Calls(_) if self.stopping => {}
            Event::Command(command) => {
                if let Some(reply) = command(&mut self.engine, &mut self.chores) {
                    self.hold(Held::Reply(reply));
                }
            }
            Event::Poll(id, mut poll, handover) => {
                if !self.polls_may_wait {
                    poll.wait = Some(Duration::ZERO);
                }
                self.polls.insert(id, handover);
                self.engine.poll(id, poll);
            }
            Event::CancelPoll(id) => {
                if self.engine.cancel_poll(id) {
                    self.polls.remove(&id);
                }
            }
            Event::EndPolls | Event::Stop => {
                self.stopping |= matches!(event, Event::Stop);
                self.polls_may_wait = false;
                self.engine.end_polls();
            }
            Event::Connect(id, address) => {
                self.engine.connect(id);
                self.recipients.insert(id, Recipient { address, held_until: Sequence::default() });
            }
            Event::Calls(Calls { client, calls, unsynced, .. }) => {
                calls.into_iter().for_each(|call| self.engine.call(client, call));
                unsynced.into_iter().for_each(|permit| self.commits.charge(permit));
            }
            Event::Synced(sequence) => {
                let bytes = self.commits.synced(sequence);
                self.release();
                self.chores.synced(bytes, self.commits.frontier().position);
            }
            Event::AppendFailed(error) => return Err(error),
            Event::Ran(outcome) => self.chores.absorb(&mut self.engine, outcome),
        }
        Ok(())
    }

    fn seal(&mut self) {
        let (at, len) = (self.commits.next(), self.engine.records_len());
        let awaited_from = self.engine.take_awaited();
        if len == 0 {
            self.commits.seal(0, awaited_from);
            return;
        }
        let spare = Vec::with_capacity((len + len / 4).min(2 * BATCH_BYTES));
        let mut records = self.engine.take_records(spare);
        // The cache is charged for the length, so it must not hold much more.
        if records.len() < records.capacity() / 2 {
            records.shrink_to_fit();
        }
        let batch = Batch { at, records: Bytes::from(records) };
        let bytes = self.commits.seal(batch.records.len(), awaited_from);
        self.chores.sealed(&batch, bytes);
        self.engine.place_records(self.commits.next().records_position().0);
        self.engine.set_room(self.chores.room());
        self.effects.push(Effect::Append(batch));
    }

    /// Until all records so far are durable.
    fn hold(&mut self, held: Held) {
        let open = self.engine.records_len() > 0;
        let until = if open { self.commits.next().sequence } else { self.commits.last_sealed() };
        self.commits.hold(until, held);
    }

    fn hold_answers(&mut self) {
        for Answer { poll, outcome } in self.engine.take_answers() {
            let handover = self.polls.remove(&poll).expect("an answer to a poll that waits");
            let outcome = outcome.map(|deliveries| {
                let locations = deliveries.iter().map(|delivery| delivery.location).collect();
                (deliveries, self.chores.reading(locations))
            });
            self.hold(Held::Reply(Box::new(move || handover.send(outcome))));
        }
    }

    /// Deliveries of messages that are already durable go at once, and the rest after their sync.
    fn hold_mail(&mut self) {
        let first_awaited = self.commits.first_awaited();
        for (client, mut notices) in self.engine.take_notices() {
            let is_last = matches!(notices.last(), Some((_, Notice::Disconnected)));
            let waits = |(_, notice): &(u16, Notice)| {
                first_awaited.is_some_and(|first| first <= rank(notice))
            };
            match notices.iter().position(waits) {
                None | Some(0) => {}
                Some(at) => {
                    let later = notices.split_off(at);
                    self.post(client, std::mem::replace(&mut notices, later));
                }
            }
            self.post(client, notices);
            if is_last {
                self.recipients.remove(&client);
            }
        }
    }

    /// A mail's payloads are read together, and the window does not limit gets, so it is cut here.
    fn post(&mut self, client: ClientId, mut notices: Vec<(u16, Notice)>) {
        loop {
            let mut cost = 0;
            let is_over = |(_, notice): &(u16, Notice)| {
                let before = cost;
                cost += notice.cost();
                before >= Notice::WINDOW
            };
            let Some(at) = notices.iter().position(is_over) else { break };
            let later = notices.split_off(at);
            self.post_one(client, std::mem::replace(&mut notices, later));
        }
        self.post_one(client, notices);
    }

    fn post_one(&mut self, client: ClientId, notices: Vec<(u16, Notice)>) {
        let recipient = self.recipients.get_mut(&client).expect("a client that connected");
        let highest = notices.iter().map(|(_, notice)| rank(notice)).max().unwrap_or_default();
        let awaited = self.commits.awaited_by(highest).unwrap_or_default();
        recipient.held_until = recipient.held_until.max(awaited);
        let locations = notices.iter().filter_map(|(_, notice)| match notice {
            Notice::Delivered(delivered) => Some(delivered.location),
            _ => None,
        });
        let reading = self.chores.reading(locations.collect());
        let mail = recipient.address.prepare(notices, reading);
        self.commits.hold(recipient.held_until, Held::Mail(recipient.address.clone(), mail));
    }

    fn start_errands(&mut self) {
        let reads = self.chores.reads(&mut self.engine);
        self.effects.extend(reads.into_iter().map(Effect::Run));
        if !self.stopping {
            // A checkpoint or a trim must not rest on records that a crash could undo.
            let (next, synced_to) = (self.commits.next(), self.commits.frontier().position);
            for errand in self.chores.upkeep(&self.engine, next, synced_to) {
                self.hold(Held::Errand(errand));
            }
        }
    }

    fn release(&mut self) {
        while let Some(released) = self.commits.release() {
            for held in released {
                match held {
                    Held::Reply(reply) => reply(),
                    Held::Mail(address, mail) => address.send(mail),
                    Held::Errand(errand) => self.effects.push(Effect::Run(errand)),
                }
            }
        }
    }
}

/// The latest message that a notice may tell of. Only a delivery is known to tell of no later one.
#[inline]
fn rank(notice: &Notice) -> MessageId {
    match notice {
        Notice::Delivered(delivered) => delivered.id,
        _ => MessageId(u64::MAX),
    }
}
