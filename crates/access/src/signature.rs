//! OCI's request signatures (draft-cavage-http-signatures-08, RSA with SHA-256).

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use data_encoding::BASE64;
use ring::digest::{SHA256, digest};

use crate::authenticator::NotAuthenticated;
use crate::rules::{Rules, User};

const MAX_SKEW: Duration = Duration::from_secs(5 * 60);
const MAX_AUTHORIZATION_BYTES: usize = 8 * 1024;
const MAX_SIGNED_HEADERS: usize = 32;
const REQUEST_TARGET: &str = "(request-target)";
const BODY_HASH: &str = "x-content-sha256";

pub struct SignedRequest<'a> {
    pub method: &'a str,
    /// The path and the query, exactly as they were received.
    pub target: &'a str,
    /// The value of the `Authorization` header.
    pub authorization: &'a str,
    /// Looks a header up by its name in lower case.
    pub header: &'a (dyn Fn(&str) -> Option<&'a [u8]> + Sync),
    pub now: SystemTime,
}

/// What the body must hash to. The headers are verified first, so that no body is read for a
/// stranger.
#[must_use = "the signature covers the body only once this is checked"]
#[derive(Clone, Debug, Default)]
pub struct BodyDigest(Option<Vec<u8>>);

impl BodyDigest {
    pub fn check(&self, body: &[u8]) -> Result<(), NotAuthenticated> {
        match &self.0 {
            Some(signed) if BASE64.encode(digest(&SHA256, body).as_ref()).as_bytes() != signed => {
                Err(refused(format!("the body does not match its {BODY_HASH} header")))
            }
            _ => Ok(()),
        }
    }
}

fn refused(why: impl Into<String>) -> NotAuthenticated {
    NotAuthenticated(why.into())
}

/// The `name="value"` pairs after the scheme, which each client puts in an order of its own.
struct Parameters<'a>(Vec<(&'a str, &'a str)>);

impl<'a> Parameters<'a> {
    fn parse(authorization: &'a str) -> Option<Self> {
        let (scheme, mut rest) = authorization.split_once(' ')?;
        let mut pairs: Vec<(&str, &str)> = Vec::new();
        while !rest.trim().is_empty() {
            let (name, quoted) = rest.split_once("=\"")?;
            let (value, after) = quoted.split_once('"')?;
            if pairs.iter().any(|(earlier, _)| earlier.eq_ignore_ascii_case(name.trim())) {
                return None;
            }
            pairs.push((name.trim(), value));
            rest =
                if after.trim().is_empty() { "" } else { after.trim_start().strip_prefix(',')? };
        }
        scheme.eq_ignore_ascii_case("signature").then_some(Self(pairs))
    }

    fn get(&self, name: &str) -> Result<&'a str, NotAuthenticated> {
        let found = self.0.iter().find(|(given, _)| given.eq_ignore_ascii_case(name));
        found
            .map(|&(_, value)| value)
            .ok_or_else(|| refused(format!("the Authorization header has no {name}")))
    }
}

impl SignedRequest<'_> {
    /// Returns the user, and the fingerprint of the key that signed.
    pub(crate) fn verify(
        &self,
        rules: &Rules,
    ) -> Result<(Arc<User>, String, BodyDigest), NotAuthenticated> {
        let parameters = Some(self.authorization).filter(|it| it.len() <= MAX_AUTHORIZATION_BYTES);
        let parameters = parameters.and_then(Parameters::parse).ok_or_else(|| {
            refused("the Authorization header is not `Signature` with name=\"value\" pairs between commas")
        })?;
        if !parameters.get("algorithm")?.eq_ignore_ascii_case("rsa-sha256") {
            return Err(refused("the signature's algorithm must be rsa-sha256"));
        }
        if parameters.get("version").is_ok_and(|version| version != "1") {
            return Err(refused("the signature's version must be 1"));
        }
        let fingerprint = fingerprint_in(parameters.get("keyId")?)?;
        let signature = BASE64.decode(parameters.get("signature")?.as_bytes());
        let signature = signature.map_err(|_| refused("the signature is not base64"))?;
        let names = parameters.get("headers")?.to_ascii_lowercase();
        let names: Vec<_> = names.split_whitespace().collect();
        self.check_coverage(&names)?;
        let message = self.signing_string(&names)?;
        self.check_date(&names)?;
        let signer = rules.by_fingerprint.get(&fingerprint).filter(|user| {
            user.keys
                .iter()
                .any(|key| key.fingerprint() == fingerprint && key.has_signed(&message, &signature))
        });
        let signer = signer.ok_or_else(|| {
            refused("no user has a key with this fingerprint, or the signature does not match the request")
        })?;
        let body = (self.header)(BODY_HASH).filter(|_| names.contains(&BODY_HASH)).map(Vec::from);
        Ok((Arc::clone(signer), fingerprint, BodyDigest(body)))
    }

    fn check_coverage(&self, names: &[&str]) -> Result<(), NotAuthenticated> {
        if names.len() > MAX_SIGNED_HEADERS {
            return Err(refused(format!(
                "a signature covers at most {MAX_SIGNED_HEADERS} headers"
            )));
        }
        let date = if names.contains(&"x-date") { "x-date" } else { "date" };
        let has_body =
            ["POST", "PUT", "PATCH"].iter().any(|it| self.method.eq_ignore_ascii_case(it));
        let of_body =
            ["content-length", "content-type", BODY_HASH].into_iter().filter(|_| has_body);
        match [REQUEST_TARGET, "host", date]
            .into_iter()
            .chain(of_body)
            .find(|it| !names.contains(it))
        {
            Some(missing) => {
                Err(refused(format!("the signature must cover {missing}; add it to `headers`")))
            }
            None => Ok(()),
        }
    }

    fn signing_string(&self, names: &[&str]) -> Result<Vec<u8>, NotAuthenticated> {
        let target = format!("{} {}", self.method.to_ascii_lowercase(), self.target);
        let line = |&name: &&str| {
            let value =
                if name == REQUEST_TARGET { Some(target.as_bytes()) } else { (self.header)(name) };
            let missing = || refused(format!("the signed header {name:?} is not in the request"));
            Ok([name.as_bytes(), b": ", value.ok_or_else(missing)?].concat())
        };
        Ok(names.iter().map(line).collect::<Result<Vec<_>, _>>()?.join(&b'\n'))
    }

    /// Only a date that was signed counts, and `x-date` comes first.
    fn check_date(&self, names: &[&str]) -> Result<(), NotAuthenticated> {
        let name = if names.contains(&"x-date") { "x-date" } else { "date" };
        let text = String::from_utf8_lossy((self.header)(name).unwrap_or_default());
        let signed = httpdate::parse_http_date(&text).map_err(|_| {
            refused(format!("{name} is not a date such as Thu, 05 Feb 2026 21:31:40 GMT"))
        })?;
        let skew = self.now.duration_since(signed).unwrap_or_else(|ahead| ahead.duration());
        if skew > MAX_SKEW {
            let seconds = skew.as_secs();
            return Err(refused(format!(
                "{name} is {seconds} s from the server's clock, over 5 minutes; set the client's clock"
            )));
        }
        Ok(())
    }
}

fn fingerprint_in(key_id: &str) -> Result<String, NotAuthenticated> {
    if key_id.starts_with("ST$") {
        return Err(refused(
            "security tokens and instance principals are not supported; sign with an API key",
        ));
    }
    match key_id.split('/').collect::<Vec<_>>()[..] {
        [_tenancy, _user, fingerprint] => Ok(fingerprint.to_ascii_lowercase()),
        _ => Err(refused("keyId must be TENANCY/USER/FINGERPRINT")),
    }
}
