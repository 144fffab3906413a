//! The name, meaning and source of each metric but those of requests, which are in `encode`.
//! `docs/metrics.md` lists them all.
//!
//! The encoder adds the prefix `fanq_`, and `_total` to a counter, and escapes label values.

use std::sync::atomic::Ordering::Relaxed;
use std::time::UNIX_EPOCH;

use Read::{Counter, Gauge, Seconds, Spent};
use fanq_broker::{Memory, Share, StorageReport};
use fanq_cluster::Figures;
use fanq_engine::{GroupReport, HistoryReport, QueueReport, TagReport, TagSummary};
use fanq_listen::Census;

use super::CellFigures;
use super::process::Process;
use crate::Host;
use crate::metrics::traffic::Meter;

/// How a figure is read from a report.
pub(super) enum Read<T> {
    Counter(fn(&T) -> u64),
    Gauge(fn(&T) -> u64),
    Seconds(fn(&T) -> f64),
    /// A counter of seconds.
    Spent(fn(&T) -> f64),
}

/// A name, a meaning and a source.
pub(super) type Family<T> = (&'static str, &'static str, Read<T>);

pub(super) const OF_QUEUES: &[Family<QueueReport>] = &[
    ("published", "Messages published.", Counter(|q| q.published)),
    ("dropped_messages", "Messages that no group took, not kept.", Counter(|q| q.dropped)),
    ("repeated_messages", "Publishes that were repeats, not stored.", Counter(|q| q.repeats)),
    (
        "unmatched_kept",
        "Messages that no group took, kept.",
        Counter(|q| q.unmatched.ledger.accepted),
    ),
    ("unmatched_messages", "Unmatched messages held.", Gauge(|q| q.unmatched.stats.waiting)),
    ("unmatched_bytes", "Size of the unmatched messages held.", Gauge(|q| q.unmatched.stats.bytes)),
    (
        "unmatched_rescued",
        "Unmatched messages that found a group.",
        Counter(|q| q.unmatched.ledger.rescued),
    ),
    (
        "unmatched_expired",
        "Unmatched messages that expired.",
        Counter(|q| q.unmatched.ledger.expired),
    ),
    ("unmatched_purged", "Unmatched messages purged.", Counter(|q| q.unmatched.ledger.purged)),
    (
        "unmatched_discarded",
        "Unmatched messages dropped for room.",
        Counter(|q| q.unmatched.ledger.discarded),
    ),
];

/// Only a queue with a history has these.
pub(super) const OF_HISTORIES: &[Family<HistoryReport>] = &[
    ("history_messages", "Messages in the history.", Gauge(|h| h.messages)),
    ("history_bytes", "Size of the history, as its cap counts it.", Gauge(|h| h.bytes)),
    (
        "history_dropped_for_size",
        "Messages that left the history at its cap.",
        Counter(|h| h.over_size),
    ),
    (
        "history_dropped_for_disk",
        "Messages that left it for the disk's sake.",
        Counter(|h| h.for_disk),
    ),
];

pub(super) const OF_GROUPS: &[Family<GroupReport>] = &[
    ("accepted", "Messages published or backfilled.", Counter(|g| g.live.ledger.accepted)),
    ("redriven", "Dead or unmatched messages put in.", Counter(|g| g.live.ledger.redriven)),
    ("waiting_messages", "Messages ready for delivery.", Gauge(|g| g.live.stats.waiting)),
    ("delayed_messages", "Messages that are not due yet.", Gauge(|g| g.live.stats.delayed)),
    ("leased_messages", "Messages in flight.", Gauge(|g| g.live.stats.leased)),
    ("deleted", "Messages deleted by consumers.", Counter(|g| g.live.ledger.deleted)),
    ("dead_lettered", "Messages moved to dead letters.", Counter(|g| g.live.ledger.dead_lettered)),
    ("expired", "Messages that outlived retention.", Counter(|g| g.live.ledger.expired)),
    ("purged", "Messages purged, moved or erased.", Counter(|g| g.live.ledger.purged)),
    ("discarded", "Messages given up and not kept.", Counter(|g| g.live.ledger.discarded)),
    ("delivered", "Deliveries, repeats included.", Counter(|g| g.live.ledger.delivered)),
    ("backlog_bytes", "Size of the group's live messages.", Gauge(|g| g.live.stats.bytes)),
    (
        "oldest_message_age_seconds",
        "Age of the oldest message, or 0.",
        Seconds(|g| g.live.oldest_age.unwrap_or_default().as_secs_f64()),
    ),
    (
        "consumers",
        "AMQP consumers, and polls that are waiting.",
        Gauge(|g| (g.live.consumers + g.dead.consumers) as u64),
    ),
    ("group_enabled", "1 if new messages are taken.", Gauge(|g| g.info.settings.enabled.into())),
    ("group_paused", "1 if deliveries are paused.", Gauge(|g| g.info.settings.paused.into())),
    ("dead_letters", "Dead letters held.", Gauge(|g| g.dead.stats.waiting + g.dead.stats.leased)),
    ("dead_letter_bytes", "Size of the dead letters held.", Gauge(|g| g.dead.stats.bytes)),
    ("dead_letters_rescued", "Dead letters put back.", Counter(|g| g.dead.ledger.rescued)),
    ("dead_letters_deleted", "Dead letters deleted.", Counter(|g| g.dead.ledger.deleted)),
    ("dead_letters_expired", "Dead letters that expired.", Counter(|g| g.dead.ledger.expired)),
    ("dead_letters_purged", "Dead letters purged.", Counter(|g| g.dead.ledger.purged)),
];

pub(super) const OF_TAG_SUMMARIES: &[Family<TagSummary>] = &[
    (
        "unclaimed_messages",
        "Waiting messages whose tag no consumer takes.",
        Gauge(|t| t.unclaimed_messages),
    ),
    (
        "other_tag_messages",
        "Waiting messages whose tag has no series.",
        Gauge(|t| t.other_messages),
    ),
];

pub(super) const OF_TAGS: &[Family<TagReport>] = &[
    ("tag_waiting_messages", "Messages with the tag that are ready.", Gauge(|t| t.waiting)),
    ("tag_consumers", "Consumers that take the tag.", Gauge(|t| t.consumers as u64)),
];

pub(super) const OF_AVAILABILITY: &[Family<bool>] =
    &[("cell_available", "0 while the cell gives no figures.", Gauge(|&it| it.into()))];

pub(super) const OF_CELLS: &[Family<CellFigures>] = &[
    ("unroutable_messages", "Messages that reached no queue.", Counter(|c| c.unroutable)),
    ("over_quota_messages", "Messages over AMQP that a quota refused.", Counter(|c| c.over_quota)),
];

pub(super) const OF_STORAGE: &[Family<StorageReport>] = &[
    ("storage_used_bytes", "Size of the journal.", Gauge(|s| s.stored_bytes)),
    ("storage_live_bytes", "Size of the messages still needed.", Gauge(|s| s.live_bytes)),
    ("storage_full", "1 while publishing is stopped for space.", Gauge(|s| s.full.into())),
    ("storage_syncs", "Syncs of the journal.", Counter(|s| s.syncs)),
    ("storage_synced_bytes", "Bytes made durable.", Counter(|s| s.synced_bytes)),
    ("storage_checkpoints", "Checkpoints written.", Counter(|s| s.checkpoints)),
    ("storage_copied_bytes", "Bytes copied forward to free space.", Counter(|s| s.copied_bytes)),
];

/// A database does not tell these.
pub(super) const OF_DISKS: &[Family<StorageReport>] = &[
    ("storage_free_bytes", "Free space on the journal's disk.", Gauge(|s| s.free_bytes)),
    ("storage_capacity_bytes", "Size of the journal's disk.", Gauge(|s| s.capacity_bytes)),
];

pub(super) const OF_MEMORY: &[Family<Memory>] =
    &[("memory_budget_bytes", "The limit on messages in memory.", Gauge(|m| m.budget() as u64))];

pub(super) const OF_BUILDS: &[Family<()>] =
    &[("build_info", "Always 1; its label has the version.", Gauge(|()| 1))];

pub(super) const OF_HOSTS: &[Family<Host>] = &[(
    "process_start_time_seconds",
    "When the process started, since 1970.",
    Gauge(|h| h.started.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()),
)];

pub(super) const OF_PROCESSES: &[Family<Process>] = &[
    ("process_resident_memory_bytes", "Memory in use.", Gauge(|p| p.resident_bytes)),
    ("process_cpu_seconds", "CPU time used so far.", Spent(|p| p.cpu_seconds)),
    ("process_open_fds", "Open files and sockets.", Gauge(|p| p.open_files)),
    ("process_max_fds", "The limit on them.", Gauge(|p| p.max_files)),
];

pub(super) const OF_LISTENERS: &[Family<Census>] = &[
    ("connections", "Open connections.", Gauge(|c| c.open.load(Relaxed))),
    ("connections_accepted", "Connections accepted.", Counter(|c| c.accepted.load(Relaxed))),
    (
        "connections_refused",
        "Connections closed for want of room.",
        Counter(|c| c.refused.load(Relaxed)),
    ),
];

pub(super) const OF_STOMP: &[Family<u64>] =
    &[("stomp_frames", "STOMP frames, in either direction.", Counter(|count| *count))];

pub(super) const OF_SHARES: &[Family<Share>] = &[
    ("memory_used_bytes", "Size of the messages in memory.", Gauge(|s| s.used() as u64)),
    ("memory_waiting", "Connections that wait for memory.", Gauge(|s| s.waiting() as u64)),
];

pub(super) const OF_NODES: &[Family<Figures>] = &[
    ("cluster_lease_held", "1 while this node may serve cells.", Gauge(|n| n.holds_lease.into())),
    (
        "cluster_synchronous_standby",
        "1 if commits wait for a standby.",
        Gauge(|n| n.has_synchronous_standby.into()),
    ),
    ("cluster_live_nodes", "Nodes that renew their leases.", Gauge(|n| n.live_nodes)),
    ("cluster_cells", "Cells in the cluster.", Gauge(|n| n.cells)),
    ("cluster_own_cells", "Cells that this node serves.", Gauge(|n| n.own_cells)),
    ("cluster_unserved_cells", "Cells that no live node serves.", Gauge(|n| n.unserved_cells)),
    ("cluster_takeovers", "Times that this node has taken a cell.", Counter(|n| n.takeovers)),
    ("cluster_turned_away", "Clients whose cell was out of reach.", Counter(|n| n.unserved)),
];

pub(super) const OF_FORWARDING: &[Family<u64>] =
    &[("cluster_forwarded", "Requests and connections passed on.", Counter(|count| *count))];

pub(super) const OF_METERS: &[Family<Meter>] = &[
    ("request_bytes", "Size of request bodies.", Counter(|m| m.request_bytes.get())),
    ("response_bytes", "Size of successful answers.", Counter(|m| m.response_bytes.get())),
];
