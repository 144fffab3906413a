//! The life of a selector: one pass over the backlog, in slices that are read off the writer loop;
//! one evaluation for each arrival; and a short while kept after its last consumer.

use std::time::Duration;

use fanq_filter::Filter;
use fanq_message::Table;
use fanq_model::{BacklogId, Limit, MessageId, Timestamp};

use crate::backlog::selector::Selector;
use crate::engine::{Engine, SLICE};
use crate::refusal::{Refusal, check_quota};
use crate::scan::{Pass, Scan};

/// Long enough to bridge the gap between two polls.
const KEPT_UNUSED: Duration = Duration::from_secs(30);
/// Each costs an evaluation for every arrival, for nobody.
const MAX_UNUSED: usize = 64;

impl Engine {
    /// For a backlog that exists. The caller becomes one of the selector's users.
    pub(crate) fn use_selector(&mut self, id: BacklogId, filter: &Filter) -> Result<(), Refusal> {
        let limit = self.limits.max_selectors_per_group;
        let backlog = self.touch(id);
        let selectors = &mut backlog.selectors;
        if !selectors.contains_key(filter) {
            let unused = || selectors.iter().filter(|(_, selector)| selector.users == 0);
            if (selectors.len() >= limit || unused().count() >= MAX_UNUSED)
                && let Some((oldest, _)) =
                    unused().min_by_key(|(filter, it)| (it.last_used, filter.source()))
            {
                selectors.remove(&oldest.clone());
            }
            check_quota(selectors.len(), Some(limit), Limit::SelectorsPerGroup)?;
        }
        let new = || Selector { unseen: backlog.members.clone(), ..Selector::default() };
        selectors.entry(filter.clone()).or_insert_with(new).users += 1;
        Ok(())
    }

    pub(crate) fn leave_selector(&mut self, id: BacklogId, filter: &Filter) {
        let now = self.now();
        let selector = self.touch(id).selectors.get_mut(filter).expect("one with a user");
        selector.users -= 1;
        selector.last_used = now;
    }

    /// Queues the passes that have more to read. The end of each slice brings another dispatch.
    #[inline]
    pub(super) fn continue_passes(&mut self, id: BacklogId) {
        let Some(backlog) = self.state.groups.backlog_mut(id) else { return };
        let mut due = Vec::new();
        for (filter, selector) in &mut backlog.selectors {
            if selector.users > 0 && !selector.unseen.is_empty() && !selector.scanning {
                selector.scanning = true;
                due.push(filter.clone());
            }
        }
        // In an order that does not depend on the hasher, so that a run can be repeated.
        due.sort_unstable_by(|one, other| one.source().cmp(other.source()));
        self.scans.extend(due.into_iter().map(|filter| Pass::Selector(id, filter)));
    }

    /// Returns when the next sweep is due.
    pub(super) fn sweep_selectors(&mut self, id: BacklogId) -> Option<Timestamp> {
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

    pub(crate) fn next_selector_slice(&self, id: BacklogId, filter: Filter) -> Option<Scan> {
        let selector = self.state.groups.get(id.group)?.backlog(id.side).selectors.get(&filter)?;
        let ids = selector.unseen.iter().take(SLICE * 2).collect();
        Some(self.scan_of(Pass::Selector(id, filter.clone()), filter, ids))
    }

    pub(crate) fn finish_selector_slice(
        &mut self,
        id: BacklogId,
        filter: &Filter,
        judged: impl Iterator<Item = (MessageId, Option<Duration>)>,
    ) {
        let Ok((backlog, _)) = self.state.groups.touch(id) else { return };
        let Some((filter, mut selector)) = backlog.selectors.remove_entry(filter) else { return };
        for (id, judgement) in judged {
            if selector.unseen.remove(id) && judgement.is_some() {
                let place = backlog.placing.of(&self.state.messages.held(id));
                selector.admit(id, backlog.is_ready(id).then_some(&place));
            }
        }
        backlog.selectors.insert(filter, selector);
    }

    /// Lets the dispatch that follows queue the next slice.
    pub(crate) fn end_selector_slice(&mut self, id: BacklogId, filter: &Filter) {
        if let Some(selector) = self.touch(id).selectors.get_mut(filter) {
            selector.scanning = false;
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
