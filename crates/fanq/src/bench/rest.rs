//! Drives a run through OCI's messages API.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, ensure};
use bytes::Bytes;
use clap::{Args, value_parser};
use fanq_client::types::{InCell, RemovalQuery};
use fanq_client::{Client, routes};
use fanq_model::settings::Patch;
use http::StatusCode;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use tokio::task::JoinSet;

use super::bodies::{Alphabet, Bodies};
use super::{Run, Workload};
use crate::output::note;
use crate::signals::Stop;
use crate::units::Size;

const PUT: &str = "put";
const RECEIVE: &str = "receive";
const DELETE: &str = "delete";
/// So long that a second delivery is the server's fault, and never a lapsed lease.
const VISIBILITY_SECONDS: u32 = 3600;
/// Each connection builds a whole batch in memory.
const LARGEST_BATCH: Size = Size(256 << 20);

#[derive(Args, Clone, Copy, Serialize)]
#[command(next_help_heading = "REST options")]
#[group(id = "rest-options")]
pub(super) struct Options {
    /// Messages in each call
    #[arg(long, value_name = "N", default_value_t = 100)]
    #[arg(value_parser = value_parser!(u64).range(1..=100_000))]
    batch: u64,
    /// Connections in all; a third of them publish and the rest consume
    #[arg(long, value_name = "N", default_value_t = 24)]
    #[arg(value_parser = value_parser!(u64).range(1..=10_000))]
    connections: u64,
}

impl Options {
    pub(super) fn summary(self) -> String {
        format!("batches of {} on {} connections", self.batch, self.connections)
    }
}

#[derive(Deserialize)]
struct Messages<T> {
    messages: Vec<T>,
}

#[derive(Serialize)]
struct Deletion<'a> {
    receipt: &'a str,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Deleted {
    server_failures: u64,
    client_failures: u64,
}

#[derive(Deserialize)]
struct Delivery<'a> {
    #[serde(borrow)]
    content: Cow<'a, str>,
    #[serde(borrow)]
    receipt: Cow<'a, str>,
}

/// Uses the queue named `kept`, or else one that exists only for the run.
pub(super) async fn run(
    client: &Client,
    workload: Workload,
    options: Options,
    kept: Option<&str>,
) -> Result<Arc<Run>> {
    ensure!(
        workload.publish_only || options.connections > 1,
        "--connections must be at least 2: one to publish and one to consume"
    );
    ensure!(
        options.batch.min(workload.messages) * workload.size <= LARGEST_BATCH.0,
        "a batch would be over {LARGEST_BATCH}; lower --batch or --size"
    );
    let stop = Stop::on_signal()?;
    if let Some(name) = kept {
        let queue = find_or_create(client, name).await?;
        return drive(client, &queue, workload, options, stop).await;
    }
    let name = super::scratch_name();
    let queue = create(client, &name).await?;
    let outcome = drive(client, &queue, workload, options, stop).await;
    if let Err(cause) = client.ask(&routes::DELETE_QUEUE, &[&queue], &RemovalQuery::default()).await
    {
        note(format_args!("warning: the queue {name} is left behind: {cause}"));
    }
    outcome
}

pub(super) async fn find_or_create(client: &Client, name: &str) -> Result<String> {
    match client.ask(&routes::SHOW_QUEUE, &[name], &InCell::default()).await {
        Err(error) if error.has_status(StatusCode::NOT_FOUND) && !name.starts_with("ocid1.") => {
            create(client, name).await
        }
        found => Ok(found?.resource.id),
    }
}

async fn create(client: &Client, name: &str) -> Result<String> {
    let settings = Patch::default().with("display-name", fanq_model::settings::Value::text(name));
    Ok(client
        .call(&routes::CREATE_QUEUE, &[], &InCell::default(), &(&settings).into())
        .await?
        .resource
        .id)
}

/// One check of the whole body is cheaper than one for each string in it.
fn parse<'a, T: Deserialize<'a>>(answer: &'a [u8]) -> Result<T> {
    Ok(serde_json::from_str(str::from_utf8(answer)?)?)
}

async fn drive(
    client: &Client,
    queue: &str,
    workload: Workload,
    Options { batch, connections }: Options,
    mut stop: Stop,
) -> Result<Arc<Run>> {
    let publish_only = workload.publish_only;
    // A batch takes one call to publish and two to consume.
    let publishers = if publish_only { connections } else { (connections / 3).max(1) };
    let run = Run::start(workload, 1, Alphabet::Text, &[PUT, RECEIVE, DELETE]);
    let (mut tasks, path) = (JoinSet::new(), format!("/20210201/queues/{queue}/messages"));
    for _ in publishers..connections {
        tasks.spawn(consume(client.clone(), path.clone(), batch, run.clone()));
    }
    for _ in 0..publishers {
        tasks.spawn(publish(client.clone(), path.clone(), batch, run.clone()));
    }
    run.finish(tasks, &mut stop).await?;
    // A message that was handed out but never arrived is already reported as lost.
    if !publish_only && run.ledger.faults().lost == 0 {
        let stats = client
            .request(http::Method::GET, &format!("/20210201/queues/{queue}/stats"), Bytes::new())
            .await?;
        let left = parse::<fanq_client::types::Stats>(&stats)?.queue.messages();
        ensure!(left == 0, "the queue still holds {left} messages that the server said it deleted");
    }
    Ok(run)
}

async fn publish(client: Client, path: String, batch: u64, run: Arc<Run>) -> Result<()> {
    while let Some(sequences) = run.ledger.claim(batch) {
        let count = sequences.end - sequences.start;
        let body = put_body(&run.bodies, sequences);
        let sent = Instant::now();
        let reply = client.request(http::Method::POST, &path, body.into()).await?;
        run.timings.record(PUT, sent);
        let confirmed = parse::<Messages<IgnoredAny>>(&reply)?.messages.len() as u64;
        ensure!(confirmed == count, "the server confirmed {confirmed} of {count} messages");
        run.ledger.confirm(count);
    }
    Ok(())
}

async fn consume(client: Client, path: String, batch: u64, run: Arc<Run>) -> Result<()> {
    let deletions = format!("{path}/actions/deleteMessages");
    loop {
        // Read before the call: only then does an empty answer mean that no more will come.
        let is_all_confirmed = run.ledger.is_all_confirmed();
        let wait = u8::from(!is_all_confirmed);
        let poll = format!(
            "{path}?limit={batch}&timeoutInSeconds={wait}&visibilityInSeconds={VISIBILITY_SECONDS}"
        );
        let sent = Instant::now();
        let reply = client.request(http::Method::GET, &poll, Bytes::new()).await?;
        let Messages::<Delivery<'_>> { messages } = parse(&reply)?;
        match messages.is_empty() {
            true if is_all_confirmed => return Ok(()),
            true => continue,
            false => run.timings.record(RECEIVE, sent),
        }
        for message in &messages {
            run.ledger.arrive(0, run.bodies.sequence_of(message.content.as_bytes()));
        }
        let receipts = Vec::from_iter(messages.iter().map(|it| Deletion { receipt: &it.receipt }));
        let sent = Instant::now();
        let body = serde_json::to_vec(&BTreeMap::from([("entries", &receipts)]))?;
        let deleted: Deleted =
            parse(&client.request(http::Method::POST, &deletions, body.into()).await?)?;
        let failed = deleted.server_failures + deleted.client_failures;
        run.timings.record(DELETE, sent);
        ensure!(
            failed == 0,
            "the server refused to delete {failed} messages it had just delivered"
        );
        run.ledger.delete(receipts.len() as u64);
        // A server that delivers for ever must not keep the run going for ever.
        if run.ledger.deleted() > 2 * run.workload.messages {
            return Ok(());
        }
    }
}

fn put_body(bodies: &Bodies, sequences: Range<u64>) -> Vec<u8> {
    let count = (sequences.end - sequences.start) as usize;
    let mut json = Vec::with_capacity(16 + count * (bodies.size() + 16));
    json.extend_from_slice(br#"{"messages":["#);
    for sequence in sequences {
        json.extend_from_slice(br#"{"content":""#);
        bodies.append(sequence, &mut json);
        json.extend_from_slice(br#""},"#);
    }
    json.pop_if(|last| *last == b',');
    json.extend_from_slice(b"]}");
    json
}
