//! The names and ids of cells, and the names of their journals.

use fanq_model::{CellId, Identity};

use crate::cells::broker::Broker;
use crate::error::{CellError, StartError};

pub const DEFAULT_JOURNAL: &str = "default";
/// A virtual host's name is an AMQP short string.
pub(crate) const MAX_CELL_NAME_BYTES: usize = 255;
/// Each has four threads and some open files.
pub(crate) const MAX_CELLS: usize = 1024;

impl Broker {
    /// Whether a cell of this name may join so many `others`.
    pub fn check_new_cell(name: &str, others: usize) -> Result<(), CellError> {
        if name.is_empty() || name.len() > MAX_CELL_NAME_BYTES || name.contains(char::is_control) {
            return Err(CellError::BadName);
        }
        if others >= MAX_CELLS { Err(CellError::TooMany) } else { Ok(()) }
    }
}

/// Of any cell but the default.
pub fn journal_name(id: CellId) -> String {
    format!("{:016x}", id.0)
}

pub(crate) fn new_identity(name: &str) -> Result<Identity, StartError> {
    let mut secret = [0; 16];
    getrandom::fill(&mut secret).map_err(StartError::Random)?;
    let id = CellId(getrandom::u64().map_err(StartError::Random)?);
    Ok(Identity { id, secret, name: name.into() })
}
