//! A message on its way to a dead-letter exchange is neither lost nor doubled.

use fanq_engine::{Notice, Request, Verdict};
use fanq_model::{Declaration, Overflow, Side, Source};

use crate::peers::Peer;
use crate::requests::{bind, consume, get, publish, settle};
use crate::rig::{RESTARTS, Rig};
use crate::values::{TICK, dead, purge, secs};

fn dying_into(
    rig: &mut Rig,
    peer: Peer,
    name: &str,
    to: &str,
    change: fn(&mut Declaration),
) -> Source {
    rig.declare(peer, name, |it| {
        it.declaration.dead_letter_exchange = Some(String::new());
        it.declaration.dead_letter_routing_key = Some(to.into());
        change(&mut it.declaration);
    })
}

/// The queue `q`, whose dead letters go to the second.
fn pair(change: fn(&mut Declaration)) -> (Rig, Peer, Source, Source) {
    let mut rig = Rig::new();
    let peer = rig.connect();
    let (queue, grave) =
        (dying_into(&mut rig, peer, "q", "grave", change), rig.declare(peer, "grave", |_| ()));
    (rig, peer, queue, grave)
}

#[test]
fn a_crash_at_any_batch_leaves_each_message_in_just_one_place() {
    for restart in RESTARTS {
        for lost_batches in 0..=2 {
            let (mut rig, peer, queue, grave) = pair(|it| it.message_ttl = Some(secs(5)));
            rig.send(peer, "q", "1 2");
            rig.checkpoint();
            rig.pass(secs(5));
            if lost_batches < 2 {
                rig.checkpoint();
            }
            rig.dead_letter();
            rig.batches.truncate(rig.batches.len() - lost_batches);
            rig.restart(restart, false);
            rig.dead_letter();
            assert_eq!((rig.counts(queue), rig.take(grave).as_str()), ((0, 0), "1 2"));
            assert_eq!(rig.backlog(queue).ledger.dead_lettered, 2, "{restart:?} {lost_batches}");
        }
    }
}

#[test]
fn a_restart_does_not_undo_a_rejection_even_if_its_queue_has_gone() {
    let delete = || Request::DeleteQueue { queue: "q".into(), if_unused: false, if_empty: false };
    for (restart, deletes) in RESTARTS.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let (mut rig, peer, _, grave) = pair(|_| ());
        rig.send(peer, "q", "1 2");
        rig.calls(peer, [get("q", false), get("q", false), Request::SelectTransactions]);
        rig.calls(peer, [settle(2, Verdict::Reject), Request::Commit]);
        rig.calls(peer, deletes.then(delete));
        rig.checkpoint();
        rig.restart(restart, false);
        rig.dead_letter();
        let left = rig.consumer("q", "c", |_| ());
        assert_eq!(rig.got(left) == "1", !deletes);
        assert_eq!(rig.take(grave), "2");
    }
}

/// The queue `q`, whose dead letters must arrive through the exchange `amq.fanout`.
fn insistent(max_length: u64) -> (Rig, Peer, Source) {
    let mut rig = Rig::new();
    let peer = rig.connect();
    let queue = rig.declare(peer, "q", |it| {
        it.declaration = Declaration {
            quorum: true,
            at_least_once: true,
            message_ttl: Some(TICK),
            max_length: Some(max_length),
            overflow: Some(Overflow::RejectPublish),
            dead_letter_exchange: Some("amq.fanout".into()),
            ..Declaration::default()
        }
    });
    (rig, peer, queue)
}

fn wait(rig: &mut Rig) {
    rig.pass(secs(2));
    rig.dead_letter();
}

#[test]
fn at_least_once_keeps_what_no_queue_takes_and_holds_publishers_back() {
    for restart in RESTARTS {
        let (mut rig, peer, queue) = insistent(2);
        rig.send(peer, "q", "1 2");
        (0..3).for_each(|_| wait(&mut rig));
        rig.calls(peer, [Request::SelectConfirms, publish("", "q", "3")]);
        assert!(matches!(
            rig.notices.last(),
            Some((.., Notice::Confirmed { accepted: false, .. }))
        ));
        assert_eq!([rig.counts(queue), rig.counts(dead(queue))], [(0, 0), (2, 0)]);
        rig.checkpoint();
        rig.restart(restart, false);
        let peer = rig.connect();
        let grave = rig.declare(peer, "grave", |_| ());
        rig.call(peer, Request::Bind(bind("amq.fanout", "grave", "")));
        (0..3).for_each(|_| wait(&mut rig));
        assert_eq!((rig.take(grave).as_str(), rig.counts(dead(queue))), ("1 2", (0, 0)));
    }
}

#[test]
fn at_least_once_waits_for_a_full_queue_and_gives_the_others_one_copy() {
    let (mut rig, peer, queue) = insistent(9);
    let roomy = rig.declare(peer, "roomy", |_| ());
    rig.declare(peer, "tight", |it| {
        (it.declaration.max_length, it.declaration.overflow) =
            (Some(1), Some(Overflow::RejectPublish))
    });
    rig.calls(peer, ["roomy", "tight"].map(|name| Request::Bind(bind("amq.fanout", name, ""))));
    rig.send(peer, "q", "1 2 3");
    for _ in 0..3 {
        (0..2).for_each(|_| wait(&mut rig));
        rig.calls(peer, [get("tight", true), Request::Sent(1)]);
    }
    (0..3).for_each(|_| wait(&mut rig));
    assert_eq!((rig.counts(dead(queue)), rig.engine.next_turn()), ((0, 0), None));
    assert_eq!([rig.got(peer), rig.take(roomy)], ["1 2 3"; 2]);
}

#[test]
fn a_rejected_message_arrives_though_its_queue_goes_right_after() {
    for restart in RESTARTS {
        let (mut rig, peer, _, grave) = pair(|it| it.auto_delete = true);
        rig.call(peer, consume("q", "c", |_| ()));
        rig.send(peer, "q", "1");
        rig.calls(peer, [settle(1, Verdict::Reject), Request::Close]);
        assert_eq!(rig.engine.queues().count(), 1);
        rig.checkpoint();
        rig.dead_letter();
        let live_bytes = rig.live_bytes();
        rig.restart(restart, true);
        let copy = rig.receive_one(grave);
        assert_eq!(
            [live_bytes, rig.live_bytes()],
            [u64::from(copy.location.len); 2],
            "{restart:?}"
        );
    }
}

#[test]
fn deleting_a_queue_on_a_full_disk_frees_its_waiting_dead_letters() {
    let (mut rig, peer, queue, _) = pair(|it| it.max_length = Some(0));
    rig.send(peer, "q", "1");
    rig.engine.set_room(0);
    rig.turn(|engine| engine.delete_queue(queue.queue)).unwrap();
    assert_eq!(rig.live_bytes(), 0);
}

#[test]
fn a_message_that_is_purged_while_it_is_read_stays_gone() {
    let (mut rig, peer, queue, grave) = pair(|it| it.max_length = Some(0));
    rig.send(peer, "q", "read");
    let (condemned, copy) = rig.begin_dead_letters().remove(0);
    rig.send(peer, "q", "unread");
    rig.turn(|engine| engine.purge(queue.queue, &purge(None, &[Side::Live], None))).unwrap();
    rig.turn(|engine| engine.finish_dead_letter(&condemned, Some(&copy)));
    rig.dead_letter();
    assert_eq!((rig.counts(grave), rig.live_bytes()), ((0, 0), 0));
}

#[test]
fn a_full_disk_delays_the_copy_and_an_unreadable_message_is_tried_again() {
    let (mut rig, peer, queue, grave) = pair(|it| it.max_length = Some(0));
    rig.send(peer, "q", "1");
    assert!(rig.engine.next_dead_letters(0).is_empty());
    let (condemned, _) = rig.begin_dead_letters().remove(0);
    rig.turn(|engine| engine.finish_dead_letter(&condemned, None));
    assert_eq!([rig.counts(queue), rig.counts(dead(queue))], [(0, 0), (1, 0)]);
    wait(&mut rig);
    assert_eq!(rig.take(grave), "1");
}

#[test]
fn a_large_message_that_finds_no_room_lets_others_by_and_follows_them() {
    for deletes in [false, true] {
        let (mut rig, peer, queue, grave) = pair(|it| it.max_length = Some(0));
        rig.send(peer, "q", &format!("{} small", "x".repeat(3 << 20)));
        if deletes {
            rig.turn(|engine| engine.delete_queue(queue.queue)).unwrap();
        }
        for _ in 0..5 {
            for (condemned, at) in rig.engine.next_dead_letters(2 << 20) {
                let copy = condemned.copy_of(&rig.payload(at));
                rig.turn(|engine| engine.finish_dead_letter(&condemned, Some(&copy)));
            }
            rig.pass(secs(60));
        }
        assert_eq!(rig.counts(grave), (1, 0));
        wait(&mut rig);
        assert_eq!(rig.counts(grave), (2, 0));
    }
}

#[test]
fn a_circle_without_a_rejection_ends_and_is_counted() {
    let mut rig = Rig::new();
    let peer = rig.connect();
    let queues = [("a", "b"), ("b", "a")]
        .map(|(name, to)| dying_into(&mut rig, peer, name, to, |it| it.message_ttl = Some(TICK)));
    rig.send(peer, "a", "1");
    for _ in 0..3 {
        rig.pass(TICK);
        rig.dead_letter();
    }
    let ledgers = queues.map(|queue| rig.backlog(queue).ledger);
    assert_eq!(ledgers.map(|it| (it.accepted, it.discarded)), [(1, 0), (1, 1)]);
}
