//! The bytes that `docs/storage-format.md` promises. Stored data depends on them, so a failure
//! here calls for a new field, kind or version, never for new expected bytes.

use fanq_engine::{Capability, CellId, GroupId, Ocid, Operation, QueueId, RetryToken, Side};
use fanq_engine::{Source, WorkId};

use crate::rig::{Restart, Rig};
use crate::values::{RETENTION, dead, groups_on, purge, secs};

/// Hexadecimal bytes, and text in single quotes. Spaces only set fields apart.
fn bytes(layout: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (at, part) in layout.split('\'').enumerate() {
        let digits: Vec<_> = part.chars().filter_map(|digit| digit.to_digit(16)).collect();
        match at % 2 {
            0 => bytes.extend(digits.chunks(2).map(|pair| (pair[0] * 16 + pair[1]) as u8)),
            _ => bytes.extend(part.bytes()),
        }
    }
    bytes
}

#[track_caller]
fn assert_last_batch(rig: &Rig, layout: &str) {
    assert_eq!(format!("{:02x?}", rig.batches.last().unwrap()), format!("{:02x?}", bytes(layout)));
}

/// 1,000,000, at which the rig's clock starts.
const T: &str = "c0843d";
const FOUNDED: &str = "01 07 10 abababababababababababababababab 01'/'";
/// The message `hi@a#x`.
const PAYLOAD: &str = "25 de204d60 d8932aac 00000017
    00 00 0001'a' 3000 0000000b 04'team' 'S' 00000001'x' 02 'hi'";

/// Queue 1 with every setting, and its primary group.
fn found_queue(rig: &mut Rig) -> (Source, String) {
    let groups = groups_on(|it| {
        (it.enabled, it.display_name) = (Some(true), Some("p".into()));
        (it.filter, it.max_deliveries) = (Some(String::new()), Some(2));
    });
    let queue = rig.queue(|it| {
        (it.poll_timeout, it.max_deliveries, it.encryption_key) = (secs(1), 5, "k".into());
        (it.labels.freeform, it.labels.defined) = ("f".into(), "d".into());
        it.capabilities = vec![groups, Capability::LargeMessages];
    });
    let layout = format!(
        "04 01 01'q' {T} {T} 01 01'q' 01'c' 01 c0843d 02 b0ea01 03 e807 04 05 05 64 06 01'k'
            07 01'f' 01'd' 08 (01 01 02 01'p' 03 00 04 02 00) 09 00
         06 01 01 {T} {T} 01 01'p' 01 00 02 01 03 02 04 00 00 00"
    );
    (queue, layout)
}

#[test]
fn each_kind_of_record_has_its_documented_bytes() {
    let mut rig = Rig::new();
    assert_last_batch(&rig, &format!("02 {T} {FOUNDED}"));
    let (queue, layout) = found_queue(&mut rig);
    assert_last_batch(&rig, &layout);
    let group = rig.group(queue, "g", ":team");
    assert_last_batch(&rig, &format!("06 02 01 {T} {T} 01 01'g' 01 05':team' 02 01 04 00 00 00"));
    let retry = Some(RetryToken { token: "t".into(), request_hash: 300 });
    rig.turn(|it| {
        it.record_work(Operation::CreateGroup, queue.queue, group.group, "c".into(), retry)
    });
    assert_last_batch(&rig, &format!("08 03 05 01 02 01'c' {T} 01 01't' ac02"));

    rig.put(queue, "hi@a#x hi@a#x");
    let published = |id| format!("09 {id} 04 (01 01'a' 00) 07 02 02 (02 02) {PAYLOAD}");
    assert_last_batch(&rig, &(published("01") + &published("02")));
    let taken = rig.receive(queue, |_| ());
    assert_last_batch(&rig, "0b 01 00 01 02 01 01 f1ee3e");
    rig.extend(queue, taken[0].lease, secs(1)).unwrap();
    assert_last_batch(&rig, "0b 01 00 01 01 02 a88c3d");
    rig.extend(queue, taken[0].lease, secs(0)).unwrap();
    assert_last_batch(&rig, "0b 01 00 01 01 03");
    rig.turn(|engine| engine.take_back(queue, [taken[1].lease]));
    assert_last_batch(&rig, "0b 01 00 02 01 04");
    let taken = rig.receive(queue, |_| ());
    rig.extend(queue, taken[0].lease, secs(0)).unwrap();
    assert_last_batch(&rig, "0b 01 00 01 01 05");
    rig.delete(queue, taken[1].lease).unwrap();
    assert_last_batch(&rig, "0b 01 00 02 01 06 00");
    let (at, payload) = (taken[0].location, rig.payload(taken[0].location));
    rig.turn(|engine| engine.copy_forward(taken[0].lease.message, at, payload.as_bytes()));
    assert_last_batch(&rig, &format!("0d 01 {PAYLOAD}"));
    for (channels, layout) in [(Some(&["z"][..]), "0c 02 00 01 01 01'z'"), (None, "0c 02 00 00")] {
        let purge = purge(Some(group.group), &[Side::Live], channels);
        rig.turn(|engine| engine.purge(queue.queue, &purge)).unwrap();
        assert_last_batch(&rig, layout);
    }
    assert_eq!(rig.counts(dead(queue)), (1, 0));
    rig.pass(RETENTION);
    assert_last_batch(&rig, "02 80897a 0b 01 01 01 01 06 01");

    rig.update_group(queue, |it| it.enabled = false).unwrap();
    rig.put(queue, "unwanted");
    assert_last_batch(&rig, "0a 01 03");
    rig.turn(|engine| engine.delete_group(group.group).and(engine.delete_queue(queue.queue)))
        .unwrap();
    assert_last_batch(&rig, "07 02 05 01");
    rig.restart(Restart::FromRecords, false);
    assert_last_batch(&rig, "02 80897a 03 83808008");
}

#[test]
fn a_snapshot_has_its_documented_bytes() {
    let mut rig = Rig::new();
    let (queue, catalog) = found_queue(&mut rig);
    rig.put(queue, "hi@a#x hi@a#x");
    rig.receive_one(queue);
    let sections = [
        (1, format!("{FOUNDED} 02 {T} {catalog}")),
        (2, "04 (01 01'a' 00)".into()),
        (3, "(01 9880808030 4a 80897a 00 0e 04) (01 18 00 00 00 00 00)".into()),
        (4, "01 02 00".into()),
        (5, "01 00 (02 00 01 00 00 00 00 00)".into()),
        (6, "01 00 (01 02)".into()),
        (7, "01 00 (01 01 01 01 f1ee3e)".into()),
        (8, "01 02 01".into()),
        (0, String::new()),
    ];
    let mut expected = vec![1];
    for (kind, layout) in sections {
        expected.push(kind);
        expected.extend((bytes(&layout).len() as u32).to_be_bytes());
        expected.extend(bytes(&layout));
    }
    assert_eq!(format!("{:02x?}", rig.checkpoint()), format!("{expected:02x?}"));
}

#[test]
fn an_ocid_spells_its_cell_and_its_number() {
    let (cell, queue) = (CellId(7), QueueId(1));
    let cases = [
        (cell.group(queue, queue.primary()), "ocid1.queue.oc1.local.aaaaaaaaaaaaoaaaaaaaaaaaae"),
        (
            cell.group(queue, GroupId(2)),
            "ocid1.queueconsumergroup.oc1.local.aaaaaaaaaaaaoaaaaaaaaaaaai",
        ),
        (cell.work(WorkId(3)), "ocid1.queueworkrequest.oc1.local.aaaaaaaaaaaaoaaaaaaaaaaaam"),
    ];
    for (ocid, text) in cases {
        assert_eq!((ocid.to_string().as_str(), Ocid::parse(text)), (text, Some(ocid)));
        assert_eq!(Ocid::parse(&text[..text.len() - 1]), None);
    }
}
