//! What a restart keeps, and what it refuses.

use fanq_engine::{BadRecord, Recovery, RestoreError};
use fanq_model::{Capability, Timestamp};

use crate::rig::{RESTARTS, Rig, position};
use crate::values::{VISIBILITY, draft, groups_on, secs};

#[test]
fn every_setting_survives_a_restart() {
    for restart in RESTARTS {
        let mut rig = Rig::new();
        let groups = groups_on(|it| {
            (it.enabled, it.display_name) = (Some(false), Some("main".into()));
            (it.filter, it.max_deliveries) = (Some(" ".into()), Some(4));
        });
        let queue = rig.queue(|it| {
            (it.retention, it.visibility, it.poll_timeout) = (None, secs(1), secs(2));
            (it.max_deliveries, it.channel_percent, it.encryption_key) = (3, 40, "key".into());
            (it.labels.freeform, it.labels.defined) = ("free".into(), "defined".into());
            it.capabilities = vec![Capability::LargeMessages, groups];
        });
        let group = rig.group(queue, "g", ":a  >  1");
        rig.pass(secs(1));
        rig.update_group(group, |it| {
            (it.max_deliveries, it.labels.defined) = (Some(0), "d".into())
        })
        .unwrap();
        let before = rig.engine.report();
        rig.checkpoint();
        rig.restart(restart, true);
        assert_eq!(rig.engine.report(), before, "{restart:?}");
    }
}

#[test]
fn a_lease_keeps_its_deadline_its_count_and_its_receipt_over_a_restart() {
    for restart in RESTARTS {
        let mut rig = Rig::new();
        let queue = rig.queue(|_| ());
        rig.put(queue, "a b");
        let taken = rig.receive(queue, |_| ());
        rig.checkpoint();
        rig.restart(restart, false);
        assert_eq!((rig.delete(queue, taken[0].lease), rig.counts(queue)), (Ok(()), (0, 1)));
        rig.pass(VISIBILITY);
        let again = rig.receive_one(queue);
        assert_eq!(again.count, 2);
        assert_ne!(again.lease, taken[1].lease);
    }
}

#[test]
fn ids_are_not_reused_even_if_a_crash_lost_them() {
    for restart in RESTARTS {
        let mut rig = Rig::new();
        let queue = rig.queue(|_| ());
        let deleted = rig.group(queue, "g", "").group;
        rig.turn(|engine| engine.delete_group(deleted)).unwrap();
        rig.checkpoint();
        let lost = rig.put(queue, "a b c").id.0 + 2;
        rig.batches.pop();
        rig.restart(restart, false);
        let next = rig.put(queue, "d").id.0;
        assert!(next > lost, "{restart:?}");
        assert!(rig.group(queue, "g", "").group > deleted, "{restart:?}");
        rig.restart(restart, true);
        assert_eq!(rig.put(queue, "e").id.0, next + 1, "a clean stop skips none");
    }
}

#[test]
fn a_cells_time_never_goes_backward() {
    for restart in RESTARTS {
        let mut rig = Rig::new();
        rig.queue(|_| ());
        rig.checkpoint();
        let latest = std::mem::replace(&mut rig.now, Timestamp(5));
        rig.restart(restart, true);
        assert_eq!(rig.engine.now(), latest, "{restart:?}");
    }
}

#[test]
fn large_and_widely_shared_messages_are_kept_like_any_other() {
    // Around the sizes and numbers of holders at which a message leaves its compact form.
    for (body_len, holders) in
        [(65_500, 1), (65_536, 2), (1, 253), (1, 254), (1, 255), (70_000, 257)]
    {
        for restart in RESTARTS {
            let mut rig = Rig::new();
            let queue = rig.queue(|_| ());
            let mut groups = vec![queue];
            groups.extend((1..holders).map(|name| rig.group(queue, &name.to_string(), "")));
            let body = "x".repeat(body_len);
            rig.publish(queue, &[draft("", &[], &body)]).unwrap();
            rig.checkpoint();
            rig.restart(restart, false);
            for group in groups {
                assert_eq!(rig.engine.stats(group, None).unwrap().bytes, body_len as u64);
                let delivery = rig.receive_one(group);
                assert!(rig.bodies(&[delivery]) == body, "{body_len} {holders} {restart:?}");
                rig.delete(group, delivery.lease).unwrap();
            }
            assert_eq!(rig.live_bytes(), 0, "{body_len} {holders} {restart:?}");
        }
    }
}

#[test]
fn copying_forward_empties_a_segment_and_brings_nothing_back() {
    let mut rig = Rig::new();
    let queue = rig.queue(|_| ());
    rig.put(queue, &("gone ".to_owned() + &"kept ".repeat(20)));
    let gone = rig.receive_one(queue);
    rig.delete(queue, gone.lease).unwrap();
    let (payload, segment) = (rig.payload(gone.location), gone.location.segment());
    rig.turn(|engine| engine.copy_forward(gone.lease.message, gone.location, payload.as_bytes()));
    rig.copy_forward(segment);
    rig.restart(RESTARTS[0], false);
    assert!(rig.engine.live_bytes().all(|(live, _)| live > segment));
    assert_eq!(rig.take(queue), ["kept"; 20].join(" "));
}

#[test]
fn records_that_cannot_be_understood_stop_the_replay() {
    let unknown = |what| BadRecord::Unknown { what, code: 99 };
    let cases: [(&[u8], _); 5] = [
        (&[99], unknown("record kind")),
        (&[11, 1, 0, 1, 1, 99], unknown("step")),
        (&[4, 1, 0, 0, 0, 0, 0, 0, 99], unknown("queue setting")),
        (&[2, 0x80], BadRecord::Malformed),
        (&[5, 1], BadRecord::Inconsistent("it names a queue that does not exist")),
    ];
    for (records, expected) in cases {
        let mut recovery = Recovery::default();
        recovery.replay(position(0), &Rig::new().batches[0]).unwrap();
        assert_eq!(recovery.replay(position(1), records), Err(expected));
    }
}

#[test]
fn a_snapshot_that_is_newer_or_cut_short_is_refused() {
    let mut rig = Rig::new();
    let queue = rig.queue(|_| ());
    rig.put(queue, "a@b");
    rig.take(queue);
    let whole = rig.checkpoint();
    for len in 0..whole.len() {
        assert!(Recovery::default().restore(&mut &whole[..len]).is_err(), "cut at {len}");
    }
    for mut newer in [&[99][..], &[1, 99, 0, 0, 0, 1, 0]] {
        let refusal = Recovery::default().restore(&mut newer);
        assert!(matches!(refusal, Err(RestoreError::Bad(BadRecord::Unknown { code: 99, .. }))));
    }
}
