//! Polls, leases, receipts and dead letters.

use fanq_engine::Refusal;
use fanq_model::{Lease, PollId, Source};

use crate::rig::Rig;
use crate::values::{MANY, RETENTION, TICK, VISIBILITY, dead, drafts, poll, purge, secs};

#[test]
fn a_lease_hides_its_message_until_the_deadline_and_it_returns_to_its_place() {
    let mut rig = Rig::new();
    let queue = rig.queue(|_| ());
    rig.put(queue, "a b");
    let first = rig.receive_one(queue);
    assert_eq!((first.count, first.visible_after), (1, rig.now + VISIBILITY));
    rig.pass(secs(20));
    assert_eq!(rig.extend(queue, first.lease, secs(50)), Ok(rig.now + secs(50)));
    rig.pass(secs(50) - TICK);
    assert_eq!(rig.counts(queue), (1, 1));
    rig.pass(TICK);
    let again = rig.receive_one(queue);
    assert_eq!((again.lease.message, again.count), (first.lease.message, 2));
}

#[test]
fn a_receipt_is_good_until_its_message_is_delivered_again_or_gone() {
    type Event = fn(&mut Rig, Source, Lease);
    let cases: [(&str, Event, bool); 8] = [
        ("lapsed", |rig, _, _| _ = rig.pass(VISIBILITY), true),
        ("released", |rig, queue, lease| _ = rig.extend(queue, lease, secs(0)), true),
        ("deleted", |rig, queue, lease| rig.delete(queue, lease).unwrap(), false),
        ("expired", |rig, _, _| _ = rig.pass(RETENTION), false),
        (
            "extended past its retention",
            |rig, queue, lease| _ = (rig.extend(queue, lease, RETENTION * 2), rig.pass(RETENTION)),
            false,
        ),
        ("delivered again", |rig, queue, _| _ = (rig.pass(VISIBILITY), rig.take(queue)), false),
        (
            "dead-lettered",
            |rig, queue, _| {
                rig.update_queue(queue, |it| it.max_deliveries = 1).unwrap();
                rig.pass(VISIBILITY);
            },
            false,
        ),
        (
            "purged",
            |rig, it, _| _ = rig.turn(|to| to.purge(it.queue, &purge(None, &[it.side], None))),
            false,
        ),
    ];
    for (name, event, good) in cases {
        let mut rig = Rig::new();
        let queue = rig.queue(|_| ());
        rig.put(queue, "a");
        let lease = rig.receive_one(queue).lease;
        event(&mut rig, queue, lease);
        let batches = rig.batches.len();
        let outcomes = [rig.extend(queue, lease, secs(5)).map(drop), rig.delete(queue, lease)];
        let expected = if good { Ok(()) } else { Err(Refusal::StaleReceipt) };
        assert_eq!(outcomes, [expected.clone(), expected], "{name}");
        assert_eq!(rig.batches.len() > batches, good, "{name}");
    }
}

#[test]
fn a_receipt_works_only_in_its_own_group_and_fails_only_its_own_entry() {
    let mut rig = Rig::new();
    let queue = rig.queue(|_| ());
    let group = rig.group(queue, "g", "");
    rig.put(queue, "a");
    let (ours, theirs) = (rig.receive_one(queue).lease, rig.receive_one(group).lease);
    let outcomes = rig.turn(|engine| engine.delete(queue, &[theirs, ours, ours])).unwrap();
    assert_eq!(outcomes, [Err(Refusal::StaleReceipt), Ok(()), Err(Refusal::StaleReceipt)]);
    assert_eq!([rig.counts(queue), rig.counts(group)], [(0, 0), (0, 1)]);
}

#[test]
fn the_last_lease_ends_in_that_groups_dead_letters_with_nobody_polling() {
    // The queue's maximum, the group's own, and the deliveries before the message is dead.
    let cases =
        [(2, None, Some(2)), (2, Some(3), Some(3)), (0, Some(1), Some(1)), (2, Some(0), None)];
    for (of_queue, of_group, expected) in cases {
        let mut rig = Rig::new();
        let queue = rig.queue(|it| it.max_deliveries = of_queue);
        let group = rig.group(queue, "g", "");
        rig.update_group(group, |it| it.max_deliveries = of_group).unwrap();
        rig.put(queue, "a");
        let died_after = (1..=5).find(|_| {
            rig.receive_one(group);
            assert_eq!(rig.counts(dead(group)), (0, 0));
            rig.pass(VISIBILITY);
            rig.counts(dead(group)) == (1, 0)
        });
        assert_eq!(died_after, expected, "{of_queue} {of_group:?}");
        assert_eq!([rig.counts(queue), rig.counts(dead(queue))], [(1, 0), (0, 0)]);
    }
}

#[test]
fn a_dead_letter_wakes_its_poll_keeps_counting_and_never_dies_twice() {
    let mut rig = Rig::new();
    let queue = rig.queue(|it| it.max_deliveries = 1);
    rig.put(queue, "a");
    let waiting = rig.poll(dead(queue), |poll| poll.wait = Some(secs(9)));
    let first = rig.receive_one(queue);
    rig.extend(queue, first.lease, secs(0)).unwrap();
    let second = rig.answer(waiting).unwrap().unwrap()[0];
    assert_eq!((second.count, second.expires_at), (2, first.expires_at));
    rig.pass(VISIBILITY);
    assert_eq!(rig.receive_one(dead(queue)).count, 3);
}

#[test]
fn a_lowered_maximum_is_applied_to_waiting_messages_a_slice_at_a_time() {
    let mut rig = Rig::new();
    let queue = rig.queue(|_| ());
    rig.put(queue, &"old ".repeat(MANY));
    rig.receive(queue, |_| ());
    rig.pass(VISIBILITY);
    rig.put(queue, "new");
    rig.update_queue(queue, |it| it.max_deliveries = 1).unwrap();
    let poll = rig.poll(queue, |_| ());
    assert!(rig.counts(dead(queue)).0 < MANY as u64, "one turn did it all");
    rig.pass(secs(0));
    let deliveries = rig.answer(poll).unwrap().unwrap();
    assert_eq!(rig.bodies(&deliveries), "new");
    assert_eq!(rig.counts(dead(queue)), (MANY as u64, 0));
}

#[test]
fn waiting_polls_are_served_in_turn_and_a_cancelled_one_takes_nothing() {
    let mut rig = Rig::new();
    let queue = rig.queue(|it| it.poll_timeout = secs(9));
    let [gone, first, second] = [(); 3].map(|()| rig.poll(queue, |poll| poll.wait = None));
    assert!(rig.turn(|engine| engine.cancel_poll(gone)));
    rig.put(queue, "a");
    assert_eq!(rig.answer(first).unwrap().unwrap().len(), 1);
    rig.pass(secs(9) - TICK);
    assert_eq!(rig.answer(second), None);
    rig.pass(TICK);
    assert_eq!([rig.answer(second), rig.answer(gone)], [Some(Ok(Vec::new())), None]);
}

#[test]
fn a_delivery_that_is_taken_back_does_not_count() {
    let mut rig = Rig::new();
    let queue = rig.queue(|it| it.max_deliveries = 1);
    rig.put(queue, "a");
    let lease = rig.receive_one(queue).lease;
    rig.turn(|engine| engine.take_back(queue, [lease]));
    assert_eq!(rig.receive_one(queue).count, 1);
    assert_eq!(rig.backlog(queue).ledger.delivered, 1);
}

#[test]
fn a_poll_stops_at_its_limits_but_always_takes_a_first_message() {
    let cases = [(2, 99, 9, "aaa bbb"), (9, 6, 9, "aaa bbb"), (9, 1, 9, "aaa"), (9, 99, 1, "aaa")];
    for (limit, max_bytes, max_in_flight, expected) in cases {
        let mut rig = Rig::limited(|it| it.max_in_flight = Some(max_in_flight));
        let queue = rig.queue(|_| ());
        rig.publish(queue, &drafts("aaa bbb ccc")).unwrap();
        let deliveries = rig.receive(queue, |it| (it.limit, it.max_bytes) = (limit, max_bytes));
        assert_eq!(rig.bodies(&deliveries), expected);
        assert_eq!(rig.counts(queue).1, deliveries.len() as u64);
    }
}

#[test]
fn a_poll_that_arrives_with_a_stop_still_gets_what_is_ready() {
    let mut rig = Rig::new();
    let queue = rig.queue(|_| ());
    rig.put(queue, "a");
    let polls = [PollId(1), PollId(2)];
    rig.turn(|engine| {
        polls.into_iter().for_each(|id| engine.poll(id, poll(queue, |it| it.wait = Some(secs(9)))));
        engine.begin_stop();
    });
    assert_eq!(polls.map(|id| rig.answer(id).unwrap().unwrap().len()), [1, 0]);
}
