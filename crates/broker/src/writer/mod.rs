//! One turn of a cell's writer loop: events in, effects out. It has no thread, clock or I/O.

pub(crate) mod appending;
pub(crate) mod barrier;
pub(crate) mod commit;
pub(crate) mod inbox;
mod renewals;

use std::collections::VecDeque;
use std::sync::Arc;

use fanq_engine::{ClientId, Engine, Notice, Poll, PollOutcome, Profile};
use fanq_journal::{Batch, JournalError, Sequence};
use fanq_model::{MessageId, PollId, Timestamp};
use foldhash::HashMap;

use crate::config::{Config, MIB};
use crate::handle::client::Calls;
use crate::handle::notices::NoticeSender;
use crate::handle::polling::Handover;
use crate::jobs::job::{Job, Outcome};
use crate::jobs::scheduler::JobScheduler;
use crate::memory::SMALL_BYTES;
use crate::reading::long_body::LONG_BYTES;
use crate::writer::appending::Write;
use crate::writer::barrier::{Reply, SyncBarrier};
use crate::writer::commit::Commits;
use crate::writer::renewals::Renewals;

/// A turn with more records than this seals several batches.
const BATCH_BYTES: usize = MIB as usize;

pub(crate) type Command = Box<dyn FnOnce(&mut Engine, &mut JobScheduler) -> Option<Reply> + Send>;

pub(crate) enum Event {
    Command(Command),
    Poll(PollId, Poll, Handover),
    CancelPoll(PollId),
    /// From now on polls do not wait, and subscribers get nothing.
    BeginStop,
    Connect(ClientId, Profile, NoticeSender),
    Calls(Calls),
    Stop,
    /// This batch and all before it are durable.
    Synced(Sequence),
    AppendFailed(JournalError),
    Ran(Outcome),
}

pub(crate) enum Effect {
    Write(Write),
    Run(Job),
}

pub(crate) enum Status {
    Serving,
    /// Everything is synced and answered.
    Stopped,
    Failed(JournalError),
}

struct Recipient {
    address: NoticeSender,
    /// What its latest mail waits for. Later mail must not overtake that.
    held_until: Sequence,
}

pub(crate) struct Writer {
    engine: Engine,
    commits: Commits,
    barrier: Arc<SyncBarrier>,
    /// Jobs that wait for a batch to be synced.
    deferred: VecDeque<(Sequence, Job)>,
    scheduler: JobScheduler,
    polls: HashMap<PollId, Handover>,
    renewals: Renewals,
    recipients: HashMap<ClientId, Recipient>,
    sealed: Vec<Batch>,
    head_start_bytes: usize,
    stopping: bool,
}

impl Writer {
    pub(crate) fn new(
        engine: Engine,
        scheduler: JobScheduler,
        commits: Commits,
        config: &Config,
    ) -> Self {
        Self {
            engine,
            barrier: Arc::new(SyncBarrier::new(commits.last_sealed())),
            commits,
            deferred: VecDeque::new(),
            scheduler,
            polls: HashMap::default(),
            renewals: Renewals::new(config.renew_leases_every),
            recipients: HashMap::default(),
            sealed: Vec::new(),
            head_start_bytes: config.head_start_bytes,
            stopping: false,
        }
    }

    pub(crate) fn engine(&self) -> &Engine {
        &self.engine
    }

    pub(crate) fn scheduler(&self) -> &JobScheduler {
        &self.scheduler
    }

    /// When the next turn is due if no event comes.
    pub(crate) fn next_turn(&self) -> Option<Timestamp> {
        let compaction = self.scheduler.next_due().filter(|_| !self.stopping);
        let renewal = self.renewals.next_due().filter(|_| !self.stopping);
        let due = [self.engine.next_turn(), compaction, renewal, self.commits.sync_due()];
        due.into_iter().flatten().min()
    }

    #[cfg(test)]
    pub(crate) fn last_sealed(&self) -> Sequence {
        self.commits.last_sealed()
    }

    pub(crate) fn barrier(&self) -> &Arc<SyncBarrier> {
        &self.barrier
    }

    pub(crate) fn turn(
        &mut self,
        now: Timestamp,
        events: impl Iterator<Item = Event>,
        out: &mut impl FnMut(Effect),
    ) -> Status {
        self.engine.set_room(self.scheduler.room());
        self.engine.advance(now);
        for event in events {
            if let Err(error) = self.handle(event) {
                return Status::Failed(error);
            }
            let len = self.engine.records_len();
            let is_urgent = len >= self.head_start_bytes && self.engine.is_awaiting();
            if is_urgent || len >= BATCH_BYTES {
                self.seal();
                self.write(is_urgent, out);
            }
        }
        if !self.stopping {
            self.renewals.run(&mut self.engine);
        }
        self.engine.settle();
        if !self.stopping {
            self.scheduler.advance_scrub(&mut self.engine);
        }
        self.seal();
        self.hold_answers();
        self.hold_notices();
        self.start_jobs(out);
        self.write(self.stopping, out);
        if self.stopping && self.commits.is_settled() { Status::Stopped } else { Status::Serving }
    }

    fn handle(&mut self, event: Event) -> Result<(), JournalError> {
        match event {
            Event::Command(_) | Event::Poll(..) | Event::Calls(_) if self.stopping => {}
            Event::Command(command) => {
                if let Some(reply) = command(&mut self.engine, &mut self.scheduler) {
                    self.reply(reply);
                }
            }
            Event::Poll(id, poll, handover) => {
                self.polls.insert(id, handover);
                self.engine.poll(id, poll);
            }
            Event::CancelPoll(id) => {
                if self.engine.cancel_poll(id) {
                    self.polls.remove(&id);
                }
            }
            Event::BeginStop | Event::Stop => {
                self.stopping |= matches!(event, Event::Stop);
                self.engine.begin_stop();
            }
            Event::Connect(id, profile, address) => {
                self.engine.connect(id, profile);
                self.recipients.insert(id, Recipient { address, held_until: Sequence::default() });
            }
            Event::Calls(Calls { client, calls, unsynced, .. }) => {
                calls.into_iter().for_each(|call| self.engine.call(client, call));
                unsynced.into_iter().for_each(|permit| self.commits.charge(permit));
            }
            Event::Synced(sequence) => {
                let bytes = self.commits.synced(sequence);
                self.scheduler.synced(bytes, self.commits.frontier().position);
            }
            Event::AppendFailed(error) => return Err(error),
            Event::Ran(outcome) => self.scheduler.absorb(&mut self.engine, outcome),
        }
        Ok(())
    }

    fn seal(&mut self) {
        let (at, len) = (self.commits.next(), self.engine.records_len());
        let awaited_from = self.engine.take_awaited();
        if len == 0 {
            self.commits.seal(None, awaited_from);
            return;
        }
        let ends_segment = self.scheduler.scrubber.ends(at.position.segment().0);
        let batch = Batch { at, records: self.engine.take_records().into(), ends_segment };
        let bytes = self.commits.seal(Some(&batch), awaited_from);
        self.scheduler.sealed(&batch, bytes);
        self.engine.place_records(self.commits.next().records_position().0);
        self.engine.set_room(self.scheduler.room());
        self.sealed.push(batch);
    }

    fn write(&mut self, is_urgent: bool, out: &mut impl FnMut(Effect)) {
        let sync = self.commits.start_sync(self.engine.now(), is_urgent);
        if sync || !self.sealed.is_empty() {
            out(Effect::Write(Write { batches: std::mem::take(&mut self.sealed), sync }));
        }
    }

    /// Once all records so far are durable.
    fn reply(&mut self, reply: Reply) {
        let open = self.engine.records_len() > 0;
        let until = if open { self.commits.next().sequence } else { self.commits.last_sealed() };
        self.hold(until, barrier::HeldAnswer::Reply(reply));
    }

    fn hold(&mut self, until: Sequence, answer: barrier::HeldAnswer) {
        self.commits.need(until);
        self.barrier.hold(until, answer);
    }

    fn hold_answers(&mut self) {
        for PollOutcome { poll, outcome } in self.engine.take_answers() {
            let handover = self.polls.remove(&poll).expect("an answer to a poll that waits");
            match outcome {
                Err(refusal) => self.reply(Box::new(|| handover.refuse(refusal))),
                Ok(deliveries) => {
                    let locations = deliveries.iter().map(|delivery| delivery.location).collect();
                    let (reading, now) = (self.scheduler.reading(locations), self.engine.now());
                    let leases = handover.leases(&deliveries, now);
                    self.renewals.watch(&leases, now);
                    self.reply(Box::new(|| handover.send(deliveries, leases, reading)));
                }
            }
        }
    }

    /// Deliveries of messages that are already durable go at once, and the rest after their sync.
    fn hold_notices(&mut self) {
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

    /// The payloads of a batch are in memory together, so it is cut small, and so small that it need
    /// not wait while memory is short. A larger message goes alone.
    fn post(&mut self, client: ClientId, notices: Vec<(u16, Notice)>) {
        let is_short = self.scheduler.bodies().memory.sending.is_short();
        let limit = if is_short { SMALL_BYTES } else { LONG_BYTES } as u64;
        let count_fitting = |notices: &[(u16, Notice)]| {
            let mut cost = 0;
            let fits = |(_, notice): &&(u16, Notice)| {
                let is_first = cost == 0;
                cost += notice.cost();
                is_first || cost <= limit
            };
            notices.iter().take_while(fits).count()
        };
        if count_fitting(&notices) == notices.len() {
            return self.post_one(client, notices);
        }
        let mut rest = notices.into_iter();
        while let count @ 1.. = count_fitting(rest.as_slice()) {
            self.post_one(client, rest.by_ref().take(count).collect());
        }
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
        let reading = self.scheduler.reading(locations.collect());
        let mail = recipient.address.prepare(notices, reading);
        let (until, address) = (recipient.held_until, recipient.address.clone());
        self.hold(until, barrier::HeldAnswer::NoticeBatch(address, mail));
    }

    fn start_jobs(&mut self, out: &mut impl FnMut(Effect)) {
        self.scheduler.reads(&mut self.engine).into_iter().map(Effect::Run).for_each(&mut *out);
        let frontier = self.commits.frontier();
        if !self.stopping {
            // A checkpoint or a trim must not rest on records that a crash could undo.
            let (next, last) = (self.commits.next(), self.commits.last_sealed());
            for job in self.scheduler.compaction(&mut self.engine, next, frontier.position) {
                self.commits.need(last);
                self.deferred.push_back((last, job));
            }
        }
        while let Some((_, job)) = self.deferred.pop_front_if(|(at, _)| *at < frontier.sequence) {
            out(Effect::Run(job));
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
