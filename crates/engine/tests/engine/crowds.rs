//! Many consumers or many messages at once change the cost of nothing else, and not the order.

use fanq_engine::{Request, Verdict};

use crate::requests::{get, publish, settle_all};
use crate::rig::Rig;
use crate::values::{filter, secs};

/// More than two slices.
const MANY: usize = 10_000;

#[test]
fn consumers_that_found_nothing_keep_their_turns() {
    for by_selector in [false, true] {
        let mut rig = Rig::new();
        let queue = rig.queue(|it| it.tag_header = Some("team".into()));
        rig.put(queue, "unclaimed#z");
        let selector = by_selector.then(|| filter(":team = 'x'"));
        let peers = [(); 3].map(|()| rig.consumer("q", "x", |it| it.selector = selector.clone()));
        rig.scan();
        rig.put(queue, "1#x 2#x 3#x 4#x");
        rig.put(queue, "5#x");
        assert_eq!(peers.map(|peer| rig.got(peer)), ["1 4", "2 5", "3"]);
    }
}

#[test]
fn selectors_that_come_together_share_one_pass() {
    let mut rig = Rig::new();
    let queue = rig.queue(|_| ());
    rig.put(queue, &format!("{} a#a b#b c#c", "- ".repeat(MANY)));
    let peers = ["a", "b", "c"].map(|team| {
        rig.consumer("q", "c", |it| {
            it.selector = Some(filter(&format!("hasPrefix(:team, '{team}')")))
        })
    });
    assert_eq!(rig.scan(), MANY + 3);
    assert_eq!(peers.map(|peer| rig.got(peer)), ["a", "b", "c"]);
}

#[test]
fn what_a_consumer_held_returns_in_slices_and_in_order() {
    let mut rig = Rig::new();
    let queue = rig.queue(|_| ());
    let words = Vec::from_iter((0..MANY).map(|number| number.to_string())).join(" ");
    let leaver = rig.consumer("q", "leaver", |_| ());
    rig.put(queue, &words);
    (0..100).for_each(|_| rig.call(leaver, Request::Drained(u64::MAX)));
    assert_eq!(rig.got(leaver), words);
    let (heir, producer) = (rig.consumer("q", "heir", |_| ()), rig.connect());

    rig.call(leaver, Request::Close);
    rig.send(producer, "q", "later");
    assert_eq!(rig.got(heir), "");
    (0..100).for_each(|_| rig.call(heir, Request::Drained(u64::MAX)));
    assert_eq!(rig.got(heir), format!("{words} later"));
    rig.call(heir, settle_all(Verdict::Ack));
    assert_eq!(rig.live_bytes(), 0);
}

#[test]
fn a_get_behind_many_expired_waits_for_its_answer_and_so_do_the_calls_after_it() {
    let mut rig = Rig::new();
    rig.queue(|_| ());
    let peer = rig.connect();
    rig.send(peer, "q", &format!("{} first", "gone~1000 ".repeat(4 * MANY)));
    rig.now = rig.now + secs(2);
    rig.calls(peer, [get("q", true), publish("", "q", "second"), get("q", true)]);
    assert_eq!(rig.got(peer), "");
    (0..100).for_each(|_| rig.turn(|_| ()));
    assert_eq!(rig.got(peer), "first second");
}
