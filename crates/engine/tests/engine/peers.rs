//! The rig's connected clients, and the errands that the broker would run.

use fanq_engine::{
    ClientId, Consume, DeclareQueue, Engine, Judgement, Notice, PendingDeadLetter, Request, Scan,
};
use fanq_message::Draft;
use fanq_model::{Location, Side, Source};

use crate::requests::{call, consume, declare, publish};
use crate::rig::Rig;
use crate::values::secs;

/// Each has one session, number 1.
pub(crate) type Peer = ClientId;

/// The group that a name means to a session.
pub(crate) fn source_named(engine: &Engine, name: &str) -> Option<Source> {
    let queue_named = |name| engine.queues().find(|queue| queue.name == name).map(|queue| queue.id);
    if let Some(queue) = queue_named(name) {
        return Some(Source { queue, group: queue.primary(), side: Side::Live });
    }
    let (queue, group) = name.split_once('/')?;
    let found = engine.groups_of(queue_named(queue)?).ok()?.find(|it| it.settings.name == group)?;
    Some(Source { queue: found.queue, group: found.id, side: Side::Live })
}

impl Rig {
    pub(crate) fn connect(&mut self) -> Peer {
        self.clients += 1;
        let peer = ClientId(self.clients);
        self.engine.connect(peer, Default::default());
        self.call(peer, Request::Open);
        peer
    }

    /// In one turn.
    pub(crate) fn calls(&mut self, peer: Peer, requests: impl IntoIterator<Item = Request>) {
        self.turn(|engine| requests.into_iter().for_each(|it| engine.call(peer, call(1, it))));
    }

    pub(crate) fn call(&mut self, peer: Peer, request: Request) {
        self.calls(peer, [request]);
    }

    pub(crate) fn declare(
        &mut self,
        peer: Peer,
        name: &str,
        change: impl FnOnce(&mut DeclareQueue),
    ) -> Source {
        self.call(peer, declare(name, change));
        source_named(&self.engine, name).expect("a declared queue")
    }

    /// `words` are as [`publish`] reads each.
    pub(crate) fn send(&mut self, peer: Peer, queue: &str, words: &str) {
        self.calls(peer, words.split_whitespace().map(|word| publish("", queue, word)));
    }

    /// A new client with one consumer.
    pub(crate) fn consumer(
        &mut self,
        queue: &str,
        tag: &str,
        change: impl FnOnce(&mut Consume),
    ) -> Peer {
        let peer = self.connect();
        self.call(peer, consume(queue, tag, change));
        peer
    }

    /// The bodies delivered and the faults raised since the last look.
    pub(crate) fn got(&mut self, peer: Peer) -> String {
        let notices: Vec<_> = self.notices.extract_if(.., |(to, ..)| *to == peer).collect();
        let shown = notices.into_iter().filter_map(|(.., notice)| match notice {
            Notice::Delivered(it) => {
                Some(String::from_utf8_lossy(self.payload(it.location).body()).into_owned())
            }
            Notice::Failed(_, fault) => Some(fault.detail),
            _ => None,
        });
        shown.collect::<Vec<_>>().join(" ")
    }

    /// Reads a slice of a pass, which the engine has yet to hear of.
    pub(crate) fn begin_scan(&mut self) -> Option<(Scan, Vec<Option<Judgement>>)> {
        let scan = self.engine.next_scan()?;
        let judge = |&at: &Location| {
            let head = fanq_message::Head::verified(self.stored(at)).unwrap();
            scan.judge(&head)
        };
        let matches = scan.heads.iter().map(judge).collect();
        Some((scan, matches))
    }

    /// Finishes every pass, and says how many heads that read.
    pub(crate) fn scan(&mut self) -> usize {
        let mut read = 0;
        while let Some((scan, matches)) = self.begin_scan() {
            read += matches.len();
            self.turn(|engine| engine.finish_scan(&scan, &matches, None));
        }
        read
    }

    pub(crate) fn begin_dead_letters(&mut self) -> Vec<(PendingDeadLetter, Draft)> {
        let due = self.engine.next_dead_letters(u64::MAX).into_iter();
        due.map(|(it, at)| (it.clone(), it.copy_of(&self.payload(at)))).collect()
    }

    /// Runs errands until no message is on its way to a dead-letter exchange.
    pub(crate) fn dead_letter(&mut self) {
        for _ in 0..100 {
            let copies = self.begin_dead_letters();
            if copies.is_empty() {
                return;
            }
            self.turn(|engine| {
                copies.iter().for_each(|(it, copy)| engine.finish_dead_letter(it, Some(copy)));
            });
            self.pass(secs(0));
        }
        panic!("dead letters go round for ever");
    }
}
