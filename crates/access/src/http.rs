//! Finds out who sent an HTTP request: by its OCI signature, or by HTTP Basic.

use std::net::{IpAddr, Ipv4Addr};
use std::time::SystemTime;

use data_encoding::BASE64;
use http::header::AUTHORIZATION;
use http::request::Parts;

use crate::authenticator::{Authenticator, NotAuthenticated};
use crate::caller::Caller;
use crate::signature::{BodyDigest, SignedRequest};

/// The client's address, as an extension of each request.
#[derive(Clone, Copy, Debug)]
pub struct Peer(pub IpAddr);

impl Peer {
    pub fn of(request: &Parts) -> IpAddr {
        request.extensions.get::<Self>().map_or(Ipv4Addr::UNSPECIFIED.into(), |peer| peer.0)
    }
}

impl Authenticator {
    pub async fn admit(&self, request: &Parts) -> Result<(Caller, BodyDigest), NotAuthenticated> {
        let without_digest = |caller| (caller, BodyDigest::default());
        let authorization = request.headers.get(AUTHORIZATION).filter(|_| !self.is_open());
        let Some(authorization) = authorization else {
            return self.anyone().map(without_digest);
        };
        let authorization = authorization.to_str().unwrap_or_default();
        match authorization.split_once(' ') {
            Some((scheme, encoded)) if scheme.eq_ignore_ascii_case("basic") => {
                let (user, password) = basic(encoded).ok_or_else(|| {
                    NotAuthenticated("HTTP Basic takes USER:PASSWORD in base64".into())
                })?;
                self.sign_in(&user, &password, Peer::of(request)).await.map(without_digest)
            }
            _ => self.verify(
                &SignedRequest {
                    method: request.method.as_str(),
                    target: request.uri.path_and_query().map_or("/", |target| target.as_str()),
                    authorization,
                    header: &|name| request.headers.get(name).map(|value| value.as_bytes()),
                    now: SystemTime::now(),
                },
                Peer::of(request),
            ),
        }
    }
}

/// The name that a request gives, unchecked.
pub fn basic_user(request: &Parts) -> Option<String> {
    Some(basic(request.headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?.1)?.0)
}

fn basic(encoded: &str) -> Option<(String, Vec<u8>)> {
    let mut user = BASE64.decode(encoded.trim().as_bytes()).ok()?;
    let password = user.split_off(user.iter().position(|&byte| byte == b':')?).split_off(1);
    Some((String::from_utf8(user).ok()?, password))
}
