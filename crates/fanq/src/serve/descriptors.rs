//! Divides the process's file descriptors between connections and the journals.

use std::sync::Arc;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::sync::Semaphore;
use tracing::debug;

/// For the runtime, the listeners and a few cells.
const MIN_RESERVED: usize = 64;
/// Sixteen for each cell that there can be.
const MAX_RESERVED: usize = 16 * 1024;

/// Raises the soft limit, which is usually only 1,024, and gives the connections' share of it.
pub(super) fn for_connections() -> Arc<Semaphore> {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    if let Err(cause) = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }) {
        debug!(%cause, "the open-file limit stays as it was");
    }
    let limit = getrlimit(Resource::Nofile).current.and_then(|limit| limit.try_into().ok());
    let limit = limit.unwrap_or(usize::MAX);
    let reserved = (limit / 4).clamp(MIN_RESERVED, MAX_RESERVED);
    Arc::new(Semaphore::new(limit.saturating_sub(reserved).clamp(1, Semaphore::MAX_PERMITS)))
}
