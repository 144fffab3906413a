//! One connection, from its first byte to its close.

use std::pin::pin;
use std::time::Duration;

use fanq_access::Authenticator;
use fanq_listen::{Connection, Ends, ErrorLog};
use fanq_service::Service;
use tokio::time::timeout;

use crate::fault::ErrorFrame;
use crate::input::Input;
use crate::outbox::{Kind, Outbox};
use crate::session::Session;
use crate::wire::FrameWriter;
use crate::{Options, handshake, relay};

/// For the client to take what is still unwritten.
const LAST_WRITES: Duration = Duration::from_secs(10);
/// Closing with unread input resets the connection, which can destroy the last frame.
const LINGER: Duration = Duration::from_secs(1);

pub(crate) async fn run(
    connection: Connection,
    service: Service,
    authenticator: Authenticator,
    options: Options,
) {
    let Connection { stream, ends: ends @ Ends { peer, .. }, is_relayed, mut stopping } =
        connection;
    let (reader, writer) = tokio::io::split(stream);
    let mut input = Input::new(reader, service.broker().config().memory.receiving.charge());
    let greeted = tokio::select! {
        greeted = handshake::greet(&mut input, &authenticator, peer.ip()) => greeted,
        _ = stopping.changed() => Err(ErrorFrame::stopping()),
    };
    let Some(greeted) = greeted.transpose() else { return };
    let heart_beat = greeted.as_ref().ok().and_then(|terms| terms.heart_beat);
    let (outbox, writing) = Outbox::open(writer, heart_beat);
    let talking = async {
        // Moved in, so that the writer ends once the talk has.
        let outbox = { outbox };
        let terms = match greeted {
            Ok(terms) => terms,
            Err(fault) => {
                ErrorLog::new(peer).closing("a STOMP connection", None, &fault.message);
                return outbox.push(Kind::Replies, handshake::refusal(&fault));
            }
        };
        outbox.push(Kind::Replies, terms.connected());
        let version = terms.version;
        let log = ErrorLog {
            user: terms.caller.name().unwrap_or_default().into(),
            ..ErrorLog::new(peer)
        };
        input.admit(version, options.max_message_bytes);
        let session = Session::new(service, (ends, is_relayed), options, terms, outbox.clone());
        let outcome = match session.run(&mut input, stopping.clone()).await {
            Ok(Some(elsewhere)) => {
                Box::pin(relay::run(elsewhere, peer, &mut input, &outbox, stopping)).await
            }
            ended => ended.map(drop),
        };
        if let Err(fault) = outcome {
            log.closing("a STOMP connection", None, &fault.message);
            let mut out = Vec::new();
            fault.write(FrameWriter::new(&mut out, version, "ERROR"));
            outbox.push(Kind::Replies, out);
        }
    };
    let mut writing = pin!(writing);
    tokio::select! {
        biased;
        () = talking => {}
        () = &mut writing => return,
    }
    // A client may not read until its own writes have gone through.
    let discarding = async {
        input.discard().await;
        std::future::pending().await
    };
    tokio::select! {
        _ = timeout(LAST_WRITES, writing) => {}
        () = discarding => {}
    }
    _ = timeout(LINGER, input.discard()).await;
}
