//! Delays, backoff, de-duplication and order, each across a restart.

use std::collections::BTreeSet;

use fanq_engine::{Refusal, Request, Verdict};
use fanq_message::Draft;
use fanq_model::{Backoff, Overflow, Source};

use crate::requests::settle;
use crate::rig::{RESTARTS, Rig};
use crate::values::{MANY, TICK, dead, draft, purge, secs};

fn delayed(body: &str, millis: &str) -> Draft {
    draft("", &[("x-delay", millis)], body)
}

fn once(body: &str, id: &str) -> Draft {
    draft("", &[("x-dedup-id", id), ("team", body)], body)
}

fn fail_one(rig: &mut Rig, from: Source) -> u64 {
    let lease = rig.receive_one(from).lease;
    rig.extend(from, lease, secs(0)).unwrap().since(rig.now).as_millis() as u64
}

#[test]
fn a_delayed_message_waits_its_time_and_then_takes_its_old_place() {
    for restart in RESTARTS {
        let mut rig = Rig::new();
        let queue = rig.queue(|_| ());
        rig.publish(queue, &[delayed("late", "5000"), delayed("soon", "1000")]).unwrap();
        rig.put(queue, "now");
        rig.checkpoint();
        rig.restart(restart, false);
        assert_eq!(rig.take(queue), "now");
        rig.pass(secs(1) - TICK);
        assert_eq!((rig.take(queue).as_str(), rig.backlog(queue).stats.delayed), ("", 2));
        rig.put(queue, "newer");
        rig.pass(secs(4) + TICK);
        assert_eq!(rig.take(queue), "late soon newer");
    }
}

#[test]
fn delayed_messages_cost_no_turn_while_they_wait_and_come_due_in_slices() {
    let mut rig = Rig::new();
    let queue = rig.queue(|_| ());
    rig.publish(queue, &vec![delayed("m", "60000"); MANY]).unwrap();
    assert_eq!(rig.pass(secs(60) - TICK), 0);
    assert!(rig.pass(TICK) > 1);
    assert_eq!(rig.counts(queue), (MANY as u64, 0));
}

#[test]
fn a_purge_takes_delayed_messages_too() {
    for channels in [None, Some(&[""][..])] {
        let mut rig = Rig::new();
        let queue = rig.queue(|_| ());
        rig.publish(queue, &[delayed("m", "1000")]).unwrap();
        let purge = purge(None, &[queue.side], channels);
        assert_eq!(rig.turn(|engine| engine.purge(queue.queue, &purge)), Ok(1));
        rig.pass(secs(2));
        assert_eq!((rig.take(queue).as_str(), rig.live_bytes()), ("", 0));
    }
}

#[test]
fn a_delay_ends_with_its_message_also_behind_one_that_is_purged_later() {
    let mut rig = Rig::new();
    let queue = rig.queue(|it| it.retention = Some(secs(10)));
    rig.publish(queue, &[draft("d", &[("x-delay", "14000")], "early")]).unwrap();
    rig.pass(secs(3));
    rig.publish(queue, &[draft("c", &[("x-delay", "10000")], "purged")]).unwrap();
    rig.pass(secs(7));
    for channel in ["d", "c"] {
        let purge = purge(None, &[queue.side], Some(&[channel]));
        assert_eq!(rig.turn(|engine| engine.purge(queue.queue, &purge)), Ok(1));
    }
    rig.pass(secs(5));
    assert_eq!(rig.backlog(queue).stats.held(), 0);
}

#[test]
fn lapsed_receipts_delete_and_extend_messages_that_are_backing_off() {
    for restart in RESTARTS {
        let mut rig = Rig::new();
        let queue = rig.queue(|_| ());
        let backoff = Backoff { least: secs(3), most: secs(3) };
        rig.update_group(queue, |it| it.backoff = Some(backoff)).unwrap();
        rig.put(queue, "extended deleted");
        let taken = rig.receive(queue, |it| it.visibility = Some(secs(1)));
        rig.pass(secs(1));
        rig.delete(queue, taken[1].lease).unwrap();
        rig.extend(queue, taken[0].lease, secs(60)).unwrap();
        rig.restart(restart, false);
        rig.pass(secs(5));
        assert_eq!(rig.counts(queue), (0, 1));
    }
}

#[test]
fn a_sessions_purge_takes_delayed_messages_whether_or_not_any_is_waiting() {
    for waiting in ["w", ""] {
        let mut rig = Rig::new();
        let (queue, peer) = (rig.queue(|_| ()), rig.connect());
        rig.publish(queue, &[delayed("d", "1000")]).unwrap();
        rig.send(peer, "q", waiting);
        rig.call(peer, Request::PurgeQueue("q".into()));
        assert_eq!(rig.backlog(queue).stats.held(), 0, "{waiting:?}");
    }
}

#[test]
fn a_backoff_doubles_up_to_its_most_and_the_last_failure_is_a_dead_letter_at_once() {
    for restart in RESTARTS {
        let mut rig = Rig::new();
        let queue = rig.queue(|it| it.max_deliveries = 5);
        let backoff = Backoff { least: secs(10), most: secs(50) };
        rig.update_group(queue, |it| it.backoff = Some(backoff)).unwrap();
        rig.put(queue, "m");
        for expected in [10_000..=12_000, 16_000..=24_000, 32_000..=48_000, 40_000..=50_000] {
            let rest = fail_one(&mut rig, queue);
            assert!(expected.contains(&rest), "{rest} ms");
            rig.checkpoint();
            rig.restart(restart, false);
            rig.pass(TICK * (rest as u32 - 1));
            assert_eq!(rig.take(queue), "");
            rig.pass(TICK);
        }
        fail_one(&mut rig, queue);
        assert_eq!(rig.take(dead(queue)), "m");
    }
}

#[test]
fn messages_that_fail_together_do_not_return_together() {
    let mut rig = Rig::new();
    let queue = rig.queue(|_| ());
    let backoff = Backoff { least: secs(10), most: secs(50) };
    rig.update_group(queue, |it| it.backoff = Some(backoff)).unwrap();
    rig.put(queue, &"m ".repeat(20));
    let rests: BTreeSet<_> = (0..20).map(|_| fail_one(&mut rig, queue)).collect();
    assert!(rests.len() > 10, "{rests:?}");
}

#[test]
fn a_repeat_gets_the_first_id_until_the_window_ends_even_after_a_delete() {
    for restart in RESTARTS {
        let mut rig = Rig::new();
        let queue = rig.queue(|it| it.dedup_window = secs(60));
        let drafts = [once("first", "a"), once("again", "a"), once("other", "b")];
        let ids = rig.turn(|engine| engine.publish(queue.queue, &drafts)).unwrap();
        assert_eq!((ids[1].id, ids[1].is_repeat, ids[2].is_repeat), (ids[0].id, true, false));
        let lease = rig.receive_one(queue).lease;
        rig.delete(queue, lease).unwrap();
        rig.checkpoint();
        rig.restart(restart, false);
        rig.pass(secs(60) - TICK);
        assert_eq!(rig.publish(queue, &[once("still", "a")]).unwrap().id, ids[0].id);
        rig.pass(TICK);
        assert!(!rig.publish(queue, &[once("anew", "a")]).unwrap().is_repeat);
        assert_eq!(rig.take(queue), "other anew");
        assert_eq!(rig.engine.queue_report(queue.queue).unwrap().repeats, 2);
    }
}

#[test]
fn a_repeat_is_confirmed_although_its_original_has_filled_the_queue() {
    let size = u64::from(once("m", "a").size);
    for (max_length, max_bytes) in [(Some(1), None), (None, Some(size))] {
        let mut rig = Rig::limited(|it| it.max_queue_bytes = max_bytes);
        let queue = rig.queue(|it| {
            it.declaration.max_length = max_length;
            it.declaration.overflow = Some(Overflow::RejectPublish);
        });
        let first = rig.publish(queue, &[once("m", "a"), once("m", "a")]).unwrap().id;
        assert_eq!(rig.publish(queue, &[once("m", "a")]).map(|it| it.id), Ok(first));
        assert!(rig.publish(queue, &[once("m", "b")]).is_err());
    }
}

#[test]
fn a_message_that_was_dropped_may_be_sent_again() {
    let mut rig = Rig::new();
    let queue = rig.queue(|_| ());
    rig.update_group(queue, |it| it.enabled = false).unwrap();
    rig.publish(queue, &[once("x", "a")]).unwrap();
    let group = rig.group(queue, "g", ":team");
    rig.publish(queue, &[once("x", "a"), once("y", "a")]).unwrap();
    assert_eq!(rig.take(group), "x");
}

#[test]
fn an_ordered_channel_has_one_message_out_while_the_others_go_on() {
    for restart in RESTARTS {
        let mut rig = Rig::new();
        let queue = rig.queue(|it| it.ordered = true);
        let other = rig.group(queue, "other", "");
        rig.put(queue, "a1@a a2@a b1@b b2@b");
        let taken = rig.receive(queue, |_| ());
        assert_eq!(rig.bodies(&taken), "a1 b1");
        rig.checkpoint();
        rig.restart(restart, false);
        assert_eq!((rig.take(queue).as_str(), rig.take(other).as_str()), ("", "a1 b1"));
        rig.delete(queue, taken[0].lease).unwrap();
        assert_eq!(rig.take(queue), "a2");
        rig.extend(queue, taken[1].lease, secs(0)).unwrap();
        assert_eq!(rig.take(queue), "b1");
        rig.update_queue(queue, |it| it.ordered = false).unwrap();
        assert_eq!(rig.take(queue), "b2");
    }
}

#[test]
fn a_message_that_backs_off_holds_its_ordered_channel() {
    let mut rig = Rig::new();
    let queue = rig.queue(|it| it.ordered = true);
    let backoff = Backoff { least: secs(1), most: secs(1) };
    rig.update_group(queue, |it| it.backoff = Some(backoff)).unwrap();
    let peer = rig.consumer("q", "c", |_| ());
    rig.put(queue, "a1@a a2@a");
    rig.call(peer, settle(1, Verdict::Requeue));
    assert_eq!(rig.got(peer), "a1");
    rig.pass(secs(1));
    assert_eq!(rig.got(peer), "a1");
    rig.call(peer, settle(2, Verdict::Ack));
    assert_eq!(rig.got(peer), "a2");
}

#[test]
fn a_lapsed_lease_is_not_renewed_while_its_ordered_channel_has_another_out() {
    let mut rig = Rig::new();
    let queue = rig.queue(|it| it.ordered = true);
    rig.publish(queue, &[draft("a", &[("x-delay", "1000")], "1"), draft("a", &[], "2")]).unwrap();
    let overtaker = rig.receive(queue, |it| it.visibility = Some(secs(1)))[0].lease;
    rig.pass(secs(1));
    let first = rig.receive_one(queue).lease;
    assert_eq!(rig.extend(queue, overtaker, secs(9)), Err(Refusal::StaleReceipt));
    rig.delete(queue, first).unwrap();
    assert!(rig.extend(queue, overtaker, secs(9)).is_ok());
}

#[test]
fn a_channel_goes_on_when_a_length_limit_drops_the_message_that_held_it_up() {
    let mut rig = Rig::new();
    let queue = rig.queue(|it| (it.ordered, it.declaration.max_length) = (true, Some(2)));
    rig.update_group(queue, |it| it.backoff = Some(Backoff { least: secs(60), most: secs(60) }))
        .unwrap();
    let peer = rig.consumer("q", "c", |_| ());
    rig.put(queue, "1@a 2@a");
    rig.call(peer, settle(1, Verdict::Requeue));
    assert_eq!(rig.got(peer), "1");
    rig.put(queue, "3@a");
    assert_eq!(rig.got(peer), "2");
}
