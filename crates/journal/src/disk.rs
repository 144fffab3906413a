//! The file system as the journal uses it, so that tests can stand in for it.
//!
//! Nothing is durable until it is synced: a file's bytes and length by [`DiskFile::sync`], a name
//! by [`Disk::sync_dir`] on the directory that holds it.

use std::io::{self, IoSlice};
use std::path::Path;
use std::sync::Arc;

pub trait Disk: Send + Sync {
    /// The handle that one store uses for its whole life. A simulated crash ends it, as a real one
    /// ends the process.
    fn attach(&self) -> Arc<dyn Disk>;

    /// Locks a file, created if need be, until the result is dropped. Fails with `WouldBlock` if
    /// it is locked already.
    fn lock(&self, path: &Path) -> io::Result<Box<dyn Send + Sync>>;

    /// Creates a directory and its parents, unless they exist.
    fn create_dir_all(&self, path: &Path) -> io::Result<()>;

    fn list(&self, dir: &Path) -> io::Result<Vec<DiskEntry>>;

    /// Creates a file, or empties the one that is there.
    fn create(&self, path: &Path) -> io::Result<Box<dyn DiskFile>>;

    /// Opens an existing file for reading and writing.
    fn open(&self, path: &Path) -> io::Result<Box<dyn DiskFile>>;

    /// Opens an existing file without needing the right to write it.
    fn open_to_read(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        self.open(path)
    }

    /// Waits for a lock on a directory that others may share, held until the result is dropped.
    /// A disk that no other process sees needs none.
    fn share_dir(&self, _dir: &Path) -> io::Result<Box<dyn Send + Sync>> {
        Ok(Box::new(()))
    }

    /// Takes that lock alone, or fails with `WouldBlock`.
    fn claim_dir(&self, _dir: &Path) -> io::Result<Box<dyn Send + Sync>> {
        Ok(Box::new(()))
    }

    /// Renames within one directory, atomically.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;

    fn remove_file(&self, path: &Path) -> io::Result<()>;

    fn remove_dir_all(&self, path: &Path) -> io::Result<()>;

    fn sync_dir(&self, dir: &Path) -> io::Result<()>;

    fn space(&self, dir: &Path) -> io::Result<DiskSpace>;

    /// A source of salts. It is here so that a simulation's seed fixes every byte on its disk.
    fn random(&self) -> io::Result<u64>;
}

pub trait DiskFile: Send + Sync {
    fn size(&self) -> io::Result<u64>;

    /// Fills `buffer`, or fails with `UnexpectedEof`.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()>;

    /// Writes all of `parts`, end to end. After an error any prefix may have been written.
    fn write_at(&self, offset: u64, parts: &mut [IoSlice<'_>]) -> io::Result<()>;

    fn truncate(&self, size: u64) -> io::Result<()>;

    /// After an error, reads may go on showing bytes that will never reach the disk. Fails with
    /// `NotFound` if the file has been deleted, since its bytes then end with this process.
    fn sync(&self) -> io::Result<()>;

    /// Whether opening `path` would give this very file.
    fn is_at(&self, path: &Path) -> io::Result<bool>;
}

#[derive(Clone, Debug)]
pub struct DiskEntry {
    pub name: String,
    pub bytes: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct DiskSpace {
    pub free_bytes: u64,
    pub capacity_bytes: u64,
}
