//! A module for each page, or for the forms that change one kind of thing.

pub(crate) mod binding_changes;
mod cells;
pub(crate) mod cluster;
mod confirm;
pub(crate) mod connection_close;
pub(crate) mod connections;
pub(crate) mod exchange_changes;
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
pub(crate) mod route_trial;
pub(crate) mod send;
mod table_text;
pub(crate) mod work;
