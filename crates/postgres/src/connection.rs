//! One connection to one server: opening it, and keeping it fit while it is idle.

use std::future::poll_fn;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::task::{AbortHandle, spawn_blocking};
use tokio::time::{sleep, timeout};
use tokio_postgres::error::Severity;
use tokio_postgres::{AsyncMessage, Client};

use crate::database::runtime;
use crate::error::Problem;
use crate::password_file;
use crate::url::DatabaseUrl;

/// A NAT or a firewall forgets a silent connection, and tells neither end. Asking this often keeps
/// it in mind, and finds a dead one before a commit does.
const ASK_EVERY: Duration = Duration::from_millis(750);
const ANSWER_TIME: Duration = Duration::from_secs(2);
const RETIRE_AFTER: Duration = Duration::from_secs(60);
/// A server that is gone must not make its failure any slower.
const CANCEL_TIME: Duration = Duration::from_millis(250);

struct Shared {
    client: Client,
    /// The server's latest, until it is taken.
    warning: Mutex<Option<String>>,
    /// `None` from the start of a request until its end has been seen.
    idle_since: Mutex<Option<Instant>>,
}

pub(crate) struct Connection {
    shared: Arc<Shared>,
    /// `Known::doubts` when it was opened.
    pub(crate) doubts: u64,
    task: AbortHandle,
}

impl Drop for Connection {
    fn drop(&mut self) {
        // Otherwise it would wait for a silent server for ever.
        if self.shared.idle_for().is_none() {
            self.task.abort();
        }
    }
}

impl Connection {
    /// It counts as busy until `end_request`.
    pub(crate) async fn open(url: &DatabaseUrl, server: usize) -> Result<Self, Problem> {
        let (mut config, file) = (url.servers[server].clone(), url.password_file.clone());
        let looking = spawn_blocking(move || {
            let remedy = password_file::fill_in(&mut config, file.as_deref());
            (config, remedy)
        });
        let (mut config, remedy) = looking.await.map_err(|_| Problem::Silent(url.connect_time))?;
        let mut refusals = Vec::new();
        for &mode in url.tls.attempts(&config) {
            let problem = match config.ssl_mode(mode).connect(url.tls.connector.clone()).await {
                Ok((client, mut socket)) => {
                    return Ok(Self::start(client, move |context| socket.poll_message(context)));
                }
                Err(error) => error.into(),
            };
            match problem {
                Problem::SignIn { cause, .. } => return Err(Problem::SignIn { cause, remedy }),
                Problem::NoTls(_) | Problem::NotAdmitted(_) => refusals.push(problem),
                problem => return Err(problem),
            }
        }
        // The server's own words say more than a failed handshake does.
        refusals.sort_by_key(|problem| matches!(problem, Problem::NoTls(_)));
        Err(refusals.remove(0))
    }

    fn start(
        client: Client,
        mut next: impl FnMut(&mut std::task::Context<'_>) -> Polled + Send + 'static,
    ) -> Self {
        let shared = Arc::new(Shared { client, warning: None.into(), idle_since: None.into() });
        let own = Arc::downgrade(&shared);
        let task = tokio::spawn(async move {
            let listening = async {
                // The rest of an answer is passed on only by the next poll, so a warning is noted first.
                while let Some(Ok(message)) = poll_fn(&mut next).await {
                    if let (AsyncMessage::Notice(notice), Some(shared)) = (message, own.upgrade())
                        && notice.parsed_severity().is_none_or(|it| it == Severity::Warning)
                    {
                        *shared.warning.lock() =
                            Some(notice.message().replace(char::is_control, " "));
                    }
                }
            };
            tokio::select! {
                () = listening => {}
                _ = keep_alive(&own) => {}
            }
        });
        Self { shared, doubts: 0, task: task.abort_handle() }
    }

    pub(crate) fn is_fit(&self) -> bool {
        self.shared.idle_for().is_some_and(|it| it < RETIRE_AFTER)
            && !self.shared.client.is_closed()
    }

    pub(crate) fn begin_request(&self) -> &Client {
        *self.shared.idle_since.lock() = None;
        // Such as one about the database's collation, which greets every new session.
        self.shared.warning.lock().take();
        &self.shared.client
    }

    /// Gives the warning that the request drew, if any.
    pub(crate) fn end_request(&self) -> Option<String> {
        *self.shared.idle_since.lock() = Some(Instant::now());
        self.shared.warning.lock().take()
    }

    /// A session that waits for a standby does not notice that its client has gone, and would keep
    /// its place among the server's connections until the standby is back.
    pub(crate) async fn cancel(&self, url: &DatabaseUrl) {
        let (token, tls) = (self.shared.client.cancel_token(), url.tls.connector.clone());
        let cancelling = timeout(url.connect_time, async move { token.cancel_query(tls).await });
        _ = timeout(CANCEL_TIME, runtime().spawn(cancelling)).await;
    }
}

type Polled = std::task::Poll<Option<Result<AsyncMessage, tokio_postgres::Error>>>;

impl Shared {
    fn idle_for(&self) -> Option<Duration> {
        self.idle_since.lock().map(|since| since.elapsed())
    }
}

/// Ends when the connection should.
async fn keep_alive(connection: &Weak<Shared>) -> Option<()> {
    loop {
        sleep(ASK_EVERY).await;
        let shared = connection.upgrade()?;
        match shared.idle_for() {
            // Well after the pool has stopped giving it out.
            Some(idle) if idle > RETIRE_AFTER + ANSWER_TIME => return None,
            Some(idle) if idle >= ASK_EVERY => {
                timeout(ANSWER_TIME, shared.client.batch_execute("")).await.ok()?.ok()?;
            }
            _ => {}
        }
    }
}
