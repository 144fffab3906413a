//! Runs statements on a pool of connections, each within a time limit, and again where that is safe.

use std::pin::pin;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use deadpool::managed::{Object, Pool, PoolError, QueueMode};
use futures_util::TryStreamExt;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Row};

use crate::commit::{self, MARK};
use crate::connect::Connector;
use crate::error::{DatabaseError, Problem};
use crate::url::{APPLICATION, DatabaseUrl};

/// A server that takes longer, for an answer or for its next row, is taken for gone.
const ANSWER_TIME: Duration = Duration::from_secs(3);
/// Less, so that a renewal on a new connection still comes within the lease.
const RENEWAL_TIME: Duration = Duration::from_secs(2);
const SLOWEST_BYTES_PER_SECOND: usize = 4 << 20;
/// For a free connection, and then the URL's time for a new one.
const POOL_TIME: Duration = Duration::from_secs(2);
/// From the first failure: for a server that does not answer, and for one that asks us to wait.
const RETRY_FOR: Duration = Duration::from_secs(1);
const WAIT_FOR: Duration = Duration::from_secs(10);
const BETWEEN_TRIES: Duration = Duration::from_millis(25);

/// A node that is frozen or cut off in the middle of a request keeps that request's locks until
/// TCP gives up. Ending its session rolls back a statement that it was never answered for.
const END_STALLED_SESSIONS: &str = "
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE (application_name = $1 OR starts_with(query, $2))
      AND usename = session_user AND datname = current_database()
      AND wait_event_type = 'Client' AND xact_start < now() - interval '2 s'";

/// Drives every connection, apart from the front ends' load, which must not delay a lease.
pub fn runtime() -> &'static Runtime {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        let workers = std::thread::available_parallelism().map_or(2, |it| (it.get() / 4).max(2));
        let mut builder = Builder::new_multi_thread();
        builder.worker_threads(workers).thread_name("fanq-database").enable_all();
        builder.build().expect("a process that is starting can start threads")
    });
    &RUNTIME
}

#[derive(Clone, Copy)]
pub(crate) enum Value<'a> {
    Number(Option<i64>),
    Numbers(&'a [i64]),
    Text(Option<&'a str>),
    Bytes(&'a [u8]),
}

impl From<i64> for Value<'_> {
    fn from(number: i64) -> Self {
        Self::Number(Some(number))
    }
}

/// PostgreSQL has no unsigned integers, so the bits are kept.
impl From<u64> for Value<'_> {
    fn from(number: u64) -> Self {
        number.cast_signed().into()
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(Some(text))
    }
}

impl Value<'_> {
    fn typed(&self) -> (&(dyn ToSql + Sync), Type) {
        match self {
            Self::Number(number) => (number, Type::INT8),
            Self::Numbers(numbers) => (numbers, Type::INT8_ARRAY),
            Self::Text(text) => (text, Type::TEXT),
            Self::Bytes(bytes) => (bytes, Type::BYTEA),
        }
    }
}

fn typed<'a>(values: &'a [Value<'_>]) -> Vec<(&'a (dyn ToSql + Sync), Type)> {
    values.iter().map(Value::typed).collect()
}

#[derive(Clone, Copy)]
enum Request<'a> {
    Read(&'a str, &'a [Value<'a>]),
    Write(&'a str, &'a [Value<'a>]),
    Script(&'a str),
}

/// When a request that has failed is sent again. A read always is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Retry {
    /// A renewal, whose caller sends the next. One that waits for a standby is left waiting, since a
    /// cancelled one would show the others a live node.
    Never,
    /// Only if it surely had no effect.
    IfUndone,
    /// Doing it twice is the same as doing it once.
    Always,
    /// The same, but a lock is not worth waiting for.
    UnlessLocked,
}

struct Failure {
    problem: Problem,
    was_sent: bool,
}

#[derive(Clone)]
pub struct Database {
    pool: Pool<Connector>,
    /// Reads of messages get half of the connections, so that a commit never waits behind them.
    reads: Arc<Semaphore>,
    retry: Retry,
}

impl Database {
    /// Connects only when it is used.
    pub fn new(url: DatabaseUrl, max_connections: usize) -> Self {
        Self::with(Connector::new(url), max_connections)
    }

    /// Has connections of its own, and learns of a failed server together with this one.
    pub fn sibling(&self, max_connections: usize) -> Self {
        Self::with(self.pool.manager().clone(), max_connections)
    }

    fn with(connector: Connector, max_connections: usize) -> Self {
        // The latest first, so that those which only a burst needed grow idle and are closed.
        let pool = Pool::builder(connector).max_size(max_connections).queue_mode(QueueMode::Lifo);
        Self {
            pool: pool.build().expect("a pool without timeouts needs no runtime"),
            reads: Semaphore::new(max_connections.div_ceil(2)).into(),
            retry: Retry::IfUndone,
        }
    }

    /// The same connections.
    pub(crate) fn retrying(&self, retry: Retry) -> Self {
        Self { retry, ..self.clone() }
    }

    pub fn url(&self) -> &DatabaseUrl {
        &self.pool.manager().url
    }

    /// As of the latest connection.
    pub fn has_synchronous_standby(&self) -> bool {
        self.pool.manager().primary().is_some_and(|primary| primary.has_synchronous_standby)
    }

    /// Fails if no primary answers.
    pub async fn ping(&self) -> Result<(), DatabaseError> {
        self.read("SELECT", &[]).await.map(drop)
    }

    pub(crate) fn error(&self, problem: Problem) -> DatabaseError {
        if problem.is_about_the_server() {
            self.pool.manager().distrust();
        }
        self.pool.manager().error(problem)
    }

    /// Gives the rows of the statement's `RETURNING`. If there are any, all that was committed up to
    /// then is as durable as the database can make it. After an error it is unknown whether the
    /// statement took effect, and if it did, whether a failover would undo it.
    pub(crate) async fn write(
        &self,
        statement: &str,
        values: &[Value<'_>],
    ) -> Result<Vec<Row>, DatabaseError> {
        self.write_steps(&format!("changed AS ({statement})"), values).await
    }

    /// Like [`write`](Self::write), for a `WITH` list. The rows are those of its step `changed`.
    pub(crate) async fn write_steps(
        &self,
        steps: &str,
        values: &[Value<'_>],
    ) -> Result<Vec<Row>, DatabaseError> {
        self.send(Request::Write(&commit::statement(steps), values)).await
    }

    pub(crate) async fn read(
        &self,
        statement: &str,
        values: &[Value<'_>],
    ) -> Result<Vec<Row>, DatabaseError> {
        self.send(Request::Read(statement, values)).await
    }

    /// As `read`, for what may bring megabytes. It waits its turn for as long as that takes.
    pub(crate) async fn read_bulk(
        &self,
        statement: &str,
        values: &[Value<'_>],
    ) -> Result<Vec<Row>, DatabaseError> {
        let _turn = self.reads.acquire().await;
        self.read(statement, values).await
    }

    /// Several statements as one transaction. No text of a user's may be in them.
    pub(crate) async fn script(&self, statements: &str) -> Result<(), DatabaseError> {
        self.send(Request::Script(&commit::script(statements))).await.map(drop)
    }

    async fn send(&self, request: Request<'_>) -> Result<Vec<Row>, DatabaseError> {
        let (connector, mut failed_at) = (self.pool.manager(), None);
        let mut pool_time = POOL_TIME + self.url().connect_time;
        loop {
            let Failure { problem, was_sent } = match self.exchange(request, pool_time).await {
                Ok(rows) => return Ok(rows),
                Err(failure) => failure,
            };
            if was_sent && problem.is_about_the_server() {
                connector.distrust();
            }
            if problem == Problem::Busy && self.end_stalled_sessions().await {
                continue;
            }
            let is_safe =
                !was_sent || self.retry != Retry::IfUndone || matches!(request, Request::Read(..));
            let window = match problem {
                // A mistake in the URL should be told at once.
                _ if self.retry == Retry::Never || connector.primary().is_none() => Duration::ZERO,
                Problem::Busy if self.retry == Retry::UnlessLocked => Duration::ZERO,
                Problem::Busy | Problem::Full(_) => WAIT_FOR,
                _ if is_safe && problem.may_pass() || !was_sent => RETRY_FOR,
                _ => Duration::ZERO,
            };
            let since = failed_at.get_or_insert_with(Instant::now).elapsed();
            if since >= window {
                return Err(connector.error(problem));
            }
            pool_time = (window - since).max(RETRY_FOR / 2);
            sleep(BETWEEN_TRIES.min(since)).await;
        }
    }

    /// Says whether there were any.
    async fn end_stalled_sessions(&self) -> bool {
        let ending = Request::Read(END_STALLED_SESSIONS, &[APPLICATION.into(), MARK.into()]);
        self.exchange(ending, POOL_TIME).await.is_ok_and(|ended| !ended.is_empty())
    }

    async fn exchange(
        &self,
        request: Request<'_>,
        pool_time: Duration,
    ) -> Result<Vec<Row>, Failure> {
        let unsent = |problem| Failure { problem, was_sent: false };
        let connection = match timeout(pool_time, self.pool.get()).await {
            Ok(Ok(connection)) => connection,
            Ok(Err(PoolError::Backend(problem))) => return Err(unsent(problem)),
            _ => return Err(unsent(Problem::Silent(pool_time.max(self.url().connect_time)))),
        };
        let is_read = matches!(request, Request::Read(..));
        let outcome = match self.answer(connection.begin_request(), request).await {
            silent @ Err(Problem::Silent(_)) => {
                let connection = Object::take(connection);
                if !is_read && self.retry != Retry::Never {
                    connection.cancel(self.url()).await;
                }
                silent
            }
            // A commit whose wait for the standby is cancelled succeeds, with a warning that has no
            // code of its own and whose words depend on the server's language.
            answer => match connection.end_request().filter(|_| !is_read) {
                Some(warning) => answer.and(Err(Problem::Warned(warning))),
                None => answer,
            },
        };
        outcome.map_err(|problem| Failure { problem, was_sent: true })
    }

    async fn answer(&self, client: &Client, request: Request<'_>) -> Result<Vec<Row>, Problem> {
        let time = if self.retry == Retry::Never { RENEWAL_TIME } else { ANSWER_TIME };
        match request {
            Request::Script(statements) => {
                let answer = within(time, client.simple_query(statements)).await?;
                commit::check_script(&answer, self.url()).map(|()| Vec::new())
            }
            Request::Write(statement, values) => {
                let size =
                    |value: &Value<'_>| if let Value::Bytes(it) = value { it.len() } else { 0 };
                let seconds = values.iter().map(size).sum::<usize>() / SLOWEST_BYTES_PER_SECOND;
                let time = time + Duration::from_secs(seconds as u64);
                let answer = within(time, client.query_typed(statement, &typed(values))).await?;
                commit::changed_rows(answer, self.url())
            }
            Request::Read(statement, values) => {
                let answer = within(time, client.query_typed_raw(statement, typed(values))).await?;
                let (mut answer, mut rows) = (pin!(answer), Vec::new());
                while let Some(row) = within(time, answer.try_next()).await? {
                    rows.push(row);
                }
                Ok(rows)
            }
        }
    }
}

async fn within<T>(
    time: Duration,
    step: impl Future<Output = Result<T, tokio_postgres::Error>>,
) -> Result<T, Problem> {
    Ok(timeout(time, step).await.map_err(|_| Problem::Silent(time))??)
}
