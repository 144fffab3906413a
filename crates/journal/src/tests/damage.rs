//! Damage anywhere in a cleanly stopped journal is refused by name, or costs nothing.

use super::*;

/// A journal with a spare, a reused segment, two checkpoints and a tail of two segments.
fn stopped_journal() -> (SimDisk, History) {
    let disk = SimDisk::new(1);
    let mut cell = open_cell(&disk, 140).unwrap();
    cell.put(&["a", "b", "c", "d"]).unwrap();
    cell.checkpoint().unwrap();
    cell.checkpoint().unwrap();
    cell.trim(u32::MAX).unwrap();
    cell.put(&["e", "f", "g"]).unwrap();
    let history = cell.history.clone();
    cell.close().unwrap();
    (disk, history)
}

/// Whether the start was refused. If not, it must have found every batch.
fn is_refused(path: &Path, damage: impl FnOnce(&SimDisk)) -> bool {
    let (disk, history) = stopped_journal();
    damage(&disk);
    let before = image(&disk);
    match open_cell(&disk, 140) {
        Ok(cell) => {
            assert_eq!(cell.history.batches, history.batches);
            false
        }
        Err(JournalError::Damaged { file, .. } | JournalError::Missing { file }) => {
            assert_eq!(file, path);
            assert!(image(&disk) == before, "a refusal changed the disk");
            true
        }
        Err(other) => panic!("{other}"),
    }
}

#[test]
fn every_flip_truncation_and_deletion_is_refused_or_harmless() {
    let (disk, _) = stopped_journal();
    let files = [
        // Name, whether a change is refused, whether its loss is.
        ("seal", true, true),
        ("3.segment", true, true),
        ("4.segment", true, true),
        ("2.checkpoint", true, false),
        ("1.checkpoint", false, false),
        ("1.spare", false, false),
    ];
    assert_eq!(disk.files().len(), files.len() + 2, "all but the lock and the roster are covered");
    for (name, change_refused, loss_refused) in files {
        let path = &file(name);
        assert_eq!(is_refused(path, |disk| disk.delete(path)), loss_refused, "{name}");
        for at in 0..disk.contents(path).len() {
            let flip = |disk: &SimDisk| disk.edit(path, |bytes| bytes[at] ^= 1 << (at % 8));
            assert_eq!(is_refused(path, flip), change_refused, "{name} flipped at {at}");
            let cut = |disk: &SimDisk| disk.edit(path, |bytes| bytes.truncate(at));
            assert_eq!(is_refused(path, cut), change_refused, "{name} cut at {at}");
        }
    }
}

#[test]
fn a_file_of_another_journal_is_refused() {
    let other = SimDisk::new(2);
    open_cell(&other, 140).unwrap().put(&["a", "b", "c", "d", "e", "f", "x"]).unwrap();
    let path = &file("4.segment");
    assert!(is_refused(path, |disk| disk.edit(path, |bytes| *bytes = other.contents(path))));
}

#[test]
fn a_newer_format_is_refused_by_its_version() {
    for name in ["seal", "3.segment", "2.checkpoint"] {
        let (disk, _) = stopped_journal();
        disk.edit(&file(name), |bytes| {
            bytes[8] = 2;
            let checksum = crc32fast::hash(&bytes[..60]);
            bytes[60..64].copy_from_slice(&checksum.to_le_bytes());
        });
        let message = open_cell(&disk, 140).err().unwrap().to_string();
        assert!(message.contains(&format!("{name} has format version 2")), "{message}");
    }
}

#[test]
fn a_witness_is_found_at_any_distance_from_the_damage() {
    // These put its header on each side of the border between two reads, and across it.
    for len in [81, 80, 79, 60, 41, 40, 39].map(|short| (256 << 10) - short) {
        let disk = SimDisk::new(1);
        let mut cell = open_cell(&disk, 1 << 20).unwrap();
        cell.put(&["a".repeat(len)]).and_then(|()| cell.sync()).unwrap();
        cell.put(&[""]).unwrap();
        disk.edit(&file("1.segment"), |bytes| bytes[64..104].fill(0));
        disk.kill();
        let error = open_cell(&disk, 1 << 20).err();
        assert!(matches!(error, Some(JournalError::Damaged { offset: 64, .. })), "{len}");
    }
}

#[test]
fn a_checkpoints_blocks_cannot_change_places() {
    const BLOCK_BYTES: usize = 8 + (64 << 10);
    let disk = SimDisk::new(1);
    let mut cell = open_cell(&disk, 100).unwrap();
    cell.put(&["0123456789".repeat(20_000)]).unwrap();
    cell.checkpoint().unwrap();
    disk.power_cut();
    assert_eq!(open_cell(&disk, 100).unwrap().history.batches, cell.history.batches);

    let swap =
        |bytes: &mut Vec<u8>| bytes[64 + BLOCK_BYTES..][..2 * BLOCK_BYTES].rotate_left(BLOCK_BYTES);
    disk.edit(&file("1.checkpoint"), swap);
    let error = open_cell(&disk, 100).err();
    assert!(matches!(error, Some(JournalError::Damaged { offset: 65_608, .. })), "{error:?}");
}
