//! Dead-letter exchanges. The engine chooses when a message goes, so the model learns of each move
//! as it happens, and checks that it was due and that the message left one place for one other.

use std::sync::Arc;

use fanq_engine::{Engine, Request, Scope, Whereabouts};
use fanq_model::{Bind, GroupId, MessageId, Side, Source};
use parking_lot::Mutex;

use super::message::Message;
use super::model::Queue;
use super::users::call;
use super::world::{Shared, World};
use crate::jobs::job::Outcome;
use crate::writer::Event;

/// The queue that all dead letters go to. Nothing else is published to it.
pub(super) const GRAVE: usize = 3;
/// The way there that is sometimes cut, for the queues whose dead letters must arrive.
pub(super) const UNSURE_EXCHANGE: &str = "amq.direct";

type Member = (usize, GroupId, MessageId);

fn holders(engine: &Engine, queues: &[Queue], ids: &[MessageId]) -> Vec<Member> {
    let mut found = Vec::new();
    for (at, queue) in queues.iter().enumerate() {
        for &group in queue.groups.keys() {
            for side in [Side::Live, Side::Dead] {
                let scope = Scope::Backlog(Source { queue: queue.id, group, side });
                found.extend(engine.list(scope, ids).unwrap().iter().map(|it| (at, group, it.id)));
            }
        }
    }
    found
}

impl Shared {
    /// `ids` are those that the message has had, in any queue. `left` are the groups that lost it
    /// while its copy, if `copy` has an id, was stored.
    fn dead_letter(
        &mut self,
        ids: &[MessageId],
        left: &[Member],
        copy: Option<(MessageId, Message)>,
    ) {
        let Some((copy_id, copy)) = copy else {
            return assert_eq!(left, [], "{ids:?} left, and no copy arrived");
        };
        match *left {
            [(queue, group, id)] => {
                let queue = &mut self.model.queues[queue];
                let is_due = queue.groups[&group].rejected.contains(&id) || queue.has_maximum;
                let held = queue.remove(group, id, Whereabouts::DeadLettered, copy.published);
                assert!(is_due && held.is_some(), "{id:?} died for no reason");
            }
            [] => {
                let orphans = &mut self.model.orphans;
                let mut found = (0..orphans.len()).filter(|&at| ids.contains(&orphans[at].1));
                let at = found.next().expect("a copy arrived, and its original stayed");
                // Of several, nothing tells which it was.
                if found.all(|other| orphans[other] == orphans[at]) {
                    orphans.swap_remove(at);
                }
            }
            _ => panic!("{ids:?} left {left:?} for one copy"),
        }
        self.publish(&[GRAVE], copy_id, copy);
        self.counts.dead_lettered += 1;
    }
}

impl World {
    pub(super) fn run_job(&mut self, thread: usize) {
        let outcome = self.machine.run_job(thread);
        let send = |outcome| _ = self.machine.cell().inbox().send(Event::Ran(outcome));
        let copies = match outcome {
            Some(Outcome::DeadLetters(copies)) => copies,
            other => return other.into_iter().for_each(send),
        };
        for (condemned, copy) in copies {
            let Some(number) = copy.as_ref().map(|it| Message::number_in(it.payload.body())) else {
                send(Outcome::DeadLetters(vec![(condemned, None)]));
                continue;
            };
            let (ids, messages): (Vec<_>, Vec<_>) = (self.shared.lock().stored.iter())
                .filter_map(|(&id, &(it, _))| (it.number == number).then_some((id, it)))
                .unzip();
            let (message, same_ids) = (messages[0], ids.clone());
            let before = Arc::new(Mutex::new(Default::default()));
            let noted = Arc::clone(&before);
            self.beside_next_call(move |engine, shared| {
                *noted.lock() =
                    (engine.next_message(), holders(engine, &shared.model.queues, &same_ids));
            });
            send(Outcome::DeadLetters(vec![(condemned, copy)]));
            self.beside_next_call(move |engine, shared| {
                let (next, mut left) = std::mem::take(&mut *before.lock());
                let still = holders(engine, &shared.model.queues, &ids);
                left.retain(|holder| !still.contains(holder));
                let copy =
                    (engine.next_message() > next).then(|| (next, message.copy(engine.now())));
                shared.dead_letter(&ids, &left, copy);
            });
        }
    }

    pub(super) fn set_way_to_grave(&self, is_open: bool) {
        let Some((client, _)) = &self.publisher else { return };
        let name = self.shared.lock().model.queues[GRAVE].name.clone();
        let (source, key, arguments) = (UNSURE_EXCHANGE.into(), name.clone(), Vec::new());
        let bind = Box::new(Bind { source, destination: name, to_exchange: false, key, arguments });
        client.tell(call(if is_open { Request::Bind(bind) } else { Request::Unbind(bind) }));
    }
}
