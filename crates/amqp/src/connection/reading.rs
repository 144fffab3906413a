//! The reading half: each read becomes one batch of calls.
//!
//! Invariant: nothing more is acted on until the broker has taken the batch, which is how
//! back-pressure reaches the client.

use std::convert::Infallible;

use fanq_broker::Client;
use fanq_engine::{Call, Request};
use tokio::io::AsyncRead;
use tokio::task::yield_now;

use super::FailedChannels;
use super::input::Input;
use super::pulse::Pulse;
use crate::close::{Close, Ending};
use crate::inbound::{Halt, Inbound, call};
use crate::wire::MethodId;

/// The first tick may come at once, so this many are at least two whole heartbeat periods.
const SILENT_TICKS: u32 = 3;
/// After a read this large more is probably waiting, and the writing half must get a turn.
const BUSY_BYTES: usize = 64 * 1024;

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
    let mut last_count = 0;
    loop {
        failed.lock().drain(..).for_each(|channel| inbound.note_failed(channel));
        let mut rest = input.unread();
        let available = rest.len();
        // No frame is smaller than eight bytes.
        let mut calls = Vec::with_capacity(last_count.min(available / 8));
        let outcome = inbound.translate(&mut rest, client.is_blocked(), &mut calls);
        input.consume(available - rest.len());
        last_count = calls.len();
        submit(client, calls).await?;
        match outcome {
            Ok(()) => {
                if available >= BUSY_BYTES {
                    yield_now().await;
                }
                read_more(input, &mut pulse).await?;
            }
            Err(Halt::Blocked) => {
                wait_for_room(input, client, inbound.terms().hears_blocked).await?
            }
            Err(Halt::End(ending)) => return Err(ending),
        }
    }
}

async fn submit(client: &Client, calls: Vec<Call>) -> Result<(), Close> {
    let send = async |calls| client.submit(calls).await.map_err(|_| Close::unavailable());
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

async fn wait_for_room(
    input: &mut Input<impl AsyncRead + Unpin>,
    client: &Client,
    hears_blocked: bool,
) -> Result<(), Ending> {
    let announce = |method| {
        if hears_blocked {
            client.tell(call(0, method, Request::Ping));
        }
    };
    announce(MethodId::ConnectionBlocked);
    loop {
        tokio::select! {
            biased;
            () = client.unblocked() => break,
            // Only reading shows that the client has gone, so read ahead while there is room.
            read = input.fill(), if !input.is_full() => read.map(drop)?,
        }
    }
    announce(MethodId::ConnectionUnblocked);
    Ok(())
}
