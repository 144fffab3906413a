//! Copies a stopped cell from one store to another, with its identity, its ids and its leases.

use std::sync::Arc;

use fanq_engine::Salvage;
use fanq_journal::{JournalError, Store};
use fanq_model::{CellId, Location, MessageId};

use crate::config::MIB;
use crate::memory::Memory;
use crate::offline::repair::IntoSalvage;
use crate::offline::rewrite::Rewrite;
use crate::reading::bodies::Bodies;
use crate::reading::pins::Pins;

const MESSAGES_AT_ONCE: usize = 4096;
const BYTES_AT_ONCE: u64 = 16 * MIB;

#[derive(Debug, thiserror::Error)]
pub enum MigrateError {
    #[error(transparent)]
    Journal(#[from] JournalError),
    #[error("{0}")]
    Unreadable(String),
}

#[derive(Debug)]
pub struct Copied {
    pub id: CellId,
    pub name: String,
    pub messages: u64,
}

/// Replaces any `journal` in `to`. `None` for one that never became a cell.
pub fn copy_journal(
    journal: &str,
    from: &dyn Store,
    to: &dyn Store,
) -> Result<Option<Copied>, MigrateError> {
    let mut replayed = IntoSalvage::default();
    let old = from.open(journal, &mut replayed)?;
    // After a crash the next start must skip ids, on either side, and a clean mark would hide that.
    if old.stopped_cleanly {
        old.appender.close()?;
    }
    let mut state = replayed.salvage;
    state.settle();
    let Some(identity) = state.identity().filter(|it| !it.name.is_empty()) else { return Ok(None) };
    let mut copied = Copied { id: identity.id, name: identity.name.clone(), messages: 0 };

    to.remove(journal)?;
    let mut rewrite = Rewrite::new(to.open(journal, &mut IntoSalvage::default())?);
    let bodies = Arc::new(Bodies::new(old.archive, 0, Memory::default()));
    let mut next = MessageId(0);
    while let (ids, locations) = slice(&state, next)
        && let Some(last) = ids.last()
    {
        next = MessageId(last.0 + 1);
        copied.messages += ids.len() as u64;
        let payloads = Pins::default().pin(&bodies, locations).load_blocking();
        for (id, payload) in ids.into_iter().zip(payloads) {
            rewrite.add(&mut state, id, payload.map_err(MigrateError::Unreadable)?.as_bytes())?;
        }
    }
    let new = rewrite.finish(&state.into_snapshot())?;
    if old.stopped_cleanly {
        new.close()?;
    }
    Ok(Some(copied))
}

fn slice(state: &Salvage, from: MessageId) -> (Vec<MessageId>, Vec<Location>) {
    let mut bytes = 0;
    let fits = |(_, location): &(MessageId, Location)| {
        let before = bytes;
        bytes += u64::from(location.len);
        before < BYTES_AT_ONCE
    };
    state.messages(from, MESSAGES_AT_ONCE).into_iter().take_while(fits).unzip()
}
