//! What is rebuilt from a journal that has lost some of its batches.

use fanq_engine::{Engine, Recovery, Salvage, Verdict};
use fanq_model::{MessageId, Side};

use crate::requests::{get, settle};
use crate::rig::{Restart, Rig, position};
use crate::values::{self, draft, queue_settings, secs};

impl Rig {
    /// The engine after a repair that could read neither these batches nor these messages.
    pub(crate) fn salvaged(
        &self,
        is_lost: impl Fn(usize) -> bool,
        damaged: &[MessageId],
    ) -> Engine {
        let mut salvage = Salvage::default();
        for (batch, records) in self.batches.iter().enumerate() {
            match is_lost(batch) {
                true => salvage.gap(),
                false => salvage.replay(position(batch), records).unwrap(),
            }
        }
        salvage.settle();
        salvage.discard(damaged);
        let start =
            values::start(self.limits.clone(), self.now, true, position(self.batches.len()));
        let (mut snapshot, mut recovery) = (Vec::new(), Recovery::default());
        salvage.finish(start.identity.clone(), self.now).write_to(&mut snapshot).unwrap();
        recovery.restore(&mut snapshot.as_slice()).unwrap();
        recovery.finish(start)
    }
}

#[test]
fn a_message_keeps_its_publish_time_when_the_batch_before_it_is_lost() {
    let mut rig = Rig::new();
    let queue = rig.queue(|it| it.retention = Some(secs(10)));
    rig.pass(secs(11));
    let lost = rig.batches.len();
    for word in ["lost", "kept"] {
        rig.put(queue, word);
    }
    rig.engine = rig.salvaged(|batch| batch == lost, &[]);
    assert_eq!(rig.take(queue), "kept");
}

#[test]
fn a_damaged_message_can_be_sent_again_with_its_dedup_id() {
    let mut rig = Rig::new();
    let queue = rig.queue(|_| ());
    let [damaged, intact] = ["a", "b"].map(|id| [draft("", &[("x-dedup-id", id)], id)]);
    let id = rig.publish(queue, &damaged).unwrap().id;
    rig.publish(queue, &intact).unwrap();
    rig.engine = rig.salvaged(|_| false, &[id]);
    let repeats = [damaged, intact].map(|it| rig.publish(queue, &it).unwrap().is_repeat);
    assert_eq!(repeats, [false, true]);
}

#[test]
fn records_before_the_cell_is_founded_are_refused() {
    let mut rig = Rig::new();
    rig.queue(|_| ());
    assert!(Recovery::default().replay(position(1), &rig.batches[1]).is_err());
    assert!(Salvage::default().replay(position(1), &rig.batches[1]).is_err());
}

#[test]
fn a_restored_backup_gives_no_later_queues_id_out_again() {
    let mut rig = Rig::new();
    let mut restored = rig.recovered(Restart::FromRecords, false);
    assert!(restored.create_queue(queue_settings()).unwrap() > rig.queue(|_| ()).queue);
}

#[test]
fn a_queue_with_priorities_is_rebuilt_without_the_record_that_created_it() {
    let mut rig = Rig::new();
    let (peer, lost) = (rig.connect(), rig.batches.len());
    let queue = rig.queue(|it| it.declaration.max_priority = Some(9));
    rig.send(peer, "q", "low@a^1 taken@b^9 purged@b^9");
    rig.update_queue(queue, |it| it.visibility = secs(7)).unwrap();
    rig.calls(peer, [get("q", false), settle(1, Verdict::Ack)]);
    assert_eq!(rig.got(peer), "taken");
    let purge = values::purge(None, &[Side::Live], Some(&["b"]));
    rig.turn(|engine| engine.purge(queue.queue, &purge)).unwrap();
    rig.engine = rig.salvaged(|batch| batch == lost, &[]);
    assert_eq!(rig.take(queue), "low");
}
