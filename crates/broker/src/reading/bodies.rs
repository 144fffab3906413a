//! Finds payloads: in the batches just written, among what was read ahead, or in the journal.
//!
//! Invariants: a batch stays cached until it is synced, since the journal may not have it before.
//! Whoever waits for the journal holds its own bytes, and not the blocks around them.

use std::ops::{Deref, Range};
use std::sync::Arc;

use bytes::Bytes;
use fanq_engine::Unreadable;
use fanq_journal::{JournalReader, Position};
use fanq_message::{Corrupt, Payload};
use fanq_model::Location;
use parking_lot::Mutex;

use super::ahead::ReadAhead;
use super::blocks::{Block, Run, Written};
use super::pins::Reading;
use super::plan;
use super::queue::{Ahead, ReadQueue};
use crate::memory::Memory;

pub(crate) struct Bodies {
    archive: Arc<dyn JournalReader>,
    written: Mutex<Written>,
    /// For `written`.
    budget: usize,
    pub(super) ahead: Mutex<ReadAhead>,
    pub(super) queue: ReadQueue,
    pub(crate) memory: Memory,
}

/// Tells which messages a consumer will want after those that it is waiting for.
pub(crate) trait Foresight {
    /// Stays the same from one of a consumer's reads to the next.
    fn consumer(&self) -> Option<u64>;

    /// About `count` locations, and what keeps them readable if the consumer does not.
    async fn upcoming(&mut self, count: usize) -> (Vec<Location>, Option<Reading>);
}

/// For a read that no other is likely to follow.
impl Foresight for () {
    fn consumer(&self) -> Option<u64> {
        None
    }

    async fn upcoming(&mut self, _: usize) -> (Vec<Location>, Option<Reading>) {
        Default::default()
    }
}

/// What memory has of some locations.
#[derive(Default)]
struct Found {
    runs: Vec<Run>,
    /// Those that it lacks, each with the number of runs that come before it.
    missing: Vec<(usize, Location)>,
    /// Where each run that was read ahead starts, and how many of the locations it has.
    claims: Vec<(u64, usize)>,
    is_being_read_ahead: bool,
}

impl Bodies {
    pub(crate) fn new(archive: Arc<dyn JournalReader>, budget: usize, memory: Memory) -> Self {
        let written = Written::new(memory.cached.charge()).into();
        Self {
            archive,
            written,
            budget,
            ahead: Mutex::default(),
            queue: ReadQueue::default(),
            memory,
        }
    }

    pub(crate) fn archive(&self) -> &dyn JournalReader {
        self.archive.as_ref()
    }

    pub(crate) fn keep_written(&self, start: Position, bytes: Bytes) {
        self.written.lock().push(Block { start: start.0, bytes, was_read: false });
    }

    /// An idle cell gives all its cache back, as does any while the process is short of memory.
    pub(crate) fn evict(&self, synced_to: Position, idle: bool) {
        let budget = if idle || self.memory.cached.is_short() { 0 } else { self.budget };
        self.written.lock().evict(budget, synced_to.0);
    }

    pub(crate) fn forget_wrong_guesses(&self) {
        self.ahead.lock().forget_stale();
    }

    fn look_up(&self, mut rest: &[Location]) -> Found {
        let (written, mut ahead, mut found) = (self.written.lock(), None, Found::default());
        while !rest.is_empty() {
            let known = match written.find(rest) {
                Some((block, count)) => Some((Some(block.clone()), count)),
                None => {
                    let known = ahead.get_or_insert_with(|| self.ahead.lock()).find(rest);
                    found.claims.extend(known.as_ref().map(|&(start, _, count)| (start, count)));
                    known.map(|(_, block, count)| (block, count))
                }
            };
            let count = known.as_ref().map_or(1, |(_, count)| *count);
            if let Some((Some(block), _)) = known {
                found.runs.push(Run { block: Ok(block), count });
            } else {
                found.is_being_read_ahead |= known.is_some();
                found.missing.extend(rest[..count].iter().map(|it| (found.runs.len(), *it)));
            }
            rest = &rest[count..];
        }
        found
    }

    /// A consumer uses up what was read ahead, and any other reader leaves it for one.
    fn claim(&self, found: &Found) {
        if !found.claims.is_empty() {
            self.ahead.lock().claim(&found.claims);
        }
    }

    /// For a consumer. `None` unless memory has them all.
    pub(super) fn gather_at_once(&self, locations: &[Location]) -> Option<Vec<Run>> {
        let found = Some(self.look_up(locations)).filter(|found| found.missing.is_empty())?;
        self.claim(&found);
        Some(found.runs)
    }

    pub(super) fn gather_blocking(&self, locations: &[Location]) -> Vec<Run> {
        let found = self.look_up(locations);
        match found.missing() {
            missing if missing.is_empty() => found.runs,
            missing => found.joined(plan::read_alone(self.archive(), &missing)),
        }
    }

    /// `None` only if the runtime is shutting down.
    pub(super) async fn gather(
        self: &Arc<Self>,
        locations: &[Location],
        foresight: &mut impl Foresight,
    ) -> Option<Vec<Run>> {
        let mut found = self.look_up(locations);
        if foresight.consumer().is_some() {
            self.claim(&found);
        }
        if found.missing.is_empty() {
            return Some(found.runs);
        }
        found.keep_only_own_bytes(locations);
        // Boxed, since most readings end above, and every connection would carry the rest.
        Box::pin(async {
            let ahead = match found.is_being_read_ahead {
                true => None,
                false => self.plan_ahead(locations.len(), foresight).await,
            };
            let read = self.read_in_turn(found.missing(), ahead).await?;
            Some(found.joined(read))
        })
        .await
    }

    async fn plan_ahead(&self, own: usize, foresight: &mut impl Foresight) -> Option<Ahead> {
        let count = self.ahead.lock().pace(foresight.consumer()?, own);
        let allowance = || self.ahead.lock().allowance(self.memory.cached.room());
        if count == 0 || allowance() == 0 {
            return None;
        }
        let (mut wanted, _pins) = foresight.upcoming(count).await;
        // This also leaves out all that the journal may not have yet.
        let written = self.written.lock();
        wanted.retain(|it| written.find(&[*it]).is_none());
        drop(written);
        let room = allowance();
        let (spans, mut charge) =
            (self.ahead.lock().announce(wanted, room), self.memory.cached.charge());
        charge.set(plan::bytes_in(&spans));
        (!spans.is_empty()).then_some(Ahead { spans, charge, _pins })
    }

    #[inline]
    pub(super) fn open<'a, B: Deref<Target = [u8]>>(
        &self,
        block: &'a Result<Block, Unreadable>,
        location: Location,
        cut: impl FnOnce(&'a Bytes, Range<usize>) -> B,
    ) -> Result<Payload<B>, Unreadable> {
        let block = block.as_ref().map_err(Unreadable::clone)?;
        let bytes = cut(&block.bytes, block.range_of(location));
        let opened =
            if block.was_read { Payload::verified(bytes) } else { Payload::trusted(bytes) };
        opened
            .map_err(|corrupt| Unreadable { why: self.damage(location, corrupt), may_pass: false })
    }

    pub(super) fn damage(&self, location: Location, corrupt: Corrupt) -> String {
        let place = self.archive.describe(Position(location.position));
        format!("{corrupt} at {place}; stop fanq, then run `fanq check` and `fanq repair`")
    }
}

impl Found {
    fn missing(&self) -> Vec<Location> {
        self.missing.iter().map(|&(_, location)| location).collect()
    }

    fn keep_only_own_bytes(&mut self, mut locations: &[Location]) {
        let (mut missing, mut runs) = (self.missing.iter_mut().peekable(), Vec::new());
        for (at, Run { block, count }) in std::mem::take(&mut self.runs).into_iter().enumerate() {
            while let Some((runs_before, _)) = missing.next_if(|(before, _)| *before == at) {
                (*runs_before, locations) = (runs.len(), &locations[1..]);
            }
            let own = locations.split_off(..count).expect("a run is of these locations");
            let block = block.expect("memory has no failures");
            runs.extend(plan::spans(own).into_iter().map(|span| {
                let bytes = &block.bytes[(span.start - block.start) as usize..][..span.len];
                let own =
                    Block { start: span.start, bytes: Bytes::copy_from_slice(bytes), ..block };
                Run { block: Ok(own), count: span.count }
            }));
        }
        missing.for_each(|(runs_before, _)| *runs_before = runs.len());
        self.runs = runs;
    }

    /// `read` is for the missing ones, in their order.
    fn joined(self, read: Vec<Run>) -> Vec<Run> {
        if self.runs.is_empty() {
            return read;
        }
        let (mut all, mut known, mut taken) = (Vec::new(), self.runs.into_iter(), 0);
        let mut missing = &self.missing[..];
        for run in read {
            let own = missing.split_off(..run.count).expect("a run is of the missing");
            for together in own.chunk_by(|one, next| one.0 == next.0) {
                let runs_before = together[0].0;
                all.extend(known.by_ref().take(runs_before - taken));
                taken = runs_before;
                all.push(Run { count: together.len(), ..run.clone() });
            }
        }
        all.extend(known);
        all
    }
}
