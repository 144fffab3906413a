//! The options whose names begin with `ssl`, with libpq's meanings.

use std::fmt::Display;
use std::sync::Arc;

use rustls::crypto::ring::sign::any_supported_type;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConfig, SupportedProtocolVersion};
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::options::Options;
use crate::url::UrlError;

const SYSTEM_ROOTS: &str = "system";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Mode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

const MODES: [(&str, Mode); 6] = [
    ("disable", Mode::Disable),
    ("allow", Mode::Allow),
    ("prefer", Mode::Prefer),
    ("require", Mode::Require),
    ("verify-ca", Mode::VerifyCa),
    ("verify-full", Mode::VerifyFull),
];

#[derive(Clone)]
pub(crate) struct Tls {
    mode: Mode,
    pub(crate) connector: MakeRustlsConnect,
}

impl Tls {
    /// `names_roots` if the URL itself has `sslrootcert`, which is asking for it to be checked.
    pub(crate) fn of(options: &mut Options, names_roots: bool) -> Result<Self, UrlError> {
        let required =
            options.choose("requiressl", &[("0", Mode::Prefer), ("1", Mode::Require)])?;
        let asked = options.choose("sslmode", &MODES)?.or(required).unwrap_or(Mode::Prefer);
        let roots = options.take("sslrootcert").or_else(|| default_file("root.crt"));
        let mode = match (asked, roots.as_deref()) {
            (Mode::Disable, _) => Mode::Disable,
            // Anyone can get a certificate from one of those, so only the name tells anything.
            (_, Some(SYSTEM_ROOTS)) | (Mode::VerifyCa, None) => Mode::VerifyFull,
            (_, Some(_)) if names_roots || asked == Mode::Require => asked.max(Mode::VerifyCa),
            _ => asked,
        };
        let trusted = match roots.as_deref() {
            _ if mode < Mode::VerifyCa => Vec::new(),
            None | Some(SYSTEM_ROOTS) => rustls_native_certs::load_native_certs().certs,
            Some(path) => certificates("sslrootcert", path)?,
        };
        let builder = fanq_listen::believing(&versions(options)?, move |shown| match mode {
            Mode::VerifyCa => shown.check_issuer(&trusted),
            Mode::VerifyFull => shown.check_issuer(&trusted).and_then(|()| shown.check_name()),
            _ => Ok(()),
        });
        let mut config: ClientConfig = match identity(options)? {
            Some(identity) => {
                builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity)))
            }
            None => builder.with_no_client_auth(),
        };
        config.enable_sni = options.choose("sslsni", &[("0", false), ("1", true)])?.unwrap_or(true);
        // `sslnegotiation=direct` needs it, and a server that is older ignores it.
        config.alpn_protocols = vec![b"postgresql".into()];
        Ok(Self { mode, connector: MakeRustlsConnect::new(config) })
    }

    /// The ways to try, in order. The next is for when the server turns one down.
    pub(crate) fn attempts(&self, server: &Config) -> &'static [SslMode] {
        match self.mode {
            _ if matches!(server.get_hosts(), [Host::Unix(_)]) => &[SslMode::Disable],
            Mode::Disable => &[SslMode::Disable],
            Mode::Allow => &[SslMode::Disable, SslMode::Require],
            Mode::Prefer => &[SslMode::Prefer, SslMode::Disable],
            _ => &[SslMode::Require],
        }
    }
}

fn default_file(name: &str) -> Option<String> {
    let path = std::env::home_dir()?.join(".postgresql").join(name);
    path.exists().then(|| path.display().to_string())
}

fn versions(options: &mut Options) -> Result<Vec<&'static SupportedProtocolVersion>, UrlError> {
    let names = [("TLSv1", 0), ("TLSv1.1", 1), ("TLSv1.2", 2), ("TLSv1.3", 3)];
    let least = options.choose("ssl_min_protocol_version", &names)?.unwrap_or(2);
    let most = options.choose("ssl_max_protocol_version", &names[least.max(2)..])?.unwrap_or(3);
    let all = [(2, &TLS12), (3, &TLS13)].into_iter();
    Ok(all.filter(|(minor, _)| (least..=most).contains(minor)).map(|(_, it)| it).collect())
}

/// The key is not compared with the certificate here, since rustls cannot read one of version 1.
fn identity(options: &mut Options) -> Result<Option<CertifiedKey>, UrlError> {
    let may_send = options.choose("sslcertmode", &[("disable", false), ("allow", true)])?;
    let (named, key) = (options.take("sslcert"), options.take("sslkey"));
    let names_key = key.is_some();
    let certificate = named.or_else(|| default_file("postgresql.crt"));
    match (certificate, key.or_else(|| default_file("postgresql.key"))) {
        _ if may_send == Some(false) => Ok(None),
        (None, _) if !names_key => Ok(None),
        (Some(certificate), Some(path)) => {
            let key = PrivateKeyDer::from_pem_slice(&read("sslkey", &path)?);
            let key =
                key.map_err(|_| unusable("sslkey", &path, "it holds no unencrypted private key"))?;
            let key = any_supported_type(&key).map_err(|cause| unusable("sslkey", &path, cause))?;
            Ok(Some(CertifiedKey::new(certificates("sslcert", &certificate)?, key)))
        }
        _ => Err(UrlError("needs both sslcert and sslkey, or neither".into())),
    }
}

fn certificates(option: &str, path: &str) -> Result<Vec<CertificateDer<'static>>, UrlError> {
    let pem = read(option, path)?;
    let found: Vec<_> = CertificateDer::pem_slice_iter(&pem).map_while(Result::ok).collect();
    if found.is_empty() {
        return Err(unusable(option, path, "it holds no intact `BEGIN CERTIFICATE` block"));
    }
    Ok(found)
}

fn read(option: &str, path: &str) -> Result<Vec<u8>, UrlError> {
    let text = fanq_model::text::read_text(path.as_ref());
    text.map(String::into_bytes).map_err(|cause| unusable(option, path, cause))
}

fn unusable(option: &str, path: &str, cause: impl Display) -> UrlError {
    UrlError(format!("has the {option} {path:?}, which cannot be used: {cause}; give a PEM file"))
}
