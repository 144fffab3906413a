//! RabbitMQ's password hashes: in base64, a salt of four bytes and one round over it and the password.

use data_encoding::BASE64;
use md5::{Digest, Md5};
use ring::digest::{SHA256, SHA512, digest};
use subtle::ConstantTimeEq;

use crate::password::is_hash;

const ARGON2: &str = "argon2";
const ALGORITHM_PREFIX: &str = "rabbit_password_hashing_";
const SALT_BYTES: usize = 4;

fn hash_with(algorithm: &str, bytes: &[u8]) -> Option<Vec<u8>> {
    match algorithm.strip_prefix(ALGORITHM_PREFIX)? {
        "sha256" => Some(digest(&SHA256, bytes).as_ref().into()),
        "sha512" => Some(digest(&SHA512, bytes).as_ref().into()),
        "md5" => Some(Md5::digest(bytes).to_vec()),
        _ => None,
    }
}

/// From a `password_hash` and its `hashing_algorithm`. The empty hash is none, and allows no sign-in.
pub fn stored_hash(hash: &str, algorithm: &str) -> Result<Option<String>, String> {
    if hash.is_empty() || is_hash(hash) {
        return Ok(Some(hash.to_owned()).filter(|it| !it.is_empty()));
    }
    hash_with(algorithm, &[]).ok_or_else(|| {
        format!("hashing_algorithm must be {ALGORITHM_PREFIX} and then sha256, sha512 or md5")
    })?;
    BASE64.decode(hash.as_bytes()).or(Err("password_hash must be in base64"))?;
    Ok(Some(format!("{algorithm} {hash}")))
}

/// What `stored_hash` reads back.
pub fn shown_hash(stored: Option<&str>) -> (&str, &str) {
    match stored.map(|it| (it, it.split_once(' '))) {
        Some((_, Some((algorithm, hash)))) => (hash, algorithm),
        Some((hash, None)) => (hash, ARGON2),
        None => ("", "rabbit_password_hashing_sha256"),
    }
}

/// `None` if the hash is not one of RabbitMQ's.
pub(crate) fn verify_imported(stored: &str, password: &[u8]) -> Option<bool> {
    let (algorithm, hash) = stored.split_once(' ')?;
    let hash = BASE64.decode(hash.as_bytes()).unwrap_or_default();
    let Some((salt, expected)) = hash.split_at_checked(SALT_BYTES) else { return Some(false) };
    Some(
        hash_with(algorithm, &[salt, password].concat())
            .is_some_and(|it| it.ct_eq(expected).into()),
    )
}
