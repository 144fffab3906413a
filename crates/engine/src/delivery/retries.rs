//! Trying again the dead letters that their exchange could not take: a pass over a group's dead
//! letters, a pause, and another pass, for as long as any are left.

use std::ops::Bound::{Excluded, Unbounded};
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;

use super::dead_letters::{Condemned, Slice};
use crate::engine::Engine;
use crate::ids::{GroupId, MessageId, QueueId, Side, Timestamp};
use crate::record::Cause;
use crate::timers::Timer;

const PAUSE: Duration = Duration::from_secs(1);
/// A full queue that is being drained takes a few more each time.
const PAUSE_AFTER_PROGRESS: Duration = Duration::from_millis(50);
/// A long pass earns a long pause, so that passes take a small share of the cell's time.
const PAUSE_PER_MESSAGE: Duration = Duration::from_micros(50);
const PAUSE_PER_BYTE: Duration = Duration::from_nanos(20);

#[derive(Debug, Default)]
pub(crate) struct Retry {
    /// `None` while a pass is under way.
    due: Option<Timestamp>,
    /// The last message that the pass has looked at.
    after: MessageId,
    /// What the pass has earned so far. `None` if nothing calls for another pass.
    pause: Option<Duration>,
    made_progress: bool,
    /// The queues that have a copy while another is full. After a restart they may get a second.
    taken_by: HashMap<MessageId, Vec<QueueId>>,
}

impl Retry {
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
        retry.pause.get_or_insert_default();
        retry
    }

    pub(super) fn note_progress(&mut self, group: GroupId) {
        self.dead_letters.retries.entry(group).and_modify(|retry| retry.made_progress = true);
    }

    pub(crate) fn begin_retry(&mut self, group: GroupId) {
        let retry = self.dead_letters.retries.get_mut(&group).expect("a timer goes with its retry");
        let mut taken_by = std::mem::take(&mut retry.taken_by);
        taken_by.retain(|&id, _| match self.state.groups.get(group) {
            Some(found) => found.backlog(Side::Dead).members.contains(id),
            None => self.state.is_orphan(group, id),
        });
        *retry = Retry { taken_by, ..Retry::default() };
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
            let mut goes_on = false;
            while !slice.is_full()
                && let Some((condemned, is_free)) = self.next_to_retry(group, retry.after)
            {
                retry.after = condemned.id;
                let location = self.state.messages.held(condemned.id).stored.location;
                *retry.pause.get_or_insert_default() +=
                    PAUSE_PER_MESSAGE + PAUSE_PER_BYTE * location.len;
                if is_free && slice.has_room_for(location) {
                    slice.push(condemned, location);
                    goes_on = true;
                }
            }
            match retry.pause {
                _ if goes_on => self.dead_letters.retrying.push_back(group),
                Some(earned) => {
                    let least = if retry.made_progress { PAUSE_AFTER_PROGRESS } else { PAUSE };
                    let due = *retry.due.insert(self.now() + least + earned);
                    self.timers.insert((due, Timer::DeadLetters(group)));
                }
                None => continue,
            }
            self.dead_letters.retries.insert(group, retry);
        }
    }

    /// Also says whether nobody holds it. A message that could not be sent to a consumer is not the
    /// exchange's.
    fn next_to_retry(&self, group: GroupId, after: MessageId) -> Option<(Condemned, bool)> {
        let (queue, id, death, is_free) = match self.state.groups.get(group) {
            Some(found) => {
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
        Some((Condemned { backlog, id, death, queue, has_room: true }, is_free))
    }
}
