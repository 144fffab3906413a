//! A read that fails is waited for: whatever needed it pauses, and tries again.

use std::time::Duration;

use fanq_model::{BacklogId, MessageId, Timestamp};

use crate::engine::Engine;
use crate::record::{Cause, Step};
use crate::refusal::Refusal;
use crate::scan::Pass;
use crate::timers::Timer;

const RETRY_AFTER: Duration = Duration::from_secs(1);

/// Why a stored message could not be read, or could not be framed for its consumer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unreadable {
    pub why: String,
    /// Whether another try may succeed, as it cannot after damage.
    pub may_pass: bool,
}

#[derive(Debug)]
pub(crate) struct Stall {
    why: String,
    pub(crate) passes: Vec<Pass>,
    holds_deliveries: bool,
    due: Timestamp,
}

impl Engine {
    pub(crate) fn stall(&mut self, backlog: BacklogId, why: String) -> &mut Stall {
        let due = self.now() + RETRY_AFTER;
        self.stalls.entry(backlog).or_insert_with(|| {
            self.timers.insert((due, Timer::Stall(backlog)));
            Stall { why, passes: Vec::new(), holds_deliveries: false, due }
        })
    }

    /// For a delivery that was not sent. A damaged message is set aside, so that the others flow on.
    pub(crate) fn hand_back(&mut self, backlog: BacklogId, id: MessageId, failure: Unreadable) {
        if failure.may_pass {
            self.commit_step(backlog, id, Step::TakenBack);
            self.stall(backlog, failure.why).holds_deliveries = true;
        } else {
            self.bury(backlog, id, Cause::Unreadable);
        }
    }

    #[inline]
    pub(super) fn holds_deliveries(&self, backlog: BacklogId) -> bool {
        !self.stalls.is_empty() && self.stalls.get(&backlog).is_some_and(|it| it.holds_deliveries)
    }

    /// For a consumer that cannot wait any longer, and to which an empty answer would be wrong.
    pub(crate) fn check_readable(&self, backlog: BacklogId) -> Result<(), Refusal> {
        self.stalls.get(&backlog).map_or(Ok(()), |it| Err(Refusal::Unreadable(it.why.clone())))
    }

    pub(crate) fn end_stall(&mut self, backlog: BacklogId) {
        if let Some(stall) = self.stalls.remove(&backlog) {
            self.timers.remove(&(stall.due, Timer::Stall(backlog)));
            self.scans.extend(stall.passes);
            self.touch(backlog);
        }
    }
}
