//! Says on standard error why a command found less than its user may have expected.
//!
//! Invariant: a hint that cannot be worked out is left out, and never fails its command.

use fanq_client::types::{GroupView, Nothing, QueueSummary, QueueView};
use fanq_client::{Client, routes};

use fanq_model::text::shell_word;

use crate::commands::queue_name::QueueName;
use crate::output::note;

/// Enough to point the way, when there are thousands.
const MAX_NAMED: usize = 5;

/// For when the primary group had nothing, and may not be the one that the person meant.
pub(super) async fn other_groups(client: &Client, queue: &QueueName, dead: bool) {
    let Some(queue) = view(client, queue).await else { return };
    let count = |group: &GroupView| match &group.stats {
        Some(stats) if dead => stats.dlq.messages(),
        stats => stats.as_ref().map_or(0, |it| it.queue.messages() + group.delayed_messages),
    };
    for group in queue.backlogs.iter().skip(1).filter(|group| count(group) > 0).take(MAX_NAMED) {
        note(format_args!(
            "The group {:?} has {}; name it with --group.",
            group.group_name,
            count(group)
        ));
    }
}

/// For a listing, which counts only the primary groups.
pub(super) fn beyond_primary_groups(listed: &[QueueSummary]) {
    for queue in listed.iter().filter(|it| it.other_group_messages > 0).take(MAX_NAMED) {
        let (name, count) = (queue.settings.spell("display-name"), queue.other_group_messages);
        note(format_args!(
            "The other groups of {name:?} have {count}; see `fanq group list {}`.",
            shell_word(&name)
        ));
    }
}

pub(super) async fn unmatched_are_dropped(client: &Client, queue: &QueueName) {
    if view(client, queue).await.is_some_and(|it| it.settings.spell("keep-unmatched") == "false") {
        note(format_args!(
            "This queue drops the messages that no group takes. {}",
            how_to_keep(queue)
        ));
    }
}

pub(super) async fn history_is_off(client: &Client, queue: &QueueName) {
    if view(client, queue).await.is_some_and(|it| it.history.is_none()) {
        note(format_args!(
            "This queue keeps no history. To keep one, use `fanq queue update {} --history 7d`.",
            queue.words()
        ));
    }
}

pub(super) fn how_to_keep(queue: &QueueName) -> String {
    format!("To keep later ones, use `fanq queue update {} --keep-unmatched`.", queue.words())
}

pub(super) async fn filter_changed(client: &Client, queue: &QueueName) {
    note("The new filter judges only later messages.");
    if let Some(kept @ 1..) = view(client, queue).await.map(|it| it.unmatched_messages) {
        note(format_args!(
            "The queue keeps {kept} unmatched; `fanq redrive {} --unmatched` judges them again.",
            queue.words()
        ));
    }
}

/// Somebody who signs in may have no right to look, and a denial is logged.
async fn view(client: &Client, queue: &QueueName) -> Option<QueueView> {
    if client.signs_in() {
        None
    } else {
        queue.call(client, &routes::SHOW_QUEUE, &Nothing {}).await.ok()
    }
}
