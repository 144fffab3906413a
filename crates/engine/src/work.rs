//! OCI's work requests and retry tokens: a day's memory of administrative changes.
//!
//! They are stored in the same batch as the change, so a create that is retried after a crash
//! still creates nothing twice.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;

use crate::engine::Engine;
use crate::ids::{GroupId, QueueId, Timestamp, WorkId};
use crate::record::Record;
use crate::refusal::Refusal;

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
    by_token: HashMap<String, Arc<WorkRequest>>,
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

impl Engine {
    /// The work request of the earlier call with this token, if there was one.
    pub fn retried(&self, retry: &RetryToken) -> Result<Option<WorkId>, Refusal> {
        let Some(work) = self.state.work.by_token.get(&retry.token) else { return Ok(None) };
        let repeats = work.retry.as_ref() == Some(retry) && self.group(work.group).is_ok();
        if repeats { Ok(Some(work.id)) } else { Err(Refusal::RetryTokenSpent) }
    }

    pub fn record_work(
        &mut self,
        operation: Operation,
        queue: QueueId,
        group: GroupId,
        compartment: String,
        retry: Option<RetryToken>,
    ) -> WorkId {
        let (id, at) = (WorkId(self.next_object()), self.now());
        let work = WorkRequest { id, operation, queue, group, compartment, at, retry };
        self.commit(&Record::WorkDone(work.into()));
        id
    }

    pub fn work_request(&self, id: WorkId) -> Result<&Arc<WorkRequest>, Refusal> {
        let requests = &self.state.work.requests;
        let at = requests.binary_search_by_key(&id, |work| work.id);
        at.map(|at| &requests[at]).map_err(|_| Refusal::NoWorkRequest)
    }

    pub fn work_requests(&self) -> impl Iterator<Item = &Arc<WorkRequest>> {
        self.state.work.requests.iter()
    }
}
