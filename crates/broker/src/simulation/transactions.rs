//! Transactions: what a consumer stages, and what its commit changes in the model.

use std::sync::Arc;

use fanq_engine::{Call, Engine, Publish, Request, Verdict};
use fanq_model::MessageId;
use parking_lot::Mutex;

use super::message::Message;
use super::users::call;
use super::world::World;

/// A message, and the queues that it reached when it was published.
type Routed = (Message, Vec<usize>);

#[derive(Default)]
pub(super) struct Transaction {
    /// Each with the queues that it reached when it was published.
    publishes: Arc<Mutex<Vec<Routed>>>,
    pub(super) verdicts: Vec<(u64, MessageId, Verdict)>,
    /// The turn of each commit that has not been answered, the latest first.
    pub(super) unanswered: Arc<Mutex<Vec<usize>>>,
}

fn is_open(engine: &Engine, name: &str) -> bool {
    engine.clients().iter().any(|client| client.profile.name == name && !client.sessions.is_empty())
}

impl World {
    /// Takes the next step of one consumer's transaction, if it has any.
    pub(super) fn transact(&mut self) {
        let Some(at) = self.dice.choice(0..self.consumers.subscribers.len()) else { return };
        if self.consumers.subscribers[at].transaction.is_some() {
            match self.dice.u8(..10) {
                0..5 => self.stage_publish(at),
                5..9 => self.commit(at),
                _ => self.roll_back(at),
            }
        }
    }

    fn stage_publish(&mut self, at: usize) {
        let (message, destination) = (self.new_message(true), self.pick_destination());
        let subscriber = &self.consumers.subscribers[at];
        let staged = Arc::clone(&subscriber.transaction.as_ref().unwrap().publishes);
        self.beside_next_call(move |_, shared| {
            staged.lock().push((message, destination.queues(&shared.model)));
        });
        let draft = destination.draft(&message);
        let publish = Publish { draft, mandatory: false, expects_direct_reply: false };
        subscriber.client.tell(call(Request::Publish(publish)));
    }

    fn roll_back(&mut self, at: usize) {
        let subscriber = &mut self.consumers.subscribers[at];
        let transaction = subscriber.transaction.as_mut().unwrap();
        transaction.publishes = Arc::default();
        subscriber.unacked.extend(transaction.verdicts.drain(..).map(|(tag, id, _)| (tag, id)));
        subscriber.client.tell(call(Request::Rollback));
    }

    fn commit(&mut self, at: usize) {
        let subscriber = &mut self.consumers.subscribers[at];
        let (name, want) = (subscriber.name.clone(), subscriber.want);
        let transaction = subscriber.transaction.as_mut().unwrap();
        let publishes = std::mem::take(&mut transaction.publishes);
        let verdicts = std::mem::take(&mut transaction.verdicts);
        let unanswered = Arc::clone(&transaction.unanswered);
        let first = Arc::new(Mutex::new(MessageId::default()));
        let noted = Arc::clone(&first);
        self.beside_next_call(move |engine, _| *noted.lock() = engine.next_message());
        self.consumers.subscribers[at]
            .client
            .tell(Call { no_wait: false, ..call(Request::Commit) });
        self.beside_next_call(move |engine, shared| {
            let mut next = *first.lock();
            // A full disk refuses the commit, which closes the session and must change nothing.
            if is_open(engine, &name) {
                for (message, queues) in publishes.lock().drain(..) {
                    let message = Message { published: engine.now(), ..message };
                    let is_new = |&at: &usize| shared.model.queues[at].earlier(&message).is_none();
                    let takes_an_id = queues.iter().any(is_new);
                    shared.publish(&queues, next, message);
                    next.0 += u64::from(takes_an_id);
                }
                for (_, id, verdict) in verdicts {
                    shared.model.queues[want.queue].settle(
                        want.source.group,
                        id,
                        verdict,
                        engine.now(),
                    );
                }
                unanswered.lock().insert(0, shared.turn_of_records(engine));
                shared.counts.commits += 1;
            }
            assert_eq!(next, engine.next_message(), "a commit stored more or less than it should");
        });
    }
}
