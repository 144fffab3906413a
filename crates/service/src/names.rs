//! Finds the queue that a person means by a name, among the cells.
//!
//! Invariant: a queue on which the caller has no permission at all is treated as if it did not exist.

use std::sync::Arc;

use fanq_access::{Caller, Operation as Need, Scope, Target};
use fanq_broker::Cell;
use fanq_engine::Engine;
use fanq_model::text::quoted;
use fanq_model::{GroupInfo, QueueInfo, closest};
use serde::{Deserialize, Serialize};

use crate::{ErrorKind, Listing, Result, Service};

/// A queue that has the name that was asked for, or else the most similar name in its cell.
#[derive(Debug, Deserialize, Serialize)]
pub struct NameMatch {
    ocid: String,
    cell: String,
    compartment: String,
    /// `None` for an exact match.
    similar_name: Option<String>,
}

pub(crate) fn remedy(meant: Option<&str>, listing: &str) -> String {
    meant.map_or_else(
        || format!("`{listing}` shows those that exist"),
        |it| format!("did you mean {it:?}?"),
    )
}

pub(crate) fn has_any_permission(
    caller: &Caller,
    cell: &Cell,
    queue: &QueueInfo,
    groups: &[Arc<GroupInfo>],
) -> bool {
    let target = Target::of(cell, queue);
    may_any(caller, &[Scope::Queue, Scope::Group], target)
        || groups.iter().any(|group| has_any_permission_on(caller, target.group(group)))
}

pub(crate) fn has_any_permission_on(caller: &Caller, group: Target<'_>) -> bool {
    may_any(caller, &[Scope::Group], group)
}

fn may_any(caller: &Caller, scopes: &[Scope], target: Target<'_>) -> bool {
    Need::ALL.iter().any(|&need| scopes.contains(&need.scope()) && caller.may(need, &target))
}

impl Service {
    /// What `cells` know of a name, for `choose_queue`.
    pub async fn match_name(
        &self,
        caller: &Caller,
        name: &str,
        cells: Vec<Cell>,
    ) -> Listing<NameMatch> {
        let (wanted, needs_groups) = (name.to_owned(), !caller.is_unrestricted());
        let exact = move |engine: &mut Engine| {
            let groups =
                |id| engine.groups_of(id).into_iter().flatten().take_while(|_| needs_groups);
            let with_groups =
                |it: &Arc<QueueInfo>| (Arc::clone(it), groups(it.id).cloned().collect());
            engine.queues_called(&wanted).map(with_groups).collect::<Vec<(_, Vec<_>)>>()
        };
        let found = |cell: &Cell, queue: &QueueInfo, similar_name| NameMatch {
            ocid: cell.id().queue(queue.id).to_string(),
            cell: cell.name().into(),
            compartment: queue.settings.compartment.clone(),
            similar_name,
        };
        let matches =
            self.ask_each(cells.clone(), exact).await.filter_map(|(cell, (queue, groups))| {
                // The check is there to log the denial.
                let is_visible = has_any_permission(caller, &cell, &queue, &groups)
                    || caller.check(Need::ListQueues, &Target::of(&cell, &queue)).is_ok();
                is_visible.then(|| found(&cell, &queue, None))
            });
        if !matches.items.is_empty() || name.starts_with("ocid1.") {
            return matches;
        }
        let all = self.queues(caller, cells).await.items;
        let meant =
            closest(name, all.iter().map(|(_, queue)| queue.settings.display_name.as_str()));
        let similar = all.iter().find(|(_, queue)| Some(&*queue.settings.display_name) == meant);
        let items = similar.map(|(cell, queue)| found(cell, queue, meant.map(Into::into)));
        Listing { items: items.into_iter().collect(), ..matches }
    }

    /// The OCID of the one queue that has the name.
    pub fn choose_queue(
        caller: &Caller,
        name: &str,
        cell: Option<&str>,
        matches: Listing<NameMatch>,
    ) -> Result<String> {
        let advice = |error| format!("{error}, or name the queue's cell or give its OCID");
        let matches =
            matches.whole().map_err(|error| ErrorKind::Unavailable.because(advice(error)))?;
        let (exact, similar): (Vec<_>, Vec<_>) =
            matches.iter().partition(|it| it.similar_name.is_none());
        match exact[..] {
            [only] => Ok(only.ocid.clone()),
            [] => {
                let meant =
                    closest(name, similar.iter().filter_map(|it| it.similar_name.as_deref()));
                let place =
                    cell.map(|cell| format!(" in the cell {}", quoted(cell))).unwrap_or_default();
                let proviso =
                    if caller.is_unrestricted() { "" } else { ", or you are not authorized on it" };
                let (name, remedy) = (quoted(name), remedy(meant, "fanq queue list"));
                Err(ErrorKind::NotFound
                    .because(format!("there is no queue {name}{place}{proviso}; {remedy}")))
            }
            _ => {
                let is_one_cell = exact.iter().all(|it| it.cell == exact[0].cell);
                let how = if is_one_cell { "an OCID" } else { "--cell or an OCID" };
                let describe = |it: &&NameMatch| {
                    format!("{} (cell {:?}, compartment {:?})", it.ocid, it.cell, it.compartment)
                };
                let all = exact.iter().map(describe).collect::<Vec<_>>().join(", ");
                Err(ErrorKind::Conflict.because(format!(
                    "{} queues are named {name:?}; use {how}: {all}",
                    exact.len()
                )))
            }
        }
    }

    pub(crate) async fn queue_called(
        &self,
        caller: &Caller,
        name: &str,
        cell: Option<&str>,
    ) -> Result<String> {
        let mut cells = self.cells_named(caller, cell)?;
        // In a cluster, the node that the client asked has ruled the other nodes' cells out.
        cells.retain(|it| it.is_serving() || cell.is_some() || self.cluster.is_embedded());
        Self::choose_queue(caller, name, cell, self.match_name(caller, name, cells).await)
    }
}
