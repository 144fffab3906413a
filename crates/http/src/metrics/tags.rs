//! Cuts a group's waiting messages per tag down to a size fit to show.
//!
//! Invariant: publishers choose the tags, so neither their number nor their length may decide the
//! size of an answer.

use fanq_engine::{GroupReport, TagReport};

const MAX_LISTED: usize = 100;
/// No consumer tag is longer.
const MAX_LISTED_BYTES: usize = 255;

#[derive(Default)]
pub(crate) struct TagSummary {
    /// The most frequent first.
    pub(crate) listed: Vec<TagReport>,
    /// Waiting under the tags that are not listed.
    pub(crate) other_messages: u64,
    /// Waiting under any tag that no consumer takes, so that a rare one cannot go unnoticed.
    pub(crate) unclaimed_messages: u64,
}

impl TagSummary {
    /// Costs tags times consumers: call it off the writer loop and the async threads.
    pub(crate) fn of(group: &GroupReport) -> Self {
        let mut summary = Self::default();
        for tag in group.tags(usize::MAX) {
            if tag.consumers == 0 {
                summary.unclaimed_messages += tag.waiting;
            }
            if summary.listed.len() < MAX_LISTED && tag.tag.len() <= MAX_LISTED_BYTES {
                summary.listed.push(tag);
            } else {
                summary.other_messages += tag.waiting;
            }
        }
        summary
    }
}
