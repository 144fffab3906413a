//! The whole state at one moment, and its bytes (`docs/storage-format.md`).
//!
//! Taking one only shares or copies compressed structures. The work that grows with the number of
//! messages is in `write_to`, which runs on another thread.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::Arc;

use fanq_filter::Filter;
use fanq_model::{BacklogId, CellSettings, GroupId, MessageId, QueueId, Side};
use foldhash::HashMap;

use self::section::*;
use super::codec::{Encode, Put};
use crate::backlog::Death;
use crate::backlog::delays::Delays;
use crate::backlog::histories::History;
use crate::backlog::renewals::Renewals;
use crate::backlog::tally::Ledger;
use crate::engine::Engine;
use crate::history::QueueHistory;
use crate::id_set::IdSet;
use crate::messages::chunk::{Chunk, Stored};
use crate::messages::class::ClassPages;
use crate::messages::entries;
use crate::record::Record;
use crate::state::Counters;
use crate::state::dedup::DedupEntries;
use crate::state::orphans::Orphans;

pub(crate) const VERSION: u64 = 1;
/// Long lists are cut into sections of about this size, so that neither side buffers much.
const SECTION_BYTES: usize = 256 * 1024;

pub(crate) mod section {
    pub(crate) const END: u8 = 0;
    pub(crate) const RECORDS: u8 = 1;
    pub(crate) const CLASSES: u8 = 2;
    pub(crate) const MESSAGES: u8 = 3;
    pub(crate) const QUEUE_COUNTS: u8 = 4;
    pub(crate) const LEDGERS: u8 = 5;
    pub(crate) const MEMBERS: u8 = 6;
    pub(crate) const HISTORIES: u8 = 7;
    pub(crate) const COUNTERS: u8 = 8;
    pub(crate) const DELAYS: u8 = 9;
    pub(crate) const DEATHS: u8 = 10;
    pub(crate) const CLAIMS: u8 = 11;
    pub(crate) const RENEWALS: u8 = 12;
    pub(crate) const ORPHANS: u8 = 13;
    pub(crate) const HISTORY: u8 = 14;
    pub(crate) const HISTORY_MEMBERS: u8 = 15;
    pub(crate) const TRAILS: u8 = 16;
    pub(crate) const REPLAYS: u8 = 17;
    pub(crate) const REMAINS: u8 = 18;
}

#[derive(Debug)]
struct BacklogCopy {
    id: BacklogId,
    ledger: Ledger,
    members: IdSet,
    histories: Vec<(MessageId, History)>,
    delays: Delays,
    deaths: HashMap<MessageId, Death>,
    renewals: Renewals,
}

#[derive(Debug)]
pub struct Snapshot {
    catalog: Vec<Record<'static>>,
    last: Counters,
    classes: (ClassPages, usize),
    chunks: Vec<(u64, Arc<Chunk>)>,
    queue_counts: Vec<(QueueId, [u64; 3])>,
    dedup_entries: Vec<(QueueId, DedupEntries)>,
    claims: BTreeMap<GroupId, IdSet>,
    orphans: BTreeMap<GroupId, Orphans>,
    backlogs: Vec<BacklogCopy>,
    histories: BTreeMap<QueueId, QueueHistory>,
    replays: Vec<(GroupId, Filter)>,
    /// As `Messages::restore_remains` takes them.
    remains: (u32, Vec<u32>),
}

impl Engine {
    /// The state that all records so far produce.
    pub fn snapshot(&mut self) -> Snapshot {
        let chunks = self.state.messages.share_chunks();
        let state = &self.state;
        let mut catalog = vec![Record::Founded(self.identity().clone()), Record::Clock(state.now)];
        let (mut queue_counts, mut dedup_entries, mut backlogs) =
            (Vec::new(), Vec::new(), Vec::new());
        for queue in state.queues.values() {
            catalog.push(Record::QueueSaved(Arc::clone(&queue.info)));
            queue_counts.push((queue.info.id, [queue.published, queue.dropped, queue.repeats]));
            dedup_entries.push((queue.info.id, queue.dedup.dedup_entries.clone()));
            for group in queue.groups.iter().filter_map(|&id| state.groups.get(id)) {
                catalog.push(Record::GroupSaved(Arc::clone(&group.info)));
                let sides = Side::ALL.into_iter().zip(&group.backlogs);
                let used = sides.filter(|(_, backlog)| backlog.ledger != Ledger::default());
                backlogs.extend(used.map(|(side, backlog)| BacklogCopy {
                    id: group.info.id.side(side),
                    ledger: backlog.ledger,
                    members: backlog.members.clone(),
                    histories: backlog.histories.iter().collect(),
                    delays: backlog.delays.clone(),
                    deaths: backlog.deaths.clone(),
                    renewals: backlog.renewals(),
                }));
            }
        }
        if *state.settings != CellSettings::default() {
            catalog.push(Record::CellSaved(Arc::clone(&state.settings)));
        }
        let exchanges = state.routes.exchanges();
        catalog.extend(state.policies.0.values().cloned().map(Record::PolicySaved));
        let declared = exchanges.iter().filter(|it| !it.info.is_built_in());
        catalog.extend(declared.map(|exchange| Record::ExchangeSaved(Arc::clone(&exchange.info))));
        catalog.extend(exchanges.iter().flat_map(|it| &it.bindings).cloned().map(Record::Bound));
        catalog.extend(self.work_requests().cloned().map(Record::WorkDone));
        let classes = state.messages.classes.share_pages();
        let claims = state.messages.claims().clone();
        let replay_of = |&id: &GroupId| Some((id, state.groups.get(id)?.replay_filter.clone()?));
        catalog.extend(state.owes_scrub.then_some(Record::ScrubStarted));
        Snapshot {
            catalog,
            last: state.last,
            classes,
            chunks,
            queue_counts,
            dedup_entries,
            replays: claims.keys().filter_map(replay_of).collect(),
            histories: state.histories.by_queue.iter().map(|(&id, it)| (id, it.clone())).collect(),
            remains: (
                state.messages.last_emptied(),
                state.messages.segments_without_remains().collect(),
            ),
            claims,
            orphans: state.orphans.clone(),
            backlogs,
        }
    }
}

/// Writes `items` as sections of one kind. Each section starts with `prefix` and a fresh `P`, the
/// previous values that an item's distances count from.
pub(super) fn write_sections<T, P: Default>(
    out: &mut dyn Write,
    (kind, prefix): (u8, &[u8]),
    items: impl IntoIterator<Item = T>,
    mut put: impl FnMut(&mut Vec<u8>, &mut P, T),
) -> io::Result<()> {
    let mut items = items.into_iter().peekable();
    while items.peek().is_some() {
        let (mut section, mut previous) = (prefix.to_vec(), P::default());
        while section.len() < SECTION_BYTES
            && let Some(item) = items.next()
        {
            put(&mut section, &mut previous, item);
        }
        out.write_all(&[kind])?;
        out.write_all(&(section.len() as u32).to_be_bytes())?;
        out.write_all(&section)?;
    }
    Ok(())
}

impl Snapshot {
    pub fn write_to(&self, out: &mut dyn Write) -> io::Result<()> {
        out.write_all(&[VERSION as u8])?;
        write_sections(out, (RECORDS, &[]), &self.catalog, |to, (), record| record.encode(to))?;
        let dedup_entries = self
            .dedup_entries
            .iter()
            .flat_map(|(queue, all)| all.iter().map(|&it| Record::Sighted(*queue, it)));
        write_sections(out, (RECORDS, &[]), dedup_entries, |to, (), record| record.encode(to))?;
        let (classes, mut encoded) =
            (self.classes.0.iter().flat_map(|page| page.iter()), Vec::new());
        write_sections(out, (CLASSES, &[]), classes.take(self.classes.1), |to, (), class| {
            encoded.clear();
            class.iter().for_each(|class| class.write(&mut encoded));
            to.bytes(&encoded);
        })?;
        let mut chunks: Vec<_> = self.chunks.iter().collect();
        chunks.sort_unstable_by_key(|(number, _)| number);
        let messages = chunks.into_iter().flat_map(|(number, chunk)| entries(*number, chunk));
        write_sections(out, (MESSAGES, &[]), messages, put_message)?;
        write_sections(out, (QUEUE_COUNTS, &[]), &self.queue_counts, |to, (), counts| {
            counts.1.iter().fold(to.number(counts.0.0), |to, &count| to.number(count));
        })?;
        write_sections(out, (LEDGERS, &[]), &self.backlogs, |to, (), backlog| {
            backlog.id.encode(to);
            { backlog.ledger }.columns().into_iter().for_each(|column| _ = to.number(*column));
        })?;
        for backlog in &self.backlogs {
            backlog.write_to(out)?;
        }
        for (group, claim) in &self.claims {
            write_ids(out, (CLAIMS, Vec::new().number(group.0)), claim)?;
        }
        for (group, orphans) in &self.orphans {
            let mut prefix = Vec::new();
            orphans.queue.encode(prefix.number(group.0));
            let deaths = orphans.deaths.iter().map(|(&id, &death)| (id, death));
            write_by_id(out, (ORPHANS, &prefix), deaths, |to, death| death.encode(to))?;
        }
        for (&queue, history) in &self.histories {
            super::history::write(out, queue, history)?;
        }
        write_sections(out, (REPLAYS, &[]), &self.replays, |to, (), (group, filter)| {
            filter.encode(to.number(group.0));
        })?;
        write_sections(out, (REMAINS, &[]), [&self.remains], |to, (), (last_emptied, without)| {
            to.number(*last_emptied).count(without.len());
            without.iter().for_each(|&segment| _ = to.number(segment));
        })?;
        write_sections(out, (COUNTERS, &[]), [self.last], |to, (), last| {
            to.number(last.object).number(last.message.0).number(last.lease.0);
            to.number(last.before_crash.0);
        })?;
        out.write_all(&[END, 0, 0, 0, 0])
    }
}

impl BacklogCopy {
    fn write_to(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut id = Vec::new();
        self.id.encode(&mut id);
        write_ids(out, (MEMBERS, &id), &self.members)?;
        write_by_id(out, (HISTORIES, &id), self.histories.iter().copied(), |to, history| {
            to.number(history.count).number(history.serial.0);
            to.number(history.leased_until.is_some());
            history.leased_until.iter().for_each(|until| _ = to.number(until.0.wrapping_add(1)));
        })?;
        write_by_id(out, (DELAYS, &id), self.delays.iter(), |to, until| _ = to.number(until.0))?;
        let deaths = self.deaths.iter().map(|(&id, &death)| (id, death));
        write_by_id(out, (DEATHS, &id), deaths, |to, death| death.encode(to))?;
        write_by_id(out, (RENEWALS, &id), self.renewals.iter(), |to, from| _ = to.number(from.0))
    }
}

pub(super) fn write_ids(out: &mut dyn Write, section: (u8, &[u8]), ids: &IdSet) -> io::Result<()> {
    write_sections(out, section, ids.runs(), |to, end: &mut u64, (first, count)| {
        to.number(first - *end).number(count);
        *end = first + count;
    })
}

/// In order, so that equal states give equal bytes.
fn write_by_id<T>(
    out: &mut dyn Write,
    section: (u8, &[u8]),
    items: impl Iterator<Item = (MessageId, T)>,
    put: impl Fn(&mut Vec<u8>, T),
) -> io::Result<()> {
    let mut items: Vec<_> = items.collect();
    items.sort_unstable_by_key(|&(id, _)| id);
    write_sections(out, section, items, |to, last: &mut u64, (id, item)| {
        put(to.number(id.0 - std::mem::replace(last, id.0)), item);
    })
}

fn put_message(to: &mut Vec<u8>, previous: &mut (MessageId, Stored), next: (MessageId, Stored)) {
    let ((last_id, last), (id, stored)) = (std::mem::replace(previous, next), next);
    to.number(id.0 - last_id.0);
    to.step(last.location.position + u64::from(last.location.len), stored.location.position);
    to.step(last.location.len.into(), stored.location.len.into());
    to.step(last.published.0, stored.published.0).number(stored.class.0);
    to.step(last.size.into(), stored.size.into())
        .step(last.body_len.into(), stored.body_len.into());
}
