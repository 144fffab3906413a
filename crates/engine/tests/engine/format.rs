//! The bytes that `docs/storage-format.md` promises. Stored data depends on them, so a failure
//! here calls for a new field, kind or version, never for new expected bytes.

use bytes::BytesMut;
use fanq_engine::{Operation, Request, RetryToken, Verdict};
use fanq_message::{Array, Draft, Envelope, Notes, Properties};
use fanq_model::{
    Backoff, Capability, CellId, Declaration, GroupId, MessageId, Ocid, Overflow, QueueId, Side,
    Source, TagMatch, WorkId,
};

use crate::requests::{bind, exchange, get, own, publish, settle, unreadable};
use crate::rig::{Restart, Rig};
use crate::values::{RETENTION, TICK, dead, draft, group_settings, groups_on, purge, secs};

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
    // Every batch begins with the clock, which most layouts leave out.
    let mut expected = Vec::new();
    if !layout.starts_with("02 ") {
        let (now, more) = (rig.now.0, 0x80);
        expected = vec![2, now as u8 | more, (now >> 7) as u8 | more, (now >> 14) as u8];
    }
    expected.extend(bytes(layout));
    assert_eq!(format!("{:02x?}", rig.batches.last().unwrap()), format!("{expected:02x?}"));
}

#[track_caller]
fn assert_last_batch_has(rig: &Rig, layout: &str) {
    let (batch, part) = (rig.batches.last().unwrap(), bytes(layout));
    assert!(batch.windows(part.len()).any(|found| found == part), "{batch:02x?}");
}

/// 1,000,000, at which the rig's clock starts.
const T: &str = "c0843d";
const FOUNDED: &str = "01 07 10 abababababababababababababababab 01'/'";
/// The message `hi@a#x`.
const PAYLOAD: &str = "26 ad8b3977 d8932aac 00000018
    00 00 0001'a' 00 3000 0000000b 04'team' 'S' 00000001'x' 02 'hi'";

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
            07 01'f' 01'd' 08 (01 01 02 01'p' 03 00 04 02 00) 09 0b 00 00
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
    assert_last_batch(&rig, &format!("0b 01 00 01 01 05 00  0b 01 01 01 01 0d {T}"));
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
fn a_declaration_and_a_class_have_their_documented_bytes() {
    let mut rig = Rig::new();
    let peer = rig.connect();
    rig.declare(peer, "q", |it| {
        it.own = own(|it| {
            (it.tag_header, it.tag_match) = (Some("team".into()), Some(TagMatch::Contains))
        });
        it.declaration = Declaration {
            transient: true,
            exclusive: false,
            auto_delete: true,
            quorum: false,
            message_ttl: Some(TICK * 21),
            expires: Some(TICK * 22),
            max_length: Some(23),
            max_length_bytes: Some(24),
            overflow: Some(Overflow::RejectPublishDlx),
            dead_letter_exchange: Some("x".into()),
            dead_letter_routing_key: Some("k".into()),
            at_least_once: true,
            max_priority: Some(5),
            single_active_consumer: Some(true),
            delivery_limit: Some(-1),
            consumer_timeout: Some(TICK * 25),
        };
    });
    let layout = format!(
        "04 01 01'q' {T} {T} 01 01'q' 01'/' 02 b0ea01 03 b0ea01 04 00 05 64 06 00 07 00 00
            0a 04'team' 0b 01 0c (01 00 01 00
                01 15 02 16 03 17 04 18 05 02 06 01'x' 07 01'k' 08 05 09 01 0a 01 0b 19 0c 01 00)
            0f 00 13 01 00
         06 01 01 {T} {T} 01 16'Primary Consumer Group' 01 00 02 01 04 00 00 00"
    );
    assert_last_batch(&rig, &layout);
    rig.call(peer, publish("", "q", "hi@a#x^7~9!"));
    let start = bytes("09 01 0d (05 01 01'x' 01 01'a' 02 07 03 09 04 00)");
    assert_eq!(rig.batches.last().unwrap()[4..][..start.len()], start);
    rig.calls(peer, [get("q", false), settle(1, Verdict::Reject)]);
    assert_last_batch(&rig, "0b 01 00 01 01 01 00 00  0b 01 00 01 01 0c 01");
    rig.call(peer, Request::DeleteQueue { queue: "q".into(), if_unused: false, if_empty: false });
    let orphan = bytes(&format!("00 (01 01 {T}) 12"));
    assert!(rig.checkpoint().windows(orphan.len()).any(|found| found == orphan));
    rig.dead_letter();
    assert_last_batch(&rig, "17 01 01");
}

#[test]
fn what_sessions_change_has_its_documented_bytes() {
    let mut rig = Rig::new();
    let peer = rig.connect();
    rig.queue(|it| (it.max_deliveries, it.retention) = (9, None));
    let declare = exchange("e", |it| (it.internal, it.alternate) = (true, Some("a".into())));
    rig.call(peer, declare);
    assert_last_batch(&rig, "0e 01'e' 01 01 00 01 01 01'a' 00");
    let mut to_queue = bind("e", "q", "k");
    to_queue.arguments = bytes("01'z' 'b' ff  01'a' 'V'");
    let binding = "00 01 01'e' 01'k' 0e (01'a' 'V' 01'z' 'l' ffffffffffffffff)";
    let mut to_exchange = bind("amq.direct", "e", "");
    to_exchange.to_exchange = true;
    let between = "01 01'e' 0a'amq.direct' 00 00";
    rig.calls(peer, [Request::Bind(to_queue), Request::Bind(to_exchange)]);
    assert_last_batch(&rig, &format!("10 {binding} 10 {between}"));
    rig.call(peer, Request::DeleteExchange { exchange: "e".into(), if_unused: false });
    assert_last_batch(&rig, &format!("11 {binding} 11 {between} 0f 01'e'"));

    rig.send(peer, "q", "1 2 3 4");
    rig.calls(peer, [get("q", true), get("q", false), get("q", false)]);
    assert_last_batch(&rig, "0b 01 00 01 03 01 00 00");
    rig.calls(peer, [settle(2, Verdict::Reject), Request::Unreadable(3, unreadable(false))]);
    assert_last_batch(&rig, "0b 01 00 02 01 05 01  0b 01 00 03 01 05 04");
    rig.call(peer, Request::PurgeQueue("q".into()));
    assert_last_batch(&rig, "0c 01 00 02");
}

#[test]
fn timing_and_rescue_have_their_documented_bytes() {
    let mut rig = Rig::new();
    let queue = rig.queue(|it| {
        (it.keep_unmatched, it.max_unmatched_bytes, it.ordered) = (true, 99, true);
        (it.dedup_window, it.max_deliveries) = (secs(1), 1);
    });
    assert_last_batch_has(&rig, "0d 01 0e 63 0f e807 10 01 00 06");
    let backoff = Some(Backoff { least: TICK, most: TICK * 2 });
    rig.update_group(queue, |it| (it.enabled, it.backoff) = (false, backoff)).unwrap();
    assert_last_batch_has(&rig, "04 00 00 05 01 02 00");
    let message = [draft("", &[("x-delay", "1"), ("x-dedup-id", "a")], "hi")];
    rig.publish(queue, &message).unwrap();
    assert_last_batch_has(&rig, "09 01 03 (06 01 00)");
    assert_last_batch_has(&rig, "'hi' 12 01 01 13 01 10");
    assert_last_batch_has(&rig, &format!("01 {T}"));
    rig.publish(queue, &message).unwrap();
    assert_last_batch(&rig, "14 01");

    let settings = group_settings("g", "");
    let group = rig.turn(|engine| engine.create_backfilled_group(queue.queue, settings)).unwrap();
    assert_last_batch_has(&rig, "00 15 02");
    rig.scan();
    let steps = "0b 02 00 01 01 0a  0b 02 00 01 01 07 c1843d  0b 01 02 01 01 06 05";
    assert_last_batch(&rig, &format!("{steps} 16 02 01"));
    rig.pass(TICK);
    assert_last_batch(&rig, "02 c1843d 0b 02 00 01 01 08");
    let group = Source { group, ..queue };
    let lease = rig.receive_one(group).lease;
    rig.extend(group, lease, secs(0)).unwrap();
    let death = bytes("0a 00000007 02 01 (01 00 c1843d)  0c 00000006 02 01 (01 c1843d)");
    assert!(rig.checkpoint().windows(death.len()).any(|found| found == death));
    rig.turn(|engine| engine.redrive(queue.queue, group.group, &[lease.message])).unwrap();
    assert_last_batch(&rig, "0b 02 01 01 01 09  0b 02 00 01 01 0d c1843d");
}

#[test]
fn a_history_a_replay_and_an_erasure_have_their_documented_bytes() {
    let mut rig = Rig::new();
    let queue = rig.queue(|it| (it.history, it.max_history_bytes) = (Some(secs(1)), 999));
    assert_last_batch_has(&rig, "18 e807 19 e707 00 06");
    rig.put(queue, "a b c");
    let taken = rig.receive(queue, |it| it.limit = 2);
    rig.turn(|engine| engine.delete(queue, &[taken[0].lease, taken[1].lease])).unwrap();
    rig.update_group(queue, |it| it.paused = true).unwrap();
    assert_last_batch_has(&rig, "04 00 00 06 01 00");
    rig.begin_replay(queue, ":team");
    assert_last_batch(&rig, "1c 01 00 04 05':team'");
    rig.turn(|engine| engine.erase(queue.queue, &[MessageId(3)])).unwrap();
    assert_last_batch(&rig, "0b 01 00 03 01 06 09  1d 01 03 01");
    rig.turn(|engine| engine.shed_history(1));
    assert_last_batch(&rig, "1b 01 01 02");
    let sections = [
        "0e 00000009 01 (c1843d 01 01 00 00 01)",
        "0f 00000003 01 (02 01)",
        "10 00000012 01 01 (00 01 03 80897a 00 00 01) (00 03 01 00 09 00 00)",
        "11 00000007 (01 05':team')",
    ];
    let (expected, found) = (bytes(&sections.concat()), rig.checkpoint());
    assert!(found.windows(expected.len()).any(|part| part == expected), "{found:02x?}");
    let started = rig.turn(|engine| engine.start_scrub());
    assert_last_batch(&rig, "1e");
    rig.turn(|engine| engine.end_scrub(started));
    assert_last_batch(&rig, "1f");
}

#[test]
fn the_notes_of_a_payload_have_their_documented_bytes() {
    let notes =
        Notes { blind_keys: Array(b"S\0\0\0\x01b"), dead_lettered: true, ignores_cc: false };
    let envelope = Envelope { exchange: "e", routing_key: "k", channel: "", notes };
    let draft = Draft::new(&mut BytesMut::new(), envelope, &Properties::default(), &[0, 0], b"hi");
    let layout =
        "2de8c361 d8932aac 00000013 01'e' 01'k' 0000 03 00000006 'S' 00000001'b' 0000 'hi'";
    assert_eq!(draft.unwrap().payload.as_bytes(), bytes(layout));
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
        (3, "(01 a080808030 4c 80897a 00 0e 04) (01 18 00 00 00 00 00)".into()),
        (4, "01 02 00 00".into()),
        (5, "01 00 (02 00 01 00 00 00 00 00 00)".into()),
        (6, "01 00 (01 02)".into()),
        (7, "01 00 (01 01 01 01 f1ee3e)".into()),
        (18, "00 01 01".into()),
        (8, "01 02 01 00".into()),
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
