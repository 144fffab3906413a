//! Dead-letter exchanges. The engine chooses when a message goes, so the model learns of each move
//! as it happens, and checks that it was due and that the message left one place for one other.

use std::sync::Arc;

use fanq_engine::{Engine, Request, Scope};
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

fn holders(engine: &Engine, queues: &[Queue], id: MessageId) -> Vec<(usize, GroupId)> {
    let mut found = Vec::new();
    for (at, queue) in queues.iter().enumerate() {
        for &group in queue.groups.keys() {
            let holds = |side| {
                let scope = Scope::Backlog(Source { queue: queue.id, group, side });
                engine.list(scope, &[id]).is_ok_and(|listed| !listed.is_empty())
            };
            found.extend((holds(Side::Live) || holds(Side::Dead)).then_some((at, group)));
        }
    }
    found
}

impl Shared {
    /// `left` are the groups that lost the message while its copy, if `copy` has an id, was stored.
    fn dead_letter(
        &mut self,
        id: MessageId,
        left: &[(usize, GroupId)],
        copy: Option<(MessageId, Message)>,
    ) {
        let Some((copy_id, copy)) = copy else {
            return assert_eq!(left, [], "{id:?} left, and no copy arrived");
        };
        match *left {
            [(queue, group)] => {
                let queue = &mut self.model.queues[queue];
                let is_due = queue.groups[&group].rejected.contains(&id) || queue.has_maximum;
                assert!(is_due && queue.remove(group, id).is_some(), "{id:?} died for no reason");
            }
            [] => {
                let orphans = &mut self.model.orphans;
                let at = orphans.iter().position(|&orphan| orphan == id);
                orphans.swap_remove(at.expect("a copy arrived, and its original stayed"));
            }
            _ => panic!("{id:?} left {left:?} for one copy"),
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
            let (&id, &(message, _)) =
                self.shared.lock().stored.iter().find(|(_, (it, _))| it.number == number).unwrap();
            let before = Arc::new(Mutex::new(Default::default()));
            let noted = Arc::clone(&before);
            self.beside_next_call(move |engine, shared| {
                *noted.lock() = (engine.next_message(), holders(engine, &shared.model.queues, id));
            });
            send(Outcome::DeadLetters(vec![(condemned, copy)]));
            self.beside_next_call(move |engine, shared| {
                let (next, mut left) = std::mem::take(&mut *before.lock());
                let still = holders(engine, &shared.model.queues, id);
                left.retain(|holder| !still.contains(holder));
                let copy =
                    (engine.next_message() > next).then(|| (next, message.copy(engine.now())));
                shared.dead_letter(id, &left, copy);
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
