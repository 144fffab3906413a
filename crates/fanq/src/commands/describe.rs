//! Shows queues, groups and listings, with the numbers of their messages.

use std::fmt::Display;

use anyhow::{Result, ensure};
use bytesize::ByteSize;
use fanq_client::types::{GroupList, GroupView, List, QueueFields, QueueSummary, QueueView, Stats};
use fanq_model::settings::{Setting, Settings, Value};
use fanq_model::{PRIMARY, QueueSettings};
use serde::Serialize;
use serde_json::json;

use super::hints;
use crate::output::{Format, note};
use crate::table::{Table, or_dash};

type Row = (&'static str, String);

/// The settings that `queue show` has a line of its own for. The others show once they are set.
#[rustfmt::skip]
const ALWAYS_SHOWN: [&str; 16] = [
    "history", "max-history-bytes",
    "display-name", "compartment", "retention", "visibility", "poll-timeout", "max-deliveries", "channel-limit",
    "consumer-groups", "tag-header", "tag-match", "keep-unmatched", "max-unmatched-bytes", "dedup-window", "ordered",
];

/// JSON has no place to say that a cell is missing, so then the command fails.
pub(super) fn list<T: Serialize, D: Display>(
    format: Format,
    list: &List<T>,
    table: impl FnOnce(&[T]) -> D,
) -> Result<()> {
    format.print(&list.items, |items| table(items))?;
    if let Some(warning) = unavailable(&list.unavailable_cells) {
        ensure!(format == Format::Table, warning);
        note(format_args!("warning: {warning}"));
    }
    Ok(())
}

pub(super) fn unavailable(cells: &[String]) -> Option<String> {
    let names = Vec::from_iter(cells.iter().map(|name| format!("the cell {name:?}"))).join(" and ");
    (!cells.is_empty())
        .then(|| format!("the listing lacks {names}, which gave no answer; try again shortly"))
}

pub(super) fn queues(format: Format, queues: &List<QueueSummary>) -> Result<()> {
    let row = |queue: &QueueSummary| {
        let [waiting, in_flight, dead, _] = counts(&queue.stats).map(|(_, count)| count);
        let [name, compartment] =
            ["display-name", "compartment"].map(|it| queue.settings.spell(it));
        [name, waiting, in_flight, dead, compartment, queue.resource.id.clone()]
    };
    list(format, queues, |all| {
        Table::new(
            ["NAME", "WAITING", "IN-FLIGHT", "DEAD", "COMPARTMENT", "ID"],
            all.iter().map(row),
        )
    })?;
    if format == Format::Table {
        hints::beyond_primary_groups(&queues.items);
    }
    Ok(())
}

pub(super) fn queue(format: Format, queue: QueueView) -> Result<()> {
    let has_groups = queue.settings.get("consumer-groups") == Value::Flag(true);
    let (mut shown, groups) = (json!(queue), if has_groups { &queue.backlogs[..] } else { &[] });
    shown["consumerGroups"] = json!(groups);
    format.print(&shown, |_| {
        let mut rows = properties(&queue);
        if !has_groups {
            let state = queue.backlogs.iter().take(1).map(state).filter(|it| it != "enabled");
            rows.extend(state.map(|state| ("State", state)));
            rows.extend(queue.backlogs.iter().take(1).flat_map(timing).chain(counts(&queue.stats)));
        }
        let tables = [
            Some(Table::properties(rows).to_string()),
            origin_table(&queue),
            has_groups.then(|| group_table(groups).to_string()),
            tag_table(&queue.backlogs),
        ];
        Vec::from_iter(tables.into_iter().flatten()).join("\n")
    })?;
    queue.notes.iter().for_each(note);
    Ok(())
}

pub(super) fn group(format: Format, group: &GroupView) -> Result<()> {
    format.print(group, |group| {
        let maximum = group.settings.spell("max-deliveries").replace("inherit", "as the queue");
        let settings = [
            ("Name", group.group_name.clone()),
            ("ID", group.group_id.clone()),
            ("State", state(group)),
            ("Filter", or_dash(&group.settings.spell("filter"))),
            ("Max deliveries", max_deliveries(maximum)),
        ];
        Table::properties(settings.into_iter().chain(timing(group)).chain(counts(&group.stats)))
    })?;
    group.notes.iter().for_each(note);
    Ok(())
}

pub(super) fn groups(
    format: Format,
    GroupList { has_consumer_groups, mut items }: GroupList,
) -> Result<()> {
    let is_paused = items.first().is_some_and(|primary| state(primary) == "paused");
    items.retain(|_| has_consumer_groups);
    format.print(&items, |groups| group_table(groups))?;
    if !has_consumer_groups && format == Format::Table {
        let paused = if is_paused { ", which is paused" } else { "" };
        note(format_args!(
            "The queue has only its primary group{paused}; `fanq group create` adds another."
        ));
    }
    Ok(())
}

fn group_table(groups: &[GroupView]) -> Table<9> {
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_key(|group| (group.group_id != group.queue_id, &group.group_name));
    let row = |group: &GroupView| {
        let [backoff, delayed] = timing(group).map(|(_, text)| text);
        let [waiting, in_flight, dead, _] = counts(&group.stats).map(|(_, count)| count);
        let is_primary = group.group_id == group.queue_id;
        let filter = if is_primary {
            format!("({PRIMARY})")
        } else {
            or_dash(&group.settings.spell("filter"))
        };
        [
            group.group_name.clone(),
            state(group),
            waiting,
            in_flight,
            dead,
            delayed,
            backoff,
            filter,
            group.group_id.clone(),
        ]
    };
    Table::new(
        ["GROUP", "STATE", "WAITING", "IN-FLIGHT", "DEAD", "DELAYED", "BACKOFF", "FILTER", "ID"],
        groups.into_iter().map(row),
    )
}

fn properties(queue: &QueueView) -> Vec<Row> {
    let (amqp, spell) = (&queue.amqp, |name| queue.settings.spell(name));
    let mut maximum = max_deliveries(spell("max-deliveries"));
    if let Some(own) = queue
        .capabilities
        .iter()
        .find_map(|it| it.get("primaryConsumerGroupDeadLetterQueueDeliveryCount"))
    {
        maximum +=
            &format!(" (fixed at {} for the primary group)", max_deliveries(own.to_string()));
    }
    let flags = [
        Some(if amqp.durable { "durable" } else { "transient" }),
        amqp.exclusive.then_some("exclusive"),
        amqp.auto_delete.then_some("auto-delete"),
    ];
    let arguments =
        Vec::from_iter(amqp.arguments.iter().map(|(name, value)| format!("{name}={value}")));
    let tag_header = match spell("tag-header").as_str() {
        "" => or_dash(""),
        header => format!("{header} (match: {})", spell("tag-match")),
    };
    let unmatched = match (spell("keep-unmatched") == "true", queue.unmatched_messages) {
        (true, held) => format!("kept, up to {} ({held} held)", spell("max-unmatched-bytes")),
        (false, 0) => "dropped".to_owned(),
        (false, held) => format!("dropped ({held} still held)"),
    };
    let dedup_window = match spell("dedup-window").as_str() {
        "0s" => "off".to_owned(),
        window => format!("{window} (repeats: {})", queue.repeated_messages),
    };
    let mut rows = vec![
        ("Name", spell("display-name")),
        ("ID", queue.resource.id.clone()),
        ("Compartment", spell("compartment")),
        ("Created", queue.resource.time_created.clone()),
        ("Retention", spell("retention")),
        ("Visibility", spell("visibility")),
        ("Poll timeout", spell("poll-timeout")),
        ("Max deliveries", maximum),
        ("Channel limit", spell("channel-limit") + "%"),
        ("Ordered", if spell("ordered") == "true" { "yes" } else { "no" }.to_owned()),
        ("Dedup window", dedup_window),
        ("Unmatched", unmatched),
        ("History", history(queue)),
    ];
    let plain = QueueFields::of(&QueueSettings::new("", ""), |_| true);
    let is_set = |row: &&Setting<_>| {
        !ALWAYS_SHOWN.contains(&row.name) && queue.settings.get(row.name) != plain.get(row.name)
    };
    rows.extend(
        QueueSettings::TABLE
            .iter()
            .filter(is_set)
            .map(|row| (row.label, or_dash(&spell(row.name)))),
    );
    rows.extend([
        ("Cell", queue.cell.clone()),
        ("AMQP name", amqp.name.clone()),
        ("AMQP flags", Vec::from_iter(flags.into_iter().flatten()).join(", ")),
        ("AMQP arguments", or_dash(&arguments.join(", "))),
        ("Tag header", tag_header),
        (
            "Consumers",
            queue.backlogs.iter().map(|it| it.consumers).fold(0, u64::saturating_add).to_string(),
        ),
    ]);
    rows
}

fn history(queue: &QueueView) -> String {
    let [span, most] = ["history", "max-history-bytes"].map(|name| queue.settings.spell(name));
    let Some(it) = &queue.history else { return span };
    let early = [(it.dropped_for_size, "at that size"), (it.dropped_for_disk, "for lack of disk")];
    let early = early.into_iter().filter(|(count, _)| *count > 0);
    let early = String::from_iter(early.map(|(count, why)| format!("; {count} went early {why}")));
    let (held, size, since) = (it.messages, ByteSize(it.size_in_bytes), &it.complete_since);
    format!("{span}, up to {most} ({held} held in {size}, all since {since}{early})")
}

/// `None` while every setting has its default.
fn origin_table(queue: &QueueView) -> Option<String> {
    let row = |row: &Setting<QueueSettings>| {
        Some([
            row.name.into(),
            or_dash(&queue.settings.spell(row.name)),
            queue.origins.get(row.name)?.clone(),
        ])
    };
    let rows = QueueSettings::TABLE.iter().filter_map(row);
    (!queue.origins.is_empty()).then(|| Table::new(["SETTING", "VALUE", "FROM"], rows).to_string())
}

fn timing(group: &GroupView) -> [Row; 2] {
    [("Backoff", group.settings.spell("backoff")), ("Delayed", group.delayed_messages.to_string())]
}

fn counts(stats: &Option<Stats>) -> [Row; 4] {
    let shown = |show: fn(&Stats) -> String| or_dash(&stats.as_ref().map(show).unwrap_or_default());
    [
        ("Waiting", shown(|it| it.queue.visible_messages.to_string())),
        ("In flight", shown(|it| it.queue.in_flight_messages.to_string())),
        ("Dead letters", shown(|it| it.dlq.messages().to_string())),
        ("Size", shown(|it| ByteSize(it.queue.size_in_bytes).to_string())),
    ]
}

fn max_deliveries(count: String) -> String {
    if count == "0" { "no maximum".into() } else { count }
}

fn state(group: &GroupView) -> String {
    match (group.resource.lifecycle_state.as_str(), group.backfilling_messages) {
        ("INACTIVE", _) => "disabled",
        (_, 0) if group.settings.get("paused") == Value::Flag(true) => "paused",
        (_, 0) => "enabled",
        _ => "backfilling",
    }
    .to_owned()
}

/// `None` while no tagged message waits.
fn tag_table(groups: &[GroupView]) -> Option<String> {
    let rows: Vec<_> = groups.iter().flat_map(tag_rows).collect();
    (!rows.is_empty()).then(|| match groups.len() {
        1 => {
            Table::new(["TAG", "WAITING", "CONSUMERS"], rows.into_iter().map(|[_, rest @ ..]| rest))
                .to_string()
        }
        _ => Table::new(["GROUP", "TAG", "WAITING", "CONSUMERS"], rows).to_string(),
    })
}

fn tag_rows(group: &GroupView) -> Vec<[String; 4]> {
    let row = |tag: &str, waiting: u64, consumers| {
        [group.group_name.clone(), tag.to_owned(), waiting.to_string(), consumers]
    };
    let (mut rows, mut unclaimed_others) = (Vec::new(), group.unclaimed_messages);
    for tag in &group.tags {
        let consumers = if tag.unclaimed {
            unclaimed_others = unclaimed_others.saturating_sub(tag.waiting_messages);
            "NO CONSUMER".to_owned()
        } else {
            tag.consumers.to_string()
        };
        rows.push(row(&tag.tag, tag.waiting_messages, consumers));
    }
    if group.other_tag_messages > 0 {
        let consumers = match unclaimed_others {
            0 => or_dash(""),
            count => format!("NO CONSUMER for {count}"),
        };
        rows.push(row("(other tags)", group.other_tag_messages, consumers));
    }
    rows
}
