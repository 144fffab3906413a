//! Blocking work that the writer loop hands to another thread, and what comes back.

use std::time::Duration;

use fanq_engine::{Condemned, Location, MessageId, Scan, Snapshot};
use fanq_journal::{Archive, Cursor, JournalError, SegmentId, Usage};
use fanq_message::{Draft, Head};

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
            Self::Scan { scan, reading } => {
                let judge = |head: Result<Head<'_>, String>| {
                    let head = head.inspect_err(|error| tracing::error!(error, "cannot select"));
                    scan.judge(&head.ok()?)
                };
                let matches = reading.map_heads(judge);
                Outcome::Scanned(scan, matches)
            }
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
    archive.usage()
}
