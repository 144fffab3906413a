//! An operator's work on a bad day, at random: histories, replays, moves and erasures.

use fanq_engine::{Engine, Moved, Refusal, Scope, Selection, Whereabouts};
use fanq_message::Draft;
use fanq_model::{MessageId, QueueId, Side, Source, Timestamp};

use crate::random_requests::Dice;
use crate::rig::Rig;
use crate::values::secs;
use crate::witness::Witness;

pub(crate) fn ids(selection: Result<Selection, Refusal>) -> Vec<MessageId> {
    selection.map_or(Vec::new(), |mut it| it.after(MessageId(0), usize::MAX))
}

/// Copies that have been read for a move, which is made in a later turn.
pub(crate) struct Move(Source, Vec<(MessageId, Draft)>);

impl Move {
    pub(crate) fn read(rig: &Rig, from: Source) -> Self {
        let scope = Scope::Backlog(from);
        let found = rig.engine.payloads(scope, &ids(rig.engine.select(scope)), 500).unwrap();
        let copy = |(id, at)| (id, Draft::moved(&rig.payload(at)));
        Self(from, found.into_iter().map(copy).collect())
    }

    pub(crate) fn make(&self, engine: &mut Engine, to: QueueId) -> Result<Moved, Refusal> {
        let (Self(from, copies), first) = (self, engine.next_message());
        engine.move_messages((*from, to), copies, Moved::default(), true)?;
        assert_eq!(engine.next_message(), first, "a dry run has stored something");
        let done = engine.move_messages((*from, to), copies, Moved::default(), false)?;
        assert_eq!(engine.next_message().0, first.0 + done.moved);
        Ok(done)
    }
}

fn replay(engine: &mut Engine, dice: &mut Dice, witness: &mut Witness, source: Source) {
    let since = Timestamp(engine.now().0 - dice.pick(&[0, 500, 100_000, 100_000]));
    let (span, filter) = (since..=engine.now(), dice.selector().unwrap_or_default());
    let lacking = ids(engine.select_for_replay(source.group, span.clone()));
    engine.foresee_replay(source.group, &lacking, Default::default()).unwrap();
    let started = engine.replay(source.group, span, filter);
    assert!(matches!(started, Ok(_) | Err(Refusal::Backfilling)), "{started:?}");
    lacking.into_iter().for_each(|id| witness.may_return((source.group, id)));
}

fn erase(engine: &mut Engine, dice: &mut Dice, queue: QueueId) {
    let mut doomed = ids(engine.select_erasable(queue));
    doomed.retain(|_| dice.one_in(3));
    assert_eq!(engine.erase(queue, &doomed), Ok(doomed.len()));
    assert!(ids(engine.select_erasable(queue)).iter().all(|id| !doomed.contains(id)));
    engine.select_elsewhere(queue);
}

pub(crate) fn act(engine: &mut Engine, dice: &mut Dice, witness: &mut Witness, source: Source) {
    match dice.below(12) {
        0..4 => {
            let mut settings = engine.queue(source.queue).unwrap().settings.clone();
            settings.history = dice.pick(&[None, Some(secs(1)), Some(secs(600)), Some(secs(600))]);
            settings.max_history_bytes = dice.pick(&[500, 100_000, 100_000]);
            engine.update_queue(source.queue, settings).unwrap();
        }
        4..9 => replay(engine, dice, witness, source),
        9 => erase(engine, dice, source.queue),
        10 => engine.shed_history(dice.pick(&[0, 1, 300])),
        _ => {
            let started = engine.start_scrub();
            dice.one_in(2).then(|| engine.end_scrub(started));
        }
    }
}

/// The history of the source's queue, and what a trace says of the messages that have left its group.
pub(crate) fn past(engine: &Engine, Source { queue, group, .. }: Source) -> String {
    let members = ids(engine.select(Scope::History(queue)));
    let traces = engine.trace(queue, &[group], members.clone()).unwrap().by_message();
    let traces = traces.into_iter().flat_map(|(_, groups)| groups);
    let traces =
        Vec::from_iter(traces.map(|it| (it.whereabouts, it.cause, it.deliveries, it.time)));
    let held = [Side::Live, Side::Dead]
        .map(|side| ids(engine.select(Scope::Backlog(Source { queue, group, side }))));
    for (id, (found, ..)) in members.iter().zip(&traces) {
        use Whereabouts::{Dead, Delayed, InFlight, Waiting};
        let is_held = held.iter().any(|side| side.contains(id));
        assert_eq!(matches!(found, Waiting | InFlight | Delayed | Dead), is_held, "{id:?}");
    }
    // Whose turn it is decides which expired messages the start has just come across.
    let is_settled = |time: Option<Timestamp>| time.is_some_and(|time| time != engine.now());
    let traces = Vec::from_iter(traces.into_iter().map(|it| is_settled(it.3).then_some(it)));
    format!("{:?} {members:?} {traces:?}", engine.history_report(queue))
}

/// A scrub spares these segments, so they must have no payload of a message that has gone.
pub(crate) fn assert_no_remains(engine: &Engine, written: &[(MessageId, u32)]) {
    let spared = engine.segments_without_remains().unwrap_or_default();
    for segment in spared {
        let needed = engine.survivors(segment, MessageId(0), u64::MAX).messages;
        for (id, _) in written.iter().filter(|(_, at)| *at == segment) {
            assert!(needed.iter().any(|(it, _)| it == id), "{id:?} remains in segment {segment}");
        }
    }
}
