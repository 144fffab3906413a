//! Reads every byte of a stopped journal, lists its faults, and replays all that is intact.
//!
//! Invariant: it only reads, and it finds a fault wherever recovery would refuse.

mod walk;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{ErrorKind, Read};
use std::path::PathBuf;

use self::walk::Walk;
use super::checkpoint;
use super::directory::{Directory, File, Listing, Name};
use super::format::{CheckpointHeader, JournalId, Seal, SegmentHeader};
use crate::{
    Cursor, JournalError, Position, RETAINED_CHECKPOINTS, Replay, ReplayError, SegmentId, Sequence,
};

/// A place where a file is not as it was written. A missing file has one at offset 0.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Damage {
    pub file: PathBuf,
    pub offset: u64,
    pub reason: String,
}

/// A replay that goes on after batches that are lost. An error from it is one more fault.
pub trait Salvager: Replay {
    /// These batches come next and cannot be read. `last` is `None` if nothing tells how many.
    fn gap(&mut self, first: Sequence, last: Option<Sequence>);
}

pub struct Survey {
    pub faults: Vec<Damage>,
    pub intact_batches: u64,
    /// What a crash left half written. It was never confirmed, so it is no fault.
    pub torn_bytes: u64,
    dir: Directory,
    /// Past every segment and batch that the journal is known to have had.
    pub(super) beyond: Cursor,
    /// The segments that belong to this journal, as far as their headers tell.
    segments: BTreeSet<SegmentId>,
    /// Where a damaged segment may go on with what its file held in an earlier use.
    leftovers: BTreeMap<SegmentId, u64>,
    open: Option<(SegmentId, File)>,
}

impl Survey {
    pub(super) fn take(dir: Directory, salvager: &mut dyn Salvager) -> Result<Self, JournalError> {
        let listing = match dir.list() {
            Err(JournalError::Io { cause, .. }) if cause.kind() == ErrorKind::NotFound => {
                Listing::new()
            }
            listing => listing?,
        };
        let journal = commonest_id(&dir, &listing)?;
        let mut survey = Self {
            faults: Vec::new(),
            intact_batches: 0,
            torn_bytes: 0,
            dir,
            beyond: Cursor::START,
            segments: BTreeSet::new(),
            leftovers: BTreeMap::new(),
            open: None,
        };
        let seal = survey.dir.open_to_read(Name::Seal).and_then(|file| file.header_of(journal));
        let seal = survey.tolerate(seal)?;
        let (start, kept_from) = survey.checkpoints(journal, &listing, salvager)?;
        let (due, next) = (start.sequence, Cursor::START.sequence);
        let walk = Walk { survey: &mut survey, salvager, journal, seal, start, due, next };
        walk.segments(&listing, kept_from)?;
        Ok(survey)
    }

    /// `None` if the bytes are not there, which is then among the faults.
    pub fn read(&mut self, from: Position, len: u32) -> Result<Option<Vec<u8>>, JournalError> {
        let id = from.segment();
        if !self.segments.contains(&id) {
            self.suspect(Position::new(id, 0), "the file is missing");
            return Ok(None);
        }
        // A payload among them would pass its checksum, and be another message's.
        let end = u64::from(from.offset()) + u64::from(len);
        if self.leftovers.get(&id).is_some_and(|start| *start < end) {
            return Ok(None);
        }
        let file = match &mut self.open {
            Some((open, file)) if *open == id => file,
            other => &other.insert((id, self.dir.open_to_read(Name::Segment(id))?)).1,
        };
        let mut bytes = vec![0; len as usize];
        match file.read(from.offset().into(), &mut bytes) {
            Err(JournalError::Damaged { reason, .. }) => {
                self.suspect(from, reason);
                Ok(None)
            }
            result => result.map(|()| Some(bytes)),
        }
    }

    pub fn path_of(&self, position: Position) -> PathBuf {
        self.dir.path_of(Name::Segment(position.segment()))
    }

    /// Notes a fault, unless an earlier one in that file may explain it.
    pub fn suspect(&mut self, at: Position, reason: &str) {
        let (name, offset) = (Name::Segment(at.segment()), at.offset().into());
        let file = self.path_of(at);
        if !self.faults.iter().any(|fault| fault.file == file && fault.offset <= offset) {
            self.note(name, offset, reason);
        }
    }

    fn note(&mut self, name: Name, offset: u64, reason: impl Into<String>) {
        self.faults.push(Damage { file: self.dir.path_of(name), offset, reason: reason.into() });
    }

    /// Turns damage into a fault, and passes any other error on.
    fn tolerate<T>(&mut self, result: Result<T, JournalError>) -> Result<Option<T>, JournalError> {
        let (file, offset, reason) = match result {
            Ok(value) => return Ok(Some(value)),
            Err(JournalError::Damaged { file, offset, reason }) => (file, offset, reason.into()),
            Err(JournalError::Missing { file }) => (file, 0, "the file is missing".into()),
            Err(JournalError::ReplayRefused { file, offset, cause }) => {
                (file, offset, cause.to_string())
            }
            Err(error) => return Err(error),
        };
        self.faults.push(Damage { file, offset, reason });
        Ok(None)
    }

    /// Restores the newest checkpoint that is intact. Returns where its replay starts, and the
    /// segment from which none can have been trimmed.
    fn checkpoints(
        &mut self,
        journal: JournalId,
        listing: &Listing,
        salvager: &mut dyn Salvager,
    ) -> Result<(Cursor, SegmentId), JournalError> {
        let names = listing.keys().rev().filter(|name| matches!(name, Name::Checkpoint(_)));
        let (mut start, mut kept_from) = (None, None);
        for &name in names.take(RETAINED_CHECKPOINTS) {
            let file = self.dir.open_to_read(name)?;
            let header = self.tolerate(file.header_of(journal))?;
            let Some(CheckpointHeader { next, .. }) = header else { continue };
            kept_from = Some(next.position.segment());
            self.beyond.sequence = self.beyond.sequence.max(next.sequence);
            self.beyond.position = self.beyond.position.max(next.position);
            // Verified first, so that the salvager never holds a part of one.
            if self.tolerate(checkpoint::replay(&file, journal, &mut Ignore))?.is_some()
                && start.is_none()
            {
                start = self.tolerate(checkpoint::replay(&file, journal, salvager))?.map(|()| next);
            }
        }
        Ok((start.unwrap_or(Cursor::START), kept_from.unwrap_or(Cursor::START.position.segment())))
    }
}

/// The files vote, so that one from another journal is the fault even if it is the seal.
fn commonest_id(dir: &Directory, listing: &Listing) -> Result<JournalId, JournalError> {
    let mut votes = BTreeMap::<u64, u64>::new();
    for &name in listing.keys() {
        let (id, weight) = match name {
            Name::Seal => (dir.open_to_read(name)?.header::<Seal>().map(|it| it.0), 1),
            Name::Segment(_) => {
                (dir.open_to_read(name)?.header::<SegmentHeader>().map(|it| it.0), 2)
            }
            Name::Checkpoint(_) => {
                (dir.open_to_read(name)?.header::<CheckpointHeader>().map(|it| it.0), 2)
            }
            _ => continue,
        };
        match id {
            Ok(id) => *votes.entry(id.0).or_default() += weight,
            Err(JournalError::Damaged { .. }) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(JournalId(votes.into_iter().max_by_key(|&(_, votes)| votes).map_or(0, |(id, _)| id)))
}

struct Ignore;

impl Replay for Ignore {
    fn checkpoint(&mut self, _: &mut dyn Read) -> Result<(), ReplayError> {
        Ok(())
    }

    fn batch(&mut self, _: Position, _: &[u8]) -> Result<(), ReplayError> {
        Ok(())
    }

    fn needed_segments(&mut self) -> Vec<SegmentId> {
        Vec::new()
    }
}
