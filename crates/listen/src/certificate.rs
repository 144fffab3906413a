//! What libpq accepts in a server's certificate, and rustls does not: X.509 version 1, which is what
//! `openssl x509 -req` makes unless it is given extensions, and a name that is only in the subject.

use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::pki_types::{CertificateDer, SignatureVerificationAlgorithm};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, Error, RootCertStore};
use x509_cert::der::oid::db::rfc4519::COMMON_NAME;
use x509_cert::der::{Decode, Encode, EncodeValue};
use x509_cert::ext::pkix::{BasicConstraints, KeyUsage, NameConstraints, SubjectAltName};
use x509_cert::{Certificate, TbsCertificate, Version};

use crate::trust::Shown;

const MAX_INTERMEDIATES: u8 = 6;

/// `None` for any other version, which rustls reads itself.
pub(crate) fn version_1(der: &CertificateDer<'_>) -> Option<Certificate> {
    Certificate::from_der(der).ok().filter(|it| it.tbs_certificate.version == Version::V1)
}

/// Whether the key of `signer` made the signature, by one of `algorithms`.
pub(crate) fn has_signed(
    signer: &TbsCertificate,
    algorithms: &[&dyn SignatureVerificationAlgorithm],
    message: &[u8],
    signature: &[u8],
) -> bool {
    let (key, mut kind) = (&signer.subject_public_key_info, Vec::new());
    key.algorithm.encode_value(&mut kind).is_ok()
        && algorithms.iter().filter(|it| *it.public_key_alg_id() == *kind).any(|algorithm| {
            algorithm
                .verify_signature(key.subject_public_key.raw_bytes(), message, signature)
                .is_ok()
        })
}

impl Shown<'_> {
    /// Whether it is one of `trusted`, or a chain leads from it to one of them.
    pub fn check_issuer(&self, trusted: &[CertificateDer<'_>]) -> Result<(), Error> {
        // PostgreSQL's manual makes a self-signed one, which is marked as an authority.
        if trusted.contains(self.certificate) {
            return Ok(());
        }
        if let Some(certificate) = version_1(self.certificate) {
            return Ok(self.follow_chain(certificate, trusted)?);
        }
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(trusted.iter().cloned());
        let (certificate, all) =
            (ParsedCertificate::try_from(self.certificate)?, self.algorithms.all);
        verify_server_cert_signed_by_trust_anchor(
            &certificate,
            &roots,
            self.intermediates,
            self.now,
            all,
        )
    }

    fn follow_chain(
        &self,
        mut certificate: Certificate,
        trusted: &[CertificateDer<'_>],
    ) -> Result<(), CertificateError> {
        for below in 0..=MAX_INTERMEDIATES {
            let validity = certificate.tbs_certificate.validity;
            let [from, until] =
                [validity.not_before, validity.not_after].map(|it| it.to_unix_duration().as_secs());
            match self.now.as_secs() {
                now if now < from => return Err(CertificateError::NotValidYet),
                now if now > until => return Err(CertificateError::Expired),
                _ => {}
            }
            let signed =
                certificate.tbs_certificate.to_der().or(Err(CertificateError::BadEncoding))?;
            let is_issuer = |issuer: &Certificate, is_root| {
                let (issuer, signature) =
                    (&issuer.tbs_certificate, certificate.signature.raw_bytes());
                issuer.subject == certificate.tbs_certificate.issuer
                    && (is_root || is_authority(issuer, below))
                    // Those are about names that this version cannot have.
                    && matches!(issuer.get::<NameConstraints>(), Ok(None))
                    && has_signed(issuer, self.algorithms.all, &signed, signature)
            };
            if parsed(trusted).any(|root| is_issuer(&root, true)) {
                return Ok(());
            }
            let issuer = parsed(self.intermediates).find(|it| is_issuer(it, false));
            certificate = issuer.ok_or(CertificateError::UnknownIssuer)?;
        }
        Err(CertificateError::UnknownIssuer)
    }

    /// The subject's common name counts only where there is no alternative name.
    pub fn check_name(&self) -> Result<(), Error> {
        let lacks_others =
            |it: &Certificate| matches!(it.tbs_certificate.get::<SubjectAltName>(), Ok(None));
        let Some(certificate) = Certificate::from_der(self.certificate).ok().filter(lacks_others)
        else {
            return verify_server_name(&ParsedCertificate::try_from(self.certificate)?, self.name);
        };
        let mut parts = certificate.tbs_certificate.subject.0.iter().flat_map(|it| it.0.iter());
        let common = parts.find(|part| part.oid == COMMON_NAME).map(|part| part.value.value());
        let host = self.name.to_str();
        let wildcard = host.split_once('.').map(|(_, domain)| format!("*.{domain}"));
        let mut names = [&*host].into_iter().chain(wildcard.as_deref());
        let is_named =
            names.any(|name| common.is_some_and(|it| it.eq_ignore_ascii_case(name.as_bytes())));
        is_named.then_some(()).ok_or(CertificateError::NotValidForName.into())
    }
}

fn parsed(all: &[CertificateDer<'_>]) -> impl Iterator<Item = Certificate> {
    all.iter().filter_map(|der| Certificate::from_der(der).ok())
}

/// `below` counts the intermediates between it and the server's certificate.
fn is_authority(issuer: &TbsCertificate, below: u8) -> bool {
    let may_sign = |it: Option<(bool, KeyUsage)>| it.is_none_or(|(_, usage)| usage.key_cert_sign());
    let allows =
        |it: BasicConstraints| it.ca && it.path_len_constraint.is_none_or(|most| below <= most);
    issuer.get().is_ok_and(may_sign)
        && issuer.get().is_ok_and(|it| it.is_some_and(|(_, it)| allows(it)))
}
