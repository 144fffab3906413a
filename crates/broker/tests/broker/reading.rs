//! Bodies that are no longer in memory.

use fanq_broker::CallError;

use crate::rig::{Rig, Setup, bodies, draft, numbered};

#[tokio::test]
async fn a_backlog_reads_back_whole_from_a_cold_cache() {
    let lens = [9, 100, 9, 5000, 40_000, 9].into_iter().cycle().take(60);
    let sent: Vec<_> = lens.enumerate().map(|(number, len)| numbered(number, len)).collect();
    for (setup, limit) in [(Setup::roomy(), 1), (Setup::roomy(), 7), (Setup::tiny(), 100)] {
        let mut rig = Rig::new(setup).await;
        for batch in sent.chunks(4) {
            rig.publish(batch.iter().map(|body| draft("", body)).collect()).await.unwrap();
        }
        rig.restart_after_power_cut();
        for expected in sent.chunks(limit) {
            let taken = rig.receive(rig.poll(|poll| poll.limit = limit)).await.unwrap();
            assert!(bodies(&taken) == expected, "{limit} at a time");
        }
    }
}

#[tokio::test]
async fn a_flipped_body_is_never_served_and_holds_up_no_other() {
    let mut setup = Setup::roomy();
    setup.config.cache_bytes = 0;
    let rig = Rig::new(setup).await;
    for body in ["rotten one", "a", "rotten two", "b"] {
        rig.put(body).await.unwrap();
    }
    assert_eq!(rig.stats().waiting, 4);
    let segment = rig.files("segment").remove(0);
    rig.disk.edit(&segment, |bytes| {
        while let Some(at) = bytes.windows(6).position(|window| window == b"rotten") {
            bytes[at] ^= 1;
        }
    });
    let alone = rig.receive(rig.poll(|poll| poll.limit = 1)).await;
    let Err(CallError::Damaged(report)) = alone else { panic!("{alone:?}") };
    assert!(report.contains(segment.to_str().unwrap()), "{report}");
    assert_eq!(rig.take().await, ["a", "b"]);
}
