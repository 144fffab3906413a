//! A throwaway server: its temporary directory, and the line that tells a test where it listens.
//!
//! Invariant: the only directory that is ever removed is one that this process made.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use fanq_cluster::Protocol;
use parking_lot::Mutex;
use serde_json::json;
use tempfile::TempDir;

use super::Addresses;
use crate::output::print;

/// Removed when the last clone is dropped, or sooner by [`Self::remove`].
#[derive(Clone, Default)]
pub(super) struct TemporaryDirectory(Arc<Mutex<Option<TempDir>>>);

impl TemporaryDirectory {
    pub(super) fn create(&self) -> Result<PathBuf> {
        let mut slot = self.0.lock();
        let made = tempfile::Builder::new().prefix("fanq-ephemeral-").tempdir();
        let made = made.context("cannot make a temporary directory; set TMPDIR")?;
        Ok(slot.insert(made).path().into())
    }

    /// For an exit that runs no destructors.
    pub(super) fn remove(&self) {
        self.0.lock().take();
    }
}

/// Prints one line of JSON. A protocol that is off is null.
pub(super) fn print_addresses(addresses: &Addresses, data: &Path) {
    let mut line = json!({ "data": data.to_string_lossy(), "pid": std::process::id() });
    for protocol in Protocol::ALL {
        let first = addresses.of(protocol).first().map(|address| {
            let (socket, tls) = (address.socket, if address.has_tls { "s" } else { "" });
            let url = format!("{}{tls}://{socket}", protocol.key());
            json!({ "url": url, "host": socket.ip().to_string(), "port": socket.port() })
        });
        line[protocol.key()] = first.into();
    }
    if let Err(error) = print(&format!("{line}\n")) {
        tracing::warn!(%error, "the addresses were not printed");
    }
}
