//! Foresees what a change of a queue's settings would do to the messages that it holds.

use std::cmp::Reverse;
use std::fmt;

use fanq_model::text::counted;
use fanq_model::{Declaration, QueueId, QueueInfo, QueueSettings, Side, Timestamp};
use foldhash::HashMap;

use crate::backlog::Placing;
use crate::state::group::Group;
use crate::state::queue::Queue;
use crate::{Engine, Refusal};

/// Each message counts once for every group that holds it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Impact {
    pub past_retention: u64,
    pub past_ttl: u64,
    pub over_length: u64,
    pub over_unmatched_size: u64,
    /// These count once.
    pub out_of_history: u64,
    /// Those that would leave for a dead-letter exchange that the queue is gaining.
    pub forwarded_dead_letters: u64,
    /// Whether those past the TTL or the length limit would go to such an exchange.
    pub has_exchange: bool,
}

impl Impact {
    /// How many messages may be lost. An exchange can drop those that it is given.
    pub fn removed(&self) -> u64 {
        self.past_retention
            + self.past_ttl
            + self.over_length
            + self.over_unmatched_size
            + self.out_of_history
    }
}

/// Lists the messages, as in "3 messages that are past the TTL".
impl fmt::Display for Impact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let onward = if self.has_exchange { ", to the dead-letter exchange" } else { "" };
        let parts = [
            (self.past_retention, "message", "past the retention", ""),
            (self.past_ttl, "message", "past the TTL", onward),
            (self.over_length, "message", "over the length limit", onward),
            (self.over_unmatched_size, "unmatched message", "over the size limit", ""),
            (self.out_of_history, "message", "of the history", ""),
        ];
        let spell = |(count, noun, why, fate)| format!("{} {why}{fate}", counted(count, noun));
        let parts = parts.into_iter().filter(|(count, ..)| *count > 0);
        f.write_str(&parts.map(spell).collect::<Vec<_>>().join(" and "))
    }
}

impl Engine {
    /// It looks at every message of the queue, but only if a lifetime or a limit changes.
    pub fn impact_of(&self, id: QueueId, new: &QueueSettings) -> Result<Impact, Refusal> {
        let queue = self.shared_queue(id)?;
        Ok(self.impact_on(queue, &self.settings_in_force(&queue.info, new)))
    }

    /// `new` are the settings that would be in force.
    pub(super) fn impact_on(&self, queue: &Queue, new: &QueueSettings) -> Impact {
        let old = &queue.info.settings;
        let has_exchange = new.declaration.dead_letter_exchange.is_some();
        let out_of_history = self.history_lost_to(queue.info.id, new);
        let mut impact = Impact { has_exchange, out_of_history, ..Impact::default() };
        let changed = QueueInfo { settings: new.clone(), ..QueueInfo::clone(&queue.info) };
        let limits = |it: &QueueSettings| {
            let Declaration { message_ttl, max_length, max_length_bytes, .. } = it.declaration;
            let lengths = it.declaration.drops_head().then_some((max_length, max_length_bytes));
            let spared = (it.applied.ttl_since, it.applied.earlier_ttl);
            (it.retention, message_ttl, spared, lengths, it.max_unmatched_bytes)
        };
        for group in queue.groups.iter().map(|group| self.group_of(group.side(Side::Live))) {
            if has_exchange && old.declaration.dead_letter_exchange.is_none() {
                impact.forwarded_dead_letters += group.backlog(Side::Dead).members.len();
            }
            for side in Side::ALL.into_iter().filter(|_| limits(old) != limits(new)) {
                self.foresee(group, side, &changed, &mut impact);
            }
        }
        impact
    }

    fn foresee(&self, group: &Group, side: Side, changed: &QueueInfo, impact: &mut Impact) {
        let (backlog, placing) = (group.backlog(side), Placing::new(changed, side));
        let delays: HashMap<_, _> = backlog.delays.iter().collect();
        // The rank in which a limit drops each of the others, with the size that it counts.
        let mut limited = Vec::new();
        for message in backlog.members.iter().map(|id| self.state.messages.held(id)) {
            let has_ended = |end: Option<Timestamp>| {
                end.is_some_and(|end| end <= delays.get(&message.id).copied().unwrap_or(self.now()))
            };
            let died = backlog.deaths.get(&message.id).map(|death| death.at);
            let kept_from = backlog.renewal(message.id).or(died).unwrap_or_else(|| message.due());
            let is_leased = backlog.history(message.id).leased_until.is_some();
            if has_ended(placing.retention.map(|kept| kept_from + kept)) {
                impact.past_retention += 1;
            } else if side == Side::Unmatched {
                limited.push((0, message.stored.size));
            } else if side == Side::Live && !is_leased {
                match placing.wait_ends(&message) {
                    // One that has ended already, and waits to reach the head, is not this change's.
                    end if has_ended(end) && !has_ended(backlog.placing.wait_ends(&message)) => {
                        impact.past_ttl += 1
                    }
                    _ => {
                        limited.push((placing.of(&message).lane.priority, message.stored.body_len))
                    }
                }
            }
        }
        if group.is_one_line() {
            limited.sort_by_key(|&(priority, _)| Reverse(priority));
        }
        let mut left =
            (limited.len() as u64, limited.iter().map(|it| u64::from(it.1)).sum::<u64>());
        let QueueSettings { declaration, max_unmatched_bytes, .. } = &changed.settings;
        for (_, size) in limited {
            match side {
                Side::Unmatched if left.1.max(left.0) > *max_unmatched_bytes => {
                    impact.over_unmatched_size += 1
                }
                Side::Live
                    if declaration.drops_head() && declaration.is_exceeded_by(left.0, left.1) =>
                {
                    impact.over_length += 1
                }
                _ => return,
            }
            left = (left.0 - 1, left.1 - u64::from(size));
        }
    }
}
