//! Retention and TTLs count from when a message is due, and a dead letter starts a new retention.

use fanq_engine::DeclareQueue;
use fanq_model::Source;

use crate::requests::own;
use crate::rig::{RESTARTS, Rig};
use crate::values::{MANY, RETENTION, TICK, dead, draft, secs};

#[test]
fn a_message_expires_on_time_whether_waiting_leased_or_dead() {
    let mut rig = Rig::new();
    let queue = rig.queue(|it| it.max_deliveries = 1);
    let expiry = rig.now + RETENTION;
    assert_eq!(rig.put(queue, "dead leased waiting").expires_at, Some(expiry));
    rig.receive_one(queue);
    let leased = rig.receive(queue, |it| (it.limit, it.visibility) = (1, Some(RETENTION * 2)));
    assert_eq!(leased[0].visible_after, expiry);
    rig.pass(RETENTION - TICK);
    assert_eq!([rig.counts(queue), rig.counts(dead(queue))], [(1, 1), (1, 0)]);
    assert_eq!(rig.backlog(queue).oldest_age, Some(RETENTION - TICK));
    rig.pass(TICK);
    assert_eq!([queue, dead(queue)].map(|side| rig.backlog(side).ledger.expired), [2, 0]);
    // The lease's end was first noticed a tick before.
    rig.pass(RETENTION - TICK * 2);
    assert_eq!(rig.counts(dead(queue)), (1, 0));
    rig.pass(TICK);
    assert_eq!(rig.backlog(dead(queue)).ledger.expired, 1);
    assert_eq!(rig.live_bytes(), 0);
}

#[test]
fn a_queue_without_retention_keeps_its_messages() {
    let mut rig = Rig::new();
    let queue = rig.queue(|it| it.retention = None);
    rig.put(queue, "a");
    // Months apart, which is more than the compact form of a publish time spans.
    rig.pass(secs(100 * 86_400));
    rig.put(queue, "b");
    let times: Vec<_> = rig.receive(queue, |_| ()).iter().map(|it| it.published).collect();
    assert_eq!((times[0] + secs(100 * 86_400), times[1]), (rig.now, rig.now));
}

#[test]
fn a_mass_expiry_goes_in_slices_and_neither_delivers_the_expired_nor_hides_the_rest() {
    let mut rig = Rig::new();
    let queue = rig.queue(|_| ());
    rig.put(queue, &"old ".repeat(MANY));
    rig.pass(secs(1));
    rig.put(queue, "new");
    rig.now = rig.now + (RETENTION - secs(1));
    let poll = rig.poll(queue, |_| ());
    assert!(rig.counts(queue).0 > 1, "one turn did it all");
    rig.pass(secs(0));
    let deliveries = rig.answer(poll).unwrap().unwrap();
    assert_eq!(rig.bodies(&deliveries), "new");
    assert_eq!(rig.backlog(queue).ledger.expired, MANY as u64);
}

#[test]
fn retention_counts_from_when_a_delayed_message_is_due() {
    for restart in RESTARTS {
        let mut rig = Rig::new();
        let queue = rig.queue(|it| it.retention = Some(secs(10)));
        let told = rig.publish(queue, &[draft("", &[("x-delay", "25000")], "late")]).unwrap();
        assert_eq!(told.expires_at, Some(rig.now + secs(35)));
        rig.put(queue, "plain");
        rig.checkpoint();
        rig.restart(restart, false);
        rig.pass(secs(10));
        assert_eq!(rig.backlog(queue).ledger.expired, 1, "the one behind it is not held up");
        rig.pass(secs(25) - TICK);
        assert_eq!(rig.receive_one(queue).expires_at, told.expires_at);
        rig.pass(TICK);
        assert_eq!(rig.live_bytes(), 0);
    }
}

#[test]
fn a_ttl_counts_from_when_a_delayed_message_is_due() {
    let mut rig = Rig::new();
    let peer = rig.connect();
    let queue = rig.declare(peer, "q", |it| it.declaration.message_ttl = Some(secs(2)));
    rig.publish(queue, &[draft("", &[("x-delay", "5000")], "late")]).unwrap();
    rig.pass(secs(7) - TICK);
    assert_eq!(rig.counts(queue), (1, 0));
    rig.pass(TICK);
    assert_eq!(rig.backlog(queue).ledger.expired, 1);
}

#[test]
fn a_redriven_message_gets_a_whole_retention() {
    for restart in RESTARTS {
        let mut rig = Rig::new();
        let queue @ Source { group, .. } = rig.queue(|it| it.max_deliveries = 1);
        rig.put(queue, "m");
        rig.pass(RETENTION - TICK);
        let lease = rig.receive_one(queue).lease;
        rig.extend(queue, lease, secs(0)).unwrap();
        rig.checkpoint();
        rig.restart(restart, true);
        rig.pass(RETENTION - TICK);
        assert_eq!(rig.turn(|it| it.redrive(queue.queue, group, &[lease.message])), Ok(1));
        rig.pass(RETENTION - TICK);
        assert_eq!(rig.counts(queue), (1, 0));
        rig.pass(TICK);
        assert_eq!(rig.live_bytes(), 0);
    }
}

#[test]
fn only_the_head_of_a_plain_declared_queue_holds_up_an_expiry() {
    let cases: [(fn(&mut DeclareQueue), _, _); 5] = [
        (|_| (), "stays goes~5", 0),
        (
            |it| it.own = own(|it| it.tag_header = Some("team".into())),
            "stays#unclaimed goes#other~5",
            1,
        ),
        (|it| it.declaration.max_priority = Some(3), "stays goes^2~5", 1),
        (|it| it.declaration.quorum = true, "stays goes^9~5", 1),
        (|it| it.declaration.max_priority = Some(3), "stays^2 goes~5", 0),
    ];
    for (change, words, expired) in cases {
        let mut rig = Rig::new();
        let peer = rig.connect();
        let queue = rig.declare(peer, "q", |it| {
            it.declaration.message_ttl = Some(secs(100));
            change(it);
        });
        rig.send(peer, "q", words);
        rig.pass(TICK * 5);
        assert_eq!(rig.backlog(queue).ledger.expired, expired, "{words}");
    }
    let mut rig = Rig::new();
    let (queue, peer) = (rig.queue(|_| ()), rig.connect());
    rig.send(peer, "q", "stays@a goes@b~5");
    rig.pass(TICK * 5);
    assert_eq!(rig.backlog(queue).ledger.expired, 1);
}
