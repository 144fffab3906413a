//! Finds the queue or the group that a person means by a name or an OCID.

use std::collections::HashSet;

use anyhow::{Result, anyhow, bail, ensure};
use hyper::StatusCode;

use super::{Client, ClientError, Group, Queue, Search};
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
                Err(error) if error.has_status(StatusCode::NOT_FOUND) && !error.is_denial() => {}
                found => {
                    let queue = found?;
                    if let Some(cell) = cell {
                        let actual = self.queue_view(&queue.id).await?.cell;
                        ensure!(
                            actual == cell,
                            "that queue is in the cell {actual:?}, not {cell:?}"
                        );
                    }
                    return Ok(queue);
                }
            }
        }
        let id = self.search_for(cell, name).await?;
        Ok(self.queue(&id).await?)
    }

    /// Somebody who signs in may have no right to read the queue, so then it is not read.
    pub(crate) async fn find_queue_id(&mut self, cell: Option<&str>, name: &str) -> Result<String> {
        match (name.starts_with("ocid1."), cell) {
            (false, _) => self.search_for(cell, name).await,
            (true, None) if self.signs_in() => Ok(name.into()),
            (true, _) => Ok(self.find_queue_in(cell, name).await?.id),
        }
    }

    async fn search_for(&mut self, cell: Option<&str>, name: &str) -> Result<String> {
        let every = Search { cell, ..Search::default() };
        // An empty name would select every queue.
        let search = Search { name: Some(name).filter(|name| !name.is_empty()), ..every };
        let mut named =
            self.search_queues(search).await.map_err(|error| unlisted(error, "queue", "queues"))?;
        named.retain(|queue| queue.display_name == name);
        match named.as_slice() {
            [queue] => Ok(queue.id.clone()),
            [] => {
                let all = self.search_queues(every).await?;
                let names = all.iter().map(|queue| queue.display_name.as_str());
                let place = cell.map(|cell| format!(" in the cell {cell:?}")).unwrap_or_default();
                bail!(
                    "there is no queue {name:?}{place}; {}",
                    remedy(name, names, "fanq queue list")
                )
            }
            several => {
                let (mut ids, mut cells) = (Vec::new(), HashSet::new());
                for queue in several {
                    let (id, compartment) = (&queue.id, &queue.compartment_id);
                    let cell = self.queue_view(id).await?.cell;
                    ids.push(format!("{id} (cell {cell:?}, compartment {compartment:?})"));
                    cells.insert(cell);
                }
                let how = if cells.len() > 1 { "--cell or an OCID" } else { "an OCID" };
                bail!("{} queues are named {name:?}; use {how}: {}", ids.len(), ids.join(", "))
            }
        }
    }

    /// The group's OCID. The primary's is its queue's, with or without the capability.
    pub(crate) async fn find_group(&mut self, queue: &Queue, name: &str) -> Result<String> {
        let groups = self.groups(queue).await.map_err(groups_unlisted)?;
        pick_group(&groups, &queue.id, &queue.display_name, name)
    }

    /// Reads no more than it must, for somebody who may only consume.
    pub(crate) async fn find_group_id(&mut self, queue: &str, name: &str) -> Result<String> {
        if name.starts_with("ocid1.") {
            return Ok(name.into());
        }
        let groups = match self.groups_of(queue).await {
            Err(ClientError::Refused { .. }) if name.eq_ignore_ascii_case(PRIMARY) => Vec::new(),
            listed => listed.map_err(groups_unlisted)?,
        };
        pick_group(&groups, queue, queue, name)
    }
}

fn pick_group(groups: &[Group], queue_id: &str, queue_name: &str, name: &str) -> Result<String> {
    let folded = name.to_lowercase();
    let found = groups.iter().find(|group| group.id == name);
    match found.or_else(|| groups.iter().find(|g| g.display_name.to_lowercase() == folded)) {
        Some(group) => Ok(group.id.clone()),
        None if folded == PRIMARY || name == queue_id => Ok(queue_id.into()),
        None => {
            let names = groups.iter().map(|group| group.display_name.as_str()).chain([PRIMARY]);
            let remedy = remedy(name, names, "fanq group list QUEUE");
            Err(anyhow!("the queue {queue_name:?} has no group {name:?}; {remedy}"))
        }
    }
}

fn groups_unlisted(error: ClientError) -> anyhow::Error {
    unlisted(error, "group", "queue-consumer-group")
}

fn unlisted(error: ClientError, what: &str, resource: &str) -> anyhow::Error {
    if !error.is_denial() {
        return error.into();
    }
    anyhow!(
        "finding a {what} by name takes a listing, which needs `inspect {resource}`; ask for that, or give the {what}'s OCID"
    )
}

fn remedy<'a>(typed: &str, names: impl Iterator<Item = &'a str>, listing: &str) -> String {
    // All OCIDs look alike, and like no name.
    match suggest::closest(typed, names).filter(|_| !typed.starts_with("ocid1.")) {
        Some(meant) => format!("did you mean {meant:?}?"),
        None => format!("`{listing}` shows those that exist"),
    }
}
