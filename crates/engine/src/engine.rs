//! The engine itself: how it is driven, and how its decisions become records.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use fanq_model::{
    BacklogId, Defaults, GroupId, Identity, Limits, MessageId, PollId, QueueId, Source, Timestamp,
};
use foldhash::{HashMap, HashSet};

use crate::authority::Authority;
use crate::backlog::selector::SelectorId;
use crate::delivery::dead_letters::DeadLetters;
use crate::delivery::polls::{PollOutcome, WaitingPoll};
use crate::delivery::stalls::Stall;
use crate::format::log::Log;
use crate::insight::activity::Changes;
use crate::insight::status::Intake;
use crate::rate::Rate;
use crate::record::{Record, Step, Steps};
use crate::refusal::Refusal;
use crate::scan::Pass;
use crate::sessions::{Delivered, Sessions};
use crate::state::State;
use crate::state::group::Group;
use crate::timers::Timer;

/// How many messages one piece of background work touches before commands get their turn.
pub(crate) const SLICE: usize = 4096;

/// One cell's queues. A turn is `advance`, any commands, then `settle`; after it the caller takes
/// the records, and lets an answer out only once those before it are durable.
#[derive(Debug)]
pub struct Engine {
    pub(crate) state: State,
    pub(crate) limits: Limits,
    pub(crate) defaults: Defaults,
    pub(crate) authority: Option<Arc<dyn Authority>>,
    /// How many bytes of records the disk can spare, those not yet taken included.
    pub(crate) room: u64,
    pub(crate) log: Log,
    pub(crate) timers: BTreeSet<(Timestamp, Timer)>,
    pub(crate) polls: HashMap<PollId, WaitingPoll>,
    pub(crate) is_stopping: bool,
    pub(crate) answers: Vec<PollOutcome>,
    pub(crate) sessions: Sessions,
    /// Those with more to read.
    pub(crate) scans: VecDeque<Pass>,
    pub(crate) stalls: HashMap<BacklogId, Stall>,
    pub(crate) dead_letters: DeadLetters,
    /// Pairs of queues of which the first is known to be allowed to dead-letter to the second.
    pub(crate) may_dead_letter: HashSet<(QueueId, QueueId)>,
    /// Messages below this one are from before the last restart.
    pub(crate) first_since_start: MessageId,
    pub(crate) unroutable: u64,
    pub(crate) intake: Intake<Rate>,
    pub(crate) over_quota: u64,
    /// Rises whenever no group of a queue takes a message.
    pub(crate) unmatched_publishes: u64,
    pub(crate) changes: Changes,
    /// How much of the histories is yet to go, since the disk is short.
    pub(crate) history_to_shed: u64,
    /// Rises whenever messages are erased.
    pub(crate) erasures: u64,
    awaited_from: Option<MessageId>,
    pub(crate) scratch: Scratch,
}

/// Buffers that each publish and delivery reuses.
#[derive(Debug, Default)]
pub(crate) struct Scratch {
    pub(crate) queues: Vec<QueueId>,
    pub(crate) leased: Vec<Delivered>,
    pub(crate) groups: Vec<GroupId>,
    pub(crate) selectors: Vec<SelectorId>,
    pub(crate) class: Vec<u8>,
}

impl Engine {
    pub(crate) fn new(state: State, limits: Limits, defaults: Defaults) -> Self {
        Self {
            state,
            limits,
            defaults,
            authority: None,
            room: u64::MAX,
            log: Log::default(),
            timers: BTreeSet::new(),
            polls: HashMap::default(),
            is_stopping: false,
            answers: Vec::new(),
            sessions: Sessions::default(),
            scans: VecDeque::new(),
            stalls: HashMap::default(),
            dead_letters: DeadLetters::default(),
            may_dead_letter: HashSet::default(),
            first_since_start: MessageId::default(),
            unroutable: 0,
            intake: Intake::default(),
            over_quota: 0,
            unmatched_publishes: 0,
            changes: Changes::default(),
            history_to_shed: 0,
            erasures: 0,
            awaited_from: None,
            scratch: Scratch::default(),
        }
    }

    pub fn identity(&self) -> &Identity {
        self.state.identity.as_ref().expect("a cell is founded before it serves")
    }

    pub fn now(&self) -> Timestamp {
        self.state.now
    }

    /// Publishes that would make the next batch larger than this are refused. All else goes on.
    pub fn set_room(&mut self, bytes: u64) {
        self.room = bytes;
    }

    /// Starts a turn. A time before the cell's own is ignored.
    pub fn advance(&mut self, now: Timestamp) {
        self.state.now = self.state.now.max(now);
        self.state.work.forget_old(self.state.now);
        self.fire_timers();
    }

    /// Ends a turn: hands out what can be handed out, and does a slice of deferred work.
    pub fn settle(&mut self) {
        self.continue_returns();
        self.resume_calls();
        self.dispatch();
        self.trim_histories();
        self.state.messages.run_due_jobs(SLICE);
    }

    /// When the next turn is due if no command comes.
    pub fn next_turn(&self) -> Option<Timestamp> {
        if self.state.messages.has_jobs()
            || self.sessions.has_deferred_work()
            || !self.state.groups.touched.is_empty()
            || !self.state.histories.touched.is_empty()
            || self.history_to_shed > 0
        {
            return Some(self.now());
        }
        self.timers.first().map(|&(due, _)| due)
    }

    /// The size of the records not yet taken. 0 means that there are none.
    pub fn records_len(&self) -> usize {
        self.log.len()
    }

    /// Takes the records, which must be stored whole or not at all. Call `place_records` before
    /// the next command.
    pub fn take_records(&mut self) -> Vec<u8> {
        self.log.take()
    }

    /// Says where the journal will put the next records.
    pub fn place_records(&mut self, position: u64) {
        self.log.begin(position);
    }

    /// Whether clients' notices must wait for the records so far to be durable, and if so the first
    /// message that may not be delivered before then. Other records, such as those of deliveries,
    /// acknowledgements and transient messages, are only written.
    pub fn take_awaited(&mut self) -> Option<MessageId> {
        self.awaited_from.take()
    }

    /// Whether `take_awaited` would give a message.
    pub fn is_awaiting(&self) -> bool {
        self.awaited_from.is_some()
    }

    #[inline]
    pub(crate) fn await_records(&mut self) {
        self.awaited_from.get_or_insert(self.next_message());
    }

    /// The id that the next message will get.
    #[inline]
    pub fn next_message(&self) -> MessageId {
        MessageId(self.state.last.message.0 + 1)
    }

    #[inline]
    pub(crate) fn commit(&mut self, record: &Record<'_>) {
        let is_traffic = matches!(
            record,
            Record::Published(_)
                | Record::Dropped { .. }
                | Record::Kept { .. }
                | Record::Sighted(..)
                | Record::Repeated(_)
                | Record::CopiedForward { .. }
                | Record::HistoryTrimmed { .. }
        );
        if !is_traffic {
            self.await_records();
        }
        let end = self.log.push(self.state.now, record);
        self.state.apply(record, end).expect("the engine decides only what it can apply");
    }

    #[inline]
    pub(crate) fn commit_step(&mut self, backlog: BacklogId, id: MessageId, step: Step) {
        self.log.push_steps(self.state.now, Steps { backlog, step, first: id, count: 1 });
        self.state.step(backlog, id, step).expect("the engine decides only what it can apply");
    }

    pub(crate) fn next_object(&self) -> u64 {
        self.state.last.object + 1
    }

    /// For a backlog that is known to exist.
    #[inline]
    pub(crate) fn group_of(&self, backlog: BacklogId) -> &Group {
        self.state.groups.get(backlog.group).expect("a backlog that was just looked up")
    }

    /// Refuses what a poll of `source` would.
    pub fn check_source(&self, source: Source) -> Result<(), Refusal> {
        self.resolve_shared(source).map(drop)
    }

    /// For a caller without a session that wants the backlog's messages.
    pub(crate) fn resolve_shared(&self, source: Source) -> Result<BacklogId, Refusal> {
        self.shared_queue(source.queue)?;
        self.resolve(source)
    }

    pub(crate) fn resolve(&self, source: Source) -> Result<BacklogId, Refusal> {
        let queue = self.queue(source.queue)?;
        if source.group != source.queue.primary() && queue.settings.primary_options().is_none() {
            return Err(Refusal::GroupsOff);
        }
        let belongs = self.group(source.group)?.queue == source.queue;
        if belongs { Ok(source.group.side(source.side)) } else { Err(Refusal::NoGroup) }
    }
}
