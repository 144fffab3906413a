//! Drives a run through any AMQP 0-9-1 broker: persistent messages, confirmed and acknowledged.

mod address;
mod consumer;
mod link;
mod publisher;
mod rounds;
mod scenario;
mod schedule;

use std::net::Shutdown;
use std::sync::Arc;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum, value_parser};
use fanq_amqp::wire::Method;
use fanq_client::Client;
use fanq_message::TableWriter;
use serde::Serialize;
use tokio::task::JoinSet;

use self::address::AmqpUrl;
use self::link::Link;
use self::scenario::{Consumer, Plan, Route, Scenario};
use self::schedule::Schedule;
use super::bodies::Alphabet;
use super::{Run, Workload};
use crate::output::note;
use crate::signals::Stop;

const DELIVERY: &str = "delivery";
const ROUND: &str = "round";
/// Each consumer has a connection and a thread.
const MAX_CONSUMERS: u64 = 500;

#[derive(Args, Clone, Serialize)]
#[command(next_help_heading = "AMQP options")]
#[group(id = "amqp-options")]
#[serde(rename_all = "camelCase")]
pub(super) struct Options {
    /// The broker, which need not be fanq: amqp:// or amqps://. The login is the URL's, else --user's, else guest
    #[arg(long, value_name = "URL", default_value = "amqp://127.0.0.1:5672")]
    #[serde(skip)]
    amqp: String,
    /// What to measure
    #[arg(long, default_value = "queue")]
    scenario: Scenario,
    /// How many of what the scenario names [default: by scenario]
    #[arg(long, value_parser = value_parser!(u64).range(1..=100_000_000))]
    #[serde(skip_serializing_if = "Option::is_none")]
    width: Option<u64>,
    /// Publishes that may be unconfirmed at once
    #[arg(long, value_name = "N", default_value_t = 1000)]
    #[arg(value_parser = value_parser!(u64).range(1..=100_000))]
    window: u64,
    /// Connections that share the publishing, each with a window of its own
    #[arg(long, value_name = "N", default_value_t = 1)]
    #[arg(value_parser = value_parser!(u64).range(1..=MAX_CONSUMERS))]
    publishers: u64,
    /// Commit after each window of publishes, in place of confirms
    #[arg(long)]
    transactions: bool,
    /// Deliveries that a consumer may hold unacknowledged
    #[arg(long, value_name = "N", default_value_t = 1000)]
    prefetch: u16,
    /// Messages a second [default: as fast as the broker confirms]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    #[serde(skip_serializing_if = "Option::is_none")]
    rate: Option<u64>,
    /// RabbitMQ syncs before it confirms only in quorum queues
    #[arg(long, default_value = "classic")]
    queue_type: QueueType,
    /// Publish nothing, and consume what --publish-only left in --queue
    #[arg(long, requires = "queue", conflicts_with_all = ["publish_only", "rate"])]
    pub(super) drain: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
enum QueueType {
    Classic,
    Quorum,
}

impl QueueType {
    fn arguments(self) -> TableWriter {
        let mut arguments = TableWriter::default();
        if self == Self::Quorum {
            arguments.put_text("x-queue-type", "quorum");
        }
        arguments
    }
}

impl Options {
    fn width(&self) -> u64 {
        use Scenario::*;
        self.width.unwrap_or(match self.scenario {
            Queue | Dedup | Replies | Declares | Connections => 1,
            Tags | DeadLetters => 3,
            Fanout | Groups | Priorities | Delays => 10,
            Queues | Workers => 100,
            Headers | Channels | Ordered => 1000,
            Filters | Topics => 10_000,
            Sparse => 20 * 1024,
            Selector => 1_000_000,
        })
    }

    /// Whether it counts rounds of some client's work, and not messages.
    pub(super) fn has_rounds(&self) -> bool {
        matches!(self.scenario, Scenario::Replies | Scenario::Declares | Scenario::Connections)
    }

    pub(super) fn summary(&self) -> String {
        let Self { window, prefetch, scenario, .. } = self;
        let name = scenario.to_possible_value().map(|value| value.get_name().to_owned());
        let (name, width) = (name.unwrap_or_default(), self.width());
        format!("{name}, width {width}, window {window}, prefetch {prefetch}")
    }
}

/// Uses queues named after `kept`, or else ones that exist only for the run.
pub(super) async fn run(
    client: &Client,
    workload: Workload,
    options: &Options,
    kept: Option<&str>,
) -> Result<Arc<Run>> {
    let is_wide = {
        use Scenario::{Fanout, Groups, Queues, Tags, Workers};
        options.has_rounds()
            || matches!(options.scenario, Fanout | Groups | Queues | Tags | Workers)
    };
    ensure!(
        !is_wide || options.width() <= MAX_CONSUMERS,
        "this scenario has a consumer for each of --width; give at most {MAX_CONSUMERS}"
    );
    let address = AmqpUrl::parse(&options.amqp, client)?;
    let mut control = Link::open(&address)?;
    let mut driver = Driver { address, options, stop: Stop::on_signal()? };
    let name = kept.map_or_else(super::scratch_name, str::to_owned);
    let mut plan = Plan::default();
    let outcome = async {
        plan.lay_out(&name, options, &mut control, client).await?;
        match options.has_rounds() {
            true => driver.go_round(&name, workload).await,
            false => driver.drive(&plan, workload, &mut control).await,
        }
    };
    let outcome = outcome.await;
    // A refusal closes the link that it came on.
    let mut control = if outcome.is_ok() { Ok(control) } else { Link::open(&driver.address) };
    if kept.is_none() {
        control = control.and_then(|mut link| plan.remove(&mut link).map(|()| link));
    }
    if let (Err(cause), None) = (control.and_then(Link::close), kept) {
        note(format_args!("warning: the queue {name} may be left behind: {cause}"));
    }
    outcome
}

struct Driver<'a> {
    address: AmqpUrl,
    options: &'a Options,
    stop: Stop,
}

impl Driver<'_> {
    async fn go_round(&mut self, name: &str, workload: Workload) -> Result<Arc<Run>> {
        let answering =
            (self.options.scenario == Scenario::Replies).then(|| Link::open(&self.address));
        let socket = answering.transpose()?.map(|link| {
            let (socket, queue) = (link.socket(), name.to_owned());
            std::thread::spawn(move || rounds::answer(link, &queue));
            socket
        });
        let run =
            Run::start(Workload { publish_only: true, ..workload }, 1, Alphabet::Bytes, &[ROUND]);
        let shared =
            Arc::new((self.address.clone(), name.to_owned(), self.options.clone(), run.clone()));
        let mut tasks = JoinSet::new();
        for shared in std::iter::repeat_n(shared, self.options.width() as usize) {
            tasks.spawn_blocking(move || rounds::work(&shared.0, &shared.1, &shared.2, &shared.3));
        }
        let outcome = run.finish(tasks, &mut self.stop).await;
        // The clients end with their rounds.
        run.ledger.claim(workload.messages);
        socket.into_iter().flatten().for_each(|socket| _ = socket.shutdown(Shutdown::Both));
        outcome.map(|()| run)
    }

    async fn drive(
        &mut self,
        plan: &Plan,
        workload: Workload,
        control: &mut Link,
    ) -> Result<Arc<Run>> {
        let unwanted = plan.unwanted.as_ref();
        if let Some(&(ref route, messages)) = unwanted.filter(|_| !self.options.drain) {
            let workload = Workload { messages, publish_only: true, ..workload };
            let options = Options { rate: None, ..self.options.clone() };
            self.exchange(workload, 1, options, route, &[]).await?;
        }
        let consumers = if workload.publish_only { &[] } else { &plan.consumers[..] };
        let options = self.options.clone();
        let run = self.exchange(workload, plan.copies(), options, &plan.route, consumers).await?;

        for queue in &plan.bystanders {
            run.ledger.misdeliver(scenario::waiting(control, queue)?);
        }
        // A message that never arrived is already reported as lost.
        for Consumer { queue, .. } in consumers.iter().filter(|_| run.ledger.faults().lost == 0) {
            let left = scenario::waiting(control, queue)?;
            let expected = unwanted.map_or(0, |&(_, count)| count);
            ensure!(left == expected, "{queue} holds {left} messages, where {expected} should be");
        }
        Ok(run)
    }

    /// Connects everybody first, so that the clock covers only the traffic.
    async fn exchange(
        &mut self,
        workload: Workload,
        copies: u64,
        options: Options,
        route: &Route,
        consumers: &[Consumer],
    ) -> Result<Arc<Run>> {
        let mut sockets = Vec::new();
        let mut connect = |first: Method<'_>| {
            let mut link = Link::open(&self.address)?;
            link.call(first)?;
            sockets.push(link.socket()?);
            anyhow::Ok(link)
        };
        let qos = Method::BasicQos { size: 0, count: options.prefetch, global: false };
        let links = consumers.iter().map(|_| connect(qos)).collect::<Result<Vec<_>>>()?;
        let mode = match options.transactions {
            true => Method::TxSelect,
            false => Method::ConfirmSelect { no_wait: false },
        };
        let publishers = if options.drain { 0 } else { options.publishers };
        let publishing = (0..publishers).map(|_| connect(mode)).collect::<Result<Vec<_>>>()?;

        let mut of_kind = vec![0; route.kinds.len()];
        (0..workload.messages).for_each(|sequence| of_kind[route.kind_of(sequence)] += 1);

        let run = Run::start(workload, copies, Alphabet::Bytes, &[DELIVERY]);
        let schedule = Schedule::start(workload.messages, options.rate);
        let shared = Arc::new((run.clone(), route.clone(), schedule));
        let mut tasks = JoinSet::new();
        for (link, consumer) in links.into_iter().zip(consumers.iter().cloned()) {
            let (shared, due) =
                (shared.clone(), consumer.kind.map_or(workload.messages, |it| of_kind[it]));
            tasks.spawn_blocking(move || {
                let (run, route, schedule) = &*shared;
                consumer::consume(link, &consumer, due, route, schedule, run)
            });
        }
        for (link, first) in publishing.into_iter().zip(0..) {
            let (shared, options) = (shared.clone(), options.clone());
            tasks.spawn_blocking(move || {
                let (run, route, schedule) = &*shared;
                publisher::publish(link, first, route, &options, schedule, run)
            });
        }
        if options.drain {
            run.ledger.confirm(workload.messages);
        }
        let outcome = run.finish(tasks, &mut self.stop).await;
        // Only this ends a thread that is still reading or writing.
        sockets.iter().for_each(|socket| _ = socket.shutdown(Shutdown::Both));
        outcome.map(|()| run)
    }
}
