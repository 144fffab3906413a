//! Finds a server's password in libpq's password file, whose lines are
//! `HOST:PORT:DATABASE:USER:PASSWORD`.
//!
//! Invariant: no text here is made from the file's contents.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tokio_postgres::Config;
use tokio_postgres::config::Host;

/// A socket in libpq's default directory counts as `localhost`, and builds of libpq differ in it.
pub(crate) const DEFAULT_SOCKET_DIRECTORIES: [&str; 3] =
    ["/var/run/postgresql", "/run/postgresql", "/tmp"];
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
const MAX_FILE_BYTES: u64 = 16 << 20;

/// Gives `server` a password from the file if it has none. The file is read each time, so a new
/// password needs no restart. Returns the remedy in case the server refuses to sign it in.
pub(crate) fn fill_in(server: &mut Config, named: Option<&Path>) -> String {
    if has_password(server) {
        return "check the URL's user and password, or PGPASSWORD".into();
    }
    let Some(path) = named.map(PathBuf::from).or_else(default_path) else {
        return "name a password file in PGPASSFILE, since there is no home directory".into();
    };
    let (login, file) = (Login::of(server), format!("the password file {path:?}"));
    let contents = match read(&path) {
        Ok(contents) => contents,
        Err(cause) => return format!("{file} {cause}; it needs the line {}", login.template()),
    };
    let lines = contents.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&contents).split(|&b| b == b'\n');
    match lines.zip(1..).find_map(|(line, number)| Some((login.password_in(line)?, number))) {
        Some((password, number)) => {
            let flaw = flaw(&password);
            server.password(password);
            format!("check the password on line {number} of {file}{flaw}")
        }
        None if str::from_utf8(&contents).is_err() || contents.contains(&0) => {
            format!("save {file} as UTF-8, with the line {}", login.template())
        }
        None if contents.contains(&b'\r') && !contents.contains(&b'\n') => {
            format!("end the lines of {file} with line feeds, not with carriage returns alone")
        }
        None => {
            format!("no line of {file} matches; add {}, with nothing before it", login.template())
        }
    }
}

pub(crate) fn has_password(server: &Config) -> bool {
    server.get_password().is_some_and(|password| !password.is_empty())
}

fn default_path() -> Option<PathBuf> {
    Some(std::env::home_dir()?.join(".pgpass"))
}

/// The error completes a sentence about the file.
fn read(path: &Path) -> Result<Vec<u8>, String> {
    let unreadable = |cause| format!("cannot be read: {cause}");
    let metadata = fs::metadata(path).map_err(unreadable)?;
    if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
        return Err("is not a plain file of at most 16 MiB".into());
    }
    if metadata.permissions().mode() & 0o077 != 0 {
        return Err("is ignored until `chmod 600` keeps other users out of it".into());
    }
    fs::read(path).map_err(unreadable)
}

/// What a person would not see in an editor. libpq takes it as part of the password too.
fn flaw(password: &[u8]) -> &'static str {
    match str::from_utf8(password) {
        Ok("") => ", which is empty",
        Ok(text) if text.contains('\r') => ", and end that line with a line feed",
        Ok(text) if text.trim() != text => ", which begins or ends with white space",
        Ok(_) => "",
        Err(_) => ", which is not UTF-8",
    }
}

/// What the first four fields of a line must match.
struct Login {
    /// The names by which the host goes.
    hosts: Vec<String>,
    port: String,
    database: String,
    user: String,
}

impl Login {
    fn of(server: &Config) -> Self {
        let hosts = match &server.get_hosts()[0] {
            Host::Tcp(name) => vec![name.clone()],
            Host::Unix(path) => match path.display().to_string() {
                it if DEFAULT_SOCKET_DIRECTORIES.contains(&&*it) => vec!["localhost".into(), it],
                it => vec![it],
            },
        };
        let user = server.get_user().map(String::from).or_else(|| whoami::username().ok());
        let user = user.unwrap_or_default();
        let database = server.get_dbname().unwrap_or(&user).into();
        Self { hosts, port: server.get_ports()[0].to_string(), database, user }
    }

    fn template(&self) -> String {
        let fields = [&self.hosts[0], &self.port, &self.database, &self.user].map(|field| {
            field.replace('\\', r"\\").replace(':', r"\:").replace(char::is_control, " ")
        });
        format!("{}:PASSWORD", fields.join(":"))
    }

    fn password_in(&self, mut line: &[u8]) -> Option<Vec<u8>> {
        while let Some(shorter) = line.strip_suffix(b"\r") {
            line = shorter;
        }
        if line.starts_with(b"#") {
            return None;
        }
        let rest = self.hosts.iter().find_map(|host| after_field(line, host))?;
        let fields = [&self.port, &self.database, &self.user];
        let mut rest = fields.into_iter().try_fold(rest, |rest, field| after_field(rest, field))?;
        let mut password = Vec::new();
        while !rest.starts_with(b":")
            && let Some((byte, after)) = unescaped(rest)
        {
            password.push(byte);
            rest = after;
        }
        Some(password)
    }
}

/// What follows the first field of `line`, if that matches. As in libpq, a colon within `wanted`
/// need not be escaped, so an IPv6 address may be written plainly.
fn after_field<'a>(line: &'a [u8], wanted: &str) -> Option<&'a [u8]> {
    if let Some(rest) = line.strip_prefix(b"*:") {
        return Some(rest);
    }
    let step = |rest, byte| unescaped(rest).filter(|it| it.0 == byte).map(|it| it.1);
    wanted.bytes().try_fold(line, step)?.strip_prefix(b":")
}

/// The first byte, and the rest. A backslash at the very end stands for itself.
fn unescaped(text: &[u8]) -> Option<(u8, &[u8])> {
    match text {
        [b'\\', byte, rest @ ..] | [byte, rest @ ..] => Some((*byte, rest)),
        [] => None,
    }
}
