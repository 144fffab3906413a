//! The sections of a snapshot that hold a queue's history.

use std::collections::BTreeMap;
use std::io::{self, Write};

use fanq_model::{GroupId, MessageId, QueueId, Timestamp};

use super::codec::{BadRecord, Decoded, Decoder, Put};
use super::records::FATES;
use super::restore::read_ids;
use super::snapshot::section::{HISTORY, HISTORY_MEMBERS, TRAILS};
use super::snapshot::{write_ids, write_sections};
use crate::history::QueueHistory;
use crate::history::trail::Departure;
use crate::id_set::Word;
use crate::record::Cause;
use crate::state::history::NO_HISTORY;
use crate::state::{NO_MESSAGE, State};

pub(super) fn write(out: &mut dyn Write, queue: QueueId, history: &QueueHistory) -> io::Result<()> {
    let mut prefix = Vec::new();
    prefix.number(queue.0);
    write_sections(out, (HISTORY, &prefix), [history], |to, (), it| {
        to.number(it.complete_since.0).number(it.traced_from.0).number(it.trimmed_through.0);
        it.evicted.iter().for_each(|&count| _ = to.number(count));
    })?;
    write_ids(out, (HISTORY_MEMBERS, &prefix), &history.members)?;
    for (group, trail) in BTreeMap::from_iter(&history.trails) {
        let mut prefix = prefix.clone();
        write_sections(out, (TRAILS, prefix.number(group.0)), trail.entries(), put_entry)?;
    }
    Ok(())
}

fn put_entry(to: &mut Vec<u8>, last: &mut (u64, u64), &(word, departure): &(Word, Departure)) {
    let Departure { fate, cause, deliveries, at } = departure;
    let shift = word.bits.trailing_zeros();
    to.step(last.0, word.index).number(shift).number(word.bits >> shift).step(last.1, at.0);
    to.number(fate as u8).number(cause.map_or(0, |it| it as u8 + 1)).number(deliveries);
    *last = (word.index, at.0);
}

pub(super) fn restore(state: &mut State, kind: u8, mut from: Decoder<'_>) -> Decoded<()> {
    let history = state.histories.get_mut(QueueId(from.u64()?)).ok_or(NO_HISTORY)?;
    match kind {
        HISTORY => {
            history.complete_since = Timestamp(from.u64()?);
            history.traced_from = MessageId(from.u64()?);
            history.trimmed_through = MessageId(from.u64()?);
            history.evicted = [from.counter()?, from.counter()?, from.counter()?];
            Ok(())
        }
        HISTORY_MEMBERS => read_ids(from, |id| {
            history.add(id, &mut state.messages).then_some(()).ok_or(NO_MESSAGE)
        }),
        _ => {
            let trail = history.trails.entry(GroupId(from.u64()?)).or_default();
            let (mut index, mut at) = (0, Timestamp(0));
            let causes = [&[None][..], &Cause::ALL.map(Some)].concat();
            while !from.is_empty() {
                index = from.step(index)?;
                let shift = from.number()?;
                let bits = from.u64()?.checked_shl(shift).filter(|&it| it > 0 && index < 1 << 56);
                at.0 = from.step(at.0)?;
                let fate = from.one_of("fate", &FATES)?;
                let (cause, deliveries) = (from.one_of("cause", &causes)?, from.number()?);
                let word = Word { index, bits: bits.ok_or(BadRecord::Malformed)? };
                trail.push(word, Departure { fate, cause, deliveries, at });
            }
            Ok(())
        }
    }
}
