//! The simulated disk as the journal sees it, with each operation open to faults.

use std::io::{self, ErrorKind, IoSlice};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

use super::tree::{File, Node, SECTOR_BYTES, names};
use super::{SimDisk, State};
use crate::{Disk, DiskEntry, DiskFile, DiskSpace};

fn fault() -> io::Error {
    io::Error::other("simulated I/O error")
}

impl State {
    /// Counts an operation and tells whether it is to fail.
    fn next_fails(&mut self) -> bool {
        self.operations += 1;
        self.faults.failing.contains(&(self.operations - 1))
    }

    fn free_bytes(&self) -> u64 {
        self.capacity_bytes.saturating_sub(self.root.bytes())
    }

    fn find_or_create(&self, path: &Path, new: Node) -> io::Result<Node> {
        if let Ok(node) = self.root.find(path) {
            return Ok(node);
        }
        let (dir, name) = self.root.parent_of(path)?;
        if self.free_bytes() == 0 {
            return Err(ErrorKind::StorageFull.into());
        }
        dir.lock().link(name, new.clone());
        Ok(new)
    }
}

impl SimDisk {
    fn is_dead(&self, state: &State) -> bool {
        self.run.is_some_and(|run| run != state.run)
    }

    fn in_run(&self, state: &State) -> Self {
        Self { machine: Arc::clone(&self.machine), run: self.run.or(Some(state.run)) }
    }

    fn begin(&self) -> io::Result<MutexGuard<'_, State>> {
        let mut state = self.machine.state.lock();
        if self.is_dead(&state) || state.next_fails() { Err(fault()) } else { Ok(state) }
    }

    /// Waits out a hold. The caller counts the operation.
    fn begin_sync(&self) -> io::Result<MutexGuard<'_, State>> {
        let mut state = self.machine.state.lock();
        state.held_syncs += 1;
        self.machine.changed.notify_all();
        let held = |state: &mut State| state.faults.hold_syncs && !self.is_dead(state);
        self.machine.changed.wait_while(&mut state, held);
        state.held_syncs -= 1;
        if self.is_dead(&state) { Err(fault()) } else { Ok(state) }
    }
}

impl Disk for SimDisk {
    fn attach(&self) -> Arc<dyn Disk> {
        Arc::new(self.in_run(&self.machine.state.lock()))
    }

    fn lock(&self, path: &Path) -> io::Result<Box<dyn Send + Sync>> {
        let mut state = self.begin()?;
        state.find_or_create(path, Node::File(Arc::default()))?;
        let path: PathBuf = names(path).collect();
        if !state.locks.insert(path.clone()) {
            return Err(ErrorKind::WouldBlock.into());
        }
        Ok(Box::new(SimLock { disk: self.in_run(&state), path }))
    }

    fn create_dir_all(&self, path: &Path) -> io::Result<()> {
        let state = self.begin()?;
        let mut walked = PathBuf::new();
        for name in names(path) {
            walked.push(name);
            state.find_or_create(&walked, Node::Dir(Arc::default()))?.dir()?;
        }
        Ok(())
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<DiskEntry>> {
        let state = self.begin()?;
        let dir = state.root.find(dir)?.dir()?;
        let entry =
            |(name, node): (&String, &Node)| DiskEntry { name: name.clone(), bytes: node.bytes() };
        Ok(dir.lock().visible.iter().map(entry).collect())
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        let state = self.begin()?;
        let file = state.find_or_create(path, Node::File(Arc::default()))?.file()?;
        file.lock().truncate(0);
        Ok(Box::new(SimFile { disk: self.in_run(&state), file }))
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        let state = self.begin()?;
        Ok(Box::new(SimFile { disk: self.in_run(&state), file: state.root.find(path)?.file()? }))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        assert_eq!(from.parent(), to.parent(), "a rename must stay in its directory");
        let state = self.begin()?;
        let (dir, from) = state.root.parent_of(from)?;
        let (_, to) = state.root.parent_of(to)?;
        dir.lock().rename(from, to)
    }

    fn remove_file(&self, path: &Path) -> io::Result<()> {
        let state = self.begin()?;
        state.root.find(path)?.file()?;
        let (dir, name) = state.root.parent_of(path)?;
        dir.lock().unlink(name);
        Ok(())
    }

    fn remove_dir_all(&self, path: &Path) -> io::Result<()> {
        let state = self.begin()?;
        state.root.find(path)?.empty();
        let (dir, name) = state.root.parent_of(path)?;
        dir.lock().unlink(name);
        Ok(())
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        let mut state = self.begin_sync()?;
        if state.next_fails() {
            return Err(fault());
        }
        state.root.find(dir)?.dir()?.lock().sync();
        Ok(())
    }

    fn space(&self, _dir: &Path) -> io::Result<DiskSpace> {
        let state = self.begin()?;
        Ok(DiskSpace { free_bytes: state.free_bytes(), capacity_bytes: state.capacity_bytes })
    }

    fn random(&self) -> io::Result<u64> {
        Ok(self.begin()?.random.next())
    }
}

struct SimLock {
    disk: SimDisk,
    path: PathBuf,
}

impl Drop for SimLock {
    fn drop(&mut self) {
        let mut state = self.disk.machine.state.lock();
        // After a crash the lock may be another store's.
        if !self.disk.is_dead(&state) {
            state.locks.remove(&self.path);
        }
    }
}

struct SimFile {
    disk: SimDisk,
    file: Arc<Mutex<File>>,
}

impl DiskFile for SimFile {
    fn size(&self) -> io::Result<u64> {
        let _state = self.disk.begin()?;
        Ok(self.file.lock().visible.len() as u64)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        #[cfg(test)]
        if let Some(race) = self.disk.control(|state| state.faults.before_next_read.take()) {
            race();
        }
        let _state = self.disk.begin()?;
        let file = self.file.lock();
        let range = offset as usize..offset as usize + buffer.len();
        buffer.copy_from_slice(file.visible.get(range).ok_or(ErrorKind::UnexpectedEof)?);
        Ok(())
    }

    fn write_at(&self, offset: u64, parts: &mut [IoSlice<'_>]) -> io::Result<()> {
        let mut state = self.disk.machine.state.lock();
        if self.disk.is_dead(&state) {
            return Err(fault());
        }
        let mut bytes = Vec::new();
        parts.iter().for_each(|part| bytes.extend_from_slice(part));
        let free_bytes = state.free_bytes();
        let mut file = self.file.lock();
        let room = (file.visible.len() as u64).saturating_add(free_bytes).saturating_sub(offset);
        let fits = room.min(bytes.len() as u64);
        if state.next_fails() {
            // The kernel copies page by page, so a failed write stops at a border.
            let reached = offset + state.random.below(fits + 1);
            let end = reached - reached % SECTOR_BYTES as u64;
            file.write(offset as usize, &bytes[..end.saturating_sub(offset) as usize]);
            return Err(fault());
        }
        file.write(offset as usize, &bytes[..fits as usize]);
        if fits < bytes.len() as u64 { Err(ErrorKind::StorageFull.into()) } else { Ok(()) }
    }

    fn truncate(&self, size: u64) -> io::Result<()> {
        let _state = self.disk.begin()?;
        self.file.lock().truncate(size as usize);
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        let mut state = self.disk.begin_sync()?;
        if state.next_fails() | std::mem::take(&mut state.faults.fail_next_sync) {
            self.file.lock().fail_sync(&mut state.random);
            return Err(fault());
        }
        self.file.lock().sync();
        Ok(())
    }

    fn is_at(&self, path: &Path) -> io::Result<bool> {
        let named = self.disk.begin()?.root.find(path).and_then(Node::file);
        Ok(named.is_ok_and(|named| Arc::ptr_eq(&named, &self.file)))
    }
}
