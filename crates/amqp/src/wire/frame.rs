//! Frames, and the header and body frames that carry a message.

use fanq_message::{Malformed, Reader};

pub const PROTOCOL_HEADER: [u8; 8] = *b"AMQP\x00\x00\x09\x01";
pub const HEARTBEAT: [u8; 8] = [FrameKind::Heartbeat as u8, 0, 0, 0, 0, 0, 0, END];

const END: u8 = 0xCE;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameKind {
    Method = 1,
    Header = 2,
    Body = 3,
    Heartbeat = 8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FrameError {
    #[error("unknown frame type {0}")]
    UnknownKind(u8),
    #[error("frame too large: {size} bytes, where frame-max is {frame_max}")]
    TooLarge { size: u32, frame_max: u32 },
    #[error("invalid frame end marker {0}")]
    BadEnd(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame<'a> {
    pub kind: FrameKind,
    pub channel: u16,
    pub payload: &'a [u8],
}

impl<'a> Frame<'a> {
    /// What a frame adds to its payload.
    pub(crate) const OVERHEAD: usize = 8;

    /// The frame at the start of `bytes`, or `None` until all of it is there. Its type and size
    /// are judged from the first seven bytes.
    #[inline]
    pub fn parse(bytes: &'a [u8], frame_max: u32) -> Result<Option<Self>, FrameError> {
        let Some((&[kind, high, low, size @ ..], rest)) = bytes.split_first_chunk::<7>() else {
            return Ok(None);
        };
        let kind = match kind {
            1 => FrameKind::Method,
            2 => FrameKind::Header,
            3 => FrameKind::Body,
            8 => FrameKind::Heartbeat,
            _ => return Err(FrameError::UnknownKind(kind)),
        };
        let size = u32::from_be_bytes(size);
        // Some clients forget that frame-max includes the overhead, and RabbitMQ lets them.
        if size > frame_max {
            return Err(FrameError::TooLarge { size, frame_max });
        }
        match rest.split_at_checked(size as usize) {
            Some((payload, [END, ..])) => {
                Ok(Some(Self { kind, channel: u16::from_be_bytes([high, low]), payload }))
            }
            Some((_, [end, ..])) => Err(FrameError::BadEnd(*end)),
            _ => Ok(None),
        }
    }

    /// How many bytes the frame takes on the wire.
    #[inline]
    pub fn size(&self) -> usize {
        self.payload.len() + Self::OVERHEAD
    }
}

#[inline]
pub(super) fn write_frame(
    out: &mut Vec<u8>,
    kind: FrameKind,
    channel: u16,
    write_payload: impl FnOnce(&mut Vec<u8>),
) {
    let [high, low] = channel.to_be_bytes();
    out.extend_from_slice(&[kind as u8, high, low, 0, 0, 0, 0]);
    let start = out.len();
    write_payload(out);
    let size = (out.len() - start) as u32;
    out[start - 4..start].copy_from_slice(&size.to_be_bytes());
    out.push(END);
}

/// The payload of a header frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ContentHeader<'a> {
    pub class: u16,
    pub body_size: u64,
    /// Not checked: that is for [`fanq_message::Properties::parse`].
    pub properties: &'a [u8],
}

impl<'a> ContentHeader<'a> {
    /// The only class that has content.
    pub(crate) const BASIC: u16 = 60;
    /// What a header frame adds to its properties.
    pub(crate) const OVERHEAD: usize = Frame::OVERHEAD + 12;

    #[inline]
    pub fn parse(payload: &'a [u8]) -> Result<Self, Malformed> {
        let mut from = Reader(payload);
        let (class, _weight, body_size) = (from.u16()?, from.u16()?, from.u64()?);
        Ok(Self { class, body_size, properties: from.0 })
    }
}

/// Writes what follows a method that carries a message. The body is split by the receiver's
/// `frame_max`; the properties cannot be.
#[inline]
pub fn write_content(
    out: &mut Vec<u8>,
    channel: u16,
    properties: &[u8],
    body: &[u8],
    frame_max: u32,
) {
    write_header(out, channel, properties, body.len());
    write_body(out, channel, body, frame_max);
}

#[inline]
pub(crate) fn write_header(out: &mut Vec<u8>, channel: u16, properties: &[u8], body_len: usize) {
    write_frame(out, FrameKind::Header, channel, |out| {
        out.extend_from_slice(&[0, ContentHeader::BASIC as u8, 0, 0]);
        out.extend_from_slice(&(body_len as u64).to_be_bytes());
        out.extend_from_slice(properties);
    });
}

#[inline]
pub(crate) fn body_frame_bytes(frame_max: u32) -> usize {
    (frame_max as usize).saturating_sub(Frame::OVERHEAD).max(1)
}

#[inline]
pub(crate) fn write_body(out: &mut Vec<u8>, channel: u16, body: &[u8], frame_max: u32) {
    for part in body.chunks(body_frame_bytes(frame_max)) {
        write_frame(out, FrameKind::Body, channel, |out| out.extend_from_slice(part));
    }
}
