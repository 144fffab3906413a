//! Passes a connection on to the node that owns its first destination.

use std::future::pending;
use std::io;
use std::net::SocketAddr;

use fanq_cluster::{Owner, Protocol};
use fanq_listen::Stream;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, ReadHalf, WriteHalf};
use tokio::sync::watch;

use crate::fault::ErrorFrame;
use crate::input::Input;
use crate::outbox::{Kind, Outbox};
use crate::wire::whole_frames;

const READ_BYTES: usize = 64 << 10;

pub(crate) struct Elsewhere {
    pub(crate) owner: Owner,
    /// The client's frames so far, for the owner to check for itself.
    pub(crate) said: Vec<u8>,
}

pub(crate) async fn run(
    Elsewhere { owner, said }: Elsewhere,
    peer: SocketAddr,
    input: &mut Input,
    outbox: &Outbox,
    mut stopping: watch::Receiver<()>,
) -> Result<(), ErrorFrame> {
    let link = owner.connect(Protocol::Stomp, peer).await.map_err(ErrorFrame::new)?;
    let (from_owner, to_owner) = tokio::io::split(link.stream);
    let upward = async {
        _ = upward(said, input, to_owner).await;
        pending().await
    };
    let has_ended_well = tokio::select! {
        never = upward => never,
        ended = downward(from_owner, outbox) => ended.is_ok(),
        () = owner.lost() => false,
        _ = stopping.changed() => return Err(ErrorFrame::stopping()),
    };
    if has_ended_well { Ok(()) } else { Err(ErrorFrame::new(owner.no_answer())) }
}

async fn upward(
    mut said: Vec<u8>,
    input: &mut Input,
    mut to_owner: WriteHalf<Stream>,
) -> io::Result<()> {
    loop {
        to_owner.write_all(&std::mem::take(&mut said)).await?;
        to_owner.write_all(&input.take_unread()).await?;
        to_owner.flush().await?;
        if !input.read().await {
            return to_owner.shutdown().await;
        }
    }
}

/// Only whole frames go on, since the outbox puts its heart-beats between what it is given.
async fn downward(from_owner: ReadHalf<Stream>, outbox: &Outbox) -> io::Result<()> {
    let mut from_owner = BufReader::with_capacity(READ_BYTES, from_owner);
    let mut first = Vec::new();
    from_owner.read_until(0, &mut first).await?;
    // The client has had that from us.
    let mut unsent = if first.starts_with(b"CONNECTED") { Vec::new() } else { first };
    loop {
        let whole = whole_frames(&unsent);
        if whole > 0 {
            let rest = unsent.split_off(whole);
            outbox.push(Kind::Messages, std::mem::replace(&mut unsent, rest));
            outbox.room(Kind::Messages).await;
        }
        let read = from_owner.fill_buf().await?;
        if read.is_empty() {
            return Ok(());
        }
        unsent.extend_from_slice(read);
        let len = read.len();
        from_owner.consume(len);
    }
}
