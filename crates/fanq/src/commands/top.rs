//! `fanq top`: shows each group's rates, backlog and consumers, again and again.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::{Args, value_parser};
use fanq_client::types::{ActivityQuery, GroupActivity, List, QueueActivity};
use fanq_client::{Client, routes};
use fanq_model::PRIMARY;
use serde_json::{Value as Json, json};
use terminal_size::{Height, terminal_size};

use crate::output::{Format, print};
use crate::signals::Stop;
use crate::table::{Table, or_dash};
use crate::units::Seconds;

const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";
#[rustfmt::skip]
const HEADER: [&str; 11] = [
    "QUEUE", "GROUP", "IN/S", "OUT/S", "DONE/S", "WAITING", "IN-FLIGHT", "DELAYED", "DEAD",
    "OLDEST", "CONSUMERS",
];

const EXAMPLES: &str = "Examples:
  fanq top
  fanq top orders --interval 5s
  fanq top --json --count 60 > minute.jsonl";

/// Watch each group's rates, backlog, oldest message and consumers
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Command {
    /// Only this queue, by name or OCID
    queue: Option<String>,
    /// Only this cell (virtual host)
    #[arg(long, value_name = "NAME")]
    cell: Option<String>,
    /// The time between samples, over which the rates are measured
    #[arg(long, value_name = "DURATION", default_value = "1s", value_parser = interval)]
    interval: Seconds,
    /// Stop after this many samples [default: until Ctrl-C on a terminal, else 1]
    #[arg(short = 'n', long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    count: Option<u64>,
    /// Print one sample and end, also on a terminal
    #[arg(long, conflicts_with = "count")]
    once: bool,
}

impl Command {
    pub(crate) async fn run(self, client: &Client, format: Format) -> Result<()> {
        let mut stop = Stop::on_signal()?;
        tokio::select! {
            () = stop.requested() => Ok(()),
            outcome = self.watch(client, format) => outcome,
        }
    }

    async fn watch(&self, client: &Client, format: Format) -> Result<()> {
        let is_live = io::stdout().is_terminal() && !self.once && self.count.is_none();
        let count = self.count.unwrap_or(if is_live { u64::MAX } else { 1 });
        let query = ActivityQuery { queue_id: self.queue.clone(), cell: self.cell.clone() };
        let mut before = (client.ask(&routes::ACTIVITY, &[], &query).await?.items, Instant::now());
        for sample in 0..count {
            tokio::time::sleep(self.interval.into()).await;
            let (List { items: queues, unavailable_cells }, now) =
                (client.ask(&routes::ACTIVITY, &[], &query).await?, Instant::now());
            let rates = rates(&queues, &before.0, now - before.1);
            let warning = super::describe::unavailable(&unavailable_cells)
                .map(|it| format!("\nwarning: {it}\n"));
            let tables = || tables(&queues, &rates) + warning.as_deref().unwrap_or_default();
            print(&match format {
                Format::Json => {
                    let mut line = json!({ "time": format!("{:.3}", jiff::Timestamp::now()), "queues": with_rates(&queues, &rates) });
                    if warning.is_some() {
                        line["unavailableCells"] = json!(unavailable_cells);
                    }
                    format!("{line}\n")
                }
                Format::Table if is_live => {
                    format!("{CLEAR_SCREEN}{}", fit_to_screen(tables()))
                }
                Format::Table if sample > 0 => format!("\n{}", tables()),
                Format::Table => tables(),
            })?;
            before = (queues, now);
        }
        Ok(())
    }
}

/// A frame taller than the screen would scroll its own header away.
fn fit_to_screen(frame: String) -> String {
    let height = terminal_size().map_or(usize::MAX, |(_, Height(rows))| rows.into());
    // The cursor rests on the last row.
    let (room, lines) = (height.max(4) - 1, frame.lines().count());
    if lines <= room {
        return frame;
    }
    let shown: String = frame.split_inclusive('\n').take(room - 1).collect();
    format!("{shown}({} more lines; name a queue, or use --once)\n", lines - (room - 1))
}

/// By a group's OCID: the messages accepted, delivered and deleted in a second.
type Rates = BTreeMap<String, [f64; 3]>;

fn rates(queues: &[QueueActivity], before: &[QueueActivity], elapsed: Duration) -> Rates {
    let totals = |it: &GroupActivity| [it.accepted_total, it.delivered_total, it.deleted_total];
    let before: HashMap<_, _> =
        before.iter().flat_map(|queue| &queue.groups).map(|it| (&it.id, totals(it))).collect();
    let of_group = |group: &GroupActivity| {
        let (now, then) = (totals(group), before.get(&group.id).copied().unwrap_or_default());
        // A crash can undo the last deliveries and deletes, so a total may fall.
        (
            group.id.clone(),
            [0, 1, 2].map(|n| now[n].saturating_sub(then[n]) as f64 / elapsed.as_secs_f64()),
        )
    };
    queues.iter().flat_map(|queue| &queue.groups).map(of_group).collect()
}

fn with_rates(queues: &[QueueActivity], rates: &Rates) -> Json {
    let mut shown = json!(queues);
    for (at, queue) in queues.iter().enumerate() {
        for (place, group) in queue.groups.iter().enumerate() {
            let names = ["acceptedPerSecond", "deliveredPerSecond", "deletedPerSecond"];
            names
                .into_iter()
                .zip(rates[&group.id])
                .for_each(|(name, rate)| shown[at]["groups"][place][name] = rate.into());
        }
    }
    shown
}

fn tables(queues: &[QueueActivity], rates: &Rates) -> String {
    let has_cells = queues.windows(2).any(|pair| pair[0].cell != pair[1].cell);
    let name = |queue: &QueueActivity| match has_cells {
        true => format!("{} ({})", queue.display_name, queue.cell),
        false => queue.display_name.clone(),
    };
    let mut rows = Vec::new();
    for queue in queues {
        rows.extend(
            queue.groups.iter().map(|it| row(name(queue), it, rates[&it.id], it.id == queue.id)),
        );
    }
    let mut text = Table::new(HEADER, rows).to_string();
    let missed = queues.iter().filter(|queue| queue.unmatched > 0 || queue.dropped_total > 0);
    let missed: Vec<_> = missed
        .map(|it| [name(it), it.unmatched.to_string(), it.dropped_total.to_string()])
        .collect();
    if !missed.is_empty() {
        text += &format!("\n{}", Table::new(["QUEUE", "UNMATCHED-KEPT", "DROPPED"], missed));
    }
    text
}

fn row(queue: String, group: &GroupActivity, rates: [f64; 3], is_primary: bool) -> [String; 11] {
    let name = if is_primary { PRIMARY } else { &group.display_name };
    let rate = |rate: f64| format!("{rate:.*}", usize::from(rate > 0.0 && rate < 10.0));
    [
        queue,
        match (group.is_enabled, group.is_paused) {
            (false, _) => format!("{name} (disabled)"),
            (true, true) => format!("{name} (paused)"),
            (true, false) => name.to_owned(),
        },
        rate(rates[0]),
        rate(rates[1]),
        rate(rates[2]),
        group.waiting.to_string(),
        group.in_flight.to_string(),
        group.delayed.to_string(),
        group.dead.to_string(),
        or_dash(&group.oldest_age_in_seconds.map(|it| age(it as u64)).unwrap_or_default()),
        group.consumers.to_string(),
    ]
}

fn age(seconds: u64) -> String {
    match seconds {
        0..60 => format!("{seconds}s"),
        60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        3600..86_400 => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
        _ => format!("{}d{:02}h", seconds / 86_400, seconds / 3600 % 24),
    }
}

fn interval(text: &str) -> Result<Seconds, &'static str> {
    match text.parse()? {
        Seconds(0) => Err("use at least 1s"),
        seconds => Ok(seconds),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample(accepted: u64, delivered: u64, deleted: u64) -> [QueueActivity; 1] {
        let group = json!({
            "id": "q", "displayName": "g", "isEnabled": true, "isPaused": false,
            "waiting": 0, "inFlight": 0,
            "delayed": 0, "dead": 0, "oldestAgeInSeconds": 3725.5, "consumers": 0,
            "acceptedTotal": accepted, "deliveredTotal": delivered, "deletedTotal": deleted,
        });
        let queue = json!({
            "id": "q", "displayName": "orders", "cell": "/", "publishedTotal": 0,
            "droppedTotal": 0, "unmatched": 0, "groups": [group],
        });
        [serde_json::from_value(queue).unwrap()]
    }

    #[test]
    fn a_rate_is_the_rise_per_second_and_never_negative() {
        let now = sample(300, 15, 4);
        let rates = rates(&now, &sample(100, 10, 9), Duration::from_secs(2));
        let shown = row("orders".to_owned(), &now[0].groups[0], rates["q"], true).join(" ");
        assert_eq!(shown, "orders primary 100 2.5 0 0 0 0 0 1h02m 0");
    }
}
