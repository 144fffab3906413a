//! Finds the queue or the group that a person means by a name or an OCID.

use anyhow::{Result, anyhow, bail, ensure};
use hyper::StatusCode;

use super::{Client, Queue, Search};
use crate::suggest;

/// Names the primary group, unless another group has this very name.
pub(crate) const PRIMARY: &str = "primary";

impl Client {
    pub(crate) async fn find_queue(&mut self, name: &str) -> Result<Queue> {
        self.find_queue_in(None, name).await
    }

    /// Without a cell it looks in all of them.
    pub(crate) async fn find_queue_in(&mut self, cell: Option<&str>, name: &str) -> Result<Queue> {
        if name.starts_with("ocid1.") {
            match self.queue(name).await {
                Err(error) if error.has_status(StatusCode::NOT_FOUND) => {}
                found => {
                    let queue = found?;
                    if let Some(cell) = cell {
                        let actual = self.queue_view(&queue.id).await?.cell;
                        ensure!(actual == cell, "that queue is in the cell {actual:?}, not {cell:?}");
                    }
                    return Ok(queue);
                }
            }
        }
        let every = Search { cell, ..Search::default() };
        // An empty name would select every queue.
        let search = Search { name: Some(name).filter(|name| !name.is_empty()), ..every };
        let mut named = self.search_queues(search).await?;
        named.retain(|queue| queue.display_name == name);
        match named.as_slice() {
            [queue] => Ok(self.queue(&queue.id).await?),
            [] => {
                let all = self.search_queues(every).await?;
                let names = all.iter().map(|queue| queue.display_name.as_str());
                let place = cell.map(|cell| format!(" in the cell {cell:?}")).unwrap_or_default();
                bail!("there is no queue {name:?}{place}; {}", remedy(name, names, "fanq queue list"))
            }
            several => {
                let ids: Vec<_> = several
                    .iter()
                    .map(|queue| format!("{} (compartment {})", queue.id, queue.compartment_id))
                    .collect();
                let how = if cell.is_some() { "an OCID" } else { "--cell or an OCID" };
                bail!("{} queues are named {name:?}; use {how}: {}", ids.len(), ids.join(", "))
            }
        }
    }

    /// The group's OCID. The primary's is its queue's, with or without the capability.
    pub(crate) async fn find_group(&mut self, queue: &Queue, name: &str) -> Result<String> {
        let groups = self.groups(queue).await?;
        let folded = name.to_lowercase();
        let found = groups.iter().find(|group| group.id == name);
        match found.or_else(|| groups.iter().find(|g| g.display_name.to_lowercase() == folded)) {
            Some(group) => Ok(group.id.clone()),
            None if folded == PRIMARY || name == queue.id => Ok(queue.id.clone()),
            None => {
                let names = groups.iter().map(|group| group.display_name.as_str()).chain([PRIMARY]);
                let remedy = remedy(name, names, "fanq group list QUEUE");
                Err(anyhow!("the queue {:?} has no group {name:?}; {remedy}", queue.display_name))
            }
        }
    }
}

fn remedy<'a>(typed: &str, names: impl Iterator<Item = &'a str>, listing: &str) -> String {
    // All OCIDs look alike, and like no name.
    match suggest::closest(typed, names).filter(|_| !typed.starts_with("ocid1.")) {
        Some(meant) => format!("did you mean {meant:?}?"),
        None => format!("`{listing}` shows those that exist"),
    }
}
