//! What an open journal on files promises while its disk fails, or other threads race with it.

use super::*;

macro_rules! on_files {
    ($($promise:ident),*) => {$(
        #[test]
        fn $promise() {
            contract::$promise(&open_store(&SimDisk::new(1), contract::SEGMENT_BYTES).unwrap());
        }
    )*};
}

crate::store_contract!(on_files);

fn is_misuse<T>(result: Result<T, JournalError>) -> bool {
    matches!(result, Err(JournalError::Misuse { .. }))
}

#[test]
fn a_read_never_returns_a_reused_segments_leftovers() {
    let disk = SimDisk::new(1);
    let mut cell = open_cell(&disk, 300).unwrap();
    let long = "x".repeat(900);
    cell.put(&[&long]).and_then(|()| cell.checkpoint()).and_then(|_| cell.checkpoint()).unwrap();
    cell.trim(2).unwrap();
    cell.put(&[&long, "abc"]).unwrap();

    let (archive, at) = (Arc::clone(&cell.journal.archive), cell.history.batches[2].0);
    assert_eq!(archive.describe(at), "/var/data/cells/main/0000000003.segment at offset 104");
    assert_eq!(read(archive.as_ref(), at, 2).unwrap(), "ab");
    assert_eq!(read(archive.as_ref(), at, 3).unwrap(), "abc");
    assert!(matches!(
        read(archive.as_ref(), at, 4),
        Err(JournalError::Damaged { offset: 104, .. })
    ));
    assert!(is_misuse(read(archive.as_ref(), cell.history.batches[0].0, 1)), "it was trimmed");
    let usage = archive.usage().unwrap();
    assert_eq!(usage.segments, [(SegmentId(2), 1004), (SegmentId(3), 1004)]);
    assert_eq!((usage.replay_from, usage.spare_bytes), (2, 0));

    cell.put(&["y".repeat(200)]).unwrap();
    disk.power_cut();
    let archive = open_cell(&disk, 300).unwrap().journal.archive;
    assert!(read(archive.as_ref(), at, 3 + 40 + 200).unwrap().ends_with(&"y".repeat(200)));
}

#[test]
fn a_failed_checkpoint_leaves_nothing_behind() {
    let disk = SimDisk::new(1);
    let mut cell = open_cell(&disk, 100).unwrap();
    cell.put(&["a".repeat(100_000)]).unwrap();
    let (before, archive) = (image(&disk), &cell.journal.archive);

    let given_up =
        archive.write_checkpoint(cell.journal.next, &mut |_| Err(std::io::Error::other("no")));
    assert!(given_up.is_err() && image(&disk) == before);

    disk.set_capacity(disk.used_bytes() + 1000);
    let careless = archive.write_checkpoint(cell.journal.next, &mut |out| {
        _ = out.write_all(&[0; 100_000]);
        disk.set_capacity(u64::MAX);
        Ok(())
    });
    assert!(careless.unwrap_err().is_out_of_space() && image(&disk) == before);

    for step in 0.. {
        disk.fail_once_after(step);
        if cell.checkpoint().is_ok() {
            break;
        }
        assert!(image(&disk) == before, "step {step}");
    }
}

#[test]
fn a_reopened_journal_is_safe_from_its_old_reader() {
    let disk = SimDisk::new(1);
    let store = open_store(&disk, 100).unwrap();
    let mut cell = Cell::open(&store, &[]).unwrap();
    cell.put(&["a"]).unwrap();
    assert!(is_misuse(Cell::open(&store, &[])));
    assert!(is_misuse(store.remove("main")));

    let Opened { appender, archive, next, .. } = cell.journal;
    drop(appender);
    let _reopened = Cell::open(&store, &[]).unwrap();
    let errors = [
        read(archive.as_ref(), cell.history.batches[0].0, 1).err(),
        archive.write_checkpoint(next, &mut |_| Ok(())).err(),
        archive.trim(&[SegmentId(1)]).err(),
        archive.drop_spares().err(),
    ];
    assert!(errors.iter().all(|e| matches!(e, Some(JournalError::Stopped { .. }))), "{errors:?}");
}

#[test]
fn a_held_sync_blocks_neither_reads_nor_a_power_cut() {
    for cut in [false, true] {
        let disk = SimDisk::new(1);
        let mut cell = open_cell(&disk, 900).unwrap();
        cell.put(&["a"]).unwrap();
        let (archive, at) = (Arc::clone(&cell.journal.archive), cell.history.batches[0].0);
        disk.hold_syncs(true);
        let syncing = std::thread::spawn(move || cell.sync());
        disk.wait_for_held_sync();
        assert_eq!(read(archive.as_ref(), at, 1).unwrap(), "a");
        if cut {
            disk.power_cut()
        } else {
            disk.hold_syncs(false)
        }
        assert_eq!(syncing.join().unwrap().is_err(), cut);
        assert_eq!(archive.usage().is_err(), cut, "a store dies with the power");
    }
}

#[test]
fn a_read_that_races_with_reuse_fails_rather_than_return_other_bytes() {
    let disk = SimDisk::new(1);
    let mut cell = open_cell(&disk, 100).unwrap();
    cell.put(&["a"]).and_then(|()| cell.checkpoint()).and_then(|_| cell.checkpoint()).unwrap();
    let (archive, at) = (Arc::clone(&cell.journal.archive), cell.history.batches[0].0);
    disk.before_next_read(move || cell.trim(2).and_then(|()| cell.put(&["b", "c"])).unwrap());
    assert!(is_misuse(read(archive.as_ref(), at, 1)));
}
