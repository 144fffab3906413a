//! Reads a connection URL as libpq does.
//!
//! Invariant: neither an error nor the displayed form can hold any part of the password.

use std::error::Error;
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;

use percent_encoding::percent_decode_str;
use rustls::ClientConfig;
use tokio_postgres::Config;
use tokio_postgres::config::Host;

use crate::password_file::has_password;
use crate::tls::TlsOptions;

const DEFAULT_PORT: u16 = 5432;
/// By this a node finds the sessions that a frozen one has left behind.
pub(crate) const APPLICATION: &str = "fanq";

#[derive(Clone, Debug, thiserror::Error)]
#[error("the PostgreSQL URL {0}")]
pub struct UrlError(pub(crate) String);

/// Displayed as `host:port/database`.
#[derive(Clone)]
pub struct DatabaseUrl {
    /// One for each host.
    pub(crate) servers: Vec<Config>,
    pub(crate) tls: Arc<ClientConfig>,
    /// The option `passfile`.
    pub(crate) password_file: Option<PathBuf>,
}

impl DatabaseUrl {
    /// For the URL of a cell's own database, which comes from a client and is stored.
    pub fn check_storable(text: &str) -> Result<(), UrlError> {
        let url: Self = text.parse()?;
        let refusal = if url.has_password() {
            "of a cell is stored, so it must have no password; put that in every node's password \
             file (PGPASSFILE, or else ~/.pgpass) as HOST:PORT:DATABASE:USER:PASSWORD"
        } else if url.servers.iter().any(|server| !server.get_hostaddrs().is_empty()) {
            "of a cell must have no hostaddr, which would send one host's password to another; \
             give the address as the host"
        } else {
            return Ok(());
        };
        Err(UrlError(refusal.into()))
    }

    pub fn has_password(&self) -> bool {
        has_password(&self.servers[0])
    }

    /// The same hosts and database, with the user, the password and the TLS of `other`.
    pub(crate) fn signing_in_as(&self, other: &Self) -> Self {
        let (login, mut servers) = (&other.servers[0], self.servers.clone());
        for server in &mut servers {
            // Unless it is named, the database is the user's namesake.
            let database = server.get_dbname().or(server.get_user()).map(String::from);
            database.map(|database| server.dbname(database));
            login.get_user().map(|user| server.user(user));
            server.password(login.get_password().unwrap_or_default());
            server.ssl_mode(login.get_ssl_mode());
        }
        Self { servers, tls: Arc::clone(&other.tls), password_file: other.password_file.clone() }
    }
}

fn after_scheme(text: &str) -> Option<&str> {
    let (scheme, rest) = text.trim().split_once("://")?;
    ["postgres", "postgresql"].iter().any(|it| it.eq_ignore_ascii_case(scheme)).then_some(rest)
}

impl FromStr for DatabaseUrl {
    type Err = UrlError;

    fn from_str(text: &str) -> Result<Self, UrlError> {
        let wrong = |what: &str| UrlError(what.into());
        let rest = after_scheme(text)
            .ok_or_else(|| wrong("must have the form postgres://USER@HOST/DATABASE"))?;
        let (credentials, address) = rest.split_at(rest.find('@').map_or(0, |at| at + 1));
        let user = credentials.split(':').next().unwrap_or_default();
        if address.contains('@') || user.contains(['/', '?']) || credentials.contains("password=") {
            return Err(wrong("has an @ that does not come before the host; write it as %40"));
        }
        let (address, query) = address.split_once('?').unwrap_or((address, ""));
        if address.contains("password") && address.contains('=') {
            return Err(wrong("has an option before its ?; write DATABASE?password=…"));
        }
        let (mut tls, mut password_file, mut options) = (TlsOptions::default(), None, Vec::new());
        for option in query.split('&').filter(|option| !option.is_empty()) {
            let (key, value) = option.split_once('=').unwrap_or((option, ""));
            let value = percent_decode_str(value).decode_utf8_lossy();
            if key == "passfile" {
                password_file = (!value.is_empty()).then(|| PathBuf::from(&*value));
            } else if !tls.take(key, &value)? {
                options.push(option);
            }
        }
        let mut given: Config = format!("postgres://{credentials}{address}?{}", options.join("&"))
            .parse()
            .map_err(|error: tokio_postgres::Error| {
                let cause = error.source().map(ToString::to_string).unwrap_or_default();
                // An unescaped & would make the rest of such a password an option, to be named.
                let cause = if query.contains("password=") { "an option is wrong" } else { &cause };
                UrlError(format!("is malformed: {cause}"))
            })?;
        given.ssl_mode(tls.negotiation());
        Ok(Self { servers: servers(&given)?, tls: tls.into_config()?.into(), password_file })
    }
}

/// The client would try the hosts in turn, and wait for each that is silent.
fn servers(given: &Config) -> Result<Vec<Config>, UrlError> {
    let (hosts, ports) = match (given.get_hosts(), given.get_ports()) {
        // The client adds `?port=` to the host's own, where libpq replaces that.
        (hosts @ [_], [_, option @ ..]) if option.len() == 1 => (hosts, option),
        both => both,
    };
    if hosts.is_empty() || (ports.len() > 1 && ports.len() != hosts.len()) {
        return Err(UrlError("must name each host and its port once, as in db1:5432,db2".into()));
    }
    let server = |(index, host): (usize, &Host)| {
        let mut server = Config::new();
        match host {
            Host::Tcp(name) => server.host(name),
            Host::Unix(directory) => server.host_path(directory),
        };
        given.get_hostaddrs().get(index).map(|address| server.hostaddr(*address));
        given.get_user().filter(|user| !user.is_empty()).map(|user| server.user(user));
        given.get_password().filter(|it| !it.is_empty()).map(|password| server.password(password));
        given.get_dbname().map(|database| server.dbname(database));
        given.get_options().map(|options| server.options(options));
        server
            .port(ports.get(index).or(ports.first()).copied().unwrap_or(DEFAULT_PORT))
            .ssl_mode(given.get_ssl_mode())
            .ssl_negotiation(given.get_ssl_negotiation())
            .channel_binding(given.get_channel_binding())
            .application_name(APPLICATION);
        server
    };
    Ok(hosts.iter().enumerate().map(server).collect())
}

pub(crate) fn address(server: &Config) -> String {
    let port = server.get_ports()[0];
    match &server.get_hosts()[0] {
        Host::Tcp(name) if name.contains(':') => format!("[{name}]:{port}"),
        Host::Tcp(name) => format!("{name}:{port}"),
        Host::Unix(directory) => format!("{}:{port}", directory.display()),
    }
}

impl fmt::Display for DatabaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let addresses: Vec<_> = self.servers.iter().map(address).collect();
        let database = self.servers[0].get_dbname().or(self.servers[0].get_user());
        let place = format!("{}/{}", addresses.join(","), database.unwrap_or_default());
        write!(f, "{}", place.escape_debug())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_shown_or_refused_without_its_password() {
        let cases = [
            ("postgres://u:hunter2@db/q", "db:5432/q"),
            (" PostgreSQL://u:hunter2@a:1,[::1]/q?sslmode=Require\r\n", "a:1,[::1]:5432/q"),
            ("postgres://u:hun/t?er2@db", "db:5432/u"),
            ("postgres:///q?host=/run/postgresql&password=hunter2", "/run/postgresql:5432/q"),
            ("postgres://db/q?port=7&password=hunter2", "db:7/q"),
            ("host=db password=hunter2", "must have the form"),
            ("postgres://u:a@hunter2@db/q", "write it as %40"),
            ("postgres://db:1/q?password=a@hunter2", "write it as %40"),
            ("postgres://db/q?password=a&hunter2=b", "an option is wrong"),
            ("postgres://u@db/q&password=hunter2", "has an option before its ?"),
            ("postgres://u:hunter2/q", "invalid value for option `port`"),
            ("postgres://u:hunter2@/q", "must name each host"),
            ("postgres://u:hunter2@db/q?sslmode=yes", "verify-full"),
            ("postgres://u:hunter2@db/q?sslrootcert=/nowhere", "sslrootcert"),
            ("postgres://u:hunter2@db/q?colour=red", "unknown option `colour`"),
        ];
        for (url, expected) in cases {
            let parsed = url.parse::<DatabaseUrl>();
            let shown = parsed.map_or_else(|error| error.to_string(), |url| url.to_string());
            assert!(shown.contains(expected) && !shown.contains("er2"), "{url}: {shown}");
        }
    }
}
