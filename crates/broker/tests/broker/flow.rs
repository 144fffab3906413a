//! Callers that wait, leave or come too fast.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use crate::rig::{Rig, Setup, begin, draft, eventually, patiently};

#[tokio::test]
async fn a_poll_that_is_dropped_while_it_waits_takes_nothing() {
    let rig = Rig::new(Setup::roomy()).await;
    drop(begin(rig.receive(rig.long_poll())));
    assert_eq!(rig.peek(|engine| engine.report()[0].groups[0].live.consumers), 0);
    rig.put("a").await.unwrap();
    assert_eq!(rig.receive(rig.poll(|_| ())).await.unwrap()[0].0.count, 1);
}

#[tokio::test]
async fn a_poll_that_is_dropped_after_it_was_served_costs_no_delivery() {
    for answer_has_left in [false, true] {
        let rig = Rig::new(Setup::roomy()).await;
        rig.put("a").await.unwrap();
        rig.disk.hold_syncs(true);
        let poll = begin(rig.receive(rig.long_poll()));
        assert_eq!(rig.stats().leased, 1);
        if answer_has_left {
            rig.disk.hold_syncs(false);
            patiently(rig.cell.run(|_| ())).await.unwrap();
        }
        drop(poll);
        rig.disk.hold_syncs(false);
        assert_eq!(rig.receive(rig.long_poll()).await.unwrap()[0].0.count, 1);
    }
}

#[tokio::test]
async fn the_writer_wakes_by_itself_for_a_lapse_and_for_the_end_of_a_poll() {
    let rig = Rig::new(Setup::roomy()).await;
    let briefly = Some(Duration::from_millis(20));
    assert_eq!(rig.receive(rig.poll(|poll| poll.wait = briefly)).await, Ok(Vec::new()));
    rig.put("a").await.unwrap();
    rig.receive(rig.poll(|poll| poll.visibility = briefly)).await.unwrap();
    assert_eq!(rig.receive(rig.long_poll()).await.unwrap()[0].0.count, 2);
}

#[tokio::test]
async fn a_slow_disk_holds_publishers_back_and_then_lets_them_all_through() {
    let rig = Rig::new(Setup::roomy()).await;
    let mebibyte = draft("", &"x".repeat(1 << 20));
    rig.disk.hold_syncs(true);
    let confirms: Vec<_> = (0..34).map(|_| begin(rig.publish(vec![mebibyte.clone()]))).collect();
    assert_eq!(rig.stats().waiting, 31, "with their heads, one more would pass 32 MiB");
    rig.disk.hold_syncs(false);
    for confirm in confirms {
        confirm.answer().await.unwrap();
    }
    assert_eq!(rig.stats().waiting, 34);
}

#[tokio::test]
async fn a_writer_loop_that_panicked_refuses_its_callers_instead_of_leaving_them_waiting() {
    let rig = Rig::new(Setup::roomy()).await;
    assert!(rig.cell.run(|_| panic!("a broken invariant")).await.is_err());
    eventually("it is unhealthy", async || !rig.broker.is_serving()).await;
    assert!(rig.put("a").await.is_err());
    assert!(catch_unwind(AssertUnwindSafe(|| rig.broker.stop())).is_err());
}
