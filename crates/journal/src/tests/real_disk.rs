//! The same journal on the operating system's files.

use std::fs;

use super::*;

fn open_at(dir: &Path) -> Result<FileStore, JournalError> {
    FileStore::open(Arc::new(OsDisk), dir, FileOptions { segment_bytes: 50_000, max_spares: 1 })
}

#[test]
fn a_journal_lives_its_whole_life_on_real_files() {
    let scratch = tempfile::tempdir().unwrap();
    let dir = scratch.path().join("new/data");
    let mut cell = Cell::open(&open_at(&dir).unwrap(), &[]).unwrap();
    assert!(cell.journal.stopped_cleanly);
    assert_eq!(cell.journal.archive.usage().unwrap().stored_bytes, 64);
    // More parts than one system call takes, some of them empty.
    let texts: Vec<_> = (0..2500).map(|number| "x".repeat(number % 3)).collect();
    for _ in 0..3 {
        cell.put(&texts).and_then(|()| cell.sync()).and_then(|()| cell.checkpoint()).unwrap();
        cell.trim(u32::MAX).unwrap();
    }
    cell.put(&texts).and_then(|()| cell.put(&["last"])).unwrap();
    let written = cell.history.batches.clone();
    cell.close().unwrap();

    fs::write(dir.join("cells/main/1.segment"), "not our spelling").unwrap();
    let store = open_at(&dir).unwrap();
    let cell = Cell::open(&store, &[]).unwrap();
    assert!(cell.journal.stopped_cleanly && cell.history.batches == written);
    assert_eq!(read(cell.journal.archive.as_ref(), written.last().unwrap().0, 4).unwrap(), "last");
    let usage = cell.journal.archive.usage().unwrap();
    assert!(usage.segments[0].0 > SegmentId(1));
    assert!((1..=usage.capacity_bytes).contains(&usage.free_bytes));

    drop(cell);
    assert_eq!(store.list().unwrap(), ["main"]);
    store.remove("main").unwrap();
    assert_eq!(fs::read_dir(dir.join("cells")).unwrap().count(), 0);
}

#[test]
fn small_writes_seldom_grow_the_file_and_a_crash_does_not_take_the_zeros_for_a_tear() {
    let dir = tempfile::tempdir().unwrap();
    let cell_dir = dir.path().join("cells/main");
    let size = || fs::metadata(cell_dir.join("0000000001.segment")).unwrap().len();
    let store = open_at(dir.path()).unwrap();
    let mut cell = Cell::open(&store, &[]).unwrap();
    let sizes = (0..10).map(|_| cell.put(&["a"]).and_then(|()| cell.sync()).map(|()| size()));
    assert!(sizes.map(Result::unwrap).is_sorted_by(|one, next| one == next));
    let written = cell.history.batches.clone();
    drop(cell);
    let cell = Cell::open(&store, &[]).unwrap();
    assert!(!cell.journal.stopped_cleanly && cell.history.batches == written);
    assert!(!cell_dir.join("0000000001.torn").exists());
}

#[test]
fn the_directory_is_locked_while_anything_of_it_is_open() {
    let dir = tempfile::tempdir().unwrap();
    let archive =
        Arc::clone(&Cell::open(&open_at(dir.path()).unwrap(), &[]).unwrap().journal.archive);
    assert!(matches!(open_at(dir.path()), Err(JournalError::Locked { .. })));
    drop(archive);
    open_at(dir.path()).unwrap();
}

#[test]
fn an_unusable_directory_gets_one_clear_line() {
    let scratch = tempfile::tempdir().unwrap();
    let plain = scratch.path().join("plain");
    fs::write(&plain, "").unwrap();
    for dir in [plain.join("data"), plain] {
        let message = open_at(&dir).err().unwrap().to_string();
        assert!(message.starts_with(&format!("cannot use {} ", dir.display())), "{message}");
        assert!(message.to_lowercase().contains("not a directory"), "{message}");
        assert!(message.ends_with("--data"), "{message}");
    }
}
