//! The client's side of OCI's request signatures.

use std::time::SystemTime;

use data_encoding::BASE64;
use http::header::{AUTHORIZATION, CONTENT_LENGTH, DATE};
use http::{HeaderValue, Method, Request};
use ring::digest::{SHA256, digest};
use ring::rand::SystemRandom;
use ring::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use rustls_pki_types::PrivateKeyDer;
use rustls_pki_types::pem::PemObject;

#[derive(Debug, thiserror::Error)]
pub enum SignError {
    #[error(
        "it holds no private key without a passphrase; remove one with `openssl rsa -in KEY -out NEW`"
    )]
    NotPem,
    #[error("it is not an RSA key of 2048 to 4096 bits")]
    Unsuitable,
    #[error("the tenancy, the user and the fingerprint must be plain text")]
    Header(#[from] http::header::InvalidHeaderValue),
}

pub struct Signer {
    key_id: String,
    key: RsaKeyPair,
}

impl Signer {
    /// `key_id` is TENANCY/USER/FINGERPRINT.
    pub fn new(key_id: String, pem: &str) -> Result<Self, SignError> {
        let key = match PrivateKeyDer::from_pem_slice(pem.as_bytes()) {
            Ok(PrivateKeyDer::Pkcs1(der)) => RsaKeyPair::from_der(der.secret_pkcs1_der()),
            Ok(other) => RsaKeyPair::from_pkcs8(other.secret_der()),
            Err(_) => return Err(SignError::NotPem),
        };
        Ok(Self { key_id, key: key.map_err(|_| SignError::Unsuitable)? })
    }

    /// The request must have its `Host` and `Content-Type` already.
    pub fn sign<B>(&self, request: &mut Request<B>, body: &[u8]) -> Result<(), SignError> {
        let method = request.method().as_str().to_ascii_lowercase();
        let mut message = format!("(request-target): {method} {}", request.uri()).into_bytes();
        let has_body = [Method::POST, Method::PUT, Method::PATCH].contains(request.method());
        let headers = request.headers_mut();
        let mut names = vec!["host", "date"];
        headers.insert(DATE, httpdate::fmt_http_date(SystemTime::now()).try_into()?);
        if has_body {
            names.extend(["content-length", "content-type", "x-content-sha256"]);
            headers.insert(CONTENT_LENGTH, body.len().into());
            headers.insert(
                "x-content-sha256",
                BASE64.encode(digest(&SHA256, body).as_ref()).try_into()?,
            );
        }
        for &name in &names {
            let value = headers.get(name).map(HeaderValue::as_bytes).unwrap_or_default();
            message.extend([b"\n", name.as_bytes(), b": ", value].concat());
        }
        let mut signature = vec![0; self.key.public().modulus_len()];
        let signed =
            self.key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), &message, &mut signature);
        signed.map_err(|_| SignError::Unsuitable)?;
        let (key_id, names, signature) = (&self.key_id, names.join(" "), BASE64.encode(&signature));
        let authorization = format!(
            "Signature version=\"1\",keyId=\"{key_id}\",algorithm=\"rsa-sha256\",\
             headers=\"(request-target) {names}\",signature=\"{signature}\""
        );
        headers.insert(AUTHORIZATION, authorization.try_into()?);
        Ok(())
    }
}
