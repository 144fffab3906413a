//! Where the stored users are kept: one document, in the data directory or in the cluster's database.
//!
//! Invariant: a document is replaced whole, and only the one that its writer has read.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use tokio::time::sleep;

use crate::Cluster;
use crate::member::Member;
use crate::timing::{LEASE, LOOK_EAGERLY_EVERY, LOOK_EVERY};

pub(crate) const USERS_FILE: &str = "users.json";

pub struct UserStore(Place);

enum Place {
    /// Its lock is held by this process, so nobody else writes.
    Directory(PathBuf),
    Database(Arc<Member>),
}

/// `None` until a user is stored.
pub struct UserDocument {
    pub revision: i64,
    pub text: Option<String>,
}

pub fn read_users_file(directory: &Path) -> io::Result<Option<String>> {
    match fs::read_to_string(directory.join(USERS_FILE)) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        read => read.map(Some),
    }
}

/// Only its owner can read the file.
pub fn write_users_file(directory: &Path, text: &str) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(directory)?;
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    file.persist(directory.join(USERS_FILE))?;
    File::open(directory)?.sync_all()
}

impl Cluster {
    /// `directory` counts only on an embedded server.
    pub fn user_store(&self, directory: &Path) -> UserStore {
        UserStore(self.member.clone().map_or(Place::Directory(directory.into()), Place::Database))
    }
}

impl UserStore {
    pub async fn load(&self) -> Result<UserDocument, String> {
        let (revision, text) = match &self.0 {
            Place::Directory(path) => (0, on_file(path, read_users_file).await?),
            Place::Database(member) => member.home.users().await.map_err(|it| it.to_string())?,
        };
        Ok(UserDocument { revision, text })
    }

    /// Gives the new revision, or `None` if another node has replaced this one.
    pub async fn save(&self, revision: i64, text: String) -> Result<Option<i64>, String> {
        match &self.0 {
            Place::Directory(path) => on_file(path, move |it| write_users_file(it, &text))
                .await
                .map(|()| Some(revision + 1)),
            Place::Database(member) => {
                member.home.save_users(revision, &text).await.map_err(|it| it.to_string())
            }
        }
    }

    /// Whether another process can replace the document.
    pub fn is_shared(&self) -> bool {
        matches!(self.0, Place::Database(_))
    }

    /// Tells the other nodes which revision is in force here, and waits until the database has another.
    pub async fn outdated(&self, in_force: impl Fn() -> i64) {
        let Place::Database(member) = &self.0 else { return std::future::pending().await };
        loop {
            let revision = in_force();
            if member.users_seen.load(Relaxed) != revision
                && member.registry.note_users_seen(member.term().id, revision).await.is_ok()
            {
                member.users_seen.store(revision, Relaxed);
            }
            sleep(LOOK_EVERY).await;
            if member.registry.0.users_revision().await.is_ok_and(|it| it != in_force()) {
                return;
            }
        }
    }

    /// Waits until every other node decides by this revision. One that does not within a lease has
    /// lost the database, and serves nothing.
    pub async fn spread(&self, revision: i64) {
        let Place::Database(member) = &self.0 else { return };
        let (began, me) = (Instant::now(), member.term().id);
        while began.elapsed() < LEASE {
            let view = member.catch_up().await;
            let mut others = view.iter().flat_map(|it| &it.nodes).filter(|it| it.entry.id != me);
            if view.is_ok()
                && others.all(|it| it.entry.users_seen.is_none_or(|seen| seen >= revision))
            {
                return;
            }
            sleep(LOOK_EAGERLY_EVERY).await;
        }
    }
}

async fn on_file<T: Send + 'static>(
    directory: &Path,
    work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
) -> Result<T, String> {
    let owned = directory.to_owned();
    let done = tokio::task::spawn_blocking(move || work(&owned)).await;
    let done = done.unwrap_or_else(|cause| Err(io::Error::other(cause)));
    done.map_err(|cause| format!("{}: {cause}", directory.join(USERS_FILE).display()))
}
