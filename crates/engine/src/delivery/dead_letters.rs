//! Where a message goes when it may not stay: to its queue's dead-letter exchange, to its group's
//! dead letters, or nowhere but a counter.
//!
//! The copy for an exchange needs the payload, which is read off the writer loop. Meanwhile the
//! message is held, also across a restart; then it leaves and its copy arrives in one batch. One
//! that must not be lost and cannot go yet waits among its group's dead letters, for `retries`.

use std::collections::VecDeque;
use std::sync::Arc;

use fanq_message::{Draft, Head, Payload};
use fanq_model::{BacklogId, GroupId, Location, MessageId, QueueId, QueueInfo, Side, Timestamp};
use foldhash::HashMap;

use super::retries::Retry;
use crate::backlog::Death;
use crate::engine::{Engine, SLICE};
use crate::id_set::IdSet;
use crate::record::{Cause, Fate, Record, Step};

const SLICE_BYTES: u64 = 1 << 20;
/// More than a death adds to a message's headers.
const DEATH_BYTES: u64 = 4096;

/// The work that dead-letter exchanges have ahead of them. A start rebuilds it from the state.
#[derive(Debug, Default)]
pub(crate) struct DeadLetters {
    /// In order of death.
    condemned: VecDeque<PendingDeadLetter>,
    pub(super) retries: HashMap<GroupId, Retry>,
    /// The groups whose retries are under way.
    pub(super) retrying: VecDeque<GroupId>,
}

/// A message on its way to a dead-letter exchange.
#[derive(Clone, Debug)]
pub struct PendingDeadLetter {
    /// The dead side for a retry. The group may have been deleted since.
    pub(super) backlog: BacklogId,
    pub(super) id: MessageId,
    pub(super) death: Death,
    pub(super) queue: Arc<QueueInfo>,
    /// For its copy, on the disk.
    pub(super) has_room: bool,
}

impl PendingDeadLetter {
    /// The copy to pass to `Engine::finish_dead_letter`.
    pub fn copy_of(&self, payload: &Payload) -> Draft {
        let declaration = &self.queue.settings.declaration;
        let death = fanq_message::Death {
            queue: &self.queue.name,
            reason: self.death.cause.name(),
            seconds_since_1970: self.death.at.0 / 1000,
            exchange: declaration.dead_letter_exchange.as_deref().unwrap_or_default(),
            routing_key: declaration.dead_letter_routing_key.as_deref(),
        };
        death.copy_of(payload)
    }
}

/// The messages that one errand copies.
pub(super) struct Slice {
    found: Vec<(PendingDeadLetter, Location)>,
    bytes: u64,
    room: u64,
}

impl Slice {
    pub(super) fn is_full(&self) -> bool {
        self.bytes >= SLICE_BYTES || self.found.len() >= SLICE
    }

    pub(super) fn has_room_for(&self, location: Location) -> bool {
        self.bytes + u64::from(location.len) + DEATH_BYTES <= self.room
    }

    pub(super) fn push(&mut self, condemned: PendingDeadLetter, location: Location) {
        self.bytes += u64::from(location.len);
        self.found.push((condemned, location));
    }
}

enum Outcome {
    Taken,
    /// The exchange leads to no queue that would take it.
    Unroutable,
    /// It may not be sent where the exchange leads.
    Forbidden,
    /// It cannot be read, or the disk or a queue is full.
    NotYet,
}

impl Engine {
    /// For a member of a live backlog, leased or not.
    pub(crate) fn evict(&mut self, backlog: BacklogId, id: MessageId, cause: Cause) {
        let group = self.group_of(backlog);
        if group.queue.settings.declaration.dead_letter_exchange.is_some() {
            let (queue, death) = (Arc::clone(&group.queue), Death { cause, at: self.now() });
            let condemned = PendingDeadLetter { backlog, id, death, queue, has_room: true };
            self.dead_letters.condemned.push_back(condemned);
            self.commit_step(backlog, id, Step::PendingDeadLetter(cause));
            return self.renew(backlog, id);
        }
        let fate = match cause {
            Cause::DeliveryLimit | Cause::Unreadable => return self.bury(backlog, id, cause),
            Cause::Rejected if group.has_own_maximum() => return self.bury(backlog, id, cause),
            Cause::Rejected => Fate::Rejected,
            Cause::MaxLength => Fate::Overflowed,
            Cause::Expired => Fate::Expired,
        };
        self.commit_step(backlog, id, Step::Removed(fate));
    }

    /// Moves a live message to its group's dead letters.
    pub(crate) fn bury(&mut self, backlog: BacklogId, id: MessageId, cause: Cause) {
        self.commit_step(backlog, id, Step::Buried(cause));
        self.renew(backlog.group.side(Side::Dead), id);
    }

    /// Gives a member a whole new retention, if its queue has one.
    pub(crate) fn renew(&mut self, backlog: BacklogId, id: MessageId) {
        if self.group_of(backlog).queue.settings.retention.is_some() {
            self.commit_step(backlog, id, Step::Renewed { from: self.now() });
        }
    }

    /// Whether the message is still under a lease without a deadline. A purge or its retention may
    /// have ended it, or its queue may have gone.
    #[inline]
    pub(crate) fn is_held(&self, backlog: BacklogId, id: MessageId) -> bool {
        self.state.groups.get(backlog.group).is_some_and(|group| {
            group.backlog(backlog.side).history(id).leased_until == Some(Timestamp::NEVER)
        })
    }

    /// At a start, takes up the dead letters that were on their way.
    pub(crate) fn resume_dead_letters(&mut self) {
        let mut all = Vec::new();
        for id in self.state.groups.ids() {
            let backlog = id.side(Side::Live);
            let group = self.group_of(backlog);
            all.extend(group.backlog(Side::Live).deaths.iter().map(|(&id, &death)| {
                PendingDeadLetter {
                    backlog,
                    id,
                    death,
                    queue: Arc::clone(&group.queue),
                    has_room: true,
                }
            }));
            self.retry_dead_letters_of(id);
        }
        for (group, orphans) in &self.state.orphans {
            let backlog = group.side(Side::Live);
            all.extend(orphans.deaths.iter().map(|(&id, &death)| PendingDeadLetter {
                backlog,
                id,
                death,
                queue: Arc::clone(&orphans.queue),
                has_room: true,
            }));
        }
        all.sort_unstable_by_key(|it| (it.death.at, it.id, it.backlog));
        self.dead_letters.condemned = all.into();
    }

    /// Whether the group holds dead letters that wait for its queue's exchange.
    pub(crate) fn has_dead_letters_to_send(&self, id: GroupId) -> bool {
        let group = self.group_of(id.side(Side::Dead));
        group.queue.settings.declaration.dead_letter_exchange.is_some()
            && !group.backlog(Side::Dead).members.is_empty()
    }

    pub(crate) fn retry_dead_letters_of(&mut self, id: GroupId) {
        if self.has_dead_letters_to_send(id) {
            self.retry_later(id);
        }
    }

    /// Before somebody deletes the group on a full disk, so that doing so does make room.
    pub(crate) fn give_up_dead_letters_if_full(&mut self, group: GroupId) {
        let backlog = group.side(Side::Live);
        if self.room == 0 {
            let deaths = &self.group_of(backlog).backlog(Side::Live).deaths;
            for id in deaths.keys().copied().collect::<IdSet>().iter() {
                self.commit_step(backlog, id, Step::Removed(Fate::Discarded));
            }
        }
    }

    /// Whether nothing else has become of the message since it was listed.
    fn is_pending(&self, &PendingDeadLetter { backlog, id, .. }: &PendingDeadLetter) -> bool {
        match self.state.groups.get(backlog.group).map(|group| group.backlog(backlog.side)) {
            Some(found) => {
                found.deaths.contains_key(&id) && (backlog.side == Side::Live || found.is_ready(id))
            }
            None => self.state.is_orphan(backlog.group, id),
        }
    }

    /// The next messages to copy for an exchange. They wait in order while the disk has no `room`
    /// for their copies, but a large one is put off, since it could hold the others up for good.
    pub fn next_dead_letters(&mut self, room: u64) -> Vec<(PendingDeadLetter, Location)> {
        let mut slice = Slice { found: Vec::new(), bytes: 0, room };
        while !slice.is_full()
            && let Some(condemned) = self.dead_letters.condemned.pop_front()
        {
            if !self.is_pending(&condemned) {
                continue;
            }
            let location = self.state.messages.held(condemned.id).stored.location;
            let has_room = slice.has_room_for(location);
            if !has_room && u64::from(location.len) <= SLICE_BYTES {
                self.dead_letters.condemned.push_front(condemned);
                break;
            }
            slice.push(PendingDeadLetter { has_room, ..condemned }, location);
        }
        self.fill_with_retries(&mut slice);
        slice.found
    }

    /// `copy` is `None` if the payload could not be read.
    pub fn finish_dead_letter(&mut self, condemned: &PendingDeadLetter, copy: Option<&Draft>) {
        if !self.is_pending(condemned) {
            return;
        }
        let PendingDeadLetter { backlog, id, death, .. } = *condemned;
        let copy = copy.filter(|_| condemned.has_room).map(|copy| (copy, copy.payload.head()));
        // What is among the dead letters is in plain sight, and is never discarded from there.
        let must_arrive =
            condemned.queue.settings.declaration.at_least_once || backlog.side == Side::Dead;
        let (queues, outcome) = match &copy {
            Some((copy, head)) => self.destinations(condemned, (copy, head), must_arrive),
            None => (Vec::new(), Outcome::NotYet),
        };
        let is_orphan = self.state.groups.get(backlog.group).is_none();
        match (outcome, backlog.side) {
            (Outcome::Taken | Outcome::Unroutable | Outcome::Forbidden, _) if is_orphan => {
                self.commit(&Record::OrphanSettled { group: backlog.group, id });
                self.note_progress(backlog.group, id);
            }
            (Outcome::Taken, Side::Live) => {
                self.commit_step(backlog, id, Step::Removed(Fate::DeadLettered))
            }
            (Outcome::Taken, _) => {
                self.commit_step(backlog, id, Step::Removed(Fate::Rescued));
                self.note_progress(backlog.group, id);
            }
            (Outcome::Unroutable, _) if !must_arrive => {
                self.commit_step(backlog, id, Step::Removed(Fate::Discarded))
            }
            (_, side) => {
                if side == Side::Live && !is_orphan {
                    self.bury(backlog, id, death.cause);
                }
                self.retry_later(backlog.group).note_taken(id, &queues);
            }
        }
        if let Some((copy, head)) = &copy {
            self.store(&queues, copy, head);
        }
    }

    /// The queues that get the copy now, and what that leaves to be done.
    fn destinations(
        &mut self,
        condemned: &PendingDeadLetter,
        (copy, head): (&Draft, &Head<'_>),
        must_arrive: bool,
    ) -> (Vec<QueueId>, Outcome) {
        // Its exchange was taken away while it was on its way, and a restart has come between.
        if condemned.queue.settings.declaration.dead_letter_exchange.is_none() {
            return (Vec::new(), Outcome::Forbidden);
        }
        let mut queues = Vec::new();
        self.state.route(head, &mut queues);
        queues.retain(|queue| !head.would_circle(&self.state.queues[queue].info.name));
        if !queues.iter().all(|&queue| self.may_dead_letter(&condemned.queue, queue)) {
            return (Vec::new(), Outcome::Forbidden);
        }
        if !must_arrive {
            let outcome = if queues.is_empty() { Outcome::Unroutable } else { Outcome::Taken };
            return (queues, outcome);
        }
        let retry = self.dead_letters.retries.get(&condemned.backlog.group);
        let earlier = retry.map_or(&[][..], |retry| retry.taken_by(condemned.id));
        queues.retain(|&queue| !earlier.contains(&queue) && self.would_store(queue, head));
        let (willing, is_first_copy) = (queues.len(), earlier.is_empty());
        // One that was full stays so for the rest of a pass, or later messages would overtake.
        let in_pass = retry.filter(|_| condemned.backlog.side == Side::Dead);
        let is_full = |queue: &mut QueueId| {
            in_pass.is_some_and(|retry| retry.has_found_full(*queue))
                || self.check_length(*queue, std::slice::from_ref(copy)).is_err()
        };
        let full: Vec<_> = queues.extract_if(.., is_full).collect();
        if in_pass.is_some() && !full.is_empty() {
            self.retry_later(condemned.backlog.group).note_full(full);
        }
        let outcome = match willing {
            0 if is_first_copy => Outcome::Unroutable,
            _ if queues.len() < willing => Outcome::NotYet,
            _ => Outcome::Taken,
        };
        (queues, outcome)
    }
}
