//! Checks the cells of a stopped data directory, and rebuilds the damaged ones from what is intact.
//!
//! Invariant: a check and a repair read alike, so a check reports what a repair would lose.

use fanq_journal::Damage;
use std::io::Read;
use std::path::PathBuf;
use std::time::SystemTime;

use fanq_engine::{BadRecord, LostRun, Recovery, RestoreError, Salvage};
use fanq_journal::{
    JournalError, Opened, Position, Replay, ReplayError, Salvager, SegmentId, Sequence,
    StoppedStore, Survey,
};
use fanq_message::{Corrupt, Payload};
use fanq_model::{CellId, DEFAULT_CELL, Identity, Location, MessageId, Timestamp};

use crate::cells::names::{DEFAULT_JOURNAL, new_identity};
use crate::error::StartError;
use crate::offline::rewrite::Rewrite;

const MESSAGES_AT_ONCE: usize = 4096;

#[derive(Debug, thiserror::Error)]
pub enum RepairError {
    #[error(transparent)]
    Storage(#[from] StartError),
    #[error(
        "a newer fanq wrote the journal {0}, and this one would lose what it cannot read; \
         run that release, or a newer one"
    )]
    Newer(String),
}

/// What one cell's journal holds, and what it has lost.
#[derive(Debug)]
pub struct Findings {
    pub journal: String,
    /// `None` if the record of it is lost, and with it the cell's id.
    pub name: Option<String>,
    pub intact_batches: u64,
    pub intact_messages: u64,
    pub torn_bytes: u64,
    pub faults: Vec<Damage>,
    pub lost_batches: Vec<LostBatches>,
    /// Those that are still in a group, and whose payloads cannot be read.
    pub lost_messages: Vec<LostRun>,
    pub skipped_records: u64,
    pub recovered_queues: Vec<String>,
    /// Where a repair has put the damaged journal.
    pub originals: Option<PathBuf>,
}

/// Consecutive batches that the state needs. An end is `None` if nothing tells where it is.
#[derive(Clone, Copy, Debug)]
pub struct LostBatches {
    pub first: Sequence,
    pub last: Option<Sequence>,
    /// Any message that they published has an id between these two.
    pub after_id: MessageId,
    pub before_id: Option<MessageId>,
}

#[derive(Default)]
pub(crate) struct IntoSalvage {
    pub(crate) salvage: Salvage,
    gaps: Vec<(Sequence, Option<Sequence>)>,
    is_newer: bool,
}

impl Replay for IntoSalvage {
    fn checkpoint(&mut self, snapshot: &mut dyn Read) -> Result<(), ReplayError> {
        let restored = self.salvage.restore(snapshot);
        self.is_newer |= matches!(restored, Err(RestoreError::Bad(BadRecord::Unknown { .. })));
        Ok(restored?)
    }

    fn batch(&mut self, position: Position, records: &[u8]) -> Result<(), ReplayError> {
        let replayed = self.salvage.replay(position.0, records);
        self.is_newer |= matches!(replayed, Err(BadRecord::Unknown { .. }));
        Ok(replayed?)
    }

    /// Each payload is read instead.
    fn needed_segments(&mut self) -> Vec<SegmentId> {
        Vec::new()
    }
}

impl Salvager for IntoSalvage {
    fn gap(&mut self, first: Sequence, last: Option<Sequence>) {
        self.gaps.push((first, last));
        self.salvage.gap();
    }
}

/// The default cell's comes first, also if it is missing.
pub fn journals(store: &StoppedStore) -> Result<Vec<String>, JournalError> {
    let others = store.list()?.into_iter().filter(|name| name != DEFAULT_JOURNAL);
    Ok(std::iter::once(DEFAULT_JOURNAL.into()).chain(others).collect())
}

/// Verifies every checksum, replays the journal and reads every message that is left.
pub fn check(store: &StoppedStore, journal: &str) -> Result<Findings, JournalError> {
    examine(store, journal).map(|(findings, ..)| findings)
}

/// Checks a journal and, if it has a fault, replaces it with one that holds all that is intact.
pub fn repair(store: &StoppedStore, journal: &str) -> Result<Findings, RepairError> {
    let (mut findings, mut survey, replayed) = examine(store, journal).map_err(StartError::from)?;
    if replayed.is_newer {
        return Err(RepairError::Newer(journal.into()));
    }
    if !findings.faults.is_empty() {
        let identity = stand_in_identity(journal)?;
        let fill = |old: &mut Survey, new| rewrite(journal, replayed.salvage, identity, old, new);
        let originals = store.replace(journal, &mut survey, fill).map_err(StartError::from)?;
        findings.originals = Some(originals);
    }
    Ok(findings)
}

fn examine(
    store: &StoppedStore,
    journal: &str,
) -> Result<(Findings, Survey, IntoSalvage), JournalError> {
    let mut replayed = IntoSalvage::default();
    let mut survey = store.survey(journal, &mut replayed)?;
    let salvage = &mut replayed.salvage;
    salvage.settle();
    let (mut intact_messages, mut unreadable) = (0, Vec::new());
    for_each_message(salvage, |_, id, location| {
        match read(&mut survey, location)? {
            Some(_) => intact_messages += 1,
            None => unreadable.push(id),
        }
        Ok(())
    })?;
    let gaps = std::iter::zip(&replayed.gaps, salvage.gaps());
    let lost_batches = gaps
        .map(|(&(first, last), &(after_id, before_id))| LostBatches {
            first,
            last,
            after_id,
            before_id,
        })
        .collect();
    let findings = Findings {
        journal: journal.into(),
        name: salvage.identity().map(|identity| identity.name.clone()),
        intact_batches: survey.intact_batches,
        intact_messages,
        torn_bytes: survey.torn_bytes,
        faults: std::mem::take(&mut survey.faults),
        lost_batches,
        lost_messages: salvage.discard(&unreadable),
        skipped_records: salvage.skipped_records(),
        recovered_queues: salvage.stand_ins(),
        originals: None,
    };
    Ok((findings, survey, replayed))
}

fn for_each_message(
    salvage: &mut Salvage,
    mut visit: impl FnMut(&mut Salvage, MessageId, Location) -> Result<(), JournalError>,
) -> Result<(), JournalError> {
    let mut from = MessageId(0);
    loop {
        let messages = salvage.messages(from, MESSAGES_AT_ONCE);
        let Some(&(last, _)) = messages.last() else { return Ok(()) };
        messages.into_iter().try_for_each(|(id, location)| visit(salvage, id, location))?;
        from = MessageId(last.0 + 1);
    }
}

/// `None` if the payload is not intact, which is then among the survey's faults.
fn read(survey: &mut Survey, location: Location) -> Result<Option<Vec<u8>>, JournalError> {
    let position = Position(location.position);
    let bytes = survey.read(position, location.len)?;
    Ok(bytes.filter(|bytes| {
        let note = |corrupt: &Corrupt| survey.suspect(position, &corrupt.to_string());
        Payload::verified(&bytes[..]).inspect_err(note).is_ok()
    }))
}

/// Copies every message forward into the new journal, and checkpoints the state there.
fn rewrite(
    journal: &str,
    mut salvage: Salvage,
    identity: Identity,
    old: &mut Survey,
    new: Opened,
) -> Result<(), JournalError> {
    let mut rewrite = Rewrite::new(new);
    for_each_message(&mut salvage, |salvage, id, location| {
        let Some(payload) = read(old, location)? else {
            let cause = std::io::Error::other("it changed between two reads");
            let path = old.path_of(Position(location.position));
            return Err(JournalError::Io { action: "copy from", path, cause });
        };
        rewrite.add(salvage, id, &payload)
    })?;
    let now = Timestamp(0) + SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let snapshot = salvage.finish(identity, now);
    // The state is all in the checkpoint, so one that cannot be read must not replace the journal.
    let mut bytes = Vec::new();
    let written = snapshot.write_to(&mut bytes).map_err(RestoreError::from);
    written.and_then(|()| Recovery::default().restore(&mut &bytes[..])).map_err(|_| {
        JournalError::Misuse { place: journal.into(), what: "a repair that would not open".into() }
    })?;
    rewrite.finish(&snapshot)?.close()
}

/// For a cell whose first record is lost. Only the default cell's directory does not give its id.
fn stand_in_identity(journal: &str) -> Result<Identity, StartError> {
    if journal == DEFAULT_JOURNAL {
        return new_identity(DEFAULT_CELL);
    }
    let identity = new_identity(&format!("recovered-{journal}"))?;
    Ok(Identity { id: u64::from_str_radix(journal, 16).map_or(identity.id, CellId), ..identity })
}
