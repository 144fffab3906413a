//! Sessions, polls, administration, errands, time and restarts, all at random. A witness judges
//! each delivery, and audits look for a message that waits though someone may take it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use fanq_engine::{
    Candidate, ClientId, Engine, Judgement, Listed, PendingDeadLetter, Poll, PollOutcome, Refusal,
    Request, Scan, Scope, Status, Verdict,
};
use fanq_message::{Draft, Head};
use fanq_model::{Backoff, Lease, Location, MessageId, PollId, Side, Source, TagMatch, Timestamp};

use crate::random_incidents::{self, Move, assert_no_remains, past};
use crate::random_requests::Dice;
use crate::requests::{call, declare, own};
use crate::rig::{RESTARTS, Restart, Rig};
use crate::values::{self, TICK, drafts, group_settings, groups_on, purge, secs};
use crate::witness::{SessionId, Witness};

/// Unless `FANQ_ENGINE_SEEDS` gives another count.
const SEEDS: u64 = 60;
const STEPS: usize = 250;

fn sources(engine: &Engine) -> Vec<Source> {
    let shared = engine.queues().filter(|queue| !queue.settings.declaration.exclusive);
    let groups = shared.flat_map(|queue| engine.groups_of(queue.id).unwrap());
    let sides = |queue, group| [Side::Live, Side::Dead].map(|side| Source { queue, group, side });
    groups.flat_map(|group| sides(group.queue, group.id)).collect()
}

fn list(engine: &Engine, source: Source) -> Vec<Listed> {
    let scope = Scope::Backlog(source);
    let ids = engine.select(scope).unwrap().after(MessageId(0), usize::MAX);
    engine.list(scope, &ids).unwrap()
}

fn admits(poll: &Poll, head: &Head<'_>) -> bool {
    poll.channel.iter().all(|channel| channel == head.channel)
        && poll.selector.iter().all(|selector| selector.matches(&head.attributes()))
}

/// Everyone who talks to the engine.
struct Users {
    dice: Dice,
    witness: Witness,
    clients: [ClientId; 3],
    last_id: u64,
    /// Each with its deadline.
    polls: BTreeMap<PollId, (Poll, Timestamp)>,
    polled: Vec<(Location, Poll)>,
    receipts: Vec<(Source, Lease)>,
}

impl Users {
    fn listen(&mut self, engine: &mut Engine) {
        for (client, notices) in engine.take_notices() {
            for (session, notice) in notices {
                self.witness.hears(engine, (client, session), notice);
            }
        }
        engine.take_answers().into_iter().for_each(|answer| self.answered(answer, engine.now()));
    }

    fn answered(&mut self, PollOutcome { poll, outcome }: PollOutcome, now: Timestamp) {
        let (poll, _) = self.polls.remove(&poll).expect("one answer for a poll");
        for delivery in outcome.unwrap_or_default() {
            let member = (poll.source.group, delivery.lease.message);
            if poll.source.side == Side::Live {
                self.witness.assert_free(member, now);
                assert!(!self.witness.paused.contains(&member.0), "a paused group answers a poll");
                self.witness.leases.insert(member, delivery.visible_after);
            }
            self.polled.push((delivery.location, poll.clone()));
            self.receipts.push((poll.source, delivery.lease));
        }
    }

    fn ask(&mut self, engine: &mut Engine, id: SessionId, request: Request) {
        let unreadable = if let Request::Unreadable(tag, why) = &request {
            Some((*tag, why.may_pass))
        } else {
            None
        };
        // Tag 0 also names what goes out just before a requeue, so the witness must hear of that.
        if let Request::Settle { tag: 0, verdict: Verdict::Requeue, .. } | Request::Recover =
            request
        {
            engine.settle();
            self.listen(engine);
        }
        self.witness.asks(id, &request);
        engine.call(id.0, call(id.1, request));
        self.listen(engine);
        unreadable
            .into_iter()
            .for_each(|(tag, may_pass)| self.witness.hand_back(id, tag, may_pass));
    }

    fn request(&mut self, engine: &mut Engine) {
        let (at, number) = (self.dice.below(3), self.dice.pick(&[1, 1, 1, 2, 2, 0]));
        let id = (self.clients[at], number);
        // Some requests go to a session or a client that has ended.
        if self.witness.unacked(id).is_none() && !self.dice.one_in(8) {
            engine.connect(id.0, Default::default());
            self.ask(engine, id, Request::Open);
        }
        let request = self.dice.request(&self.witness.unacked(id).unwrap_or_default());
        self.ask(engine, id, request);
        if self.dice.one_in(3) {
            let count = self.dice.pick(&[1, 2, 99]);
            self.ask(engine, id, Request::Sent(count));
        }
    }

    /// Keeps the queues that most requests name in existence.
    fn restock(&mut self, engine: &mut Engine) {
        let (name, id) = (self.dice.pick(&["a", "b"]), (self.clients[0], 3));
        if engine.queues().all(|queue| queue.name != name) {
            let request = declare(name, |it| {
                it.declaration = self.dice.declaration();
                it.own = own(|it| it.tag_header = self.dice.one_in(2).then(|| "team".into()));
            });
            engine.connect(id.0, Default::default());
            self.ask(engine, id, Request::Open);
            self.ask(engine, id, request);
        }
    }

    fn poll(&mut self, engine: &mut Engine, source: Source) {
        let (dice, wait) = (&mut self.dice, secs(0));
        let wait = if dice.one_in(2) { wait } else { dice.span() };
        let poll = values::poll(source, |it| {
            (it.limit, it.visibility, it.wait) = (1 + dice.below(3), Some(dice.span()), Some(wait));
            it.channel = dice.rarely(4, &["", "1"]).map(Into::into);
            it.selector = dice.selector();
        });
        self.last_id += 1;
        self.polls.insert(PollId(self.last_id), (poll.clone(), engine.now() + wait));
        engine.poll(PollId(self.last_id), poll);
    }

    fn use_receipt(&mut self, engine: &mut Engine) {
        let Some(&(source, lease)) = self.receipts.iter().nth_back(self.dice.below(6)) else {
            return;
        };
        let (member, is_live) = ((source.group, lease.message), source.side == Side::Live);
        if self.dice.one_in(2) {
            let deleted = engine.delete(source, &[lease]).is_ok_and(|each| each[0].is_ok());
            self.witness.gone.extend(deleted.then_some(member));
        } else if let Ok(each) = engine.extend(source, &[(lease, self.dice.span())]) {
            self.witness
                .leases
                .extend(each[0].iter().filter(|_| is_live).map(|&end| (member, end)));
        }
    }

    fn administer(&mut self, engine: &mut Engine, source: Source) {
        let (dice, Source { queue, group, side }) = (&mut self.dice, source);
        match dice.below(16) {
            0..5 => {
                let mut settings = engine.queue(queue).unwrap().settings.clone();
                settings.capabilities = vec![groups_on(|_| ())];
                settings.max_deliveries = dice.pick(&[0, 1, 3]);
                settings.tag_match = Some(dice.pick(&TagMatch::ALL));
                (settings.ordered, settings.keep_unmatched) = (dice.one_in(2), dice.one_in(2));
                settings.max_unmatched_bytes = dice.pick(&[20, 1000]);
                settings.dedup_window = secs(dice.pick(&[0, 1, 60]));
                if dice.one_in(3) {
                    let (limits, new) = (&mut settings.declaration, dice.declaration());
                    (limits.max_length, limits.max_length_bytes) =
                        (new.max_length, new.max_length_bytes);
                    (limits.overflow, limits.message_ttl) = (new.overflow, new.message_ttl);
                    limits.dead_letter_exchange = new.dead_letter_exchange;
                    limits.dead_letter_routing_key = new.dead_letter_routing_key;
                    settings.retention = dice.rarely(3, &[secs(1), secs(60)]);
                }
                engine.update_queue(queue, settings).unwrap();
                let settings = group_settings("g", dice.pick(&["", ":team"]));
                _ = match dice.one_in(2) {
                    true => engine.create_group(queue, settings),
                    false => engine.create_backfilled_group(queue, settings),
                };
            }
            5..7 | 12..14 => {
                let mut settings = engine.group(group).unwrap().settings.clone();
                settings.enabled = !dice.one_in(3);
                settings.backoff = dice
                    .rarely(2, &[TICK, 200 * TICK, secs(1)])
                    .map(|least| Backoff { least, most: 2 * least });
                settings.paused = dice.one_in(4);
                _ = engine.update_group(group, settings);
                match engine.group(group).unwrap().settings.paused {
                    true => self.witness.paused.insert(group),
                    false => self.witness.paused.remove(&group),
                };
            }
            7 => _ = engine.delete_group(group),
            8 => engine.delete_queue(queue).unwrap(),
            9 => {
                let mut settings = values::queue_settings();
                (settings.display_name, settings.retention) = ("c".into(), Some(secs(1)));
                _ = engine.create_queue(settings);
            }
            14..16 => {
                let dead = list(engine, Source { side: Side::Dead, ..source });
                let ids = Vec::from_iter(dead.iter().map(|it| it.id));
                for &id in &ids {
                    self.witness.forget((group, id));
                }
                engine.redrive(queue, group, &ids).unwrap();
            }
            _ => {
                let channels = dice.rarely(2, &[&["1"][..], &["", "2"]]);
                let purged = engine.purge(queue, &purge(Some(group), &[side], channels));
                assert!(matches!(purged, Ok(_) | Err(Refusal::Backfilling)), "{purged:?}");
            }
        }
    }

    fn act(&mut self, engine: &mut Engine) {
        self.restock(engine);
        let all = sources(engine);
        let source = (!all.is_empty()).then(|| self.dice.pick(&all));
        match (self.dice.below(44), source) {
            (0..3, Some(source)) => self.poll(engine, source),
            (3, Some(source)) => self.poll(engine, Source { side: Side::Live, ..source }),
            (4, Some(source)) => _ = engine.publish(source.queue, &drafts("r#x r@1 r#y")),
            (10..12, Some(source)) => _ = engine.publish(source.queue, &self.dice.timed_drafts()),
            (5..7, Some(source)) => self.administer(engine, source),
            (40..44, Some(source)) => {
                random_incidents::act(engine, &mut self.dice, &mut self.witness, source)
            }
            (7..9 | 12, _) => self.use_receipt(engine),
            (9, _) => {
                self.polls.pop_last().iter().for_each(|(id, _)| assert!(engine.cancel_poll(*id)))
            }
            _ => self.request(engine),
        }
        self.listen(engine);
    }
}

struct World {
    rig: Rig,
    users: Users,
    /// Errands that have been read and not yet reported.
    scans: VecDeque<(Scan, Vec<Option<Judgement>>)>,
    copies: Vec<(PendingDeadLetter, Draft)>,
    moving: Option<Move>,
    /// Each message that has been seen in a segment, with that segment.
    written: Vec<(MessageId, u32)>,
    judged: usize,
}

impl World {
    fn new(seed: u64) -> Self {
        let rig = Rig::limited(|it| {
            it.max_selectors_per_group = if seed.is_multiple_of(3) { 2 } else { 9 };
            it.max_queue_bytes = seed.is_multiple_of(7).then_some(60);
        });
        let (witness, last_id, polls, polled, receipts) = Default::default();
        let (dice, clients) = (Dice(seed), [1, 2, 3].map(ClientId));
        let users = Users { dice, witness, clients, last_id, polls, polled, receipts };
        let (scans, copies, moving, written, judged) = Default::default();
        Self { rig, users, scans, copies, moving, written, judged }
    }

    fn turn(&mut self, work: impl FnOnce(&mut Users, &mut Engine)) {
        let users = &mut self.users;
        self.rig.turn(|engine| {
            users.listen(engine);
            work(users, engine);
            users.listen(engine);
            engine.settle();
            users.listen(engine);
        });
        for (at, wish) in users.witness.deliveries.drain(..) {
            assert!(wish.admits(&self.rig.payload(at).head()), "a subscriber got another's");
            self.judged += 1;
        }
        for (at, poll) in users.polled.drain(..) {
            assert!(admits(&poll, &self.rig.payload(at).head()), "{poll:?} got another's");
        }
    }

    /// Reports the errands that were begun earlier, and begins the next.
    fn run_errands(&mut self) {
        let (scan, copies) = (self.scans.pop_front(), std::mem::take(&mut self.copies));
        self.turn(|users, engine| {
            if let Some((scan, matches)) = &scan {
                let fails = !matches.is_empty() && users.dice.one_in(10);
                let read = if fails { users.dice.below(matches.len()) } else { matches.len() };
                users.witness.has_met_a_fault |= fails;
                engine.finish_scan(scan, &matches[..read], fails.then(String::new));
            }
            for (condemned, copy) in &copies {
                engine.finish_dead_letter(condemned, (!users.dice.one_in(20)).then_some(copy));
            }
        });
        self.scans.extend(std::iter::from_fn(|| self.rig.begin_scan()));
        self.copies = self.rig.begin_dead_letters();
    }

    fn rest(&mut self) {
        for _ in 0..500 {
            self.run_errands();
            let due = self.rig.engine.next_turn().is_some_and(|due| due <= self.rig.now);
            if !due && self.scans.is_empty() && self.copies.is_empty() {
                return;
            }
        }
        panic!("the engine never comes to rest");
    }

    /// Borrows all that is ready. That wakes the group, so whoever gets anything had been missed.
    fn audit(&mut self) {
        self.rest();
        while std::mem::take(&mut self.users.witness.has_met_a_fault) {
            self.rig.now = self.rig.now + secs(1);
            self.rest();
        }
        assert!(self.users.polls.values().all(|(_, end)| *end > self.rig.now), "a poll hangs");
        self.assert_listings_are_true();
        self.note_segments();
        for source in sources(&self.rig.engine) {
            let mut ready = Vec::new();
            self.turn(|users, engine| {
                engine.poll(PollId(0), values::poll(source, |it| it.visibility = Some(secs(9))));
                engine.settle();
                assert_eq!(engine.take_notices(), [], "a subscriber overslept");
                for answer in engine.take_answers() {
                    match users.polls.get(&answer.poll) {
                        None => ready = answer.outcome.unwrap(),
                        Some((poll, _)) if poll.source == source => panic!("a poll overslept"),
                        // Looking applies a lowered maximum, which makes dead letters.
                        Some(_) => users.answered(answer, engine.now()),
                    }
                }
                engine.take_back(source, ready.iter().map(|it| it.lease));
            });
            let wishes = self.users.witness.open_wishes(&self.rig.engine, source);
            for payload in ready.iter().map(|delivery| self.rig.payload(delivery.location)) {
                let (head, mut polls) = (payload.head(), self.users.polls.values());
                assert!(!wishes.iter().any(|wish| wish.admits(&head)), "a subscriber was missed");
                assert!(!polls.any(|(poll, _)| poll.source == source && admits(poll, &head)));
            }
            self.rest();
        }
    }

    fn rematch(&mut self) {
        self.rest();
        for queue in BTreeSet::from_iter(sources(&self.rig.engine).iter().map(|it| it.queue)) {
            let unmatched = Source { queue, group: queue.primary(), side: Side::Unmatched };
            let candidate =
                |it: &Listed| Candidate::new(it.id, &self.rig.payload(it.location).head());
            let candidates =
                Vec::from_iter(list(&self.rig.engine, unmatched).iter().map(candidate));
            self.turn(|_, engine| _ = engine.rematch(queue, &candidates));
        }
    }

    /// Makes the move that was read earlier, and reads for the next.
    fn move_messages(&mut self) {
        let all = sources(&self.rig.engine);
        if all.is_empty() {
            return;
        }
        let [mut from, to] = [(); 2].map(|()| self.users.dice.pick(&all));
        if self.users.dice.one_in(4) {
            (from.group, from.side) = (from.queue.primary(), Side::Unmatched);
        }
        if let Some(read) = self.moving.replace(Move::read(&self.rig, from)) {
            self.turn(|_, engine| _ = read.make(engine, to.queue));
        }
    }

    fn note_segments(&mut self) {
        for (segment, _) in self.rig.engine.live_bytes() {
            let found = self.rig.engine.survivors(segment, MessageId(0), u64::MAX).messages;
            self.written.extend(found.into_iter().map(|(id, _)| (id, segment)));
        }
        self.written.sort_unstable();
        self.written.dedup();
        assert_no_remains(&self.rig.engine, &self.written);
    }

    /// What is shown of each message agrees with the counts, and nothing that is due still waits.
    fn assert_listings_are_true(&self) {
        for source in sources(&self.rig.engine) {
            let mut counts = [0; 3];
            for message in list(&self.rig.engine, source) {
                let (kind, until) = match message.status.unwrap() {
                    Status::Waiting => (0, None),
                    Status::Leased { until } => (1, until),
                    Status::Delayed { until } => (2, Some(until)),
                };
                assert!(until.is_none_or(|until| until > self.rig.engine.now()), "{message:?}");
                counts[kind] += 1;
            }
            let stats = self.rig.engine.stats(source, None).unwrap();
            assert_eq!(counts, [stats.waiting, stats.leased, stats.delayed]);
        }
    }

    fn restart(&mut self) {
        self.turn(|_, _| ());
        let (how, cleanly) = (self.users.dice.pick(&RESTARTS), self.users.dice.one_in(2));
        let [replayed, resumed] = RESTARTS.map(|how| contents(self.rig.recovered(how, cleanly)));
        self.rig.checkpoint();
        let restored = contents(self.rig.recovered(Restart::FromCheckpoint, cleanly));
        assert_eq!(replayed, restored);
        assert_eq!(resumed, restored);
        self.rig.restart(how, cleanly);
        self.users.witness.forget_clients();
        (self.users.polls, self.scans, self.copies, self.moving) = Default::default();
        self.note_segments();
    }

    fn step(&mut self) {
        match self.users.dice.below(100) {
            0..10 => self.rig.now = self.rig.now + self.users.dice.span(),
            10..22 => self.run_errands(),
            22..30 => self.audit(),
            30 => self.restart(),
            31 => _ = self.rig.checkpoint(),
            32 => {
                self.rest();
                let oldest = self.rig.engine.live_bytes().next();
                oldest.into_iter().for_each(|(segment, _)| self.rig.copy_forward(segment));
            }
            33..35 => self.rematch(),
            35..39 => self.move_messages(),
            _ => self.turn(|users, it| (0..=users.dice.below(5)).for_each(|_| users.act(it))),
        }
    }

    /// Whatever batches are lost, the repaired cell opens and hands its messages out.
    fn assert_repairable(&mut self) {
        for odds in [3, 30] {
            let lost =
                Vec::from_iter(self.rig.batches.iter().map(|_| self.users.dice.one_in(odds)));
            let mut engine = self.rig.salvaged(|batch| lost[batch], &[]);
            engine.advance(engine.now() + secs(5));
            for source in sources(&engine) {
                engine.poll(PollId(0), values::poll(source, |_| ()));
                engine.settle();
                engine.cancel_poll(PollId(0));
            }
        }
    }

    fn assert_nothing_leaks(&mut self) {
        self.turn(|users, engine| {
            for client in users.clients {
                users.ask(engine, (client, 0), Request::Disconnect { handed_over: u64::MAX });
            }
            let queues: Vec<_> = engine.queues().map(|queue| queue.id).collect();
            queues.into_iter().for_each(|queue| engine.delete_queue(queue).unwrap());
        });
        // A dead letter that could not be read is tried again, though its queue has gone.
        for _ in 0..5 {
            self.rest();
            self.rig.now = self.rig.now + secs(2);
        }
        self.rest();
        assert!(self.users.polls.is_empty());
        assert_eq!((self.rig.live_bytes(), self.rig.engine.next_turn()), (0, None));
    }
}

/// All that can be seen of a recovered engine, but for whose turn it is among the channels.
fn contents(mut engine: Engine) -> String {
    let mut snapshot = Vec::new();
    engine.snapshot().write_to(&mut snapshot).unwrap();
    let catalogue =
        &snapshot[6..][..u32::from_be_bytes(snapshot[2..6].try_into().unwrap()) as usize];
    let pasts = Vec::from_iter(sources(&engine).into_iter().map(|it| past(&engine, it)));
    let catalogue = (catalogue, pasts, engine.owes_scrub());
    engine.advance(engine.now() + TICK);
    let (mut messages, mut backfilling) = (Vec::new(), Vec::new());
    for source in sources(&engine) {
        // The turns decide which expired messages are come across, unless a poll reaches them all.
        let mut queue = engine.queue(source.queue).unwrap().settings.clone();
        let mut group = engine.group(source.group).unwrap().settings.clone();
        (queue.ordered, group.enabled, group.paused) = (false, true, false);
        engine.update_queue(source.queue, queue).unwrap();
        _ = engine.update_group(source.group, group);
        engine.poll(PollId(0), values::poll(source, |_| ()));
        engine.settle();
        backfilling.extend(engine.cancel_poll(PollId(0)).then_some(source.group));
        let mut taken = engine.take_answers().pop().map_or(Vec::new(), |it| it.outcome.unwrap());
        taken.sort_by_key(|delivery| delivery.lease.message);
        messages.push(taken);
    }
    let figures = engine.report().into_iter().map(|queue| {
        let polled = queue.groups.into_iter().filter(|it| !backfilling.contains(&it.info.id));
        let groups = polled.map(|it| (it.tags.listed.clone(), it.live, it.dead));
        (queue.published, queue.dropped, Vec::from_iter(groups))
    });
    format!("{:?} {messages:?} {backfilling:?} {catalogue:?}", Vec::from_iter(figures))
}

#[test]
fn no_order_of_events_breaks_a_promise() {
    let mut judged = 0;
    let seeds = std::env::var("FANQ_ENGINE_SEEDS").map_or(SEEDS, |count| count.parse().unwrap());
    for seed in 0..seeds {
        println!("seed {seed}");
        let mut world = World::new(seed);
        (0..STEPS).for_each(|_| world.step());
        world.restart();
        (0..STEPS / 10).for_each(|_| world.step());
        world.assert_repairable();
        world.assert_nothing_leaks();
        judged += world.judged;
    }
    assert!(judged > seeds as usize * 20, "only {judged} deliveries: the requests mostly fail");
}
