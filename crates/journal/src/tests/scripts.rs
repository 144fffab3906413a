//! What a start finds after a given history, one case a row.

use super::*;

/// A batch has 100 bytes, so a segment has three: at 64, 164 and 264.
const SEGMENT_BYTES: u32 = 300;
const RECORDS_BYTES: usize = 60;

/// Runs the steps, stops the process, starts again and describes the outcome.
fn reopen_after(script: &str) -> String {
    let disk = SimDisk::new(1);
    let mut segment_bytes = SEGMENT_BYTES;
    let mut needed = Vec::new();
    let mut cell = open_cell(&disk, segment_bytes).ok();
    let mut written = Vec::new();
    let mut list_files = false;
    for step in script.split("; ") {
        let words: Vec<_> = step.split(' ').collect();
        let number = |index: usize| words[index].parse::<u32>().unwrap();
        match (words[0], &mut cell) {
            ("put", Some(cell)) => {
                let texts = words[1..].iter().map(|name| format!("{name:.<RECORDS_BYTES$}"));
                cell.put(&texts.collect::<Vec<_>>()).unwrap();
                written.clone_from(&cell.history.batches);
            }
            ("sync", Some(cell)) => cell.sync().unwrap(),
            ("checkpoint", Some(cell)) => _ = cell.sync().and_then(|()| cell.checkpoint()).unwrap(),
            ("trim", Some(cell)) => cell.trim(u32::MAX).unwrap(),
            ("drop-spares", Some(cell)) => cell.journal.archive.drop_spares().unwrap(),
            ("close", _) => cell.take().unwrap().close().unwrap(),
            ("restart", _) => {
                disk.kill();
                cell = Some(open_cell(&disk, segment_bytes).unwrap());
            }
            ("corrupt" | "behead", _) => {
                let (at, _) = written.iter().find(|(_, text)| text.starts_with(words[1])).unwrap();
                // The first byte of the records, or the last of the header's length.
                let offset = at.offset() as usize - usize::from(words[0] == "behead");
                disk.edit(&file(&format!("{}.segment", at.segment().0)), |b| b[offset] ^= 0x20);
            }
            ("flip", _) => disk.edit(&file(words[1]), |bytes| bytes[number(2) as usize] ^= 1),
            ("resize", _) => disk.edit(&file(words[1]), |b| b.resize(number(2) as usize, 0)),
            ("delete", _) => words[1..].iter().for_each(|name| disk.delete(&file(name))),
            ("copy", _) => disk.edit(&file(words[2]), |b| *b = disk.contents(&file(words[1]))),
            ("repeat-batches", _) => disk.edit(&file(words[1]), |b| b.extend_from_within(64..)),
            ("fill-disk", _) => disk.set_capacity(0),
            ("segment-bytes", _) => segment_bytes = number(1),
            ("need", _) => needed.push(SegmentId(number(1))),
            ("ls", _) => list_files = true,
            _ => panic!("cannot {step}"),
        }
    }

    disk.kill();
    let before = image(&disk);
    match Cell::open(&open_store(&disk, segment_bytes).unwrap(), &needed) {
        Ok(_) if list_files => {
            let files = disk.files();
            let names = files.iter().map(|path| short_name(path));
            names.filter(|name| name.contains('.')).collect::<Vec<_>>().join(" ")
        }
        Ok(cell) => describe(&disk, &cell),
        Err(error) => {
            assert!(image(&disk) == before, "{script}: a refusal changed the disk");
            match error {
                JournalError::Damaged { file, offset, .. } => {
                    format!("damaged: {} at {offset}", short_name(&file))
                }
                JournalError::ReplayRefused { file, offset, .. } => {
                    format!("refused: {} at {offset}", short_name(&file))
                }
                JournalError::Missing { file } => format!("missing: {}", short_name(&file)),
                other => other.to_string(),
            }
        }
    }
}

/// The batches, with those from the checkpoint in brackets.
fn describe(disk: &SimDisk, cell: &Cell) -> String {
    let History { batches, checkpointed, .. } = &cell.history;
    let mut text: String = batches.iter().map(|(_, text)| text.trim_end_matches('.')).collect();
    if cell.journal.checkpoint_bytes > 0 {
        text = format!("[{}]{}", &text[..*checkpointed], &text[*checkpointed..]);
    }
    assert_eq!(cell.journal.tail_bytes, 100 * (batches.len() - checkpointed) as u64);
    if cell.journal.stopped_cleanly {
        text += " clean";
    }
    for (_, bytes) in image(disk).iter().filter(|(path, _)| short_name(path).ends_with("torn")) {
        text += &format!(" torn {}", bytes.len());
    }
    text
}

fn check(cases: &[(&str, &str)]) {
    for (script, expected) in cases {
        assert_eq!(reopen_after(script), *expected, "{script}");
    }
}

#[test]
fn recovery_cuts_a_torn_tail_and_refuses_earlier_damage() {
    check(&[
        ("put a; sync; put b; corrupt b", "a torn 100"),
        ("put a; sync; put b; behead b", "a torn 100"),
        ("put a; sync; put b; resize 1.segment 170", "a torn 6"),
        ("put a; sync; resize 1.segment 512", "a"),
        ("put a; repeat-batches 1.segment", "a torn 100"),
        ("put a b; corrupt a", " torn 200"),
        ("put a b; corrupt a; restart; put c", "c torn 200"),
        ("put a; sync; put b; corrupt a", "damaged: 1.segment at 64"),
        ("put a; sync; put b; behead a", "damaged: 1.segment at 64"),
        ("put a; sync; put b; corrupt a; corrupt b", "damaged: 1.segment at 64"),
        ("put a b c; corrupt c", "damaged: 1.segment at 264"),
        ("put a b c; resize 1.segment 264", "damaged: 1.segment at 264"),
        ("put a b c; resize 1.segment 400", "damaged: 1.segment at 364"),
        ("put a; restart; corrupt a", "damaged: 1.segment at 64"),
        ("put a; flip 1.segment 8", "damaged: 1.segment at 0"),
        ("put a ?", "refused: 1.segment at 164"),
    ]);
}

#[test]
fn the_seal_vouches_for_the_tail_until_the_next_start() {
    check(&[
        ("close", " clean"),
        ("put a b c d; close", "abcd clean"),
        ("put a; close; restart", "a"),
        ("put a; close; restart; put b; corrupt b", "a torn 100"),
        ("put a b; close; corrupt b", "damaged: 1.segment at 164"),
        ("put a b; close; resize 1.segment 164", "damaged: 1.segment at 164"),
        ("put a; close; flip seal 40", "damaged: seal at 0"),
    ]);
}

#[test]
fn a_lost_or_misplaced_file_refuses_the_start() {
    check(&[
        ("put a b c d; delete 1.segment", "missing: 1.segment"),
        ("put a b c d; delete 2.segment", "missing: 2.segment"),
        ("put a b c d e f g; delete 2.segment", "missing: 2.segment"),
        ("put a; close; delete 1.segment", "missing: 1.segment"),
        ("put a; delete seal", "missing: seal"),
        ("put a; delete seal 1.segment", "missing: seal"),
        ("put a b c d; checkpoint; delete 1.segment", "[abcd]"),
        ("put a b c d; checkpoint; delete 1.segment; need 1", "missing: 1.segment"),
        ("put a b c d; checkpoint; copy 2.segment 1.segment; need 1", "damaged: 1.segment at 0"),
        ("put a; checkpoint; resize 1.segment 64", "damaged: 1.segment at 64"),
        ("put a; copy seal 1.segment", "damaged: 1.segment at 0"),
    ]);
}

#[test]
fn only_the_tail_after_the_newest_checkpoint_is_replayed() {
    check(&[
        ("checkpoint; put a", "[]a"),
        ("put a; checkpoint; put b; corrupt a", "[a]b"),
        ("put a b c; checkpoint", "[abc]"),
        ("put a; checkpoint; put b; checkpoint; put c", "[ab]c"),
        ("put a; checkpoint; checkpoint; flip 2.checkpoint 80", "damaged: 2.checkpoint at 64"),
        ("put a; checkpoint; checkpoint; flip 2.checkpoint 30", "damaged: 2.checkpoint at 0"),
        ("put a; checkpoint; checkpoint; flip 1.checkpoint 30", "[a]"),
        ("put a; checkpoint; resize 1.checkpoint 144", "damaged: 1.checkpoint at 144"),
        ("put a; checkpoint; resize 1.checkpoint 160", "damaged: 1.checkpoint at 152"),
        ("put ?; checkpoint", "refused: 1.checkpoint at 144"),
    ]);
}

#[test]
fn trimming_keeps_what_the_older_checkpoint_replays() {
    let twice = "put a b c d; checkpoint; put e f g; checkpoint; trim";
    let nine = "put a b c d e f g h i; checkpoint; checkpoint; checkpoint; trim";
    check(&[
        ("put a b c d; trim; ls", "1.segment 2.segment"),
        ("put a b c d; checkpoint; trim; ls", "1.checkpoint 1.segment 2.segment"),
        (&format!("{twice}; ls"), "1.checkpoint 1.spare 2.checkpoint 2.segment 3.segment"),
        (&format!("{twice}; delete 2.checkpoint"), "[abcd]efg"),
        (&format!("{twice}; delete 1.checkpoint 2.checkpoint"), "missing: 1.segment"),
        (&format!("{nine}; ls"), "1.spare 2.checkpoint 2.spare 3.checkpoint 4.segment"),
        (&format!("{nine}; drop-spares; ls"), "2.checkpoint 3.checkpoint 4.segment"),
    ]);
}

#[test]
fn a_reused_segments_leftovers_are_neither_data_nor_torn() {
    let reused = "put a b c; checkpoint; checkpoint; trim; restart; put d e f";
    check(&[
        (&format!("{reused}; ls"), "1.checkpoint 2.checkpoint 2.segment 3.segment"),
        (reused, "[abc]def"),
        (&format!("{reused}; put g"), "[abc]defg"),
        (&format!("{reused}; put g; close"), "[abc]defg clean"),
        (&format!("{reused}; put g; corrupt g"), "[abc]def torn 100"),
        (&format!("{reused}; put g; flip 3.segment 72"), "[abc]def torn 100"),
        (&format!("{reused}; put g h; flip 3.segment 72"), "[abc]def torn 200"),
        (&format!("{reused}; put g; sync; put h; behead g"), "damaged: 3.segment at 64"),
    ]);
}

#[test]
fn the_segment_size_may_change_between_runs() {
    check(&[
        ("put a b; segment-bytes 100; restart; put c d; ls", "1.segment 2.segment 3.segment"),
        ("put a b; segment-bytes 100; restart; put c d; segment-bytes 900", "abcd"),
        ("put a b c; checkpoint; segment-bytes 900; restart; put d e f g", "[abc]defg"),
    ]);
}

#[test]
fn a_full_disk_still_stops_and_starts() {
    check(&[
        ("put a; fill-disk; close", "a clean"),
        ("put a b; fill-disk", "ab"),
        ("put a b; corrupt b; fill-disk", "a"),
    ]);
}

#[test]
fn only_the_newest_torn_tails_are_kept() {
    let script = "put a; corrupt a; restart; ".repeat(6) + "ls";
    check(&[(&script, "1.segment 3.torn 4.torn 5.torn 6.torn")]);
}
