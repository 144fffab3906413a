//! The options of a connection as libpq gathers them: from a URL or a `key=value` string, then from
//! a service's section, then from the environment.
//!
//! Invariant: no error can hold any part of the password.

use std::collections::BTreeMap;
use std::env;
use std::path::PathBuf;

use percent_encoding::percent_decode_str;

use crate::url::UrlError;

/// These say where to connect, and as whom.
const PLACE_VARIABLES: [(&str, &str); 5] = [
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
];
const MANNER_VARIABLES: [(&str, &str); 21] = [
    ("passfile", "PGPASSFILE"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("gssencmode", "PGGSSENCMODE"),
    ("require_auth", "PGREQUIREAUTH"),
    ("requirepeer", "PGREQUIREPEER"),
    ("requiressl", "PGREQUIRESSL"),
    ("sslmode", "PGSSLMODE"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("sslcert", "PGSSLCERT"),
    ("sslcertmode", "PGSSLCERTMODE"),
    ("sslkey", "PGSSLKEY"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcrl", "PGSSLCRL"),
    ("sslcrldir", "PGSSLCRLDIR"),
    ("sslsni", "PGSSLSNI"),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"),
    ("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION"),
];

#[derive(Default)]
pub(crate) struct Options {
    /// Bytes, since a password need not be UTF-8.
    values: BTreeMap<String, Vec<u8>>,
    /// An unescaped `&` or space would make the rest of such a password an option, to be named.
    pub(crate) may_hold_password: bool,
}

fn wrong(what: &str) -> UrlError {
    UrlError(what.into())
}

impl Options {
    pub(crate) fn parse(text: &str) -> Result<Self, UrlError> {
        let text = text.trim_start_matches('\u{feff}').trim();
        let mut options = Self { may_hold_password: text.contains("password"), ..Self::default() };
        let is_scheme =
            |it: &str| ["postgres", "postgresql"].map(|own| own.eq_ignore_ascii_case(it));
        match text.split_once("://").filter(|(scheme, _)| is_scheme(scheme).contains(&true)) {
            Some((_, rest)) => options.read_url(rest)?,
            None => options.read_pairs(text).ok_or_else(|| {
                wrong("must have the form postgres://USER@HOST/DATABASE, or host=HOST dbname=DATABASE")
            })?,
        }
        Ok(options)
    }

    fn read_url(&mut self, rest: &str) -> Result<(), UrlError> {
        // An option may hold an @, as a user's name does at some hosts.
        let options_start = rest.find('/').and_then(|path| Some(path + rest[path..].find('?')?));
        let has_options = options_start
            .is_some_and(|at| rest[at..].split('@').next().is_some_and(|it| it.contains('=')));
        let before_options = &rest[..options_start.filter(|_| has_options).unwrap_or(rest.len())];
        let (credentials, address) = rest.split_at(before_options.find('@').map_or(0, |at| at + 1));
        let (address, query) = address.split_once('?').unwrap_or((address, ""));
        let credentials = credentials.strip_suffix('@').unwrap_or_default();
        let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
        if address.contains('@') || user.contains(['/', '?']) || credentials.contains("password=") {
            return Err(wrong("has an @ that does not come before the host; write it as %40"));
        }
        if address.contains("password") && address.contains('=') {
            return Err(wrong("has an option before its ?; write DATABASE?password=…"));
        }
        let (servers, database) = address.split_once('/').unwrap_or((address, ""));
        let (hosts, ports): (Vec<_>, Vec<_>) = servers.split(',').map(host_and_port).unzip();
        let (hosts, ports) = (hosts.join(","), ports.join(","));
        let parts = [
            ("user", user),
            ("password", password),
            ("host", &hosts),
            ("port", &ports),
            ("dbname", database),
        ];
        let given = query.split('&').filter(|option| !option.is_empty()).map(|option| {
            match option.split_once('=').unwrap_or((option, "")) {
                // As JDBC writes it.
                ("ssl", "true") => ("sslmode", "require"),
                pair => pair,
            }
        });
        for (key, value) in parts.into_iter().filter(|(_, value)| !value.is_empty()).chain(given) {
            self.values.insert(key.into(), percent_decode_str(value).collect());
        }
        Ok(())
    }

    fn read_pairs(&mut self, mut rest: &str) -> Option<()> {
        while self.values.is_empty() || !rest.is_empty() {
            let (key, after) = rest.split_once('=')?;
            let key = Some(key.trim())
                .filter(|it| it.chars().all(|c| c.is_alphanumeric() || c == '_'))?;
            let after = after.trim_start();
            let is_quoted = after.starts_with('\'');
            let (mut characters, mut value) =
                (after[usize::from(is_quoted)..].chars(), String::new());
            loop {
                match characters.next() {
                    None if is_quoted => return None,
                    None => break,
                    Some('\'') if is_quoted => break,
                    Some(space) if space.is_whitespace() && !is_quoted => break,
                    Some('\\') => value.extend(characters.next()),
                    Some(other) => value.push(other),
                }
            }
            self.values.insert(key.into(), value.into());
            rest = characters.as_str().trim_start();
        }
        Some(())
    }

    /// Adds what `service`, or else `PGSERVICE`, names, and then the place from the environment.
    pub(crate) fn fill_in_place(&mut self) -> Result<(), UrlError> {
        if let Some(service) = self.take("service").or_else(|| env::var("PGSERVICE").ok()) {
            self.read_service(&service)?;
        }
        self.fill_in(&PLACE_VARIABLES);
        Ok(())
    }

    pub(crate) fn fill_in_manner(&mut self) {
        self.fill_in(&MANNER_VARIABLES);
    }

    fn fill_in(&mut self, variables: &[(&str, &str)]) {
        for (key, value) in variables.iter().filter_map(|(key, it)| Some((key, env::var(it).ok()?)))
        {
            self.values.entry((*key).into()).or_insert(value.into());
        }
    }

    fn read_service(&mut self, service: &str) -> Result<(), UrlError> {
        let own = env::var_os("PGSERVICEFILE").map(PathBuf::from);
        let own = own.or_else(|| Some(env::home_dir()?.join(".pg_service.conf")));
        let shared = env::var_os("PGSYSCONFDIR").unwrap_or("/etc/postgresql-common".into());
        let heading = format!("[{service}]");
        for file in own.into_iter().chain([PathBuf::from(shared).join("pg_service.conf")]) {
            let text = fanq_model::text::read_text(&file).unwrap_or_default();
            let mut lines = text.lines().map(str::trim).filter(|line| !line.starts_with('#'));
            if lines.any(|line| line == heading) {
                let section = lines.take_while(|line| !line.starts_with('['));
                for (key, value) in section.filter_map(|line| line.split_once('=')) {
                    self.values.entry(key.trim().into()).or_insert(value.trim().into());
                }
                return Ok(());
            }
        }
        Err(wrong(
            "names a service that no service file has; check PGSERVICEFILE or ~/.pg_service.conf",
        ))
    }

    pub(crate) fn has(&self, key: &str) -> bool {
        self.values.get(key).is_some_and(|value| !value.is_empty())
    }

    /// An empty value stands for none, as in libpq.
    pub(crate) fn take_bytes(&mut self, key: &str) -> Option<Vec<u8>> {
        self.values.remove(key).filter(|value| !value.is_empty())
    }

    pub(crate) fn take(&mut self, key: &str) -> Option<String> {
        self.take_bytes(key).map(|value| String::from_utf8_lossy(&value).into())
    }

    /// For an option that has a few values, of which fanq may honour only some.
    pub(crate) fn choose<T: Copy>(
        &mut self,
        key: &str,
        known: &[(&str, T)],
    ) -> Result<Option<T>, UrlError> {
        let Some(given) = self.take(key) else { return Ok(None) };
        let found = known.iter().find(|(word, _)| word.eq_ignore_ascii_case(&given));
        found.map(|&(_, meaning)| Some(meaning)).ok_or_else(|| {
            let words = Vec::from_iter(known.iter().map(|(word, _)| *word)).join(", ");
            UrlError(format!(
                "or its environment has a {key} that fanq cannot use; use one of {words}"
            ))
        })
    }

    /// As a string for the driver to read.
    pub(crate) fn rest(&self) -> String {
        let pairs = self.values.iter().filter(|(_, value)| !value.is_empty());
        pairs.map(|(key, value)| quoted(key, &String::from_utf8_lossy(value))).collect()
    }
}

pub(crate) fn quoted(key: &str, value: &str) -> String {
    let key = key.replace(|it: char| !it.is_ascii_alphanumeric(), "_");
    format!("{key}='{}' ", value.replace('\\', r"\\").replace('\'', r"\'"))
}

fn host_and_port(server: &str) -> (&str, &str) {
    match server.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((address, rest)) => (address, rest.trim_start_matches(':')),
        None => server.split_once(':').unwrap_or((server, "")),
    }
}
