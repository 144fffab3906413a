//! A history keeps what the groups have let go of, and a replay gives it back.

use fanq_engine::{Request, Scope, Verdict, Whereabouts};
use fanq_model::{MessageId, Side, Source, Timestamp};

use crate::random_incidents::ids;
use crate::requests::{get, settle};
use crate::rig::{RESTARTS, Rig};
use crate::values::{RETENTION, TICK, filter, purge, secs};

impl Rig {
    /// A queue whose history is ten times its retention.
    pub(crate) fn remembering(&mut self) -> Source {
        self.queue(|it| it.history = Some(10 * RETENTION))
    }

    pub(crate) fn purge_live(&mut self, of: Source) {
        let purge = purge(Some(of.group), &[Side::Live], None);
        self.turn(|engine| engine.purge(of.queue, &purge)).unwrap();
    }

    /// Its messages are yet to be judged.
    pub(crate) fn begin_replay(&mut self, to: Source, source: &str) {
        let span = Timestamp(0)..=self.now;
        self.turn(|engine| engine.replay(to.group, span, filter(source))).unwrap();
    }

    pub(crate) fn history(&self, of: Source) -> Vec<u64> {
        ids(self.engine.select(Scope::History(of.queue))).iter().map(|id| id.0).collect()
    }
}

#[test]
fn a_replayed_message_past_its_retention_gets_a_new_one() {
    for restart in RESTARTS {
        let mut rig = Rig::new();
        let queue = rig.remembering();
        let id = rig.put(queue, "old").id;
        rig.pass(2 * RETENTION);
        let traces = rig.engine.trace(queue.queue, &[queue.group], vec![id]).unwrap();
        assert_eq!(traces.by_message()[0].1[0].whereabouts, Whereabouts::Expired);
        rig.begin_replay(queue, "");
        rig.scan();
        rig.checkpoint();
        rig.restart(restart, false);
        rig.pass(RETENTION - TICK);
        assert_eq!(rig.counts(queue), (1, 0));
        rig.pass(TICK);
        assert_eq!(rig.counts(queue), (0, 0));
    }
}

#[test]
fn a_replay_keeps_its_filter_and_its_messages_across_a_restart() {
    for restart in RESTARTS {
        let mut rig = Rig::new();
        let queue = rig.remembering();
        rig.put(queue, "a#x b#y c#x");
        rig.purge_live(queue);
        rig.begin_replay(queue, ":team = 'x'");
        rig.update_queue(queue, |it| it.history = None).unwrap();
        rig.put(queue, "d#y");
        rig.checkpoint();
        rig.restart(restart, false);
        rig.scan();
        assert_eq!(rig.take(queue), "a c d");
    }
}

#[test]
fn a_purge_ends_a_replay_and_the_next_ignores_what_was_read_for_it() {
    for (next, expected) in [(None, ""), (Some(":team = 'y'"), "b")] {
        let mut rig = Rig::new();
        let queue = rig.remembering();
        rig.put(queue, "a#x b#y c#x");
        rig.purge_live(queue);
        rig.begin_replay(queue, ":team = 'x'");
        let (stale, judgements) = rig.begin_scan().unwrap();
        rig.purge_live(queue);
        next.inspect(|filter| rig.begin_replay(queue, filter));
        rig.turn(|engine| engine.finish_scan(&stale, &judgements, None));
        rig.scan();
        assert_eq!(rig.take(queue), expected);
    }
}

#[test]
fn a_delivery_from_before_a_purge_has_no_say_over_the_replayed_message() {
    let endings =
        [Verdict::Ack, Verdict::Requeue, Verdict::Reject].map(|it| (false, settle(1, it)));
    for (no_ack, ending) in
        endings.into_iter().chain([(false, Request::Close), (true, Request::Sent(1))])
    {
        let mut rig = Rig::new();
        let (queue, earlier, later) = (rig.remembering(), rig.connect(), rig.connect());
        rig.put(queue, "m");
        rig.call(earlier, get("q", no_ack));
        rig.purge_live(queue);
        rig.begin_replay(queue, "");
        rig.scan();
        rig.call(later, get("q", false));
        let shown = format!("{ending:?}");
        rig.call(earlier, ending);
        assert_eq!(rig.counts(queue), (0, 1), "{shown}");
    }
}

#[test]
fn shedding_takes_the_oldest_of_any_queue_and_spares_what_a_group_holds() {
    let mut rig = Rig::new();
    let (one, other) = (rig.remembering(), rig.remembering());
    for queue in [one, other, other, one, other] {
        rig.put(queue, "m");
    }
    let each = rig.engine.history_report(one.queue).unwrap().bytes / 2;
    rig.turn(|engine| engine.shed_history(3 * each));
    rig.pass(secs(0));
    for restart in RESTARTS {
        rig.checkpoint();
        rig.restart(restart, false);
        assert_eq!((rig.history(one), rig.history(other)), (vec![4], vec![5]));
        let shed = [one, other].map(|it| rig.engine.history_report(it.queue).unwrap().for_disk);
        assert_eq!((shed, rig.counts(other)), ([1, 2], (3, 0)));
    }
}

#[test]
fn a_history_that_is_turned_off_leaves_nothing_behind() {
    let mut rig = Rig::new();
    let queue = rig.queue(|it| (it.history, it.retention) = (Some(secs(60)), None));
    rig.put(queue, "m");
    rig.purge_live(queue);
    rig.update_queue(queue, |it| it.history = None).unwrap();
    rig.pass(secs(0));
    assert_eq!((rig.live_bytes(), rig.engine.next_turn()), (0, None));
}

#[test]
fn a_repair_keeps_what_it_can_of_a_history() {
    let mut rig = Rig::new();
    let queue = rig.remembering();
    let lost = rig.batches.len() + 1;
    for word in ["a", "lost", "damaged", "b"] {
        rig.put(queue, word);
    }
    rig.purge_live(queue);
    rig.begin_replay(queue, "");
    rig.engine = rig.salvaged(|batch| batch == lost, &[MessageId(3)]);
    assert_eq!(rig.history(queue), [1, 4]);
    rig.scan();
    assert_eq!(rig.take(queue), "a b");
}
