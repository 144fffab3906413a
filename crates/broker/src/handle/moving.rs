//! Moving messages to another queue: one slice is read while the one before it is stored.

use fanq_engine::{Engine, Moved, Scope};
use fanq_filter::Filter;
use fanq_message::Draft;
use fanq_model::{MessageId, QueueId, Source};
use tokio::task::spawn_blocking;

use crate::error::{CallError, Unavailable};
use crate::handle::cell::Cell;
use crate::handle::progress::{Phase, Progress};
use crate::handle::walk::{SLICE, Walk};

/// Of payloads in one turn, unless the first alone is larger.
const SLICE_BYTES: u64 = 1 << 20;

type Copies = Vec<(MessageId, Draft)>;

struct Reader<'a> {
    cell: &'a Cell,
    walk: Walk<'a>,
    /// Those that match and are yet to be read.
    matches: Vec<MessageId>,
}

impl Reader<'_> {
    /// `None` after the last.
    async fn next(&mut self) -> Result<Option<Copies>, CallError> {
        while self.matches.is_empty() {
            let Some(matches) = self.walk.next_matches(SLICE).await? else { return Ok(None) };
            self.matches = matches;
        }
        let (scope, mut ids) = (self.walk.scope, std::mem::take(&mut self.matches));
        let locate = move |engine: &Engine| {
            let (taken, locations): (Vec<_>, _) =
                engine.payloads(scope, &ids, SLICE_BYTES)?.into_iter().unzip();
            ids.retain(|id| taken.last().is_some_and(|last| id > last));
            Ok(((taken, ids), locations))
        };
        let ((taken, rest), reading) = self.cell.read(locate).await?;
        self.matches = rest;
        let copy = move || -> Result<Copies, CallError> {
            reading.check()?;
            let copies = taken.into_iter().zip(reading.load_blocking());
            copies
                .map(|(id, read)| Ok((id, Draft::moved(&read.map_err(CallError::Damaged)?))))
                .collect()
        };
        spawn_blocking(copy).await.map_err(|_| Unavailable)?.map(Some)
    }
}

impl Cell {
    /// Moves those that `from` holds now and that match, in order.
    pub async fn move_messages(
        &self,
        (from, to): (Source, QueueId),
        (filter, is_dry_run): (Filter, bool),
        progress: &Progress,
    ) -> Result<Moved, CallError> {
        let store = async |copies: Copies, so_far| {
            let bytes = copies.iter().map(|(_, copy)| copy.payload.as_bytes().len()).sum();
            let permit = self.admit(bytes).await?;
            let store = move |engine: &mut Engine| {
                (engine.move_messages((from, to), &copies, so_far, is_dry_run), permit, copies)
            };
            Ok::<_, CallError>(self.run(store).await?.0?)
        };
        let walk = Walk::begin(self, Scope::Backlog(from), filter).await?;
        let phase = if is_dry_run { Phase::Searching } else { Phase::Moving };
        let mut reader =
            Reader { cell: self, walk: walk.showing(phase, progress), matches: Vec::new() };
        // The first is empty, so that what is refused whatever the messages is refused at once.
        let (mut copies, mut so_far) = (Copies::new(), Moved::default());
        loop {
            let (next, stored) = tokio::join!(biased; reader.next(), store(copies, so_far));
            so_far = stored?;
            match next?.filter(|_| so_far.stopped.is_none()) {
                Some(next) => copies = next,
                None => return Ok(so_far),
            }
        }
    }
}
