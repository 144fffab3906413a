//! Polls: consumers that take one batch under leases with a deadline, waiting for it if need be.

use std::collections::BTreeSet;
use std::time::Duration;

use fanq_filter::Filter;
use fanq_model::{BacklogId, Lease, LeaseSerial, Location, PollId, Source, Timestamp};

use super::dispatch::{MessageChoice, Next, Served};
use crate::backlog::consumers::Consumer;
use crate::engine::Engine;
use crate::messages::name::label;
use crate::record::Step;
use crate::refusal::Refusal;
use crate::timers::Timer;

#[derive(Clone, Debug)]
pub struct Poll {
    pub source: Source,
    pub limit: usize,
    /// The first message goes whatever its size. One that does not fit stays for the next poll.
    pub max_bytes: u64,
    /// `None` means the queue's, here and for `wait`.
    pub visibility: Option<Duration>,
    pub wait: Option<Duration>,
    /// The empty name means the messages without a channel.
    pub channel: Option<String>,
    pub selector: Option<Filter>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Delivery {
    pub lease: Lease,
    pub count: u32,
    pub published: Timestamp,
    pub visible_after: Timestamp,
    pub expires_at: Option<Timestamp>,
    pub location: Location,
}

/// Every poll that is not cancelled gets exactly one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PollOutcome {
    pub poll: PollId,
    pub outcome: Result<Vec<Delivery>, Refusal>,
}

#[derive(Debug)]
pub(crate) struct WaitingPoll {
    pub(crate) backlog: BacklogId,
    pub(super) want: MessageChoice,
    limit: usize,
    max_bytes: u64,
    visibility: Duration,
    deadline: Timestamp,
}

impl Engine {
    pub fn poll(&mut self, id: PollId, poll: Poll) {
        let selector = poll.selector.filter(|selector| !selector.is_empty());
        let joined = self.resolve_shared(poll.source).and_then(|backlog| {
            Ok((backlog, selector.map(|filter| self.use_selector(backlog, &filter)).transpose()?))
        });
        let (backlog, selector) = match joined {
            Ok(joined) => joined,
            Err(refusal) => {
                return self.answers.push(PollOutcome { poll: id, outcome: Err(refusal) });
            }
        };
        self.note_use(poll.source.queue);
        let defaults = &self.group_of(backlog).queue.settings;
        let deadline = self.now() + poll.wait.unwrap_or(defaults.poll_timeout);
        let waiting = WaitingPoll {
            backlog,
            want: MessageChoice {
                channel: poll.channel.as_deref().map(label),
                tags: None,
                selector,
            },
            limit: poll.limit,
            max_bytes: poll.max_bytes,
            visibility: poll.visibility.unwrap_or(defaults.visibility),
            deadline,
        };
        self.polls.insert(id, waiting);
        self.consumers_of(backlog).polls.insert(id);
        self.consumers_of(backlog).enlist(0, Consumer::Poll(id));
        if deadline > self.now() && !self.is_stopping {
            self.timers.insert((deadline, Timer::Poll(id)));
        } else {
            self.consumers_of(backlog).overdue.push(id);
        }
    }

    /// Forgets a poll without an answer. One that has been answered is left alone.
    pub fn cancel_poll(&mut self, id: PollId) -> bool {
        let Some(poll) = self.polls.remove(&id) else { return false };
        self.timers.remove(&(poll.deadline, Timer::Poll(id)));
        self.consumers_of(poll.backlog).remove(Consumer::Poll(id));
        self.consumers_of(poll.backlog).polls.remove(&id);
        if let Some(selector) = poll.want.selector {
            self.leave_selector(poll.backlog, selector);
        }
        true
    }

    /// From now on no poll waits, not even for a pass. Each still gets what there is for it.
    /// Subscribers get nothing more, or a message would use up its deliveries as they are closed.
    pub fn begin_stop(&mut self) {
        self.is_stopping = true;
        for id in self.polls.keys().copied().collect::<BTreeSet<_>>() {
            let WaitingPoll { backlog, deadline, .. } = self.polls[&id];
            // One that was overdue already needs its backlog looked at again, too.
            self.touch(backlog);
            if self.timers.remove(&(deadline, Timer::Poll(id))) {
                self.consumers_of(backlog).overdue.push(id);
            }
        }
    }

    pub fn take_answers(&mut self) -> Vec<PollOutcome> {
        std::mem::take(&mut self.answers)
    }

    pub(super) fn answer_poll(&mut self, poll: PollId, outcome: Result<Vec<Delivery>, Refusal>) {
        if self.cancel_poll(poll) {
            self.answers.push(PollOutcome { poll, outcome });
        }
    }

    pub(super) fn serve_poll(&mut self, id: PollId) -> Served {
        let poll = &self.polls[&id];
        let WaitingPoll { backlog, limit, max_bytes, visibility, .. } = *poll;
        let want = poll.want.clone();
        let serial = LeaseSerial(self.state.last.lease.0 + 1);
        let until = self.now() + visibility;
        let (mut deliveries, mut bytes) = (Vec::new(), 0);
        while deliveries.len() < limit {
            let offer = match self.next_for(backlog, &want) {
                Next::Message(offer) => offer,
                Next::Unknown if deliveries.is_empty() => return Served::Unknown,
                Next::Unknown | Next::Nothing => break,
            };
            bytes += u64::from(offer.stored.size);
            if bytes > max_bytes && !deliveries.is_empty() {
                break;
            }
            self.commit_step(backlog, offer.id, Step::Leased { serial, until });
            deliveries.push(Delivery {
                lease: Lease { message: offer.id, serial },
                count: offer.count.saturating_add(1),
                published: offer.stored.published,
                visible_after: offer.expires_at.map_or(until, |expiry| until.min(expiry)),
                expires_at: offer.expires_at,
                location: offer.stored.location,
            });
        }
        if deliveries.is_empty() {
            return Served::Nothing;
        }
        self.answer_poll(id, Ok(deliveries));
        Served::Left
    }
}
