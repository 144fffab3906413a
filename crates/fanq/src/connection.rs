//! The options that say which server to talk to, and as whom.

use anyhow::anyhow;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use fanq_client::tls::Trust;
use fanq_client::{Client, Credentials, Endpoint};

use crate::password;

const DEFAULT_URL: &str = "http://127.0.0.1:7780";

#[derive(Args)]
#[group(id = "connection-options")]
pub(crate) struct Options {
    /// The server to talk to [default: $FANQ_URL, else http://127.0.0.1:7780]
    #[arg(long, global = true, display_order = 100)]
    url: Option<String>,

    /// Sign in as this user, with $FANQ_PASSWORD or a prompt [default: $FANQ_USER]
    #[arg(long, global = true, display_order = 101, value_name = "NAME")]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    user: Option<String>,

    /// Sign requests with the key that this OCI configuration names [default: $FANQ_OCI_CONFIG]
    #[arg(long, global = true, display_order = 102, value_name = "FILE")]
    oci_config: Option<PathBuf>,

    /// The profile in the OCI configuration [default: DEFAULT]
    #[arg(long, global = true, display_order = 103, value_name = "NAME")]
    profile: Option<String>,

    /// Trust these PEM certificates instead of the system's [default: $FANQ_CA_FILE]
    #[arg(long, global = true, display_order = 104, value_name = "FILE")]
    ca_file: Option<PathBuf>,
}

/// An empty variable counts as unset.
pub(crate) fn variable(name: &str) -> Option<std::ffi::OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

impl Options {
    /// The id and the flag of each option but `--url`.
    pub(crate) const SIGN_IN: [(&str, &str); 4] = [
        ("user", "user"),
        ("oci_config", "oci-config"),
        ("profile", "profile"),
        ("ca_file", "ca-file"),
    ];

    pub(crate) fn has_url_flag(&self) -> bool {
        self.url.is_some()
    }

    pub(crate) fn names_a_server(&self) -> bool {
        self.has_url_flag() || variable("FANQ_URL").is_some()
    }

    /// Whose password `FANQ_PASSWORD` is, if anybody's.
    fn user(&self) -> Option<String> {
        self.user.clone().or_else(|| Some(variable("FANQ_USER")?.to_string_lossy().into()))
    }

    pub(crate) fn client(&self) -> Result<Client> {
        let endpoint = self.endpoint()?;
        let trust =
            Trust(self.ca_file.clone().or_else(|| variable("FANQ_CA_FILE").map(Into::into)));
        Client::new(endpoint, trust, self.credentials()?)
    }

    fn endpoint(&self) -> Result<Endpoint> {
        let (source, url) = match (self.url.clone(), variable("FANQ_URL")) {
            (None, Some(url)) => ("FANQ_URL", url.to_string_lossy().into_owned()),
            (url, _) => ("--url", url.unwrap_or(DEFAULT_URL.into())),
        };
        let url = if url.contains("://") { url } else { format!("http://{}", url.trim()) };
        Endpoint::parse(&url).map_err(|remedy| anyhow!("{source} is not usable: {remedy}"))
    }

    fn credentials(&self) -> Result<Credentials> {
        // A flag for one way overrides the variable for the other.
        let chosen = match (self.user.clone(), self.oci_config.clone()) {
            (None, None) => (self.user(), variable("FANQ_OCI_CONFIG").map(Into::into)),
            flags => flags,
        };
        match chosen {
            (Some(_), Some(_)) => {
                bail!("sign in one way: --user (FANQ_USER) or --oci-config (FANQ_OCI_CONFIG)")
            }
            (None, Some(path)) => {
                Ok(Credentials::Key(fanq_client::signer(&path, self.profile.as_deref())?.into()))
            }
            _ if self.profile.is_some() => bail!(
                "--profile goes with --oci-config; ~/.oci/config is not read unless it is named"
            ),
            (None, None) => Ok(Credentials::None),
            (Some(user), None) => {
                ensure!(
                    !user.contains(':'),
                    "--user takes only a name; the password is FANQ_PASSWORD, or is asked for"
                );
                let password = match password::from_variable()? {
                    Some(password) => password,
                    None => password::ask(&format!("Password for {user}: "), "set FANQ_PASSWORD")?,
                };
                Ok(Credentials::Password { user, password })
            }
        }
    }
}
