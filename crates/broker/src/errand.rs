//! Blocking work that the writer loop hands to another thread, and what comes back.

use std::time::Duration;

use fanq_engine::{Condemned, Location, MessageId, Scan, Snapshot};
use fanq_journal::{Archive, Cursor, JournalError, SegmentId, Usage};
use fanq_message::Draft;

use crate::bodies::{Loaded, Reading};

pub(crate) enum Errand {
    Checkpoint {
        next: Cursor,
        snapshot: Box<Snapshot>,
    },
    /// Lets go of dead segments, then looks at what is left.
    Survey {
        dead: Vec<SegmentId>,
        drop_spares: bool,
    },
    ReadSurvivors {
        messages: Vec<(MessageId, Location)>,
        reading: Reading,
    },
    Scan {
        scan: Scan,
        reading: Reading,
        /// With none left, what cannot be read is passed over.
        retries: u32,
    },
    CopyDeadLetters {
        condemned: Vec<Condemned>,
        reading: Reading,
    },
}

pub(crate) enum Outcome {
    /// Its size.
    Checkpointed(Result<u64, JournalError>),
    Surveyed(Result<Usage, JournalError>),
    Survivors(Vec<((MessageId, Location), Loaded)>),
    /// What `Scan::judge` made of each head.
    Scanned(Scan, Vec<Option<Duration>>),
    /// A fault of the disk stopped it, and it is worth another try.
    Postponed(Box<Errand>),
    /// Each with its copy, if its payload could be read.
    DeadLetters(Vec<(Condemned, Option<Draft>)>),
}

impl Errand {
    /// Whether it can take seconds, so that other errands should not queue behind it.
    pub(crate) fn is_long(&self) -> bool {
        matches!(self, Self::Checkpoint { .. })
    }

    pub(crate) fn run(self, archive: &dyn Archive) -> Outcome {
        match self {
            Self::Checkpoint { next, snapshot } => Outcome::Checkpointed(
                archive.write_checkpoint(next, &mut |out| snapshot.write_to(out)),
            ),
            Self::Survey { dead, drop_spares } => {
                Outcome::Surveyed(survey(archive, &dead, drop_spares))
            }
            Self::ReadSurvivors { messages, reading } => {
                Outcome::Survivors(messages.into_iter().zip(reading.load_blocking()).collect())
            }
            Self::Scan { scan, reading, retries } => judge(scan, reading, retries),
            Self::CopyDeadLetters { condemned, reading } => {
                let copy = |(condemned, loaded): (Condemned, Loaded)| {
                    let loaded =
                        loaded.inspect_err(|error| tracing::error!(error, "cannot dead-letter"));
                    let copy = loaded.ok().map(|payload| condemned.copy_of(&payload));
                    (condemned, copy)
                };
                let payloads = reading.load_blocking();
                Outcome::DeadLetters(condemned.into_iter().zip(payloads).map(copy).collect())
            }
        }
    }
}

/// A backfill or a selector never comes back to a message, so a passing fault must not skip any.
fn judge(scan: Scan, reading: Reading, retries: u32) -> Outcome {
    let mut errors = Vec::new();
    let (matches, met_a_fault) =
        reading.map_heads(|head| scan.judge(&head.map_err(|error| errors.push(error)).ok()?));
    if met_a_fault && retries > 0 {
        tracing::warn!(error = errors[0], "cannot select yet");
        return Outcome::Postponed(Box::new(Errand::Scan { scan, reading, retries: retries - 1 }));
    }
    errors.iter().for_each(|error| tracing::error!(error, "cannot select"));
    Outcome::Scanned(scan, matches)
}

fn survey(
    archive: &dyn Archive,
    dead: &[SegmentId],
    drop_spares: bool,
) -> Result<Usage, JournalError> {
    if !dead.is_empty() {
        archive.trim(dead)?;
    }
    if drop_spares {
        archive.drop_spares()?;
    }
    archive.tend_reserve()?;
    archive.usage()
}
