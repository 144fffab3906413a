//! An answer means durable, and only an answer does.

use std::collections::BTreeMap;
use std::time::Duration;

use fanq_broker::{CallError, Unavailable};
use fanq_engine::Refusal;
use fanq_model::MessageId;

use crate::rig::{Rig, Setup, begin, bodies, draft, eventually, numbered};

const UNAVAILABLE: CallError = CallError::Unavailable(Unavailable);

#[tokio::test]
async fn no_answer_or_delivery_leaves_before_the_sync() {
    let rig = Rig::new(Setup::roomy()).await;
    let mut delivery = begin(rig.receive(rig.long_poll()));
    rig.disk.hold_syncs(true);
    let mut confirm = begin(rig.put("a"));
    let mut reading = begin(rig.cell.run(|engine| engine.report()[0].published));
    rig.disk.wait_for_held_sync();
    assert_eq!(rig.stats().leased, 1);
    assert_eq!([confirm.is_answered(), delivery.is_answered(), reading.is_answered()], [false; 3]);
    rig.disk.hold_syncs(false);
    assert_eq!((confirm.answer().await, reading.answer().await), (Ok(MessageId(1)), Ok(1)));
    assert_eq!(bodies(&delivery.answer().await.unwrap()), ["a"]);
}

#[tokio::test]
async fn all_that_arrives_during_a_sync_shares_the_next() {
    let rig = Rig::new(Setup::roomy()).await;
    // Only while one sync is held is the one before it sure to have been counted.
    let hold_a_put = || {
        rig.disk.hold_syncs(true);
        let confirm = begin(rig.put("a"));
        rig.disk.wait_for_held_sync();
        rig.stats();
        (confirm, rig.cell.storage().syncs)
    };
    let (first, before) = hold_a_put();
    let mut confirms = vec![first];
    for sent in 2..=50 {
        confirms.push(begin(rig.put("a")));
        assert_eq!(rig.stats().waiting, sent);
    }
    // A turn hands its batch to the appender only at its end, which a later turn shows.
    rig.stats();
    rig.disk.hold_syncs(false);
    for confirm in confirms {
        confirm.answer().await.unwrap();
    }
    assert_eq!(hold_a_put().1 - before, 2);
}

/// Works until the disk fails. Each message is known to be kept (`true`) or deleted (`false`), or
/// is left out because its last call got no verdict.
async fn work(rig: &Rig, known: &mut BTreeMap<String, bool>, from: usize) -> Result<(), CallError> {
    for round in from.. {
        let (kept, passing) = (numbered(round, 20), numbered(round, 3000));
        rig.publish(vec![draft("kept", &kept), draft("passing", &passing)]).await?;
        known.extend([(kept, true), (passing, true)]);
        let taken = rig.receive(rig.poll(|poll| {
            (poll.channel, poll.visibility) = (Some("passing".into()), Some(Duration::ZERO));
        }));
        let taken = taken.await?;
        bodies(&taken).iter().for_each(|body| _ = known.remove(body));
        rig.delete(&taken).await?;
        known.extend(bodies(&taken).into_iter().map(|body| (body, false)));
    }
    Ok(())
}

#[tokio::test]
async fn a_power_cut_keeps_what_was_confirmed_and_brings_back_nothing_deleted() {
    for seed in 0..16 {
        let mut rig = Rig::new(Setup { seed, ..Setup::tiny() }).await;
        let mut known = BTreeMap::new();
        for life in 0..3 {
            rig.disk.fail_after(seed * 23 + life * 7);
            let end = work(&rig, &mut known, life as usize * 10_000).await;
            assert!(
                matches!(end, Err(UNAVAILABLE | CallError::Refused(Refusal::Unreadable(_)))),
                "{end:?}"
            );
            rig.restart_after_power_cut();
            let found = rig.receive(rig.poll(|poll| poll.visibility = Some(Duration::ZERO)));
            let found = bodies(&found.await.unwrap());
            for (body, &kept) in &known {
                let number = body.trim_start_matches('.');
                assert_eq!(
                    found.contains(body),
                    kept,
                    "seed {seed}, life {life}, message {number}"
                );
            }
        }
    }
}

#[tokio::test]
async fn a_failed_sync_answers_nothing_and_the_cell_recovers_from_the_journal() {
    for seed in 0..8 {
        let mut rig = Rig::new(Setup { seed, ..Setup::roomy() }).await;
        rig.put("before").await.unwrap();
        let leased = rig.receive(rig.poll(|_| ())).await.unwrap();
        let waiting = begin(rig.receive(rig.long_poll()));
        rig.disk.fail_next_sync();
        assert_eq!(rig.put(&numbered(0, 2000)).await, Err(UNAVAILABLE));
        assert_eq!(waiting.answer().await, Err(UNAVAILABLE));
        eventually("it serves again", async || rig.put("after").await.is_ok()).await;
        rig.restart_after_power_cut();
        assert_eq!(rig.take().await.last().unwrap(), "after");
        assert_eq!(rig.delete(&leased).await, Ok(()));
    }
}

#[tokio::test]
async fn a_clean_stop_answers_what_it_took_in_and_keeps_ids_and_receipts() {
    let mut rig = Rig::new(Setup::roomy()).await;
    rig.put("a").await.unwrap();
    let lease = rig.receive(rig.poll(|_| ())).await.unwrap()[0].0.lease;
    let receipt = rig.cell.receipt(lease);

    let waiting = begin(rig.receive(rig.long_poll()));
    rig.broker.begin_stop();
    assert!(!rig.broker.is_serving());
    assert_eq!(waiting.answer().await, Ok(Vec::new()));
    assert_eq!(rig.receive(rig.long_poll()).await, Ok(Vec::new()));
    let confirm = begin(rig.put("b"));
    rig.broker.stop().unwrap();
    assert_eq!(confirm.answer().await, Ok(MessageId(2)));
    assert_eq!(rig.put("late").await, Err(UNAVAILABLE));

    rig.restart_after_power_cut();
    assert_eq!(rig.put("c").await, Ok(MessageId(3)));
    assert_eq!(rig.cell.lease(receipt.as_str()), Ok(lease));
    assert_eq!(rig.take().await, ["b", "c"]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn what_the_front_ends_own_threads_have_synced_outlives_a_power_cut_in_order() {
    for seed in 0..10 {
        let mut setup = Setup { seed, ..Setup::tiny() };
        setup.config.front_ends = Some(tokio::runtime::Handle::current());
        let mut rig = Rig::new(setup).await;
        let sent = Vec::from_iter((0..200).map(|number| numbered(number, 100)));
        for (at, body) in sent.iter().enumerate() {
            rig.put(body).await.unwrap();
            // Now and again the cell's own thread takes a turn in between.
            if at % 7 == 0 {
                drop(begin(rig.cell.run(|_| ())));
            }
        }
        rig.restart_after_power_cut();
        assert!(rig.take().await == sent, "seed {seed}");
    }
}
