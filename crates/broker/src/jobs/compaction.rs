//! Decides when to checkpoint, which segments to trim or copy forward, and how much may still be
//! published. It does none of it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fanq_engine::Engine;
use fanq_journal::{SegmentId, Usage};
use fanq_model::{MessageId, Timestamp};

use crate::Obstacle;
use crate::config::{Config, MIB};
use crate::jobs::scrub::Doomed;
use crate::reading::pins::Pins;

const SURVEY_EVERY: Duration = Duration::from_secs(1);
/// Replaying this much tail takes about as long as loading a byte of checkpoint, several times.
const TAIL_PER_CHECKPOINT_BYTE: u64 = 4;
/// Histories leave this much room for publishing, so that what they give up is free in time.
const MAX_HEADROOM: u64 = 512 * MIB;
/// A history makes every checkpoint large, under all traffic and not only while a backlog lasts. So
/// there a restart is allowed to take longer, and the checkpoints to cost less.
const WITH_A_HISTORY: u64 = 4;
const AFTER_A_FAILURE: Duration = Duration::from_secs(5);

/// Its counts of syncs, checkpoints and copied bytes start with the process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StorageReport {
    pub stored_bytes: u64,
    /// The payloads that are still needed.
    pub live_bytes: u64,
    pub free_bytes: u64,
    pub capacity_bytes: u64,
    pub syncs: u64,
    pub synced_bytes: u64,
    pub checkpoints: u64,
    pub copied_bytes: u64,
    /// Whether publishing has stopped for lack of space.
    pub full: bool,
}

pub(crate) struct CompactionPolicy {
    min_free_bytes: u64,
    least_tail_bytes: u64,
    usage: Usage,
    /// The live bytes of each segment at the last survey.
    live: BTreeMap<u32, u64>,
    /// Appended since the file system was last asked, and how much of that it had seen by then.
    unsurveyed_bytes: u64,
    surveying_bytes: Option<u64>,
    survey_due: Timestamp,
    survey_failed: bool,
    tail_bytes: u64,
    checkpoint_bytes: u64,
    checkpointing: bool,
    checkpoint_not_before: Timestamp,
    /// Two checkpoints in a row free all that checkpoints can free.
    spare_checkpoints: u8,
    wants_checkpoint: bool,
    /// The segment being emptied, and the message to go on from.
    copying: Option<(u32, Option<MessageId>)>,
    /// Segments with a survivor that cannot be read, which stay as they are.
    unreadable: BTreeSet<u32>,
}

impl CompactionPolicy {
    pub(crate) fn new(
        config: &Config,
        usage: Usage,
        checkpoint_bytes: u64,
        tail_bytes: u64,
    ) -> Self {
        Self {
            min_free_bytes: config.min_free_bytes,
            least_tail_bytes: config.checkpoint_after_bytes,
            usage,
            live: BTreeMap::new(),
            unsurveyed_bytes: 0,
            surveying_bytes: None,
            survey_due: Timestamp::default(),
            survey_failed: false,
            tail_bytes,
            checkpoint_bytes,
            checkpointing: false,
            checkpoint_not_before: Timestamp::default(),
            spare_checkpoints: 2,
            wants_checkpoint: false,
            copying: None,
            unreadable: BTreeSet::new(),
        }
    }

    pub(crate) fn appended(&mut self, bytes: u64) {
        self.unsurveyed_bytes += bytes;
        self.tail_bytes += bytes;
        self.spare_checkpoints = 2;
    }

    /// What stays free so that a full disk can still take deletes, a checkpoint and a copy.
    fn reserve(&self) -> u64 {
        self.min_free_bytes.min(self.usage.capacity_bytes / 4) + 2 * self.checkpoint_bytes
    }

    fn free_bytes(&self) -> u64 {
        self.usage.free_bytes.saturating_sub(self.unsurveyed_bytes)
    }

    /// How many bytes may still be published.
    pub(crate) fn room(&self) -> u64 {
        self.free_bytes().saturating_sub(self.reserve())
    }

    /// A copy for a dead-letter exchange may take half the reserve, since it lets its original go.
    pub(crate) fn room_for_dead_letters(&self) -> u64 {
        self.free_bytes().saturating_sub(self.reserve() / 2 + self.checkpoint_bytes)
    }

    pub(crate) fn is_full(&self) -> bool {
        self.room() < MIB.min(self.reserve() / 16)
    }

    fn is_tight(&self) -> bool {
        self.room() < self.reserve() / 4
    }

    fn headroom(&self) -> u64 {
        MAX_HEADROOM.min(self.usage.capacity_bytes / 4)
    }

    /// Each closed segment that is worth emptying, with the bytes that this would free.
    fn sparse_segments(&self) -> impl Iterator<Item = (u32, u64)> {
        self.usage.segments.iter().rev().skip(1).filter_map(|&(SegmentId(id), bytes)| {
            let live = self.live.get(&id).copied().unwrap_or_default();
            (live < bytes * 2 / 3).then_some((id, bytes - live))
        })
    }

    /// How many bytes of history must go for publishing to keep its headroom.
    pub(crate) fn shortfall(&self) -> u64 {
        let freeable: u64 = self.sparse_segments().map(|(_, bytes)| bytes).sum();
        self.headroom().saturating_sub(self.room() + self.usage.spare_bytes + freeable)
    }

    pub(crate) fn survey_by(&mut self, due: Timestamp) {
        self.survey_due = self.survey_due.min(due);
    }

    /// `None` once a scrub has emptied and removed these segments, and both checkpoints are later.
    /// Until then their size, and why nothing is being done about them, if nothing is.
    pub(crate) fn left_of(
        &self,
        doomed: &Doomed,
        now: Timestamp,
    ) -> Option<(u64, Option<Obstacle>)> {
        let left = || self.usage.segments.iter().filter(|(id, _)| doomed.includes(id.0));
        let needs_checkpoint = self.usage.replay_from < doomed.below;
        let obstacle = match left().find(|(id, _)| self.live.contains_key(&id.0)) {
            _ if needs_checkpoint => (now < self.checkpoint_not_before).then_some(Obstacle::Failed),
            Some(_) if self.copying.is_some() => None,
            Some((id, _)) if self.unreadable.contains(&id.0) => Some(Obstacle::Unreadable),
            Some(_) => Some(Obstacle::NoRoom),
            None => left().next().map(|_| Some(Obstacle::InUse))?,
        };
        Some((left().map(|(_, bytes)| bytes).sum(), obstacle))
    }

    pub(crate) fn next_survey(&self) -> Option<Timestamp> {
        self.surveying_bytes.is_none().then_some(self.survey_due)
    }

    /// If a survey is due: the segments to trim first, and whether to give the spares back.
    pub(crate) fn start_survey(
        &mut self,
        engine: &Engine,
        pins: &mut Pins,
    ) -> Option<(Vec<SegmentId>, bool)> {
        // A failed survey leaves the growth uncounted, which would start the next one at once.
        let stride = if engine.keeps_history() { self.headroom() / 8 } else { u64::MAX };
        let grown =
            !self.survey_failed && self.unsurveyed_bytes >= stride.min(self.least_tail_bytes / 4);
        if self.surveying_bytes.is_some() || !(grown || self.survey_due <= engine.now()) {
            return None;
        }
        self.surveying_bytes = Some(self.unsurveyed_bytes);
        self.survey_due = engine.now() + SURVEY_EVERY;
        pins.forget_unused();
        let live: BTreeSet<u32> = engine.live_bytes().map(|(segment, _)| segment).collect();
        let dead = self.old_segments().map(|(id, _)| id);
        let dead = dead.filter(|id| !live.contains(id) && !pins.holds(*id)).map(SegmentId);
        let spare_bytes = self.usage.spare_bytes;
        let drop_spares = spare_bytes > self.room() || (spare_bytes > 0 && self.is_tight());
        Some((dead.collect(), drop_spares))
    }

    /// The segments that no retained checkpoint replays, with their sizes.
    fn old_segments(&self) -> impl Iterator<Item = (u32, u64)> {
        let all = self.usage.segments.iter().map(|&(id, bytes)| (id.0, bytes));
        all.take_while(|&(id, _)| id < self.usage.replay_from)
    }

    pub(crate) fn surveyed(
        &mut self,
        engine: &Engine,
        usage: Option<Usage>,
        doomed: Option<&Doomed>,
    ) {
        let seen = self.surveying_bytes.take().unwrap_or_default();
        self.survey_failed = usage.is_none();
        let Some(usage) = usage else { return };
        self.unsurveyed_bytes -= seen;
        let freed_more = usage.replay_from != self.usage.replay_from;
        self.usage = usage;
        if freed_more {
            self.survey_due = engine.now();
        }
        let earlier = std::mem::replace(&mut self.live, engine.live_bytes().collect());
        let wasteful = self.is_wasteful();
        // What a history has given up is not left to become waste first.
        let is_pressed =
            engine.keeps_history() && self.room() + self.usage.spare_bytes < self.headroom();
        if self.copying.is_none() {
            let segment = doomed.and_then(|it| self.segment_to_scrub(it));
            let segment = segment.or_else(|| self.segment_to_empty(&earlier, wasteful, is_pressed));
            self.copying = segment.map(|segment| (segment, Some(MessageId(0))));
        }
        let tail_is_long = self.usage.segments.last().is_some_and(|(last, _)| {
            last.0 > self.usage.replay_from || self.checkpoint_bytes > self.least_tail_bytes / 4
        });
        self.wants_checkpoint = wasteful && tail_is_long && self.copying.is_none();
        let is_replayed = |segment| segment >= self.usage.replay_from;
        let is_held_up = doomed.is_some_and(|it| is_replayed(it.below - 1))
            || (is_pressed && self.sparse_segments().any(|(id, _)| is_replayed(id)));
        if is_held_up && !self.checkpointing {
            self.wants_checkpoint = true;
            self.spare_checkpoints = self.spare_checkpoints.max(doomed.is_some().into());
        }
    }

    /// In order, so that the messages stay in the order in which they are read.
    fn segment_to_scrub(&self, doomed: &Doomed) -> Option<u32> {
        let is_next = |id: &u32| {
            doomed.includes(*id) && self.live.get(id).is_some_and(|&it| self.can_copy(*id, it))
        };
        self.old_segments().map(|(id, _)| id).find(is_next)
    }

    fn can_copy(&self, segment: u32, live: u64) -> bool {
        live < self.free_bytes() / 2 && !self.unreadable.contains(&segment)
    }

    /// Whether the journal is much larger than what it holds, after the dead segments have gone.
    fn is_wasteful(&self) -> bool {
        let live: u64 = self.live.values().sum();
        let dead = self.old_segments().filter(|(id, _)| !self.live.contains_key(id));
        let going = dead.map(|(_, bytes)| bytes).sum::<u64>() + self.usage.spare_bytes;
        let waste = self.usage.stored_bytes.saturating_sub(going + live);
        // Otherwise an empty small disk could keep too little room for one large message.
        let slack = (self.least_tail_bytes * 7 / 2).min(self.room());
        let allowed = if self.is_tight() { 0 } else { live / 2 + slack };
        waste > allowed
    }

    fn segment_to_empty(
        &self,
        earlier: &BTreeMap<u32, u64>,
        wasteful: bool,
        is_pressed: bool,
    ) -> Option<u32> {
        let candidates = self.old_segments().filter_map(|(id, bytes)| {
            let live = *self.live.get(&id)?;
            // A segment that is being drained will soon be dead without any copying.
            let is_steady = earlier.get(&id) == Some(&live);
            let worth_it = (is_steady && live < bytes / 16)
                || ((wasteful || (is_steady && is_pressed)) && live < bytes * 2 / 3);
            (worth_it && self.can_copy(id, live)).then_some((live, id))
        });
        candidates.min().map(|(_, id)| id)
    }

    /// The segment to copy a slice from now, the message to start at, and the slice's size.
    pub(crate) fn start_copy(&mut self) -> Option<(u32, MessageId, u64)> {
        let (segment, from) = self.copying.as_mut()?;
        Some((*segment, from.take()?, MIB))
    }

    pub(crate) fn copied(&mut self, now: Timestamp, resume: Option<MessageId>, readable: bool) {
        let Some((segment, _)) = self.copying.take() else { return };
        if !readable {
            self.unreadable.insert(segment);
        }
        match resume {
            Some(from) => self.copying = Some((segment, Some(from))),
            None => self.survey_due = now,
        }
    }

    pub(crate) fn start_checkpoint(&mut self, engine: &Engine) -> bool {
        let (now, spacing) =
            (engine.now(), if engine.keeps_history() { WITH_A_HISTORY } else { 1 });
        let needed = spacing * TAIL_PER_CHECKPOINT_BYTE * self.checkpoint_bytes;
        // While a tail is short enough to replay at once, it is cheaper to let it grow further.
        let enough =
            needed.max((4 * needed).clamp(self.least_tail_bytes, 3 * self.least_tail_bytes));
        let due =
            self.tail_bytes >= enough || (self.wants_checkpoint && self.spare_checkpoints > 0);
        if !due || self.checkpointing || now < self.checkpoint_not_before {
            return false;
        }
        (self.checkpointing, self.wants_checkpoint) = (true, false);
        self.spare_checkpoints = self.spare_checkpoints.saturating_sub(1);
        self.tail_bytes = 0;
        true
    }

    /// `bytes` is `None` if it failed.
    pub(crate) fn checkpointed(&mut self, now: Timestamp, bytes: Option<u64>) {
        self.checkpointing = false;
        self.survey_due = now;
        match bytes {
            Some(bytes) => self.checkpoint_bytes = bytes,
            None => {
                self.checkpoint_not_before = now + AFTER_A_FAILURE;
                self.tail_bytes = u64::MAX / 2;
                // It freed nothing, and a full disk takes no append that would earn another.
                self.spare_checkpoints = 2;
            }
        }
    }

    pub(crate) fn fill_in(&self, report: &mut StorageReport) {
        report.stored_bytes = self.usage.stored_bytes;
        report.live_bytes = self.live.values().sum();
        report.free_bytes = self.usage.free_bytes;
        report.capacity_bytes = self.usage.capacity_bytes;
        report.full = self.is_full();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use fanq_engine::{Recovery, Start};
    use fanq_model::{CellId, Identity};

    /// An empty cell whose disk is full of segments that only checkpoints can free.
    fn full_of_waste() -> (Engine, CompactionPolicy, Usage) {
        let config = Config::default();
        let engine = Recovery::default().finish(Start {
            identity: Identity { id: CellId(1), secret: [0; 16], name: "/".into() },
            limits: config.limits.clone(),
            defaults: config.defaults.clone(),
            now: Timestamp(1),
            stopped_cleanly: true,
            position: 0,
        });
        let usage = Usage {
            segments: (1..=3).map(|id| (SegmentId(id), 32 * MIB)).collect(),
            replay_from: 1,
            stored_bytes: 96 * MIB,
            capacity_bytes: 96 * MIB,
            ..Usage::default()
        };
        (engine, CompactionPolicy::new(&config, usage.clone(), 0, 0), usage)
    }

    #[test]
    fn a_failed_survey_is_not_repeated_before_its_time() {
        let (mut engine, mut compaction, _) = full_of_waste();
        compaction.appended(32 * MIB);
        assert!(compaction.start_survey(&engine, &mut Pins::default()).is_some());
        compaction.surveyed(&engine, None, None);
        assert!(compaction.start_survey(&engine, &mut Pins::default()).is_none());
        engine.advance(engine.now() + SURVEY_EVERY);
        assert!(compaction.start_survey(&engine, &mut Pins::default()).is_some());
    }

    #[test]
    fn a_full_disk_gets_its_two_checkpoints_however_many_fail_first() {
        for failures in 0..4 {
            let (mut engine, mut compaction, usage) = full_of_waste();
            let mut attempts = 0;
            for _ in 0..10 {
                engine.advance(engine.now() + AFTER_A_FAILURE);
                compaction.surveyed(&engine, Some(usage.clone()), None);
                if compaction.start_checkpoint(&engine) {
                    attempts += 1;
                    compaction.checkpointed(engine.now(), (attempts > failures).then_some(100));
                }
            }
            assert_eq!(attempts, failures + 2);
        }
    }
}
