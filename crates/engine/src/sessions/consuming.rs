//! Starting and cancelling consumers, their prefetch, and getting one message.

use std::cmp::Reverse;
use std::time::Duration;

use fanq_model::{BacklogId, Side};

use super::subscriber::{Subscriber, Terms};
use super::{
    Consume, Delivered, Fault, FaultKind, Handled, Notice, QosScope, Recipient, Reply, SessionId,
    count,
};
use crate::backlog::selector::SelectorId;
use crate::backlog::tags::TagRule;
use crate::delivery::dispatch::{MessageChoice, Next};
use crate::engine::Engine;
use crate::messages::name::label;

const MAX_SUBSCRIBERS_PER_CLIENT: usize = 16_384;

impl Engine {
    pub(super) fn consume(&mut self, session: SessionId, consume: Consume) -> Handled {
        let open = self.sessions.get(session);
        let is_replying = open.reply_consumer.as_ref().is_some_and(|it| it.tag == consume.tag);
        if open.subscribers.contains_key(&consume.tag)
            || (is_replying && consume.reply_address.is_none())
        {
            let detail = format!("attempt to reuse consumer tag '{}'", consume.tag);
            return Err(Fault::new(FaultKind::NotAllowed, detail));
        }
        if let Some(address) = consume.reply_address.clone() {
            return self.consume_replies(session, consume, address);
        }
        if self.sessions.client(session.client).subscribers >= MAX_SUBSCRIBERS_PER_CLIENT {
            let detail = format!(
                "the connection has its limit of {MAX_SUBSCRIBERS_PER_CLIENT} consumers; \
                 cancel some, or open another connection"
            );
            return Err(Fault::new(FaultKind::NotAllowed, detail));
        }
        let backlog = self.backlog_to_consume(session, &consume)?;
        let terms = self.terms(session, backlog, consume.no_ack, consume.timeout);
        let (rule, selector) = self.choices_of(backlog, &consume)?;
        let id = self.sessions.new_subscriber_id();
        let tags = rule.as_ref().map(|rule| (id, matches!(rule, TagRule::Only(_))));
        let want = MessageChoice { channel: None, tags, selector };
        if let (Some(rule), Some(held)) = (rule, self.state.groups.backlog_mut(backlog)) {
            held.claim(id, rule, &self.state.messages);
        }
        let Consume { tag, exclusive, priority, .. } = consume;
        let open = self.sessions.get(session);
        open.subscribers.insert(tag.clone(), id);
        let prefetch = open.prefetch;
        self.sessions.notify(session, Notice::Subscribed(id, tag.clone()));
        let reply = Reply::Consumer(tag.clone());
        let subscriber = Subscriber {
            terms,
            tag,
            want,
            exclusive,
            priority,
            prefetch,
            unacked: 0,
            listed: false,
        };
        self.sessions.subscribers.insert(id, subscriber);
        self.sessions.client(session.client).subscribers += 1;
        self.consumers_of(backlog).subscribers.insert(id);
        if self.group_of(backlog).queue.settings.declaration.has_single_active_consumer() {
            self.consumers_of(backlog).succession.insert((Reverse(priority), id));
        }
        self.use_of(self.group_of(backlog).queue.id).subscribers += 1;
        self.offer_turn(id);
        Ok(reply)
    }

    fn backlog_to_consume(&mut self, session: SessionId, consume: &Consume) -> Handled<BacklogId> {
        let mut backlog = self.named_backlog(session, &consume.queue)?;
        let queue = &self.group_of(backlog).queue;
        let what = self.describe("queue", &queue.name);
        if let Some(name) = &consume.group {
            let missing = || format!("no consumer group '{name}' on {what}");
            let group = self.named_group(queue.id, name);
            backlog =
                group.ok_or_else(|| Fault::new(FaultKind::NotFound, missing()))?.side(Side::Live);
        }
        self.require_consume(session, backlog)?;
        let single_active = queue.settings.declaration.has_single_active_consumer();
        let first = self.group_of(backlog).backlog(Side::Live).consumers.subscribers.first();
        let taken = first.is_some_and(|first| self.sessions.subscribers[first].exclusive);
        if taken || (consume.exclusive && (first.is_some() || single_active)) {
            return Err(Fault::new(FaultKind::AccessRefused, format!("{what} in exclusive use")));
        }
        Ok(backlog)
    }

    /// Arguments say it exactly, and win over the consumer tag.
    fn choices_of(
        &mut self,
        backlog: BacklogId,
        consume: &Consume,
    ) -> Handled<(Option<TagRule>, Option<SelectorId>)> {
        let queue = &self.group_of(backlog).queue;
        let rule = match &consume.tags {
            Some(_) if queue.settings.tag_header.is_none() => {
                return Err(Fault::precondition(format!(
                    "invalid arg 'x-tags' for {}: its messages have no tags; \
                     declare it with x-tag-header, or consume with x-filter",
                    self.describe("queue", &queue.name),
                )));
            }
            Some(tags) => {
                let tags = tags.iter().map(|tag| label(tag)).filter(Option::is_some);
                Some(TagRule::Only(tags.collect()))
            }
            None if consume.selector.is_some() => None,
            None if consume.tag_is_server_made => Some(TagRule::NamedBy("".into())),
            None => Some(TagRule::NamedBy(consume.tag.as_str().into())),
        };
        let filter = consume.selector.as_ref().filter(|filter| !filter.is_empty());
        Ok((rule, filter.map(|filter| self.use_selector(backlog, filter)).transpose()?))
    }

    fn terms(
        &self,
        session: SessionId,
        backlog: BacklogId,
        no_ack: bool,
        timeout: Option<Duration>,
    ) -> Terms {
        let declaration = &self.group_of(backlog).queue.settings.declaration;
        let timeout = timeout.or(declaration.consumer_timeout);
        let ack_within = (!no_ack).then(|| timeout.unwrap_or(self.limits.consumer_timeout));
        Terms { session, backlog, ack_within, is_quorum: declaration.quorum }
    }

    pub(super) fn cancel(&mut self, session: SessionId, tag: String) -> Reply {
        let open = self.sessions.get(session);
        if let Some(&id) = open.subscribers.get(&tag) {
            self.unsubscribe(id, false);
        } else if let Some(consumer) = open.reply_consumer.take_if(|consumer| consumer.tag == tag) {
            self.sessions.reply_addresses.remove(&consumer.address);
            let gone = Notice::Unsubscribed { subscriber: consumer.id, by_server: false };
            self.sessions.notify(session, gone);
        }
        Reply::Consumer(tag)
    }

    pub(super) fn set_prefetch(&mut self, id: SessionId, limit: u16, scope: QosScope) -> Reply {
        let session = self.sessions.get(id);
        match scope {
            QosScope::Shared => session.shared_prefetch = limit,
            _ => (session.prefetch, session.shared_prefetch) = (limit, 0),
        }
        if scope == QosScope::AllConsumers {
            for running in Vec::from_iter(session.subscribers.values().copied()) {
                self.subscriber(running).prefetch = limit;
            }
        }
        self.offer_turns(id);
        Reply::Done
    }

    pub(super) fn get_one(
        &mut self,
        id: SessionId,
        queue: &str,
        no_ack: bool,
    ) -> Handled<Option<Reply>> {
        let backlog = self.named_backlog(id, queue)?;
        self.require_consume(id, backlog)?;
        let queue = &self.group_of(backlog).queue;
        let declaration = &queue.settings.declaration;
        if declaration.quorum && declaration.has_single_active_consumer() {
            let detail = format!(
                "cannot obtain access to locked {}. basic.get operations are not supported by \
                 quorum queues with single active consumer",
                self.describe("queue", &queue.name),
            );
            return Err(Fault::new(FaultKind::ResourceLocked, detail));
        }
        self.note_use(queue.id);
        let offer = loop {
            match self.next_for(backlog, &MessageChoice::default()) {
                Next::Message(offer) => break offer,
                Next::Nothing => return Ok(Some(Reply::Empty)),
                Next::Unknown if self.stalls.contains_key(&backlog) => {
                    self.check_readable(backlog)?
                }
                // Only the caller can carry a backfill on, so this get cannot outlast it.
                Next::Unknown if self.state.messages.claim_of(backlog.group).is_some() => {
                    return Ok(Some(Reply::Empty));
                }
                // Too many calls wait behind it to put it off, and an empty answer would be wrong.
                Next::Unknown => self.continue_returns(),
            }
        };
        let terms = self.terms(id, backlog, no_ack, None);
        let group = backlog.group;
        let delivered = self.lease(terms, Recipient::Get { group, remaining: 0 }, offer);
        // Those that had expired behind it are not counted.
        self.trim(backlog);
        let to = Recipient::Get { group, remaining: count(self.waiting_in(backlog)) };
        self.hand_over(terms, &[Delivered { to, ..delivered }]);
        Ok(None)
    }
}
