//! What consumers do, and what must be true of each delivery as its consumer sees it.

use std::collections::BTreeMap;
use std::time::Duration;

use fanq_engine::{
    Consume, Delivered, Notice, Poll, Profile, QosScope, Request, Verdict, Whereabouts,
};
use fanq_model::{GroupId, Lease, MessageId, Side, Source, Timestamp};

use super::message::{Rule, TAGS};
use super::model::Model;
use super::transactions::Transaction;
use super::users::call;
use super::world::World;
use crate::handle::client::Client;
use crate::handle::notices::NoticeReceiver;
use crate::handle::polling::PollAnswer;
use crate::reading::payloads::Loaded;

const MAX_SUBSCRIBERS: usize = 3;
const FOR_EVER: Timestamp = Timestamp(u64::MAX);

#[derive(Clone, Copy)]
pub(super) struct Expectation {
    pub(super) queue: usize,
    pub(super) source: Source,
    selector: Rule,
    tag: Option<&'static str>,
}

pub(super) struct Subscriber {
    pub(super) name: String,
    pub(super) want: Expectation,
    pub(super) client: Client,
    receiver: NoticeReceiver,
    pub(super) unacked: Vec<(u64, MessageId)>,
    pub(super) transaction: Option<Transaction>,
}

#[derive(Default)]
pub(super) struct Consumers {
    polls: Vec<(Expectation, PollAnswer)>,
    pub(super) subscribers: Vec<Subscriber>,
    receipts: Vec<(Expectation, Lease)>,
    /// Until when a consumer is sure to have each message to itself, and under which receipt.
    exclusive: BTreeMap<(GroupId, MessageId), (Timestamp, Option<Lease>)>,
}

impl Consumers {
    /// A lease with a receipt outlives a restart, and nothing else does.
    pub(super) fn disconnect(&mut self) {
        (self.polls, self.subscribers) = Default::default();
        self.exclusive.retain(|_, (_, receipt)| receipt.is_some());
    }

    /// A restart drops transient messages with their leases, and a replay may bring them back.
    pub(super) fn forget_leases_outside(&mut self, model: &Model) {
        let holds = |group, id| {
            let mut groups = model.queues.iter().filter_map(|queue| queue.groups.get(&group));
            groups.any(|group| group.held.contains_key(&id))
        };
        self.exclusive.retain(|&(group, id), _| holds(group, id));
    }

    fn release(&mut self, group: GroupId, id: MessageId) {
        self.exclusive.remove(&(group, id));
    }

    pub(super) fn has_receipts(&self) -> bool {
        !self.receipts.is_empty()
    }
}

impl World {
    fn want(&self, (queue, group): (usize, GroupId), selector: Rule) -> Expectation {
        let source =
            Source { queue: self.shared.lock().model.queues[queue].id, group, side: Side::Live };
        Expectation { queue, source, selector, tag: None }
    }

    pub(super) fn poll(&mut self, group: (usize, GroupId), selector: Rule, limit: usize) {
        let want = self.want(group, selector);
        let [visibility, wait] =
            [1..3000, 0..500].map(|ms| Some(Duration::from_millis(self.dice.u64(ms))));
        let (selector, channel) = (Some(selector.filter()), None);
        let poll = Poll {
            source: want.source,
            limit,
            max_bytes: u64::MAX,
            visibility,
            wait,
            channel,
            selector,
        };
        self.consumers
            .polls
            .extend(self.machine.cell().start_poll(poll).map(|(_, answer)| (want, answer)));
    }

    /// Deletes or releases a message by a receipt that may be stale, or from before a crash.
    pub(super) fn use_receipt(&mut self, deletes: bool) {
        let receipts = &mut self.consumers.receipts;
        let Some(at) = self.dice.choice(0..receipts.len()) else { return };
        let (Expectation { queue, source, .. }, lease) = receipts.swap_remove(at);
        let key = (source.group, lease.message);
        let is_latest =
            self.consumers.exclusive.get(&key).is_some_and(|(_, latest)| *latest == Some(lease));
        let until = is_latest
            .then(|| self.consumers.exclusive.remove(&key))
            .flatten()
            .map(|(until, _)| until);
        self.ask(move |engine, _, shared| {
            let queue = &mut shared.model.queues[queue];
            if !deletes {
                _ = engine.extend(source, &[(lease, Duration::ZERO)]);
            } else if engine.delete(source, &[lease]).is_ok_and(|each| each[0].is_ok()) {
                assert!(
                    queue
                        .remove(source.group, lease.message, Whereabouts::Deleted, engine.now())
                        .is_some(),
                    "{lease:?} was deleted twice"
                );
                shared.counts.deleted += 1;
            } else if until.is_some_and(|until| engine.now() < until) {
                let held = queue
                    .groups
                    .get(&source.group)
                    // A purge ends a lease, and a redrive can then bring the message again.
                    .filter(|group| !group.cut_short.contains(&lease.message))
                    .and_then(|group| group.held.get(&lease.message));
                assert_eq!(held, None, "{lease:?} was refused while it ran");
            }
        });
    }

    pub(super) fn subscribe(&mut self) {
        if self.consumers.subscribers.len() == MAX_SUBSCRIBERS {
            let gone = self.consumers.subscribers.swap_remove(self.dice.usize(..MAX_SUBSCRIBERS));
            gone.unacked
                .iter()
                .for_each(|&(_, id)| self.consumers.release(gone.want.source.group, id));
        }
        let (group, selector, tag) =
            (self.pick_group(), Rule::random(&mut self.dice), TAGS[self.dice.usize(..3)]);
        let mut want = self.want(group, selector);
        let queue = &self.shared.lock().model.queues[group.0];
        // A selector wins over the consumer tag.
        want.tag = (queue.has_tags && selector == Rule::All).then_some(tag);
        let name = Some(queue.groups[&group.1].name.clone()).filter(|name| !name.is_empty());
        let selector = (selector != Rule::All).then(|| selector.filter());
        let (queue, tag) = (queue.name.clone(), format!("{tag}-9f2c"));
        let no_ack = self.dice.u8(..5) == 0;
        let consume = Consume { queue, tag, group: name, selector, no_ack, ..Consume::default() };
        let profile = Profile { name: self.dice.u64(..).to_string(), ..Profile::default() };
        let Ok((client, receiver)) = self.machine.cell().connect(profile.clone()) else { return };
        let transaction = self.dice.bool().then(Transaction::default);
        let prefetch = Request::Qos { count: self.dice.u16(1..6), scope: QosScope::LaterConsumers };
        [Request::Open, prefetch, Request::Consume(consume.into())]
            .into_iter()
            .chain(transaction.is_some().then_some(Request::SelectTransactions))
            .for_each(|it| client.tell(call(it)));
        let (name, unacked) = (profile.name, Vec::new());
        self.consumers.subscribers.push(Subscriber {
            name,
            want,
            client,
            receiver,
            unacked,
            transaction,
        });
    }

    pub(super) fn settle_delivery(&mut self) {
        let Some(at) = self.dice.choice(0..self.consumers.subscribers.len()) else { return };
        let subscriber = &mut self.consumers.subscribers[at];
        let Some(which) = self.dice.choice(0..subscriber.unacked.len()) else { return };
        let ((tag, id), Expectation { queue, source, .. }) =
            (subscriber.unacked.remove(which), subscriber.want);
        let verdict =
            [Verdict::Ack, Verdict::Ack, Verdict::Requeue, Verdict::Reject][self.dice.usize(..4)];
        if let Some(transaction) = &mut subscriber.transaction {
            transaction.verdicts.push((tag, id, verdict));
        } else {
            self.consumers.release(source.group, id);
            self.beside_next_call(move |engine, shared| {
                shared.model.queues[queue].settle(source.group, id, verdict, engine.now());
            });
        }
        self.consumers.subscribers[at].client.tell(call(match verdict {
            Verdict::Ack => Request::Acks { first: tag, last: tag },
            verdict => Request::Settle { tag, multiple: false, verdict },
        }));
    }

    /// Takes what has come. It may have waited through trims and copies.
    pub(super) fn collect_deliveries(&mut self) {
        for (want, mut answer) in std::mem::take(&mut self.consumers.polls) {
            match answer.try_recv() {
                Ok(Ok((mut undelivered, reading))) => {
                    self.check_order(undelivered.deliveries.iter().map(|it| it.lease.message));
                    for (it, loaded) in std::mem::take(&mut undelivered.deliveries)
                        .into_iter()
                        .zip(reading.load_blocking())
                    {
                        self.check_delivery(
                            want,
                            it.lease.message,
                            &loaded,
                            (it.visible_after, Some(it.lease)),
                        );
                        self.consumers.receipts.push((want, it.lease));
                    }
                }
                Ok(Err(_)) => {}
                Err(_) => self.consumers.polls.push((want, answer)),
            }
        }
        for at in 0..self.consumers.subscribers.len() {
            while let Some(mail) = self.consumers.subscribers[at].receiver.try_recv() {
                let (notices, payloads) = mail.open_blocking();
                let mut payloads = payloads.into_iter();
                for (_, notice) in notices {
                    match notice {
                        Notice::Delivered(it) => {
                            self.take_delivery(at, it, &payloads.next().unwrap())
                        }
                        Notice::Replied(..) => {
                            let transaction = self.consumers.subscribers[at].transaction.as_ref();
                            let turn = transaction.unwrap().unanswered.lock().pop().unwrap();
                            self.shared.lock().promise(turn);
                        }
                        _ => {}
                    }
                }
            }
        }
    }

    /// Within a channel and a priority the oldest goes first, whether it was replayed or not.
    fn check_order(&self, ids: impl Iterator<Item = MessageId>) {
        let (shared, mut last) = (self.shared.lock(), BTreeMap::new());
        for id in ids {
            let message = shared.stored[&id].0;
            let earlier = last.insert((message.channel(), message.level), id);
            assert!(earlier < Some(id), "{id:?} came after {earlier:?}");
        }
    }

    fn take_delivery(&mut self, at: usize, delivered: Delivered, loaded: &Loaded) {
        let Delivered { id, tag, no_ack, .. } = delivered;
        self.consumers.subscribers[at].client.note_handed_over(1);
        let want @ Expectation { queue, source, .. } = self.consumers.subscribers[at].want;
        // A commit that is refused returns a consumer's messages before it knows.
        let is_sure = !no_ack && self.consumers.subscribers[at].transaction.is_none();
        let until = if is_sure { FOR_EVER } else { Timestamp::default() };
        self.check_delivery(want, id, loaded, (until, None));
        if no_ack {
            self.beside_next_call(move |engine, shared| {
                shared.model.queues[queue].settle(source.group, id, Verdict::Ack, engine.now());
            });
            self.consumers.subscribers[at].client.tell(call(Request::Sent(1)));
        } else {
            self.consumers.subscribers[at].unacked.push((tag, id));
        }
    }

    fn check_delivery(
        &mut self,
        want: Expectation,
        id: MessageId,
        loaded: &Loaded,
        lease: (Timestamp, Option<Lease>),
    ) {
        let mut shared = self.shared.lock();
        let (message, turn) = shared.stored[&id];
        match loaded {
            Ok(payload) => assert!(payload.body() == message.body(), "{id:?} has another body"),
            Err(why) => assert!(self.is_disk_dead, "{id:?} cannot be read: {why}"),
        }
        assert!(want.selector.takes(&message), "{message:?} went to {:?}", want.selector);
        assert!(
            want.tag.zip(message.tag).is_none_or(|(wanted, its)| wanted == its),
            "{message:?} went to {:?}",
            want.tag
        );
        assert!(self.now >= message.published + message.delay, "{message:?} came early");
        if shared.model.queues[want.queue].keeps(&message) {
            shared.promise(turn);
        }
        shared.seen = shared.seen.max(id);
        shared.counts.delivered += 1;
        if self.now < lease.0 {
            let earlier = self.consumers.exclusive.insert((want.source.group, id), lease);
            assert!(
                earlier.is_none_or(|(until, _)| until <= self.now),
                "{id:?} has two leases: {earlier:?} and {lease:?}"
            );
        }
    }
}
