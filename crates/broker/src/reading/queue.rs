//! Where consumers' reads wait for one of a few threads. As in group commit, all that gathered
//! during one read is planned together for the next, so the more consumers, the fewer calls each costs.

use std::collections::VecDeque;
use std::sync::Arc;

use fanq_model::Location;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::blocks::Run;
use super::bodies::Bodies;
use super::plan::{self, Span};
use crate::memory::{Charge, charged};

/// For each of the two lanes. More would only share the same disk or link.
const THREADS: usize = 3;
/// Of the requests that one thread plans together.
const ROUND_BYTES: usize = 4 << 20;
/// Requests beyond this have a lane of their own, so that they hold up no small message.
const BULKY_BYTES: usize = 1 << 20;

/// What to read beside a request, for the cache.
pub(super) struct Ahead {
    pub(super) spans: Vec<Span>,
    pub(super) charge: Charge,
    /// Keeps their segments.
    pub(super) _pins: Option<super::pins::Reading>,
}

struct Request {
    locations: Vec<Location>,
    spans: Vec<Span>,
    ahead: Option<Ahead>,
    reply: oneshot::Sender<Vec<Run>>,
}

#[derive(Default)]
struct Lane {
    waiting: VecDeque<Request>,
    threads: usize,
}

/// The small requests, then the bulky ones.
#[derive(Default)]
pub(super) struct ReadQueue([Mutex<Lane>; 2]);

impl Bodies {
    /// `None` only if the runtime is shutting down.
    pub(super) async fn read_in_turn(
        self: &Arc<Self>,
        locations: Vec<Location>,
        ahead: Option<Ahead>,
    ) -> Option<Vec<Run>> {
        let ((reply, answer), spans) = (oneshot::channel(), plan::spans(&locations));
        let is_bulky = plan::bytes_in(&spans) > BULKY_BYTES;
        {
            let mut lane = self.queue.0[usize::from(is_bulky)].lock();
            lane.waiting.push_back(Request { locations, spans, ahead, reply });
            if lane.threads < THREADS {
                lane.threads += 1;
                let bodies = Arc::clone(self);
                tokio::task::spawn_blocking(move || bodies.work_off(is_bulky));
            }
        }
        answer.await.ok()
    }

    fn work_off(&self, is_bulky: bool) {
        while let Some(round) = self.next_round(is_bulky) {
            self.serve(round);
        }
    }

    fn next_round(&self, is_bulky: bool) -> Option<Vec<Request>> {
        let mut lane = self.queue.0[usize::from(is_bulky)].lock();
        let (mut round, mut bytes) = (Vec::new(), 0);
        while bytes < if is_bulky { 1 } else { ROUND_BYTES }
            && let Some(request) = lane.waiting.pop_front()
        {
            if !request.reply.is_closed() {
                bytes += request.wanted().map(plan::bytes_in).sum::<usize>();
                round.push(request);
            }
        }
        lane.threads -= usize::from(round.is_empty());
        Some(round).filter(|round| !round.is_empty())
    }

    fn serve(&self, round: Vec<Request>) {
        let wanted = Vec::from_iter(round.iter().flat_map(Request::wanted));
        let Ok(outputs) = plan::read_together(self.archive(), &wanted) else {
            for Request { locations, reply, .. } in round {
                _ = reply.send(plan::read_warily(self.archive(), &locations));
            }
            return;
        };
        let mut outputs = outputs.into_iter();
        let mut next = || outputs.next().expect("an output for all that was wanted");
        for Request { spans, ahead, reply, .. } in round {
            let own = next();
            if let Some(Ahead { spans, charge, .. }) = ahead {
                self.ahead.lock().fill(&spans, charged(next(), charge));
            }
            _ = reply.send(plan::runs(&spans, own).collect());
        }
    }
}

impl Request {
    fn wanted(&self) -> impl Iterator<Item = &[Span]> {
        std::iter::once(&self.spans[..]).chain(self.ahead.as_ref().map(|ahead| &ahead.spans[..]))
    }
}
