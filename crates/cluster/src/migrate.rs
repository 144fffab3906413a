//! Copies all cells between a stopped data directory and a stopped cluster. Every call blocks.
//!
//! Invariant: the source keeps all that it had, and the target has no cell until it has them all.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fanq_broker::{Copied, MigrateError, copy_journal};
use fanq_journal::{
    FileOptions, FileStore, JournalError, OsDisk, StoppedStore, Store, UNFINISHED_MIGRATION,
};
use fanq_model::DEFAULT_CELL;
use fanq_postgres::{
    Database, DatabaseError, DatabaseUrl, NewCell, PostgresStore, Registry, Roster, UrlError,
    runtime,
};

use crate::timing::{LEASE, LOOK_EVERY};
use crate::users::{USERS_FILE, read_users_file, write_users_file};

const CONNECTIONS: usize = 2;

#[derive(Debug, thiserror::Error)]
pub enum MigrationError {
    #[error("the node {0} is running; stop every node, and then migrate")]
    Running(String),
    #[error(
        "the database {0} holds cells already, and a migration overwrites nothing; name an empty one"
    )]
    DatabaseInUse(String),
    #[error(
        "the database {0} holds no cell of fanq's; name the one that the nodes had as --postgres"
    )]
    NoCluster(String),
    #[error("{0} is not empty, and a migration overwrites nothing; name a new or empty directory")]
    DirectoryInUse(PathBuf),
    #[error(
        "the journal of the cell {0:?} is missing from its database; restore that, or delete the cell"
    )]
    NoJournal(String),
    #[error("a node ran during the migration; stop every node, and migrate again")]
    Overtaken,
    #[error("cannot use {0}: {1}")]
    Io(PathBuf, io::Error),
    #[error(transparent)]
    Url(#[from] UrlError),
    #[error(transparent)]
    Database(#[from] DatabaseError),
    #[error(transparent)]
    Journal(#[from] JournalError),
    #[error(transparent)]
    Copy(#[from] MigrateError),
}

type Result<T> = std::result::Result<T, MigrationError>;

#[derive(Default)]
pub struct Migrated {
    pub cells: Vec<Copied>,
    /// A directory has no place for these. Each is a compartment that was assigned to a cell.
    pub assignments_left: Vec<String>,
}

pub fn to_postgres(directory: &Path, url: DatabaseUrl) -> Result<Migrated> {
    // Opening it for good would make a data directory of a mistyped name.
    drop(StoppedStore::open_to_read(Arc::new(OsDisk), directory)?);
    let files = FileStore::open(Arc::new(OsDisk), directory, FileOptions::default())?;
    let registry = Registry(Database::new(url.clone(), CONNECTIONS));
    let in_use = || MigrationError::DatabaseInUse(url.to_string());
    runtime().block_on(registry.0.create_schema())?;
    let store = PostgresStore::new(registry.0.clone(), None);
    // Any other is another cluster's cell, or what an attempt with another directory left.
    let journals = files.list()?;
    if store.list()?.iter().any(|journal| !journals.contains(journal))
        || !runtime().block_on(registry.begin_migration(DEFAULT_CELL))?
    {
        return Err(in_use());
    }
    let (mut migrated, mut rows) = (Migrated::default(), Vec::new());
    for journal in journals {
        if let Some(copied) = copy_journal(&journal, &files, &store)? {
            let (id, name) = (copied.id.0.cast_signed(), copied.name.clone());
            rows.push(NewCell { id, name, journal, database: None });
            migrated.cells.push(copied);
        }
    }
    let users =
        read_users_file(directory).map_err(|it| MigrationError::Io(directory.into(), it))?;
    if let Some(text) = users {
        let revision = runtime().block_on(registry.0.users_revision())?;
        runtime().block_on(registry.0.save_users(revision, &text))?;
    }
    runtime().block_on(registry.finish_migration(&rows))?;
    Ok(migrated)
}

pub fn from_postgres(url: DatabaseUrl, directory: &Path) -> Result<Migrated> {
    let registry = Registry(Database::new(url.clone(), CONNECTIONS));
    let roster = match runtime().block_on(registry.0.has_schema())? {
        true => roster_at_rest(&registry)?,
        false => Roster::default(),
    };
    if roster.cells.is_empty() {
        return Err(MigrationError::NoCluster(url.to_string()));
    }
    runtime().block_on(registry.refuse_while_migrating())?;
    let io = |cause| MigrationError::Io(directory.into(), cause);
    let mut entries = match fs::read_dir(directory) {
        Err(cause) if cause.kind() != io::ErrorKind::NotFound => return Err(io(cause)),
        listed => listed.into_iter().flatten().flatten(),
    };
    if entries.any(|entry| {
        [UNFINISHED_MIGRATION, USERS_FILE, "lost+found"].iter().all(|it| entry.file_name() != *it)
    }) {
        return Err(MigrationError::DirectoryInUse(directory.into()));
    }
    let unfinished = directory.join(UNFINISHED_MIGRATION);
    let files = FileStore::open(Arc::new(OsDisk), &unfinished, FileOptions::default())?;
    files.list()?.iter().try_for_each(|journal| files.remove(journal))?;
    let migrated = copy_out(&registry.0, &roster, &files)?;

    let now = runtime().block_on(registry.roster())?;
    let claims =
        |it: &Roster| it.cells.iter().map(|it| (it.id, it.claim)).collect::<BTreeMap<_, _>>();
    if !now.nodes.is_empty() || claims(&now) != claims(&roster) {
        return Err(MigrationError::Overtaken);
    }
    if let (_, Some(text)) = runtime().block_on(registry.0.users())? {
        write_users_file(directory, &text).map_err(io)?;
    }
    fs::rename(unfinished.join("cells"), directory.join("cells")).map_err(io)?;
    File::open(directory).and_then(|directory| directory.sync_all()).map_err(io)?;
    fs::remove_dir_all(unfinished).map_err(io)?;
    Ok(migrated)
}

fn copy_out(home: &Database, roster: &Roster, files: &FileStore) -> Result<Migrated> {
    let mut migrated = Migrated::default();
    for (cell, name) in roster.cells.iter().filter_map(|it| Some((it, it.name.as_ref()?))) {
        let database = match &cell.database {
            Some(url) => Database::new(home.url().for_cell(url)?, CONNECTIONS),
            None => home.clone(),
        };
        let store = PostgresStore::new(database, None);
        let copied = match store.list()?.contains(&cell.journal) {
            true => copy_journal(&cell.journal, &store, files)?,
            false => None,
        };
        if copied.is_none() && cell.is_founded {
            return Err(MigrationError::NoJournal(name.clone()));
        }
        migrated.cells.extend(copied);
    }
    migrated.assignments_left = roster.compartments.keys().cloned().collect();
    Ok(migrated)
}

/// The row of a node that crashed is told from a running one's only by waiting for a lease.
fn roster_at_rest(registry: &Registry) -> Result<Roster> {
    let read = || runtime().block_on(registry.roster());
    let (first, since) = (read()?, std::time::Instant::now());
    loop {
        let roster = read()?;
        let is_as_before = |id, beat| first.nodes.iter().any(|it| (it.id, it.beat) == (id, beat));
        if let Some(node) = roster.nodes.iter().find(|node| !is_as_before(node.id, node.beat)) {
            return Err(MigrationError::Running(node.name.clone()));
        }
        if roster.nodes.is_empty() {
            return Ok(roster);
        }
        for node in roster.nodes.iter().filter(|_| since.elapsed() >= LEASE) {
            runtime().block_on(registry.remove_node(node.id, Some(node.beat)))?;
        }
        std::thread::sleep(LOOK_EVERY);
    }
}
