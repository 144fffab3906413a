//! Reads the access file. Either all of it is good or none of it counts.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fanq_model::text::{lookalike_advice, read_text};
use serde::Deserialize;
use toml::Spanned;

use crate::key::PublicKey;
use crate::password::is_hash;
use crate::policy::Statement;
use crate::rules::{Rules, User};

#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error("cannot read the access file {path}: {cause}")]
    Unreadable { path: PathBuf, cause: std::io::Error },
    #[error("{path}, line {line}: {problem}")]
    Wrong { path: PathBuf, line: usize, problem: String },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    #[serde(default)]
    policies: Vec<Spanned<String>>,
    #[serde(default)]
    users: BTreeMap<String, WrittenUser>,
    #[serde(default)]
    compartments: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as [users.NAME]")]
struct WrittenUser {
    id: Option<String>,
    added: Option<String>,
    #[serde(default)]
    groups: Vec<String>,
    #[serde(alias = "password-hash")]
    password_hash: Option<Spanned<String>>,
    #[serde(default, alias = "public-keys")]
    public_keys: Vec<Spanned<PathBuf>>,
}

struct File<'a> {
    path: &'a Path,
    text: &'a str,
}

impl Rules {
    pub fn load(path: &Path) -> Result<Self, FileError> {
        let unreadable = |cause| FileError::Unreadable { path: path.into(), cause };
        Self::parse(path, &read_text(path).map_err(unreadable)?)
    }

    /// `text` as if it were the file at `path`, beside which its keys are looked for.
    pub fn parse(path: &Path, text: &str) -> Result<Self, FileError> {
        let file = File { path, text };
        let written: Written = toml::from_str(text).map_err(|error| {
            let misplaced = error.message().contains("unknown field `policies`");
            let advice = match misplaced {
                true => "; put `policies` above the first [section]",
                false => lookalike_advice(text, error.span().unwrap_or_default().start),
            };
            file.wrong(
                error.span().unwrap_or_default(),
                format_args!("{}{advice}", without_value(error.message())),
            )
        })?;
        let mut rules = Self::default();
        for source in &written.policies {
            let statement = Statement::parse(source.get_ref());
            rules.statements.push(statement.map_err(|error| file.wrong(source.span(), error))?);
        }
        rules.compartments = written.compartments.into_iter().collect();
        for (name, entry) in &written.users {
            let user = Arc::new(file.user(name, entry)?);
            for (key, written) in user.keys.iter().zip(&entry.public_keys) {
                let other =
                    rules.by_fingerprint.insert(key.fingerprint().into(), Arc::clone(&user));
                if let Some(other) = other.filter(|other| other.name != *name) {
                    let problem = format!(
                        "the user {:?} has this key too; give each user their own",
                        other.name
                    );
                    return Err(file.wrong(written.span(), problem));
                }
            }
            rules.users.insert(name.clone(), user);
        }
        Ok(rules)
    }
}

/// Serde quotes a value of the wrong type, and that may be a password.
fn without_value(message: &str) -> String {
    let quoting = message.starts_with("invalid type") || message.starts_with("invalid value");
    let Some((found, expected)) = message.rsplit_once(", expected ").filter(|_| quoting) else {
        return message.into();
    };
    let kind = found.split(['"', '`']).next().unwrap_or_default().trim_end();
    format!("{kind}, expected {expected}")
}

impl File<'_> {
    fn line_of(&self, at: usize) -> usize {
        self.text.bytes().take(at).filter(|&byte| byte == b'\n').count() + 1
    }

    fn wrong(&self, at: Range<usize>, problem: impl Display) -> FileError {
        let line = self.line_of(at.start);
        let problem = problem.to_string().lines().collect::<Vec<_>>().join("; ");
        FileError::Wrong { path: self.path.into(), line, problem }
    }

    fn user(&self, name: &str, written: &WrittenUser) -> Result<User, FileError> {
        if let Some(hash) = written.password_hash.as_ref().filter(|hash| !is_hash(hash.get_ref())) {
            let problem =
                "password_hash is not an argon2 hash; set the password with `fanq user add`";
            return Err(self.wrong(hash.span(), problem));
        }
        Ok(User {
            name: name.into(),
            id: written.id.clone(),
            added: written.added.clone(),
            account: None,
            groups: written.groups.iter().map(|group| group.to_lowercase()).collect(),
            keys: written
                .public_keys
                .iter()
                .map(|path| self.key(path))
                .collect::<Result<_, _>>()?,
            password_hash: written.password_hash.clone().map(Spanned::into_inner),
        })
    }

    fn key(&self, written: &Spanned<PathBuf>) -> Result<PublicKey, FileError> {
        // The error below names the path, which here may be a private key.
        if written.get_ref().to_string_lossy().contains("-----BEGIN") {
            let problem = "public_keys takes the names of files; save the key in one";
            return Err(self.wrong(written.span(), problem));
        }
        let path = self.path.parent().unwrap_or(Path::new("")).join(written.get_ref());
        let wrong = |why: &dyn Display| {
            self.wrong(written.span(), format_args!("the key {}: {why}", path.display()))
        };
        let pem = read_text(&path).map_err(|cause| wrong(&cause))?;
        PublicKey::from_pem(&pem).map_err(|cause| wrong(&cause))
    }
}
