//! A disk in memory that does the worst that `docs/storage-format.md` allows a real one.
//!
//! This file holds the controls. The same seed and the same calls give the same bytes.

mod operations;
mod tree;

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::{Condvar, Mutex};

pub(crate) use tree::Random;
use tree::{File, Node};

/// Clones share one disk.
#[derive(Clone)]
pub struct SimDisk {
    machine: Arc<Machine>,
    /// The run that this handle dies with. The test's own handles have none.
    run: Option<u64>,
}

struct Machine {
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    root: Node,
    random: Random,
    /// Counts crashes.
    run: u64,
    locks: BTreeSet<PathBuf>,
    capacity_bytes: u64,
    operations: u64,
    faults: Faults,
    held_syncs: usize,
}

#[derive(Default)]
struct Faults {
    /// The values of `operations` at which one fails.
    failing: std::ops::Range<u64>,
    fail_next_sync: bool,
    hold_syncs: bool,
    #[cfg(test)]
    before_next_read: Option<Box<dyn FnOnce() + Send>>,
}

impl SimDisk {
    /// An empty disk of 1 TiB.
    pub fn new(seed: u64) -> Self {
        let state = State {
            root: Node::Dir(Arc::default()),
            random: Random(seed),
            run: 0,
            locks: BTreeSet::new(),
            capacity_bytes: 1 << 40,
            operations: 0,
            faults: Faults::default(),
            held_syncs: 0,
        };
        let machine = Machine { state: Mutex::new(state), changed: Condvar::new() };
        Self { machine: Arc::new(machine), run: None }
    }

    /// Does what [`kill`](Self::kill) does, and loses any part of what was not synced: sectors,
    /// sizes, new names, renames and removals.
    pub fn power_cut(&self) {
        self.control(|state| {
            state.end_run();
            state.root.lose_power(&mut state.random);
        });
    }

    /// Ends the process but not the machine: every store on this disk fails from now on, its lock
    /// is free, and faults and holds are lifted. Unsynced writes stay visible, and unsynced.
    pub fn kill(&self) {
        self.control(State::end_run);
    }

    /// Files count by their length. At capacity none can grow or be created.
    pub fn set_capacity(&self, bytes: u64) {
        self.control(|state| state.capacity_bytes = bytes);
    }

    pub fn used_bytes(&self) -> u64 {
        self.control(|state| state.root.bytes())
    }

    /// Lets so many more operations succeed, then fails all until a crash or [`heal`](Self::heal).
    pub fn fail_after(&self, operations: u64) {
        self.control(|state| {
            state.faults.failing = state.operations.saturating_add(operations)..u64::MAX;
        });
    }

    /// Lets so many more operations succeed, then fails one.
    pub fn fail_once_after(&self, operations: u64) {
        self.control(|state| {
            let failing = state.operations.saturating_add(operations);
            state.faults.failing = failing..failing.saturating_add(1);
        });
    }

    /// Fails the next sync of a file. Any part of its unsynced writes will then never reach the
    /// disk, though reads show them until the power is cut.
    pub fn fail_next_sync(&self) {
        self.control(|state| state.faults.fail_next_sync = true);
    }

    /// Lifts all faults and holds.
    pub fn heal(&self) {
        self.control(|state| state.faults = Faults::default());
    }

    /// While set, every sync blocks before it has any effect.
    pub fn hold_syncs(&self, hold: bool) {
        self.control(|state| state.faults.hold_syncs = hold);
    }

    /// Blocks until a sync is being held, so that a test need not sleep.
    pub fn wait_for_held_sync(&self) {
        let mut state = self.machine.state.lock();
        self.machine.changed.wait_while(&mut state, |state| state.held_syncs == 0);
    }

    /// Runs `race` where another thread could have: just before the next read.
    #[cfg(test)]
    pub(crate) fn before_next_read(&self, race: impl FnOnce() + Send + 'static) {
        self.control(|state| state.faults.before_next_read = Some(Box::new(race)));
    }

    /// Every file, as an absolute path, in order.
    pub fn files(&self) -> Vec<PathBuf> {
        self.control(|state| state.root.files("/".into()))
    }

    /// Panics if there is no such file, as do [`edit`](Self::edit) and [`delete`](Self::delete).
    pub fn contents(&self, path: &Path) -> Vec<u8> {
        self.control(|state| state.existing_file(path).lock().visible.clone())
    }

    /// Changes a file durably, as decay or a careless hand would.
    pub fn edit(&self, path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
        let mut bytes = self.contents(path);
        change(&mut bytes);
        self.control(|state| state.existing_file(path).lock().replace(bytes));
    }

    /// Removes a file durably.
    pub fn delete(&self, path: &Path) {
        self.control(|state| {
            state.existing_file(path);
            let (dir, name) = state.root.parent_of(path).expect("a file has a directory");
            let mut dir = dir.lock();
            dir.unlink(name);
            dir.sync();
        });
    }

    fn control<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.machine.state.lock());
        self.machine.changed.notify_all();
        result
    }
}

impl State {
    fn end_run(&mut self) {
        self.run += 1;
        self.locks.clear();
        self.faults = Faults::default();
    }

    fn existing_file(&self, path: &Path) -> Arc<Mutex<File>> {
        let file: io::Result<_> = self.root.find(path).and_then(Node::file);
        file.unwrap_or_else(|cause| panic!("{}: {cause}", path.display()))
    }
}
