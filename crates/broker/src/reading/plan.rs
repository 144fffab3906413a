//! Reads what several readers want together: in the journal's order, in few calls, and with the
//! small gaps between their messages. Each reader gets a copy of its own bytes and no others.

use std::ops::Range;

use bytes::Bytes;
use fanq_engine::Unreadable;
use fanq_journal::{JournalError, JournalReader, Position};
use fanq_model::Location;

use super::blocks::{Block, Run, end_of};

/// About what lies between two messages that were published one after the other.
const RECORD_BYTES: u64 = 128;

/// Consecutive locations that also follow each other in the journal.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub(super) start: u64,
    pub(super) len: usize,
    pub(super) count: usize,
}

impl Span {
    pub(super) fn extent(self) -> Range<u64> {
        self.start..self.start + self.len as u64
    }
}

pub(super) fn spans(locations: &[Location]) -> Vec<Span> {
    let follows = |one: &Location, next: &Location| {
        (end_of(*one)..=end_of(*one) + RECORD_BYTES).contains(&next.position)
    };
    let span = |run: &[Location]| {
        let (start, end) = (run[0].position, end_of(run[run.len() - 1]));
        Span { start, len: (end - start) as usize, count: run.len() }
    };
    locations.chunk_by(follows).map(span).collect()
}

pub(super) fn bytes_in(spans: &[Span]) -> usize {
    spans.iter().map(|span| span.len).sum()
}

/// `bytes` has the spans end to end.
pub(super) fn blocks(spans: &[Span], mut bytes: Bytes) -> impl Iterator<Item = (Block, usize)> {
    spans.iter().map(move |&Span { start, len, count }| {
        (Block { start, bytes: bytes.split_to(len), was_read: true }, count)
    })
}

pub(super) fn runs(spans: &[Span], bytes: Vec<u8>) -> impl Iterator<Item = Run> {
    blocks(spans, bytes.into()).map(|(block, count)| Run { block: Ok(block), count })
}

/// A span, and where its bytes go.
struct Part {
    span: Span,
    reader: usize,
    offset: usize,
}

/// For each reader, its spans end to end. It blocks.
pub(super) fn read_together(
    archive: &dyn JournalReader,
    wanted: &[&[Span]],
) -> Result<Vec<Vec<u8>>, JournalError> {
    let range = |span: Span| Position(span.start)..Position(span.extent().end);
    if let [[only]] = wanted {
        let mut bytes = Vec::with_capacity(only.len);
        return archive.read(&[range(*only)], &mut bytes).map(|()| vec![bytes]);
    }
    let mut parts = Vec::with_capacity(wanted.iter().map(|spans| spans.len()).sum());
    for (reader, spans) in wanted.iter().enumerate() {
        spans.iter().fold(0, |offset, &span| {
            parts.push(Part { span, reader, offset });
            offset + span.len
        });
    }
    parts.sort_unstable_by_key(|part| part.span.start);

    let mut outputs = Vec::from_iter(wanted.iter().map(|spans| vec![0; bytes_in(spans)]));
    let (costs, mut rest) = (archive.read_costs(), &parts[..]);
    let (mut ranges, mut sources, mut read) =
        (Vec::<Range<Position>>::new(), Vec::new(), Vec::new());
    while !rest.is_empty() {
        // The bytes that the call brings, and how many of them come before its last range.
        let (mut bytes, mut before) = (0, 0);
        while let Some(Part { span, .. }) =
            rest.get(sources.len()).filter(|_| bytes < costs.call_bytes)
        {
            let last = match ranges.last_mut() {
                Some(last) if span.start <= last.end.0 + costs.gap_bytes => last,
                _ => {
                    before = bytes;
                    ranges.push_mut(range(*span))
                }
            };
            last.end = last.end.max(range(*span).end);
            bytes = before + (last.end.0 - last.start.0) as usize;
            sources.push(before + (span.start - last.start.0) as usize);
        }
        read.clear();
        read.reserve(bytes);
        archive.read(&ranges, &mut read)?;
        for (Part { span, reader, offset }, &source) in rest.iter().zip(&sources) {
            outputs[*reader][*offset..][..span.len].copy_from_slice(&read[source..][..span.len]);
        }
        rest = &rest[sources.len()..];
        ranges.clear();
        sources.clear();
    }
    Ok(outputs)
}

/// For one reader. It blocks.
pub(super) fn read_alone(archive: &dyn JournalReader, locations: &[Location]) -> Vec<Run> {
    try_read(archive, locations).unwrap_or_else(|_| read_warily(archive, locations))
}

fn try_read(archive: &dyn JournalReader, locations: &[Location]) -> Result<Vec<Run>, JournalError> {
    let spans = spans(locations);
    Ok(runs(&spans, read_together(archive, &[&spans])?.remove(0)).collect())
}

/// After a failure: finds out whose it is, since a bad sector must not count against its neighbours.
pub(super) fn read_warily(archive: &dyn JournalReader, mut rest: &[Location]) -> Vec<Run> {
    let (mut found, mut stride) = (Vec::new(), 1);
    while !rest.is_empty() {
        let tried = &rest[..stride.min(rest.len())];
        let done;
        (done, stride) = match try_read(archive, tried) {
            Ok(runs) => {
                found.extend(runs);
                (tried.len(), 2 * stride)
            }
            Err(_) if tried.len() > 1 => (0, 1),
            Err(error) => {
                let may_pass = !matches!(error, JournalError::Damaged { .. });
                // Its neighbours wait with it: they keep their order, and each try may be slow.
                let is_near = |it: &&Location| it.segment() == rest[0].segment();
                let count = if may_pass { rest.iter().take_while(is_near).count() } else { 1 };
                let block = Err(Unreadable { why: error.to_string(), may_pass });
                (found.push_mut(Run { block, count }).count, 1)
            }
        };
        rest = &rest[done..];
    }
    found
}
