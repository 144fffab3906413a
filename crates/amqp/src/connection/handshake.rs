//! From the protocol header to `connection.open-ok`.

use std::net::SocketAddr;
use std::time::Duration;

use fanq_access::{Authenticator, Caller, Tag};
use fanq_broker::{Broker, Cell, Client, NoticeReceiver};
use fanq_cluster::{Cluster, Key};
use fanq_engine::Profile;
use fanq_listen::Ends;
use fanq_message::{Field, Table, TableWriter};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::sleep;

use super::login::{self, Denied};
use super::relay::Elsewhere;
use super::{LOST, Socket, write};
use crate::close::{Close, Code, Ending};
use crate::terms::Terms;
use crate::wire::{Frame, FrameKind, Long, Method, MethodId, PROTOCOL_HEADER};

const CHANNEL_MAX: u16 = 2047;
pub(super) const FRAME_MAX: u32 = 128 * 1024;
const HEARTBEAT_SECONDS: u16 = 60;
/// The specification's minimum, which older clients ask for.
const LEAST_FRAME_MAX: u32 = 4096;
const FRAME_MAX_BEFORE_TUNE: u32 = 8192;
const REFUSAL_DELAY: Duration = Duration::from_secs(3);

const CAPABILITIES: [&str; 9] = [
    "publisher_confirms",
    "exchange_exchange_bindings",
    "basic.nack",
    "consumer_cancel_notify",
    "connection.blocked",
    "consumer_priorities",
    "authentication_failure_close",
    "per_consumer_qos",
    "direct_reply_to",
];

pub(super) struct Opened {
    pub(super) terms: Terms,
    pub(super) caller: Caller,
    pub(super) cell: Cell,
    pub(super) client: Client,
    pub(super) receiver: NoticeReceiver,
}

pub(super) enum Outcome {
    Here(Opened),
    Elsewhere(Elsewhere),
}

pub(super) async fn open(
    socket: &mut Socket<impl AsyncRead + Unpin, impl AsyncWrite + Unpin>,
    cluster: &Cluster,
    authenticator: &Authenticator,
    Ends { peer, local, has_tls }: Ends,
    is_relayed: bool,
) -> Result<Outcome, Ending> {
    let mut said = PROTOCOL_HEADER.to_vec();
    agree_on_protocol(socket).await?;
    let properties = server_properties();
    let start = Method::ConnectionStart {
        major: 0,
        minor: 9,
        properties: properties.table(),
        mechanisms: Long(login::mechanisms(authenticator).as_bytes()),
        locales: Long(b"en_US"),
    };
    socket.send(start).await.or(Err(LOST))?;

    let payload = next_method(socket, &mut said).await?;
    let ((user, caller), properties) = match Method::parse(&payload)? {
        Method::ConnectionStartOk { properties, mechanism, response, .. } => {
            (log_in(authenticator, peer, mechanism, response.0, properties).await?, properties)
        }
        other => return Err(out_of_turn(other, "connection.start-ok")),
    };

    let offer = Method::ConnectionTune {
        channel_max: CHANNEL_MAX,
        frame_max: FRAME_MAX,
        heartbeat: HEARTBEAT_SECONDS,
    };
    socket.send(offer).await.or(Err(LOST))?;
    let (channel_max, frame_max, heartbeat) =
        match Method::parse(&next_method(socket, &mut said).await?)? {
            Method::ConnectionTuneOk {
                channel_max: channel_max @ 1..=CHANNEL_MAX,
                frame_max: frame_max @ LEAST_FRAME_MAX..=FRAME_MAX,
                heartbeat,
            } => (channel_max, frame_max, Duration::from_secs(heartbeat.into())),
            Method::ConnectionTuneOk { .. } => {
                return Err(Ending::Cut("the client's frame-max or channel-max is out of range"));
            }
            other => return Err(out_of_turn(other, "connection.tune-ok")),
        };

    let vhost = match Method::parse(&next_method(socket, &mut said).await?)? {
        Method::ConnectionOpen { vhost, .. } => vhost.to_owned(),
        other => return Err(out_of_turn(other, "connection.open")),
    };
    let owner = cluster.owner_of(Key::Name(&vhost), is_relayed).await;
    if let Some(owner) = owner.map_err(|why| Close::unserved(&why).at(MethodId::ConnectionOpen))? {
        return Ok(Outcome::Elsewhere(Elsewhere { owner, handshake: said }));
    }
    let profile = Profile {
        address: peer.to_string(),
        local_address: local.to_string(),
        user: user.clone(),
        name: name_in(properties),
        protocol: "AMQP 0-9-1".into(),
        is_brief: false,
        halts_at_a_refusal: false,
        has_tls,
        properties: properties.0.into(),
    };
    let cell = enter(cluster.broker(), &caller, &vhost)
        .map_err(|close| close.at(MethodId::ConnectionOpen))?;
    let (client, receiver) =
        cell.connect(profile).map_err(|_| Close::unavailable().at(MethodId::ConnectionOpen))?;
    socket.send(Method::ConnectionOpenOk).await.or(Err(LOST))?;
    let terms = Terms {
        user,
        may_impersonate: caller.has(Tag::Impersonator),
        vhost,
        channel_max,
        frame_max,
        heartbeat,
        hears_blocked: announces(properties, "connection.blocked"),
        hears_cancel: announces(properties, "consumer_cancel_notify"),
        // Celery raises the limit of its running consumers for each task that counts down, and does
        // it this way with any server that does not call itself RabbitMQ.
        changes_running_qos: properties.field("product") == Some(Field::Text(b"py-amqp")),
    };
    Ok(Outcome::Here(Opened { terms, caller, cell, client, receiver }))
}

async fn agree_on_protocol(
    socket: &mut Socket<impl AsyncRead + Unpin, impl AsyncWrite + Unpin>,
) -> Result<(), Ending> {
    let Socket { input, sink, .. } = socket;
    while !input.unread().starts_with(&PROTOCOL_HEADER) {
        if !PROTOCOL_HEADER.starts_with(input.unread()) {
            _ = write(sink, &PROTOCOL_HEADER).await;
            return Err(Ending::Cut("the client speaks another protocol"));
        }
        input.fill().await?;
    }
    input.consume(PROTOCOL_HEADER.len());
    Ok(())
}

fn server_properties() -> TableWriter {
    // Clients parse it, and some fail on anything but three numbers.
    const VERSION: &str = concat!(
        env!("CARGO_PKG_VERSION_MAJOR"),
        ".",
        env!("CARGO_PKG_VERSION_MINOR"),
        ".",
        env!("CARGO_PKG_VERSION_PATCH")
    );
    let (mut properties, mut capabilities) = (TableWriter::default(), TableWriter::default());
    for capability in CAPABILITIES {
        capabilities.put(capability, Field::Bool(true));
    }
    properties
        .put("capabilities", Field::Table(capabilities.table()))
        .put_text("cluster_name", "fanq")
        .put_text("copyright", "Copyright the fanq authors")
        .put_text("information", concat!("Licensed under ", env!("CARGO_PKG_LICENSE")))
        .put_text("platform", "Rust")
        .put_text("product", "fanq")
        .put_text("version", VERSION);
    properties
}

/// The payload of the next method frame. The whole frame is added to `said`.
async fn next_method(
    socket: &mut Socket<impl AsyncRead + Unpin, impl AsyncWrite + Unpin>,
    said: &mut Vec<u8>,
) -> Result<Vec<u8>, Ending> {
    let input = &mut socket.input;
    loop {
        let Some(frame) = Frame::parse(input.unread(), FRAME_MAX_BEFORE_TUNE)? else {
            input.fill().await?;
            continue;
        };
        let (place, payload) = ((frame.kind, frame.channel), frame.payload.to_vec());
        if frame.kind == FrameKind::Method {
            said.extend_from_slice(&input.unread()[..frame.size()]);
        }
        input.consume(frame.size());
        let code = match place {
            (FrameKind::Method, 0) => return Ok(payload),
            (FrameKind::Heartbeat, 0) => continue,
            (FrameKind::Method, _) => Code::ChannelError,
            _ => Code::UnexpectedFrame,
        };
        return Err(code.because("the connection is not open yet").into());
    }
}

fn out_of_turn(method: Method<'_>, expected: &str) -> Ending {
    match method.id() {
        MethodId::ConnectionClose => Ending::Requested,
        id => Code::ChannelError.because(format!("expected '{expected}'")).at(id).into(),
    }
}

fn name_in(client_properties: Table<'_>) -> String {
    const MAX_BYTES: usize = 200;
    let text = |key| match client_properties.field(key)? {
        Field::Text(text) => Some(String::from_utf8_lossy(&text[..text.len().min(MAX_BYTES)])),
        _ => None,
    };
    text("connection_name").or_else(|| text("product")).unwrap_or_default().into_owned()
}

fn announces(client_properties: Table<'_>, capability: &str) -> bool {
    matches!(
        client_properties.field("capabilities"),
        Some(Field::Table(all)) if all.field(capability) == Some(Field::Bool(true))
    )
}

async fn log_in(
    authenticator: &Authenticator,
    peer: SocketAddr,
    mechanism: &str,
    response: &[u8],
    properties: Table<'_>,
) -> Result<(String, Caller), Ending> {
    match login::authenticate(authenticator, peer.ip(), mechanism, response).await {
        Ok(user) => Ok(user),
        Err(Denied::Mechanism) => Err(Ending::Cut("the client chose an unknown mechanism")),
        Err(Denied::Credentials) if announces(properties, "authentication_failure_close") => {
            let detail = format!("Login was refused using authentication mechanism {mechanism}");
            Err(Code::AccessRefused.because(detail).into())
        }
        Err(Denied::Credentials) => {
            // Such a client cannot tell this from a network failure, and may retry at once.
            sleep(REFUSAL_DELAY).await;
            Err(Ending::Cut("the login was refused"))
        }
    }
}

fn enter(broker: &Broker, caller: &Caller, vhost: &str) -> Result<Cell, Close> {
    let Some(cell) = broker.cell_named(vhost) else {
        // The client gets RabbitMQ's words, which name no remedy.
        tracing::warn!(vhost, "a client's virtual host is no cell; `fanq cell create` makes one");
        return Err(Code::NotAllowed.because(format!("vhost {vhost} not found")));
    };
    if caller.enter(broker, &cell) {
        return Ok(cell);
    }
    let user = caller.name().unwrap_or_default();
    let code = if caller.is_stored() { Code::NotAllowed } else { Code::AccessRefused };
    Err(code.because(format!("access to vhost '{vhost}' refused for user '{user}'")))
}
