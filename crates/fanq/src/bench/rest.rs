//! Drives a run through the REST API.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::{Args, value_parser};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use tokio::task::JoinSet;

use super::bodies::{Alphabet, Bodies};
use super::{Run, Workload};
use crate::client::{Client, DEFAULT_COMPARTMENT, Messages, Poll, QueueFields, Source};
use crate::output::note;
use crate::signals::Stop;
use crate::units::{Seconds, Size};

const PUT: &str = "put";
const RECEIVE: &str = "receive";
const DELETE: &str = "delete";
/// So long that a second delivery is the server's fault, and never a lapsed lease.
const VISIBILITY: Seconds = Seconds(3600);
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
struct Delivery<'a> {
    #[serde(borrow)]
    content: Cow<'a, str>,
    #[serde(borrow)]
    receipt: Cow<'a, str>,
}

/// Uses the queue named `kept`, or else one that exists only for the run.
pub(super) async fn run(
    client: &mut Client,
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
    if let Err(cause) = client.delete_queue(&queue).await {
        note(format_args!("warning: the queue {name} is left behind: {cause}"));
    }
    outcome
}

async fn find_or_create(client: &mut Client, name: &str) -> Result<String> {
    if !name.starts_with("ocid1.") && client.queues(None, Some(name)).await?.is_empty() {
        return create(client, name).await;
    }
    Ok(client.find_queue(name).await?.id)
}

async fn create(client: &mut Client, name: &str) -> Result<String> {
    let fields = QueueFields {
        display_name: Some(name.to_owned()),
        compartment_id: Some(DEFAULT_COMPARTMENT.to_owned()),
        keep_forever: Some(true),
        ..QueueFields::default()
    };
    Ok(client.create_queue(&fields).await?)
}

async fn drive(
    client: &mut Client,
    queue: &str,
    workload: Workload,
    Options { batch, connections }: Options,
    mut stop: Stop,
) -> Result<Arc<Run>> {
    let publish_only = workload.publish_only;
    // A batch takes one call to publish and two to consume.
    let publishers = if publish_only { connections } else { (connections / 3).max(1) };
    let run = Run::start(workload, 1, Alphabet::Text, &[PUT, RECEIVE, DELETE]);
    let mut tasks = JoinSet::new();
    for _ in publishers..connections {
        tasks.spawn(consume(client.another(), Source::primary(queue), batch, run.clone()));
    }
    for _ in 0..publishers {
        tasks.spawn(publish(client.another(), queue.to_owned(), batch, run.clone()));
    }
    run.finish(tasks, &mut stop).await?;
    // A message that was handed out but never arrived is already reported as lost.
    if !publish_only && run.ledger.faults().lost == 0 {
        let left = client.stats(&Source::primary(queue)).await?.queue.messages();
        ensure!(left == 0, "the queue still holds {left} messages that the server said it deleted");
    }
    Ok(run)
}

async fn publish(mut client: Client, queue: String, batch: u64, run: Arc<Run>) -> Result<()> {
    while let Some(sequences) = run.ledger.claim(batch) {
        let count = sequences.end - sequences.start;
        let body = put_body(&run.bodies, sequences);
        let sent = Instant::now();
        let reply = client.put(&queue, body.into()).await?;
        run.timings.record(PUT, sent);
        let confirmed = reply.json::<Messages<IgnoredAny>>()?.messages.len() as u64;
        ensure!(confirmed == count, "the server confirmed {confirmed} of {count} messages");
        run.ledger.confirm(count);
    }
    Ok(())
}

async fn consume(mut client: Client, source: Source, batch: u64, run: Arc<Run>) -> Result<()> {
    loop {
        // Read before the call: only then does an empty answer mean that no more will come.
        let is_all_confirmed = run.ledger.is_all_confirmed();
        let poll = Poll {
            limit: batch,
            wait: Seconds(if is_all_confirmed { 0 } else { 1 }),
            visibility: Some(VISIBILITY),
            channel: None,
        };
        let sent = Instant::now();
        let reply = client.receive(&source, &poll).await?;
        let Messages::<Delivery<'_>> { messages } = reply.json()?;
        match messages.is_empty() {
            true if is_all_confirmed => return Ok(()),
            true => continue,
            false => run.timings.record(RECEIVE, sent),
        }
        for message in &messages {
            run.ledger.arrive(0, run.bodies.sequence_of(message.content.as_bytes()));
        }
        let receipts: Vec<&str> = messages.iter().map(|message| &*message.receipt).collect();
        let sent = Instant::now();
        let failed = client.delete(&source, &receipts).await?;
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
