//! Passes over stored messages' attributes, which only the caller can read. They go a slice at a
//! time, and take turns. A pass waits at a message that cannot be read, and never skips it.

use std::time::Duration;

use fanq_filter::Filter;
use fanq_message::Head;
use fanq_model::{BacklogId, GroupId, Location, MessageId, Side};

use crate::engine::Engine;

#[derive(Clone, Debug)]
pub(crate) enum Pass {
    Selector(BacklogId, Filter),
    Backfill(GroupId),
}

impl Pass {
    fn backlog(&self) -> BacklogId {
        match *self {
            Self::Selector(backlog, _) => backlog,
            Self::Backfill(group) => group.side(Side::Live),
        }
    }
}

/// A slice of a pass. The caller reads each head, judges it, and calls `Engine::finish_scan`.
#[derive(Debug)]
pub struct Scan {
    pass: Pass,
    filter: Filter,
    ids: Vec<MessageId>,
    /// The payloads without their bodies.
    pub heads: Vec<Location>,
}

impl Scan {
    /// The message's delay, if it matches.
    pub fn judge(&self, head: &Head<'_>) -> Option<Duration> {
        self.filter.matches(&head.attributes()).then(|| head.directives().delay)
    }
}

impl Engine {
    pub fn next_scan(&mut self) -> Option<Scan> {
        loop {
            let slice = match self.scans.pop_front()? {
                Pass::Selector(backlog, filter) => self.next_selector_slice(backlog, filter),
                Pass::Backfill(group) => self.next_backfill_slice(group),
            };
            if slice.is_some() {
                return slice;
            }
        }
    }

    pub(crate) fn scan_of(&self, pass: Pass, filter: Filter, ids: Vec<MessageId>) -> Scan {
        let heads = ids.iter().map(|&id| self.state.messages.held(id).stored.head()).collect();
        Scan { pass, filter, ids, heads }
    }

    /// `judgements` has an entry for each head, or for those before the one that gave `failure`.
    pub fn finish_scan(
        &mut self,
        scan: &Scan,
        judgements: &[Option<Duration>],
        failure: Option<String>,
    ) {
        let judged = scan.ids.iter().copied().zip(judgements.iter().copied());
        match &scan.pass {
            Pass::Selector(backlog, filter) => self.finish_selector_slice(*backlog, filter, judged),
            Pass::Backfill(group) => self.finish_backfill_slice(*group, judged),
        }
        let backlog = scan.pass.backlog();
        match (failure, &scan.pass) {
            _ if self.state.groups.get(backlog.group).is_none() => {}
            (Some(why), pass) => self.stall(backlog, why).passes.push(pass.clone()),
            (None, Pass::Selector(_, filter)) => self.end_selector_slice(backlog, filter),
            (None, pass @ Pass::Backfill(_)) => self.scans.push_back(pass.clone()),
        }
    }
}
