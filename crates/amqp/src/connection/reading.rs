//! The reading half: each read becomes one batch of calls.
//!
//! Invariant: nothing more is acted on until the broker has taken the batch, which is how
//! back-pressure reaches the client.

use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use fanq_broker::{Charge, Client};
use fanq_engine::{Call, Request};
use tokio::io::AsyncRead;
use tokio::task::yield_now;
use tokio::time::timeout;

use super::FailedChannels;
use super::input::Input;
use super::pulse::Pulse;
use crate::close::{Close, Code, Ending};
use crate::inbound::{Halt, Inbound, call};
use crate::wire::MethodId;

/// The first tick may come at once, so this many are at least two whole heartbeat periods.
const SILENT_TICKS: u32 = 3;
/// After a read this large more is probably waiting, and the writing half must get a turn.
const BUSY_BYTES: usize = 64 * 1024;
/// A shorter wait for memory is not worth an alarm in the client.
const UNANNOUNCED_WAIT: Duration = Duration::from_millis(20);

pub(super) async fn run(
    input: &mut Input<impl AsyncRead + Unpin>,
    inbound: Inbound,
    client: &Client,
    failed: &FailedChannels,
) -> Ending {
    let Err(ending) = read_all(input, inbound, client, failed).await;
    ending
}

async fn read_all(
    input: &mut Input<impl AsyncRead + Unpin>,
    mut inbound: Inbound,
    client: &Client,
    failed: &FailedChannels,
) -> Result<Infallible, Ending> {
    let mut pulse = Pulse::new(inbound.terms().heartbeat);
    let (mut last_count, mut charge) = (0, client.memory().receiving.charge());
    loop {
        failed.lock().drain(..).for_each(|channel| inbound.note_failed(channel));
        let mut rest = input.unread();
        let available = rest.len();
        // No frame is smaller than eight bytes.
        let mut calls = Vec::with_capacity(last_count.min(available / 8));
        let outcome = inbound.translate(&mut rest, client.is_blocked(), &mut calls);
        input.consume(available - rest.len());
        last_count = calls.len();
        submit(client, calls, inbound.take_committed()).await?;
        let (held, hears_blocked) = (inbound.held_bytes(), inbound.terms().hears_blocked);
        match outcome {
            Ok(()) => {
                if !charge.try_resize(held) {
                    Box::pin(wait_for_memory(input, client, hears_blocked, &mut charge, held))
                        .await?;
                    continue;
                }
                if available >= BUSY_BYTES {
                    yield_now().await;
                }
                tokio::select! {
                    biased;
                    read = read_more(input, &mut pulse) => read?,
                    () = charge.overstayed() => return Err(stalled().into()),
                }
            }
            Err(Halt::Blocked) => {
                charge.set(held);
                wait_blocked(input, client, hears_blocked, "low on disk", client.unblocked())
                    .await?
            }
            Err(Halt::End(ending)) => return Err(ending),
        }
    }
}

fn stalled() -> Close {
    Code::ConnectionForced.because(
        "a large message or transaction stood still while others waited for its memory; \
         send it without a pause, or raise --memory-budget",
    )
}

async fn submit(client: &Client, calls: Vec<Call>, mut committed: usize) -> Result<(), Close> {
    let mut send = async |calls| {
        let submitted = client.submit_committing(calls, std::mem::take(&mut committed));
        submitted.await.map_err(|_| Close::unavailable())
    };
    let is_get = |call: &Call| matches!(call.request, Request::Get { .. });
    if !calls.iter().any(is_get) {
        return if calls.is_empty() { Ok(()) } else { send(calls).await };
    }
    // The answers to a batch are read into memory together, and each get may bring a large message.
    let mut batch = Vec::new();
    let mut calls = calls.into_iter().peekable();
    while let Some(call) = calls.next() {
        let is_last = is_get(&call) || calls.peek().is_none();
        batch.push(call);
        if is_last {
            send(std::mem::take(&mut batch)).await?;
        }
    }
    Ok(())
}

async fn read_more(
    input: &mut Input<impl AsyncRead + Unpin>,
    pulse: &mut Pulse,
) -> Result<(), Ending> {
    for _ in 0..SILENT_TICKS {
        tokio::select! {
            biased;
            read = input.fill() => return read.map(drop),
            () = pulse.tick() => {}
        }
    }
    Err(Ending::Cut("the client missed its heartbeats"))
}

async fn wait_for_memory(
    input: &mut Input<impl AsyncRead + Unpin>,
    client: &Client,
    hears_blocked: bool,
    charge: &mut Charge,
    bytes: usize,
) -> Result<(), Ending> {
    let mut room = pin!(charge.resize(bytes));
    match timeout(UNANNOUNCED_WAIT, &mut room).await {
        Ok(()) => Ok(()),
        Err(_) => wait_blocked(input, client, hears_blocked, "low on memory", room).await,
    }
}

async fn wait_blocked(
    input: &mut Input<impl AsyncRead + Unpin>,
    client: &Client,
    hears_blocked: bool,
    reason: &'static str,
    room: impl Future<Output = ()>,
) -> Result<(), Ending> {
    let announce = |method, request| {
        if hears_blocked {
            client.tell(call(0, method, request));
        }
    };
    announce(MethodId::ConnectionBlocked, Request::Echo(reason));
    let mut room = pin!(room);
    loop {
        tokio::select! {
            biased;
            () = &mut room => break,
            // Only reading shows that the client has gone, so read ahead while there is room.
            read = input.fill(), if !input.is_full() => read.map(drop)?,
        }
    }
    announce(MethodId::ConnectionUnblocked, Request::Ping);
    Ok(())
}
