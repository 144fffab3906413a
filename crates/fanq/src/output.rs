//! Writes data to standard output, and everything else to standard error.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, Write};

use rustix::io::Errno;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Table,
    Json,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum OutputError {
    #[error("standard output is closed")]
    Closed,
    #[error("cannot write to standard output: {0}")]
    Failed(io::Error),
}

impl Format {
    /// Prints `value` as JSON, or else the table that is made of it.
    pub(crate) fn print<T: Serialize, D: Display>(
        self,
        value: &T,
        table: impl FnOnce(&T) -> D,
    ) -> anyhow::Result<()> {
        match self {
            Self::Json => print(&(serde_json::to_string_pretty(value)? + "\n"))?,
            Self::Table => print(&table(value).to_string())?,
        }
        Ok(())
    }

    /// Prints the outcome of some work, and tells what else a person should know of it.
    pub(crate) fn report(
        self,
        value: &impl Serialize,
        sentence: &str,
        notes: &[String],
    ) -> anyhow::Result<()> {
        self.print(value, |_| format!("{}\n", printable(sentence)))?;
        notes.iter().for_each(note);
        Ok(())
    }

    /// Reports a change that leaves nothing to put in a table.
    pub(crate) fn confirm(self, value: &impl Serialize, sentence: &str) -> anyhow::Result<()> {
        if self == Self::Table {
            note(sentence);
        }
        self.print(value, |_| "")
    }
}

/// Once this succeeds the text has left the process.
pub(crate) fn print(text: &str) -> Result<(), OutputError> {
    print_counting(text.as_bytes()).1
}

/// Also says how many of the bytes have left the process, which a buffer in between would hide.
pub(crate) fn print_counting(bytes: &[u8]) -> (usize, Result<(), OutputError>) {
    let (stdout, mut written) = (io::stdout().lock(), 0);
    while written < bytes.len() {
        match rustix::io::retry_on_intr(|| rustix::io::write(&stdout, &bytes[written..])) {
            Ok(count) => written += count,
            Err(Errno::PIPE) => return (written, Err(OutputError::Closed)),
            Err(cause) => return (written, Err(OutputError::Failed(cause.into()))),
        }
    }
    (written, Ok(()))
}

/// Tells the person one line.
pub(crate) fn note(text: impl Display) {
    let line = format!("{}\n", printable(&text.to_string()));
    // There is nowhere left to report that standard error has failed.
    let _ = io::stderr().write_all(line.as_bytes());
}

/// Escapes the characters that would steer a terminal, or reorder or break a line.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    let steers =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(steers) {
        return Cow::Borrowed(text);
    }
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if steers(c) {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    Cow::Owned(escaped)
}
