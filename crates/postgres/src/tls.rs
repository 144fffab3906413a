//! The URL's `sslmode`, `sslrootcert`, `sslcert` and `sslkey`, with libpq's meanings.

use std::fmt::Display;

use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, RootCertStore};
use tokio_postgres::config::SslMode;

use crate::url::UrlError;

const SYSTEM_ROOTS: &str = "system";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Mode {
    Disable,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

#[derive(Default)]
pub(crate) struct TlsOptions {
    mode: Option<Mode>,
    roots: Option<String>,
    certificate: Option<String>,
    key: Option<String>,
}

impl TlsOptions {
    /// Says whether the option is one of these.
    pub(crate) fn take(&mut self, key: &str, value: &str) -> Result<bool, UrlError> {
        match (key, value.to_ascii_lowercase().as_str()) {
            ("sslmode", "disable") => self.mode = Some(Mode::Disable),
            ("sslmode", "allow" | "prefer") => self.mode = Some(Mode::Prefer),
            ("sslmode", "require") => self.mode = Some(Mode::Require),
            ("sslmode", "verify-ca") => self.mode = Some(Mode::VerifyCa),
            ("sslmode", "verify-full") => self.mode = Some(Mode::VerifyFull),
            ("sslmode", _) => {
                let modes = "disable, prefer, require, verify-ca or verify-full";
                return Err(UrlError(format!("has an unknown sslmode; use {modes}")));
            }
            ("sslrootcert", _) => self.roots = Some(value.into()),
            ("sslcert", _) => self.certificate = Some(value.into()),
            ("sslkey", _) => self.key = Some(value.into()),
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Naming a root is asking for the certificate to be checked.
    fn mode(&self) -> Mode {
        match (self.mode, self.roots.as_deref()) {
            (Some(Mode::Disable), _) => Mode::Disable,
            // Anyone can get a certificate from one of those, so only the name tells anything.
            (_, Some(SYSTEM_ROOTS)) | (Some(Mode::VerifyCa), None) => Mode::VerifyFull,
            (mode, Some(_)) => mode.unwrap_or(Mode::Prefer).max(Mode::VerifyCa),
            (mode, None) => mode.unwrap_or(Mode::Prefer),
        }
    }

    pub(crate) fn negotiation(&self) -> SslMode {
        match self.mode() {
            Mode::Disable => SslMode::Disable,
            Mode::Prefer => SslMode::Prefer,
            _ => SslMode::Require,
        }
    }

    pub(crate) fn into_config(self) -> Result<ClientConfig, UrlError> {
        let mode = self.mode();
        let trusted = match self.roots.as_deref() {
            _ if mode < Mode::VerifyCa => Vec::new(),
            None | Some(SYSTEM_ROOTS) => rustls_native_certs::load_native_certs().certs,
            Some(path) => certificates("sslrootcert", path)?,
        };
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(trusted.iter().cloned());
        let builder = fanq_listen::believing(move |shown| {
            if mode < Mode::VerifyCa {
                return Ok(());
            }
            let certificate = ParsedCertificate::try_from(shown.certificate)?;
            // PostgreSQL's manual makes a self-signed one, which is marked as an authority.
            if !trusted.contains(shown.certificate) {
                let (chain, now) = (shown.intermediates, shown.now);
                let algorithms = shown.algorithms.all;
                verify_server_cert_signed_by_trust_anchor(
                    &certificate,
                    &roots,
                    chain,
                    now,
                    algorithms,
                )?;
            }
            if mode == Mode::VerifyFull {
                verify_server_name(&certificate, shown.name)
            } else {
                Ok(())
            }
        });
        match (&self.certificate, &self.key) {
            (None, None) => Ok(builder.with_no_client_auth()),
            (Some(certificate), Some(path)) => {
                let key = PrivateKeyDer::from_pem_slice(&read("sslkey", path)?);
                let key = key.map_err(|_| unusable("sslkey", path, "it holds no private key"))?;
                let config =
                    builder.with_client_auth_cert(certificates("sslcert", certificate)?, key);
                config.map_err(|cause| unusable("sslkey", path, cause))
            }
            _ => Err(UrlError("needs both sslcert and sslkey, or neither".into())),
        }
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
