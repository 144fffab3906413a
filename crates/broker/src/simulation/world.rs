//! Takes random steps, brings the faults, and holds each recovery to what clients were told.
//!
//! The model is kept as of every batch that a crash could end on. Recovery must arrive at exactly one
//! of those, and not before the latest that an answer has vouched for.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fanq_engine::{Engine, Notice, Profile, Request};
use fanq_journal::{JournalError, Sequence};
use fanq_model::{MessageId, Timestamp};
use fastrand::Rng;
use parking_lot::Mutex;

use super::consumers::Consumers;
use super::erasures::Erasures;
use super::machine::Machine;
use super::message::{Message, Rule};
use super::model::Model;
use super::users::call;
use crate::handle::client::Client;
use crate::handle::notices::NoticeReceiver;
use crate::jobs::job::Job;
use crate::writer::{Event, Status};

const ROOMY: u64 = 1 << 30;

macro_rules! counts {
    ($($name:ident),+) => {
        /// How often the rare things came about, to show that a run means something.
        #[derive(Clone, Debug, Default)]
        pub(super) struct Counts { $(pub(super) $name: u64),+ }

        impl Counts {
            pub(super) fn add(&mut self, other: &Self) { $(self.$name += other.$name;)+ }
            pub(super) fn are_all_reached(&self) -> bool { $(self.$name > 0)&&+ }
        }
    };
}

counts!(
    crashes,
    clean_stops,
    failed_writes,
    failed_recoveries,
    lost_batches,
    checkpoints,
    copied_bytes,
    stored,
    delivered,
    deleted,
    redriven,
    rematched,
    backfilled,
    commits,
    dead_lettered,
    aged_out,
    over_cap,
    shed,
    replayed,
    interrupted_replays,
    moved,
    erased,
    scrubs,
    interrupted_scrubs
);

/// What both the steps of the writer loop and the clients work on.
#[derive(Default)]
pub(super) struct Shared {
    pub(super) model: Model,
    pub(super) counts: Counts,
    pub(super) erasures: Erasures,
    pub(super) turn: usize,
    /// The last batch that was sealed by the end of each turn.
    sealed_by: Vec<Sequence>,
    /// The latest turn that a client knows the outcome of.
    promised: usize,
    /// Each with the turn in which it was stored.
    pub(super) stored: BTreeMap<MessageId, (Message, usize)>,
    /// The highest id that a consumer has seen. A transient message's may be lost in a crash.
    pub(super) seen: MessageId,
    /// For each of the publisher's messages: the turn that its confirm vouches for, if any.
    pub(super) unconfirmed: Vec<Option<usize>>,
}

impl Shared {
    pub(super) fn promise(&mut self, turn: usize) {
        self.promised = self.promised.max(turn);
    }

    /// The latest turn that has made records so far.
    pub(super) fn turn_of_records(&self, engine: &Engine) -> usize {
        if engine.records_len() > 0 { self.turn } else { self.turn.saturating_sub(1) }
    }

    /// Returns the id that the publisher must be told, and whether a restart must keep the message.
    pub(super) fn publish(
        &mut self,
        queues: &[usize],
        id: MessageId,
        message: Message,
    ) -> (MessageId, bool) {
        let (mut told, mut is_stored, mut is_kept) = (id, false, false);
        for &queue in queues {
            let queue = &mut self.model.queues[queue];
            let outcome = queue.publish(id, message);
            (told, is_stored) = (outcome.0, is_stored || outcome.1);
            is_kept |= outcome.1 && queue.keeps(&message);
        }
        if is_stored {
            let earlier = self.stored.insert(id, (message, self.turn));
            assert!(earlier.is_none() && id > self.seen, "{id:?} was given out twice");
            self.erasures.written.insert(message.number);
            self.counts.stored += 1;
        }
        (told, is_kept)
    }
}

pub(super) struct World {
    pub(super) dice: Rng,
    pub(super) machine: Machine,
    pub(super) shared: Arc<Mutex<Shared>>,
    pub(super) consumers: Consumers,
    pub(super) publisher: Option<(Client, NoticeReceiver)>,
    pub(super) now: Timestamp,
    pub(super) messages: u64,
    /// Every operation fails from some point until the next crash.
    pub(super) is_disk_dead: bool,
    /// It has been all but full since the last start.
    is_disk_short: bool,
    /// How many of the jobs' threads run. Without the last, a replay lasts until the next crash.
    threads: usize,
    pub(super) counts: Counts,
    as_of: BTreeMap<Sequence, Model>,
}

impl World {
    pub(super) fn new(seed: u64) -> Self {
        let (shared, consumers, publisher, messages, is_disk_dead, counts) = Default::default();
        let (dice, machine, now) = (Rng::with_seed(seed), Machine::new(seed), Timestamp(1 << 40));
        let as_of = [(Sequence(0), Model::default())].into();
        let mut world = Self {
            dice,
            machine,
            shared,
            consumers,
            publisher,
            now,
            messages,
            is_disk_dead,
            is_disk_short: false,
            threads: Job::THREADS.len(),
            counts,
            as_of,
        };
        world.recover();
        world.create_queues();
        world.catch_up();
        world
    }

    fn turn(&mut self) -> Status {
        let (status, sealed) = self.machine.turn(self.now);
        if !matches!(status, Status::Failed(_)) {
            self.follow_trims();
            self.follow_scrubs();
        }
        let mut shared = self.shared.lock();
        shared.sealed_by.push(sealed);
        shared.turn += 1;
        // A turn that fails seals nothing, whatever it had changed.
        if !matches!(status, Status::Failed(_)) {
            self.as_of.entry(sealed).or_insert_with(|| shared.model.clone());
            if !self.is_disk_dead && self.dice.u8(..4) == 0 {
                shared.model.compare(self.machine.engine());
            }
        }
        status
    }

    fn follow_trims(&self) {
        let Shared { model, counts, .. } = &mut *self.shared.lock();
        for queue in &mut model.queues {
            queue.follow_trims(self.machine.engine(), self.is_disk_short, counts);
        }
    }

    /// A scrub takes more steps than there are between most crashes. Says whether the cell still serves.
    fn hurry(&mut self) -> bool {
        (0..self.dice.u8(..40)).all(|_| {
            self.machine.write(usize::MAX);
            (0..self.threads).for_each(|thread| self.run_job(thread));
            self.collect();
            self.now = self.now + Duration::from_millis(20);
            matches!(self.turn(), Status::Serving)
        })
    }

    fn collect(&mut self) {
        self.collect_deliveries();
        while let Some(mail) = self.publisher.as_mut().and_then(|(_, receiver)| receiver.try_recv())
        {
            for (_, notice) in mail.open_blocking().0 {
                let Notice::Confirmed { up_to, accepted: true } = notice else {
                    panic!("{notice:?}")
                };
                let mut shared = self.shared.lock();
                let latest = shared.unconfirmed[..up_to as usize].iter().flatten().max().copied();
                shared.promise(latest.unwrap_or_default());
            }
        }
    }

    /// For when nothing fails.
    fn catch_up(&mut self) {
        for _ in 0..3 {
            assert!(matches!(self.turn(), Status::Serving));
            self.machine.write(usize::MAX);
            [0, 0, 1, 2, 2].into_iter().for_each(|thread| self.run_job(thread));
        }
        self.collect();
    }

    /// Says whether the cell still serves.
    fn step(&mut self) -> bool {
        let (group, rule, either) =
            (self.pick_group(), Rule::random(&mut self.dice), self.dice.u8(..4) > 0);
        match self.dice.u8(..226) {
            0..40 => return matches!(self.turn(), Status::Serving),
            40..62 => self.machine.write(self.dice.usize(1..5)),
            62..72 => self.run_job(0),
            72..75 => self.run_job(1),
            75..80 => (2..self.threads).for_each(|thread| self.run_job(thread)),
            80..98 => self.collect(),
            98..112 => self.now = self.now + Duration::from_millis(self.dice.u64(..400)),
            112..122 => self.put(),
            122..136 => self.publish(),
            136..150 => self.poll(group, if either { Rule::All } else { rule }, 6),
            150..175 => self.use_receipt(either),
            175..186 => self.settle_delivery(),
            186..190 => self.subscribe(),
            190..192 => self.update_group(group, either),
            192 => self.create_group(),
            193 => self.delete_group(),
            194 => self.purge(),
            195 => self.redrive(group),
            196 => self.rematch(group.0),
            197 | 198 => self.rebind(),
            199..213 => self.transact(),
            213 | 214 => self.set_way_to_grave(either),
            215 | 216 => self.pause(group, !either),
            217 => self.change_history(group.0, either),
            218..221 => self.replay(group, if either { Rule::All } else { rule }),
            221 | 222 => self.move_messages(group, rule),
            // Seldom, since no file is reused during a scrub.
            223 if self.dice.u8(..5) == 0 => self.erase(group.0, rule),
            224 => return self.hurry(),
            _ if self.dice.u8(..8) == 0 => {
                self.now = self.now + Duration::from_secs(self.dice.u64(..60))
            }
            _ => self.create_group(),
        }
        true
    }

    fn bring_a_fault(&mut self) {
        let (disk, after) = (&self.machine.disk, self.dice.u64(..25));
        match self.dice.u8(..8) {
            0 => disk.fail_once_after(after),
            1 => disk.fail_next_sync(),
            2 => {
                disk.set_capacity(disk.used_bytes() + after * 300);
                self.is_disk_short = true;
            }
            3..6 => {
                disk.fail_after(after);
                self.is_disk_dead = true;
            }
            _ => {}
        }
    }

    pub(super) fn work_until_a_crash(&mut self) {
        self.threads = Job::THREADS.len() - usize::from(self.dice.u8(..5) == 0);
        assert!((0..self.dice.u32(..250)).all(|_| self.step()), "the cell failed for no reason");
        self.bring_a_fault();
        let serves = (0..self.dice.u32(..120)).all(|_| self.step());
        self.counts.failed_writes += u64::from(!serves);
        if serves && self.dice.u8(..10) == 0 {
            self.stop();
        }
        self.collect();
        let storage = self.machine.cell().storage();
        self.counts.checkpoints += storage.checkpoints;
        self.counts.copied_bytes += storage.copied_bytes;
        self.counts.crashes += 1;
        self.crash();
        self.recover();
    }

    fn stop(&mut self) {
        _ = self.machine.cell().inbox().send(Event::Stop);
        while let Status::Serving = {
            self.machine.write(usize::MAX);
            self.turn()
        } {}
        self.machine.close();
        self.counts.clean_stops += 1;
    }

    fn crash(&mut self) {
        self.machine.halt();
        self.consumers.disconnect();
        self.publisher = None;
        if self.dice.u8(..3) > 0 {
            self.machine.disk.power_cut();
        }
        self.is_disk_dead = false;
        self.shared.lock().erasures.waiting.clear();
        self.search_disk();
    }

    fn recover(&mut self) {
        // The wall clock may have been set back or forward meanwhile.
        let wall_time = Timestamp(self.now.0 + self.dice.u64(..6000) - 3000);
        let recovered = loop {
            let is_troubled = self.dice.u8(..4) == 0;
            match (is_troubled, self.dice.bool()) {
                (true, true) => self.machine.disk.fail_after(self.dice.u64(..40)),
                (true, false) => self.machine.disk.fail_next_sync(),
                (false, _) => {}
            }
            match self.machine.start(wall_time) {
                Ok(recovered) => break recovered,
                Err(JournalError::Io { .. } | JournalError::Unwritable { .. }) if is_troubled => {}
                Err(error) => panic!("the start was refused: {error}"),
            }
            self.counts.failed_recoveries += 1;
            self.crash();
        };
        self.machine.disk.heal();
        self.machine.disk.set_capacity(ROOMY);
        self.is_disk_short = false;
        self.now = self.machine.engine().now();
        self.resume_from(recovered);
        let (client, receiver) = self.machine.cell().connect(Profile::default()).unwrap();
        [Request::Open, Request::SelectConfirms].into_iter().for_each(|it| client.tell(call(it)));
        self.publisher = Some((client, receiver));
    }

    fn resume_from(&mut self, recovered: Sequence) {
        let mut shared = self.shared.lock();
        let promised = shared.sealed_by.get(shared.promised).copied().unwrap_or_default();
        assert!(
            recovered >= promised,
            "{promised:?} was vouched for, and recovery ends at {recovered:?}"
        );
        self.counts.lost_batches += self.as_of.split_off(&Sequence(recovered.0 + 1)).len() as u64;
        self.as_of = self.as_of.split_off(&recovered);
        shared.model =
            self.as_of.get(&recovered).expect("recovery went back past an earlier one").clone();
        let engine = self.machine.engine();
        shared.model.restart(engine);
        self.consumers.forget_leases_outside(&shared.model);
        drop(shared);
        self.follow_trims();
        let mut shared = self.shared.lock();
        shared.model.compare(engine);
        let groups = shared.model.queues.iter().flat_map(|queue| &queue.groups);
        let replays = groups
            .filter(|(id, it)| it.is_replaying && engine.backfill_progress(**id).unwrap().1 > 0);
        self.counts.interrupted_replays += replays.count() as u64;
        self.counts.interrupted_scrubs += u64::from(engine.owes_scrub());

        // Nobody has heard of what was lost, or the promise would have been broken.
        let Shared { stored, sealed_by, unconfirmed, .. } = &mut *shared;
        stored.retain(|_, &mut (_, turn)| sealed_by[turn] <= recovered);
        sealed_by.iter_mut().for_each(|sealed| *sealed = recovered.min(*sealed));
        unconfirmed.clear();
    }

    /// With nothing new published, consumers must get to the end of every backlog.
    pub(super) fn drain(&mut self) {
        self.set_way_to_grave(true);
        for round in 0.. {
            let model = self.shared.lock().model.clone();
            let holds_any = self.machine.engine().live_bytes().next().is_some();
            let is_scrubbing =
                !model.unscrubbed.is_empty() || !self.shared.lock().erasures.waiting.is_empty();
            if model.queues.iter().all(|queue| queue.is_empty(self.now))
                && !holds_any
                && !is_scrubbing
            {
                break;
            }
            assert!(
                round < 500,
                "a backlog or a scrub is stuck, or the journal is kept for nothing: {model:#?}"
            );
            for (at, queue) in model.queues.iter().enumerate() {
                self.rematch(at);
                if queue.history.is_some() {
                    self.change_history(at, false);
                }
                for (&id, group) in &queue.groups {
                    if !group.enabled {
                        self.update_group((at, id), true);
                    }
                    if group.paused {
                        self.pause((at, id), false);
                    }
                    // The exchange must take the dead letters without any help.
                    if !queue.has_exchange {
                        self.redrive((at, id));
                    }
                    self.poll((at, id), Rule::All, 100);
                }
            }
            self.catch_up();
            while self.consumers.has_receipts() {
                self.use_receipt(true);
            }
            self.catch_up();
            self.now = self.now + Duration::from_millis(100);
        }
        self.catch_up();
        let shared = self.shared.lock();
        shared.model.compare(self.machine.engine());
        self.counts.add(&shared.counts);
    }
}
