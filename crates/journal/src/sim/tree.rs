//! Simulated files and directories, each as programs see it and as the disk holds it.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

pub(super) const SECTOR_BYTES: usize = 512;

/// SplitMix64. It is ours so that a seed means the same in every release.
pub(crate) struct Random(pub(crate) u64);

impl Random {
    pub(crate) fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    pub(crate) fn below(&mut self, bound: u64) -> u64 {
        self.next() % bound
    }

    /// Which of `count` unsynced changes reach the disk: none, all, the first few, or any.
    fn survivors(&mut self, count: usize) -> Vec<bool> {
        let prefix = self.below(count as u64 + 1) as usize;
        match self.below(6) {
            0 => vec![false; count],
            1 => vec![true; count],
            2 => (0..count).map(|index| index < prefix).collect(),
            _ => (0..count).map(|_| self.below(2) == 0).collect(),
        }
    }
}

enum FileChange {
    Sector { offset: usize, bytes: Vec<u8> },
    Truncate(usize),
}

#[derive(Default)]
pub(super) struct File {
    pub(super) visible: Vec<u8>,
    durable: Vec<u8>,
    unsynced: Vec<FileChange>,
}

impl File {
    pub(super) fn write(&mut self, offset: usize, bytes: &[u8]) {
        if bytes.is_empty() {
            return;
        }
        overwrite(&mut self.visible, offset, bytes);
        for offset in (offset - offset % SECTOR_BYTES..offset + bytes.len()).step_by(SECTOR_BYTES) {
            let bytes =
                self.visible[offset..self.visible.len().min(offset + SECTOR_BYTES)].to_vec();
            self.unsynced.push(FileChange::Sector { offset, bytes });
        }
    }

    pub(super) fn truncate(&mut self, size: usize) {
        self.visible.resize(size, 0);
        self.unsynced.push(FileChange::Truncate(size));
    }

    pub(super) fn sync(&mut self) {
        self.write_back(vec![true; self.unsynced.len()]);
        self.durable.resize(self.visible.len(), 0);
    }

    /// As on Linux, what was not written is forgotten, yet reads go on showing it.
    pub(super) fn fail_sync(&mut self, random: &mut Random) {
        self.write_back(random.survivors(self.unsynced.len()));
    }

    /// Replaces the contents behind the program's back.
    pub(super) fn replace(&mut self, bytes: Vec<u8>) {
        *self = Self { visible: bytes.clone(), durable: bytes, unsynced: Vec::new() };
    }

    fn lose_power(&mut self, random: &mut Random) {
        self.fail_sync(random);
        // A new size can arrive without the bytes.
        if self.visible.len() > self.durable.len() && random.below(4) == 0 {
            self.durable.resize(self.visible.len(), 0);
        }
        self.visible.clone_from(&self.durable);
    }

    fn write_back(&mut self, survivors: Vec<bool>) {
        for (change, _) in self.unsynced.drain(..).zip(survivors).filter(|(_, survives)| *survives)
        {
            match change {
                FileChange::Sector { offset, bytes } => {
                    overwrite(&mut self.durable, offset, &bytes)
                }
                FileChange::Truncate(size) => self.durable.resize(size, 0),
            }
        }
    }
}

fn overwrite(contents: &mut Vec<u8>, offset: usize, bytes: &[u8]) {
    let end = offset + bytes.len();
    contents.resize(contents.len().max(end), 0);
    contents[offset..end].copy_from_slice(bytes);
}

/// One atomic change of a directory: a creation, a removal, or both for a rename.
struct DirChange {
    unlink: Option<String>,
    link: Option<(String, Node)>,
}

impl DirChange {
    fn apply(&self, entries: &mut BTreeMap<String, Node>) {
        if let Some(name) = &self.unlink {
            entries.remove(name);
        }
        entries.extend(self.link.clone());
    }
}

#[derive(Default)]
pub(super) struct Dir {
    pub(super) visible: BTreeMap<String, Node>,
    durable: BTreeMap<String, Node>,
    unsynced: Vec<DirChange>,
}

impl Dir {
    pub(super) fn get(&self, name: &str) -> io::Result<Node> {
        self.visible.get(name).cloned().ok_or_else(|| ErrorKind::NotFound.into())
    }

    pub(super) fn link(&mut self, name: &str, node: Node) {
        self.change(DirChange { unlink: None, link: Some((name.to_owned(), node)) });
    }

    pub(super) fn unlink(&mut self, name: &str) {
        self.change(DirChange { unlink: Some(name.to_owned()), link: None });
    }

    pub(super) fn rename(&mut self, from: &str, to: &str) -> io::Result<()> {
        let link = Some((to.to_owned(), self.get(from)?));
        self.change(DirChange { unlink: Some(from.to_owned()), link });
        Ok(())
    }

    pub(super) fn sync(&mut self) {
        self.unsynced.clear();
        self.durable.clone_from(&self.visible);
    }

    fn change(&mut self, change: DirChange) {
        change.apply(&mut self.visible);
        self.unsynced.push(change);
    }

    fn lose_power(&mut self, random: &mut Random) {
        let survivors = random.survivors(self.unsynced.len());
        for (change, _) in self.unsynced.drain(..).zip(survivors).filter(|(_, survives)| *survives)
        {
            change.apply(&mut self.durable);
        }
        self.visible.clone_from(&self.durable);
        self.visible.values().for_each(|node| node.lose_power(random));
    }
}

#[derive(Clone)]
pub(super) enum Node {
    File(Arc<Mutex<File>>),
    Dir(Arc<Mutex<Dir>>),
}

impl Node {
    pub(super) fn file(self) -> io::Result<Arc<Mutex<File>>> {
        match self {
            Self::File(file) => Ok(file),
            Self::Dir(_) => Err(ErrorKind::IsADirectory.into()),
        }
    }

    pub(super) fn dir(self) -> io::Result<Arc<Mutex<Dir>>> {
        match self {
            Self::Dir(dir) => Ok(dir),
            Self::File(_) => Err(ErrorKind::NotADirectory.into()),
        }
    }

    pub(super) fn find(&self, path: &Path) -> io::Result<Node> {
        names(path).try_fold(self.clone(), |node, name| node.dir()?.lock().get(name))
    }

    /// The directory that holds `path`, and its name there.
    pub(super) fn parent_of<'a>(&self, path: &'a Path) -> io::Result<(Arc<Mutex<Dir>>, &'a str)> {
        let (parent, name) =
            path.parent().zip(names(path).last()).ok_or(ErrorKind::InvalidInput)?;
        Ok((self.find(parent)?.dir()?, name))
    }

    pub(super) fn bytes(&self) -> u64 {
        match self {
            Self::File(file) => file.lock().visible.len() as u64,
            Self::Dir(dir) => dir.lock().visible.values().map(Self::bytes).sum(),
        }
    }

    pub(super) fn files(&self, path: PathBuf) -> Vec<PathBuf> {
        let Self::Dir(dir) = self else { return vec![path] };
        dir.lock().visible.iter().flat_map(|(name, node)| node.files(path.join(name))).collect()
    }

    /// Unlinks all that is below, entry by entry, so that a crash can keep any part of it.
    pub(super) fn empty(&self) {
        let Self::Dir(dir) = self else { return };
        let mut dir = dir.lock();
        for (name, node) in dir.visible.clone() {
            node.empty();
            dir.unlink(&name);
        }
    }

    pub(super) fn lose_power(&self, random: &mut Random) {
        match self {
            Self::File(file) => file.lock().lose_power(random),
            Self::Dir(dir) => dir.lock().lose_power(random),
        }
    }
}

/// Relative paths start at the root too.
pub(super) fn names(path: &Path) -> impl Iterator<Item = &str> {
    path.components().filter_map(|component| match component {
        Component::Normal(name) => name.to_str(),
        _ => None,
    })
}
