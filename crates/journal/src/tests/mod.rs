//! Tests of the journal on files, through the public interface.

mod crashes;
mod damage;
mod faults;
mod golden;
mod older_copies;
mod real_disk;
mod salvage;
mod scripts;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::contract::{Cell, History, read};
use crate::*;

fn open_store(disk: &SimDisk, segment_bytes: u32) -> Result<FileStore, JournalError> {
    let options = FileOptions { segment_bytes, max_spares: 2 };
    FileStore::open(Arc::new(disk.clone()), Path::new("/var/data"), options)
}

fn open_cell(disk: &SimDisk, segment_bytes: u32) -> Result<Cell, JournalError> {
    Cell::open(&open_store(disk, segment_bytes)?, &[])
}

/// The path of a file of the cell, with `2.segment` short for `0000000002.segment`.
fn file(name: &str) -> PathBuf {
    let name = match name.split_once('.') {
        Some((number, kind)) => format!("{number:0>10}.{kind}"),
        None => name.to_owned(),
    };
    Path::new("/var/data/cells/main").join(name)
}

fn short_name(path: &Path) -> &str {
    path.file_name().unwrap().to_str().unwrap().trim_start_matches('0')
}

fn image(disk: &SimDisk) -> BTreeMap<PathBuf, Vec<u8>> {
    disk.files().into_iter().map(|path| (path.clone(), disk.contents(&path))).collect()
}
