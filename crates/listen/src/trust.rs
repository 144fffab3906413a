//! TLS clients that judge a server's certificate by a rule of their own.

use std::fmt;
use std::sync::Arc;

use rustls::client::WantsClientCert;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{
    WebPkiSupportedAlgorithms, ring, verify_tls12_signature, verify_tls13_signature,
    verify_tls13_signature_with_raw_key,
};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{
    CertificateError, ClientConfig, ConfigBuilder, DigitallySignedStruct, Error, SignatureScheme,
    SupportedProtocolVersion,
};
use x509_cert::der::Encode;

use crate::certificate::{has_signed, version_1};

/// What a server has shown, and what it takes to judge that.
pub struct Shown<'a> {
    pub certificate: &'a CertificateDer<'a>,
    pub intermediates: &'a [CertificateDer<'a>],
    pub name: &'a ServerName<'a>,
    pub now: UnixTime,
    pub algorithms: WebPkiSupportedAlgorithms,
}

/// Whatever the rule, the server must prove that it holds its certificate's key.
#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but needs no large C build")]
pub fn believing(
    versions: &[&'static SupportedProtocolVersion],
    rule: impl Fn(Shown<'_>) -> Result<(), Error> + Send + Sync + 'static,
) -> ConfigBuilder<ClientConfig, WantsClientCert> {
    let provider = ring::default_provider();
    let judge = Judge { rule, algorithms: provider.signature_verification_algorithms };
    let builder = ClientConfig::builder_with_provider(provider.into());
    let builder = builder.with_protocol_versions(versions).expect("ring has TLS 1.2 and 1.3");
    builder.dangerous().with_custom_certificate_verifier(Arc::new(judge))
}

struct Judge<F> {
    rule: F,
    algorithms: WebPkiSupportedAlgorithms,
}

impl<F> fmt::Debug for Judge<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Judge").finish_non_exhaustive()
    }
}

impl<F: Fn(Shown<'_>) -> Result<(), Error> + Send + Sync> ServerCertVerifier for Judge<F> {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let shown = Shown { certificate, intermediates, name, now, algorithms: self.algorithms };
        (self.rule)(shown).map(|()| ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let Some(old) = version_1(certificate) else {
            return verify_tls12_signature(message, certificate, signature, &self.algorithms);
        };
        let mut schemes = self.algorithms.mapping.iter();
        let algorithms = schemes.find(|it| it.0 == signature.scheme).map_or(&[][..], |it| it.1);
        let is_good = has_signed(&old.tbs_certificate, algorithms, message, signature.signature());
        is_good
            .then(HandshakeSignatureValid::assertion)
            .ok_or(CertificateError::BadSignature.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let Some(old) = version_1(certificate) else {
            return verify_tls13_signature(message, certificate, signature, &self.algorithms);
        };
        let key = old.tbs_certificate.subject_public_key_info.to_der();
        let key = key.or(Err(CertificateError::BadEncoding))?.into();
        verify_tls13_signature_with_raw_key(message, &key, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
