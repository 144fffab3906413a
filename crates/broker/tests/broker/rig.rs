//! A broker with one queue on a simulated disk, and ways to wait for it that need no guess at time.

use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::{Arc, mpsc};
use std::task::{Context, Waker};
use std::time::{Duration, Instant};

use bytes::BytesMut;
use fanq_broker::{Broker, CallError, Cell, Config};
use fanq_engine::{Delivery, Engine, Poll, Stats};
use fanq_journal::{FileOptions, FileStore, SimDisk};
use fanq_message::{Draft, Payload};
use fanq_model::{MessageId, QueueId, QueueSettings, Side, Source};

pub(crate) const KIB: u64 = 1024;
/// Only so that a broken broker fails its test instead of hanging it.
const TEST_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub(crate) struct Setup {
    pub(crate) seed: u64,
    pub(crate) config: Config,
    pub(crate) files: FileOptions,
}

impl Setup {
    /// No test reaches a second segment or a checkpoint by accident.
    pub(crate) fn roomy() -> Self {
        Self { seed: 0, config: Config::default(), files: FileOptions::default() }
    }

    pub(crate) fn tiny() -> Self {
        let mut setup = Self::roomy();
        setup.files.segment_bytes = 8 * KIB as u32;
        setup.config.checkpoint_after_bytes = 16 * KIB;
        setup.config.cache_bytes = 4 * KIB as usize;
        setup
    }

    fn start(&self, disk: &SimDisk) -> (Broker, Cell) {
        let store =
            FileStore::open(Arc::new(disk.clone()), Path::new("/data"), self.files).unwrap();
        let broker = Broker::start(Arc::new(store), self.config.clone()).unwrap();
        let cell = broker.cells().remove(0);
        (broker, cell)
    }
}

pub(crate) struct Rig {
    pub(crate) disk: SimDisk,
    pub(crate) broker: Broker,
    pub(crate) cell: Cell,
    pub(crate) queue: QueueId,
    setup: Setup,
}

impl Rig {
    pub(crate) async fn new(setup: Setup) -> Self {
        let disk = SimDisk::new(setup.seed);
        let (broker, cell) = setup.start(&disk);
        // Only in such a queue can a message be transient.
        let settings = QueueSettings { is_declared: true, ..QueueSettings::new("q", "c") };
        let create = cell.run(|engine| engine.create_queue(settings));
        let queue = patiently(create).await.unwrap().unwrap();
        Self { disk, broker, cell, queue, setup }
    }

    /// Whatever is not synced may be lost.
    pub(crate) fn restart_after_power_cut(&mut self) {
        self.disk.power_cut();
        _ = self.broker.stop();
        (self.broker, self.cell) = self.setup.start(&self.disk);
    }

    pub(crate) fn source(&self) -> Source {
        Source { queue: self.queue, group: self.queue.primary(), side: Side::Live }
    }

    /// Takes all that is there for an hour, and does not wait.
    pub(crate) fn poll(&self, change: impl FnOnce(&mut Poll)) -> Poll {
        let mut poll = Poll {
            source: self.source(),
            limit: usize::MAX,
            max_bytes: u64::MAX,
            visibility: Some(Duration::from_secs(3600)),
            wait: Some(Duration::ZERO),
            channel: None,
            selector: None,
        };
        change(&mut poll);
        poll
    }

    pub(crate) fn long_poll(&self) -> Poll {
        self.poll(|poll| poll.wait = Some(TEST_TIMEOUT * 2))
    }

    pub(crate) async fn publish(&self, drafts: Vec<Draft>) -> Result<MessageId, CallError> {
        Ok(patiently(self.cell.publish(self.queue, drafts)).await?[0].id)
    }

    pub(crate) async fn put(&self, body: &str) -> Result<MessageId, CallError> {
        self.publish(vec![draft("", body)]).await
    }

    pub(crate) async fn receive(&self, poll: Poll) -> Result<Vec<(Delivery, Payload)>, CallError> {
        patiently(self.cell.receive(poll)).await.map(|received| received.messages)
    }

    /// Leases all that is ready, and returns the bodies.
    pub(crate) async fn take(&self) -> Vec<String> {
        bodies(&self.receive(self.poll(|_| ())).await.unwrap())
    }

    pub(crate) async fn delete(&self, taken: &[(Delivery, Payload)]) -> Result<(), CallError> {
        let source = self.source();
        let leases: Vec<_> = taken.iter().map(|(delivery, _)| delivery.lease).collect();
        let outcomes = patiently(self.cell.run(move |engine| engine.delete(source, &leases)));
        Ok(outcomes.await??.into_iter().collect::<Result<(), _>>()?)
    }

    /// Looks at the engine without waiting for a sync, in a later turn than all that was sent before.
    pub(crate) fn peek<T: Send + 'static>(
        &self,
        look: impl FnOnce(&mut Engine) -> T + Send + 'static,
    ) -> T {
        self.within_a_turn(|_| ());
        self.within_a_turn(look)
    }

    fn within_a_turn<T: Send + 'static>(
        &self,
        look: impl FnOnce(&mut Engine) -> T + Send + 'static,
    ) -> T {
        let (seen, result) = mpsc::channel();
        drop(begin(self.cell.run(move |engine| _ = seen.send(look(engine)))));
        result.recv_timeout(TEST_TIMEOUT).expect("a writer loop that serves")
    }

    pub(crate) fn stats(&self) -> Stats {
        let source = self.source();
        self.peek(move |engine| engine.stats(source, None).unwrap())
    }

    pub(crate) fn files(&self, extension: &str) -> Vec<PathBuf> {
        let mut files = self.disk.files();
        files.retain(|file| file.extension().is_some_and(|found| found == extension));
        files
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        self.disk.kill();
        // Stopping passes on a panic of the writer loop, and a second panic would hide the first.
        if !std::thread::panicking() {
            _ = self.broker.stop();
        }
    }
}

pub(crate) fn draft(channel: &str, body: &str) -> Draft {
    Draft::native(&mut BytesMut::new(), channel, [], body.as_bytes()).unwrap()
}

/// A body of `len` bytes that no other number gives.
pub(crate) fn numbered(number: usize, len: usize) -> String {
    let digits = number.to_string();
    ".".repeat(len - digits.len()) + &digits
}

pub(crate) fn bodies(taken: &[(Delivery, Payload)]) -> Vec<String> {
    taken.iter().map(|(_, payload)| String::from_utf8_lossy(payload.body()).into()).collect()
}

/// Polls a call once, which sends it. An answer that it already has is kept for later.
pub(crate) fn begin<'a, T: 'a>(call: impl Future<Output = T> + 'a) -> Call<'a, T> {
    let mut call = Call { future: Box::pin(tokio::task::unconstrained(call)), answer: None };
    call.is_answered();
    call
}

pub(crate) struct Call<'a, T> {
    future: Pin<Box<dyn Future<Output = T> + 'a>>,
    answer: Option<T>,
}

impl<T> Call<'_, T> {
    pub(crate) fn is_answered(&mut self) -> bool {
        if self.answer.is_none()
            && let std::task::Poll::Ready(answer) =
                self.future.as_mut().poll(&mut Context::from_waker(Waker::noop()))
        {
            self.answer = Some(answer);
        }
        self.answer.is_some()
    }

    pub(crate) async fn answer(self) -> T {
        match self.answer {
            Some(answer) => answer,
            None => patiently(self.future).await,
        }
    }
}

pub(crate) async fn patiently<T>(call: impl Future<Output = T>) -> T {
    tokio::time::timeout(TEST_TIMEOUT, call).await.expect("an answer")
}

pub(crate) async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let started = Instant::now();
    while !holds().await {
        assert!(started.elapsed() < TEST_TIMEOUT, "it never came about that {what}");
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
}
