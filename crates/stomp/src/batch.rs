//! The SENDs, ACKs and NACKs that one read brought, as one call to their cell and so one sync.
//!
//! Invariant: steps run in the client's order and stop at the first refusal, and a RECEIPT is
//! written only once its step is durable.

use std::sync::Arc;

use fanq_broker::Cell;
use fanq_message::Draft;
use fanq_model::{Lease, QueueId, Source};
use fanq_service::Action;

use crate::fault::{ErrorFrame, FrameRef};
use crate::window::Window;
use crate::wire::Version;

pub(crate) enum Step {
    Publish(QueueId, Draft),
    Settle(Settlement),
}

pub(crate) struct Settlement {
    pub(crate) lease: Lease,
    pub(crate) is_ack: bool,
    /// Where the lease may be. It is good in one at most.
    pub(crate) sources: Vec<Source>,
    pub(crate) window: Option<Arc<Window>>,
}

struct Framed(FrameRef, Step);

impl fanq_service::Step for Framed {
    fn action(&self) -> Action<'_> {
        match &self.1 {
            Step::Publish(queue, draft) => Action::Publish(*queue, draft),
            // Without a receipt a late settlement is no error, since the message just comes again.
            Step::Settle(it) => Action::Settle {
                lease: it.lease,
                is_ack: it.is_ack,
                sources: &it.sources,
                may_be_late: !self.0.wants_receipt(),
            },
        }
    }
}

type Steps = Vec<(FrameRef, Step)>;

pub(crate) struct Batch {
    pub(crate) cell: Cell,
    pub(crate) steps: Steps,
}

impl Batch {
    /// Writes the receipts of the steps that succeeded to `out`, also when it fails.
    pub(crate) async fn commit(
        self,
        out: &mut Vec<u8>,
        version: Version,
    ) -> Result<(), ErrorFrame> {
        let steps = self.steps.into_iter().map(|(origin, step)| Framed(origin, step)).collect();
        let (steps, refused) =
            fanq_service::perform_in_order(&self.cell, steps).await.map_err(ErrorFrame::new)?;
        let done = refused.as_ref().map_or(steps.len(), |&(at, _)| at);
        for Framed(origin, step) in &steps[..done] {
            origin.confirm(out, version);
            if let Step::Settle(Settlement { lease, window: Some(window), .. }) = step {
                window.free(*lease);
            }
        }
        refused.map_or(Ok(()), |(at, refusal)| Err(steps[at].0.fault(refusal)))
    }
}
