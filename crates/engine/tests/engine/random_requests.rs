//! Requests of every kind, sensible or not, over so few names that they often meet.

use std::time::Duration;

use fanq_engine::{Consume, Fault, FaultKind, QosScope, REPLY_TO, Request, Verdict};
use fanq_filter::Filter;
use fanq_message::{Draft, TableWriter};
use fanq_model::{Bind, Declaration, ExchangeKind, Overflow, TagMatch};

use crate::requests::{bind, consume, declare, exchange, get, own, prefetch, publish, unreadable};
use crate::values::{draft, filter};

const QUEUES: [&str; 10] = ["a", "a", "a", "a", "b", "b", "b", "c", "a/g", ""];
const EXCHANGES: [&str; 6] = ["e", "e", "f", "amq.fanout", "amq.headers", ""];
const CONSUMER_TAGS: [&str; 5] = ["x-1", "y.x", "xy", "y", "z"];
const SELECTORS: [&str; 4] = [":team = 'x'", ":team != 'x'", ":team", ":nothing"];
const SCOPES: [QosScope; 3] = [QosScope::LaterConsumers, QosScope::AllConsumers, QosScope::Shared];

pub(crate) struct Dice(pub(crate) u64);

impl Dice {
    pub(crate) fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(0x9e37_79b9_7f4a_7c15);
        (self.0 >> 33) as usize % bound
    }

    pub(crate) fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    pub(crate) fn pick<T: Clone>(&mut self, among: &[T]) -> T {
        among[self.below(among.len())].clone()
    }

    pub(crate) fn rarely<T: Clone>(&mut self, odds: usize, among: &[T]) -> Option<T> {
        self.one_in(odds).then(|| self.pick(among))
    }

    /// Round numbers, so that deadlines often coincide.
    pub(crate) fn span(&mut self) -> Duration {
        Duration::from_millis(self.pick(&[0, 100, 100, 200, 500, 2000]))
    }

    pub(crate) fn selector(&mut self) -> Option<Filter> {
        self.rarely(3, &SELECTORS).map(filter)
    }

    pub(crate) fn declaration(&mut self) -> Declaration {
        let mut spans = |odds, millis: &[u64]| self.rarely(odds, millis).map(Duration::from_millis);
        Declaration {
            message_ttl: spans(4, &[0, 200, 1000]),
            expires: spans(6, &[500, 2000]),
            consumer_timeout: spans(5, &[0, 500, 2000]),
            transient: self.one_in(8),
            exclusive: self.one_in(10),
            auto_delete: self.one_in(8),
            quorum: self.one_in(4),
            max_length: self.rarely(4, &[0, 2, 8]),
            max_length_bytes: self.rarely(8, &[0, 6]),
            overflow: self.rarely(2, &Overflow::ALL),
            dead_letter_exchange: self.rarely(2, &["", "", "e", "amq.fanout"]).map(Into::into),
            dead_letter_routing_key: self.rarely(2, &QUEUES).map(Into::into),
            at_least_once: self.one_in(3),
            max_priority: self.rarely(3, &[0, 2]),
            single_active_consumer: self.rarely(4, &[true, false]),
            delivery_limit: self.rarely(4, &[-1, 0, 1]),
        }
    }

    /// With delays and dedup ids.
    pub(crate) fn timed_drafts(&mut self) -> [Draft; 3] {
        [(); 3].map(|()| {
            let attributes = [
                self.rarely(2, &["x", "y"]).map(|team| ("team", team)),
                Some(("x-delay", self.pick(&["0", "100", "700", "1500", "3000"]))),
                self.rarely(4, &["1", "2"]).map(|id| ("x-dedup-id", id)),
            ];
            draft(
                self.pick(&["", "1", "2"]),
                &Vec::from_iter(attributes.into_iter().flatten()),
                "t",
            )
        })
    }

    fn publish(&mut self) -> Request {
        let word = [
            "m",
            self.pick(&["", "", "@1", "@2"]),
            self.pick(&["", "#x", "#x", "#y", "#xy"]),
            self.pick(&["", "^1", "^9"]),
            self.rarely(6, &["~0", "~100", "~500"]).unwrap_or_default(),
            self.pick(&["", "", "!"]),
        ];
        let exchange = self.rarely(5, &EXCHANGES).unwrap_or_default();
        let key = if self.one_in(20) { "amq.rabbitmq.reply-to.1" } else { self.pick(&QUEUES) };
        publish(exchange, key, &word.concat())
    }

    fn consume(&mut self, it: &mut Consume) {
        (it.no_ack, it.exclusive) = (self.one_in(5), self.one_in(20));
        (it.tag_is_server_made, it.priority) = (self.one_in(8), self.pick(&[0, 0, 1, -1]));
        it.group = self.one_in(15).then(|| "g".into());
        it.tags = self.rarely(8, &["x", "y", ""]).map(|tag| vec![tag.into()]);
        it.selector = self.selector();
        it.timeout = self.one_in(8).then(|| self.span());
        if self.one_in(15) {
            (it.queue, it.reply_address) = (REPLY_TO.into(), Some(format!("{REPLY_TO}.1")));
        }
    }

    fn binding(&mut self) -> Box<Bind> {
        let to_exchange = self.one_in(3);
        let destination = self.pick(if to_exchange { &EXCHANGES[..] } else { &QUEUES });
        let mut it = bind(self.pick(&EXCHANGES), destination, self.pick(&["a", "#", ""]));
        let mut arguments = TableWriter::default();
        if let Some((key, text)) = self.rarely(3, &[("team", "x"), ("x-match", "neither")]) {
            arguments.put_text(key, text);
        }
        (it.to_exchange, it.arguments) = (to_exchange, arguments.table().0.to_vec());
        it
    }

    /// `unacked` are the delivery tags that the session could settle.
    pub(crate) fn request(&mut self, unacked: &[u64]) -> Request {
        let (queue, name) = (self.pick(&QUEUES), self.pick(&EXCHANGES));
        let (either, other) = (self.one_in(2), self.one_in(2));
        let multiple = unacked.is_empty() || self.one_in(4);
        let tag = if self.one_in(30) { self.pick(&[0, 3, u64::MAX]) } else { 0 };
        let tag = if tag > 0 || unacked.is_empty() { tag } else { self.pick(unacked) };
        match self.below(100) {
            0..36 => self.publish(),
            36..40 => Request::Acks { first: tag, last: tag.saturating_add(self.below(3) as u64) },
            40..52 => {
                let verdict = self.pick(&[Verdict::Ack, Verdict::Requeue, Verdict::Reject]);
                Request::Settle { tag, multiple, verdict }
            }
            52..60 => consume(queue, self.pick(&CONSUMER_TAGS), |it| self.consume(it)),
            60..63 => Request::Cancel(self.pick(&CONSUMER_TAGS).into()),
            63..68 => prefetch(self.pick(&[0, 1, 1, 2]), self.pick(&SCOPES)),
            68..72 => get(queue, self.one_in(3)),
            72..77 => declare(self.pick(&["a", "b", "c", "a/g", "amq.q", REPLY_TO]), |it| {
                it.declaration = self.declaration();
                it.own = own(|it| {
                    it.tag_header = either.then(|| "team".into());
                    it.tag_match = self.rarely(3, &TagMatch::ALL);
                    it.dedup_window = if other { self.span() } else { it.dedup_window };
                });
            }),
            77..79 => exchange(name, |it| {
                (it.kind, it.durable, it.auto_delete) =
                    (self.pick(&ExchangeKind::ALL), either, other);
                it.internal = self.one_in(9);
                it.alternate = self.rarely(2, &EXCHANGES).map(Into::into);
            }),
            79..83 => Request::Bind(self.binding()),
            83 => Request::Unbind(self.binding()),
            84 => Request::DeleteExchange { exchange: name.into(), if_unused: either },
            85 => Request::DeleteQueue { queue: queue.into(), if_unused: either, if_empty: other },
            86 => Request::PurgeQueue(queue.into()),
            87 if either => Request::InspectQueue(queue.into()),
            87 => Request::InspectExchange(name.into()),
            88 => Request::SelectConfirms,
            89..91 => Request::SelectTransactions,
            91..93 => Request::Commit,
            93 => Request::Rollback,
            94 => Request::Recover,
            95 if either => Request::Unreadable(tag, unreadable(other)),
            95 => Request::Unsent(unreadable(other)),
            96 if either => Request::Ping,
            96 => Request::Drained(self.pick(&[1, u64::MAX])),
            97 => Request::Open,
            98 if either => Request::Disconnect { handed_over: u64::MAX },
            98 => Request::Fail(Fault { kind: FaultKind::NotFound, detail: String::new() }.into()),
            _ => Request::Close,
        }
    }
}
