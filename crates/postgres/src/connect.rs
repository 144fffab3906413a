//! Opens connections to whichever host is the primary, and checks that its commits are durable.

use std::sync::Arc;
use std::time::Duration;

use deadpool::managed::{Manager, Metrics, RecycleError, RecycleResult};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use parking_lot::Mutex;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_postgres::Client;

use crate::commit::{UNSAFE_SETTING, require_safe};
use crate::connection::Connection;
use crate::database::runtime;
use crate::error::{DatabaseError, Problem};
use crate::schema;
use crate::url::{DatabaseUrl, address};

/// Once one host takes writes, so that a lost machine among the others costs no more than this.
const RIVALS_TIME: Duration = Duration::from_millis(250);

pub(crate) const HAS_SYNCHRONOUS_STANDBY: &str =
    "current_setting('synchronous_standby_names') <> ''";
/// These settings only spare a request needless failures, since a pooler may not keep them. Those
/// that durability needs are in `commit.rs`.
const SESSION: &str = "
    current_setting('transaction_read_only') = 'on' AS is_read_only,
    to_regclass('fanq.format') IS NOT NULL AS has_schema,
    current_setting('server_encoding') IN ('UTF8', 'SQL_ASCII') AS holds_any_name,
    set_config('default_transaction_isolation', 'read committed', false),
    set_config('statement_timeout', '0', false),
    set_config('jit', 'off', false),
    set_config('lock_timeout', '1s', false)";
/// It rises with each promotion.
const TIMELINE: &str =
    "SELECT ('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::bigint";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Primary {
    server: usize,
    timeline: i64,
    pub(crate) has_synchronous_standby: bool,
}

#[derive(Default)]
struct Known {
    latest: Option<Primary>,
    is_trusted: bool,
    /// How often a connection has failed in a way that others may too.
    doubts: u64,
}

/// Clones share what they know.
#[derive(Clone)]
pub(crate) struct Connector {
    pub(crate) url: DatabaseUrl,
    known: Arc<Mutex<Known>>,
}

impl Connector {
    pub(crate) fn new(url: DatabaseUrl) -> Self {
        Self { url, known: Arc::default() }
    }

    pub(crate) fn primary(&self) -> Option<Primary> {
        self.known.lock().latest
    }

    /// Retires every open connection, and makes the next one look at all hosts.
    pub(crate) fn distrust(&self) {
        let mut known = self.known.lock();
        (known.is_trusted, known.doubts) = (false, known.doubts + 1);
    }

    pub(crate) fn error(&self, problem: Problem) -> DatabaseError {
        DatabaseError { place: self.url.to_string(), problem }
    }

    async fn attempt(&self, server: usize) -> Result<(Connection, Primary), Problem> {
        let (url, is_one_of_several) = (self.url.clone(), self.url.servers.len() > 1);
        let opening = async move {
            let connection = Connection::open(&url, server).await?;
            let client = connection.begin_request();
            let has_synchronous_standby = check(client, &url).await?;
            let timeline = match is_one_of_several {
                true => client.query_typed_one(TIMELINE, &[]).await.map_or(0, |row| row.get(0)),
                false => 0,
            };
            connection.end_request();
            Ok((connection, Primary { server, timeline, has_synchronous_standby }))
        };
        let time = self.url.connect_time;
        let opened = runtime().spawn(async move { timeout(time, opening).await }).await;
        let (connection, found) =
            opened.ok().and_then(Result::ok).unwrap_or(Err(Problem::Silent(time)))?;
        if self.primary().is_some_and(|latest| latest.timeline > found.timeline) {
            return Err(Problem::Superseded);
        }
        Ok((connection, found))
    }

    /// Of two primaries, the one that was promoted later has the later commits.
    async fn search(&self) -> Result<(Connection, Primary), Problem> {
        let mut attempts: FuturesUnordered<_> =
            (0..self.url.servers.len()).map(|server| self.attempt(server)).collect();
        let (mut outcomes, mut deadline) = (Vec::new(), Instant::now() + 2 * self.url.connect_time);
        while let Ok(Some(outcome)) = timeout_at(deadline, attempts.next()).await {
            if outcomes.push_mut(outcome).is_ok() {
                deadline = deadline.min(Instant::now() + RIVALS_TIME);
            }
        }
        outcomes.sort_by_key(|outcome| match outcome {
            Ok((_, found)) => (0, -found.timeline),
            Err(Problem::ReadOnly) => (3, 0),
            Err(Problem::Unreachable(_) | Problem::Silent(_)) => (2, 0),
            Err(_) => (1, 0),
        });
        outcomes.into_iter().next().unwrap_or(Err(Problem::Silent(self.url.connect_time)))
    }
}

impl Manager for Connector {
    type Type = Connection;
    type Error = Problem;

    async fn create(&self) -> Result<Connection, Problem> {
        let trusted = {
            let known = self.known.lock();
            known.latest.filter(|_| known.is_trusted)
        };
        let (mut connection, found) = match trusted {
            // The connections that are open may be as good as ever.
            Some(primary) => self
                .attempt(primary.server)
                .await
                .inspect_err(|_| self.known.lock().is_trusted = false)?,
            None => self.search().await?,
        };
        let mut known = self.known.lock();
        let before = known.latest.replace(found);
        if before.is_some_and(|before| before.server != found.server) {
            known.doubts += 1;
            let host = address(&self.url.servers[found.server]);
            let synchronous_standby = found.has_synchronous_standby;
            tracing::warn!(?host, synchronous_standby, "PostgreSQL has a new primary");
        }
        (known.is_trusted, connection.doubts) = (true, known.doubts);
        Ok(connection)
    }

    async fn recycle(&self, connection: &mut Connection, _: &Metrics) -> RecycleResult<Problem> {
        let is_suspect = connection.doubts != self.known.lock().doubts;
        if is_suspect || !connection.is_fit() {
            return Err(RecycleError::message(
                "it is closed, still busy, or to a server that has failed",
            ));
        }
        Ok(())
    }
}

/// Says whether commits wait for a standby.
async fn check(client: &Client, url: &DatabaseUrl) -> Result<bool, Problem> {
    let query = format!(
        "SELECT {SESSION}, {UNSAFE_SETTING} AS unsafe_setting,
                {HAS_SYNCHRONOUS_STANDBY} AS has_standby"
    );
    let session = client.query_typed_one(&query, &[]).await?;
    let holds = |column: &str| session.get::<_, bool>(column);
    if holds("is_read_only") {
        return Err(Problem::ReadOnly);
    }
    require_safe(session.get("unsafe_setting"), url)?;
    if !holds("holds_any_name") {
        return Err(Problem::Encoding);
    }
    if holds("has_schema") {
        schema::check_version(client).await?;
    }
    Ok(holds("has_standby"))
}
