//! Erasing messages from a queue, bytes and all.

use std::sync::Arc;

use fanq_access::{Caller, Operation as Need, Target};
use fanq_broker::{Chosen, Progress};
use fanq_model::QueueInfo;
use fanq_model::text::counted;

use crate::browse::check_not_blank;
use crate::change::{Work, detached};
use crate::{Address, ErrorKind, Found, Result, Service};

pub struct Erasure {
    pub found: Found,
    pub messages: u64,
    /// The other queues that hold some of them, each with how many. One that the caller may not
    /// list has no name.
    pub elsewhere: Vec<(Option<String>, u64)>,
    /// Whether the journal has been rid of their bytes.
    pub is_scrubbed: bool,
    pub notes: Vec<String>,
}

impl Service {
    pub async fn erase(
        &self,
        caller: &Caller,
        at: Address<'_>,
        (chosen, is_dry_run): (Chosen, bool),
        progress: Arc<Progress>,
    ) -> Result<Erasure> {
        let found = self.find_whole_queue(caller, Need::EraseMessages, at).await?;
        // Whoever may not look must not learn the attributes from the counts, nor empty what they
        // could not purge.
        caller.check(Need::PeekMessages, &found.queue_target())?;
        let is_by_filter = matches!(chosen, Chosen::Matching(_));
        match &chosen {
            Chosen::Matching(filter) => check_not_blank(Some(filter))?,
            Chosen::Ids(ids) if ids.is_empty() => {
                return Err(ErrorKind::Invalid
                    .because("say which messages to erase, by a filter or by their ids"));
            }
            Chosen::Ids(_) => {}
        }
        let asker = caller.clone();
        detached(caller, |user| async move {
            let may_search = |other: &QueueInfo| asker.may(Need::PeekMessages, &Target::of(&found.cell, other));
            let done = found.cell.erase(found.queue.id, (chosen, is_dry_run), may_search, &progress).await;
            if !is_dry_run {
                let messages = done.as_ref().ok().map(|it| it.messages);
                Work { operation: "ERASE", messages, ..Work::default() }.log(user, &found, false);
            }
            let done = done?;
            let elsewhere = Vec::from_iter(done.elsewhere.iter().map(|(other, count)| {
                let is_shown = asker.may(Need::ListQueues, &Target::of(&found.cell, other));
                (is_shown.then(|| other.settings.display_name.clone()), *count)
            }));
            let held = elsewhere.iter().map(|(name, count)| {
                let queue = name.as_ref().map_or("Another queue".into(), |it| format!("The queue {it:?}"));
                let count = counted(*count, "message");
                format!("{queue} still holds {count} of these, whose bytes stay until they are erased there too.")
            });
            let waits = done.obstacle.map(|why| {
                format!(
                    "Their bytes are not gone yet, since {why}. The server goes on by itself; run \
                     the command again to wait for it."
                )
            });
            let set_aside = done.set_aside.iter().map(|path| {
                format!("A repair has left {path}, which may have their bytes too; delete it.")
            });
            let alike = done.alike.iter().map(|(other, count)| {
                let (name, count) = (&other.settings.display_name, counted(*count, "message"));
                format!("The queue {name:?} has {count} of its own that the filter matches, such as moved or dead-lettered copies.")
            });
            let unsearched = (done.unsearched > 0).then(|| {
                format!("{} could not be searched for copies.", counted(done.unsearched, "other queue"))
            });
            let none = (is_by_filter && done.messages == 0).then(|| {
                "The filter matches no message that the queue has. Mind that keys and values are case-sensitive.".into()
            });
            let notes = none.into_iter().chain(held).chain(alike).chain(unsearched).chain(waits).chain(set_aside).collect();
            let is_scrubbed = !is_dry_run && done.obstacle.is_none();
            Ok(Erasure { found, messages: done.messages, elsewhere, is_scrubbed, notes })
        })
        .await
    }
}
