//! Each consumer gets only its tags, and a tag that nobody takes holds up nothing.

use fanq_engine::{Consume, QosScope, Verdict};
use fanq_model::{QueueSettings, Source, TagMatch};

use crate::requests::{consume, prefetch, settle};
use crate::rig::{RESTARTS, Rig};
use crate::values::filter;

fn tagged() -> (Rig, Source) {
    let mut rig = Rig::new();
    let queue = rig.queue(|it| it.tag_header = Some("team".into()));
    (rig, queue)
}

#[test]
fn arguments_win_over_the_consumer_tag() {
    type Change = fn(&mut Consume);
    let cases: [(Change, &str); 5] = [
        (|_| (), "1 3 5"),
        (|it| it.tag_is_server_made = true, "3"),
        (|it| it.tags = Some(vec!["y".into(), "xy".into()]), "2 4"),
        (|it| it.selector = Some(filter(":team != 'x'")), "2 3 4"),
        (|it| (it.tags, it.selector) = (Some(vec!["y".into()]), Some(filter(":team"))), "2"),
    ];
    for (change, expected) in cases {
        let (mut rig, queue) = tagged();
        rig.put(queue, "1#x 2#y 3 4#xy 5#x");
        let peer = rig.consumer("q", "x-9f2c", change);
        rig.scan();
        assert_eq!(rig.got(peer), expected);
    }
}

#[test]
fn a_full_consumer_holds_up_no_other_tag_and_a_requeue_keeps_its_tag_and_place() {
    let (mut rig, queue) = tagged();
    let (slow, other) = (rig.connect(), rig.consumer("q", "y", |_| ()));
    rig.calls(slow, [prefetch(1, QosScope::LaterConsumers), consume("q", "x", |_| ())]);
    rig.put(queue, "1#x 2#x 3#y");
    rig.call(slow, settle(1, Verdict::Requeue));
    assert_eq!([rig.got(slow), rig.got(other)], ["1 1", "3"]);
}

#[test]
fn a_channel_keeps_its_order_across_the_tags_of_one_consumer() {
    for ordered in [false, true] {
        let (mut rig, queue) = tagged();
        rig.update_queue(queue, |it| it.ordered = ordered).unwrap();
        rig.put(queue, "a1@a#x a2@a#x a3@a#y b1@b#x a4@a b2@b#y");
        let peer = rig.connect();
        rig.calls(peer, [prefetch(2, QosScope::LaterConsumers), consume("q", "x,y", |_| ())]);
        (1..=6).for_each(|tag| rig.call(peer, settle(tag, Verdict::Ack)));
        let got = rig.got(peer);
        let of = |channel| got.split(' ').filter(|it| it.starts_with(channel)).collect::<String>();
        assert_eq!([of('a'), of('b')], ["a1a2a3a4", "b1b2"], "{ordered}");
    }
}

#[test]
fn unclaimed_tags_wait_over_a_restart_and_are_counted() {
    for restart in RESTARTS {
        let (mut rig, queue) = tagged();
        rig.put(queue, "1#x 2#y 3#y 4#z");
        rig.checkpoint();
        rig.restart(restart, false);
        let peer = rig.connect();
        rig.calls(peer, [prefetch(1, QosScope::LaterConsumers), consume("q", "z.x", |_| ())]);
        assert_eq!(rig.got(peer), "1");
        let tags = rig.engine.report()[0].groups[0].tags.listed.clone();
        let tags: Vec<_> = tags.iter().map(|it| (&*it.tag, it.waiting, it.consumers)).collect();
        assert_eq!(tags, [("y", 2, 0), ("z", 1, 1)], "{restart:?}");
    }
}

#[test]
fn a_consumer_finds_its_tag_after_thousands_of_others_have_come_and_gone() {
    let (mut rig, queue) = tagged();
    let peer = rig.consumer("q", "early,late", |_| ());
    rig.put(queue, "1#early");
    for round in 0..3 {
        rig.put(queue, &String::from_iter((0..900).map(|at| format!("-#t{round}-{at} "))));
        rig.take(queue);
    }
    rig.put(queue, "2#late");
    rig.call(peer, settle(1, Verdict::Requeue));
    assert_eq!(rig.got(peer), "1 2 1");
}

#[test]
fn a_change_of_the_tag_settings_wakes_the_consumers_that_it_favours() {
    let changes: [fn(&mut QueueSettings); 2] =
        [|it| it.tag_match = Some(TagMatch::Contains), |it| it.tag_header = None];
    for change in changes {
        let (mut rig, queue) = tagged();
        let peer = rig.consumer("q", "x9f2c", |_| ());
        rig.put(queue, "1#x");
        assert_eq!(rig.got(peer), "");
        rig.update_queue(queue, change).unwrap();
        assert_eq!(rig.got(peer), "1");
    }
}

#[test]
fn a_consumer_that_stands_by_does_not_count_for_its_tag() {
    let mut rig = Rig::new();
    let queue = rig.queue(|it| {
        it.tag_header = Some("team".into());
        it.declaration.single_active_consumer = Some(true);
    });
    for tag in ["x", "y"] {
        rig.consumer("q", tag, |_| ());
    }
    rig.put(queue, "m#y");
    let tags = rig.engine.queue_report(queue.queue).unwrap().groups[0].tags.listed.clone();
    assert_eq!(Vec::from_iter(tags.iter().map(|it| (&*it.tag, it.consumers))), [("y", 0)]);
}
