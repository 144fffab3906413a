//! What every store promises, as tests. [`store_contract`](crate::store_contract) lists them.

mod cell;

use std::sync::Arc;

pub use self::cell::{Cell, History, read};
use crate::{JournalError, Position, SegmentId, Store};

/// Two batches of `LINE` fill a segment.
pub const SEGMENT_BYTES: u32 = 300;
const LINE: &str =
    "0123456789abcdefghijklmnopqrstuvwxyz0123456789abcdefghijklmnopqrstuvwxyz0123456789";

/// Passes the name of each promise below to a macro that makes tests of them. Each takes an empty
/// store whose segments have [`SEGMENT_BYTES`].
#[macro_export]
macro_rules! store_contract {
    ($tests:ident) => {
        $tests! {
            what_was_synced_is_replayed_at_its_position,
            only_a_close_is_a_clean_stop,
            a_read_gives_each_range_and_stays_within_what_was_written,
            a_checkpoint_stands_in_for_the_batches_before_it,
            a_checkpoint_that_is_given_up_harms_nothing,
            trimming_spares_what_either_checkpoint_replays,
            a_batch_can_end_its_segment_early,
            shredding_removes_only_what_neither_checkpoint_replays,
            a_needed_segment_that_is_gone_stops_the_opening,
            records_that_cannot_be_understood_stop_the_opening,
            an_earlier_opening_can_change_nothing,
            calls_that_would_corrupt_the_journal_are_refused,
            a_removed_journal_comes_back_empty
        }
    };
}

fn open(store: &dyn Store) -> Cell {
    Cell::open(store, &[]).unwrap()
}

fn filled(store: &dyn Store, lines: usize) -> Cell {
    let mut cell = open(store);
    cell.put(&vec![LINE; lines]).and_then(|()| cell.sync()).unwrap();
    cell
}

fn crash(cell: Cell) -> History {
    cell.history
}

fn segments(cell: &Cell) -> Vec<u32> {
    cell.journal.archive.usage().unwrap().segments.iter().map(|(id, _)| id.0).collect()
}

fn is_misuse<T>(result: Result<T, JournalError>) -> bool {
    matches!(result, Err(JournalError::Misuse { .. }))
}

pub fn what_was_synced_is_replayed_at_its_position(store: &dyn Store) {
    let large = "x".repeat(9 << 20);
    let mut written = History::default();
    for texts in [&["a"][..], &[LINE, LINE], &[LINE, "b", LINE, "c"], &[&large], &["d"], &[]] {
        let mut cell = open(store);
        assert!(cell.history == written, "before {} more", texts.len());
        cell.put(texts).and_then(|()| cell.sync()).unwrap();
        written = crash(cell);
    }
}

pub fn only_a_close_is_a_clean_stop(store: &dyn Store) {
    let mut cell = open(store);
    assert!(cell.journal.stopped_cleanly, "there was no run before");
    cell.put(&["unsynced"]).and_then(|()| cell.close()).unwrap();
    let cell = open(store);
    assert_eq!((cell.journal.stopped_cleanly, crash(cell).batches.len()), (true, 1));
    assert!(!open(store).journal.stopped_cleanly, "though that run wrote nothing");
}

pub fn a_read_gives_each_range_and_stays_within_what_was_written(store: &dyn Store) {
    let mut cell = open(store);
    for text in ["abc", "defg"] {
        cell.put(&[text]).and_then(|()| cell.sync()).unwrap();
    }
    let (archive, first) = (&cell.journal.archive, cell.history.batches[0].0);
    let range = |from, to| Position(first.0 + from)..Position(first.0 + to);
    let mut bytes = b">".to_vec();
    archive.read(&[range(0, 1), range(2, 3), range(44, 47)], &mut bytes).unwrap();
    assert_eq!(bytes, b">acefg");
    let both = read(&**archive, first, 47).unwrap();
    assert!(both.starts_with("abc") && both.ends_with("defg"), "{both:?}");
    assert!(read(archive.as_ref(), cell.history.batches[1].0, 5).is_err());
}

pub fn a_checkpoint_stands_in_for_the_batches_before_it(store: &dyn Store) {
    let mut cell = filled(store, 3);
    cell.put(&["y".repeat(3 << 20)]).and_then(|()| cell.sync()).unwrap();
    let bytes = cell.checkpoint().unwrap();
    cell.put(&["after"]).and_then(|()| cell.sync()).unwrap();
    let written = crash(cell);
    let Cell { journal, history } = open(store);
    assert!(history.batches == written.batches);
    assert_eq!((history.checkpointed, journal.checkpoint_bytes), (4, bytes));
    assert_eq!(journal.tail_bytes, 45);
}

pub fn a_checkpoint_that_is_given_up_harms_nothing(store: &dyn Store) {
    let mut cell = filled(store, 1);
    let given_up = cell.journal.archive.write_checkpoint(cell.journal.next, &mut |out| {
        out.write_all(&vec![b'?'; 2 << 20])?;
        Err(std::io::Error::other("no"))
    });
    assert!(given_up.is_err());
    cell.put(&["more"]).and_then(|()| cell.sync()).unwrap();
    let written = crash(cell);
    assert_eq!(open(store).history, written);
}

pub fn trimming_spares_what_either_checkpoint_replays(store: &dyn Store) {
    let mut cell = open(store);
    for left in [&[1, 2][..], &[2, 3], &[3, 4]] {
        cell.put(&[LINE, LINE]).and_then(|()| cell.sync()).unwrap();
        cell.checkpoint().and_then(|_| cell.trim(u32::MAX)).unwrap();
        assert_eq!(segments(&cell), left);
    }
    assert!(is_misuse(read(cell.journal.archive.as_ref(), cell.history.batches[0].0, 1)));
    let written = crash(cell);
    let cell = open(store);
    assert_eq!((segments(&cell), cell.history.batches), (vec![3, 4], written.batches));
}

pub fn a_batch_can_end_its_segment_early(store: &dyn Store) {
    let mut cell = open(store);
    cell.put(&["a"]).and_then(|()| cell.put_last("b")).and_then(|()| cell.put_last("c")).unwrap();
    cell.put(&["d"]).and_then(|()| cell.put_last("e")).and_then(|()| cell.sync()).unwrap();
    let (next, written) = (cell.journal.next, crash(cell));
    let places = Vec::from_iter(written.batches.iter().map(|(at, _)| at.segment().0));
    assert_eq!(places, [1, 1, 2, 3, 3]);
    let mut cell = open(store);
    assert_eq!((cell.journal.next, &cell.history), (next, &written));
    for (at, text) in &written.batches {
        assert_eq!(&read(cell.journal.archive.as_ref(), *at, 1).unwrap(), text);
    }
    cell.checkpoint().and_then(|_| cell.put(&["f"])).and_then(|()| cell.sync()).unwrap();
    assert_eq!(crash(cell).batches, open(store).history.batches);
}

pub fn shredding_removes_only_what_neither_checkpoint_replays(store: &dyn Store) {
    let mut cell = filled(store, 4);
    cell.put_last("short").and_then(|()| cell.sync()).unwrap();
    let archive = Arc::clone(&cell.journal.archive);
    cell.checkpoint().and_then(|_| archive.shred(&[SegmentId(3)])).unwrap();
    assert_eq!(segments(&cell), [1, 2, 3, 4], "one checkpoint frees nothing");
    cell.checkpoint().and_then(|_| cell.trim(2)).unwrap();
    assert!(archive.shred(&[SegmentId(3)]).unwrap());
    assert_eq!((segments(&cell), archive.usage().unwrap().spare_bytes), (vec![2, 4], 0));
    assert!(is_misuse(read(archive.as_ref(), cell.history.batches[4].0, 1)));
    assert!(archive.shred(&[SegmentId(3)]).unwrap(), "it has gone already");
    let written = crash(cell);
    let cell = open(store);
    assert!(archive.shred(&[SegmentId(2)]).is_err(), "that opening has ended");
    assert_eq!((segments(&cell), cell.history.batches), (vec![2, 4], written.batches));
}

pub fn a_needed_segment_that_is_gone_stops_the_opening(store: &dyn Store) {
    let cell = filled(store, 2);
    cell.checkpoint().and_then(|_| cell.checkpoint()).and_then(|_| cell.trim(2)).unwrap();
    crash(cell);
    let error = Cell::open(store, &[SegmentId(1)]).err().expect("a refusal");
    assert!(error.to_string().contains("is missing"), "{error}");
}

pub fn records_that_cannot_be_understood_stop_the_opening(store: &dyn Store) {
    let mut cell = open(store);
    cell.put(&["a", "?"]).and_then(|()| cell.close()).unwrap();
    for _ in 0..2 {
        let error = Cell::open(store, &[]).err().expect("a refusal");
        assert!(error.to_string().ends_with("unknown record kind"), "a second remedy: {error}");
    }
}

pub fn an_earlier_opening_can_change_nothing(store: &dyn Store) {
    for is_trim in [true, false] {
        let cell = filled(store, 2);
        cell.checkpoint().and_then(|_| cell.checkpoint()).unwrap();
        let (old, next) = (Arc::clone(&cell.journal.archive), cell.journal.next);
        let written = crash(cell);
        let later = open(store);
        match is_trim {
            true => assert!(old.trim(&[SegmentId(1)]).is_err()),
            false => assert!(old.write_checkpoint(next, &mut |_| Ok(())).is_err()),
        }
        assert_eq!(read(later.journal.archive.as_ref(), written.batches[0].0, 3).unwrap(), "012");
        assert_eq!(crash(later).batches, open(store).history.batches);
    }
}

pub fn calls_that_would_corrupt_the_journal_are_refused(store: &dyn Store) {
    for name in ["", "../up", "Main", "main.new", "a';"] {
        assert!(is_misuse(store.open(name, &mut History::default())), "{name}");
    }
    let mut cell = open(store);
    let start = cell.journal.next;
    cell.put(&["a"]).unwrap();
    assert!(is_misuse(cell.checkpoint()), "the batch is not synced");
    cell.sync().and_then(|()| cell.checkpoint()).unwrap();
    cell.journal.next = start;
    assert!(is_misuse(cell.checkpoint()), "it is older than the newest");
    assert!(is_misuse(cell.put(&["b"])), "its place is taken");
}

pub fn a_removed_journal_comes_back_empty(store: &dyn Store) {
    let cell = filled(store, 3);
    cell.checkpoint().and_then(|_| cell.close()).unwrap();
    drop(store.open("other", &mut History::default()).unwrap());
    assert_eq!(store.list().unwrap(), ["main", "other"]);
    store.remove("main").unwrap();
    assert_eq!(store.list().unwrap(), ["other"]);
    assert_eq!(open(store).history, History::default());
}
