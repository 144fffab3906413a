//! Counts requests, and holds each queue to its rate limits.
//!
//! Invariant: a queue gets an entry only once its cell has confirmed that it exists, so made-up
//! ids cost no memory.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use fanq_access::Operation as Need;
use fanq_model::{CellId, QueueId};
use fanq_service::Backlog;
use foldhash::HashMap;
use parking_lot::RwLock;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::histogram::Histogram;

use crate::Options;
use crate::metrics::throttle::Bucket;
use crate::server::call::Call;
use crate::server::error::{ApiError, Code};

/// So that requests to different queues seldom touch the same lock.
const SHARDS: usize = 32;

/// From a fast sync to the longest poll of OCI.
const LATENCY_BOUNDS_SECONDS: [f64; 11] =
    [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 5.0, 30.0];

/// The operations of the messages API. Those of `/v1` count as the batches among them.
const METERED: [Need; 8] = [
    Need::PutMessages,
    Need::GetMessages,
    Need::UpdateMessage,
    Need::DeleteMessage,
    Need::UpdateMessages,
    Need::DeleteMessages,
    Need::GetStats,
    Need::ListChannels,
];

impl Call {
    /// Does `work` unless the queue is over a rate limit, and counts it with the `bytes` of its answer.
    pub(crate) async fn metered<T>(
        &self,
        operation: Need,
        backlog: &Backlog,
        work: impl Future<Output = Result<T, ApiError>>,
        bytes: impl FnOnce(&T) -> usize,
    ) -> Result<T, ApiError> {
        let traffic = self.api.traffic.of(backlog).await?;
        let outcome = match traffic.admit(operation, self) {
            Ok(()) => work.await,
            Err(throttled) => Err(throttled),
        };
        traffic.record(operation, self, outcome.as_ref().map(bytes));
        outcome
    }
}

pub(crate) type QueueKey = (CellId, QueueId);
type Shard = RwLock<HashMap<QueueKey, Arc<QueueTraffic>>>;

pub(crate) struct Traffic {
    queues: [Shard; SHARDS],
    /// By the name of the route.
    pub(crate) responses: RwLock<Vec<(&'static str, Arc<Outcomes>)>>,
    max_requests_per_second: Option<u32>,
    max_bytes_per_second: Option<u64>,
}

impl Traffic {
    pub(crate) fn new(options: &Options) -> Self {
        Self {
            queues: Default::default(),
            responses: RwLock::default(),
            max_requests_per_second: options.max_requests_per_second,
            max_bytes_per_second: options.max_bytes_per_second,
        }
    }

    pub(crate) fn register(&self, route: &'static str) -> Arc<Outcomes> {
        Arc::clone(&self.responses.write().push_mut((route, Arc::default())).1)
    }

    async fn of(&self, backlog: &Backlog) -> Result<Arc<QueueTraffic>, ApiError> {
        let key = (backlog.cell().id(), backlog.source.queue);
        if let Some(known) = self.shard(key).read().get(&key) {
            return Ok(known.clone());
        }
        backlog.check_exists().await?;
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
    meters: [OnceLock<Box<Meter>>; METERED.len()],
    max_requests_per_second: Option<u32>,
    bytes_in: Option<Bucket>,
    bytes_out: Option<Bucket>,
}

impl QueueTraffic {
    fn admit(&self, operation: Need, call: &Call) -> Result<(), ApiError> {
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
            Need::PutMessages => (&self.bytes_in, call.body.len()),
            Need::GetMessages => (&self.bytes_out, 0),
            _ => return Ok(()),
        };
        take(bytes, amount, "bytes", "--max-bytes-per-second")
    }

    fn record(&self, operation: Need, call: &Call, outcome: Result<usize, &ApiError>) {
        let (meter, now) = (self.meter(operation), Instant::now());
        let sent = outcome.unwrap_or_default();
        meter.outcomes.count(outcome.err());
        meter.seconds.observe(now.saturating_duration_since(call.started).as_secs_f64());
        meter.request_bytes.inc_by(call.body.len() as u64);
        meter.response_bytes.inc_by(sent as u64);
        if let (Need::GetMessages, Some(bucket)) = (operation, &self.bytes_out) {
            bucket.charge(sent, now);
        }
    }

    pub(crate) fn meters(&self) -> impl Iterator<Item = &Meter> {
        self.meters.iter().filter_map(|meter| meter.get().map(Box::as_ref))
    }

    fn meter(&self, operation: Need) -> &Meter {
        let at = METERED.iter().position(|&it| it == operation).expect("an operation on messages");
        self.meters[at].get_or_init(|| {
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
    pub(crate) fn count(&self, error: Option<&ApiError>) {
        match error {
            None => self.success.inc(),
            Some(error) if error.code.status().is_server_error() => self.server_error.inc(),
            Some(_) => self.client_error.inc(),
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
