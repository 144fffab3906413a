//! The life of a selector: a share in one pass over the backlog, in slices that are read off the
//! writer loop; a place in the index that judges arrivals; and a short while kept after its last consumer.

use std::ops::Range;
use std::time::Duration;

use fanq_filter::Filter;
use fanq_message::HeadAttributes;
use fanq_model::{BacklogId, Limit, MessageId, Timestamp};

use crate::backlog::selector::{SelectorId, Selectors, Slice};
use crate::engine::SLICE;
use crate::refusal::check_quota;
use crate::scan::{Judgement, Pass};
use crate::{Engine, Refusal, Scan};

/// Long enough to bridge the gap between two polls.
const KEPT_UNUSED: Duration = Duration::from_secs(30);

impl Engine {
    /// For a backlog that exists. The caller becomes one of the selector's users.
    pub(crate) fn use_selector(
        &mut self,
        id: BacklogId,
        filter: &Filter,
    ) -> Result<SelectorId, Refusal> {
        let (limit, next_message) = (self.limits.max_selectors_per_group, self.next_message());
        let backlog = self.touch(id);
        let selectors = backlog.selectors.get_or_insert_default();
        if let Some(existing) = selectors.join(filter) {
            return Ok(existing);
        }
        if selectors.len() >= limit {
            selectors.drop_unused(Timestamp::NEVER, 1);
        }
        check_quota(selectors.len(), Some(limit), Limit::SelectorsPerGroup)?;
        // The slice that is under way does not judge for it, and its messages may yet come back.
        let has_past = !backlog.members.is_empty() || selectors.is_scanning;
        Ok(selectors.add(filter, has_past.then_some(next_message)))
    }

    pub(crate) fn leave_selector(&mut self, id: BacklogId, selector: SelectorId) {
        let now = self.now();
        self.touch(id).selectors.as_mut().expect("a selector with a user").leave(selector, now);
    }

    fn selectors_of(&mut self, id: BacklogId) -> Option<&mut Selectors> {
        self.state.groups.backlog_mut(id)?.selectors.as_deref_mut()
    }

    /// Queues the pass if it has more to read. The end of each slice brings another dispatch.
    #[inline]
    pub(super) fn continue_passes(&mut self, id: BacklogId) {
        if let Some(selectors) = self.selectors_of(id).filter(|it| it.needs_slice()) {
            selectors.is_scanning = true;
            self.scans.push_back(Pass::Selectors(id));
        }
    }

    /// Returns when the next sweep is due.
    pub(super) fn sweep_selectors(&mut self, id: BacklogId) -> Option<Timestamp> {
        let now = self.now();
        let selectors = self.selectors_of(id)?;
        if selectors.unused_since()? + KEPT_UNUSED <= now {
            selectors.drop_unused(Timestamp(now.0 - KEPT_UNUSED.as_millis() as u64), usize::MAX);
        }
        Some(selectors.unused_since()? + KEPT_UNUSED)
    }

    pub(crate) fn next_selector_slice(&mut self, id: BacklogId) -> Option<Scan> {
        let backlog = self.state.groups.backlog_mut(id)?;
        let selectors = backlog.selectors.as_mut()?;
        let Slice { ids, filters, covers } = selectors.next_slice(&backlog.members, SLICE * 2);
        Some(self.scan_of(Pass::Selectors(id), filters, ids).covering(covers))
    }

    /// `seen` is the range of which every member was judged, unless the slice was of the unjudged.
    pub(crate) fn finish_selector_slice<'a>(
        &mut self,
        id: BacklogId,
        judged: impl Iterator<Item = (MessageId, &'a Option<Judgement>)>,
        selectors: impl Iterator<Item = SelectorId>,
        seen: Option<Range<MessageId>>,
    ) {
        let Ok((backlog, _)) = self.state.groups.touch(id) else { return };
        for (id, judgement) in judged {
            if seen.is_none() {
                backlog.note_judged(id);
            }
            if let Some(judgement) = judgement.as_ref().filter(|_| backlog.members.contains(id)) {
                backlog.admit(&self.state.messages.held(id), &judgement.matching);
            }
        }
        if let (Some(all), Some(seen)) = (&mut backlog.selectors, seen) {
            selectors.for_each(|selector| all.note_seen(selector, &seen));
        }
    }

    /// Lets the dispatch that follows queue the next slice.
    pub(crate) fn end_selector_slice(&mut self, id: BacklogId) {
        self.touch(id).selectors.iter_mut().for_each(|selectors| selectors.is_scanning = false);
    }

    /// Judges a message that has just been added, while its attributes are at hand.
    #[inline]
    pub(crate) fn select_arrival(
        &mut self,
        backlog: BacklogId,
        id: MessageId,
        attributes: &HeadAttributes<'_>,
    ) {
        let backlog = self.state.groups.backlog_mut(backlog).expect("it was just added to");
        if backlog.has_selectors() {
            backlog.judge(&self.state.messages.held(id), attributes, &mut self.scratch.selectors);
        }
    }
}
