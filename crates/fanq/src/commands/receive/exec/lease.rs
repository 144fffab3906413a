//! Keeps and settles the lease of one message, through the server's outages.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use fanq_client::routes::{self, Route};
use fanq_client::types::{InCell, Receipts, Settled};
use fanq_client::{Client, ClientError};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use crate::output::note;
use crate::signals::Stop;
use crate::units::Seconds;

const RETRY_PAUSE: Duration = Duration::from_millis(250);
/// For a worker that is meant to end.
const LONGEST_OUTAGE: Duration = Duration::from_secs(30);
/// So that two renewals in a row may be late.
const RENEWALS_PER_LEASE: u32 = 3;

pub(super) struct Server {
    client: Client,
    stop: Stop,
    waits_for_ever: bool,
    /// Until then a failure is more likely a wrong address than an outage.
    has_answered: AtomicBool,
    is_away: AtomicBool,
}

impl Server {
    pub(super) fn new(client: Client, stop: Stop, waits_for_ever: bool) -> Self {
        Self { client, stop, waits_for_ever, has_answered: false.into(), is_away: false.into() }
    }

    /// For a request that is safe to repeat.
    pub(super) async fn call<B: Serialize, A: DeserializeOwned>(
        &self,
        route: &Route<InCell, B, A>,
        queue: &str,
        cell: &InCell,
        body: &B,
    ) -> Result<A, ClientError> {
        let mut first_failure = None;
        loop {
            let error = match self.client.call(route, &[queue], cell, body).await {
                Err(error) if self.may_pass(&error) => error,
                answer => {
                    self.has_answered.store(true, Relaxed);
                    if self.is_away.swap(false, Relaxed) {
                        note("The server answers again.");
                    }
                    return answer;
                }
            };
            let must_end = !self.waits_for_ever || self.stop.is_requested();
            if must_end && first_failure.get_or_insert_with(Instant::now).elapsed() > LONGEST_OUTAGE
            {
                return Err(error);
            }
            if !self.is_away.swap(true, Relaxed) {
                note(format_args!("warning: waiting for the server: {error}"));
            }
            sleep(RETRY_PAUSE).await;
        }
    }

    fn may_pass(&self, error: &ClientError) -> bool {
        match error {
            ClientError::Refused { status, .. } => {
                status.is_server_error() || *status == http::StatusCode::TOO_MANY_REQUESTS
            }
            // A proxy answers in its own words while the server is away.
            ClientError::Unreachable { .. }
            | ClientError::NoAnswer { .. }
            | ClientError::Unexpected(_) => self.has_answered.load(Relaxed),
            _ => false,
        }
    }
}

pub(super) struct Lease {
    pub(super) server: Arc<Server>,
    pub(super) queue: String,
    pub(super) group: Option<String>,
    pub(super) from: Option<String>,
    /// It changes if the worker receives the message again.
    pub(super) receipt: watch::Receiver<String>,
    pub(super) visibility: Seconds,
}

/// `Some` says why the server would not take the receipt.
type Settlement = Result<Option<String>, ClientError>;

impl Lease {
    /// Ends only if the server refuses the request itself.
    pub(super) async fn keep(&self, id: u64) -> ClientError {
        let mut has_warned = false;
        loop {
            sleep(Duration::from(self.visibility) / RENEWALS_PER_LEASE).await;
            match self.extend(self.visibility).await {
                Ok(Some(why)) if !std::mem::replace(&mut has_warned, true) => note(format_args!(
                    "warning: message {id} is no longer held, while its command runs on: {why}"
                )),
                Ok(_) => {}
                Err(refusal) => return refusal,
            }
        }
    }

    pub(super) async fn extend(&self, span: Seconds) -> Settlement {
        self.settle(&routes::EXTEND, Some(span.0)).await
    }

    pub(super) async fn delete(&self) -> Settlement {
        self.settle(&routes::DELETE, None).await
    }

    async fn settle(
        &self,
        route: &Route<InCell, Receipts, Settled>,
        visibility_in_seconds: Option<u32>,
    ) -> Settlement {
        loop {
            let receipt = self.receipt.borrow().clone();
            let given = Receipts {
                consumer_group_id: self.group.clone(),
                from: self.from.clone(),
                receipts: vec![receipt],
                visibility_in_seconds,
            };
            let mut settled =
                self.server.call(route, &self.queue, &InCell::default(), &given).await?;
            let refusal = settled.entries.pop().and_then(|entry| entry.error);
            if refusal.is_none() || given.receipts[0] == *self.receipt.borrow() {
                return Ok(refusal);
            }
        }
    }
}
