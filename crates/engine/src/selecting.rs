//! The life of a selector: one pass over the backlog, in slices that are read off the writer loop;
//! one evaluation for each arrival; and a short while kept after its last consumer.

use std::time::Duration;

use fanq_filter::Filter;
use fanq_message::Table;

use crate::admin::check_quota;
use crate::engine::{Engine, SLICE};
use crate::ids::{BacklogId, Location, MessageId, Timestamp};
use crate::refusal::Refusal;
use crate::selector::Selector;

/// Long enough to bridge the gap between two polls.
const KEPT_UNUSED: Duration = Duration::from_secs(30);
/// Each costs an evaluation for every arrival, for nobody.
const MOST_UNUSED: usize = 64;

/// A slice of a pass. The caller reads each head, judges it, and calls `Engine::finish_scan`.
#[derive(Debug)]
pub struct Scan {
    backlog: BacklogId,
    pub selector: Filter,
    ids: Vec<MessageId>,
    /// The payloads without their bodies.
    pub heads: Vec<Location>,
}

impl Engine {
    /// For a backlog that exists. The caller becomes one of the selector's users.
    pub(crate) fn use_selector(&mut self, id: BacklogId, filter: &Filter) -> Result<(), Refusal> {
        let limit = self.limits.max_selectors_per_group;
        let backlog = self.backlog_mut(id);
        let selectors = &mut backlog.selectors;
        if !selectors.contains_key(filter) {
            let unused = || selectors.iter().filter(|(_, selector)| selector.users == 0);
            if (selectors.len() >= limit || unused().count() >= MOST_UNUSED)
                && let Some((oldest, _)) = unused().min_by_key(|(_, selector)| selector.last_used)
            {
                selectors.remove(&oldest.clone());
            }
            let what = "selectors in use on a consumer group";
            check_quota(selectors.len(), Some(limit), what, "--max-selectors-per-group")?;
        }
        let new = || Selector { unseen: backlog.members.clone(), ..Selector::default() };
        selectors.entry(filter.clone()).or_insert_with(new).users += 1;
        Ok(())
    }

    pub(crate) fn leave_selector(&mut self, id: BacklogId, filter: &Filter) {
        let now = self.now();
        let selector = self.backlog_mut(id).selectors.get_mut(filter).expect("one with a user");
        selector.users -= 1;
        selector.last_used = now;
    }

    /// Queues the passes that have more to read. The end of each slice brings another dispatch.
    #[inline]
    pub(crate) fn continue_passes(&mut self, id: BacklogId) {
        let Some(backlog) = self.state.groups.backlog_mut(id) else { return };
        for (filter, selector) in &mut backlog.selectors {
            if selector.users > 0 && !selector.unseen.is_empty() && !selector.scanning {
                selector.scanning = true;
                self.scans.push_back((id, filter.clone()));
            }
        }
    }

    /// Returns when the next sweep is due.
    pub(crate) fn sweep_selectors(&mut self, id: BacklogId) -> Option<Timestamp> {
        let now = self.now();
        let selectors = &mut self.state.groups.backlog_mut(id)?.selectors;
        if selectors.is_empty() {
            return None;
        }
        let sweep_at =
            |selector: &Selector| (selector.users == 0).then(|| selector.last_used + KEPT_UNUSED);
        selectors.retain(|_, selector| sweep_at(selector).is_none_or(|at| now < at));
        selectors.values().filter_map(sweep_at).min()
    }

    /// The next slice to read. Passes take turns.
    pub fn next_scan(&mut self) -> Option<Scan> {
        loop {
            let (backlog, filter) = self.scans.pop_front()?;
            let Some(group) = self.state.groups.get(backlog.group) else { continue };
            let Some(selector) = group.backlog(backlog.side).selectors.get(&filter) else {
                continue;
            };
            let ids: Vec<_> = selector.unseen.iter().take(SLICE * 2).collect();
            let head = |&id| {
                let stored = self.state.messages.held(id).stored;
                Location { len: stored.location.len - stored.body_len, ..stored.location }
            };
            let heads = ids.iter().map(head).collect();
            return Some(Scan { backlog, selector: filter, ids, heads });
        }
    }

    /// `matches` has an entry for each head.
    pub fn finish_scan(&mut self, scan: &Scan, matches: &[bool]) {
        let Ok((backlog, _)) = self.state.groups.touch(scan.backlog) else { return };
        let Some(selector) = backlog.selectors.get_mut(&scan.selector) else { return };
        selector.scanning = false;
        for (&id, &matches) in scan.ids.iter().zip(matches) {
            if selector.unseen.remove(id) && matches {
                let place = backlog.placing.of(&self.state.messages.held(id));
                let leased = backlog.histories.get(&id).is_some_and(|it| it.leased_until.is_some());
                selector.admit(id, (!leased).then_some(&place));
            }
        }
    }

    /// Judges a message that has just been added, while its attributes are at hand.
    #[inline]
    pub(crate) fn select_arrival(
        &mut self,
        backlog: BacklogId,
        id: MessageId,
        attributes: Table<'_>,
    ) {
        let backlog = self.state.groups.backlog_mut(backlog).expect("it was just added to");
        for (filter, selector) in &mut backlog.selectors {
            selector.unseen.remove(id);
            if filter.matches(&attributes) {
                selector.admit(id, Some(&backlog.placing.of(&self.state.messages.held(id))));
            }
        }
    }
}
