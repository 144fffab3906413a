//! `fanq receive --exec`: takes a message whenever there is room to run its command.
//!
//! Invariant: no message is taken that cannot be started at once, and the worker ends only when
//! every command that it started has.

mod environment;
mod job;
mod lease;
mod shell;

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Error, Result, ensure};
use fanq_client::types::{Message, Nothing, Receive, Received};
use fanq_client::{Client, routes};
use fanq_model::settings::Value;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::Instant;

use self::job::Ending;
use self::lease::{Lease, Server};
use self::shell::Shell;
use super::{Command, Seen};
use crate::output::note;
use crate::signals::Stop;
use crate::units::Seconds;

/// Each command holds a thread, a pipe and at times a connection.
pub(super) const MAX_PARALLEL: i64 = 256;
/// For a user who may not read the queue's own.
const FALLBACK_VISIBILITY: Seconds = Seconds(30);

struct Worker<'a> {
    options: &'a Command,
    server: Arc<Server>,
    shell: Arc<Shell>,
    stop: Stop,
    jobs: JoinSet<(u64, Ending)>,
    /// The receipt of each message whose command runs.
    running: HashMap<u64, watch::Sender<String>>,
    started: u64,
    succeeded: u64,
    failed: u64,
    /// Why no more messages are taken.
    fatal: Option<Error>,
}

/// Returns how many commands were run.
pub(super) async fn run(options: &Command, client: &Client, command: &str) -> Result<u64> {
    let shell = Arc::new(Shell::new(command)?);
    let stop = Stop::on_signal_or_exit_after({
        let shell = Arc::clone(&shell);
        move || shell.abandon()
    })?;
    let server = Server::new(client.clone(), stop.clone(), options.follow).into();
    let (jobs, running, started, succeeded, failed, fatal) = Default::default();
    let mut worker =
        Worker { options, server, shell, stop, jobs, running, started, succeeded, failed, fatal };
    let taking = worker.take_messages(visibility(options, client).await).await;
    if worker.stop.is_requested() && !worker.jobs.is_empty() {
        note("Waiting for the commands that are running; Ctrl-C again ends them.");
    }
    while let Some(ended) = worker.jobs.join_next().await {
        worker.count(ended?);
    }
    taking?;
    let Worker { started, failed, fatal, stop, .. } = worker;
    fatal.map_or(Ok(()), Err)?;
    ensure!(
        failed == 0 || stop.is_requested(),
        "the command failed in {failed} of {started} runs, whose messages were not deleted"
    );
    Ok(started)
}

/// The worker names it in each poll, since it must know when to renew a lease.
async fn visibility(options: &Command, client: &Client) -> Seconds {
    if let Some(given) = options.visibility {
        return given;
    }
    let view = options.queue.call(client, &routes::SHOW_QUEUE, &Nothing {}).await;
    match view.map(|view| view.settings.get("visibility")) {
        Ok(Value::Span(span)) => Seconds(span.as_secs().clamp(1, u32::MAX.into()) as u32),
        _ => FALLBACK_VISIBILITY,
    }
}

impl Worker<'_> {
    async fn take_messages(&mut self, visibility: Seconds) -> Result<()> {
        let options = self.options;
        // Their OCIDs after the first answer, so that a rename does not change what is received.
        let (mut queue, mut group) = (options.queue.queue.clone(), options.group.clone());
        let deadline = Instant::now() + options.wait.unwrap_or_default().into();
        let (limit, mut seen) = (options.limit.unwrap_or(u64::MAX), Seen::default());
        while self.started < limit && self.fatal.is_none() && !self.stop.is_requested() {
            let room = usize::from(options.parallel) - self.jobs.len();
            if room == 0 {
                self.wait_for_a_job(Duration::MAX).await?;
                continue;
            }
            let (was_idle, patience) =
                (self.jobs.is_empty(), options.patience(self.started, deadline));
            let poll = Receive {
                visibility_in_seconds: Some(visibility.0),
                ..options.poll(group, (limit - self.started).min(room as u64), patience)
            };
            let Some(received) = self.receive(&queue, &poll).await? else { break };
            (queue, group) = (received.queue_id, Some(received.consumer_group_id));
            if received.messages.is_empty() && patience.is_zero() {
                if was_idle {
                    break;
                }
                // A command may send more, and its end may free the next of an ordered channel.
                self.wait_for_a_job(Duration::from_secs(1)).await?;
            }
            for mut message in received.messages {
                let receipt = message.receipt.take().unwrap_or_default();
                if let Some(current) = self.running.get(&message.id) {
                    // Its lease ran out during an outage, and its command is still at work.
                    current.send_replace(receipt);
                    continue;
                }
                if !options.follow {
                    seen.is_first_time(message.id);
                }
                let (sender, receipt) = watch::channel(receipt);
                self.running.insert(message.id, sender);
                let (server, queue) = (Arc::clone(&self.server), queue.clone());
                let (group, from) = (group.clone(), poll.from.clone());
                self.start(message, Lease { server, queue, group, from, receipt, visibility });
            }
            if seen.is_going_round() {
                break;
            }
        }
        Ok(())
    }

    fn start(&mut self, message: Message, lease: Lease) {
        let shell = Arc::clone(&self.shell);
        self.started += 1;
        self.jobs.spawn(async move { (message.id, job::run(&shell, message, &lease).await) });
    }

    /// `None` if it is time to stop.
    async fn receive(&mut self, queue: &str, poll: &Receive) -> Result<Option<Received>> {
        let (server, cell) = (Arc::clone(&self.server), self.options.queue.in_cell());
        let mut answer = pin!(server.call(&routes::RECEIVE, queue, &cell, poll));
        while self.fatal.is_none() {
            tokio::select! {
                biased;
                Some(ended) = self.jobs.join_next() => self.count(ended?),
                received = &mut answer => return Ok(Some(received?)),
                () = self.stop.requested() => break,
            }
        }
        Ok(None)
    }

    async fn wait_for_a_job(&mut self, at_most: Duration) -> Result<()> {
        tokio::select! {
            Some(ended) = self.jobs.join_next() => self.count(ended?),
            () = tokio::time::sleep(at_most) => {}
            () = self.stop.requested() => {}
        }
        while let Some(ended) = self.jobs.try_join_next() {
            self.count(ended?);
        }
        Ok(())
    }

    fn count(&mut self, (id, ending): (u64, Ending)) {
        self.running.remove(&id);
        match ending {
            Ending::Succeeded => self.succeeded += 1,
            // Going on would use up a delivery of every message. Once the command has worked,
            // it is this message that is odd.
            Ending::NotRunnable(cause) if self.succeeded == 0 => {
                _ = self.fatal.get_or_insert(cause)
            }
            Ending::Failed | Ending::NotRunnable(_) => self.failed += 1,
            Ending::Fatal(cause) => _ = self.fatal.get_or_insert(cause),
        }
    }
}
