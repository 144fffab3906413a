//! Says which servers a client believes.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, RootCertStore};

/// The certificates in a file, or else the system's roots.
#[derive(Clone)]
pub struct Trust(pub Option<PathBuf>);

#[derive(Clone)]
pub struct Tls {
    pub config: Arc<ClientConfig>,
    pub name: ServerName<'static>,
}

impl Trust {
    pub fn tls_to(&self, host: &str) -> Result<Tls> {
        let name = ServerName::try_from(host.trim_matches(['[', ']']).to_owned())
            .map_err(|_| anyhow!("no certificate can name the host {host:?}; use its DNS name"))?;
        Ok(Tls { config: self.config(true)?.into(), name })
    }

    /// The roots take a while to load, so they are left out unless it `is_needed`.
    #[allow(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but needs no large C build"
    )]
    pub(crate) fn config(&self, is_needed: bool) -> Result<ClientConfig> {
        Ok(ClientConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(if is_needed { self.roots()? } else { RootCertStore::empty() })
            .with_no_client_auth())
    }

    fn roots(&self) -> Result<RootCertStore> {
        let mut roots = RootCertStore::empty();
        let Some(path) = &self.0 else {
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
            return Ok(roots);
        };
        let shown = path.display();
        let pem = fanq_model::text::read_text(path)
            .map_err(|cause| anyhow!("cannot read the CA file {shown}: {cause}"))?;
        roots.add_parsable_certificates(
            CertificateDer::pem_slice_iter(pem.as_bytes()).map_while(Result::ok),
        );
        ensure!(
            !roots.is_empty(),
            "{shown} holds no intact `BEGIN CERTIFICATE` block; give --ca-file a PEM file"
        );
        Ok(roots)
    }
}

/// Explains a failed handshake. For some causes rustls has only the name of a variant.
pub fn handshake_failure(cause: &std::io::Error) -> String {
    use rustls::CertificateError as Flaw;
    use rustls::Error::{InvalidCertificate, InvalidMessage};
    match cause.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(InvalidCertificate(Flaw::NotValidForNameContext { .. })) => {
            format!("{cause}; use a host that the certificate names")
        }
        Some(InvalidCertificate(Flaw::ExpiredContext { .. } | Flaw::NotValidYetContext { .. })) => {
            "its certificate has expired, or is not valid yet; renew it, or check the clock".into()
        }
        Some(InvalidCertificate(_)) => "its certificate is not trusted; name the issuer with \
            --ca-file or FANQ_CA_FILE (a self-signed one needs CA:FALSE)"
            .into(),
        Some(InvalidMessage(_)) => {
            "it does not speak TLS; give it --tls-cert, or use a URL without TLS".into()
        }
        _ => format!("{cause}; check that the server has --tls-cert, or use a URL without TLS"),
    }
}
