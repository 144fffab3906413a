//! `fanq receive`: prints a group's messages and deletes them.
//!
//! Invariant: a message is deleted only after all of it has been written to standard output.

mod exec;
mod printer;

use std::time::Duration;

use anyhow::Result;
use clap::builder::NonEmptyStringValueParser;
use clap::{Args, value_parser};
use fanq_client::types::{InCell, Message, Receipts, Receive, Received, Settled};
use fanq_client::{Client, ClientError, routes};
use fanq_model::PRIMARY;
use fanq_model::text::shell_word;
use http::StatusCode;
use roaring::RoaringTreemap;
use tokio::time::{Instant, sleep};

use self::printer::Printer;
use super::filter::check_syntax;
use super::hints;
use super::queue_name::QueueName;
use crate::commands::pick::side;
use crate::output::{Format, note};
use crate::signals::Stop;
use crate::units::Seconds;

const AFTER_AN_OUTAGE: Duration = Duration::from_secs(1);
/// A batch doubles while its reader keeps up. The server gives fewer if its own limit is lower.
const FIRST_BATCH: u64 = 100;
const MAX_BATCH: u64 = 1000;
const KEEPS_UP_WITHIN: Duration = Duration::from_millis(50);
/// Within OCI's 30 s, and within what proxies let a request idle.
const MAX_POLL: Duration = Duration::from_secs(20);

const EXAMPLES: &str = r#"Examples:
  fanq receive orders
  fanq receive orders --group europe --follow --json | jq .content
  fanq receive orders --limit 1 --wait 30s
  fanq receive orders --filter ':region = "eu" AND :amount > 100'
  fanq receive orders --exec 'echo "$FANQ_ID in $FANQ_ATTR_region: $(cat)"' --parallel 4
  fanq receive orders --dead --no-ack"#;

/// Print the messages that are there, or run a command for each, then delete them
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Command {
    #[command(flatten)]
    queue: QueueName,
    /// The group's name or OCID [default: the primary group]
    #[arg(long)]
    group: Option<String>,
    /// Keep waiting for more, until Ctrl-C
    #[arg(short, long)]
    follow: bool,
    /// Delete nothing, and print receipts for `ack` and `extend`. A message comes back when its
    /// visibility timeout ends
    #[arg(long)]
    no_ack: bool,
    /// Take the group's dead letters instead
    #[arg(long)]
    dead: bool,
    /// Stop after this many messages
    #[arg(short = 'n', long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    limit: Option<u64>,
    /// If nothing is there, wait this long for the first message
    #[arg(long, value_name = "DURATION", conflicts_with = "follow")]
    wait: Option<Seconds>,
    /// Only the messages that match; the others stay where they are
    #[arg(long, value_name = "EXPR")]
    filter: Option<String>,
    /// Only this channel
    #[arg(long, value_name = "ID", value_parser = NonEmptyStringValueParser::new())]
    channel: Option<String>,
    /// How long a message stays hidden from others [default: the queue's]
    #[arg(long, value_name = "DURATION", value_parser = visibility)]
    visibility: Option<Seconds>,
    /// Run this shell command for each message, with the body on its input and FANQ_ID,
    /// FANQ_ATTR_name and others in its environment. Exit 0 deletes the message; any other returns it
    #[arg(long, value_name = "COMMAND", conflicts_with = "no_ack")]
    exec: Option<String>,
    /// How many commands may run at once
    #[arg(long, value_name = "N", default_value_t = 1, requires = "exec")]
    #[arg(value_parser = value_parser!(u16).range(1..=exec::MAX_PARALLEL))]
    parallel: u16,
}

impl Command {
    pub(crate) async fn run(self, client: &Client, format: Format) -> Result<()> {
        check_syntax(self.filter.as_deref())?;
        if !client.signs_in() {
            self.say_if_stopped(client).await;
        }
        let taken = match &self.exec {
            Some(command) => exec::run(&self, client, command).await?,
            None => self.drain(client, Printer::new(format, self.no_ack)).await?,
        };
        if taken == 0 && format == Format::Table && !self.follow {
            note("No messages.");
            if self.group.is_none() {
                hints::other_groups(client, &self.queue, self.dead).await;
            }
        }
        Ok(())
    }

    async fn say_if_stopped(&self, client: &Client) {
        let (queue, group) = (&self.queue, self.group.as_deref().unwrap_or(PRIMARY));
        let view = client.ask(&routes::SHOW_GROUP, &[&queue.queue, group], &queue.in_cell()).await;
        let (state, switch) = match view {
            Ok(it) if it.resource.lifecycle_state == "INACTIVE" => ("disabled", "--enable"),
            Ok(it) if it.settings.spell("paused") == "true" && !self.dead => ("paused", "--resume"),
            _ => return,
        };
        let words = [queue.words(), shell_word(group), switch.into()].join(" ");
        note(format_args!(
            "The group is {state}, and delivers nothing until `fanq group update {words}`."
        ));
    }

    async fn drain(&self, client: &Client, mut out: Printer) -> Result<u64> {
        // Their OCIDs after the first answer, so that a rename does not change what is received.
        let (mut queue, mut group) = (self.queue.queue.clone(), self.group.clone());
        let mut stop = Stop::on_signal()?;
        let deadline = Instant::now() + self.wait.unwrap_or_default().into();
        let limit = self.limit.unwrap_or(u64::MAX);
        let mut seen = Seen::default();
        let (mut total, mut batch) = (0, FIRST_BATCH);
        while total < limit {
            let patience = self.patience(total, deadline);
            let poll = self.poll(group, batch.min(limit - total), patience);
            let Received { queue_id, consumer_group_id, mut messages } = tokio::select! {
                biased;
                () = stop.requested() => break,
                received = self.receive(client, &queue, &poll) => received?,
            };
            (queue, group) = (queue_id, Some(consumer_group_id));
            if messages.is_empty() && patience.is_zero() {
                break;
            }
            if self.no_ack {
                messages.retain(|message| seen.is_first_time(message.id));
                if seen.is_going_round() && !self.follow {
                    break;
                }
            }
            let began = Instant::now();
            let (printed, outcome) = out.print(&mut messages);
            let keeps_up = began.elapsed() < KEEPS_UP_WITHIN;
            batch = if keeps_up { MAX_BATCH.min(2 * batch) } else { FIRST_BATCH };
            match self.settle(client, (&queue, &group), &messages, printed).await {
                Err(error) if error.downcast_ref().is_some_and(|error| self.outlasts(error)) => {
                    note(format_args!("warning: the last messages may come again: {error}"));
                }
                settled => settled?,
            }
            outcome?;
            total += printed as u64;
        }
        Ok(total)
    }

    /// How long the next poll waits. `deadline` is for the first message.
    fn patience(&self, taken: u64, deadline: Instant) -> Duration {
        match taken {
            _ if self.follow => MAX_POLL,
            0 => deadline.saturating_duration_since(Instant::now()).min(MAX_POLL),
            _ => Duration::ZERO,
        }
    }

    fn poll(&self, group: Option<String>, limit: u64, patience: Duration) -> Receive {
        Receive {
            consumer_group_id: group,
            from: Some(side(false, self.dead)),
            limit: Some(limit as u32),
            timeout_in_seconds: Some(patience.as_secs_f64().ceil() as u32),
            visibility_in_seconds: self.visibility.map(|seconds| seconds.0),
            channel_id: self.channel.clone(),
            filter: self.filter.clone(),
        }
    }

    async fn receive(
        &self,
        client: &Client,
        queue: &str,
        poll: &Receive,
    ) -> Result<Received, ClientError> {
        loop {
            match client.call(&routes::RECEIVE, &[queue], &self.queue.in_cell(), poll).await {
                Err(error) if self.outlasts(&error) => note(format_args!("warning: {error}")),
                received => return received,
            }
            sleep(AFTER_AN_OUTAGE).await;
        }
    }

    /// A cell that is recovering, or going to another node, will be back.
    fn outlasts(&self, error: &ClientError) -> bool {
        self.follow && error.has_status(StatusCode::SERVICE_UNAVAILABLE)
    }

    /// Deletes the first `printed` messages, and hands the others back.
    async fn settle(
        &self,
        client: &Client,
        (queue, group): (&str, &Option<String>),
        messages: &[Message],
        printed: usize,
    ) -> Result<()> {
        let failures = async |route, messages: &[Message], visibility_in_seconds| {
            let receipts = messages.iter().filter_map(|message| message.receipt.clone()).collect();
            let given = Receipts {
                consumer_group_id: group.clone(),
                from: Some(side(false, self.dead)),
                receipts,
                visibility_in_seconds,
            };
            match messages {
                [] => Ok(0),
                _ => client
                    .call(&route, &[queue], &InCell::default(), &given)
                    .await
                    .map(|it: Settled| it.failures),
            }
        };
        let (printed, unprinted) = messages.split_at(printed);
        if !self.no_ack {
            let kept = failures(routes::DELETE, printed, None).await?;
            if kept > 0 {
                note(format_args!(
                    "warning: {kept} of the printed messages could not be deleted, and may be \
                     delivered again; if the output is read slowly, raise --visibility"
                ));
            }
        }
        failures(routes::EXTEND, unprinted, Some(0)).await?;
        Ok(())
    }
}

/// The messages that were taken and left in the queue, and so may come round again.
#[derive(Default)]
struct Seen {
    ids: RoaringTreemap,
    repeats_in_a_row: u64,
}

impl Seen {
    fn is_first_time(&mut self, id: u64) -> bool {
        let is_new = self.ids.insert(id);
        self.repeats_in_a_row = if is_new { 0 } else { self.repeats_in_a_row + 1 };
        is_new
    }

    /// A returned message keeps its place, so new ones may wait behind one full round of repeats.
    fn is_going_round(&self) -> bool {
        self.repeats_in_a_row > self.ids.len()
    }
}

fn visibility(text: &str) -> Result<Seconds, &'static str> {
    match text.parse()? {
        Seconds(0) => Err("use at least 1s, or the first messages would hide all later ones"),
        seconds => Ok(seconds),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_round_of_repeats_is_passed_over_and_a_second_ends_the_run() {
        let cases: [(&[u64], bool); 3] =
            [(&[1, 2, 1, 2], false), (&[1, 2, 1, 2, 3, 1], false), (&[1, 2, 1, 2, 1], true)];
        for (deliveries, ends) in cases {
            let mut seen = Seen::default();
            for &id in deliveries {
                seen.is_first_time(id);
            }
            assert_eq!(seen.is_going_round(), ends, "{deliveries:?}");
        }
    }
}
