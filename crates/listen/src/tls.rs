//! The server's certificate, which can be replaced while it serves.

use std::fmt::Display;
use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use ::ring::digest::{SHA256, digest};
use data_encoding::HEXLOWER;
use fanq_model::text::read_text;
use parking_lot::{Mutex, RwLock};
use rustls::crypto::ring;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{Error, ServerConfig};
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

const WARN_EVERY: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
#[error("{flag} {path}: {problem}")]
pub struct TlsError {
    flag: &'static str,
    path: PathBuf,
    problem: String,
}

struct Loaded {
    acceptor: TlsAcceptor,
    fingerprint: String,
}

struct Files {
    certificate: PathBuf,
    key: PathBuf,
}

struct Shared {
    files: Files,
    loaded: RwLock<Loaded>,
    warned_at: Mutex<Option<Instant>>,
}

#[derive(Clone)]
pub struct Tls(Arc<Shared>);

impl Tls {
    pub fn load(certificate: &Path, key: &Path) -> Result<Self, TlsError> {
        let files = Files { certificate: certificate.into(), key: key.into() };
        let loaded = files.read()?.into();
        Ok(Self(Arc::new(Shared { files, loaded, warned_at: Mutex::default() })))
    }

    /// Later connections get what the files hold now. After an error nothing has changed.
    pub fn reload(&self) -> Result<(), TlsError> {
        let fresh = self.0.files.read()?;
        *self.0.loaded.write() = fresh;
        Ok(())
    }

    /// By this other nodes know the server, whatever names its certificate has.
    pub fn fingerprint(&self) -> String {
        self.0.loaded.read().fingerprint.clone()
    }

    pub(crate) async fn accept(
        &self,
        socket: TcpStream,
        peer: SocketAddr,
    ) -> io::Result<TlsStream<TcpStream>> {
        let acceptor = self.0.loaded.read().acceptor.clone();
        acceptor.accept(socket).await.inspect_err(|cause| self.explain(cause, peer))
    }

    /// The client often sees only a closed connection. One that just hangs up is a health check.
    fn explain(&self, cause: &io::Error, peer: SocketAddr) {
        let remedy = match cause.get_ref().and_then(|inner| inner.downcast_ref()) {
            None => return,
            Some(Error::InvalidMessage(_)) => "every listener has TLS; use amqps:// or https://",
            Some(Error::AlertReceived(_)) => {
                "give the client the issuer of --tls-cert, and a host that it names"
            }
            Some(_) => "the client needs TLS 1.2 or later",
        };
        let mut warned_at = self.0.warned_at.lock();
        if warned_at.is_none_or(|at| at.elapsed() >= WARN_EVERY) {
            *warned_at = Some(Instant::now());
            tracing::warn!(%peer, %cause, "a client's TLS handshake failed: {remedy}");
        }
    }
}

impl Files {
    #[allow(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but needs no large C build"
    )]
    fn read(&self) -> Result<Loaded, TlsError> {
        let wrong = |flag, path: &Path, problem: &dyn Display| TlsError {
            flag,
            path: path.into(),
            problem: problem.to_string(),
        };
        let in_certificate =
            |problem: &dyn Display| wrong("--tls-cert", &self.certificate, problem);
        let in_key = |problem: &dyn Display| wrong("--tls-key", &self.key, problem);

        let pem = read_text(&self.certificate).map_err(|cause| in_certificate(&cause))?;
        let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem.as_bytes()).collect();
        let chain = chain.ok().filter(|chain| !chain.is_empty());
        let chain = chain.ok_or_else(|| {
            in_certificate(&"it holds no intact `BEGIN CERTIFICATE` block; give a PEM file")
        })?;
        let fingerprint = fingerprint(&chain[0]);
        let pem = read_text(&self.key).map_err(|cause| in_key(&cause))?;
        let key = PrivateKeyDer::from_pem_slice(pem.as_bytes());
        let key = key.map_err(|_| {
            in_key(&"it holds no intact private key; give a PEM file without a passphrase")
        })?;

        let builder = ServerConfig::builder_with_provider(ring::default_provider().into());
        let builder =
            builder.with_safe_default_protocol_versions().expect("ring has TLS 1.2 and 1.3");
        match builder.with_no_client_auth().with_single_cert(chain, key) {
            Ok(config) => Ok(Loaded { acceptor: Arc::new(config).into(), fingerprint }),
            Err(Error::InconsistentKeys(_)) => Err(in_key(&format_args!(
                "it does not match the first certificate in {}; give the pair that was made together",
                self.certificate.display()
            ))),
            Err(cause @ Error::InvalidCertificate(_)) => Err(in_certificate(&cause)),
            Err(cause) => Err(in_key(&cause)),
        }
    }
}

pub(crate) fn fingerprint(certificate: &CertificateDer<'_>) -> String {
    HEXLOWER.encode(digest(&SHA256, certificate).as_ref())
}
