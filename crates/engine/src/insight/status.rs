//! Queues, exchanges and the cell as RabbitMQ's monitors ask about them: by AMQP name, with rates.

use std::ops::AddAssign;
use std::sync::Arc;

use fanq_model::{ExchangeInfo, GroupInfo, QueueInfo, QueuePolicy, Side, Timestamp};
use serde_json::{Map, Value as Json};

use crate::backlog::tally::Stats;
use crate::engine::Engine;
use crate::rate::{Count, Rate};
use crate::routing::Exchange;
use crate::state::group::Group;

/// What has gone through a group.
#[derive(Clone, Copy, Debug, Default)]
pub struct Flow<T = Count> {
    pub accepted: T,
    pub delivered: T,
    /// The deliveries to AMQP consumers that acknowledge.
    pub pushed: T,
    pub acknowledged: T,
    pub redelivered: T,
}

/// What has been published to a cell since it started.
#[derive(Clone, Copy, Debug, Default)]
pub struct Intake<T = Count> {
    pub published: T,
    pub confirmed: T,
    /// Of those that reached no queue, as are the dropped.
    pub returned: T,
    pub dropped: T,
}

/// One group's live messages, which AMQP knows as a queue.
#[derive(Clone, Debug)]
pub struct QueueStatus {
    pub queue: Arc<QueueInfo>,
    pub group: Arc<GroupInfo>,
    pub stats: Stats,
    pub body_bytes: u64,
    pub leased_body_bytes: u64,
    pub consumers: usize,
    /// When the oldest message was published.
    pub oldest: Option<Timestamp>,
    /// When a message last came or went, unless that was a moment ago.
    pub idle_since: Option<Timestamp>,
    pub flow: Flow,
    pub policy_definition: Map<String, Json>,
}

#[derive(Clone, Debug)]
pub struct ExchangeStatus {
    pub info: Arc<ExchangeInfo>,
    pub policy: Option<Arc<QueuePolicy>>,
    pub published: Count,
    /// A message counts once for each queue that it reached.
    pub routed: Count,
}

/// A group's name as a queue.
pub fn amqp_name(queue: &QueueInfo, group: &GroupInfo) -> String {
    if group.is_primary() {
        queue.name.clone()
    } else {
        format!("{}/{}", queue.name, group.settings.name)
    }
}

impl QueueStatus {
    pub fn name(&self) -> String {
        amqp_name(&self.queue, &self.group)
    }
}

impl AddAssign for Flow {
    fn add_assign(&mut self, other: Self) {
        self.accepted += other.accepted;
        self.delivered += other.delivered;
        self.pushed += other.pushed;
        self.acknowledged += other.acknowledged;
        self.redelivered += other.redelivered;
    }
}

impl AddAssign for Intake {
    fn add_assign(&mut self, other: Self) {
        self.published += other.published;
        self.confirmed += other.confirmed;
        self.returned += other.returned;
        self.dropped += other.dropped;
    }
}

impl Group {
    #[inline]
    pub(crate) fn observe_flow(&mut self, now: Timestamp) {
        let (live, flow) = (&self.backlogs[Side::Live as usize], &mut self.flow);
        let (ledger, kinds) = (&live.ledger, &live.deliveries);
        flow.accepted.observe(now, ledger.accepted + ledger.redriven);
        flow.delivered.observe(now, ledger.delivered);
        flow.pushed.observe(now, ledger.delivered.saturating_sub(kinds.not_pushed));
        flow.acknowledged.observe(now, ledger.deleted.saturating_sub(kinds.without_ack));
        flow.redelivered.observe(now, kinds.repeated);
        self.last_touched = now;
    }
}

impl Engine {
    /// Of every group, or of the one that has this AMQP name.
    pub fn queue_statuses(&mut self, only: Option<&str>) -> Vec<QueueStatus> {
        self.dispatch();
        let all = self.state.queues.values().flat_map(|queue| queue.groups.iter().copied());
        let groups: Vec<_> = match only {
            Some(name) => self.find_backlog(name).map(|it| it.group).into_iter().collect(),
            None => all.collect(),
        };
        groups.into_iter().map(|id| self.status_of(self.group_of(id.side(Side::Live)))).collect()
    }

    fn status_of(&self, group: &Group) -> QueueStatus {
        let (live, now) = (group.backlog(Side::Live), self.now());
        let Flow { accepted, delivered, pushed, acknowledged, redelivered } = group.flow;
        let [accepted, delivered, pushed, acknowledged, redelivered] =
            [accepted, delivered, pushed, acknowledged, redelivered].map(|it| it.read(now));
        let is_idle = accepted.per_second + delivered.per_second + acknowledged.per_second == 0.0;
        QueueStatus {
            queue: Arc::clone(&group.queue),
            group: Arc::clone(&group.info),
            stats: live.tally.total(),
            body_bytes: live.tally.body_bytes(),
            leased_body_bytes: live.tally.body_bytes() - live.tally.length().1,
            consumers: live.consumers.subscribers.len(),
            oldest: live.members.first().map(|id| self.state.messages.held(id).stored.published),
            idle_since: is_idle.then_some(group.last_touched),
            flow: Flow { accepted, delivered, pushed, acknowledged, redelivered },
            policy_definition: self.state.policies.merged_definition(&group.queue.settings.applied),
        }
    }

    /// Of all by name, the default exchange first, or of one.
    pub fn exchange_statuses(&self, only: Option<&str>) -> Vec<ExchangeStatus> {
        let routes = &self.state.routes;
        let exchanges = match only {
            Some("") => vec![&routes.default],
            Some(name) => routes.exchange(name).into_iter().collect(),
            None => [vec![&routes.default], routes.exchanges()].concat(),
        };
        let status = |it: &Exchange| ExchangeStatus {
            info: Arc::clone(&it.info),
            policy: it.policy.clone(),
            published: it.published.read(self.now()),
            routed: it.routed.read(self.now()),
        };
        exchanges.into_iter().map(status).collect()
    }

    pub fn intake(&self) -> Intake {
        let Intake { published, confirmed, returned, dropped } = self.intake;
        let [published, confirmed, returned, dropped] =
            [published, confirmed, returned, dropped].map(|it: Rate| it.read(self.now()));
        Intake { published, confirmed, returned, dropped }
    }
}
