//! Who has signed in. A cookie names a session; what its user may do is still decided each time.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use axum::http::header::COOKIE;
use axum::http::request::Parts;
use data_encoding::BASE64URL_NOPAD;
use fanq_access::{Authenticator, Caller, VoidTickets};
use fanq_cluster::{Cluster, SharedSessions};
use fanq_http::Arrival;
use fanq_model::DEFAULT_CELL;
use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::time::sleep;

use crate::problem::{PageResult, Problem};

const LIFETIME: Duration = Duration::from_secs(12 * 3600);
/// Past this the oldest is signed out.
const MAX_SESSIONS: usize = 10_000;
const BETWEEN_ATTEMPTS: Duration = Duration::from_millis(500);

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
    cluster: Cluster,
    kept: Arc<Kept>,
}

impl Sessions {
    pub(crate) fn new(cluster: &Cluster, authenticator: Authenticator) -> Self {
        let shared = cluster.shared_sessions().filter(|_| !authenticator.is_open());
        let kept =
            Arc::new(shared.map_or_else(|| Kept::InMemory(Mutex::default()), Kept::InTheDatabase));
        if let Some(void) = authenticator.void_tickets() {
            tokio::spawn(end_void_sessions(Arc::clone(&kept), void));
        }
        Self { authenticator, cluster: cluster.clone(), kept }
    }

    /// Gives the token.
    pub(crate) async fn open(&self, caller: &Caller) -> PageResult<String> {
        let mut secret = [0; 32];
        getrandom::fill(&mut secret)
            .map_err(|cause| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, cause))?;
        let (token, ticket) = (BASE64URL_NOPAD.encode(&secret), caller.ticket());
        match &*self.kept {
            Kept::InMemory(open) => open.lock().insert(token.clone(), ticket),
            Kept::InTheDatabase(it) => it.open(&token, &ticket, LIFETIME, MAX_SESSIONS).await?,
        }
        Ok(token)
    }

    pub(crate) async fn find(&self, head: &Parts) -> PageResult<Option<Caller>> {
        let ticket = match (self.token_in(head), &*self.kept) {
            (None, _) => None,
            (Some(token), Kept::InMemory(open)) => open.lock().ticket(token),
            (Some(token), Kept::InTheDatabase(shared)) => shared.holder(token).await?,
        };
        let Some(ticket) = ticket else { return Ok(None) };
        let caller = self.authenticator.redeem(&ticket);
        if caller.is_none() {
            // Its user was removed while no node ran that could have seen it happen.
            self.close(head).await?;
        }
        Ok(caller)
    }

    pub(crate) async fn close(&self, head: &Parts) -> PageResult<()> {
        match (self.token_in(head), &*self.kept) {
            (None, _) => {}
            (Some(token), Kept::InMemory(open)) => _ = open.lock().by_token.remove(token),
            (Some(token), Kept::InTheDatabase(shared)) => shared.close(token).await?,
        }
        Ok(())
    }

    /// The value of `Set-Cookie`. An empty token removes the cookie.
    pub(crate) fn cookie(&self, head: &Parts, token: &str) -> String {
        let seconds = if token.is_empty() { 0 } else { LIFETIME.as_secs() };
        let is_secure = head.extensions.get().is_some_and(|it: &Arrival| it.is_over_https);
        let (name, secure) = (self.cookie_name(head), if is_secure { "; Secure" } else { "" });
        format!("{name}={token}; Path=/console; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}")
    }

    /// A browser keeps one cookie of a name for all the ports of a host. The default cell's id is
    /// random, outlasts a restart, and is the same at every node. A copied directory has it too,
    /// so a single server adds its address.
    fn cookie_name(&self, head: &Parts) -> String {
        let cell = self.cluster.broker().cell_named(DEFAULT_CELL).map_or(0, |cell| cell.id().0);
        let arrival = head.extensions.get::<Arrival>().filter(|_| self.cluster.is_embedded());
        let address = arrival.map(|it| it.listener.to_string()).unwrap_or_default();
        format!("fanq-session-{:08x}", crc32fast::hash(format!("{cell} {address}").as_bytes()))
    }

    fn token_in<'a>(&self, head: &'a Parts) -> Option<&'a str> {
        let name = self.cookie_name(head);
        let lines = head.headers.get_all(COOKIE).into_iter().filter_map(|line| line.to_str().ok());
        lines
            .flat_map(|line| line.split(';'))
            .find_map(|cookie| cookie.trim().strip_prefix(&name)?.strip_prefix('='))
    }
}

async fn end_void_sessions(kept: Arc<Kept>, mut void: VoidTickets) {
    loop {
        let tickets = void.next().await;
        match &*kept {
            Kept::InMemory(open) => open.lock().by_token.retain(|_, it| !tickets.contains(&it.0)),
            Kept::InTheDatabase(shared) => {
                let tickets = Vec::from_iter(tickets);
                while shared.close_all_of(&tickets).await.is_err() {
                    sleep(BETWEEN_ATTEMPTS).await;
                }
            }
        }
    }
}
