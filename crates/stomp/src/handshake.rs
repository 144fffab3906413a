//! CONNECT: the version, the heart-beats, and who the client is.

use std::net::IpAddr;
use std::time::Duration;

use data_encoding::BASE64;
use fanq_access::{Authenticator, Caller};
use tokio::time::timeout;

use crate::fault::{Cause, ErrorFrame, FrameRef, required};
use crate::input::Input;
use crate::wire::{Command, Frame, FrameWriter, Version};

const CONNECT_SECONDS: u64 = 10;
/// The shortest interval between heart-beats, in either direction.
const BEAT_MILLIS: u32 = 1000;

pub(crate) struct Terms {
    pub(crate) caller: Caller,
    /// Where nobody signs in, the name that the client gives.
    pub(crate) user: String,
    pub(crate) host: Option<String>,
    /// The CONNECT, should another node need to see it.
    pub(crate) hello: Vec<u8>,
    pub(crate) version: Version,
    /// How long we may be silent.
    pub(crate) heart_beat: Option<Duration>,
    /// How long the client may be.
    pub(crate) patience: Option<Duration>,
}

/// `None` if the client left without a word.
pub(crate) async fn greet(
    input: &mut Input,
    authenticator: &Authenticator,
    peer: IpAddr,
) -> Result<Option<Terms>, ErrorFrame> {
    let first = timeout(Duration::from_secs(CONNECT_SECONDS), first_frame(input)).await;
    let late = |_| ErrorFrame::new(format_args!("send CONNECT within {CONNECT_SECONDS} seconds"));
    let Some(frame) = first.map_err(late)?? else { return Ok(None) };
    agree(&frame, authenticator, peer)
        .await
        .map(Some)
        .map_err(|cause| FrameRef::of(&frame).fault(cause))
}

async fn first_frame(input: &mut Input) -> Result<Option<Frame>, ErrorFrame> {
    while input.read().await {
        if let Some(frame) = input.frame()? {
            return Ok(Some(frame));
        }
    }
    Ok(None)
}

async fn agree(frame: &Frame, authenticator: &Authenticator, peer: IpAddr) -> Result<Terms, Cause> {
    if !matches!(frame.command, Command::Connect | Command::Stomp) {
        return Err("the client is not connected; send CONNECT first".into());
    }
    let offered = frame.header("accept-version").unwrap_or("1.0");
    let version = Version::NEWEST_FIRST
        .into_iter()
        .find(|version| offered.split(',').any(|name| name.trim() == version.name()))
        .ok_or("accept-version has no version of this server's; offer 1.0, 1.1 or 1.2")?;
    let (sends, wants) = match frame.header("heart-beat").filter(|_| version != Version::V1_0) {
        Some(text) => intervals(text)
            .ok_or("heart-beat is malformed; give two numbers of milliseconds, as in 5000,5000")?,
        None => (None, None),
    };
    let mut hello = Vec::new();
    frame.write(&mut hello, version);
    let caller = sign_in(frame, authenticator, peer).await?;
    Ok(Terms {
        hello,
        user: caller.name().or(frame.header("login")).unwrap_or("guest").into(),
        host: frame.header("host").map(Into::into),
        caller,
        version,
        // Timers and networks are late, so we beat early and listen for longer.
        heart_beat: wants.map(|interval| interval * 3 / 4),
        patience: sends.map(|interval| interval * 2),
    })
}

fn intervals(text: &str) -> Option<(Option<Duration>, Option<Duration>)> {
    let interval = |text: &str| {
        let millis: u32 = text.trim().parse().ok()?;
        Some((millis > 0).then(|| Duration::from_millis(millis.max(BEAT_MILLIS).into())))
    };
    let (sends, wants) = text.split_once(',')?;
    interval(sends).zip(interval(wants))
}

async fn sign_in(
    frame: &Frame,
    authenticator: &Authenticator,
    peer: IpAddr,
) -> Result<Caller, Cause> {
    if let Ok(anyone) = authenticator.anyone() {
        return Ok(anyone);
    }
    let (login, passcode) = (required(frame, "login")?, required(frame, "passcode")?.as_bytes());
    let user = user_in(login, authenticator);
    // A plain password can happen to be base64 as well, so both readings are tried.
    let decoded = BASE64.decode(passcode).ok();
    let readings: Vec<&[u8]> = decoded.as_deref().into_iter().chain([passcode]).collect();
    Ok(authenticator.sign_in_with_any(user, &readings, peer).await?)
}

/// `[tenancy/[domain/]]user`. The domain counts only if the access file has a `domain/user`.
fn user_in<'a>(login: &'a str, authenticator: &Authenticator) -> &'a str {
    if authenticator.has_user_in_file(login) {
        return login;
    }
    let name = login.split_once('/').map_or(login, |(_tenancy, name)| name);
    let user = match name.split_once('/') {
        Some((_domain, user)) if !authenticator.has_user_in_file(name) => user,
        _ => name,
    };
    // A stored user's name may have a slash too, but must not shadow a user of the file.
    if authenticator.has_user(login) && !authenticator.has_user_in_file(user) {
        login
    } else {
        user
    }
}

impl Terms {
    /// In 1.0 the destination can stand in for the id.
    pub(crate) fn subscription_id<'f>(&self, frame: &'f Frame) -> Result<&'f str, Cause> {
        let stand_in = frame.header("destination").filter(|_| self.version == Version::V1_0);
        required(frame, "id").or_else(|missing| stand_in.ok_or(missing))
    }

    /// The header by which an ACK or a NACK names its message.
    pub(crate) fn settling_header(&self) -> &'static str {
        if self.version == Version::V1_2 { "id" } else { "message-id" }
    }

    pub(crate) fn connected(&self) -> Vec<u8> {
        let mut out = Vec::new();
        let mut frame = FrameWriter::new(&mut out, self.version, "CONNECTED");
        frame.plain("version", self.version.name());
        let offer = |agreed: Option<Duration>| agreed.map_or(0, |_| BEAT_MILLIS);
        let (sends, wants) = (offer(self.heart_beat), offer(self.patience));
        frame.plain("heart-beat", format_args!("{sends},{wants}"));
        frame.plain("server", concat!("fanq/", env!("CARGO_PKG_VERSION")));
        frame.end();
        out
    }
}

pub(crate) fn refusal(fault: &ErrorFrame) -> Vec<u8> {
    let mut out = Vec::new();
    let mut frame = FrameWriter::new(&mut out, Version::V1_0, "ERROR");
    frame.plain("version", "1.0,1.1,1.2");
    fault.write(frame);
    out
}
