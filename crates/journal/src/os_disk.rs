//! The operating system's file system.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, ErrorKind, IoSlice};
use std::os::unix::fs::{DirBuilderExt, FileExt};
use std::path::Path;
use std::sync::Arc;

use rustix::fs::{AtFlags, CWD, Statx, StatxFlags, statx};
use rustix::io::Errno;

use crate::{Disk, DiskEntry, DiskFile, DiskSpace};

#[derive(Clone, Copy, Debug, Default)]
pub struct OsDisk;

fn read_write() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).write(true);
    options
}

impl Disk for OsDisk {
    fn attach(&self) -> Arc<dyn Disk> {
        Arc::new(Self)
    }

    fn lock(&self, path: &Path) -> io::Result<Box<dyn Send + Sync>> {
        let file = read_write().create(true).open(path)?;
        file.try_lock()?;
        Ok(Box::new(file))
    }

    fn create_dir_all(&self, path: &Path) -> io::Result<()> {
        // Message bodies are nobody else's business.
        DirBuilder::new().recursive(true).mode(0o700).create(path)
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<DiskEntry>> {
        let mut entries = Vec::new();
        for entry in fs::read_dir(dir)? {
            let entry = entry?;
            // A name that is not UTF-8 is none of ours.
            let Ok(name) = entry.file_name().into_string() else { continue };
            let bytes = match fs::metadata(entry.path()) {
                Ok(metadata) => metadata.len(),
                // A link to a volume that is not mounted must not pass for an absent cell.
                Err(cause) if cause.kind() == ErrorKind::NotFound => 0,
                Err(cause) => return Err(cause),
            };
            entries.push(DiskEntry { name, bytes });
        }
        Ok(entries)
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        Ok(Box::new(OsFile(read_write().create(true).truncate(true).open(path)?)))
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        Ok(Box::new(OsFile(read_write().open(path)?)))
    }

    fn open_to_read(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        Ok(Box::new(OsFile(File::open(path)?)))
    }

    fn share_dir(&self, dir: &Path) -> io::Result<Box<dyn Send + Sync>> {
        let file = File::open(dir)?;
        file.lock_shared()?;
        Ok(Box::new(file))
    }

    fn claim_dir(&self, dir: &Path) -> io::Result<Box<dyn Send + Sync>> {
        let file = File::open(dir)?;
        file.try_lock()?;
        Ok(Box::new(file))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn remove_file(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }

    fn remove_dir_all(&self, path: &Path) -> io::Result<()> {
        fs::remove_dir_all(path)
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        File::open(dir)?.sync_all()
    }

    fn space(&self, dir: &Path) -> io::Result<DiskSpace> {
        let stats = rustix::fs::statvfs(dir)?;
        Ok(DiskSpace {
            free_bytes: stats.f_bavail.saturating_mul(stats.f_frsize),
            capacity_bytes: stats.f_blocks.saturating_mul(stats.f_frsize),
        })
    }

    fn random(&self) -> io::Result<u64> {
        getrandom::u64().map_err(|cause| io::Error::other(cause.to_string()))
    }
}

/// Once a file's times have been asked for, Linux stamps the next write with a new one. That dirties
/// the inode, and made a small write and its sync take half as long again.
const WITHOUT_TIMES: StatxFlags = StatxFlags::SIZE.union(StatxFlags::NLINK).union(StatxFlags::INO);

struct OsFile(File);

impl OsFile {
    fn status(&self) -> io::Result<Statx> {
        Ok(statx(&self.0, "", AtFlags::EMPTY_PATH, WITHOUT_TIMES)?)
    }
}

impl DiskFile for OsFile {
    fn size(&self) -> io::Result<u64> {
        Ok(self.status()?.stx_size)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.0.read_exact_at(buffer, offset)
    }

    fn write_at(&self, mut offset: u64, mut parts: &mut [IoSlice<'_>]) -> io::Result<()> {
        // Drops leading empty parts, so that writing 0 bytes always means that no more will go.
        IoSlice::advance_slices(&mut parts, 0);
        while !parts.is_empty() {
            let written =
                rustix::io::retry_on_intr(|| rustix::io::pwritev(&self.0, parts, offset))?;
            if written == 0 {
                return Err(ErrorKind::WriteZero.into());
            }
            offset += written as u64;
            IoSlice::advance_slices(&mut parts, written);
        }
        Ok(())
    }

    fn truncate(&self, size: u64) -> io::Result<()> {
        self.0.set_len(size)
    }

    fn sync(&self) -> io::Result<()> {
        self.0.sync_data()?;
        if self.status()?.stx_nlink == 0 { Err(ErrorKind::NotFound.into()) } else { Ok(()) }
    }

    fn is_at(&self, path: &Path) -> io::Result<bool> {
        let identity = |it: Statx| (it.stx_dev_major, it.stx_dev_minor, it.stx_ino);
        match statx(CWD, path, AtFlags::empty(), WITHOUT_TIMES) {
            Err(Errno::NOENT) => Ok(false),
            named => Ok(identity(named?) == identity(self.status()?)),
        }
    }
}
