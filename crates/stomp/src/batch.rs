//! The SENDs, ACKs and NACKs that one read brought, as one call to their cell and so one sync.
//!
//! Invariant: steps run in the client's order and stop at the first refusal, and a RECEIPT is
//! written only once its step is durable.

use std::slice;
use std::sync::Arc;
use std::time::Duration;

use fanq_broker::{Cell, Unavailable};
use fanq_engine::{Engine, Lease, QueueId, Refusal, Source};
use fanq_message::Draft;

use crate::fault::{Fault, Origin};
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

impl Settlement {
    fn succeeds(&self, engine: &mut Engine) -> bool {
        self.sources.iter().any(|&source| match self.is_ack {
            true => matches!(engine.delete(source, &[self.lease]).as_deref(), Ok([Ok(())])),
            false => {
                let released = engine.extend(source, &[(self.lease, Duration::ZERO)]);
                matches!(released.as_deref(), Ok([Ok(_)]))
            }
        })
    }
}

type Steps = Vec<(Origin, Step)>;

pub(crate) struct Batch {
    pub(crate) cell: Cell,
    pub(crate) steps: Steps,
}

impl Batch {
    /// Writes the receipts of the steps that succeeded to `out`, also when it fails.
    pub(crate) async fn commit(self, out: &mut Vec<u8>, version: Version) -> Result<(), Fault> {
        let (steps, refused) = self.run().await.map_err(Fault::new)?;
        let done = refused.as_ref().map_or(steps.len(), |&(at, _)| at);
        for (origin, step) in &steps[..done] {
            origin.confirm(out, version);
            if let Step::Settle(Settlement { lease, window: Some(window), .. }) = step {
                window.free(*lease);
            }
        }
        refused.map_or(Ok(()), |(at, refusal)| Err(steps[at].0.fault(refusal)))
    }

    async fn run(self) -> Result<(Steps, Option<(usize, Refusal)>), Unavailable> {
        let Self { cell, steps } = self;
        let bytes = steps.iter().map(|(_, step)| match step {
            Step::Publish(_, draft) => draft.payload.as_bytes().len(),
            Step::Settle(_) => 0,
        });
        let bytes = bytes.sum();
        let permit = cell.admit(bytes).await?;
        let run = move |engine: &mut Engine| {
            let refused = steps
                .iter()
                .enumerate()
                .find_map(|(at, (origin, step))| Some((at, perform(engine, origin, step).err()?)));
            (steps, refused, permit)
        };
        let (steps, refused, _permit) = cell.run(run).await?;
        Ok((steps, refused))
    }
}

fn perform(engine: &mut Engine, origin: &Origin, step: &Step) -> Result<(), Refusal> {
    match step {
        // One at a time, so that how frames fall into reads never decides what is refused.
        Step::Publish(queue, draft) => engine.publish(*queue, slice::from_ref(draft)).map(drop),
        // An ERROR ends the connection, which is too much for being late, unless the client
        // asked to be told.
        Step::Settle(it) if it.succeeds(engine) || !origin.wants_receipt() => Ok(()),
        Step::Settle(_) => Err(Refusal::StaleReceipt),
    }
}
