//! No earlier state of a segment passes for the segment, whenever and however it is put back.

use super::salvage::Salvaged;
use super::*;

/// Four batches fill a segment, and a small write lays zeros ahead.
const SEGMENT_BYTES: u32 = 6400;
const SIZES: [usize; 4] = [1, 3000, 2, 3300];

/// Commits `count` batches, and gives what the file held before each.
fn commit_with_copies(disk: &SimDisk, cell: &mut Cell, path: &Path, count: usize) -> Vec<Vec<u8>> {
    let commit = |len: &usize| {
        let copy = disk.contents(path);
        cell.put(&["x".repeat(*len)]).and_then(|()| cell.sync()).unwrap();
        copy
    };
    SIZES.iter().take(count).map(commit).collect()
}

/// The segment to be written next is 1, or 3 in the file that was segment 1.
fn start(disk: &SimDisk, is_reused: bool) -> (FileStore, Cell, SegmentId, PathBuf) {
    let store = open_store(disk, SEGMENT_BYTES).unwrap();
    let mut cell = Cell::open(&store, &[]).unwrap();
    for _ in 0..2 * usize::from(is_reused) {
        cell.put(&SIZES.map(|len| "o".repeat(len))).and_then(|()| cell.sync()).unwrap();
        cell.checkpoint().and_then(|_| cell.checkpoint()).and_then(|_| cell.trim(2)).unwrap();
    }
    let id = cell.journal.next.position.segment();
    (store, cell, id, file(&format!("{}.segment", id.0)))
}

#[track_caller]
fn assert_damaged<T>(outcome: Result<T, JournalError>, path: &Path, case: impl std::fmt::Debug) {
    match outcome.err() {
        Some(JournalError::Damaged { file, .. }) if file == path => {}
        other => panic!("{case:?}: {other:?}"),
    }
}

/// Whether the file was reused, and how many batches the copy has of `count`.
fn copies(count: usize) -> impl Iterator<Item = (bool, usize)> {
    [false, true].into_iter().flat_map(move |reused| (0..count).map(move |age| (reused, age)))
}

#[test]
fn a_start_refuses_an_older_copy_of_any_segment_that_it_needs() {
    let places = ["last", "last, checkpointed", "replayed", "checkpointed", "before a gap"];
    for place in places {
        let count = if place.starts_with("last") { 3 } else { 4 };
        for (is_reused, age) in copies(count) {
            let disk = SimDisk::new(1);
            let (_, mut cell, id, path) = start(&disk, is_reused);
            let copy = commit_with_copies(&disk, &mut cell, &path, count).remove(age);
            if place == "before a gap" {
                cell.put(&["y".repeat(7000)]).and_then(|()| cell.checkpoint()).unwrap();
                cell.checkpoint().unwrap();
                cell.journal.archive.trim(&[SegmentId(id.0 + 1)]).unwrap();
            } else if place.ends_with("checkpointed") {
                cell.checkpoint().unwrap();
            }
            disk.kill();
            disk.edit(&path, |bytes| *bytes = copy);
            let before = image(&disk);
            let opened = Cell::open(&open_store(&disk, SEGMENT_BYTES).unwrap(), &[id]);
            assert_damaged(opened, &path, (place, is_reused, age));
            assert!(image(&disk) == before, "a refusal changed the disk");
        }
    }
}

#[test]
fn a_running_journal_confirms_nothing_into_an_older_copy_even_with_its_seal() {
    for (is_reused, age) in copies(3) {
        for is_closing in [false, true] {
            let (disk, case) = (SimDisk::new(1), (is_reused, age, is_closing));
            let (store, mut cell, _, path) = start(&disk, is_reused);
            let seal = disk.contents(&file("seal"));
            let copy = commit_with_copies(&disk, &mut cell, &path, 3).remove(age);
            disk.edit(&path, |bytes| *bytes = copy);
            disk.edit(&file("seal"), |bytes| *bytes = seal);
            if is_closing {
                _ = cell.close();
            } else {
                assert_damaged(cell.put(&["late"]).and_then(|()| cell.sync()), &path, case);
                drop(cell);
                assert_damaged(Cell::open(&store, &[]), &path, case);
            }
            disk.kill();
            assert_damaged(open_cell(&disk, SEGMENT_BYTES), &path, case);
        }
    }
}

#[test]
fn a_copy_that_undoes_an_unsynced_write_fails_the_sync() {
    let disk = SimDisk::new(1);
    let (_, mut cell, _, path) = start(&disk, false);
    let copy = disk.contents(&path);
    cell.put(&["a"]).unwrap();
    disk.edit(&path, |bytes| *bytes = copy);
    assert_damaged(cell.sync(), &path, ());
}

#[test]
fn a_read_gives_nothing_of_an_older_copy_until_the_whole_file_is_back() {
    for (is_reused, age) in copies(4) {
        let disk = SimDisk::new(1);
        let (_, mut cell, _, path) = start(&disk, is_reused);
        let copy = commit_with_copies(&disk, &mut cell, &path, 4).remove(age);
        let (whole, last) = (disk.contents(&path), cell.history.batches.last().unwrap().0);
        disk.edit(&path, |bytes| *bytes = copy);
        assert_damaged(read(cell.journal.archive.as_ref(), last, 3), &path, (is_reused, age));
        disk.edit(&path, |bytes| *bytes = whole);
        assert_eq!(read(cell.journal.archive.as_ref(), last, 3).unwrap(), "xxx");
    }
}

#[test]
fn a_last_batch_is_found_at_any_distance_from_the_end() {
    // These put its header on each side of the border between two reads, and across it.
    for len in [0, 4055, 4056, 4057, 4095, 4096, 4097, 600_000] {
        let disk = SimDisk::new(1);
        let mut cell = open_cell(&disk, 1 << 20).unwrap();
        cell.put(&["a".into(), "b".repeat(len)]).and_then(|()| cell.close()).unwrap();
        assert_eq!(open_cell(&disk, 1 << 20).unwrap().history.batches.len(), 2, "{len}");
    }
}

#[test]
fn a_repair_takes_no_leftovers_for_what_a_copy_lacks() {
    let disk = SimDisk::new(1);
    let (_, mut cell, _, path) = start(&disk, true);
    let copy = commit_with_copies(&disk, &mut cell, &path, 4).remove(3);
    cell.checkpoint().unwrap();
    let [.., (kept, _), (lost, _)] = cell.history.batches[..] else { unreachable!() };
    disk.kill();
    disk.edit(&path, |bytes| *bytes = copy);
    let store = StoppedStore::open_to_read(Arc::new(disk), Path::new("/var/data")).unwrap();
    let mut survey = store.survey("main", &mut Salvaged::default()).unwrap();
    assert_eq!(survey.read(kept, 2).unwrap().unwrap(), b"xx");
    assert_eq!(survey.read(lost, 2).unwrap(), None);
}
