//! What can go wrong in starting a broker or in a call to it.

use fanq_engine::Refusal;
use fanq_journal::JournalError;

use crate::cells::names::{MAX_CELL_NAME_BYTES, MAX_CELLS};

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Journal(#[from] JournalError),
    #[error(
        "the journal {0} is another cell's, which an unfinished migration may have left; \
         use an empty database"
    )]
    OtherCell(String),
    #[error("cannot start a thread: {0}; raise the limit on processes or memory")]
    Thread(std::io::Error),
    #[error("the system gives no random numbers: {0}")]
    Random(getrandom::Error),
}

/// A change that gets this answer may or may not have been made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the cell is stopping, moving, or recovering from a storage error; try again shortly")]
pub struct Unavailable;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CallError {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(transparent)]
    Unavailable(#[from] Unavailable),
    #[error("{0}")]
    Damaged(String),
}

#[derive(Debug, thiserror::Error)]
pub enum CellError {
    #[error("a cell's name has 1 to {MAX_CELL_NAME_BYTES} bytes and no control characters")]
    BadName,
    #[error("a cell with the name {0:?} exists already")]
    Exists(String),
    #[error("there is no cell with the name {0:?}")]
    Missing(String),
    #[error("the default cell cannot be deleted; delete its queues instead")]
    IsDefault,
    #[error("the limit of {MAX_CELLS} cells is reached; delete one first")]
    TooMany,
    #[error(transparent)]
    Storage(#[from] StartError),
    #[error(transparent)]
    Unavailable(#[from] Unavailable),
}
