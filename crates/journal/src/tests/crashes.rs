//! Random work with a fault at a random step, recovery included, checked against a model.

use super::*;
use crate::sim::Random;

/// What the journal has promised so far.
#[derive(Default)]
struct Model {
    written: Vec<(Position, String)>,
    durable: usize,
    checkpointed: usize,
    /// Segments from this one on were never called dead.
    first_live: u32,
}

impl Model {
    fn accept_recovery(&mut self, cell: &Cell) {
        let History { batches, checkpointed, .. } = &cell.history;
        assert!(self.written.starts_with(batches), "a batch was altered, or came back");
        assert!(batches.len() >= self.durable, "a durable batch was lost");
        assert!(*checkpointed >= self.checkpointed, "a durable checkpoint was lost");
        assert_eq!(cell.journal.next.sequence.0, batches.len() as u64 + 1);
        self.written.clone_from(batches);
        self.durable = batches.len();
        self.checkpointed = *checkpointed;
    }

    fn live(&self) -> impl Iterator<Item = &(Position, String)> {
        self.written.iter().filter(|(position, _)| position.segment().0 >= self.first_live)
    }

    fn read_back(&self, cell: &Cell) -> Result<(), JournalError> {
        for (position, text) in self.live() {
            let len = text.len() as u32;
            assert_eq!(read(cell.journal.archive.as_ref(), *position, len)?, *text);
        }
        Ok(())
    }
}

/// One life of the process, up to its first error.
fn live_once(disk: &SimDisk, model: &mut Model, random: &mut Random) -> Result<(), JournalError> {
    let store = open_store(disk, [200, 900, 2500][random.below(3) as usize])?;
    let needed: Vec<_> = model.live().map(|(position, _)| position.segment()).collect();
    let durable_live = needed.len().saturating_sub(model.written.len() - model.durable);
    let mut cell = Cell::open(&store, &needed[..durable_live])?;
    model.accept_recovery(&cell);
    for _ in 0..random.below(24) {
        match random.below(10) {
            0..=3 => {
                // Few sizes, so that a new batch often ends where a lost one did.
                let mut text =
                    |_| format!("{:016x}", random.next()).repeat(1 << (random.below(3) * 2));
                let texts: Vec<_> = (0..3).map(&mut text).collect();
                let result = cell.put(&texts[random.below(3) as usize..]);
                model.written.clone_from(&cell.history.batches);
                result?;
            }
            4..=7 => {
                cell.sync()?;
                model.durable = model.written.len();
                // A failed checkpoint or trim must harm nothing, so life goes on.
                if random.below(2) == 0 && cell.checkpoint().is_ok() {
                    model.checkpointed = model.durable;
                    let current = cell.journal.next.position.segment().0;
                    model.first_live = model.first_live.max(current.saturating_sub(1));
                    _ = cell.trim(model.first_live);
                }
            }
            8 => model.read_back(&cell)?,
            _ if random.below(4) == 0 => _ = cell.journal.archive.drop_spares(),
            _ => _ = cell.trim(model.first_live),
        }
    }
    if random.below(4) == 0 {
        cell.close()?;
        model.durable = model.written.len();
    }
    Ok(())
}

fn simulate(seed: u64) {
    let (disk, mut random, mut model) = (SimDisk::new(seed), Random(!seed), Model::default());
    for _ in 0..10 {
        let horizon = [30, 60, 200][random.below(3) as usize];
        match random.below(8) {
            0..=3 => disk.fail_after(random.below(horizon)),
            4..=6 => disk.fail_once_after(random.below(horizon)),
            _ => disk.set_capacity(disk.used_bytes() + random.below(3000)),
        }
        match live_once(&disk, &mut model, &mut random) {
            Ok(()) | Err(JournalError::Io { .. } | JournalError::Unwritable { .. }) => {}
            Err(error) => panic!("{error}"),
        }
        disk.set_capacity(u64::MAX);
        if random.below(2) == 0 { disk.power_cut() } else { disk.kill() }
    }
    disk.power_cut();
    let cell = open_cell(&disk, 900).unwrap();
    model.accept_recovery(&cell);
    model.read_back(&cell).unwrap();
    let counted =
        |path: &Path| short_name(path).contains('.') && !short_name(path).ends_with("torn");
    let stored: usize = image(&disk).iter().filter(|f| counted(f.0)).map(|f| f.1.len()).sum();
    assert_eq!(cell.journal.archive.usage().unwrap().stored_bytes, stored as u64);
}

#[test]
fn no_crash_loses_a_durable_batch_or_looks_like_damage() {
    let seeds = std::env::var("JOURNAL_SEEDS").map_or(1000, |count| count.parse().unwrap());
    for seed in 0..seeds {
        assert!(std::panic::catch_unwind(|| simulate(seed)).is_ok(), "simulate({seed}) failed");
    }
}

#[test]
fn what_is_replayed_after_a_failed_sync_is_durable() {
    for seed in 0..20 {
        let disk = SimDisk::new(seed);
        let store = open_store(&disk, 1 << 20).unwrap();
        let mut cell = Cell::open(&store, &[]).unwrap();
        cell.put(&["a".repeat(2000), "b".repeat(2000)]).unwrap();
        disk.fail_next_sync();
        assert!(matches!(cell.sync(), Err(JournalError::Io { .. })));
        assert!(matches!(cell.sync(), Err(JournalError::Stopped { .. })));
        assert!(matches!(cell.put(&["c"]), Err(JournalError::Stopped { .. })));
        assert!(matches!(cell.close(), Err(JournalError::Stopped { .. })));

        let replayed = Cell::open(&store, &[]).unwrap().history;
        assert_eq!(replayed.batches.len(), 2);
        disk.power_cut();
        assert_eq!(open_cell(&disk, 1 << 20).unwrap().history, replayed, "seed {seed}");
    }
}

#[test]
fn a_journal_is_removed_whole_or_not_at_all() {
    for (step, seed) in (0..8).flat_map(|step| (0..40).map(move |seed| (step, seed))) {
        let disk = SimDisk::new(seed);
        let store = open_store(&disk, 100).unwrap();
        Cell::open(&store, &[]).unwrap().put(&["a", "b"]).unwrap();
        disk.fail_after(step);
        let removed = store.remove("main").is_ok();
        if seed % 2 == 0 {
            disk.kill();
            open_store(&disk, 100).unwrap();
        }
        disk.power_cut();

        let store = open_store(&disk, 100).unwrap();
        if store.list().unwrap().is_empty() {
            assert_eq!(disk.files(), [Path::new("/var/data/lock")]);
        } else {
            assert!(!removed, "step {step}, seed {seed}");
            assert_eq!(Cell::open(&store, &[]).unwrap().history.batches.len(), 2);
        }
    }
}

#[test]
fn a_clean_stop_and_the_start_after_it_are_both_durable() {
    for seed in 0..20 {
        let disk = SimDisk::new(seed);
        open_cell(&disk, 900).unwrap().close().unwrap();
        for clean in [true, false] {
            disk.power_cut();
            assert_eq!(open_cell(&disk, 900).unwrap().journal.stopped_cleanly, clean, "{seed}");
        }
    }
}

#[test]
fn a_reused_file_never_comes_back_under_its_old_name() {
    for (step, seed) in (0..12).flat_map(|step| (0..20).map(move |seed| (step, seed))) {
        let disk = SimDisk::new(seed);
        let mut cell = open_cell(&disk, 100).unwrap();
        cell.put(&["a"]).and_then(|()| cell.checkpoint()).and_then(|_| cell.checkpoint()).unwrap();
        cell.trim(2).unwrap();
        disk.fail_after(step);
        _ = cell.put(&["b"]);
        disk.power_cut();
        let old = file("1.segment");
        let number_in_header = image(&disk).get(&old).map(|bytes| bytes[24]);
        assert!(number_in_header.is_none_or(|number| number == 1), "step {step}, seed {seed}");
    }
}
