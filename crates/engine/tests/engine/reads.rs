//! A read that fails waits and is reported. Nothing is passed over or deleted unread.

use fanq_engine::{Refusal, Request};
use fanq_model::Source;

use crate::requests::{get, unreadable};
use crate::rig::Rig;
use crate::values::{dead, filter, group_settings, secs};

#[test]
fn a_message_for_a_no_ack_consumer_stays_until_it_is_sent() {
    let cases = [
        (vec![Request::Sent(1)], (0, 0), 0),
        (vec![Request::Close], (0, 1), 0),
        (vec![Request::Close, Request::Sent(1)], (0, 0), 0),
        (vec![Request::Disconnect { handed_over: 0 }], (1, 0), 0),
        (vec![Request::Unsent(unreadable(true))], (1, 0), 0),
        (vec![Request::Unsent(unreadable(false))], (0, 0), 1),
    ];
    for (ending, left, set_aside) in cases {
        let mut rig = Rig::new();
        let peer = rig.connect();
        let queue = rig.declare(peer, "q", |_| ());
        rig.send(peer, "q", "m");
        rig.calls(peer, [get("q", true), Request::Recover]);
        let shown = format!("{ending:?}");
        rig.calls(peer, ending);
        assert_eq!((rig.counts(queue), rig.counts(dead(queue)).0), (left, set_aside), "{shown}");
    }
}

#[test]
fn a_delivery_that_cannot_be_read_yet_pauses_its_group_and_does_not_count() {
    let mut rig = Rig::new();
    let queue = rig.queue(|it| it.max_deliveries = 1);
    rig.put(queue, "first");
    let peer = rig.consumer("q", "c", |_| ());
    for tag in 1..100 {
        assert_eq!(rig.got(peer), "first");
        rig.call(peer, Request::Unreadable(tag, unreadable(true)));
        let poll = rig.poll(queue, |_| ());
        assert_eq!(rig.answer(poll), Some(Err(Refusal::Unreadable("a fault".into()))));
        rig.pass(secs(1));
    }
}

/// Each try reads nothing.
fn fail_for_an_hour(rig: &mut Rig) {
    for _ in 0..60 {
        let (scan, _) = rig.begin_scan().expect("another try");
        rig.turn(|engine| engine.finish_scan(&scan, &[], Some("a fault".into())));
        assert!(rig.begin_scan().is_none());
        rig.pass(secs(60));
    }
}

#[test]
fn a_selector_and_a_backfill_wait_for_as_long_as_reads_fail() {
    let mut rig = Rig::new();
    let queue = rig.queue(|it| it.retention = None);
    rig.put(queue, "a#x b#y c#x");
    let peer = rig.consumer("q", "c", |it| it.selector = Some(filter(":team = 'x'")));
    fail_for_an_hour(&mut rig);
    rig.scan();
    assert_eq!(rig.got(peer), "a c");

    let settings = group_settings("g", ":team = 'y'");
    let group = rig.turn(|engine| engine.create_backfilled_group(queue.queue, settings)).unwrap();
    fail_for_an_hour(&mut rig);
    rig.scan();
    assert_eq!(rig.take(Source { group, ..queue }), "b");
}
