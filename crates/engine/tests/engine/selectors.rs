//! A selector's pass, with everything that can happen between its slices.

use fanq_engine::{Poll, Refusal, Request, Verdict};
use fanq_model::{Side, Source};

use crate::peers::Peer;
use crate::requests::{get, settle};
use crate::rig::Rig;
use crate::values::{MANY, RETENTION, TICK, filter, purge, secs};

const OF_X: &str = ":team = 'x'";

fn selecting(source: &str) -> impl FnOnce(&mut Poll) {
    move |poll| poll.selector = Some(filter(source))
}

fn consumer_of_x(rig: &mut Rig) -> Peer {
    rig.consumer("q", "c", |it| it.selector = Some(filter(OF_X)))
}

#[test]
fn a_pass_goes_in_slices_and_a_new_match_does_not_overtake_an_unseen_one() {
    let mut rig = Rig::new();
    let queue = rig.queue(|_| ());
    rig.put(queue, &format!("first#x {} hidden#x", "- ".repeat(MANY)));
    let peer = consumer_of_x(&mut rig);
    let (scan, matches) = rig.begin_scan().unwrap();
    rig.put(queue, "new#x");
    rig.turn(|engine| engine.finish_scan(&scan, &matches, None));
    assert_eq!(rig.got(peer), "first");
    assert_eq!(matches.len() + rig.scan(), MANY + 2, "each is read once, and an arrival never");
    assert_eq!(rig.got(peer), "hidden new");
}

#[test]
fn what_happens_while_a_slice_is_read_is_not_undone_by_its_verdicts() {
    type Event = fn(&mut Rig, Source, Peer);
    let cases: [(&str, Event, &str); 7] = [
        ("nothing", |_, _, _| (), "2 3"),
        ("requeued", |rig, _, it| rig.call(it, settle(1, Verdict::Requeue)), "1 2 3"),
        ("leased", |rig, _, it| rig.call(it, get("q", false)), "3"),
        ("consumed", |rig, _, it| rig.call(it, get("q", true)), "3"),
        ("expired", |rig, _, _| _ = rig.pass(RETENTION), ""),
        (
            "purged and requeued",
            |rig, _, it| rig.calls(it, [Request::PurgeQueue("q".into()), Request::Recover]),
            "1",
        ),
        (
            "a channel purged",
            |rig, it, _| {
                _ = rig.turn(|to| to.purge(it.queue, &purge(None, &[Side::Live], Some(&[""]))))
            },
            "",
        ),
    ];
    for (name, event, expected) in cases {
        let mut rig = Rig::new();
        let queue = rig.queue(|_| ());
        rig.put(queue, "1#x 2#x 3#x");
        let other = rig.connect();
        rig.call(other, get("q", false));
        let peer = consumer_of_x(&mut rig);
        let (scan, matches) = rig.begin_scan().unwrap();
        event(&mut rig, queue, other);
        rig.turn(|engine| engine.finish_scan(&scan, &matches, None));
        assert_eq!(rig.got(peer), expected, "{name}");
    }
}

#[test]
fn a_poll_is_answered_when_all_that_its_pass_was_to_read_goes_in_the_same_turn() {
    let mut rig = Rig::new();
    let peer = rig.connect();
    let queue = rig.declare(peer, "q", |_| ());
    rig.send(peer, "q", "1~5");
    rig.now = rig.now + TICK * 5;
    let poll = rig.poll(queue, selecting(OF_X));
    rig.scan();
    assert_eq!(rig.answer(poll), Some(Ok(Vec::new())));
}

#[test]
fn a_higher_priority_that_is_yet_unseen_still_goes_first() {
    let mut rig = Rig::new();
    let peer = rig.connect();
    rig.declare(peer, "q", |it| it.declaration.max_priority = Some(2));
    rig.send(peer, "q", &format!("low#x {} high#x^2", "- ".repeat(MANY)));
    let peer = consumer_of_x(&mut rig);
    rig.scan();
    assert_eq!(rig.got(peer), "high low");
}

#[test]
fn a_selector_is_kept_between_polls_and_then_swept() {
    let mut rig = Rig::new();
    let queue = rig.queue(|_| ());
    rig.put(queue, "1 2");
    for (pause, read) in [(secs(0), 2), (secs(30) - TICK, 0), (secs(30), 2)] {
        rig.pass(pause);
        let poll = rig.poll(queue, selecting(OF_X));
        assert_eq!((rig.scan(), rig.answer(poll)), (read, Some(Ok(Vec::new()))), "{pause:?}");
    }
}

#[test]
fn at_the_cap_an_unused_selector_gives_way_even_in_mid_pass_and_a_used_one_does_not() {
    let mut rig = Rig::limited(|it| it.max_selectors_per_group = 1);
    let queue = rig.queue(|_| ());
    rig.put(queue, "1#x 2#y");
    let evicted = rig.poll(queue, selecting(":team"));
    let (scan, matches) = rig.begin_scan().unwrap();
    rig.turn(|engine| engine.cancel_poll(evicted));
    let (first, second) = (consumer_of_x(&mut rig), consumer_of_x(&mut rig));
    let refused = rig.poll(queue, selecting(":team"));
    let refused = rig.answer(refused);
    assert!(matches!(refused, Some(Err(Refusal::Quota { limit: 1, .. }))), "{refused:?}");
    rig.turn(|engine| engine.finish_scan(&scan, &matches, None));
    assert_eq!(rig.scan(), 2, "equal selectors share a pass");
    assert_eq!([rig.got(first), rig.got(second)], ["1", ""]);
}
