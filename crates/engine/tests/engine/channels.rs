//! Channels, their statistics, and the limits on what is published.

use fanq_engine::{Refusal, Regular, Stats};
use fanq_model::{Capability, Limits};

use crate::rig::Rig;
use crate::values::{draft, drafts, poll};

#[test]
fn channels_take_turns_within_a_poll_and_across_polls() {
    for limit in [1, 2, 9] {
        let mut rig = Rig::new();
        let queue = rig.queue(|_| ());
        rig.put(queue, "a1@a a2@a a3@a a4@a b1@b b2@b none");
        let polls = (0..7).flat_map(|_| rig.receive(queue, |poll| poll.limit = limit));
        let deliveries: Vec<_> = polls.collect();
        assert_eq!(rig.bodies(&deliveries), "a1 b1 none a2 b2 a3 a4", "{limit} at a time");
    }
}

#[test]
fn a_channel_filter_matches_exactly() {
    let mut rig = Rig::new();
    let queue = rig.queue(|_| ());
    rig.put(queue, "1@ab 2@a 3 4@a");
    for (channel, expected) in [("A", ""), ("a*", ""), ("a", "2 4"), ("", "3")] {
        let deliveries = rig.receive(queue, |poll| poll.channel = Some(channel.into()));
        assert_eq!(rig.bodies(&deliveries), expected, "{channel}");
    }
}

#[test]
fn statistics_are_exact_and_a_channel_exists_while_it_holds_messages() {
    let mut rig = Rig::new();
    let queue = rig.queue(|_| ());
    rig.put(queue, "1@a 22@b#x 333@b 4444@c 55555");
    let taken = rig.receive(queue, |poll| poll.limit = 2);
    rig.delete(queue, taken[0].lease).unwrap();
    let cases =
        [(None, 3, 1, 19), (Some("a"), 0, 0, 0), (Some("b"), 1, 1, 10), (Some(""), 1, 0, 5)];
    for (channel, waiting, leased, bytes) in cases {
        let Stats { waiting: w, leased: l, bytes: b, .. } =
            rig.engine.stats(queue, channel).unwrap();
        assert_eq!((w, l, b), (waiting, leased, bytes), "{channel:?}");
    }
    for (after, limit, expected) in [(None, 9, "b c"), (None, 1, "b"), (Some("b"), 9, "c")] {
        assert_eq!(rig.engine.channels(queue, after, limit).unwrap().join(" "), expected);
    }
}

#[test]
fn a_publish_over_a_limit_is_refused_whole_and_one_at_the_limit_is_not() {
    type Limit = fn(&mut Limits);
    let bytes: Limit = |it| it.max_queue_bytes = Some(10);
    // The limit, a channel's share, what just fits beside `11@a`, what does not, and the remedy.
    let cases: [(Limit, u8, &str, &str, &str); 4] = [
        (|it| it.max_message_bytes = 3, 100, "333", "1 4444", "--max-message-bytes"),
        (
            |it| it.max_channels_per_queue = Some(2),
            100,
            "1@a 1@b 1@b 1",
            "1@b 1@c",
            "--max-channels",
        ),
        (bytes, 100, "4444 4444", "4444 55555", "--max-queue-bytes"),
        (bytes, 50, "333@a 55555@b", "22@a 22@a", "channelConsumptionLimit"),
    ];
    for (limit, percent, fits, too_much, remedy) in cases {
        let mut rig = Rig::limited(limit);
        let queue = rig.queue(|it| it.channel_percent = percent);
        rig.put(queue, "11@a");
        let refusal = rig.publish(queue, &drafts(too_much)).unwrap_err();
        assert!(refusal.to_string().contains(remedy), "{refusal}");
        assert_eq!(rig.counts(queue), (1, 0), "{remedy}");
        rig.put(queue, fits);
    }
}

#[test]
fn ocis_sizes_depend_on_the_large_messages_capability() {
    for (capabilities, kib) in [(vec![], 256), (vec![Capability::LargeMessages], 1024)] {
        let mut rig = Rig::limited(|it| it.oci = true);
        let queue = rig.queue(|it| it.capabilities = capabilities);
        let sized = |bytes| draft("", &[], &"x".repeat(bytes));
        let (most, one) = (sized(kib * 1024), sized(1));
        let refusal = rig.publish(queue, &[one.clone(), sized(kib * 1024 + 1)]);
        assert!(matches!(refusal, Err(Refusal::MessageTooLarge { index: 1, .. })), "{refusal:?}");
        let refusal = rig.publish(queue, &[most.clone(), most.clone(), one]);
        assert!(matches!(refusal, Err(Refusal::PublishTooLarge { .. })), "{refusal:?}");
        rig.publish(queue, &[most.clone(), most]).unwrap();
    }
}

#[test]
fn a_full_disk_stops_only_publishing() {
    let mut rig = Rig::new();
    let queue = rig.queue(|_| ());
    rig.put(queue, "a");
    rig.engine.set_room(0);
    assert_eq!(rig.publish(queue, &drafts("b")), Err(Refusal::DiskFull));
    let lease = rig.receive_one(queue).lease;
    assert_eq!((rig.delete(queue, lease), rig.counts(queue)), (Ok(()), (0, 0)));
}

#[test]
fn the_messages_that_are_foretold_are_those_that_come() {
    for is_declared in [false, true] {
        let mut rig = Rig::new();
        let queue = rig.queue(|settings| settings.is_declared = is_declared);
        rig.put(queue, "a1@a a2@a a3@a b1@b lone@c b2@b none last@d");
        rig.receive_one(queue);
        let consumer = [Regular::Poll(poll(queue, |_| ()).into())];
        let foretold = rig.turn(|engine| engine.upcoming(&consumer, 6));
        let taken = rig.receive(queue, |poll| poll.limit = 6);
        assert_eq!(foretold, Vec::from_iter(taken.iter().map(|it| it.location)), "{is_declared}");
    }
}
