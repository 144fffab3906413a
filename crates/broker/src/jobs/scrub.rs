//! Rids the journal of the bytes of every message that it no longer needs, after an erasure.
//!
//! No byte is changed in place. A round stops the reuse of files, ends the current segment, takes two
//! checkpoints past it, and then empties and removes each earlier segment that has any remains. That
//! covers the messages that were consumed before, which no filter could find any more.

use std::collections::BTreeSet;

use fanq_engine::Engine;
use tokio::sync::watch;

/// Why a round makes no progress for now.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    #[error("a backup, or a consumer that is not reading, is still using a file that has them")]
    InUse,
    #[error("the disk has no room to copy the other messages out of their files")]
    NoRoom,
    #[error("another message in one of their files cannot be read; run `fanq check`")]
    Unreadable,
    #[error("the storage has failed, as the server's log explains")]
    Failed,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct ScrubStatus {
    /// The latest request that a finished round has covered.
    pub(crate) done: u64,
    /// Of the files that have yet to go.
    pub(crate) bytes_left: u64,
    pub(crate) obstacle: Option<Obstacle>,
    /// What repairs have left, which no round touches.
    pub(crate) set_aside: Vec<String>,
}

/// The segments that a round must remove.
#[derive(Clone, Debug, Default)]
pub(crate) struct Doomed {
    /// The first segment that was begun during the round.
    pub(crate) below: u32,
    spared: BTreeSet<u32>,
}

impl Doomed {
    pub(crate) fn includes(&self, segment: u32) -> bool {
        segment < self.below && !self.spared.contains(&segment)
    }
}

#[derive(Debug)]
enum Stage {
    /// Until then the next segment could be made of a file with old bytes in it.
    DroppingSpares,
    AwaitingReleases,
    /// The open batch is to end its segment.
    EndingSegment(BTreeSet<u32>),
    Emptying(Doomed),
    /// One more survey removes the checkpoints from before, if they have stayed.
    Confirming,
}

struct Round {
    covers: u64,
    /// For `Engine::end_scrub`.
    started: u64,
    stage: Stage,
}

pub(crate) struct Scrubber {
    requests: u64,
    round: Option<Round>,
    status: watch::Sender<ScrubStatus>,
}

impl Scrubber {
    pub(crate) fn new(is_owed: bool) -> Self {
        Self { requests: is_owed.into(), round: None, status: watch::Sender::default() }
    }

    /// The request is met once `ScrubStatus::done` has reached its number.
    pub(crate) fn request(&mut self) -> (u64, watch::Receiver<ScrubStatus>) {
        self.requests += 1;
        (self.requests, self.status.subscribe())
    }

    /// While it is, every survey is to shred.
    pub(crate) fn is_running(&self) -> bool {
        self.round.is_some()
    }

    /// Before a turn's last batch is sealed. Says whether a round has begun, which needs a survey.
    #[inline]
    pub(crate) fn advance(&mut self, engine: &mut Engine) -> bool {
        match &mut self.round {
            None if self.requests > 0 && self.status.borrow().done < self.requests => {
                let (covers, started) = (self.requests, engine.start_scrub());
                self.round = Some(Round { covers, started, stage: Stage::DroppingSpares });
                return true;
            }
            Some(Round { stage: stage @ Stage::AwaitingReleases, .. }) => {
                if let Some(spared) = engine.segments_without_remains() {
                    // Only a batch can end a segment, and a batch needs a record.
                    engine.start_scrub();
                    *stage = Stage::EndingSegment(spared);
                }
            }
            _ => {}
        }
        false
    }

    /// Whether the batch that is being sealed into `segment` is to be its last.
    #[inline]
    pub(crate) fn ends(&mut self, segment: u32) -> bool {
        let Some(Round { stage, .. }) = &mut self.round else { return false };
        let Stage::EndingSegment(spared) = stage else { return false };
        *stage = Stage::Emptying(Doomed { below: segment + 1, spared: std::mem::take(spared) });
        true
    }

    pub(crate) fn doomed(&self) -> Option<&Doomed> {
        match &self.round.as_ref()?.stage {
            Stage::Emptying(doomed) => Some(doomed),
            _ => None,
        }
    }

    /// After a survey that was to shred. `left` is what stands between the round and the end of its
    /// emptying, if anything does. Says whether the next survey is needed at once.
    pub(crate) fn shredded(
        &mut self,
        engine: &mut Engine,
        shredded: Result<Vec<String>, Obstacle>,
        left: Option<(u64, Option<Obstacle>)>,
    ) -> bool {
        let Some(round) = &mut self.round else { return false };
        let (bytes_left, obstacle) = left.unwrap_or_default();
        let obstacle = shredded.as_ref().err().copied().or(obstacle);
        let mut status = ScrubStatus { bytes_left, obstacle, ..self.status.borrow().clone() };
        let mut is_urgent = false;
        match (&round.stage, shredded) {
            (Stage::DroppingSpares, Ok(_)) => round.stage = Stage::AwaitingReleases,
            (Stage::Emptying(_), _) if left.is_none() => {
                (round.stage, is_urgent) = (Stage::Confirming, true)
            }
            (Stage::Confirming, Ok(set_aside)) => {
                engine.end_scrub(round.started);
                (status.done, status.set_aside, self.round) = (round.covers, set_aside, None);
            }
            _ => {}
        }
        self.status.send_if_modified(|old| std::mem::replace(old, status.clone()) != status);
        is_urgent
    }
}
