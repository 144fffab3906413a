//! Counts requests, and holds each queue to its rate limits.
//!
//! Invariant: a queue gets an entry only once its cell has confirmed that it exists, so made-up
//! ids cost no memory.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use fanq_broker::Cell;
use fanq_engine::{CellId, QueueId};
use foldhash::HashMap;
use parking_lot::RwLock;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::histogram::Histogram;

use crate::Options;
use crate::call::Call;
use crate::error::{ApiError, Code};
use crate::messages::MessagesOperation;
use crate::reply::Reply;
use crate::routes::ROUTES;
use crate::throttle::Bucket;

/// So that requests to different queues seldom touch the same lock.
const SHARDS: usize = 32;

/// From a fast sync to the longest poll of OCI.
const LATENCY_BOUNDS_SECONDS: [f64; 11] =
    [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 5.0, 30.0];

pub(crate) type QueueKey = (CellId, QueueId);
type Shard = RwLock<HashMap<QueueKey, Arc<QueueTraffic>>>;

pub(crate) struct Traffic {
    queues: [Shard; SHARDS],
    /// In the order of `ROUTES`.
    pub(crate) responses: [Outcomes; ROUTES.len()],
    max_requests_per_second: Option<u32>,
    max_bytes_per_second: Option<u64>,
}

impl Traffic {
    pub(crate) fn new(options: &Options) -> Self {
        Self {
            queues: Default::default(),
            responses: std::array::from_fn(|_| Outcomes::default()),
            max_requests_per_second: options.max_requests_per_second,
            max_bytes_per_second: options.max_bytes_per_second,
        }
    }

    pub(crate) fn count_response(&self, route: usize, outcome: &Result<Reply, ApiError>) {
        self.responses[route].count(outcome);
    }

    pub(crate) async fn of(&self, cell: &Cell, id: QueueId) -> Result<Arc<QueueTraffic>, ApiError> {
        let key = (cell.id(), id);
        if let Some(known) = self.shard(key).read().get(&key) {
            return Ok(known.clone());
        }
        cell.run(move |engine| engine.queue(id).map(drop)).await??;
        let bytes = || self.max_bytes_per_second.map(|rate| Bucket::full(rate, Instant::now()));
        let fresh = QueueTraffic {
            meters: Default::default(),
            max_requests_per_second: self.max_requests_per_second,
            bytes_in: bytes(),
            bytes_out: bytes(),
        };
        Ok(self.shard(key).write().entry(key).or_insert(Arc::new(fresh)).clone())
    }

    pub(crate) fn forget(&self, key: QueueKey) {
        self.shard(key).write().remove(&key);
    }

    pub(crate) fn forget_cell(&self, deleted: CellId) {
        self.queues.iter().for_each(|shard| shard.write().retain(|(cell, _), _| *cell != deleted));
    }

    pub(crate) fn snapshot(&self) -> HashMap<QueueKey, Arc<QueueTraffic>> {
        self.queues.iter().flat_map(|shard| shard.read().clone()).collect()
    }

    fn shard(&self, (_, QueueId(number)): QueueKey) -> &Shard {
        // Queues draw their numbers at regular strides, which a plain remainder would bunch up.
        &self.queues[(number.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize % SHARDS]
    }
}

pub(crate) struct QueueTraffic {
    /// By operation, each made at its first use.
    meters: [OnceLock<Box<Meter>>; MessagesOperation::COUNT],
    max_requests_per_second: Option<u32>,
    bytes_in: Option<Bucket>,
    bytes_out: Option<Bucket>,
}

impl QueueTraffic {
    pub(crate) fn admit(
        &self,
        operation: MessagesOperation,
        call: &Call<'_>,
    ) -> Result<(), ApiError> {
        let take = |bucket: &Option<Bucket>, amount, what, setting| match bucket {
            Some(bucket) if !bucket.take(amount, Instant::now()) => Err(Code::TooManyRequests
                .because(format!(
                    "the queue is over its limit of {} {what} a second for {operation:?}; \
                     slow down, or raise {setting}",
                    bucket.per_second()
                ))),
            _ => Ok(()),
        };
        take(&self.meter(operation).requests, 1, "requests", "--max-requests-per-second")?;
        let (bytes, amount) = match operation {
            MessagesOperation::PutMessages => (&self.bytes_in, call.body.len()),
            MessagesOperation::GetMessages => (&self.bytes_out, 0),
            _ => return Ok(()),
        };
        take(bytes, amount, "bytes", "--max-bytes-per-second")
    }

    pub(crate) fn record(
        &self,
        operation: MessagesOperation,
        call: &Call<'_>,
        outcome: &Result<Reply, ApiError>,
    ) {
        let (meter, now) = (self.meter(operation), Instant::now());
        let sent = outcome.as_ref().map_or(0, Reply::body_bytes);
        meter.outcomes.count(outcome);
        meter.seconds.observe(now.saturating_duration_since(call.started).as_secs_f64());
        meter.request_bytes.inc_by(call.body.len() as u64);
        meter.response_bytes.inc_by(sent as u64);
        if let (MessagesOperation::GetMessages, Some(bucket)) = (operation, &self.bytes_out) {
            bucket.charge(sent, now);
        }
    }

    pub(crate) fn meters(&self) -> impl Iterator<Item = &Meter> {
        self.meters.iter().filter_map(|meter| meter.get().map(Box::as_ref))
    }

    fn meter(&self, operation: MessagesOperation) -> &Meter {
        self.meters[operation as usize].get_or_init(|| {
            let rate = self.max_requests_per_second;
            Box::new(Meter {
                operation: format!("{operation:?}"),
                outcomes: Outcomes::default(),
                seconds: Histogram::new(LATENCY_BOUNDS_SECONDS),
                request_bytes: Counter::default(),
                response_bytes: Counter::default(),
                requests: rate.map(|rate| Bucket::full(rate.into(), Instant::now())),
            })
        })
    }
}

/// One operation on one queue.
pub(crate) struct Meter {
    pub(crate) operation: String,
    pub(crate) outcomes: Outcomes,
    pub(crate) seconds: Histogram,
    pub(crate) request_bytes: Counter,
    pub(crate) response_bytes: Counter,
    requests: Option<Bucket>,
}

#[derive(Default)]
pub(crate) struct Outcomes {
    success: Counter,
    client_error: Counter,
    server_error: Counter,
}

impl Outcomes {
    fn count(&self, outcome: &Result<Reply, ApiError>) {
        match outcome {
            Ok(_) => self.success.inc(),
            Err(error) if error.code.status().is_server_error() => self.server_error.inc(),
            Err(_) => self.client_error.inc(),
        };
    }

    pub(crate) fn by_name(&self) -> [(&'static str, &Counter); 3] {
        [
            ("success", &self.success),
            ("client_error", &self.client_error),
            ("server_error", &self.server_error),
        ]
    }
}
