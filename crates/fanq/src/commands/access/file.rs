//! Changes the access file.
//!
//! Invariant: the file is replaced whole, and only by one that a server would accept.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use clap::Args;
use fanq_access::Rules;
use fanq_model::text::read_text;
use toml_edit::DocumentMut;

use crate::connection::variable;

pub(super) const RELOAD: &str = "A running server reads the file again on SIGHUP.";

#[derive(Args)]
pub(crate) struct AccessFile {
    /// The file of users and policies [default: $FANQ_ACCESS]
    #[arg(long, global = true, value_name = "FILE", display_order = 99)]
    access: Option<PathBuf>,
}

impl AccessFile {
    pub(super) fn is_named(&self) -> bool {
        self.path().is_ok()
    }

    pub(super) fn has_flag(&self) -> bool {
        self.access.is_some()
    }

    fn path(&self) -> Result<PathBuf> {
        let path = self.access.clone().or_else(|| variable("FANQ_ACCESS").map(Into::into));
        path.context("name the access file with --access FILE or FANQ_ACCESS")
    }

    pub(super) fn rules(&self) -> Result<Rules> {
        Ok(Rules::load(&self.path()?)?)
    }

    /// Where the paths of keys start.
    pub(super) fn directory(&self) -> Result<PathBuf> {
        let path = self.path()?;
        directory_of(&path)
            .canonicalize()
            .map_err(|cause| anyhow!("cannot use the directory of {}: {cause}", path.display()))
    }

    /// Only the result must be valid, so that a bad user or statement can be removed.
    pub(super) fn edit<T>(
        &self,
        change: impl FnOnce(&mut DocumentMut) -> Result<T>,
    ) -> Result<(Rules, T)> {
        let path = self.path()?;
        let failed = |cause: io::Error| anyhow!("cannot change {}: {cause}", path.display());
        // A symbolic link stays one.
        let real = path.canonicalize().unwrap_or_else(|_| path.clone());
        // The file is replaced, so a lock on it would not keep two commands apart.
        let directory = File::open(directory_of(&real)).map_err(failed)?;
        directory.lock().map_err(failed)?;
        let before = match read_text(&real) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => String::new(),
            read => read.map_err(failed)?,
        };
        let Ok(mut document) = before.parse() else {
            // toml_edit's own message quotes the line, which may hold a hash.
            Rules::parse(&path, &before)?;
            return Err(anyhow!("{} is not TOML", path.display()));
        };
        let outcome = change(&mut document)?;
        let mut after = document.to_string();
        if before.contains("\r\n") {
            after = after.replace("\r\n", "\n").replace('\n', "\r\n");
        }
        let rules = Rules::parse(&path, &after).map_err(|new| {
            // A fault that was there already is reported at the line that it is on now.
            anyhow!("{}; nothing was changed", Rules::parse(&path, &before).err().unwrap_or(new))
        })?;
        replace(&real, &after).and_then(|()| directory.sync_all()).map_err(failed)?;
        Ok((rules, outcome))
    }
}

fn directory_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// A new file has mode 600. An old one keeps its mode and owner, so that the server can still read it.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(directory_of(path))?;
    if let Ok(old) = fs::metadata(path) {
        fchown(file.as_file(), Some(old.uid()), Some(old.gid()))?;
        file.as_file().set_permissions(old.permissions())?;
    }
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}
