//! Rebuilding the state from the bytes of a snapshot.

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::sync::Arc;

use fanq_model::{BacklogId, GroupId, LeaseSerial, Location, MessageId, QueueId, Timestamp};

use super::codec::{BadRecord, Decoded, Decoder, Encode};
use super::snapshot::VERSION;
use super::snapshot::section::*;
use crate::backlog::histories::History;
use crate::id_set::IdSet;
use crate::messages::chunk::Stored;
use crate::record::Record;
use crate::state::{Counters, NO_MESSAGE, State};

/// Why a checkpoint cannot be restored.
#[derive(Debug, thiserror::Error)]
pub enum RestoreError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Bad(#[from] BadRecord),
}

pub(crate) fn restore(input: &mut dyn Read) -> Result<State, RestoreError> {
    let mut version = [0];
    input.read_exact(&mut version)?;
    if u64::from(version[0]) != VERSION {
        return Err(BadRecord::Unknown { what: "snapshot version", code: version[0].into() }.into());
    }
    let mut restoring = Restoring::default();
    let mut section = Vec::new();
    loop {
        let mut header = [0; 5];
        input.read_exact(&mut header)?;
        let [kind, len @ ..] = header;
        if kind == END {
            // Without that section, any segment may have remains.
            let (last_emptied, without) = restoring.remains.unwrap_or((u32::MAX, BTreeSet::new()));
            restoring.state.messages.restore_remains(last_emptied, &without);
            restoring.state.messages.abandon_unheld();
            return Ok(restoring.state);
        }
        section.clear();
        input.take(u32::from_be_bytes(len).into()).read_to_end(&mut section)?;
        restoring.section(kind, Decoder(&section))?;
    }
}

#[derive(Default)]
struct Restoring {
    state: State,
    /// Each is a range of `class_bytes`, since there may be one for every message.
    classes: Vec<std::ops::Range<usize>>,
    class_bytes: Vec<u8>,
    remains: Option<(u32, BTreeSet<u32>)>,
}

impl Restoring {
    fn section(&mut self, kind: u8, mut from: Decoder<'_>) -> Decoded<()> {
        match kind {
            MESSAGES => return self.messages(from),
            MEMBERS => return self.members(Encode::decode(&mut from)?, from),
            HISTORIES | DELAYS | DEATHS | RENEWALS => {
                return self.by_id(kind, Encode::decode(&mut from)?, from);
            }
            ORPHANS => return self.orphans(from),
            CLAIMS => return self.claim(GroupId(from.u64()?), from),
            HISTORY | HISTORY_MEMBERS | TRAILS => {
                return super::history::restore(&mut self.state, kind, from);
            }
            _ => {}
        }
        while !from.is_empty() {
            match kind {
                RECORDS => match Record::decode(&mut from)? {
                    Record::Published(_) | Record::CopiedForward { .. } => {
                        Err(BadRecord::Malformed)
                    }
                    record => self.state.apply(&record, 0),
                }?,
                CLASSES => {
                    let start = self.class_bytes.len();
                    self.class_bytes.extend_from_slice(from.bytes()?);
                    self.classes.push(start..self.class_bytes.len());
                }
                QUEUE_COUNTS => {
                    let queue = self.state.queues.get_mut(&QueueId(from.u64()?));
                    let queue = queue.ok_or(BadRecord::Malformed)?;
                    (queue.published, queue.dropped) = (from.counter()?, from.counter()?);
                    queue.repeats = from.counter()?;
                }
                LEDGERS => {
                    let (backlog, _) = self.state.groups.touch(Encode::decode(&mut from)?)?;
                    for column in backlog.ledger.columns() {
                        *column = from.counter()?;
                    }
                }
                REPLAYS => {
                    let group = self.state.groups.get_mut(GroupId(from.u64()?));
                    group.ok_or(BadRecord::Malformed)?.replay_filter =
                        Some(Encode::decode(&mut from)?);
                }
                REMAINS => {
                    let last_emptied = from.number()?;
                    self.remains =
                        Some((last_emptied, BTreeSet::from_iter(from.list(Decoder::number)?)));
                }
                COUNTERS => {
                    let (object, message) = (from.u64()?, MessageId(from.u64()?));
                    let (lease, before_crash) = (LeaseSerial(from.u64()?), MessageId(from.u64()?));
                    self.state.last = Counters { object, message, lease, before_crash };
                }
                _ => return Err(BadRecord::Unknown { what: "section kind", code: kind.into() }),
            }
        }
        Ok(())
    }

    fn messages(&mut self, mut from: Decoder<'_>) -> Decoded<()> {
        let (mut id, mut last) = (MessageId(0), Stored::default());
        while !from.is_empty() {
            id.0 = id.0.wrapping_add(from.u64()?);
            let position =
                from.step(last.location.position.wrapping_add(last.location.len.into()))?;
            last.location = Location { position, len: from.step(last.location.len.into())? as u32 };
            last.published = Timestamp(from.step(last.published.0)?);
            let class = self.classes.get(from.number::<usize>()?).ok_or(BadRecord::Malformed)?;
            last.size = from.step(last.size.into())? as u32;
            last.body_len = from.step(last.body_len.into())? as u32;
            if id <= std::mem::replace(&mut self.state.last.message, id) || last.location.len == 0 {
                return Err(BadRecord::Malformed);
            }
            self.state.messages.push(id, last, &self.class_bytes[class.clone()])?;
        }
        Ok(())
    }

    fn members(&mut self, id: BacklogId, from: Decoder<'_>) -> Decoded<()> {
        let (backlog, _) = self.state.groups.touch(id)?;
        read_ids(from, |id| backlog.add(&self.state.messages.hold(id).ok_or(NO_MESSAGE)?))
    }

    fn claim(&mut self, group: GroupId, from: Decoder<'_>) -> Decoded<()> {
        let mut ids = IdSet::default();
        read_ids(from, |id| {
            self.state.messages.get(id).map(|_| _ = ids.insert(id)).ok_or(NO_MESSAGE)
        })?;
        self.state.messages.claim(group, ids);
        Ok(())
    }

    fn orphans(&mut self, mut from: Decoder<'_>) -> Decoded<()> {
        let (group, queue) = (GroupId(from.u64()?), Arc::new(Encode::decode(&mut from)?));
        let mut id = MessageId(0);
        while !from.is_empty() {
            id.0 = id.0.wrapping_add(from.u64()?);
            self.state.adopt(group, &queue, id, Encode::decode(&mut from)?)?;
        }
        Ok(())
    }

    fn by_id(&mut self, kind: u8, id: BacklogId, mut from: Decoder<'_>) -> Decoded<()> {
        let (backlog, _) = self.state.groups.touch(id)?;
        let mut id = MessageId(0);
        while !from.is_empty() {
            id.0 = id.0.wrapping_add(from.u64()?);
            let message = self.state.messages.get(id).ok_or(NO_MESSAGE)?;
            match kind {
                DELAYS => backlog.delay(&message, Some(Timestamp(from.u64()?)))?,
                DEATHS => _ = backlog.deaths.insert(id, Encode::decode(&mut from)?),
                RENEWALS => backlog.renew(&message, Timestamp(from.u64()?))?,
                _ => {
                    let (count, serial) = (from.number()?, LeaseSerial(from.u64()?));
                    let until = if from.flag()? { Some(from.u64()?.wrapping_sub(1)) } else { None };
                    let stored = History { count, serial, leased_until: until.map(Timestamp) };
                    backlog.revise(&message, |history| *history = stored)?;
                }
            }
        }
        Ok(())
    }
}

pub(super) fn read_ids(
    mut from: Decoder<'_>,
    mut visit: impl FnMut(MessageId) -> Decoded<()>,
) -> Decoded<()> {
    let mut end = 0u64;
    while !from.is_empty() {
        let first = end.saturating_add(from.u64()?);
        end = first.saturating_add(from.u64()?);
        (first..end).map(MessageId).try_for_each(&mut visit)?;
    }
    Ok(())
}
