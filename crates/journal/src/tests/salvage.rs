//! Surveys, replacements and backups of a journal of many segments.

use std::io::Read;

use super::*;
use crate::sim::Random;

const DATA: &str = "/var/data";

#[derive(Default)]
pub(super) struct Salvaged {
    history: History,
    gaps: Vec<(u64, u64)>,
}

impl Replay for Salvaged {
    fn checkpoint(&mut self, snapshot: &mut dyn Read) -> Result<(), ReplayError> {
        self.history.checkpoint(snapshot)
    }

    fn batch(&mut self, position: Position, records: &[u8]) -> Result<(), ReplayError> {
        self.history.batch(position, records)
    }

    fn needed_segments(&mut self) -> Vec<SegmentId> {
        Vec::new()
    }
}

impl Salvager for Salvaged {
    fn gap(&mut self, first: Sequence, last: Option<Sequence>) {
        self.gaps.push((first.0, last.map_or(u64::MAX, |last| last.0)));
    }
}

/// Batches 1 to 40, each holding its number, with checkpoints after 10 and 20.
fn journal(seed: u64) -> SimDisk {
    let disk = SimDisk::new(seed);
    let mut cell = open_cell(&disk, 300).unwrap();
    for number in 1..=40 {
        cell.put(&[number.to_string()]).and_then(|()| cell.sync()).unwrap();
        if number == 10 || number == 20 {
            cell.checkpoint().unwrap();
        }
    }
    cell.close().unwrap();
    disk
}

fn survey(disk: &SimDisk, dir: &str) -> (Vec<Damage>, Salvaged) {
    let store = StoppedStore::open_to_read(Arc::new(disk.clone()), Path::new(dir)).unwrap();
    let mut salvaged = Salvaged::default();
    (store.survey("main", &mut salvaged).unwrap().faults, salvaged)
}

#[test]
fn a_survey_names_any_damage_and_accounts_for_every_batch() {
    for seed in 0..430 {
        let (disk, mut random) = (journal(seed), Random(!seed));
        let files: Vec<_> = image(&disk).into_iter().filter(|it| !it.1.is_empty()).collect();
        let (path, bytes) = &files[random.below(files.len() as u64) as usize];
        let offset = random.below(bytes.len() as u64) as usize;
        let how = random.below(3);
        match how {
            0 => disk.edit(path, |bytes| bytes[offset] ^= 1 << random.below(8)),
            1 => disk.edit(path, |bytes| bytes.truncate(offset)),
            _ => disk.delete(path),
        }
        let before = image(&disk);
        let (faults, Salvaged { history, gaps }) = survey(&disk, DATA);
        assert_eq!(image(&disk), before, "seed {seed}");

        // A checkpoint may be absent, and so may a segment that no checkpoint replays.
        let may_go = *path == file("1.segment") || short_name(path).ends_with("checkpoint");
        let is_named = faults.iter().any(|it| it.file == *path && it.offset <= offset as u64);
        assert!(is_named || (how == 2 && may_go), "seed {seed}: {path:?}, {faults:?}");
        assert!(!faults.is_empty() || open_cell(&disk, 300).is_ok(), "seed {seed}");
        let is_lost = |number: &u64| gaps.iter().any(|gap| (gap.0..=gap.1).contains(number));
        let found: Vec<u64> = history.batches.iter().map(|it| it.1.parse().unwrap()).collect();
        assert_eq!(found, Vec::from_iter((1..=40).filter(|it| !is_lost(it))), "seed {seed}");
        assert!(found.len() >= if how == 0 { 39 } else { 34 }, "seed {seed}: {gaps:?}");
    }
}

fn repair(disk: &SimDisk) -> Result<(), JournalError> {
    let store = StoppedStore::open_to_repair(Arc::new(disk.clone()), Path::new(DATA))?;
    let mut salvaged = Salvaged::default();
    let mut survey = store.survey("main", &mut salvaged)?;
    if !survey.faults.is_empty() {
        store.replace("main", &mut survey, |_, journal| {
            let cell = Cell { journal, history: salvaged.history };
            cell.checkpoint().and_then(|_| cell.close())
        })?;
    }
    Ok(())
}

#[test]
fn a_crash_at_any_step_of_a_repair_loses_nothing() {
    for seed in 0..4 {
        for steps in 0.. {
            let disk = journal(seed * 1000 + steps);
            disk.edit(&file("5.segment"), |bytes| bytes[70] ^= 1);
            let originals = image(&disk);
            disk.fail_after(steps);
            let finished = repair(&disk).is_ok();
            disk.power_cut();
            disk.heal();
            match open_cell(&disk, 300) {
                Ok(cell) => assert_eq!(cell.history.batches.len(), 39, "{steps}"),
                Err(error) => assert!(!finished && matches!(error, JournalError::Damaged { .. })),
            }
            repair(&disk).unwrap();
            assert_eq!(open_cell(&disk, 300).unwrap().history.batches.len(), 39, "{steps}");
            for (path, bytes) in originals.iter().filter(|it| !it.1.is_empty()) {
                let kept = path.to_str().unwrap().replace("main", "main.damaged-1");
                assert_eq!(disk.contents(Path::new(&kept)), *bytes, "{steps}");
            }
            if finished {
                break;
            }
        }
    }
}

#[test]
fn a_backup_that_a_crash_cuts_short_is_whole_or_does_not_pass() {
    let target = Path::new("/var/copy");
    for steps in 0.. {
        let disk = journal(steps);
        disk.fail_after(steps);
        let finished = back_up(Arc::new(disk.clone()), Path::new(DATA), target).is_ok();
        disk.power_cut();
        disk.heal();
        let store = StoppedStore::open_to_read(Arc::new(disk.clone()), target);
        if store.is_ok_and(|store| store.list().unwrap() == ["main"]) || finished {
            let (faults, salvaged) = survey(&disk, "/var/copy");
            let is_whole = faults.is_empty() && salvaged.history.batches.len() == 40;
            assert!(is_whole || !(finished || faults.is_empty()), "{steps}: {faults:?}");
        }
        if finished {
            break;
        }
    }
}
