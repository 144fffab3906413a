//! Messages end at publish time plus retention, wherever they are.

use crate::rig::Rig;
use crate::values::{MANY, RETENTION, TICK, dead, secs};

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
    assert_eq!([queue, dead(queue)].map(|side| rig.backlog(side).ledger.expired), [2, 1]);
    assert_eq!(rig.live_bytes(), 0);
}

#[test]
fn a_queue_without_retention_keeps_its_messages_and_cannot_be_given_one() {
    let mut rig = Rig::new();
    let queue = rig.queue(|it| it.retention = None);
    rig.update_queue(queue, |it| it.retention = Some(secs(10))).unwrap();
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
