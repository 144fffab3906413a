//! Passes over stored messages' attributes, which only the caller can read. They go a slice at a
//! time, and take turns. A pass waits at a message that cannot be read, and never skips it.

use std::ops::Range;
use std::sync::OnceLock;
use std::time::Duration;

use fanq_filter::{Filter, FilterIndex};
use fanq_message::{DetachedAttributes, Head};
use fanq_model::{BacklogId, GroupId, Location, MessageId, Side};

use crate::backlog::selector::SelectorId;
use crate::engine::Engine;

#[derive(Clone, Debug)]
pub(crate) enum Pass {
    /// One for all the selectors of a backlog.
    Selectors(BacklogId),
    /// With its round.
    Backfill(GroupId, u64),
}

impl Pass {
    fn backlog(&self) -> BacklogId {
        match *self {
            Self::Selectors(backlog) => backlog,
            Self::Backfill(group, _) => group.side(Side::Live),
        }
    }
}

/// A slice of a pass. The caller reads each head, judges it, and calls `Engine::finish_scan`.
#[derive(Debug)]
pub struct Scan {
    pass: Pass,
    filters: Vec<(SelectorId, Filter)>,
    /// Built by whoever judges, so not on the writer loop.
    index: OnceLock<Box<FilterIndex<SelectorId>>>,
    ids: Vec<MessageId>,
    /// The range of which `ids` are all the members.
    covers: Option<Range<MessageId>>,
    /// Whether the filters of other groups are to be asked about those that match.
    keeps_attributes: bool,
    /// The payloads without their bodies.
    pub heads: Vec<Location>,
}

/// Of a message that matches.
#[derive(Clone, Debug)]
pub struct Judgement {
    pub(crate) delay: Duration,
    pub(crate) attributes: Option<Box<DetachedAttributes>>,
    pub(crate) matching: Vec<SelectorId>,
}

impl Scan {
    pub fn judge(&self, head: &Head<'_>) -> Option<Judgement> {
        let index = self.index.get_or_init(|| {
            let mut index = Box::<FilterIndex<_>>::default();
            self.filters.iter().for_each(|(id, filter)| index.insert(*id, filter.clone()));
            index
        });
        let mut matching = Vec::new();
        index.matching(&head.attributes(), &mut matching);
        (!matching.is_empty()).then(|| Judgement {
            delay: head.directives().delay,
            attributes: self.keeps_attributes.then(|| head.attributes().detached().into()),
            matching,
        })
    }

    pub(crate) fn keeping_attributes(self, keeps_attributes: bool) -> Self {
        Self { keeps_attributes, ..self }
    }

    pub(crate) fn covering(self, covers: Option<Range<MessageId>>) -> Self {
        Self { covers, ..self }
    }
}

impl Engine {
    pub fn next_scan(&mut self) -> Option<Scan> {
        loop {
            let slice = match self.scans.pop_front()? {
                Pass::Selectors(backlog) => self.next_selector_slice(backlog),
                Pass::Backfill(group, round) => self.next_backfill_slice(group, round),
            };
            if slice.is_some() {
                return slice;
            }
        }
    }

    pub(crate) fn scan_of(
        &self,
        pass: Pass,
        filters: Vec<(SelectorId, Filter)>,
        ids: Vec<MessageId>,
    ) -> Scan {
        let heads = ids.iter().map(|&id| self.state.messages.held(id).stored.head()).collect();
        Scan {
            pass,
            filters,
            index: OnceLock::new(),
            ids,
            covers: None,
            keeps_attributes: false,
            heads,
        }
    }

    /// `judgements` has an entry for each head, or for those before the one that gave `failure`.
    pub fn finish_scan(
        &mut self,
        scan: &Scan,
        judgements: &[Option<Judgement>],
        failure: Option<String>,
    ) {
        let judged = scan.ids.iter().copied().zip(judgements);
        match scan.pass {
            Pass::Selectors(backlog) => {
                let unread = scan.ids.get(judgements.len()).copied();
                let seen =
                    scan.covers.clone().map(|range| range.start..unread.unwrap_or(range.end));
                self.finish_selector_slice(
                    backlog,
                    judged,
                    scan.filters.iter().map(|&(id, _)| id),
                    seen,
                );
            }
            Pass::Backfill(group, round) => {
                let all_match = |it: &&Judgement| it.matching.len() == scan.filters.len();
                let judged = judged.map(|(id, it)| (id, it.as_ref().filter(all_match)));
                self.finish_backfill_slice((group, round), judged);
            }
        }
        let backlog = scan.pass.backlog();
        match (failure, &scan.pass) {
            _ if self.state.groups.get(backlog.group).is_none() => {}
            (Some(why), pass) => self.stall(backlog, why).passes.push(pass.clone()),
            (None, Pass::Selectors(_)) => self.end_selector_slice(backlog),
            (None, pass @ Pass::Backfill(..)) => self.scans.push_back(pass.clone()),
        }
    }
}
