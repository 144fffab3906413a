//! Checking passwords: slow on purpose, so it is done off the async threads, a few at once, and
//! only the first time.
//!
//! Invariant: a name that exists and one that does not cost the same and are throttled alike.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use argon2::{Argon2, PasswordHash, PasswordHasher, PasswordVerifier};
use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use ring::digest::{self, SHA256};
use ring::hmac;
use ring::rand::SystemRandom;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep_until, timeout};

use crate::attempts::Sources;
use crate::authenticator::Rehash;
use crate::rules::{Rules, User};
use crate::stored::verify_imported;

/// Each takes about 19 MiB and a core.
const HASHES_AT_ONCE: usize = 2;
/// An attempt that has not had its turn by then fails.
const HASH_WAIT_TIMEOUT: Duration = Duration::from_secs(8);

pub fn hash_password(password: impl AsRef<[u8]>) -> Result<String, argon2::password_hash::Error> {
    Ok(Argon2::default().hash_password(password.as_ref())?.to_string())
}

/// For an argon2 hash. It blocks.
pub fn is_password_of(hash: &str, password: &[u8]) -> bool {
    PasswordHash::new(hash)
        .is_ok_and(|hash| Argon2::default().verify_password(password, &hash).is_ok())
}

pub(crate) fn is_hash(text: &str) -> bool {
    let complete =
        |hash: PasswordHash| hash.hash.is_some() && argon2::Params::try_from(&hash).is_ok();
    text.starts_with("$argon2") && PasswordHash::new(text).is_ok_and(complete)
}

pub(crate) struct Passwords {
    hashing: Arc<Semaphore>,
    secret: hmac::Key,
    /// By the stored hash, so that a changed password is not found.
    verified: Mutex<HashMap<String, hmac::Tag>>,
    sources: Mutex<Sources>,
}

impl Passwords {
    pub(crate) fn new() -> Self {
        let secret = hmac::Key::generate(hmac::HMAC_SHA256, &SystemRandom::new());
        Self {
            hashing: Arc::new(Semaphore::new(HASHES_AT_ONCE)),
            secret: secret.expect("the system gives random numbers"),
            verified: Mutex::default(),
            sources: Mutex::default(),
        }
    }

    pub(crate) fn forget_all_but(&self, rules: &Rules) {
        let in_use =
            HashSet::from_iter(rules.users().filter_map(|user| user.password_hash.as_ref()));
        self.verified.lock().retain(|hash, _| in_use.contains(hash));
    }

    fn is_cached(&self, hash: Option<&String>, password: &[u8]) -> bool {
        let tag = hash.and_then(|hash| self.verified.lock().get(hash).copied());
        tag.is_some_and(|tag| hmac::verify(&self.secret, password, tag.as_ref()).is_ok())
    }

    pub(crate) async fn check(
        &self,
        rules: &Rules,
        name: &str,
        readings: &[&[u8]],
        peer: IpAddr,
    ) -> Option<(Arc<User>, Option<Rehash>)> {
        let user = rules.users.get(name);
        let hash = user.and_then(|user| user.password_hash.as_ref());
        let name = digest::digest(&SHA256, name.as_bytes()).as_ref().to_vec();
        let is_cached = || readings.iter().any(|password| self.is_cached(hash, password));
        // Once a source has failed or is waiting, it queues even for the cache, or the cache would
        // answer its guesses at full speed.
        if self.sources.lock().find(peer, &name, Instant::now()).is_none() && is_cached() {
            return user.map(|user| (Arc::clone(user), None));
        }
        let line = self.sources.lock().join(peer, &name, Instant::now());
        let attempt = async {
            let mut attempts = line.lock().await;
            if let Some(until) = attempts.paused_until() {
                sleep_until(until).await;
            }
            // Counted first, so that hanging up does not escape it.
            let before = *attempts;
            attempts.fail(Instant::now());
            let mut good = hash.filter(|_| is_cached()).cloned();
            for password in readings {
                if good.is_none() {
                    good = self.verify(rules, hash, password).await;
                }
            }
            if good.is_some() {
                *attempts = before.after_success();
            }
            good
        };
        let (user, old, new) = (timeout(HASH_WAIT_TIMEOUT, attempt).await.ok()?)
            .and_then(|new| Some((user?, hash?, new)))?;
        let rehash =
            (*old != new).then(|| Rehash { user: user.name.clone(), old: old.clone(), new });
        Some((Arc::clone(user), rehash))
    }

    /// Gives an argon2 hash of the password, if that is the right one.
    async fn verify(
        &self,
        rules: &Rules,
        hash: Option<&String>,
        password: &[u8],
    ) -> Option<String> {
        // Without a hash of its own, another user's is worked through and the outcome ignored.
        let decoy = || rules.users().find_map(|user| user.password_hash.as_ref());
        let against = hash.or_else(decoy)?.clone();
        let permit = Arc::clone(&self.hashing).acquire_owned().await.ok()?;
        let given = password.to_vec();
        let work = move || {
            let _permit = permit;
            match verify_imported(&against, &given) {
                // Also for a wrong password, so that an imported user's sign-in takes as long as any.
                Some(matches) => hash_password(&given).ok().filter(|_| matches),
                None => is_password_of(&against, &given).then_some(against),
            }
        };
        let matched = tokio::task::spawn_blocking(work).await.ok()?.filter(|_| hash.is_some())?;
        self.verified.lock().insert(matched.clone(), hmac::sign(&self.secret, password));
        Some(matched)
    }
}
