//! Recording and finding OCI's work requests.
//!
//! Each is stored in the same batch as its change, so a create that is retried after a crash still
//! creates nothing twice.

use std::sync::Arc;

use fanq_model::{GroupId, QueueId, WorkId};

use crate::engine::Engine;
use crate::record::Record;
use crate::refusal::Refusal;
use crate::state::work::{Operation, RetryToken, WorkRequest};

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
