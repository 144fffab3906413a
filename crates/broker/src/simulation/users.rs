//! What publishers and administrators do. Each change is made to the engine and to the model in one
//! step of the writer loop.

use std::sync::Arc;
use std::time::Duration;

use fanq_engine::{
    Call, Candidate, Engine, Origin, Publish, Purge, Request, Scope, Status, Whereabouts,
};
use fanq_message::Draft;
use fanq_model::{
    Backoff, Bind, Capability, GroupId, GroupSettings, MessageId, PrimaryOptions, QueueId,
    QueueSettings, Side, Source,
};

use super::dead_letters::{GRAVE, UNSURE_EXCHANGE};
use super::message::{Message, Rule};
use super::model::{Group, Held, Model, Queue};
use super::world::{Shared, World};
use crate::jobs::scheduler::JobScheduler;
use crate::writer::Event;

/// Those that are published to. The grave comes after them.
const QUEUES: usize = GRAVE;
const MAX_GROUPS: usize = 4;
const EXCHANGE: &str = "amq.fanout";

pub(super) fn call(request: Request) -> Call {
    Call { session: 1, origin: Origin::default(), no_wait: true, request }
}

/// The outcome of a backfill is exact only if the groups stay as they are until it ends.
pub(super) fn is_backfilling(engine: &Engine, queue: &Queue) -> bool {
    engine.queue_report(queue.id).unwrap().groups.iter().any(|group| group.backfilling > 0)
}

/// One queue by its number, or for a higher number the exchange.
#[derive(Clone, Copy)]
pub(super) struct Destination(usize);

impl Destination {
    pub(super) fn queues(self, model: &Model) -> Vec<usize> {
        let is_reached =
            |&at: &usize| if self.0 < QUEUES { at == self.0 } else { model.queues[at].is_bound };
        (0..QUEUES).filter(is_reached).collect()
    }

    pub(super) fn draft(self, message: &Message) -> Draft {
        message.draft(if self.0 < QUEUES { "" } else { EXCHANGE }, &format!("q{}", self.0))
    }
}

impl World {
    /// Runs in its turn and is answered. From then on its turn must outlive any crash.
    pub(super) fn ask(
        &self,
        change: impl FnOnce(&mut Engine, &mut JobScheduler, &mut Shared) + Send + 'static,
    ) {
        let shared = Arc::clone(&self.shared);
        _ = self.machine.cell().inbox().send(Event::Command(Box::new(move |engine, scheduler| {
            let mut state = shared.lock();
            change(engine, scheduler, &mut state);
            let turn = state.turn_of_records(engine);
            drop(state);
            Some(Box::new(move || shared.lock().promise(turn)))
        })));
    }

    /// Changes the model along with the call that is sent next.
    pub(super) fn beside_next_call(
        &self,
        change: impl FnOnce(&Engine, &mut Shared) + Send + 'static,
    ) {
        let shared = Arc::clone(&self.shared);
        self.machine.cell().tell(move |engine| change(engine, &mut shared.lock()));
    }

    pub(super) fn pick_group(&mut self) -> (usize, GroupId) {
        let queue = self.dice.usize(..=GRAVE);
        let groups = &self.shared.lock().model.queues[queue].groups;
        (queue, *self.dice.choice(groups.keys()).expect("a primary group"))
    }

    pub(super) fn pick_destination(&mut self) -> Destination {
        Destination(self.dice.usize(..2 * QUEUES))
    }

    pub(super) fn create_queues(&mut self) {
        for number in 0..=GRAVE {
            let mut settings = QueueSettings::new(format!("q{number}"), "/");
            settings.capabilities = vec![Capability::ConsumerGroups(PrimaryOptions::default())];
            settings.retention = self.dice.bool().then_some(Duration::from_secs(40));
            settings.dedup_window = Duration::from_secs(5);
            settings.max_deliveries = self.dice.u32(..3);
            settings.keep_unmatched = self.dice.bool();
            settings.ordered = self.dice.u8(..4) == 0;
            settings.tag_header = self.dice.bool().then(|| "tag".into());
            settings.is_declared = self.dice.bool();
            let declaration = &mut settings.declaration;
            declaration.max_priority = self.dice.bool().then_some(3);
            declaration.quorum = declaration.max_priority.is_none() && self.dice.bool();
            if number != GRAVE && self.dice.bool() {
                declaration.at_least_once = self.dice.bool();
                let exchange = if declaration.at_least_once { UNSURE_EXCHANGE } else { "" };
                declaration.dead_letter_exchange = Some(exchange.into());
                declaration.dead_letter_routing_key = Some(format!("q{GRAVE}"));
            }
            self.ask(move |engine, _, shared| {
                let id = engine.create_queue(settings.clone()).unwrap();
                shared.model.queues.push(Queue::new(id, &settings));
            });
            let has_history = self.dice.bool();
            self.change_history(number, has_history);
        }
    }

    pub(super) fn new_message(&mut self, may_be_transient: bool) -> Message {
        self.messages += 1;
        Message::random(&mut self.dice, self.messages, may_be_transient)
    }

    pub(super) fn put(&mut self) {
        let (queue, count) = (self.dice.usize(..QUEUES), self.dice.usize(1..4));
        let messages: Vec<_> = (0..count).map(|_| self.new_message(false)).collect();
        self.ask(move |engine, _, shared| {
            for message in messages {
                let (id, message) =
                    (engine.next_message(), Message { published: engine.now(), ..message });
                // A full disk refuses it, and then nothing may change.
                if let Ok(told) =
                    engine.publish(shared.model.queues[queue].id, &[message.draft("", "")])
                {
                    assert_eq!(told[0].id, shared.publish(&[queue], id, message).0);
                }
            }
        });
    }

    pub(super) fn publish(&mut self) {
        let (message, destination) = (self.new_message(true), self.pick_destination());
        let Some((client, _)) = self.publisher.as_ref().filter(|(client, _)| !client.is_blocked())
        else {
            return;
        };
        self.beside_next_call(move |engine, shared| {
            let message = Message { published: engine.now(), ..message };
            let queues = destination.queues(&shared.model);
            let (_, is_kept) = shared.publish(&queues, engine.next_message(), message);
            shared.unconfirmed.push(is_kept.then_some(shared.turn));
        });
        let draft = destination.draft(&message);
        client.tell(call(Request::Publish(Publish {
            draft,
            mandatory: false,
            expects_direct_reply: false,
        })));
    }

    pub(super) fn rebind(&mut self) {
        let (queue, is_bound) = (self.dice.usize(..QUEUES), self.dice.u8(..3) > 0);
        let Some((client, _)) = &self.publisher else { return };
        self.beside_next_call(move |_, shared| shared.model.queues[queue].is_bound = is_bound);
        let (source, destination, (key, arguments)) =
            (EXCHANGE.into(), format!("q{queue}"), Default::default());
        let bind = Box::new(Bind { source, destination, to_exchange: false, key, arguments });
        client.tell(call(if is_bound { Request::Bind(bind) } else { Request::Unbind(bind) }));
    }

    pub(super) fn create_group(&mut self) {
        let (queue, rule, backfills) =
            (self.dice.usize(..QUEUES), Rule::random(&mut self.dice), self.dice.bool());
        let (name, least) = (format!("g{}", self.dice.u64(..)), Duration::from_millis(300));
        let backoff = self.dice.bool().then_some(Backoff { least, most: 4 * least });
        self.ask(move |engine, _, shared| {
            let queue = &mut shared.model.queues[queue];
            if queue.groups.len() == MAX_GROUPS || is_backfilling(engine, queue) {
                return;
            }
            let settings =
                GroupSettings { filter: rule.filter(), backoff, ..GroupSettings::new(&name) };
            let (claimed, now) = (queue.holdings(), engine.now());
            let (id, held) = match backfills {
                true => {
                    (engine.create_backfilled_group(queue.id, settings), queue.backfill(rule, now))
                }
                false => (engine.create_group(queue.id, settings), Held::new()),
            };
            shared.counts.backfilled += held.len() as u64;
            queue.groups.insert(id.unwrap(), Group { claimed, ..Group::new(name, rule, held) });
        });
    }

    /// Unless the group has gone, or its queue is being backfilled.
    pub(super) fn change_group(
        &self,
        (queue, id): (usize, GroupId),
        change: impl FnOnce(&mut Engine, &mut Queue, &mut Vec<(QueueId, MessageId)>) + Send + 'static,
    ) {
        self.ask(move |engine, _, shared| {
            let queue = &mut shared.model.queues[queue];
            if queue.groups.contains_key(&id) && !is_backfilling(engine, queue) {
                change(engine, queue, &mut shared.model.orphans);
            }
        });
    }

    pub(super) fn update_group(&mut self, group @ (_, id): (usize, GroupId), enabled: bool) {
        let rule = Rule::random(&mut self.dice);
        self.change_group(group, move |engine, queue, _| {
            let rule = if id == queue.id.primary() { Rule::All } else { rule };
            let settings = engine.group(id).unwrap().settings.clone();
            engine
                .update_group(id, GroupSettings { filter: rule.filter(), enabled, ..settings })
                .unwrap();
            queue
                .groups
                .entry(id)
                .and_modify(|group| (group.rule, group.enabled) = (rule, enabled));
        });
    }

    pub(super) fn delete_group(&mut self) {
        let group @ (_, id) = self.pick_group();
        self.change_group(group, move |engine, queue, orphans| {
            if engine.delete_group(id).is_ok() {
                let held = queue.groups.remove(&id).unwrap().held;
                orphans.extend(
                    held.into_keys().filter(|_| queue.has_exchange).map(|id| (queue.id, id)),
                );
            }
        });
    }

    pub(super) fn purge(&mut self) {
        let group @ (_, id) = self.pick_group();
        self.change_group(group, move |engine, queue, _| {
            let purge =
                Purge { group: Some(id), sides: vec![Side::Live, Side::Dead], channels: None };
            let live = Scope::Backlog(Source { queue: queue.id, group: id, side: Side::Live });
            let held = Vec::from_iter(queue.groups[&id].held.keys().copied());
            let mut idle = engine.list(live, &held).unwrap();
            idle.retain(|it| !matches!(it.status, Some(Status::Leased { .. })));
            engine.purge(queue.id, &purge).unwrap();
            for at in held {
                queue.remove(id, at, Whereabouts::Purged, engine.now());
                if idle.iter().all(|it| it.id != at) {
                    queue.groups.entry(id).and_modify(|group| _ = group.cut_short.insert(at));
                }
            }
        });
    }

    pub(super) fn redrive(&mut self, (queue, group): (usize, GroupId)) {
        self.ask(move |engine, _, shared| {
            let Queue { id: queue, ref mut groups, .. } = shared.model.queues[queue];
            if let Ok(mut dead) =
                engine.select(Scope::Backlog(Source { queue, group, side: Side::Dead }))
            {
                let ids = dead.after(MessageId(0), usize::MAX);
                groups.entry(group).and_modify(|it| it.rejected.retain(|id| !ids.contains(id)));
                shared.counts.redriven += engine.redrive(queue, group, &ids).unwrap();
            }
        });
    }

    pub(super) fn rematch(&mut self, queue: usize) {
        self.ask(move |engine, scheduler, shared| {
            let queue = &mut shared.model.queues[queue];
            if is_backfilling(engine, queue) {
                return;
            }
            let scope = Scope::Backlog(Source {
                queue: queue.id,
                group: queue.id.primary(),
                side: Side::Unmatched,
            });
            let ids = engine.select(scope).unwrap().after(MessageId(0), usize::MAX);
            let (ids, heads): (Vec<_>, _) = engine.heads(scope, &ids).unwrap().into_iter().unzip();
            let mut ids = ids.into_iter();
            let (read, _) = scheduler.reading(heads).map_heads(|head| {
                let id = ids.next()?;
                queue.rematch(id);
                Some(Candidate::new(id, head))
            });
            let candidates: Vec<_> = read.into_iter().flatten().collect();
            shared.counts.rematched += engine.rematch(queue.id, &candidates).unwrap();
        });
    }
}
