//! Blocking work that the writer loop hands to another thread, and what comes back.

use fanq_engine::{PendingDeadLetter, Scan, Snapshot};
use fanq_journal::{Cursor, JournalError, JournalReader, SegmentId, Usage};
use fanq_message::Draft;
use fanq_model::{Location, MessageId};

use crate::reading::payloads::Loaded;
use crate::reading::pins::Reading;

pub(crate) enum Job {
    Checkpoint {
        next: Cursor,
        snapshot: Box<Snapshot>,
    },
    /// Lets go of dead segments, then looks at what is left.
    Survey {
        dead: Vec<SegmentId>,
        drop_spares: bool,
    },
    /// A survey for a scrub.
    Shred {
        dead: Vec<SegmentId>,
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
        condemned: Vec<PendingDeadLetter>,
        reading: Reading,
    },
}

pub(crate) enum Outcome {
    /// Its size.
    Checkpointed(Result<u64, JournalError>),
    Surveyed(Result<Usage, JournalError>),
    /// With what repairs have set aside, or `None` if a backup has kept it from its work.
    Shredded(Result<(Usage, Option<Vec<String>>), JournalError>),
    Survivors(Vec<((MessageId, Location), Loaded)>),
    /// What `Scan::judge` made of each head, and why the next could not be read if that ended it.
    Scanned(Scan, Vec<Option<fanq_engine::Judgement>>, Option<String>),
    /// Each with its copy, if its payload could be read.
    DeadLetters(Vec<(PendingDeadLetter, Option<Draft>)>),
}

impl Job {
    /// The jobs that can go on for seconds have threads of their own, so that no other queues
    /// behind them.
    pub(crate) const THREADS: [&str; 3] = ["jobs", "checkpoint", "scans"];

    /// Its place in `THREADS`.
    pub(crate) fn thread(&self) -> usize {
        match self {
            Self::Checkpoint { .. } => 1,
            Self::Scan { .. } => 2,
            _ => 0,
        }
    }

    pub(crate) fn run(self, archive: &dyn JournalReader) -> Outcome {
        match self {
            Self::Checkpoint { next, snapshot } => Outcome::Checkpointed(
                archive.write_checkpoint(next, &mut |out| snapshot.write_to(out)),
            ),
            Self::Survey { dead, drop_spares } => {
                Outcome::Surveyed(survey(archive, &dead, drop_spares))
            }
            Self::Shred { dead } => Outcome::Shredded(shred(archive, &dead)),
            Self::ReadSurvivors { messages, reading } => {
                Outcome::Survivors(messages.into_iter().zip(reading.load_blocking()).collect())
            }
            Self::Scan { scan, reading } => {
                let (judgements, failure) = reading.map_heads(|head| scan.judge(head));
                if let Some(error) = &failure {
                    tracing::error!(error, "a selector or a backfill waits for a message");
                }
                Outcome::Scanned(scan, judgements, failure)
            }
            Self::CopyDeadLetters { condemned, reading } => {
                let payloads = reading.load_blocking();
                if let Some(error) = payloads.iter().find_map(|loaded| loaded.as_ref().err()) {
                    tracing::error!(error, "a dead letter waits, since it cannot be read");
                }
                let copy = |(condemned, loaded): (PendingDeadLetter, Loaded)| {
                    let copy = loaded.ok().map(|payload| condemned.copy_of(&payload));
                    (condemned, copy)
                };
                Outcome::DeadLetters(condemned.into_iter().zip(payloads).map(copy).collect())
            }
        }
    }
}

fn survey(
    archive: &dyn JournalReader,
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

fn shred(
    archive: &dyn JournalReader,
    dead: &[SegmentId],
) -> Result<(Usage, Option<Vec<String>>), JournalError> {
    let set_aside = archive.shred(dead)?.then(|| archive.set_aside()).transpose()?;
    Ok((survey(archive, &[], false)?, set_aside))
}
