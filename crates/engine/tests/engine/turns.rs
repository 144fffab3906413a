//! Which message goes next, and to whom.

use fanq_engine::{Notice, QosScope, Request, Verdict};

use crate::requests::{consume, get, prefetch, publish, settle, settle_all};
use crate::rig::{RESTARTS, Rig};
use crate::values::{MANY, secs};

#[test]
fn priority_comes_first_and_within_it_channels_take_turns() {
    let cases = [(None, "a1 b1 a2 b2 a3 b3 a4"), (Some(2), "a2 b2 a3 b3 a4 a1 b1")];
    for (max_priority, expected) in cases {
        for restart in RESTARTS {
            let mut rig = Rig::new();
            let peer = rig.connect();
            rig.queue(|it| it.declaration.max_priority = max_priority);
            rig.send(peer, "q", "a1@a b1@b^0 a2@a^2 a3@a^9 a4@a^1 b2@b^2 b3@b^2");
            rig.checkpoint();
            rig.restart(restart, true);
            let peer = rig.consumer("q", "c", |_| ());
            assert_eq!(rig.got(peer), expected, "{restart:?}");
        }
    }
}

#[test]
fn channels_make_no_difference_to_the_order_of_a_declared_queue() {
    for restart in RESTARTS {
        let mut rig = Rig::new();
        let peer = rig.connect();
        let queue = rig.declare(peer, "q", |_| ());
        rig.send(peer, "q", "1@a 2@a 3 4@b 5@a 6 7@b");
        rig.calls(peer, [get("q", false), get("q", false), get("q", false), get("q", false)]);
        rig.calls(peer, [4, 1, 3, 2].map(|tag| settle(tag, Verdict::Requeue)));
        rig.checkpoint();
        let taken = rig.receive(queue, |it| it.visibility = Some(secs(0)));
        assert_eq!(rig.bodies(&taken), "1 2 3 4 5 6 7");
        rig.restart(restart, true);
        assert_eq!(rig.take(queue), "1 2 3 4 5 6 7");
    }
}

#[test]
fn a_queue_of_length_one_never_serves_what_a_flood_pushed_out() {
    let mut rig = Rig::new();
    let peer = rig.connect();
    let queue = rig.declare(peer, "q", |it| it.declaration.max_length = Some(1));
    let flood = || (0..MANY).map(|number| publish("", "q", &number.to_string()));
    let commit = [Request::SelectTransactions].into_iter().chain(flood());
    rig.calls(peer, commit.chain([Request::Commit, get("q", true)]));
    assert_eq!(rig.got(peer), (MANY - 1).to_string());

    let holder = rig.consumer("q", "c", |_| ());
    rig.calls(holder, flood());
    rig.got(holder);
    rig.calls(holder, [Request::Cancel("c".into()), settle_all(Verdict::Requeue), get("q", true)]);
    assert_eq!((rig.got(holder), rig.counts(queue).0), ((MANY - 1).to_string(), 0));
}

#[test]
fn a_poll_of_one_channel_keeps_to_the_priorities() {
    let mut rig = Rig::new();
    let peer = rig.connect();
    let queue = rig.declare(peer, "q", |it| it.declaration.max_priority = Some(3));
    rig.send(peer, "q", "low@a other@b^3 high@a^2");
    let deliveries = rig.receive(queue, |poll| poll.channel = Some("a".into()));
    assert_eq!(rig.bodies(&deliveries), "high low");
}

#[test]
fn a_length_limit_drops_the_oldest_waiting_message_whatever_its_lane() {
    // With fewer leased messages than lanes, and with more.
    for leased in [1, 5] {
        let mut rig = Rig::new();
        let peer = rig.connect();
        let queue = rig.queue(|it| {
            (it.declaration.max_priority, it.declaration.max_length) = (Some(3), Some(2));
        });
        for _ in 0..leased {
            rig.calls(peer, [publish("", "q", "held"), get("q", false)]);
        }
        rig.send(peer, "q", "oldest^2 high^3 low^1");
        assert_eq!(rig.take(queue), "high low", "{leased}");
    }
}

#[test]
fn consumers_of_one_priority_take_turns_and_a_lower_one_gets_the_overflow() {
    let mut rig = Rig::new();
    let queue = rig.queue(|_| ());
    let peers = [0, 5, 5].map(|priority| {
        let peer = rig.connect();
        rig.calls(
            peer,
            [prefetch(2, QosScope::LaterConsumers), consume("q", "c", |it| it.priority = priority)],
        );
        peer
    });
    rig.put(queue, "1 2 3 4 5");
    assert_eq!(peers.map(|peer| rig.got(peer)), ["5", "1 3", "2 4"]);
}

#[test]
fn consumers_of_different_queues_share_a_channels_prefetch_in_turn() {
    let mut rig = Rig::new();
    let peer = rig.connect();
    rig.call(peer, prefetch(1, QosScope::Shared));
    for name in ["a", "b", "c"] {
        rig.declare(peer, name, |_| ());
        rig.send(peer, name, &format!("{name} ").repeat(9));
        rig.call(peer, consume(name, name, |_| ()));
    }
    assert_eq!(rig.got(peer), "a");
    (1..=6).for_each(|tag| rig.call(peer, settle(tag, Verdict::Ack)));
    let got = rig.got(peer);
    assert_eq!(["a", "b", "c"].map(|name| got.matches(name).count()), [2; 3], "{got}");
}

#[test]
fn a_client_gets_a_window_at_a_time_and_its_consumers_share_it_in_turn() {
    let mut rig = Rig::new();
    let peer = rig.connect();
    let padding = ".".repeat(Notice::WINDOW as usize / 2);
    for name in ["a", "b"] {
        rig.declare(peer, name, |_| ());
        rig.send(peer, name, &format!("{name}{padding} ").repeat(4));
        rig.call(peer, consume(name, name, |_| ()));
    }
    let initials = |rig: &mut Rig| String::from_iter(rig.got(peer).split(' ').map(|it| &it[..1]));
    rig.call(peer, settle_all(Verdict::Ack));
    assert_eq!(initials(&mut rig), "aa");
    (0..2).for_each(|_| rig.call(peer, Request::Drained(Notice::WINDOW / 2)));
    let got = initials(&mut rig);
    assert!(got == "ab" || got == "ba", "{got}");
}
