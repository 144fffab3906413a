//! A module for each page, or for the forms that change one kind of thing.

pub(crate) mod cluster;
mod confirm;
pub(crate) mod connections;
pub(crate) mod exchanges;
pub(crate) mod filter_check;
pub(crate) mod group_changes;
pub(crate) mod group_states;
pub(crate) mod groups;
pub(crate) mod login;
pub(crate) mod message;
pub(crate) mod messages;
pub(crate) mod overview;
mod pick;
pub(crate) mod progress;
pub(crate) mod queue_changes;
pub(crate) mod queue_removal;
pub(crate) mod queues;
pub(crate) mod send;
pub(crate) mod work;
