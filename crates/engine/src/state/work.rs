//! OCI's work requests and retry tokens: a day's memory of administrative changes.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use fanq_model::{GroupId, QueueId, Timestamp, WorkId};
use foldhash::HashMap;

const KEPT: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    CreateQueue,
    UpdateQueue,
    MoveQueue,
    PurgeQueue,
    DeleteQueue,
    CreateGroup,
    UpdateGroup,
    DeleteGroup,
}

impl Operation {
    pub(crate) const ALL: [Self; 8] = [
        Self::CreateQueue,
        Self::UpdateQueue,
        Self::MoveQueue,
        Self::PurgeQueue,
        Self::DeleteQueue,
        Self::CreateGroup,
        Self::UpdateGroup,
        Self::DeleteGroup,
    ];
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RetryToken {
    pub token: String,
    pub request_hash: u64,
}

/// The work is done before it is recorded, so every work request has succeeded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WorkRequest {
    pub id: WorkId,
    pub operation: Operation,
    pub queue: QueueId,
    /// The primary, where the operation is on the queue.
    pub group: GroupId,
    pub compartment: String,
    pub at: Timestamp,
    pub retry: Option<RetryToken>,
}

#[derive(Debug, Default)]
pub(crate) struct WorkLog {
    /// In order of id, and so of time.
    pub(crate) requests: VecDeque<Arc<WorkRequest>>,
    pub(crate) by_token: HashMap<String, Arc<WorkRequest>>,
}

impl WorkLog {
    pub(crate) fn insert(&mut self, work: Arc<WorkRequest>) {
        self.forget_old(work.at);
        if let Some(retry) = &work.retry {
            self.by_token.insert(retry.token.clone(), Arc::clone(&work));
        }
        self.requests.push_back(work);
    }

    /// Needs no record, since it follows from the time.
    pub(crate) fn forget_old(&mut self, now: Timestamp) {
        while let Some(work) = self.requests.pop_front_if(|work| work.at + KEPT < now) {
            if let Some(retry) = &work.retry {
                self.by_token.remove(&retry.token);
            }
        }
    }
}
