//! What connected clients hear, when they hear it, and how much can pile up for them.

use fanq_engine::{DeclareQueue, Notice, Request, Verdict};
use fanq_filter::{Filter, Syntax};

use crate::peer::{Peer, call, consume, persistent, transient};
use crate::rig::{Rig, Setup, begin, numbered, patiently};

const MIB: usize = 1 << 20;

fn get(queue: &str) -> Request {
    Request::Get { queue: queue.into(), no_ack: false }
}

fn settle_all(verdict: Verdict) -> Request {
    Request::Settle { tag: 0, multiple: true, verdict }
}

async fn publisher_and_consumer(rig: &Rig) -> (Peer, Peer) {
    let publisher = Peer::new(&rig.cell, [Request::SelectConfirms]).await;
    (publisher, Peer::new(&rig.cell, [consume("q")]).await)
}

#[tokio::test]
async fn only_transient_messages_ahead_of_every_persistent_one_go_before_the_sync() {
    // Whether the persistent message shares its batch with the others.
    for together in [false, true] {
        let rig = Rig::new(Setup::roomy()).await;
        let (mut publisher, mut consumer) = publisher_and_consumer(&rig).await;
        rig.disk.hold_syncs(true);
        publisher.send([transient("q", "t1")]).await;
        assert_eq!([publisher.hear(1).await, consumer.hear(1).await], ["ack1", "t1"]);
        let messages = [transient("q", "t2"), persistent("q", "p3"), transient("q", "t4")];
        if together {
            publisher.send(messages).await;
        } else {
            for message in messages {
                publisher.send([message]).await;
                rig.stats();
            }
        }
        assert_eq!(rig.stats().leased, 4);
        let early = if together { "" } else { "ack2" };
        assert_eq!([publisher.heard().await, consumer.heard().await], [early, "t2"]);
        rig.disk.hold_syncs(false);
        assert_eq!(consumer.hear(2).await, "p3 t4");
        while !publisher.hear(1).await.ends_with("ack4") {}
    }
}

#[tokio::test]
async fn a_durable_message_goes_at_once_but_never_past_the_clients_earlier_mail() {
    let rig = Rig::new(Setup::roomy()).await;
    rig.put("a").await.unwrap();
    rig.put("b").await.unwrap();
    let mut waiting = Peer::new(&rig.cell, [Request::SelectConfirms]).await;
    let mut other = Peer::new(&rig.cell, []).await;
    rig.disk.hold_syncs(true);
    waiting.send([persistent("q", "c")]).await;
    rig.stats();
    waiting.send([get("q")]).await;
    other.send([get("q")]).await;
    assert_eq!(other.hear(1).await, "b");
    assert_eq!((rig.stats().leased, waiting.heard().await.as_str()), (2, ""));
    rig.disk.hold_syncs(false);
    assert_eq!(waiting.hear(2).await, "ack1 a");
}

#[tokio::test]
async fn a_close_or_a_commit_is_answered_once_its_acknowledgements_are_durable() {
    let cases = [(Request::Ping, Request::Close), (Request::SelectTransactions, Request::Commit)];
    for (first, last) in cases {
        let mut rig = Rig::new(Setup::roomy()).await;
        rig.put("a").await.unwrap();
        let mut peer = Peer::new(&rig.cell, [first]).await;
        rig.disk.hold_syncs(true);
        peer.send([get("q"), settle_all(Verdict::Ack)]).await;
        assert_eq!(peer.hear(1).await, "a");
        peer.send([last]).await;
        assert_eq!((rig.stats().leased, peer.heard().await.as_str()), (0, ""));
        rig.disk.hold_syncs(false);
        assert_eq!(peer.hear(1).await, "reply");
        rig.restart_after_power_cut();
        assert_eq!(rig.stats().waiting, 0);
    }
}

#[tokio::test]
async fn a_consumer_that_does_not_read_gets_one_window_and_holds_up_no_other() {
    let rig = Rig::new(Setup::roomy()).await;
    let deaf = Peer::new(&rig.cell, [consume("q")]).await;
    for number in 0..6 {
        rig.put(&numbered(number, Notice::WINDOW as usize / 4)).await.unwrap();
    }
    assert_eq!(rig.stats().leased, 4);
    let mut other = Peer::new(&rig.cell, []).await;
    other.send([consume("q")]).await;
    assert_eq!(other.hear(3).await, "reply 4 5");
    other.client.tell(call(Request::Drained(u64::MAX)));
    drop(deaf);
    assert_eq!(other.hear(4).await, "0 1 2 3");
}

#[tokio::test]
async fn a_client_is_not_listened_to_while_its_notices_pile_up() {
    type Batch = fn() -> Vec<Request>;
    let returned: Batch = || vec![transient("nowhere", &numbered(0, MIB))];
    let cases: [(&str, Batch, bool); 3] = [
        ("returns", returned, false),
        ("returns behind a slow sync", returned, true),
        ("gets", || vec![get("q"), settle_all(Verdict::Requeue)], false),
    ];
    for (name, batch, slow_sync) in cases {
        let rig = Rig::new(Setup::roomy()).await;
        rig.put(&numbered(0, MIB)).await.unwrap();
        let Peer { client, mut receiver } = Peer::new(&rig.cell, []).await;
        rig.disk.hold_syncs(slow_sync);
        client.submit(vec![call(persistent("q", "a"))]).await.unwrap();
        rig.stats();
        let submit = || begin(client.submit(batch().into_iter().map(call).collect()));
        for _ in 0..8 {
            submit().answer().await.unwrap();
            rig.stats();
        }
        let mut ninth = submit();
        assert!(!ninth.is_answered(), "{name}");
        rig.disk.hold_syncs(false);
        drop(patiently(receiver.recv()).await);
        ninth.answer().await.unwrap();
    }
}

#[tokio::test]
async fn a_burst_of_gets_is_not_read_into_memory_at_once() {
    let rig = Rig::new(Setup::roomy()).await;
    rig.put(&numbered(7, MIB)).await.unwrap();
    let mut peer = Peer::new(&rig.cell, []).await;
    peer.send((0..6).flat_map(|_| [get("q"), settle_all(Verdict::Requeue)])).await;
    for _ in 0..6 {
        let mail = patiently(peer.receiver.recv()).await.unwrap();
        assert_eq!(peer.read(mail).await, ["7"]);
    }
}

#[tokio::test]
async fn dead_letters_and_selectors_read_what_is_no_longer_in_memory() {
    let mut rig = Rig::new(Setup::tiny()).await;
    let mut declare = DeclareQueue { name: "work".into(), ..DeclareQueue::default() };
    declare.declaration.dead_letter_exchange = Some(String::new());
    declare.declaration.dead_letter_routing_key = Some("q".into());
    let setup = [Request::DeclareQueue(declare.into()), Request::SelectConfirms];
    let mut peer = Peer::new(&rig.cell, setup).await;
    peer.send([persistent("work", "a"), persistent("work", "b")]).await;
    assert_eq!(peer.hear(1).await, "ack2");
    rig.put("alive").await.unwrap();
    rig.restart_after_power_cut();

    let mut peer = Peer::new(&rig.cell, []).await;
    peer.send([get("work"), get("work"), settle_all(Verdict::Reject)]).await;
    assert_eq!(peer.hear(2).await, "a b");
    // A clean stop finishes them.
    rig.broker.stop().unwrap();
    rig.restart_after_power_cut();
    let selector = Filter::parse(":x-first-death-queue = 'work'", Syntax::WIDEST).ok();
    let taken = rig.receive(rig.poll(|poll| poll.selector = selector)).await.unwrap();
    assert_eq!(crate::rig::bodies(&taken), ["a", "b"]);
}
