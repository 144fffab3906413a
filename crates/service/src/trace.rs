//! Saying what has become of some messages in each group that the caller may look into.

use fanq_access::{Caller, Operation as Need};
use fanq_broker::{Page, Trace, Traced};
use fanq_engine::{Engine, GroupTrace, Listed, Whereabouts};
use fanq_message::Payload;
use fanq_model::{MessageId, Timestamp};

use crate::replay::gap_in_history;
use crate::{Address, ErrorKind, Found, Result, Search, Service};

pub struct Traces {
    pub found: Found,
    pub page: Page,
    /// One for each message of the page.
    pub traced: Vec<Traced>,
    /// A sentence on what the queue no longer knows, if that may matter.
    pub gap: Option<String>,
}

impl Service {
    /// Of the message with this id, or else of those that the search finds. Somebody with a grant on
    /// some groups sees those alone, and only the messages that they have had.
    pub async fn trace(
        &self,
        caller: &Caller,
        at: Address<'_>,
        (id, search): (Option<MessageId>, Search),
    ) -> Result<Traces> {
        let located = self.locate(caller, Need::PeekMessages, at).await?;
        let cell = located.cell.clone();
        let look = move |engine: &mut Engine| -> Result<_> {
            let found = located.find(engine)?;
            let groups = Vec::from_iter(engine.groups_of(found.queue.id)?.cloned());
            Ok((gap_in_history(engine, &found.queue, Timestamp::default()), groups, found))
        };
        let (gap, mut groups, found) = cell.run(look).await??;
        let is_whole_queue = caller.may(Need::PeekMessages, &found.queue_target());
        let all = groups.len();
        groups.retain(|it| caller.may(Need::PeekMessages, &found.queue_target().group(it)));
        if at.names_a_group() {
            caller.check(Need::PeekMessages, &found.group_target())?;
        } else if groups.is_empty() {
            caller.check(Need::PeekMessages, &found.queue_target())?;
        }
        let is_whole_queue = is_whole_queue && groups.len() == all;
        groups.retain(|it| !at.names_a_group() || it.id == found.group.id);
        let groups = groups.iter().map(|group| group.id).collect();
        let trace = Trace { queue: found.queue.id, groups, is_whole_queue, id, search };
        let (page, traced) = found.cell.trace(trace).await?;
        if let (Some(MessageId(id)), []) = (id, &traced[..]) {
            let hidden = if is_whole_queue { "" } else { " in the groups that you may see" };
            let (queue, gap) = (&found.queue.settings.display_name, gap.unwrap_or_default());
            let why = format!(
                "the queue {queue:?} has no message {id}{hidden}: it never had, or it is gone. {gap}"
            );
            return Err(ErrorKind::NotFound.because(why.trim_end().trim_end_matches('.')));
        }
        let is_unsure = |it: &GroupTrace| it.whereabouts == Whereabouts::NotHeld;
        let matters = traced.is_empty() || traced.iter().flat_map(|it| &it.groups).any(is_unsure);
        Ok(Traces { found, page, traced, gap: gap.filter(|_| matters) })
    }
}

/// A word or a phrase on why a message is where it is in one group, if more can be said.
pub fn reason_for(
    trace: &GroupTrace,
    (listed, payload): &(Listed, Result<Payload, String>),
) -> Option<&'static str> {
    let group = &trace.group;
    let matches = |it: &Payload| group.settings.filter.matches(&it.head().attributes());
    match trace.whereabouts {
        _ if trace.cause.is_some() => trace.cause.map(|cause| cause.name()),
        Whereabouts::Discarded => Some("it was transient at a restart, or could not be read"),
        Whereabouts::Waiting if !group.settings.enabled => Some("the group is disabled"),
        Whereabouts::Waiting if group.settings.paused => Some("the group is paused"),
        Whereabouts::NotTaken | Whereabouts::NotHeld => match payload.as_ref().map(matches) {
            _ if group.revision.created > listed.published => Some("the group was created later"),
            Ok(false) => Some("its filter does not match"),
            Ok(true) if trace.whereabouts == Whereabouts::NotTaken => {
                Some("it was disabled, or had another filter")
            }
            _ => None,
        },
        _ => None,
    }
}
