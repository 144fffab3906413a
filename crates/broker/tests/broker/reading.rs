//! Bodies that are no longer in memory.

use fanq_broker::CallError;
use fanq_model::QueueSettings;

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

/// Read-ahead, the latest batches and the journal each have a part of some of these polls.
#[tokio::test]
async fn channels_that_take_turns_read_back_whole_from_wherever_they_are() {
    for limit in [1, 7, 50, 1000] {
        let mut rig = Rig::new(Setup::roomy()).await;
        let settings = QueueSettings::new("turns", "c");
        rig.queue = rig.cell.run(|engine| engine.create_queue(settings)).await.unwrap().unwrap();
        let body = |channel: usize, turn| numbered(channel * 100 + turn, 9 + channel * turn % 700);
        for channel in 0..30 {
            let drafts = (0..20).map(|turn| draft(&channel.to_string(), &body(channel, turn)));
            rig.publish(drafts.collect()).await.unwrap();
            if channel == 19 {
                rig.restart_after_power_cut();
            }
        }
        let mut taken = Vec::new();
        while let some @ [_, ..] = &rig.receive(rig.poll(|it| it.limit = limit)).await.unwrap()[..]
        {
            taken.extend(bodies(some));
        }
        let expected = (0..20).flat_map(|turn| (0..30).map(move |channel| body(channel, turn)));
        assert!(taken.into_iter().eq(expected), "{limit} at a time");
    }
}
