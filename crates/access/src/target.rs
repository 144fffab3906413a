//! What an operation is done to. A part that is absent makes every condition on it fail.

use std::fmt;

use fanq_broker::Cell;
use fanq_model::{CellId, GroupInfo, Ocid, QueueInfo};

/// The name of the nameless exchange, through which REST and OCI's STOMP publish too.
pub const DEFAULT_EXCHANGE: &str = "amq.default";

#[derive(Clone, Copy, Debug, Default)]
pub struct Target<'a> {
    pub cell: &'a str,
    pub compartment: &'a str,
    pub queue_id: Option<Ocid>,
    /// The name that is unique in the cell and fixed, so that renaming a queue gains nothing.
    pub queue_name: Option<&'a str>,
    pub group_id: Option<Ocid>,
    pub group_name: Option<&'a str>,
    /// That which is published to, bound to, or changed.
    pub exchange: Option<&'a str>,
    /// Of the publish or the binding.
    pub routing_key: Option<&'a str>,
    /// The exchange at the other end of a binding.
    pub destination: Option<&'a str>,
}

impl<'a> Target<'a> {
    /// The whole server, which only a statement without a compartment or a target covers.
    pub fn everything() -> Self {
        Self::default()
    }

    pub fn of(cell: &'a Cell, queue: &'a QueueInfo) -> Self {
        Self::queue(cell.name(), cell.id(), queue)
    }

    /// A cell as a whole, which is in the compartment of its own name.
    pub fn cell(name: &'a str) -> Self {
        Self { cell: name, compartment: name, ..Self::default() }
    }

    /// A queue that is yet to be made.
    pub fn new_queue(cell: &'a str, compartment: &'a str, name: &'a str) -> Self {
        Self { cell, compartment, queue_name: Some(name), ..Self::default() }
    }

    pub(crate) fn queue(cell: &'a str, cell_id: CellId, queue: &'a QueueInfo) -> Self {
        let queue_id = Some(cell_id.queue(queue.id));
        Self { queue_id, ..Self::new_queue(cell, &queue.settings.compartment, &queue.name) }
    }

    pub fn exchange(self, name: &'a str) -> Self {
        Self { exchange: Some(if name.is_empty() { DEFAULT_EXCHANGE } else { name }), ..self }
    }

    /// A group of this queue.
    pub fn group(self, group: &'a GroupInfo) -> Self {
        let group_id = self.queue_id.map(|queue| queue.cell.group(group.queue, group.id));
        Self { group_id, ..self.new_group(&group.settings.name) }
    }

    /// A group of this queue that is yet to be made.
    pub fn new_group(self, name: &'a str) -> Self {
        Self { group_name: Some(name), ..self }
    }
}

impl fmt::Display for Target<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(group) = self.group_name {
            write!(f, "group {group:?} of ")?;
        }
        if let Some(queue) = self.queue_name {
            write!(f, "queue {queue:?} in ")?;
        }
        if self.cell.is_empty() {
            f.write_str("the whole server")
        } else {
            write!(f, "cell {:?}", self.cell)
        }
    }
}
