//! Reading OCI's work requests.

use std::sync::Arc;

use fanq_access::{Caller, Operation as Need, Target};
use fanq_broker::Cell;
use fanq_engine::{Engine, Refusal, WorkRequest};
use fanq_model::{Ocid, QueueInfo, Resource};

use crate::address::hidden;
use crate::{Listing, Result, Service};

type WithQueue = (Arc<WorkRequest>, Option<Arc<QueueInfo>>);

fn with_queue(engine: &Engine, work: &Arc<WorkRequest>) -> WithQueue {
    (Arc::clone(work), engine.queue(work.queue).ok().cloned())
}

/// A queue that has been deleted has no name any more.
fn target<'a>(cell: &'a Cell, (work, queue): &'a WithQueue) -> Target<'a> {
    Target {
        compartment: &work.compartment,
        queue_id: Some(cell.id().queue(work.queue)),
        queue_name: queue.as_ref().map(|queue| queue.name.as_str()),
        ..Target::cell(cell.name())
    }
}

impl Service {
    pub async fn work_request(
        &self,
        caller: &Caller,
        need: Need,
        ocid: &str,
    ) -> Result<(Cell, Arc<WorkRequest>)> {
        let missing = || hidden(caller, need, Refusal::NoWorkRequest.into());
        let Some((cell, Ocid { resource: Resource::Work(id), .. })) = self.ocid(ocid) else {
            return Err(missing());
        };
        let found =
            cell.run(move |it| it.work_request(id).ok().map(|work| with_queue(it, work))).await?;
        let found = found.ok_or_else(missing)?;
        caller.check(need, &target(&cell, &found))?;
        Ok((cell, found.0))
    }

    pub async fn work_requests(
        &self,
        caller: &Caller,
        cells: Vec<Cell>,
    ) -> Listing<(Cell, Arc<WorkRequest>)> {
        let all = self
            .ask_each(cells, |it| it.work_requests().map(|work| with_queue(it, work)).collect())
            .await;
        all.filter_map(|(cell, found)| {
            caller.may(Need::ListWorkRequests, &target(&cell, &found)).then_some((cell, found.0))
        })
    }
}
