//! Runs statements on a pool of connections, each within a time limit.

use std::sync::LazyLock;
use std::time::Duration;

use deadpool::managed::{Object, Pool, PoolError};
use tokio::runtime::{Builder, Runtime};
use tokio::time::timeout;
use tokio_postgres::Row;
use tokio_postgres::types::{ToSql, Type};

use crate::commit;
use crate::connect::Connector;
use crate::error::{DatabaseError, Problem};
use crate::url::{APPLICATION, DatabaseUrl};

/// A server that takes longer is taken for gone.
const ANSWER_TIME: Duration = Duration::from_secs(3);
const SLOWEST_BYTES_PER_SECOND: usize = 4 << 20;
/// For a free connection, or a new one.
const POOL_TIME: Duration = Duration::from_secs(5);

/// A node that is frozen or cut off in the middle of a request keeps that request's locks until
/// TCP gives up. Ending its session rolls back a statement that it was never answered for.
const END_STALLED_SESSIONS: &str = "
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE application_name = $1 AND usename = current_user AND datname = current_database()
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

#[derive(Clone)]
pub struct Database(Pool<Connector>);

impl Database {
    /// Connects only when it is used.
    pub fn new(url: DatabaseUrl, max_connections: usize) -> Self {
        Self::with(Connector::new(url), max_connections)
    }

    /// Has connections of its own, and learns of a failed server together with this one.
    pub fn sibling(&self, max_connections: usize) -> Self {
        Self::with(self.0.manager().clone(), max_connections)
    }

    fn with(connector: Connector, max_connections: usize) -> Self {
        let pool = Pool::builder(connector).max_size(max_connections).build();
        Self(pool.expect("a pool without timeouts needs no runtime"))
    }

    pub fn url(&self) -> &DatabaseUrl {
        &self.0.manager().url
    }

    /// As of the latest connection.
    pub fn has_synchronous_standby(&self) -> bool {
        self.0.manager().primary().is_some_and(|primary| primary.has_synchronous_standby)
    }

    pub(crate) fn error(&self, problem: Problem) -> DatabaseError {
        if problem.is_about_the_server() {
            self.0.manager().distrust();
        }
        self.0.manager().error(problem)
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

    /// Tries a new connection if the first turns out to be closed.
    pub(crate) async fn read(
        &self,
        statement: &str,
        values: &[Value<'_>],
    ) -> Result<Vec<Row>, DatabaseError> {
        let request = Request::Read(statement, values);
        match self.send(request).await {
            Err(DatabaseError { problem: Problem::Unreachable(_), .. }) => self.send(request).await,
            outcome => outcome,
        }
    }

    /// Several statements as one transaction. No text of a user's may be in them.
    pub(crate) async fn script(&self, statements: &str) -> Result<(), DatabaseError> {
        self.send(Request::Script(&commit::script(statements))).await.map(drop)
    }

    async fn send(&self, request: Request<'_>) -> Result<Vec<Row>, DatabaseError> {
        let mut outcome = self.exchange(request).await;
        if matches!(outcome, Err(Problem::Busy)) {
            let ending = Request::Read(END_STALLED_SESSIONS, &[APPLICATION.into()]);
            if self.exchange(ending).await.is_ok_and(|ended| !ended.is_empty()) {
                outcome = self.exchange(request).await;
            }
        }
        outcome.map_err(|problem| self.error(problem))
    }

    async fn exchange(&self, request: Request<'_>) -> Result<Vec<Row>, Problem> {
        let mut connection = match timeout(POOL_TIME, self.0.get()).await {
            Ok(Ok(connection)) => connection,
            Ok(Err(PoolError::Backend(problem))) => return Err(problem),
            _ => return Err(Problem::Silent(POOL_TIME)),
        };
        connection.is_in_doubt = true;
        // Such as one about the database's collation, which greets every new session.
        connection.warning.lock().take();
        let (client, patience) = (&connection.client, request.patience());
        let answer = async {
            match request {
                Request::Script(statements) => {
                    commit::check_script(&client.simple_query(statements).await?).map(|()| vec![])
                }
                Request::Write(statement, values) => {
                    commit::changed_rows(client.query_typed(statement, &typed(values)).await?)
                }
                Request::Read(statement, values) => {
                    Ok(client.query_typed(statement, &typed(values)).await?)
                }
            }
        };
        let Ok(answer) = timeout(patience, answer).await else {
            drop(Object::take(connection));
            return Err(Problem::Silent(patience));
        };
        connection.is_in_doubt = false;
        let (rows, warning) = (answer?, connection.warning.lock().take());
        // A commit whose wait for the standby is cancelled succeeds, with a warning that has no code
        // of its own and whose words depend on the server's language.
        match warning.filter(|_| !matches!(request, Request::Read(..))) {
            Some(warning) => Err(Problem::Warned(warning)),
            None => Ok(rows),
        }
    }
}

impl Request<'_> {
    fn patience(self) -> Duration {
        let Self::Write(_, values) = self else { return ANSWER_TIME };
        let size = |value: &Value<'_>| if let Value::Bytes(it) = value { it.len() } else { 0 };
        let seconds = values.iter().map(size).sum::<usize>() / SLOWEST_BYTES_PER_SECOND;
        ANSWER_TIME + Duration::from_secs(seconds as u64)
    }
}
