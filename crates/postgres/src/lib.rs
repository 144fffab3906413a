//! All that fanq keeps in PostgreSQL: the journals of cells, and the registry of a cluster.
//!
//! Invariant: every change is one request and one transaction, so a node that freezes between two
//! requests holds no lock. `docs/storage-format.md` describes the tables.

mod commit;
mod connect;
mod connection;
mod database;
mod error;
mod journal;
mod lease;
mod options;
mod password_file;
mod registry;
mod schema;
mod sessions;
mod tls;
mod url;
mod users;

pub use database::{Database, runtime};
pub use error::DatabaseError;
pub use journal::{Claim, PostgresStore};
pub use lease::Lease;
pub use registry::{CellEntry, GoneEntry, NewCell, NodeEntry, NodeId, Registry, Roster};
pub use url::{DatabaseUrl, UrlError};
