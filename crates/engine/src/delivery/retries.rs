//! Trying again the dead letters that their exchange could not take: a pass over a group's dead
//! letters, a pause, and another pass, for as long as any are left.
//!
//! While a full queue is being drained, short passes feed it from where it last took a message, so
//! the cost follows the messages that move and not those that wait.

use std::ops::Bound::{Excluded, Unbounded};
use std::sync::Arc;
use std::time::Duration;

use fanq_model::{GroupId, MessageId, QueueId, Side, Timestamp};
use foldhash::{HashMap, HashSet};

use super::dead_letters::{PendingDeadLetter, Slice};
use crate::engine::Engine;
use crate::record::Cause;
use crate::timers::Timer;

const PAUSE: Duration = Duration::from_secs(1);
/// Between short passes. It doubles after each that moves nothing, up to `PAUSE`.
const SHORT_PAUSE: Duration = Duration::from_millis(4);
/// After so many, a whole pass gives the earlier messages their turn.
const MAX_SHORT_PASSES: u32 = 1000;
/// How many messages a pass reads at first. Each further read is twice the size.
const FIRST_READ: usize = 16;
/// A long pass earns a long pause, so that passes take a small share of the cell's time.
const PAUSE_PER_MESSAGE: Duration = Duration::from_micros(50);
const PAUSE_PER_BYTE: Duration = Duration::from_nanos(20);

#[derive(Debug, Default)]
pub(crate) struct Retry {
    /// `None` while a pass is under way.
    due: Option<Timestamp>,
    pass: Pass,
    short: Option<ShortPasses>,
    /// The queues that have a copy while another is full. After a restart they may get a second.
    taken_by: HashMap<MessageId, Vec<QueueId>>,
}

#[derive(Debug, Default)]
struct Pass {
    /// The last message that it has looked at.
    after: MessageId,
    looked_at: usize,
    /// The pause that it has earned so far. `None` if nothing calls for another pass.
    pause: Option<Duration>,
    first_taken: Option<MessageId>,
    full: HashSet<QueueId>,
    /// It has met a full queue, and ends early.
    is_blocked: bool,
}

#[derive(Clone, Copy, Debug)]
struct ShortPasses {
    after: MessageId,
    pause: Duration,
    count: u32,
}

impl Retry {
    pub(super) fn has_found_full(&self, queue: QueueId) -> bool {
        self.pass.full.contains(&queue)
    }

    pub(super) fn note_full(&mut self, queues: Vec<QueueId>) {
        self.pass.full.extend(queues);
        self.pass.is_blocked |= self.short.is_some() || self.pass.first_taken.is_some();
    }

    /// Plans the next pass, and gives the pause before it.
    fn end_pass(&mut self) -> Option<Duration> {
        let Pass { first_taken, is_blocked, pause, .. } = self.pass;
        let (was_short, count) = (self.short.is_some(), self.short.map_or(0, |it| it.count + 1));
        let next = match first_taken {
            Some(id) => Some(ShortPasses { after: MessageId(id.0 - 1), pause: SHORT_PAUSE, count }),
            None => self.short.map(|short| ShortPasses { pause: 2 * short.pause, count, ..short }),
        };
        self.short = next.filter(|it| is_blocked && it.pause < PAUSE && count < MAX_SHORT_PASSES);
        let earned = pause.or(was_short.then_some(Duration::ZERO))?;
        Some(earned + self.short.map_or(if was_short { SHORT_PAUSE } else { PAUSE }, |it| it.pause))
    }

    pub(super) fn taken_by(&self, id: MessageId) -> &[QueueId] {
        self.taken_by.get(&id).map_or(&[], Vec::as_slice)
    }

    pub(super) fn note_taken(&mut self, id: MessageId, queues: &[QueueId]) {
        if !queues.is_empty() {
            self.taken_by.entry(id).or_default().extend(queues);
        }
    }
}

impl Engine {
    /// Makes sure that another pass over the group's dead letters will begin.
    pub(super) fn retry_later(&mut self, group: GroupId) -> &mut Retry {
        let due = self.now() + PAUSE;
        let retry = self.dead_letters.retries.entry(group).or_insert_with(|| {
            self.timers.insert((due, Timer::DeadLetters(group)));
            Retry { due: Some(due), ..Retry::default() }
        });
        retry.pass.pause.get_or_insert_default();
        retry
    }

    pub(super) fn note_progress(&mut self, group: GroupId, id: MessageId) {
        self.dead_letters
            .retries
            .entry(group)
            .and_modify(|it| _ = it.pass.first_taken.get_or_insert(id));
    }

    pub(crate) fn begin_retry(&mut self, group: GroupId) {
        let retry = self.dead_letters.retries.get_mut(&group).expect("a timer goes with its retry");
        let mut taken_by = std::mem::take(&mut retry.taken_by);
        taken_by.retain(|&id, _| match self.state.groups.get(group) {
            Some(found) => found.backlog(Side::Dead).members.contains(id),
            None => self.state.is_orphan(group, id),
        });
        let after = retry.short.map(|short| short.after).unwrap_or_default();
        *retry = Retry {
            due: None,
            pass: Pass { after, ..Pass::default() },
            short: retry.short,
            taken_by,
        };
        self.dead_letters.retrying.push_back(group);
    }

    /// Before the group is deleted, with its dead letters.
    pub(super) fn stop_retrying(&mut self, group: GroupId) {
        if let Some(Retry { due: Some(due), .. }) = self.dead_letters.retries.remove(&group) {
            self.timers.remove(&(due, Timer::DeadLetters(group)));
        }
        self.dead_letters.retrying.retain(|&other| other != group);
    }

    /// A pass ends in the first call that finds nothing more for it, when its outcomes are known.
    pub(super) fn fill_with_retries(&mut self, slice: &mut Slice) {
        for _ in 0..self.dead_letters.retrying.len() {
            if slice.is_full() {
                return;
            }
            let group = self.dead_letters.retrying.pop_front().expect("counted above");
            let mut retry = self.dead_letters.retries.remove(&group).expect("one that is listed");
            let pass = &mut retry.pass;
            let (mut goes_on, enough) = (false, FIRST_READ + 2 * pass.looked_at);
            while !pass.is_blocked
                && !(goes_on && (slice.is_full() || pass.looked_at >= enough))
                && let Some((condemned, is_free)) = self.next_to_retry(group, pass.after)
            {
                (pass.after, pass.looked_at) = (condemned.id, pass.looked_at + 1);
                let location = self.state.messages.held(condemned.id).stored.location;
                *pass.pause.get_or_insert_default() +=
                    PAUSE_PER_MESSAGE + PAUSE_PER_BYTE * location.len;
                if is_free && slice.has_room_for(location) {
                    slice.push(condemned, location);
                    goes_on = true;
                }
            }
            if goes_on {
                self.dead_letters.retrying.push_back(group);
            } else {
                let Some(pause) = retry.end_pass() else { continue };
                self.timers
                    .insert((*retry.due.insert(self.now() + pause), Timer::DeadLetters(group)));
            }
            self.dead_letters.retries.insert(group, retry);
        }
    }

    /// Also says whether nobody holds it. A message that could not be sent to a consumer is not the
    /// exchange's.
    fn next_to_retry(&self, group: GroupId, after: MessageId) -> Option<(PendingDeadLetter, bool)> {
        let (queue, id, death, is_free) = match self.state.groups.get(group) {
            Some(found) => {
                found.queue.settings.declaration.dead_letter_exchange.as_ref()?;
                let dead = found.backlog(Side::Dead);
                let ids = dead.members.iter_from(MessageId(after.0 + 1));
                let mut deaths = ids.filter_map(|id| Some((id, *dead.deaths.get(&id)?)));
                let (id, death) = deaths.find(|(_, death)| death.cause != Cause::Unreadable)?;
                (&found.queue, id, death, dead.is_ready(id))
            }
            None => {
                let orphans = self.state.orphans.get(&group)?;
                let (&id, &death) = orphans.deaths.range((Excluded(after), Unbounded)).next()?;
                (&orphans.queue, id, death, true)
            }
        };
        let (backlog, queue) = (group.side(Side::Dead), Arc::clone(queue));
        Some((PendingDeadLetter { backlog, id, death, queue, has_room: true }, is_free))
    }
}
