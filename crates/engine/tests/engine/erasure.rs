//! An erased message is held nowhere, nothing brings it back, and no scrub overlooks its bytes.

use fanq_engine::{Scope, Verdict};
use fanq_model::{MessageId, Side, Source};

use crate::random_incidents::{assert_no_remains, ids};
use crate::requests::{get, settle};
use crate::rig::{RESTARTS, Restart, Rig, position};
use crate::values::{MANY, drafts, group_settings, purge, secs};

fn erase(rig: &mut Rig, of: Source, id: u64) {
    assert!(ids(rig.engine.select_erasable(of.queue)).contains(&MessageId(id)));
    assert_eq!(rig.turn(|engine| engine.erase(of.queue, &[MessageId(id)])), Ok(1));
}

#[test]
fn a_replay_or_a_backfill_does_not_give_what_is_erased_meanwhile() {
    for (is_replay, restart) in [true, false]
        .into_iter()
        .flat_map(|it| [(it, None), (it, Some(RESTARTS[0])), (it, Some(RESTARTS[1]))])
    {
        let mut rig = Rig::new();
        let mut to = rig.remembering();
        rig.put(to, "a b c");
        let each = rig.live_bytes() / 3;
        rig.purge_live(to);
        if is_replay {
            rig.begin_replay(to, "");
        } else {
            let settings = group_settings("g", "");
            to.group = rig.turn(|it| it.create_backfilled_group(to.queue, settings)).unwrap();
        }
        let (scan, judgements) = rig.begin_scan().unwrap();
        erase(&mut rig, to, 2);
        rig.checkpoint();
        restart.inspect(|&how| rig.restart(how, false));
        assert!(rig.engine.owes_scrub());
        rig.turn(|engine| engine.start_scrub());
        assert_eq!(rig.live_bytes(), 2 * each, "the scrub must not wait for the end of the pass");
        if restart.is_none() {
            rig.turn(|engine| engine.finish_scan(&scan, &judgements, None));
        }
        rig.scan();
        assert_eq!((rig.take(to).as_str(), rig.history(to)), ("a c", vec![1, 3]));
    }
}

#[test]
fn an_erased_dead_letter_never_reaches_its_exchange() {
    for is_orphan in [false, true] {
        let mut rig = Rig::new();
        let peer = rig.connect();
        let grave = rig.declare(peer, "grave", |_| ());
        let queue = rig.queue(|it| {
            it.declaration.dead_letter_exchange = Some(String::new());
            it.declaration.dead_letter_routing_key = Some("grave".into());
        });
        let group = rig.group(queue, "g", "");
        rig.update_group(queue, |it| it.enabled = false).unwrap();
        rig.put(queue, "erased kept");
        rig.calls(
            peer,
            [1, 2].into_iter().flat_map(|tag| [get("q/g", false), settle(tag, Verdict::Reject)]),
        );
        let copies = rig.begin_dead_letters();
        assert_eq!(copies.len(), 2);
        if is_orphan {
            rig.turn(|engine| engine.delete_group(group.group)).unwrap();
        }
        erase(&mut rig, queue, 1);
        rig.turn(|engine| {
            copies.iter().for_each(|(it, copy)| engine.finish_dead_letter(it, Some(copy)))
        });
        rig.restart(Restart::FromRecords, false);
        rig.dead_letter();
        assert_eq!(rig.take(grave), "kept");
        assert_eq!(ids(rig.engine.select_erasable(queue.queue)), []);
    }
}

#[test]
fn an_erasure_during_a_scrub_is_owed_another() {
    let mut rig = Rig::new();
    let queue = rig.queue(|_| ());
    rig.put(queue, "a b");
    for (id, is_owed) in [(Some(1), true), (None, false)] {
        let started = rig.turn(|engine| engine.start_scrub());
        id.inspect(|&id| erase(&mut rig, queue, id));
        rig.turn(|engine| engine.end_scrub(started));
        rig.checkpoint();
        assert_eq!(RESTARTS.map(|how| rig.recovered(how, false).owes_scrub()), [is_owed; 2]);
    }
}

#[test]
fn a_scrub_knows_of_a_copy_that_was_made_of_a_message_on_its_way_out() {
    let mut rig = Rig::new();
    let (queue, other) = (rig.queue(|_| ()), rig.queue(|_| ()));
    rig.publish(queue, &drafts(&"m ".repeat(4 * MANY))).unwrap();
    let last = MessageId(4 * MANY as u64);
    let at = rig.engine.list(Scope::Backlog(queue), &[last]).unwrap()[0].location;
    rig.turn(|engine| engine.purge(queue.queue, &purge(None, &[Side::Live], None))).unwrap();
    // A snapshot lists what a purge has yet to let go of, and a restart is rid of it sooner.
    rig.checkpoint();
    let payload = rig.payload(at);
    while rig.batches.len() < 20 {
        rig.engine.start_scrub();
        rig.batches.push(rig.engine.take_records());
        rig.engine.place_records(position(rig.batches.len()));
    }
    let segment = (position(rig.batches.len()) >> 32) as u32;
    rig.turn(|engine| engine.copy_forward(last, at, payload.as_bytes()));
    rig.put(other, "stays");
    assert_eq!(rig.engine.survivors(segment, last, u64::MAX).messages.len(), 2);
    for restart in RESTARTS {
        rig.restart(restart, false);
        rig.pass(secs(0));
        assert_no_remains(&rig.engine, &[(last, segment)]);
    }
}
