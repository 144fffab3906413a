//! Moving messages from a group to another queue of the same cell.

use std::sync::Arc;

use fanq_access::{Caller, Operation as Need};
use fanq_broker::Progress;
use fanq_engine::Moved;
use fanq_filter::Filter;
use fanq_model::Side;
use fanq_model::text::counted;

use crate::browse::check_not_blank;
use crate::change::{Work, detached};
use crate::{Address, Result, Service};

pub struct Move<'a> {
    pub side: Side,
    /// A queue's name or OCID.
    pub to: &'a str,
    pub filter: Option<Filter>,
    pub is_dry_run: bool,
}

impl Service {
    /// With sentences on the messages that match and have stayed.
    pub async fn move_messages(
        &self,
        caller: &Caller,
        at: Address<'_>,
        asked: Move<'_>,
        progress: Arc<Progress>,
    ) -> Result<(Moved, Vec<String>)> {
        let Move { side, to, filter, is_dry_run } = asked;
        check_not_blank(filter.as_ref())?;
        let filter = filter.unwrap_or_default();
        let found = self.find_side(caller, Need::MoveMessages, at, side).await?;
        let target = self
            .find(caller, Need::PutMessages, Address::named(to, Some(found.cell.name())))
            .await?;
        detached(caller, |user| async move {
            let (way, to) =
                ((found.source(side), target.queue.id), &target.queue.settings.display_name);
            let done = found.cell.move_messages(way, (filter, is_dry_run), &progress).await;
            if !is_dry_run && (done.is_ok() || progress.get().done > 0) {
                let moved = done.as_ref().ok().map(|it| it.moved);
                let work = Work {
                    operation: "MOVE",
                    from: Some(side.name()),
                    to: Some(to),
                    moved,
                    messages: None,
                };
                work.log(user, &found, side != Side::Unmatched);
            }
            let done = done?;
            let stayed = [
                (
                    done.in_flight,
                    "in flight, or behind one in an ordered channel; pause the group, and move again once they have returned".to_owned(),
                ),
                (done.not_taken, format!("that no group of {to:?} takes; `fanq explain` says why")),
                (done.too_large, format!("too large for {to:?}")),
                (done.expiring, format!("that a TTL of 0 would end on arrival in {to:?}")),
            ];
            let stayed = stayed.into_iter().filter(|(count, _)| *count > 0);
            let stayed =
                stayed.map(|(count, why)| format!("Left {} {why}.", counted(count, "message")));
            let stopped = done.stopped.as_ref().map(|why| format!("The rest stay, since {why}."));
            let notes = stayed.chain(stopped).collect();
            Ok((done, notes))
        })
        .await
    }
}
