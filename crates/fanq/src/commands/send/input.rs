//! Reads messages from JSON Lines or from a JSON array, and gathers them into batches.
//!
//! Invariant: every message before a bad one is handed on, and none after it.

use std::fmt;
use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Read};
use std::mem::take;
use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use fanq_client::types::NewMessage;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::value::RawValue;
use tokio::sync::mpsc;

use super::entry;
use crate::units::Size;

/// What a server takes in one call unless it is told otherwise.
pub(super) const BATCH_MESSAGES: usize = 1000;
const BATCH_BYTES: usize = 1 << 20;
/// Twice the largest message of any server, so that a file without line ends cannot fill memory.
const LINE_BYTES: u64 = 256 << 20;

/// Where a message stands in the input, counting from 1.
#[derive(Clone, Copy)]
pub(super) enum Place {
    Line(u64),
    Entry(u64),
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Line(number) => write!(f, "line {number}"),
            Self::Entry(number) => write!(f, "entry {number}"),
        }
    }
}

pub(super) type Item = (Place, NewMessage);

pub(super) struct Input {
    source: Box<dyn Read + Send>,
    pub(super) progress: ProgressBar,
}

impl Input {
    pub(super) fn open(path: Option<&Path>) -> Result<Self> {
        let (source, size): (Box<dyn Read + Send>, _) = match path {
            None if io::stdin().is_terminal() => {
                bail!("there is nothing to send; give a message's content, --file or a pipe")
            }
            Some(path) if path != "-" => {
                let file = File::open(path)
                    .map_err(|cause| anyhow!("cannot open {}: {cause}", path.display()))?;
                let size = file.metadata().ok().filter(|it| it.is_file()).map(|it| it.len());
                (Box::new(file), size)
            }
            _ => (Box::new(io::stdin()), None),
        };
        let (progress, template) = match size {
            Some(size) => (ProgressBar::new(size), "{wide_bar} {msg}, {eta} left"),
            None => (ProgressBar::no_length(), "{spinner} {msg}"),
        };
        let style = ProgressStyle::with_template(template)?;
        Ok(Self {
            source,
            progress: progress.with_style(style).with_finish(ProgressFinish::AndClear),
        })
    }

    /// Reads on a thread of its own, so that an idle pipe does not hide a Ctrl-C.
    pub(super) fn batches(self, defaults: NewMessage) -> mpsc::Receiver<Result<Vec<Item>>> {
        let (out, batches) = mpsc::channel(1);
        std::thread::spawn(move || {
            let mut batcher = Batcher { defaults, items: Vec::new(), bytes: 0, out };
            let outcome = batcher.read(self.progress.wrap_read(self.source));
            if let Err(error) = batcher.flush().and(outcome) {
                // Nobody listens if the upload has failed first.
                let _ = batcher.out.blocking_send(Err(error));
            }
        });
        batches
    }
}

struct Batcher {
    defaults: NewMessage,
    items: Vec<Item>,
    bytes: usize,
    out: mpsc::Sender<Result<Vec<Item>>>,
}

impl Batcher {
    fn read(&mut self, source: impl Read) -> Result<()> {
        let mut decoding = DecodeReaderBytesBuilder::new();
        decoding.utf8_passthru(true).strip_bom(true);
        let text = decoding.build_with_buffer(source, vec![0; BATCH_BYTES])?;
        let mut text = BufReader::with_capacity(BATCH_BYTES, text);
        let (mut line, mut is_first) = (Vec::new(), true);
        for number in 1.. {
            // The next read may wait for a slow writer, which must not hold back what it has said.
            if !text.buffer().contains(&b'\n') {
                self.flush()?;
            }
            line.clear();
            let length =
                text.by_ref().take(LINE_BYTES).read_until(b'\n', &mut line).map_err(unreadable)?;
            let place = Place::Line(number);
            // Files that were joined have a mark each.
            let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
            match line.trim_ascii_start() {
                _ if length == 0 => break,
                [] => continue,
                [b'[', ..] if is_first => return self.read_array(line, text, number),
                _ => is_first = false,
            }
            ensure!(
                (length as u64) < LINE_BYTES,
                "{place} has over {}; put each message on a line of its own",
                Size(LINE_BYTES)
            );
            let form = r#"each message on one line, as {"content": "text"} or as `jq -c` does"#;
            let message = serde_json::from_slice(line.trim_ascii_end())
                .map_err(|cause| not_json(&cause, line, number, form))?;
            self.add(place, message)?;
        }
        Ok(())
    }

    fn read_array(&mut self, first_line: &[u8], rest: impl Read, number: u64) -> Result<()> {
        let messages: Vec<Box<RawValue>> = serde_json::from_reader(first_line.chain(rest))
            .map_err(|cause| not_json(&cause, first_line, number, "one array of messages"))?;
        (1..)
            .zip(messages)
            .try_for_each(|(number, message)| self.add(Place::Entry(number), &message))
    }

    fn add(&mut self, place: Place, message: &RawValue) -> Result<()> {
        let entry =
            entry::read(message, &self.defaults).map_err(|cause| anyhow!("{place}: {cause}"))?;
        self.bytes += message.get().len();
        self.items.push((place, entry));
        if self.items.len() == BATCH_MESSAGES || self.bytes >= BATCH_BYTES {
            self.flush()?;
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        if take(&mut self.bytes) > 0 {
            self.out.blocking_send(Ok(take(&mut self.items)))?;
        }
        Ok(())
    }
}

fn unreadable(cause: impl fmt::Display) -> anyhow::Error {
    anyhow!("cannot read the messages: {cause}")
}

/// The parser counts lines from where it began, which is `first_line`, the input's line `number`.
fn not_json(
    cause: &serde_json::Error,
    first_line: &[u8],
    number: u64,
    form: &str,
) -> anyhow::Error {
    if cause.is_io() {
        return unreadable(cause);
    }
    let advice = match cause.line() {
        1 => fanq_model::text::lookalike_advice(&String::from_utf8_lossy(first_line), 0),
        _ => "",
    };
    let (line, column) = (number + cause.line().saturating_sub(1) as u64, cause.column());
    let cause = cause.to_string();
    let cause = cause.rsplit_once(" at line ").map_or(cause.as_str(), |(what, _)| what);
    anyhow!("line {line}, column {column}: {cause}{advice}; write JSON in UTF-8, with {form}")
}
