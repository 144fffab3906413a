//! Cells, queues, groups, exchanges and bindings as TOML. `docs/topology.md` describes the file.
//!
//! `read` turns text into what is wanted, `plan` compares that with a cell's catalog, and `apply`
//! takes the steps. `export` goes the other way. They know a setting only as a row of its table.
//! `rabbitmq` reads and writes RabbitMQ's definitions, which are applied in the same way.

mod apply;
mod export;
mod keys;
mod mistake;
mod node;
mod plan;
mod policies;
pub mod rabbitmq;
mod read;
mod text;

pub use apply::ApplyError;
pub use export::{export_cell, join_exports};
pub use mistake::Mistake;
pub use read::{Topology, is_table_name, syntax_error};
