//! `fanq user`: adds, removes and lists the users in the access file, or those that a server stores.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::builder::NonEmptyStringValueParser;
use clap::{Args, Subcommand};
use fanq_access::User;
use serde::Serialize;
use serde_json::json;
use toml_edit::{Array, DocumentMut, Item, Table as TomlTable, TableLike, Value};

use super::file::{AccessFile, RELOAD};
use super::keys::{self, Kept, Pair};
use super::stored;
use crate::connection::Options;
use crate::output::{Format, note};
use crate::password;
use crate::table::{Table, or_dash};
use fanq_client::Client;
use fanq_client::types::UserFields;

/// Add, remove and list users: those in an access file, or with --stored those that a server keeps
#[derive(Args)]
#[command(after_help = "Examples:
  fanq user add ana --group admins --access access.toml
  fanq user list --access access.toml
  fanq user add shop --stored --tag management")]
pub(crate) struct Command {
    #[command(flatten)]
    file: AccessFile,
    /// The users that the server stores; this is the default with a URL, also in $FANQ_URL, and no access file
    #[arg(long, global = true, display_order = 99, conflicts_with = "access")]
    stored: bool,
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    Add(Add),
    /// Remove a user; the files of their keys stay
    #[command(after_help = "Examples:
  fanq user remove ana")]
    Remove {
        /// The user's name
        name: String,
    },
    /// List the users, with their groups and the fingerprints of their keys
    #[command(after_help = "Examples:
  fanq user list")]
    List,
    Grant(stored::Grant),
    /// Take a stored user's permissions in a cell away
    #[command(after_help = "Examples:
  fanq user revoke shop --cell staging")]
    Revoke(stored::Scope),
}

/// Add a user, with a password (from a prompt or --password-stdin) or with keys
#[derive(Args)]
#[command(after_help = "Examples:
  fanq user add ana --group admins
  fanq user add shop --group producers --password-stdin < shop.password
  fanq user add billing --group billing --generate-key > billing.oci
  fanq user add billing --update --public-key old.pem --public-key new.pem")]
struct Add {
    /// The name to sign in with
    #[arg(value_parser = user_name)]
    name: String,
    /// A group of users, as policies name it; may be repeated
    #[arg(long = "group", value_name = "GROUP", value_parser = NonEmptyStringValueParser::new())]
    groups: Vec<String>,
    /// For a stored user: management, policymaker, monitoring, administrator or impersonator; may be repeated, and '' is none
    #[arg(long = "tag", value_name = "TAG")]
    tags: Vec<String>,
    /// Read the password from standard input; this is how a user with keys gets one too
    #[arg(long)]
    password_stdin: bool,
    /// An RSA public key, as PEM, for OCI's request signatures; may be repeated
    #[arg(long = "public-key", value_name = "FILE")]
    public_keys: Vec<PathBuf>,
    /// Make a key pair with openssl, and print the configuration for OCI's clients
    #[arg(long)]
    generate_key: bool,
    /// Where --generate-key puts the private key [default: NAME.key]
    #[arg(long, value_name = "FILE", requires = "generate_key")]
    private_key: Option<PathBuf>,
    /// Replace the groups, keys or password of a user who exists, whichever are given; with none, the password
    #[arg(long)]
    update: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Shown<'a> {
    name: &'a str,
    groups: &'a [String],
    has_password: bool,
    fingerprints: Vec<&'a str>,
    #[serde(flatten)]
    generated: Option<Kept>,
}

impl<'a> From<&'a User> for Shown<'a> {
    fn from(user: &'a User) -> Self {
        let fingerprints = user.keys.iter().map(|key| key.fingerprint()).collect();
        Self {
            name: &user.name,
            groups: &user.groups,
            has_password: user.has_password(),
            fingerprints,
            generated: None,
        }
    }
}

impl Command {
    pub(crate) async fn run(self, options: &Options, format: Format) -> Result<()> {
        let is_stored = self.stored || (options.names_a_server() && !self.file.is_named());
        match self.action {
            Action::Grant(_) | Action::Revoke(_) if self.file.has_flag() => bail!(
                "grant and revoke are for stored users; leave --access out, or give a user of that \
                 file rights with `fanq policy add`"
            ),
            Action::Grant(grant) => stored::grant(&options.client()?, format, grant).await,
            Action::Revoke(scope) => stored::revoke(&options.client()?, format, scope).await,
            Action::Add(add) if is_stored => add.store(&options.client()?, format).await,
            Action::Remove { name } if is_stored => {
                stored::remove(&options.client()?, format, &name).await
            }
            Action::List if is_stored => stored::list(&options.client()?, format).await,
            Action::Add(add) => add.run(&self.file, format),
            Action::Remove { name } => {
                self.file.edit(|document| {
                    users(document)?.remove(&name).with_context(|| unknown(&name))
                })?;
                format.confirm(
                    &json!({ "name": name }),
                    &format!("Removed the user {name:?}. {RELOAD}"),
                )
            }
            Action::List => {
                let rules = self.file.rules()?;
                format.print(&rules.users().map(Shown::from).collect::<Vec<_>>(), |users| {
                    let rows = users.iter().map(|user| {
                        let password = if user.has_password { "yes" } else { "no" };
                        [user.name, &user.groups.join(","), password, &user.fingerprints.join(",")]
                            .map(or_dash)
                    });
                    Table::new(["NAME", "GROUPS", "PASSWORD", "KEYS"], rows)
                })
            }
        }
    }
}

impl Add {
    async fn store(self, client: &Client, format: Format) -> Result<()> {
        ensure!(
            self.groups.is_empty() && self.public_keys.is_empty() && !self.generate_key,
            "groups and keys are for the users in an access file; name it with --access, or give a \
             stored user rights with `fanq user grant`"
        );
        let tags = (!self.tags.is_empty())
            .then(|| self.tags.iter().filter(|it| !it.is_empty()).cloned().collect());
        let fields = UserFields { name: None, password: self.password()?, tags };
        stored::save(client, format, &self.name, fields, self.update).await
    }

    fn run(self, file: &AccessFile, format: Format) -> Result<()> {
        ensure!(self.tags.is_empty(), "tags are for stored users; add --stored, or use --group");
        let (name, directory) = (&self.name, file.directory()?);
        let hash = self.password()?.as_deref().map(password::hash).transpose()?;
        let (rules, pair) = file.edit(|document| {
            let users = users(document)?;
            match users.contains_key(name) {
                true => ensure!(self.update, "the user {name:?} exists; change them with --update"),
                false => ensure!(!self.update, unknown(name)),
            }
            let private = self.private_key.clone().unwrap_or_else(|| format!("{name}.key").into());
            let pair = self
                .generate_key
                .then(|| Pair::generate(name, &private, &directory))
                .transpose()?;
            let paths = self
                .public_keys
                .iter()
                .map(PathBuf::as_path)
                .chain(pair.as_ref().map(|pair| &*pair.public));
            let keys: Vec<_> =
                paths.map(|path| keys::entry_for(path, &directory)).collect::<Result<_>>()?;

            if !self.update {
                users.insert(name, toml_edit::table());
            }
            let entry = users.get_mut(name).and_then(Item::as_table_like_mut);
            let entry = entry
                .with_context(|| format!("users.{name} is not a table; remove the user first"))?;
            let list =
                |items: &[String]| (!items.is_empty()).then(|| Array::from_iter(items).into());
            set(entry, "groups", list(&self.groups));
            set(entry, "password_hash", hash.map(Value::from));
            set(entry, "public_keys", list(&keys));
            // Without it, a server would take a user who was removed and added for one with a new password.
            let now = format!("{:.3}", jiff::Timestamp::now());
            set(entry, "added", (!self.update).then(|| now.into()));
            Ok(pair)
        })?;
        let generated = pair.map(|pair| pair.keep(name)).transpose()?;
        let shown = Shown { generated, ..rules.user(name).with_context(|| unknown(name))?.into() };
        if format == Format::Table {
            note(format_args!(
                "{} the user {name:?}. {RELOAD}",
                if self.update { "Updated" } else { "Added" }
            ));
            if let Some(Kept { private_key_file, .. }) = &shown.generated {
                note(format_args!(
                    "The private key is {}; the server does not need it.",
                    private_key_file.display()
                ));
            }
        }
        format.print(&shown, |shown| {
            shown.generated.as_ref().map(|it| it.oci_config.clone()).unwrap_or_default()
        })
    }

    fn password(&self) -> Result<Option<String>> {
        if self.password_stdin {
            return password::from_stdin().map(Some);
        }
        if self.generate_key
            || !self.public_keys.is_empty()
            || (self.update && !(self.groups.is_empty() && self.tags.is_empty()))
        {
            return Ok(None);
        }
        // Never FANQ_PASSWORD, which is that of whoever runs the command.
        let otherwise = "give it with --password-stdin, since FANQ_PASSWORD is only for signing in";
        let password = password::ask(&format!("New password for {}: ", self.name), otherwise)?;
        ensure!(
            password == password::ask("Once more: ", otherwise)?,
            "the two passwords differ; try again"
        );
        Ok(Some(password))
    }
}

fn users(document: &mut DocumentMut) -> Result<&mut dyn TableLike> {
    let mut empty = TomlTable::new();
    empty.set_implicit(true);
    let users = document.entry("users").or_insert(empty.into()).as_table_like_mut();
    users.context("`users` in the access file is not a table; write each as [users.NAME]")
}

/// Keeps the key's spelling, and the comments around it.
fn set(entry: &mut dyn TableLike, key: &str, value: Option<Value>) {
    let Some(mut value) = value else { return };
    let dashed = key.replace('_', "-");
    let key = if entry.contains_key(&dashed) { &dashed } else { key };
    match entry.get_mut(key).and_then(Item::as_value_mut) {
        Some(old) => {
            *value.decor_mut() = old.decor().clone();
            *old = value;
        }
        None => _ = entry.insert(key, value.into()),
    }
}

pub(super) fn unknown(name: &str) -> String {
    format!("there is no user {name:?}; `fanq user list` shows those that exist")
}

/// The name must pass through HTTP Basic, and be part of a file's name.
fn user_name(text: &str) -> Result<String, &'static str> {
    let is_plain = text.chars().all(|c| c.is_alphanumeric() || "._-@+".contains(c));
    match is_plain && text.starts_with(char::is_alphanumeric) && text.len() <= 128 {
        true => Ok(text.into()),
        false => {
            Err("use up to 128 letters, digits and . _ - @ +, starting with a letter or a digit")
        }
    }
}
