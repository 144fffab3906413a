//! Looking without taking, and getting back what died, matched nothing or came before its group.

use fanq_engine::{Candidate, Cause, Engine, Listed, Purge, Refusal, Request, Scope, Status};
use fanq_model::{MessageId, PollId, Side, Source};

use crate::rig::{RESTARTS, Rig};
use crate::values::{MANY, RETENTION, VISIBILITY, dead, filter, group_settings, poll, purge, secs};

fn unmatched(queue: Source) -> Source {
    Source { side: Side::Unmatched, ..queue }
}

fn list(rig: &Rig, source: Source) -> Vec<Listed> {
    let scope = Scope::Backlog(source);
    let ids = rig.engine.select(scope).unwrap().after(MessageId(0), usize::MAX);
    rig.engine.list(scope, &ids).unwrap()
}

fn rematch(rig: &mut Rig, queue: Source) -> u64 {
    let candidate = |it: &Listed| Candidate::new(it.id, &rig.payload(it.location).head());
    let candidates: Vec<_> = list(rig, unmatched(queue)).iter().map(candidate).collect();
    rig.turn(|engine| engine.rematch(queue.queue, &candidates)).unwrap()
}

fn backfilled(rig: &mut Rig, queue: Source, filter: &str) -> Source {
    let settings = group_settings("new", filter);
    let group = rig.turn(|engine| engine.create_backfilled_group(queue.queue, settings)).unwrap();
    Source { group, ..queue }
}

/// With its primary group disabled.
fn keeping_queue(rig: &mut Rig, bytes: u64) -> Source {
    let queue = rig.queue(|it| (it.keep_unmatched, it.max_unmatched_bytes) = (true, bytes));
    rig.update_group(queue, |it| it.enabled = false).unwrap();
    queue
}

#[test]
fn a_dead_letter_tells_its_death_and_returns_to_its_own_group_with_a_fresh_count() {
    for restart in RESTARTS {
        let mut rig = Rig::new();
        let queue = rig.queue(|it| it.max_deliveries = 1);
        let group = rig.group(queue, "g", "");
        let id = rig.put(queue, "m").id;
        let stale = rig.receive_one(group).lease;
        let leased = Status::Leased { until: Some(rig.now + VISIBILITY) };
        assert_eq!(list(&rig, group)[0].status, Some(leased));
        rig.pass(VISIBILITY);
        let died = rig.now;
        rig.checkpoint();
        rig.restart(restart, false);
        let death = list(&rig, dead(group))[0].death.unwrap();
        assert_eq!((death.cause, death.at), (Cause::DeliveryLimit, died));

        for expected in [1, 0] {
            assert_eq!(rig.turn(|it| it.redrive(queue.queue, group.group, &[id])), Ok(expected));
        }
        rig.restart(restart, false);
        assert!(rig.delete(group, stale).is_err());
        assert_eq!((rig.receive_one(group).count, rig.take(dead(group)).as_str()), (1, ""));
        assert_eq!(rig.take(queue), "m");
    }
}

#[test]
fn unmatched_messages_go_through_todays_filters_and_the_rest_stay() {
    for restart in RESTARTS {
        let mut rig = Rig::new();
        let queue = keeping_queue(&mut rig, 1000);
        rig.put(queue, "a#x b#y c#x");
        let [one, two] = ["one", "two"].map(|name| rig.group(queue, name, ":team = 'x'"));
        rig.checkpoint();
        rig.restart(restart, false);
        assert_eq!((rematch(&mut rig, queue), rematch(&mut rig, queue)), (2, 0));
        rig.restart(restart, false);
        assert_eq!((rig.take(one).as_str(), rig.take(two).as_str()), ("a c", "a c"));
        let report = rig.engine.queue_report(queue.queue).unwrap();
        assert_eq!((report.published, report.dropped, report.unmatched.stats.waiting), (3, 0, 1));
        rig.pass(RETENTION);
        assert_eq!(rig.live_bytes(), 0);
    }
}

#[test]
fn past_the_cap_the_oldest_unmatched_messages_are_dropped_and_counted() {
    let mut rig = Rig::new();
    let queue = keeping_queue(&mut rig, 5);
    rig.put(queue, "aa bb cc");
    assert_eq!(rig.engine.queue_report(queue.queue).unwrap().dropped, 1);
    rig.update_group(queue, |it| it.enabled = true).unwrap();
    rematch(&mut rig, queue);
    assert_eq!(rig.take(queue), "bb cc");
}

#[test]
fn a_backfill_gives_each_held_match_once_in_order_whatever_happens_meanwhile() {
    for restart in RESTARTS {
        let mut rig = Rig::new();
        let queue = rig.queue(|_| ());
        rig.group(queue, "also", "");
        rig.put(queue, &format!("first#x {} last#x", "-#y ".repeat(MANY)));
        let new = backfilled(&mut rig, queue, ":team = 'x'");
        rig.put(queue, "live#x");
        let (scan, matches) = rig.begin_scan().unwrap();
        rig.turn(|engine| engine.finish_scan(&scan, &matches, None));
        for group in
            rig.engine.groups_of(queue.queue).unwrap().map(|it| it.id).take(2).collect::<Vec<_>>()
        {
            let purge = purge(Some(group), &[Side::Live], None);
            rig.turn(|engine| engine.purge(queue.queue, &purge)).unwrap();
        }
        rig.pass(secs(0));
        rig.checkpoint();
        rig.restart(restart, false);
        let waiting = rig.poll(new, |_| ());
        assert_eq!(rig.answer(waiting), None, "an empty answer would be wrong");
        rig.scan();
        let taken = rig.answer(waiting).unwrap().unwrap();
        assert_eq!(rig.bodies(&taken), "first last live");
        taken.iter().for_each(|it| rig.delete(new, it.lease).unwrap());
        rig.pass(secs(0));
        assert_eq!(rig.live_bytes(), 0);
    }
}

#[test]
fn a_rescue_leaves_what_a_ttl_or_a_length_limit_would_end_at_once() {
    for (ttl, max_length, moved) in [(Some(VISIBILITY / 2), None, 0), (None, Some(2), 1)] {
        let mut rig = Rig::new();
        let queue = rig.queue(|it| {
            (it.max_deliveries, it.keep_unmatched) = (1, true);
            (it.declaration.message_ttl, it.declaration.max_length) = (ttl, max_length);
        });
        rig.put(queue, "a b");
        rig.receive(queue, |_| ());
        rig.update_group(queue, |it| it.enabled = false).unwrap();
        rig.put(queue, "unmatched");
        rig.update_group(queue, |it| it.enabled = true).unwrap();
        rig.pass(VISIBILITY);
        rig.put(queue, "waiting");
        let ids: Vec<_> = list(&rig, dead(queue)).iter().map(|it| it.id).collect();
        assert_eq!(rig.turn(|engine| engine.redrive(queue.queue, queue.group, &ids)), Ok(moved));
        assert_eq!(rematch(&mut rig, queue), 0);
        let held = [queue, dead(queue), unmatched(queue)].map(|side| rig.counts(side).0);
        assert_eq!(held, [1 + moved, 2 - moved, 1]);
    }
}

#[test]
fn a_purge_ends_a_backfill_that_has_taken_nothing_yet() {
    for by_session in [false, true] {
        let mut rig = Rig::new();
        let (queue, peer) = (rig.queue(|_| ()), rig.connect());
        rig.put(queue, "purged");
        let new = backfilled(&mut rig, queue, "");
        if by_session {
            let name = format!("q/{}", rig.engine.group(new.group).unwrap().settings.name);
            rig.call(peer, Request::PurgeQueue(name));
        } else {
            rig.turn(|engine| engine.purge(queue.queue, &purge(None, &[Side::Live], None)))
                .unwrap();
        }
        rig.put(queue, "later");
        rig.scan();
        assert_eq!(rig.take(new), "later", "{by_session}");
    }
}

#[test]
fn a_backfill_allows_no_new_filter_and_no_purge_of_channels() {
    let mut rig = Rig::new();
    let queue = rig.queue(|_| ());
    rig.put(queue, "m");
    let new = backfilled(&mut rig, queue, "");
    assert_eq!(rig.update_group(new, |it| it.filter = filter(":a")), Err(Refusal::Backfilling));
    let of_a_channel =
        Purge { channels: Some(vec![String::new()]), ..purge(None, &[Side::Live], None) };
    let attempt = |rig: &mut Rig| rig.turn(|engine| engine.purge(queue.queue, &of_a_channel));
    assert_eq!(attempt(&mut rig), Err(Refusal::Backfilling));
    rig.scan();
    assert_eq!(attempt(&mut rig), Ok(2));
}

#[test]
fn a_stop_answers_a_poll_that_waits_for_a_backfill() {
    let mut rig = Rig::new();
    let queue = rig.queue(|_| ());
    rig.put(queue, "m");
    let new = backfilled(&mut rig, queue, "");
    rig.turn(|engine| engine.poll(PollId(1), poll(new, |it| it.wait = Some(secs(0)))));
    assert_eq!(rig.answer(PollId(1)), None);
    rig.turn(Engine::begin_stop);
    rig.turn(|engine| engine.poll(PollId(2), poll(new, |it| it.wait = Some(secs(9)))));
    for id in [PollId(1), PollId(2)] {
        assert_eq!(rig.answer(id), Some(Err(Refusal::Stopping)));
    }
}

#[test]
fn deleting_a_group_in_its_backfill_lets_go_of_what_only_it_wanted() {
    let mut rig = Rig::new();
    let queue = rig.queue(|_| ());
    rig.put(queue, "m");
    let new = backfilled(&mut rig, queue, "");
    let (scan, matches) = rig.begin_scan().unwrap();
    let lease = rig.receive_one(queue).lease;
    rig.delete(queue, lease).unwrap();
    assert!(rig.live_bytes() > 0);
    rig.turn(|engine| engine.delete_group(new.group)).unwrap();
    rig.turn(|engine| engine.finish_scan(&scan, &matches, None));
    assert_eq!(rig.live_bytes(), 0);
}
