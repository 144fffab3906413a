//! Who has signed in. A cookie names a session; what its user may do is still decided each time.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use axum::http::header::COOKIE;
use axum::http::{HeaderMap, StatusCode};
use data_encoding::BASE64URL_NOPAD;
use fanq_access::{Authenticator, Caller};
use fanq_cluster::{Cluster, SharedSessions};
use foldhash::HashMap;
use parking_lot::Mutex;

use crate::problem::{PageResult, Problem};

const NAME: &str = "fanq-session";
const LIFETIME: Duration = Duration::from_secs(12 * 3600);
/// Past this the oldest is signed out.
const MAX_SESSIONS: usize = 10_000;

#[derive(Default)]
struct Open {
    /// Each with its holder's ticket.
    by_token: HashMap<String, (String, Instant)>,
    oldest_first: VecDeque<String>,
}

impl Open {
    fn insert(&mut self, token: String, ticket: String) {
        if self.oldest_first.len() == MAX_SESSIONS
            && let Some(oldest) = self.oldest_first.pop_front()
        {
            self.by_token.remove(&oldest);
        }
        self.oldest_first.push_back(token.clone());
        self.by_token.insert(token, (ticket, Instant::now()));
    }

    fn ticket(&self, token: &str) -> Option<String> {
        let (ticket, since) = self.by_token.get(token)?;
        (since.elapsed() < LIFETIME).then(|| ticket.clone())
    }
}

enum Kept {
    InMemory(Mutex<Open>),
    InTheDatabase(SharedSessions),
}

pub(crate) struct Sessions {
    authenticator: Authenticator,
    kept: Kept,
}

impl Sessions {
    pub(crate) fn new(cluster: &Cluster, authenticator: Authenticator) -> Self {
        let shared = cluster.shared_sessions().filter(|_| !authenticator.is_open());
        Self {
            authenticator,
            kept: shared.map_or_else(|| Kept::InMemory(Mutex::default()), Kept::InTheDatabase),
        }
    }

    /// Gives the token.
    pub(crate) async fn open(&self, caller: &Caller) -> PageResult<String> {
        let mut secret = [0; 32];
        getrandom::fill(&mut secret)
            .map_err(|cause| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, cause))?;
        let (token, ticket) = (BASE64URL_NOPAD.encode(&secret), caller.ticket());
        match &self.kept {
            Kept::InMemory(open) => open.lock().insert(token.clone(), ticket),
            Kept::InTheDatabase(it) => it.open(&token, &ticket, LIFETIME, MAX_SESSIONS).await?,
        }
        Ok(token)
    }

    pub(crate) async fn find(&self, headers: &HeaderMap) -> PageResult<Option<Caller>> {
        let ticket = match (token_in(headers), &self.kept) {
            (None, _) => None,
            (Some(token), Kept::InMemory(open)) => open.lock().ticket(token),
            (Some(token), Kept::InTheDatabase(shared)) => shared.holder(token).await?,
        };
        Ok(ticket.and_then(|ticket| self.authenticator.redeem(&ticket)))
    }

    pub(crate) async fn close(&self, headers: &HeaderMap) -> PageResult<()> {
        let token = token_in(headers).unwrap_or_default();
        match &self.kept {
            Kept::InMemory(open) => _ = open.lock().by_token.remove(token),
            Kept::InTheDatabase(shared) => shared.close(token).await?,
        }
        Ok(())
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
