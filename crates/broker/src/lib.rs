//! Runs cells: the writer loop, group commit, timers, the body cache and back-pressure.
//!
//! Invariant: no answer leaves before the records behind it are synced.

mod cells;
mod config;
mod error;
mod handle;
mod jobs;
mod memory;
mod offline;
mod reading;
#[cfg(test)]
mod simulation;
mod writer;

pub use cells::broker::Broker;
pub use cells::names::{DEFAULT_JOURNAL, journal_name};
pub use cells::runner::Runner;
pub use config::Config;
pub use error::{CallError, CellError, StartError, Unavailable};
pub use handle::browse::{Page, Redriven, Search};
pub use handle::cell::{Admission, Cell, Load};
pub use handle::client::Client;
pub use handle::erasure::{Chosen, Erased};
pub use handle::notices::{NoticeBatch, NoticeReceiver, Opened};
pub use handle::polling::Received;
pub use handle::progress::{Headway, Phase, Progress};
pub use handle::receipt::{Receipt, ReceiptError};
pub use handle::trace::{Trace, Traced};
pub use jobs::compaction::StorageReport;
pub use jobs::scrub::Obstacle;
pub use memory::{Charge, Memory, Share, charged};
pub use offline::migrate::{Copied, MigrateError, copy_journal};
pub use offline::repair::{Findings, LostBatches, RepairError, check, journals, repair};
pub use reading::long_body::{LONG_BYTES, LongBody};
pub use reading::payloads::Payloads;
