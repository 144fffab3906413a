//! Where a database is, and how to connect to it, with libpq's meanings.
//!
//! Invariant: neither an error nor the displayed form can hold any part of the password.

use std::error::Error;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;
use std::{env, fmt};

use tokio_postgres::Config;
use tokio_postgres::config::Host;

use crate::options::{Options, quoted};
use crate::password_file::{DEFAULT_SOCKET_DIRECTORIES, has_password};
use crate::tls::Tls;

pub(crate) const APPLICATION: &str = "fanq";
const CONNECT_TIME: Duration = Duration::from_secs(3);
/// They change nothing here: the driver always speaks UTF-8, and every host is asked at once.
const WITHOUT_EFFECT: [&str; 10] = [
    "client_encoding",
    "gssdelegation",
    "gsslib",
    "krbsrvname",
    "load_balance_hosts",
    "max_protocol_version",
    "min_protocol_version",
    "sslcompression",
    "sslkeylogfile",
    "sslpassword",
];
/// To ignore one of these would drop a check that somebody asked for.
const NOT_HONOURED: [(&str, &str); 4] = [
    ("require_auth", "use channel_binding=require, or sslmode=verify-full"),
    ("requirepeer", "keep the socket in a directory that only the server can write"),
    ("sslcrl", "give sslrootcert the server's own certificate instead"),
    ("sslcrldir", "give sslrootcert the server's own certificate instead"),
];

#[derive(Clone, Debug, thiserror::Error)]
#[error("the PostgreSQL URL {0}")]
pub struct UrlError(pub(crate) String);

/// Displayed as `host:port/database`.
#[derive(Clone)]
pub struct DatabaseUrl {
    /// One for each host.
    pub(crate) servers: Vec<Config>,
    pub(crate) tls: Tls,
    /// For one host, up to the answer to its first query.
    pub(crate) connect_time: Duration,
    /// The option `passfile`.
    pub(crate) password_file: Option<PathBuf>,
    /// The host is known to be durable although `fsync` or `full_page_writes` is off.
    pub(crate) is_trusted_durable: bool,
}

impl DatabaseUrl {
    /// For the URL of a cell's own database. It must mean one place on every node, so the environment
    /// says only how to connect.
    pub fn stored(text: &str) -> Result<Self, UrlError> {
        let options = Options::parse(text)?;
        if options.has("service") || options.has("hostaddr") && !options.has("host") {
            return Err(UrlError("of a cell must name its host itself".into()));
        }
        Self::of(options)
    }

    /// For the URL of a cell's own database, which comes from a client.
    pub fn check_storable(text: &str) -> Result<(), UrlError> {
        let url = Self::stored(text)?;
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

    /// A cell's, on a node that has this URL for the cluster. `PGPASSWORD` goes only to the
    /// cluster's own hosts, since any administrator of cells can name another.
    pub fn for_cell(&self, text: &str) -> Result<Self, UrlError> {
        let mut url = Self { is_trusted_durable: self.is_trusted_durable, ..Self::stored(text)? };
        let is_own = |it: &&mut Config| self.servers.iter().any(|own| address(own) == address(it));
        url.servers.iter_mut().filter(is_own).for_each(use_password_variable);
        Ok(url)
    }

    pub fn trusting_durability(self, is_trusted_durable: bool) -> Self {
        Self { is_trusted_durable, ..self }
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
        }
        Self { servers, ..other.clone() }
    }

    fn of(mut options: Options) -> Result<Self, UrlError> {
        let names_roots = options.has("sslrootcert");
        options.fill_in_manner();
        if let Some((key, remedy)) = NOT_HONOURED.iter().find(|(key, _)| options.has(key)) {
            return Err(UrlError(format!(
                "or its environment has {key}, which fanq cannot honour; {remedy}"
            )));
        }
        WITHOUT_EFFECT.iter().for_each(|key| _ = options.take(key));
        options.choose("gssencmode", &[("disable", ()), ("prefer", ())])?;
        // fanq writes, so it takes the primary whichever of these is asked for.
        let sessions = ["any", "read-write", "primary", "prefer-standby"].map(|word| (word, ()));
        options.choose("target_session_attrs", &sessions)?;
        let tls = Tls::of(&mut options, names_roots)?;
        let password_file = options.take("passfile").map(PathBuf::from);
        let servers = servers(options)?;
        let connect_time = servers[0].get_connect_timeout().copied().unwrap_or(CONNECT_TIME);
        Ok(Self { servers, tls, connect_time, password_file, is_trusted_durable: false })
    }
}

impl FromStr for DatabaseUrl {
    type Err = UrlError;

    fn from_str(text: &str) -> Result<Self, UrlError> {
        let mut options = Options::parse(text)?;
        options.fill_in_place()?;
        let mut url = Self::of(options)?;
        url.servers.iter_mut().for_each(use_password_variable);
        Ok(url)
    }
}

fn use_password_variable(server: &mut Config) {
    if let Some(password) = env::var_os("PGPASSWORD").filter(|_| !has_password(server)) {
        server.password(password.into_vec());
    }
}

/// The driver would try the hosts in turn, and wait for each that is silent.
fn servers(mut options: Options) -> Result<Vec<Config>, UrlError> {
    let [hosts, addresses, ports] = ["host", "hostaddr", "port"].map(|key| {
        Vec::from_iter(options.take(key).unwrap_or_default().split(',').map(String::from))
    });
    let count = hosts.len().max(addresses.len());
    let fits = |list: &[String]| list.len() == count || list == [""];
    if !(fits(&hosts) && fits(&addresses) && (fits(&ports) || ports.len() == 1)) {
        return Err(UrlError("must name each host and its port once, as in db1:5432,db2".into()));
    }
    let (password, fallback) =
        (options.take_bytes("password"), options.take("fallback_application_name"));
    // Later options replace earlier ones. libpq leaves the keepalive at the system's two hours.
    let mut shared = quoted("application_name", fallback.as_deref().unwrap_or(APPLICATION));
    shared += "keepalives_idle=15 keepalives_interval=5 ";
    let retries = options.take("keepalives_count").filter(|count| count != "0");
    shared += &(quoted("keepalives_retries", retries.as_deref().unwrap_or("3")) + &options.rest());
    let server = |index: usize| {
        let [host, address, port] =
            [&hosts, &addresses, &ports].map(|it| it.get(index).unwrap_or(&it[0]));
        let host = [host, address].into_iter().find(|it| !it.is_empty());
        let mut text = quoted("host", host.map_or_else(default_socket, String::as_str))
            + &quoted("port", port);
        text.extend((!address.is_empty()).then(|| quoted("hostaddr", address)));
        let mut server: Config =
            (text + &shared).parse().map_err(|error: tokio_postgres::Error| {
                let cause = error.source().map(ToString::to_string).unwrap_or_default();
                let may_leak = options.may_hold_password && !cause.starts_with("invalid value");
                UrlError(format!(
                    "is malformed: {}",
                    if may_leak { "an option is wrong" } else { &cause }
                ))
            })?;
        password.iter().for_each(|password| _ = server.password(password));
        Ok(server)
    };
    (0..count).map(server).collect()
}

fn default_socket<'a>() -> &'a str {
    DEFAULT_SOCKET_DIRECTORIES.into_iter().find(|it| Path::new(it).is_dir()).unwrap_or("localhost")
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
            ("host=db dbname=q password=hunter2", "db:5432/q"),
            (" host = 'a,b' port=1,2 password='hunter2\\' x' user=u", "a:1,b:2/u"),
            ("host=db password=a hunter2=b", "an option is wrong"),
            ("host=db password='hunter2", "must have the form"),
            ("mysql://u:hunter2@db/q?a=b", "must have the form"),
            ("postgres://db/q?user=me@corp&password=a@hunter2", "db:5432/q"),
            ("postgres://u:hunter2@db/q?gssencmode=require", "use one of disable, prefer"),
            ("postgres://u:hunter2@db/q?target_session_attrs=standby", "read-write, primary"),
            ("postgres://u:hunter2@db/q?sslcrl=x", "has sslcrl, which fanq cannot honour"),
            ("postgres://u:a@hunter2@db/q", "write it as %40"),
            ("postgres://db:1?password=a@hunter2", "write it as %40"),
            ("postgres://db/q?password=a&hunter2=b", "an option is wrong"),
            ("postgres://u@db/q&password=hunter2", "has an option before its ?"),
            ("postgres://u:hunter2/q", "invalid value for option `port`"),
            ("postgres://u:hunter2@a,b/q?port=1,2,3", "must name each host"),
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
