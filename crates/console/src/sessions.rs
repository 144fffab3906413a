//! Who has signed in. A cookie names a session; what its user may do is still decided each time.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use axum::http::HeaderMap;
use axum::http::header::COOKIE;
use data_encoding::BASE64URL_NOPAD;
use fanq_access::Caller;
use foldhash::HashMap;
use parking_lot::Mutex;

const NAME: &str = "fanq-session";
const LIFETIME: Duration = Duration::from_secs(12 * 3600);
/// Past this the oldest is signed out.
const MOST_SESSIONS: usize = 10_000;

#[derive(Default)]
struct Open {
    by_token: HashMap<String, (Caller, Instant)>,
    oldest_first: VecDeque<String>,
}

#[derive(Default)]
pub(crate) struct Sessions(Mutex<Open>);

impl Sessions {
    /// Gives the token.
    pub(crate) fn open(&self, caller: Caller) -> Result<String, getrandom::Error> {
        let mut secret = [0; 32];
        getrandom::fill(&mut secret)?;
        let (token, mut open) = (BASE64URL_NOPAD.encode(&secret), self.0.lock());
        if open.oldest_first.len() == MOST_SESSIONS
            && let Some(oldest) = open.oldest_first.pop_front()
        {
            open.by_token.remove(&oldest);
        }
        open.oldest_first.push_back(token.clone());
        open.by_token.insert(token.clone(), (caller, Instant::now()));
        Ok(token)
    }

    pub(crate) fn find(&self, headers: &HeaderMap) -> Option<Caller> {
        let (caller, since) = self.0.lock().by_token.get(token_in(headers)?)?.clone();
        (since.elapsed() < LIFETIME && caller.is_signed_in()).then_some(caller)
    }

    pub(crate) fn close(&self, headers: &HeaderMap) {
        self.0.lock().by_token.remove(token_in(headers).unwrap_or_default());
    }
}

fn token_in(headers: &HeaderMap) -> Option<&str> {
    let lines = headers.get_all(COOKIE).into_iter().filter_map(|line| line.to_str().ok());
    lines
        .flat_map(|line| line.split(';'))
        .find_map(|cookie| cookie.trim().strip_prefix(NAME)?.strip_prefix('='))
}

/// The value of `Set-Cookie`. An empty token removes the cookie.
pub(crate) fn cookie(token: &str, has_tls: bool) -> String {
    let seconds = if token.is_empty() { 0 } else { LIFETIME.as_secs() };
    let secure = if has_tls { "; Secure" } else { "" };
    format!("{NAME}={token}; Path=/console; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}")
}
