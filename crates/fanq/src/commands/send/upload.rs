//! Publishes the batches of an input, one at a time, and accounts for what was sent.
//!
//! Invariant: what has been sent is a beginning of the input, so the user can go on from there.

use anyhow::{Result, anyhow, bail};
use fanq_client::types::Outcome;
use fanq_client::types::{Confirmation, NewMessage, NewMessages};
use fanq_client::{Client, ClientError, routes};
use http::StatusCode;
use serde::Serialize;

use super::input::{BATCH_MESSAGES, Input, Item, Place};
use crate::commands::hints::how_to_keep;
use crate::commands::send::QueueName;
use crate::output::{Format, note};
use crate::signals::Stop;

#[derive(Default, Serialize)]
struct Account {
    /// The repeats included.
    sent: u64,
    repeats: u64,
    /// No group took them, and the queue does not keep such messages.
    #[serde(skip_serializing_if = "is_zero")]
    dropped: u64,
    #[serde(skip)]
    last: Option<Place>,
    /// The end of a batch that got no clear answer.
    #[serde(skip)]
    doubtful: Option<Place>,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Account {
    fn count(&self) -> String {
        let messages = format!("{} message{}", self.sent, if self.sent == 1 { "" } else { "s" });
        match self.repeats {
            0 => messages,
            repeats => format!("{messages} ({repeats} not stored, as repeats of a dedup id)"),
        }
    }

    fn after_failure(&self) -> String {
        match (self.last, self.doubtful) {
            (None, None) => "Nothing was sent".to_owned(),
            (Some(last), None) => format!("Sent {}, through {last}, and none after", self.count()),
            (None, Some(end)) => {
                format!("Messages through {end} may have been sent, and none after")
            }
            (Some(last), Some(end)) => format!(
                "Sent {}, through {last}; those through {end} may have been sent, and none after",
                self.count()
            ),
        }
    }
}

struct Upload<'a> {
    client: &'a Client,
    /// Its OCID after the first answer, so that a rename does not change where the rest goes.
    queue: QueueName,
    batch_messages: usize,
    account: Account,
}

pub(super) async fn run(
    client: &Client,
    format: Format,
    queue: &QueueName,
    input: Input,
    defaults: NewMessage,
) -> Result<()> {
    let mut stop = Stop::on_signal()?;
    let progress = input.progress.clone();
    let mut batches = input.batches(defaults);
    let mut upload = Upload {
        client,
        queue: queue.clone(),
        batch_messages: BATCH_MESSAGES,
        account: Account::default(),
    };
    let all = async {
        loop {
            let batch = tokio::select! {
                biased;
                () = stop.requested() => bail!("interrupted"),
                batch = batches.recv() => batch,
            };
            let Some(batch) = batch else { return Ok(()) };
            upload.send(&batch?).await?;
            progress.set_message(format!("{} sent", upload.account.sent));
        }
    };
    let outcome = all.await;
    progress.finish_and_clear();
    let account = upload.account;
    outcome.map_err(|error| anyhow!("{error}. {}.", account.after_failure()))?;
    format.confirm(&account, &format!("Sent {}.", account.count()))?;
    if account.dropped > 0 {
        note(format_args!(
            "warning: {} of them matched no group and were dropped. {}",
            account.dropped,
            how_to_keep(queue)
        ));
    }
    Ok(())
}

impl Upload<'_> {
    async fn send(&mut self, mut items: &[Item]) -> Result<()> {
        loop {
            let (batch, rest) = items.split_at(items.len().min(self.batch_messages));
            let Some(&(last, _)) = batch.last() else { return Ok(()) };
            match self.put(batch).await {
                Ok(confirmations) => {
                    self.account.sent += batch.len() as u64;
                    self.account.repeats +=
                        confirmations.iter().filter(|it| it.is_repeat).count() as u64;
                    self.account.dropped +=
                        confirmations.iter().filter(|it| it.outcome == Outcome::Dropped).count()
                            as u64;
                    self.account.last = Some(last);
                    items = rest;
                }
                // A refused call stores nothing, so halving finds the server's limit on a batch, or
                // else the one message that it will not take.
                Err(error)
                    if error.has_status(StatusCode::NOT_FOUND)
                        || error.has_status(StatusCode::CONFLICT) =>
                {
                    return Err(error.into());
                }
                Err(ClientError::Refused { status, body }) if status.is_client_error() => {
                    if batch.len() == 1 {
                        bail!("{last}: {}", body.message.replacen("messages[0]", "message", 1));
                    }
                    self.batch_messages = batch.len() / 2;
                }
                // A server's own failure may come after it has written the batch.
                Err(error) => {
                    let never_left = matches!(
                        error,
                        ClientError::Unreachable { .. }
                            | ClientError::Handshake { .. }
                            | ClientError::NotSignedIn(_)
                    );
                    self.account.doubtful = (!never_left).then_some(last);
                    return Err(error.into());
                }
            }
        }
    }

    async fn put(&mut self, batch: &[Item]) -> Result<Vec<Confirmation>, ClientError> {
        let messages =
            NewMessages { messages: batch.iter().map(|(_, message)| message.clone()).collect() };
        let sent = self.queue.call(self.client, &routes::SEND, &messages).await?;
        self.queue.queue = sent.queue_id;
        Ok(sent.messages)
    }
}
